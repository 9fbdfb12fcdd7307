//! What each path drew, for those who study the paths themselves.

use std::ops::Range;

use gpuhedge_base::math::{LANES, Lanes};
use gpuhedge_scenario::plan::{InputId, Plan};
use rayon::prelude::*;

use super::{Drawn, draws::Draws, in_sequence, regime::Regime};

fn ranges(plan: &Plan) -> impl Iterator<Item = InputId> {
    plan.inputs.iter().filter(|(_, input)| !input.distribution.is_fixed()).map(|(id, _)| id)
}

/// The key of each range, and then each shift's start.
pub fn names(plan: &Plan) -> Vec<String> {
    let starts = plan.shifts.iter().map(|shift| format!("shift.{}.start", shift.name));
    ranges(plan).map(|id| plan.inputs[id].key.clone()).chain(starts).collect()
}

/// A row for each path, in the order of `names`. A shift that does not start within the horizon is NaN.
pub fn values(plan: &Plan, paths: Range<usize>) -> Vec<Vec<f64>> {
    let fresh = || (Draws::new(plan.seed), Drawn::new(plan), Regime::new(plan));
    let block = |(draws, drawn, regime): &mut (Draws, Drawn, Regime), first: usize| {
        draws.move_to(in_sequence(first));
        drawn.draw(plan, draws);
        regime.begin(plan, draws, drawn);
        let starts = regime.starts.iter().map(|&start| start.lt(plan.months() as f64).pick(start, f64::NAN));
        let columns: Vec<Lanes> = ranges(plan).map(|id| drawn[id]).chain(starts).collect();
        let row = |lane: usize| columns.iter().map(|column| column[lane]).collect();
        (0..LANES.min(paths.end - first)).map(row).collect::<Vec<_>>()
    };
    paths.clone().into_par_iter().step_by(LANES).map_init(fresh, block).flatten_iter().collect()
}
