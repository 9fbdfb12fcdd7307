//! Credits and minimum spends: balances that are lost if they are not used by a date. One is given and one is paid for.

mod claim;
mod pace;
mod projection;

pub use pace::Pacer;

use gpuhedge_base::math::{Hours, Lanes, Money};
use gpuhedge_scenario::{
    calendar::Hour,
    index::{By, Month, ResourceId, StreamId},
    instrument::{Agreement, Schedule},
    plan::{Plan, Resources},
};

use crate::{
    contract::{Book, Contract, Interval},
    foresight::Past,
    placement::Lease,
    sample::Drawn,
};
use claim::{Claim, Tally};

/// One strategy's balances on a block of paths.
#[derive(Default)]
pub struct Balances {
    credits: Vec<Credit>,
    promises: Vec<Promise>,
    /// For the period in hand: a claim for each credit and then each promise, and the bills that count toward minimums.
    claims: Vec<Claim>,
    bills: By<ResourceId, Lanes>,
    /// For each resource, the share of its list price that is paid.
    pub factors: By<ResourceId, Lanes>,
}

struct Credit {
    covers: Resources,
    left: Lanes,
    from: Lanes,
    until: Lanes,
    /// The agreement that gave it.
    given_by: Option<ContractKey>,
}

/// A contract's line, and the start of its term.
type ContractKey = (usize, Hour);

/// One signed agreement.
struct Promise {
    key: ContractKey,
    /// What has counted toward the minimum of the period that is running.
    counted: Lanes,
    /// That minimum, and the period's end.
    minimum: Lanes,
    due: Lanes,
}

/// What a period's rent came to.
pub struct Settlement {
    /// For each resource, the share of its rent that credits paid. Empty without any balance.
    pub credited: By<ResourceId, Lanes>,
    /// For each period of minimum spend that has ended: its line, its minimum, and what it lacked.
    pub true_ups: Vec<(usize, Money<Lanes>, Money<Lanes>)>,
}

fn key_of(contract: &Contract) -> ContractKey {
    (contract.line, contract.signing().term.0)
}

fn agreements<'a>(
    plan: &'a Plan,
    contracts: impl IntoIterator<Item = &'a Contract>,
) -> impl Iterator<Item = (&'a Contract, &'a Agreement)> {
    contracts.into_iter().filter_map(|contract| Some((contract, plan.offers[contract.offer].agreement()?)))
}

/// Fills in the share of each resource's list price that is paid at a moment. Of several discounts the best applies.
pub fn price_factors<'a>(
    plan: &'a Plan,
    contracts: impl IntoIterator<Item = &'a Contract>,
    moment: Lanes,
    factors: &mut By<ResourceId, Lanes>,
) {
    factors.clear();
    factors.resize(plan.resources.len(), Lanes::INFINITY);
    for (contract, agreement) in agreements(plan, contracts) {
        let paid = (contract.is_held() & contract.is_live(moment))
            .pick(contract.size_at_rate / contract.size, f64::INFINITY);
        agreement.covers.iter().for_each(|resource| factors[resource] = factors[resource].min(paid));
    }
    factors.iter_mut().for_each(|factor| *factor = factor.lt(f64::INFINITY).pick(*factor, 1.0));
}

impl Balances {
    pub fn reset(&mut self, plan: &Plan, drawn: &Drawn) {
        let given = |credit: &gpuhedge_scenario::plan::Credit| Credit {
            covers: credit.covers,
            left: drawn[credit.amount],
            from: Lanes::ZERO,
            until: credit.until.into(),
            given_by: None,
        };
        self.promises.clear();
        self.credits.clear();
        self.credits.extend(plan.credits.iter().map(given));
    }

    /// Takes in what has been signed, and forgets what has ended. A provider that fails takes its credits with it.
    pub fn follow(&mut self, plan: &Plan, book: &Book, month: Month) {
        let now = plan.calendar.start_of(month);
        for (contract, agreement) in agreements(plan, book.contracts()) {
            let key = key_of(contract);
            if self.promises.iter().all(|promise| promise.key != key) {
                self.promises.push(Promise {
                    key,
                    counted: Lanes::ZERO,
                    minimum: Lanes::ZERO,
                    due: Lanes::INFINITY,
                });
                let (start, late) = (contract.start(), contract.start() - key.1);
                // What a running agreement's credit has left is not known, and goes under `[credit]`.
                self.credits.extend(agreement.credit.filter(|_| key.1 >= Hours::ZERO).map(
                    |(amount, months)| Credit {
                        covers: agreement.covers,
                        left: Lanes::from(amount).when(contract.is_held()),
                        from: start,
                        until: late + plan.calendar.months_after(key.1, months),
                        given_by: Some(key),
                    },
                ));
            }
        }
        for credit in &mut self.credits {
            let Some((line, _)) = credit.given_by else { continue };
            credit.left = credit.left.when(!book.stopped(line));
        }
        self.promises
            .retain(|promise| book.contracts().iter().any(|contract| key_of(contract) == promise.key));
        self.credits.retain(|credit| (credit.until.gt(now) & credit.left.gt(0.0)).any());
        // What expires first is used first.
        self.credits.sort_by(|a, b| a.until[0].total_cmp(&b.until[0]));
    }

    /// The first moment after `now` at which a credit starts or expires, or a true-up is due.
    pub fn next_cut(&self, plan: &Plan, book: &Book, now: Lanes) -> Lanes {
        let true_ups = agreements(plan, book.contracts()).map(|(contract, _)| {
            contract.on_each_path(|schedule, lane| schedule.period_at(Hours(now[lane])).1.0)
        });
        let dates = self.credits.iter().flat_map(|credit| [credit.from, credit.until]).chain(true_ups);
        dates.fold(Lanes::INFINITY, |next, date| date.gt(now).pick(next.min(date), next))
    }

