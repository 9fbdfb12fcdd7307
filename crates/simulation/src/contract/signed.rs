//! One signed contract, on every path of a block at once. On a path that lacks it, its size is zero.

use gpuhedge_base::math::{Hours, Lanes, Mask, Money};
use gpuhedge_scenario::{
    calendar::{Calendar, DAY, Hour},
    index::{By, Month, OfferId, ResourceId},
    instrument::{Charge, Offer, Quote, Schedule, Signing, Sublet},
    plan::{Plan, Streams},
};

use super::{
    Supply,
    schedules::{Cache, Schedules},
};
use crate::sample::{Drawn, Period, Price};

/// What to sign.
#[derive(Clone)]
pub struct Order {
    pub line: usize,
    pub offer: OfferId,
    /// In the unit of the offer's lot.
    pub size: Lanes,
    /// The start and end, if it is delivered on time.
    pub term: (Hour, Hour),
    pub streams: Streams,
}

#[derive(Debug, Clone)]
pub struct Contract {
    pub line: usize,
    pub offer: OfferId,
    pub supply: Supply,
    pub streams: Streams,
    pub is_swapped: bool,
    /// What its offer and its schedule say, which is read in every month.
    pub(super) sublet: Option<Sublet>,
    pub(super) use_rate: f64,
    pub(super) is_owned: bool,
    pub(super) is_paid_ahead: bool,
    signing: Signing,
    /// Its start and end, where they are the same on every path and some path has it.
    pub(super) dates: Option<(Hour, Hour)>,
    /// Whether every hour of its term has the same bill, paid ahead or not.
    pub(super) has_level_bills: bool,
    /// Whether its bills are level, and they and nothing else must be paid as they fall due.
    pub(super) is_take_or_pay: bool,
    schedules: Schedules,
    /// As it was bought, and that times its rate.
    pub size: Lanes,
    pub size_at_rate: Lanes,
    /// In units of its supply.
    pub capacity: Lanes,
    /// For an hour of a mean month.
    pub bill: Lanes,
    /// The on-demand price of all its capacity when it was signed.
    pub list_at_signing: Lanes,
}

/// The gap that a contract leaves when it ends.
#[derive(Debug, Clone, Default)]
pub struct Ending {
    /// If it was delivered on time.
    pub end: Hour,
    pub supply: Supply,
    pub streams: Streams,
    /// Zero where it has been cut short.
    pub capacity: Lanes,
}

impl Ending {
    #[inline(always)]
    pub(super) fn set(&mut self, contract: &Contract) {
        (self.end, self.supply, self.streams) =
            (contract.signing.term.1, contract.supply.clone(), contract.streams);
        self.capacity = contract.capacity.when(contract.is_live_as_planned((self.end - Hours(0.5)).into()));
    }
}

/// The time between two moments, on each path.
pub struct Interval {
    from: Lanes,
    until: Lanes,
}

impl Interval {
    #[inline(always)]
    pub fn between(from: Lanes, until: Lanes) -> Self {
        Self { from, until }
    }
}

/// An offer's rate for a contract that is signed in `month`, whose prices these are.
#[inline(always)]
pub fn rate_in(offer: &Offer, month: Month, prices: &By<ResourceId, Price>, drawn: &Drawn) -> Lanes {
    let markup = drawn[offer.delivery.later_markup] + 1.0;
    match offer.quote() {
        _ if month == Month::TODAY => offer.rate.into(),
        Quote::Price(resource) | Quote::NodePrice(resource) | Quote::UnitPrice { api: resource, .. } => {
            prices[resource].index * offer.rate * markup
        }
        Quote::Discount => markup * offer.rate,
    }
}

/// The on-demand price that a contract signed in `month` is quoted against. Today's quotes are against today's list
/// prices, even where a shift moves those in month 0.
#[inline(always)]
pub fn list_price(
    plan: &Plan,
    resource: ResourceId,
    month: Month,
    prices: &By<ResourceId, Price>,
    drawn: &Drawn,
) -> Lanes {
    // One address is chosen, so that the compiler does not choose for each lane.
    *std::hint::black_box(if month == Month::TODAY {
        &drawn[plan.resources[resource].on_demand]
    } else {
        &prices[resource].on_demand
    })
}

impl Contract {
    #[inline(always)]
    pub(super) fn new(
        plan: &Plan,
        order: &Order,
        month: Month,
        seen @ &Period { prices, drawn, .. }: &Period,
        cache: &mut Cache,
    ) -> Self {
        let (offer, size) = (&plan.offers[order.offer], order.size);
        let rate = rate_in(offer, month, prices, drawn);
        let (supply, list) = Supply::signed(plan, offer.capacity(), month, seen);
        let capacity = match supply {
            Supply::Firm(_) | Supply::Provisioned(_) => size,
            Supply::Rented(_) => size.over_or_zero(rate),
            Supply::Discount | Supply::Metered(_) => Lanes::ZERO,
        };
        let late = drawn[offer.delivery.delay_days] * DAY;
        let schedules = cache.schedules(plan, order.offer, month, order.term, &late);
        let first = schedules.on(0);
        let (bill, size_at_rate) = (first.mean_hourly_bill(), size * rate);
        let (has_level_bills, is_paid_ahead) = (first.has_level_bills(), first.is_paid_ahead());
        Self {
            line: order.line,
            offer: order.offer,
            supply,
            streams: order.streams,
            is_swapped: false,
            dates: schedules.dates(),
            sublet: offer.sublet(),
            use_rate: offer.use_rate(),
            is_owned: offer.ownership().is_some(),
            is_paid_ahead,
            signing: first.signing,
            has_level_bills,
            is_take_or_pay: has_level_bills && !is_paid_ahead && first.binds_only_to_its_bills(),
            schedules,
            size,
            size_at_rate,
            capacity,
            bill: size_at_rate * bill.at_rate + size * bill.fixed.0,
            list_at_signing: capacity * list,
        }
    }

