//! How much of one workload a given capacity serves: the integral of its load-duration curve.

use std::hint::{black_box, cold_path};

use gpuhedge_base::math::{LANES, Lanes, normal_cdf, one_by_one, set_bits};

/// A bursty curve is drawn as chords between at least half this many points. At usual burstiness they are about
/// 0.1% apart, which is how finely a search can place its best size.
const SMOOTH_KNOTS: u64 = 8000;
/// Noise beyond this many deviations carries under a billionth of the load.
const NOISE_REACH: f64 = 6.0;
const CELLS: usize = 1 << 14;
/// Marks a cell that has a corner in it.
const CORNER: u16 = 1 << 15;
/// The cells of so many blocks are found before any is looked up.
const AT_ONCE: usize = 12;

/// The concave, piecewise linear function E[min(load, capacity)] of a load with mean 1.
#[derive(Debug, Clone)]
pub struct Curve {
    /// Where each line but the last gives way to the next. The last one is flat.
    corners: Vec<f64>,
    intercepts: Vec<f64>,
    slopes: Vec<f64>,
    grid: Grid,
    /// The first line in each cell of the grid, in place of a search.
    cells: Box<[u16; CELLS]>,
}

/// A nearly logarithmic grid: a float's cell is its exponent and its first few bits.
#[derive(Debug, Clone, Copy)]
struct Grid {
    dropped_bits: u32,
    first: u64,
    last: u64,
}

impl Grid {
    /// The finest grid of fewer than `most` cells that has one to spare below `low` and one above `high`.
    fn spanning(low: f64, high: f64, most: u64) -> Self {
        let with = |dropped_bits: u32| Self {
            dropped_bits,
            first: (low.to_bits() >> dropped_bits).saturating_sub(1),
            last: (high.to_bits() >> dropped_bits) + 1,
        };
        (0..52).map(with).find(|grid| grid.last - grid.first < most).unwrap_or(with(52))
    }

    #[inline(always)]
    fn start_of(self, cell: u64) -> f64 {
        f64::from_bits(cell << self.dropped_bits)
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
        let (corners, mut lines): (Vec<f64>, Vec<[f64; 2]>) =
            if burstiness > 0.0 && !levels.is_empty() { smooth(&levels, burstiness) } else { exact(&levels) };
        lines.push([loads.iter().sum::<f64>() * share, 0.0]);

        let (low, high) = corners.first().zip(corners.last()).unwrap_or((&1.0, &1.0));
        let (grid, mut cells, mut filled) =
            (Grid::spanning(*low, *high, CELLS as u64), Box::new([CORNER; CELLS]), 0);
        for (line, &corner) in (0..).zip(corners.iter().chain(&[grid.start_of(grid.last + 1)])) {
            let cell = corner.to_bits() >> grid.dropped_bits;
            let reached = (cell - grid.first) as usize;
            let (line, is_inside) = (u16::try_from(line).unwrap_or(u16::MAX), corner > grid.start_of(cell));
            cells[filled.min(reached)..reached].fill(if line < CORNER { line } else { u16::MAX });
            if is_inside && reached >= filled {
                cells[reached] = line.min(CORNER - 1) | CORNER;
            }
            filled = reached + usize::from(is_inside);
        }
        let (intercepts, slopes) = lines.into_iter().map(<(f64, f64)>::from).unzip();
        Self { corners, intercepts, slopes, grid, cells }
    }

    /// The mean load that each capacity of zero or more serves, both in multiples of the mean load.
    #[inline(always)]
    pub fn serve(&self, capacities: &[Lanes], served: &mut [Lanes]) {
        if let &[only] = self.corners.as_slice() {
            for (capacity, served) in capacities.iter().zip(served).map(one_by_one) {
                *served = capacity.min(only) * self.slopes[0];
            }
            return;
        }
        // A record may have more lines than a cell can name.
        let count = self.slopes.len().min(CORNER.into());
        let (grid, table, intercepts, slopes) =
            (self.grid, &*self.cells, &self.intercepts[..count], &self.slopes[..count]);
        // The first and the last cell also stand for everything beyond them.
        let (lowest, highest, mut cells) =
            (grid.start_of(grid.first), grid.start_of(grid.last), [[0u16; LANES]; AT_ONCE]);
        for (capacities, served) in capacities.chunks(AT_ONCE).zip(served.chunks_mut(AT_ONCE)) {
            for ((cells, capacity), within) in
                cells.iter_mut().zip(capacities).zip(&mut *served).map(one_by_one)
            {
                *within = capacity.min(highest);
                for (cell, capacity) in cells.iter_mut().zip(within.max(lowest).0) {
                    *cell = (capacity.to_bits() >> grid.dropped_bits).wrapping_sub(grid.first) as u16;
                }
            }
            // From memory, a lane costs one load. Out of a vector register it costs several steps.
            for (cells, served) in black_box(&cells).iter().zip(served) {
                let mut at_corners = 0;
                for lane in 0..LANES {
                    let line = usize::from(table[usize::from(cells[lane]) % CELLS]);
                    if line < count {
                        served[lane] = intercepts[line] + slopes[line] * served[lane];
                    } else {
                        cold_path();
                        at_corners |= 1 << lane;
                    }
                }
                for lane in set_bits(at_corners) {
                    self.serve_at_corner(
                        usize::from(table[usize::from(cells[lane]) % CELLS] - CORNER),
                        &mut served[lane],
                    );
                }
            }
        }
    }

    /// The grid is fine enough that few cells hold one.
    #[inline(always)]
    fn serve_at_corner(&self, first: usize, capacity: &mut f64) {
        let line = first + usize::from(self.corners[first] < *capacity);
        *capacity = match self.corners.get(line) {
            Some(&next) if next < *capacity => self.served(*capacity),
            _ => self.intercepts[line] + self.slopes[line] * *capacity,
        };
    }

