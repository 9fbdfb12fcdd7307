//! Whatever runs the engine: the main run, its checks and verdict, and the reruns that explain them.

mod asks;
mod checks;
mod crossover;
mod drivers;
mod flexibility;
mod implied_drift;
mod information;
mod losses;
mod margins;
mod rates;
mod run_off;
mod sentence;
mod shapes;
mod sign_up_to;
mod sizes;
mod stages;
mod summary;
mod timeline;
mod today;
mod verdict;
mod waiting;
mod warnings;
mod what_ifs;

use std::{borrow::Cow, sync::Arc};

use gpuhedge_base::{
    error::{Error, Result},
    math::Hours,
    units::{percent, thousands},
};
use gpuhedge_scenario::{
    file::WhatIf,
    index::Id,
    metric::Metric,
    plan::{FORMAT, Plan, Shift},
};
use gpuhedge_simulation::{
    engine::{Engine, Outcomes},
    measure::{self, CashRecorder, CashSchedule, MainResult},
    sample::{Batches, REPLICATES, Record},
};
use indexmap::IndexMap;
use rayon::prelude::*;

pub use asks::{Ask, AskKind};
pub use checks::{CheckResult, Reading, evaluate as evaluate_checks};
pub use crossover::Crossover;
pub use drivers::Cause;
pub use drivers::{Bracket, BumpedValue, Driver, Drivers, Flip, Side};
pub use drivers::{Bump, of_factors as flips};
pub use flexibility::{RightWorth, TermWorth};
pub use information::{MeasureFirst, WorthKnowing, WorthMeasuring};
pub use losses::{LossCause, Losses};
pub use margins::{with_caution, with_margins};
pub use rates::OfferRates;
pub use run_off::fill as fill_run_off;
pub use sentence::{better_size, case_in_words, listed, order_in_words, share_of_order};
pub use shapes::ShapeTable;
pub use shapes::{ShapeCell, ShapeColumn};
pub use sizes::Size;
pub use summary::{Insights, Summary};
pub use timeline::StrategyTimeline;
use timeline::TimelineRecorder;
pub use timeline::{Timeline, reference_gpus};
pub use today::{Today, in_use as today};
pub use verdict::Verdict;
pub use what_ifs::WhatIfResult;

/// The stress table and the worth of clauses use this many of the first paths.
pub const STUDY_PATHS: usize = 2048;
/// `--tolerance` gives up here, and says so.
const MOST_PATHS_FOR_TOLERANCE: usize = 1 << 23;
/// A long run kept only some of its values, so its paths are played again, this many at a time.
const REPLAYED_PATHS: usize = 1 << 15;

/// A rerun that explains the verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Study {
    /// Demand, capacity, cost and cash month by month, for `Report::months`. It also gives each strategy's
    /// `budget` and `order_work`, and each workload's cost per token.
    Months,
    /// Each shift forced on in turn, for `Report::stats_under`.
    Stress,
    /// Which assumptions could flip the verdict, for `Report::drivers`.
    Drivers,
    /// The rates at which each offer stops paying, and stops being the best: `insights.offers` in the JSON.
    Rates,
    /// What each exit and swap right is worth: `insights.rights`.
    Rights,
    /// What a shorter term is worth: `insights.terms`.
    Terms,
    /// What the paths on which the leader loses have in common: `insights.losses`.
    Losses,
    /// What it is worth to measure a GPU, or to know a range or a shift, first: `insights.worth_measuring` and its like.
    Information,
    /// What is still running at the horizon goes on to gain or lose: each strategy's `run_off`.
    RunOff,
    /// The volume from which GPUs beat an API: `insights.api_or_gpus`.
    ApiOrGpus,
    /// Each `[what_if.NAME]` of the file, for `Report::stats_if`.
    WhatIfs,
    /// The leading order from half to twice its size: `insights.sizes` and `insights.better_size`.
    Sizes,
    /// What the usual concessions from a vendor are worth: `insights.asks`.
    Asks,
}

