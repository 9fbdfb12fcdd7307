//! Which shifts hold on each path, and what they add up to. It changes only when one starts, phases in or ends.

use gpuhedge_base::math::{LANES, Lanes, Mask, one_by_one, set_bits};
use gpuhedge_scenario::{
    index::{By, Id, Month, OfferId, ResourceId, StreamId},
    plan::{Form, Occurrence, Plan, Shift, Stream},
};

use super::{
    draws::{Drawn, Draws},
    effects::{OnPath, Speed, fold_effects},
    moves::Moves,
    truth::Truth,
};

/// The start of a shift that does not happen.
const NEVER: f64 = f64::INFINITY;
/// Tokens a second → millions of tokens an hour.
const MTOK_PER_HOUR: f64 = 3600.0 / 1e6;

#[derive(Clone)]
pub(super) struct Regime {
    /// The month in which each shift starts, and the first in which it no longer holds.
    pub starts: Vec<Lanes>,
    ends: Vec<Lanes>,
    pub streams: By<StreamId, ShiftedStream>,
    pub gpus: By<ResourceId, ShiftedGpu>,
    /// For each offer, where its provider has failed. Empty if no shift fails any.
    pub failed: By<OfferId, Mask>,
    pub moves: Moves,
    /// The shifts that act on work.
    of_work: Vec<usize>,
    /// For each month, and then for all time after them.
    changes: By<Month, Changes>,
    pub truth: Truth,
    holding: Vec<(usize, f64)>,
    speeds: By<ResourceId, Speed>,
}

/// Whether a shift of the market starts or ends, and the lanes in which a shift of work does, as bits.
#[derive(Clone, Copy, Default)]
struct Changes {
    market: bool,
    work: u32,
}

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
    /// Where no GPU can do this work, if anywhere.
    pub stranded: Option<Mask>,
}

#[derive(Clone, Default)]
pub(super) struct ShiftedGpu {
    pub price: Lanes,
    pub supply: Lanes,
    pub exists: Mask,
}

impl Regime {
    pub fn new(plan: &Plan) -> Self {
        let by_gpu = By::filled(Lanes::ZERO, plan.resources.len());
        let stream = |stream: &Stream| ShiftedStream {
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
            stranded: None,
        };
        let can_fail = plan.shifts.iter().any(|shift| !shift.fails.is_empty());
        Self {
            starts: vec![NEVER.into(); plan.shifts.len()],
            ends: vec![NEVER.into(); plan.shifts.len()],
            streams: plan.streams.iter().map(stream).collect(),
            gpus: By::filled(ShiftedGpu::default(), plan.resources.len()),
            failed: By::filled(Mask::NONE, if can_fail { plan.offers.len() } else { 0 }),
            moves: Moves::new(plan),
            of_work: (0..plan.shifts.len()).filter(|&index| plan.shifts[index].acts_on_work()).collect(),
            changes: By::filled(Changes::default(), plan.months() + 1),
            truth: Truth::believed(plan),
            holding: Vec::new(),
            speeds: By::filled(Speed::default(), plan.resources.len()),
        }
    }

