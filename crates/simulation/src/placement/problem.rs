//! One period's linear programme: what each pool can do for each stream, and what that is worth.

use std::ops::{Index, IndexMut};

use gpuhedge_base::math::{LANES, Lanes, Mask, vectorized};
use gpuhedge_scenario::{
    index::{By, Id, ResourceId, StreamId},
    instrument::Sublet,
    plan::{Plan, Streams, WhenFull},
};

use super::{Allocation, Filled, Rental, Rented};
use crate::{
    contract::{Pool, Supply, rent_replaced},
    sample::{Period, Work},
};

/// Using a committed hour is charged this share of its on-demand price, so that among equally cheap
/// placements the one that uses the least value wins.
const TIE_BREAK: f64 = 1e-6;
/// Where a queue and work that cannot wait gain the same from a GPU, the queue gives way.
const QUEUE_DEFERENCE: f64 = 1e-7;
/// Work whose overflow is free, such as a drop with no shortfall cost, should still use idle GPUs.
const LEAST_VALUE: f64 = 1e-3;

/// The hours whose tightness lies between two values.
#[derive(Debug, Clone, Copy)]
pub(super) struct Band {
    pub low: Lanes,
    pub high: Lanes,
}

impl Band {
    pub const WHOLE: Self = Self { low: Lanes::ZERO, high: Lanes::ONE };

    /// The hours from `low` up to where the next GPU of a spend commitment runs out.
    pub fn after(low: Lanes, period: &Period, pools: &[Pool]) -> Self {
        let mut high = Lanes::ONE;
        for pool in pools {
            for supply in pool.supply.rented().iter().map(|(gpu, _)| period.prices[*gpu].supply) {
                high = (supply.gt(low) & pool.capacity.gt(0.0)).pick(high.min(supply), high);
            }
        }
        Self { low, high }
    }
}

/// One `T` for each stream and pool.
#[derive(Debug, Clone, Default)]
pub struct Grid<T> {
    cells: Vec<T>,
    streams: usize,
}

impl<T: Default + Clone> Grid<T> {
    fn new(streams: usize, pools: usize) -> Self {
        Self { cells: vec![T::default(); streams * pools], streams }
    }
}

impl<T> Index<(StreamId, usize)> for Grid<T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, (stream, pool): (StreamId, usize)) -> &T {
        &self.cells[pool * self.streams + stream.position()]
    }
}

impl<T> IndexMut<(StreamId, usize)> for Grid<T> {
    #[inline(always)]
    fn index_mut(&mut self, (stream, pool): (StreamId, usize)) -> &mut T {
        &mut self.cells[pool * self.streams + stream.position()]
    }
}

#[derive(Default)]
pub(super) struct Problem {
    /// The streams that have work on some path.
    pub live: Streams,
    /// The work that a unit of a pool does in an hour.
    pub speed: Grid<Lanes>,
    /// The reverse, and zero where that is.
    pub units: Grid<Lanes>,
    /// The size of a replica on a firm pool; zero where the load is continuous.
    pub replica: Grid<Lanes>,
    /// What using a unit of each pool gives up.
    pub price: Vec<Lanes>,
    /// The GPUs, and the rent, that a unit of a spend commitment or of provisioned throughput stands for.
    spent: Grid<(Lanes, Lanes)>,
    pub metering: Metering,
}

/// What the sources that rent only so much add to the programme. It is empty where there are none.
#[derive(Default)]
pub(super) struct Metering {
    /// For each resource, the share of its price that placement sees.
    pub factors: By<ResourceId, Lanes>,
    /// For each stream, where it may not use each metered pool yet, because of `switch_months`.
    pub barred: Vec<(StreamId, usize, Mask)>,
    pub joints: Vec<Joint>,
}

/// A limit that several pools share.
pub(super) struct Joint {
    pub capacity: Lanes,
    /// Each pool, with how much of the limit a unit of it takes.
    pub terms: Vec<(usize, Lanes)>,
}

