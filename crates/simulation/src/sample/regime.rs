//! Which shifts hold on each path, and what they add up to. It changes only when one starts, phases in or ends.

use gpuhedge_base::math::{LANES, Lanes, Mask, one_by_one, vectorized};
use gpuhedge_scenario::{
    index::{By, Id, Month, OfferId, ResourceId, StreamId},
    plan::{Occurrence, Plan, Shift},
};

use super::{
    draws::{Drawn, Draws},
    moves::Moves,
    shifted::{KnownLists, ShiftedStream},
    truth::Truth,
};

/// The start of a shift that does not happen.
const NEVER: f64 = f64::INFINITY;

#[derive(Clone)]
pub(super) struct Regime {
    /// The month in which each shift starts, and the first in which it no longer holds.
    pub starts: Vec<Lanes>,
    ends: Vec<Lanes>,
    pub streams: By<StreamId, ShiftedStream>,
    pub gpus: By<ResourceId, ShiftedGpu>,
    /// For each offer, where its provider has failed. Empty if no shift fails any.
    pub failed: By<OfferId, Mask>,
    /// The streams that no GPU can run on some paths, with those paths.
    pub stranded: Vec<(StreamId, Mask)>,
    /// Whether on some path a shift of prices or supply holds and will pass.
    pub is_passing: bool,
    pub moves: Moves,
    /// The shifts that act on work.
    of_work: Vec<usize>,
    /// For each month, and then for all time after them.
    changes: By<Month, Changes>,
    pub truth: Truth,
    /// The shifts that hold on the paths in hand, and those with how far they have phased in.
    in_order: Vec<usize>,
    holding: Vec<(usize, Lanes)>,
    known: KnownLists,
}

/// Whether a shift of the market starts or ends, and the lanes in which a shift of work does, as bits.
#[derive(Clone, Copy, Default)]
struct Changes {
    market: bool,
    work: u32,
}

#[derive(Clone, Default)]
pub(super) struct ShiftedGpu {
    pub price: Lanes,
    /// The share of hours in which it can be rented, on demand and on spot.
    pub supply: Lanes,
    pub spot_supply: Lanes,
    pub exists: Mask,
}

impl Regime {
    pub fn new(plan: &Plan) -> Self {
        let can_fail = plan.shifts.iter().any(|shift| !shift.fails.is_empty());
        Self {
            starts: vec![NEVER.into(); plan.shifts.len()],
            ends: vec![NEVER.into(); plan.shifts.len()],
            streams: ShiftedStream::each(plan),
            gpus: By::filled(ShiftedGpu::default(), plan.resources.len()),
            failed: By::filled(Mask::NONE, if can_fail { plan.offers.len() } else { 0 }),
            stranded: Vec::new(),
            is_passing: false,
            moves: Moves::new(plan),
            of_work: (0..plan.shifts.len()).filter(|&index| plan.shifts[index].acts_on_work()).collect(),
            changes: By::filled(Changes::default(), plan.months() + 1),
            truth: Truth::believed(plan),
            in_order: Vec::new(),
            holding: Vec::new(),
            known: KnownLists::new(plan),
        }
    }

