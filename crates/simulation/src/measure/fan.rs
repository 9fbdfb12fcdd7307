//! A figure's spread over the paths, as a fan chart draws it.

use gpuhedge_base::math::{percentile, select_ranks};

/// The 5th, 25th, 50th, 75th and 95th percentiles.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Fan {
    pub p5: f64,
    pub p25: f64,
    pub p50: f64,
    pub p75: f64,
    pub p95: f64,
}

impl Fan {
    /// `None` if there is no value but NaN.
    pub fn of(values: &[f64]) -> Option<Self> {
        let mut known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        let last = known.len().checked_sub(1)?;
        let shares = [0.05, 0.25, 0.5, 0.75, 0.95];
        // A percentile reads only the two values around its rank.
        let ranks = shares.map(|share| share * last as f64);
        select_ranks(&mut known, ranks.iter().flat_map(|rank| [rank.floor() as usize, rank.ceil() as usize]));
        let [p5, p25, p50, p75, p95] = shares.map(|share| percentile(&known, share));
        Some(Self { p5, p25, p50, p75, p95 })
    }

    /// `change` must keep the order of values.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let [p5, p25, p50, p75, p95] = [self.p5, self.p25, self.p50, self.p75, self.p95].map(change);
        Self { p5, p25, p50, p75, p95 }
    }
}
