//! The rate up to which the verdict stands: its order still beats every rival that passes, and still passes the checks.

use std::{collections::BTreeMap, sync::Arc};

use gpuhedge_base::error::Result;
use gpuhedge_scenario::{
    index::OfferId,
    metric::Metric,
    plan::{Check, Plan, StressScenario},
};
use gpuhedge_simulation::{
    engine::{Engine, KEPT_PATHS, Outcomes},
    measure::StrategyResult,
    sample::Record,
};
use indexmap::IndexMap;

use super::{
    STUDY_PATHS, checks,
    rates::{Sensitivity, with_rights_at},
    today,
    verdict::Standing,
};

/// With no rival that it ever ties with, the checks are followed up to this multiple of the quote.
const FURTHEST: f64 = 4.0;
const BISECTIONS: usize = 14;
/// So many paths show whether a rate moves all of them by the same amount.
const GLANCE: usize = 64;
/// Where a rate changes decisions too, the answer is played again and read between nearer rates so many times.
const CONFIRMATIONS: usize = 2;

pub(super) fn fill(
    plan: &Plan,
    (outcomes, record): (&Outcomes, Option<&Arc<Record>>),
    standing: &Standing,
    results: &mut IndexMap<String, StrategyResult>,
) -> Result<()> {
    let Some(best) = standing.eligible().next().filter(|&best| !results[best].order.is_empty()) else {
        return Ok(());
    };
    let (plan, offers) = today::with_order_apart(plan, best, record)?;
    let paths = outcomes.paths.min(plan.study_paths(STUDY_PATHS));
    let mut limits = BTreeMap::new();
    for &offer in &offers {
        if limits.contains_key(&offer) {
            continue;
        }
        let sensitivity = Sensitivity { plan: &plan, outcomes, results, record, paths };
        // A rival that signs none of this offer keeps its cost, so only the cheapest of those can be the first to tie.
        let (moving, fixed): (Vec<_>, Vec<_>) =
            standing.eligible().skip(1).partition(|&rival| plan.strategies[rival].signs(offer));
        let (quote, mut limit) = (plan.offers[offer].rate, f64::INFINITY);
        for rival in fixed.into_iter().take(1).chain(moving) {
            limit = sensitivity
                .rate_of_tie((best, rival), offer)?
                .filter(|&rate| rate >= quote)
                .map_or(limit, |rate| limit.min(rate));
        }
        let far = if limit.is_finite() { limit } else { FURTHEST * quote };
        let limit = last_passing(&sensitivity, (best, offer), far)?.unwrap_or(limit);
        limits.insert(offer, limit.is_finite().then(|| plan.offers[offer].quote().show(limit)));
    }
    for (line, offer) in results[best].order.iter_mut().zip(offers) {
        let stricter = if line.rate_unit.higher_is_worse() { f64::min } else { f64::max };
        // A verdict that costs more than waiting, since waiting fails a check, is past its walk-away rate already.
        let walk_away = line.walk_away.filter(|&rate| stricter(rate, line.rate) == line.rate);
        line.sign_up_to = limits[&offer].into_iter().chain(walk_away).reduce(stricter);
    }
    Ok(())
}

/// The highest rate at which a strategy passes its checks, or `None` if it passes at the `far` one too.
///
/// Each path's figures are read between two runs, which is exact where a rate changes only the bills.
fn last_passing(main: &Sensitivity, (best, offer): (usize, OfferId), far: f64) -> Result<Option<f64>> {
    let Sensitivity { plan, outcomes, record, .. } = *main;
    let name = &plan.strategies[best].name;
    let own: Vec<_> =
        plan.checks.iter().filter(|check| check.strategy.as_ref().is_none_or(|only| only == name)).collect();
    let reads = |index: usize, check: &Check| {
        check.versus.as_ref() == Some(&plan.strategies[index].name)
            || check.measure.metric() == Metric::Regret
    };
    let played: Vec<_> = (0..plan.strategies.len())
        .filter(|&at| at == 0 || at == best || own.iter().any(|check| reads(at, check)))
        .collect();
    let only_played =
        |plan: &Plan| plan.with_strategies(played[1..].iter().map(|&index| plan.strategies[index].clone()));
    let mut worlds: Vec<Option<StressScenario>> = Vec::new();
    for check in &own {
        worlds.extend((!worlds.contains(&check.under)).then_some(check.under));
    }

    let mut figures = Vec::new();
    for figure in own.iter().map(|check| (check.measure.metric(), check.year)) {
        figures.extend((!figures.contains(&figure)).then_some(figure));
    }

    let (quote, few) = (plan.offers[offer].rate, only_played(plan));
    let is_linear = played.iter().all(|&index| main.is_linear(index, offer));
    let play = |rate: f64| -> Result<Vec<Outcomes>> {
        let at_rate = only_played(&with_rights_at(plan, &played, (offer, rate), record)?)
            .with_offer(offer, |offer| offer.rate = rate);
        let first =
            |plan: &Plan, paths: usize| Engine::new(plan).replaying(record).run(outcomes.paths.min(paths));
        let run = |world: &Option<StressScenario>| {
            let known = match world {
                None if rate == quote && outcomes.has_every_value() => Some(outcomes.of(&played, &figures)),
                None if is_linear => outcomes.of(&played, &figures).moved_as(
                    &first(&few, GLANCE)?,
                    &first(&at_rate, GLANCE)?,
                    &figures,
                ),
                _ => None,
            };
            known.map_or_else(
                || first(&world.map_or(at_rate.clone(), |world| at_rate.under(world)), KEPT_PATHS),
                Ok,
            )
        };
        worlds.iter().map(run).collect()
    };
    let passes = |runs: &[Outcomes]| {
        let run = |check: &Check| {
            worlds.iter().zip(runs).find(|(world, _)| **world == check.under).map(|(_, run)| run)
        };
        own.iter()
            .all(|check| run(check).is_some_and(|run| checks::judge(&few, check, run).results[name].passed))
    };
    if own.is_empty() {
        return Ok(None);
    }
    let mut high = (far, play(far)?);
    if passes(&high.1) {
        return Ok(None);
    }
    let mut low = (quote, play(quote)?);
    let mut confirmations = if is_linear { 0 } else { CONFIRMATIONS };
    loop {
        let (mut passing, mut failing) = (0.0, 1.0);
        for _ in 0..BISECTIONS {
            let share = f64::midpoint(passing, failing);
            let between: Vec<_> =
                low.1.iter().zip(&high.1).map(|(low, high)| low.towards(high, share, &figures)).collect();
            *(if passes(&between) { &mut passing } else { &mut failing }) = share;
        }
        let rate = low.0 + (high.0 - low.0) * passing;
        if confirmations == 0 {
            return Ok(Some(rate));
        }
        let tried = (rate, play(rate)?);
        *(if passes(&tried.1) { &mut low } else { &mut high }) = tried.clone();
        confirmations -= 1;
    }
}
