//! What one unit of a signed contract is billed, has paid ahead and is bound to, at any time, past the horizon too.

use std::{
    iter::Sum,
    ops::{Add, Mul, Sub},
};

use gpuhedge_base::math::{Hours, Money};

use super::clause::{Amendment, Right};
use crate::{
    calendar::{Calendar, HOURS_PER_MEAN_MONTH, Hour},
    index::{By, Id, Month},
};

/// The dates of one contract on one path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Signing {
    pub month: Month,
    /// Its start and end, if it is delivered on time.
    pub term: (Hour, Hour),
    pub late: Hours,
    /// When what is owned is sold, if its life lasts that long.
    pub sold_by: Hour,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub signing: Signing,
    pub start: Hour,
    pub end: Hour,
    pub(super) bills: Vec<Bill>,
    /// What must be spent on rent, in order of time.
    pub(super) minimums: Vec<Minimum>,
    /// Each right, with the moment from which it may be used.
    pub rights: Vec<(Hour, Right)>,
}

/// Money that accrues at one pace between two dates. A level rate is the case of one bill that has no dates of its own.
#[derive(Debug, Clone, Copy)]
pub(super) struct Bill {
    pub from: Hour,
    pub until: Hour,
    pub clock: Clock,
    /// For an hour on that clock.
    pub hourly: Charge,
    pub advance: Option<Advance>,
}

/// A period of a minimum-spend agreement, with its share of the total.
#[derive(Debug, Clone, Copy)]
pub(super) struct Minimum {
    pub from: Hour,
    pub until: Hour,
    pub share: f64,
}

/// Between two readings of a bill's clock, a share of it was paid at signing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Advance {
    pub share: f64,
    pub from: Hours,
    pub until: Hours,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Clock {
    Hourly,
    /// Every calendar month counts as a mean month's hours, so each has the same bill.
    Monthly,
}

/// Money for one unit: so many hours at the rate of its signing, and a sum that no rate moves.
#[derive(Debug, Clone, Copy, Default)]
pub struct Charge {
    pub at_rate: Hours,
    pub fixed: Money,
}

impl Schedule {
    /// The moment at which so many months of the term have passed.
    pub(super) fn after_months(&self, months: usize, calendar: &Calendar) -> Hour {
        calendar.months_after(self.signing.term.0, months) + self.signing.late
    }

    /// Multiplies what is billed between two moments.
    pub(super) fn reprice(&mut self, (from, until): (Hour, Hour), factor: f64) {
        let pieces = |bill: &Bill| {
            [
                Bill { until: bill.until.min(from), ..*bill },
                Bill {
                    from: bill.from.max(from),
                    until: bill.until.min(until),
                    hourly: bill.hourly * factor,
                    ..*bill
                },
                Bill { from: bill.from.max(until), ..*bill },
            ]
        };
        self.bills = self.bills.iter().flat_map(pieces).filter(|piece| piece.from < piece.until).collect();
    }

    /// Each date within the term from which another multiple of the rate is billed. Empty for a level rate.
    pub fn rate_changes(&self) -> Vec<(Hour, Charge)> {
        let dated = self
            .bills
            .iter()
            .filter(|bill| bill.is_dated() && bill.from < self.end && bill.until > self.start);
        let mut changes: Vec<_> = dated.map(|bill| (bill.from.max(self.start), bill.hourly)).collect();
        changes.dedup_by_key(|(_, hourly)| hourly.at(1.0));
        changes
    }

    /// The bills between two moments, whether paid ahead or not.
    #[inline(always)]
    pub fn billed(&self, from: Hour, until: Hour, calendar: &Calendar) -> Charge {
        let of = |bill: &Bill| {
            let (from, until) = bill.readings(from.max(self.start), until.min(self.end), calendar);
            bill.hourly * (until - from).0
        };
        self.bills.iter().map(of).sum()
    }

