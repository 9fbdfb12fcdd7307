//! A run's bills: to each line of contracts, to the streams that used them, and the rest to overhead.

use gpuhedge_base::math::Lanes;
use gpuhedge_scenario::{
    instrument::{Capacity, Offer},
    plan::Plan,
};

use super::{Accounting, Ledger};
use crate::{
    contract::{Book, Pool, Supply},
    placement::{PlacedWork, PoolUse},
};

impl Ledger {
    /// Returns the cash that the bills take in an hour.
    #[inline(always)]
    pub(super) fn post_commitments(
        &mut self,
        accounting: Accounting,
        book: &Book,
        usage: &PlacedWork,
        (hours, discount): (&Lanes, f64),
    ) -> Lanes {
        for holding in book.holdings.iter() {
            let (line, unit) = (&mut self.totals.lines[holding.line], &usage.pools[holding.pool]);
            let billed = holding.bill * *hours;
            line.billed += billed;
            line.cost += billed * discount;
            line.used += holding.bill * unit.busy.0;
            line.list += holding.capacity * unit.list;
            match &unit.rented {
                None => line.gpu_hours += holding.capacity * *hours,
                Some(rented) => line.gpu_hours += holding.capacity * *hours * rented.gpus,
            }
            if let Some((_, financing)) = &holding.prepaid {
                line.cost += *financing * *hours;
            }
            if let use_rate @ f64::MIN_POSITIVE.. = book.pools[holding.pool].use_rate {
                let power = holding.capacity * unit.busy.0 * use_rate;
                (line.billed, line.used, line.cost) =
                    (line.billed + power, line.used + power, line.cost + power * discount);
            }
        }
        let [mut hourly_cash, mut overhead, mut overhead_cost] = [Lanes::ZERO; 3];
        for (pool, unit) in book.pools.iter().zip(&usage.pools) {
            let (flows, busy) = (&mut self.totals.flows, &unit.busy.0);
            flows.list_at_signing += pool.list_at_signing * *hours;
            flows.idle_list += pool.capacity * (unit.list - unit.busy_list);
            match &unit.rented {
                None => {
                    flows.busy_list += pool.capacity * unit.busy_list;
                    flows.busy_hours += pool.capacity * *busy;
                    flows.idle_hours += pool.capacity * (*hours - *busy);
                }
                Some(rented) => {
                    flows.busy_list += rented.busy_list;
                    flows.busy_hours += rented.busy_gpus;
                    flows.idle_hours += pool.capacity * (*hours - *busy) * rented.gpus;
                    if is_uneven(accounting.plan, pool) {
                        // Its work was worth more or less than a mean unit's, at signing as now.
                        let extra = rented.busy_list - pool.capacity * unit.busy_list;
                        flows.list_at_signing +=
                            extra * (pool.list_at_signing * *hours).over_or_zero(pool.capacity * unit.list);
                    }
                }
            }
            if let Some(sublet) = &unit.sublet {
                let earned = pool.capacity * *sublet;
                flows.resale += earned;
                self.cash -= earned;
                (overhead, overhead_cost) = (overhead - earned, overhead_cost - earned * discount);
            }
            let (billed, used) = (pool.bill * *hours, pool.bill * *busy);
            (self.billed, self.used, overhead) =
                (self.billed + billed, self.used + used, overhead + (billed - used));
            let mut hourly_cost = pool.bill * discount;
            hourly_cash += pool.bill;
            if let Some((prepaid, financing)) = &pool.prepaid {
                hourly_cash -= *prepaid;
                hourly_cost += *financing;
            }
            overhead_cost += hourly_cost * (*hours - *busy);
            for (stream, taken) in &unit.users {
                self.totals.streams[*stream].committed += pool.bill * *taken;
                self.charges[*stream].money += hourly_cost * *taken;
            }
            if pool.use_rate > 0.0 {
                self.post_power(pool, unit, discount);
            }
            if let Some(detail) = self.months.get_mut(usage.first) {
                match pool.supply {
                    Supply::Firm(resource) => detail.held[resource] += pool.capacity * *hours,
                    Supply::Rented(_) | Supply::Provisioned(_) => {
                        detail.spend_commitments += pool.capacity * unit.list
                    }
                    Supply::Discount | Supply::Metered(_) => {}
                }
            }
        }
        self.share_overhead(accounting, usage.first, overhead, overhead_cost);
        if !self.months.is_empty() {
            self.post_order(accounting.plan, book, usage, (*hours, discount));
        }
        hourly_cash
    }

    /// It counts as committed money that is all in use.
    fn post_power(&mut self, pool: &Pool, unit: &PoolUse, discount: f64) {
        for &(stream, hours) in &unit.users {
            let power = pool.capacity * hours * pool.use_rate;
            self.totals.streams[stream].committed += power;
            self.charges[stream].money += power * discount;
            (self.cash, self.billed, self.used) = (self.cash + power, self.billed + power, self.used + power);
        }
    }
}

/// Whether a unit of a pool is worth more for some work than for other work.
fn is_uneven(plan: &Plan, pool: &Pool) -> bool {
    let has_rates = |offer: &Offer| matches!(offer.capacity(), Capacity::Rented(gpus) if gpus.iter().any(|gpu| gpu.1 != 1.0));
    pool.supply.rented().is_empty() || plan.offers.iter().any(has_rates)
}
