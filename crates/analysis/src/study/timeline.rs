//! What charts draw: the first paths' results, and their spread month by month.

use gpuhedge_base::math::{Hours, LANES, Lanes, Mask};
use gpuhedge_scenario::{
    index::{By, Id, Month, ResourceId, StreamId},
    metric::Metric,
    plan::{Form, Plan, Workload},
};
use gpuhedge_simulation::{
    engine::{Block, Recorder},
    measure::{CashMonth, CashSchedule, Fan},
    sample::{Period, PeriodLoads},
};
use rayon::prelude::*;

const PATHS: usize = 4096;
/// Fewer paths are used where more would take over this many values for each monthly series.
const MOST_VALUES: usize = 4_000_000;
/// A load-duration curve is the mean of this many paths' curves, at this many even steps.
const DURATION_PATHS: usize = 64;
const DURATION_STEPS: usize = 100;

pub struct Timeline {
    /// How many of the first paths it is made from.
    pub paths: usize,
    /// How many of those the load-duration curves are made from.
    pub duration_paths: usize,
    /// The GPU that demand and capacity are counted in, converted by throughput at each month's shape.
    pub reference_gpu: String,
    /// That in words. Where no work runs on a GPU, it is money an hour on an API.
    pub reference_unit: String,
    /// Mean demand in each month.
    pub demand: Vec<Fan>,
    /// In the order of the summary's strategies.
    pub strategies: Vec<StrategyTimeline>,
}

#[derive(Default)]
pub struct StrategyTimeline {
    /// One value for each path. Cost per token leaves out the paths that have no tokens.
    pub costs: Vec<f64>,
    pub costs_per_token: Vec<f64>,
    pub savings: Vec<f64>,
    /// By month and not discounted: cost, and cost per million output tokens where there are any.
    pub monthly_cost: Vec<Fan>,
    pub monthly_cost_per_token: Vec<Option<Fan>>,
    /// The same against the baseline's in the same path: the cost above it, and the change of cost per token.
    pub monthly_extra_cost: Vec<Option<Fan>>,
    pub monthly_cost_per_token_change: Vec<Option<Fan>>,
    /// By month, in reference GPUs.
    pub committed: Vec<Fan>,
    /// Means by month over all of the run's paths: cash out, the new prepayments in it, and what cannot be cancelled as the month begins.
    pub cash: Vec<f64>,
    pub prepayments: Vec<f64>,
    pub owed: Vec<f64>,
    /// By month, with one more for the end of the horizon: the mean share of commitments that has expired as
    /// it begins, and the share of paths in which any has. The first is of the most hourly bills run until then,
    /// so that neither later growth nor the last small contract passes for a cliff.
    pub expiring: Vec<f64>,
    pub expiry_chance: Vec<f64>,
    /// The horizon's hours from the busiest down, in reference GPUs: committed, spot, on-demand, API and unserved.
    /// Each month's split is exact, and is drawn with commitments at the bottom and queues at their mean.
    pub duration: Vec<[f64; 5]>,
}

/// Values by month and then by path.
type Series = Vec<Vec<f64>>;

pub(super) struct TimelineRecorder<'a> {
    plan: &'a Plan,
    reference: ResourceId,
    /// It keeps so many of the first paths, and has seen so many.
    most_paths: usize,
    paths: usize,
    demand: Series,
    /// With sums in place of means, and its fans still as series: cost, cost per token and committed.
    strategies: Vec<(StrategyTimeline, [Series; 3])>,
}

