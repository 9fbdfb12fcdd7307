//! Plays the months of a plan whose rent must be told apart by source.

use gpuhedge_base::math::{Lanes, vectorized};
use gpuhedge_scenario::index::Month;

use super::simulator::StrategyRun;
use crate::{
    balance::{Balances, Pacer},
    contract::Book,
    foresight::Past,
    ledger::Ledger,
    placement::{PlacedWork, Placer, Sourcing},
    sample::PeriodLoads,
};

#[derive(Default)]
pub(super) struct Itemizer {
    sourcing: Sourcing,
    pacer: Pacer,
    loads: PeriodLoads,
    seen: PeriodLoads,
    usage: PlacedWork,
}

impl Itemizer {
    /// Each path is cut at its own dates, and one with fewer cuts than the others gets periods of no length.
    pub fn play_month(
        &mut self,
        StrategyRun { accounting, paths, market }: StrategyRun,
        month: Month,
        (book, balances, placer): (&mut Book, &mut Balances, &mut Placer),
        ledger: &mut Ledger,
    ) {
        let (Self { sourcing, pacer, loads, seen, usage }, plan, listed) =
            (self, accounting.plan, &market[month]);
        let (mut now, end) = (Lanes::from(plan.calendar.start_of(month)), plan.calendar.end_of(month));
        balances.follow(plan, book, month);
        let past = Past::at(plan, paths, month, seen);
        while now.lt(end).any() {
            let mut latest = balances.next_cut(plan, book, now).min(end);
            if paths.months[month].is_cut {
                latest = latest.min(paths.next_cut(plan, now));
            }
            let next = book.view(plan, month, now, latest);
            let is_whole =
                !paths.months[month].is_cut && !(next - now).lt(plan.calendar.hours_in(month)).any();
            let period =
                if is_whole { paths.whole(month) } else { paths.part(plan, month, (now, next), loads) };
            let (hours, case) = (next - now, (plan, &period));
            balances.open(plan, book, (&past, period.load), (now, next));
            sourcing.place(
                placer,
                case,
                (&book.pools, listed),
                &balances.factors,
                |share, allocation, rentals| {
                    usage.set(plan, month, share * hours, &book.pools, allocation);
                    ledger.post(accounting, book, usage, move |_| rentals);
                },
            );
            pacer.keep_pace(balances, placer, (case, &book.pools, listed), hours, &mut sourcing.leases);
            let settlement = balances.settle(plan, book, &sourcing.leases, (now, next));
            vectorized! { ledger.post_leases(accounting, (month, hours), (&sourcing.leases, listed.each()), (balances, &settlement)) }
            now = next;
        }
    }
}
