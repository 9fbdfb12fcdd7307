//! Which paths are played side by side.
//!
//! A block pays for every workload, contract and pool that any of its paths has. So where that is dear, the paths of a
//! batch are sorted by when their shifts begin. Each keeps its draws, and its lane, which is its replicate.

use std::{cmp::Reverse, ops::Range};

use gpuhedge_base::math::{LANES, Lanes};
use gpuhedge_scenario::plan::{Plan, REPLICATES, Shift};

use super::draws::Draws;

const BATCH_PATHS: usize = 2048;
/// Paths are sorted by so many shifts. A batch has too few for any more to matter.
const KEYS: usize = 3;

/// The number of the path in each lane.
pub type PathNumbers = [usize; LANES];

pub fn in_sequence(first: usize) -> PathNumbers {
    std::array::from_fn(|lane| first + lane)
}

pub struct Batches<'a> {
    plan: &'a Plan,
    /// Those that paths are sorted by, from the one that changes most of what is placed. None where they are not sorted.
    shifts: Vec<&'a Shift>,
    /// The last batch that was sorted, and its blocks.
    batch: Range<usize>,
    blocks: Vec<PathNumbers>,
}

impl<'a> Batches<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let reach =
            |shift: &Shift| (shift.moves.is_some(), !shift.releases.is_empty(), shift.changes_shape());
        let mut shifts: Vec<_> = plan.shifts.iter().filter(|shift| !shift.is_settled(&plan.inputs)).collect();
        shifts.retain(|shift| reach(shift) != (false, false, false));
        shifts.sort_by_key(|shift| Reverse(reach(shift)));
        // A light run would gain nothing, and a long one is mostly placed path by path.
        shifts.truncate(if plan.is_heavy && !plan.is_long() { KEYS } else { 0 });
        Self { plan, shifts, batch: 0..0, blocks: Vec::new() }
    }

    /// A run that may be extended stops at a multiple of this, so that it is played as one run of all its paths would be.
    pub fn step(&self) -> usize {
        if self.shifts.is_empty() { REPLICATES } else { BATCH_PATHS }
    }

    /// The batch that holds a path, in a run of some paths.
    pub fn around(path: usize, run: &Range<usize>) -> Range<usize> {
        let first = path - path % BATCH_PATHS;
        first.max(run.start)..run.end.min(first + BATCH_PATHS)
    }

    /// The paths that are played in place of the block that begins at `first`.
    pub fn block(&mut self, first: usize, run: &Range<usize>) -> PathNumbers {
        if self.shifts.is_empty() {
            return in_sequence(first);
        }
        let batch = Self::around(first, run);
        if batch != self.batch {
            (self.blocks, self.batch) = (self.sorted(batch.clone()), batch);
        }
        self.blocks[(first - self.batch.start) / LANES]
    }

    fn sorted(&self, batch: Range<usize>) -> Vec<PathNumbers> {
        let mut draws = Draws::new(self.plan.seed);
        let mut blocks: Vec<_> = batch.clone().step_by(LANES).map(in_sequence).collect();
        let mut keys = vec![Lanes::ZERO; blocks.len()];
        for (numbers, key) in blocks.iter().zip(&mut keys) {
            draws.move_to(*numbers);
            for shift in &self.shifts {
                // About when it begins in its window, or the month after that for never.
                let months = (shift.window.1 - shift.window.0 + 1) as f64;
                let month = (draws.uniform(shift.draw) * (months / self.chance_of_group(shift))).min(months);
                *key = *key * (months + 1.0) + month.floor();
            }
        }
        for first in batch.clone().take(REPLICATES) {
            let place = |path: usize| ((path - batch.start) / LANES, path % LANES);
            let own = (first..batch.end).step_by(REPLICATES);
            let mut sorted: Vec<_> =
                own.clone().map(|path| (keys[place(path).0][path % LANES], path)).collect();
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            own.map(place).zip(sorted).for_each(|((block, lane), (_, path))| blocks[block][lane] = path);
        }
        blocks
    }

    fn chance_of_group(&self, shift: &Shift) -> f64 {
        let group = shift.rivals.iter().map(|&rival| &self.plan.shifts[rival]).chain([shift]);
        group.map(|shift| self.plan.inputs.median(shift.chance)).sum()
    }
}
