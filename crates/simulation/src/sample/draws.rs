//! Every random number, as a function of the seed, a key and the path, and of nothing else.
//!
//! Scalar draws are Owen-scrambled Sobol points, in 32 randomized quasi-Monte Carlo replicates. Path i takes point i / 32 of
//! replicate i % 32, so any first part of a run is well spread too. Every strategy meets the same paths: common random numbers.

use std::{cell::Cell, ops::Index};

use gpuhedge_base::math::{LANES, Lanes, one_by_one, set_bits, vectorized};
use gpuhedge_scenario::{
    file::{Distribution, Scale},
    plan::{Draw, InputId, Plan, REPLICATES},
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use sobol_burley::parts::{hash, owen_scramble_rev, sobol_rev};

use super::{
    batch::{PathNumbers, in_sequence},
    normals::Normals,
};

/// A replicate has this many points, after which a fresh one takes over.
const SOBOL_POINTS: usize = 1 << 16;
const KEPT_SCRAMBLES: usize = 256;
/// The step of SplitMix64.
pub(super) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct Draws {
    /// Whitened, so that seeds 1 and 2 have nothing in common.
    seed: u64,
    numbers: PathNumbers,
    /// Each lane's point of its replicate, with its bits reversed, and the bits that all of them have.
    points: [u32; LANES],
    shared: u32,
    /// Each bit that only some have, with all ones in their lanes.
    unlike: Vec<(u32, [u32; LANES])>,
    kept: Vec<Scrambles>,
}

/// A draw's key, how many fresh replicates have taken over, and the first lane's replicate; and then its scrambles.
#[derive(Clone, Default)]
struct Scrambles(Cell<Option<(u64, usize, usize)>>, Cell<[u32; LANES]>);

impl Draws {
    pub fn new(seed: u64) -> Self {
        let seed = ChaCha8Rng::seed_from_u64(seed).random();
        Self {
            seed,
            numbers: in_sequence(0),
            points: [0; LANES],
            shared: 0,
            unlike: Vec::new(),
            kept: vec![Scrambles::default(); KEPT_SCRAMBLES],
        }
    }

    /// The paths are of one batch, and of consecutive replicates.
    pub fn move_to(&mut self, numbers: PathNumbers) {
        self.numbers = numbers;
        self.points = numbers.map(|path| ((path / REPLICATES % SOBOL_POINTS) as u32).reverse_bits());
        self.shared = self.points.iter().fold(u32::MAX, |all, point| all & point);
        let some = self.points.iter().fold(0, |any, point| any | point) & !self.shared;
        let lanes_with = |bit: usize| (1 << bit, self.points.map(|point| (point >> bit & 1).wrapping_neg()));
        self.unlike.clear();
        self.unlike.extend(set_bits(some.into()).map(lanes_with));
    }

    /// A number strictly between 0 and 1 for each path of the block.
    pub fn uniform(&self, draw: Draw) -> Lanes {
        vectorized! {
            let (scrambles, mut bits) = (self.scrambles(draw), [0; LANES]);
            if let Some(dimension) = draw.dimension {
                // A Sobol point is the exclusive or of the points of its index's bits.
                bits = [sobol_rev(self.shared, dimension); LANES];
                for (bit, lanes) in self.unlike.iter().map(one_by_one) {
                    let direction = sobol_rev(*bit, dimension);
                    for (bits, has_it) in bits.iter_mut().zip(lanes) {
                        *bits ^= direction & has_it;
                    }
                }
            } else {
                // Padding: the first dimension, in an order of its own, is as evenly spread and tied to no other draw.
                for lane in 0..LANES {
                    bits[lane] = owen_scramble_rev(self.points[lane], hash(scrambles[lane])).reverse_bits();
                }
            }
            for (bits, scramble) in bits.iter_mut().zip(scrambles) {
                *bits = owen_scramble_rev(*bits, scramble).reverse_bits();
            }
            Lanes::from_fn(#[inline(always)] |lane| to_share(bits[lane]))
        }
    }

    /// Each lane's scramble of a draw. Hashing is slow, and every other block has the same replicates.
    #[inline(always)]
    fn scrambles(&self, draw: Draw) -> [u32; LANES] {
        let (fresh, first_replicate) =
            (self.numbers[0] / REPLICATES / SOBOL_POINTS, self.numbers[0] % REPLICATES);
        let place =
            draw.dimension.map_or(draw.key as usize, |dimension| dimension as usize) % (KEPT_SCRAMBLES / 2);
        let (kept, tag) =
            (&self.kept[2 * place + first_replicate / LANES], (draw.key, fresh, first_replicate));
        if kept.0.get() != Some(tag) {
            let seed = self.hash(draw.key, fresh);
            let mut scrambles = [0; LANES];
            for (lane, scramble) in scrambles.iter_mut().enumerate() {
                *scramble = hash(
                    hash((seed as u32).wrapping_add((first_replicate + lane) as u32)) ^ (seed >> 32) as u32,
                );
            }
            kept.0.set(Some(tag));
            kept.1.set(scrambles);
        }
        kept.1.get()
    }

    /// Each path's own generator, for as many numbers as a walk needs.
    #[inline(always)]
    pub fn normals(&self, key: u64) -> Normals {
        let mut seeds = [0; LANES];
        for (seed, &path) in seeds.iter_mut().zip(&self.numbers) {
            *seed = self.hash(key, path);
        }
        Normals::seeded(seeds)
    }

    #[inline(always)]
    fn hash(&self, key: u64, counter: usize) -> u64 {
        mix(mix(self.seed ^ key).wrapping_add((counter as u64).wrapping_mul(GOLDEN)))
    }
}

#[inline(always)]
fn to_share(bits: u32) -> f64 {
    (f64::from(bits) + 0.5) / 4_294_967_296.0
}

/// The output function of SplitMix64 (Steele, Lea and Flood).
#[inline(always)]
pub(super) fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Each assumption's value on each path of a block.
#[derive(Debug, Clone)]
pub struct Drawn {
    values: Vec<Lanes>,
    /// Which of each workload's levels of burstiness each path has.
    pub variants: Vec<[u8; LANES]>,
}

impl Drawn {
    pub(super) fn new(plan: &Plan) -> Self {
        let values =
            plan.inputs.iter().map(|(_, input)| median(input.distribution, input.scale).into()).collect();
        Self { values, variants: vec![[0; LANES]; plan.workloads.len()] }
    }

    /// The values in the order of the plan's inputs.
    #[inline(always)]
    pub(super) fn all(&self) -> &[Lanes] {
        &self.values
    }

    pub(super) fn draw(&mut self, plan: &Plan, draws: &Draws) {
        for (id, input) in plan.inputs.iter().filter(|(_, input)| !input.distribution.is_fixed()) {
            let (shares, values) = (draws.uniform(input.draw), &mut self.values[id.index()]);
            *values = vectorized!(input.distribution.quantiles(shares));
            if input.scale == Scale::Count {
                *values = values.map(f64::round);
            }
        }
        for (index, load) in plan.week.loads.iter().enumerate().filter(|(_, load)| load.variants.len() > 1) {
            let burstiness = self[plan.workloads[index].burstiness];
            self.variants[index] = burstiness.0.map(|burstiness| load.variant_nearest(burstiness) as u8);
        }
    }
}

fn median(distribution: Distribution, scale: Scale) -> f64 {
    let value = distribution.median();
    if scale == Scale::Count { value.round() } else { value }
}

impl Index<InputId> for Drawn {
    type Output = Lanes;

    #[inline(always)]
    fn index(&self, id: InputId) -> &Lanes {
        &self.values[id.index()]
    }
}
