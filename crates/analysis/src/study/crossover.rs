//! API or GPUs: what each way of buying costs for a token at each volume, and the volume from which GPUs are cheaper.
//!
//! Each way is weighed alone, for one workload and one month. Limits, credits, held contracts and scarcity are left out.

use gpuhedge_base::{
    error::Result,
    math::{Lanes, Mask},
};
use gpuhedge_scenario::{
    index::{Month, ResourceId, StreamId},
    instrument::{Capacity, Offer},
    plan::{Plan, Variant},
};
use gpuhedge_simulation::{
    contract::{Supply, rate_in},
    engine::{Block, Engine},
    sample::{Paths, Period, Sampler},
};
use serde::{Deserialize, Serialize};

/// The curves run from a share of the lower of today's volume and the break-even to a multiple of the higher.
const MARGIN: f64 = 8.0;
const POINTS: usize = 161;
/// A break-even is looked for up to this many times the volume that one lot can serve.
const FARTHEST: f64 = 1e3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Crossover {
    pub workload: String,
    /// The cheapest API for it today, and what a million output tokens cost there with their prompts.
    pub api: String,
    pub api_cost_per_output_mtok: f64,
    /// Volumes are output tokens a day.
    pub volume_today: f64,
    /// The offer of GPUs that first beats the API, or without any offer the GPU that is rented, and its volume.
    pub first: Option<String>,
    pub break_even_volume: Option<f64>,
    /// By month, the share of paths on which one of those beats the API, at that path's volume, shape and prices.
    pub chance_past: Vec<f64>,
    pub volumes: Vec<f64>,
    pub ways: Vec<WayOfBuying>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WayOfBuying {
    /// An offer, or a GPU that is rented by the hour.
    pub name: String,
    pub is_rented: bool,
    pub break_even_volume: Option<f64>,
    /// At each volume: at its best size of a lot or more, with the rest paid by the token.
    pub cost_per_output_mtok: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Way<'a> {
    Rent(ResourceId),
    Commit(&'a Offer),
}

/// One way in one month. Work is millions of output tokens an hour.
struct Terms {
    /// The work that the smallest purchase does, and that each further lot does.
    least: Lanes,
    lot: Lanes,
    /// For a unit of work: of capacity, of using it, and on the API.
    fixed: Lanes,
    running: Lanes,
    api: Lanes,
}

/// One for each workload that can use both an API and a GPU today.
pub(super) fn of_workloads(plan: &Plan, paths: usize) -> Result<Vec<Crossover>> {
    if plan.resources.apis().next().is_none() {
        return Ok(Vec::new());
    }
    let median = plan.with_strategies([]).at_medians();
    let mut sampler = Sampler::new(&median, None);
    sampler.sample(0)?;
    plan.streams
        .ids()
        .filter_map(|stream| of_stream(plan, &sampler.paths, stream, paths).transpose())
        .collect()
}

fn of_stream(plan: &Plan, median: &Paths, stream: StreamId, paths: usize) -> Result<Option<Crossover>> {
    let (today, variants) =
        (median.whole(Month::TODAY), &plan.week.loads[plan.streams[stream].workload].variants);
    let cost_on =
        |resource: ResourceId| today.work[stream].on_demand_cost(resource, &today.prices[resource])[0];
    let cheapest = |all: Vec<ResourceId>| {
        let rank = |one: ResourceId| (!plan.can_rent(one), cost_on(one));
        all.into_iter()
            .filter(|&one| cost_on(one).is_finite())
            .min_by(|&a, &b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal))
    };
    let (api, gpu) = (
        cheapest(plan.resources.apis().map(|(api, _)| api).collect()),
        cheapest(plan.resources.gpus().map(|(gpu, _)| gpu).collect()),
    );
    let (Some(api), Some(gpu)) = (api, gpu) else { return Ok(None) };
    let offers = plan.offers.iter().filter(|offer| !offer.is_held).map(Way::Commit);
    let week = (&variants[variants.len() / 2], plan.week.weights.as_slice());
    let priced =
        |way: Way<'_>| way.terms(plan, &today, Month::TODAY, stream).filter(|terms| terms.lot[0] > 0.0);
    let ways: Vec<_> =
        [Way::Rent(gpu)].into_iter().chain(offers).filter_map(|way| Some((way, priced(way)?))).collect();
    let found: Vec<_> = ways.iter().map(|(way, terms)| way.break_even(terms, week)).collect();

    let holds_gpus = |way: &Way| matches!(way, Way::Commit(offer) if !offer.capacity().held().is_empty());
    let mut contenders: Vec<_> = (0..ways.len()).filter(|&at| holds_gpus(&ways[at].0)).collect();
    contenders.extend(contenders.is_empty().then_some(0));
    let first = contenders.iter().filter_map(|&at| Some((at, found[at]?))).min_by(|a, b| a.1.total_cmp(&b.1));
    let level = today.work[stream].level[0];
    let marks =
        || found.iter().flatten().copied().chain([level, ways[0].1.least[0]]).filter(|&mark| mark > 0.0);
    let (low, high) = (marks().fold(f64::MAX, f64::min) / MARGIN, marks().fold(0.0, f64::max) * MARGIN);
    let volumes: Vec<_> =
        (0..POINTS).map(|at| low * libm::pow(high / low, at as f64 / (POINTS - 1) as f64)).collect();
    let daily = |work: f64| work * 24e6;
    let curve = |((way, terms), found): (&(Way, Terms), &Option<f64>)| WayOfBuying {
        name: way.name(plan).into(),
        is_rented: matches!(way, Way::Rent(_)),
        break_even_volume: found.map(daily),
        cost_per_output_mtok: volumes.iter().map(|&volume| way.cost(terms, week, volume) / volume).collect(),
    };
    let rivals: Vec<_> = contenders.iter().map(|&at| ways[at].0).collect();
    Ok(Some(Crossover {
        workload: plan.streams[stream].name.clone(),
        api: plan.resources[api].name.clone(),
        api_cost_per_output_mtok: cost_on(api),
        volume_today: daily(level),
        first: first.map(|(at, _)| ways[at].0.name(plan).into()),
        break_even_volume: first.map(|(_, volume)| daily(volume)),
        chance_past: chance_past(plan, stream, &rivals, week.0, paths)?,
        ways: ways.iter().zip(&found).map(curve).collect(),
        volumes: volumes.into_iter().map(daily).collect(),
    }))
}

fn chance_past(
    plan: &Plan,
    stream: StreamId,
    ways: &[Way],
    week: &Variant,
    paths: usize,
) -> Result<Vec<f64>> {
    let observe = |counts: &mut Vec<f64>, block: &Block| {
        for (month, count) in plan.each_month().zip(counts) {
            let (period, mut is_past) = (block.paths.whole(month), Mask::NONE);
            for way in ways {
                let Some(terms) = way.terms(plan, &period, month, stream) else { continue };
                is_past = is_past | way.pays(&terms, week, period.load[stream]);
            }
            *count += Lanes::ONE.when(is_past & block.numbers.wanted).sum();
        }
    };
    let mut counts = vec![0.0; plan.months()];
    let merge = |more: Vec<f64>| counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
    Engine::new(&plan.with_strategies([])).observe(0..paths, || vec![0.0; plan.months()], observe, merge)?;
    Ok(counts.into_iter().map(|count| count / paths as f64).collect())
}

impl Way<'_> {
    fn name<'a>(&'a self, plan: &'a Plan) -> &'a str {
        match self {
            Self::Rent(gpu) => &plan.resources[*gpu].name,
            Self::Commit(offer) => &offer.name,
        }
    }

    /// `None` for an offer that has no capacity of its own.
    fn terms(self, plan: &Plan, period: &Period, month: Month, stream: StreamId) -> Option<Terms> {
        let work = &period.work[stream];
        let replica = |gpu: ResourceId| work.replica.get(gpu).copied().unwrap_or_default();
        let (speed, least, lot, fixed, running) = match self {
            Self::Rent(gpu) => {
                let speed = if plan.can_rent(gpu) { work.speed[gpu] } else { return None };
                (speed, replica(gpu), replica(gpu), period.prices[gpu].on_demand, 0.0)
            }
            Self::Commit(offer) => {
                let (supply, replica) = match offer.capacity() {
                    &Capacity::Firm(gpu) => (Supply::Firm(gpu), replica(gpu)),
                    &Capacity::Provisioned(unit) => (Supply::Provisioned(unit), Lanes::ZERO),
                    Capacity::Rented(_) | Capacity::Discount(_) => return None,
                };
                let (steps, hourly) = (offer.lot().steps()?, plan.hourly_cost(offer));
                let lot = (replica / steps.step as f64).ceil().max(1.0) * steps.step as f64;
                let least = (Lanes::from(steps.least as f64) / lot).ceil().max(1.0) * lot;
                let cost =
                    rate_in(offer, month, period.prices, period.drawn) * hourly.at_rate + hourly.fixed.0;
                // Only whole replicas of a lot do work.
                let working = replica.gt(0.0).pick((lot / replica).floor() * replica / lot, 1.0);
                let exists = offer
                    .capacity()
                    .held()
                    .iter()
                    .fold(Mask::ALL, |all, &gpu| all & period.prices[gpu].exists);
                (
                    supply.speed(plan, period, stream).when(exists) * working,
                    least,
                    lot,
                    cost,
                    offer.use_rate(),
                )
            }
        };
        let api = plan
            .resources
            .apis()
            .map(|(api, _)| work.on_demand_cost(api, &period.prices[api]))
            .fold(Lanes::INFINITY, Lanes::min);
        // Without replicas, rented GPUs come in any size.
        let [least, lot] = [least, lot].map(|size| size.max(1e-3) * speed);
        Some(Terms { least, lot, fixed: fixed / speed, running: Lanes::from(running) / speed, api })
    }

    /// Where the smallest purchase saves more than it costs. A rented replica need pay only in the busiest hour.
    fn pays(self, terms: &Terms, week: &Variant, volume: Lanes) -> Mask {
        let served = match self {
            Self::Rent(_) => (volume * week.highest).min(terms.least),
            Self::Commit(_) => {
                volume * terms.least.over_or_zero(volume).map(|share| week.curve.served(share))
            }
        };
        (served * (terms.api - terms.running)).gt(terms.least * terms.fixed) & terms.lot.gt(0.0)
    }

    /// On the first path. What is served only grows with volume, so halving finds it.
    fn break_even(self, terms: &Terms, (week, _): (&Variant, &[Lanes])) -> Option<f64> {
        let pays = |volume: f64| self.pays(terms, week, volume.into()).has(0);
        let (mut low, mut high) = (0.0, terms.least[0] * FARTHEST);
        while pays(high) && high - low > 1e-9 * high {
            let middle = f64::midpoint(low, high);
            *(if pays(middle) { &mut high } else { &mut low }) = middle;
        }
        pays(high).then_some(high)
    }

    /// Of an hour on the first path.
    fn cost(self, terms: &Terms, (week, weights): (&Variant, &[Lanes]), volume: f64) -> f64 {
        let [least, lot, fixed, running, api] =
            [terms.least, terms.lot, terms.fixed, terms.running, terms.api].map(|figure| figure[0]);
        if let Self::Rent(_) = self {
            // In each hour, full replicas and the cheaper of one more and the API.
            let hourly = |(&point, &weight): (&Lanes, &Lanes)| {
                let full = (point * volume / lot).floor() * lot;
                ((full * fixed + ((point * volume - full) * api).min(lot * fixed)) * weight).sum()
            };
            return week.points.iter().zip(weights).map(hourly).sum();
        }
        let with = |lots: f64| {
            let capacity = least + lots * lot;
            let served = volume * week.curve.served(capacity / volume);
            capacity * fixed + served * running + (volume - served) * api
        };
        // Cost is convex in size.
        let (mut low, mut high) = (0.0, (volume * week.highest / lot).ceil());
        while low < high {
            let middle = f64::midpoint(low, high).floor();
            if with(middle + 1.0) < with(middle) { low = middle + 1.0 } else { high = middle }
        }
        with(low)
    }
}
