//! Two workloads that cannot wait, on a few pools, on all paths of a block at once.
//!
//! Line the pools up by comparative advantage. In each hour some best placement gives those on one side of a split
//! to the first workload and the rest to the second, since any other frees room by trading. The gain rises and then falls
//! as the split moves along the line. So the first workload is offered as much of each pool as it would outbid the second
//! for if the split were there, and each then fills what it is offered in merit order. Loads and work are restated in what
//! they would cost unplaced.

use std::hint::black_box;

use gpuhedge_base::math::{Lanes, Mask, Reused, one_by_one, set_bits, vectorized};
use gpuhedge_scenario::index::StreamId;

use super::{
    Allocation, Component,
    programme::{BREADTH, SAME},
};

/// The time grows with the square of the pools, and passes that of the general solver here.
const MOST_POOLS: usize = 10;
/// In a rough answer each pool costs this share more than the one before it, so that none stand level.
const LIST_ORDER: f64 = 1e-7;
/// A cost below this only breaks ties, so a rough answer makes no bid to avoid it.
const TIE_COST: f64 = 1e-4;

#[derive(Default)]
pub(super) struct Solver {
    pools: Reused<Offered>,
    splits: Reused<Split>,
    /// Those of every split, one after another.
    bids: Reused<Bid>,
    /// For each workload, the pools that it can use on some path.
    usable: [u64; 2],
    /// Those of them that cost enough on some path to be bid against.
    dear: [u64; 2],
    /// For each workload, each of those pools with another that is cheaper, and the paths where it is.
    cheaper: [Reused<(usize, usize, Mask)>; 2],
    /// Each cost that a workload's last work can meet: what a unit of the shared pool then saves, and the units' worth before it.
    margins: [Reused<(Lanes, Lanes)>; 2],
    /// The work that each pool on one workload's side of the split can do for it.
    widths: [Lanes; MOST_POOLS],
}

/// One pool, and for each workload what it offers.
#[derive(Default)]
struct Offered {
    capacity: Lanes,
    price: Lanes,
    /// The work that a unit does; zero where it is not worth using, or not held.
    rates: [Lanes; 2],
    /// The reverse: the units that a unit of work takes.
    units: [Lanes; 2],
    /// What a unit of work gives up here, where overflow gives up 1.
    costs: [Lanes; 2],
    /// The work that it may take in the hour in hand, and the mean of what it takes.
    offered: [Lanes; 2],
    means: [Lanes; 2],
}

/// A pool that both can use, as the one at the split.
#[derive(Default)]
struct Split {
    pool: usize,
    /// All of it, where the second workload has no use for it.
    uncontested: Lanes,
    /// Where both gain the same from it, if anywhere, and the units' worth that each has on its own side.
    tie: Option<(Mask, [Lanes; 2])>,
    last_bid: usize,
}

/// The first workload's claim on the shared pool, for work that would otherwise meet one cost. Amounts are units.
#[derive(Default)]
struct Bid {
    /// What its cheaper pools take first.
    covered: Lanes,
    /// The pool's capacity, and what the second workload can place elsewhere without losing more.
    room: Lanes,
}

impl Solver {
    /// Returns false, with nothing placed, unless this solver is exact for the component and splits ties as it should.
    /// A `rough` answer may settle a tie in any way.
    pub fn solve(&mut self, case: &Component, is_rough: bool, allocation: &mut Allocation) -> bool {
        let mut all = case.streams.iter();
        let (Some(first), Some(second), None) = (all.next(), all.next(), all.next()) else { return false };
        let streams = [first, second];
        let suits = |stream: StreamId| case.plain_points(stream).filter(|_| !case.plan.is_queued(stream));
        let ([Some(a), Some(b)], ..=MOST_POOLS) = (streams.map(suits), case.members.len()) else {
            return false;
        };
        vectorized! {
            self.list_pools(case, streams, is_rough, allocation);
            if !is_rough && self.has_twins() {
                return false;
            }
            let least_cost = if is_rough { TIE_COST } else { 0.0 };
            self.rank_pools(least_cost);
            self.splits.clear();
            self.bids.clear();
            for pool in set_bits(self.usable[0] & self.usable[1]) {
                self.add_split(pool, least_cost);
            }
            let levels = [case.period.load[first] * case.value(first), case.period.load[second] * case.value(second)];
            for ((weights, a), b) in case.period.week.weights.iter().zip(a).zip(b) {
                for hour in weights.gt(0.0).lanes() {
                    self.place_hour(black_box(&[levels[0] * a[hour], levels[1] * b[hour]]), weights[hour]);
                }
            }
            for (pool, &index) in self.pools.iter().zip(case.members).map(one_by_one) {
                allocation.used[(first, index)] = pool.means[0] * pool.units[0];
                allocation.used[(second, index)] = pool.means[1] * pool.units[1];
            }
            true
        }
    }

