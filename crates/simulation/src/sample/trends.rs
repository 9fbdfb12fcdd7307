//! Demand, prices and software by month, as multiples of today's, before shifts and seasons.

use gpuhedge_base::math::{Lanes, one_by_one, vectorized};
use gpuhedge_scenario::{
    index::{By, Id, Month, ResourceId},
    plan::{InputId, Plan},
};

use super::{
    draws::{Drawn, Draws},
    walk::Walks,
};

pub(super) struct Trends {
    /// For each workload.
    pub demand: Vec<Vec<Lanes>>,
    /// For each workload, its throughput. Empty where it has no `software_gain`.
    pub software: Vec<Vec<Lanes>>,
    /// A row of months for each GPU that leads those whose prices move alike: with one drift, and no walk of their own.
    prices: Vec<Lanes>,
    leaders: Vec<ResourceId>,
    /// Where each GPU's row begins.
    rows: By<ResourceId, usize>,
    walks: Walks,
    spare: Vec<Lanes>,
}

impl Trends {
    pub fn new(plan: &Plan) -> Self {
        let months = |is_needed: bool| vec![Lanes::ONE; if is_needed { plan.months() } else { 0 }];
        let walks = Walks::new(plan);
        let moves_alike = |a: ResourceId, b: ResourceId| {
            plan.resources[a].drift == plan.resources[b].drift
                && walks.gpus[a].is_empty()
                && walks.gpus[b].is_empty()
        };
        let mut leaders = Vec::new();
        let row = |gpu: ResourceId| {
            let known = leaders.iter().position(|&leader| moves_alike(leader, gpu)).unwrap_or(leaders.len());
            leaders.extend((known == leaders.len()).then_some(gpu));
            known * plan.months()
        };
        let rows = plan.resources.ids().map(row).collect();
        Self {
            demand: vec![months(true); plan.workloads.len()],
            software: plan
                .workloads
                .iter()
                .map(|own| months(!plan.inputs.is_zero(own.software_gain)))
                .collect(),
            prices: vec![Lanes::ONE; leaders.len() * plan.months()],
            leaders,
            rows,
            walks,
            spare: Vec::new(),
        }
    }

    /// Each GPU's.
    #[inline(always)]
    pub fn prices_in(&self, month: Month) -> impl Iterator<Item = &Lanes> {
        let prices = &self.prices[month.position()..];
        self.rows.iter().map(move |&row| &prices[row])
    }

    pub fn sample(&mut self, plan: &Plan, draws: &Draws, drawn: &Drawn) {
        self.walks.sample(plan, draws, drawn);
        let log_rate = |id: InputId| {
            if plan.inputs.is_zero(id) { Lanes::ZERO } else { vectorized!((drawn[id] + 1.0).ln()) }
        };
        for (index, workload) in plan.workloads.iter().enumerate() {
            let (trend, walk) = (&mut self.demand[index], &self.walks.workloads[index]);
            vectorized! {
                let (mut grown, mut step) = (Lanes::ZERO, log_rate(workload.growth) / 12.0);
                let decay = workload
                    .growth_halflife
                    .map_or(Lanes::ONE, |months| (-std::f64::consts::LN_2 / drawn[months]).exp());
                let observed_in = workload.observed_in.unwrap_or_default().position();
                for (trend, &walk) in trend.iter_mut().zip(walk) {
                    *trend = grown + walk;
                    grown += step;
                    step *= decay;
                }
                // The level is known until the month in which it was last observed.
                let observed = trend[observed_in];
                trend[..observed_in].fill(observed);
                if observed_in > 0 {
                    for trend in trend.iter_mut().map(one_by_one) {
                        *trend -= observed;
                    }
                }
                Lanes::exp_each(trend, &mut self.spare);
            }
            if !self.software[index].is_empty() {
                compound(
                    log_rate(workload.software_gain),
                    [&[], &[]],
                    &mut self.software[index],
                    &mut self.spare,
                );
            }
        }
        for (&gpu, trend) in self.leaders.iter().zip(self.prices.chunks_mut(plan.months())) {
            compound(
                log_rate(plan.resources[gpu].drift),
                [&self.walks.market, &self.walks.gpus[gpu]],
                trend,
                &mut self.spare,
            );
        }
    }
}

/// Fills each month with the exponential of a yearly log rate and of those `walks` that are not empty.
fn compound(rate: Lanes, walks: [&[Lanes]; 2], months: &mut [Lanes], spare: &mut Vec<Lanes>) {
    vectorized! {
        for (month, trend) in months.iter_mut().enumerate() {
            let mut log = rate * (month as f64 / 12.0);
            for walk in walks.iter().filter_map(|walk| walk.get(month)) {
                log += *walk;
            }
            *one_by_one(trend) = log;
        }
        Lanes::exp_each(months, spare);
    }
}
