//! The values near one percentile, with counts and sums that stand for all the others.

use gpuhedge_base::math::{LANES, Lanes, Vector, select_ranks, set_bits, vectorized};

/// The percentiles that are reported.
pub const SHARES: [f64; 3] = [0.05, 0.5, 0.95];
/// Values are compared with the bounds this many at a time, one for each bit of a word.
pub(super) const BATCH: usize = 64;
/// A bound lies this many standard errors from its percentile, so it misses about once in a million.
const MARGIN: f64 = 5.0;

/// The tails whose mean is wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Tails {
    Low,
    High,
    Both,
}

/// The values between two bounds. Those on a bound are counted, since whole runs can share one value.
#[derive(Debug, Clone, Default)]
pub(super) struct NearPercentile {
    pub(super) low: f64,
    pub(super) high: f64,
    /// How many values are below `low`, and how many are at most `low`.
    pub(super) below: usize,
    pub(super) through_low: usize,
    pub(super) inside: Vec<f64>,
    /// How many are at most `high`.
    pub(super) through_high: usize,
    /// The sum and the sum of squares of the distances to the values past the window on the tail's side.
    /// `None` for a tail that nobody will ask about.
    pub(super) tail: Option<[f64; 2]>,
}

/// The values around one percentile, by rank.
pub struct Ranked {
    pub(super) window: NearPercentile,
    /// How many values there are in all.
    pub count: usize,
}

/// The ranks among `count` values between which a percentile of all values to come almost surely lies.
fn ranks_around(share: f64, count: f64) -> (f64, f64) {
    let reach = MARGIN * (count * share * (1.0 - share)).sqrt() + 2.0;
    (count * share - reach, count * share + reach)
}

impl NearPercentile {
    /// An empty window for each percentile of the values to come, going by some first ones.
    pub fn around_percentiles(values: &[f64], tails: Tails) -> [Self; 3] {
        let mut known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        let count = known.len() as f64;
        let bounds = SHARES.map(|share| ranks_around(share, count));
        let ranks =
            bounds.iter().flat_map(|&(low, high)| [low, high]).filter(|rank| (0.0..count).contains(rank));
        select_ranks(&mut known, ranks.map(|rank| rank as usize));
        let has_tail = [tails != Tails::High, false, tails != Tails::Low];
        std::array::from_fn(|index| {
            let (low, high) = bounds[index];
            let high = if high >= count { f64::MAX } else { known[high as usize] };
            let low = if low < 0.0 { f64::MIN } else { known[low as usize] };
            Self { low, high, tail: has_tail[index].then_some([0.0; 2]), ..Self::default() }
        })
    }

    /// Moves the bounds of the `index`-th percentile inwards, now that there are `count` values.
    pub fn tighten(&mut self, index: usize, count: usize) {
        let (skipped, mut inside) = (self.through_low as f64, std::mem::take(&mut self.inside));
        let (low, high) = ranks_around(SHARES[index], count as f64);
        let mut at = |rank: f64| {
            let is_inside = (0.0..inside.len() as f64).contains(&(rank - skipped));
            is_inside.then(|| *inside.select_nth_unstable_by((rank - skipped) as usize, f64::total_cmp).1)
        };
        let (Some(low), Some(high)) = (at(low), at(high)) else { return self.inside = inside };
        // The tail's distances are from the outer bound, and now include the values that it passes.
        let (shift, outer) = if index == 0 {
            (self.low - low, skipped)
        } else {
            (self.high - high, count as f64 - skipped - inside.len() as f64)
        };
        let passed = inside
            .iter()
            .map(|value| if index == 0 { (value - low).min(0.0) } else { (value - high).max(0.0) });
        let tail = self.tail.map(|[sum, squares]| {
            [
                sum + outer * shift + passed.clone().sum::<f64>(),
                squares + shift * (2.0 * sum + outer * shift) + passed.map(|off| off * off).sum::<f64>(),
            ]
        });
        let through = |counts: &dyn Fn(f64) -> bool| {
            self.through_low + inside.iter().filter(|&&value| counts(value)).count()
        };
        let (below, through_low, through_high) =
            (through(&|value| value < low), through(&|value| value <= low), through(&|value| value <= high));
        inside.retain(|&value| low < value && value < high);
        *self = Self { low, high, below, through_low, inside, through_high, tail };
    }

    pub fn emptied(&self) -> Self {
        Self { low: self.low, high: self.high, tail: self.tail.map(|_| [0.0; 2]), ..Self::default() }
    }

    pub fn merge(&mut self, more: Self) {
        self.below += more.below;
        self.through_low += more.through_low;
        self.through_high += more.through_high;
        self.tail = self.tail.zip(more.tail).map(|(own, more)| [own[0] + more[0], own[1] + more[1]]);
        self.inside.extend(more.inside);
    }