    /// The part of those that was paid at signing.
    #[inline(always)]
    pub fn credited(&self, from: Hour, until: Hour, calendar: &Calendar) -> Charge {
        let of = |bill: &Bill| {
            let advance = bill.advance?;
            let (from, until) = bill.clock.span(from, until.min(self.end), calendar);
            Some(bill.hourly * advance.share * (until.min(advance.until) - from.max(advance.from)).0.max(0.0))
        };
        self.bills.iter().filter_map(of).sum()
    }

    /// The spend that is promised between two moments, at an even pace within each period.
    pub fn promised(&self, from: Hour, until: Hour) -> Charge {
        let of = |period: &Minimum| {
            let hours = (until.min(period.until).min(self.end) - from.max(period.from)).0.max(0.0);
            period.share * hours / (period.until - period.from).0
        };
        Charge::fixed(Money(self.minimums.iter().map(of).sum()))
    }

    /// The start and the end of the period of minimum spend that a moment is in, or that comes next.
    pub fn period_at(&self, moment: Hour) -> (Hour, Hour) {
        let period = self.minimums.iter().find(|period| period.until > moment);
        period.map_or((Hours::NEVER, Hours::NEVER), |period| (period.from, period.until.min(self.end)))
    }

    /// The bills, the promised spend and the fee from a moment on, if it is cancelled as early as it can be.
    #[inline(always)]
    pub fn binding(&self, from: Hour, calendar: &Calendar) -> Charge {
        let bills = self.billed(from, self.end, calendar);
        match self.cancellation() {
            Some((opens, fee)) => bills - self.billed(opens.max(from), self.end, calendar) * (1.0 - fee),
            None if self.minimums.is_empty() => bills,
            None => bills + self.promised(from, self.end),
        }
    }

    /// The part of that which is still unpaid as a month begins. In the month of signing, so is a prepayment.
    #[inline(always)]
    pub fn owed(&self, month: Month, calendar: &Calendar) -> Charge {
        let now = calendar.start_of(month);
        let paid =
            if self.signing.month < month { self.credited(now, self.end, calendar) } else { Charge::NONE };
        self.binding(now, calendar) - paid
    }

    /// When it may first be cancelled, and the fee as a share of the bills that are left.
    #[inline]
    pub fn cancellation(&self) -> Option<(Hour, f64)> {
        let cancels = self.rights.iter().find(|(_, right)| right.amendment == Amendment::Cancel);
        cancels.map(|(opens, right)| (*opens, right.fee))
    }

    /// The bill, or the promised spend, for an hour of a mean month of the term.
    #[inline]
    pub fn mean_hourly_bill(&self) -> Charge {
        let promised = self.minimums.first().map(|_| Charge::fixed(Money(1.0 / (self.end - self.start).0)));
        self.bills.iter().map(|bill| bill.hourly * bill.share_of(self.start, self.end)).chain(promised).sum()
    }

    /// The mean bill for an hour between two moments of one month.
    #[inline]
    pub fn hourly_bill(&self, month: Month, (from, until): (Hour, Hour), calendar: &Calendar) -> Charge {
        let of = |bill: &Bill| bill.hourly * (bill.clock.pace(month, calendar) * bill.share_of(from, until));
        self.bills.iter().map(of).sum()
    }

    /// The level hourly bill that has the same present value as its bills.
    pub(super) fn levelized_bill(&self, calendar: &Calendar, discount: &By<Month, f64>) -> Charge {
        let present_hours = |from: Hour, until: Hour| -> f64 {
            let in_month = |month: Month| {
                (until.min(calendar.start_of(month + 1)) - from.max(calendar.start_of(month))).0.max(0.0)
                    * discount[month]
            };
            calendar.month_of(from).until(calendar.month_of(until) + 1).map(in_month).sum()
        };
        let weight = |bill: &Bill| match bill.is_dated() {
            true => {
                present_hours(bill.from.max(self.start), bill.until.min(self.end))
                    / present_hours(self.start, self.end)
            }
            false => 1.0,
        };
        // What is paid at signing is not discounted as the bills that it pays are.
        let financing = |month: Month| {
            self.credited(calendar.start_of(month), calendar.start_of(month + 1), calendar)
                * (1.0 - discount[month])
        };
        let months =
            Month::first(if self.is_paid_ahead() { calendar.month_of(self.end).position() + 1 } else { 0 });
        let financing = months.map(financing).sum::<Charge>() * present_hours(self.start, self.end).recip();
        self.bills.iter().map(|bill| bill.hourly * weight(bill)).sum::<Charge>() + financing
    }

