//! The contracts that one strategy holds, and what signing and ending them settles.

use std::ops::RangeInclusive;

use gpuhedge_base::math::{Hours, Lanes, Mask, Money, Reused, vectorized};
use gpuhedge_scenario::{
    calendar::{HOURS_PER_MEAN_MONTH, Hour},
    index::{By, Month, ResourceId},
    instrument::{Charge, Schedule},
    plan::Plan,
};

use super::{
    pools::{Holding, Pool},
    queue::Queue,
    schedules::Cache,
    signed::{Contract, Ending, Interval, Order},
};
use crate::sample::{Period, Price};

/// Earlier than any moment, for a view that holds at no other time.
pub(super) const OUTDATED: Hour = Hours(f64::NEG_INFINITY);

#[derive(Debug, Clone, Default)]
pub struct Book {
    /// In order of signing, which is mostly the order of expiry.
    pub(super) contracts: Queue<Contract>,
    /// The contracts that were due to end by the start of this month and were held until then, for a buyer who follows them.
    lapsed: Option<Reused<Ending>>,
    /// The pools and holdings as of the last call to `view`.
    pub pools: Reused<Pool>,
    pub holdings: Reused<Holding>,
    /// The moment that they are of.
    pub(super) viewed_at: Lanes,
    /// That view holds on every path until this moment.
    pub unchanged_until: Hour,
    /// For each line, the paths on which it was cancelled or failed, and so is not renewed.
    stopped: Vec<Mask>,
    /// What changed hands this month apart from the bills, until the ledger has posted it.
    pub settled: Option<Settled>,
    /// Fees and lost prepayments for hours beyond the horizon.
    fees_beyond: Money<Lanes>,
    /// Whether this month may owe more, or be locked in for longer, than the last.
    pub has_changed: bool,
    /// A prepayment can be used up faster than the fee to cancel falls, so that more is owed with no change at all.
    may_come_to_owe_more: bool,
    cache: Cache,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Settled {
    /// Cash out that is not a fee: prepayments less refunds, and less prepayments that have become fees.
    pub advanced: Money<Lanes>,
    /// Exit and swap fees, and prepayments lost with a provider.
    pub fees: Money<Lanes>,
    /// The part of those that is for hours beyond the horizon. It is cash and expense, but no cost.
    pub fees_beyond: Money<Lanes>,
    /// The part of `fees` that is on contracts that were signed today.
    pub fees_on_order: Money<Lanes>,
    /// The present value lost on prepayments that will now never be credited.
    pub financing: Money<Lanes>,
}

/// What owned servers come to in a month.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sales {
    /// Of those whose time ends.
    pub proceeds: Lanes,
    /// The part of that which is only what servers that run on are worth as the horizon ends, and so no cash.
    pub notional: Lanes,
    /// The part of it that is for servers that were bought today.
    pub on_order: Lanes,
    /// What turns the month's share of the price, less the proceeds, into straight-line depreciation and any
    /// gain or loss on a real sale.
    pub to_expense: Lanes,
}

/// The part of a holding that was signed today, by capacity and by bills.
pub struct Ordered {
    pub capacity: Lanes,
    pub bills: Lanes,
}

/// Whether a contract is part of today's order.
fn is_ordered_today(plan: &Plan, contract: &Contract) -> bool {
    contract.line >= plan.held.len() && contract.signing().month == Month::TODAY
}

/// Whether it was signed, and any prepayment made, before the horizon began.
fn is_inherited(plan: &Plan, contract: &Contract) -> bool {
    contract.line < plan.held.len() && contract.signing().month == Month::TODAY
}

impl Book {
    /// Empties it for a new block of paths.
    pub fn reset(&mut self, lines: usize) {
        self.contracts.clear();
        self.stopped.clear();
        self.stopped.resize(lines, Mask::NONE);
        (self.unchanged_until, self.fees_beyond) = (OUTDATED, Money::default());
        (self.settled, self.may_come_to_owe_more) = (None, false);
    }

    pub fn contracts(&self) -> &[Contract] {
        &self.contracts
    }

