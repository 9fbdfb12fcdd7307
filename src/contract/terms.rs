//! One signed contract, on every path of a block at once. On a path that lacks it, its size is zero.

use std::sync::Arc;

use crate::{
    calendar::{Calendar, HOURS_PER_DAY, Hour},
    math::{Lanes, Mask},
    plan::{Billing, Credit, Goods, Plan, Right, Streams},
    sample::{Drawn, Price},
};

/// What a contract gives.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Supply {
    Gpu(usize),
    /// On-demand use of these GPUs at their prices at signing. Its unit is one of money an hour at those prices.
    Spend(Arc<[(usize, Lanes)]>),
}

impl Default for Supply {
    fn default() -> Self {
        Self::Gpu(0)
    }
}

/// What to sign.
pub(crate) struct Order {
    pub line: usize,
    pub offer: usize,
    /// GPUs, or for a spend commitment money an hour.
    pub size: Lanes,
    /// The start and end, if it is delivered on time.
    pub term: (Hour, Hour),
    pub streams: Streams,
}

#[derive(Debug, Clone)]
pub(crate) struct Contract {
    pub line: usize,
    pub offer: usize,
    pub supply: Supply,
    pub streams: Streams,
    pub signed_month: usize,
    /// When it starts if it is delivered on time.
    pub due: Hour,
    pub is_swapped: bool,
    /// Its start and end, where they are the same on every path and some path has it.
    pub(super) dates: Option<(Hour, Hour)>,
    pub start: Lanes,
    pub end: Lanes,
    /// In units of its supply.
    pub size: Lanes,
    /// Money for each hour of its billing clock.
    pub bill: Lanes,
    /// The on-demand price of all its units when it was signed.
    pub list_at_signing: Lanes,
    pub(super) billing: Billing,
    pub(super) prepaid: Option<Box<Prepaid>>,
}

/// Between two times on the billing clock, a share of each bill has been paid in advance.
#[derive(Debug, Clone)]
pub(super) struct Prepaid {
    share: f64,
    from: Lanes,
    until: Lanes,
}

impl Contract {
    /// What an offer's rate is for a contract that is signed in `month`.
    #[inline(always)]
    pub fn rate(plan: &Plan, offer: usize, month: usize, prices: &[Price], drawn: &Drawn) -> Lanes {
        let offer = &plan.offers[offer];
        match (month, offer.gpu()) {
            (0, _) => offer.rate.into(),
            (_, Some(gpu)) => prices[gpu].index * offer.rate * (drawn[offer.later_markup] + 1.0),
            (_, None) => (drawn[offer.later_markup] + 1.0) * offer.rate,
        }
    }

    #[inline(always)]
    pub(super) fn new(plan: &Plan, order: &Order, month: usize, prices: &[Price], drawn: &Drawn) -> Self {
        let (offer, rate) = (&plan.offers[order.offer], Self::rate(plan, order.offer, month, prices, drawn));
        // Quotes are against today's list prices, even where a shift moves those in month 0.
        let list =
            |gpu: usize| if month == 0 { drawn[plan.gpus[gpu].on_demand] } else { prices[gpu].on_demand };
        let (supply, size, bill, list_at_signing) = match &offer.goods {
            Goods::Gpu(gpu) => (Supply::Gpu(*gpu), order.size, order.size * rate, order.size * list(*gpu)),
            Goods::Spend(gpus) => {
                let covered = order.size.per(rate);
                (
                    Supply::Spend(gpus.iter().map(|&gpu| (gpu, list(gpu))).collect()),
                    covered,
                    order.size,
                    covered,
                )
            }
        };
        let delay = drawn[offer.delay_days] * HOURS_PER_DAY;
        Self {
            line: order.line,
            offer: order.offer,
            supply,
            streams: order.streams,
            signed_month: month,
            due: order.term.0,
            is_swapped: false,
            dates: plan.inputs.is_zero(offer.delay_days).then_some(order.term),
            start: delay + order.term.0,
            end: delay + order.term.1,
            size,
            bill,
            list_at_signing,
            billing: offer.billing,
            prepaid: None,
        }
    }

