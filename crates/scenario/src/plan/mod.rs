//! The scenario resolved once: immutable, indexed, and unable to be wrong.
//!
//! Named things are held in order of name, so the order of a file's entries changes nothing.

pub mod api;
mod check;
pub mod credit;
mod curve;
pub mod effort;
mod input;
mod ladder;
mod market;
mod overrides;
mod profile;
mod resolver;
mod resource;
pub mod revenue;
mod shapes;
mod shift;
mod start;
mod strategy;
mod throughput;
mod week;
mod workload;

use std::{path::Path, sync::Arc};

pub use check::Check;
pub use credit::Credit;
use effort::Approximation;
pub use input::{Draw, InputId, Inputs, Randomness, WALK_COMPONENTS, Walk};
pub use ladder::{Caution, Ladder};
pub use market::{Market, read_gpu_list, read_per_gpu};
pub use overrides::StressScenario;
pub use resolver::Resolver;
pub use resource::{CountedTokens, Form, Limit, Porting, Resource, Resources, read_resource_list};
pub use shapes::{AxisEdit, Measured, Position};
pub use shift::{Occurrence, Revision, Shift};
pub use strategy::{BASELINE, Line, Margin, Origin, Purchase, Strategy};
pub use throughput::{Benchmark, Fleet, FleetPart, Product, ThroughputErrors, Trust};
pub use week::{Load, Variant, Week};
pub use workload::{Moment, Stream, Streams, WhenFull, Workload};

use gpuhedge_base::{
    cancel::Cancellation, error::Result, math::Hours, progress::ProgressMeter, units::Currency,
};

use crate::{
    calendar::{Calendar, DAY, Hour},
    file,
    file::{Assumption, Override, TimePoint, Typed, WhatIf, toml_text},
    index::{By, Id, Month, OfferId, ResourceId, StreamId},
    instrument::{Charge, Offer},
};

/// The version of the scenario and `summary.json` formats.
pub const FORMAT: u32 = 1;
/// There are this many randomized quasi-Monte Carlo replicates, whose spread gives the standard errors.
pub const REPLICATES: usize = 32;

#[derive(Debug, Clone)]
pub struct Plan {
    pub name: String,
    pub calendar: Calendar,
    pub paths: usize,
    pub approximation: Approximation,
    /// Whether its paths take so long that its studies use fewer.
    pub is_heavy: bool,
    /// Whether the correction for whole replicas is made on a few of each month's hours.
    pub samples_replicas: bool,
    pub seed: u64,
    pub currency: Currency,
    pub cost_of_capital: f64,
    /// What money in each month is worth today, for as long as a contract can run.
    pub discount: By<Month, f64>,
    pub inputs: Inputs,
    pub market: Market,
    pub resources: By<ResourceId, Resource>,
    pub credits: Vec<Credit>,
    pub workloads: Vec<Workload>,
    /// What is placed: each workload, or its prefill and its decode.
    pub streams: By<StreamId, Stream>,
    pub week: Arc<Week>,
    /// A week of one level hour, in which a purchase is sized.
    pub level_week: Arc<Week>,
    /// Parts of that week, which the months take in turn. Empty where every month places all of it.
    pub sampled_weeks: Vec<Arc<Week>>,
    pub shifts: Vec<Shift>,
    /// The shifts, with each one after the shift that it requires.
    pub shift_order: Vec<usize>,
    /// The serving model's constants.
    pub serving: Arc<gpuhedge_serving::Calibration>,
    pub trust: Trust,
    pub errors: Arc<ThroughputErrors>,
    /// Quotes, and then the terms of held contracts.
    pub offers: By<OfferId, Offer>,
    pub held: Vec<Purchase>,
    /// How a strategy without a ladder of its own goes on buying.
    pub later: Option<Ladder>,
    /// Nothing starts from this month on. It is the horizon, except when what was signed is run off.
    pub signs_until: Month,
    /// When owned servers that still have life are sold. It is the horizon's end, with the same exception.
    pub sells_at: Hour,
    /// The baseline comes first.
    pub strategies: Vec<Strategy>,
    pub checks: Vec<Check>,
    /// From 1 to 12, where the scenario says.
    pub fiscal_year_starts: Option<usize>,
    /// One for each workload.
    pub revenues: Vec<Option<revenue::Revenue>>,
    pub labels: Arc<file::Labels>,
    /// What was overridden in the file, apart from how it is sampled.
    pub changes: Arc<[Override]>,
    pub what_ifs: Arc<[WhatIf]>,
    pub assumptions: Arc<[Assumption]>,
    /// What reading the file found doubtful.
    pub warnings: Arc<[String]>,
    /// The scenario as TOML, with every default filled in.
    pub resolved: Arc<str>,
    /// Every rerun plays a copy of the plan, so this reaches them all.
    pub cancellation: Cancellation,
    /// Counts their effort, where someone is watching.
    pub meter: Option<Arc<ProgressMeter>>,
}

