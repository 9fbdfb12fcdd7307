//! A block of paths, and the periods of constant load and prices that it is played in.

use std::{ops::Range, sync::Arc};

use gpuhedge_base::math::{Hours, LANES, Lanes, Mask, vectorized};
use gpuhedge_scenario::{
    calendar::{HOURS_PER_WEEK, Hour},
    index::{By, Month, OfferId, ResourceId, StreamId},
    plan::{CountedTokens, Limit, Plan, Resource, Resources, Stream, Week, Workload},
};

use super::draws::Drawn;

const MINUTES_PER_DAY: f64 = 1440.0;

/// Real demand: each workload's work an hour, at even steps from the start of the horizon.
#[derive(Debug)]
pub struct Record {
    pub step_hours: f64,
    pub loads: Vec<Vec<f64>>,
}

impl Record {
    /// The steps between two moments; at least one.
    pub(super) fn steps(&self, start: Hour, end: Hour) -> Range<usize> {
        let (step, count) = (|hour: Hour| (hour.0 / self.step_hours).round() as usize, self.loads[0].len());
        let first = step(start).min(count - 1);
        first..step(end).clamp(first + 1, count)
    }
}

#[derive(Debug, Clone)]
pub struct Paths {
    pub drawn: Drawn,
    pub months: By<Month, Sampled>,
    /// The month in which each shift starts; infinite where it does not happen.
    pub shift_starts: Vec<Lanes>,
    /// Today's true throughput over what is believed, by stream and GPU.
    pub surprise: By<StreamId, By<ResourceId, Lanes>>,
    /// When each workload starts, and when it has ended.
    pub live: Vec<(Lanes, Lanes)>,
    pub(super) record: Option<Arc<Record>>,
}

/// One month of a block of paths.
#[derive(Debug, Clone)]
pub struct Sampled {
    pub work: By<StreamId, Work>,
    pub prices: By<ResourceId, Price>,
    /// For each offer, where its provider has failed. Empty if none can.
    pub failed: By<OfferId, Mask>,
    /// Whether on some path a shift of prices or supply holds and will pass.
    pub is_passing: bool,
    /// Whether on some path the month is not one period.
    pub is_cut: bool,
    /// Each stream's level where it is live at some time in the month.
    pub load: By<StreamId, Lanes>,
    pub(super) week: Arc<Week>,
    pub(super) offset: f64,
}

/// One stream in one month.
#[derive(Debug, Clone)]
pub struct Work {
    /// The mean work an hour, while it is live.
    pub level: Lanes,
    /// All of the month's work.
    pub volume: Lanes,
    /// Input plus output tokens for each output token.
    pub total_tokens: Lanes,
    /// The row of its workload's shapes.
    pub shape: [u16; LANES],
    /// The work that an hour of a unit does, by resource; zero where it cannot run.
    pub speed: By<ResourceId, Lanes>,
    /// The reverse of that, and zero too where it cannot run. Dividing is slow, so it is done once.
    pub units: By<ResourceId, Lanes>,
    /// The size of the replica that reaches that speed, by GPU; zero where loads are continuous. Empty if they are on all.
    pub replica: By<ResourceId, Lanes>,
    /// What its work cost on each GPU `switch_months` ago, on demand and on spot. Empty without a lag.
    remembered: By<ResourceId, [Lanes; 2]>,
    /// Where it may not be rented on each resource yet, since it is still where it started. Empty without `starts_on`.
    barred: By<ResourceId, Mask>,
}

/// One resource in one month.
#[derive(Debug, Clone)]
pub struct Price {
    /// Its prices over today's.
    pub index: Lanes,
    pub on_demand: Lanes,
    pub supply: Lanes,
    pub spot: Lanes,
    pub spot_supply: Lanes,
    pub exists: Mask,
    /// Where the strategy in hand has not finished porting to it.
    pub unported: Mask,
    /// Its on-demand and spot supply for those who have.
    supply_once_ported: Option<Box<[Lanes; 2]>>,
}

