//! Pseudo-random normals for all paths of a block at once.
//!
//! Each path gets the numbers that `rand_distr::StandardNormal` draws from its own xoshiro256++. That is a ziggurat (Marsaglia
//! and Tsang, 2000), whose first try is made here in vectors. The one draw in seventy that needs more is left to `rand_distr`.

use std::{convert::Infallible, hint::black_box, sync::LazyLock};

use gpuhedge_base::math::{LANES, Lanes, one_by_one, vectorized};
use rand::{TryRng, rand_core::utils::fill_bytes_via_next_word};
use rand_distr::{Distribution, StandardNormal};

use super::draws::{GOLDEN, mix};

const LAYERS: usize = 256;
/// Where the tail begins, and the area of a layer.
const TAIL: f64 = 3.654_152_885_361_009;
const AREA: f64 = 0.004_928_673_233_99;

/// The half-width of each layer, and that of the one above it.
static WIDTHS: LazyLock<[[f64; 2]; LAYERS]> = LazyLock::new(|| {
    let density = |x: f64| libm::exp(-x * x / 2.0);
    let mut widths = [[AREA / density(TAIL), TAIL]; LAYERS];
    for layer in 1..LAYERS {
        let own = widths[layer - 1][1];
        widths[layer] = [own, (-2.0 * libm::log(AREA / own + density(own))).max(0.0).sqrt()];
    }
    widths[LAYERS - 1][1] = 0.0;
    widths
});

/// Each of the generator's four words, for every lane.
pub struct Normals([[u64; LANES]; 4]);

impl Normals {
    /// A seed is spread by SplitMix64, as `seed_from_u64` does.
    #[inline(always)]
    pub fn seeded(seeds: [u64; LANES]) -> Self {
        let mut words = [[0; LANES]; 4];
        for (count, word) in (1..).zip(&mut words).map(one_by_one) {
            for (bits, seed) in word.iter_mut().zip(&seeds) {
                *bits = mix(seed.wrapping_add(GOLDEN.wrapping_mul(count)));
            }
        }
        Self(words)
    }

    pub fn fill(&mut self, steps: &mut [Lanes]) {
        vectorized!(for lookups: self.fill_in_vectors(steps));
    }

    #[inline(always)]
    fn fill_in_vectors(&mut self, steps: &mut [Lanes]) {
        let widths = &*WIDTHS;
        for step in steps {
            let (mut bits, mut own, mut above) = ([0; LANES], Lanes::ZERO, Lanes::ZERO);
            for (lane, bits) in bits.iter_mut().enumerate() {
                *bits = self.next(lane);
            }
            for (lane, &bits) in black_box(&bits).iter().enumerate() {
                [own[lane], above[lane]] = widths[usize::from(bits as u8)];
            }
            // The high bits as a number from 2 to 4.
            *step = (Lanes::from_fn(
                #[inline(always)]
                |lane| f64::from_bits(bits[lane] >> 12 | 2f64.to_bits()),
            ) - 3.0)
                * own;
            let is_outside = step.abs().ge(above);
            if is_outside.any() {
                for lane in is_outside.lanes() {
                    step[lane] = self.finish(lane, bits[lane]);
                }
            }
        }
    }

    #[inline(never)]
    fn finish(&mut self, lane: usize, first: u64) -> f64 {
        StandardNormal.sample(&mut OneLane { normals: self, lane, first: Some(first) })
    }

    /// xoshiro256++ (Blackman and Vigna, 2021).
    #[inline(always)]
    fn next(&mut self, lane: usize) -> u64 {
        let [a, b, c, d] = &mut self.0;
        let (w, x, y, z) = (a[lane], b[lane], c[lane] ^ a[lane], d[lane] ^ b[lane]);
        let bits = w.wrapping_add(d[lane]).rotate_left(23).wrapping_add(w);
        (a[lane], b[lane], c[lane], d[lane]) = (w ^ z, x ^ y, y ^ x << 17, z.rotate_left(45));
        bits
    }
}

/// One lane's generator, with a number that it has already given put back.
struct OneLane<'a> {
    normals: &'a mut Normals,
    lane: usize,
    first: Option<u64>,
}

impl TryRng for OneLane<'_> {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.first.take().unwrap_or_else(|| self.normals.next(self.lane)))
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|bits| (bits >> 32) as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}
