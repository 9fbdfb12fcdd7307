//! Which paths are played side by side.
//!
//! A block pays for every workload, contract and pool that any of its paths has. So the paths of a batch are sorted by
//! when their first shift of each kind begins. Each keeps its draws, and its lane, which is its replicate.

use std::{cmp::Reverse, ops::Range};

use gpuhedge_base::math::{LANES, Lanes, vectorized};
use gpuhedge_scenario::plan::{Plan, REPLICATES, Shift};

use super::draws::Draws;

const BATCH_PATHS: usize = 4096;
/// Paths are sorted by so many kinds of shift. A batch has too few for any more to matter.
const KEYS: usize = 3;

/// The number of the path in each lane.
pub type PathNumbers = [usize; LANES];

pub fn in_sequence(first: usize) -> PathNumbers {
    std::array::from_fn(|lane| first + lane)
}

pub struct Batches<'a> {
    plan: &'a Plan,
    /// The kinds of shift that paths are sorted by, from the one that changes most of what is placed.
    kinds: Vec<Vec<&'a Shift>>,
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
        let mut kinds: Vec<Vec<_>> =
            shifts.chunk_by(|a, b| reach(a) == reach(b)).map(<[_]>::to_vec).collect();
        // A long run is mostly placed path by path.
        kinds.truncate(if plan.is_long() { 0 } else { KEYS });
        Self { plan, kinds, batch: 0..0, blocks: Vec::new() }
    }

    /// A run that may be extended stops at a multiple of this, so that it is played as one run of all its paths would be.
    pub fn step(&self) -> usize {
        if self.kinds.is_empty() { REPLICATES } else { BATCH_PATHS }
    }

    /// The batch that holds a path, in a run of some paths.
    pub fn around(path: usize, run: &Range<usize>) -> Range<usize> {
        let first = path - path % BATCH_PATHS;
        first.max(run.start)..run.end.min(first + BATCH_PATHS)
    }

    /// The paths that are played in place of the block that begins at `first`.
    pub fn block(&mut self, first: usize, run: &Range<usize>) -> PathNumbers {
        if self.kinds.is_empty() {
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
        let (mut keys, never) = (vec![Lanes::ZERO; blocks.len()], self.plan.months() as f64);
        for (numbers, key) in blocks.iter().zip(&mut keys) {
            draws.move_to(*numbers);
            vectorized! {
                for kind in &self.kinds {
                    let mut first = Lanes::from(never);
                    for shift in kind {
                        let months = (shift.window.1 - shift.window.0 + 1) as f64;
                        let month = (draws.uniform(shift.draw) * (months / self.chance_of_group(shift))).floor();
                        first = month.lt(months).pick(first.min(month + shift.window.0.as_f64()), first);
                    }
                    *key = *key * (never + 1.0) + first;
                }
            }
        }
        for first in batch.clone().take(REPLICATES) {
            let place = |path: usize| ((path - batch.start) / LANES, path % LANES);
            let own = (first..batch.end).step_by(REPLICATES);
            let key = |path: usize| keys[place(path).0][path % LANES] as u64 * BATCH_PATHS as u64;
            let mut sorted: Vec<_> =
                own.clone().map(|path| key(path) + (path - batch.start) as u64).collect();
            sorted.sort_unstable();
            own.map(place).zip(sorted).for_each(|((block, lane), key)| {
                blocks[block][lane] = batch.start + key as usize % BATCH_PATHS
            });
        }
        blocks
    }

    fn chance_of_group(&self, shift: &Shift) -> f64 {
        let group = shift.rivals.iter().map(|&rival| &self.plan.shifts[rival]).chain([shift]);
        group.map(|shift| self.plan.inputs.median(shift.chance)).sum()
    }
}
