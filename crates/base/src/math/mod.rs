//! Arithmetic that gives the same bits on every machine.

mod dispatch;
mod functions;
mod lanes;
mod quantity;
mod reused;
mod simplex;
mod sum;

use std::f64::consts::SQRT_2;

pub use dispatch::one_by_one;
#[cfg(target_arch = "x86_64")]
pub use dispatch::{VECTOR_WIDTH, VectorWidth};
pub use lanes::{Half, LANES, Lanes, Mask, Vector, set_bits};
pub use quantity::{Hours, Money};
pub use reused::{Reused, zero};
pub use simplex::Tableau;
pub use sum::Sum;

pub use crate::vectorized;

/// The standard normal's 95th percentile.
pub const Z95: f64 = 1.644_853_626_951_472_2;

/// Φ, the standard normal distribution function.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// Φ⁻¹.
pub fn normal_quantile(share: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * share)
}

/// The value at a `share` of sorted values, interpolated between ranks as NumPy does.
pub fn percentile(sorted: &[f64], share: f64) -> f64 {
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + rank.fract() * (above - below)
}

/// Puts the values of some ranks where a sort would, and leaves the rest in any order.
pub fn select_ranks(values: &mut [f64], ranks: impl IntoIterator<Item = usize>) {
    /// The ranks ascend, and the first value has the rank `first`.
    fn select(values: &mut [f64], first: usize, ranks: &[usize]) {
        let (lower_ranks, rest) = ranks.split_at(ranks.len() / 2);
        let Some((&rank, higher_ranks)) = rest.split_first() else { return };
        let (lower, _, higher) = values.select_nth_unstable_by(rank - first, f64::total_cmp);
        select(lower, first, lower_ranks);
        select(higher, rank + 1, higher_ranks);
    }
    let mut ranks: Vec<_> = ranks.into_iter().collect();
    ranks.sort_unstable();
    ranks.dedup();
    select(values, 0, &ranks);
}

/// Finds where `f` crosses zero between two points whose values differ in sign, by the Illinois
/// method. It stops when a value is within `tolerance` of zero, or after `steps` evaluations.
pub fn root_between<E>(
    mut kept: (f64, f64),
    mut last: (f64, f64),
    tolerance: f64,
    steps: usize,
    mut f: impl FnMut(f64) -> Result<f64, E>,
) -> Result<f64, E> {
    let crossing = |a: (f64, f64), b: (f64, f64)| (a.0 * b.1 - b.0 * a.1) / (b.1 - a.1);
    for _ in 0..steps {
        let x = crossing(kept, last);
        let y = f(x)?;
        if y.abs() <= tolerance {
            return Ok(x);
        }
        kept = if (y > 0.0) == (last.1 > 0.0) { (kept.0, kept.1 / 2.0) } else { last };
        last = (x, y);
    }
    Ok(crossing(kept, last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_normal_quantile_matches_the_tables() {
        assert!((normal_quantile(0.975) - 1.959_963_984_540_054).abs() < 1e-12);
        assert!((normal_cdf(Z95) - 0.95).abs() < 1e-14);
    }

    #[test]
    fn the_root_of_a_curve_is_found() {
        let root = root_between((0.0, -2.0), (2.0, 2.0), 1e-12, 30, |x| Ok::<_, ()>(x * x - 2.0));
        assert!((root.unwrap() - SQRT_2).abs() < 1e-11);
    }
}
