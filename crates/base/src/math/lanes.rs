//! One number for each of sixteen paths, so that code reads as if for one path and compiles to vector
//! instructions.
//!
//! Every operation is a plain IEEE operation on each lane, with no fused multiply-add and no reordering.
//! The results are therefore the same bits whichever instructions the processor has.

use std::ops::{
    Add, AddAssign, BitAnd, BitOr, Div, Index, IndexMut, Mul, MulAssign, Neg, Not, Sub, SubAssign,
};

use super::Sum;

pub const LANES: usize = 16;

pub type Lanes = Vector<LANES>;
pub type Mask = Answers<LANES>;
/// A loop that carries more than two `Lanes` runs out of AVX2's registers, so it takes half of the lanes at a time.
pub type Half = Vector<{ LANES / 2 }>;

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(align(64))]
pub struct Vector<const N: usize>(pub [f64; N]);

/// A yes or no for each lane, as all ones or all zeros, which is how vector comparisons answer.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(align(64))]
pub struct Answers<const N: usize>([u64; N]);

/// An array of one expression for each lane. Unlike `array::from_fn`, it is always inlined.
macro_rules! each {
    ($zero:expr, $lane:ident => $value:expr) => {{
        let mut all = [$zero; _];
        let mut $lane = 0;
        while $lane < all.len() {
            all[$lane] = $value;
            $lane += 1;
        }
        all
    }};
}

macro_rules! comparisons {
    ($($name:ident $operator:tt)*) => {$(
        #[inline(always)]
        pub fn $name(self, other: impl Into<Self>) -> Answers<N> {
            let other = other.into();
            Answers(each!(0, lane => if self.0[lane] $operator other.0[lane] { u64::MAX } else { 0 }))
        }
    )*};
}

impl<const N: usize> Vector<N> {
    pub const ZERO: Self = Self([0.0; N]);
    /// Where a sum begins. Adding to minus zero changes nothing at all, so the compiler leaves that addition out.
    pub const NOTHING: Self = Self([-0.0; N]);
    pub const ONE: Self = Self([1.0; N]);
    pub const INFINITY: Self = Self([f64::INFINITY; N]);

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> f64) -> Self {
        Self(each!(0.0, lane => value(lane)))
    }

    #[inline(always)]
    pub fn map(self, mut f: impl FnMut(f64) -> f64) -> Self {
        Self(each!(0.0, lane => f(self.0[lane])))
    }

    comparisons!(lt < le <= gt > ge >= equals ==);

    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self(each!(0.0, lane => if self.0[lane] < other.0[lane] { self.0[lane] } else { other.0[lane] }))
    }

    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self(each!(0.0, lane => if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] }))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(each!(0.0, lane => self.0[lane].abs()))
    }

    #[inline(always)]
    pub fn floor(self) -> Self {
        Self(each!(0.0, lane => self.0[lane].floor()))
    }

    #[inline(always)]
    pub fn ceil(self) -> Self {
        Self(each!(0.0, lane => self.0[lane].ceil()))
    }

    /// The same value. The compiler vectorizes backwards from stores, so this helps it with a long calculation
    /// whose result is only compared or summed.
    #[inline(always)]
    pub fn stored(self) -> Self {
        *std::hint::black_box(&self)
    }

    /// This value where the mask says yes, and zero elsewhere.
    #[inline(always)]
    pub fn when(self, mask: Answers<N>) -> Self {
        mask.pick(self, Self::ZERO)
    }

    /// `self / whole`, or zero where there is no whole.
    #[inline(always)]
    pub fn over_or_zero(self, whole: Self) -> Self {
        (self / whole).when(whole.gt(0.0))
    }

    /// `self / whole`, or NaN, which statistics leave out, where there is no whole.
    #[inline(always)]
    pub fn ratio(self, whole: Self) -> Self {
        whole.gt(0.0).pick(self / whole, f64::NAN)
    }

    /// Whether every lane is plus zero.
    #[inline(always)]
    pub fn is_zero(self) -> bool {
        !Answers::<N>(each!(0, lane => self.0[lane].to_bits())).any()
    }
}