impl Study {
    /// Every study, as the charts and `report.html` need.
    pub const ALL: &'static [Self] = &[
        Self::Months,
        Self::Stress,
        Self::Drivers,
        Self::Rates,
        Self::Rights,
        Self::Terms,
        Self::Losses,
        Self::Information,
        Self::RunOff,
        Self::ApiOrGpus,
        Self::WhatIfs,
        Self::Sizes,
        Self::Asks,
    ];
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub studies: &'a [Study],
    /// Adds paths until the verdict and the checks are this sure.
    pub tolerance: Option<f64>,
    /// Each with the plan that it gives.
    pub what_ifs: &'a [(WhatIf, Plan)],
    /// Real demand, in place of sampled demand.
    pub record: Option<&'a Arc<Record>>,
    /// Told the count of each batch of the main run's paths as it is finished.
    pub progress: Option<&'a (dyn Fn(usize) + Sync)>,
    /// For a caller that shows only the verdict and each strategy's own figures. The rates at which to walk away are
    /// then rough or missing, and so are the warnings that take reruns.
    pub is_brief: bool,
}

/// All that is known about a scenario.
pub struct Analysis {
    pub summary: Summary,
    /// As it was played, with its rights' margins.
    pub plan: Plan,
    pub outcomes: Outcomes,
    /// These two are there with `Study::Months`.
    pub cash: Option<CashSchedule>,
    pub timeline: Option<Timeline>,
    pub has_every_study: bool,
}

