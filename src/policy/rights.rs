//! Exit and swap rights. One is used when last month's work, placed again with the change and at today's
//! prices, saves more over the rest of the term than the fee.

use super::Past;
use crate::{
    contract::{Book, Contract, Pool},
    math::{Lanes, Mask},
    placement::{Placer, Rentals},
    plan::{Plan, Right},
};

/// A gain below this share of the remaining value is rounding, and no reason to act or to prefer a later option.
const NOTICEABLE: f64 = 1e-9;

#[derive(Default)]
pub(super) struct Trials {
    rentals: Rentals,
    pools: Vec<Pool>,
    /// The GPU that a change swaps to, or none for an exit, with its fee and the paths on which it is best.
    changes: Vec<(Option<usize>, f64, Mask)>,
}

impl Trials {
    /// Goes through the contracts in order of signing. Each sees what was decided for those before it.
    pub fn exercise(&mut self, plan: &Plan, past: &Past, book: &mut Book, placer: &mut Placer, spot: bool) {
        let (calendar, prices) = (&plan.calendar, past.seen.prices);
        let now = Lanes::from(calendar.start_of(past.month));
        let (mut is_quoted, mut known_cost) = (false, None);
        for index in 0..book.contracts().len() {
            let contract = &book.contracts()[index];
            let offer = &plan.offers[contract.offer];
            let open = |right: Right| {
                contract.is_live(now) & contract.size.gt(0.0) & contract.right_opens(right, calendar).le(now)
            };
            let swaps = offer.swap.iter().filter(|_| !contract.is_swapped);
            let swaps = swaps.flat_map(|(right, gpus)| {
                gpus.iter().map(|&gpu| (Some(gpu), *right, open(*right) & prices[gpu].exists))
            });
            let options = offer.exit.map(|right| (None, right, open(right))).into_iter().chain(swaps);

            let (remaining, hours) = (contract.value_from(now, calendar), contract.end - now);
            let mut best = Lanes::ZERO;
            self.changes.clear();
            for (gpu, right, open) in options.filter(|(_, _, open)| open.any()) {
                if !std::mem::replace(&mut is_quoted, true) {
                    placer.quote(plan, &past.seen, spot, &mut self.rentals);
                }
                let before =
                    *known_cost.get_or_insert_with(|| self.hourly_cost(plan, past, book, None, placer));
                let swapped = gpu.map(|gpu| contract.swapped_to(gpu, &prices[gpu]));
                let after = self.hourly_cost(plan, past, book, Some((index, swapped.as_ref())), placer);
                let (fee, bills_saved) =
                    (remaining * right.fee, if gpu.is_none() { remaining } else { Lanes::ZERO });
                let gain = (before - after) * hours + bills_saved - fee;
                let better = open & gain.gt(best + remaining * NOTICEABLE);
                best = better.pick(gain, best);
                self.changes.iter_mut().for_each(|(_, _, paths)| *paths = *paths & !better);
                self.changes.push((gpu, right.fee, better));
            }
            for &(gpu, fee, paths) in self.changes.iter().filter(|(_, _, paths)| paths.any()) {
                known_cost = None;
                match gpu {
                    Some(gpu) => book.swap(
                        plan,
                        index,
                        book.contracts()[index].swapped_to(gpu, &prices[gpu]),
                        paths,
                        fee,
                        past.month,
                    ),
                    None => book.cancel(plan, index, paths, fee, past.month),
                }
            }
        }
    }

    fn hourly_cost(
        &mut self,
        plan: &Plan,
        past: &Past,
        book: &Book,
        change: Option<(usize, Option<&Contract>)>,
        placer: &mut Placer,
    ) -> Lanes {
        book.pools_with(plan, plan.calendar.start_of(past.month).into(), change, &mut self.pools);
        let (mut cost, pools) = (Lanes::ZERO, &self.pools);
        placer.place(
            plan,
            &past.seen,
            &self.pools,
            &self.rentals,
            #[inline(always)]
            |share, allocation, rentals| {
                cost += allocation.marginal_cost(pools, rentals) * share.unwrap_or(Lanes::ONE);
            },
        );
        cost
    }
}
