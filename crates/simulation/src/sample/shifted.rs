//! What a list of shifts makes of each stream. Paths meet the same few lists again and again, so each is worked out once.

use gpuhedge_base::math::{LANES, Lanes, Mask, one_by_one, set_bits, vectorized};
use gpuhedge_scenario::{
    index::{By, ResourceId, StreamId},
    plan::{Form, Plan, Stream},
};

use super::{
    Drawn,
    effects::{Holding, OnPaths, Speed},
    truth::Truth,
};

/// Tokens a second → millions of tokens an hour.
const MTOK_PER_HOUR: f64 = 3600.0 / 1e6;
/// No more lists are kept.
const MOST_LISTS: usize = 32;

#[derive(Clone)]
pub(super) struct ShiftedStream {
    pub demand: Lanes,
    pub total_tokens: Lanes,
    pub shape: [u16; LANES],
    /// Work in an hour of a unit, by resource; zero where it cannot run.
    pub speed: By<ResourceId, Lanes>,
    pub units: By<ResourceId, Lanes>,
    /// The size of a replica, by GPU; zero where loads are continuous. Empty if they are on every GPU.
    pub replica: By<ResourceId, Lanes>,
}

#[derive(Clone)]
pub(super) struct KnownLists {
    lists: Vec<List>,
    speeds: By<ResourceId, Speed>,
}

#[derive(Clone)]
struct List {
    /// `None` where it is not to be used again.
    key: Option<u64>,
    /// Whether it rests on a draw, and so holds for one block only.
    is_drawn: bool,
    streams: By<StreamId, ShiftedStream>,
}

impl KnownLists {
    pub fn new(plan: &Plan) -> Self {
        Self { lists: Vec::new(), speeds: By::filled(Speed::default(), plan.resources.len()) }
    }

    pub fn forget_draws(&mut self) {
        self.lists.iter_mut().filter(|list| list.is_drawn).for_each(|list| list.key = None);
    }

    /// The streams under some shifts, on every path of the block.
    #[inline(always)]
    pub fn streams(
        &mut self,
        plan: &Plan,
        world: (&Drawn, &Truth),
        holding: &Holding,
    ) -> &By<StreamId, ShiftedStream> {
        let mut key = Some(0u64);
        for &(shift, _) in holding {
            // One that phases in does something else in each month.
            key = key.filter(|_| plan.shifts[shift].over.is_none());
            key = key
                .and_then(|key| key.checked_mul(plan.shifts.len() as u64 + 1)?.checked_add(shift as u64 + 1));
        }
        let at = match self.lists.iter().position(|list| key.is_some() && list.key == key) {
            Some(at) => at,
            None => self.work_out(plan, world, holding, key),
        };
        &self.lists[at].streams
    }

    fn work_out(
        &mut self,
        plan: &Plan,
        (drawn, truth): (&Drawn, &Truth),
        holding: &Holding,
        key: Option<u64>,
    ) -> usize {
        let free = self.lists.iter().position(|list| list.key.is_none());
        let at = free.unwrap_or(self.lists.len().min(MOST_LISTS - 1));
        if at == self.lists.len() {
            self.lists.push(List { key, is_drawn: false, streams: ShiftedStream::each(plan) });
        }
        let list = &mut self.lists[at];
        (list.key, list.is_drawn) = (key, false);
        vectorized! {
            for (stream, shifted) in list.streams.entries_mut() {
                let on = OnPaths::new(plan, stream, drawn, truth);
                shifted.work_out(plan, (stream, &on), holding, &mut self.speeds);
                list.is_drawn |= on.has_read_a_draw();
            }
        }
        at
    }
}

impl ShiftedStream {
    pub fn each(plan: &Plan) -> By<StreamId, Self> {
        let by_gpu = By::filled(Lanes::ZERO, plan.resources.len());
        let unshifted = |stream: &Stream| Self {
            demand: Lanes::ONE,
            total_tokens: Lanes::ONE,
            shape: [0; LANES],
            speed: by_gpu.clone(),
            units: by_gpu.clone(),
            replica: if plan.workloads[stream.workload].has_replicas() {
                by_gpu.clone()
            } else {
                By::default()
            },
        };
        plan.streams.iter().map(unshifted).collect()
    }

    #[inline(always)]
    fn work_out(
        &mut self,
        plan: &Plan,
        (index, on): (StreamId, &OnPaths),
        holding: &Holding,
        speeds: &mut By<ResourceId, Speed>,
    ) {
        let (stream, workload) = (&plan.streams[index], plan.workload_of(index));
        let (shape, demand) = on.fold_effects(holding, speeds);
        let row = workload.shapes.row(shape);
        self.shape = [shape as u16; LANES];
        self.demand = demand * row.output_tokens / workload.shapes.row(0).output_tokens;
        self.total_tokens = row.input_tokens.map_or(f64::NAN, |input| 1.0 + input / row.output_tokens).into();
        let unit = if workload.in_tokens { MTOK_PER_HOUR * on.load() } else { Lanes::ONE };
        for (gpu, own) in speeds.entries() {
            let speed = match &plan.resources[gpu].form {
                Form::Api(api) => Lanes::from_fn(|lane| {
                    api.price(stream.workload, row, |id| on.value(id)[lane]).map_or(0.0, f64::recip)
                }),
                Form::Gpu(chip) => {
                    let (mut rate, mut replica) = (on.rate(own, shape, gpu), None);
                    if on.is_estimated
                        && let Some(estimate) = row.best(gpu, stream.phase)
                    {
                        rate *= own.given.equals(0.0).pick(chip.estimate_bias, 1.0);
                        replica = Some(estimate.replica_gpus.into());
                    }
                    if let Some(size) = self.replica.get_mut(gpu) {
                        *size = workload.replica_gpus[gpu].or(replica).unwrap_or(0.0).into();
                    }
                    rate * unit
                }
            };
            (self.speed[gpu], self.units[gpu]) = (speed, Lanes::ONE.over_or_zero(speed));
        }
    }

    /// Becomes like another on the paths whose bits are set.
    #[inline(always)]
    pub fn take_from(&mut self, other: &Self, bits: u32) {
        let paths = &Mask::from_bits(bits);
        set_bits(bits.into()).for_each(|lane| self.shape[lane % LANES] = other.shape[0]);
        self.demand.set(paths, other.demand);
        self.total_tokens.set(paths, other.total_tokens);
        for (own, other) in [
            (&mut self.speed, &other.speed),
            (&mut self.units, &other.units),
            (&mut self.replica, &other.replica),
        ] {
            for (own, other) in own.iter_mut().zip(other).map(one_by_one) {
                own.set(paths, *other);
            }
        }
    }
}
