//! The hours of load that placement sees, each workload's relative to its own mean.

mod samples;

use std::{ops::Range, sync::Arc};

use gpuhedge_base::math::{LANES, Lanes, normal_cdf, normal_quantile};

use super::{
    curve::Curve,
    input::Inputs,
    workload::{WhenFull, Workload},
};

/// A range of burstiness is met by the nearest of this many equally likely values.
const BURSTINESS_LEVELS: usize = 15;
/// The joint noise of several workloads is averaged over points. Their error grows with its variance, so they are at least
/// this many for each unit of it, within these limits.
const POINTS_FOR_NOISE: f64 = 8192.0;
const NOISE_POINTS: (usize, usize) = (512, 4096);

#[derive(Debug, Clone)]
pub struct Week {
    /// One for each workload.
    pub loads: Vec<Load>,
    /// The share of time at each point. Identical hours are one point, and a bursty hour is several.
    /// Here the lanes are points, not paths, and spare ones have no weight.
    pub weights: Vec<Lanes>,
}

#[derive(Debug, Clone)]
pub struct Load {
    /// Every hour in order of time, without noise. Queued work is at its mean.
    pub hours: Vec<f64>,
    /// The first workload that has the same hours.
    pub profile: usize,
    /// Its hours from the highest down.
    pub descending: Vec<f64>,
    /// One for each level of burstiness.
    pub variants: Vec<Variant>,
}

#[derive(Debug, Clone)]
pub struct Variant {
    pub burstiness: f64,
    pub curve: Arc<Curve>,
    pub points: Vec<Lanes>,
    /// The highest point.
    pub highest: f64,
}

impl Load {
    #[inline]
    pub fn is_flat(&self) -> bool {
        self.descending.first() == self.descending.last()
    }

    /// The variant of one level. A record has no noise, and so only one.
    #[inline]
    pub fn variant(&self, level: u8) -> &Variant {
        &self.variants[usize::from(level).min(self.variants.len() - 1)]
    }

    pub fn variant_nearest(&self, burstiness: f64) -> usize {
        let distance = |index: &usize| (self.variants[*index].burstiness - burstiness).abs();
        (0..self.variants.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }
}

impl Week {
    /// The average week of the workloads' profiles.
    pub(super) fn of_profiles(workloads: &[Workload], inputs: &Inputs) -> Self {
        let levels = |workload: &Workload| {
            let distribution = inputs[workload.burstiness].distribution;
            let count = if distribution.is_fixed() { 1 } else { BURSTINESS_LEVELS };
            (0..count).map(|level| distribution.quantile((level as f64 + 0.5) / count as f64)).collect()
        };
        Self::new(workloads, workloads.iter().map(|workload| (workload.profile.clone(), levels(workload))))
    }

    pub(super) fn level(workloads: &[Workload]) -> Self {
        Self::new(workloads, workloads.iter().map(|_| (vec![1.0], vec![0.0])))
    }

    /// Some steps of each workload's real load, and the mean of each over those steps.
    pub fn of_record(workloads: &[Workload], record: &[Vec<f64>], steps: Range<usize>) -> (Self, Vec<f64>) {
        let parts = || record.iter().map(|loads| &loads[steps.clone()]);
        let means: Vec<f64> = parts().map(|loads| loads.iter().sum::<f64>() / loads.len() as f64).collect();
        let relative = |(loads, &mean): (&[f64], &f64)| {
            (loads.iter().map(|load| if mean > 0.0 { load / mean } else { 1.0 }).collect(), vec![0.0])
        };
        (Self::new(workloads, parts().zip(&means).map(relative)), means)
    }

