//! The assumptions that are tested, and how far each is bumped.

use gpuhedge_base::{
    error::Result,
    math::{Z95, normal_cdf},
};
use gpuhedge_scenario::{
    file::Scale,
    index::ResourceId,
    plan::{Form, InputId, Plan},
};

use super::reweight::PathsDrawn;

/// How far an assumption that was given as one number is moved: a level or a price by a factor, a yearly rate
/// by points. Rate cards have moved by about the price's factor in a year.
const LEVEL_SWING: f64 = 1.25;
const PRICE_SWING: f64 = 4.0 / 3.0;
const RATE_SWING: f64 = 0.15;
const LOW_SUPPLY: f64 = 0.9;

/// Something to bump, from −1 to 1.
pub trait Bump: Sync {
    fn name(&self, plan: &Plan) -> String;

    /// Whether it is one that scenarios tend to state as sure, and so is reported even if it changes nothing.
    fn is_always_shown(&self, _: &Plan) -> bool {
        false
    }

    /// The bump that gives the plan as it is, if any does.
    fn as_written(&self, plan: &Plan) -> Option<f64>;

    fn value(&self, plan: &Plan, bump: f64) -> (f64, Scale);

    fn bumped(&self, plan: &Plan, bump: f64) -> Result<Plan>;

    /// Weights on the main run's paths that stand for a rerun, if any do.
    fn weights(&self, _: &Plan, _: &PathsDrawn, _bump: f64) -> Option<Vec<f64>> {
        None
    }
}

pub(super) enum Factor {
    /// Ranges on one draw, from their 5th percentile to their 95th.
    Range(Vec<InputId>),
    Between(InputId, f64, f64),
    /// A GPU's on-demand price today, or all of an API's prices. Quotes and spot prices stay.
    Price(InputId),
    /// These GPUs' on-demand supply, together, as a share of what is written.
    Supply(Vec<InputId>),
    /// A workload's level today.
    Level(usize),
    /// One GPU's estimated throughput, over the 90% interval of its own error.
    Estimate(ResourceId),
}

impl Factor {
    pub fn all(plan: &Plan) -> Vec<Self> {
        let inputs = &plan.inputs;
        let mut ranges: Vec<Vec<InputId>> = Vec::new();
        for (id, input) in inputs.iter().filter(|(_, input)| !input.distribution.is_fixed()) {
            match ranges.iter_mut().find(|known| inputs[known[0]].draw == input.draw) {
                Some(known) => known.push(id),
                None => ranges.push(vec![id]),
            }
        }
        let mut factors: Vec<_> = ranges.into_iter().map(Self::Range).collect();
        let is_fixed = |id: &InputId| inputs[*id].distribution.is_fixed();
        let mut rates: Vec<_> = plan.workloads.iter().map(|workload| workload.growth).collect();
        for drift in plan.resources.iter().map(|gpu| gpu.drift) {
            rates.extend((!rates.contains(&drift)).then_some(drift));
        }
        for rate in rates.into_iter().filter(is_fixed) {
            let stated = inputs.median(rate);
            let low = (stated - RATE_SWING).max((stated - 1.0) / 2.0);
            factors.push(Self::Between(rate, low, stated + RATE_SWING));
        }
        for gain in plan.workloads.iter().map(|workload| workload.software_gain).filter(is_fixed) {
            // Software does not get slower unless the scenario says so.
            let stated = inputs.median(gain);
            let low = (stated - RATE_SWING).max(stated.min(0.0));
            factors.push(Self::Between(gain, low, low + 2.0 * RATE_SWING));
        }
        factors.extend(
            plan.resources
                .iter()
                .filter(|gpu| !gpu.is_contract_only)
                .map(|gpu| gpu.on_demand)
                .filter(is_fixed)
                .map(Self::Price),
        );
        let supplies: Vec<_> =
            plan.resources.gpus().map(|(gpu, _)| plan.resources[gpu].supply).filter(is_fixed).collect();
        factors.extend((!supplies.is_empty()).then_some(Self::Supply(supplies)));
        let workloads = 0..plan.workloads.len();
        let is_stated = |level: InputId| is_fixed(&level) && !inputs.is_zero(level);
        factors.extend(workloads.filter(|&index| is_stated(plan.workloads[index].level.0)).map(Self::Level));
        for shift in plan.shifts.iter().filter(|shift| is_fixed(&shift.chance) && !shift.is_certain(inputs)) {
            let taken: f64 = shift.rivals.iter().map(|&rival| inputs.median(plan.shifts[rival].chance)).sum();
            factors.push(Self::Between(shift.chance, 0.0, (1.0 - taken).max(0.0)));
        }
        if plan.resources.len() > 1 {
            factors
                .extend(plan.resources.ids().filter(|&gpu| plan.errors.doubt[gpu] > 0.0).map(Self::Estimate));
        }
        factors
    }
}

