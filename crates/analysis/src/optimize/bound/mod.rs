//! A lower bound on the cost of every strategy that the search may sign, by information relaxation: on each
//! path, a buyer who knows the whole future solves a linear programme.
//!
//! Each simplification only lowers that buyer's cost. Sizes are continuous and checks are ignored. Hours
//! are averaged in groups, which by Jensen's inequality cannot raise a cost that is convex in load and
//! capacity. `contracts` lists the rest.

mod contracts;
mod programme;
mod renting;

use gpuhedge_base::{
    error::Result,
    math::{LANES, Lanes},
};
use gpuhedge_scenario::{
    instrument::Offer,
    plan::{Plan, Strategy},
};
use gpuhedge_simulation::{
    engine::{Block, Engine, Replicates},
    measure::Estimate,
};
use serde::{Deserialize, Serialize};

use super::menu::Menu;
use crate::study;
use programme::Programme;

const MOST_PATHS: usize = 256;
/// A bound that is above a real cost by less than this share of it differs by the solver's rounding.
const ROUNDING: f64 = 1e-6;

const TOO_LARGE: &str = "the scenario has too many months, offers and workloads for its linear programme";
const UNKNOWN_CLAUSE: &str = "an offer has a clause that its linear programme does not cover";
const UNSOUND: &str = "its linear programme could not be solved reliably";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// The winner's mean cost less the gap.
    pub cost: f64,
    /// What the winner costs above the bound on the same path, on average.
    pub gap: Estimate,
    /// How many of the scenario's first paths that is estimated from.
    pub paths: usize,
}

/// The bound beside a winner of this mean cost, or why there is none.
pub(super) fn beside(
    plan: &Plan,
    menu: &Menu,
    winner: &Strategy,
    cost: f64,
) -> Result<std::result::Result<Bound, &'static str>> {
    if !plan.offers.iter().all(Offer::keeps_the_bound) {
        return Ok(Err(UNKNOWN_CLAUSE));
    }
    let Some(programme) = Programme::of(plan, menu) else { return Ok(Err(TOO_LARGE)) };
    // The simplex method's work grows about as the square of the variables.
    let affordable =
        (super::budget::total(plan) / (programme.size() as f64).powi(2)) as usize / LANES * LANES;
    let paths = if plan.is_certain() { 1 } else { affordable.clamp(2 * LANES, MOST_PATHS).min(plan.paths) };

    let observe = |blocks: &mut Vec<_>, block: &Block| {
        let (paths, costs) = (block.paths, [0, 1].map(|strategy| block.cost(strategy)));
        let gap_on = |lane: usize| {
            let (bound, baseline, own) = (programme.least_cost(paths, lane), costs[0][lane], costs[1][lane]);
            // A bound above what was really paid is no bound, so it is withheld.
            let slack = ROUNDING * own.abs().max(baseline).max(1.0);
            let is_sound = |bound: f64| bound <= own.min(baseline) + slack;
            Ok(bound
                .and_then(|bound| is_sound(bound).then_some(own - bound).ok_or(UNSOUND))
                .map(|gap| if gap > slack { gap } else { 0.0 }))
        };
        blocks.push((
            block.numbers.turn,
            block.numbers.wanted,
            costs[1],
            study::in_order((0..block.numbers.count).collect(), gap_on),
        ));
    };
    let (played, mut blocks) = (study::with_margins(&plan.with_strategies([winner.clone()]))?, Vec::new());
    Engine::new(&played).observe(0..paths, Vec::new, observe, |more| blocks.extend(more))?;

    let (mut gaps, mut costs) = (Replicates::default(), Replicates::default());
    for (first, wanted, own, found) in blocks {
        costs.add(first, own, wanted);
        match found?.into_iter().collect::<std::result::Result<Vec<f64>, _>>() {
            Ok(found) => {
                gaps.add(first, Lanes::from_fn(|lane| found.get(lane).copied().unwrap_or(0.0)), wanted)
            }
            Err(reason) => return Ok(Err(reason)),
        }
    }
    let gap = scaled_to(cost, &gaps, &costs);
    Ok(Ok(Bound { cost: cost - gap.value, gap, paths }))
}

/// The ratio estimate of the mean gap, given the mean `cost` over all paths. Dear paths have wide gaps, and
/// a plain mean of so few paths usually misses them.
fn scaled_to(cost: f64, gaps: &Replicates, costs: &Replicates) -> Estimate {
    let (gap, sampled) = (Estimate::of(gaps), Estimate::of(costs).value);
    if cost <= 0.0 || sampled <= 0.0 || gap.se == 0.0 {
        return gap;
    }
    let share = gap.value / sampled;
    Estimate { value: share * cost, se: Estimate::of(&gaps.minus(&costs.times(share))).se * cost / sampled }
}