    /// Begins a period in which no date passes.
    pub fn open(
        &mut self,
        plan: &Plan,
        book: &Book,
        (past, load): (&Past, &By<StreamId, Lanes>),
        (from, until): (Lanes, Lanes),
    ) {
        let (month, hours) = (past.month, until - from);
        let share = |covers, due| hours * past.pace(plan, covers, (load, hours), (from, due));
        price_factors(plan, book.contracts(), from, &mut self.factors);
        self.claims.clear();
        for credit in &self.credits {
            let left = credit.left.when(credit.from.le(from) & credit.until.gt(from) & hours.gt(0.0));
            self.claims.push(Claim::new(credit.covers, true, left, share(credit.covers, credit.until)));
        }
        for promise in &mut self.promises {
            let (contract, agreement) = promise.contract(plan, book);
            let period = |schedule: &Schedule, lane: usize| schedule.period_at(Hours(from[lane]));
            let is_live = contract.is_held() & contract.is_live(from) & hours.gt(0.0);
            // Of a period that began before today, the past is taken to have kept its pace.
            let part = contract.on_each_path(|schedule, lane| {
                let (start, end) = period(schedule, lane);
                schedule.promised(start.max(Hours::ZERO), end).fixed.0
            });
            promise.minimum = contract.size * part;
            promise.due = is_live
                .pick(contract.on_each_path(|schedule, lane| period(schedule, lane).1.0), f64::INFINITY);
            let left = (promise.minimum - promise.counted).max(0.0).when(is_live);
            let claim = Claim::new(agreement.covers, false, left, share(agreement.covers, promise.due));
            self.claims.push(Claim { is_live, ..claim });
        }
        if !self.claims.is_empty() {
            self.count_bills(plan, book, month, (from, hours));
        }
    }

    /// A provider's bills for contracts on the covered resources count toward a minimum.
    fn count_bills(&mut self, plan: &Plan, book: &Book, month: Month, (from, hours): (Lanes, Lanes)) {
        self.bills.clear();
        self.bills.resize(plan.resources.len(), Lanes::ZERO);
        for contract in
            book.contracts().iter().filter(|contract| plan.offers[contract.offer].ownership().is_none())
        {
            if let Some(resource) =
                contract.supply.billed_on().find(|&resource| self.has_minimum_on(resource))
            {
                let Money(hourly) =
                    contract.hourly_bill(month, &Interval::between(from, from + hours), &plan.calendar);
                self.bills[resource] += (hourly * hours).when(contract.is_live(from));
            }
        }
    }

    fn has_minimum_on(&self, resource: ResourceId) -> bool {
        self.claims.iter().any(|claim| !claim.is_credit && claim.covers.has(resource))
    }

    /// Draws the period's rent from the balances, and tests the minimums that are due at its end.
    pub fn settle(
        &mut self,
        plan: &Plan,
        book: &Book,
        leases: &[Lease],
        (from, until): (Lanes, Lanes),
    ) -> Settlement {
        if self.claims.is_empty() {
            return Settlement { credited: By::default(), true_ups: Vec::new() };
        }
        let Tally { used, credited } = self.tally(leases, until - from);
        let (by_credits, by_promises) = used.split_at(self.credits.len());
        self.credits
            .iter_mut()
            .zip(by_credits)
            .for_each(|(credit, &used)| credit.left = (credit.left - used).max(0.0));
        let mut true_ups = Vec::new();
        for (promise, &used) in self.promises.iter_mut().zip(by_promises) {
            promise.counted += used;
            let (is_due, (contract, agreement)) = (promise.due.le(until), promise.contract(plan, book));
            if !is_due.any() {
                continue;
            }
            let lacking = (promise.minimum - promise.counted).max(0.0).when(is_due);
            let surplus =
                if agreement.rollover { (promise.counted - promise.minimum).max(0.0) } else { Lanes::ZERO };
            promise.counted = is_due.pick(surplus, promise.counted);
            true_ups.push((contract.line, Money(promise.minimum.when(is_due)), Money(lacking)));
            if agreement.true_up_credit {
                let given_by = Some(promise.key);
                self.credits.push(Credit {
                    covers: agreement.covers,
                    left: lacking,
                    from: until,
                    until: contract.end(),
                    given_by,
                });
            }
        }
        Settlement { credited, true_ups }
    }

    /// What the minimums still lack as the horizon ends, above what an even pace would have left of them.
    pub fn behind_pace(&self, plan: &Plan, book: &Book) -> Money<Lanes> {
        let (end, mut behind) = (plan.calendar.end(), Lanes::ZERO);
        for promise in &self.promises {
            let (contract, agreement) = promise.contract(plan, book);
            let promised = |span: fn((Hour, Hour), Hour) -> (Hour, Hour)| {
                let of = |schedule: &Schedule, _| {
                    let (from, until) = span(schedule.period_at(end), end);
                    schedule.promised(from, until).fixed.0
                };
                contract.size * contract.on_each_path(of)
            };
            let elapsed = promised(|(start, _), end| (start.max(Hours::ZERO), end));
            let relieved = match agreement.rollover {
                true => promised(|_, end| (end, Hours::NEVER)),
                false => promised(|(_, until), end| (end, until)),
            };
            behind += (elapsed - promise.counted).max(-relieved).when(contract.end().gt(end));
        }
        Money(behind)
    }
}

impl Promise {
    fn contract<'a>(&self, plan: &'a Plan, book: &'a Book) -> (&'a Contract, &'a Agreement) {
        let found = agreements(plan, book.contracts()).find(|(contract, _)| key_of(contract) == self.key);
        found.expect("a promise is forgotten with its contract")
    }
}
