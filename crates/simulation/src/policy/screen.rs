//! Rules out the exits that cannot pay, without placing the work again for each.
//!
//! A contract saves at least its size × what the last unit of its pool saves. That unit saves least when every contract
//! is held at once and the load is at its lowest, so one such placement bounds every exit over the rest of its term.
//! Where a full trial then finds that bound too high, it is lowered by as much for up to a year.

use gpuhedge_base::math::{Hours, Lanes, Mask, Reused};
use gpuhedge_scenario::{
    index::{By, Id, Month, StreamId},
    instrument::{Amendment, Right},
    plan::{Plan, Strategy},
};

use super::rights::present_bills;
use crate::{
    contract::{Book, Contract, Pool, Supply, pools_holding},
    foresight::{Past, Stretch},
    placement::{Placer, Rentals},
    sample::Period,
};

/// For each contract, its rights that can be used now, each with the paths on which it can.
pub(super) type OpenRights = [Vec<(Right, Mask)>];

#[derive(Default)]
pub(super) struct Screen {
    pools: Reused<Pool>,
    /// For each contract, the least that it saves in an hour.
    savings: Vec<Lanes>,
    /// For each contract, the most that its exit could gain this month. Empty if it was not screened.
    bounds: Vec<Lanes>,
    /// By how much the bound was too high at a contract's last trial, as a share of the bills that were left.
    excesses: Vec<(ContractKey, Lanes)>,
}

/// A contract's line, and the month of its signing.
type ContractKey = (usize, Month);

const MEMORY_MONTHS: usize = 12;

fn key(contract: &Contract) -> ContractKey {
    (contract.line, contract.signing().month)
}

impl Screen {
    pub fn begin(&mut self, month: Month) {
        self.bounds.clear();
        if month.position().is_multiple_of(MEMORY_MONTHS) {
            self.excesses.clear();
        }
    }

    /// Takes in what a full trial of a contract's exit would gain on some paths.
    pub fn learn(
        &mut self,
        (index, contract): (usize, &Contract),
        paths: Mask,
        gain: Lanes,
        remaining: Lanes,
    ) {
        let Some(&bound) = self.bounds.get(index) else { return };
        let excess = paths.pick((bound - gain).max(0.0).over_or_zero(remaining), self.excess(contract));
        self.excesses.retain(|known| known.0 != key(contract));
        self.excesses.push((key(contract), excess));
    }

    fn excess(&self, contract: &Contract) -> Lanes {
        self.excesses.iter().find(|known| known.0 == key(contract)).map_or(Lanes::ZERO, |known| known.1)
    }

    /// Closes each exit on the paths where it cannot gain its margin. The stretches lose their load where none is left.
    pub fn close_hopeless(
        &mut self,
        (plan, strategy, past): (&Plan, &Strategy, &Past),
        (book, planned): (&Book, &[Contract]),
        outlook: &mut [Stretch],
        (placer, rentals): (&mut Placer, &Rentals),
        open: &mut OpenRights,
    ) {
        let (held, now) = (book.contracts(), plan.calendar.start_of(past.month));
        let all = || held.iter().chain(planned);
        // A swap adds capacity, and what pays for rent is not placed at the price that it saves.
        let has_swaps = open.iter().flatten().any(|(right, _)| right.amendment != Amendment::Cancel);
        if has_swaps || all().any(|contract| !matches!(contract.supply, Supply::Firm(_))) {
            return;
        }
        let lowest = |stream: StreamId| {
            let loads =
                outlook.iter().map(|stretch| stretch.hours.gt(0.0).pick(stretch.load[stream], f64::INFINITY));
            loads.fold(Lanes::INFINITY, Lanes::min).when(still_open(open))
        };
        let load: By<StreamId, _> = plan.streams.ids().map(lowest).collect();
        pools_holding(all(), |contract| contract.end().gt(now), &mut self.pools);
        placer.place(plan, &Period { load: &load, ..past.seen }, &self.pools, rentals, |_, allocation, _| {
            let saved = |contract: &Contract| {
                let filled = self.pools.iter().position(|pool| pool.is_home_of(contract));
                filled.map_or(Lanes::ZERO, |pool| contract.capacity * allocation.pools[pool].scarcity)
            };
            self.savings = held.iter().map(saved).collect();
        });
        self.bounds.resize(held.len(), Lanes::ZERO);
        for (index, (contract, rights)) in held.iter().zip(open.iter_mut()).enumerate() {
            let saved = self.savings[index];
            for (right, paths) in rights.iter_mut() {
                let remaining =
                    contract.money(|schedule| schedule.billed(now, Hours::NEVER, &plan.calendar)).0;
                let loss = |stretch: &Stretch| {
                    saved.when(contract.is_live(stretch.from))
                        * stretch.hours.when(stretch.from.lt(contract.end()))
                };
                self.bounds[index] = present_bills(plan, past.month, contract)
                    - outlook.iter().map(loss).sum::<Lanes>()
                    - remaining * right.fee;
                let least = self.excess(contract) + strategy.margin(contract.offer, right.amendment);
                *paths = *paths & self.bounds[index].gt(remaining * least);
            }
            rights.retain(|(_, paths)| paths.any());
        }
        let paths = still_open(open);
        outlook.iter_mut().flat_map(|stretch| &mut stretch.load).for_each(|load| *load = load.when(paths));
    }
}

fn still_open(open: &OpenRights) -> Mask {
    open.iter().flatten().fold(Mask::NONE, |any, (_, paths)| any | *paths)
}