impl Lanes {
    #[inline(always)]
    pub fn half(&self, half: usize) -> Half {
        Vector(self.0.as_chunks().0[half])
    }

    #[inline(always)]
    pub fn set_half(&mut self, half: usize, values: Half) {
        self.0.as_chunks_mut().0[half] = values.0;
    }

    /// Each lane with the value of the one so many further on, going round.
    #[inline(always)]
    pub fn rotated(self, distance: usize) -> Self {
        let twice = std::hint::black_box([self.0, self.0]);
        let from = &twice.as_flattened()[distance % LANES..][..LANES];
        Self(each!(0.0, lane => from[lane]))
    }

    /// Whether every lane has the same value.
    #[inline(always)]
    pub fn is_even(self) -> bool {
        // If the compiler knows that the first lane is equal, it takes the other fifteen one at a time.
        !(self - std::hint::black_box(self[0])).abs().gt(0.0).any()
    }

    /// Takes a new value on some paths.
    #[inline(always)]
    pub fn set(&mut self, paths: &Mask, value: impl Into<Self>) {
        *self = paths.pick(value, *self);
    }

    /// Keeps the higher of this and another.
    #[inline(always)]
    pub fn raise_to(&mut self, other: Self) {
        // Without the zero this is compiled to a masked store, which is slow on AMD.
        *self = self.max(other) + 0.0;
    }

    /// Adds the lanes up, always in the same order.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        Sum::from(self).total()
    }

    #[inline(always)]
    pub fn lowest(self) -> f64 {
        let (mut values, mut half) = (self.min(f64::INFINITY).stored().0, LANES / 2);
        while half > 0 {
            for lane in 0..half {
                values[lane] =
                    if values[lane] < values[lane + half] { values[lane] } else { values[lane + half] };
            }
            half /= 2;
        }
        values[0]
    }
}

impl<const N: usize> Answers<N> {
    #[inline(always)]
    pub fn pick(self, yes: impl Into<Vector<N>>, no: impl Into<Vector<N>>) -> Vector<N> {
        let (yes, no) = (yes.into(), no.into());
        let bits = |lane: usize| yes.0[lane].to_bits() & self.0[lane] | no.0[lane].to_bits() & !self.0[lane];
        Vector(each!(0.0, lane => f64::from_bits(bits(lane))))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        let mut any = 0;
        for lane in self.0 {
            any |= lane;
        }
        any != 0
    }
}

impl Mask {
    pub const NONE: Self = Self([0; LANES]);
    pub const ALL: Self = Self([u64::MAX; LANES]);

    #[inline(always)]
    pub fn from_fn(mut holds: impl FnMut(usize) -> bool) -> Self {
        Self(each!(0, lane => if holds(lane) { u64::MAX } else { 0 }))
    }

    /// The reverse of `bits`.
    #[inline(always)]
    pub fn from_bits(bits: u32) -> Self {
        const FOUR_LANES: [[u64; 4]; 16] = {
            let (mut table, mut cell) = ([[0; 4]; 16], 0);
            while cell < 64 {
                table[cell / 4][cell % 4] = if (cell / 4) >> (cell % 4) & 1 == 1 { u64::MAX } else { 0 };
                cell += 1;
            }
            table
        };
        Self(each!(0, lane => FOUR_LANES[(bits >> (lane / 4 * 4)) as usize % 16][lane % 4]))
    }

    #[inline(always)]
    pub fn has(&self, lane: usize) -> bool {
        self.0[lane] != 0
    }

