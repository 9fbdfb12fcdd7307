//! Whether one factor changes the verdict, and where.

mod crossing;

use gpuhedge_base::{error::Result, math::root_between};
use gpuhedge_scenario::{
    metric::Metric,
    plan::{Check, Plan},
};
use gpuhedge_simulation::engine::{Engine, Outcomes};
use indexmap::IndexMap;

use super::{BumpedValue, Cause, Driver, Edge, Flip, Side, factor::Bump, reweight::PathsDrawn, trial::Trial};
use crate::study::{CheckResult, checks, gap};
use crossing::Crossing;

/// A flip is confirmed on this many paths. Their change is added to the main run's figures.
const PATHS: usize = 1024;
/// Most ends are far from any flip, which this many paths can show.
const PILOT_PATHS: usize = PATHS / 4;
/// In 95% margins: one standard error, and three.
const NEAR: f64 = 0.5;
const FAR: f64 = 1.5;
const MOST_PAIR_RUNS: usize = 4;

pub struct FlipSearch<'a> {
    pub(super) plan: &'a Plan,
    pub(super) leader: usize,
    pub(super) rival: usize,
    /// The leader, unless it too is ruled out.
    verdict: Option<usize>,
    /// As written, on every path.
    pub(super) whole: Trial,
    pub(super) short: FirstPaths,
    /// The same as `short` in a run that has no more paths than a pilot.
    pub(super) pilot: FirstPaths,
    outcomes: &'a Outcomes,
    pub drawn: Option<PathsDrawn<'a>>,
}

/// The first paths of the main run, and their figures as written.
#[derive(Clone)]
pub(super) struct FirstPaths {
    pub paths: usize,
    base: Trial,
}

/// A factor at one bump.
#[derive(Clone)]
struct BumpedRun {
    bump: f64,
    trial: Trial,
}

/// What becomes of the verdict at a factor's end.
#[derive(Clone, Copy, PartialEq)]
enum FlipTest {
    Holds,
    TooClose,
    Falls,
}

/// The paths that one factor is likely to take: a glance at each end and on the way there, and a closer look at some.
pub(super) fn likely_paths(plan: &Plan) -> usize {
    4 * plan.paths.min(plan.study_paths(PILOT_PATHS)) + plan.paths.min(plan.study_paths(PATHS))
}

impl<'a> FlipSearch<'a> {
    pub fn new(
        plan: &'a Plan,
        outcomes: &'a Outcomes,
        checks: &IndexMap<String, CheckResult>,
        (leader, rival): (usize, usize),
    ) -> Result<Self> {
        let whole = Trial::of(plan, outcomes, checks, leader);
        let first = |usually: usize| -> Result<_> {
            let paths = outcomes.paths.min(plan.study_paths(usually));
            let base = if paths == outcomes.paths { whole.clone() } else { play(plan, paths, leader)? };
            Ok(FirstPaths { paths, base })
        };
        let short = first(PATHS)?;
        let is_as_long = short.paths == outcomes.paths.min(plan.study_paths(PILOT_PATHS));
        let pilot = if is_as_long { short.clone() } else { first(PILOT_PATHS)? };
        let verdict = whole.entrants[leader].is_eligible().then_some(leader);
        Ok(Self {
            plan,
            leader,
            rival,
            verdict,
            whole,
            short,
            pilot,
            outcomes,
            drawn: PathsDrawn::of(plan, outcomes.paths).filter(|_| outcomes.has_every_value()),
        })
    }