    /// Draws when each shift starts and ends.
    #[inline(always)]
    pub fn begin(&mut self, plan: &Plan, draws: &Draws, drawn: &Drawn) {
        self.changes.fill(Changes::default());
        self.changes[Month::TODAY] = Changes { market: true, work: Mask::ALL.bits() };
        for &index in &plan.shift_order {
            let shift = &plan.shifts[index];
            let (first, months) = (shift.window.0.as_f64(), (shift.window.1 - shift.window.0 + 1) as f64);
            let own = match shift.occurrence {
                Occurrence::Forced => first.into(),
                Occurrence::Never => NEVER.into(),
                Occurrence::ByChance => {
                    // A group's shifts take neighbouring slices of one draw; the place in the slice is the month.
                    let earlier = shift.rivals.iter().filter(|&&rival| rival < index);
                    let within = draws.uniform(shift.draw)
                        - earlier.map(|&rival| drawn[plan.shifts[rival].chance]).sum::<Lanes>();
                    let chance = drawn[shift.chance];
                    let month = (within.over_or_zero(chance) * months).floor().min(months - 1.0) + first;
                    (within.ge(0.0) & within.lt(chance)).pick(month, NEVER)
                }
            };
            self.starts[index] = shift.requires.map_or(own, |required| own.max(self.starts[required]));
            self.ends[index] = self.starts[index] + shift.lasts.map_or(NEVER.into(), |lasts| drawn[lasts]);
            let (market, work) = (shift.acts_on_market(), u32::from(shift.acts_on_work()));
            for months in
                [self.starts[index], self.ends[index]].iter().take(1 + usize::from(shift.lasts.is_some()))
            {
                for (lane, month) in months.min(plan.months() as f64).0.into_iter().enumerate() {
                    let changes = &mut self.changes[Month::at(month as u32 as usize)];
                    changes.market |= market;
                    changes.work |= work << lane;
                }
            }
            if let Some(over) = shift.over {
                for (lane, start) in self.starts[index].min(plan.months() as f64).0.into_iter().enumerate() {
                    for changes in
                        self.changes.iter_mut().skip(start as usize).take(drawn[over][lane] as usize)
                    {
                        changes.market |= market;
                        changes.work |= work << lane;
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, plan: &Plan, drawn: &Drawn, month: Month) {
        let Changes { market, work } = self.changes[month];
        if !market && work == 0 {
            return;
        }
        if market {
            self.apply_to_market(plan, drawn, month.as_f64());
        }
        for lane in set_bits(work.into()) {
            self.apply_to_work(plan, drawn, lane, month.as_f64());
        }
        for shifted in &mut self.streams {
            let mut stranded = Mask::ALL;
            for (speed, gpu) in shifted.speed.iter().zip(&self.gpus) {
                stranded = stranded & (one_by_one(speed).le(0.0) | !gpu.exists);
            }
            shifted.stranded = None;
            if stranded.any() {
                shifted.stranded = Some(stranded);
            }
        }
    }

    #[inline(always)]
    fn apply_to_market(&mut self, plan: &Plan, drawn: &Drawn, month: f64) {
        for (gpu, shifted) in plan.resources.iter().zip(&mut self.gpus) {
            (shifted.price, shifted.supply) = (Lanes::ONE, Lanes::ONE);
            one_by_one(shifted).exists = if gpu.unreleased { Mask::NONE } else { Mask::ALL };
        }
        self.failed.fill(Mask::NONE);
        for (index, shift) in plan.shifts.iter().enumerate().filter(|(_, shift)| shift.acts_on_market()) {
            let begun = self.starts[index].le(month);
            let holds = begun & self.ends[index].gt(month);
            let phased = self.phased(plan, drawn, index, month).when(holds);
            let (price, supply) = (price_factor(shift, drawn, phased), supply_factor(shift, drawn, phased));
            for &gpu in &shift.reaches {
                self.gpus[gpu].price *= price;
                self.gpus[gpu].supply *= supply;
            }
            // A GPU stays released when the shift that released it is over.
            shift.releases.iter().for_each(|&gpu| self.gpus[gpu].exists = self.gpus[gpu].exists | begun);
            shift.fails.iter().for_each(|&offer| self.failed[offer] = self.failed[offer] | holds);
        }
    }

    /// How far a shift that holds has phased in: in the k-th of its months, k / `over`.
    #[inline(always)]
    fn phased(&self, plan: &Plan, drawn: &Drawn, shift: usize, month: f64) -> Lanes {
        match plan.shifts[shift].over {
            Some(over) => ((month + 1.0 - self.starts[shift]) / drawn[over].max(1.0)).min(1.0),
            None => Lanes::ONE,
        }
    }

    /// The shifts that hold and act on work, in order of start and then of name, each in full.
    fn find_holding(&self, lane: usize, month: f64, holding: &mut Vec<(usize, f64)>) {
        holding.clear();
        holding.extend(
            self.of_work
                .iter()
                .filter(|&&at| self.starts[at][lane] <= month && month < self.ends[at][lane])
                .map(|&at| (at, 1.0)),
        );
        holding.sort_by(|&(a, _), &(b, _)| self.starts[a][lane].total_cmp(&self.starts[b][lane]));
    }

    fn apply_to_work(&mut self, plan: &Plan, drawn: &Drawn, lane: usize, month: f64) {
        let mut holding = std::mem::take(&mut self.holding);
        self.find_holding(lane, month, &mut holding);
        for (shift, phased) in holding.iter_mut().filter(|(shift, _)| plan.shifts[*shift].over.is_some()) {
            *phased = self.phased(plan, drawn, *shift, month)[lane];
        }
        if !self.moves.is_empty() {
            self.moves.settle(plan, drawn, lane, &holding);
        }
        for stream in plan.streams.ids() {
            self.apply_to_stream(plan, drawn, lane, stream, &holding);
        }
        self.holding = holding;
    }

    fn apply_to_stream(
        &mut self,
        plan: &Plan,
        drawn: &Drawn,
        lane: usize,
        index: StreamId,
        holding: &[(usize, f64)],
    ) {
        let (stream, shifted) = (&plan.streams[index], &mut self.streams[index]);
        let workload = &plan.workloads[stream.workload];
        let on = OnPath::new(plan, index, drawn, &self.truth, lane);
        let (shape, demand) = fold_effects(on, holding, &mut self.speeds);
        let row = workload.shapes.row(shape);
        shifted.shape[lane] = shape as u16;
        shifted.demand[lane] = demand * row.output_tokens / workload.shapes.row(0).output_tokens;
        shifted.total_tokens[lane] =
            row.input_tokens.map_or(f64::NAN, |input| 1.0 + input / row.output_tokens);
        let load = drawn[workload.max_load][lane] * self.truth.headroom(plan, stream.workload, lane);
        let unit = if workload.in_tokens { MTOK_PER_HOUR * load } else { 1.0 };
        for (gpu, speed) in self.speeds.entries() {
            let mut set = |speed: f64| {
                (shifted.speed[gpu][lane], shifted.units[gpu][lane]) =
                    (speed, if speed > 0.0 { speed.recip() } else { 0.0 });
            };
            let chip = match &plan.resources[gpu].form {
                Form::Gpu(chip) => chip,
                Form::Api(api) => {
                    let price = api.price(stream.workload, row, |id| drawn[id][lane]);
                    set(price.map_or(0.0, f64::recip));
                    continue;
                }
            };
            let estimate = if on.is_estimated { row.best(gpu, stream.phase) } else { None };
            let bias = if estimate.is_some() && speed.given == 0.0 { chip.estimate_bias } else { 1.0 };
            set(on.rate(speed, shape, gpu) * bias * unit);
            if let Some(replica) = shifted.replica.get_mut(gpu) {
                replica[lane] = workload.replica_gpus[gpu]
                    .or(estimate.map(|estimate| estimate.replica_gpus.into()))
                    .unwrap_or(0.0);
            }
        }
    }

    pub fn explain_stranded(&self, plan: &Plan, index: StreamId, lane: usize, month: Month) -> String {
        let (stream, mut holding) = (&plan.streams[index], Vec::new());
        self.find_holding(lane, month.as_f64(), &mut holding);
        let culprits = holding
            .iter()
            .map(|&(at, _)| &plan.shifts[at])
            .filter(|shift| shift.effects[stream.workload].changes_shape());
        let culprits: Vec<_> = culprits.map(|shift| format!("`shift.{}`", shift.name)).collect();
        let when = if culprits.is_empty() {
            format!("in month {month}")
        } else {
            format!("after {}", culprits.join(" and "))
        };
        let mut text = format!("`workload.{}` runs on none of this scenario's GPUs {when}", stream.name);
        let row = plan.workloads[stream.workload].shapes.row(self.streams[index].shape[lane].into());
        for (gpu, entry) in plan.resources.entries() {
            if let Some(Err(misfit)) = row.replicas(gpu, stream.phase) {
                text += &format!("\n  {}: {misfit}", entry.name);
            } else if let Some(model) = entry.api().and_then(|api| api.model.as_ref()) {
                text += &format!(
                    "\n  {}: serves only {model}, so the new model needs an [api] of its own",
                    entry.name
                );
            } else if !self.gpus[gpu].exists.has(lane) {
                text += &format!("\n  {}: not released yet", entry.name);
            }
        }
        text + "\nAdd a [gpu.NAME] that can run it, lower `user_speed` in the shift, or put shifts that would not \
                happen together in one `group`."
    }
}

/// What a shift multiplies prices by, once it has `phased` in so far.
#[inline(always)]
pub fn price_factor(shift: &Shift, drawn: &Drawn, phased: Lanes) -> Lanes {
    if let Some(change) = shift.price { drawn[change] * phased + 1.0 } else { Lanes::ONE }
}

#[inline(always)]
pub fn supply_factor(shift: &Shift, drawn: &Drawn, phased: Lanes) -> Lanes {
    if let Some(share) = shift.supply { drawn[share] * phased + (1.0 - phased) } else { Lanes::ONE }
}
