//! Demand, shifts and the market → a block of paths, month by month. It knows nothing of strategies.

pub mod assumed;
mod batch;
mod draws;
mod effects;
mod moves;
mod normals;
mod paths;
mod regime;
mod shifted;
mod trends;
mod truth;
mod walk;

use std::sync::Arc;

pub use batch::{Batches, PathNumbers, in_sequence};
pub use draws::Drawn;
pub use effects::Belief;
pub use gpuhedge_scenario::plan::REPLICATES;
pub use normals::Normals;
pub use paths::{Paths, Period, PeriodLoads, Price, Record, Sampled, Work};
pub(crate) use regime::{price_factor, supply_factor};

use gpuhedge_base::{
    error::{Error, Result},
    math::{LANES, Lanes, one_by_one, vectorized},
};
use gpuhedge_scenario::{
    calendar::DAY,
    index::{Id, Month, ResourceId},
    plan::{Moment, Plan, Week, Workload},
};

use draws::Draws;
use regime::Regime;
use trends::Trends;

/// Fills blocks of paths, reusing its memory from one to the next.
pub struct Sampler<'a> {
    plan: &'a Plan,
    draws: Draws,
    regime: Regime,
    trends: Trends,
    apis: Vec<ResourceId>,
    /// For each workload, whether it runs through the whole horizon on every path of the block.
    is_always_live: Vec<bool>,
    pub paths: Paths,
    /// Whether every path is the same.
    pub is_certain: bool,
}

impl<'a> Sampler<'a> {
    /// With a `record`, demand is what was recorded and everything else is still sampled.
    pub fn new(plan: &'a Plan, record: Option<&Arc<Record>>) -> Self {
        Self {
            plan,
            draws: Draws::new(plan.seed),
            regime: Regime::new(plan),
            trends: Trends::new(plan),
            apis: plan.resources.apis().map(|(api, _)| api).collect(),
            is_always_live: Vec::new(),
            paths: Paths::new(plan, record),
            is_certain: plan.is_certain(),
        }
    }

    /// Samples the block that begins at path `first`, which is a multiple of the block's size.
    pub fn sample(&mut self, first: usize) -> Result<()> {
        self.sample_paths(first, in_sequence(first))
    }

    /// Samples some paths of a batch in place of that block.
    pub fn sample_paths(&mut self, first: usize, numbers: PathNumbers) -> Result<()> {
        let plan = self.plan;
        self.draws.move_to(numbers);
        self.paths.drawn.draw(plan, &self.draws);
        self.regime.truth.draw(plan, &self.draws, &self.paths.drawn);
        for (stream, surprises) in self.paths.surprise.entries_mut() {
            for (gpu, surprise) in surprises.entries_mut() {
                *surprise = self.regime.truth.surprise(plan, &self.paths.drawn, stream, gpu);
            }
        }
        self.trends.sample(plan, &self.draws, &self.paths.drawn);
        for (workload, live) in plan.workloads.iter().zip(&mut self.paths.live) {
            *live = live_between(plan, workload, &self.paths.drawn, self.paths.record.is_some());
        }
        let is_always =
            |(from, until): &(Lanes, Lanes)| !(from.gt(0.0) | until.lt(plan.calendar.end())).any();
        self.is_always_live.clear();
        self.is_always_live.extend(self.paths.live.iter().map(is_always));
        // Each block starts its turns at another sample, so that no month is tied to one.
        let weeks = plan.sampled_weeks.iter().cycle().skip(first / LANES % plan.sampled_weeks.len().max(1));
        for (month, week) in self.paths.months.iter_mut().zip(weeks) {
            month.week = week.clone();
        }
        for (turn, month) in (first / LANES..).zip(&mut self.paths.months) {
            // Multiples of the golden ratio are evenly spread however many are taken.
            month.offset = f64::from((turn as u32).wrapping_mul(0x9e37_79b9)) / 4_294_967_296.0;
        }
        vectorized! {
            self.regime.begin(plan, &self.draws, &self.paths.drawn);
            self.paths.shift_starts.clone_from(&self.regime.starts);
            for month in plan.each_month() {
                self.regime.advance(plan, &self.paths.drawn, month);
                self.fill_prices(month);
                self.fill_work(month);
                self.check_served(month)?;
            }
            self.paths.remember_costs(plan);
            Ok(())
        }
    }

    #[inline(always)]
    fn fill_prices(&mut self, index: Month) {
        let (plan, drawn, month) = (self.plan, &self.paths.drawn, &mut self.paths.months[index]);
        month.is_passing = self.regime.is_passing;
        if !self.regime.failed.is_empty() {
            month.failed.clone_from(&self.regime.failed);
        }
        let (trends, drawn) = (self.trends.prices_in(index), drawn.all());
        for (((gpu, price), shifted), trend) in
            plan.resources.iter().zip(&mut month.prices).zip(&self.regime.gpus).zip(trends)
        {
            price.index = *trend * shifted.price;
            price.on_demand = drawn[gpu.on_demand.index()] * price.index;
            price.supply = shifted.supply;
            if gpu.unreleased {
                price.exists = shifted.exists;
            }
            if let Some(spot) = gpu.spot {
                (price.spot, price.spot_supply) =
                    (drawn[spot.price.index()] * price.index, shifted.spot_supply);
            }
            if gpu.porting.is_some() {
                price.await_porting();
            }
        }
    }