impl Plan {
    pub fn parse(text: &str, path: &Path, settings: &[Override]) -> Result<Self> {
        Self::resolve(&file::parse(text, path, settings)?, None)
    }

    /// Checks what the keys mean together. A `horizon` replaces the file's `start` and `months`.
    pub fn resolve(typed: &Typed, horizon: Option<Calendar>) -> Result<Self> {
        let Typed { root, problems, stem, as_written, warnings, settings } = typed;
        if root.whole("version").is_some_and(|version| version > FORMAT as usize) {
            let what = format!("this gpuhedge reads scenario format {FORMAT}, and the file is newer");
            problems.add(root.place_of("version"), what, "upgrade gpuhedge");
        }
        if root.lacks_names() {
            // Every mention of those names would be a false error.
            problems.finish()?;
        }
        root.assume("name", toml_text(stem));
        let calendar = horizon.unwrap_or_else(|| read_calendar(typed));
        let mut resolver = Resolver::new(root, problems, &calendar);
        shapes::read_calibration(&mut resolver);

        // Inputs that are resolved first get the best-spread Sobol dimensions.
        let market = market::read_market(&mut resolver);
        let mut resources = market::read_resources(&mut resolver, &market);
        let mut workloads = workload::read_all(&mut resolver, &resources);
        let (shifts, shift_order) = shift::read_all(&mut resolver, &mut workloads, &mut resources);
        market::check_correlations(&resolver, &market, &workloads);
        let streams = workload::streams(&workloads);
        let (offers, held) = strategy::read_offers(&mut resolver, &resources, &streams);
        let later = ladder::read_later(&mut resolver, &offers, &streams);
        let strategies = strategy::read_all(&mut resolver, &offers, &resources, &streams);
        let credits = credit::read_all(&mut resolver, &resources);
        let checks = check::read_all(&resolver, &strategies);
        shapes::estimate_all(&resolver, &mut workloads, &resources);
        start::settle(&resolver, (&mut workloads, &streams), &mut resources, (&offers, &held));
        let trust = Trust::read(&mut resolver, (&workloads, &resources), as_written.as_deref());
        let revenues = revenue::read_all(&mut resolver, &workloads);
        let labels = Arc::new(file::Labels::read(root, problems));
        problems.finish()?;

        let cost_of_capital = root.number("cost_of_capital").unwrap_or(0.0);
        let Resolver { inputs, serving, .. } = resolver;
        let mut plan = Self {
            approximation: Approximation::None,
            is_heavy: false,
            samples_replicas: false,
            sampled_weeks: Vec::new(),
            meter: None,
            fiscal_year_starts: root.whole("fiscal_year_starts"),
            revenues,
            labels,
            changes: settings
                .iter()
                .filter(|set| !["paths", "seed"].contains(&set.target()))
                .cloned()
                .collect(),
            what_ifs: WhatIf::all(root).into(),
            name: root.text("name").unwrap_or(stem).into(),
            paths: root.whole("paths").unwrap_or(1),
            seed: root.whole("seed").unwrap_or(1) as u64,
            currency: Currency(root.text("currency").unwrap_or_default().into()),
            cost_of_capital,
            discount: discount(cost_of_capital, &calendar),
            week: Arc::new(Week::of_profiles(&workloads, &inputs)),
            level_week: Arc::new(Week::level(&workloads)),
            assumptions: Arc::default(),
            warnings: warnings.as_slice().into(),
            resolved: Arc::default(),
            cancellation: Cancellation::default(),
            signs_until: Month::at(calendar.months()),
            sells_at: calendar.end(),
            calendar,
            later,
            inputs,
            market,
            resources,
            credits,
            workloads,
            streams,
            shifts,
            shift_order,
            serving,
            trust,
            errors: Arc::default(),
            offers,
            held,
            strategies,
            checks,
        };
        plan.errors = Arc::new(ThroughputErrors::of(&plan));
        plan.value_contract_only_gpus();
        plan.economize(!root.has("paths"));
        if plan.approximation == Approximation::Shortened {
            root.rules_out("paths");
            root.assume("paths", plan.paths.to_string());
        }
        Ok(Self { assumptions: root.assumptions().into(), resolved: root.resolved().into(), ..plan })
    }

