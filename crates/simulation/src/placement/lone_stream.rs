//! A scenario's only stream on firm pools, for several months at once.
//!
//! Without a cap, a sublet or replicas it takes every committed hour that it can, whatever renting costs, so no programme
//! is set up. Each step goes through all the months, so that the processor need not wait for one to begin the next.

use gpuhedge_base::math::{Hours, Lanes, one_by_one, vectorized};
use gpuhedge_scenario::{
    index::{Id, Month, ResourceId, StreamId},
    plan::Plan,
};

use super::{
    PlacedWork,
    merit::{self, Merit},
    problem::serve,
};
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
    merits: Vec<Merit>,
    reached: Vec<Lanes>,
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

    /// Takes in a month of a new block of paths.
    #[inline(always)]
    pub fn add_month(&mut self, plan: &Plan, paths: &Paths, month: Month) {
        let (sampled, hours) = (&paths.months[month], plan.calendar.hours_in(month));
        let (work, per_load) =
            (&sampled.work[StreamId::default()], Lanes::ONE.over_or_zero(sampled.load[StreamId::default()]));
        self.volumes[month.position()] = work.volume;
        for (row, &gpu) in self.held.iter().enumerate().map(one_by_one) {
            let (unit, price) =
                (&mut self.units[row * plan.months() + month.position()], sampled.prices[gpu].on_demand);
            (unit.offers, unit.list, unit.cost) =
                (work.speed[gpu] * per_load, price * hours, price * work.units[gpu]);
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
        if self.merits.len() < cells {
            self.merits.resize_with(cells, Merit::default);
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
            (work.committed, work.overflow) = (Lanes::ZERO, *volume);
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
        let (rows, units, cells) = (&self.rows[..count], &self.units[..], months.len() * count);
        let (merits, reached) = (&mut self.merits[..cells], &mut self.reached[..cells]);
        for ((month, merits), reached) in months
            .clone()
            .zip(merits.chunks_exact_mut(count))
            .zip(reached.chunks_exact_mut(count))
            .map(one_by_one)
        {
            if count == 1 {
                reached[0] = pools[0].capacity * units[rows[0] + month].offers;
                continue;
            }
            for index in 0..count {
                let unit = &units[rows[index] + month];
                (merits[index].offered, merits[index].cost) =
                    (pools[index].capacity * unit.offers, unit.cost);
            }
            merit::stack(merits, reached);
        }
        serve(plan, &paths.whole(first), stream, reached);
        let hours = plan.calendar.hours_within(first..end);
        for (index, used) in usage.pools[..count].iter_mut().enumerate() {
            let [mut all_busy, mut busy_list, mut all_list] = [Lanes::ZERO; 3];
            let own = units[rows[index] + months.start..].iter().zip(hours);
            for ((merits, served), (unit, &hours)) in
                merits.chunks_exact(count).zip(reached.chunks_exact(count)).zip(own)
            {
                let busy = match count {
                    1 => served[0].over_or_zero(pools[0].capacity * unit.offers),
                    _ => merit::busy(merits, served, index),
                }
                .min(1.0);
                (all_busy, busy_list, all_list) =
                    (all_busy + busy * hours, busy_list + busy * unit.list, all_list + unit.list);
            }
            (used.busy, used.busy_list, used.list) = (Hours(all_busy), busy_list, all_list);
            used.users.clear();
            *used.users.add() = (stream, all_busy);
        }
        for ((volume, served), work) in
            self.volumes[months].iter().zip(reached.chunks_exact(count)).zip(&mut usage.work).map(one_by_one)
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
