//! What overflow costs, averaged over how scarce GPUs are in an hour.
//!
//! Each hour has a tightness u, even on [0, 1], and a source can be rented when u is below its supply. A
//! source therefore gets the hours between its own supply and the highest supply of those ranked before it.

use gpuhedge_base::math::{Half, Lanes, Mask, vectorized};
use gpuhedge_scenario::{
    index::{By, Id, Month, ResourceId, StreamId},
    plan::{Plan, WhenFull, Workload},
};
use gpuhedge_serving::Phase;

use super::{problem::Band, replicas::Rentable};
use crate::sample::{Paths, Period};

/// A NaN, which is never the lowest. With all bits set, choosing it takes one instruction.
const NO_COST: f64 = f64::from_bits(u64::MAX);

/// For one unit of a stream's work.
#[derive(Debug, Clone, Default)]
// What the ledger reads in every month comes first, and together.
#[repr(C)]
pub struct Rental {
    /// Whether it is known that whatever is rented is on demand, where that is cheapest.
    pub is_plain: bool,
    /// Whether it is known that all of it finds a GPU, on every path.
    pub is_all_served: bool,
    /// Its lowest on-demand cost, which is the measure of its value.
    pub cheapest: Lanes,
    pub on_demand: Layer,
    /// The share of it that finds no GPU.
    pub unserved: Lanes,
    /// What it costs to leave it unserved.
    pub shortfall: Lanes,
    /// What it costs on average to offer it to the market, shortfall included.
    pub price: Lanes,
    /// None where it cannot use spot.
    pub spot: Option<Layer>,
    /// What `switch_months` adds to its on-demand cost.
    pub lag_cost: Option<Lanes>,
    /// The most work an hour that may be rented.
    pub cap: Option<Lanes>,
    pub(super) replicas: Rentable,
}

/// The share of the work that one layer takes, with what that costs and the GPU-hours it needs.
#[derive(Debug, Clone, Copy, Default)]
pub struct Layer {
    pub share: Lanes,
    pub cost: Lanes,
    pub gpu_hours: Lanes,
}

pub(super) struct RentalSource {
    is_gpu: bool,
    is_spot: bool,
    /// Infinite where it cannot do the work.
    cost: Lanes,
    rank: Lanes,
    /// Zero where it cannot do the work.
    supply: Lanes,
    gpu_hours: Lanes,
    /// The highest supply of the sources ranked before it.
    floor: Lanes,
}

impl Rental {
    /// What is paid for it, without shortfall.
    #[inline(always)]
    pub fn rent(&self) -> Lanes {
        self.on_demand.cost + self.spot.unwrap_or_default().cost
    }
}

/// A rental for each stream.
#[derive(Default)]
pub struct Rentals {
    each: By<StreamId, Rental>,
    uses_spot: bool,
    has_porting: bool,
}

impl Rentals {
    #[inline(always)]
    pub fn each(&self) -> &By<StreamId, Rental> {
        &self.each
    }

    pub fn uses_spot(&self) -> bool {
        self.uses_spot
    }

    /// For a `band` of hours, or for all. `sources` is room to work in. A rough quote leaves whole replicas out.
    pub(super) fn quote(
        &mut self,
        plan: &Plan,
        period: &Period,
        (spot, is_rough): (bool, bool),
        band: Option<&Band>,
        sources: &mut Vec<RentalSource>,
    ) {
        vectorized!(self.quote_in_vectors(plan, period, (spot, is_rough), band, sources));
    }

    /// For every month of a block.
    pub(super) fn quote_months(
        market: &mut By<Month, Self>,
        plan: &Plan,
        paths: &Paths,
        spot: bool,
        sources: &mut Vec<RentalSource>,
    ) {
        vectorized! {
            for (month, rentals) in market.entries_mut() {
                rentals.quote_in_vectors(plan, &paths.whole(month), (spot, false), None, sources);
            }
        }
    }