impl Default for Price {
    /// Of a resource that exists.
    fn default() -> Self {
        let [index, on_demand, supply, spot, spot_supply] = [Lanes::ZERO; 5];
        Self {
            index,
            on_demand,
            supply,
            spot,
            spot_supply,
            exists: Mask::ALL,
            unported: Mask::NONE,
            supply_once_ported: None,
        }
    }
}

impl Price {
    /// Notes the supply that was just drawn, and shuts it to a buyer who has not ported.
    pub(super) fn await_porting(&mut self) {
        **self.supply_once_ported.get_or_insert_default() = [self.supply, self.spot_supply];
        self.set_ported(Mask::NONE);
    }

    pub fn set_ported(&mut self, paths: Mask) {
        if let Some(supplies) = &self.supply_once_ported {
            ([self.supply, self.spot_supply], self.unported) =
                (supplies.map(|supply| supply.when(paths)), !paths);
        }
    }
}

/// A month, or the part of one between two dates: what placement needs, whether sampled or real.
#[derive(Clone, Copy)]
pub struct Period<'a> {
    /// Each stream's mean work an hour; zero where it is not live.
    pub load: &'a By<StreamId, Lanes>,
    pub week: &'a Week,
    /// From 0 to 1, where a systematic sample of the week's hours begins. It differs by month and by block of paths.
    pub offset: f64,
    pub work: &'a By<StreamId, Work>,
    pub prices: &'a By<ResourceId, Price>,
    pub drawn: &'a Drawn,
    /// False in a projection over months, by which time rented work has moved to its cheapest source.
    pub lags: bool,
}

/// Room for the loads of a part of a month.
#[derive(Default)]
pub struct PeriodLoads {
    load: By<StreamId, Lanes>,
    week: Option<Week>,
}

impl Work {
    /// Keeps it where it started on some paths, unless it can no longer be rented there.
    fn stay_on(&mut self, start: Resources, prices: &By<ResourceId, Price>, paths: Mask) {
        self.barred.clear();
        if !paths.any() {
            return;
        }
        let can_stay = |at: ResourceId| self.speed[at].gt(0.0) & prices[at].supply.gt(0.0);
        let stays = paths & start.iter().fold(Mask::NONE, |any, at| any | can_stay(at));
        for (resource, then) in self.remembered.entries_mut() {
            let barred = if start.has(resource) { Mask::NONE } else { stays };
            *then = then.map(|cost| barred.pick(f64::INFINITY, cost));
            self.barred.push(barred);
        }
    }

    /// What its work costs on one GPU on demand; infinite where it cannot be rented.
    #[inline(always)]
    pub fn on_demand_cost(&self, gpu: ResourceId, price: &Price) -> Lanes {
        (self.units[gpu].gt(0.0) & price.exists).pick(price.on_demand * self.units[gpu], f64::INFINITY)
    }

    /// The work that a spot GPU-hour does, net of what interruptions lose.
    #[inline(always)]
    pub fn spot_speed(&self, gpu: ResourceId, entry: &Resource, workload: &Workload, drawn: &Drawn) -> Lanes {
        let Some(spot) = entry.spot.filter(|_| workload.interruptible) else { return Lanes::ZERO };
        let lost = drawn[spot.interruptions_per_day] * drawn[workload.restart_minutes] / MINUTES_PER_DAY;
        self.speed[gpu] * (1.0 - lost).max(0.0)
    }
}

