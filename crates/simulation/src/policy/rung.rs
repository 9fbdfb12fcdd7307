//! One offer as a purchase sees it. Amounts are in units of its supply: GPUs, provisioned units, or money an hour at
//! on-demand prices.

use gpuhedge_base::math::{Lanes, Mask, Reused};
use gpuhedge_scenario::{
    calendar::{HOURS_PER_MEAN_MONTH, Hour},
    index::{By, Month, OfferId, ResourceId, StreamId},
    instrument::{Capacity, Charge, Lot},
    plan::{Plan, Streams},
};

use super::{Buyer, WHOLE};
use crate::contract::{Pool, Supply, rate_in};

/// A spend commitment is bought in cents an hour.
const CENT: f64 = 0.01;

#[derive(Clone, Copy, Default)]
pub(super) struct Rung {
    /// Its offer's place among the ladder's.
    pub position: usize,
    pub offer: OfferId,
    /// The GPU that it holds, if any.
    gpu: Option<ResourceId>,
    pub term: (Hour, Hour),
    /// The sizes that are sold.
    step: f64,
    pub least: f64,
    pub most: f64,
    hourly_cost: Charge,
    pub use_rate: f64,
}

/// A rung at this month's prices, and how much of it is wanted.
#[derive(Default)]
pub(super) struct Candidate {
    pub rung: Rung,
    pub supply: Supply,
    /// Whether this is the time to sign it. One that will be signed at another time still takes the work that suits it.
    pub is_due: bool,
    /// Where it may be bought.
    pub is_open: Mask,
    /// What a unit must save in an hour to be worth buying.
    pub cost: Lanes,
    /// That cost over what its work would pay in rent, which is the share of hours at which it breaks even.
    pub ratio: Lanes,
    /// The units that its group of workloads is sized for.
    pub need: Lanes,
    /// The size of a lot, and the units in one.
    pub lot: Lanes,
    pub units_in_lot: Lanes,
    pub lots_in_unit: Lanes,
    pub most_lots: Lanes,
    pub lots: Lanes,
}

impl Rung {
    /// `None` for an offer that is not bought in lots.
    pub fn of(plan: &Plan, (position, offer): (usize, OfferId)) -> Option<Self> {
        let terms = &plan.offers[offer];
        let step = match terms.lot() {
            Lot::Nodes(steps) | Lot::Units(steps) => steps.step as f64,
            Lot::MoneyAnHour => CENT,
            Lot::Total => return None,
        };
        let (least, most) = terms.lot().limits();
        Some(Self {
            position,
            offer,
            gpu: terms.capacity().held().first().copied(),
            step,
            least,
            most: (most / step).floor() * step,
            hourly_cost: plan.hourly_cost(terms),
            use_rate: terms.use_rate(),
            term: Default::default(),
        })
    }

    /// When it would start, if it can be signed in a month.
    pub fn start_if_signed(&self, plan: &Plan, month: Month) -> Option<Hour> {
        let delivery = &plan.offers[self.offer].delivery;
        delivery.may_sign_in(month).then(|| delivery.earliest_start(month, &plan.calendar))
    }

    /// `None` for a start past the horizon.
    pub fn starting(self, plan: &Plan, start: Hour) -> Option<Self> {
        let is_inside = start < plan.calendar.start_of(plan.signs_until).min(plan.calendar.end());
        is_inside.then(|| Self {
            term: (start, plan.offers[self.offer].term.after(1, start, &plan.calendar)),
            ..self
        })
    }

