//! Which paths a block holds. A heavy run plays them out of order, so whoever needs the order keeps their numbers too.

use std::ops::Range;

use gpuhedge_base::math::{LANES, Lanes, Mask};

use crate::sample::{PathNumbers, in_sequence};

#[derive(Clone)]
pub struct Numbers {
    /// The first path of the block that it stands for. Its lanes have that block's replicates.
    pub turn: usize,
    pub(super) each: PathNumbers,
    /// How many paths its observer is shown in all.
    pub(super) chunk_paths: usize,
    /// The lanes that hold paths which were asked for, and how many those are.
    pub wanted: Mask,
    pub count: usize,
}

impl Numbers {
    pub fn in_sequence(first: usize, chunk: Range<usize>) -> Self {
        Self::below(chunk.end, (first, in_sequence(first)), chunk.len())
    }

    pub(super) fn below(end: usize, (turn, each): (usize, PathNumbers), chunk_paths: usize) -> Self {
        let wanted = Mask::from_fn(|lane| each[lane] < end);
        Self { turn, each, chunk_paths, wanted, count: each.iter().filter(|&&path| path < end).count() }
    }

    /// Only those among the run's first so many paths. `None` if it has none of them.
    pub fn among_first(&self, paths: usize) -> Option<Self> {
        let end = self.paths().max()?.saturating_add(1).min(paths);
        Some(Self::below(end, (self.turn, self.each), self.chunk_paths)).filter(|numbers| numbers.count > 0)
    }

    /// In the order in which `append` keeps their values.
    pub fn paths(&self) -> impl Iterator<Item = usize> {
        self.wanted.lanes().map(|lane| self.each[lane])
    }

    pub(super) fn lane_of(&self, path: usize) -> Option<usize> {
        self.each.iter().position(|&own| own == path)
    }

    #[inline(always)]
    pub fn append(&self, kept: &mut Vec<f64>, values: &Lanes) {
        if kept.capacity() == 0 {
            kept.reserve_exact(self.chunk_paths + LANES);
        }
        if self.count == LANES {
            // A copy of a known length needs no call.
            kept.extend_from_slice(&values.0);
        } else {
            kept.extend(self.wanted.lanes().map(|lane| values[lane]));
        }
    }
}

/// Sorts the last of some values by their paths, which are consecutive ones in the order in which they were `played`.
pub fn put_in_order(values: &mut [f64], played: &[usize]) {
    if played.is_sorted() {
        return;
    }
    let (first, skipped) = (played.iter().copied().min().unwrap_or(0), values.len() - played.len());
    let unsorted = values[skipped..].to_vec();
    played.iter().zip(unsorted).for_each(|(path, value)| values[skipped + path - first] = value);
}
