//! What some shifts, applied in turn, do to one workload's shape, demand and throughput.

use std::cell::Cell;

use gpuhedge_base::math::{LANES, Lanes, Mask};
use gpuhedge_scenario::{
    index::{By, ResourceId, StreamId},
    plan::{AxisEdit, InputId, Plan, Position, Revision, Stream, Workload},
};
use gpuhedge_serving::{Estimate, Phase};

use super::{Drawn, Work, truth::Truth};

/// Shifts in the order in which they apply, each with how far it has phased in.
pub(super) type Holding = [(usize, Lanes)];

/// One GPU's throughput for one workload, as the shifts are applied in turn.
#[derive(Clone, Copy, Default)]
pub(super) struct Speed {
    /// Multiplies the serving model's estimate, once that is corrected by its error.
    factor: Lanes,
    /// What was measured or pinned at the present shape. It stands where there is no estimate.
    pub given: Lanes,
}

/// One stream on a block of paths.
pub(super) struct OnPaths<'a> {
    plan: &'a Plan,
    stream: StreamId,
    workload: &'a Workload,
    drawn: &'a Drawn,
    truth: &'a Truth,
    /// Whether the serving model is asked about any shape of it.
    pub is_estimated: bool,
    has_read_a_draw: Cell<bool>,
}

impl<'a> OnPaths<'a> {
    #[inline(always)]
    pub fn new(plan: &'a Plan, stream: StreamId, drawn: &'a Drawn, truth: &'a Truth) -> Self {
        let workload = plan.workload_of(stream);
        let is_estimated = workload.shapes.is_estimated();
        // An estimate comes with a drawn error.
        Self { plan, stream, workload, drawn, truth, is_estimated, has_read_a_draw: is_estimated.into() }
    }

    /// Every assumption is read through this, which notes whether another block could give another answer.
    #[inline(always)]
    pub fn value(&self, id: InputId) -> &Lanes {
        self.has_read_a_draw.update(|has| has || !self.plan.inputs[id].distribution.is_fixed());
        &self.drawn[id]
    }

    pub fn has_read_a_draw(&self) -> bool {
        self.has_read_a_draw.get()
    }

    /// The share of its throughput that its GPUs are run at: `max_load`, or what today's fleet shows.
    #[inline(always)]
    pub fn load(&self) -> Lanes {
        let headroom = self.truth.headroom(self.plan, self.plan.streams[self.stream].workload);
        self.has_read_a_draw.update(|has| has || headroom.is_some());
        *self.value(self.workload.max_load) * *headroom.unwrap_or(&Lanes::ONE)
    }

    /// The serving model's throughput, with each path's error.
    #[inline(always)]
    fn estimate(&self, shape: usize, gpu: ResourceId, phase: Phase) -> Option<Lanes> {
        if !self.is_estimated {
            return None;
        }
        let best = self.workload.shapes.row(shape).best(gpu, phase)?;
        Some(best.output_tokens_per_s_per_gpu * self.truth.factor(self.plan, (self.stream, shape, gpu)))
    }

    /// Output tokens/s for each GPU, or for plain work its speed against the first GPU's.
    #[inline(always)]
    pub fn rate(&self, speed: &Speed, shape: usize, gpu: ResourceId) -> Lanes {
        let phase = self.plan.streams[self.stream].phase;
        match self.estimate(shape, gpu, phase) {
            Some(estimate) => estimate * speed.factor,
            None if phase == Phase::Both && self.workload.runs_on[gpu] => speed.given,
            None => Lanes::ZERO,
        }
    }

    /// Applies the `holding` shifts, each as far as it has phased in. Returns the shape and the demand multiplier.
    #[inline(always)]
    pub fn fold_effects(&self, holding: &Holding, speeds: &mut By<ResourceId, Speed>) -> (usize, Lanes) {
        let Self { plan, workload, .. } = *self;
        self.speeds_today(speeds);
        let (mut position, mut shape, mut demand) = (Position::default(), 0, Lanes::ONE);
        for (shift, phased) in holding {
            let effect = &plan.shifts[*shift].effects[plan.streams[self.stream].workload];
            if let Some(change) = effect.demand {
                demand *= 1.0 + *phased * *self.value(change);
            }
            if !effect.shape.is_empty() {
                effect.shape.iter().for_each(|&step| position.take(step));
                let before = std::mem::replace(&mut shape, workload.shapes.index(position));
                if shape != before && workload.shapes.has_model() {
                    self.forget_measurements(&effect.shape, [before, shape], speeds);
                }
            }
            for &(gpu, revision) in &effect.throughput {
                let speed = &mut speeds[gpu];
                match revision {
                    Revision::Change(change) => {
                        let by = 1.0 + *phased * *self.value(change);
                        (speed.factor, speed.given) = (speed.factor * by, speed.given * by);
                    }
                    Revision::Pin(pinned) => {
                        speed.given = *self.value(pinned);
                        if let Some(estimate) = self.estimate(shape, gpu, Phase::Both) {
                            speed.factor = speed.given / estimate;
                        }
                    }
                }
            }
        }
        (shape, demand)
    }

    /// A measurement is of one shape. It still holds on a GPU that has no use for a new precision.
    fn forget_measurements(
        &self,
        steps: &[AxisEdit],
        shapes: [usize; 2],
        speeds: &mut By<ResourceId, Speed>,
    ) {
        let only_permits = steps.iter().all(|step| matches!(step, AxisEdit::Permit(_)));
        for (gpu, speed) in speeds.entries_mut().filter(|(_, speed)| !speed.given.is_zero()) {
            let [before, after] =
                shapes.map(|shape| self.estimate(shape, gpu, Phase::Both).unwrap_or_default());
            speed.given = speed.given.when(if only_permits { before.equals(after) } else { Mask::NONE });
        }
    }

    #[inline(always)]
    fn speeds_today(&self, speeds: &mut By<ResourceId, Speed>) {
        let workload = self.workload;
        for ((gpu, speed), figure) in speeds.entries_mut().zip(&workload.given) {
            (speed.factor, speed.given) = (Lanes::ONE, Lanes::ZERO);
            let Some(figure) = *figure else { continue };
            speed.given = *self.value(figure);
            if !workload.in_tokens {
                speed.given = speed.given.gt(0.0).pick(*self.value(workload.level.0) / speed.given, 1.0);
            } else if let Some(error) = workload.given_error[gpu] {
                speed.given *= *self.value(error);
            }
            if let Some(estimate) = self.estimate(0, gpu, Phase::Both) {
                speed.factor = speed.given.gt(0.0).pick(speed.given / estimate, 1.0);
            }
        }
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
            (OnPaths::new(plan, stream, drawn, truth), By::filled(Speed::default(), plan.resources.len()));
        let holding: Vec<_> = shifts.iter().map(|&shift| (shift, Lanes::ONE)).collect();
        let (shape, _) = on.fold_effects(&holding, &mut speeds);
        (
            shape,
            speeds
                .entries()
                .map(|(gpu, speed)| (on.rate(speed, shape, gpu)[0], speed.given[0] > 0.0))
                .collect(),
        )
    }

    /// The share of its throughput that a workload's GPUs are run at.
    pub fn load(&self, workload: usize) -> f64 {
        OnPaths::new(self.plan, self.plan.stream_of(workload), &self.drawn, &self.truth).load()[0]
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