    /// Draws when each shift starts and ends.
    #[inline(always)]
    pub fn begin(&mut self, plan: &Plan, draws: &Draws, drawn: &Drawn) {
        self.known.forget_draws();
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
        if work != 0 {
            self.apply_to_work(plan, drawn, work, month.as_f64());
        }
        self.stranded.clear();
        'streams: for (stream, shifted) in self.streams.entries() {
            let mut stranded = Lanes::ONE;
            for (speed, gpu) in shifted.speed.iter().zip(&self.gpus) {
                stranded = stranded.when(speed.when(gpu.exists).equals(0.0));
                if stranded.is_zero() {
                    continue 'streams;
                }
            }
            self.stranded.push((stream, stranded.gt(0.0)));
        }
    }

    #[inline(always)]
    fn apply_to_market(&mut self, plan: &Plan, drawn: &Drawn, month: f64) {
        for (gpu, shifted) in plan.resources.iter().zip(&mut self.gpus) {
            (shifted.price, shifted.supply) = (Lanes::ONE, Lanes::ONE);
            one_by_one(shifted).exists = if gpu.unreleased { Mask::NONE } else { Mask::ALL };
        }
        self.failed.fill(Mask::NONE);
        self.is_passing = false;
        for (index, shift) in plan.shifts.iter().enumerate().filter(|(_, shift)| shift.acts_on_market()) {
            let begun = self.starts[index].le(month);
            let holds = begun & self.ends[index].gt(month);
            let phased = self.phased(plan, drawn, index, month).when(holds);
            let (price, supply) = (price_factor(shift, drawn, phased), supply_factor(shift, drawn, phased));
            self.is_passing |= shift.lasts.is_some() && shift.moves_the_market() && !phased.is_zero();
            for &gpu in &shift.reaches {
                self.gpus[gpu].price *= price;
                self.gpus[gpu].supply *= supply;
            }
            // A GPU stays released when the shift that released it is over.
            shift.releases.iter().for_each(|&gpu| self.gpus[gpu].exists = self.gpus[gpu].exists | begun);
            shift.fails.iter().for_each(|&offer| self.failed[offer] = self.failed[offer] | holds);
        }
        for (gpu, ShiftedGpu { supply, spot_supply, .. }) in plan.resources.iter().zip(&mut self.gpus) {
            for limit in &gpu.limits {
                *supply = supply.when(drawn[limit.most].gt(0.0));
            }
            if let Some(spot) = gpu.spot {
                *spot_supply = (drawn[spot.supply] * *supply).min(1.0);
            }
            *supply = if gpu.is_contract_only { Lanes::ZERO } else { (drawn[gpu.supply] * *supply).min(1.0) };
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

    /// The shifts that hold on one path and act on work, in order of start and then of name.
    #[inline(always)]
    fn find_holding(&self, lane: usize, month: f64, in_order: &mut Vec<usize>) {
        in_order.clear();
        for &shift in &self.of_work {
            if self.starts[shift][lane] <= month && month < self.ends[shift][lane] {
                in_order.push(shift);
            }
        }
        in_order.sort_by(|&a, &b| self.starts[a][lane].total_cmp(&self.starts[b][lane]));
    }

    /// The paths on which just these shifts hold, in this order.
    #[inline(always)]
    fn paths_with(&self, in_order: &[usize], month: f64) -> u32 {
        let mut paths = u32::MAX;
        for shift in &self.of_work {
            let holds = (self.starts[*shift].le(month) & self.ends[*shift].gt(month)).bits();
            paths &= if in_order.contains(shift) { holds } else { !holds };
        }
        for &[a, b] in in_order.array_windows() {
            paths &= (self.starts[a] + if a < b { 0.0 } else { 0.5 }).le(self.starts[b]).bits();
        }
        paths
    }

    /// Works out the paths that have `changed`. Those with the same shifts have one shape, and are taken together.
    fn apply_to_work(&mut self, plan: &Plan, drawn: &Drawn, mut changed: u32, month: f64) {
        let mut in_order = std::mem::take(&mut self.in_order);
        vectorized! {
            while changed != 0 {
                self.find_holding(changed.trailing_zeros() as usize % LANES, month, &mut in_order);
                let paths = if changed.is_power_of_two() { changed } else { changed & self.paths_with(&in_order, month) };
                self.holding.clear();
                for &shift in &in_order {
                    self.holding.push((shift, self.phased(plan, drawn, shift, month)));
                }
                if !self.moves.is_empty() {
                    self.moves.settle(plan, drawn, &Mask::from_bits(paths), &self.holding);
                }
                for (own, shifted) in self.streams.iter_mut().zip(self.known.streams(plan, (drawn, &self.truth), &self.holding)) {
                    own.take_from(shifted, paths);
                }
                changed &= !paths;
            }
        }
        self.in_order = in_order;
    }

    pub fn explain_stranded(&self, plan: &Plan, index: StreamId, lane: usize, month: Month) -> String {
        let (stream, mut holding) = (&plan.streams[index], Vec::new());
        self.find_holding(lane, month.as_f64(), &mut holding);
        let culprits = holding
            .iter()
            .map(|&at| &plan.shifts[at])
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