    pub fn bump(&self, factor: &dyn Bump) -> Result<Driver> {
        let ((low, low_fate), (high, high_fate)) =
            (self.try_turn(factor, -1.0)?, self.try_turn(factor, 1.0)?);
        let (mut flips, mut pair_turn) = (Vec::new(), None);
        let mut too_close = [low_fate, high_fate].contains(&FlipTest::TooClose);
        let (below, above) = (self.fall(factor, &low, low_fate)?, self.fall(factor, &high, high_fate)?);
        if below.is_some() || above.is_some() {
            let middle = self.try_turn(factor, factor.as_written(self.plan).unwrap_or(0.0))?.0;
            let is_middle_in_doubt =
                factor.as_written(self.plan).is_none() && middle.trial.is_in_doubt(self.verdict, FAR);
            for (side, fall, end, (far, far_fate)) in [
                (Side::Below, below, &low, (&high, high_fate)),
                (Side::Above, above, &high, (&low, low_fate)),
            ] {
                let Some(fall) = fall else { continue };
                // A stretch that takes in the middle is found from both sides, and is one flip.
                let is_found = !self.holds(&middle) && (far_fate == FlipTest::Falls || !flips.is_empty());
                if fall.bump != end.bump && is_found {
                    continue;
                }
                // Fixing a range takes its risk away, which can change the verdict at its very median.
                let crossing = match (self.holds(&middle), self.holds(far)) {
                    (_, true) if is_middle_in_doubt => self.crossing(factor, far, &fall)?,
                    (true, _) => self.crossing(factor, &middle, &fall)?,
                    (false, true) => self.crossing(factor, far, &middle)?,
                    (false, false) => Some(Crossing {
                        bump: middle.bump,
                        before: self.whole.clone(),
                        after: fall.trial.clone(),
                        bracket: None,
                    }),
                };
                let Some(Crossing { bump, before, after, bracket }) = crossing else {
                    too_close = true;
                    continue;
                };
                let mut flip = Flip { bracket, ..self.flip(factor, side, bump, &before, &after) };
                if self.holds(end) {
                    let (value, scale) =
                        factor.value(self.plan, self.false_position(factor, end.clone(), fall)?.bump);
                    flip.until = Some(Edge { value, label: scale.show(value) });
                }
                let is_crossing = self.holds(&middle) || self.holds(far);
                if is_crossing && flip.cause == Cause::Cheaper && after.cheapest(None) == Some(self.rival) {
                    pair_turn = Some(bump);
                }
                flips.push(flip);
            }
        }
        let crosses = (self.gap(&low.trial) > 0.0) != (self.gap(&high.trial) > 0.0)
            && (self.gap(&low.trial) - self.gap(&high.trial)).abs() > self.whole.rounding;
        if crosses && pair_turn.is_none() {
            pair_turn = Some(self.pair_crossing(factor, &low, &high)?);
        }
        let at_equal_cost = |bump: f64| {
            let (value, scale) = factor.value(self.plan, bump);
            BumpedValue { value, label: scale.show(value), gap: 0.0, lead: None, best: None }
        };
        Ok(Driver {
            name: factor.name(self.plan),
            low: self.setting(factor, &low),
            high: self.setting(factor, &high),
            flips_at: pair_turn.filter(|_| crosses).map(at_equal_cost),
            flips,
            too_close,
            always_shown: factor.is_always_shown(self.plan),
        })
    }

    fn holds(&self, point: &BumpedRun) -> bool {
        !point.trial.overturns(self.verdict, 0.0)
    }

    fn gap(&self, trial: &Trial) -> f64 {
        trial.entrants[self.rival].gap.value
    }

    /// A bumped plan's figures on some first paths, corrected by the main run, and each with the error of its change.
    fn corrected(&self, bumped: &Plan, first: &FirstPaths) -> Result<Trial> {
        self.corrected_for(bumped, first, &(0..bumped.strategies.len()).collect::<Vec<_>>())
    }

    /// The same for some strategies, in order, among which are the baseline and the leader.
    fn corrected_for(&self, bumped: &Plan, first: &FirstPaths, played: &[usize]) -> Result<Trial> {
        let few = bumped.with_strategies(played[1..].iter().map(|&index| bumped.strategies[index].clone()));
        let own = play(&few, first.paths, played.partition_point(|&index| index < self.leader))?;
        if first.paths == self.outcomes.paths {
            return Ok(own);
        }
        let (whole, base) = (self.whole.only(played), first.base.only(played));
        Ok(own.with_errors_of_change(&base, self.plan, first.paths).with_control_variate(&whole, &base))
    }

    /// A `rough` trial, in which the strategies that could be the verdict are played on the short run's paths.
    fn sharpened(&self, bumped: &Plan, mut rough: Trial) -> Result<Trial> {
        let names_strategies = |check: &Check| {
            check.strategy.is_some() || check.versus.is_some() || check.measure.metric() == Metric::Regret
        };
        let is_played = |&index: &usize| {
            [0, self.leader].contains(&index)
                || rough.is_contender(index, FAR)
                || bumped.checks.iter().any(names_strategies)
        };
        let played: Vec<_> = (0..bumped.strategies.len()).filter(is_played).collect();
        let own = self.corrected_for(bumped, &self.short, &played)?;
        played.iter().zip(own.entrants).for_each(|(&index, entrant)| rough.entrants[index] = entrant);
        Ok(rough)
    }

    fn try_turn(&self, factor: &dyn Bump, bump: f64) -> Result<(BumpedRun, FlipTest)> {
        if factor.as_written(self.plan) == Some(bump) {
            return Ok((BumpedRun { bump, trial: self.whole.clone() }, FlipTest::Holds));
        }
        match self.reweighted(factor, bump) {
            Some(trial) => Ok(self.judged(BumpedRun { bump, trial })),
            None => self.flip_test(&factor.bumped(self.plan, bump)?, bump),
        }
    }

    /// The figures at a bump as the main run's paths give them, if they can.
    fn reweighted(&self, factor: &dyn Bump, bump: f64) -> Option<Trial> {
        let weights = factor.weights(self.plan, self.drawn.as_ref()?, bump)?;
        self.whole.reweighted((self.plan, self.outcomes), self.leader, &weights)
    }

