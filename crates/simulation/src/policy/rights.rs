//! Exit and swap rights. One is used when the rest of the term, as far as it can be foreseen, is cheaper with the change
//! by more than the fee and the strategy's margin, and no later month would be better.

use gpuhedge_base::math::{Hours, Lanes, Mask, Money, Reused};
use gpuhedge_scenario::{
    index::{Id, Month},
    instrument::{Amendment, Right},
    plan::{Plan, Strategy},
};

use super::{Buyer, screen::Screen};
use crate::{
    contract::{Contract, Pool, pools_at},
    foresight::{Past, Stretch},
    sample::Period,
};

/// A gain below this share of the remaining value is rounding, and no reason to act or to prefer a later option.
const NOTICEABLE: f64 = 1e-9;
/// Rights that are weighed roughly are weighed only this often.
const ROUGH_MONTHS: usize = 3;

#[derive(Default)]
pub(super) struct Rights {
    pools: Reused<Pool>,
    /// What the right in hand gains in an hour of each stretch, apart from the contract's own bills.
    gains: Vec<Lanes>,
    screen: Screen,
}

impl Rights {
    /// Goes through the contracts in order of signing. Each sees what was decided for those before it.
    pub fn exercise(&mut self, buyer: &mut Buyer) {
        let Buyer { plan, strategy, past, planned, balances, .. } = *buyer;
        let Buyer { book, placer, valuation, .. } = buyer;
        let (now, prices) = (plan.calendar.start_of(past.month), past.seen.prices);
        if strategy.weighs_rights_roughly && !past.month.position().is_multiple_of(ROUGH_MONTHS) {
            return;
        }
        self.screen.begin(past.month);
        let mut open: Vec<_> =
            book.contracts().iter().map(|contract| open_rights(plan, strategy, past, contract)).collect();
        let mut last = Lanes::from(now);
        for (contract, rights) in book.contracts().iter().zip(&open) {
            rights.iter().for_each(|(_, paths)| last = paths.pick(last.max(contract.end()), last));
        }
        if !last.gt(now).any() {
            return;
        }
        placer.quote(plan, &past.seen, strategy.spot, &mut valuation.rentals);
        let mut cuts = balances.dates(plan, book.contracts().iter().chain(planned), now);
        for contract in book.contracts().iter().chain(planned) {
            cuts.extend(
                [contract.start(), contract.end()].map(|date| contract.is_held().pick(date, f64::INFINITY)),
            );
        }
        let mut outlook = past.forecast(plan).project(plan, past.month, (now, last), cuts);
        placer.is_rough = strategy.weighs_rights_roughly;
        if strategy.weighs_rights_roughly && !valuation.is_itemized {
            self.screen.close_hopeless(
                (plan, strategy, past),
                (book, planned),
                &mut outlook,
                (placer, &valuation.rentals),
                &mut open,
            );
        }
        for (index, rights) in open.into_iter().enumerate() {
            let (contract, mut best, mut chosen) =
                (&book.contracts()[index], Lanes::ZERO, Vec::<(Right, Mask)>::new());
            let Money(remaining) =
                contract.money(|schedule| schedule.billed(now, Hours::NEVER, &plan.calendar));
            for (right, paths) in rights {
                let (swapped, bills_saved) = match right.amendment {
                    Amendment::Cancel => (None, present_bills(plan, past.month, contract)),
                    Amendment::Swap(gpu) => (Some(contract.swapped_to(gpu, &prices[gpu])), Lanes::ZERO),
                };
                let mut gain = bills_saved - remaining * right.fee;
                self.gains.clear();
                self.gains.resize(outlook.len(), Lanes::ZERO);
                for (at, stretch) in outlook.iter_mut().enumerate() {
                    let hours = stretch.hours.when(paths & stretch.from.lt(contract.end()));
                    if hours.gt(0.0).any() {
                        let held = || book.contracts().iter().chain(planned);
                        let case = (plan, &Period { load: &stretch.load, ..past.seen });
                        if valuation.is_itemized {
                            balances.project(
                                (plan, past),
                                held(),
                                (stretch.from, &stretch.load),
                                &mut valuation.balances,
                            );
                        }
                        let before = stretch.cost.unwrap_or_else(|| {
                            pools_at(held(), stretch.from, &mut self.pools);
                            valuation.hourly_cost(case, &self.pools, Mask::ALL, placer)
                        });
                        let others =
                            held().enumerate().filter(|(at, _)| *at != index).map(|(_, other)| other);
                        pools_at(others.chain(&swapped), stretch.from, &mut self.pools);
                        let after = valuation.hourly_cost(case, &self.pools, hours.gt(0.0), placer);
                        self.gains[at] = (before - after).when(hours.gt(0.0));
                        (stretch.cost, gain) = (Some(before), gain + self.gains[at] * hours);
                    }
                }
                self.screen.learn((index, contract), paths, gain, remaining);
                let least = best.max(remaining * strategy.margin(contract.offer, right.amendment));
                let mut better = paths & gain.gt(least + remaining * NOTICEABLE);
                if better.any() {
                    let waiting = self.gain_from_waiting(plan, past.month, &outlook, contract, right);
                    better = better & waiting.le(remaining * NOTICEABLE);
                }
                best = better.pick(gain, best);
                chosen.iter_mut().for_each(|(_, paths)| *paths = *paths & !better);
                chosen.push((right, better));
            }
            for (Right { amendment, fee, .. }, paths) in chosen.into_iter().filter(|(_, paths)| paths.any()) {
                outlook.iter_mut().for_each(|stretch| stretch.cost = None);
                match amendment {
                    Amendment::Cancel => book.cancel(plan, index, paths, fee, past.month),
                    Amendment::Swap(gpu) => {
                        let swapped = book.contracts()[index].swapped_to(gpu, &prices[gpu]);
                        book.swap(plan, index, swapped, paths, fee, past.month);
                    }
                }
            }
        }
        placer.is_rough = false;
    }

