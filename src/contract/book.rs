//! The contracts that one strategy holds, and what signing and ending them settles.

use std::collections::VecDeque;

use super::{
    pools::{Holding, Pool},
    terms::{Contract, Order},
};
use crate::{
    calendar::{HOURS_PER_MEAN_MONTH, Hour},
    math::{Lanes, Mask, vectorized},
    plan::Plan,
    sample::{Drawn, Price},
};

#[derive(Debug, Clone, Default)]
pub(crate) struct Book {
    /// In order of signing, which is mostly the order of expiry.
    pub(super) contracts: VecDeque<Contract>,
    /// The pools and holdings as of the last call to `view`.
    pub pools: Vec<Pool>,
    pub holdings: Vec<Holding>,
    /// That view holds on every path until this moment.
    pub(super) steady_until: Hour,
    /// For each line, the paths on which it was cancelled or failed, and so is not renewed.
    stopped: Vec<Mask>,
    /// What changed hands this month apart from the bills, if anything did.
    settled: Option<Settled>,
    /// Fees and lost prepayments for hours beyond the horizon.
    fees_beyond: Lanes,
    /// Whether something was signed this month.
    pub has_signed: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Settled {
    /// Cash out that is not a fee: prepayments less refunds, and less prepayments that have become fees.
    pub advanced: Lanes,
    /// Exit and swap fees, and prepayments lost with a provider.
    pub fees: Lanes,
    /// The present value lost on prepayments that will now never be credited.
    pub financing: Lanes,
}

impl Book {
    /// Empties it for a new block of paths.
    pub fn reset(&mut self, lines: usize) {
        self.contracts.clear();
        self.stopped.clear();
        self.stopped.resize(lines, Mask::NONE);
        (self.steady_until, self.settled, self.fees_beyond) = (f64::NEG_INFINITY, None, Lanes::ZERO);
    }

    pub fn contracts(&self) -> &VecDeque<Contract> {
        &self.contracts
    }

    pub fn stopped(&self, line: usize) -> Mask {
        self.stopped[line]
    }

    pub fn stop(&mut self, line: usize, paths: Mask) {
        self.stopped[line] = self.stopped[line] | paths;
    }

    #[inline(always)]
    pub fn take_settled(&mut self) -> Option<Settled> {
        self.settled.take()
    }

    #[inline(always)]
    pub fn is_steady_until(&self, moment: Hour) -> bool {
        moment <= self.steady_until
    }

    /// Begins a month by dropping what has expired. Unless nothing can have, it returns the hourly bills
    /// that expired and all those that ran until then.
    #[inline(always)]
    pub fn open(&mut self, now: Hour) -> Option<(Lanes, Lanes)> {
        self.has_signed = false;
        if now < self.steady_until {
            return None;
        }
        let (mut expired, mut running, mut over) = (Lanes::ZERO, Lanes::ZERO, 0);
        let is_over = |contract: &Contract| match contract.dates {
            Some((_, end)) => end <= now,
            None => !contract.size.gt(0.0).any(),
        };
        for contract in &mut self.contracts {
            if let Some((start, end)) = contract.dates {
                running += if start < now { contract.bill } else { Lanes::ZERO };
                expired += if end <= now { contract.bill } else { Lanes::ZERO };
            } else {
                running += contract.bill.when(contract.start.lt(now));
                expired += contract.bill.when(contract.end.le(now));
                contract.drop_from(contract.end.le(now));
            }
            over += usize::from(is_over(contract));
        }
        // Contracts are large, and those at the front go without moving the others.
        let oldest = self.contracts.iter().take_while(|contract| is_over(contract)).count();
        self.contracts.drain(..oldest);
        if over > oldest {
            self.contracts.retain(|contract| !is_over(contract));
        }
        Some((expired, running))
    }

    pub fn sign(&mut self, plan: &Plan, order: &Order, month: usize, prices: &[Price], drawn: &Drawn) {
        vectorized! {
            if order.size.gt(0.0).any() {
                let contract = self.contracts.push_back_mut(Contract::new(plan, order, month, prices, drawn));
                contract.prepay(plan);
                if contract.prepaid.is_some() {
                    // Only what is credited inside the horizon counts, so that spend is the horizon's bills.
                    let counted = contract.credited(Lanes::ZERO, plan.calendar.end().into(), &plan.calendar);
                    self.settled.get_or_insert_default().advanced += counted;
                }
                (self.has_signed, self.steady_until) = (true, f64::NEG_INFINITY);
            }
        }
    }

