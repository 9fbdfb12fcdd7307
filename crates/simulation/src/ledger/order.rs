//! What today's order costs in a month, and the hours that it works. Only a ledger with monthly detail keeps this.

use gpuhedge_base::math::{Lanes, vectorized};
use gpuhedge_scenario::{
    index::{Id, ResourceId, StreamId},
    plan::Plan,
};

use super::Ledger;
use crate::{
    contract::{Book, Supply},
    placement::PlacedWork,
};

/// What one stream took from one kind of commitment: GPU-hours, or with no `gpu` their on-demand price.
#[derive(Debug, Clone)]
pub struct CommittedUse {
    pub stream: StreamId,
    pub gpu: Option<ResourceId>,
    pub all: Lanes,
    /// Contracts that share a pool share its busy hours, by their size.
    pub on_order: Lanes,
}

impl Ledger {
    #[inline(never)]
    pub(super) fn post_order(
        &mut self,
        plan: &Plan,
        book: &Book,
        usage: &PlacedWork,
        (hours, discount): (Lanes, f64),
    ) {
        if !book.runs_any_of_todays_order(plan) {
            return;
        }
        let detail = &mut self.months[usage.first];
        vectorized! {
            for (stream, work) in detail.committed_work.entries_mut() {
                *work += usage.work[stream.position()].committed;
            }
            for holding in book.holdings.iter() {
                let (share, mut ordered) = (book.ordered_today(plan, holding), Lanes::ZERO);
                let (pool, unit) = (&book.pools[holding.pool], &usage.pools[holding.pool]);
                if let Some(share) = share {
                    ordered = share.capacity * holding.capacity;
                    let hourly = holding.bill * discount + holding.prepaid.unwrap_or_default().1;
                    let in_use = unit.busy.0 * pool.use_rate - unit.sublet.unwrap_or_default();
                    detail.order_cost += share.bills * hourly * hours + ordered * in_use * discount;
                }
                let (gpu, scale) = match pool.supply {
                    Supply::Firm(gpu) => (Some(gpu), Lanes::ONE),
                    _ => (None, unit.list.over_or_zero(hours)),
                };
                for &(stream, taken) in &unit.users {
                    let (all, on_order) = (holding.capacity * taken * scale, ordered * taken * scale);
                    match detail.uses.iter_mut().find(|known| (known.stream, known.gpu) == (stream, gpu)) {
                        Some(known) => (known.all, known.on_order) = (known.all + all, known.on_order + on_order),
                        None => detail.uses.push(CommittedUse { stream, gpu, all, on_order }),
                    }
                }
            }
        }
    }
}
