//! The pools that a book's contracts add up to, between two of their dates.

use std::hint::black_box;

use gpuhedge_base::math::{Hours, Lanes, Mask, Reused, vectorized};
use gpuhedge_scenario::{
    calendar::Hour,
    index::Month,
    instrument::Sublet,
    plan::{Plan, Streams},
};

use super::{
    book::{Book, OUTDATED},
    signed::{Contract, Interval},
    supply::Supply,
};

/// Contracts that placement need not tell apart. Money is for one hour.
#[derive(Debug, Clone, Default)]
pub struct Pool {
    pub supply: Supply,
    pub streams: Streams,
    pub sublet: Option<Sublet>,
    /// What a unit costs for each hour in use.
    pub use_rate: f64,
    /// Where it is only on offer, what a unit would cost for an hour. Placement then uses it where that beats renting.
    pub asked: Option<Lanes>,
    pub capacity: Lanes,
    pub bill: Lanes,
    pub list_at_signing: Lanes,
    /// The part of the bill that was prepaid, and the present value lost by that.
    pub prepaid: Option<(Lanes, Lanes)>,
}

impl Pool {
    /// Makes it an empty one.
    #[inline(always)]
    pub fn begin(&mut self, supply: &Supply, streams: Streams, sublet: Option<Sublet>, use_rate: f64) {
        (self.supply, self.streams, self.sublet, self.use_rate) = (supply.clone(), streams, sublet, use_rate);
        self.asked = None;
        self.prepaid = None;
        (self.capacity, self.bill, self.list_at_signing) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
    }

    #[inline(always)]
    fn take_in(&mut self, holding: &Holding) {
        (self.capacity, self.bill) = (self.capacity + holding.capacity, self.bill + holding.bill);
        self.list_at_signing += holding.list_at_signing;
        if let Some((more, lost)) = holding.prepaid {
            let (prepaid, financing) = self.prepaid.get_or_insert((Lanes::ZERO, Lanes::ZERO));
            (*prepaid, *financing) = (*prepaid + more, *financing + lost);
        }
    }

    #[inline(always)]
    pub fn is_home_of(&self, contract: &Contract) -> bool {
        self.supply.is(&contract.supply)
            && (self.streams, self.sublet, self.use_rate)
                == (contract.streams, contract.sublet, contract.use_rate)
    }
}

/// One line's part of one pool. Money is for one hour.
#[derive(Debug, Clone, Default)]
pub struct Holding {
    pub line: usize,
    pub pool: usize,
    pub capacity: Lanes,
    pub bill: Lanes,
    list_at_signing: Lanes,
    /// The part of the bill that was prepaid, and the present value lost by that.
    pub prepaid: Option<(Lanes, Lanes)>,
}

impl Book {
    /// The first moment after `now` at which a contract starts or ends: on each path, and on any.
    #[inline(always)]
    fn next_cut(&self, now: Lanes, is_together: bool) -> (Lanes, Hour) {
        let (mut next, mut soonest, earliest, mut differs) = (Lanes::INFINITY, f64::INFINITY, now[0], false);
        for contract in self.contracts.iter() {
            if let Some((start, end)) = contract.dates.filter(|_| is_together) {
                let moment = if start.0 > earliest { start.0 } else { end.0 };
                soonest = if earliest < moment && moment < soonest { moment } else { soonest };
                continue;
            }
            let moment = contract.start().gt(now).pick(contract.start(), contract.end());
            next = (moment.gt(now) & contract.is_held()).pick(next.min(moment), next);
            differs = true;
        }
        (next.min(soonest), Hours(if differs { next.lowest().min(soonest) } else { soonest }))
    }