    #[inline(always)]
    fn quote_in_vectors(
        &mut self,
        plan: &Plan,
        period: &Period,
        (spot, is_rough): (bool, bool),
        band: Option<&Band>,
        sources: &mut Vec<RentalSource>,
    ) {
        if self.each.is_empty() {
            (self.each, self.has_porting) =
                (By::filled(Rental::default(), plan.streams.len()), plan.has_porting());
        }
        self.uses_spot = spot;
        for (stream, rental) in self.each.entries_mut() {
            let workload = plan.workload_of(stream);
            if !self.has_porting && quote_plainly((plan, period), stream, workload, spot, band, rental) {
                continue;
            }
            let band = band.unwrap_or(&Band::WHOLE);
            list_sources(plan, period, stream, spot, band, sources);
            let cheapest = period.cheapest(plan, stream);
            rental.cheapest = cheapest;
            rental.shortfall = cheapest * period.drawn[workload.shortfall];
            let gpus = || sources.iter().filter(|source| source.is_gpu);
            rental.cap =
                workload.burst_cap.map(|cap| period.drawn[cap].over_or_zero(best_on_demand(gpus(), false).1));
            let lag = if period.has_lag(stream) {
                Some(best_on_demand(sources.iter(), true).0 - cheapest)
            } else {
                None
            };
            if workload.when_full == WhenFull::Drop {
                sources.clear();
                rental.cap = None;
            }
            share_out(sources, band, rental);
            rental.lag_cost = lag.map(
                #[inline(always)]
                |lag| rental.on_demand.share * lag,
            );
            (rental.is_plain, rental.is_all_served) = (false, rental.unserved.is_zero());
        }
        for ((stream, rental), work) in self.each.entries_mut().zip(period.work) {
            if !work.replica.is_empty() && !is_rough {
                let mut lowest = Lanes::INFINITY;
                for gpu in period.prices.ids() {
                    lowest = lowest.min(open_cost(period, stream, gpu));
                }
                rental.replicas.quote(
                    work,
                    #[inline(always)]
                    |gpu| (open_cost(period, stream, gpu) / lowest, Mask::ALL),
                );
            }
        }
        for (prefill, _) in plan.streams.entries().filter(|(_, stream)| stream.phase == Phase::Prefill) {
            self.share_cap(plan, period, prefill);
        }
    }

    /// A request needs both of its phases, so they divide one `burst_cap` into the whole replicas that serve most.
    fn share_cap(&mut self, plan: &Plan, period: &Period, prefill: StreamId) {
        let phases = [prefill, StreamId::at(prefill.position() + 1)];
        let ([Some(first), Some(second)], Some(cap)) =
            (phases.map(|at| self.each[at].cap), plan.workload_of(prefill).burst_cap)
        else {
            return;
        };
        let (gpus, [one, other]) = (period.drawn[cap], phases.map(|at| cheapest_replica(plan, period, at)));
        let whole = |gpus: Lanes, replica: Lanes| {
            replica.gt(0.0).pick((gpus / replica + 1e-9).floor() * replica, gpus).max(0.0)
        };
        let divided = |own: Lanes| {
            let rest = whole(gpus - own, other);
            [first * whole(gpus - rest, one).over_or_zero(gpus), second * rest.over_or_zero(gpus)]
        };
        let fewer = whole((gpus * second).over_or_zero(first + second), one);
        let (low, high) = (divided(fewer), divided(fewer + one));
        let is_higher = high[0].min(high[1]).gt(low[0].min(low[1]));
        for (at, phase) in phases.into_iter().enumerate() {
            self.each[phase].cap = Some(is_higher.pick(high[at], low[at]));
        }
    }
}

/// The GPUs in a stream's replica, where it is cheapest to rent.
fn cheapest_replica(plan: &Plan, period: &Period, stream: StreamId) -> Lanes {
    let (mut lowest, mut size) = (Lanes::INFINITY, Lanes::ZERO);
    for (gpu, replica) in
        period.work[stream].replica.entries().filter(|(gpu, _)| plan.resources[*gpu].api().is_none())
    {
        let cost = open_cost(period, stream, gpu);
        (size, lowest) = (cost.lt(lowest).pick(*replica, size), lowest.min(cost));
    }
    size
}

/// What a stream's work costs on demand; infinite where it cannot be rented there.
#[inline(always)]
fn open_cost(period: &Period, stream: StreamId, gpu: ResourceId) -> Lanes {
    let is_open = period.prices[gpu].supply.gt(0.0) & period.has_moved_to(stream, gpu);
    is_open.pick(period.work[stream].on_demand_cost(gpu, &period.prices[gpu]), f64::INFINITY)
}

/// The usual case, in one pass: only on-demand, no lag or cap, and no GPU more plentiful than the cheapest.
/// Returns false in any other case.
#[inline(always)]
fn quote_plainly(
    (plan, period): (&Plan, &Period),
    stream: StreamId,
    workload: &Workload,
    spot: bool,
    band: Option<&Band>,
    rental: &mut Rental,
) -> bool {
    let work = &period.work[stream];
    if (spot && workload.interruptible)
        || workload.burst_cap.is_some()
        || workload.when_full == WhenFull::Drop
        || period.has_lag(stream)
    {
        return false;
    }
    let (prices, all_units, resources) =
        (period.prices.as_slice(), work.units.as_slice(), plan.resources.as_slice());
    let mut unusual = Half::ZERO;
    for half in 0..2 {
        let (mut cheapest, [mut units, mut supply, mut most]) = (Half::INFINITY, [Half::ZERO; 3]);
        for ((price, own), resource) in prices.iter().zip(all_units).zip(resources) {
            let own = if resource.unreleased { own.when(price.exists).half(half) } else { own.half(half) };
            let cost = own.gt(0.0).pick(price.on_demand.half(half) * own, NO_COST);
            let (better, own_supply) = (cost.lt(cheapest), price.supply.half(half));
            (units, supply) = (better.pick(own, units), better.pick(own_supply, supply));
            (cheapest, most) = (cost.min(cheapest), own_supply.max(most));
        }
        rental.cheapest.set_half(half, cheapest);
        rental.on_demand.share.set_half(half, supply);
        rental.on_demand.gpu_hours.set_half(half, units);
        unusual += (most - supply) + Half::ONE.when(units.equals(0.0));
    }
    if !unusual.is_zero() {
        return false;
    }
    let Layer { share, cost, gpu_hours } = &mut rental.on_demand;
    if let Some(band) = band {
        *share = (share.min(band.high) - band.low).max(0.0).over_or_zero(band.high - band.low);
    }
    (*cost, *gpu_hours, rental.unserved) = (rental.cheapest * *share, *gpu_hours * *share, 1.0 - *share);
    rental.shortfall = rental.cheapest * period.drawn[workload.shortfall];
    rental.price = *cost + rental.unserved * rental.shortfall;
    (rental.is_plain, rental.is_all_served) = (true, rental.unserved.is_zero());
    rental.spot = None;
    rental.lag_cost = None;
    rental.cap = None;
    true
}

