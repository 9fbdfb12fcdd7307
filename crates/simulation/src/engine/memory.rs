//! Refuses at once a run that cannot fit, which is kinder than being killed halfway.

use std::{fs, hint::black_box};

use gpuhedge_base::{
    error::{Error, Result},
    math::Lanes,
    units::thousands,
};
use gpuhedge_scenario::{metric::Metric, plan::Plan};

use super::{Column, outcomes::kept};
use crate::sample::REPLICATES;

/// Below this there is no need to ask.
const SMALL: usize = 64 << 20;
/// At most this share of a long run's values lie near a percentile, with room for vectors to grow.
const NEAR_SHARE: f64 = 0.02;

pub(super) fn check(plan: &Plan, paths: usize, accounts: usize) -> Result<()> {
    let needed = estimate(plan, paths, accounts);
    // Reserving touches no page, and fails under an address-space limit or beyond what the system has.
    if needed < SMALL
        || (needed < container_limit() && black_box(Vec::<u8>::new()).try_reserve_exact(needed).is_ok())
    {
        return Ok(());
    }
    Err(Error::input(format!(
        "{} paths of {} strategies over {} months need about {} MB, which is past this process's memory limit; \
         lower `paths`, or split the strategies over several files",
        thousands(paths),
        plan.strategies.len(),
        plan.months(),
        thousands(needed >> 20),
    )))
}

fn estimate(plan: &Plan, paths: usize, accounts: usize) -> usize {
    let columns =
        plan.strategies.len() * (Metric::ALL.len() + accounts + Metric::MAIN.len() * plan.calendar.years());
    // The kept paths are copied to be put in order, and to be narrowed.
    let values = (3 * kept(paths)).max((paths as f64 * NEAR_SHARE) as usize);
    let chunks = 1 + paths.div_ceil(REPLICATES).min(4 * rayon::current_num_threads());
    let block = plan.months()
        * (plan.streams.len() * (4 + 4 * plan.resources.len())
            + 6 * plan.resources.len()
            + plan.offers.len());
    columns * (values * size_of::<f64>() + chunks * size_of::<Column>())
        + rayon::current_num_threads() * block * size_of::<Lanes>()
}

/// The memory limit of a Linux control group, as containers and Slurm set one.
fn container_limit() -> usize {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = own.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or_default();
    let files = [&format!("/sys/fs/cgroup{own}/memory.max"), "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    files
        .iter()
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
        .unwrap_or(usize::MAX)
}
