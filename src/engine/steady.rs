//! A run of months in which a scenario's only stream meets the same plain pools of GPUs.
//!
//! Most of what `account` books for a period is linear in its hours. Here each month adds up only what
//! varies, and the rest is booked once for the run, or for all the runs of a year.
//! A property test holds the two to the same results.

use std::ops::Range;

use super::account::{Account, Entry};
use crate::{
    contract::Book,
    math::{Lanes, Sum, vectorized},
    placement::{Alone, Rental, Rentals},
    plan::{Billing, Plan, Strategy},
    sample::Paths,
};

/// Whether a strategy's steady months can be played as runs.
pub(super) fn suits(plan: &Plan, strategy: &Strategy) -> bool {
    let mut offers = strategy.lines(plan).into_iter().map(|line| &plan.offers[line.offer]);
    plan.streams.len() == 1
        && plan.workloads[0].burst_cap.is_none()
        && offers.all(|offer| {
            offer.gpu().is_some()
                && offer.resale.is_none()
                && offer.prepay == 0.0
                && offer.billing == Billing::Hourly
        })
}

/// What a month's work would come to with nothing committed. Every strategy's overflow is a share of it.
#[derive(Default, Clone)]
pub(super) struct Uncovered {
    /// At the lowest on-demand cost: all of it, the part that finds no GPU, and the part that is rented on demand.
    value: Lanes,
    unserved_value: Lanes,
    on_demand_value: Lanes,
    on_demand: Lanes,
    on_demand_hours: Lanes,
    /// Whether it has spot or a lag too.
    has_more: bool,
}

impl Uncovered {
    #[inline(always)]
    pub fn set(&mut self, volume: Lanes, rental: &Rental) {
        self.value = volume * rental.cheapest;
        self.unserved_value = self.value * rental.unserved;
        self.on_demand_value = self.value * rental.on_demand.share;
        self.on_demand = volume * rental.on_demand.cost;
        self.on_demand_hours = volume * rental.on_demand.gpu_hours;
        self.has_more = rental.spot.is_some() || rental.lag_cost.is_some();
    }
}

#[derive(Default)]
pub(super) struct Runs {
    alone: Alone,
    /// What the runs since the last `settle` have added up, and the month in which the first of them began.
    work: Work,
    since: Option<usize>,
}

#[derive(Default)]
struct Work {
    on_demand: Lanes,
    on_demand_value: Lanes,
    on_demand_hours: Lanes,
    unserved_value: Lanes,
    committed_value: Lanes,
    billed: Lanes,
    used: Lanes,
    /// Present values: of bills and rent, and of `unserved_value`.
    cost: Lanes,
    unserved_discounted: Lanes,
}

impl Runs {
    /// Plays some months of one year, from that of `entry` up to `until`.
    pub fn play(
        &mut self,
        (entry, until): (Entry, usize),
        paths: &Paths,
        (uncovered, rentals): (&[Uncovered], &[Rentals]),
        book: &Book,
        account: &mut Account,
    ) {
        let (Entry { plan, wanted, .. }, months) = (entry, entry.month..until);
        if self.since.is_some_and(|since| since / 12 != months.start / 12) {
            self.settle(entry, paths, account);
        }
        self.since.get_or_insert(months.start);
        self.alone.place(plan, paths, months.clone(), &book.pools);
        vectorized! {
            let bill = self.book_commitments(entry, months.clone(), book, account);
            // The first month's cash includes what its decisions cost.
            let mut settled = std::mem::take(&mut account.cash);
            account.spend += settled;
            for month in months {
                let (work, all, served) = (&mut self.work, &uncovered[month], self.alone.served[month]);
                let (left, discount) = ((1.0 - served).max(0.0), plan.discount[month]);
                work.committed_value += all.value * served;
                work.unserved_value += all.unserved_value * left;
                work.unserved_discounted += all.unserved_value * left * discount;
                work.on_demand_value += all.on_demand_value * left;
                work.on_demand_hours += all.on_demand_hours * left;
                let mut rent = all.on_demand * left;
                work.on_demand += rent;
                if all.has_more {
                    let overflow = (paths.months[month].work[0].volume * left).when(*wanted);
                    rent += book_spot_and_lag(overflow, &rentals[month].each()[0], account);
                }
                work.cost += rent * discount;
                account.note_cash(rent + bill * plan.calendar.hours_in(month) + std::mem::take(&mut settled));
            }
        }
    }

