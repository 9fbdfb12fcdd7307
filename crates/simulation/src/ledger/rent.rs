//! One stream's work in a month, and what it pays for the part that no commitment does.

use gpuhedge_base::math::Lanes;

use super::{Charged, StreamTotals, totals::Flows};
use crate::placement::{Rental, Served};

/// All that a stream's rent is posted to.
pub(super) struct StreamAccount<'a> {
    pub flows: &'a mut Flows<Lanes>,
    pub sums: &'a mut StreamTotals<Lanes>,
    pub charged: &'a mut Charged,
    pub cash: &'a mut Lanes,
}

impl StreamAccount<'_> {
    /// Work that `is_plain` has no cap and no replicas.
    #[inline(always)]
    pub fn post(&mut self, served: &Served, rental: &Rental, discount: f64, is_plain: bool) {
        let (overflow, on_demand) = (served.overflow, &rental.on_demand);
        self.sums.committed_value += served.committed * rental.cheapest;
        self.sums.on_demand_value += overflow * rental.cheapest * on_demand.share;
        self.flows.on_demand_hours += overflow * on_demand.gpu_hours;
        self.sums.on_demand += overflow * on_demand.cost;
        self.pay(overflow * on_demand.cost, discount);
        if is_plain && rental.is_all_on_demand {
            return;
        }
        let mut unserved = overflow * rental.unserved;
        if !is_plain && let Some(beyond_cap) = &served.beyond_cap {
            unserved += *beyond_cap;
        }
        self.sums.unserved_value += unserved * rental.cheapest;
        self.charged.unserved_value += unserved * rental.cheapest * discount;
        if let Some(lag_cost) = &rental.lag_cost {
            self.flows.lag_cost += overflow * *lag_cost;
        }
        if let Some(spot) = &rental.spot {
            self.sums.spot += overflow * spot.cost;
            self.sums.spot_value += overflow * rental.cheapest * spot.share;
            self.flows.spot_hours += overflow * spot.gpu_hours;
            self.pay(overflow * spot.cost, discount);
        }
        if !is_plain && let Some(padding) = &served.padding {
            self.post_padding(*padding, rental, discount);
        }
    }

    /// Posts the empty part of rented replicas.
    #[inline(always)]
    fn post_padding(&mut self, padding: Lanes, Rental { on_demand, spot, .. }: &Rental, discount: f64) {
        self.sums.on_demand += padding * on_demand.cost;
        self.flows.padding_on_demand += padding * on_demand.cost;
        self.flows.on_demand_hours += padding * on_demand.gpu_hours;
        self.pay(padding * on_demand.cost, discount);
        if let Some(spot) = spot {
            self.sums.spot += padding * spot.cost;
            self.flows.padding_spot += padding * spot.cost;
            self.flows.spot_hours += padding * spot.gpu_hours;
            self.pay(padding * spot.cost, discount);
        }
    }

    #[inline(always)]
    fn pay(&mut self, rent: Lanes, discount: f64) {
        *self.cash += rent;
        self.charged.money += rent * discount;
    }
}
