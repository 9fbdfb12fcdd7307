//! Scenario discovery: the few boxes of causes that hold most of a loss, found one after another as in PRIM (Friedman and
//! Fisher, 1999).

use gpuhedge_base::math::Lanes;
use gpuhedge_scenario::{
    index::{Id, Month, ResourceId},
    plan::Plan,
};

use crate::engine::{Block, Recorder};

/// A box must cover this share of the paths, and its mean loss must be this many standard errors above the rest's.
const LEAST_COVER: f64 = 0.02;
const SIGNIFICANT: f64 = 3.5;
/// A second condition must improve the score by this factor, and is tried beside this many of the best first ones.
const WORTH_A_CLAUSE: f64 = 1.1;
const FIRST_CONDITIONS: usize = 10;

/// Something that is known of each path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fact {
    /// The month in which a shift starts. Infinite if it does not.
    Start(usize),
    /// The change of on-demand prices by a month.
    Prices(Month),
    /// The same of a workload's demand, or of all demand at today's cost.
    Demand(Option<usize>, Month),
    /// A GPU's throughput today against that of the others, as a change from the median path's.
    Speed(ResourceId),
    /// What today's work would cost to rent, as the same. It holds any doubt of today's level, speeds and prices.
    Bill,
}

/// What happened on each of the first paths, and what each strategy then cost.
pub struct FactRecorder<'a> {
    plan: &'a Plan,
    most_paths: usize,
    pub facts: Vec<Fact>,
    /// The paths, in the order in which they were played. Both of the next are by those within.
    pub played: Vec<usize>,
    values: Vec<Vec<f64>>,
    costs: Vec<Vec<f64>>,
}

/// The paths on which a fact is below a limit, or above it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Condition {
    pub fact: Fact,
    pub is_below: bool,
    pub limit: f64,
}

/// Some paths that no earlier box has.
pub struct LossBox {
    pub conditions: Vec<Condition>,
    /// Shares: of all paths, of its own that lose, and of all the money that is lost.
    pub chance: f64,
    pub chance_of_loss: f64,
    pub share_of_loss: f64,
    /// The mean over its paths, gains included.
    pub mean_loss: f64,
}

impl<'a> FactRecorder<'a> {
    pub fn new(plan: &'a Plan, most_paths: usize) -> Self {
        let last = plan.horizon().before(1);
        let soon = last.min(Month::at(12));
        let mut facts: Vec<_> = (0..plan.shifts.len()).map(Fact::Start).collect();
        for month in [soon].into_iter().chain((last > soon + 6).then_some(last)) {
            facts.extend([Fact::Prices(month), Fact::Demand(None, month)]);
        }
        let workloads = (0..plan.workloads.len()).filter(|_| plan.workloads.len() > 1);
        facts.extend(workloads.map(|workload| Fact::Demand(Some(workload), soon)));
        facts.extend(plan.resources.gpus().map(|(gpu, _)| Fact::Speed(gpu)));
        facts.push(Fact::Bill);
        let (values, costs) = (vec![Vec::new(); facts.len()], vec![Vec::new(); plan.strategies.len()]);
        Self { plan, most_paths, played: Vec::new(), facts, values, costs }
    }

    /// How much more one strategy costs than another on each path. A difference of rounding is none.
    pub fn excess(&self, strategy: usize, other: usize) -> Vec<f64> {
        let pairs = self.costs[strategy].iter().zip(&self.costs[other]);
        pairs
            .map(|(own, other)| if (own - other).abs() > 1e-11 * other { own - other } else { 0.0 })
            .collect()
    }

