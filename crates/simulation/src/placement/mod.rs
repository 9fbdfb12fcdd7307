//! Work → committed GPUs, spot, on-demand and shortfall, at the least cost.
//!
//! Workloads and pools that can reach each other form components, and each component goes to the fastest
//! solver that is exact for it. Three work on all paths of a block at once: `sorted` takes one workload with one
//! queue beside it, `shared_pool` any work on one pool, and `pair` two workloads. `general` takes anything, one path at a
//! time, and is the reference for the others. A scenario's only stream skips all that: `lone_stream` places several of its
//! months at once. Either way the ledger is given a `PlacedWork`. `replicas` corrects the continuous optimum for whole replicas.
//! `sourcing` calls all that where rent must be told apart by source.

mod forest;
mod general;
mod hourly;
mod joined;
mod lone_queue;
mod lone_stream;
mod merit;
mod pair;
mod problem;
mod programme;
mod queues;
mod rental;
mod replicas;
mod shared_pool;
mod sorted;
mod sourcing;
mod ties;
mod usage;

pub use lone_stream::LoneStream;
pub use rental::{Rental, Rentals};
pub use sourcing::{Lease, Sourcing};
use usage::Rented;
pub use usage::{PlacedWork, PoolUse, Served};

use gpuhedge_base::math::{Lanes, vectorized};
use gpuhedge_scenario::{
    index::{By, Month, ResourceId, StreamId},
    plan::{Plan, Streams},
};

use crate::{
    contract::{Pool, Supply},
    sample::{Paths, Period},
};
use problem::{Band, Grid, Problem};

/// Where an hour's work goes, as means over the period's hours.
#[derive(Debug, Clone, Default)]
pub struct Allocation {
    /// The units of each pool that each stream in its reach takes.
    pub used: Grid<Lanes>,
    pub streams: By<StreamId, Served>,
    /// One for each pool, and then spare room.
    pub pools: Vec<Filled>,
}

/// One pool's hour.
#[derive(Debug, Clone, Default)]
pub struct Filled {
    /// The streams that can use it on some path.
    pub reach: Streams,
    /// The share of it that is in use.
    pub busy: Lanes,
    /// For one unit: its on-demand price, and what subletting it earns.
    pub list: Lanes,
    pub resale: Option<Lanes>,
    /// What its last unit saves beyond that. Zero unless the general solver placed it.
    pub scarcity: Lanes,
    /// Where it pays for rented hours, and so is not itself a GPU.
    pub rented: Option<Rented>,
    /// Where it is metered: the units that each stream pays for in the empty part of its replicas.
    pub empty: Vec<(StreamId, Lanes)>,
}

impl Allocation {
    /// What an hour costs beyond the commitments' own bills.
    pub fn marginal_cost(&self, pools: &[Pool], rentals: &By<StreamId, Rental>) -> Lanes {
        let unplaced = |(placed, rental): (&Served, &Rental)| {
            placed.overflow * rental.price
                + placed.padding.unwrap_or_default() * rental.rent()
                + placed.beyond_cap.unwrap_or_default() * rental.shortfall
        };
        let earned = |(pool, filled): (&Pool, &Filled)| {
            pool.capacity
                * (filled.resale.unwrap_or_default() * (1.0 - filled.busy) - filled.busy * pool.use_rate)
        };
        self.streams.iter().zip(rentals).map(unplaced).sum::<Lanes>()
            - pools.iter().zip(&self.pools).map(earned).sum::<Lanes>()
    }
}

/// Places one period after another, reusing its memory.
#[derive(Default)]
pub struct Placer {
    problem: Problem,
    allocation: Allocation,
    sources: Vec<rental::RentalSource>,
    band_rentals: Rentals,
    /// The pools of the component in hand.
    members: Vec<usize>,
    sorted: sorted::Solver,
    shared_pool: shared_pool::Solver,
    pair: pair::Solver,
    general: general::Solver,
    rounding: replicas::Rounding,
    /// Sends everything to the general solver, for tests that compare the two.
    reference_only: bool,
    /// Leaves out the correction for whole replicas, where a rough answer will do.
    pub is_rough: bool,
}

