//! A strategy's ports to other GPUs. Its first contract on one starts the port and pays for it.

use gpuhedge_base::math::{Lanes, Mask, Money};
use gpuhedge_scenario::{
    index::{By, Month, ResourceId},
    plan::Plan,
};

use crate::{
    contract::{Book, Supply},
    sample::Paths,
};

/// For each resource, the month in which its port is done; infinite where none has begun.
pub struct Ports(By<ResourceId, Lanes>);

impl Ports {
    pub fn new(plan: &Plan) -> Self {
        Self(By::filled(Lanes::INFINITY, plan.resources.len()))
    }

    /// Begins the ports that the book calls for, and opens the GPUs whose port is done to this strategy for a month.
    pub fn follow(&mut self, plan: &Plan, book: &mut Book, month: Month, paths: &mut Paths) {
        for (gpu, resource) in plan.resources.entries() {
            let Some(porting) = resource.porting else { continue };
            let contracts = book.contracts().iter().filter(|contract| contract.supply == Supply::Firm(gpu));
            let begins = contracts.fold(Mask::NONE, |any, contract| any | contract.is_held())
                & self.0[gpu].equals(f64::INFINITY);
            if begins.any() {
                self.0[gpu] = begins.pick(paths.drawn[porting.months] + month.as_f64(), self.0[gpu]);
                book.settled.get_or_insert_default().fees += Money(paths.drawn[porting.cost].when(begins));
            }
            paths.months[month].prices[gpu].set_ported(self.0[gpu].le(month.as_f64()));
        }
    }

    /// Leaves the paths as a strategy that has ported nothing finds them.
    pub fn forget(&mut self, paths: &mut Paths) {
        self.0.fill(Lanes::INFINITY);
        paths
            .months
            .iter_mut()
            .flat_map(|month| &mut month.prices)
            .for_each(|price| price.set_ported(Mask::NONE));
    }
}
