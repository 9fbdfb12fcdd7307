//! A column of outcomes against a full sort.

use proptest::prelude::*;

use gpuhedge_base::math::percentile;
use gpuhedge_base::math::{LANES, Lanes};
use gpuhedge_simulation::engine::{Column, Numbers, SHARES};

fn fill(column: &mut Column, values: &[f64], first: usize) {
    let chunk = first..first + values.len();
    for (first, values) in chunk.clone().step_by(LANES).zip(values.chunks(LANES)) {
        column.add(
            &Numbers::in_sequence(first, chunk.clone()),
            &Lanes::from_fn(|lane| values.get(lane).copied().unwrap_or(7.0)),
        );
    }
    column.close();
}

proptest! {
    #![proptest_config(gpuhedge_testing::seeded(64))]

    #[test]
    fn a_narrowed_column_gives_the_statistics_of_a_full_sort(
        values in prop::collection::vec(prop_oneof![Just(0.0), Just(f64::NAN), -9.0..9.0, -1e3..1e3], 20..9000),
    ) {
        let (mut column, pilot) = (Column::keeping_all(), values.len().min(4096));
        fill(&mut column, &values[..pilot], 0);
        column.narrow();
        let mut rest = column.fresh();
        fill(&mut rest, &values[pilot..], pilot);
        column.merge(rest);
        column.narrow();

        let mut sorted: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let (mut ranked, size) = (column.ranked(), sorted.len().div_ceil(20));
        prop_assert!(column.is_whole());
        for (ranked, share) in ranked.iter_mut().zip(SHARES) {
            prop_assert_eq!(ranked.percentile(share), percentile(&sorted, share));
        }
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        prop_assert!((ranked[0].tail(size, false).0 - mean(&sorted[..size])).abs() < 1e-9);
        prop_assert!((ranked[2].tail(size, true).0 - mean(&sorted[sorted.len() - size..])).abs() < 1e-9);
        prop_assert!((column.replicates.mean().unwrap().0 - mean(&sorted)).abs() < 1e-9);
    }
}

#[test]
fn long_stretches_of_one_value_count_as_each_of_them_would() {
    // The first paths are spread from 0 to 4095, and these stretches lie in each tail and at the median.
    let stretches = [(-50.0, 512), (5000.0, 512), (2047.25, 1024), (f64::NAN, 512)];
    let mut values: Vec<_> = (0..65_536).map(|path| f64::from(path * 1237 % 4096)).collect();
    values.extend(stretches.into_iter().flat_map(|(value, count)| std::iter::repeat_n(value, count)));
    let mut column = Column::keeping_all();
    fill(&mut column, &values[..4096], 0);
    column.narrow();
    fill(&mut column, &values[4096..], 4096);
    assert!(column.is_whole());

    values.retain(|value| !value.is_nan());
    values.sort_by(f64::total_cmp);
    let (mut ranked, size) = (column.ranked(), values.len().div_ceil(20));
    for (ranked, share) in ranked.iter_mut().zip(SHARES) {
        assert_eq!(ranked.percentile(share), percentile(&values, share));
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    assert!((ranked[0].tail(size, false).0 - mean(&values[..size])).abs() < 1e-9);
    assert!((ranked[2].tail(size, true).0 - mean(&values[values.len() - size..])).abs() < 1e-9);
}

#[test]
fn a_percentile_outside_its_bounds_is_noticed() {
    let mut column = Column::keeping_all();
    fill(&mut column, &(0..1024).map(f64::from).collect::<Vec<_>>(), 0);
    column.narrow();
    fill(&mut column, &[1e6; 1024], 1024);
    assert!(!column.is_whole());
}

#[test]
fn one_path_in_each_scramble_gives_the_textbook_standard_error() {
    let mut column = Column::keeping_all();
    fill(&mut column, &[1.0, 2.0, 3.0, 6.0], 0);
    let (mean, error) = column.replicates.mean().unwrap();
    assert_eq!(mean, 3.0);
    assert!((error - (14.0f64 / 3.0 / 4.0).sqrt()).abs() < 1e-15);
}
