//! What a strategy signs, cancels and swaps at the start of a month. It is handed only the past.

mod ladder;
mod lots;
mod need;
mod opening;
mod porting;
mod purchase;
mod rights;
mod rung;
mod screen;
mod valuation;
mod want;

use gpuhedge_base::math::{Hours, Lanes};
use gpuhedge_scenario::{
    calendar::{DAY, Hour},
    index::{By, Month, OfferId},
    plan::{Plan, Purchase, Strategy},
};
pub use opening::{held_today, outliving, todays_contracts, todays_rungs};
pub use porting::Ports;
use valuation::Valuation;
pub use want::Wants;

use crate::{
    balance::Balances,
    contract::{Book, Contract, Order},
    foresight::Past,
    placement::Placer,
};

/// In floor and ceil, a value this close to a whole number is that number.
const WHOLE: f64 = 1e-9;

/// What a decision knows, and what it works with.
struct Buyer<'a, 'b> {
    plan: &'a Plan,
    strategy: &'a Strategy,
    past: &'a Past<'a>,
    /// The terms of its purchases that are still to be signed.
    planned: &'a [Contract],
    balances: &'a Balances,
    /// Whether a quota, a rate limit or a `burst_cap` gives rent a second price.
    has_limits: bool,
    /// Whether there is only one path, on which any care costs nothing.
    is_certain: bool,
    book: &'b mut Book,
    placer: &'b mut Placer,
    valuation: &'b mut Valuation,
}

impl Buyer<'_, '_> {
    #[inline(always)]
    fn contracts(&self) -> impl Iterator<Item = &Contract> + Clone {
        self.book.contracts().iter().chain(self.planned)
    }
}

/// One term of a purchase.
#[derive(Clone, Copy)]
struct Due {
    line: usize,
    term: (Hour, Hour),
    renews: bool,
}

/// One strategy's decisions.
pub struct Policy<'a> {
    plan: &'a Plan,
    strategy: &'a Strategy,
    /// For each month, the terms that can be signed in it.
    diary: By<Month, Vec<Due>>,
    /// For each purchase, when each of its terms starts, and when the last one ends.
    terms: Vec<(Vec<Hour>, Hour)>,
    /// The terms of its purchases that are still to be signed, as one contract for each.
    planned: Vec<Contract>,
    /// Its rungs of month 0. Without them, each path sizes its own.
    todays_rungs: Option<&'a [Order]>,
    has_rights: bool,
    /// For each month and the horizon's end, the first from then on in which there can be anything to decide.
    next_acts: By<Month, Month>,
    has_limits: bool,
    is_certain: bool,
    ladders: Vec<ladder::Calendar<'a>>,
    rights: rights::Rights,
    valuation: Valuation,
}

