//! One strategy's money on a block of paths. Whichever solver placed the work, it is posted here, a run at a time.

mod commitments;
mod demand;
mod order;
mod rent;
mod settlements;
mod totals;

pub use demand::Demand;
pub use order::CommittedUse;
use rent::UsualSums;
pub use totals::{Expiry, Itemized, LineTotals, StreamTotals, Totals};

use gpuhedge_base::math::{Hours, Lanes, Money, one_by_one, vectorized, zero};
use gpuhedge_scenario::{
    index::{By, Id, Month, ResourceId, StreamId},
    plan::Plan,
};

use crate::{
    contract::{Book, Settled},
    placement::{PlacedWork, Rental},
    sample::Drawn,
};

#[derive(Debug, Clone, Default)]
pub struct Ledger {
    pub totals: Totals<Lanes>,
    /// For each month that may have begun with an expiry. The month after the last is the horizon's end.
    pub expiries: Vec<(Month, Expiry<Lanes>)>,
    pub years: Vec<Span>,
    pub spend: Lanes,
    /// A present value.
    pub shortfall_cost: Lanes,
    pub liability: Lanes,
    pub peak_month_spend: Lanes,
    /// Empty unless the engine was asked for monthly detail.
    pub months: By<Month, MonthDetail>,
    /// What has been posted to the open month, and to the open year or, with monthly detail, month.
    cash: Lanes,
    billed: Lanes,
    used: Lanes,
    charges: By<StreamId, Charged>,
}

/// One stream's present values.
#[derive(Debug, Clone, Copy, Default)]
struct Charged {
    money: Lanes,
    /// The on-demand value of its unserved work, which costs a multiple of that.
    unserved_value: Lanes,
}

/// A month or a year.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    /// Present values: of all costs, and of the token workloads'.
    pub cost: Lanes,
    pub token_cost: Lanes,
    /// Committed money, and the part of it that paid for hours in use.
    pub billed: Lanes,
    pub used: Lanes,
}

#[derive(Debug, Clone, Default)]
pub struct MonthDetail {
    pub span: Span,
    /// Money out, prepayments included.
    pub cash: Lanes,
    /// The part of it that is a new prepayment.
    pub advanced: Lanes,
    /// Bills, rent and fees as they accrue, with servers depreciated. Unserved work is not in it.
    pub expense: Lanes,
    /// The present value of what today's order costs in this month.
    pub order_cost: Lanes,
    /// What the commitments did, in a month in which some of today's order runs.
    pub uses: Vec<CommittedUse>,
    /// Each stream's work on commitments in such a month, and the on-demand value of its unserved work so far.
    pub committed_work: By<StreamId, Lanes>,
    pub unserved_so_far: By<StreamId, Lanes>,
    /// What could not be cancelled once this month's decisions were made.
    pub owed: Lanes,
    /// Firm hours of each resource, and the on-demand price of what rented capacity could pay for.
    pub held: By<ResourceId, Lanes>,
    pub spend_commitments: Lanes,
    /// The work so far, by on-demand value: committed, spot, on-demand, API and unserved.
    pub layers_so_far: [Lanes; 5],
    /// The money so far: spot, on-demand, API, fees, resale, credits and shortfall.
    pub money_so_far: [Lanes; 7],
}

/// What every strategy's ledger shares on one block of paths.
#[derive(Clone, Copy)]
pub struct Accounting<'a> {
    pub plan: &'a Plan,
    pub demand: &'a Demand,
    pub drawn: &'a Drawn,
}