    /// At most so many boxes, the most telling first.
    pub fn boxes(&self, excess: &[f64], most: usize) -> Vec<LossBox> {
        let (conditions, paths) = (self.conditions(), excess.len() as f64);
        let loss: Vec<f64> = excess.iter().map(|excess| excess.max(0.0)).collect();
        let (mut left, mut boxes): (Vec<usize>, _) = ((0..excess.len()).collect(), Vec::new());
        while boxes.len() < most
            && let Some(chosen) = best_box(&conditions, &loss, &left)
        {
            let inside: Vec<usize>;
            (inside, left) =
                left.iter().partition(|&&path| chosen.iter().all(|&index| conditions[index].1[path]));
            let (count, sum) =
                (inside.len() as f64, |of: &[f64]| inside.iter().map(|&path| of[path]).sum::<f64>());
            boxes.push(LossBox {
                conditions: chosen.iter().map(|&index| conditions[index].0).collect(),
                chance: count / paths,
                chance_of_loss: inside.iter().filter(|&&path| loss[path] > 0.0).count() as f64 / count,
                share_of_loss: sum(&loss) / loss.iter().sum::<f64>(),
                mean_loss: sum(excess) / count,
            });
        }
        boxes
    }

    /// Each with the paths on which it holds.
    fn conditions(&self) -> Vec<(Condition, Vec<bool>)> {
        let mut all = Vec::new();
        for (&fact, values) in self.facts.iter().zip(&self.values) {
            let mut sorted: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
            sorted.sort_by(f64::total_cmp);
            let Some(&median) = sorted.get(sorted.len() / 2) else { continue };
            let centred = |value: f64| {
                if let Fact::Speed(_) | Fact::Bill = fact { libm::expm1(value - median) } else { value }
            };
            let at = |share: f64| centred(sorted[(share * sorted.len() as f64) as usize]);
            let mut limits = match fact {
                Fact::Start(_) => vec![f64::MAX, at(0.25) + 1.0, at(0.5) + 1.0, at(0.75) + 1.0],
                // Rounded to five points, so that they can be said aloud.
                _ => [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95]
                    .map(|share| (at(share) * 20.0).round() / 20.0)
                    .into(),
            };
            limits.dedup();
            let values: Vec<f64> = values.iter().map(|&value| centred(value)).collect();
            for limit in limits {
                let has_both_sides = limit == f64::MAX || !matches!(fact, Fact::Start(_));
                for is_below in [true].into_iter().chain(has_both_sides.then_some(false)) {
                    let holds = values
                        .iter()
                        .map(|&value| if is_below { value < limit - 1e-9 } else { value > limit + 1e-9 });
                    all.push((Condition { fact, is_below, limit }, holds.collect()));
                }
            }
        }
        all
    }

    /// The fact on each path of a block. A speed and the bill are logs, which are not yet centred.
    pub fn value(&self, fact: Fact, block: &Block) -> Lanes {
        let (plan, today) = (self.plan, block.paths.whole(Month::TODAY));
        match fact {
            Fact::Start(shift) => {
                let start = block.paths.shift_starts[shift];
                start.lt(plan.months() as f64).pick(start, f64::INFINITY)
            }
            Fact::Prices(month) => price_index(block, month) - 1.0,
            Fact::Demand(workload, month) => {
                let streams = || {
                    plan.streams
                        .ids()
                        .filter(|&stream| workload.is_none_or(|own| plan.streams[stream].workload == own))
                };
                let level = |month: Month| {
                    streams()
                        .map(|stream| {
                            block.paths.months[month].work[stream].level * today.cheapest(plan, stream)
                        })
                        .sum::<Lanes>()
                };
                level(month).ratio(level(Month::TODAY)) - 1.0
            }
            Fact::Bill => {
                let rents =
                    plan.streams.ids().map(|stream| today.work[stream].level * today.cheapest(plan, stream));
                rents.sum::<Lanes>().map(libm::log)
            }
            Fact::Speed(gpu) => {
                // Each path counts the streams and the rivals that can run on it.
                let (mut edges, mut streams) = (Lanes::ZERO, Lanes::ZERO);
                for work in today.work {
                    let (mut product, mut others) = (Lanes::ONE, Lanes::ZERO);
                    for (other, _) in plan.resources.gpus().filter(|&(other, _)| other != gpu) {
                        let runs = work.speed[other].gt(0.0);
                        (product, others) =
                            (product * runs.pick(work.speed[other], 1.0), others + Lanes::ONE.when(runs));
                    }
                    let runs = work.speed[gpu].gt(0.0);
                    edges += (work.speed[gpu].map(libm::log) - product.map(libm::log) / others.max(1.0))
                        .when(runs);
                    streams += Lanes::ONE.when(runs);
                }
                edges.ratio(streams)
            }
        }
    }
}