    /// The most that using a right in a later month adds: a smaller fee, less what it would have gained until then.
    fn gain_from_waiting(
        &self,
        plan: &Plan,
        now: Month,
        outlook: &[Stretch],
        contract: &Contract,
        Right { amendment, fee, .. }: Right,
    ) -> Lanes {
        let calendar = &plan.calendar;
        let worth = |month: Month| plan.discount[month] / plan.discount[now];
        let fee_in = |month: Month| {
            let left =
                contract.money(|schedule| schedule.billed(calendar.start_of(month), Hours::NEVER, calendar));
            left.0 * (fee * worth(month))
        };
        let (mut month, mut forgone, mut most, fee_now) = (now, Lanes::ZERO, Lanes::ZERO, fee_in(now));
        while contract.end().gt(calendar.start_of(month + 1)).any() {
            for (stretch, &gain) in outlook.iter().zip(&self.gains) {
                forgone += gain * stretch.hours_in(plan, month) * worth(month);
            }
            if amendment == Amendment::Cancel {
                forgone += bills_in(plan, month, contract) * worth(month);
            }
            month = month + 1;
            most = most
                .max((fee_now - fee_in(month) - forgone).when(contract.end().gt(calendar.start_of(month))));
        }
        most
    }
}

fn bills_in(plan: &Plan, month: Month, contract: &Contract) -> Lanes {
    let calendar = &plan.calendar;
    contract
        .money(|schedule| schedule.billed(calendar.start_of(month), calendar.start_of(month + 1), calendar))
        .0
}

/// What a contract's remaining bills are worth in a month.
pub(super) fn present_bills(plan: &Plan, now: Month, contract: &Contract) -> Lanes {
    let last = plan.calendar.month_of(Hours(-(-contract.end()).lowest()));
    now.until(last + 1)
        .map(|month| bills_in(plan, month, contract) * (plan.discount[month] / plan.discount[now]))
        .sum()
}

/// The rights of a contract that can be used now, each with the paths on which it can.
fn open_rights(plan: &Plan, strategy: &Strategy, past: &Past, contract: &Contract) -> Vec<(Right, Mask)> {
    let now = plan.calendar.start_of(past.month);
    let open = |(at, &right): (usize, &Right)| match right.amendment {
        _ if strategy.margin(contract.offer, right.amendment).is_infinite() => (right, Mask::NONE),
        Amendment::Cancel => (right, contract.may_use(at, now)),
        Amendment::Swap(_) if contract.is_swapped => (right, Mask::NONE),
        Amendment::Swap(gpu) => (right, contract.may_use(at, now) & past.seen.prices[gpu].exists),
    };
    plan.offers[contract.offer]
        .rights()
        .iter()
        .enumerate()
        .map(open)
        .filter(|(_, paths)| paths.any())
        .collect()
}
