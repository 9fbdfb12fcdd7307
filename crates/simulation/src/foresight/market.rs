//! The market over a term. A shift that has begun, and that the scenario says will pass, counts only while it lasts.

use gpuhedge_base::math::{Lanes, Mask};
use gpuhedge_scenario::{
    index::{By, ResourceId},
    plan::Plan,
};

use super::Past;
use crate::sample::{Price, price_factor, supply_factor};

impl Past<'_> {
    /// Whether some shift of prices or supply holds now and will pass.
    #[inline(always)]
    pub fn is_passing(&self) -> bool {
        self.paths.months[self.month].is_passing
    }

    /// Mean prices and supply over so many months from a month on. With no such months, supply is what lasts and prices are today's.
    /// They are for placement, and have no `index`.
    #[inline(always)]
    pub fn market_over(&self, plan: &Plan, months: Option<(f64, f64)>, prices: &mut By<ResourceId, Price>) {
        let drawn = self.seen.drawn;
        prices.resize_with(plan.resources.len(), Price::default);
        for ((price, seen), resource) in prices.iter_mut().zip(self.seen.prices).zip(&plan.resources) {
            // Until every shift is in, supply is a multiple of that without them.
            (price.on_demand, price.supply) = (seen.on_demand, Lanes::ONE);
            if resource.spot.is_some() {
                price.spot = seen.spot;
            }
            if resource.unreleased {
                price.exists = seen.exists;
            }
        }
        for (index, shift) in plan.shifts.iter().enumerate().filter(|(_, shift)| shift.moves_the_market()) {
            let now = self.paths.phased(plan, index, self.month);
            let (mean, level) = match (shift.lasts, months) {
                (None, _) => (now, Lanes::ONE),
                (Some(_), None) => continue,
                (Some(lasts), Some((first, count))) => {
                    let end = (self.paths.shift_starts[index] + plan.inputs.median(lasts).round())
                        .max(self.month.as_f64() + 1.0);
                    let mean = now * ((end - first) / count).max(0.0).min(1.0);
                    (mean, price_factor(shift, drawn, mean) / price_factor(shift, drawn, now))
                }
            };
            let supply = supply_factor(shift, drawn, mean);
            for &gpu in &shift.reaches {
                let price = &mut prices[gpu];
                (price.on_demand, price.spot, price.supply) =
                    (price.on_demand * level, price.spot * level, price.supply * supply);
            }
        }
        // Nothing counts as unported, since what porting takes is in the price of the rung.
        for ((price, seen), resource) in prices.iter_mut().zip(self.seen.prices).zip(&plan.resources) {
            let mut is_open = if resource.is_contract_only { Mask::NONE } else { Mask::ALL };
            if resource.porting.is_some() {
                is_open = is_open & !seen.unported;
            }
            for limit in &resource.limits {
                is_open = is_open & drawn[limit.most].gt(0.0);
            }
            if let Some(spot) = resource.spot {
                price.spot_supply = (drawn[spot.supply] * price.supply).min(1.0).when(is_open);
            }
            price.supply = (drawn[resource.supply] * price.supply).min(1.0).when(is_open);
        }
    }
}