    /// Adds up the contracts that are live at `start`, a moment of `month`. Returns when that view ends:
    /// at `latest`, unless a contract starts or ends sooner.
    pub fn view(&mut self, plan: &Plan, month: Month, start: Lanes, latest: Lanes) -> Lanes {
        vectorized! {
            let is_together = start.is_even();
            let ((cut, first_cut), mut varies) = (self.next_cut(start, is_together), false);
            self.pools.clear();
            self.holdings.clear();
            let end = cut.min(latest);
            let span = Interval::between(start, end);
            for contract in self.contracts.iter().filter(|contract| !matches!(contract.supply, Supply::Discount)) {
                if contract.dates.is_some_and(|(from, until)| is_together && !(from..until).contains(&Hours(start[0]))) {
                    continue;
                }
                let (mut size, mut bill, mut list_at_signing) = (&contract.capacity, &contract.bill, &contract.list_at_signing);
                let (hourly, where_live);
                if !contract.has_level_bills {
                    hourly = contract.hourly_bill(month, &span, &plan.calendar).0;
                    bill = &hourly;
                }
                if contract.dates.is_none() || !is_together {
                    let live = contract.is_live(start) & size.gt(0.0);
                    where_live = [size.when(live), bill.when(live), list_at_signing.when(live)];
                    [size, bill, list_at_signing] = where_live.each_ref();
                    if size.is_zero() {
                        continue;
                    }
                }
                // Otherwise the compiler makes the choice above again for each lane, and gives up on vectors.
                let (size, bill, list_at_signing) = black_box((size, bill, list_at_signing));
                varies |= !contract.has_level_bills || contract.is_paid_ahead;
                let holding = match holding_of(&self.holdings, &self.pools, contract) {
                    Some(index) => {
                        let known = &mut self.holdings[index];
                        known.capacity += *size;
                        known.bill += *bill;
                        known.list_at_signing += *list_at_signing;
                        known
                    }
                    None => {
                        let new = self.holdings.add();
                        (new.line, new.pool) = (contract.line, pool_of(&mut self.pools, contract));
                        new.prepaid = None;
                        new.capacity = *size;
                        new.bill = *bill;
                        new.list_at_signing = *list_at_signing;
                        new
                    }
                };
                if contract.is_paid_ahead {
                    let credited = contract.hourly_credit(&span, &plan.calendar).0.when(size.gt(0.0));
                    let lost = credited * (plan.discount[contract.signing().month] - plan.discount[month]);
                    let (prepaid, financing) = holding.prepaid.get_or_insert((Lanes::ZERO, Lanes::ZERO));
                    (*prepaid, *financing) = (*prepaid + credited, *financing + lost);
                }
            }
            for holding in &self.holdings {
                self.pools[holding.pool].take_in(holding);
            }
            self.viewed_at = start;
            let is_first = !start.gt(plan.calendar.start_of(month)).any();
            self.unchanged_until = if is_first && !varies { first_cut } else { OUTDATED };
            end
        }
    }
}

/// The pools that some contracts add up to at one moment, with their capacity and their providers' mean bills.
pub fn pools_at<'a>(contracts: impl Iterator<Item = &'a Contract>, moment: Lanes, pools: &mut Reused<Pool>) {
    pools_holding(contracts, |contract| contract.is_live(moment), pools);
}

/// The same of some contracts, each on some paths.
#[inline(always)]
pub fn pools_holding<'a>(
    contracts: impl Iterator<Item = &'a Contract>,
    counts_on: impl Fn(&Contract) -> Mask,
    pools: &mut Reused<Pool>,
) {
    pools.clear();
    for contract in contracts {
        let paths = counts_on(contract);
        let capacity = contract.capacity.when(paths);
        if capacity.gt(0.0).any() {
            let pool = pool_of(pools, contract);
            pools[pool].capacity += capacity;
            if !contract.is_owned {
                pools[pool].bill += contract.bill.when(paths);
            }
        }
    }
}

#[inline(always)]
fn holding_of(holdings: &[Holding], pools: &[Pool], contract: &Contract) -> Option<usize> {
    for (index, holding) in holdings.iter().enumerate() {
        if holding.line == contract.line && pools[holding.pool].is_home_of(contract) {
            return Some(index);
        }
    }
    None
}

/// The index of the pool that a contract belongs to, which is added if it is new.
#[inline(always)]
fn pool_of(pools: &mut Reused<Pool>, contract: &Contract) -> usize {
    for (index, pool) in pools.iter().enumerate() {
        if pool.is_home_of(contract) {
            return index;
        }
    }
    pools.add().begin(&contract.supply, contract.streams, contract.sublet, contract.use_rate);
    pools.len() - 1
}
