//! Keeps a corrected allocation within what the streams need and the pools hold.

use gpuhedge_base::math::Lanes;
use gpuhedge_scenario::index::StreamId;

use super::Placed;
use crate::placement::{Allocation, problem::Joint};

impl Placed<'_> {
    /// The units of a pool that work which cannot wait takes.
    #[inline(always)]
    pub(super) fn taken(&self, index: usize, allocation: &Allocation) -> Lanes {
        let mut units = Lanes::ZERO;
        for stream in allocation.pools[index].reach.iter().filter(|&stream| !self.plan.is_queued(stream)) {
            units += allocation.used[(stream, index)];
        }
        units
    }

    /// Two packings may split a tie differently, and their difference can then give a stream more than its load, or less
    /// than nothing. The others make that up, so that the pool stays as busy.
    #[inline(always)]
    pub(super) fn even_out(&self, index: usize, allocation: &mut Allocation) {
        let Self { plan, pools, .. } = *self;
        let reach = allocation.pools[index].reach;
        let needs = || reach.iter().filter(|&stream| !plan.is_queued(stream));
        if needs().count() < 2 || !pools[index].supply.rented().is_empty() {
            return;
        }
        let total = self.taken(index, allocation);
        let (mut kept, mut room) = (Lanes::ZERO, Lanes::ZERO);
        for stream in needs() {
            let most = self.most_units(stream, index, allocation);
            let used = &mut allocation.used[(stream, index)];
            *used = used.max(0.0).min(most);
            (kept, room) = (kept + *used, room + most - *used);
        }
        let (shrink, grow) =
            (total.max(0.0).over_or_zero(kept).min(1.0), (total - kept).max(0.0).over_or_zero(room).min(1.0));
        for stream in needs() {
            let most = self.most_units(stream, index, allocation);
            let used = &mut allocation.used[(stream, index)];
            *used = *used * shrink + (most - *used) * grow;
        }
    }

    /// The units of a pool that would do all the work which a stream's other pools leave.
    #[inline(always)]
    fn most_units(&self, stream: StreamId, index: usize, allocation: &Allocation) -> Lanes {
        let mut left = self.period.load[stream];
        for (at, (pool, filled)) in self.pools.iter().zip(&allocation.pools).enumerate() {
            if at != index && filled.reach.has(stream) && pool.supply.rented().is_empty() {
                left -= allocation.used[(stream, at)] * self.problem.speed[(stream, at)];
            }
        }
        (left.max(0.0) * self.problem.units[(stream, index)]).when(self.net_gain(stream, index).gt(0.0))
    }

    /// The units of a pool that the limits which it shares still leave room for.
    fn shared_room(&self, index: usize, allocation: &Allocation) -> Lanes {
        let mut room = Lanes::INFINITY;
        for joint in &self.problem.metering.joints {
            if let Some(&(_, takes)) = joint.terms.iter().find(|term| term.0 == index) {
                room =
                    takes.gt(0.0).pick(room.min((joint.capacity - drawn(joint, allocation)) / takes), room);
            }
        }
        room
    }

    /// The packings know nothing of shared limits.
    pub(super) fn keep_shared_limits(&self, allocation: &mut Allocation) {
        for joint in &self.problem.metering.joints {
            let share = joint.capacity.over_or_zero(drawn(joint, allocation)).min(1.0);
            for &(pool, _) in &joint.terms {
                allocation.pools[pool]
                    .reach
                    .iter()
                    .for_each(|stream| allocation.used[(stream, pool)] *= share);
            }
        }
    }

    /// Gives a pool's queues the room that is left.
    #[inline(always)]
    pub(super) fn refill_queues(&self, index: usize, spare: Lanes, allocation: &mut Allocation) {
        if !allocation.pools[index].reach.iter().any(|stream| self.plan.is_queued(stream)) {
            return;
        }
        let shared_room = self.shared_room(index, allocation);
        let Allocation { used, pools: filled, .. } = allocation;
        let (Self { plan, period, problem, pools, rentals }, reach) = (*self, filled[index].reach);
        let queues = || reach.iter().filter(|&stream| plan.is_queued(stream));
        let queued: Lanes = queues().map(|queue| used[(queue, index)]).sum();
        let (kept, mut extra) =
            (spare.max(0.0).over_or_zero(queued).min(1.0), (spare - queued).min(shared_room).max(0.0));
        for queue in queues() {
            let reached = (0..pools.len()).filter(|&pool| filled[pool].reach.has(queue));
            let done: Lanes = reached.map(|pool| used[(queue, pool)] * problem.speed[(queue, pool)]).sum();
            let wanted = (period.load[queue] - done).max(0.0).over_or_zero(problem.speed[(queue, index)]);
            // What a spend commitment pays for counts against a cap.
            let may_grow = rentals[queue].cap.is_none() || !pools[index].supply.rents_gpus();
            let more = if may_grow {
                wanted.min(extra).when(self.net_gain(queue, index).gt(0.0))
            } else {
                Lanes::ZERO
            };
            (used[(queue, index)], extra) = (used[(queue, index)] * kept + more, extra - more);
        }
    }

    /// Where the greedy rule and the solver disagree, their sum can leave a pool's limits.
    #[inline(always)]
    pub(super) fn keep_within(&self, index: usize, Allocation { used, pools, .. }: &mut Allocation) {
        let mut all = Lanes::ZERO;
        for stream in pools[index].reach.iter() {
            all += used[(stream, index)].max(0.0);
        }
        let capacity = self.pools[index].capacity;
        let share = if all.gt(capacity).any() { capacity.over_or_zero(all).min(1.0) } else { Lanes::ONE };
        for stream in pools[index].reach.iter() {
            used[(stream, index)] = used[(stream, index)].max(0.0) * share;
        }
    }
}

/// How much of a shared limit is in use.
fn drawn(joint: &Joint, Allocation { used, pools, .. }: &Allocation) -> Lanes {
    let of = |&(pool, takes): &(usize, Lanes)| {
        pools[pool].reach.iter().map(|stream| used[(stream, pool)]).sum::<Lanes>() * takes
    };
    joint.terms.iter().map(of).sum()
}