    /// Tells whoever is watching that a stage has begun.
    pub fn enter(&self, stage: &str) {
        self.meter.iter().for_each(|meter| meter.enter(stage));
    }

    #[inline]
    pub fn months(&self) -> usize {
        self.calendar.months()
    }

    /// The first month after the horizon.
    #[inline]
    pub fn horizon(&self) -> Month {
        Month::at(self.months())
    }

    #[inline]
    pub fn each_month(&self) -> impl DoubleEndedIterator<Item = Month> + ExactSizeIterator + Clone + use<> {
        (0..self.months()).map(Month::at)
    }

    /// A workload's first stream. Prefill and decode have the same level.
    #[inline]
    pub fn stream_of(&self, workload: usize) -> StreamId {
        self.streams.find(|stream| stream.workload == workload).unwrap_or_default()
    }

    #[inline]
    pub fn workload_of(&self, stream: StreamId) -> &Workload {
        &self.workloads[self.streams[stream].workload]
    }

    #[inline]
    pub fn is_queued(&self, stream: StreamId) -> bool {
        self.workload_of(stream).is_queued()
    }

    /// The workload and the queue of some streams that can be placed from one load-duration curve.
    #[inline(always)]
    pub fn has_one_load_curve(&self, component: Streams) -> Option<(StreamId, Option<StreamId>)> {
        let workload = |stream: StreamId| self.workload_of(stream);
        if component
            .iter()
            .map(workload)
            .any(|workload| workload.burst_cap.is_some() && workload.when_full != WhenFull::Drop)
        {
            return None;
        }
        let mut streams = component.iter();
        match (streams.next()?, streams.next(), streams.next()) {
            // A queue's week is flat, so alone it is like any other workload.
            (only, None, _) => Some((only, None)),
            (first, Some(second), None) => match (self.is_queued(first), self.is_queued(second)) {
                (false, true) => Some((first, Some(second))),
                (true, false) => Some((second, Some(first))),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether some strategy's rent must be told apart by source.
    pub fn is_itemized(&self) -> bool {
        self.strategies.iter().any(|strategy| self.itemizes(strategy))
    }

    /// Whether a strategy's is, because some source is an API, has a limit, or draws on a balance.
    pub fn itemizes(&self, strategy: &Strategy) -> bool {
        let mut signed = self.held.iter().chain(&strategy.purchases);
        !self.credits.is_empty()
            || self.resources.iter().any(|resource| resource.api().is_some() || resource.is_limited())
            || signed.any(|purchase| self.offers[purchase.offer].agreement().is_some())
    }

    #[inline]
    pub fn has_porting(&self) -> bool {
        self.resources.iter().any(|resource| resource.porting.is_some())
    }

    /// Whether a term that ends then runs past the horizon, so that some of its risk is not simulated. Delivery that is
    /// up to a month late leaves next to nothing out, and what is owned is sold at the horizon.
    pub fn is_outlived(&self, offer: OfferId, end: Hour) -> bool {
        let late = (self.usual_delay(offer) - DAY * 31.0).max(Hours::ZERO);
        self.offers[offer].ownership().is_none() && end + late > self.calendar.end()
    }

    pub fn has_owned(&self) -> bool {
        self.offers.iter().any(|offer| offer.ownership().is_some())
    }

    /// Whether some work runs in whole replicas.
    #[inline]
    pub fn has_replicas(&self) -> bool {
        self.workloads.iter().any(Workload::has_replicas)
    }

    /// When a workload starts and has ended before any delay, and that delay, at one quantile of their ranges.
    pub fn dates_of(&self, workload: &Workload, quantile: f64) -> (Hour, Hour, Hours) {
        let count = |id: InputId| self.inputs[id].distribution.quantile(quantile).round();
        let at = |moment| match moment {
            Moment::At(hour) => hour,
            Moment::InMonth(month) => self.calendar.start_of(Month::at(count(month) as usize)),
        };
        let from = workload.from.map_or(Hours::ZERO, at);
        let until = workload.until.map(at).or(workload.days.map(|days| from + DAY * count(days)));
        (from, until.unwrap_or(Hours::NEVER), DAY * count(workload.delay_days))
    }

    /// What an hour of a unit of an offer costs, as the level amount that is worth as much as all its bills.
    pub fn hourly_cost(&self, offer: &Offer) -> Charge {
        offer.hourly_cost(&self.calendar, &self.discount)
    }

    /// That cost at today's quote.
    pub fn levelized_rate(&self, offer: &Offer) -> f64 {
        self.hourly_cost(offer).at(offer.rate).0
    }

    /// How late an offer is delivered on the median path.
    pub fn usual_delay(&self, offer: OfferId) -> Hours {
        DAY * self.inputs.median(self.offers[offer].delivery.delay_days).round()
    }

    /// Whether everything that an offer holds exists without a shift's release.
    pub fn is_released(&self, offer: &Offer) -> bool {
        offer.capacity().held().iter().all(|&gpu| !self.resources[gpu].unreleased)
    }

    /// Whether every path is the same.
    pub fn is_certain(&self) -> bool {
        self.is_certain_but_for(|_| false)
    }

    /// Whether it is, apart from ranges in offers and strategies. Adding one of those must not change how others are played.
    pub fn is_world_certain(&self) -> bool {
        self.is_certain_but_for(input::is_optional)
    }

    fn is_certain_but_for(&self, is_left_out: fn(&str) -> bool) -> bool {
        self.inputs.randomness().iter().all(|&randomness| match randomness {
            Randomness::Range(id) => {
                self.inputs[id].distribution.is_fixed() || is_left_out(&self.inputs[id].key)
            }
            Randomness::Noise(deviation) => self.inputs.is_zero(deviation),
            Randomness::Shift(shift) => self.shifts[shift].is_settled(&self.inputs),
        })
    }
}

fn discount(cost_of_capital: f64, calendar: &Calendar) -> By<Month, f64> {
    let yearly = libm::log1p(cost_of_capital);
    (0..calendar.months() + 2 * gpuhedge_base::limits::MONTHS)
        .map(|month| libm::exp(-yearly * month as f64 / 12.0))
        .collect()
}

fn read_calendar(Typed { root, problems, .. }: &Typed) -> Calendar {
    let origin = match root.point("start") {
        Some(TimePoint::Time(time)) if time == time.first_of_month().start_of_day() => Some(time),
        Some(point) => {
            let like = if let TimePoint::Time(time) = point {
                time.strftime("%Y-%m").to_string()
            } else {
                "2027-01".into()
            };
            let what = "`start` must be the first day of a month";
            problems.add(root.place_of("start"), what, format!("write start = {like}-01"));
            None
        }
        None => None,
    };
    // Stand-ins let the rest of the file be checked without finding fault with its dates.
    let origin = origin.unwrap_or(jiff::civil::date(2020, 1, 1).into());
    Calendar::new(origin, root.whole("months").unwrap_or(gpuhedge_base::limits::MONTHS))
}
