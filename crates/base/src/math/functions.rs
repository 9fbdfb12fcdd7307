//! The exponential, the logarithm and the normal quantile of every lane.

use super::{Lanes, one_by_one};

/// Adding 1.5 × 2^52 rounds to a whole number, and leaves that number in the low bits.
const WHOLE_IN_LOW_BITS: f64 = 6_755_399_441_055_744.0;

impl Lanes {
    /// Φ⁻¹, to 1.2e-9 by Acklam's rational approximation in the middle 95%, and exactly outside it.
    #[inline(always)]
    pub fn normal_quantile(self) -> Self {
        const ABOVE: [f64; 6] = [
            -39.696_830_286_653_76,
            220.946_098_424_520_5,
            -275.928_510_446_968_7,
            138.357_751_867_269,
            -30.664_798_066_147_16,
            2.506_628_277_459_239,
        ];
        const BELOW: [f64; 6] = [
            -54.476_098_798_224_06,
            161.585_836_858_040_9,
            -155.698_979_859_886_6,
            66.801_311_887_719_72,
            -13.280_681_552_885_72,
            1.0,
        ];
        let (off, mut above, mut below) = (self - 0.5, Self::ZERO, Self::ZERO);
        for (a, b) in ABOVE.into_iter().zip(BELOW) {
            (above, below) = (above * (off * off) + a, below * (off * off) + b);
        }
        let mut z = off * above / below;
        for lane in off.abs().gt(0.475).lanes() {
            z[lane] = quantile_in_tail(self[lane]);
        }
        z
    }

    /// e^x to within 2 units in the last place, with x held to ±700 so that the result is finite.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let (rest, power) = self.in_powers_of_two();
        rest.exp_near_zero() * power
    }

    /// Replaces each by its exponential. In two passes, each chain of steps is short enough to overlap the next.
    #[inline(always)]
    pub fn exp_each(all: &mut [Self], powers: &mut Vec<Self>) {
        powers.resize(all.len(), Self::ZERO);
        for (x, power) in all.iter_mut().zip(&mut *powers).map(one_by_one) {
            (*x, *power) = x.in_powers_of_two();
        }
        for (x, power) in all.iter_mut().zip(&*powers).map(one_by_one) {
            *x = x.exp_near_zero() * *power;
        }
    }

    /// The logarithm of positive numbers, to a few units in the last place. That of zero is -709.
    #[inline(always)]
    pub fn ln(self) -> Self {
        // x = m × 2^n, with m between √½ and √2.
        let least = std::f64::consts::FRAC_1_SQRT_2.to_bits();
        let field = |x: f64| x.to_bits().wrapping_add(1f64.to_bits() - least) >> 52;
        let n = self.map(
            #[inline(always)]
            |x| f64::from_bits(WHOLE_IN_LOW_BITS.to_bits() + field(x)),
        ) - (WHOLE_IN_LOW_BITS + 1023.0);
        let m = self.map(
            #[inline(always)]
            |x| f64::from_bits(x.to_bits().wrapping_sub(field(x).wrapping_sub(1023) << 52)),
        );
        // ln m = 2 artanh s, by its series.
        let (s, mut series) = ((m - 1.0) / (m + 1.0), Self::ZERO);
        for term in [21.0, 19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
            series = series * (s * s) + 2.0 / term;
        }
        n * std::f64::consts::LN_2 + s * series
    }

    /// r and 2^n, where x = r + n ln 2.
    #[inline(always)]
    fn in_powers_of_two(self) -> (Self, Self) {
        // ln 2 in two parts, so that n × the first is exact (Cody and Waite).
        const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
        let x = self.max(-700.0).min(700.0);
        let shifted = x * std::f64::consts::LOG2_E + WHOLE_IN_LOW_BITS;
        let n = shifted - WHOLE_IN_LOW_BITS;
        let power = shifted.map(
            #[inline(always)]
            |shifted| f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52),
        );
        (x - n * LN_2.0 - n * LN_2.1, power)
    }

    /// The (6, 6) Padé approximant, whose error for |r| ≤ ln 2 / 2 is below 1e-18.
    #[inline(always)]
    fn exp_near_zero(self) -> Self {
        let square = self * self;
        let even = ((square + 840.0) * square + 75_600.0) * square + 665_280.0;
        let odd = ((square * 42.0 + 10_080.0) * square + 332_640.0) * self;
        (odd + odd) / (even - odd) + 1.0
    }
}

/// Wichura's algorithm AS 241 (1988), whose middle piece reaches from 7.5% to 1.4e-11. No draw is further out.
fn quantile_in_tail(share: f64) -> f64 {
    const TERMS: [[f64; 2]; 8] = [
        [7.745_450_142_783_414e-4, 1.050_750_071_644_416_8e-9],
        [0.022_723_844_989_269_184, 5.475_938_084_995_345e-4],
        [0.241_780_725_177_450_6, 0.015_198_666_563_616_457],
        [1.270_458_252_452_368_4, 0.148_103_976_427_480_08],
        [3.647_848_324_763_204_5, 0.689_767_334_985_1],
        [5.769_497_221_460_691, 1.676_384_830_183_803_8],
        [4.630_337_846_156_546, 2.053_191_626_637_759],
        [1.423_437_110_749_683_5, 1.0],
    ];
    let (x, mut above, mut below) = ((-libm::log(share.min(1.0 - share))).sqrt() - 1.6, 0.0, 0.0);
    for [a, b] in TERMS {
        (above, below) = (above * x + a, below * x + b);
    }
    (above / below).copysign(share - 0.5)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::math::{LANES, Lanes, Vector};

    proptest! {
        #![proptest_config(gpuhedge_testing::seeded(512))]

        #[test]
        fn exp_agrees_with_libm(x in prop::array::uniform16(-700.0..700.0f64)) {
            let got = Vector(x).exp();
            let mut each = [Vector(x)];
            Lanes::exp_each(&mut each, &mut Vec::new());
            prop_assert_eq!(each, [got]);
            for lane in 0..LANES {
                prop_assert!((got[lane] / libm::exp(x[lane]) - 1.0).abs() < 2.5 * f64::EPSILON);
            }
        }

        #[test]
        fn ln_agrees_with_libm(x in prop::array::uniform16(prop_oneof![0.5..2.0, (-700.0..700.0).prop_map(libm::exp), Just(1.0)])) {
            let got = Vector(x).ln();
            for lane in 0..LANES {
                prop_assert!((got[lane] - libm::log(x[lane])).abs() <= 4.0 * f64::EPSILON * got[lane].abs());
            }
        }

        #[test]
        fn the_normal_quantile_inverts_the_distribution_function(z in prop::array::uniform16(-5.0..5.0f64)) {
            let back = Vector(z).map(crate::math::normal_cdf).normal_quantile();
            prop_assert!(!(back - Vector(z)).abs().gt(3e-9).any());
        }
    }

    #[test]
    fn month_zero_is_exactly_today() {
        assert_eq!(Lanes::ZERO.exp(), Lanes::ONE);
    }
}