impl Ledger {
    pub fn new(plan: &Plan, lines: usize, monthly_detail: bool) -> Self {
        Self {
            totals: Totals::zero(plan, lines),
            years: vec![Span::default(); plan.calendar.years()],
            months: By::filled(MonthDetail::default(), if monthly_detail { plan.months() } else { 0 }),
            charges: By::filled(Charged::default(), plan.streams.len()),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, plan: &Plan) {
        self.totals.clear();
        self.expiries.clear();
        for year in self.years.iter_mut().map(one_by_one) {
            *year = Span::default();
        }
        [self.shortfall_cost, self.liability, self.peak_month_spend] = [Lanes::ZERO; 3];
        for month in &mut self.months {
            month.clear(plan);
        }
    }

    /// Drops what has expired from the book as a month begins, or as the horizon ends, and notes it.
    #[inline(always)]
    pub fn post_expiries(&mut self, plan: &Plan, month: Month, book: &mut Book) {
        if let Some((expired, running)) = book.open(plan.calendar.start_of(month).min(plan.calendar.end())) {
            self.expiries.push((month, Expiry { expired, running: running.when(expired.gt(0.0)) }));
        }
    }

    /// Posts what a month's decisions have signed and settled.
    #[inline(always)]
    pub fn post_decisions(&mut self, accounting: Accounting, month: Month, book: &mut Book) {
        let plan = accounting.plan;
        // Lock-in rises at a signing, and also when a short contract leaves the mean.
        if book.has_changed || !self.months.is_empty() {
            let (Money(owed), lock_in) = book.exposure(plan, month);
            if book.has_changed {
                self.liability.raise_to(owed);
                self.totals.flows.lock_in.raise_to(lock_in);
            }
            if let Some(detail) = self.months.get_mut(month) {
                detail.owed = owed;
            }
        }
        if let Some(Settled {
            advanced: Money(advanced),
            fees: Money(fees),
            fees_beyond,
            fees_on_order,
            financing,
        }) = book.settled
        {
            book.settled = None;
            self.cash += advanced + fees + fees_beyond.0;
            self.totals.flows.fees += fees;
            self.share_overhead(accounting, month, fees, fees * plan.discount[month] + financing.0);
            if let Some(detail) = self.months.get_mut(month) {
                detail.advanced = advanced.max(0.0);
                detail.expense += fees_beyond.0;
                detail.order_cost += fees_on_order.0 * plan.discount[month];
            }
        }
    }

    /// Posts a run, and leaves its last month open. `rentals` gives each stream's in the run's n-th month.
    pub fn post<'r>(
        &mut self,
        accounting: Accounting,
        book: &Book,
        usage: &PlacedWork,
        rentals: impl Fn(usize) -> &'r By<StreamId, Rental> + Copy,
    ) {
        vectorized! {
            let (plan, rentals, count, is_part) = (accounting.plan, rentals, usage.months, usage.part.is_some());
            let discounts = plan.discount.within(usage.first..usage.first + count);
            let lengths = plan.calendar.hours_within(usage.first..usage.first + count);
            let mut hourly_cash = Lanes::ZERO;
            if !book.pools.is_empty() {
                let (hours, discount) = match usage.part {
                    Some(Hours(hours)) => (hours, discounts[0]),
                    None => length_and_discount(lengths, discounts),
                };
                hourly_cash = self.post_commitments(accounting, book, usage, (&hours, discount));
                self.cash += hourly_cash * if is_part { hours } else { lengths[0].into() };
            }
            for stream in plan.streams.ids() {
                let work = &usage.work[stream.position()..][..count];
                let month = |at: usize| (&work[at], &rentals(at)[stream], discounts[at]);
                // Each of the two loops keeps its sums in registers, which one loop could not.
                let mut sums = UsualSums::NONE;
                for at in 0..count {
                    let (served, rental, discount) = month(at);
                    if !rental.is_all_served {
                        self.post_unserved(stream, served.overflow * rental.cheapest * rental.unserved, discount);
                    }
                    sums.committed += served.committed * rental.cheapest;
                    sums.gpu_hours += served.overflow * rental.on_demand.gpu_hours;
                }
                for (at, &length) in lengths.iter().enumerate() {
                    let (served, rental, discount) = month(at);
                    if at > 0 {
                        self.peak_month_spend.raise_to(self.cash);
                        self.cash = hourly_cash * length;
                    }
                    if is_part || !rental.is_plain {
                        self.post_the_rest(stream, served, rental, discount);
                    }
                    let rent = served.overflow * rental.on_demand.cost;
                    (sums.rent, sums.present_rent) = (sums.rent + rent, sums.present_rent + rent * discount);
                    self.cash += rent;
                }
                self.post_usual(stream, &sums);
            }
        }
    }

    /// Shares idle hours and fees, and their present value, among the streams by the on-demand value of their work.
    #[inline(always)]
    fn share_overhead(&mut self, accounting: Accounting, month: Month, overhead: Lanes, cost: Lanes) {
        for (stream, charged) in self.charges.entries_mut() {
            let (overhead, cost) = match accounting.demand.share(month, stream) {
                Some(&share) => (overhead * share, cost * share),
                None => (overhead, cost),
            };
            self.totals.streams[stream].overhead += overhead;
            charged.money += cost;
        }
    }

    #[inline(always)]
    pub fn close_month(&mut self, accounting: Accounting, month: Month) {
        let (cash, next) = (std::mem::take(&mut self.cash), month + 1);
        self.peak_month_spend.raise_to(cash);
        if self.months.is_empty() && next != month.next_year() && next != accounting.plan.horizon() {
            return;
        }
        let span = self.close_span(accounting);
        self.years[month.year()].add(&span);
        if !self.months.is_empty() {
            self.close_detail(month, &span, &cash);
        }
    }