/// Streams and pools that can reach each other, with all that a solver needs to know of them.
#[derive(Clone, Copy)]
struct Component<'a> {
    plan: &'a Plan,
    period: &'a Period<'a>,
    problem: &'a Problem,
    pools: &'a [Pool],
    rentals: &'a By<StreamId, Rental>,
    streams: Streams,
    /// Its own among `pools`.
    members: &'a [usize],
}

impl<'a> Component<'a> {
    /// A stream's hourly loads, if it has no cap and they are the same on every path.
    fn plain_points(&self, stream: StreamId) -> Option<&'a [Lanes]> {
        match self.period.week.loads[self.plan.streams[stream].workload].variants.as_slice() {
            [only] if self.rentals[stream].cap.is_none() => Some(&only.points),
            _ => None,
        }
    }

    /// What placing a unit of a stream's work saves.
    #[inline(always)]
    fn value(&self, stream: StreamId) -> Lanes {
        problem::gain(self.plan, stream, self.rentals[stream].price, self.rentals[stream].cheapest)
    }
}

impl Placer {
    pub fn new(reference_only: bool) -> Self {
        Self { reference_only, ..Self::default() }
    }

    /// Works out what each stream's overflow costs.
    pub fn quote(&mut self, plan: &Plan, period: &Period, spot: bool, rentals: &mut Rentals) {
        rentals.quote(plan, period, (spot, false), None, &mut self.sources);
    }

    pub fn quote_months(&mut self, plan: &Plan, paths: &Paths, spot: bool, market: &mut By<Month, Rentals>) {
        Rentals::quote_months(market, plan, paths, spot, &mut self.sources);
    }

    /// The same without whole replicas, for placements that are rough.
    pub fn quote_roughly(&mut self, plan: &Plan, period: &Period, spot: bool, rentals: &mut Rentals) {
        rentals.quote(plan, period, (spot, true), None, &mut self.sources);
    }

    /// The mean GPUs of each resource that a period's work keeps busy, on firm pools and rented.
    pub fn gpus_in_use(&mut self, plan: &Plan, period: &Period, pools: &[Pool]) -> By<ResourceId, Lanes> {
        // What a spend commitment pays for is rented.
        let pools: Vec<_> = pools.iter().filter(|pool| !pool.supply.rents_gpus()).cloned().collect();
        let (mut rentals, mut gpus) = (Rentals::default(), By::filled(Lanes::ZERO, plan.resources.len()));
        self.quote(plan, period, true, &mut rentals);
        let (mut sourcing, list) = (Sourcing::default(), By::filled(Lanes::ONE, plan.resources.len()));
        sourcing.place(self, (plan, period), (&pools, &rentals), &list, |share, allocation, _| {
            for (pool, filled) in pools.iter().zip(&allocation.pools) {
                if let Supply::Firm(gpu) = pool.supply {
                    gpus[gpu] += pool.capacity * filled.busy * share;
                }
            }
        });
        sourcing.leases.iter().for_each(|lease| gpus[lease.resource] += lease.gpu_hours);
        gpus
    }

    /// Places a period's work, and hands the result to `take` with the share of hours that it holds for.
    ///
    /// There is one result unless a spend commitment meets scarcity. It pays only in the hours in which its
    /// GPUs can be rented, so those hours and the rest are then placed apart.
    #[inline(always)]
    pub fn place(
        &mut self,
        plan: &Plan,
        period: &Period,
        pools: &[Pool],
        rentals: &Rentals,
        mut take: impl FnMut(Option<Lanes>, &Allocation, &By<StreamId, Rental>),
    ) {
        self.problem.make_room(rentals.each().len(), pools.len(), &mut self.allocation);
        if pools.iter().all(|pool| pool.supply.rented().is_empty()) {
            self.solve(plan, period, pools, rentals.each(), &Band::WHOLE);
            return take(None, &self.allocation, rentals.each());
        }
        let (mut band, mut within) =
            (Band::after(Lanes::ZERO, period, pools), std::mem::take(&mut self.band_rentals));
        while band.low.lt(1.0).any() {
            within.quote(plan, period, (rentals.uses_spot(), self.is_rough), Some(&band), &mut self.sources);
            // Placement goes by the mean price over all hours: it must not learn which of them are scarce.
            self.solve(plan, period, pools, rentals.each(), &band);
            take(Some(band.high - band.low), &self.allocation, within.each());
            band = Band::after(band.high, period, pools);
        }
        self.band_rentals = within;
    }