    pub fn keep_lapsed(&mut self, is_wanted: bool) {
        self.lapsed = is_wanted.then(|| self.lapsed.take().unwrap_or_default());
    }

    /// Those that are due to end after this month's start, with when.
    #[inline(always)]
    fn running(&self, now: Hour) -> impl Iterator<Item = (&Contract, Hour)> {
        self.contracts
            .iter()
            .map(|contract| (contract, contract.signing().term.1))
            .filter(move |&(_, end)| end > now)
    }

    /// When each is due to end, of those that are running and those that have just lapsed.
    pub fn ends(&self, now: Hour) -> impl Iterator<Item = Hour> {
        self.running(now).map(|(_, end)| end).chain(self.lapsed().iter().map(|lapsed| lapsed.end))
    }

    /// Shows each of those that is due to end within some time.
    #[inline(always)]
    pub fn each_ending(&self, now: Hour, time: RangeInclusive<Hour>, mut show: impl FnMut(&Ending)) {
        let mut running = Ending::default();
        for (contract, _) in self.running(now).filter(|(_, end)| time.contains(end)) {
            running.set(contract);
            show(&running);
        }
        for lapsed in self.lapsed().iter().filter(|lapsed| time.contains(&lapsed.end)) {
            show(lapsed);
        }
    }

    fn lapsed(&self) -> &[Ending] {
        self.lapsed.as_deref().unwrap_or_default()
    }

    pub fn stopped(&self, line: usize) -> Mask {
        self.stopped[line]
    }

    pub fn stop(&mut self, line: usize, paths: Mask) {
        self.stopped[line] = self.stopped[line] | paths;
    }

    #[inline]
    pub fn is_unchanged_until(&self, moment: Hour) -> bool {
        moment <= self.unchanged_until
    }

    /// Begins a month by dropping what has expired. Unless nothing can have, it returns the hourly bills
    /// that expired and all those that ran until then.
    #[inline(always)]
    pub fn open(&mut self, now: Hour) -> Option<(Lanes, Lanes)> {
        self.has_changed = self.may_come_to_owe_more;
        if let Some(lapsed) = &mut self.lapsed {
            lapsed.clear();
            for contract in self.contracts.iter().filter(|contract| contract.signing().term.1 <= now) {
                lapsed.add().set(contract);
            }
        }
        let runs_on = |contract: &Contract| contract.dates.is_some_and(|(_, end)| end > now);
        if now < self.unchanged_until || self.contracts.iter().all(runs_on) {
            return None;
        }
        self.has_changed = true;
        let (mut expired, mut running, mut over) = (Lanes::ZERO, Lanes::ZERO, 0);
        let is_over = |contract: &Contract| match contract.dates {
            Some((_, end)) => end <= now,
            None => !contract.is_held().any(),
        };
        for contract in self.contracts.iter_mut() {
            if let Some((start, end)) = contract.dates {
                running += contract.bill * f64::from(start < now);
                expired += contract.bill * f64::from(end <= now);
            } else {
                running += contract.bill.when(contract.start().lt(now));
                expired += contract.bill.when(contract.end().le(now));
                contract.drop_from(contract.end().le(now));
            }
            over += usize::from(is_over(contract));
        }
        self.contracts.remove(over, is_over);
        Some((expired, running))
    }

    pub fn sign(&mut self, plan: &Plan, order: &Order, month: Month, seen: &Period) {
        let calendar = &plan.calendar;
        vectorized! {
            if order.size.gt(0.0).any() {
                let contract = self.contracts.push(Contract::new(plan, order, month, seen, &mut self.cache));
                if contract.is_paid_ahead && !is_inherited(plan, contract) {
                    let prepaid = contract.money(|schedule| schedule.credited(Hours::ZERO, Hours::NEVER, calendar));
                    self.settled.get_or_insert_default().advanced += prepaid;
                }
                self.may_come_to_owe_more |= contract.is_paid_ahead && contract.schedule().cancellation().is_some();
                (self.has_changed, self.unchanged_until) = (true, OUTDATED);
            }
        }
    }