#[inline(always)]
fn list_sources(
    plan: &Plan,
    period: &Period,
    stream: StreamId,
    spot: bool,
    band: &Band,
    sources: &mut Vec<RentalSource>,
) {
    let (work, workload) = (&period.work[stream], plan.workload_of(stream));
    sources.clear();
    for ((gpu, entry), price) in
        plan.resources.entries().zip(period.prices).filter(|((gpu, _), _)| workload.runs_on[*gpu])
    {
        for is_spot in [false, true] {
            let (units, rate, supply) = match is_spot {
                false => (work.units[gpu], price.on_demand, price.supply),
                true if spot && workload.interruptible && entry.spot.is_some() => {
                    let speed = work.spot_speed(gpu, entry, workload, period.drawn);
                    (Lanes::ONE.over_or_zero(speed), price.spot, price.spot_supply)
                }
                true => continue,
            };
            let able = units.gt(0.0) & price.exists & supply.gt(0.0) & period.has_moved_to(stream, gpu);
            let gpu_hours = units.when(able);
            let cost = able.pick(rate * gpu_hours, f64::INFINITY);
            let rank = if let Some(then) = period.remembered(stream, gpu) {
                then[usize::from(is_spot)]
            } else {
                cost
            };
            sources.push(RentalSource {
                is_gpu: entry.chip().is_some(),
                is_spot,
                cost,
                rank,
                supply: supply.when(able).min(band.high),
                gpu_hours,
                floor: band.low,
            });
        }
    }
}

/// The cost and GPU-hours of the on-demand source that is cheapest, or that ranks first.
#[inline(always)]
fn best_on_demand<'a>(sources: impl Iterator<Item = &'a RentalSource>, by_rank: bool) -> (Lanes, Lanes) {
    let (mut cost, mut rank, mut gpu_hours) = (Lanes::INFINITY, Lanes::INFINITY, Lanes::ZERO);
    for source in sources.filter(|source| !source.is_spot) {
        let better = match by_rank {
            true => precedes(source, rank, cost) & source.cost.lt(f64::INFINITY),
            false => source.cost.lt(cost),
        };
        (cost, rank) = (better.pick(source.cost, cost), better.pick(source.rank, rank));
        gpu_hours = better.pick(source.gpu_hours, gpu_hours);
    }
    (cost.when(cost.lt(f64::INFINITY)), gpu_hours)
}

/// Sources that were alike, or alike unusable, back then go by what they cost today.
#[inline(always)]
fn precedes(source: &RentalSource, rank: Lanes, cost: Lanes) -> Mask {
    source.rank.lt(rank) | (source.rank.equals(rank) & source.cost.lt(cost))
}

#[inline(always)]
fn share_out(sources: &mut [RentalSource], band: &Band, rental: &mut Rental) {
    for index in 1..sources.len() {
        let (earlier, [later, ..]) = sources.split_at_mut(index) else { continue };
        for earlier in earlier {
            let overtakes = precedes(later, earlier.rank, earlier.cost);
            earlier.floor = earlier.floor.max(later.supply.when(overtakes));
            later.floor = later.floor.max(earlier.supply.when(!overtakes));
        }
    }
    let (per_width, mut reached) = (Lanes::ONE.over_or_zero(band.high - band.low), band.low);
    (rental.on_demand, rental.spot) = (Layer::default(), None);
    for source in sources.iter() {
        let share = (source.supply - source.floor).max(0.0) * per_width;
        let layer = if source.is_spot { rental.spot.get_or_insert_default() } else { &mut rental.on_demand };
        layer.share += share;
        layer.cost += (share * source.cost).when(share.gt(0.0));
        layer.gpu_hours += share * source.gpu_hours;
        reached = reached.max(source.supply);
    }
    rental.unserved = (band.high - reached) * per_width;
    rental.price = rental.on_demand.cost + rental.unserved * rental.shortfall;
    if let Some(spot) = &rental.spot {
        rental.price += spot.cost;
    }
}