    fn solve(
        &mut self,
        plan: &Plan,
        period: &Period,
        pools: &[Pool],
        rentals: &By<StreamId, Rental>,
        band: &Band,
    ) {
        let Self { problem, allocation, members, .. } = self;
        vectorized! {
            problem.pose(plan, period, pools, rentals, band, allocation);
            let mut left = allocation.pools[..pools.len()].iter().fold(0, |all, filled| all | filled.reach.0);
            while left != 0 {
                let mut streams = connect(left & left.wrapping_neg(), &allocation.pools[..pools.len()], members);
                let is_joined = !problem.metering.joints.is_empty() && join(problem, &mut streams, &allocation.pools[..pools.len()], members);
                left &= !streams.0;
                let component = Component { plan, period, problem, pools, rentals, streams, members };
                match plan.has_one_load_curve(streams) {
                    _ if self.reference_only || is_joined => self.general.solve(&component, allocation),
                    Some(pair) => self.sorted.solve(&component, pair, allocation),
                    None if shared_pool::suits(&component) => self.shared_pool.solve(&component, allocation),
                    None if self.pair.solve(&component, self.is_rough, allocation) => {}
                    None => self.general.solve(&component, allocation),
                }
            }
            if plan.has_replicas() && !self.is_rough {
                self.rounding.apply(replicas::Placed { plan, period, problem, pools, rentals }, allocation);
            }
            add_up(problem, period, pools, allocation);
        }
    }
}

/// The streams that pools connect with `seed`. Those pools are left in `members`.
#[inline(always)]
fn connect(mut seed: u64, pools: &[Filled], members: &mut Vec<usize>) -> Streams {
    loop {
        let grown =
            pools.iter().filter(|pool| pool.reach.0 & seed != 0).fold(seed, |all, pool| all | pool.reach.0);
        if std::mem::replace(&mut seed, grown) == grown {
            break;
        }
    }
    members.clear();
    for (index, _) in pools.iter().enumerate().filter(|(_, pool)| pool.reach.0 & seed != 0) {
        members.push(index);
    }
    Streams(seed)
}

/// Widens a component to the pools that share a limit with its own. Returns whether two of them do.
fn join(problem: &Problem, streams: &mut Streams, pools: &[Filled], members: &mut Vec<usize>) -> bool {
    loop {
        let (mut grown, mut is_joined) = (streams.0, false);
        for joint in &problem.metering.joints {
            let reaches =
                || joint.terms.iter().map(|&(pool, _)| pools[pool].reach.0).filter(|&reach| reach != 0);
            if reaches().any(|reach| reach & streams.0 != 0) {
                grown = reaches().fold(grown, |all, reach| all | reach);
                is_joined |= reaches().count() > 1;
            }
        }
        if grown == streams.0 {
            return is_joined;
        }
        *streams = connect(grown, pools, members);
    }
}

/// Works out the rest of an allocation from `used`.
#[inline(always)]
fn add_up(
    problem: &Problem,
    period: &Period,
    pools: &[Pool],
    Allocation { used, streams, pools: filled }: &mut Allocation,
) {
    for (index, (pool, filled)) in pools.iter().zip(filled.iter_mut()).enumerate() {
        let mut busy = Lanes::ZERO;
        for stream in filled.reach.iter() {
            busy += used[(stream, index)];
        }
        filled.busy = busy.over_or_zero(pool.capacity).min(1.0);
        if let Some(spend) = &mut filled.rented {
            problem.finish_spending(index, filled.reach, used, spend);
        }
    }
    for ((stream, placed), &load) in streams.entries_mut().zip(period.load) {
        let mut committed = Lanes::ZERO;
        for index in (0..pools.len()).filter(|&index| filled[index].reach.has(stream)) {
            committed += used[(stream, index)] * problem.speed[(stream, index)];
        }
        let left = if let Some(beyond) = &placed.beyond_cap { load - *beyond } else { load };
        (placed.committed, placed.overflow) = (committed, (left - committed).max(0.0));
        if let Some(padding) = &mut placed.padding {
            // What commitments carry beyond the work is padding that a spend commitment has paid for.
            (placed.committed, *padding) =
                (committed.min(left), (*padding - (committed - left).max(0.0)).max(0.0));
        }
    }
}