impl<'a> Policy<'a> {
    pub fn new(plan: &'a Plan, strategy: &'a Strategy, todays_rungs: Option<&'a [Order]>) -> Self {
        let (calendar, mut diary, mut terms) =
            (&plan.calendar, By::filled(Vec::new(), plan.months()), Vec::new());
        for (line, purchase) in plan.held.iter().chain(&strategy.purchases).enumerate() {
            let (own, delay) = (purchase.terms(plan), plan.offers[purchase.offer].delivery.delay_days);
            // A renewal is signed when the term before it ends, which late delivery puts off.
            let latest = DAY * plan.inputs[delay].distribution.quantile(1.0).ceil();
            for (count, &(signed, start, end)) in own.iter().enumerate() {
                let last = if count == 0 { signed } else { calendar.month_of(start + latest) };
                for month in signed.until(plan.horizon().min(last + 1)) {
                    diary[month].push(Due { line, term: (start, end), renews: count > 0 });
                }
            }
            terms.push((own.iter().map(|term| term.1).collect(), own[own.len() - 1].2));
        }
        // Placement breaks its last ties by the order of the book, which the order of a `buy` list must not tip.
        let place = |due: &Due| {
            let own = due.line.checked_sub(plan.held.len()).map(|index| &strategy.purchases[index]);
            own.map(|purchase| (purchase.offer, purchase.streams.0))
        };
        diary.iter_mut().for_each(|month| month.sort_by_key(place));
        let is_usable = |offer: OfferId| {
            plan.offers[offer]
                .rights()
                .iter()
                .any(|right| strategy.margin(offer, right.amendment).is_finite())
        };
        let has_rights = strategy.lines(plan).iter().any(|line| is_usable(line.offer));
        let is_watchful = has_rights || plan.shifts.iter().any(|shift| !shift.fails.is_empty());
        let (mut ladders, mut first_line) = (Vec::new(), plan.held.len() + strategy.purchases.len());
        for rule in strategy.rules(plan) {
            ladders.push(ladder::Calendar::new(plan, rule, first_line));
            first_line += rule.offers.len();
        }
        let reviews = |month: Month| ladders.iter().any(|ladder| ladder.acts_in(month));
        let mut valuation = Valuation::default();
        valuation.is_itemized = plan.itemizes(strategy);
        let mut next_acts = By::filled(plan.horizon(), plan.months() + 1);
        for month in plan.each_month().rev() {
            let acts = is_watchful || reviews(month) || !diary[month].is_empty();
            next_acts[month] = if acts { month } else { next_acts[month + 1] };
        }
        Self {
            plan,
            strategy,
            diary,
            terms,
            planned: Vec::new(),
            todays_rungs,
            has_rights,
            next_acts,
            has_limits: plan.resources.iter().any(|resource| resource.is_limited())
                || plan.workloads.iter().any(|workload| workload.burst_cap.is_some()),
            is_certain: plan.is_world_certain(),
            ladders,
            rights: Default::default(),
            valuation,
        }
    }

    #[inline(always)]
    pub fn acts_in(&self, month: Month) -> bool {
        self.next_acts[month] == month
    }

    #[inline(always)]
    pub fn next_act_after(&self, month: Month) -> Month {
        self.next_acts[month + 1]
    }

    pub fn decide(
        &mut self,
        past: &Past,
        (book, balances): (&mut Book, &mut Balances),
        (placer, wants): (&mut Placer, &mut Wants),
    ) {
        let plan = self.plan;
        // A term that is signed later in the month waits for the rights, since an exit stops its renewal.
        self.diary[past.month].iter().for_each(|&due| self.sign_due(past, book, due, false));
        if past.can_fail() {
            apply_failures(plan, past, book);
        }
        self.apply_replacements(past, book);
        if self.has_rights {
            self.plan_ahead(past, book);
            balances.follow(plan, book, past.month);
            let (mut buyer, rights, _) = self.as_buyer(past, (book, balances), placer);
            rights.exercise(&mut buyer);
        }
        self.diary[past.month]
            .iter()
            .filter(|due| due.renews)
            .for_each(|&due| self.sign_due(past, book, due, true));
        if let (Month::TODAY, Some(rungs)) = (past.month, self.todays_rungs) {
            return rungs.iter().for_each(|rung| past.sign(plan, book, rung));
        }
        if self.ladders.iter().any(|ladder| ladder.acts_in(past.month)) {
            self.plan_ahead(past, book);
            if self.valuation.is_itemized {
                balances.follow(plan, book, past.month);
            }
            let (mut buyer, _, ladders) = self.as_buyer(past, (book, balances), placer);
            ladders.iter_mut().for_each(|ladder| ladder.buy(&mut buyer, wants));
        }
    }

