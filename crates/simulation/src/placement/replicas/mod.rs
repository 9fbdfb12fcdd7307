//! Whole replicas, as a correction to the continuous optimum.
//!
//! Each hour is packed twice by one greedy rule, once in whole replicas and once continuously, and the difference is
//! added to what the exact solvers found. So the rule's own error cancels, and for one workload on one type of GPU the
//! result is exact. Where the rule wastes much, other packings are tried too. A queue runs full replicas whenever it
//! likes, and so only takes the room that the others leave.

mod change;
mod claims;
mod packing;
mod points;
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
use points::Points;
use rentable::WHOLE;
use search::PackingSearch;

#[derive(Default)]
pub(super) struct Rounding {
    claims: Claims,
    hour: Packing,
    shape: Vec<Lanes>,
    change: Change,
    search: PackingSearch,
    /// For each pool, the units that its queues have.
    rooms: Vec<Lanes>,
    points: Points,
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
        points.choose(case, is_varied);
        vectorized! {
            change.reset(claims);
            for &(point, weight) in &points.packed {
                for (shape, need) in shape.iter_mut().zip(&claims.needs) {
                    *shape = case.load_at(need.stream, point).into();
                }
                hour.by_rule(claims, shape);
                change.add(claims, hour, weight.into());
            }
        }
        search.improve(case, claims, change, &points.searched);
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