    /// Returns their bill for an hour.
    #[inline(always)]
    fn book_commitments(
        &mut self,
        Entry { plan, wanted, .. }: Entry,
        months: Range<usize>,
        book: &Book,
        account: &mut Account,
    ) -> Lanes {
        let (mut hours, mut discounted) = (0.0, 0.0);
        for month in months {
            hours += plan.calendar.hours_in(month);
            discounted += plan.calendar.hours_in(month) * plan.discount[month];
        }
        let (totals, times) = (&mut account.totals, &self.alone.times);
        for holding in &book.holdings {
            let (line, time) = (&mut totals.lines[holding.line], &times[holding.pool]);
            let (bill, size) = (holding.bill.when(*wanted), holding.size.when(*wanted));
            line.billed += Sum::from(bill) * hours;
            line.used += bill * time.busy;
            line.cost += Sum::from(bill) * discounted;
            line.gpu_hours += Sum::from(size) * hours;
            line.list += size * time.list;
        }
        let mut bill = Lanes::ZERO;
        for (pool, time) in book.pools.iter().zip(times) {
            let capacity = pool.capacity.when(*wanted);
            bill += pool.bill;
            self.work.used += pool.bill * time.busy;
            account.busy_list += capacity * time.busy_list;
            totals.flows.list_at_signing += Sum::from(pool.list_at_signing.when(*wanted)) * hours;
            totals.flows.idle_list += capacity * (time.list - time.busy_list);
            totals.flows.busy_hours += capacity * time.busy;
            totals.flows.idle_hours += capacity * (hours - time.busy);
        }
        self.work.billed += bill * hours;
        self.work.cost += bill * discounted;
        bill
    }

    /// Books what the runs so far have added up.
    pub fn settle(&mut self, Entry { plan, wanted, .. }: Entry, paths: &Paths, account: &mut Account) {
        let Some(month) = self.since.take() else { return };
        vectorized! {
            let (work, sums, wanted) = (&self.work, &mut account.totals.streams[0], *wanted);
            let penalty = paths.drawn[plan.workloads[0].shortfall];
            sums.committed += work.used.when(wanted);
            sums.overhead += (work.billed - work.used).when(wanted);
            sums.on_demand += work.on_demand.when(wanted);
            sums.shortfall += (work.unserved_value * penalty).when(wanted);
            sums.committed_value += work.committed_value.when(wanted);
            sums.on_demand_value += work.on_demand_value.when(wanted);
            sums.unserved_value += work.unserved_value.when(wanted);
            account.totals.flows.on_demand_hours += work.on_demand_hours.when(wanted);
            account.committed_value += work.committed_value;
            account.unserved_value += work.unserved_value;
            account.shortfall_cost += work.unserved_discounted * penalty;
            account.spend += work.billed + work.on_demand;
            account.years[month / 12].billed += work.billed;
            account.years[month / 12].used += work.used;
            account.charge(plan, month, 0, (work.cost + work.unserved_discounted * penalty).when(wanted));
            self.work = Work::default();
        }
    }
}

/// Returns what spot costs.
#[inline(always)]
fn book_spot_and_lag(overflow: Lanes, rental: &Rental, account: &mut Account) -> Lanes {
    let (flows, sums) = (&mut account.totals.flows, &mut account.totals.streams[0]);
    if let Some(lag_cost) = &rental.lag_cost {
        flows.lag_cost += overflow * *lag_cost;
    }
    let Some(spot) = &rental.spot else { return Lanes::ZERO };
    account.spend += overflow * spot.cost;
    sums.spot += overflow * spot.cost;
    sums.spot_value += overflow * rental.cheapest * spot.share;
    flows.spot_hours += overflow * spot.gpu_hours;
    overflow * spot.cost
}