    /// Adds it to the `candidates` for some mean loads, with a `margin` on its cost, unless no path can buy it.
    #[inline(always)]
    pub fn offer_to(
        &self,
        buyer: &Buyer,
        (loads, margin): (&By<StreamId, Lanes>, f64),
        is_due: bool,
        candidates: &mut Reused<Candidate>,
    ) {
        let (Buyer { plan, past, .. }, seen) = (buyer, &buyer.past.seen);
        let offer = &plan.offers[self.offer];
        let exists = if let Some(gpu) = self.gpu { seen.prices[gpu].exists } else { Mask::ALL };
        let is_open = if past.can_fail() { exists & !past.has_failed(self.offer) } else { exists };
        if !is_open.any() {
            return;
        }
        let new = candidates.add();
        new.rung = *self;
        (new.is_due, new.is_open, new.need) = (is_due, is_open, Lanes::ZERO);
        new.supply = match self.gpu {
            Some(gpu) => Supply::Firm(gpu),
            None => Supply::signed(plan, offer.capacity(), past.month, seen).0,
        };
        match self.gpu.filter(|_| seen.work.iter().any(|work| !work.replica.is_empty())) {
            Some(gpu) => new.set_lot(self.lot(buyer, gpu, loads)),
            None => new.set_lot(self.step.into()),
        }
        let rate = rate_in(offer, past.month, seen.prices, seen.drawn);
        new.cost = rate * self.hourly_cost.at_rate + self.hourly_cost.fixed.0;
        if let Capacity::Rented(_) = offer.capacity() {
            // Its size is its bill, and the rate says how much rent that pays for.
            (new.cost, new.units_in_lot, new.lots_in_unit) =
                (new.cost * rate, new.lot / rate, new.lots_in_unit * rate);
        }
        if let Some(gpu) = self.gpu.filter(|&gpu| plan.resources[gpu].porting.is_some()) {
            new.cost = self.with_porting(buyer, gpu, loads, new.cost);
        }
        new.cost *= 1.0 + margin;
    }

    /// The fewest nodes that hold a replica of the largest stream.
    #[inline(always)]
    fn lot(&self, buyer: &Buyer, gpu: ResourceId, loads: &By<StreamId, Lanes>) -> Lanes {
        let works = buyer.past.seen.work;
        let (mut largest, mut replica) = (Lanes::ZERO, Lanes::ZERO);
        for (load, work) in loads.iter().zip(works) {
            let gpus = *load * work.units[gpu];
            replica = gpus.gt(largest).pick(work.replica.get(gpu).copied().unwrap_or_default(), replica);
            largest = largest.max(gpus);
        }
        (replica / self.step).ceil().max(1.0) * self.step
    }

    /// A port that is not done leaves the first months idle, and one that is not begun is spread over one term of all the work.
    fn with_porting(
        &self,
        buyer: &Buyer,
        gpu: ResourceId,
        loads: &By<StreamId, Lanes>,
        cost: Lanes,
    ) -> Lanes {
        let (Buyer { plan, past, book, .. }, (start, end)) = (buyer, self.term);
        let (Some(porting), unported) = (plan.resources[gpu].porting, past.seen.prices[gpu].unported) else {
            return cost;
        };
        let (mut is_begun, mut begins) = (Mask::NONE, Lanes::from(plan.calendar.start_of(past.month)));
        for contract in book.contracts().iter().filter(|contract| contract.supply == Supply::Firm(gpu)) {
            is_begun = is_begun | contract.is_held();
            begins =
                contract.is_held().pick(begins.min(plan.calendar.start_of(contract.signing().month)), begins);
        }
        let idle = (begins + plan.inputs.median(porting.months) * HOURS_PER_MEAN_MONTH - start).max(0.0);
        let gpus: Lanes =
            loads.iter().zip(past.seen.work).map(|(load, work)| load.over_or_zero(work.speed[gpu])).sum();
        let fee = Lanes::from(plan.inputs.median(porting.cost)).over_or_zero(gpus).when(!is_begun);
        unported.pick((cost * (end - start) + fee) / (Lanes::from(end - start) - idle).max(1e-6), cost)
    }
}

impl Candidate {
    #[inline(always)]
    fn set_lot(&mut self, lot: Lanes) {
        (self.lot, self.units_in_lot, self.lots_in_unit) = (lot, lot, 1.0 / lot);
        self.most_lots = (self.lots_in_unit * self.rung.most + WHOLE).floor();
    }

    /// Adds a pool of it to some others.
    #[inline(always)]
    pub fn add_to<'a>(&self, pools: &'a mut Reused<Pool>, streams: Streams, capacity: Lanes) -> &'a mut Pool {
        let pool = pools.add();
        pool.begin(&self.supply, streams, None, self.rung.use_rate);
        pool.capacity = capacity;
        pool
    }
}