impl Bump for Factor {
    fn name(&self, plan: &Plan) -> String {
        match self {
            Self::Range(ids) => plan.inputs[ids[0]].key.clone(),
            Self::Between(id, ..) | Self::Price(id) => plan.inputs[*id].key.clone(),
            Self::Supply(ids) if ids.iter().all(|&id| plan.inputs.median(id) == 1.0) => {
                "on-demand supply".into()
            }
            Self::Supply(_) => "on-demand supply, of that written".into(),
            Self::Level(workload) => format!("today's level of {}", plan.workloads[*workload].name),
            Self::Estimate(gpu) => format!("{} throughput against its estimate", plan.resources[*gpu].name),
        }
    }

    fn is_always_shown(&self, plan: &Plan) -> bool {
        let is_meant = |id: &InputId| {
            plan.resources.iter().any(|gpu| [gpu.on_demand, gpu.supply].contains(id))
                || plan.workloads.iter().any(|workload| workload.software_gain == *id)
        };
        match self {
            Self::Range(ids) | Self::Supply(ids) => ids.iter().any(is_meant),
            Self::Between(id, ..) | Self::Price(id) => is_meant(id),
            Self::Level(_) | Self::Estimate(_) => false,
        }
    }

    /// A range has none, since every bump fixes it.
    fn as_written(&self, plan: &Plan) -> Option<f64> {
        match self {
            Self::Range(_) => None,
            Self::Between(id, low, high) => {
                let bump = 2.0 * (plan.inputs.median(*id) - low) / (high - low) - 1.0;
                Some(bump).filter(|bump| (-1.0..=1.0).contains(bump))
            }
            Self::Supply(_) => Some(1.0),
            Self::Price(_) | Self::Level(_) | Self::Estimate(_) => Some(0.0),
        }
    }

    fn value(&self, plan: &Plan, bump: f64) -> (f64, Scale) {
        let between = |low: f64, high: f64| low + (high - low) * (bump + 1.0) / 2.0;
        match self {
            Self::Range(ids) => (in_range(plan, ids[0], bump), plan.inputs[ids[0]].scale),
            Self::Between(id, low, high) => (between(*low, *high), plan.inputs[*id].scale),
            Self::Price(id) => {
                (plan.inputs.median(*id) * libm::pow(PRICE_SWING, bump), plan.inputs[*id].scale)
            }
            Self::Supply(_) => (between(LOW_SUPPLY, 1.0), Scale::Share),
            Self::Level(_) => (libm::pow(LEVEL_SWING, bump) - 1.0, Scale::Change),
            Self::Estimate(gpu) => (libm::expm1(bump * Z95 * plan.errors.doubt[*gpu]), Scale::Change),
        }
    }

    fn weights(&self, plan: &Plan, drawn: &PathsDrawn, bump: f64) -> Option<Vec<f64>> {
        match self {
            Self::Range(ids) => drawn.with_range_at(ids[0], bump),
            Self::Between(id, ..) => drawn.with_chance(*id, self.value(plan, bump).0),
            _ => None,
        }
    }

    fn bumped(&self, plan: &Plan, bump: f64) -> Result<Plan> {
        let (value, mut bumped) = (self.value(plan, bump).0, plan.clone());
        match self {
            Self::Range(ids) => ids.iter().for_each(|&id| bumped.inputs.pin(id, in_range(plan, id, bump))),
            Self::Between(id, ..) | Self::Price(id) => bumped.inputs.pin(*id, value),
            Self::Supply(ids) => {
                ids.iter().for_each(|&id| bumped.inputs.pin(id, plan.inputs.median(id) * value));
            }
            Self::Level(workload) => bumped.workloads[*workload].level.1 *= 1.0 + value,
            Self::Estimate(gpu) => match &mut bumped.resources[*gpu].form {
                Form::Gpu(chip) => chip.estimate_bias = 1.0 + value,
                Form::Api(_) => {}
            },
        }
        Ok(bumped)
    }
}

fn in_range(plan: &Plan, id: InputId, bump: f64) -> f64 {
    plan.inputs[id].distribution.quantile(normal_cdf(bump * Z95))
}
