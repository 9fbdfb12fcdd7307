//! Several workloads and queues on one pool, on all paths of a block at once.
//!
//! In each hour the work that gains most from a unit goes first, and work that gains the same shares by size.
//! A queue takes any hour, so it cuts only into the weekly means of the work that gains less. The sets that the
//! pool can serve form a polymatroid, for which that greedy order is optimal (Edmonds, 1970).

use super::{Allocation, Component, programme::SAME};
use crate::math::{LANES, Lanes, Mask, vectorized};

/// Whether this solver is exact for a component.
pub(super) fn suits(case: &Component) -> bool {
    case.members.len() == 1 && case.streams.iter().all(|stream| case.plain_points(stream).is_some())
}

#[derive(Default)]
pub(super) struct Solver {
    claims: Vec<Claim>,
}

/// One stream's call on the pool.
struct Claim {
    stream: usize,
    is_queued: bool,
    /// What a unit saves it.
    gain: Lanes,
    /// The mean units that it wants, and those that it would get if there were no queues.
    wanted: Lanes,
    taken: Lanes,
}

impl Claim {
    /// Where another goes before it, and where the two share.
    #[inline(always)]
    fn yields_to(&self, other: &Self) -> (Mask, Mask) {
        let (is_before, is_after) =
            ((other.gain * (1.0 - SAME)).gt(self.gain), (self.gain * (1.0 - SAME)).gt(other.gain));
        (is_before, !(is_before | is_after))
    }
}

/// A stream's hourly load, with the units that it wants at its mean.
struct Demand<'a> {
    claim: usize,
    points: &'a [Lanes],
    units: Lanes,
}

impl Solver {
    pub fn solve(&mut self, case: &Component, allocation: &mut Allocation) {
        let (Component { period, problem, .. }, pool) = (*case, case.members[0]);
        let capacity = case.pools[pool].capacity;
        self.claims.clear();
        vectorized! {
            for stream in case.streams.iter() {
                let speed = problem.speed[[stream, pool]];
                let (gain, is_queued) = (speed * case.value(stream), case.is_queued(stream));
                let wanted = period.load[stream].per(speed).when(gain.gt(problem.price[pool]));
                self.claims.push(Claim { stream, is_queued, gain, wanted, taken: wanted });
            }
            self.share_hours(case, capacity);
            for claim in &self.claims {
                let (mut room, mut tied) = (capacity, Lanes::ZERO);
                for other in &self.claims {
                    let (is_before, is_tied) = claim.yields_to(other);
                    (room, tied) = (room - other.taken.when(is_before), tied + other.taken.when(is_tied));
                }
                allocation.used[[claim.stream, pool]] = claim.taken * room.max(0.0).per(tied).min(1.0);
            }
        }
    }

    /// Works out what each stream that cannot wait takes.
    #[inline(always)]
    fn share_hours(&mut self, case: &Component, capacity: Lanes) {
        let mut left =
            (0..self.claims.len()).filter(|&index| !self.claims[index].is_queued).collect::<Vec<_>>();
        let (mut before, mut tied, mut peers) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(&lead) = left.first() {
            before.clear();
            tied.clear();
            peers.clear();
            for (index, other) in self.claims.iter().enumerate().filter(|(_, other)| !other.is_queued) {
                let Some(points) = case.plain_points(other.stream) else { continue };
                let (is_before, is_tied) = self.claims[lead].yields_to(other);
                for (list, paths) in [(&mut before, is_before), (&mut tied, is_tied)] {
                    if paths.any() {
                        list.push(Demand { claim: index, points, units: other.wanted.when(paths) });
                    }
                }
                // Those that tie on every path meet the same room, which is then found once.
                if !(!is_tied).any() && left.contains(&index) {
                    peers.push(Demand { claim: index, points, units: Lanes::ZERO });
                }
            }
            add_up_hours(&case.period.week.weights, capacity, (&before, &tied), &mut peers);
            for peer in &peers {
                self.claims[peer.claim].taken = self.claims[peer.claim].wanted * peer.units;
                left.retain(|&index| index != peer.claim);
            }
        }
    }
}

/// Leaves in each of the `peers` the share of its load that is served.
#[inline(always)]
fn add_up_hours(
    weights: &[Lanes],
    capacity: Lanes,
    (before, tied): (&[Demand], &[Demand]),
    peers: &mut [Demand],
) {
    let mut shares = [Lanes::ZERO; LANES];
    for (block, weights) in weights.iter().enumerate() {
        let hours = weights.gt(0.0).bits().count_ones() as usize;
        for (hour, share) in shares.iter_mut().enumerate().take(hours) {
            let (mut room, mut asked) = (capacity, Lanes::ZERO);
            for demand in before {
                room -= demand.units * demand.points[block][hour];
            }
            for demand in tied {
                asked += demand.units * demand.points[block][hour];
            }
            // Where nothing is asked the quotient is infinite or NaN, and the share is 1.
            *share = (room.max(0.0) / asked).min(1.0);
        }
        for peer in peers.iter_mut() {
            let (loads, mut served) = (peer.points[block] * *weights, peer.units);
            for (share, load) in shares.iter().zip(loads.0).take(hours) {
                served += *share * load;
            }
            peer.units = served;
        }
    }
}
