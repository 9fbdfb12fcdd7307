//! One purchase from a ladder's offers or those of `[later]`: how many lots of each to sign for one start.

use gpuhedge_base::math::{Hours, Lanes, Mask, Reused, vectorized};
use gpuhedge_scenario::{
    calendar::Hour,
    index::{By, Id, StreamId},
    plan::Ladder,
};

use super::{
    Buyer, WHOLE,
    lots::Term,
    need::Need,
    rung::{Candidate, Rung},
    want::{Want, soon},
};
use crate::{
    contract::{Contract, Order, Pool, pools_holding},
    foresight::Forecast,
    sample::Period,
};

/// Each offer is asked this share more than the one before it, so that two alike do not split a purchase into parts of lots.
const PRECEDENCE: f64 = 1e-5;

#[derive(Clone, Copy)]
pub(super) enum Occasion {
    /// It buys at most this share of the need.
    Review { step: f64 },
    /// It buys no more than the contracts that end from this moment up to its start.
    FollowOn { ending_from: Hour },
}

#[derive(Default)]
pub(super) struct Sizer {
    pools: Reused<Pool>,
    gaps: Vec<Lanes>,
}

impl Sizer {
    pub fn buy(
        &mut self,
        buyer: &mut Buyer,
        want: &mut Want,
        (ladder, first_line): (&Ladder, usize),
        occasion: Occasion,
    ) {
        let (Self { pools, gaps }, plan, past, term @ (start, _)) = (self, buyer.plan, buyer.past, want.term);
        let Want { candidates, need, cover, prices, has_own_prices, rentals, .. } = want;
        if candidates.is_empty() {
            return;
        }
        buyer.placer.is_rough = true;
        let market = if *has_own_prices { Period { prices, ..past.seen } } else { past.seen };
        std::mem::swap(rentals, &mut buyer.valuation.rentals);
        vectorized! {
            for candidate in candidates.iter_mut() {
                candidate.lots = Lanes::ZERO;
            }
            if need.covered.len() == 1 && ladder.caution.is_none() {
                fill_lone_gap(buyer, (need.covered[StreamId::at(0)], start), candidates);
            } else {
                let covered = &Period { load: &need.covered, week: &plan.level_week, ..market };
                fill_gaps(buyer, ladder, (covered, start.into()), candidates, pools);
                let mut arrived = Lanes::from(start);
                if ladder.caution.is_some() {
                    for order in arriving(buyer, (start, early_in(term))) {
                        arrived = order.is_held().pick(arrived.max(order.signing().term.0), arrived);
                    }
                }
                if arrived.gt(start).any() {
                    // A gap that an order is about to fill is too short to pay for a term.
                    gaps.clear();
                    gaps.extend(candidates.iter_mut().map(|candidate| std::mem::take(&mut candidate.lots)));
                    fill_gaps(buyer, ladder, (covered, arrived), candidates, pools);
                    candidates.iter_mut().zip(&*gaps).for_each(|(candidate, &before)| candidate.lots = candidate.lots.min(before));
                }
            }
            for candidate in candidates.iter_mut().filter(|candidate| candidate.is_due && candidate.lots.gt(0.0).any()) {
                let whole = (candidate.lots + if ladder.caution.is_some() { 1e-6 } else { WHOLE }).floor();
                let is_rounded_up = match ladder.caution {
                    Some(_) => need.last_lot_pays((plan, &market), candidate, candidate.lots - whole),
                    None => Mask::NONE,
                };
                candidate.lots = (whole + Lanes::ONE.when(is_rounded_up)).min(candidate.most_lots);
            }
            let doubtful = needs_placing(buyer, ladder, term);
            if doubtful.any() {
                term_ahead(buyer, ladder, (term, market), (need, candidates), *cover).settle(buyer, ladder, candidates, doubtful);
            }
            buyer.placer.is_rough = false;
            std::mem::swap(rentals, &mut buyer.valuation.rentals);

            for candidate in candidates.iter().filter(|candidate| candidate.is_due && candidate.lots.gt(0.0).any()) {
                let most = match occasion {
                    Occasion::Review { .. } if ladder.caution.is_some() => Lanes::INFINITY,
                    Occasion::Review { step } => ((candidate.need * candidate.lots_in_unit).max(candidate.lots) * step - WHOLE).ceil(),
                    Occasion::FollowOn { ending_from } => (ending(buyer, candidate, &need.mean, (ending_from, start)) * candidate.lots_in_unit + 1e-6).floor(),
                };
                let (Rung { position, offer, term, least, .. }, mut size) = (candidate.rung, candidate.lots.min(most) * candidate.lot);
                if ladder.caution.is_some() && least > 0.0 {
                    // The smallest purchase that is sold may pay even with a part of it idle.
                    let smallest = (least / candidate.lot - WHOLE).ceil();
                    let pays = size.gt(smallest * candidate.lot * candidate.ratio) & smallest.le(most.min(candidate.most_lots));
                    size = pays.pick(size.max(smallest * candidate.lot), size);
                }
                let size = size.when(size.ge(least) & size.gt(0.0));
                past.sign(plan, buyer.book, &Order { line: first_line + position, offer, size, term, streams: ladder.streams });
            }
        }
    }
}

