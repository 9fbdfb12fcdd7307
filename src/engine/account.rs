//! One strategy's money on a block of paths.

use super::{
    demand::Demand,
    totals::{Expiry, Totals},
};
use crate::{
    contract::{Book, Supply},
    math::{Lanes, Mask, Sum, vectorized},
    placement::{Allocation, Rental},
    plan::Plan,
};

#[derive(Debug, Clone, Default)]
pub(crate) struct Account {
    pub totals: Totals<Sum>,
    /// For each month that may have begun with an expiry. The month after the last is the horizon's end.
    pub expiries: Vec<(usize, Expiry<Sum>)>,
    /// What each path's metrics are made of.
    pub years: Vec<Span>,
    pub spend: Lanes,
    pub shortfall_cost: Lanes,
    pub liability: Lanes,
    pub peak_month_spend: Lanes,
    /// The on-demand value of the work on commitments and of that not served, and the price of the hours in use.
    pub committed_value: Lanes,
    pub unserved_value: Lanes,
    pub busy_list: Lanes,
    /// Empty unless the engine was asked for monthly detail.
    pub months: Vec<MonthDetail>,
    lock_in: Lanes,
    /// This month's cash out.
    pub(super) cash: Lanes,
}

/// A month or a year.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Span {
    /// Present values: of all costs, and of the token workloads'.
    pub cost: Lanes,
    pub token_cost: Lanes,
    /// Committed money, and the part of it that paid for hours in use.
    pub billed: Lanes,
    pub used: Lanes,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct MonthDetail {
    pub span: Span,
    /// Money out, prepayments included.
    pub cash: Lanes,
    /// The part of it that is a new prepayment.
    pub advanced: Lanes,
    /// What could not be cancelled once this month's decisions were made.
    pub owed: Lanes,
    /// Committed GPU-hours by GPU, and the on-demand price of what spend commitments could pay for.
    pub held: Vec<Lanes>,
    pub spend_commitments: Lanes,
    /// The work so far, by on-demand value: committed, spot, on-demand and unserved.
    pub layers_so_far: [Lanes; 4],
}

/// Where in a block's play some money is booked.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub plan: &'a Plan,
    pub demand: &'a Demand,
    /// The paths that were asked for. The others are booked nothing, so that they add nothing to the totals.
    pub wanted: &'a Mask,
    pub month: usize,
}

