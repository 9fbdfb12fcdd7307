//! What each strategy signs today. An order is one number, so a ladder's first rung is sized on the median path.

use std::sync::Arc;

use gpuhedge_base::error::Result;
use gpuhedge_scenario::{
    calendar::Hour,
    index::{Month, OfferId},
    plan::{Origin, Plan, Strategy},
};

use super::{Policy, Wants};
use crate::{
    balance::Balances,
    contract::{Book, Contract, Order},
    foresight::Past,
    placement::Placer,
    sample::{Paths, PeriodLoads, Record, Sampler},
};

/// For each strategy, what it signs today, each with whether it is a purchase or a rung. Every lane is the same.
pub fn todays_contracts(plan: &Plan, record: Option<&Arc<Record>>) -> Result<Vec<Vec<(Origin, Contract)>>> {
    let median = plan.at_medians();
    let mut sampler = Sampler::new(&median, record);
    sampler.sample(0)?;
    let of = |strategy: &Strategy| {
        let (book, lines) = (opening_book(&median, strategy, &sampler.paths), strategy.lines(plan));
        let mut signed: Vec<_> = book.contracts().iter().collect();
        signed.sort_by_key(|contract| contract.line);
        let signed = signed.into_iter().map(|contract| (lines[contract.line].origin, contract.clone()));
        signed.filter(|(origin, contract)| *origin != Origin::Held && contract.is_held().any()).collect()
    };
    Ok(median.strategies.iter().map(of).collect())
}

/// For each strategy, the rungs that it signs today on every path.
pub fn todays_rungs(plan: &Plan, record: Option<&Arc<Record>>) -> Result<Vec<Vec<Order>>> {
    if plan.strategies.iter().flat_map(|strategy| &strategy.ladders).all(|ladder| ladder.first_step == 0.0) {
        return Ok(vec![Vec::new(); plan.strategies.len()]);
    }
    let rung = |(origin, contract): (Origin, Contract)| {
        let Contract { line, offer, size, streams, .. } = contract;
        (origin == Origin::Ladder).then(|| Order {
            line,
            offer,
            size,
            term: contract.signing().term,
            streams,
        })
    };
    Ok(todays_contracts(plan, record)?
        .into_iter()
        .map(|signed| signed.into_iter().filter_map(rung).collect())
        .collect())
}

/// Of a strategy's purchases and today's rungs, the one whose first term runs furthest past the horizon, with its end.
/// Some of that one's risk is not simulated.
pub fn outliving(plan: &Plan, strategy: &Strategy) -> Option<(OfferId, Hour)> {
    let bought = strategy
        .purchases
        .iter()
        .map(|purchase| (purchase.offer, purchase.first_end(&plan.offers, &plan.calendar)));
    let is_too_long = |&offer: &OfferId| {
        let start = plan.offers[offer].delivery.earliest_start(Month::TODAY, &plan.calendar);
        plan.is_outlived(offer, plan.offers[offer].term.after(1, start, &plan.calendar))
    };
    let may_sign = strategy.ladders.iter().flat_map(|ladder| &ladder.offers).any(is_too_long);
    // A median path that cannot be sampled has stopped the run before this.
    let rungs = may_sign
        .then(|| todays_rungs(&Plan { strategies: vec![strategy.clone()], ..plan.clone() }, None).ok());
    let rungs = rungs.into_iter().flatten().flatten().flatten().map(|rung| (rung.offer, rung.term.1));
    bought
        .rev()
        .chain(rungs)
        .filter(|&(offer, end)| plan.is_outlived(offer, end))
        .max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The contracts that are held before anything is signed.
pub fn held_today(plan: &Plan, paths: &Paths) -> Vec<Contract> {
    opening_book(plan, &plan.strategies[0], paths).contracts().to_vec()
}

fn opening_book(plan: &Plan, strategy: &Strategy, paths: &Paths) -> Book {
    let (mut book, mut room) = (Book::default(), PeriodLoads::default());
    book.reset(strategy.lines(plan).len());
    let mut balances = Balances::default();
    balances.reset(plan, &paths.drawn);
    Policy::new(plan, strategy, None).decide(
        &Past::at(plan, paths, Month::TODAY, &mut room),
        (&mut book, &mut balances),
        (&mut Placer::default(), &mut Wants::default()),
    );
    book
}