    #[inline(always)]
    fn list_pools(
        &mut self,
        case: &Component,
        streams: [StreamId; 2],
        is_rough: bool,
        allocation: &Allocation,
    ) {
        self.pools.clear();
        let values = [case.value(streams[0]), case.value(streams[1])];
        let per_value = [Lanes::ONE.over_or_zero(values[0]), Lanes::ONE.over_or_zero(values[1])];
        for (at, &pool) in case.members.iter().enumerate() {
            let Offered { capacity, price, rates, units, costs, means, .. } = self.pools.add();
            (*capacity, *price) = (case.pools[pool].capacity, case.problem.price[pool]);
            for (who, stream) in streams.into_iter().enumerate() {
                let is_wanted = case.period.load[stream].gt(0.0) & capacity.gt(0.0);
                rates[who] = (case.problem.speed[(stream, pool)] * values[who]).when(is_wanted);
                *price += (allocation.pools[pool].list * BREADTH).when(rates[who].gt(0.0));
            }
            if is_rough {
                *price *= 1.0 + LIST_ORDER * at as f64;
            }
            for (who, stream) in streams.into_iter().enumerate() {
                let pays = rates[who].gt(*price);
                rates[who] = rates[who].when(pays);
                units[who] = (case.problem.units[(stream, pool)] * per_value[who]).when(pays);
                (costs[who], means[who]) = (pays.pick(*price * units[who], 1.0), Lanes::ZERO);
            }
        }
    }

    /// Whether two pools stand level on some path, in the line or for one workload. Those must share by size.
    #[inline(always)]
    fn has_twins(&self) -> bool {
        let mut level = Mask::NONE;
        for (index, a) in self.pools.iter().enumerate() {
            for b in &self.pools[..index] {
                level = level | same(a.rates[0] * b.rates[1], a.rates[1] * b.rates[0]);
                for who in 0..2 {
                    level = level | same(a.rates[who] * b.price, b.rates[who] * a.price);
                }
            }
        }
        level.any()
    }

    /// Finds each workload's merit order, and offers it the whole of each pool until a split says otherwise.
    #[inline(always)]
    fn rank_pools(&mut self, least_cost: f64) {
        for (who, (usable, cheaper)) in self.usable.iter_mut().zip(&mut self.cheaper).enumerate() {
            (*usable, self.dear[who]) = (0, 0);
            for (index, pool) in self.pools.iter_mut().enumerate().map(one_by_one) {
                pool.offered[who] = pool.capacity * pool.rates[who];
                *usable |= u64::from(pool.rates[who].gt(0.0).any()) << index;
                self.dear[who] |=
                    u64::from((pool.rates[who].gt(0.0) & pool.costs[who].gt(least_cost)).any()) << index;
            }
            cheaper.clear();
            for own in set_bits(*usable) {
                // No pool costs less than nothing, so none is cheaper where this one is of no use.
                let cost = self.pools[own].costs[who].when(self.pools[own].rates[who].gt(0.0));
                for other in set_bits(*usable & !(1 << own)) {
                    let paths = self.pools[other].costs[who].lt(cost);
                    if paths.any() {
                        *cheaper.add() = (own, other, paths);
                    }
                }
            }
        }
    }