    /// What this month's decisions work with, apart from the rights and the ladders that make them.
    #[inline(always)]
    fn as_buyer<'b>(
        &'b mut self,
        past: &'b Past,
        (book, balances): (&'b mut Book, &'b Balances),
        placer: &'b mut Placer,
    ) -> (Buyer<'b, 'b>, &'b mut rights::Rights, &'b mut [ladder::Calendar<'a>]) {
        let Self { plan, strategy, has_limits, is_certain, .. } = *self;
        let Self { planned, valuation, rights, ladders, .. } = self;
        let buyer = Buyer {
            plan,
            strategy,
            past,
            planned,
            balances,
            has_limits,
            is_certain,
            book,
            placer,
            valuation,
        };
        (buyer, rights, ladders)
    }

    fn plan_ahead(&mut self, past: &Past, book: &mut Book) {
        let plan = self.plan;
        self.planned.clear();
        for (line, (purchase, (starts, end))) in
            plan.held.iter().chain(&self.strategy.purchases).zip(&self.terms).enumerate()
        {
            if matches!(starts[..], [only] if only <= plan.calendar.start_of(past.month)) {
                continue;
            }
            let signed = book
                .contracts()
                .iter()
                .filter(|contract| contract.line == line)
                .map(|contract| contract.signing().term.0);
            let latest = signed.reduce(Hours::max).unwrap_or(plan.calendar.start_of(past.month));
            if let Some(&start) = starts.iter().find(|&&start| start > latest) {
                let size =
                    Lanes::from(purchase.size).when(!book.stopped(line) & !past.has_failed(purchase.offer));
                let order = Order {
                    line,
                    offer: purchase.offer,
                    size,
                    term: (start, *end),
                    streams: purchase.streams,
                };
                self.planned.push(book.preview(plan, &order, past.month, &past.seen));
            }
        }
    }

    fn sign_due(&self, past: &Past, book: &mut Book, Due { line, term, renews }: Due, in_mid_month: bool) {
        let (plan, calendar) = (self.plan, &self.plan.calendar);
        let purchase: &Purchase =
            plan.held.get(line).unwrap_or_else(|| &self.strategy.purchases[line - plan.held.len()]);
        let start = past.seen.drawn[plan.offers[purchase.offer].delivery.delay_days] * DAY + term.0;
        let mut signs = !book.stopped(line);
        if renews {
            let (now, end) = (calendar.start_of(past.month), calendar.end_of(past.month));
            signs = signs & if in_mid_month { start.gt(now) & start.lt(end) } else { start.equals(now) };
        }
        // What is signed today is signed before its provider can fail.
        if past.month > Month::TODAY || renews {
            book.stop(line, signs & past.has_failed(purchase.offer));
            signs = signs & !past.has_failed(purchase.offer);
        }
        let size = Lanes::from(purchase.size).when(signs);
        past.sign(plan, book, &Order { line, offer: purchase.offer, size, term, streams: purchase.streams });
    }

    /// Ends held contracts at the start of what replaces them. Where a provider can fail, that waits until
    /// the month of the start, since a replacement that never comes replaces nothing.
    fn apply_replacements(&self, past: &Past, book: &mut Book) {
        let plan = self.plan;
        let known_until = if past.can_fail() { plan.calendar.end_of(past.month) } else { Hours::NEVER };
        for (line, purchase) in (plan.held.len()..)
            .zip(&self.strategy.purchases)
            .filter(|(_, purchase)| !purchase.replaces.is_empty())
        {
            let Some(first) = book
                .contracts()
                .iter()
                .find(|contract| contract.line == line && contract.signing().term.0 == purchase.from)
            else {
                continue;
            };
            let start = (first.is_held() & first.start().lt(known_until)).pick(first.start(), f64::INFINITY);
            purchase.replaces.iter().for_each(|&held| book.end_line(plan, held, start, past.month));
        }
    }
}

fn apply_failures(plan: &Plan, past: &Past, book: &mut Book) {
    for index in 0..book.contracts().len() {
        let contract = &book.contracts()[index];
        let paths = past.has_failed(contract.offer) & contract.is_held();
        if paths.any() {
            book.fail(plan, index, paths, past.month);
        }
    }
}
