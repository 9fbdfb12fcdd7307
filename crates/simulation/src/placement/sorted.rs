//! One workload, with one queue beside it at most, on all paths of a block at once.
//!
//! Alone, a workload fills its pools from the cheapest for its work, and its load-duration curve says how
//! much each gets. A queue takes any hour, so it acts as one price a week on every pool that it can use. The
//! dual is convex and piecewise linear in that price, and cutting planes find its corner in a few steps.

use gpuhedge_base::math::{Lanes, Mask, one_by_one, vectorized};
use gpuhedge_scenario::index::StreamId;

use super::{Allocation, Component, merit, problem::serve};

/// A cut that gains less than this share of all value has found no new corner.
const NO_GAIN: f64 = 1e-14;
/// The dual has a few corners for each pair of pools, so this is never reached.
const MOST_CUTS: usize = 200;

#[derive(Default)]
pub(super) struct Solver {
    slots: Vec<Slot>,
    reached: Vec<Lanes>,
    served: Vec<Lanes>,
}

/// For each pool: the capacity that is reached at its place in the merit order, and the load that this serves.
type Merits<'a> = (&'a mut [Lanes], &'a mut [Lanes]);

/// One pool.
#[derive(Default, Clone)]
struct Slot {
    /// Its units for the workload's whole mean load, and its capacity in multiples of that load.
    units: Lanes,
    width: Lanes,
    /// What the workload's whole load would give up there, and its width where that beats renting.
    cost: Lanes,
    offered: Lanes,
    /// The units that the workload and the queue take: now, and at the two ends of the search.
    taken: [Lanes; 2],
    low: [Lanes; 2],
    high: [Lanes; 2],
}

/// A placement's gain apart from the queue's work, and that work.
#[derive(Clone, Copy)]
struct Cut {
    gain: Lanes,
    queued: Lanes,
}

impl Solver {
    #[inline(always)]
    pub fn solve(
        &mut self,
        case: &Component,
        (stream, queue): (StreamId, Option<StreamId>),
        allocation: &mut Allocation,
    ) {
        let (problem, load) = (case.problem, case.period.load[stream]);
        let per_load = Lanes::ONE.over_or_zero(load);
        if self.slots.len() < case.members.len() {
            self.slots.resize(case.members.len(), Slot::default());
            self.served.resize(case.members.len(), Lanes::ZERO);
            self.reached.resize(case.members.len(), Lanes::ZERO);
        }
        let slots = &mut self.slots[..case.members.len()];
        for (slot, &pool) in slots.iter_mut().zip(case.members) {
            slot.units = load * problem.units[(stream, pool)];
            slot.width = case.pools[pool].capacity * problem.speed[(stream, pool)] * per_load;
            slot.cost = problem.price[pool] * slot.units;
        }
        let merits = &mut (&mut self.reached[..slots.len()], &mut self.served[..slots.len()]);
        match queue {
            Some(queue) => share_with_queue(case, (stream, queue), slots, merits),
            None => fill(case, stream, slots, merits),
        }
        for (slot, &pool) in slots.iter().zip(case.members) {
            allocation.used[(stream, pool)] = slot.taken[0];
            if let Some(queue) = queue {
                allocation.used[(queue, pool)] = slot.taken[1];
            }
        }
    }
}

/// Fills the pools whose cost beats renting.
fn fill(case: &Component, stream: StreamId, slots: &mut [Slot], (reached, served): &mut Merits) {
    vectorized! {
        let renting = case.value(stream) * case.period.load[stream];
        for slot in slots.iter_mut().map(one_by_one) {
            slot.offered = slot.width.when(slot.cost.le(renting));
        }
        merit::stack(#[inline(always)] |pool| slots[pool].cost, #[inline(always)] |pool| slots[pool].offered, reached);
        serve(case.plan, case.period, stream, reached, served);
        for (index, slot) in slots.iter_mut().enumerate() {
            slot.taken[0] = merit::busy(reached, served, index) * slot.offered * slot.units;
        }
    }
}

/// The best placement when the queue pays `bid` for each unit of its work, and takes all that it outbids.
fn place_at(
    case: &Component,
    (stream, queue): (StreamId, StreamId),
    bid: Lanes,
    slots: &mut [Slot],
    merits: &mut Merits,
) -> Cut {
    let problem = case.problem;
    vectorized! {
        for (slot, &pool) in slots.iter_mut().zip(case.members) {
            slot.cost = problem.price[pool].max(bid * problem.speed[(queue, pool)]) * slot.units;
        }
    }
    fill(case, stream, slots, merits);
    vectorized! {
        let mut cut = Cut { gain: Lanes::ZERO, queued: Lanes::ZERO };
        for (slot, &pool) in slots.iter_mut().zip(case.members) {
            let (speed, price, own) = (problem.speed[(queue, pool)], problem.price[pool], slot.taken[0]);
            slot.taken[1] = (case.pools[pool].capacity - own).max(0.0).when((bid * speed).gt(price));
            cut.queued += slot.taken[1] * speed;
            cut.gain += own * problem.speed[(stream, pool)] * case.value(stream) - (own + slot.taken[1]) * price;
        }
        cut
    }
}

fn share_with_queue(
    case: &Component,
    (stream, queue): (StreamId, StreamId),
    slots: &mut [Slot],
    merits: &mut Merits,
) {
    let (waiting, value) = (case.period.load[queue], case.value(queue));
    let mut high = place_at(case, (stream, queue), value, slots, merits);
    // Where the queue wants all that it can outbid, that is the answer.
    let has_spare = high.queued.gt(waiting);
    if !has_spare.any() {
        return;
    }
    slots.iter_mut().for_each(|slot| slot.high = slot.taken);
    let mut low = place_at(case, (stream, queue), Lanes::ZERO, slots, merits);
    slots.iter_mut().for_each(|slot| slot.low = slot.taken);
    vectorized! {
        let mut open = has_spare;
        for _ in 0..MOST_CUTS {
            let bid = (low.gain - high.gain).over_or_zero(high.queued - low.queued).max(0.0).min(value);
            let cut = place_at(case, (stream, queue), bid, slots, merits);
            let (found, known) = (cut.gain + bid * cut.queued, low.gain + bid * low.queued);
            let scale = case.period.load[stream] * case.value(stream) + bid * high.queued + high.gain.abs();
            open = open & (found - known).gt(scale * NO_GAIN);
            if !open.any() {
                break;
            }
            let is_high = cut.queued.gt(waiting);
            (high, low) = (cut.replacing(high, open & is_high), cut.replacing(low, open & !is_high));
            for slot in slots.iter_mut() {
                for who in 0..2 {
                    slot.high[who] = (open & is_high).pick(slot.taken[who], slot.high[who]);
                    slot.low[who] = (open & !is_high).pick(slot.taken[who], slot.low[who]);
                }
            }
        }
        // Both ends are optimal at the last bid, and so is the mix of them that serves just the queue.
        let mix = has_spare.pick((waiting - low.queued).over_or_zero(high.queued - low.queued), 1.0);
        for slot in slots.iter_mut().map(one_by_one) {
            for who in 0..2 {
                slot.taken[who] = slot.high[who] * mix + slot.low[who] * (1.0 - mix);
            }
        }
    }
}

impl Cut {
    #[inline(always)]
    fn replacing(self, other: Self, paths: Mask) -> Self {
        Self { gain: paths.pick(self.gain, other.gain), queued: paths.pick(self.queued, other.queued) }
    }
}
