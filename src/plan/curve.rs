//! How much of one workload a given capacity serves: the integral of its load-duration curve.

use wide::f64x2;

use crate::math::{LANES, Lanes, normal_cdf};

/// A bursty curve is drawn as chords between this many points. At usual burstiness they are 0.1% apart, which
/// is how finely a search can place its best size.
const SMOOTH_KNOTS: usize = 4096;
/// Noise beyond this many deviations carries under a billionth of the load.
const NOISE_REACH: f64 = 6.0;
/// Dropping these bits of a float leaves its exponent and 10 bits more: 1,024 cells for each doubling.
const CELL_SHIFT: u32 = 42;
const CELLS: usize = 1 << 14;

/// The concave, piecewise linear function E[min(load, capacity)] of a load with mean 1.
#[derive(Debug, Clone)]
pub(crate) struct Curve {
    /// The last one is flat and has no end.
    segments: Vec<Segment>,
    /// For each cell of a logarithmic grid, its place in `pieces` and `firsts`. That saves a search.
    cells: Box<[u16; CELLS]>,
    pieces: Vec<Piece>,
    /// The first segment of each piece.
    firsts: Vec<usize>,
    /// Where the first and the last cell begin. They also stand for everything beyond them.
    grid: (f64, f64),
}

#[derive(Debug, Clone, Copy)]
struct Segment {
    until: f64,
    intercept: f64,
    slope: f64,
}

/// The curve within a cell, as the lower of two lines. They are NaN where it has more than one corner there.
#[derive(Debug, Clone, Copy)]
struct Piece {
    intercepts: f64x2,
    slopes: f64x2,
}

impl Piece {
    fn of(segments: &[Segment]) -> Self {
        let ([a @ b] | [a, b]) = segments else {
            return Self { intercepts: f64x2::splat(f64::NAN), slopes: f64x2::ZERO };
        };
        Self { intercepts: [a.intercept, b.intercept].into(), slopes: [a.slope, b.slope].into() }
    }
}

impl Curve {
    /// The curve of equally likely `hours`, each times lognormal noise with mean 1.
    pub fn new(hours: &[f64], burstiness: f64) -> Self {
        let mut loads: Vec<f64> = hours.iter().copied().filter(|&load| load > 0.0).collect();
        loads.sort_by(f64::total_cmp);
        let share = 1.0 / hours.len() as f64;
        let levels = loads.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as f64 * share));
        let levels: Vec<_> = levels.collect();
        let mut segments =
            if burstiness > 0.0 && !levels.is_empty() { smooth(&levels, burstiness) } else { exact(&levels) };
        segments.push(Segment {
            until: f64::INFINITY,
            intercept: loads.iter().sum::<f64>() * share,
            slope: 0.0,
        });

        let cell_of = |segment: &Segment| segment.until.to_bits() >> CELL_SHIFT;
        let last = segments.iter().rev().nth(1).map_or(0, cell_of) + 1;
        let first = (cell_of(&segments[0]) - 1).clamp(last.saturating_sub(CELLS as u64 - 1), last);
        let start_of = |cell: u64| f64::from_bits(cell << CELL_SHIFT);
        let (mut cells, mut pieces, mut firsts, mut span) = (Box::new([0; CELLS]), Vec::new(), Vec::new(), (0, 0));
        for cell in first..=last {
            let corners = segments[span.1..].partition_point(|segment| segment.until < start_of(cell + 1));
            if cell == first || span != (span.1, span.1 + corners) {
                span = (span.1, span.1 + corners);
                pieces.push(Piece::of(&segments[span.0..=span.1]));
                firsts.push(span.0);
            }
            cells[cell as usize % CELLS] = (pieces.len() - 1) as u16;
        }
        Self { segments, cells, pieces, firsts, grid: (start_of(first), start_of(last)) }
    }

    /// The mean load served by a finite `capacity` of zero or more, both in multiples of the mean load.
    #[inline(always)]
    pub fn served(&self, capacity: Lanes) -> Lanes {
        if let [only, _] = self.segments.as_slice() {
            return capacity.min(only.until) * only.slope;
        }
        let (on_grid, pieces, cells) = (capacity.max(self.grid.0).min(self.grid.1), &self.pieces[..], &*self.cells);
        let place = |lane: usize| usize::from(cells[(on_grid[lane].to_bits() >> CELL_SHIFT) as usize % CELLS]);
        let lines = |lane: usize| (pieces[place(lane)].slopes * capacity[lane] + pieces[place(lane)].intercepts).to_array();
        let mut served = Lanes::ZERO;
        for lane in (0..LANES).step_by(2) {
            let (a, b) = (lines(lane), lines(lane + 1));
            [served[lane], served[lane + 1]] = f64x2::from([a[0], b[0]]).fast_min([a[1], b[1]].into()).to_array();
        }
        if (!served.equals(served)).any() {
            return Lanes::from_fn(|lane| self.search(self.firsts[place(lane)], capacity[lane]));
        }
        served
    }

    #[cold]
    fn search(&self, mut index: usize, capacity: f64) -> f64 {
        while self.segments[index].until < capacity {
            index += 1;
        }
        self.segments[index].intercept + self.segments[index].slope * capacity
    }
}

