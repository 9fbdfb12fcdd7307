//! When a ladder, or `[later]`, buys: at its reviews, and for `[later]` also in time to follow a contract that ends.

use std::ops::Range;

use gpuhedge_base::math::Hours;
use gpuhedge_scenario::{
    calendar::Hour,
    index::{By, Id, Month},
    plan::{Ladder, Plan},
};

use super::{
    Buyer, Wants,
    purchase::{Occasion, Sizer},
    rung::Rung,
};

pub(super) struct Calendar<'a> {
    ladder: &'a Ladder,
    first_line: usize,
    offers: Vec<Rung>,
    /// For each month, the rungs that its review can sign, and their starts from the soonest on.
    reviews: By<Month, (Vec<Rung>, Vec<Hour>)>,
    /// For each month, the starts that some offer can no longer be signed for after it.
    last_chances: By<Month, Vec<Range<Hour>>>,
    starts: Vec<Hour>,
    sizer: Sizer,
}

impl<'a> Calendar<'a> {
    pub fn new(plan: &Plan, ladder: &'a Ladder, first_line: usize) -> Self {
        let offers: Vec<_> =
            ladder.offers.iter().copied().enumerate().filter_map(|offer| Rung::of(plan, offer)).collect();
        let review = |month: Month| {
            let open = offers.iter().filter(|_| ladder.step_in(month).is_some());
            let mut rungs: Vec<_> =
                open.filter_map(|rung| rung.starting(plan, rung.start_if_signed(plan, month)?)).collect();
            // One that the next review could have just as soon must not keep this review from what comes sooner.
            let soonest = rungs.iter().map(|rung| rung.term.0).fold(Hours::NEVER, Hours::min);
            rungs.retain(|rung| {
                rung.term.0 == soonest
                    || rung.start_if_signed(plan, month + ladder.every) != Some(rung.term.0)
            });
            let mut starts: Vec<_> = rungs.iter().map(|rung| rung.term.0).collect();
            starts.sort_by(Hours::total_cmp);
            starts.dedup();
            (rungs, starts)
        };
        let last_chances = |month: Month| {
            let mut all: Vec<_> = offers.iter().filter_map(|rung| last_chance(plan, rung, month)).collect();
            all.dedup();
            all
        };
        Self {
            last_chances: plan.each_month().map(last_chances).collect(),
            ladder,
            first_line,
            reviews: plan.each_month().map(review).collect(),
            offers,
            starts: Vec::new(),
            sizer: Sizer::default(),
        }
    }

    pub fn acts_in(&self, month: Month) -> bool {
        !self.reviews[month].0.is_empty() || (self.ladder.follows_on && month > Month::TODAY)
    }

    pub fn buy(&mut self, buyer: &mut Buyer, wants: &mut Wants) {
        if let Some(step) = self.ladder.step_in(buyer.past.month) {
            self.review(buyer, wants, step);
        }
        if self.ladder.follows_on && buyer.past.month > Month::TODAY {
            self.follow_on(buyer, wants);
        }
    }

    fn review(&mut self, buyer: &mut Buyer, wants: &mut Wants, step: f64) {
        let (rungs, starts) = &self.reviews[buyer.past.month];
        for &start in starts {
            let want = wants.of(
                buyer,
                (self.ladder, start, true),
                rungs.iter().map(|rung| (*rung, rung.term.0 == start)),
            );
            self.sizer.buy(buyer, want, (self.ladder, self.first_line), Occasion::Review { step });
        }
    }

    /// An offer is due in the last month in which it can be signed for a contract's end. Waiting signs nothing today, so
    /// the month after also takes in what ends before anything can arrive.
    fn follow_on(&mut self, buyer: &mut Buyer, wants: &mut Wants) {
        let (plan, month) = (buyer.plan, buyer.past.month);
        let is_first = month == Month::at(1);
        let window = |rung: &Rung| last_chance(plan, rung, month);
        self.starts.clear();
        let windows = &self.last_chances[month];
        let too_late = windows.iter().map(|window| window.end).fold(Hours::ZERO, Hours::max);
        for end in buyer.book.ends(plan.calendar.start_of(month)).filter(|&end| end < too_late) {
            for window in windows {
                let start = if is_first { end.max(window.start) } else { end };
                let is_reviewed = start == window.start && !self.reviews[month].0.is_empty();
                if window.contains(&start) && !is_reviewed && !self.starts.contains(&start) {
                    self.starts.push(start);
                }
            }
        }
        self.starts.sort_by(Hours::total_cmp);
        for &start in &self.starts {
            let in_time = |rung: &Rung| {
                let (window, lead) = (window(rung)?, plan.offers[rung.offer].delivery.lead_months);
                let is_open_then =
                    rung.start_if_signed(plan, plan.calendar.month_of(start).before(lead)).is_some();
                (window.start <= start && is_open_then)
                    .then_some((rung.starting(plan, start)?, window.contains(&start)))
            };
            let want = wants.of(buyer, (self.ladder, start, false), self.offers.iter().filter_map(in_time));
            let ending_from = if is_first { Hours::ZERO } else { start };
            self.sizer.buy(buyer, want, (self.ladder, self.first_line), Occasion::FollowOn { ending_from });
        }
    }
}

/// The starts for which a month is the last in which a rung can be signed.
fn last_chance(plan: &Plan, rung: &Rung, month: Month) -> Option<Range<Hour>> {
    let next = plan.offers[rung.offer].delivery.earliest_start(month + 1, &plan.calendar);
    rung.start_if_signed(plan, month).map(|earliest| earliest..next)
}