    /// Works out which bills its offer has paid in advance.
    #[inline(always)]
    pub(super) fn prepay(&mut self, plan: &Plan) {
        let offer = &plan.offers[self.offer];
        if offer.prepay > 0.0 {
            let (from, until) =
                (self.clock(self.start, &plan.calendar), self.clock(self.end, &plan.calendar));
            let covered = (until - from) * offer.prepay;
            self.prepaid = Some(Box::new(match offer.credit {
                Credit::Evenly => Prepaid { share: offer.prepay, from, until },
                Credit::First => Prepaid { share: 1.0, from, until: from + covered },
                Credit::Last => Prepaid { share: 1.0, from: until - covered, until },
            }));
        }
    }

    #[inline(always)]
    fn clock(&self, moment: Lanes, calendar: &Calendar) -> Lanes {
        match self.billing {
            Billing::Hourly => moment,
            billing => moment.map(|hour| billing.clock(hour, calendar)),
        }
    }

    #[inline(always)]
    pub fn is_live(&self, now: Lanes) -> Mask {
        self.start.le(now) & self.end.gt(now)
    }

    /// Its size if late delivery is ignored: zero before it is due, and once its term would be over.
    #[inline(always)]
    pub fn size_as_planned(&self, now: Hour) -> Lanes {
        match self.dates {
            _ if now < self.due => Lanes::ZERO,
            Some((_, end)) if now < end => self.size,
            _ => self.size.when((self.end - self.start).gt(now - self.due)),
        }
    }

    /// The bills from a moment to the end, whether prepaid or not.
    #[inline(always)]
    pub fn value_from(&self, moment: Lanes, calendar: &Calendar) -> Lanes {
        self.bill * (self.clock(self.end, calendar) - self.clock(moment.max(self.start), calendar)).max(0.0)
    }

    /// The prepayment that is credited between two moments.
    #[inline(always)]
    pub fn credited(&self, from: Lanes, until: Lanes, calendar: &Calendar) -> Lanes {
        let Some(prepaid) = &self.prepaid else { return Lanes::ZERO };
        let (from, until) = (self.clock(from, calendar), self.clock(until.min(self.end), calendar));
        self.bill * prepaid.share * (until.min(prepaid.until) - from.max(prepaid.from)).max(0.0)
    }

    /// When a right may first be used.
    pub fn right_opens(&self, right: Right, calendar: &Calendar) -> Lanes {
        self.start + (calendar.months_after(self.due, right.after_months) - self.due)
    }

    /// Its bills and fee from a moment on, if it is cancelled as early as it can be.
    #[inline(always)]
    pub fn binding_from(&self, plan: &Plan, now: Lanes) -> Lanes {
        let (calendar, value) = (&plan.calendar, self.value_from(now, &plan.calendar));
        match plan.offers[self.offer].exit {
            Some(exit) => {
                value
                    - self.value_from(self.right_opens(exit, calendar).max(now), calendar) * (1.0 - exit.fee)
            }
            None => value,
        }
    }

    /// The part of that which is still unpaid at the start of `month`.
    #[inline(always)]
    pub fn owed(&self, plan: &Plan, month: usize) -> Lanes {
        if let (Some((start, end)), Billing::Hourly, None, None) =
            (self.dates, self.billing, &self.prepaid, plan.offers[self.offer].exit)
        {
            return self.bill * (end - plan.calendar.start_of(month).max(start)).max(0.0);
        }
        let (calendar, now) = (&plan.calendar, plan.calendar.start_of(month).into());
        let mut owed = self.binding_from(plan, now);
        // In the month of signing, the prepayment is itself still owed.
        if self.signed_month < month && self.prepaid.is_some() {
            owed -= self.credited(now, self.end, calendar);
        }
        owed.max(0.0)
    }

    /// Removes it from some paths.
    #[inline(always)]
    pub(super) fn drop_from(&mut self, paths: Mask) {
        self.size = self.size.when(!paths);
        self.bill = self.bill.when(!paths);
        self.list_at_signing = self.list_at_signing.when(!paths);
        if !self.size.gt(0.0).any() {
            self.dates = None;
        }
    }

    /// The contract that a swap gives: the same bill, at the same discount off another GPU's price today.
    pub fn swapped_to(&self, gpu: usize, price: &Price) -> Self {
        Self {
            supply: Supply::Gpu(gpu),
            size: self.list_at_signing.per(price.on_demand),
            is_swapped: true,
            ..self.clone()
        }
    }
}
