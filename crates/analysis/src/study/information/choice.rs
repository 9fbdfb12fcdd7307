//! Which strategy a buyer would choose who knew one of a path's draws.

use gpuhedge_scenario::{
    metric::{Measure, Statistic},
    plan::Plan,
};
use gpuhedge_simulation::{
    engine::{Column, Outcomes},
    measure::Stats,
};
use indexmap::IndexMap;

use crate::study::{CheckResult, verdict::Standing};

/// A gain must be this many standard errors above nothing.
const SURE: f64 = 2.0;
/// No mean is taken over fewer paths.
const FEWEST_PATHS: usize = 32;
const MOST_BINS: usize = 24;

pub(in crate::study) struct Choices<'a> {
    plan: &'a Plan,
    outcomes: &'a Outcomes,
    /// By strategy and path.
    savings: &'a [Vec<f64>],
    /// The choice with nothing more known.
    leader: usize,
    /// Each strategy that could be chosen, with the checks that it fails until more is known.
    open: Vec<(usize, Vec<(usize, &'a CheckResult)>)>,
}

/// Paths that drew about the same.
struct Bin {
    /// The median draw and the highest.
    middle: f64,
    top: f64,
    /// For each open strategy, its mean savings and whether it would pass.
    savings: Vec<f64>,
    passes: Vec<bool>,
}

/// One strategy is best above a draw, and another below it.
pub(super) struct Threshold {
    pub draw: f64,
    pub above: usize,
    pub below: usize,
}

impl<'a> Choices<'a> {
    pub fn new(
        plan: &'a Plan,
        outcomes: &'a Outcomes,
        checks: &'a IndexMap<String, CheckResult>,
        savings: &'a [Vec<f64>],
    ) -> Self {
        let failed = |strategy: usize| {
            let fails = |(_, check): &(usize, &CheckResult)| {
                check.results.get(&plan.strategies[strategy].name).is_some_and(|reading| !reading.passed)
            };
            (strategy, checks.values().enumerate().filter(fails).collect())
        };
        let leader = Standing::of(plan, outcomes, checks).preferred().next().unwrap_or(0);
        let mut open: Vec<_> = Standing::of(plan, outcomes, &IndexMap::new())
            .eligible()
            .filter(|&other| other != leader)
            .map(failed)
            .collect();
        open.insert(0, (leader, Vec::new()));
        Self { plan, outcomes, savings, leader, open }
    }

    /// The choice is fitted on half of the replicates and scored on the others, so that fitting noise gains nothing.
    pub fn value_of(&self, drawn: &[f64]) -> f64 {
        let mut gains = Vec::new();
        for half in [0, 1] {
            let bins = self.bins(drawn, (half..drawn.len()).step_by(2).collect());
            let gain = |path: usize| {
                self.savings[self.open[best(fitted(&bins, drawn[path]))].0][path]
                    - self.savings[self.leader][path]
            };
            gains.extend((1 - half..drawn.len()).step_by(2).filter(|_| !bins.is_empty()).map(gain));
        }
        let count = gains.len() as f64;
        let mean = gains.iter().sum::<f64>() / count;
        let error = gains.iter().map(|gain| (gain - mean) * (gain - mean)).sum::<f64>().sqrt() / count;
        if mean > SURE * error { mean } else { 0.0 }
    }

    /// The one split of the draws, with one strategy on each side, that saves most.
    pub(super) fn threshold(&self, drawn: &[f64]) -> Option<Threshold> {
        let (bins, mut sorted) = (self.bins(drawn, (0..drawn.len()).collect()), drawn.to_vec());
        sorted.sort_by(f64::total_cmp);
        let sorted: Vec<_> = sorted.into_iter().step_by(drawn.len().div_ceil(1024).max(1)).collect();
        let fits: Vec<Vec<_>> = sorted.iter().map(|&draw| fitted(&bins, draw).collect()).collect();
        let running = |fits: &mut dyn Iterator<Item = &Vec<f64>>| -> Vec<Vec<f64>> {
            let mut sums = vec![0.0; self.open.len()];
            fits.map(|fit| {
                sums.iter_mut().zip(fit).for_each(|(sum, savings)| *sum += savings);
                sums.clone()
            })
            .collect()
        };
        let (below, above) = (running(&mut fits.iter()), running(&mut fits.iter().rev()));
        let split = |at: usize| {
            let sides = [&below[at - 1], &above[fits.len() - 1 - at]];
            let [low, high] = sides.map(|sums| best(sums.iter().copied()));
            (low != high).then(|| {
                (
                    sides[0][low] + sides[1][high],
                    Threshold { draw: sorted[at], below: self.open[low].0, above: self.open[high].0 },
                )
            })
        };
        (1..fits.len()).filter_map(split).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, threshold)| threshold)
    }

    /// Bins of about equal counts. Equal draws stay together.
    fn bins(&self, drawn: &[f64], mut paths: Vec<usize>) -> Vec<Bin> {
        paths.sort_by(|&a, &b| drawn[a].total_cmp(&drawn[b]));
        let (size, mut left, mut bins) =
            ((paths.len() / MOST_BINS).max(FEWEST_PATHS), &paths[..], Vec::new());
        while !left.is_empty() {
            let mut end = if left.len() < 2 * size { left.len() } else { size };
            let top = drawn[left[end - 1]];
            let (lower, same) = (
                left.partition_point(|&path| drawn[path] < top),
                left.partition_point(|&path| drawn[path] <= top),
            );
            end = if same - lower >= size && lower >= FEWEST_PATHS { lower } else { same };
            let own;
            (own, left) = left.split_at(end);
            let mean = |strategy: usize| {
                own.iter().map(|&path| self.savings[strategy][path]).sum::<f64>() / own.len() as f64
            };
            bins.push(Bin {
                middle: drawn[own[own.len() / 2]],
                top: drawn[own[own.len() - 1]],
                savings: self.open.iter().map(|(strategy, _)| mean(*strategy)).collect(),
                passes: self
                    .open
                    .iter()
                    .map(|(strategy, failed)| {
                        failed.iter().all(|&check| self.passes_on(own, *strategy, check))
                    })
                    .collect(),
            });
        }
        bins
    }

    /// A check against another strategy, or under a forced shift, cannot be read from these paths, and stays failed.
    fn passes_on(&self, paths: &[usize], strategy: usize, (index, result): (usize, &CheckResult)) -> bool {
        let check = &self.plan.checks[index];
        let metric = check.measure.metric();
        let all = self.outcomes.strategies[strategy].column(metric, check.year).values();
        let Some(all) = all.filter(|_| check.versus.is_none() && check.under.is_none()) else { return false };
        let values: Vec<_> = paths.iter().map(|&path| all[path]).collect();
        let value = match check.measure {
            Measure::Of(_, statistic) => {
                Stats::of(&Column::of(&values), metric).map(|stats| match statistic {
                    Statistic::Mean => stats.mean,
                    Statistic::Se => f64::INFINITY,
                    Statistic::P5 => stats.p5,
                    Statistic::P50 => stats.p50,
                    Statistic::P95 => stats.p95,
                    Statistic::Worst5 => stats.worst5,
                })
            }
            Measure::ChanceOfLoss => {
                Some(values.iter().filter(|&&savings| savings < 0.0).count() as f64 / values.len() as f64)
            }
        };
        value.is_some_and(|value| result.excess(value) == 0.0)
    }
}

/// Each open strategy's mean savings at a draw, read between the bins. One that would not pass there is never the best.
fn fitted(bins: &[Bin], draw: f64) -> impl Iterator<Item = f64> {
    let last = bins.len() - 1;
    let (own, next) = (
        &bins[bins.partition_point(|bin| bin.top < draw).min(last)],
        bins.partition_point(|bin| bin.middle < draw),
    );
    let (low, high) = (&bins[next.saturating_sub(1).min(last)], &bins[next.min(last)]);
    let share = if high.middle > low.middle { (draw - low.middle) / (high.middle - low.middle) } else { 0.0 };
    let savings = move |at: usize| {
        if own.passes[at] {
            low.savings[at] + share * (high.savings[at] - low.savings[at])
        } else {
            f64::NEG_INFINITY
        }
    };
    (0..own.savings.len()).map(savings)
}

/// The first of the highest, so that the leader keeps a tie.
fn best(savings: impl Iterator<Item = f64>) -> usize {
    savings
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map_or(0, |best| best.0)
}