impl Period<'_> {
    /// The lowest on-demand cost of a stream's work on what anyone can rent. If nothing can be rented, it is the lowest
    /// list price, and zero where nothing can run the work.
    #[inline(always)]
    pub fn cheapest(&self, plan: &Plan, stream: StreamId) -> Lanes {
        let (mut rented, mut listed) = (Lanes::INFINITY, Lanes::INFINITY);
        for (gpu, price) in self.prices.entries() {
            let cost = self.work[stream].on_demand_cost(gpu, price);
            listed = listed.min(cost);
            if plan.resources[gpu].porting.is_none() {
                rented = price.supply.gt(0.0).pick(rented.min(cost), rented);
            }
        }
        rented.lt(f64::INFINITY).pick(rented, listed.when(listed.lt(f64::INFINITY)))
    }

    /// What a stream's work cost on a resource `switch_months` ago, on demand and on spot. `None` without a lag.
    #[inline(always)]
    pub fn remembered(&self, stream: StreamId, resource: ResourceId) -> Option<&[Lanes; 2]> {
        self.work[stream].remembered.get(resource).filter(|_| self.lags)
    }

    #[inline(always)]
    pub fn has_lag(&self, stream: StreamId) -> bool {
        self.lags && !self.work[stream].remembered.is_empty()
    }

    /// Where a stream may be rented on a resource, as far as `starts_on` goes.
    #[inline(always)]
    pub fn has_moved_to(&self, stream: StreamId, resource: ResourceId) -> Mask {
        match self.work[stream].barred.get(resource) {
            Some(&barred) if self.lags => !barred,
            _ => Mask::ALL,
        }
    }

    /// A limit in GPUs, or in millions of tokens an hour.
    pub fn most(&self, limit: &Limit) -> Lanes {
        self.drawn[limit.most] * if limit.tokens.is_some() { 60.0 / 1e6 } else { 1.0 }
    }

    /// How much of a limit a stream takes with one unit of the resource.
    pub fn takes_of(&self, plan: &Plan, (resource, limit): (ResourceId, &Limit), stream: StreamId) -> Lanes {
        let Some(CountedTokens { uncached, cached, output }) = limit.tokens else { return Lanes::ONE };
        let (work, shapes) = (&self.work[stream], &plan.workload_of(stream).shapes);
        let share = Lanes::from_fn(|lane| shapes.row(work.shape[lane].into()).cached);
        let input =
            (work.total_tokens - 1.0) * ((1.0 - share) * f64::from(uncached) + share * f64::from(cached));
        (work.speed[resource] * (input + f64::from(output))).when(work.speed[resource].gt(0.0))
    }
}

impl Paths {
    pub(super) fn new(plan: &Plan, record: Option<&Arc<Record>>) -> Self {
        let work = |stream: &Stream| {
            let lags = !plan.inputs.is_zero(plan.workloads[stream.workload].switch_months);
            Work {
                level: Lanes::ZERO,
                volume: Lanes::ZERO,
                total_tokens: Lanes::ZERO,
                shape: [0; LANES],
                speed: By::filled(Lanes::ZERO, plan.resources.len()),
                units: By::filled(Lanes::ZERO, plan.resources.len()),
                replica: By::default(),
                remembered: By::filled([Lanes::ZERO; 2], if lags { plan.resources.len() } else { 0 }),
                barred: By::default(),
            }
        };
        let month = Sampled {
            work: plan.streams.iter().map(work).collect(),
            prices: By::filled(Price::default(), plan.resources.len()),
            failed: By::default(),
            is_passing: false,
            is_cut: false,
            load: By::filled(Lanes::ZERO, plan.streams.len()),
            week: plan.week.clone(),
            offset: 0.5,
        };
        Self {
            drawn: Drawn::new(plan),
            months: By::filled(month, plan.months()),
            shift_starts: Vec::new(),
            surprise: By::filled(By::filled(Lanes::ONE, plan.resources.len()), plan.streams.len()),
            live: vec![(Lanes::ZERO, Lanes::INFINITY); plan.workloads.len()],
            record: record.cloned(),
        }
    }

    /// How far a shift has phased in, in a month in which it holds. It is zero in any other.
    #[inline(always)]
    pub fn phased(&self, plan: &Plan, shift: usize, month: Month) -> Lanes {
        let (start, shift, month) = (self.shift_starts[shift], &plan.shifts[shift], month.as_f64());
        let mut holds = start.le(month);
        if let Some(lasts) = shift.lasts {
            holds = holds & (start + self.drawn[lasts]).gt(month);
        }
        match shift.over {
            Some(over) => ((month + 1.0 - start) / self.drawn[over].max(1.0)).min(1.0).when(holds),
            None => Lanes::ONE.when(holds),
        }
    }

    pub fn is_recorded(&self) -> bool {
        self.record.is_some()
    }

