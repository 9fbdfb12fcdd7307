//! Plays every strategy through one block of paths.

use std::ops::Range;

use super::{
    Engine,
    account::{Account, Entry},
    block::Block,
    demand::Demand,
    steady,
    totals::Expiry,
};
use crate::{
    contract::Book,
    error::Result,
    math::{Lanes, Mask, vectorized},
    placement::{Placer, Rentals},
    plan::Plan,
    policy::{Past, Policy},
    sample::{Paths, Period, PeriodLoads, Sampler},
};

pub(super) struct Player<'a> {
    plan: &'a Plan,
    sampler: Sampler<'a>,
    policies: Vec<Policy<'a>>,
    accounts: Vec<Account>,
    /// Each strategy's, as the horizon ends.
    books: Vec<Book>,
    demand: Demand,
    /// Without spot, and with it. The first is empty if every strategy uses spot.
    markets: [Market; 2],
    desk: Desk,
    /// For each strategy, whether its steady months are played as runs.
    in_runs: Vec<bool>,
    is_certain: bool,
    /// How many paths the last block had.
    played: usize,
}

/// What renting costs in each month.
struct Market {
    rentals: Vec<Rentals>,
    /// Empty unless some strategy is played in runs.
    uncovered: Vec<steady::Uncovered>,
}

/// What a strategy works with while it is played. Strategies take turns, so it stays in the nearest cache.
struct Desk {
    book: Book,
    placer: Placer,
    loads: PeriodLoads,
    runs: steady::Runs,
}

impl<'a> Player<'a> {
    pub fn new(Engine { plan, record, monthly_detail, reference_only, .. }: Engine<'a>) -> Self {
        let strategies = || plan.strategies.iter();
        let in_runs: Vec<_> = strategies()
            .map(|strategy| {
                !monthly_detail && !reference_only && record.is_none() && steady::suits(plan, strategy)
            })
            .collect();
        let market = |spot: bool| {
            let months = if spot || strategies().any(|strategy| !strategy.spot) { plan.months() } else { 0 };
            Market {
                rentals: (0..months).map(|_| Rentals::default()).collect(),
                uncovered: vec![
                    steady::Uncovered::default();
                    if in_runs.contains(&true) { months } else { 0 }
                ],
            }
        };
        Self {
            plan,
            sampler: Sampler::new(plan, record),
            policies: strategies().map(|strategy| Policy::new(plan, strategy)).collect(),
            accounts: strategies()
                .map(|strategy| Account::new(plan, strategy.lines(plan).len(), monthly_detail))
                .collect(),
            books: vec![Book::default(); plan.strategies.len()],
            demand: Demand::new(plan),
            markets: [false, true].map(market),
            desk: Desk {
                book: Book::default(),
                placer: Placer::new(reference_only),
                runs: steady::Runs::default(),
                loads: PeriodLoads::default(),
            },
            in_runs,
            is_certain: plan.is_certain(),
            played: 0,
        }
    }

