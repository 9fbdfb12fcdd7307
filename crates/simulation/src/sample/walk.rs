//! The random walks of demand and prices.
//!
//! A walk's steps are pseudo-random normals whose leading principal components are then replaced by
//! Sobol draws. The components are orthonormal, so the steps stay exactly independent and normal.

use std::f64::consts::PI;

use gpuhedge_base::math::{Lanes, one_by_one, vectorized};
use gpuhedge_scenario::{
    index::{By, ResourceId},
    plan::{Plan, WALK_COMPONENTS, Walk},
};

use super::draws::{Drawn, Draws};

/// Each walk by month, times its volatility. Month 0 is zero.
pub(super) struct Walks {
    pub workloads: Vec<Vec<Lanes>>,
    pub market: Vec<Lanes>,
    /// Empty for a GPU without a walk of its own.
    pub gpus: By<ResourceId, Vec<Lanes>>,
    /// For each step, its weight in each principal component of a walk.
    components: Vec<[f64; WALK_COMPONENTS]>,
}

impl Walks {
    pub fn new(plan: &Plan) -> Self {
        let (still, steps) = (vec![Lanes::ZERO; plan.months()], plan.months() - 1);
        let period = (2 * steps + 1) as f64;
        // A walk has no more components than steps.
        let weight = |k: usize, step: usize| match k < steps {
            true => 2.0 / period.sqrt() * libm::cos((2 * k + 1) as f64 * PI * (step as f64 + 0.5) / period),
            false => 0.0,
        };
        let own = |walk: &Walk| if plan.inputs.is_zero(walk.volatility) { Vec::new() } else { still.clone() };
        Self {
            workloads: vec![still.clone(); plan.workloads.len()],
            gpus: plan.resources.iter().map(|gpu| own(&gpu.walk)).collect(),
            market: still,
            components: (0..steps).map(|step| std::array::from_fn(|k| weight(k, step))).collect(),
        }
    }

    pub fn sample(&mut self, plan: &Plan, draws: &Draws, drawn: &Drawn) {
        let (market, components) = (&plan.market, &self.components);
        for &index in &market.walkers {
            brownian(&plan.workloads[index].walk, draws, components, &mut self.workloads[index]);
        }
        if !plan.inputs.is_zero(market.walk.volatility) {
            brownian(&market.walk, draws, components, &mut self.market);
        }
        for (gpu, walk) in plan.resources.iter().zip(&mut self.gpus).filter(|(_, walk)| !walk.is_empty()) {
            brownian(&gpu.walk, draws, components, walk);
            scale(walk, drawn[gpu.walk.volatility]);
        }
        if !plan.inputs.is_zero(market.demand_correlation)
            || !plan.inputs.is_zero(market.workload_correlation)
        {
            self.correlate(plan, drawn);
        }
        for &index in &market.walkers {
            scale(&mut self.workloads[index], drawn[plan.workloads[index].walk.volatility]);
        }
        scale(&mut self.market, drawn[market.walk.volatility]);
    }

    /// Mixes independent walks by the symmetric square root of their correlation matrix, which treats
    /// every workload alike. Draws from a range that cannot hold together are cut to the nearest that can.
    fn correlate(&mut self, plan: &Plan, drawn: &Drawn) {
        let (market, count) = (&plan.market, plan.market.walkers.len() as f64);
        if market.walkers.is_empty() {
            return;
        }
        let between = drawn[market.workload_correlation];
        let own = (1.0 - between).map(f64::sqrt);
        let common = (between * (count - 1.0) + 1.0).max(0.0).map(f64::sqrt);
        let tie = (drawn[market.demand_correlation] * count.sqrt()).over_or_zero(common).max(-1.0).min(1.0);
        let free = (1.0 - tie * tie).map(f64::sqrt);
        for month in 0..plan.months() {
            let mean =
                market.walkers.iter().map(|&index| self.workloads[index][month]).sum::<Lanes>() / count;
            for &index in &market.walkers {
                self.workloads[index][month] = own * (self.workloads[index][month] - mean) + common * mean;
            }
            self.market[month] = tie * mean * count.sqrt() + free * self.market[month];
        }
    }
}

/// Fills `months` with a standard Brownian motion, whose variance is 1 after a year.
fn brownian(walk: &Walk, draws: &Draws, components: &[[f64; WALK_COMPONENTS]], months: &mut [Lanes]) {
    let steps = &mut months[1..];
    vectorized! {
        draws.normals(walk.key).fill(steps);
        let mut missing = [Lanes::ZERO; WALK_COMPONENTS];
        for (missing, draw) in missing.iter_mut().zip(walk.components) {
            *missing = draws.uniform(draw);
        }
        for missing in missing.iter_mut().map(one_by_one) {
            *missing = missing.normal_quantile();
        }
        for (&step, weights) in steps.iter().zip(components) {
            for (missing, &weight) in missing.iter_mut().zip(weights) {
                *missing -= step * weight;
            }
        }
        let mut position = Lanes::ZERO;
        for (step, weights) in steps.iter_mut().zip(components) {
            let mut whole = *step;
            for (&missing, &weight) in missing.iter().zip(weights) {
                whole += missing * weight;
            }
            position += whole * (1.0 / 12f64.sqrt());
            *step = position;
        }
    }
}

fn scale(months: &mut [Lanes], volatility: Lanes) {
    vectorized! {
        for month in months {
            *one_by_one(month) *= volatility;
        }
    }
}