/// `levels` are ascending loads, each with its share of hours.
fn exact(levels: &[(f64, f64)]) -> Vec<Segment> {
    let (mut intercept, mut slope) = (0.0, levels.iter().map(|(_, share)| share).sum());
    let segment = |&(load, share): &(f64, f64)| {
        let segment = Segment { until: load, intercept, slope };
        (intercept, slope) = (intercept + load * share, slope - share);
        segment
    };
    levels.iter().map(segment).collect()
}

/// Each hour's served load is its mean less a call struck at the capacity, by Black's formula.
fn smooth(levels: &[(f64, f64)], deviation: f64) -> Vec<Segment> {
    let served = |capacity: f64| -> f64 {
        let of_hour = |&(load, share): &(f64, f64)| {
            let d1 = libm::log(load / capacity) / deviation + deviation / 2.0;
            share * (load * normal_cdf(-d1) + capacity * normal_cdf(d1 - deviation))
        };
        levels.iter().map(of_hour).sum()
    };
    let reach = deviation * (NOISE_REACH + deviation / 2.0);
    let (lowest, highest) = (levels[0].0, levels[levels.len() - 1].0);
    let (low, high) = (libm::log(lowest.max(highest * 1e-4)) - reach, libm::log(highest) + reach);
    let mut last = (0.0, 0.0);
    let segment = |knot: usize| {
        let until = libm::exp(low + (high - low) * knot as f64 / (SMOOTH_KNOTS - 1) as f64);
        let (from, before) = std::mem::replace(&mut last, (until, served(until)));
        let slope = if until > from { (last.1 - before) / (until - from) } else { 0.0 };
        Segment { until, intercept: before - slope * from, slope }
    };
    (0..SMOOTH_KNOTS).map(segment).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn the_lookup_equals_the_plain_mean_over_hours(
            hours in prop::collection::vec(prop_oneof![Just(0.0), Just(1.0), 1e-9..1e-6, 0.0..3.0], 1..200),
            capacity in prop::array::uniform16(prop_oneof![Just(0.0), Just(1.0), 0.0..1e-6, 0.0..4.0, Just(1e30)]),
        ) {
            let served = Curve::new(&hours, 0.0).served(Lanes(capacity));
            for lane in 0..LANES {
                let plain = hours.iter().map(|load| load.min(capacity[lane])).sum::<f64>() / hours.len() as f64;
                prop_assert!((served[lane] - plain).abs() < 1e-13);
            }
        }
    }

    #[test]
    fn noise_at_the_mean_serves_twice_the_lower_tail() {
        // For a lognormal with mean 1, E[min(X, 1)] = 2Φ(−σ/2), and Φ(−0.2) = 0.420740.
        assert!((Curve::new(&[1.0], 0.4).served(Lanes::ONE)[0] - 2.0 * 0.420_740).abs() < 2e-5);
    }
}
