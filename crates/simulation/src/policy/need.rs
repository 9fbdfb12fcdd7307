//! The load that a purchase is sized for. A unit pays if it is busy in more than its break-even share of hours, so that is the
//! load which is reached in that share: the newsvendor's critical fractile, read off the load-duration curve.

use std::hint::black_box;

use gpuhedge_base::math::{Lanes, Mask, Vector, one_by_one};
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
        // Loops of a known length are unrolled.
        match self.mean.len() {
            1 => self.size_groups(1, (plan, seen), rentals, candidates, busy),
            streams => self.size_groups(streams, (plan, seen), rentals, candidates, busy),
        }
    }

    #[inline(always)]
    fn size_groups(
        &mut self,
        streams: usize,
        (plan, seen): (&Plan, &Period),
        rentals: &[Rental],
        candidates: &mut [Candidate],
        busy: Option<f64>,
    ) {
        let Self { mean, covered, busy: reached, left, units, hours } = self;
        let (covered, reached) = (sized(covered, streams), sized(reached, streams));
        let (left, units) = (sized(left, streams), sized(units, streams));
        let (rentals, each) = (&rentals[..streams], || (0..streams).map(one_by_one));
        for (at, mean) in mean.as_slice()[..streams].iter().enumerate().map(one_by_one) {
            left[at] = *mean;
            (covered[at], reached[at]) = (Lanes::ZERO, Lanes::ZERO);
        }
        for round in 0..candidates.len().min(streams) {
            let (mut choice, mut lowest) = (Lanes::from(-1.0), Lanes::INFINITY);
            for (at, candidate) in candidates.iter_mut().enumerate() {
                let (mut units, mut rent) = (Lanes::NOTHING, Lanes::NOTHING);
                for stream in 0..streams {
                    let for_work = candidate.supply.units_for_work(plan, seen, StreamId::at(stream));
                    units += left[stream] * for_work;
                    rent += (left[stream] * rentals[stream].price).when(for_work.gt(0.0));
                }
                let ratio = (candidate.cost * units).ratio(rent - units * candidate.rung.use_rate).stored();
                let better = candidate.is_open.pick(ratio, f64::NAN).stored().lt(lowest * (1.0 - 1e-12));
                (choice, lowest) = (better.pick(at as f64, choice), better.pick(ratio, lowest));
                candidate.ratio = if round == 0 { ratio } else { better.pick(ratio, candidate.ratio) };
            }
            if (choice + 1.0).is_zero() {
                return;
            }
            let mut all_units = Lanes::NOTHING;
            for stream in each() {
                let mut for_work = Lanes::ZERO;
                for (at, candidate) in candidates.iter().enumerate().map(one_by_one) {
                    for_work += candidate
                        .supply
                        .units_for_work(plan, seen, StreamId::at(stream))
                        .when(choice.equals(at as f64));
                }
                units[stream] = for_work * left[stream];
                all_units += units[stream];
            }
            let share = if let Some(busy) = busy { busy.into() } else { lowest.min(1.0) }.stored();
            let level = level_busy((plan, seen), units, (&share, busy), hours);
            let (over_mean, mut all_left) = (level.over_or_zero(all_units), Lanes::NOTHING);
            for stream in each() {
                let is_in_group = units[stream].gt(0.0);
                covered[stream] += (left[stream] * over_mean).when(is_in_group);
                reached[stream] += share.when(is_in_group);
                left[stream] = left[stream].when(!is_in_group);
                all_left += left[stream];
            }
            for (at, candidate) in candidates.iter_mut().enumerate() {
                candidate.need += level.when(choice.equals(at as f64));
            }
            if streams > 1 && all_left.is_zero() {
                return;
            }
        }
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
            let mut served = [Lanes::ZERO; 2];
            load.variant(0)
                .curve
                .serve(&[ends[0].max(0.0) * per_mean, ends[1].max(0.0) * per_mean], &mut served);
            busy = ((served[1] - served[0]) * varying + ends[1].min(0.0) - ends[0].min(0.0))
                * candidate.lots_in_unit;
        }
        filled.gt(1e-6) & busy.gt(candidate.ratio)
    }
}

#[inline(always)]
fn sized(list: &mut Vec<Lanes>, count: usize) -> &mut [Lanes] {
    if list.len() != count {
        list.resize(count, Lanes::ZERO);
    }
    &mut list[..count]
}

/// A group's summed load that is reached in a share of hours. That is `written` where it is the same on every path.
#[inline(always)]
fn level_busy(
    (plan, seen): (&Plan, &Period),
    units: &[Lanes],
    (share, written): (&Lanes, Option<f64>),
    hours: &mut Vec<f64>,
) -> Lanes {
    let load_of = |stream: usize| &seen.week.loads[plan.streams[StreamId::at(stream)].workload];
    let (count, mut level) = (load_of(0).hours.len(), Lanes::ZERO);
    let has_one_profile = units.len() == 1 || {
        let present = (0..units.len()).filter(|&stream| !units[stream].is_zero());
        let mut profiles = present.map(load_of).filter(|load| !load.is_flat()).map(|load| load.profile);
        let first = profiles.next();
        profiles.all(|profile| Some(profile) == first)
    };
    // With one profile among them, the sum's hours rank as that profile's do.
    if has_one_profile {
        for (stream, &units) in units.iter().enumerate() {
            let at = |rank: f64| load_of(stream).descending[rank as u32 as usize];
            level += units
                * match written {
                    Some(share) => at(rank(Vector([share]), count).0[0]).into(),
                    None => black_box(&rank(*share, count)).map(at),
                };
        }
        return level;
    }
    for (lane, rank) in rank(*share, count).0.into_iter().enumerate() {
        hours.clear();
        hours.resize(count, 0.0);
        for (stream, units) in units.iter().enumerate() {
            hours.iter_mut().zip(&load_of(stream).hours).for_each(|(sum, hour)| *sum += units[lane] * hour);
        }
        level[lane] = *hours.select_nth_unstable_by(rank as usize, |a, b| b.total_cmp(a)).1;
    }
    level
}

/// Among so many hours, from the busiest, the last that is needed to make up a share of them.
#[inline(always)]
fn rank<const N: usize>(share: Vector<N>, hours: usize) -> Vector<N> {
    (share * hours as f64 - WHOLE).ceil().max(1.0).min(hours as f64) - 1.0
}
