//! What it is worth to find one thing out before choosing: the expected value of partial perfect information.
//!
//! Each strategy's savings are regressed on what a path drew, over the main run's paths (Strong, Oakley and Brennan, 2014).

mod choice;
mod measure_first;

use gpuhedge_scenario::{
    index::{ResourceId, StreamId},
    plan::{InputId, Plan},
};
use gpuhedge_simulation::engine::{Block, KEPT_PATHS, Recorder, put_in_order};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(super) use choice::Choices;
pub use measure_first::MeasureFirst;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorthMeasuring {
    pub gpu: String,
    /// Today's model, or the workload's name where it names none.
    pub model: String,
    /// The mean gain from choosing a strategy once that throughput is known. Zero where none is beyond sampling error.
    pub value: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorthKnowing {
    /// The key of a range, or `shift.NAME`.
    pub name: String,
    pub value: f64,
}

/// Something that differs from path to path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unknown {
    Range(InputId),
    /// The month in which it starts, or the horizon where it does not.
    Shift(usize),
    /// Today's true throughput over what is believed.
    Throughput(StreamId, ResourceId),
}

/// What the first paths drew, and what each strategy saved on them.
#[derive(Clone)]
pub(super) struct Draws<'a> {
    plan: &'a Plan,
    pub unknowns: Vec<(Unknown, Vec<f64>)>,
    pub savings: Vec<Vec<f64>>,
    played: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Worth {
    pub measuring: Vec<WorthMeasuring>,
    pub knowing: Vec<WorthKnowing>,
    pub measure_first: Option<MeasureFirst>,
}

impl<'a> Draws<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (inputs, mut unknowns) = (&plan.inputs, Vec::new());
        let is_figure_error =
            |id: InputId| plan.workloads.iter().any(|workload| workload.given_error.contains(&Some(id)));
        for (id, input) in
            inputs.iter().filter(|&(id, input)| !input.distribution.is_fixed() && !is_figure_error(id))
        {
            // Ranges that move together are one unknown.
            let is_known = unknowns
                .iter()
                .any(|known| matches!(known, Unknown::Range(other) if inputs[*other].draw == input.draw));
            unknowns.extend((!is_known).then_some(Unknown::Range(id)));
        }
        unknowns.extend(
            (0..plan.shifts.len())
                .filter(|&shift| !plan.shifts[shift].is_certain(inputs))
                .map(Unknown::Shift),
        );
        // Each model is measured at the shape of its largest workload, and each type of GPU once.
        let level = |stream: &StreamId| {
            inputs.median(plan.workload_of(*stream).level.0) * plan.workload_of(*stream).level.1
        };
        let (mut streams, mut named) = (plan.streams.ids().collect::<Vec<_>>(), Vec::new());
        streams.sort_by(|a, b| level(b).total_cmp(&level(a)));
        for (stream, (gpu, chip)) in
            streams.into_iter().flat_map(|stream| plan.resources.gpus().map(move |gpu| (stream, gpu)))
        {
            let workload = plan.workload_of(stream);
            let is_estimated = workload.given[gpu].is_none() && !inputs.is_zero(plan.trust.switch);
            let has_error = |site: usize| !plan.errors.sites[site].loadings.is_empty();
            let is_in_doubt = workload.given_error[gpu].is_some()
                || (is_estimated && plan.errors.site(stream, 0, gpu).is_some_and(has_error));
            let name = (model_of(plan, stream), &chip.kind);
            if !named.contains(&name) && !plan.resources[gpu].unreleased && workload.runs_on[gpu] {
                named.push(name);
                unknowns.extend(is_in_doubt.then_some(Unknown::Throughput(stream, gpu)));
            }
        }
        Self {
            plan,
            unknowns: unknowns.into_iter().map(|unknown| (unknown, Vec::new())).collect(),
            savings: vec![Vec::new(); plan.strategies.len()],
            played: Vec::new(),
        }
    }

    /// With its values in order of path, as a run's outcomes are.
    pub fn in_order(mut self) -> Self {
        let columns = self.unknowns.iter_mut().map(|(_, drawn)| drawn).chain(&mut self.savings);
        columns.for_each(|values| put_in_order(values, &self.played));
        self
    }

    pub fn worth(&self, choices: &Choices) -> Worth {
        let (plan, mut worth) = (self.plan, Worth::default());
        let mut valued: Vec<_> = self
            .unknowns
            .par_iter()
            .map(|(unknown, drawn)| (choices.value_of(drawn), unknown, drawn))
            .collect();
        valued.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (value, unknown, drawn) in valued {
            match *unknown {
                Unknown::Range(id) => {
                    worth.knowing.push(WorthKnowing { name: plan.inputs[id].key.clone(), value })
                }
                Unknown::Shift(shift) => worth
                    .knowing
                    .push(WorthKnowing { name: format!("shift.{}", plan.shifts[shift].name), value }),
                Unknown::Throughput(stream, gpu) => {
                    let found = WorthMeasuring {
                        gpu: plan.resources[gpu].name.clone(),
                        model: model_of(plan, stream),
                        value,
                    };
                    if worth.measure_first.is_none() {
                        worth.measure_first =
                            MeasureFirst::of(plan, (stream, gpu), &found, || choices.threshold(drawn));
                    }
                    worth.measuring.push(found);
                }
            }
        }
        worth
    }
}

fn model_of(plan: &Plan, stream: StreamId) -> String {
    let workload = plan.workload_of(stream);
    workload.shapes.row(0).shapes().first().map_or(&workload.name, |shape| &shape.model.name).clone()
}

impl Recorder for Draws<'_> {
    fn fresh(&self) -> Self {
        let unknowns = self.unknowns.iter().map(|(unknown, _)| (*unknown, Vec::new())).collect();
        Self { plan: self.plan, unknowns, played: Vec::new(), savings: vec![Vec::new(); self.savings.len()] }
    }

    fn reads_months(&self) -> bool {
        false
    }

    fn record(&mut self, block: &Block) {
        let Some(numbers) = block.numbers.among_first(KEPT_PATHS) else { return };
        self.played.extend(numbers.paths());
        for (unknown, drawn) in &mut self.unknowns {
            numbers.append(
                drawn,
                &match *unknown {
                    Unknown::Range(id) => block.paths.drawn[id],
                    Unknown::Shift(shift) => block.paths.shift_starts[shift].min(self.plan.months() as f64),
                    Unknown::Throughput(stream, gpu) => block.paths.surprise[stream][gpu],
                },
            );
        }
        for (strategy, savings) in self.savings.iter_mut().enumerate() {
            numbers.append(savings, &(block.cost(0) - block.cost(strategy)));
        }
    }

    fn merge(&mut self, other: Self) {
        self.played.extend(other.played);
        self.unknowns.iter_mut().zip(other.unknowns).for_each(|(own, more)| own.1.extend(more.1));
        self.savings.iter_mut().zip(other.savings).for_each(|(own, more)| own.extend(more));
    }
}
