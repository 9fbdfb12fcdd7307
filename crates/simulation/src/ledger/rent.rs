//! One stream's work over a run, and what it pays for the part that no commitment does.

use gpuhedge_base::math::{LANES, Lanes};
use gpuhedge_scenario::index::StreamId;

use super::Ledger;
use crate::placement::{Rental, Served};

/// What any month has, summed over a run before it is posted. Work is by its on-demand value.
pub(super) struct UsualSums {
    committed: Lanes,
    on_demand: Lanes,
    gpu_hours: Lanes,
    rent: Lanes,
    unserved: Lanes,
    present_rent: Lanes,
    present_unserved: Lanes,
}

impl UsualSums {
    /// Adding to minus zero changes nothing at all, so the compiler leaves those additions out.
    pub const NONE: Self = {
        let none = Lanes([-0.0; LANES]);
        Self {
            committed: none,
            on_demand: none,
            gpu_hours: none,
            rent: none,
            unserved: none,
            present_rent: none,
            present_unserved: none,
        }
    };

    /// Returns the month's rent.
    #[inline(always)]
    pub fn add(&mut self, served: &Served, rental: &Rental, discount: f64) -> Lanes {
        let value = served.overflow * rental.cheapest;
        let mut rent = value;
        self.committed += served.committed * rental.cheapest;
        self.gpu_hours += served.overflow * rental.on_demand.gpu_hours;
        if rental.is_all_at_the_cheapest {
            self.on_demand += value;
        } else {
            rent = served.overflow * rental.on_demand.cost;
            self.on_demand += value * rental.on_demand.share;
            self.add_unserved(value * rental.unserved, discount);
        }
        (self.rent, self.present_rent) = (self.rent + rent, self.present_rent + rent * discount);
        rent
    }

    #[inline(always)]
    fn add_unserved(&mut self, value: Lanes, discount: f64) {
        (self.unserved, self.present_unserved) =
            (self.unserved + value, self.present_unserved + value * discount);
    }
}

impl Ledger {
    #[inline(always)]
    pub(super) fn post_usual(&mut self, stream: StreamId, run: &UsualSums) {
        let (sums, charged) = (&mut self.totals.streams[stream], &mut self.charges[stream]);
        sums.committed_value += run.committed;
        sums.on_demand_value += run.on_demand;
        sums.on_demand += run.rent;
        sums.unserved_value += run.unserved;
        charged.money += run.present_rent;
        charged.unserved_value += run.present_unserved;
        self.totals.flows.on_demand_hours += run.gpu_hours;
    }

    /// Posts a month's spot, lag, empty parts of replicas and work beyond a cap. Returns their rent.
    #[inline(always)]
    pub(super) fn post_the_rest(
        &mut self,
        stream: StreamId,
        served: &Served,
        rental: &Rental,
        discount: f64,
    ) -> Lanes {
        let (flows, sums, charged) =
            (&mut self.totals.flows, &mut self.totals.streams[stream], &mut self.charges[stream]);
        let (overflow, on_demand, mut rent) = (served.overflow, &rental.on_demand, Lanes::ZERO);
        if let Some(beyond_cap) = &served.beyond_cap {
            sums.unserved_value += *beyond_cap * rental.cheapest;
            charged.unserved_value += *beyond_cap * rental.cheapest * discount;
        }
        if let Some(lag_cost) = &rental.lag_cost {
            flows.lag_cost += overflow * *lag_cost;
        }
        if let Some(spot) = &rental.spot {
            let paid_for = if let Some(padding) = served.padding { overflow + padding } else { overflow };
            rent += paid_for * spot.cost;
            sums.spot += paid_for * spot.cost;
            sums.spot_value += overflow * rental.cheapest * spot.share;
            flows.spot_hours += paid_for * spot.gpu_hours;
        }
        if let Some(padding) = served.padding {
            rent += padding * on_demand.cost;
            sums.on_demand += padding * on_demand.cost;
            flows.padding_on_demand += padding * on_demand.cost;
            flows.on_demand_hours += padding * on_demand.gpu_hours;
            if let Some(spot) = &rental.spot {
                flows.padding_spot += padding * spot.cost;
            }
        }
        charged.money += rent * discount;
        rent
    }
}