impl Account {
    pub(super) fn new(plan: &Plan, lines: usize, monthly_detail: bool) -> Self {
        Self {
            totals: Totals::zero(plan.streams.len(), lines),
            years: vec![Span::default(); plan.calendar.years()],
            months: vec![MonthDetail::default(); if monthly_detail { plan.months() } else { 0 }],
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn reset(&mut self, plan: &Plan) {
        self.totals.clear();
        self.expiries.clear();
        self.years.fill(Span::default());
        [self.spend, self.shortfall_cost, self.liability, self.peak_month_spend] = [Lanes::ZERO; 4];
        [self.committed_value, self.unserved_value, self.busy_list, self.lock_in] = [Lanes::ZERO; 4];
        for month in &mut self.months {
            *month = MonthDetail { held: vec![Lanes::ZERO; plan.gpus.len()], ..MonthDetail::default() };
        }
    }

    /// Takes note of what the month's decisions have signed and settled.
    pub(super) fn note_decisions(&mut self, entry: Entry, book: &mut Book) {
        let Entry { plan, month, wanted, .. } = entry;
        // What is owed only falls between signings.
        if book.has_signed {
            let (owed, lock_in) = book.exposure(plan, month);
            vectorized! { (self.liability, self.lock_in) = (self.liability.max(owed), self.lock_in.max(lock_in)); }
        }
        if let Some(settled) = book.take_settled() {
            let (fees, financing) = (settled.fees.when(*wanted), settled.financing.when(*wanted));
            self.cash += settled.advanced + fees;
            self.totals.flows.fees += fees;
            self.share_overhead(entry, fees, fees * plan.discount[month] + financing);
            if let Some(detail) = self.months.get_mut(month) {
                detail.advanced = settled.advanced.max(0.0);
            }
        }
    }

    /// Books `hours` of one placement.
    pub(super) fn record(
        &mut self,
        entry: Entry,
        hours: &Lanes,
        book: &Book,
        allocation: &Allocation,
        rentals: &[Rental],
    ) {
        vectorized! {
            let hours = hours.when(*entry.wanted);
            if !book.pools.is_empty() {
                self.record_commitments(entry, hours, book, allocation);
            }
            for (stream, rental) in rentals.iter().enumerate() {
                self.record_work(entry, hours, stream, allocation, rental);
            }
        }
    }

    #[inline(always)]
    fn record_commitments(&mut self, entry: Entry, hours: Lanes, book: &Book, allocation: &Allocation) {
        let (discount, is_alone) = (entry.plan.discount[entry.month], entry.plan.streams.len() == 1);
        for holding in &book.holdings {
            let (line, filled) = (&mut self.totals.lines[holding.line], &allocation.pools[holding.pool]);
            let (billed, units) = (holding.bill * hours, holding.size * hours);
            line.billed += billed;
            line.used += billed * filled.busy;
            line.cost += billed * discount;
            line.gpu_hours += if let Some(spend) = &filled.spend { units * spend.gpus } else { units };
            line.list += units * filled.list;
            if let Some(financing) = &holding.financing {
                line.cost += *financing * hours;
            }
        }
        // What is not charged to a stream for its use is overhead.
        let [mut all_billed, mut all_used, mut overhead, mut overhead_cost] = [Lanes::ZERO; 4];
        for (index, (pool, filled)) in book.pools.iter().zip(&allocation.pools).enumerate() {
            let (flows, billed, units) = (&mut self.totals.flows, pool.bill * hours, pool.capacity * hours);
            let (busy, mut cost) = (units * filled.busy, billed * discount);
            flows.list_at_signing += pool.list_at_signing * hours;
            flows.idle_list += (units - busy) * filled.list;
            match &filled.spend {
                None => {
                    self.busy_list += busy * filled.list;
                    flows.busy_hours += busy;
                    flows.idle_hours += units - busy;
                }
                Some(spend) => {
                    self.busy_list += spend.busy_list * hours;
                    flows.busy_hours += spend.busy_gpus * hours;
                    flows.idle_hours += (units - busy) * spend.gpus;
                }
            }
            if let Some(resale) = &filled.resale {
                let earned = (units - busy) * *resale;
                flows.resale += earned;
                self.cash -= earned;
                (overhead, overhead_cost) = (overhead - earned, overhead_cost - earned * discount);
            }
            if let Some((prepaid, financing)) = &pool.prepaid {
                self.cash -= *prepaid * hours;
                cost += *financing * hours;
            }
            (all_billed, all_used) = (all_billed + billed, all_used + billed * filled.busy);
            // A lone stream bears all of it either way, so it is charged once, below.
            overhead_cost += if is_alone { cost } else { cost * (1.0 - filled.busy) };
            for stream in filled.reach.iter().filter(|_| !is_alone) {
                let share = allocation.used[[stream, index]].per(pool.capacity);
                self.totals.streams[stream].committed += billed * share;
                self.charge(entry.plan, entry.month, stream, cost * share);
            }
            match (self.months.get_mut(entry.month), &pool.supply) {
                (Some(detail), Supply::Gpu(gpu)) => detail.held[*gpu] += units,
                (Some(detail), Supply::Spend(_)) => detail.spend_commitments += units * filled.list,
                (None, _) => {}
            }
        }
        if is_alone {
            self.totals.streams[0].committed += all_used;
        }
        self.cash += all_billed;
        let span = self.span(entry.month);
        (span.billed, span.used) = (span.billed + all_billed, span.used + all_used);
        self.share_overhead(entry, overhead + (all_billed - all_used), overhead_cost);
    }

    #[inline(always)]
    fn record_work(
        &mut self,
        entry: Entry,
        hours: Lanes,
        stream: usize,
        allocation: &Allocation,
        rental: &Rental,
    ) {
        let (discount, placed) = (entry.plan.discount[entry.month], &allocation.streams[stream]);
        let (flows, sums) = (&mut self.totals.flows, &mut self.totals.streams[stream]);
        let (overflow, committed_value) =
            (placed.overflow * hours, placed.committed * hours * rental.cheapest);
        let (value, mut rent, mut unserved) =
            (overflow * rental.cheapest, overflow * rental.on_demand.cost, overflow * rental.unserved);
        self.committed_value += committed_value;
        sums.committed_value += committed_value;
        sums.on_demand += rent;
        sums.on_demand_value += value * rental.on_demand.share;
        flows.on_demand_hours += overflow * rental.on_demand.gpu_hours;
        if let Some(lag_cost) = &rental.lag_cost {
            flows.lag_cost += overflow * *lag_cost;
        }
        if let Some(spot) = &rental.spot {
            rent += overflow * spot.cost;
            sums.spot += overflow * spot.cost;
            sums.spot_value += value * spot.share;
            flows.spot_hours += overflow * spot.gpu_hours;
        }
        if let Some(beyond_cap) = &placed.beyond_cap {
            unserved += *beyond_cap * hours;
        }
        let shortfall = unserved * rental.shortfall;
        sums.shortfall += shortfall;
        sums.unserved_value += unserved * rental.cheapest;
        self.unserved_value += unserved * rental.cheapest;
        self.shortfall_cost += shortfall * discount;
        self.cash += rent;
        self.charge(entry.plan, entry.month, stream, (rent + shortfall) * discount);
        if let Some(MonthDetail { layers_so_far: layers, .. }) = self.months.get_mut(entry.month) {
            layers[0] += committed_value;
            layers[1] += value * rental.spot.unwrap_or_default().share;
            layers[2] += value * rental.on_demand.share;
            layers[3] += unserved * rental.cheapest;
        }
    }

    /// Shares idle hours and fees among the streams by the on-demand value of their work.
    #[inline(always)]
    fn share_overhead(&mut self, entry: Entry, overhead: Lanes, cost: Lanes) {
        for stream in 0..self.totals.streams.len() {
            let (overhead, cost) = match entry.demand.shares.get([entry.month, stream]) {
                Some(&share) => (overhead * share, cost * share),
                None => (overhead, cost),
            };
            self.totals.streams[stream].overhead += overhead;
            self.charge(entry.plan, entry.month, stream, cost);
        }
    }

    /// Every cost goes through here, so the chargebacks always sum to the whole.
    #[inline(always)]
    pub(super) fn charge(&mut self, plan: &Plan, month: usize, stream: usize, cost: Lanes) {
        self.totals.streams[stream].cost += cost;
        let span = self.span(month);
        span.cost += cost;
        if plan.workloads[plan.streams[stream].workload].in_tokens {
            span.token_cost += cost;
        }
    }

    /// With monthly detail, a month is added to its year as it closes.
    #[inline(always)]
    fn span(&mut self, month: usize) -> &mut Span {
        if let Some(detail) = self.months.get_mut(month) {
            &mut detail.span
        } else {
            &mut self.years[month / 12]
        }
    }

    #[inline(always)]
    pub(super) fn close_month(&mut self, month: usize) {
        if !self.months.is_empty() {
            self.close_detail(month);
        }
        // Prepayments count only as far as they are credited, so all cash is spend.
        self.spend += self.cash;
        let cash = std::mem::take(&mut self.cash);
        self.note_cash(cash);
    }

    #[inline(always)]
    pub(super) fn note_cash(&mut self, month_cash: Lanes) {
        // Without the zero this is compiled to a masked store, which is slow on AMD.
        self.peak_month_spend = self.peak_month_spend.max(month_cash) + 0.0;
    }

    fn close_detail(&mut self, month: usize) {
        let (detail, year) = (&mut self.months[month], &mut self.years[month / 12]);
        (year.cost, year.token_cost) =
            (year.cost + detail.span.cost, year.token_cost + detail.span.token_cost);
        (year.billed, year.used) = (year.billed + detail.span.billed, year.used + detail.span.used);
        detail.cash = self.cash;
        let layers = detail.layers_so_far;
        if let Some(next) = self.months.get_mut(month + 1) {
            next.layers_so_far = layers;
        }
    }

    #[inline(always)]
    pub(super) fn close_path(&mut self, owed_after: Lanes, wanted: Mask) {
        self.totals.flows.owed_after += owed_after.when(wanted);
        self.totals.flows.lock_in += self.lock_in.when(wanted);
        self.totals.flows.busy_list += self.busy_list;
    }
}
