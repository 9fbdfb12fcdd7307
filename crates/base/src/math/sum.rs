//! Sums across lanes, in a fixed order.

use std::ops::{AddAssign, Mul};

use super::{Lanes, Vector};

/// A running sum over all paths. It fits one vector register, where a sum for each lane takes four.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(32))]
pub struct Sum([f64; 4]);

impl Sum {
    #[inline(always)]
    pub fn total(self) -> f64 {
        (self.0[0] + self.0[2]) + (self.0[1] + self.0[3])
    }
}

impl From<Lanes> for Sum {
    #[inline(always)]
    fn from(Vector(x): Lanes) -> Self {
        let mut sum = [x[0], x[1], x[2], x[3]];
        for more in &x.as_chunks::<4>().0[1..] {
            sum = [sum[0] + more[0], sum[1] + more[1], sum[2] + more[2], sum[3] + more[3]];
        }
        Self(sum)
    }
}

impl Mul<f64> for Sum {
    type Output = Self;
    #[inline(always)]
    fn mul(self, by: f64) -> Self {
        Self([self.0[0] * by, self.0[1] * by, self.0[2] * by, self.0[3] * by])
    }
}

impl<T: Into<Sum>> AddAssign<T> for Sum {
    #[inline(always)]
    fn add_assign(&mut self, more: T) {
        let (Self(a), Self(b)) = (*self, more.into());
        self.0 = [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]];
    }
}