    #[inline(always)]
    fn fill_work(&mut self, index: Month) {
        let (plan, Paths { drawn, months, live, record, .. }) = (self.plan, &mut self.paths);
        let (month, start, end) =
            (&mut months[index], plan.calendar.start_of(index), plan.calendar.end_of(index));
        let recorded = record.as_ref().map(|record| {
            let (week, means) = Week::of_record(&plan.workloads, &record.loads, record.steps(start, end));
            month.week = Arc::new(week);
            means
        });
        month.is_cut = record.is_some() && plan.workloads.iter().any(|workload| workload.is_queued());
        for ((at, stream), work) in plan.streams.entries().zip(&mut month.work) {
            let (workload, shifted) = (&plan.workloads[stream.workload], &self.regime.streams[at]);
            work.level = match &recorded {
                Some(means) => means[stream.workload].into(),
                None => {
                    let today =
                        drawn[workload.level.0] * (workload.level.1 * workload.season[index.position() % 12]);
                    today * self.trends.demand[stream.workload][index.position()] * shifted.demand
                }
            };

            work.total_tokens = shifted.total_tokens;
            work.shape = shifted.shape;
            if !shifted.replica.is_empty() {
                work.replica.clone_from(&shifted.replica);
            }
            let speeds =
                work.speed.iter_mut().zip(&mut work.units).zip(shifted.speed.iter().zip(&shifted.units));
            if let Some(&gain) = self.trends.software[stream.workload].get(index.position()) {
                let loss = 1.0 / gain;
                for ((speed, units), shifted) in speeds.map(one_by_one) {
                    (*speed, *units) = (*shifted.0 * gain, *shifted.1 * loss);
                }
            } else {
                for ((speed, units), shifted) in speeds.map(one_by_one) {
                    *speed = *shifted.0;
                    *units = *shifted.1;
                }
            }
            // Better software is the provider's gain, and reaches an API's buyer only through its prices.
            for &api in &self.apis {
                (work.speed[api], work.units[api]) = (shifted.speed[api], shifted.units[api]);
            }
        }
        if recorded.is_none() && !self.regime.moves.is_empty() {
            let live_share = |workload: usize| {
                (live[workload].1.min(end) - live[workload].0.max(start)).max(0.0) / (end - start)
            };
            self.regime.moves.apply(plan, month, live_share);
        }
        for ((at, stream), work) in plan.streams.entries().zip(&mut month.work) {
            if self.is_always_live[stream.workload] {
                work.volume = work.level * (end - start);
                month.load[at] = work.level;
            } else {
                let (from, until) = live[stream.workload];
                let (from, until) = (from.max(start), until.min(end));
                month.is_cut |= (until.gt(from) & (from.gt(start) | until.lt(end))).any();
                work.volume = work.level * (until - from).max(0.0);
                month.load[at] = work.level.when(until.gt(from));
            }
            if !work.replica.is_empty() && plan.workloads[stream.workload].shapes.may_split() {
                effects::fit_replicas_to_load(plan, stream, work);
            }
        }
    }

    /// Work that no GPU can do has no price, not even as shortfall, so no number would be honest.
    #[inline(always)]
    fn check_served(&self, index: Month) -> Result<()> {
        for (at, stranded) in &self.regime.stranded {
            if let Some(lane) = (*stranded & self.paths.months[index].work[*at].volume.gt(0.0)).lanes().next()
            {
                return Err(Error::input(self.regime.explain_stranded(self.plan, *at, lane, index)));
            }
        }
        Ok(())
    }
}

/// When a workload starts and when it has ended. A record shows that by itself.
fn live_between(plan: &Plan, workload: &Workload, drawn: &Drawn, is_recorded: bool) -> (Lanes, Lanes) {
    if is_recorded {
        return (Lanes::ZERO, Lanes::INFINITY);
    }
    let at = |moment| match moment {
        Moment::At(hour) => hour.into(),
        Moment::InMonth(month) => {
            drawn[month].map(|month| plan.calendar.start_of(Month::at(month as usize)).0)
        }
    };
    let from = workload.from.map_or(Lanes::ZERO, at);
    let run_end = workload.days.map_or(Lanes::INFINITY, |days| from + drawn[days] * DAY);
    let delay = drawn[workload.delay_days] * DAY;
    (from + delay, workload.until.map_or(run_end, at) + delay)
}
