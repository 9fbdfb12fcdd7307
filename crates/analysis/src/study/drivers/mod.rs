//! Which assumptions move the verdict's lead, and where another strategy takes over.

mod factor;
mod reweight;
mod search;
#[cfg(test)]
mod tests;
mod trial;

use gpuhedge_base::error::Result;
use gpuhedge_scenario::plan::{BASELINE, Plan};
use gpuhedge_simulation::engine::Outcomes;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{CheckResult, in_order};
pub use factor::Bump;
use factor::Factor;
pub(super) use search::FlipSearch;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drivers {
    pub leader: String,
    pub rival: String,
    /// How much more the rival costs than the leader.
    pub gap: f64,
    /// The paths behind a flip, and at an end that is near one, behind the strategies that could be the verdict.
    pub paths: usize,
    /// The paths behind any other end.
    pub fewest_paths: usize,
    /// From the widest swing down. Assumptions that change nothing are left out, unless `always_shown`.
    pub bars: Vec<Driver>,
    /// The GPUs whose estimated throughput could flip the verdict, to benchmark before signing.
    pub benchmark: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    /// A scenario key, or a description.
    pub name: String,
    pub low: BumpedValue,
    pub high: BumpedValue,
    /// Where the leader and the rival cost the same, if that is between `low` and `high`.
    pub flips_at: Option<BumpedValue>,
    /// Where the verdict changes by more than sampling error: on the way down, and on the way up.
    pub flips: Vec<Flip>,
    /// Whether an end has another verdict, but within sampling error.
    pub too_close: bool,
    /// True of on-demand prices, supply and software gains.
    pub always_shown: bool,
}

/// A value of an assumption, as a number and as text, and the gap there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BumpedValue {
    pub value: f64,
    pub label: String,
    pub gap: f64,
    /// At an end, how much more than the leader the cheapest other strategy that passes costs, if any does.
    pub lead: Option<f64>,
    /// At an end, the verdict. `None` if no strategy passes.
    pub best: Option<String>,
}

/// A value past which the verdict is another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flip {
    pub side: Side,
    pub value: f64,
    pub label: String,
    /// `None` where every path is the same, or where fixing a range changes the verdict at every value.
    pub bracket: Option<Bracket>,
    /// Where the verdict as written comes back, if it does before the end.
    pub until: Option<Edge>,
    /// The strategy that takes over. `None` if no strategy passes.
    pub best: Option<String>,
    pub cause: Cause,
    /// The check that rules the leader out, or that had ruled out the strategy that takes over.
    pub check: Option<String>,
}

/// The values at which the verdict still holds and has fallen, each by three standard errors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bracket {
    pub holds: Edge,
    pub falls: Edge,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub value: f64,
    pub label: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Below,
    Above,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Another strategy comes to cost less.
    Cheaper,
    /// The leader no longer passes.
    RuledOut,
    /// A cheaper strategy comes to pass.
    RuledIn,
}

impl Flip {
    /// The lower and the upper edge, each with its label, if the verdict as written comes back.
    pub fn stretch(&self) -> Option<[(f64, &str); 2]> {
        let until = self.until.as_ref()?;
        let (near, far) = ((self.value, self.label.as_str()), (until.value, until.label.as_str()));
        Some(if self.side == Side::Below { [far, near] } else { [near, far] })
    }

    /// Its value, or its bracket as in "2.9 to 3.1", where `show` is given each value and its label.
    pub fn threshold_with(&self, show: impl Fn(f64, &str) -> String) -> String {
        let Some(Bracket { holds, falls }) = &self.bracket else { return show(self.value, &self.label) };
        let mut ends = [holds, falls];
        ends.sort_by(|a, b| a.value.abs().total_cmp(&b.value.abs()));
        let [low, high] = ends.map(|end| show(end.value, &end.label));
        if low == high { low } else { format!("{low} to {high}") }
    }

    /// "below 3", "above 3" or "between 3 and 4".
    pub fn place(&self) -> String {
        self.place_with(|_, label| label.into())
    }

