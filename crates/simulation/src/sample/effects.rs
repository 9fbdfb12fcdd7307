//! What some shifts, applied in turn, do to one workload's shape, demand and throughput.

use gpuhedge_base::math::LANES;
use gpuhedge_scenario::{
    index::{By, ResourceId, StreamId},
    plan::{AxisEdit, InputId, Plan, Position, Revision, Stream},
};
use gpuhedge_serving::{Estimate, Phase};

use super::{Drawn, Work, truth::Truth};

/// One GPU's throughput for one workload, as the shifts are applied in turn.
#[derive(Clone, Copy, Default)]
pub(super) struct Speed {
    /// Multiplies the serving model's estimate, once that is corrected by its error.
    factor: f64,
    /// What was measured or pinned at the present shape. It stands where there is no estimate.
    pub given: f64,
}

/// One stream on one path.
#[derive(Clone, Copy)]
pub(super) struct OnPath<'a> {
    pub plan: &'a Plan,
    pub stream: StreamId,
    pub drawn: &'a Drawn,
    pub truth: &'a Truth,
    pub lane: usize,
    /// Whether the serving model is asked about any shape of it.
    pub is_estimated: bool,
}

impl<'a> OnPath<'a> {
    #[inline(always)]
    pub fn new(plan: &'a Plan, stream: StreamId, drawn: &'a Drawn, truth: &'a Truth, lane: usize) -> Self {
        Self {
            plan,
            stream,
            drawn,
            truth,
            lane,
            is_estimated: plan.workload_of(stream).shapes.is_estimated(),
        }
    }

    /// The serving model's throughput, with this path's error.
    #[inline(always)]
    fn estimate(&self, shape: usize, gpu: ResourceId, phase: Phase) -> Option<f64> {
        if !self.is_estimated {
            return None;
        }
        let best = self.plan.workload_of(self.stream).shapes.row(shape).best(gpu, phase)?;
        Some(
            best.output_tokens_per_s_per_gpu
                * self.truth.factor(self.plan, (self.stream, shape, gpu), self.lane),
        )
    }

    /// Output tokens/s for each GPU, or for plain work its speed against the first GPU's.
    #[inline(always)]
    pub fn rate(&self, speed: &Speed, shape: usize, gpu: ResourceId) -> f64 {
        let phase = self.plan.streams[self.stream].phase;
        match self.estimate(shape, gpu, phase) {
            Some(estimate) => estimate * speed.factor,
            None if phase == Phase::Both && self.plan.workload_of(self.stream).runs_on[gpu] => speed.given,
            None => 0.0,
        }
    }
}

/// Applies the `holding` shifts, each as far as it has phased in, to one workload. Returns its shape and its demand multiplier.
#[inline(always)]
pub(super) fn fold_effects(
    on: OnPath,
    holding: &[(usize, f64)],
    speeds: &mut By<ResourceId, Speed>,
) -> (usize, f64) {
    let (plan, index, value) =
        (on.plan, on.plan.streams[on.stream].workload, |id: InputId| on.drawn[id][on.lane]);
    let workload = &plan.workloads[index];
    speeds_today(on, speeds);
    let estimate = |shape, gpu| on.estimate(shape, gpu, Phase::Both);
    let (mut position, mut shape, mut demand) = (Position::default(), 0, 1.0);
    for &(shift, phased) in holding {
        let effect = &plan.shifts[shift].effects[index];
        demand *= effect.demand.map_or(1.0, |change| 1.0 + phased * value(change));
        if !effect.shape.is_empty() {
            effect.shape.iter().for_each(|&step| position.take(step));
            let before = std::mem::replace(&mut shape, workload.shapes.index(position));
            if shape != before && workload.shapes.has_model() {
                // A measurement still holds on a GPU that has no use for a new precision.
                let only_permits = effect.shape.iter().all(|step| matches!(step, AxisEdit::Permit(_)));
                let is_new = |gpu| !only_permits || estimate(before, gpu) != estimate(shape, gpu);
                speeds.entries_mut().filter(|(gpu, _)| is_new(*gpu)).for_each(|(_, speed)| speed.given = 0.0);
            }
        }
        for &(gpu, revision) in &effect.throughput {
            let speed = &mut speeds[gpu];
            *speed = match revision {
                Revision::Change(change) => {
                    let by = 1.0 + phased * value(change);
                    Speed { factor: speed.factor * by, given: speed.given * by }
                }
                Revision::Pin(pinned) => Speed {
                    factor: estimate(shape, gpu).map_or(speed.factor, |estimate| value(pinned) / estimate),
                    given: value(pinned),
                },
            };
        }
    }
    (shape, demand)
}

