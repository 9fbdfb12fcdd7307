//! One stream's work over a run, and what it pays for the part that no commitment does.

use gpuhedge_base::math::Lanes;
use gpuhedge_scenario::index::StreamId;

use super::Ledger;
use crate::placement::{Rental, Served};

/// What any month has, summed over a run before it is posted.
pub(super) struct UsualSums {
    /// The on-demand value of the work on commitments.
    pub committed: Lanes,
    pub gpu_hours: Lanes,
    pub rent: Lanes,
    pub present_rent: Lanes,
}

impl UsualSums {
    pub const NONE: Self =
        Self { committed: Lanes::ZERO, gpu_hours: Lanes::ZERO, rent: Lanes::ZERO, present_rent: Lanes::ZERO };
}

impl Ledger {
    /// Work at the cheapest price is worth its rent. `post_the_rest` corrects that for work at any other.
    #[inline(always)]
    pub(super) fn post_usual(&mut self, stream: StreamId, run: &UsualSums) {
        let sums = &mut self.totals.streams[stream];
        sums.committed_value += run.committed;
        sums.on_demand_value += run.rent;
        sums.on_demand += run.rent;
        self.charges[stream].money += run.present_rent;
        self.totals.flows.on_demand_hours += run.gpu_hours;
    }

    /// Work that is not served, by its on-demand value.
    #[inline(always)]
    pub(super) fn post_unserved(&mut self, stream: StreamId, value: Lanes, discount: f64) {
        self.totals.streams[stream].unserved_value += value;
        self.charges[stream].unserved_value += value * discount;
    }

    /// Posts a month's spot, lag, empty parts of replicas and work beyond a cap.
    #[inline(always)]
    pub(super) fn post_the_rest(
        &mut self,
        stream: StreamId,
        served: &Served,
        rental: &Rental,
        discount: f64,
    ) {
        if let Some(beyond_cap) = &served.beyond_cap {
            self.post_unserved(stream, *beyond_cap * rental.cheapest, discount);
        }
        let (flows, sums, charged) =
            (&mut self.totals.flows, &mut self.totals.streams[stream], &mut self.charges[stream]);
        let (overflow, on_demand, mut rent) = (served.overflow, &rental.on_demand, Lanes::ZERO);
        if !rental.is_plain {
            sums.on_demand_value -= overflow * (on_demand.cost - rental.cheapest * on_demand.share);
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
        self.cash += rent;
    }
}
