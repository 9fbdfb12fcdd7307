//! One sequence of claims that keeps every path's own order of merit.
//!
//! Only claims of one stream, or on one pool, need to wait for each other. So most claims are met on all paths at once, and
//! one is split only where paths disagree about its rivals.

use gpuhedge_base::math::{LANES, Mask, one_by_one, vectorized};

use super::claims::{Claim, NextClaim};

/// Paths are bits.
#[derive(Default)]
pub(super) struct Turns {
    /// For each claim, the paths on which it has yet to be met.
    waiting: Vec<u32>,
    /// For each claim, the rivals that go before it on some paths, with those paths.
    after: Vec<Vec<(usize, u32)>>,
    /// The claims that some path wants, each after how many rivals it comes in the mean.
    order: Vec<(u32, usize)>,
}

impl Turns {
    /// The claims are numbered from `first` on.
    pub fn find(&mut self, claims: &[Claim], first: usize, steps: &mut Vec<NextClaim>) {
        steps.clear();
        if claims.is_empty() {
            return;
        }
        let Self { waiting, after, order } = self;
        waiting.clear();
        after.resize_with(claims.len().max(after.len()), Vec::new);
        vectorized! { for lookups:
            for (index, claim) in claims.iter().enumerate() {
                waiting.push(claim.merit.gt(0.0).bits());
                after[index].clear();
                for (at, rival) in claims[..index].iter().enumerate() {
                    let both = waiting[index] & waiting[at];
                    if both != 0 && (rival.need == claim.need || rival.pool == claim.pool) {
                        let leads = rival.merit.ge(claim.merit).bits();
                        after[index].push((at, both & leads));
                        after[at].push((index, both & !leads));
                    }
                }
            }
            // Those with the fewest rivals ahead of them are tried first, so that few sweeps are needed.
            order.clear();
            for (index, (paths, rivals)) in waiting.iter().zip(&*after).enumerate().filter(|(_, (paths, _))| **paths != 0) {
                let ahead: u32 = rivals.iter().map(one_by_one).map(|(_, leads)| leads.count_ones()).sum();
                order.push((ahead * LANES as u32 / paths.count_ones(), index));
            }
            order.sort_unstable();
            while waiting.iter().any(|&paths| paths != 0) {
                for &(_, index) in order.iter() {
                    let mut ready = waiting[index];
                    if ready == 0 {
                        continue;
                    }
                    for &(rival, leads) in after[index].iter().map(one_by_one) {
                        ready &= !(waiting[rival] & leads);
                    }
                    if ready != 0 {
                        waiting[index] &= !ready;
                        let units_for_work = claims[index].units_for_work.when(Mask::from_bits(ready));
                        steps.push(NextClaim { claim: first + index, units_for_work });
                    }
                }
            }
        }
    }
}