    /// The first path's schedule, for what is the same on every path: all but when it starts and ends.
    #[inline(always)]
    pub fn schedule(&self) -> &Schedule {
        self.schedules.on(0)
    }

    #[inline(always)]
    pub fn signing(&self) -> Signing {
        self.signing
    }

    #[inline(always)]
    pub fn start(&self) -> Lanes {
        self.schedules.start()
    }

    #[inline(always)]
    pub fn end(&self) -> Lanes {
        self.schedules.end()
    }

    /// The paths that have it.
    #[inline(always)]
    pub fn is_held(&self) -> Mask {
        self.size.gt(0.0)
    }

    #[inline(always)]
    pub fn is_live(&self, now: Lanes) -> Mask {
        self.start().le(now) & self.end().gt(now)
    }

    /// Where the right at this place among its offer's may be used.
    pub fn may_use(&self, right: usize, now: Hour) -> Mask {
        let is_open = Mask::from_fn(|lane| self.schedules.on(lane).rights[right].0 <= now);
        self.is_held() & self.is_live(now.into()) & is_open
    }

    /// Where it runs at a moment if late delivery is ignored.
    #[inline(always)]
    pub fn is_live_as_planned(&self, moment: Lanes) -> Mask {
        let due = self.signing.term.0;
        let length = if let Some((start, end)) = self.dates {
            (end - start).into()
        } else {
            self.end() - self.start()
        };
        length.gt(moment.ge(due).pick(moment - due, f64::INFINITY))
    }

    /// False if that is known to be nowhere, which is much quicker to tell.
    #[inline(always)]
    pub fn may_be_live_as_planned(&self, moment: Hour) -> bool {
        let due = self.signing.term.0;
        moment >= due && self.dates.is_none_or(|(start, end)| end - start > moment - due)
    }

    /// What its schedule charges a unit, at its size and rate.
    #[inline(always)]
    pub fn money(&self, charge: impl Fn(&Schedule) -> Charge) -> Money<Lanes> {
        match self.schedules.shared() {
            Some(schedule) => self.at_its_size(charge(schedule)),
            None => self.path_by_path(&|schedule, _| charge(schedule)),
        }
    }

    /// What each path's schedule says.
    pub fn on_each_path(&self, figure: impl Fn(&Schedule, usize) -> f64) -> Lanes {
        Lanes::from_fn(|lane| figure(self.schedules.on(lane), lane))
    }

    /// The prepayment that is credited between two moments.
    #[inline(always)]
    pub fn credited(&self, span: &Interval, calendar: &Calendar) -> Money<Lanes> {
        self.during(
            span,
            #[inline(always)]
            |schedule, (from, until)| schedule.credited(from, until, calendar),
        )
    }

    /// The same for a mean hour of that time.
    #[inline(always)]
    pub fn hourly_credit(&self, span: &Interval, calendar: &Calendar) -> Money<Lanes> {
        self.during(
            span,
            #[inline(always)]
            |schedule, (from, until)| {
                schedule.credited(from, until, calendar)
                    * if until > from { (until - from).0.recip() } else { 0.0 }
            },
        )
    }

    /// Its mean bill for an hour between two moments of one month, where it is live.
    #[inline(always)]
    pub fn hourly_bill(&self, month: Month, span: &Interval, calendar: &Calendar) -> Money<Lanes> {
        self.during(
            span,
            #[inline(always)]
            |schedule, span| schedule.hourly_bill(month, span, calendar),
        )
    }

    #[inline(always)]
    fn during(&self, span: &Interval, charge: impl Fn(&Schedule, (Hour, Hour)) -> Charge) -> Money<Lanes> {
        let moments = |lane: usize| (Hours(span.from[lane]), Hours(span.until[lane]));
        match self.schedules.shared() {
            Some(schedule) if span.from.is_even() && span.until.is_even() => {
                self.at_its_size(charge(schedule, moments(0)))
            }
            _ => self.path_by_path(&|schedule, lane| charge(schedule, moments(lane))),
        }
    }

    #[inline(always)]
    fn at_its_size(&self, charge: Charge) -> Money<Lanes> {
        Money(self.size_at_rate * charge.at_rate + self.size * charge.fixed.0)
    }

    #[inline(never)]
    fn path_by_path(&self, charge: &dyn Fn(&Schedule, usize) -> Charge) -> Money<Lanes> {
        Money(Lanes::from_fn(|lane| {
            let Charge { at_rate, fixed } = charge(self.schedules.on(lane), lane);
            self.size_at_rate[lane] * at_rate.0 + self.size[lane] * fixed.0
        }))
    }

    pub(super) fn cut_short(&mut self, end: Lanes) {
        self.schedules.cut_short(end);
        self.dates = self.dates.and(self.schedules.dates());
    }

    /// Removes it from some paths.
    #[inline(always)]
    pub(super) fn drop_from(&mut self, paths: Mask) {
        let Self { size, size_at_rate, capacity, bill, list_at_signing, .. } = self;
        for amount in [size, size_at_rate, capacity, bill, list_at_signing] {
            *amount = amount.when(!paths);
        }
        if !self.is_held().any() {
            self.dates = None;
        }
    }

    /// The contract that a swap gives: the same bills, at the same discount off another resource's price today.
    pub fn swapped_to(&self, resource: ResourceId, price: &Price) -> Self {
        Self {
            supply: Supply::Firm(resource),
            capacity: self.list_at_signing.over_or_zero(price.on_demand),
            is_swapped: true,
            ..self.clone()
        }
    }
}
