//! A mean whose standard error comes from the spread between independent replicates.

use gpuhedge_base::math::{LANES, Lanes, Mask, Vector, one_by_one, vectorized};

use crate::sample::REPLICATES;

/// A sum and a count for each independent replicate.
#[derive(Debug, Clone, Default)]
pub struct Replicates {
    sums: [Lanes; REPLICATES / LANES],
    counts: [Lanes; REPLICATES / LANES],
}

impl Replicates {
    /// Adds the block that begins at path `first`.
    #[inline(always)]
    pub fn add(&mut self, first: usize, values: Lanes, counted: Mask) {
        let part = first % REPLICATES / LANES;
        self.sums[part] += values.when(counted);
        self.counts[part] += Lanes::ONE.when(counted);
    }

    /// Adds whole pairs of blocks from path `first` on, without the values that are NaN.
    pub(super) fn add_blocks(&mut self, first: usize, values: &[f64]) {
        vectorized! {
            for part in 0..REPLICATES / LANES {
                let blocks = || values.as_chunks::<REPLICATES>().0.iter().map(|paths| Vector(one_by_one(paths).as_chunks().0[part]));
                let (mut sum, mut count) = (blocks().sum::<Lanes>(), Lanes::from(blocks().len() as f64));
                if (!sum.equals(sum)).any() {
                    (sum, count) = (Lanes::ZERO, Lanes::ZERO);
                    for values in blocks() {
                        (sum, count) = (sum + values.when(values.equals(values)), count + Lanes::ONE.when(values.equals(values)));
                    }
                }
                let part = (first / LANES + part) % self.sums.len();
                (self.sums[part], self.counts[part]) = (self.sums[part] + sum, self.counts[part] + count);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for part in 0..self.sums.len() {
            self.sums[part] += other.sums[part];
            self.counts[part] += other.counts[part];
        }
    }

    /// The differences from another column of the same paths.
    pub fn minus(&self, other: &Self) -> Self {
        Self { sums: std::array::from_fn(|part| self.sums[part] - other.sums[part]), counts: self.counts }
    }

    pub fn times(&self, factor: f64) -> Self {
        Self { sums: self.sums.map(|sum| sum * factor), counts: self.counts }
    }

    pub fn count(&self) -> usize {
        self.counts.into_iter().sum::<Lanes>().sum() as usize
    }

    /// The mean, and its standard error from the spread between replicates. One path has no spread.
    pub fn mean(&self) -> Option<(f64, f64)> {
        let count = self.count() as f64;
        let mean = self.sums.into_iter().sum::<Lanes>().sum() / count;
        let present =
            self.counts.iter().flat_map(|counts| counts.0).filter(|&count| count > 0.0).count() as f64;
        let squares = self
            .sums
            .iter()
            .zip(&self.counts)
            .map(|(&sums, &counts)| (sums - counts * mean).map(|off| (off / count).powi(2)));
        let error = (squares.sum::<Lanes>().sum() * present / (present - 1.0).max(1.0)).sqrt();
        (count > 0.0).then_some((mean + 0.0, if error <= 1e-12 * mean.abs() { 0.0 } else { error }))
    }

    /// Each replicate's signed part in that standard error, which is the root of the sum of their squares.
    pub fn errors(&self) -> Option<[f64; REPLICATES]> {
        let (mean, error) = self.mean()?;
        let offs: [f64; REPLICATES] = std::array::from_fn(|scramble| {
            let (part, lane) = (scramble / LANES, scramble % LANES);
            self.sums[part][lane] - self.counts[part][lane] * mean
        });
        let length = offs.iter().map(|off| off * off).sum::<f64>().sqrt();
        Some(offs.map(|off| if error > 0.0 { off / length * error } else { 0.0 }))
    }
}