    /// The contract that an order would give at a month's prices.
    pub fn preview(&mut self, plan: &Plan, order: &Order, month: Month, seen: &Period) -> Contract {
        Contract::new(plan, order, month, seen, &mut self.cache)
    }

    /// Ends a line's contracts early and without a fee, because another replaces them.
    pub fn end_line(&mut self, plan: &Plan, line: usize, moment: Lanes, month: Month) {
        for index in 0..self.contracts.len() {
            if self.contracts[index].line == line {
                let end = self.contracts[index].end().min(moment);
                self.release_prepayment(plan, index, end, Mask::ALL, month);
                self.contracts[index].cut_short(end);
            }
        }
    }

    /// Cancels a contract for a `fee` share of its remaining value. What was prepaid and not yet credited comes back.
    pub fn cancel(&mut self, plan: &Plan, index: usize, paths: Mask, fee: f64, month: Month) {
        self.charge_fee(plan, index, paths, fee, month);
        self.remove(plan, index, paths, month);
    }

    /// Ends a contract whose provider has failed. What was prepaid and not yet credited is lost.
    pub fn fail(&mut self, plan: &Plan, index: usize, paths: Mask, month: Month) {
        let (contract, calendar) = (&self.contracts[index], &plan.calendar);
        let uncredited = |from| contract.money(|schedule| schedule.credited(from, Hours::NEVER, calendar));
        let (whole, beyond) = (uncredited(calendar.start_of(month)), uncredited(calendar.end()));
        self.book_fee(paths, whole, beyond, is_ordered_today(plan, contract));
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
        month: Month,
    ) {
        self.charge_fee(plan, index, paths, fee, month);
        swapped.drop_from(!paths);
        self.contracts[index].drop_from(paths);
        self.contracts.push(swapped);
        self.unchanged_until = OUTDATED;
    }

    /// Charges a `fee` share of a contract's remaining value.
    fn charge_fee(&mut self, plan: &Plan, index: usize, paths: Mask, fee: f64, month: Month) {
        let (contract, calendar) = (&self.contracts[index], &plan.calendar);
        let fee_from = |from| contract.money(|schedule| schedule.billed(from, Hours::NEVER, calendar)) * fee;
        let (whole, beyond) = (fee_from(calendar.start_of(month)), fee_from(calendar.end()));
        self.book_fee(paths, whole, beyond, is_ordered_today(plan, contract));
    }

    /// The part of a fee that is for hours beyond the horizon is no more a cost than their bills would be.
    fn book_fee(&mut self, paths: Mask, whole: Money<Lanes>, beyond: Money<Lanes>, is_ordered: bool) {
        let (within, beyond) = (Money((whole - beyond).0.when(paths)), Money(beyond.0.when(paths)));
        let settled = self.settled.get_or_insert_default();
        settled.fees += within;
        settled.fees_beyond += beyond;
        if is_ordered {
            settled.fees_on_order += within;
        }
        self.fees_beyond += beyond;
    }

    fn remove(&mut self, plan: &Plan, index: usize, paths: Mask, month: Month) {
        self.release_prepayment(plan, index, plan.calendar.start_of(month).into(), paths, month);
        self.stop(self.contracts[index].line, paths);
        self.contracts[index].drop_from(paths);
    }

    /// Returns the prepayment that would have been credited after a moment.
    fn release_prepayment(&mut self, plan: &Plan, index: usize, from: Lanes, paths: Mask, month: Month) {
        let (contract, settled) = (&self.contracts[index], self.settled.get_or_insert_default());
        let uncredited = Money(
            contract
                .credited(&Interval::between(from, plan.calendar.end().into()), &plan.calendar)
                .0
                .when(paths),
        );
        settled.advanced -=
            Money(contract.credited(&Interval::between(from, contract.end()), &plan.calendar).0.when(paths));
        settled.financing += uncredited * (plan.discount[contract.signing().month] - plan.discount[month]);
        (self.has_changed, self.unchanged_until) = (true, OUTDATED);
    }