    /// A point on one side at which the verdict surely falls: the end, or else one on the way there. A strategy can be
    /// the best at one size of demand and at neither end, or pass a check just before it gets too dear.
    fn fall(&self, factor: &dyn Bump, end: &BumpedRun, flip_test: FlipTest) -> Result<Option<BumpedRun>> {
        if flip_test == FlipTest::Falls {
            return Ok(Some(end.clone()));
        }
        if flip_test == FlipTest::Holds
            && self.verdict.is_some()
            && end.trial.is_far_from_a_flip(&self.whole, self.leader)
        {
            return Ok(None);
        }
        let bump = factor.as_written(self.plan).map_or(end.bump / 3.0, |written| written.midpoint(end.bump));
        let (point, flip_test) = self.try_turn(factor, bump)?;
        Ok((flip_test == FlipTest::Falls).then_some(point))
    }

    /// The verdict of a changed scenario, if it is surely another. It is `Some(None)` where no strategy would pass.
    pub fn other_verdict(&self, changed: &Plan) -> Result<Option<Option<String>>> {
        let (point, flip_test) = self.flip_test(changed, 1.0)?;
        Ok((flip_test == FlipTest::Falls).then(|| point.trial.cheapest(None).map(|best| self.name(best))))
    }

    /// The pilot settles all but the near cases.
    fn flip_test(&self, bumped: &Plan, bump: f64) -> Result<(BumpedRun, FlipTest)> {
        let mut trial = self.corrected(bumped, &self.pilot)?;
        if self.short.paths > self.pilot.paths
            && trial.overturns(self.verdict, -NEAR)
            && !trial.overturns(self.verdict, FAR)
        {
            trial = self.sharpened(bumped, trial)?;
        }
        Ok(self.judged(BumpedRun { bump, trial }))
    }

    /// The verdict falls only if the figures say so beyond their error.
    fn judged(&self, point: BumpedRun) -> (BumpedRun, FlipTest) {
        let flip_test = match (self.holds(&point), point.trial.overturns(self.verdict, 1.0)) {
            (true, _) => FlipTest::Holds,
            (false, false) => FlipTest::TooClose,
            (false, true) => FlipTest::Falls,
        };
        (point, flip_test)
    }

    /// Where the two best strategies cost the same, whatever the verdict is there.
    fn pair_crossing(&self, factor: &dyn Bump, low: &BumpedRun, high: &BumpedRun) -> Result<f64> {
        let (low, high) = (self.gap(&low.trial), self.gap(&high.trial));
        let offset = self.gap(&self.whole) - self.gap(&self.pilot.base);
        let gap_at = |bump: f64| {
            Ok(gap(&factor.bumped(self.plan, bump)?, None, (self.rival, self.leader), self.pilot.paths)?
                + offset)
        };
        root_between((-1.0, low), (1.0, high), (high - low).abs() / 200.0, MOST_PAIR_RUNS, gap_at)
    }

    fn name(&self, strategy: usize) -> String {
        self.plan.strategies[strategy].name.clone()
    }

    fn setting(&self, factor: &dyn Bump, point: &BumpedRun) -> BumpedValue {
        let ((value, scale), trial) = (factor.value(self.plan, point.bump), &point.trial);
        let best = if self.holds(point) { self.verdict } else { trial.cheapest(None) };
        BumpedValue {
            value,
            label: scale.show(value),
            gap: self.gap(trial),
            lead: trial.cheapest(Some(self.leader)).map(|next| trial.entrants[next].gap.value),
            best: best.map(|best| self.name(best)),
        }
    }

    fn flip(&self, factor: &dyn Bump, side: Side, bump: f64, before: &Trial, after: &Trial) -> Flip {
        let ((value, scale), best) = (factor.value(self.plan, bump), after.cheapest(None));
        let fallen = self.verdict.map(|verdict| &after.entrants[verdict]).filter(|old| !old.is_eligible());
        let risen = best.map(|best| &before.entrants[best]).filter(|new| !new.is_eligible());
        let (cause, check) = match (fallen, risen) {
            (Some(old), _) => (Cause::RuledOut, old.failed_check()),
            (None, Some(new)) => (Cause::RuledIn, new.failed_check()),
            (None, None) => (Cause::Cheaper, None),
        };
        Flip {
            side,
            value,
            label: scale.show(value),
            until: None,
            bracket: None,
            best: best.map(|best| self.name(best)),
            cause,
            check: check.map(|check| self.plan.checks[check].name.clone()),
        }
    }
}

fn play(plan: &Plan, paths: usize, leader: usize) -> Result<Trial> {
    let outcomes = Engine::new(plan).run(paths)?;
    Ok(Trial::of(plan, &outcomes, &checks::evaluate(plan, &outcomes, None)?, leader))
}