    fn close_detail(&mut self, month: Month, span: &Span, cash: &Lanes) {
        let (earlier, [detail, ..]) = self.months.split_at_mut(month.position()) else { return };
        let Totals { flows, streams, itemized, .. } = &self.totals;
        vectorized! {
            (detail.span, detail.cash) = (*span, *cash);
            let [committed_value, spot_value, on_demand_value, api_value, unserved_value] = &mut detail.layers_so_far;
            let [spot, on_demand, api, fees, resale, credits, shortfall] = &mut detail.money_so_far;
            (*fees, *resale) = (flows.fees, flows.resale);
            *committed_value = total(streams, |stream| &stream.committed_value);
            *spot_value = total(streams, |stream| &stream.spot_value);
            *on_demand_value = total(streams, |stream| &stream.on_demand_value);
            *unserved_value = total(streams, |stream| &stream.unserved_value);
            *spot = total(streams, |stream| &stream.spot);
            *on_demand = total(streams, |stream| &stream.on_demand);
            *shortfall = total(streams, |stream| &stream.shortfall);
            *api_value = total(itemized, |stream| &stream.api_value);
            *api = total(itemized, |stream| &stream.api);
            *credits = total(itemized, |stream| &stream.credits);
            let before = if let Some(last) = earlier.last() { last.accrued() } else { Lanes::ZERO };
            detail.expense += span.billed + detail.accrued() - before;
            for stream in streams {
                detail.unserved_so_far.push(stream.unserved_value);
            }
        }
    }

    /// Every cost passes through a stream's charges, so the chargebacks always sum to the whole.
    #[inline(always)]
    fn close_span(&mut self, Accounting { plan, drawn, .. }: Accounting) -> Span {
        let (billed, used) = (std::mem::take(&mut self.billed), std::mem::take(&mut self.used));
        let mut span = Span { billed, used, ..Span::default() };
        for (stream, charged) in self.charges.entries_mut() {
            let (workload, charged) = (plan.workload_of(stream), std::mem::take(charged));
            let shortfall = charged.unserved_value * drawn[workload.shortfall];
            let (sums, cost) = (&mut self.totals.streams[stream], charged.money + shortfall);
            sums.shortfall = sums.unserved_value * drawn[workload.shortfall];
            sums.cost += cost;
            self.shortfall_cost += shortfall;
            span.cost += cost;
            if workload.in_tokens {
                span.token_cost += cost;
            }
        }
        span
    }

    #[inline(always)]
    pub fn close_path(&mut self, plan: &Plan, book: &mut Book) {
        self.post_expiries(plan, plan.horizon(), book);
        self.totals.flows.owed_after = book.owed_after(plan).0;
        // Prepayments count only as far as they are credited, so spend is bills, rent and fees.
        self.spend = self.totals.flows.fees - self.totals.flows.resale;
        for year in &self.years {
            self.spend += one_by_one(year).billed;
        }
        for stream in &self.totals.streams {
            self.spend += one_by_one(stream).on_demand + stream.spot;
        }
        for stream in &self.totals.itemized {
            self.spend += one_by_one(stream).api;
        }
    }
}

/// Some months' hours, and what money that is spread evenly over them is worth today.
#[inline(always)]
fn length_and_discount(lengths: &[Hours], discounts: &[f64]) -> (Lanes, f64) {
    let (mut hours, mut discounted) = (0.0, 0.0);
    for (Hours(length), discount) in lengths.iter().zip(discounts).map(one_by_one) {
        (hours, discounted) = (hours + length, discounted + length * discount);
    }
    (hours.into(), discounted / hours)
}

#[inline(always)]
fn total<T>(streams: &[T], part: impl Fn(&T) -> &Lanes) -> Lanes {
    let mut total = Lanes::ZERO;
    for stream in streams {
        total += *part(one_by_one(stream));
    }
    total
}

impl MonthDetail {
    /// Rent and fees so far, less resale.
    #[inline(always)]
    fn accrued(&self) -> Lanes {
        let [spot, on_demand, api, fees, resale, ..] = &self.money_so_far;
        *spot + *on_demand + *api + *fees - *resale
    }

    /// Empties what is added to, and keeps its memory.
    #[inline(always)]
    fn clear(&mut self, plan: &Plan) {
        [self.advanced, self.expense, self.order_cost, self.spend_commitments] = [Lanes::ZERO; 4];
        self.uses.clear();
        self.unserved_so_far.clear();
        zero(&mut self.held, plan.resources.len());
        zero(&mut self.committed_work, plan.streams.len());
    }
}

impl Span {
    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        (self.cost, self.token_cost) = (self.cost + other.cost, self.token_cost + other.token_cost);
        (self.billed, self.used) = (self.billed + other.billed, self.used + other.used);
    }
}