/// The gap of a scenario's only stream, which needs no programme. Late delivery is ignored, since a new rung is as late.
#[inline(always)]
fn fill_lone_gap(buyer: &Buyer, (mut gap, start): (Lanes, Hour), candidates: &mut [Candidate]) {
    let (plan, seen, stream) = (buyer.plan, &buyer.past.seen, StreamId::at(0));
    for contract in buyer.contracts().filter(|contract| contract.may_be_live_as_planned(start)) {
        gap -= (contract.capacity * contract.supply.speed(plan, seen, stream))
            .when(contract.is_live_as_planned(start.into()));
    }
    for candidate in candidates {
        let units = gap.max(0.0) * candidate.supply.units_for_work(plan, seen, stream);
        candidate.lots = (units * candidate.lots_in_unit).when(candidate.is_open & candidate.ratio.lt(1.0));
    }
}

/// Places the covered load on what will be held and on the offers, each at its cost. What an offer gets is its gap.
#[inline(always)]
fn fill_gaps(
    buyer: &mut Buyer,
    ladder: &Ladder,
    (covered, moment): (&Period, Lanes),
    candidates: &mut [Candidate],
    pools: &mut Reused<Pool>,
) {
    let plan = buyer.plan;
    let is_even = moment.is_even();
    pools_holding(
        buyer.contracts().filter(|contract| !is_even || contract.may_be_live_as_planned(Hours(moment[0]))),
        #[inline(always)]
        |contract| contract.is_live_as_planned(moment),
        pools,
    );
    // What is held is used before anything more is bought.
    pools.iter_mut().for_each(|pool| pool.sublet = None);
    let held = pools.len();
    for (at, candidate) in candidates.iter().enumerate() {
        let mut enough = candidate.units_in_lot;
        for (stream, load) in covered.load.entries() {
            enough += *load * candidate.supply.units_for_work(plan, covered, stream) * 2.0;
        }
        let capacity = enough.min(candidate.most_lots * candidate.units_in_lot).when(candidate.is_open);
        candidate.add_to(pools, ladder.streams, capacity).asked =
            Some(candidate.cost * (1.0 + PRECEDENCE * at as f64));
    }
    let units = buyer.valuation.units_in_use((plan, covered), pools, buyer.placer);
    for (candidate, &units) in candidates.iter_mut().zip(&units[held..]) {
        candidate.lots += units * candidate.lots_in_unit;
    }
}

