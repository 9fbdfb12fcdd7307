//! One metric over all paths: exact statistics in little memory.
//!
//! A short run keeps every value. A long one keeps only those near the three percentiles, within bounds
//! taken from its first paths, and counts and sums the rest. The percentiles are still exact.

use gpuhedge_base::math::{LANES, Lanes};
use gpuhedge_scenario::metric::Metric;

use super::{
    Numbers,
    near_percentile::{BATCH, NearPercentile, Ranked, SHARES, Tails, add_near},
    put_in_order,
    replicates::Replicates,
};

/// This many values wait to be sorted into the windows together, which is several times as fast as by blocks.
const WAITING: usize = 8 * BATCH;

#[derive(Debug, Clone)]
pub struct Column {
    pub replicates: Replicates,
    /// With NaN where a path has none: all values, or those that wait for the windows. Outcomes put them in order of path.
    values: Vec<f64>,
    windows: Option<Box<[NearPercentile; 3]>>,
    tails: Tails,
    /// The path that the first of those that wait stands for. They are not yet among the replicates.
    first_waiting: usize,
}

impl Column {
    pub fn keeping_all() -> Self {
        Self {
            replicates: Replicates::default(),
            values: Vec::new(),
            windows: None,
            tails: Tails::Both,
            first_waiting: 0,
        }
    }

    /// Once it is narrowed, it knows the mean of only the tail that is worse.
    pub(super) fn of_metric(metric: Metric) -> Self {
        Self { tails: if metric.higher_is_worse() { Tails::High } else { Tails::Low }, ..Self::keeping_all() }
    }

    /// An empty column that keeps what this one keeps.
    pub fn fresh(&self) -> Self {
        let windows = self.windows.as_ref().map(|old| Box::new(old.each_ref().map(NearPercentile::emptied)));
        Self { windows, tails: self.tails, ..Self::keeping_all() }
    }

    pub(super) fn mean_only(&self) -> Self {
        Self { replicates: self.replicates.clone(), ..Self::keeping_all() }
    }

    pub(super) fn put_in_order(&mut self, played: &[usize]) {
        put_in_order(&mut self.values, played);
    }

    /// Makes room for so many more paths.
    pub fn reserve(&mut self, paths: usize) {
        let Some(windows) = &mut self.windows else { return self.values.reserve_exact(paths + LANES) };
        self.values.reserve_exact(WAITING);
        windows.iter_mut().for_each(|window| window.inside.reserve(BATCH / 2));
    }

    /// Every path's value, where all were kept.
    pub fn values(&self) -> Option<&[f64]> {
        self.windows.is_none().then_some(&self.values)
    }

    #[inline(always)]
    pub fn add(&mut self, paths: &Numbers, values: &Lanes) {
        if self.windows.is_none() {
            // A comparison with NaN fails, which leaves out values that are NaN and paths that are not wanted.
            self.replicates.add(paths.turn, *values, values.le(paths.wanted.pick(f64::INFINITY, f64::NAN)));
            return paths.append(&mut self.values, values);
        }
        if self.values.is_empty() {
            self.first_waiting = paths.turn;
        }
        paths.append(&mut self.values, values);
        if self.values.len() == WAITING {
            self.sort_in();
        }
    }

    /// Each value a `share` of the way to another column's.
    pub(super) fn towards(&self, other: &Self, share: f64) -> Self {
        let mix = |(own, other): (&f64, &f64)| own + share * (other - own);
        Self::of(&self.values.iter().zip(&other.values).map(mix).collect::<Vec<_>>())
    }

    pub(super) fn share_below_zero(&self) -> Replicates {
        Self::of(&self.values.iter().map(|&value| f64::from(value < 0.0)).collect::<Vec<_>>()).replicates
    }

    pub fn of(values: &[f64]) -> Self {
        let (mut column, count) = (Self::keeping_all(), values.len());
        column.reserve(count);
        for (first, block) in (0..).step_by(LANES).zip(values.chunks(LANES)) {
            let values = Lanes::from_fn(|lane| block.get(lane).copied().unwrap_or(f64::NAN));
            column.add(&Numbers::in_sequence(first, 0..count), &values);
        }
        column
    }

    /// Ends a run of calls to `add`.
    pub fn close(&mut self) {
        if self.windows.is_some() {
            self.sort_in();
            self.values = Vec::new();
        }
    }

    fn sort_in(&mut self) {
        self.fill_windows();
        self.replicates.add_blocks(self.first_waiting, &self.values);
        self.values.clear();
    }

    fn fill_windows(&mut self) {
        if let Some(windows) = &mut self.windows {
            self.values.resize(self.values.len().next_multiple_of(BATCH), f64::NAN);
            add_near(windows, &self.values);
        }
    }

    /// Takes in a closed column that `fresh` made.
    pub fn merge(&mut self, other: Self) {
        self.replicates.merge(&other.replicates);
        self.values.extend(other.values);
        if let Some((windows, more)) = self.windows.as_mut().zip(other.windows) {
            windows.iter_mut().zip(*more).for_each(|(window, more)| window.merge(more));
        }
    }

    /// From here on, keeps only the values near the percentiles, or if it does already, only those nearer still.
    pub fn narrow(&mut self) {
        match &mut self.windows {
            Some(windows) => {
                for (index, window) in windows.iter_mut().enumerate() {
                    window.tighten(index, self.replicates.count());
                }
            }
            None => {
                self.windows = Some(Box::new(NearPercentile::around_percentiles(&self.values, self.tails)));
                self.fill_windows();
                self.values = Vec::new();
            }
        }
    }

    /// Whether every percentile lies among the values that were kept.
    pub fn is_whole(&self) -> bool {
        let count = self.replicates.count() as f64;
        let holds = |(window, share): (&NearPercentile, f64)| {
            window.below as f64 <= (share * count - 2.0).max(0.0)
                && window.through_high as f64 >= (share * count + 2.0).min(count)
        };
        self.windows.as_ref().is_none_or(|windows| windows.iter().zip(SHARES).all(holds))
    }

    /// The values around each of the percentiles.
    pub fn ranked(&self) -> [Ranked; 3] {
        let Some(windows) = &self.windows else {
            let mut copy = self.clone();
            copy.narrow();
            return copy.ranked();
        };
        windows.each_ref().map(|window| Ranked { window: window.clone(), count: self.replicates.count() })
    }
}
