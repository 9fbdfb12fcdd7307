//! What a unit of a signed contract gives, and how much work that is.

use std::sync::Arc;

use gpuhedge_base::math::Lanes;
use gpuhedge_scenario::{
    index::{Month, ResourceId, StreamId},
    instrument::{Capacity, Provision},
    plan::Plan,
};

use super::list_price;
use crate::sample::Period;

/// An offer's [`Capacity`], once it is signed.
#[derive(Debug, Clone, PartialEq)]
pub enum Supply {
    Firm(ResourceId),
    /// Each with its price at signing times its factor. Its unit is one of money an hour at those prices.
    Rented(Arc<[(ResourceId, Lanes)]>),
    Provisioned(Provision),
    /// No capacity of its own, and so in no pool.
    Discount,
    /// A source that rents only so much. Nobody signs for one: placement makes a pool of it.
    Metered(Meter),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Meter {
    pub resource: ResourceId,
    pub is_spot: bool,
    pub is_gpu: bool,
}

impl Default for Supply {
    fn default() -> Self {
        Self::Firm(ResourceId::default())
    }
}

impl Supply {
    /// What a capacity gives if it is signed in a month, and the on-demand price of a unit of that then.
    #[inline(always)]
    pub fn signed(plan: &Plan, capacity: &Capacity, month: Month, seen: &Period) -> (Self, Lanes) {
        let list = |resource| list_price(plan, resource, month, seen.prices, seen.drawn);
        match capacity {
            &Capacity::Firm(resource) => (Self::Firm(resource), list(resource)),
            Capacity::Rented(resources) => {
                let listed = resources.iter().map(|&(resource, factor)| (resource, list(resource) * factor));
                let worth =
                    resources.iter().map(|(_, factor)| factor.recip()).sum::<f64>() / resources.len() as f64;
                (Self::Rented(listed.collect()), worth.into())
            }
            Capacity::Provisioned(provision) => {
                (Self::Provisioned(*provision), rent_replaced(plan, provision, seen) * list(provision.api))
            }
            Capacity::Discount(_) => (Self::Discount, Lanes::ZERO),
        }
    }

    /// The same as `==`, which is too large to be inlined.
    #[inline(always)]
    pub fn is(&self, other: &Self) -> bool {
        if let (Self::Firm(own), Self::Firm(other)) = (self, other) { own == other } else { self == other }
    }

    /// The resources on which it pays for rented hours, with their prices at signing.
    #[inline(always)]
    pub fn rented(&self) -> &[(ResourceId, Lanes)] {
        match self {
            Self::Rented(resources) => resources,
            Self::Firm(_) | Self::Provisioned(_) | Self::Discount | Self::Metered(_) => &[],
        }
    }

    #[inline(always)]
    pub fn meter(&self) -> Option<Meter> {
        match self {
            Self::Metered(meter) => Some(*meter),
            Self::Firm(_) | Self::Rented(_) | Self::Provisioned(_) | Self::Discount => None,
        }
    }

    /// The resources whose provider bills for it.
    pub fn billed_on(&self) -> impl Iterator<Item = ResourceId> {
        let own = match self {
            Self::Firm(resource) | Self::Provisioned(Provision { api: resource, .. }) => Some(*resource),
            Self::Rented(_) | Self::Discount | Self::Metered(_) => None,
        };
        own.into_iter().chain(self.rented().iter().map(|&(gpu, _)| gpu))
    }

    /// Whether its work is on rented GPUs, which is what `burst_cap` limits.
    #[inline(always)]
    pub fn rents_gpus(&self) -> bool {
        match self {
            Self::Rented(_) => true,
            Self::Metered(meter) => meter.is_gpu,
            Self::Firm(_) | Self::Provisioned(_) | Self::Discount => false,
        }
    }

    /// The reverse of `speed`: the units that a unit of a stream's work takes, or zero where they cannot do it.
    #[inline(always)]
    pub fn units_for_work(&self, plan: &Plan, period: &Period, stream: StreamId) -> Lanes {
        match self {
            Self::Firm(gpu) => period.work[stream].units[*gpu],
            _ => Lanes::ONE.over_or_zero(self.other_speed(plan, period, stream)),
        }
    }

    /// The most of a stream's work that a unit does in an hour, if nothing is scarce.
    #[inline(always)]
    pub fn speed(&self, plan: &Plan, period: &Period, stream: StreamId) -> Lanes {
        match self {
            Self::Firm(gpu) => period.work[stream].speed[*gpu],
            _ => self.other_speed(plan, period, stream),
        }
    }

    /// Kept out of line, so that the loops over GPUs stay small.
    #[inline(never)]
    fn other_speed(&self, plan: &Plan, period: &Period, stream: StreamId) -> Lanes {
        let work = &period.work[stream];
        match self {
            Self::Firm(gpu) => work.speed[*gpu],
            Self::Rented(gpus) => gpus
                .iter()
                .fold(Lanes::ZERO, |best, &(gpu, signed)| best.max(work.speed[gpu].over_or_zero(signed))),
            Self::Provisioned(provision) => provisioned_speed(plan, provision, period, stream),
            Self::Discount => Lanes::ZERO,
            &Self::Metered(Meter { resource, is_spot: true, .. }) => {
                work.spot_speed(resource, &plan.resources[resource], plan.workload_of(stream), period.drawn)
            }
            Self::Metered(meter) => work.speed[meter.resource],
        }
    }
}

fn provisioned_speed(plan: &Plan, provision: &Provision, period: &Period, stream: StreamId) -> Lanes {
    let (work, shapes) = (&period.work[stream], &plan.workload_of(stream).shapes);
    let on = |lane: usize| {
        provision.speed(work.total_tokens[lane] - 1.0, shapes.row(work.shape[lane].into()).cached)
    };
    Lanes::from_fn(on).when(work.speed[provision.api].gt(0.0))
}

/// The units of its API that a provisioned unit replaces, for the mix of work that there is.
pub fn rent_replaced(plan: &Plan, provision: &Provision, period: &Period) -> Lanes {
    let (mut rented, mut units) = (Lanes::ZERO, Lanes::ZERO);
    for (stream, work) in period.work.entries() {
        // Before any work has started, each stream counts alike.
        let load = period.load[stream].max(1e-100);
        rented += load.over_or_zero(work.speed[provision.api]);
        units += load.over_or_zero(provisioned_speed(plan, provision, period, stream));
    }
    rented.over_or_zero(units)
}