    pub fn sales(&self, plan: &Plan, month: Month, prices: &By<ResourceId, Price>) -> Sales {
        let (mut sales, calendar) = (Sales::default(), &plan.calendar);
        for contract in self.contracts.iter() {
            let offer = &plan.offers[contract.offer];
            let (Some(ownership), &[gpu]) = (offer.ownership(), offer.capacity().held()) else { continue };
            let ends = contract.end().le(calendar.end_of(month));
            let kept = contract.money(|schedule| {
                Charge::THE_RATE
                    * (ownership.sale(schedule, calendar) * schedule.share_of_use(month, calendar))
            });
            sales.to_expense -= kept.0;
            if ends.any() {
                let share =
                    contract.on_each_path(|schedule, _| ownership.sale(schedule, calendar)).when(ends);
                let proceeds = contract.size * share * offer.rate * prices[gpu].index;
                let runs_on = contract
                    .on_each_path(|schedule, _| (schedule.signing.term.1 + schedule.signing.late).0)
                    .gt(plan.sells_at);
                sales.proceeds += proceeds;
                sales.notional += proceeds.when(runs_on);
                sales.to_expense += runs_on.pick(proceeds, contract.size_at_rate * share);
                if is_ordered_today(plan, contract) {
                    sales.on_order += proceeds;
                }
            }
        }
        sales
    }

    /// Whether some holding is of a line that has a contract which was signed today.
    pub fn runs_any_of_todays_order(&self, plan: &Plan) -> bool {
        let is_held = |contract: &Contract| self.holdings.iter().any(|holding| holding.line == contract.line);
        self.contracts.iter().any(|contract| is_ordered_today(plan, contract) && is_held(contract))
    }

    /// The shares of a holding that were signed today. `None` where none of it was.
    #[inline(always)]
    pub fn ordered_today(&self, plan: &Plan, holding: &Holding) -> Option<Ordered> {
        let in_line = || self.contracts.iter().filter(|contract| contract.line == holding.line);
        in_line().find(|contract| is_ordered_today(plan, contract))?;
        let [mut capacity, mut bills, mut all_bills] = [Lanes::ZERO; 3];
        for contract in in_line().filter(|contract| self.pools[holding.pool].is_home_of(contract)) {
            let live = contract.is_live(self.viewed_at);
            all_bills += contract.bill.when(live);
            if is_ordered_today(plan, contract) {
                capacity += contract.capacity.when(live);
                bills += contract.bill.when(live);
            }
        }
        Some(Ordered {
            capacity: capacity.over_or_zero(holding.capacity),
            bills: bills.over_or_zero(all_bills),
        })
    }

    /// What cannot be cancelled when the horizon ends. Prepayment that is credited later was not counted
    /// as spend, so it counts here.
    #[inline(always)]
    pub fn owed_after(&self, plan: &Plan) -> Money<Lanes> {
        let mut owed = self.fees_beyond;
        for contract in self.contracts.iter() {
            owed += contract.money(|schedule| schedule.binding(plan.calendar.end(), &plan.calendar));
        }
        owed
    }

    /// What is owed from the start of `month` on and cannot be cancelled, and the months that are left
    /// on the contracts, weighted by their hourly bills.
    pub fn exposure(&self, plan: &Plan, month: Month) -> (Money<Lanes>, Lanes) {
        let now = plan.calendar.start_of(month);
        vectorized! {
            let (mut owed, mut weighted, mut bills) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
            for contract in self.contracts.iter() {
                let mut due = match contract.dates {
                    Some((start, end)) if contract.is_take_or_pay => contract.bill * (end - start.max(now)),
                    _ => contract.money(#[inline(always)] |schedule| schedule.owed(month, &plan.calendar)).0,
                };
                if month == Month::TODAY && is_inherited(plan, contract) && contract.is_paid_ahead {
                    let unpaid = |schedule: &Schedule| {
                        schedule.binding(Hours::ZERO, &plan.calendar) - schedule.credited(Hours::ZERO, Hours::NEVER, &plan.calendar)
                    };
                    due = contract.money(unpaid).0;
                }
                owed += due.max(0.0);
                weighted += contract.bill * (contract.end() - now);
                bills += contract.bill;
            }
            (Money(owed), weighted.over_or_zero(bills * HOURS_PER_MEAN_MONTH))
        }
    }
}