/// The mean of all on-demand prices over today's.
pub fn price_index(block: &Block, month: Month) -> Lanes {
    let prices = &block.paths.months[month].prices;
    prices.iter().map(|price| price.index).sum::<Lanes>() / prices.len() as f64
}

/// The one or two conditions under which the loss is most significantly above its mean on the paths that are `left`.
fn best_box(conditions: &[(Condition, Vec<bool>)], loss: &[f64], left: &[usize]) -> Option<Vec<usize>> {
    let count = left.len() as f64;
    let mean = left.iter().map(|&path| loss[path]).sum::<f64>() / count;
    let deviation =
        (left.iter().map(|&path| (loss[path] - mean) * (loss[path] - mean)).sum::<f64>() / count).sqrt();
    let least = LEAST_COVER.min(loss.iter().filter(|&&loss| loss > 0.0).count() as f64 / loss.len() as f64)
        * loss.len() as f64;
    let score = |paths: &[usize], holds: &[bool]| {
        let (mut inside, mut sum) = (0.0, 0.0);
        for &path in paths {
            let weight = f64::from(u8::from(holds[path]));
            (inside, sum) = (inside + weight, sum + weight * (loss[path] - mean));
        }
        let is_telling = inside >= least.max(1.0) && deviation > 1e-9 * mean;
        let significance = if is_telling { sum / (deviation * inside.sqrt()) } else { 0.0 };
        // Significance alone would pick a rare disaster that holds little of the loss.
        if significance > SIGNIFICANT { significance * (inside / count).sqrt().sqrt() } else { 0.0 }
    };
    let mut singles: Vec<_> = conditions.iter().map(|(_, holds)| score(left, holds)).zip(0..).collect();
    singles.sort_by(|a, b| b.0.total_cmp(&a.0));
    let &(alone, first): &(f64, usize) = singles.first().filter(|(score, _)| *score > 0.0)?;
    let mut best = (alone * WORTH_A_CLAUSE, vec![first]);
    for &(_, first) in singles.iter().take(FIRST_CONDITIONS) {
        let inside: Vec<_> = left.iter().copied().filter(|&path| conditions[first].1[path]).collect();
        let kind = |index: usize| match conditions[index].0.fact {
            Fact::Prices(_) => Fact::Prices(Month::TODAY),
            Fact::Demand(..) => Fact::Demand(None, Month::TODAY),
            other => other,
        };
        for second in (0..conditions.len()).filter(|&second| kind(second) != kind(first)) {
            let both = score(&inside, &conditions[second].1);
            if both > best.0 {
                best = (both, vec![first, second]);
            }
        }
    }
    Some(best.1)
}

impl Recorder for FactRecorder<'_> {
    fn fresh(&self) -> Self {
        Self::new(self.plan, self.most_paths)
    }

    fn reads_months(&self) -> bool {
        false
    }

    fn record(&mut self, block: &Block) {
        let Some(numbers) = block.numbers.among_first(self.most_paths) else { return };
        self.played.extend(numbers.paths());
        for index in 0..self.facts.len() {
            let values = self.value(self.facts[index], block);
            numbers.append(&mut self.values[index], &values);
        }
        for (strategy, costs) in self.costs.iter_mut().enumerate() {
            numbers.append(costs, &block.cost(strategy));
        }
    }

    fn merge(&mut self, other: Self) {
        self.played.extend(other.played);
        let own = self.values.iter_mut().chain(&mut self.costs);
        own.zip(other.values.into_iter().chain(other.costs)).for_each(|(own, more)| own.extend(more));
    }
}
