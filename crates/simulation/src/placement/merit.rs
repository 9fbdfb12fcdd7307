//! One workload's pools in merit order. It fills them from the cheapest for its work, and pools of one cost
//! are equally busy. Each path has its own order, so pairs are compared in place of a sort.

use gpuhedge_base::math::Lanes;

/// Costs that agree this closely are the same cost, rounded differently.
const SAME: f64 = 1e-12;

/// One pool. Amounts are multiples of the workload's mean load.
#[derive(Default, Clone)]
pub(super) struct Merit {
    pub cost: Lanes,
    pub offered: Lanes,
    /// What is offered at the same cost.
    tied: Lanes,
}

/// Adds up what is offered at each pool's cost, and what is `reached` at no more than that cost. Before it calls `busy`,
/// the caller replaces that by the load that it serves.
#[inline(always)]
pub(super) fn stack(pools: &mut [Merit], reached: &mut [Lanes]) {
    for (index, reached) in reached[..pools.len()].iter_mut().enumerate() {
        let Merit { cost, offered, .. } = pools[index];
        let (mut tied, mut through) = (offered, offered);
        for step in 1..pools.len() {
            let other = &pools[other(index, step)];
            let within = other.offered.when(other.cost.le(cost * (1.0 + SAME)));
            through += within;
            tied += within.when(other.cost.ge(cost * (1.0 - SAME)));
        }
        (pools[index].tied, *reached) = (tied, through);
    }
}

/// The share of what one pool offers that the workload takes.
#[inline(always)]
pub(super) fn busy(pools: &[Merit], served: &[Lanes], index: usize) -> Lanes {
    let (own, mut before) = (&pools[index], Lanes::ZERO);
    for step in 1..pools.len() {
        let (other, served) = (&pools[other(index, step)], served[other(index, step)]);
        before = before.max(served.when(other.cost.lt(own.cost * (1.0 - SAME))));
    }
    ((served[index] - before).max(0.0) / own.tied).when(own.offered.gt(0.0))
}

/// The pools but one, as `step` counts from 1.
#[inline(always)]
fn other(own: usize, step: usize) -> usize {
    step - usize::from(step <= own)
}
