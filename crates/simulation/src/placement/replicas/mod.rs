//! Whole replicas, as a correction to the continuous optimum.
//!
//! Each hour is packed twice by one greedy rule, once in whole replicas and once continuously, and the difference is
//! added to what the exact solvers found. So the rule's own error cancels, and for one workload on one type of GPU the
//! result is exact. Where the rule wastes much, other packings are tried too. A queue runs full replicas whenever it
//! likes, and so only takes the room that the others leave.

mod change;
mod claims;
mod packing;
mod rentable;
mod repair;
mod search;
mod turns;

pub(super) use rentable::Rentable;

use gpuhedge_base::math::{LANES, Lanes, vectorized};
use gpuhedge_scenario::{
    index::{By, StreamId},
    plan::Plan,
};

use super::{
    Allocation, Rental,
    problem::{Problem, gain},
};
use crate::{contract::Pool, sample::Period};
use change::Change;
use claims::Claims;
use packing::Packing;
use rentable::WHOLE;
use search::PackingSearch;

/// Where a week has more points than this, an even spread of them stands for all.
const MOST_POINTS: usize = 192;
/// The same where loads or speeds differ from path to path, so that each path meets other parts of replicas.
const VARIED_POINTS: usize = 32;
/// A heavy run takes so many for each block of hours, and others in each month. The correction is small, and its errors average out.
const SAMPLED_POINTS: usize = 3;
/// The most that are searched for a better packing, or half as many where paths differ.
const SEARCHED_POINTS: usize = 2 * LANES;

#[derive(Default)]
pub(super) struct Rounding {
    claims: Claims,
    hour: Packing,
    shape: Vec<Lanes>,
    change: Change,
    search: PackingSearch,
    /// For each pool, the units that its queues have.
    rooms: Vec<Lanes>,
    points: Vec<(usize, f64)>,
    is_varied: Option<bool>,
}

/// A period that the solvers have placed.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub plan: &'a Plan,
    pub period: &'a Period<'a>,
    pub problem: &'a Problem,
    pub pools: &'a [Pool],
    pub rentals: &'a By<StreamId, Rental>,
}

impl Rounding {
    pub fn apply(&mut self, case: Placed, allocation: &mut Allocation) {
        let Self { claims, hour, shape, change, search, rooms, points, .. } = self;
        claims.list(case, allocation);
        shape.resize(claims.needs.len(), Lanes::ZERO);
        let is_varied = *self.is_varied.get_or_insert_with(|| !case.plan.is_world_certain());
        points.clear();
        if case.plan.samples_replicas {
            case.sample_points(SAMPLED_POINTS * case.period.week.weights.len(), points);
        } else {
            points.extend(case.points(if is_varied { VARIED_POINTS } else { MOST_POINTS }));
        }
        vectorized! {
            change.reset(claims);
            for &(point, weight) in &*points {
                for (shape, need) in shape.iter_mut().zip(&claims.needs) {
                    *shape = case.load_at(need.stream, point).into();
                }
                hour.by_rule(claims, shape);
                change.add(claims, hour, weight.into());
            }
        }
        let most = if is_varied { SEARCHED_POINTS / 2 } else { SEARCHED_POINTS };
        if points.len() > most {
            points.clear();
            points.extend(case.points(most));
        }
        search.improve(case, claims, change, points);
        vectorized! {
            for (need, padding) in claims.needs.iter().zip(&change.paddings) {
                allocation.streams[need.stream].padding = Some(padding.max(0.0));
            }
            rooms.clear();
            for ((index, pool), &lost) in case.pools.iter().enumerate().zip(&change.lost) {
                rooms.push(pool.capacity - lost - case.taken(index, allocation));
            }
            for ((claim, &working), empty) in claims.all.iter().zip(&change.working).zip(&change.empties) {
                let stream = claims.needs[claim.need].stream;
                allocation.used[(stream, claim.pool)] += working;
                if claim.meter.is_some() {
                    allocation.pools[claim.pool].empty.push((stream, empty.max(0.0)));
                }
            }
            for (index, &room) in rooms.iter().enumerate() {
                case.even_out(index, allocation);
                case.refill_queues(index, room, allocation);
                case.keep_within(index, allocation);
            }
        }
        case.keep_shared_limits(allocation);
    }
}

impl Placed<'_> {
    /// An even spread of at most so many of the week's points, each with its share of the time.
    #[inline(always)]
    fn points(&self, most: usize) -> impl Iterator<Item = (usize, f64)> {
        let weights = &self.period.week.weights;
        let weight = |point: usize| weights[point / LANES][point % LANES];
        // An odd stride does not fall in step with the noise, which repeats in powers of two.
        let stride = (weights.len() * LANES).div_ceil(most) | 1;
        let points =
            (stride / 2..weights.len() * LANES).step_by(stride).filter(move |&point| weight(point) > 0.0);
        let all: f64 = points.clone().map(weight).sum();
        points.map(move |point| (point, weight(point) / all))
    }

    /// A systematic sample of so many points, in which each point's chance is its share of the time.
    fn sample_points(&self, count: usize, points: &mut Vec<(usize, f64)>) {
        let (mut reached, mut taken) = (self.period.offset.clamp(1e-6, 1.0 - 1e-6), 0);
        for (point, weight) in self.period.week.weights.iter().flat_map(|weights| &weights.0).enumerate() {
            reached += weight * count as f64;
            let hits = (reached as usize).min(count) - taken;
            if hits > 0 {
                points.push((point, hits as f64 / count as f64));
                taken += hits;
            }
        }
    }

    /// A stream's load at a point, over its mean. A range of burstiness is taken at its middle.
    #[inline(always)]
    fn load_at(&self, stream: StreamId, point: usize) -> f64 {
        let variants = &self.period.week.loads[self.plan.streams[stream].workload].variants;
        variants[variants.len() / 2].points[point / LANES][point % LANES]
    }

    /// What a unit of a pool saves a stream, less what using it gives up.
    #[inline(always)]
    fn net_gain(&self, stream: StreamId, pool: usize) -> Lanes {
        let Rental { price, cheapest, .. } = self.rentals[stream];
        self.problem.speed[(stream, pool)] * gain(self.plan, stream, price, cheapest)
            - self.problem.price[pool]
    }
}
