//! Today: what is in use and what it costs, and what each strategy would sign.

use std::sync::Arc;

use gpuhedge_base::error::Result;
use gpuhedge_scenario::{
    file::{Distribution, Scale},
    index::{Month, OfferId},
    plan::{Origin, Plan, Purchase, Strategy},
};
use gpuhedge_simulation::{
    contract::{Contract, pools_at},
    engine::{Block, Engine},
    measure::{self, OrderLine, StrategyResult, paired_cost},
    placement::Placer,
    policy,
    sample::{Period, Record},
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{STUDY_PATHS, in_order, rates};

/// A ladder's order is valued on this many of the first paths.
const ORDER_PATHS: usize = 8192;

/// Month 0 at median assumptions, signing nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Today {
    /// The mean GPUs in use, by type.
    pub gpus: IndexMap<String, f64>,
    pub monthly_cost: f64,
    /// The part of that which APIs take, and the rent beyond it that credits pay.
    pub monthly_api: f64,
    pub monthly_credits: f64,
}

pub fn in_use(plan: &Plan, record: Option<&Arc<Record>>) -> Result<Today> {
    let (end, median) = (plan.calendar.end_of(Month::TODAY), plan.with_strategies([]).at_medians());
    let (mut month, mut today) = (median.until(end), Today::default());
    // Work that could move at once has not moved yet.
    let a_month = month.inputs.add("switch_months".into(), Distribution::Fixed(1.0), Scale::Ratio);
    month
        .workloads
        .iter_mut()
        .filter(|workload| workload.starts_on.is_some())
        .for_each(|workload| workload.switch_months = a_month);
    let observe = |today: &mut Today, block: &Block| {
        let (whole, mut pools) = (block.paths.whole(Month::TODAY), Default::default());
        let load = whole.work.iter().map(|work| work.volume / end).collect();
        let held = policy::held_today(&month, block.paths);
        pools_at(held.iter(), (end * 0.5).into(), &mut pools);
        let gpus = Placer::default().gpus_in_use(&month, &Period { load: &load, ..whole }, &pools);
        for (gpu, chip) in plan.resources.gpus().filter(|&(gpu, _)| gpus[gpu][0] > 1e-9) {
            *today.gpus.entry(chip.kind.clone()).or_default() += gpus[gpu][0];
        }
        today.monthly_cost = block.ledgers[0].spend[0];
        for stream in &block.ledgers[0].totals.itemized {
            today.monthly_api += stream.api[0];
            today.monthly_credits += stream.credits[0];
        }
    };
    Engine::new(&month).replaying(record).observe(0..1, Today::default, observe, |found| today = found)?;
    Ok(today)
}

/// Needs the break-even rates, which are the walk-away rates of a lone offer that is bought without a ladder.
pub(super) fn fill_orders(
    plan: &Plan,
    paths: usize,
    record: Option<&Arc<Record>>,
    results: &mut IndexMap<String, StrategyResult>,
) -> Result<()> {
    let mut trials = Vec::new();
    for ((strategy, contracts), result) in
        plan.strategies.iter().zip(policy::todays_contracts(plan, record)?).zip(results.values_mut())
    {
        result.order =
            contracts.iter().map(|(origin, contract)| OrderLine::of(plan, contract, *origin)).collect();
        let has_ladder = !strategy.ladders.is_empty();
        if !has_ladder {
            result.order.iter_mut().for_each(|line| line.walk_away = result.break_even[&line.offer]);
        }
        let is_mix = contracts.iter().any(|(_, contract)| contract.offer != contracts[0].1.offer);
        if !contracts.is_empty() && (has_ladder || is_mix) {
            trials.push((with_and_without(plan, strategy, &contracts), has_ladder, result));
        }
    }
    let fill = |((trial, copies), has_ladder, result): ((Plan, Vec<OfferId>), bool, &mut StrategyResult)| {
        let paths = paths.min(plan.study_paths(if has_ladder && !plan.is_long() {
            ORDER_PATHS
        } else {
            STUDY_PATHS
        }));
        let outcomes = Engine::new(&trial).replaying(record).run(paths)?;
        let tried = measure::strategies(&trial, &outcomes);
        result.order_gain = has_ladder.then(|| paired_cost(&outcomes, 0, 1));
        for (line, copy) in result.order.iter_mut().zip(copies) {
            let tie = |other: usize| rates::tie(&trial, &outcomes, &tried, record, (1, other), copy);
            if has_ladder {
                line.walk_away = tie(0)?;
            }
            // In a mix a good offer can carry a bad one, which is then better dropped.
            let lacks = |other: &usize| {
                trial.strategies[*other].purchases.iter().all(|purchase| purchase.offer != copy)
            };
            if let Some(without) = (2..trial.strategies.len()).find(lacks) {
                let stricter = if line.rate_unit.higher_is_worse() { f64::min } else { f64::max };
                line.walk_away = line.walk_away.zip(tie(without)?).map(|(whole, own)| stricter(whole, own));
            }
        }
        Ok(())
    };
    in_order(trials, fill).map(drop)
}

