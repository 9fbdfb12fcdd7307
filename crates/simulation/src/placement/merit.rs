//! One workload's pools in merit order. It fills them from the cheapest for its work, and pools of one cost
//! are equally busy. Each path has its own order, so pairs are compared in place of a sort.

use gpuhedge_base::math::Lanes;

/// Costs that agree this closely are the same cost, rounded differently.
const SAME: f64 = 1e-12;

/// For each pool, what is offered at no more than its cost. Amounts are multiples of the workload's mean load.
#[inline(always)]
pub(super) fn stack(cost: impl Fn(usize) -> Lanes, offered: impl Fn(usize) -> Lanes, reached: &mut [Lanes]) {
    for own in 0..reached.len() {
        // Every pool adds them in one order, so those of one cost reach the very same amount.
        let mut through = Lanes::NOTHING;
        for other in 0..reached.len() {
            through += if other == own {
                offered(own)
            } else {
                offered(other).when(cost(other).le(cost(own) * (1.0 + SAME)))
            };
        }
        reached[own] = through;
    }
}

/// The share of what one pool offers that the workload takes, given the load that is `served` at each amount.
#[inline(always)]
pub(super) fn busy(reached: &[Lanes], served: &[Lanes], own: usize) -> Lanes {
    let (mut offered, mut taken) = (reached[own], served[own]);
    for step in 1..reached.len() {
        let other = step - usize::from(step <= own);
        let is_cheaper = reached[other].lt(reached[own]);
        offered = (reached[own] - reached[other].when(is_cheaper)).min(offered);
        taken = (served[own] - served[other].when(is_cheaper)).min(taken);
    }
    // Where nothing is offered this is NaN, which `max` leaves out.
    (taken / offered).max(0.0)
}
