//! One sequence of claims that keeps every path's own order of merit.
//!
//! Only claims of one stream, or on one pool, need to wait for each other. So most claims are met on all paths at once, and
//! one is split only where paths disagree about its rivals.

use gpuhedge_base::math::{Mask, vectorized};

use super::claims::{Claim, NextClaim};

/// Paths are bits.
#[derive(Default)]
pub(super) struct Turns {
    /// For each claim, the paths on which it has yet to be met.
    waiting: Vec<u32>,
    /// For each claim, the rivals that go before it on some paths, with those paths.
    after: Vec<Vec<(usize, u32)>>,
}

impl Turns {
    /// The claims are numbered from `first` on.
    pub fn find(&mut self, claims: &[Claim], first: usize, steps: &mut Vec<NextClaim>) {
        steps.clear();
        if claims.is_empty() {
            return;
        }
        let Self { waiting, after } = self;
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
            while let Some((index, paths)) = next(waiting, after) {
                waiting[index] &= !paths;
                let units_for_work = claims[index].units_for_work.when(Mask::from_bits(paths));
                steps.push(NextClaim { claim: first + index, units_for_work });
            }
        }
    }
}

/// A claim that can be met on all the paths that wait for it, or else the one that can on most, with those paths.
#[inline(always)]
fn next(waiting: &[u32], after: &[Vec<(usize, u32)>]) -> Option<(usize, u32)> {
    let mut best = (0, 0u32);
    for (index, (&paths, rivals)) in
        waiting.iter().zip(after).enumerate().filter(|(_, (paths, _))| **paths != 0)
    {
        let ready = rivals.iter().fold(paths, |ready, &(rival, leads)| ready & !(waiting[rival] & leads));
        if ready == paths {
            return Some((index, ready));
        }
        best = if ready.count_ones() > best.1.count_ones() { (index, ready) } else { best };
    }
    (best.1 != 0).then_some(best)
}
