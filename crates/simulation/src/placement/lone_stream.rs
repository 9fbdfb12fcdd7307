//! A scenario's only stream on firm pools, for several months at once.
//!
//! Without a cap, a sublet or replicas it takes every committed hour that it can, whatever renting costs, so no programme
//! is set up. Each step goes through all the months, so that the processor need not wait for one to begin the next.

use gpuhedge_base::math::{Hours, Lanes, one_by_one, vectorized};
use gpuhedge_scenario::{
    index::{Id, Month, ResourceId, StreamId},
    plan::Plan,
};

use super::{PlacedWork, merit, problem::serve};
use crate::{
    contract::{Pool, Supply},
    sample::Paths,
};

#[derive(Default)]
pub struct LoneStream {
    /// Where each pool's row of `units` begins.
    rows: Vec<usize>,
    /// The resources that some offer holds, in order of their rows.
    held: Vec<ResourceId>,
    /// A row of months for each of those. Every strategy reads them, so they are worked out once and kept together.
    units: Vec<Unit>,
    volumes: Vec<Lanes>,
    /// Both are by month and then pool.
    reached: Vec<Lanes>,
    served: Vec<Lanes>,
}

/// A unit of one resource in one month.
#[derive(Clone, Default)]
struct Unit {
    /// The share of the mean load that it can serve.
    offers: Lanes,
    /// The on-demand price of all its hours, and of a unit of work on it.
    list: Lanes,
    cost: Lanes,
}

impl LoneStream {
    /// `None` for a plan that needs the other solvers. So does a strategy that is itemized.
    pub fn of(plan: &Plan) -> Option<Self> {
        let is_plain = !plan.has_replicas() && !plan.has_owned() && !plan.has_porting();
        let is_offered =
            |gpu: &ResourceId| plan.offers.iter().any(|offer| offer.capacity().held().contains(gpu));
        let held: Vec<_> = plan.resources.ids().filter(is_offered).collect();
        (plan.streams.len() == 1 && plan.workloads[0].burst_cap.is_none() && is_plain).then(|| Self {
            units: vec![Unit::default(); held.len() * plan.months()],
            volumes: vec![Lanes::ZERO; plan.months()],
            held,
            ..Self::default()
        })
    }

    /// Takes in a new block of paths.
    pub fn take_in(&mut self, plan: &Plan, paths: &Paths) {
        let stream = StreamId::default();
        vectorized! {
            let (held, units, volumes) = (self.held.as_slice(), self.units.as_mut_slice(), self.volumes.as_mut_slice());
            let (months, lengths) = (volumes.len(), plan.calendar.hours_within(Month::TODAY..plan.horizon()));
            for (at, (sampled, &hours)) in paths.months.iter().zip(lengths).enumerate() {
                let (work, per_load) = (&sampled.work[stream], Lanes::ONE.over_or_zero(sampled.load[stream]));
                let prices = sampled.prices.as_slice();
                let (speed, needs) = (&work.speed.as_slice()[..prices.len()], &work.units.as_slice()[..prices.len()]);
                volumes[at] = work.volume;
                for (row, gpu) in held.iter().map(|gpu| gpu.position()).enumerate() {
                    let (unit, price) = (&mut units[row * months + at], prices[gpu].on_demand);
                    (unit.offers, unit.list, unit.cost) = (speed[gpu] * per_load, price * hours, price * needs[gpu]);
                }
            }
        }
    }

    /// Whether it can place the work on these pools, which it then expects.
    pub fn takes(&mut self, pools: &[Pool]) -> bool {
        let row = |pool: &Pool| match pool.supply {
            Supply::Firm(gpu) if pool.sublet.is_none() => self.held.iter().position(|&held| held == gpu),
            _ => None,
        };
        self.rows.clear();
        self.rows.extend(pools.iter().map_while(row).map(|row| row * self.volumes.len()));
        self.rows.len() == pools.len()
    }

    /// Places whole months that share one week.
    pub fn place(
        &mut self,
        plan: &Plan,
        paths: &Paths,
        run: (Month, Month),
        pools: &[Pool],
        usage: &mut PlacedWork,
    ) {
        let cells = (run.1 - run.0) * pools.len();
        if self.served.len() < cells {
            self.served.resize(cells, Lanes::ZERO);
            self.reached.resize(cells, Lanes::ZERO);
        }
        vectorized! {
            usage.begin(plan, run, pools.len());
            // Loops of a known length are unrolled.
            match pools.len() {
                0 => self.rent_all(run, usage),
                1 => self.place_on(plan, paths, run, &pools[..1], usage),
                2 => self.place_on(plan, paths, run, &pools[..2], usage),
                3 => self.place_on(plan, paths, run, &pools[..3], usage),
                _ => self.place_on(plan, paths, run, pools, usage),
            }
        }
    }

    #[inline(always)]
    fn rent_all(&self, (first, end): (Month, Month), usage: &mut PlacedWork) {
        for (volume, work) in
            self.volumes[first.position()..end.position()].iter().zip(&mut usage.work).map(one_by_one)
        {
            work.overflow = *volume;
            work.committed = Lanes::ZERO;
        }
    }

    #[inline(always)]
    fn place_on(
        &mut self,
        plan: &Plan,
        paths: &Paths,
        (first, end): (Month, Month),
        pools: &[Pool],
        usage: &mut PlacedWork,
    ) {
        let (stream, count, months) = (StreamId::default(), pools.len(), first.position()..end.position());
        let cells = months.len() * count;
        let (reached, served) = (&mut self.reached[..cells], &mut self.served[..cells]);
        let (units, rows) = (&self.units[months.start..], &self.rows[..count]);
        for (at, reached) in reached.chunks_exact_mut(count).enumerate() {
            let units = &units[at..];
            merit::stack(
                #[inline(always)]
                |pool| units[rows[pool]].cost,
                #[inline(always)]
                |pool| units[rows[pool]].offers * pools[pool].capacity,
                reached,
            );
        }
        serve(plan, &paths.whole(first), stream, reached, served);
        let hours = plan.calendar.hours_within(first..end);
        for (index, used) in usage.pools[..count].iter_mut().enumerate() {
            let (own, [mut all_busy, mut busy_list, mut all_list]) =
                (&units[rows[index]..][..hours.len()], [Lanes::ZERO; 3]);
            for ((reached, served), (unit, &hours)) in
                reached.chunks_exact(count).zip(served.chunks_exact(count)).zip(own.iter().zip(hours))
            {
                let busy = merit::busy(reached, served, index).min(1.0);
                (all_busy, busy_list, all_list) =
                    (all_busy + busy * hours, busy_list + busy * unit.list, all_list + unit.list);
            }
            (used.busy, used.busy_list, used.list) = (Hours(all_busy), busy_list, all_list);
            used.users.clear();
            *used.users.add() = (stream, all_busy);
        }
        for ((volume, served), work) in
            self.volumes[months].iter().zip(served.chunks_exact(count)).zip(&mut usage.work).map(one_by_one)
        {
            let mut share = served[0];
            for served in &served[1..] {
                share = served.max(share);
            }
            work.committed = *volume * share;
            work.overflow = (*volume - work.committed).max(0.0);
        }
    }
}