    /// A whole month, with each stream that is live at some time in it.
    #[inline(always)]
    pub fn whole(&self, month: Month) -> Period<'_> {
        let Sampled { load, week, offset, work, prices, .. } = &self.months[month];
        Period { load, week, offset: *offset, work, prices, drawn: &self.drawn, lags: true }
    }

    /// The part of a month from `start` to `end`, inside which no workload starts or ends.
    pub fn part<'a>(
        &'a self,
        plan: &Plan,
        month: Month,
        (start, end): (Lanes, Lanes),
        room: &'a mut PeriodLoads,
    ) -> Period<'a> {
        let Some(record) = &self.record else { return self.live_at(plan, month, start, room) };
        // Every lane replays the same record on the same dates.
        let (week, means) =
            Week::of_record(&plan.workloads, &record.loads, record.steps(Hours(start[0]), Hours(end[0])));
        room.load = plan.streams.iter().map(|stream| means[stream.workload].into()).collect();
        Period { load: &room.load, week: room.week.insert(week), ..self.whole(month) }
    }

    /// A whole month, with only the streams that are live at one moment.
    pub fn live_at<'a>(
        &'a self,
        plan: &Plan,
        month: Month,
        moment: Lanes,
        room: &'a mut PeriodLoads,
    ) -> Period<'a> {
        let load = |(stream, work): (&Stream, &Work)| {
            let (from, until) = self.live[stream.workload];
            work.level.when(from.le(moment) & until.gt(moment))
        };
        room.load.clear();
        room.load.extend(plan.streams.iter().zip(&self.months[month].work).map(load));
        Period { load: &room.load, ..self.whole(month) }
    }

    /// The first moment after `now` at which a workload starts or ends, or a record's queues are settled.
    pub fn next_cut(&self, plan: &Plan, now: Lanes) -> Lanes {
        let week = HOURS_PER_WEEK as f64;
        let settles = self.record.is_some() && plan.workloads.iter().any(Workload::is_queued);
        let first = if settles { (now / week).floor() * week + week } else { Lanes::INFINITY };
        let moments = self.live.iter().flat_map(|&(from, until)| [from, until]);
        moments.fold(first, |next, moment| moment.gt(now).pick(next.min(moment), next))
    }

    /// Fills in what each source cost `switch_months` ago. Before month 0, things were as they are believed to be today.
    #[inline(always)]
    pub(super) fn remember_costs(&mut self, plan: &Plan) {
        for stream in plan.streams.ids() {
            if !self.months[Month::TODAY].work[stream].remembered.is_empty() {
                plan.each_month().for_each(|month| self.remember(plan, month, stream));
            }
        }
    }

    fn remember(&mut self, plan: &Plan, month: Month, stream: StreamId) {
        let (workload, months, drawn) = (plan.workload_of(stream), &mut self.months, &self.drawn);
        vectorized! {
            let (lag, mut left) = (drawn[workload.switch_months], Mask::ALL);
            let is_before_today = lag.gt(month.as_f64());
            while let Some(lane) = left.lanes().next() {
                let (then, paths) = (month.before(lag[lane] as usize), lag.equals(lag[lane]));
                for (gpu, entry) in plan.resources.entries() {
                    let (work, price) = (&months[then].work[stream], &months[then].prices[gpu]);
                    let (unseen, mut costs) = (is_before_today.pick(self.surprise[stream][gpu], 1.0), [work.on_demand_cost(gpu, price), Lanes::INFINITY]);
                    if entry.spot.is_some() {
                        let speed = work.spot_speed(gpu, entry, workload, drawn);
                        costs[1] = (speed.gt(0.0) & price.exists).pick(price.spot / speed, f64::INFINITY);
                    }
                    let [on_demand, spot] = &mut months[month].work[stream].remembered[gpu];
                    (*on_demand, *spot) = (paths.pick(costs[0] * unseen, *on_demand), paths.pick(costs[1] * unseen, *spot));
                }
                left = left & !paths;
            }
            if let Some(start) = workload.starts_on {
                let Sampled { work, prices, .. } = &mut months[month];
                work[stream].stay_on(start, prices, is_before_today);
            }
        }
    }
}
