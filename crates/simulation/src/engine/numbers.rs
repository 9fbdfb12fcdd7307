//! Which paths a block holds, and how their values are kept in order of path.

use std::ops::Range;

use gpuhedge_base::math::{LANES, Lanes, Mask};

use crate::sample::{PathNumbers, in_sequence};

#[derive(Clone)]
pub struct Numbers {
    /// The first path of the block that it stands for. Its lanes have that block's replicates.
    pub turn: usize,
    pub(super) each: PathNumbers,
    is_in_sequence: bool,
    /// All the paths that its observer is shown. A lane with any other was not asked for.
    pub(super) chunk: Range<usize>,
    pub wanted: Mask,
    pub count: usize,
}

impl Numbers {
    pub fn in_sequence(first: usize, chunk: Range<usize>) -> Self {
        Self::of(first, in_sequence(first), chunk)
    }

    pub(super) fn of(turn: usize, each: PathNumbers, chunk: Range<usize>) -> Self {
        let wanted = Mask::from_fn(|lane| each[lane] < chunk.end);
        let (is_in_sequence, count) = (each == in_sequence(turn), wanted.bits().count_ones() as usize);
        Self { turn, each, is_in_sequence, chunk, wanted, count }
    }

    /// Only those among the run's first so many paths. `None` if it has none of them.
    pub fn among_first(&self, paths: usize) -> Option<Self> {
        let chunk = self.chunk.start..self.chunk.end.min(paths);
        Some(Self::of(self.turn, self.each, chunk)).filter(|numbers| numbers.count > 0)
    }

    pub fn lane_of(&self, path: usize) -> Option<usize> {
        self.each.iter().position(|&own| own == path)
    }

    /// Puts each path's value in its place among those of its chunk.
    #[inline(always)]
    pub fn keep(&self, kept: &mut Vec<f64>, values: Lanes) {
        if self.is_in_sequence && kept.len() == self.turn - self.chunk.start {
            self.append(kept, values);
        } else {
            self.scatter(kept, &values);
        }
    }

    /// The same in any order.
    #[inline(always)]
    pub(super) fn append(&self, kept: &mut Vec<f64>, values: Lanes) {
        // A copy of a known length needs no call.
        kept.extend_from_slice(&values.0);
        kept.truncate(kept.len() - LANES + self.count);
    }

    fn scatter(&self, kept: &mut Vec<f64>, values: &Lanes) {
        kept.resize(self.chunk.len(), f64::NAN);
        for (path, &value) in self.each.iter().zip(&values.0) {
            if let Some(place) = kept.get_mut(path - self.chunk.start) {
                *place = value;
            }
        }
    }
}