impl Problem {
    /// Sets the programme up, and starts the allocation with nothing placed.
    #[inline(always)]
    pub fn pose(
        &mut self,
        plan: &Plan,
        period: &Period,
        pools: &[Pool],
        rentals: &By<StreamId, Rental>,
        band: &Band,
        allocation: &mut Allocation,
    ) {
        self.live = Streams(0);
        for ((stream, rental), placed) in rentals.entries().zip(&mut allocation.streams) {
            self.live.0 |= u64::from(period.load[stream].gt(0.0).any()) << stream.position();
            placed.beyond_cap = None;
            placed.padding = None;
            if let Some(cap) = &rental.cap {
                placed.beyond_cap = Some(beyond(plan, period, stream, cap));
            }
        }
        for (index, (pool, filled)) in pools.iter().zip(&mut allocation.pools).enumerate() {
            match &pool.supply {
                Supply::Firm(gpu) => {
                    filled.list = period.prices[*gpu].on_demand;
                    filled.rented = None;
                }
                supply => appraise(plan, supply, period, filled),
            }
            filled.resale = None;
            self.price[index] = filled.list * TIE_BREAK + pool.use_rate;
            if let Some(Sublet { share, price }) = pool.sublet {
                // An hour that is sublet takes power too.
                let sold = (period.drawn[price] * filled.list - pool.use_rate).max(0.0);
                self.price[index] += *filled.resale.insert(period.drawn[share] * sold);
            }
            if let Some(asked) = &pool.asked {
                self.price[index] += *asked;
            }
            if let Some(meter) = pool.supply.meter() {
                self.price[index] = filled.list * self.metering.factors[meter.resource];
            }
            (filled.reach, filled.scarcity) = (Streams(0), Lanes::ZERO);
            let users = Streams(pool.streams.0 & self.live.0);
            for stream in users.iter() {
                let cell = (stream, index);
                if let Supply::Firm(gpu) = pool.supply {
                    self.hold(plan, period, pools, cell, gpu);
                } else {
                    self.speed[cell] = match &pool.supply {
                        Supply::Rented(gpus) => {
                            spend_speed(plan, period, stream, gpus, band, &mut self.spent[cell])
                        }
                        supply => self.other_speed(plan, period, supply, cell),
                    };
                    self.units[cell] = Lanes::ONE.over_or_zero(self.speed[cell]);
                }
                let can_use = (self.speed[cell].gt(0.0) & period.load[stream].gt(0.0)).any();
                filled.reach.0 |= u64::from(can_use) << stream.position();
            }
            for stream in rentals.ids().filter(|&stream| !users.has(stream)) {
                (self.speed[(stream, index)], self.units[(stream, index)]) = (Lanes::ZERO, Lanes::ZERO);
            }
        }
    }

    /// Sets a stream's speed and its replicas on a pool of committed GPUs.
    #[inline(always)]
    fn hold(
        &mut self,
        plan: &Plan,
        period: &Period,
        pools: &[Pool],
        cell @ (stream, pool): (StreamId, usize),
        gpu: ResourceId,
    ) {
        let (work, held) = (&period.work[stream], pools[pool].capacity);
        (self.speed[cell], self.units[cell]) = (work.speed[gpu], work.units[gpu]);
        if let Some(&size) = work.replica.get(gpu) {
            self.replica[cell] = size;
            if (held.gt(0.0) & held.lt(size)).any() && plan.workload_of(stream).replica_gpus[gpu].is_none() {
                self.shrink_replicas(plan, work, pools, cell, gpu);
            }
        } else {
            self.replica[cell] = Lanes::ZERO;
        }
        if plan.resources[gpu].porting.is_some() {
            let is_ported = !period.prices[gpu].unported;
            (self.speed[cell], self.units[cell]) =
                (self.speed[cell].when(is_ported), self.units[cell].when(is_ported));
        }
    }

