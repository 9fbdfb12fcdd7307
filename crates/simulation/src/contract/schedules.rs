//! A contract's schedule on each path. Paths share one unless delivery or a replacement is late on some.

use std::rc::Rc;

use gpuhedge_base::math::{Hours, LANES, Lanes};
use gpuhedge_scenario::{
    calendar::Hour,
    index::{By, Id, Month, OfferId},
    instrument::{Schedule, Signing},
    plan::Plan,
};

#[derive(Debug, Clone)]
pub(super) enum Schedules {
    Shared(Rc<Schedule>),
    ByPath(Box<ByPath>),
}

#[derive(Debug, Clone)]
pub(super) struct ByPath {
    each: [Rc<Schedule>; LANES],
    start: Lanes,
    end: Lanes,
}

/// The schedules that have been worked out, by month of signing and in order of lateness. Every block of paths signs
/// much the same terms.
#[derive(Debug, Clone, Default)]
pub(super) struct Cache(By<Month, Vec<(ScheduleKey, Rc<Schedule>)>>);

type ScheduleKey = (OfferId, Signing);

impl Cache {
    #[inline(always)]
    pub fn schedules(
        &mut self,
        plan: &Plan,
        offer: OfferId,
        month: Month,
        term: (Hour, Hour),
        late: &Lanes,
    ) -> Schedules {
        let mut on = |lane: usize| {
            self.schedule(
                plan,
                offer,
                Signing { month, term, late: Hours(late[lane]), sold_by: plan.sells_at },
            )
        };
        if late.is_even() { Schedules::Shared(on(0)) } else { Schedules::by_path(on) }
    }

    fn schedule(&mut self, plan: &Plan, offer: OfferId, signing: Signing) -> Rc<Schedule> {
        if self.0.len() <= signing.month.position() {
            self.0.resize(signing.month.position() + 1, Vec::new());
        }
        let known = &mut self.0[signing.month];
        let first = known.partition_point(|((_, other), _)| other.late < signing.late);
        if let Some((_, schedule)) = known[first..].iter().find(|(key, _)| *key == (offer, signing)) {
            return schedule.clone();
        }
        let schedule = Rc::new(plan.offers[offer].schedule(signing, &plan.calendar));
        known.insert(first, ((offer, signing), schedule.clone()));
        schedule
    }
}

impl Schedules {
    fn by_path(on: impl FnMut(usize) -> Rc<Schedule>) -> Self {
        let each: [_; LANES] = std::array::from_fn(on);
        let (start, end) =
            (Lanes::from_fn(|lane| each[lane].start.0), Lanes::from_fn(|lane| each[lane].end.0));
        Self::ByPath(Box::new(ByPath { each, start, end }))
    }

    #[inline(always)]
    pub fn on(&self, lane: usize) -> &Rc<Schedule> {
        match self {
            Self::Shared(schedule) => schedule,
            Self::ByPath(paths) => &paths.each[lane],
        }
    }

    /// Its start and end, where every path has the same.
    #[inline(always)]
    pub fn dates(&self) -> Option<(Hour, Hour)> {
        self.shared().map(|schedule| (schedule.start, schedule.end))
    }

    #[inline(always)]
    pub fn start(&self) -> Lanes {
        match self {
            Self::Shared(schedule) => schedule.start.into(),
            Self::ByPath(paths) => paths.start,
        }
    }

    #[inline(always)]
    pub fn end(&self) -> Lanes {
        match self {
            Self::Shared(schedule) => schedule.end.into(),
            Self::ByPath(paths) => paths.end,
        }
    }

    /// The schedule of every path, if they share one.
    #[inline(always)]
    pub fn shared(&self) -> Option<&Schedule> {
        match self {
            Self::Shared(schedule) => Some(schedule),
            Self::ByPath(_) => None,
        }
    }

    /// Ends it early on the paths where `end` is sooner.
    pub fn cut_short(&mut self, end: Lanes) {
        let cut = |lane: usize| {
            let old = self.on(lane);
            let mut new = old.clone();
            if Hours(end[lane]) < old.end {
                Rc::make_mut(&mut new).end = Hours(end[lane]);
            }
            new
        };
        if end.lt(self.end()).any() {
            *self = if self.dates().is_some() && end.is_even() {
                Self::Shared(cut(0))
            } else {
                Self::by_path(cut)
            };
        }
    }
}