    /// Work that meets no more than the `least_cost` on its own side is not bid for.
    #[inline(always)]
    fn add_split(&mut self, at: usize, least_cost: f64) {
        let (pools, shared) = (&self.pools, &self.pools[at]);
        let (units, widths, mut covered) = (&shared.units, &mut self.widths, [Lanes::ZERO; 2]);
        for (who, margins) in self.margins.iter_mut().enumerate() {
            let others = self.usable[who] & !(1 << at);
            for index in set_bits(others) {
                // Pools that stand level keep the order of the list.
                let (pool, level) =
                    (&pools[index], if index < at { 1.0 - SAME / 2.0 } else { 1.0 + SAME / 2.0 });
                let is_first = pool.rates[1].equals(0.0)
                    | (pool.rates[0] * shared.rates[1]).gt(pool.rates[1] * shared.rates[0] * level);
                widths[index] =
                    (pool.capacity * pool.rates[who]).when(if who == 0 { is_first } else { !is_first });
                covered[who] += widths[index];
            }
            margins.clear();
            for index in set_bits(others & self.dear[who]) {
                let cost = pools[index].costs[who];
                let saved = (cost * shared.rates[who] - shared.price)
                    .when(widths[index].gt(0.0) & cost.gt(least_cost));
                if saved.gt(0.0).any() {
                    let mut before = Lanes::ZERO;
                    for other in set_bits(others) {
                        before += widths[other].when(pools[other].costs[who].lt(cost));
                    }
                    *margins.add() = (saved, before * units[who]);
                }
            }
            covered[who] *= units[who];
            *margins.add() = (shared.rates[who] - shared.price, covered[who]);
        }
        for &(saved, before) in &self.margins[0] {
            let mut elsewhere = Lanes::INFINITY;
            for &(other_saved, other_before) in self.margins[1].iter().map(one_by_one) {
                elsewhere = elsewhere.min(other_saved.gt(saved).pick(other_before, f64::INFINITY));
            }
            let bid = self.bids.add();
            (bid.covered, bid.room) =
                (saved.gt(0.0).pick(before, f64::INFINITY), shared.capacity + elsewhere);
        }
        let is_tied = same(shared.rates[0], shared.rates[1]);
        let split = self.splits.add();
        (split.pool, split.last_bid) = (at, self.bids.len());
        split.uncontested = shared.capacity.when(shared.rates[1].equals(0.0));
        split.tie = None;
        if is_tied.any() {
            split.tie = Some((is_tied, covered));
        }
    }

    #[inline(always)]
    fn place_hour(&mut self, loads: &[Lanes; 2], weight: f64) {
        let mut first_bid = 0;
        for split in self.splits.iter() {
            let (shared, mut taken) = (&mut self.pools[split.pool], split.uncontested);
            let wanted = [loads[0] * shared.units[0], loads[1] * shared.units[1]];
            for bid in self.bids[first_bid..split.last_bid].iter().map(one_by_one) {
                taken = taken.max((wanted[0] - bid.covered).min(bid.room - wanted[1]));
            }
            if let Some((is_tied, covered)) = &split.tie {
                let left = [(wanted[0] - covered[0]).max(0.0), (wanted[1] - covered[1]).max(0.0)];
                let is_shared = *is_tied & (left[0] + left[1]).gt(shared.capacity);
                taken = is_shared.pick(shared.capacity * left[0] / (left[0] + left[1]), taken);
            }
            let taken = taken.min(shared.capacity);
            shared.offered = [taken * shared.rates[0], (shared.capacity - taken) * shared.rates[1]];
            first_bid = split.last_bid;
        }
        for (who, cheaper) in self.cheaper.iter().enumerate() {
            let mut cheaper = cheaper.iter().peekable();
            for own in set_bits(self.usable[who]) {
                let mut left = loads[who];
                while let Some((_, other, paths)) = cheaper.next_if(|pair| pair.0 == own) {
                    left -= self.pools[*other].offered[who].when(*paths);
                }
                let pool = &mut self.pools[own];
                pool.means[who] += left.min(pool.offered[who]).max(0.0) * weight;
            }
        }
    }
}

/// Where two amounts are above zero and differ only by rounding.
#[inline(always)]
fn same(a: Lanes, b: Lanes) -> Mask {
    (a - b).abs().lt(a * SAME)
}