pub fn analyse(plan: &Plan, options: Options) -> Result<Analysis> {
    plan.meter.iter().for_each(|meter| meter.expect(stages::forecast(plan, options.studies)));
    // Margins that were chosen on a record would know its future, so a replay comes with its own.
    let plan = &if options.record.is_some() { plan.clone() } else { with_margins(plan)? };
    let has_budget =
        options.studies.contains(&Study::Months) || plan.has_revenue() || plan.fiscal_year_starts.is_some();
    let engine = Engine::new(plan).replaying(options.record).with_accounts(has_budget);
    let engine = options.progress.map_or(engine, |progress| engine.reporting(progress));
    let first_paths = if options.tolerance.is_some() {
        plan.paths.next_multiple_of(Batches::of(plan).step())
    } else {
        plan.paths
    };
    let wants = |study| options.studies.contains(&study);
    // A lone stream's months are placed several at a time. Taking them apart would move its figures' last digits.
    let is_lone = plan.streams.len() == 1 && !plan.is_itemized() && !plan.has_replicas();
    let mut recorders = (
        (wants(Study::Months) && !is_lone).then(|| (CashRecorder::new(plan), TimelineRecorder::new(plan))),
        (
            wants(Study::Losses).then(|| losses::recorder(plan)),
            wants(Study::Information).then(|| information::Draws::new(plan)),
        ),
    );
    let (mut outcomes, mut notes) = (engine.run_recording(first_paths, &mut recorders)?, Vec::new());
    let (checks, standing) = loop {
        let checks = checks::evaluate(plan, &outcomes, options.record)?;
        let standing = verdict::Standing::of(plan, &outcomes, &checks);
        match options.tolerance {
            Some(tolerance)
                if !standing.is_sure(&outcomes, tolerance)
                    || !checks::are_sure(&checks, &outcomes, tolerance) =>
            {
                if outcomes.paths >= MOST_PATHS_FOR_TOLERANCE {
                    let (paths, wanted) = (thousands(outcomes.paths), percent(tolerance));
                    notes.push(format!(
                        "{paths} paths did not reach a tolerance of {wanted}. Loosen it, or raise `paths`."
                    ));
                    break (checks, standing);
                }
                let doubled = 2 * outcomes.paths;
                engine.extend(&mut outcomes, doubled, &mut recorders)?;
            }
            _ => break (checks, standing),
        }
    };

    plan.enter(stages::ORDER);
    let order_paths = if options.is_brief { outcomes.paths.min(REPLICATES) } else { outcomes.paths };
    let mut strategies = results_with(plan, &outcomes, options.record, order_paths)?;
    only_if(!options.is_brief, || {
        sign_up_to::fill(plan, (&outcomes, options.record), &standing, &mut strategies)
    })?;
    let mut summary = Summary {
        format: FORMAT,
        name: plan.name.clone(),
        seed: plan.seed,
        paths: outcomes.paths,
        currency: plan.currency.clone(),
        start: plan.calendar.time_of(Hours::ZERO).date().to_string(),
        months: plan.months(),
        verdict: standing.verdict(plan, &outcomes, &strategies),
        passed: checks::all_pass(plan, &checks),
        warnings: [warnings::of_plan(plan), warnings::of_results(plan, &strategies, outcomes.paths)?, notes]
            .concat(),
        scrambles: measure::ReplicateErrors::of(&outcomes, &strategies),
        strategies,
        waits: plan.later.is_some(),
        waiting: waiting::describe(plan)?,
        today: Some(today::in_use(plan, options.record)?),
        implied_drift: implied_drift::of_gpus(plan)
            .into_iter()
            .map(|(gpu, drift)| (plan.resources[gpu].name.clone(), drift))
            .collect(),
        stress: IndexMap::new(),
        what_ifs: IndexMap::new(),
        checks,
        shapes: shapes::tables(plan),
        insights: None,
        assumptions: plan.assumptions.to_vec(),
        labels: (*plan.labels).clone(),
        changes: plan.changes.to_vec(),
    };
    let tuned =
        (options.record.is_none() && !options.is_brief).then(|| plan.with_best_deployments()).flatten();
    let flips = standing
        .rivals()
        .filter(|_| tuned.is_some() || wants(Study::Drivers))
        .map(|rivals| drivers::FlipSearch::new(plan, &outcomes, &summary.checks, rivals))
        .transpose()?;
    if let Some((flips, tuned)) = flips.as_ref().zip(tuned) {
        summary.warnings.extend(drivers::under_best_deployments(flips, &tuned)?);
    }
    let (paths, rivals) = (outcomes.paths.min(plan.study_paths(STUDY_PATHS)), |study| {
        standing.rivals().filter(|_| wants(study))
    });
    plan.enter(stages::STRESS);
    let (months, (features, draws)) = recorders;
    let again = (wants(Study::Months) && is_lone)
        .then(|| months_of(plan, options.record, outcomes.paths))
        .transpose()?;
    let (cash, timeline) = months.map(finish_months).or(again).unzip();
    summary.stress = only_if(wants(Study::Stress), || stress(plan, paths))?;
    plan.enter(stages::OFFERS);
    only_if(wants(Study::RunOff), || run_off::fill(plan, paths, &mut summary.strategies))?;
    if options.studies.iter().any(|study| ![Study::Months, Study::RunOff, Study::WhatIfs].contains(study)) {
        let rates = || rates::of_offers(plan, &outcomes, &summary.strategies, &standing);
        let leader = summary.strategies.get_index_of(summary.leader()).unwrap_or(0);
        let explain = |((first, second), features)| {
            losses::explain(plan, &features, (leader, if first == leader { second } else { first }))
        };
        let choices = |draws: &information::Draws| {
            draws.worth(&information::Choices::new(plan, &outcomes, &summary.checks, &draws.savings))
        };
        let worth = draws.map(information::Draws::in_order).as_ref().map(choices).unwrap_or_default();
        summary.insights = Some(Insights {
            worth_measuring: worth.measuring,
            worth_knowing: worth.knowing,
            measure_first: worth.measure_first,
            paths,
            offers: only_if(wants(Study::Rates), rates)?,
            rights: only_if(wants(Study::Rights), || flexibility::of_rights(plan, paths))?,
            api_or_gpus: only_if(wants(Study::ApiOrGpus), || crossover::of_workloads(plan, paths))?,
            terms: only_if(wants(Study::Terms), || flexibility::of_terms(plan, paths))?,
            drivers: flips
                .as_ref()
                .filter(|_| wants(Study::Drivers))
                .inspect(|_| plan.enter(stages::DRIVERS))
                .map(drivers::tornado)
                .transpose()?,
            losses: rivals(Study::Losses).zip(features).map(explain).transpose()?.flatten(),
            forced_in: forced_starts(plan),
            sizes: Vec::new(),
            better_size: None,
            asks: Vec::new(),
        });
    }
    plan.enter(stages::SIZES);
    let (sizes, better_size) = only_if(wants(Study::Sizes), || sizes::of_leader(plan, &summary))?;
    let asks = only_if(wants(Study::Asks), || asks::of_leader(plan, &summary))?;
    if let Some(insights) = &mut summary.insights {
        (insights.sizes, insights.better_size, insights.asks) = (sizes, better_size, asks);
    }
    summary.verdict.sentence = sentence::of_summary(plan, &summary);
    summary.what_ifs = what_ifs::play(plan, outcomes.paths, options.what_ifs)?;
    Ok(Analysis {
        plan: plan.clone(),
        summary,
        outcomes,
        cash,
        timeline,
        has_every_study: Study::ALL.iter().all(|&study| wants(study)),
    })
}

