//! What whole replicas change, as means over the hours.

use gpuhedge_base::math::{Lanes, one_by_one, zero};

use super::{WHOLE, claims::Claims, packing::Packing};

#[derive(Default)]
pub(super) struct Change {
    /// For each claim: the units that do work in whole replicas less those that do continuously, and those that are empty.
    pub working: Vec<Lanes>,
    pub empties: Vec<Lanes>,
    /// For each need, the work that its rented replicas leave room for.
    pub paddings: Vec<Lanes>,
    /// For each pool, the units that are taken from the queues.
    pub lost: Vec<Lanes>,
}

impl Change {
    fn parts(&mut self) -> [&mut Vec<Lanes>; 4] {
        [&mut self.working, &mut self.empties, &mut self.paddings, &mut self.lost]
    }

    #[inline(always)]
    pub fn reset(&mut self, Claims { all, needs, rooms, .. }: &Claims) {
        for (means, count) in self.parts().into_iter().zip([all.len(), all.len(), needs.len(), rooms.len()]) {
            zero(means, count);
        }
    }

    /// Lets spend commitments pay for what an hour rents, and adds that hour.
    #[inline(always)]
    pub fn add(&mut self, claims: &Claims, hour: &mut Packing, weight: Lanes) {
        hour.spend(claims);
        for (change, working) in self.working.iter_mut().zip(&hour.working) {
            *change += (working.whole - working.smooth) * weight;
        }
        for (mean, &empty) in self.empties.iter_mut().zip(&hour.empty) {
            *mean += empty * weight;
        }
        for (mean, &padding) in self.paddings.iter_mut().zip(&hour.padding) {
            *mean += padding * weight;
        }
        for ((lost, free), room) in self.lost.iter_mut().zip(&hour.free).zip(&claims.rooms) {
            let Some(size) = room.queue_size else { continue };
            let usable = size.gt(0.0).pick((free.whole / size + WHOLE).floor() * size, free.whole);
            *lost += (free.smooth - usable) * weight;
        }
    }

    /// Adds a change whose lanes are hours to one path.
    #[inline(always)]
    pub fn add_to_path(&mut self, lane: usize, hours: &mut Self) {
        for (means, parts) in self.parts().into_iter().zip(hours.parts()) {
            for (mean, part) in means.iter_mut().zip(parts) {
                mean[lane] += one_by_one(part).sum();
            }
        }
    }

    /// What it costs, as a share of renting all the work.
    #[inline(always)]
    pub fn waste(&self, claims: &Claims) -> Lanes {
        let (mut waste, mut whole) = (Lanes::ZERO, Lanes::ZERO);
        for (need, &padding) in claims.needs.iter().zip(&self.paddings) {
            (waste, whole) = (waste + padding * need.price, whole + need.load * need.price);
        }
        for ((claim, &working), &empty) in
            claims.all[..claims.firm].iter().zip(&self.working).zip(&self.empties)
        {
            let (saved, price) =
                (claim.speed * claims.needs[claim.need].price, claims.rooms[claim.pool].price);
            waste += working * (price - saved);
            if claim.meter.is_some() {
                // With no other source the whole is priced as shortfall, and would hide this.
                waste += (empty * price)
                    .over_or_zero(claims.needs[claim.need].load.over_or_zero(claim.speed) * price)
                    * whole;
            }
        }
        waste.over_or_zero(whole)
    }
}
