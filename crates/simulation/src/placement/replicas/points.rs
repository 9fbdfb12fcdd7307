//! The points of the week at which replicas are packed.

use gpuhedge_base::math::{LANES, Lanes};

use super::Placed;

/// Where a week has more points than this, an even spread of them stands for all.
const MOST_POINTS: usize = 192;
/// The same where loads or speeds differ from path to path, so that each path meets other parts of replicas.
const VARIED_POINTS: usize = 32;
/// A heavy run takes so many for each block of hours, and others in each month. The correction is small, and its errors average out.
const SAMPLED_POINTS: usize = 3;
/// The most that are searched for a better packing, or half as many where paths differ.
const SEARCHED_POINTS: usize = 2 * LANES;

/// Each has its share of the time.
#[derive(Default)]
pub(super) struct Points {
    pub packed: Vec<(usize, f64)>,
    pub searched: Vec<(usize, f64)>,
    /// The week's weights and the offset that they were chosen for. Every strategy's month has the same.
    weights: Vec<Lanes>,
    offset: f64,
}

impl Points {
    pub fn choose(&mut self, Placed { plan, period, .. }: Placed, is_varied: bool) {
        if self.offset == period.offset && self.weights == period.week.weights {
            return;
        }
        self.offset = period.offset;
        self.weights.clone_from(&period.week.weights);
        self.packed = match is_varied {
            _ if plan.samples_replicas => self.sample(SAMPLED_POINTS * self.weights.len()),
            true => self.spread(VARIED_POINTS),
            false => self.spread(MOST_POINTS),
        };
        let most = if is_varied { SEARCHED_POINTS / 2 } else { SEARCHED_POINTS };
        self.searched = if self.packed.len() > most { self.spread(most) } else { self.packed.clone() };
    }

    /// An even spread of at most so many.
    fn spread(&self, most: usize) -> Vec<(usize, f64)> {
        let (count, weight) =
            (self.weights.len() * LANES, |point: usize| self.weights[point / LANES][point % LANES]);
        // An odd stride does not fall in step with the noise, which repeats in powers of two.
        let stride = count.div_ceil(most) | 1;
        let points = (stride / 2..count).step_by(stride).filter(|&point| weight(point) > 0.0);
        let all: f64 = points.clone().map(weight).sum();
        points.map(|point| (point, weight(point) / all)).collect()
    }

    /// A systematic sample of so many, in which each point's chance is its share of the time.
    fn sample(&self, count: usize) -> Vec<(usize, f64)> {
        let (mut points, count) = (Vec::with_capacity(count), count as f64);
        let (mut reached, mut taken) = (self.offset.clamp(1e-6, 1.0 - 1e-6), 0.0);
        for (point, weight) in self.weights.iter().flat_map(|weights| &weights.0).enumerate() {
            reached += weight * count;
            if reached.min(count) >= taken + 1.0 {
                let hits = reached.min(count).floor() - taken;
                points.push((point, hits / count));
                taken += hits;
            }
        }
        points
    }
}
