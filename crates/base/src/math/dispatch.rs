//! Chooses the vector instructions at run time, so that a plain build gets them.

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub enum VectorWidth {
    Baseline,
    Avx2,
    Avx512,
}

/// The widest that this processor has, unless `GPUHEDGE_VECTORS` asks for a narrower one.
#[cfg(target_arch = "x86_64")]
pub static VECTOR_WIDTH: std::sync::LazyLock<VectorWidth> = std::sync::LazyLock::new(|| {
    macro_rules! has {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    match std::env::var("GPUHEDGE_VECTORS").as_deref() {
        asked if asked == Ok("baseline") || !has!("avx2" "bmi1" "bmi2" "lzcnt" "popcnt") => {
            VectorWidth::Baseline
        }
        asked if asked == Ok("avx2") || !has!("avx512f" "avx512dq" "avx512vl" "avx512bw") => {
            VectorWidth::Avx2
        }
        _ => VectorWidth::Avx512,
    }
});

/// Compiles a block once for each instruction set, and picks one at run time. What the block calls is
/// covered only if it is `#[inline(always)]` or vectorized itself.
///
/// The copies are functions inside the one that holds the block, so a profile names them `Ledger::post::avx2`.
///
/// A block that is marked `for lookups:` stops at AVX2. With AVX-512 the compiler reads tables by gathers, which are slower.
#[macro_export]
macro_rules! vectorized {
    (@may_be_widest $may_be_widest:literal, $($body:tt)*) => {{
        #[inline(never)]
        fn baseline<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512dq,avx512vl,avx512bw")]
        fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[allow(unsafe_code)]
        #[inline(always)]
        fn widest<R>(work: impl FnOnce() -> R) -> R {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `VECTOR_WIDTH` names only instructions that the processor was found to have.
            match *$crate::math::VECTOR_WIDTH {
                $crate::math::VectorWidth::Avx512 if $may_be_widest => return unsafe { avx512(work) },
                $crate::math::VectorWidth::Avx512 | $crate::math::VectorWidth::Avx2 => return unsafe { avx2(work) },
                $crate::math::VectorWidth::Baseline => {}
            }
            baseline(work)
        }
        widest(#[inline(always)] || { $($body)* })
    }};
    (for lookups: $($body:tt)*) => { $crate::vectorized!(@may_be_widest false, $($body)*) };
    ($($body:tt)*) => { $crate::vectorized!(@may_be_widest true, $($body)*) };
}

/// Keeps a short loop over `Lanes` as it is written. With AVX-512 the compiler would otherwise run it across
/// the items, with gathers that are several times as slow.
#[inline(always)]
pub fn one_by_one<T>(item: T) -> T {
    std::hint::black_box(());
    item
}