    /// A bit for each lane.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        // Unless the mask is stored, the compiler may work out all that led to it one lane at a time.
        let (mask, mut bits) = (std::hint::black_box(&self), 0);
        for lane in 0..LANES {
            bits |= mask.0[lane] & 1 << lane;
        }
        // Nor may it know that only 32 bits are wanted.
        std::hint::black_box(bits) as u32
    }

    /// The lanes that say yes.
    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        set_bits(self.bits().into())
    }
}

/// The positions of the bits that are set, from the lowest up.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// An array's own default is a call, which no vectorized block inlines.
impl Default for Lanes {
    #[inline(always)]
    fn default() -> Self {
        Self::ZERO
    }
}

impl Default for Mask {
    #[inline(always)]
    fn default() -> Self {
        Self::NONE
    }
}

impl<const N: usize> From<f64> for Vector<N> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([value; N])
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $operator:tt $(, $assign:ident $assign_method:ident)?;)*) => {$(
        impl<T: Into<Vector<N>>, const N: usize> $trait<T> for Vector<N> {
            type Output = Vector<N>;
            #[inline(always)]
            fn $method(self, other: T) -> Vector<N> {
                let other = other.into();
                Vector(each!(0.0, lane => self.0[lane] $operator other.0[lane]))
            }
        }
        impl<const N: usize> $trait<Vector<N>> for f64 {
            type Output = Vector<N>;
            #[inline(always)]
            fn $method(self, other: Vector<N>) -> Vector<N> {
                Vector::from(self) $operator other
            }
        }
        $(impl<T: Into<Vector<N>>, const N: usize> $assign<T> for Vector<N> {
            #[inline(always)]
            fn $assign_method(&mut self, other: T) {
                *self = $trait::$method(*self, other);
            }
        })?
    )*};
}

arithmetic! {
    Add add +, AddAssign add_assign;
    Sub sub -, SubAssign sub_assign;
    Mul mul *, MulAssign mul_assign;
    Div div /;
}

impl Neg for Lanes {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        0.0 - self
    }
}

impl std::iter::Sum for Lanes {
    #[inline(always)]
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let mut total = Self::ZERO;
        for term in terms {
            total += term;
        }
        total
    }
}

impl Index<usize> for Lanes {
    type Output = f64;
    #[inline(always)]
    fn index(&self, lane: usize) -> &f64 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Lanes {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut f64 {
        &mut self.0[lane]
    }
}

impl<const N: usize> BitAnd for Answers<N> {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(each!(0, lane => self.0[lane] & other.0[lane]))
    }
}

impl<const N: usize> BitOr for Answers<N> {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(each!(0, lane => self.0[lane] | other.0[lane]))
    }
}

impl<const N: usize> Not for Answers<N> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(each!(0, lane => !self.0[lane]))
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use proptest::prelude::*;

    use super::*;
    use crate::math::vectorized;

    proptest! {
        #![proptest_config(gpuhedge_testing::seeded(512))]

        #[test]
        fn a_mask_and_its_bits_say_the_same(bits in 0..1u32 << LANES) {
            let mask = Mask::from_fn(|lane| bits >> lane & 1 == 1);
            prop_assert_eq!((vectorized!(mask.bits()), vectorized!(Mask::from_bits(bits))), (bits, mask));
        }

        #[test]
        fn vector_instructions_give_the_bits_of_plain_arithmetic(
            a in prop::array::uniform16(-50.0..50.0f64),
            b in prop::array::uniform16(-50.0..50.0f64),
        ) {
            let (x, y) = black_box((Vector(a), Vector(b)));
            let wide = vectorized!(x.lt(y).pick((x * y + x).over_or_zero(y), (x - y).floor().max(y)));
            for lane in 0..LANES {
                let (x, y) = (a[lane], b[lane]);
                let quotient = if y > 0.0 { (x * y + x) / y } else { 0.0 };
                prop_assert_eq!(wide[lane], if x < y { quotient } else { (x - y).floor().max(y) });
            }
            prop_assert_eq!(vectorized!(x.exp()), x.exp());
        }
    }
}