/// A plan in which the rates of one strategy's order can move while its later rungs keep the quote, and each line's offer in it.
pub(super) fn with_order_apart(
    plan: &Plan,
    index: usize,
    record: Option<&Arc<Record>>,
) -> Result<(Plan, Vec<OfferId>)> {
    let (strategy, contracts) =
        (&plan.strategies[index], policy::todays_contracts(plan, record)?.remove(index));
    if strategy.ladders.is_empty() {
        return Ok((plan.clone(), contracts.iter().map(|(_, contract)| contract.offer).collect()));
    }
    let (mut trial, copies) = with_and_without(plan, strategy, &contracts);
    let signing = Strategy { name: strategy.name.clone(), ..trial.strategies.remove(1) };
    trial.strategies.clone_from(&plan.strategies);
    trial.strategies[index] = signing;
    Ok((trial, copies))
}

/// A plan of a strategy without today's order, then with it, and then, if it mixes offers, without each of them. The order is
/// of copies of its offers, so that their rates can move while later rungs keep the quote. Also returns each contract's copy.
fn with_and_without(
    plan: &Plan,
    strategy: &Strategy,
    contracts: &[(Origin, Contract)],
) -> (Plan, Vec<OfferId>) {
    let mut waiting = Strategy { name: "waiting".into(), ..strategy.clone() };
    waiting.ladders.iter_mut().for_each(|ladder| ladder.first_step = 0.0);
    waiting.purchases.retain(|purchase| purchase.sign_month > Month::TODAY);
    let (mut trial, mut copies) = (Plan { strategies: vec![waiting], ..plan.clone() }, Vec::new());
    for (_, contract) in contracts {
        let known = contracts.iter().zip(&copies).find(|((_, other), _)| other.offer == contract.offer);
        let copy = known.map(|(_, &copy)| copy);
        // No file can give an offer such a name.
        copies.push(copy.unwrap_or_else(|| trial.copy_offer(contract.offer, |copy| copy.name.push('\0'))));
    }
    let mut signing = Strategy { name: "signing".into(), ..trial.strategies[0].clone() };
    for ((origin, contract), &offer) in contracts.iter().zip(&copies) {
        signing.purchases.push(match origin {
            Origin::Buy => Purchase { offer, ..strategy.purchases[contract.line - plan.held.len()].clone() },
            _ => Purchase {
                from: contract.signing().term.0,
                streams: contract.streams,
                ..Purchase::today(offer, contract.size[0])
            },
        });
    }
    let mut offers = copies.clone();
    offers.sort_unstable();
    offers.dedup();
    let without = |&offer: &OfferId| {
        let purchases =
            signing.purchases.iter().filter(|purchase| purchase.offer != offer).cloned().collect();
        Strategy { name: format!("without {}", trial.offers[offer].name), purchases, ..signing.clone() }
    };
    let others: Vec<_> = offers.iter().filter(|_| offers.len() > 1).map(without).collect();
    trial.strategies.extend([signing].into_iter().chain(others));
    (trial, copies)
}
