//! All that a decision may see: the past, and what the scenario states as certain.

mod market;
mod outlook;

use gpuhedge_base::math::{Hours, Lanes, Mask};
use gpuhedge_scenario::{
    calendar::HOURS_PER_MEAN_MONTH,
    index::{By, Id, Month, OfferId, StreamId},
    plan::{Plan, Resources},
};
pub use outlook::{Forecast, Stretch};

use crate::{
    contract::{Book, Order},
    sample::{Paths, Period, PeriodLoads},
};

pub struct Past<'a> {
    pub month: Month,
    /// Last month's demand and throughput (month 0's at the first), with this month's prices.
    pub seen: Period<'a>,
    /// Private, so that nothing later can be read from it.
    paths: &'a Paths,
}

impl<'a> Past<'a> {
    #[inline(always)]
    pub fn at(plan: &Plan, paths: &'a Paths, month: Month, room: &'a mut PeriodLoads) -> Self {
        // Work that ended during last month is no reason to buy, so decisions see its last hour's workloads.
        let (last, last_hour) =
            (month.before(1), (plan.calendar.start_of(month) - Hours(0.5)).max(Hours::ZERO));
        let load = match paths.months[last].is_cut {
            true => paths.live_at(plan, last, last_hour.into(), room).load,
            false => &paths.months[last].load,
        };
        Self {
            month,
            seen: Period { load, prices: &paths.months[month].prices, lags: false, ..paths.whole(last) },
            paths,
        }
    }

    /// Whether the scenario lets any provider fail.
    #[inline(always)]
    pub fn can_fail(&self) -> bool {
        !self.paths.months[self.month].failed.is_empty()
    }

    #[inline(always)]
    pub fn has_failed(&self, offer: OfferId) -> Mask {
        self.paths.months[self.month].failed.get(offer).copied().unwrap_or(Mask::NONE)
    }

    pub fn sign(&self, plan: &Plan, book: &mut Book, order: &Order) {
        book.sign(plan, order, self.month, &self.seen);
    }

    /// A stream's level as it was last seen, live or not, without its season.
    pub fn level_before_season(&self, plan: &Plan, stream: StreamId) -> Lanes {
        let season = |month: Month| plan.workload_of(stream).season[month.position() % 12];
        let in_season =
            Month::TODAY.until(self.month).rfind(|&month| season(month) > 0.0).unwrap_or_default();
        self.paths.months[in_season].work[stream].level / season(in_season)
    }

    /// What an hour of some loads is, as a share of the work that is known to lie ahead until a date. That is those loads for
    /// so many `hours` from a moment, and then today's levels in their seasons, as long as each workload lasts.
    /// Only work that can run on some resources counts, by its on-demand value.
    pub fn pace(
        &self,
        plan: &Plan,
        on: Resources,
        (load, hours): (&By<StreamId, Lanes>, Lanes),
        (from, until): (Lanes, Lanes),
    ) -> Lanes {
        if plan.workloads.iter().all(|workload| !workload.has_dates() && !workload.has_seasons()) {
            return Lanes::ONE.over_or_zero(until - from);
        }
        let (calendar, mut now, mut ahead) = (&plan.calendar, Lanes::ZERO, Lanes::ZERO);
        for (stream, work) in self.seen.work.entries() {
            let can_run = on.iter().fold(Mask::NONE, |any, resource| any | work.speed[resource].gt(0.0));
            let (value, workload) =
                (self.seen.cheapest(plan, stream).when(can_run), plan.streams[stream].workload);
            let (start, end) = self.dates_of(plan, workload);
            let (start, end) = (start.max(from + hours), end.min(until));
            let last = calendar.month_of(Hours(-(-end.when(end.lt(f64::INFINITY))).lowest()));
            let in_season = |month: Month| {
                (end.min(calendar.start_of(month + 1)) - start.max(calendar.start_of(month))).max(0.0)
                    * plan.workloads[workload].season[month.position() % 12]
            };
            now += load[stream] * value;
            ahead += self.level_before_season(plan, stream)
                * value
                * self.month.until(last + 1).map(in_season).sum::<Lanes>();
        }
        now.over_or_zero(now * hours + ahead)
    }

    /// When a workload starts and ends: as it did where that is past, and otherwise as the scenario expects. One that
    /// is overdue is taken to start now, or to end in a month.
    pub fn dates_of(&self, plan: &Plan, workload: usize) -> (Lanes, Lanes) {
        let ((from, until), now) = (self.paths.live[workload], plan.calendar.start_of(self.month));
        if self.paths.is_recorded()
            || (!plan.workloads[workload].has_dates()
                && plan.inputs.is_zero(plan.workloads[workload].delay_days))
        {
            return (from, until);
        }
        let (planned_from, planned_until, delay) = plan.dates_of(&plan.workloads[workload], 0.5);
        let start = from.le(now).pick(from, (planned_from + delay).max(now));
        let end = match plan.workloads[workload].days {
            Some(_) => start + (planned_until - planned_from),
            None => (planned_until + delay).into(),
        };
        (start, until.le(now).pick(until, end.gt(now).pick(end, now + Hours(HOURS_PER_MEAN_MONTH))))
    }
}