    /// Counts some values against the bounds. Returns a bit for each that `take` must then see.
    #[inline(always)]
    fn count(&mut self, values: &[f64; BATCH]) -> u64 {
        let (mut below, mut through) = (0u64, 0u64);
        for (position, &value) in values.iter().enumerate() {
            below |= u64::from(value < self.low) << position;
            through |= u64::from(value <= self.high) << position;
        }
        let is_one_value = self.low == self.high;
        self.below += below.count_ones() as usize;
        self.through_low += if is_one_value { through } else { below }.count_ones() as usize;
        self.through_high += through.count_ones() as usize;
        if is_one_value { 0 } else { through & !below }
    }

    #[inline(always)]
    fn take(&mut self, value: f64) {
        if value == self.low {
            self.through_low += 1;
        } else if value < self.high {
            self.inside.push(value);
        }
    }

    /// Adds one value so many times to the window of the `index`-th percentile.
    fn add_copies(&mut self, index: usize, value: f64, copies: usize) {
        self.below += copies * usize::from(value < self.low);
        self.through_low += copies * usize::from(value <= self.low);
        self.through_high += copies * usize::from(value <= self.high);
        if self.low < value && value < self.high {
            self.inside.extend(std::iter::repeat_n(value, copies));
        }
        let off = if index == 0 { (value - self.low).min(0.0) } else { (value - self.high).max(0.0) };
        self.tail =
            self.tail.map(|[sum, squares]| [sum + off * copies as f64, squares + off * off * copies as f64]);
    }

    #[inline(always)]
    fn add_to_tail(&mut self, values: &[f64], distance: impl Fn(Lanes) -> Lanes) {
        let Some(tail) = &mut self.tail else { return };
        let (mut sum, mut squares) = (Lanes::ZERO, Lanes::ZERO);
        for &block in values.as_chunks::<LANES>().0 {
            let distance = distance(Vector(block));
            (sum, squares) = (sum + distance, squares + distance * distance);
        }
        *tail = [tail[0] + sum.stored().sum(), tail[1] + squares.stored().sum()];
    }
}

/// Adds whole batches of values. NaN compares false with everything, so it is left out.
pub(super) fn add_near(windows: &mut [NearPercentile; 3], values: &[f64]) {
    vectorized! {
        // A baseline's savings, or a fixed order's liability, are the same on every path.
        let is_even = |block: &[f64; LANES]| block.iter().fold(0, |unlike, value| unlike | value.to_bits() ^ values[0].to_bits()) == 0;
        if !values.is_empty() && values.as_chunks().0.iter().all(is_even) {
            return windows.iter_mut().enumerate().for_each(|(index, window)| window.add_copies(index, values[0], values.len()));
        }
        for batch in values.as_chunks().0 {
            for window in windows.iter_mut() {
                for position in set_bits(window.count(batch)) {
                    window.take(batch[position]);
                }
            }
        }
        let (low, high) = (windows[0].low, windows[2].high);
        windows[0].add_to_tail(values, #[inline(always)] |values| (values - low).min(0.0));
        windows[2].add_to_tail(values, #[inline(always)] |values| (values - high).max(0.0));
    }
}

impl Ranked {
    /// The value of a rank, counted from 0, or the nearest one that was kept.
    fn at(&mut self, rank: usize) -> f64 {
        let NearPercentile { low, high, below, through_low, through_high, ref mut inside, .. } = self.window;
        match rank.min(through_high.saturating_sub(1)).max(below).checked_sub(through_low) {
            None => low,
            Some(rank) if rank < inside.len() => *inside.select_nth_unstable_by(rank, f64::total_cmp).1,
            Some(_) => high,
        }
    }

    /// Interpolated between ranks, as NumPy does.
    pub fn percentile(&mut self, share: f64) -> f64 {
        let rank = share.clamp(0.0, 1.0) * (self.count - 1) as f64;
        let (below, above) = (self.at(rank.floor() as usize), self.at(rank.ceil() as usize));
        below + rank.fract() * (above - below) + 0.0
    }

    /// The mean of the lowest or the highest `size` values, and the mean square of their distance from
    /// the last of them.
    pub fn tail(&mut self, size: usize, highest: bool) -> (f64, f64) {
        let edge = self.at(if highest { self.count - size } else { size - 1 });
        let NearPercentile { low, high, through_low, ref inside, tail, .. } = self.window;
        let tail = tail.expect("a column keeps the tail that is worse");
        // Those on the outer bound are at no distance from it, and count with those beyond it.
        let (bound, outer) =
            if highest { (high, self.count - through_low - inside.len()) } else { (low, through_low) };
        let (mut sum, mut squares) = (0.0, 0.0);
        if outer > 0 {
            let (shift, count) = (bound - edge, outer as f64);
            sum = tail[0] + count * shift;
            squares = tail[1] + shift * (2.0 * tail[0] + count * shift);
        }
        // Values equal to the edge are at no distance, so it does not matter how many of them count.
        for &value in inside.iter().filter(|&&value| if highest { value > edge } else { value < edge }) {
            (sum, squares) = (sum + (value - edge), squares + (value - edge).powi(2));
        }
        (edge + sum / size as f64 + 0.0, squares / size as f64)
    }
}