    /// Ends a line's contracts early and without a fee, because another replaces them.
    pub fn end_line(&mut self, plan: &Plan, line: usize, moment: Lanes, month: usize) {
        for index in 0..self.contracts.len() {
            if self.contracts[index].line == line {
                let end = self.contracts[index].end.min(moment);
                self.release_prepayment(plan, index, end, Mask::ALL, month);
                (self.contracts[index].end, self.contracts[index].dates) = (end, None);
            }
        }
    }

    /// Cancels a contract for a `fee` share of its remaining value. What was prepaid and not yet credited comes back.
    pub fn cancel(&mut self, plan: &Plan, index: usize, paths: Mask, fee: f64, month: usize) {
        self.charge_fee(plan, index, paths, fee, month);
        self.remove(plan, index, paths, month);
    }

    /// Ends a contract whose provider has failed. What was prepaid and not yet credited is lost.
    pub fn fail(&mut self, plan: &Plan, index: usize, paths: Mask, month: usize) {
        let (contract, calendar) = (&self.contracts[index], &plan.calendar);
        let uncredited = |moment: Hour| contract.credited(moment.into(), contract.end, calendar).when(paths);
        self.book_fee(uncredited(calendar.start_of(month)), uncredited(calendar.end()));
        self.remove(plan, index, paths, month);
    }

    /// Moves a contract to another GPU on some paths, for a fee.
    pub fn swap(
        &mut self,
        plan: &Plan,
        index: usize,
        mut swapped: Contract,
        paths: Mask,
        fee: f64,
        month: usize,
    ) {
        self.charge_fee(plan, index, paths, fee, month);
        swapped.drop_from(!paths);
        self.contracts[index].drop_from(paths);
        self.contracts.push_back(swapped);
        self.steady_until = f64::NEG_INFINITY;
    }

    /// Charges a `fee` share of a contract's remaining value.
    fn charge_fee(&mut self, plan: &Plan, index: usize, paths: Mask, fee: f64, month: usize) {
        let fee_from =
            |moment: Hour| self.contracts[index].value_from(moment.into(), &plan.calendar).when(paths) * fee;
        self.book_fee(fee_from(plan.calendar.start_of(month)), fee_from(plan.calendar.end()));
    }

    /// The part of a fee that is for hours beyond the horizon is no more a cost than their bills would be.
    fn book_fee(&mut self, whole: Lanes, beyond: Lanes) {
        self.settled.get_or_insert_default().fees += whole - beyond;
        self.fees_beyond += beyond;
    }

    fn remove(&mut self, plan: &Plan, index: usize, paths: Mask, month: usize) {
        self.release_prepayment(plan, index, plan.calendar.start_of(month).into(), paths, month);
        self.stop(self.contracts[index].line, paths);
        self.contracts[index].drop_from(paths);
    }

    /// Returns the counted prepayment that would have been credited after a moment.
    fn release_prepayment(&mut self, plan: &Plan, index: usize, from: Lanes, paths: Mask, month: usize) {
        let (contract, settled) = (&self.contracts[index], self.settled.get_or_insert_default());
        let uncredited = contract.credited(from, plan.calendar.end().into(), &plan.calendar).when(paths);
        settled.advanced -= uncredited;
        settled.financing += uncredited * (plan.discount[contract.signed_month] - plan.discount[month]);
        self.steady_until = f64::NEG_INFINITY;
    }

    /// What cannot be cancelled when the horizon ends. Prepayment that is credited later was not counted
    /// as spend, so it counts here.
    #[inline(always)]
    pub fn owed_after(&self, plan: &Plan) -> Lanes {
        let mut owed = self.fees_beyond;
        for contract in &self.contracts {
            owed += contract.binding_from(plan, plan.calendar.end().into());
        }
        owed
    }

    /// What is owed from the start of `month` on and cannot be cancelled, and the months that are left
    /// on the contracts, weighted by their hourly bills.
    pub fn exposure(&self, plan: &Plan, month: usize) -> (Lanes, Lanes) {
        vectorized! {
            let (mut owed, mut weighted, mut bills) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
            for contract in &self.contracts {
                owed += contract.owed(plan, month);
                weighted += contract.bill * (contract.end - plan.calendar.start_of(month));
                bills += contract.bill;
            }
            (owed, weighted.per(bills * HOURS_PER_MEAN_MONTH))
        }
    }
}
