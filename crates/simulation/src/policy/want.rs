//! What a purchase wants, going by the load and the market alone. No contract changes that, so the strategies that go on
//! buying by `[later]` work it out once between them.

use gpuhedge_base::math::{Hours, Lanes, Reused, vectorized};
use gpuhedge_scenario::{
    calendar::Hour,
    index::{By, Id, Month, ResourceId},
    plan::{Ladder, Plan},
};

use super::{
    Buyer, WHOLE,
    need::Need,
    rung::{Candidate, Rung},
};
use crate::{
    placement::Rentals,
    sample::{Period, Price},
};

#[derive(Default)]
pub(super) struct Want {
    /// The purchases that it is known for, if any strategy's will do.
    shared_as: Option<Purchase>,
    /// The rungs to choose from, each with whether it is due to be signed now. Those that are due have this term.
    rungs: Vec<(Rung, bool)>,
    pub term: (Hour, Hour),
    /// Empty if none is due.
    pub candidates: Reused<Candidate>,
    pub need: Need,
    /// The share of the load that it counts on.
    pub cover: Lanes,
    /// The market over the term, if that is not the one that was seen.
    pub prices: By<ResourceId, Price>,
    pub has_own_prices: bool,
    pub rentals: Rentals,
}

/// What tells one month's purchases by `[later]` apart.
#[derive(Clone, Copy, PartialEq)]
struct Purchase {
    start: Hour,
    is_review: bool,
    uses_spot: bool,
}

/// Those of the month in hand.
#[derive(Default)]
pub struct Wants {
    all: Vec<Want>,
    known: usize,
}

impl Wants {
    #[inline(always)]
    pub fn forget(&mut self) {
        self.known = 0;
    }

    /// That of the purchase for one `start`.
    pub(super) fn of(
        &mut self,
        buyer: &mut Buyer,
        (ladder, start, is_review): (&Ladder, Hour, bool),
        rungs: impl Iterator<Item = (Rung, bool)>,
    ) -> &mut Want {
        let plan = buyer.plan;
        // Each strategy has its own ports, and so its own market.
        let is_shared =
            plan.later.as_ref().is_some_and(|later| std::ptr::eq(later, ladder)) && !plan.has_porting();
        let shared_as = is_shared.then_some(Purchase { start, is_review, uses_spot: buyer.strategy.spot });
        if let Some(at) = self.all[..self.known].iter().position(|want| want.shared_as == shared_as) {
            return &mut self.all[at];
        }
        self.all.resize_with(self.all.len().max(self.known + 1), Want::default);
        let want = &mut self.all[self.known];
        self.known += usize::from(is_shared);
        want.shared_as = shared_as;
        want.rungs.clear();
        want.rungs.extend(rungs);
        want.work_out(buyer, ladder);
        want
    }
}

impl Want {
    fn work_out(&mut self, buyer: &mut Buyer, ladder: &Ladder) {
        self.candidates.clear();
        let Some(&(Rung { term, .. }, _)) = self.rungs.iter().find(|(_, is_due)| *is_due) else { return };
        self.term = term;
        let Self { rungs, candidates, need, cover, prices, has_own_prices, rentals, .. } = self;
        let (plan, past, start) = (buyer.plan, buyer.past, term.0);
        vectorized! {
            *cover = past.seen.drawn[ladder.target] * ladder.caution.map_or(1.0, |caution| caution.cover);
            need.mean.clear();
            for stream in plan.streams.ids() {
                let load = match ladder.caution {
                    _ if !ladder.streams.has(stream) => Lanes::ZERO,
                    None => past.seen.load[stream],
                    Some(_) => {
                        let (from, until) = past.dates_of(plan, plan.streams[stream].workload);
                        past.level_before_season(plan, stream).when(from.le(start) & until.gt(start))
                    }
                };
                need.mean.push(load * *cover);
            }
            for (rung, is_due) in rungs.iter() {
                rung.offer_to(buyer, (&need.mean, ladder.caution.map_or(0.0, |caution| caution.margin)), *is_due, candidates);
            }
            if !candidates.iter().any(|candidate| candidate.is_due) {
                return candidates.clear();
            }
            let mut market = past.seen;
            *has_own_prices = past.is_passing() || plan.has_porting();
            if *has_own_prices {
                let months = ladder.caution.map(|_| (plan.calendar.in_months(start), plan.offers[rungs[0].0.offer].term.in_months()));
                past.market_over(plan, months, prices);
                market = Period { prices, ..market };
            }
            buyer.placer.quote_roughly(plan, &market, buyer.strategy.spot, rentals);
            need.size((plan, &market), rentals.each(), candidates, ladder.busy);
            match ladder.caution {
                Some(_) => allow_for_seasons(plan, (term, || soon(plan, ladder, past.month, candidates)), need),
                // A ladder buys only the offer that it took for each group.
                None => {
                    for candidate in candidates.iter_mut() {
                        candidate.is_open = candidate.need.gt(0.0);
                    }
                }
            }
        }
    }
}

/// The months from a rung's start until one that the next review signs could start.
pub(super) fn soon(plan: &Plan, ladder: &Ladder, now: Month, candidates: &[Candidate]) -> (Month, Month) {
    let review = Month::at((now.position() + 1).next_multiple_of(ladder.every));
    let due = || candidates.iter().filter(|candidate| candidate.is_due).map(|candidate| &candidate.rung);
    let (start, end) = due().next().map(|rung| rung.term).unwrap_or_default();
    let next = due().filter_map(|rung| rung.start_if_signed(plan, review)).fold(end, Hours::min);
    let first = plan.calendar.month_of(start);
    (first, plan.calendar.month_of(next).max(first + 1))
}

/// Covers the season that the term reaches in the same share of its months, and no more than is wanted soon.
fn allow_for_seasons(
    plan: &Plan,
    ((start, end), soon): ((Hour, Hour), impl Fn() -> (Month, Month)),
    need: &mut Need,
) {
    for stream in plan.streams.ids().filter(|&stream| plan.workload_of(stream).has_seasons()) {
        let soon = soon();
        let season = |month: Month| plan.workload_of(stream).season[month.position() % 12];
        let last = plan.calendar.month_of(end - Hours(0.5));
        let mut months: Vec<_> = plan.calendar.month_of(start).until(last + 1).map(season).collect();
        months.sort_by(|a, b| b.total_cmp(a));
        let reached = |busy: f64| {
            months[((busy * months.len() as f64 - WHOLE).ceil() as usize).clamp(1, months.len()) - 1]
        };
        let factor = need.busy[stream].map(reached).min(soon.0.until(soon.1).map(season).fold(0.0, f64::max));
        (need.covered[stream], need.mean[stream]) =
            (need.covered[stream] * factor, need.mean[stream] * factor);
    }
}