pub(super) fn finish(all: TimelineRecorder, cash: &CashSchedule) -> Timeline {
    let TimelineRecorder { plan, reference, paths, .. } = all;
    let fans = |series: &Series| series.iter().map(|values| Fan::of(values).unwrap_or_default()).collect();
    let (_, [baseline_cost, baseline_per_token, _]) = &all.strategies[0];
    let (baseline_cost, baseline_per_token) = (baseline_cost.clone(), baseline_per_token.clone());
    let finish = |((mut timeline, [cost, per_token, committed]), cash): (
        (StrategyTimeline, [Series; 3]),
        &By<Month, CashMonth>,
    )| {
        timeline.monthly_extra_cost = paired_fans(&cost, &baseline_cost, |own, baseline| own - baseline);
        timeline.monthly_cost_per_token_change = paired_fans(&per_token, &baseline_per_token, change);
        timeline.cash = cash.iter().map(|month| month.cash).collect();
        timeline.prepayments = cash.iter().map(|month| month.advanced).collect();
        timeline.owed = cash.iter().map(|month| month.owed).collect();
        for sums in [&mut timeline.expiring, &mut timeline.expiry_chance] {
            sums.iter_mut().for_each(|sum| *sum /= paths as f64);
        }
        timeline
            .duration
            .as_flattened_mut()
            .iter_mut()
            .for_each(|sum| *sum /= paths.min(DURATION_PATHS) as f64);
        timeline.costs_per_token.retain(|value| !value.is_nan());
        timeline.monthly_cost_per_token = per_token.iter().map(|values| Fan::of(values)).collect();
        StrategyTimeline { monthly_cost: fans(&cost), committed: fans(&committed), ..timeline }
    };
    let (strategies, reference_gpu) = (
        all.strategies.into_par_iter().zip(cash).map(finish).collect(),
        plan.resources[reference].name.clone(),
    );
    Timeline {
        paths,
        duration_paths: paths.min(DURATION_PATHS),
        reference_unit: match plan.resources[reference].form {
            Form::Gpu(_) => format!("{reference_gpu} GPUs"),
            Form::Api(_) => format!("{} an hour at today's {reference_gpu} prices", plan.currency.0),
        },
        reference_gpu,
        demand: fans(&all.demand),
        strategies,
    }
}

fn change(own: f64, baseline: f64) -> f64 {
    if baseline > 0.0 { own / baseline - 1.0 } else { f64::NAN }
}

/// Compares path with path, and leaves out those that have no answer.
fn paired(own: &[f64], baseline: &[f64], compare: fn(f64, f64) -> f64) -> Vec<f64> {
    let values = own.iter().zip(baseline).map(|(&own, &baseline)| compare(own, baseline));
    values.filter(|value| value.is_finite()).collect()
}

fn paired_fans(own: &Series, baseline: &Series, compare: fn(f64, f64) -> f64) -> Vec<Option<Fan>> {
    own.iter().zip(baseline).map(|(own, baseline)| Fan::of(&paired(own, baseline, compare))).collect()
}

/// The GPU of which the strategies buy the most, or else one that the work can run on.
fn reference_gpu(plan: &Plan) -> ResourceId {
    let weight = |gpu: ResourceId| {
        let purchases = plan.strategies.iter().flat_map(|strategy| &strategy.purchases).chain(&plan.held);
        let bought: f64 = purchases
            .filter(|buy| plan.offers[buy.offer].capacity().held().contains(&gpu))
            .map(|buy| buy.size)
            .sum();
        let (resource, allowed) =
            (&plan.resources[gpu], || plan.workloads.iter().filter(|workload| workload.runs_on[gpu]));
        let can_run = |workload: &Workload| workload.shapes.is_estimated() || workload.given[gpu].is_some();
        bought
            + match resource.form {
                Form::Gpu(_) => f64::from(allowed().any(can_run) && !resource.unreleased),
                Form::Api(_) => 0.5 * f64::from(allowed().next().is_some()),
            }
    };
    plan.resources.ids().rev().max_by(|&a, &b| weight(a).total_cmp(&weight(b))).unwrap_or_default()
}

/// The reference GPUs that a unit of each stream's work takes. Work that cannot run on them counts by its value.
pub fn reference_gpus(plan: &Plan, period: &Period, reference: ResourceId) -> By<StreamId, Lanes> {
    let of = |stream: StreamId| {
        let speed = period.work[stream].speed[reference];
        speed.gt(0.0).pick(1.0 / speed, period.cheapest(plan, stream) / period.prices[reference].on_demand)
    };
    period.work.ids().map(of).collect()
}

