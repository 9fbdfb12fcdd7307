//! Each path's true throughput against the estimates, and the headroom that today's fleet shows.

use gpuhedge_base::math::{Lanes, vectorized};
use gpuhedge_scenario::{
    index::{ResourceId, StreamId},
    plan::{Plan, Product},
};

use super::draws::{Drawn, Draws};

#[derive(Clone)]
pub(super) struct Truth {
    normals: Vec<Lanes>,
    /// By site, the truth over the estimate, and the median of that.
    factors: Vec<Lanes>,
    medians: Vec<f64>,
    /// By fleet, the share of `max_load` that its GPUs run at.
    headroom: Vec<Lanes>,
}

impl Truth {
    /// As it is believed today: every assumption at its median, and no error beyond what was measured.
    pub fn believed(plan: &Plan) -> Self {
        let mut truth = Self {
            normals: vec![Lanes::ZERO; plan.errors.normals.len()],
            factors: Vec::new(),
            medians: Vec::new(),
            headroom: Vec::new(),
        };
        truth.settle(plan, &Drawn::new(plan));
        truth.medians = truth.factors.iter().map(|factor| factor[0]).collect();
        truth
    }

    pub fn draw(&mut self, plan: &Plan, draws: &Draws, drawn: &Drawn) {
        if self.factors.is_empty() && self.headroom.is_empty() {
            return;
        }
        if !plan.inputs.is_zero(plan.trust.switch) {
            vectorized! {
                let wider = plan.trust.shared.map_or(Lanes::ONE, |(error, median)| drawn[error] / median);
                // In two passes, so that the processor can work on several draws at once.
                for (normal, &(draw, _)) in self.normals.iter_mut().zip(&plan.errors.normals) {
                    *normal = draws.uniform(draw);
                }
                for (normal, &(_, is_shared)) in self.normals.iter_mut().zip(&plan.errors.normals) {
                    *normal = normal.normal_quantile() * if is_shared { wider } else { Lanes::ONE };
                }
            }
        }
        self.settle(plan, drawn);
    }

    fn settle(&mut self, plan: &Plan, drawn: &Drawn) {
        let value = |product: &Product| {
            product.of.iter().fold(Lanes::from(product.times), |all, &id| all * drawn[id])
                / product.over.map_or(Lanes::ONE, |id| drawn[id])
        };
        let observed: Vec<_> = plan.errors.observed.iter().map(|ratio| value(ratio).map(libm::log)).collect();
        self.factors.clear();
        vectorized! {
            for site in &plan.errors.sites {
                let mut error = Lanes::ZERO;
                for (&weight, &observed) in site.weights.iter().zip(&observed) {
                    error += observed * weight;
                }
                for &(normal, loading) in &site.loadings {
                    error += self.normals[normal] * loading;
                }
                self.factors.push(error.exp());
            }
        }
        self.headroom.clear();
        for (fleet, sites) in plan.trust.fleets.iter().zip(&plan.errors.fleet_sites) {
            let parts = fleet.parts.iter().zip(sites);
            let served = parts.map(|(part, site)| {
                value(&part.throughput) * site.map_or(Lanes::ONE, |site| self.factors[site]) * part.gpus
            });
            self.headroom.push(value(&fleet.capacity) / served.sum::<Lanes>());
        }
    }

    /// The truth over the estimate.
    #[inline(always)]
    pub fn factor(&self, plan: &Plan, (stream, shape, gpu): (StreamId, usize, ResourceId)) -> Lanes {
        if let Some(site) = plan.errors.site(stream, shape, gpu) { self.factors[site] } else { Lanes::ONE }
    }

    /// `None` where the scenario gives no fleet for the workload.
    #[inline(always)]
    pub fn headroom(&self, plan: &Plan, workload: usize) -> Option<&Lanes> {
        plan.errors.fleet_of[workload].map(|fleet| &self.headroom[fleet])
    }

    /// Today's true throughput over what is believed.
    pub fn surprise(&self, plan: &Plan, drawn: &Drawn, stream: StreamId, gpu: ResourceId) -> Lanes {
        let workload = plan.workload_of(stream);
        match (workload.given[gpu], plan.errors.site(stream, 0, gpu)) {
            (None, Some(site)) => self.factors[site] / self.medians[site],
            _ => workload.given_error[gpu].map_or(Lanes::ONE, |error| drawn[error]),
        }
    }
}
