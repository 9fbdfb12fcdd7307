//! Where the verdict falls between two values of a factor. The pilot paths find the place, and a run on each side confirms it.

use gpuhedge_base::error::Result;
use gpuhedge_scenario::{file::Scale, plan::Plan};

use super::{BumpedRun, FAR, FlipSearch};
use crate::study::drivers::{Bracket, Bump, Edge, trial::Trial};

/// A flip is placed once a run moves it by less than this, on a factor of length 2.
const CLOSE_ENOUGH: f64 = 0.02;
const MOST_RUNS: usize = 10;
const BRACKET_STEPS: u32 = 200;
/// A run that is not surely on its side of the flip is made again, this many times as far from it.
const WIDENING: f64 = 2.5;

pub(super) struct Crossing {
    pub bump: f64,
    /// The figures just before it and just after it.
    pub before: Trial,
    pub after: Trial,
    pub bracket: Option<Bracket>,
}

impl FlipSearch<'_> {
    /// `None` if reruns do not bear it out.
    pub(super) fn crossing(
        &self,
        factor: &dyn Bump,
        held: &BumpedRun,
        fallen: &BumpedRun,
    ) -> Result<Option<Crossing>> {
        let rough = self.false_position(factor, held.clone(), fallen.clone())?;
        if self.plan.is_certain() {
            return Ok(Some(rough));
        }
        let near = BumpedRun { bump: rough.bump, trial: rough.after };
        let (holds, falls) = (self.confirmed(factor, &near, held)?, self.confirmed(factor, &near, fallen)?);
        if !self.holds(&holds) || self.holds(&falls) {
            return Ok(None);
        }
        let crossing = self.interpolate(&holds, &falls);
        let found = BumpedRun { bump: crossing.bump, trial: crossing.after.clone() };
        let edge = |end: &BumpedRun| {
            let (mut value, scale) = factor.value(self.plan, self.first_sure(&found, end));
            if scale == Scale::Count {
                let is_above = factor.value(self.plan, end.bump).0 > factor.value(self.plan, found.bump).0;
                value = if is_above { (value - 1e-6).ceil() } else { (value + 1e-6).floor() };
            }
            Edge { value, label: scale.show(value) }
        };
        Ok(Some(Crossing { bracket: Some(Bracket { holds: edge(&holds), falls: edge(&falls) }), ..crossing }))
    }

    /// The method of false position, on every cost and check at once.
    pub(super) fn false_position(
        &self,
        factor: &dyn Bump,
        mut holds: BumpedRun,
        mut falls: BumpedRun,
    ) -> Result<Crossing> {
        let mut guess = self.interpolate(&holds, &falls);
        for _ in 0..MOST_RUNS {
            let last = guess.bump;
            let point = match self.reweighted(factor, last) {
                Some(trial) => BumpedRun { bump: last, trial },
                None => {
                    let bump = at_a_whole_count(self.plan, factor, last);
                    BumpedRun { bump, trial: self.corrected(&factor.bumped(self.plan, bump)?, &self.pilot)? }
                }
            };
            // More runs would place it no better than sampling error allows, and the confirmation allows for that.
            let is_within_error = point.trial.is_in_doubt(self.verdict, 1.0);
            (holds, falls) = if self.holds(&point) { (point, falls) } else { (holds, point) };
            guess = self.interpolate(&holds, &falls);
            if is_within_error || (guess.bump - last).abs() < CLOSE_ENOUGH {
                break;
            }
        }
        Ok(guess)
    }

    /// A run near a flip at which the verdict is surely what it is at an `end`, or else a run at that end.
    fn confirmed(&self, factor: &dyn Bump, near: &BumpedRun, end: &BumpedRun) -> Result<BumpedRun> {
        let way = end.bump - near.bump;
        let mut reach = (self.first_sure(near, end) - near.bump).abs().max(CLOSE_ENOUGH);
        loop {
            let bump = if reach < way.abs() { near.bump + reach.copysign(way) } else { end.bump };
            let point = self.rerun(factor, at_a_whole_count(self.plan, factor, bump), (near, end))?;
            if reach >= way.abs() || self.agrees_surely(&point.trial, end) {
                return Ok(point);
            }
            reach *= WIDENING;
        }
    }

    /// A run at a bump between two others. Strategies that could not be the verdict are read between those.
    fn rerun(
        &self,
        factor: &dyn Bump,
        bump: f64,
        (near, end): (&BumpedRun, &BumpedRun),
    ) -> Result<BumpedRun> {
        let plan = self.plan;
        if factor.as_written(plan).is_some_and(|written| (written - bump).abs() < 1e-8) {
            return Ok(BumpedRun { bump, trial: self.whole.clone() });
        }
        let share = if end.bump == near.bump { 1.0 } else { (bump - near.bump) / (end.bump - near.bump) };
        let between = near.trial.towards(&end.trial, share.clamp(0.0, 1.0));
        Ok(BumpedRun { bump, trial: self.sharpened(&factor.bumped(plan, bump)?, between)? })
    }

    fn agrees_surely(&self, trial: &Trial, end: &BumpedRun) -> bool {
        if self.holds(end) {
            !trial.overturns(self.verdict, -FAR)
        } else {
            trial.overturns(self.verdict, FAR)
        }
    }

    /// The first bump on the way to an `end` at which the verdict is surely that end's, if every figure is linear.
    fn first_sure(&self, from: &BumpedRun, end: &BumpedRun) -> f64 {
        let mut shares = (1..=BRACKET_STEPS).map(|step| f64::from(step) / f64::from(BRACKET_STEPS));
        let share = shares.find(|&share| self.agrees_surely(&from.trial.towards(&end.trial, share), end));
        from.bump + share.unwrap_or(1.0) * (end.bump - from.bump)
    }

    /// Where the verdict would fall if every figure were linear between two points.
    fn interpolate(&self, holds: &BumpedRun, falls: &BumpedRun) -> Crossing {
        let at = |share: f64| holds.trial.towards(&falls.trial, share);
        let (mut before, mut after) = (0.0, 1.0_f64);
        while after - before > 1e-6 {
            let share = after.midpoint(before);
            *(if at(share).overturns(self.verdict, 0.0) { &mut after } else { &mut before }) = share;
        }
        // A figure that starts on its limit leaves it at once, wherever the true flip is.
        let share = if before == 0.0 && (falls.bump - holds.bump).abs() > CLOSE_ENOUGH { 0.5 } else { after };
        let bump = holds.bump + share * (falls.bump - holds.bump);
        Crossing { bump, before: at(before), after: at(after), bracket: None }
    }
}

/// A count is rounded when it is played, so a run stands for the bump at which it is whole.
fn at_a_whole_count(plan: &Plan, factor: &dyn Bump, bump: f64) -> f64 {
    let (value, Scale::Count) = factor.value(plan, bump) else { return bump };
    let (mut low, mut high) = (-1.0, 1.0_f64);
    while high - low > 1e-9 {
        let middle = high.midpoint(low);
        *(if factor.value(plan, middle).0 < value.round() { &mut low } else { &mut high }) = middle;
    }
    high
}