impl<'a> TimelineRecorder<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (months, series) = (plan.months(), vec![Vec::new(); plan.months()]);
        let strategy = |_| {
            let (sums, duration) = (vec![0.0; months + 1], vec![[0.0; 5]; DURATION_STEPS]);
            let timeline = StrategyTimeline {
                expiry_chance: sums.clone(),
                expiring: sums,
                duration,
                ..Default::default()
            };
            (timeline, [series.clone(), series.clone(), series.clone()])
        };
        Self {
            plan,
            reference: reference_gpu(plan),
            most_paths: plan
                .study_paths(PATHS)
                .min(MOST_VALUES / (months * plan.strategies.len()))
                .max(LANES),
            paths: 0,
            strategies: plan.strategies.iter().map(strategy).collect(),
            demand: series,
        }
    }
}

impl Recorder for TimelineRecorder<'_> {
    fn fresh(&self) -> Self {
        Self::new(self.plan)
    }

    fn reads_months(&self) -> bool {
        true
    }

    fn merge(&mut self, other: Self) {
        let join = |series: &mut Series, more: Series| {
            series.iter_mut().zip(more).for_each(|(values, more)| values.extend(more))
        };
        let add =
            |sums: &mut [f64], more: &[f64]| sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        self.paths += other.paths;
        join(&mut self.demand, other.demand);
        for ((own, series), (more, more_series)) in self.strategies.iter_mut().zip(other.strategies) {
            own.costs.extend(more.costs);
            own.costs_per_token.extend(more.costs_per_token);
            own.savings.extend(more.savings);
            add(&mut own.expiring, &more.expiring);
            add(&mut own.expiry_chance, &more.expiry_chance);
            add(own.duration.as_flattened_mut(), more.duration.as_flattened());
            series.iter_mut().zip(more_series).for_each(|(series, more)| join(series, more));
        }
    }

    fn record(&mut self, block: &Block) {
        let Some(numbers) = block.numbers.among_first(self.most_paths) else { return };
        let (plan, reference) = (self.plan, self.reference);
        let keep = |values: &mut Vec<f64>, lanes: Lanes| numbers.append(values, &lanes);
        let total = |lanes: Lanes| lanes.when(numbers.wanted).sum();
        self.paths += numbers.count;
        for month in plan.each_month() {
            let (period, Hours(hours), at) =
                (block.paths.whole(month), plan.calendar.hours_in(month), month.position());
            let sizes = reference_gpus(plan, &period, reference);
            keep(
                &mut self.demand[at],
                period.work.iter().zip(&sizes).map(|(work, &size)| work.volume * size).sum::<Lanes>() / hours,
            );
            // One GPU of a type is worth the reference GPUs that the work it can do would take.
            let equivalent = |gpu: ResourceId| {
                let able = || {
                    period.work.iter().zip(&sizes).map(move |(work, &size)| {
                        (work.level.when(work.speed[gpu].gt(0.0)), work.speed[gpu], size)
                    })
                };
                let (own, theirs) = (
                    able().map(|(level, speed, _)| level.over_or_zero(speed)).sum(),
                    able().map(|(level, _, size)| level * size).sum::<Lanes>(),
                );
                if gpu == reference { Lanes::ONE } else { theirs.over_or_zero(own) }
            };
            let equivalent: Vec<_> = plan.resources.ids().map(equivalent).collect();
            for ((_, [cost, per_token, committed]), ledger) in self.strategies.iter_mut().zip(block.ledgers) {
                let detail = &ledger.months[month];
                let held: Lanes = detail.held.iter().zip(&equivalent).map(|(&held, &gpus)| held * gpus).sum();
                keep(&mut cost[at], detail.span.cost / plan.discount[month]);
                keep(&mut per_token[at], detail.span.token_cost.ratio(block.demand.monthly_tokens[month]));
                keep(
                    &mut committed[at],
                    (held + detail.spend_commitments / period.prices[reference].on_demand) / hours,
                );
            }
        }
        for (index, (timeline, _)) in self.strategies.iter_mut().enumerate() {
            let metrics = block.metrics(index, Lanes::ZERO);
            keep(&mut timeline.costs, metrics[Metric::Cost as usize]);
            keep(&mut timeline.costs_per_token, metrics[Metric::CostPerOutputMtok as usize]);
            keep(&mut timeline.savings, metrics[Metric::Savings as usize]);
            let mut most = Lanes::ZERO;
            for (month, expiry) in &block.ledgers[index].expiries {
                most = most.max(expiry.running);
                timeline.expiring[month.position()] += total(expiry.expired.over_or_zero(most));
                timeline.expiry_chance[month.position()] += total(Lanes::ONE.when(expiry.expired.gt(0.0)));
            }
        }
        if let Some(numbers) = numbers.among_first(DURATION_PATHS) {
            self.add_durations(block, numbers.wanted);
        }
    }
}