    /// The same for one capacity, by a search.
    #[inline]
    pub fn served(&self, capacity: f64) -> f64 {
        let line = self.corners.partition_point(|&corner| corner < capacity);
        self.intercepts[line] + self.slopes[line] * capacity.min(f64::MAX)
    }

    /// The share of the load that falls in the quietest `time` of the hours. A line's slope is the time spent above it.
    pub fn load_in_quietest(&self, time: f64) -> f64 {
        let passed = self.slopes.partition_point(|&slope| slope > 1.0 - time.min(1.0));
        let capacity = passed.checked_sub(1).map_or(0.0, |corner| self.corners[corner]);
        self.served(capacity) - capacity * (1.0 - time)
    }
}

/// Each corner, and the line that ends in it. `levels` are ascending loads, each with its share of hours.
fn exact(levels: &[(f64, f64)]) -> (Vec<f64>, Vec<[f64; 2]>) {
    let (mut intercept, mut slope) = (0.0, levels.iter().map(|(_, share)| share).sum());
    let segment = |&(load, share): &(f64, f64)| {
        let line = [intercept, slope];
        (intercept, slope) = (intercept + load * share, slope - share);
        (load, line)
    };
    levels.iter().map(segment).unzip()
}

/// Each hour's served load is its mean less a call struck at the capacity, by Black's formula.
fn smooth(levels: &[(f64, f64)], deviation: f64) -> (Vec<f64>, Vec<[f64; 2]>) {
    let served = |capacity: f64| -> f64 {
        let of_hour = |&(load, share): &(f64, f64)| {
            let d1 = libm::log(load / capacity) / deviation + deviation / 2.0;
            share * (load * normal_cdf(-d1) + capacity * normal_cdf(d1 - deviation))
        };
        levels.iter().map(of_hour).sum()
    };
    let reach = libm::exp((deviation * (NOISE_REACH + deviation / 2.0)).min(600.0));
    let (lowest, highest) = (levels[0].0, levels[levels.len() - 1].0);
    // Knots on a grid fall between the cells of any finer one, so no cell has a corner in it.
    let grid = Grid::spanning(lowest.max(highest * 1e-4) / reach, highest * reach, SMOOTH_KNOTS);
    let mut last = (0.0, 0.0);
    let chord = |cell: u64| {
        let until = grid.start_of(cell);
        let (from, before) = std::mem::replace(&mut last, (until, served(until)));
        let slope = (last.1 - before) / (until - from);
        (until, [before - slope * from, slope])
    };
    (grid.first..=grid.last).map(chord).unzip()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn served_by(curve: &Curve, capacity: Lanes) -> Lanes {
        let mut served = [Lanes::ZERO];
        curve.serve(&[capacity], &mut served);
        served[0]
    }

    proptest! {
        #![proptest_config(gpuhedge_testing::seeded(256))]

        #[test]
        fn the_lookup_equals_the_plain_mean_over_hours(
            hours in prop::collection::vec(prop_oneof![Just(0.0), Just(1.0), 1e-9..1e-6, 0.0..3.0], 1..200),
            capacity in prop::array::uniform16(prop_oneof![Just(0.0), Just(1.0), 0.0..1e-6, 0.0..4.0, Just(1e30)]),
        ) {
            let served = served_by(&Curve::new(&hours, 0.0), Lanes::from_fn(|lane| capacity[lane]));
            for lane in 0..LANES {
                let plain = hours.iter().map(|load| load.min(capacity[lane])).sum::<f64>() / hours.len() as f64;
                prop_assert!((served[lane] - plain).abs() < 1e-13);
            }
        }
    }

    #[test]
    fn noise_of_any_size_follows_blacks_formula_at_any_capacity() {
        for deviation in [1e-12, 1e-4, 0.05, 0.4, 2.0] {
            let capacity = Lanes::from_fn(|lane| libm::exp(deviation * (lane as f64 - 7.3)));
            let served = served_by(&Curve::new(&[1.0], deviation), capacity);
            for (capacity, served) in capacity.0.into_iter().zip(served.0) {
                let d1 = deviation / 2.0 - libm::log(capacity) / deviation;
                let call = normal_cdf(d1) - capacity * normal_cdf(d1 - deviation);
                assert!((served - (1.0 - call)).abs() < 1e-5, "{deviation}, {capacity}: {served}");
            }
        }
    }

    #[test]
    fn the_quietest_hours_hold_the_lognormal_lorenz_share() {
        // Half the hours are idle. Of a lognormal, the part below z deviations holds Φ(z − σ) of the mean.
        for deviation in [1e-9, 0.05, 0.4, 2.0] {
            let curve = Curve::new(&[0.0, 2.0], deviation);
            assert_eq!(curve.load_in_quietest(0.3), 0.0);
            for z in [-2.0, 0.0, 1.0, 3.0] {
                let share = curve.load_in_quietest(0.5 + normal_cdf(z) / 2.0);
                assert!((share - normal_cdf(z - deviation)).abs() < 1e-5, "{deviation}, {z}: {share}");
            }
        }
    }

    #[test]
    fn noise_at_the_mean_serves_twice_the_lower_tail() {
        // For a lognormal with mean 1, E[min(X, 1)] = 2Φ(−σ/2), and Φ(−0.2) = 0.420740.
        let served = served_by(&Curve::new(&[1.0], 0.4), Lanes::ONE);
        assert!((served[0] - 2.0 * 0.420_740).abs() < 2e-5);
    }
}