    /// `loads` are each workload's hours and levels of burstiness.
    fn new(workloads: &[Workload], loads: impl Iterator<Item = (Vec<f64>, Vec<f64>)>) -> Self {
        let waiting =
            |(workload, (hours, levels)): (&Workload, (Vec<f64>, Vec<f64>))| match workload.when_full {
                WhenFull::Queue => (vec![1.0; hours.len()], vec![0.0]),
                _ => (hours, levels),
            };
        let loads: Vec<_> = workloads.iter().zip(loads).map(waiting).collect();
        let distinct = distinct_hours(&loads.iter().map(|(hours, _)| hours.as_slice()).collect::<Vec<_>>());
        let is_bursty = |levels: &[f64]| levels.iter().any(|&level| level > 0.0);
        let widest = loads.iter().flat_map(|(_, levels)| levels).copied().fold(0.0, f64::max);
        let fewest = ((POINTS_FOR_NOISE * widest * widest) as usize).clamp(NOISE_POINTS.0, NOISE_POINTS.1);
        let copies = match widest > 0.0 {
            true => fewest.div_ceil(distinct.len()).next_power_of_two(),
            false => 1,
        };
        let points: Vec<_> =
            distinct.iter().flat_map(|&(hour, share)| vec![(hour, share / copies as f64); copies]).collect();

        let mut dimension = 0;
        let profiles: Vec<_> =
            loads.iter().filter_map(|own| loads.iter().position(|other| other.0 == own.0)).collect();
        let load = |((hours, levels), profile): ((Vec<f64>, Vec<f64>), usize)| {
            dimension += u32::from(is_bursty(&levels));
            let variant = |burstiness: f64| {
                let curve = Arc::new(Curve::new(&hours, burstiness));
                let mut loads: Vec<_> = points.iter().map(|&(hour, share)| (hours[hour], share)).collect();
                if burstiness > 0.0 {
                    let noise = noise(points.len(), dimension, burstiness);
                    loads.iter_mut().zip(noise).for_each(|((load, _), noise)| *load *= noise);
                    follow(&curve, &mut loads);
                }
                let highest = loads.iter().map(|&(load, _)| load).fold(0.0, f64::max);
                Variant { burstiness, curve, points: in_lanes(loads.len(), |index| loads[index].0), highest }
            };
            let variants = levels.into_iter().map(variant).collect();
            let mut descending = hours.clone();
            descending.sort_by(|a, b| b.total_cmp(a));
            Load { hours, profile, descending, variants }
        };
        Self {
            loads: loads.into_iter().zip(profiles).map(load).collect(),
            weights: in_lanes(points.len(), |index| points[index].1),
        }
    }
}

/// One hour of each set of identical hours, with the set's share of time, from the quietest up.
/// Neighbours are then alike, and mostly share one optimal basis.
fn distinct_hours(loads: &[&[f64]]) -> Vec<(usize, f64)> {
    let count = loads.first().map_or(0, |hours| hours.len());
    let at = |hour: usize| loads.iter().map(move |hours| hours[hour]);
    let mut hours: Vec<usize> = (0..count).collect();
    hours.sort_by(|&a, &b| {
        at(a).sum::<f64>().total_cmp(&at(b).sum()).then(at(a).map(f64::to_bits).cmp(at(b).map(f64::to_bits)))
    });
    hours.chunk_by(|&a, &b| at(a).eq(at(b))).map(|same| (same[0], same.len() as f64 / count as f64)).collect()
}

/// The means of `count` equally likely strata of lognormal noise, in the order of one Sobol dimension,
/// which spreads them evenly over the hours and over other workloads' strata.
fn noise(count: usize, dimension: u32, deviation: f64) -> Vec<f64> {
    let (mut noise, mut order) = (vec![1.0; count], (0..count).collect::<Vec<_>>());
    order.sort_by_cached_key(|&index| {
        let point = sobol_burley::parts::sobol_rev((index as u32).reverse_bits(), dimension);
        sobol_burley::parts::owen_scramble_rev(point, sobol_burley::parts::hash(dimension)).reverse_bits()
    });
    let load_below = |rank: usize| normal_cdf(normal_quantile(rank as f64 / count as f64) - deviation);
    for (rank, index) in order.into_iter().enumerate() {
        noise[index] = count as f64 * (load_below(rank + 1) - load_below(rank));
    }
    noise
}

/// Keeps the rank of each load, given with its share of time, and makes it the true mean load at that rank. Otherwise
/// a workload's peaks would depend on which hours its few highest strata fell on.
fn follow(curve: &Curve, loads: &mut [(f64, f64)]) {
    let mut ranked: Vec<_> = loads.iter_mut().collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut time, mut below, last) = (0.0, 0.0, ranked.len() - 1);
    for (rank, (load, share)) in ranked.into_iter().enumerate() {
        time += *share;
        if *load > 0.0 {
            let reached = if rank == last { 1.0 } else { curve.load_in_quietest(time).clamp(below, 1.0) };
            (*load, below) = ((reached - below) / *share, reached);
        }
    }
}

fn in_lanes(count: usize, value: impl Fn(usize) -> f64) -> Vec<Lanes> {
    let block =
        |first: usize| Lanes::from_fn(|lane| if first + lane < count { value(first + lane) } else { 0.0 });
    (0..count).step_by(LANES).map(block).collect()
}