impl TimelineRecorder<'_> {
    fn add_durations(&mut self, block: &Block, paths: Mask) {
        let (plan, reference) = (self.plan, self.reference);
        let months: Vec<_> =
            plan.each_month().map(|month| hourly_loads(plan, reference, block, month)).collect();
        for lane in paths.lanes() {
            let mut hours: Vec<_> = months
                .iter()
                .enumerate()
                .flat_map(|(month, loads)| loads.iter().map(move |load| (load[lane], month)))
                .collect();
            hours.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let mut ascending = vec![Vec::new(); months.len()];
            hours.iter().rev().for_each(|&(load, month)| ascending[month].push(load));
            for ((timeline, ..), ledger) in self.strategies.iter_mut().zip(block.ledgers) {
                let so_far =
                    |month: usize| ledger.months[Month::at(month)].layers_so_far.map(|layer| layer[lane]);
                let split = |month: usize| {
                    let (now, before) = (so_far(month), month.checked_sub(1).map_or([0.0; 5], so_far));
                    let values: [f64; 5] = std::array::from_fn(|layer| (now[layer] - before[layer]).max(0.0));
                    let (all, rented) = (
                        values.iter().sum::<f64>().max(f64::MIN_POSITIVE),
                        values[1..].iter().sum::<f64>().max(f64::MIN_POSITIVE),
                    );
                    (level_holding(&ascending[month], values[0] / all), values.map(|value| value / rented))
                };
                let splits: Vec<_> = (0..months.len()).map(split).collect();
                for (step, layers) in timeline.duration.iter_mut().enumerate() {
                    let part = &hours
                        [step * hours.len() / DURATION_STEPS..(step + 1) * hours.len() / DURATION_STEPS];
                    let weight = 1.0 / part.len() as f64;
                    for &(load, month) in part {
                        let (level, shares) = &splits[month];
                        let rented = (load - level).max(0.0) * weight;
                        layers[0] += load.min(*level) * weight;
                        (1..5).for_each(|layer| layers[layer] += rented * shares[layer]);
                    }
                }
            }
        }
    }
}

/// A month as one week of hours in reference GPUs, each hour with the workloads of its own part of the month.
fn hourly_loads(plan: &Plan, reference: ResourceId, block: &Block, month: Month) -> Vec<Lanes> {
    let (whole, mut room) = (block.paths.whole(month), PeriodLoads::default());
    let (sizes, count) = (reference_gpus(plan, &whole, reference), whole.week.loads[0].hours.len());
    let (start, end) = (plan.calendar.start_of(month), plan.calendar.end_of(month));
    let load_in = |hour: usize| {
        let moment = start + (end - start) * ((hour as f64 + 0.5) / count as f64);
        let loads = block
            .paths
            .live_at(plan, month, moment.into(), &mut room)
            .load
            .iter()
            .zip(&sizes)
            .zip(&plan.streams);
        loads
            .map(|((&load, &size), stream)| load * size * whole.week.loads[stream.workload].hours[hour])
            .sum()
    };
    (0..count).map(load_in).collect()
}

/// The level below which a `share` of the `ascending` loads lies.
fn level_holding(ascending: &[f64], share: f64) -> f64 {
    let mut left = share * ascending.iter().sum::<f64>();
    for (index, &load) in ascending.iter().enumerate() {
        let level = left / (ascending.len() - index) as f64;
        if level <= load {
            return level;
        }
        left -= load;
    }
    f64::INFINITY
}