    pub fn play(&mut self, numbers: Range<usize>, chunk: &Range<usize>) -> Result<Block<'_>> {
        if !(self.is_certain && self.played == numbers.len()) {
            self.sampler.sample(numbers.start)?;
            self.quote();
            let wanted = Mask::from_fn(|lane| lane < numbers.len());
            (0..self.plan.strategies.len()).for_each(|strategy| self.play_strategy(strategy, &wanted));
            self.played = numbers.len();
        }
        Ok(Block {
            numbers,
            chunk: chunk.clone(),
            paths: &self.sampler.paths,
            demand: &self.demand,
            accounts: &self.accounts,
            books: &self.books,
        })
    }

    /// Prices each month's overflow and values its work, once for all strategies.
    fn quote(&mut self) {
        let (plan, paths, placer) = (self.plan, &self.sampler.paths, &mut self.desk.placer);
        vectorized! {
            for (spot, market) in [false, true].into_iter().zip(&mut self.markets) {
                for (month, rentals) in market.rentals.iter_mut().enumerate() {
                    let work = &paths.months[month].work;
                    placer.quote(plan, &paths.whole(month), spot, rentals);
                    if let Some(uncovered) = market.uncovered.get_mut(month) {
                        uncovered.set(work[0].volume, &rentals.each()[0]);
                    }
                    if spot {
                        self.demand.add_month(plan, month, work, rentals.each());
                    }
                }
            }
        }
        self.demand.share_out();
    }

    fn play_strategy(&mut self, strategy: usize, wanted: &Mask) {
        let Self { plan, sampler: Sampler { paths, .. }, demand, desk, .. } = self;
        let (plan, policy, account) = (*plan, &mut self.policies[strategy], &mut self.accounts[strategy]);
        let (market, calendar) = (&self.markets[usize::from(plan.strategies[strategy].spot)], &plan.calendar);
        desk.book.reset(account.totals.lines.len());
        vectorized! {
            account.reset(plan);
            let mut month = 0;
            while let Some(rentals) = market.rentals.get(month) {
                let (entry, start, end) = (Entry { plan, demand, wanted, month }, calendar.start_of(month), calendar.end_of(month));
                note_expiries(&mut desk.book, account, entry, start);
                if policy.acts_in(month) {
                    desk.decide(entry, paths, policy);
                    account.note_decisions(entry, &mut desk.book);
                }
                if let Some(detail) = account.months.get_mut(month) {
                    detail.owed = desk.book.exposure(plan, month).0;
                }
                let is_steady = |book: &Book, month: usize| book.is_steady_until(calendar.end_of(month)) && !paths.months[month].is_cut;
                if self.in_runs[strategy] && !desk.book.is_steady_until(end) {
                    desk.book.view(plan, month, start.into(), end.into());
                }
                if self.in_runs[strategy] && is_steady(&desk.book, month) {
                    let last = plan.months().min((month + 1).next_multiple_of(12));
                    let until = (month + 1..last).find(|&next| policy.acts_in(next) || !is_steady(&desk.book, next)).unwrap_or(last);
                    desk.runs.play((entry, until), paths, (&market.uncovered, &market.rentals), &desk.book, account);
                    month = until;
                    continue;
                }
                if is_steady(&desk.book, month) {
                    place(&mut desk.placer, &desk.book, account, entry, &paths.whole(month), &(end - start).into(), rentals);
                } else {
                    desk.play_periods(entry, paths, account, rentals);
                }
                account.close_month(month);
                month += 1;
            }
            let entry = Entry { plan, demand, wanted, month: plan.months() };
            desk.runs.settle(entry, paths, account);
            note_expiries(&mut desk.book, account, entry, calendar.end());
            account.close_path(desk.book.owed_after(plan), *wanted);
        }
        std::mem::swap(&mut desk.book, &mut self.books[strategy]);
    }
}

impl Desk {
    fn decide(&mut self, Entry { plan, month, .. }: Entry, paths: &Paths, policy: &mut Policy) {
        // Work that ended during last month is no reason to buy, so decisions see its last hour's workloads.
        let (today, last) = (&paths.months[month], month.saturating_sub(1));
        let seen = match paths.months[last].is_cut {
            true => paths.live_at(
                plan,
                last,
                (plan.calendar.start_of(month) - 0.5).max(0.0).into(),
                &mut self.loads,
            ),
            false => paths.whole(last),
        };
        let past = Past { month, seen: Period { prices: &today.prices, ..seen }, failed: &today.failed };
        policy.decide(&past, &mut self.book, &mut self.placer);
    }

    /// Plays a month in which something may start or end. Each path is cut at its own dates, and one with
    /// fewer cuts than the others gets periods of no length.
    fn play_periods(&mut self, entry: Entry, paths: &Paths, account: &mut Account, rentals: &Rentals) {
        let (Entry { plan, month, .. }, is_cut) = (entry, paths.months[entry.month].is_cut);
        let (start, end) = (plan.calendar.start_of(month), plan.calendar.end_of(month));
        vectorized! {
            let mut now = Lanes::from(start);
            while now.lt(end).any() {
                let latest = if is_cut { paths.next_cut(plan, now).min(end) } else { end.into() };
                let next = self.book.view(plan, month, now, latest);
                let is_whole = !is_cut && !(now.gt(start) | next.lt(end)).any();
                let period = if is_whole { paths.whole(month) } else { paths.part(plan, month, (now, next), &mut self.loads) };
                place(&mut self.placer, &self.book, account, entry, &period, &(next - now), rentals);
                now = next;
            }
        }
    }
}

#[inline(always)]
fn place(
    placer: &mut Placer,
    book: &Book,
    account: &mut Account,
    entry: Entry,
    period: &Period,
    hours: &Lanes,
    rentals: &Rentals,
) {
    placer.place(
        entry.plan,
        period,
        &book.pools,
        rentals,
        #[inline(always)]
        |share, allocation, rentals| match share {
            None => account.record(entry, hours, book, allocation, rentals),
            Some(share) => account.record(entry, &(share * *hours), book, allocation, rentals),
        },
    );
}

#[inline(always)]
fn note_expiries(book: &mut Book, account: &mut Account, entry: Entry, now: f64) {
    if let Some((expired, running)) = book.open(now) {
        let counted = expired.gt(0.0) & *entry.wanted;
        let sums = Expiry { expired: expired.when(counted).into(), running: running.when(counted).into() };
        account.expiries.push((entry.month, sums));
    }
}
