//! How many lots pay, found by placing the term's work with and without the last of them.
//!
//! The load-duration curve gives the same answer where every rented hour has one price and nothing changes during the term.
//! This corrects it for quotas, caps, balances, workloads' dates, and orders that are still to arrive.

use gpuhedge_base::math::{Lanes, Mask, Reused};
use gpuhedge_scenario::{calendar::Hour, index::Month, plan::Ladder};

use super::{Buyer, rung::Candidate};
use crate::{contract::pools_holding, foresight::Stretch, sample::Period};

/// A gain within this share of the cost is no reason to change a size.
const SLACK: f64 = 1e-6;
/// A ladder's rule buys only lots that are wanted to their end, which this share of one stands for.
const SLIVER: f64 = 0.01;
/// Where the future is uncertain, a size is placed to within this share. The cost is flat near the best one.
const PRECISION: f64 = 0.01;
/// No purchase is of more lots.
const MOST_LOTS: f64 = 1e12;

pub(super) struct Term<'a> {
    pub start: Hour,
    pub market: Period<'a>,
    pub stretches: Vec<Stretch>,
    /// The months until the next chance to buy. A lot that does not pay in those is better bought then.
    pub soon: (Month, Month),
}

impl Term<'_> {
    /// Settles each candidate that is due, from the lowest ratio up, with the others as they stand.
    pub fn settle(&self, buyer: &mut Buyer, ladder: &Ladder, candidates: &mut [Candidate], paths: Mask) {
        let mut left: Vec<_> =
            candidates.iter().map(|own| if own.is_due { own.is_open & paths } else { Mask::NONE }).collect();
        loop {
            let (mut choice, mut lowest) = (Lanes::from(-1.0), Lanes::INFINITY);
            for (at, (candidate, &left)) in candidates.iter().zip(&left).enumerate() {
                let better = left & (choice.lt(0.0) | candidate.ratio.lt(lowest));
                (choice, lowest) =
                    (better.pick(at as f64, choice), better.pick(candidate.ratio.min(f64::MAX), lowest));
            }
            if !choice.ge(0.0).any() {
                return;
            }
            let lots = self.last_lot_that_pays(buyer, ladder, candidates, choice);
            for (at, (candidate, left)) in candidates.iter_mut().zip(&mut left).enumerate() {
                let is_chosen = choice.equals(at as f64);
                (candidate.lots, *left) = (is_chosen.pick(lots, candidate.lots), *left & !is_chosen);
            }
        }
    }

    /// Each further lot saves no more than the last, so this gallops from the size as it stands, and then bisects.
    fn last_lot_that_pays(
        &self,
        buyer: &mut Buyer,
        ladder: &Ladder,
        candidates: &[Candidate],
        choice: Lanes,
    ) -> Lanes {
        let chosen = |of: &dyn Fn(&Candidate) -> Lanes| {
            candidates
                .iter()
                .enumerate()
                .map(|(at, own)| of(own).when(choice.equals(at as f64)))
                .sum::<Lanes>()
        };
        let (first, cost) = (chosen(&|own| own.lots), chosen(&|own| own.cost * own.units_in_lot));
        let width = if ladder.caution.is_some() { Lanes::ONE } else { Lanes::from(SLIVER) };
        let (mut pays, mut fails) = (Lanes::ZERO, chosen(&|own| own.most_lots).min(MOST_LOTS) + 1.0);
        let precision = (first * if buyer.is_certain { 0.0 } else { PRECISION }).floor().max(1.0);
        let (mut lot, mut stride) = (first.max(1.0), precision);
        loop {
            let open = (fails - pays).gt(precision);
            if !open.any() {
                return pays;
            }
            // A lot of a spend commitment is a cent, which is too fine a difference to take.
            let width = width.max(lot * 1e-4);
            let least = cost * width * lot.le(first).pick(1.0 - SLACK, 1.0 + SLACK);
            let is_worth_it =
                self.saves(buyer, ladder, (candidates, choice), ([lot - width, lot], least), open);
            (pays, fails) = ((open & is_worth_it).pick(lot, pays), (open & !is_worth_it).pick(lot, fails));
            let middle = ((pays + fails) * 0.5).floor();
            lot = is_worth_it.pick((pays + stride).min(middle), (fails - stride).max(middle));
            stride *= 2.0;
        }
    }

    /// Where going from one count of the chosen lots to another saves at least so much in a mean hour, both soon and over the term.
    fn saves(
        &self,
        buyer: &mut Buyer,
        ladder: &Ladder,
        (candidates, choice): (&[Candidate], Lanes),
        (counts, least): ([Lanes; 2], Lanes),
        paths: Mask,
    ) -> Mask {
        let Buyer { plan, past, planned, balances, .. } = *buyer;
        let (mut soon, mut whole, mut pools) = (Lanes::ZERO, Lanes::ZERO, Reused::default());
        for stretch in &self.stretches {
            let has_failed = stretch.from.ge(plan.calendar.start_of(self.soon.1)) & soon.lt(0.0);
            let (contracts, paths) =
                (buyer.book.contracts().iter().chain(planned), paths & stretch.hours.gt(0.0) & !has_failed);
            if !paths.any() {
                continue;
            }
            let moment = if ladder.caution.is_some() { stretch.from } else { self.start.into() };
            if buyer.valuation.is_itemized {
                balances.project(
                    (plan, past),
                    contracts.clone(),
                    (stretch.from, &stretch.load),
                    &mut buyer.valuation.balances,
                );
            }
            pools_holding(contracts, |contract| contract.is_live_as_planned(moment), &mut pools);
            let (held, period) = (pools.len(), Period { load: &stretch.load, ..self.market });
            let [fewer, more] = counts.map(|count| {
                pools.truncate(held);
                for (at, own) in candidates.iter().enumerate() {
                    let units = choice.equals(at as f64).pick(count, own.lots) * own.units_in_lot;
                    let is_billed = plan.offers[own.rung.offer].ownership().is_none();
                    let margin = ladder.caution.map_or(0.0, |caution| caution.margin);
                    let bill = if is_billed { units * own.cost / (1.0 + margin) } else { Lanes::ZERO };
                    if units.gt(0.0).any() {
                        own.add_to(&mut pools, ladder.streams, units).bill = bill;
                    }
                }
                buyer.valuation.hourly_cost((plan, &period), &pools, paths, buyer.placer)
            });
            let gain = (fewer - more - least).when(paths);
            whole += gain * stretch.hours;
            soon += gain
                * self.soon.0.until(self.soon.1).map(|month| stretch.hours_in(plan, month)).sum::<Lanes>();
        }
        soon.ge(0.0) & whole.gt(0.0)
    }
}