    /// The same, where `show` is given each value and its label.
    pub fn place_with(&self, show: impl Fn(f64, &str) -> String) -> String {
        match (self.stretch().map(|edges| edges.map(|(value, label)| show(value, label))), self.side) {
            (Some([low, high]), _) => format!("between {low} and {high}"),
            (None, Side::Below) => format!("below {}", self.threshold_with(&show)),
            (None, Side::Above) => format!("above {}", self.threshold_with(&show)),
        }
    }
}

impl Driver {
    /// The leader's lead at the low end and at the high. Where no other strategy passes, it is over the rival.
    pub fn leads(&self) -> [f64; 2] {
        [&self.low, &self.high].map(|end| end.lead.unwrap_or(end.gap))
    }
}

pub(super) fn likely_paths(plan: &Plan) -> usize {
    Factor::all(plan).len() * search::likely_paths(plan)
}

pub(super) fn tornado(search: &FlipSearch) -> Result<Drivers> {
    let FlipSearch { plan, leader, rival, .. } = *search;
    let factors = Factor::all(plan);
    search.drawn.iter().for_each(reweight::PathsDrawn::prepare);
    let mut bars = in_order(factors.iter().collect(), |factor| search.bump(factor))?;
    let doubtful = |(factor, bar): (&Factor, &Driver)| match factor {
        Factor::Estimate(gpu) if !bar.flips.is_empty() => Some(plan.resources[*gpu].name.clone()),
        _ => None,
    };
    let benchmark = factors.iter().zip(&bars).filter_map(doubtful).collect();
    let gap = search.whole.entrants[rival].gap.value;
    let swing = |[low, high]: [f64; 2]| low.max(high).max(gap) - low.min(high).min(gap);
    let widest = bars.iter().map(|bar| swing(bar.leads())).fold(gap.abs(), f64::max);
    let least = search.whole.rounding.max(1e-6 * widest);
    let moves = |bar: &Driver| swing(bar.leads()).max(swing([bar.low.gap, bar.high.gap])) > least;
    bars.retain(|bar| moves(bar) || bar.always_shown || bar.too_close || !bar.flips.is_empty());
    bars.sort_by(|a, b| swing(b.leads()).total_cmp(&swing(a.leads())));
    let name = |index: usize| plan.strategies[index].name.clone();
    let (paths, fewest_paths) = (search.short.paths, search.pilot.paths);
    Ok(Drivers { leader: name(leader), rival: name(rival), gap, paths, fewest_paths, bars, benchmark })
}

/// What each of some other factors does to the verdict. `None` where one can be bumped to a scenario that is not sound.
pub fn of_factors(
    plan: &Plan,
    outcomes: &Outcomes,
    checks: &IndexMap<String, CheckResult>,
    factors: &[impl Bump],
) -> Result<Vec<Option<Driver>>> {
    let Some(rivals) = super::verdict::Standing::of(plan, outcomes, checks).rivals() else {
        return Ok(vec![None; factors.len()]);
    };
    let search = FlipSearch::new(plan, outcomes, checks, rivals)?;
    in_order(factors.iter().collect(), |factor| match search.bump(factor) {
        Err(error) if error.kind() == gpuhedge_base::error::ErrorKind::Input => Ok(None),
        bar => bar.map(Some),
    })
}

/// A warning, if the scenario's verdict would change with the best deployments, which `tuned` has.
pub(super) fn under_best_deployments(search: &FlipSearch, tuned: &Plan) -> Result<Option<String>> {
    let (plan, other) = (search.plan, search.other_verdict(tuned)?);
    Ok(other.map(|best| {
        format!(
            "If your engineers tuned the deployment fully, with separate GPUs for reading prompts and for writing answers, {}. \
             This advice is for one pool of GPUs for each model, so set `deployment = \"best\"` if you would run the tuned one.",
            match best.as_deref() {
                None => "no strategy would pass".into(),
                Some(BASELINE) if plan.later.is_some() => "the advice would be to wait".into(),
                Some(BASELINE) => "the advice would be to sign nothing".into(),
                Some(best) => format!("the advice would be “{}”", plan.labels.of("strategy", best)),
            }
        )
    }))
}