/// Where the load-duration curve may be wrong, since rent has more than one price or something changes during the term.
#[inline(always)]
fn needs_placing(buyer: &Buyer, ladder: &Ladder, (start, end): (Hour, Hour)) -> Mask {
    let Buyer { plan, past, .. } = *buyer;
    let is_by_worth = ladder.caution.is_some();
    if buyer.has_limits || (is_by_worth && buyer.is_certain) {
        return Mask::ALL;
    }
    let mut paths = if buyer.valuation.is_itemized {
        buyer.balances.outlast(plan, buyer.contracts(), start)
    } else {
        Mask::NONE
    };
    for workload in (0..plan.workloads.len()).filter(|&workload| plan.workloads[workload].has_dates()) {
        let (from, until) = past.dates_of(plan, workload);
        paths = paths | (until.lt(end) & until.gt(plan.calendar.start_of(past.month)));
        paths = paths | if is_by_worth { from.gt(start) & from.lt(end) } else { Mask::NONE };
    }
    if is_by_worth {
        for order in arriving(buyer, (early_in((start, end)) - Hours(1.0), end)) {
            paths = paths | order.is_held();
        }
    }
    paths
}

/// No discount is so deep that a term pays for itself before this.
fn early_in((start, end): (Hour, Hour)) -> Hour {
    start + (end - start) * 0.25
}

/// The orders that arrive during a term. A renewal brings nothing new.
fn arriving<'a>(buyer: &'a Buyer, (start, end): (Hour, Hour)) -> impl Iterator<Item = &'a Contract> {
    let is_new =
        |order: &&Contract| buyer.book.contracts().iter().all(|contract| contract.line != order.line);
    let orders = buyer.book.contracts().iter().chain(buyer.planned.iter().filter(is_new));
    orders.filter(move |order| start < order.signing().term.0 && order.signing().term.0 < end)
}

/// A ladder's rule takes the load as it was seen, until it is known to end. With `busy` written, that load is level.
fn term_ahead<'a>(
    buyer: &Buyer<'a, '_>,
    ladder: &Ladder,
    ((start, end), mut market): ((Hour, Hour), Period<'a>),
    (need, candidates): (&Need, &[Candidate]),
    cover: Lanes,
) -> Term<'a> {
    let Buyer { plan, past, .. } = *buyer;
    let (mut forecast, mut cuts) =
        (past.forecast(plan), buyer.balances.dates(plan, buyer.contracts(), start));
    if ladder.caution.is_some() {
        for (stream, level) in forecast.levels.entries_mut() {
            *level = if ladder.streams.has(stream) { *level * cover } else { Lanes::ZERO };
        }
        cuts.extend(
            arriving(buyer, (start, end))
                .map(|order| order.is_held().pick(order.signing().term.0, f64::INFINITY)),
        );
    } else {
        let dates =
            forecast.dates.iter().map(|&(_, until)| (Lanes::from(f64::NEG_INFINITY), until)).collect();
        let levels = if ladder.busy.is_some() { need.covered.clone() } else { need.mean.clone() };
        forecast = Forecast { levels, dates, has_seasons: false };
        market.week = if ladder.busy.is_some() { &plan.level_week } else { market.week };
    }
    let stretches = forecast.project(plan, past.month, (start, end.into()), cuts);
    Term { start, market, stretches, soon: soon(plan, ladder, past.month, candidates) }
}

/// The contracts that end between two moments, in a candidate's units. They convert at the work that both can do.
#[inline(always)]
fn ending(
    buyer: &Buyer,
    candidate: &Candidate,
    loads: &By<StreamId, Lanes>,
    (from, until): (Hour, Hour),
) -> Lanes {
    let (plan, seen, mut units) = (buyer.plan, &buyer.past.seen, Lanes::ZERO);
    buyer.book.each_ending(
        plan.calendar.start_of(buyer.past.month),
        from..=until,
        #[inline(always)]
        |contract| {
            let (mut new, mut old) = (Lanes::ZERO, Lanes::ZERO);
            for (stream, &load) in loads.entries().filter(|(stream, _)| contract.streams.has(*stream)) {
                let was = contract.supply.units_for_work(plan, seen, stream);
                let will_be = candidate.supply.units_for_work(plan, seen, stream);
                new += (load * will_be).when(was.gt(0.0));
                old += (load * was).when(will_be.gt(0.0));
            }
            units += contract.capacity * new.over_or_zero(old);
        },
    );
    units
}