#[inline(always)]
fn speeds_today(on: OnPath, speeds: &mut By<ResourceId, Speed>) {
    let (workload, value) = (on.plan.workload_of(on.stream), |id: InputId| on.drawn[id][on.lane]);
    for ((gpu, speed), figure) in speeds.entries_mut().zip(&workload.given) {
        let given = match figure.map(value) {
            Some(tokens) if workload.in_tokens => tokens * workload.given_error[gpu].map_or(1.0, value),
            Some(gpus) if gpus > 0.0 => value(workload.level.0) / gpus,
            Some(_) => 1.0,
            None => 0.0,
        };
        let estimate = if given > 0.0 { on.estimate(0, gpu, Phase::Both) } else { None };
        *speed = Speed { factor: estimate.map_or(1.0, |estimate| given / estimate), given };
    }
}

/// What is believed today: ranges are at their medians, and estimates are corrected by what was measured.
pub struct Belief<'a> {
    plan: &'a Plan,
    drawn: Drawn,
    truth: Truth,
}

impl<'a> Belief<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        Self { plan, drawn: Drawn::new(plan), truth: Truth::believed(plan) }
    }

    /// A stream's shape once `shifts` have applied in turn, and on each GPU its output tokens/s with whether that was given.
    pub fn throughput_under(
        &self,
        stream: StreamId,
        shifts: &[usize],
    ) -> (usize, By<ResourceId, (f64, bool)>) {
        let Self { plan, drawn, truth } = self;
        let (on, mut speeds) =
            (OnPath::new(plan, stream, drawn, truth, 0), By::filled(Speed::default(), plan.resources.len()));
        let holding: Vec<_> = shifts.iter().map(|&shift| (shift, 1.0)).collect();
        let (shape, _) = fold_effects(on, &holding, &mut speeds);
        (
            shape,
            speeds.entries().map(|(gpu, speed)| (on.rate(speed, shape, gpu), speed.given > 0.0)).collect(),
        )
    }

    /// The share of its throughput that a workload's GPUs are run at: `max_load`, or what today's fleet shows.
    pub fn load(&self, workload: usize) -> f64 {
        self.drawn[self.plan.workloads[workload].max_load][0] * self.truth.headroom(self.plan, workload, 0)
    }
}

/// A split deployment can need a hundred GPUs, which a small load would leave empty. So each path runs the replica that
/// needs the fewest GPUs in a mean hour, where rounding up wastes half of one and there is never less than one.
pub(super) fn fit_replicas_to_load(plan: &Plan, stream: &Stream, work: &mut Work) {
    let workload = &plan.workloads[stream.workload];
    for gpu in work.replica.ids().filter(|&gpu| workload.replica_gpus[gpu].is_none()) {
        for lane in 0..LANES {
            let replicas = workload.shapes.row(work.shape[lane].into()).replicas(gpu, stream.phase);
            let Some(Ok(replicas @ [_, .., best])) = replicas.map(|replicas| replicas.as_deref()) else {
                continue;
            };
            let speed = |replica: &Estimate| {
                work.speed[gpu][lane] * replica.output_tokens_per_s_per_gpu / best.output_tokens_per_s_per_gpu
            };
            let gpus = |replica: &&Estimate| {
                let size = f64::from(replica.replica_gpus);
                size.max(work.level[lane] / speed(replica) + size / 2.0)
            };
            let chosen = replicas.iter().min_by(|a, b| gpus(a).total_cmp(&gpus(b))).unwrap_or(best);
            (work.speed[gpu][lane], work.replica[gpu][lane]) = (speed(chosen), chosen.replica_gpus.into());
            work.units[gpu][lane] *= best.output_tokens_per_s_per_gpu / chosen.output_tokens_per_s_per_gpu;
        }
    }
}