fn only_if<T: Default>(is_wanted: bool, study: impl FnOnce() -> Result<T>) -> Result<T> {
    if is_wanted { study() } else { Ok(T::default()) }
}

/// Some consecutive paths of a run, with every value kept.
pub struct PathBatch<'a> {
    pub numbers: std::ops::Range<usize>,
    outcomes: Cow<'a, Outcomes>,
}

impl PathBatch<'_> {
    pub fn values(&self, strategy: usize, metric: Metric) -> &[f64] {
        self.outcomes.strategies[strategy].column(metric, None).values().unwrap_or_default()
    }
}

/// Every path of a finished run, in order.
pub fn every_path<'a>(plan: &'a Plan, outcomes: &'a Outcomes) -> impl Iterator<Item = Result<PathBatch<'a>>> {
    let is_whole = outcomes.strategies[0].column(Metric::Cost, None).values().is_some();
    let size = if is_whole { outcomes.paths } else { REPLAYED_PATHS };
    (0..outcomes.paths).step_by(size).map(move |first| {
        let numbers = first..outcomes.paths.min(first + size);
        let outcomes = match is_whole {
            true => Cow::Borrowed(outcomes),
            false => Cow::Owned(Engine::new(plan).run_keeping_all(numbers.clone())?),
        };
        Ok(PathBatch { numbers, outcomes })
    })
}

/// A run month by month, where no other run has recorded that.
pub fn months_of(
    plan: &Plan,
    record: Option<&Arc<Record>>,
    paths: usize,
) -> Result<(CashSchedule, Timeline)> {
    let mut recorders = (CashRecorder::new(plan), TimelineRecorder::new(plan));
    Engine::new(plan).replaying(record).record(0..paths, &mut recorders)?;
    Ok(finish_months(recorders))
}

fn finish_months((cash, months): (CashRecorder, TimelineRecorder)) -> (CashSchedule, Timeline) {
    let cash = cash.finish();
    let timeline = timeline::finish(months, &cash);
    (cash, timeline)
}

/// Everything that is measured for each strategy, with its break-even rates and today's order.
pub fn results(
    plan: &Plan,
    outcomes: &Outcomes,
    record: Option<&Arc<Record>>,
) -> Result<IndexMap<String, measure::StrategyResult>> {
    results_with(plan, outcomes, record, outcomes.paths)
}

