//! A fan's percentiles against a full sort.

use gpuhedge_base::math::percentile;
use gpuhedge_simulation::measure::Fan;
use proptest::prelude::*;

proptest! {
    #![proptest_config(gpuhedge_testing::seeded(512))]

    #[test]
    fn a_fan_has_the_percentiles_of_a_full_sort(
        values in prop::collection::vec(prop_oneof![Just(0.0), Just(f64::NAN), -9.0..9.0], 0..120),
    ) {
        let mut sorted: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let expected = (!sorted.is_empty()).then(|| [0.05, 0.25, 0.5, 0.75, 0.95].map(|share| percentile(&sorted, share)));
        prop_assert_eq!(Fan::of(&values).map(|fan| [fan.p5, fan.p25, fan.p50, fan.p75, fan.p95]), expected);
    }
}
