//! A figure's spread over the paths, as a fan chart draws it.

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
        let ranks = [0.05, 0.25, 0.5, 0.75, 0.95].map(|share| share * last as f64);
        let mut wanted: Vec<_> =
            ranks.iter().flat_map(|rank| [rank.floor() as usize, rank.ceil() as usize]).collect();
        wanted.sort_unstable();
        wanted.dedup();
        select(&mut known, 0, &wanted);
        let [p5, p25, p50, p75, p95] = ranks.map(|rank| {
            let (below, above) = (known[rank.floor() as usize], known[rank.ceil() as usize]);
            below + rank.fract() * (above - below)
        });
        Some(Self { p5, p25, p50, p75, p95 })
    }

    /// `change` must keep the order of values.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let [p5, p25, p50, p75, p95] = [self.p5, self.p25, self.p50, self.p75, self.p95].map(change);
        Self { p5, p25, p50, p75, p95 }
    }
}

/// Puts the values of some ascending ranks in their sorted places. The first value has the rank `first`.
fn select(values: &mut [f64], first: usize, ranks: &[usize]) {
    let (lower_ranks, rest) = ranks.split_at(ranks.len() / 2);
    let Some((&rank, higher_ranks)) = rest.split_first() else { return };
    let (lower, _, higher) = values.select_nth_unstable_by(rank - first, f64::total_cmp);
    select(lower, first, lower_ranks);
    select(higher, rank + 1, higher_ranks);
}
