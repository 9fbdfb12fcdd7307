//! The load that a purchase is sized for. A unit pays if it is busy in more than its break-even share of hours, so that is the
//! load which is reached in that share: the newsvendor's critical fractile, read off the load-duration curve.

use std::hint::black_box;

use gpuhedge_base::math::{LANES, Lanes, Mask, one_by_one, zero};
use gpuhedge_scenario::{
    index::{By, Id, StreamId},
    plan::Plan,
};

use super::{WHOLE, rung::Candidate};
use crate::{placement::Rental, sample::Period};

#[derive(Default)]
pub(super) struct Need {
    /// For each stream: its mean load, that at the level which is covered, and the share of hours which reach that.
    pub mean: By<StreamId, Lanes>,
    pub covered: By<StreamId, Lanes>,
    pub busy: By<StreamId, Lanes>,
    /// The mean loads that no offer has been chosen for yet, and those of the group in hand, in units of its offer.
    left: By<StreamId, Lanes>,
    units: By<StreamId, Lanes>,
    hours: Vec<f64>,
}

impl Need {
    /// Takes the offer with the lowest ratio, and sizes the summed load of all that it can do. Then it does the same for the
    /// work that is left. It leaves each candidate's `ratio`, and its `need` where it was taken.
    #[inline(always)]
    pub fn size(
        &mut self,
        (plan, seen): (&Plan, &Period),
        rentals: &By<StreamId, Rental>,
        candidates: &mut [Candidate],
        busy: Option<f64>,
    ) {
        for list in [&mut self.left, &mut self.covered, &mut self.units, &mut self.busy] {
            zero(list, self.mean.len());
        }
        for (left, mean) in self.left.iter_mut().zip(&self.mean).map(one_by_one) {
            *left = *mean;
        }
        for round in 0..candidates.len().min(self.mean.len()) {
            let (mut choice, mut lowest) = (Lanes::from(-1.0), Lanes::INFINITY);
            for (at, candidate) in candidates.iter_mut().enumerate() {
                let (mut units, mut rent) = (Lanes::ZERO, Lanes::ZERO);
                for (stream, &load) in self.left.entries() {
                    let for_work = candidate.supply.units_for_work(plan, seen, stream);
                    units += load * for_work;
                    rent += (load * rentals[stream].price).when(for_work.gt(0.0));
                }
                let ratio = (candidate.cost * units).ratio(rent - units * candidate.rung.use_rate).stored();
                let better = candidate.is_open.pick(ratio, f64::NAN).stored().lt(lowest * (1.0 - 1e-12));
                (choice, lowest) = (better.pick(at as f64, choice), better.pick(ratio, lowest));
                candidate.ratio = if round == 0 { ratio } else { better.pick(ratio, candidate.ratio) };
            }
            if !choice.ge(0.0).any() {
                return;
            }
            for (stream, units) in self.units.entries_mut() {
                *units = Lanes::ZERO;
                for (at, candidate) in candidates.iter().enumerate().map(one_by_one) {
                    *units +=
                        candidate.supply.units_for_work(plan, seen, stream).when(choice.equals(at as f64));
                }
                *units *= self.left[stream];
            }
            let busy = if let Some(busy) = busy { busy.into() } else { lowest.min(1.0) }.stored();
            let level = self.level_busy(plan, seen, busy);
            let over_mean = level.over_or_zero(self.units.iter().copied().sum());
            for (stream, units) in self.units.entries() {
                let is_in_group = units.gt(0.0);
                self.covered[stream] += (self.left[stream] * over_mean).when(is_in_group);
                self.busy[stream] += busy.when(is_in_group);
                self.left[stream] = self.left[stream].when(!is_in_group);
            }
            for (at, candidate) in candidates.iter_mut().enumerate() {
                candidate.need += level.when(choice.equals(at as f64));
            }
            if !self.left.iter().copied().sum::<Lanes>().gt(0.0).any() {
                return;
            }
        }
    }

    /// Whether the group's streams that are not flat share one profile.
    #[inline(always)]
    fn has_one_profile(&self, plan: &Plan, seen: &Period) -> bool {
        if self.units.len() == 1 {
            return true;
        }
        let present = self.units.entries().filter(|(_, load)| load.gt(0.0).any());
        let mut varying = present
            .map(|(stream, _)| &seen.week.loads[plan.streams[stream].workload])
            .filter(|load| !load.is_flat());
        let first = varying.next();
        varying.all(|load| Some(load.profile) == first.map(|first| first.profile))
    }

    /// The group's summed load that is reached in a `busy` share of hours.
    #[inline(always)]
    fn level_busy(&mut self, plan: &Plan, seen: &Period, busy: Lanes) -> Lanes {
        let load_of = |stream: StreamId| &seen.week.loads[plan.streams[stream].workload];
        let count = load_of(StreamId::at(0)).hours.len();
        let rank = ((busy * count as f64 - WHOLE).ceil().max(1.0).min(count as f64) - 1.0).stored();
        let (mut level, is_even) = (Lanes::ZERO, rank.is_even());
        // With one profile among them, the sum's hours rank as that profile's do.
        if self.has_one_profile(plan, seen) {
            for (stream, &units) in self.units.entries() {
                let at = |rank: f64| load_of(stream).descending[rank as usize];
                level += units * if is_even { at(rank[0]).into() } else { black_box(&rank).map(at) };
            }
            return level;
        }
        for lane in 0..LANES {
            self.hours.clear();
            self.hours.resize(count, 0.0);
            for (stream, units) in self.units.entries() {
                self.hours
                    .iter_mut()
                    .zip(&load_of(stream).hours)
                    .for_each(|(sum, hour)| *sum += units[lane] * hour);
            }
            level[lane] = *self.hours.select_nth_unstable_by(rank[lane] as usize, |a, b| b.total_cmp(a)).1;
        }
        level
    }

    /// Where the lot that reaches past the covered level pays, if the `filled` share of it lies below that level.
    #[inline(always)]
    pub fn last_lot_pays(
        &self,
        (plan, seen): (&Plan, &Period),
        candidate: &Candidate,
        filled: Lanes,
    ) -> Mask {
        let (mut flat, mut varying, mut level, mut week) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO, None);
        for (stream, mean) in self.mean.entries() {
            let (for_work, load) = (
                candidate.supply.units_for_work(plan, seen, stream),
                &seen.week.loads[plan.streams[stream].workload],
            );
            *if load.is_flat() { &mut flat } else { &mut varying } += *mean * for_work;
            level += self.covered[stream] * for_work;
            week = week.or((!load.is_flat()).then_some(load));
        }
        let mut busy = filled;
        if let Some(load) = week {
            // The first profile stands for all, since this only rounds.
            let bottom = level - flat - filled * candidate.units_in_lot;
            let ends = [bottom, bottom + candidate.units_in_lot];
            let per_mean = Lanes::ONE.over_or_zero(varying).when(filled.gt(1e-6));
            let mut served = [ends[0].max(0.0) * per_mean, ends[1].max(0.0) * per_mean];
            load.variant(0).curve.serve(&mut served);
            busy = ((served[1] - served[0]) * varying + ends[1].min(0.0) - ends[0].min(0.0))
                * candidate.lots_in_unit;
        }
        filled.gt(1e-6) & busy.gt(candidate.ratio)
    }
}
