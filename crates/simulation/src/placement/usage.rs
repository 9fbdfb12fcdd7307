//! What placement found over a run, which is all that the ledger is told.

use gpuhedge_base::math::{Hours, Lanes, Reused};
use gpuhedge_scenario::{
    index::{Id, Month, StreamId},
    plan::Plan,
};

use super::Allocation;
use crate::contract::Pool;

/// A run is a part of a month, or some whole months of one year in which the same pools have the same bills.
#[derive(Default)]
pub struct PlacedWork {
    pub first: Month,
    pub months: usize,
    /// The length of a part of a month.
    pub part: Option<Hours<Lanes>>,
    /// One for each pool, and then spare room.
    pub pools: Vec<PoolUse>,
    /// By stream, or by month in a run of several, which has only one stream. Then comes spare room.
    pub work: Vec<Served>,
}

/// What one unit of a pool did.
#[derive(Default, Clone)]
pub struct PoolUse {
    pub busy: Hours<Lanes>,
    /// The on-demand price of its busy hours, and of all its hours.
    pub busy_list: Lanes,
    pub list: Lanes,
    /// Who kept it busy, and for how long.
    pub users: Reused<(StreamId, Lanes)>,
    /// What its idle hours earned.
    pub sublet: Option<Lanes>,
    /// Where it pays for rented hours, and so is not itself a GPU.
    pub rented: Option<Rented>,
}

#[derive(Debug, Clone, Default)]
pub struct Rented {
    /// The GPUs that a unit could pay for.
    pub gpus: Lanes,
    /// The GPU-hours that the whole pool paid for, and their on-demand price.
    pub busy_gpus: Lanes,
    pub busy_list: Lanes,
}

/// Where one stream's work went: in an hour of an allocation, or in all of a run's month.
#[derive(Debug, Clone, Default)]
pub struct Served {
    pub committed: Lanes,
    /// Offered to the market, which may still lack GPUs for some of it.
    pub overflow: Lanes,
    /// Never offered, because of `burst_cap`.
    pub beyond_cap: Option<Lanes>,
    /// The work that the empty part of its rented replicas could have done.
    pub padding: Option<Lanes>,
}

impl PlacedWork {
    #[inline(always)]
    pub(super) fn begin(&mut self, plan: &Plan, (first, end): (Month, Month), pools: usize) {
        // Only a part of a month has any of these.
        if self.part.is_some() {
            self.part = None;
            for unit in &mut self.pools {
                unit.sublet = None;
                unit.rented = None;
            }
            for served in &mut self.work[..plan.streams.len()] {
                served.beyond_cap = None;
                served.padding = None;
            }
        }
        (self.first, self.months) = (first, end - first);
        let work = self.months * plan.streams.len();
        if self.pools.len() < pools || self.work.len() < work {
            self.pools.resize_with(pools.max(self.pools.len()), PoolUse::default);
            self.work.resize_with(work.max(self.work.len()), Served::default);
        }
    }

    /// So many hours of one allocation.
    #[inline(always)]
    pub fn set(&mut self, plan: &Plan, month: Month, hours: Lanes, pools: &[Pool], allocation: &Allocation) {
        self.begin(plan, (month, month + 1), pools.len());
        self.part = Some(Hours(hours));
        for (index, ((pool, filled), unit)) in
            pools.iter().zip(&allocation.pools).zip(&mut self.pools).enumerate()
        {
            let busy = filled.busy * hours;
            (unit.busy, unit.busy_list, unit.list) = (Hours(busy), busy * filled.list, hours * filled.list);
            if let Some(price) = &filled.resale {
                unit.sublet = Some((hours - busy) * *price);
            }
            if let Some(Rented { gpus, busy_gpus, busy_list }) = filled.rented {
                unit.rented =
                    Some(Rented { gpus, busy_gpus: busy_gpus * hours, busy_list: busy_list * hours });
            }
            let for_each_unit = hours.over_or_zero(pool.capacity);
            unit.users.clear();
            for stream in filled.reach.iter() {
                *unit.users.add() = (stream, allocation.used[(stream, index)] * for_each_unit);
            }
        }
        for (stream, hourly) in allocation.streams.entries() {
            let served = &mut self.work[stream.position()];
            (served.committed, served.overflow) = (hourly.committed * hours, hourly.overflow * hours);

            if let Some(padding) = &hourly.padding {
                served.padding = Some(*padding * hours);
            }
            if let Some(beyond) = &hourly.beyond_cap {
                served.beyond_cap = Some(*beyond * hours);
            }
        }
    }
}