    /// A month's share of its time from today on, with every whole month counting alike.
    pub fn share_of_use(&self, month: Month, calendar: &Calendar) -> f64 {
        let (from, until) = (calendar.in_months(self.start.max(Hours::ZERO)), calendar.in_months(self.end));
        let inside = until.min(month.as_f64() + 1.0) - from.max(month.as_f64());
        if inside > 0.0 { inside / (until - from) } else { 0.0 }
    }

    #[inline]
    pub fn is_paid_ahead(&self) -> bool {
        self.bills.iter().any(|bill| bill.advance.is_some())
    }

    /// Whether it can neither be cancelled nor asks for any spend.
    #[inline]
    pub fn binds_only_to_its_bills(&self) -> bool {
        self.minimums.is_empty() && self.cancellation().is_none()
    }

    /// Whether every hour of its term has the same bill.
    #[inline]
    pub fn has_level_bills(&self) -> bool {
        self.bills.iter().all(|bill| bill.clock == Clock::Hourly && !bill.is_dated())
    }
}

impl Bill {
    pub fn new(clock: Clock, hourly: Charge) -> Self {
        Self { from: Hours(f64::NEG_INFINITY), until: Hours::NEVER, clock, hourly, advance: None }
    }

    #[inline]
    fn is_dated(&self) -> bool {
        self.from.0.is_finite() || self.until.0.is_finite()
    }

    /// Its clock's readings at the ends of the time that it runs between two moments.
    #[inline(always)]
    pub fn readings(&self, from: Hour, until: Hour, calendar: &Calendar) -> (Hours, Hours) {
        let from = from.max(self.from);
        self.clock.span(from, until.min(self.until).max(from), calendar)
    }

    /// The share of the time between two moments in which it runs.
    #[inline]
    fn share_of(&self, from: Hour, until: Hour) -> f64 {
        if self.from <= from && until <= self.until && from < self.until {
            return 1.0;
        }
        let hours = (until.min(self.until) - from.max(self.from)).0;
        if hours > 0.0 { hours / (until - from).0 } else { 0.0 }
    }
}

impl Clock {
    /// Its readings at two moments.
    #[inline(always)]
    pub fn span(self, from: Hour, until: Hour, calendar: &Calendar) -> (Hours, Hours) {
        match self {
            Self::Hourly => (from, until),
            Self::Monthly => {
                [from, until].map(|at| Hours(calendar.in_months(at) * HOURS_PER_MEAN_MONTH)).into()
            }
        }
    }

    /// Its hours for each real one.
    #[inline]
    fn pace(self, month: Month, calendar: &Calendar) -> f64 {
        match self {
            Self::Hourly => 1.0,
            Self::Monthly => HOURS_PER_MEAN_MONTH / calendar.length_of(month).0,
        }
    }
}

impl Charge {
    pub const NONE: Self = Self::fixed(Money(0.0));
    pub const THE_RATE: Self = Self { at_rate: Hours(1.0), fixed: Money(0.0) };

    pub const fn fixed(fixed: Money) -> Self {
        Self { at_rate: Hours::ZERO, fixed }
    }

    pub fn at(self, rate: f64) -> Money {
        Money(self.at_rate.0 * rate) + self.fixed
    }
}

impl Add for Charge {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self { at_rate: self.at_rate + other.at_rate, fixed: self.fixed + other.fixed }
    }
}

impl Sub for Charge {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { at_rate: self.at_rate - other.at_rate, fixed: self.fixed - other.fixed }
    }
}

impl Mul<f64> for Charge {
    type Output = Self;
    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self { at_rate: self.at_rate * factor, fixed: self.fixed * factor }
    }
}

impl Sum for Charge {
    #[inline]
    fn sum<I: Iterator<Item = Self>>(charges: I) -> Self {
        charges.fold(Self::NONE, Add::add)
    }
}