/// The lines of a mixed order are priced on at most `order_paths`.
fn results_with(
    plan: &Plan,
    outcomes: &Outcomes,
    record: Option<&Arc<Record>>,
    order_paths: usize,
) -> Result<IndexMap<String, measure::StrategyResult>> {
    let mut strategies = measure::strategies(plan, outcomes);
    if let Some((name, _)) = strategies.iter().find(|(_, result)| !result.is_finite()) {
        return Err(Error::input(format!(
            "the cost of `{name}` grows past what can be counted; narrow the ranges of growth, drift and volatility"
        )));
    }
    rates::fill_break_even(plan, outcomes, record, &mut strategies)?;
    today::fill_orders(plan, order_paths, record, &mut strategies)?;
    Ok(strategies)
}

/// Finds what only sampling can: shifts that together leave some work with no GPU. Returns the warnings.
pub fn validate(plan: &Plan) -> Result<Vec<String>> {
    let bare = plan.with_strategies([]);
    Engine::new(&bare).run(plan.paths.min(plan.study_paths(STUDY_PATHS)))?;
    for stress_scenario in plan.stress_scenarios() {
        Engine::new(&bare.under(stress_scenario)).run(plan.paths.min(REPLICATES))?;
    }
    Ok(warnings::of_plan(plan))
}

/// A shift cannot start before one that it requires.
fn forced_starts(plan: &Plan) -> IndexMap<String, usize> {
    let start = |shift: &Shift| {
        let chain = std::iter::successors(Some(shift), |shift| Some(&plan.shifts[shift.requires?]));
        (shift.name.clone(), chain.map(|shift| shift.window.0.position()).max().unwrap_or(0))
    };
    plan.shifts.iter().map(start).collect()
}

fn stress(plan: &Plan, paths: usize) -> Result<IndexMap<String, IndexMap<String, MainResult>>> {
    let stress_scenarios = plan
        .stress_scenarios()
        .into_iter()
        .map(|stress_scenario| (stress_scenario.name(plan).to_string(), plan.under(stress_scenario)));
    let drifts = implied_drift::of_gpus(plan).into_iter();
    let drifts = drifts.map(|(gpu, drift)| {
        (format!("implied-drift-{}", plan.resources[gpu].name), implied_drift::stressed(plan, gpu, drift))
    });
    let under = |(name, stressed): (String, Plan)| {
        let is_shape = name == "base"
            || stressed.shifts.iter().any(|shift| {
                shift.changes_shape() && [shift.name.as_str(), "all-shapes"].contains(&name.as_str())
            });
        let outcomes = Engine::new(&stressed).with_accounts(is_shape).run(paths)?;
        let results = plan.strategies.iter().zip(&outcomes.strategies);
        let results = results.map(|(strategy, outcomes)| {
            let result = MainResult::of(outcomes, None);
            (
                strategy.name.clone(),
                MainResult { order_work: result.order_work.filter(|_| is_shape), ..result },
            )
        });
        Ok((name, results.collect()))
    };
    in_order(stress_scenarios.chain(drifts).collect(), under).map(IndexMap::from_iter)
}

/// Does jobs in parallel. If several fail, the first one's error is returned, whichever thread was faster.
pub fn in_order<J: Send, T: Send>(
    jobs: Vec<J>,
    work: impl Fn(J) -> Result<T> + Sync + Send,
) -> Result<Vec<T>> {
    jobs.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
}

/// How much more one strategy costs than another, on the first so many paths of a plan.
fn gap(
    plan: &Plan,
    record: Option<&Arc<Record>>,
    (strategy, other): (usize, usize),
    paths: usize,
) -> Result<f64> {
    let played: Vec<_> = [strategy, other].into_iter().filter(|&index| index != 0).collect();
    let place =
        |index: usize| played.iter().position(|&known| known == index).map_or(0, |position| position + 1);
    let pair = plan.with_strategies(played.iter().map(|&index| plan.strategies[index].clone()));
    let costs = Engine::new(&pair).replaying(record).costs(0..paths)?;
    Ok(measure::Estimate::of(&costs[place(strategy)].minus(&costs[place(other)])).value)
}