    /// With too few of a type for the best replica a model runs a smaller and slower one, and with too few for any it cannot run.
    #[inline(never)]
    fn shrink_replicas(
        &mut self,
        plan: &Plan,
        work: &Work,
        pools: &[Pool],
        cell @ (stream, pool): (StreamId, usize),
        gpu: ResourceId,
    ) {
        let alike =
            || pools.iter().filter(|pool| pool.supply.is(&Supply::Firm(gpu)) && pool.streams.has(stream));
        let (stream, own, best) = (&plan.streams[stream], &pools[pool].capacity, &work.replica[gpu]);
        for lane in (0..LANES).filter(|&lane| 0.0 < own[lane] && own[lane] < best[lane]) {
            // A swap can leave a count that rounding has put just under a whole number.
            let held = alike().map(|pool| pool.capacity[lane]).sum::<f64>() * (1.0 + 1e-12);
            let row = plan.workloads[stream.workload].shapes.row(work.shape[lane].into());
            let Some(Ok(replicas)) = row.replicas(gpu, stream.phase).filter(|_| held < best[lane]) else {
                continue;
            };
            let fitting =
                |most: f64| replicas.iter().rev().find(|replica| f64::from(replica.replica_gpus) <= most);
            let rate = |most: f64| fitting(most).map_or(0.0, |replica| replica.output_tokens_per_s_per_gpu);
            let speed = self.speed[cell][lane] * (rate(held) / rate(best[lane]));
            (self.speed[cell][lane], self.units[cell][lane]) =
                (speed, if speed > 0.0 { speed.recip() } else { 0.0 });
            self.replica[cell][lane] =
                fitting(held).map_or(best[lane], |replica| replica.replica_gpus.into());
        }
    }

    fn other_speed(
        &mut self,
        plan: &Plan,
        period: &Period,
        supply: &Supply,
        (stream, pool): (StreamId, usize),
    ) -> Lanes {
        let speed = supply.speed(plan, period, stream);
        if let Supply::Provisioned(provision) = supply {
            let rent = speed.over_or_zero(period.work[stream].speed[provision.api])
                * period.prices[provision.api].on_demand;
            self.spent[(stream, pool)] = (Lanes::ZERO, rent);
        }
        let barred = self.metering.barred.iter().find(|barred| (barred.0, barred.1) == (stream, pool));
        barred.map_or(speed, |barred| speed.when(!barred.2))
    }

    #[inline(always)]
    pub fn make_room(&mut self, streams: usize, pools: usize, allocation: &mut Allocation) {
        if allocation.streams.len() != streams || allocation.pools.len() < pools {
            self.grow(streams, pools, allocation);
        }
    }

    #[cold]
    fn grow(&mut self, streams: usize, pools: usize, allocation: &mut Allocation) {
        [self.speed, self.units, self.replica, allocation.used] = [(); 4].map(|()| Grid::new(streams, pools));
        (self.spent, self.price) = (Grid::new(streams, pools), vec![Lanes::ZERO; pools]);
        (allocation.streams, allocation.pools) =
            (By::filled(Default::default(), streams), vec![Default::default(); pools]);
    }

    /// Adds up the GPUs that a spend commitment paid for, and their on-demand price.
    pub fn finish_spending(&self, pool: usize, reach: Streams, used: &Grid<Lanes>, spend: &mut Rented) {
        for stream in reach.iter() {
            spend.busy_gpus += used[(stream, pool)] * self.spent[(stream, pool)].0;
            spend.busy_list += used[(stream, pool)] * self.spent[(stream, pool)].1;
        }
    }
}

/// What placement counts for saving a `cost` on a unit of a stream's work.
#[inline(always)]
pub(super) fn gain(plan: &Plan, stream: StreamId, cost: Lanes, cheapest: Lanes) -> Lanes {
    cost.max(cheapest * LEAST_VALUE) * if plan.is_queued(stream) { 1.0 - QUEUE_DEFERENCE } else { 1.0 }
}

