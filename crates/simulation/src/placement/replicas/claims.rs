//! Each stream's call on each pool, and the orders in which the calls are met.

use gpuhedge_base::math::{Lanes, Reused, vectorized};
use gpuhedge_scenario::index::StreamId;

use super::{Placed, Rentable, turns::Turns};
use crate::{
    contract::{Meter, Supply},
    placement::{Allocation, problem::gain},
};

#[derive(Default)]
pub(super) struct Claims {
    pub needs: Reused<Need>,
    pub rooms: Vec<Room>,
    /// The first so many are on firm or metered pools, and the rest on spend commitments.
    pub all: Vec<Claim>,
    pub firm: usize,
    pub has_meters: bool,
    /// The firm claims in three orders, and the others by merit.
    pub singly: Vec<NextClaim>,
    pub by_merit: Vec<NextClaim>,
    pub by_size: Vec<NextClaim>,
    pub spending: Vec<NextClaim>,
    turns: Turns,
    sorted: Vec<usize>,
}

/// A stream that has work, and cannot wait.
#[derive(Default)]
pub(super) struct Need {
    pub stream: StreamId,
    pub load: Lanes,
    /// What placing a unit of its work saves.
    pub price: Lanes,
    pub cap: Lanes,
    pub replicas: Rentable,
}

/// A pool.
pub(super) struct Room {
    pub capacity: Lanes,
    /// What using a unit gives up.
    pub price: Lanes,
    /// The size of the replicas of a queue that can use it.
    pub queue_size: Option<Lanes>,
}

pub(super) struct Claim {
    pub need: usize,
    pub pool: usize,
    pub speed: Lanes,
    pub units_for_work: Lanes,
    /// Of a replica; zero where the load is continuous.
    pub size: Lanes,
    pub replicas_in_unit: Lanes,
    pub meter: Option<Meter>,
    /// What it gains for the pool's price; zero where it has no work, no room or no gain.
    pub merit: Lanes,
}

/// A claim, on the paths where it is next.
pub(super) struct NextClaim {
    pub claim: usize,
    /// Zero on the other paths.
    pub units_for_work: Lanes,
}

impl Claims {
    pub fn list(&mut self, case: Placed, allocation: &Allocation) {
        let Placed { plan, period, problem, pools, rentals } = case;
        let streams =
            || rentals.entries().filter(|(stream, _)| !plan.is_queued(*stream) && problem.live.has(*stream));
        self.needs.clear();
        self.all.clear();
        self.rooms.clear();
        (self.firm, self.has_meters) = (0, false);
        vectorized! {
            for (stream, rental) in streams() {
                let need = self.needs.add();
                (need.stream, need.load) = (stream, period.load[stream]);
                (need.price, need.cap) =
                    (gain(plan, stream, rental.price, rental.cheapest), rental.cap.unwrap_or(Lanes::INFINITY));
                need.replicas.copy(&rental.replicas);
            }
            for (index, (pool, filled)) in pools.iter().zip(&allocation.pools).enumerate() {
                let mut queue_size: Option<Lanes> = None;
                for stream in filled.reach.iter() {
                    let size = match pool.supply {
                        Supply::Firm(_) => problem.replica[(stream, index)],
                        Supply::Metered(meter) => period.work[stream].replica.get(meter.resource).copied().unwrap_or_default(),
                        Supply::Rented(_) | Supply::Provisioned(_) | Supply::Discount => Lanes::ZERO,
                    };
                    let Some(need) = self.needs.iter().position(|need| need.stream == stream) else {
                        queue_size = Some(queue_size.map_or(size, |other| other.min(size)));
                        continue;
                    };
                    let (net, speed) = (case.net_gain(stream, index), problem.speed[(stream, index)]);
                    // Of like claims, large replicas pack best if they go first, and a dedicated pool before a shared one.
                    // Then the larger load goes first, so that no name decides.
                    let units_for_work = problem.units[(stream, index)];
                    let units = period.load[stream] * units_for_work;
                    let ties = size * 1e-8 - f64::from(filled.reach.0.count_ones()) * 1e-10 + units / (units + 100.0) * 5e-11 + 1.0;
                    // What is paid for already goes before any rent, and rent goes by the share of it that is saved.
                    let merit = match pool.supply.meter() {
                        Some(_) => net / (net + problem.price[index]) * 1e-3,
                        None => net.over_or_zero(filled.list),
                    };
                    let merit = (merit * ties).when(net.gt(0.0) & units.gt(0.0) & pool.capacity.gt(0.0));
                    let is_firm = pool.supply.rented().is_empty();
                    let claim = Claim { need, pool: index, speed, units_for_work, size, replicas_in_unit: Lanes::ONE.over_or_zero(size), merit, meter: pool.supply.meter() };
                    self.has_meters |= claim.meter.is_some();
                    self.all.insert(if is_firm { self.firm } else { self.all.len() }, claim);
                    self.firm += usize::from(is_firm);
                }
                self.rooms.push(Room { capacity: pool.capacity, price: problem.price[index], queue_size });
            }
        }
        let (firm, spending) = self.all.split_at(self.firm);
        self.turns.find(firm, 0, &mut self.by_merit);
        self.turns.find(spending, self.firm, &mut self.spending);
    }

    /// Takes one path of some claims into every lane, so that lanes can be hours, with the orders that the search needs.
    #[inline(always)]
    pub fn focus(&mut self, all: &Self, lane: usize) {
        let own = |lanes: &Lanes| Lanes::from(lanes[lane]);
        self.needs.clear();
        for all in &all.needs {
            let need = self.needs.add();
            (need.stream, need.load, need.price, need.cap) =
                (all.stream, own(&all.load), own(&all.price), own(&all.cap));
            need.replicas.focus(&all.replicas, lane);
        }
        self.rooms.clear();
        for room in &all.rooms {
            let queue_size = room.queue_size.as_ref().map(own);
            self.rooms.push(Room { capacity: own(&room.capacity), price: own(&room.price), queue_size });
        }
        self.all.clear();
        for claim in &all.all {
            self.all.push(Claim {
                speed: own(&claim.speed),
                units_for_work: own(&claim.units_for_work),
                size: own(&claim.size),
                replicas_in_unit: own(&claim.replicas_in_unit),
                merit: own(&claim.merit),
                ..*claim
            });
        }
        (self.firm, self.has_meters) = (all.firm, all.has_meters);
        let Self { all, sorted, firm, .. } = self;
        let is_wanted = |&at: &usize| all[at].merit[0] > 0.0;
        // Merits are near 1, so beside a size they only break ties.
        for (steps, claims, of_merit, of_size) in [
            (&mut self.singly, 0..*firm, 0.0, 0.0),
            (&mut self.by_merit, 0..*firm, 1.0, 0.0),
            (&mut self.by_size, 0..*firm, 1.0, 1e3),
            (&mut self.spending, *firm..all.len(), 1.0, 0.0),
        ] {
            let rank = |at: usize| all[at].merit[0] * of_merit + all[at].size[0] * of_size;
            sorted.clear();
            sorted.extend(claims.filter(is_wanted));
            sorted.sort_by(|&a, &b| rank(b).total_cmp(&rank(a)));
            steps.clear();
            for &claim in sorted.iter() {
                steps.push(NextClaim { claim, units_for_work: all[claim].units_for_work });
            }
        }
    }
}