/// The mean work an hour by which a stream passes a `cap`.
fn beyond(plan: &Plan, period: &Period, stream: StreamId, cap: &Lanes) -> Lanes {
    let mut served = [Lanes::ZERO];
    serve(plan, period, stream, &[cap.over_or_zero(period.load[stream])], &mut served);
    period.load[stream] * (1.0 - served[0]).max(0.0)
}

/// The mean load of a stream that each capacity serves, both in multiples of its mean load.
#[inline(always)]
pub(super) fn serve(
    plan: &Plan,
    period: &Period,
    stream: StreamId,
    capacities: &[Lanes],
    served: &mut [Lanes],
) {
    let workload = plan.streams[stream].workload;
    let variants = period.week.loads[workload].variants.as_slice();
    if let [only] = variants {
        return vectorized!(for lookups: only.curve.serve(capacities, served));
    }
    // With a range of burstiness, each path has the curve of its own level.
    let curve = |lane: usize| &variants[usize::from(period.drawn.variants[workload][lane])].curve;
    for (capacity, served) in capacities.iter().zip(served) {
        served
            .0
            .iter_mut()
            .enumerate()
            .for_each(|(lane, served)| *served = curve(lane).served(capacity[lane]));
    }
}

/// Sets the on-demand price of a unit of a pool that is not a GPU which is held.
fn appraise(plan: &Plan, supply: &Supply, period: &Period, filled: &mut Filled) {
    match supply {
        Supply::Rented(gpus) => begin_spending(gpus, period, filled),
        Supply::Provisioned(provision) => {
            // Solvers divide by it, and no work may be able to use it.
            filled.list =
                (rent_replaced(plan, provision, period) * period.prices[provision.api].on_demand).max(1e-12);
            filled.rented = Some(Rented::default());
        }
        Supply::Metered(meter) => {
            let price = &period.prices[meter.resource];
            (filled.list, filled.rented) =
                (if meter.is_spot { price.spot.max(1e-12) } else { price.on_demand }, None);
        }
        Supply::Firm(_) | Supply::Discount => {
            unreachable!("one is appraised by its caller, and the other is in no pool")
        }
    }
}

/// An idle unit of a spend commitment is valued at the mean over its GPUs.
fn begin_spending(gpus: &[(ResourceId, Lanes)], period: &Period, filled: &mut Filled) {
    let counts = gpus.iter().map(|&(_, signed)| Lanes::ONE.over_or_zero(signed)).sum::<Lanes>();
    let lists =
        gpus.iter().map(|&(gpu, signed)| period.prices[gpu].on_demand.over_or_zero(signed)).sum::<Lanes>();
    filled.list = lists / gpus.len() as f64;
    filled.rented = Some(Rented { gpus: counts / gpus.len() as f64, ..Rented::default() });
}

/// The work that a unit of a spend commitment pays for, on the best of its GPUs that can be rented.
fn spend_speed(
    plan: &Plan,
    period: &Period,
    stream: StreamId,
    gpus: &[(ResourceId, Lanes)],
    band: &Band,
    unit: &mut (Lanes, Lanes),
) -> Lanes {
    let work = &period.work[stream];
    let rents = plan.workload_of(stream).when_full != WhenFull::Drop;
    let (mut speed, mut best, mut found) = (Lanes::ZERO, Lanes::INFINITY, Mask::NONE);
    for &(gpu, signed) in gpus.iter().filter(|_| rents) {
        let price = &period.prices[gpu];
        let cost = work.on_demand_cost(gpu, price);
        // This work is rented too, so it is as slow to change its GPU.
        let rank = period.remembered(stream, gpu).map_or(cost, |then| then[0]) * signed / price.on_demand;
        let better = cost.lt(f64::INFINITY)
            & price.supply.ge(band.high)
            & period.has_moved_to(stream, gpu)
            & (rank.lt(best) | !found);
        (speed, best, found) =
            (better.pick(work.speed[gpu] / signed, speed), better.pick(rank, best), found | better);
        *unit = (better.pick(1.0 / signed, unit.0), better.pick(price.on_demand / signed, unit.1));
    }
    speed
}
