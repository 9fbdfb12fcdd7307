//! A scenario's only stream on plain pools of GPUs, for several months at once.
//!
//! Without a cap or resale it takes every committed hour that it can, whatever renting costs, so no programme
//! is set up. Each step goes through all the months, so that the processor need not wait for one to begin the next.

use std::ops::Range;

use super::{
    merit::{self, Merit},
    problem::{held_speed, serve},
};
use crate::{
    contract::{Pool, Supply},
    math::{Lanes, vectorized},
    plan::Plan,
    sample::Paths,
};

#[derive(Default)]
pub(crate) struct Alone {
    /// For each month of the horizon, the share of the work that commitments serve.
    pub served: Vec<Lanes>,
    /// For each pool.
    pub times: Vec<PoolTime>,
    /// By month and then pool.
    merits: Vec<Merit>,
}

/// For one GPU of a pool: its busy hours, and the on-demand price of those and of all its hours.
#[derive(Default, Clone)]
pub(crate) struct PoolTime {
    pub busy: Lanes,
    pub busy_list: Lanes,
    pub list: Lanes,
}

impl Alone {
    /// Places whole months that share one week.
    pub fn place(&mut self, plan: &Plan, paths: &Paths, months: Range<usize>, pools: &[Pool]) {
        let count = pools.len();
        self.served.resize(plan.months(), Lanes::ZERO);
        self.times.resize_with(count.max(self.times.len()), PoolTime::default);
        self.merits.resize_with((months.len() * count).max(self.merits.len()), Merit::default);
        if pools.is_empty() {
            return self.served[months].fill(Lanes::ZERO);
        }
        let (merits, served) = (&mut self.merits[..months.len() * count], &mut self.served[months.clone()]);
        vectorized! {
            for (index, pool) in pools.iter().enumerate() {
                let gpu = gpu_of(pool);
                for (month, merit) in paths.months[months.clone()].iter().zip(merits[index..].iter_mut().step_by(count)) {
                    let speed = held_speed(plan, &month.work[0], pools, 0, gpu);
                    merit.offered = (pool.capacity * speed).per(month.load[0]);
                    match count {
                        1 => merit.reached = merit.offered,
                        _ => merit.cost = month.prices[gpu].on_demand.per(speed),
                    }
                }
            }
            if count > 1 {
                for merits in merits.chunks_exact_mut(count) {
                    merit::stack(merits);
                }
            }
            serve(plan, &paths.whole(months.start), 0, merit::reached(merits));
            for (index, (pool, sums)) in pools.iter().zip(&mut self.times).enumerate() {
                let (mut time, gpu) = (PoolTime::default(), gpu_of(pool));
                for ((month, merits), served) in months.clone().zip(merits.chunks_exact(count)).zip(served.iter_mut()) {
                    let (own, hours) = (&merits[index], plan.calendar.hours_in(month));
                    let busy = if count == 1 { own.reached.per(own.offered) } else { merit::busy(merits, index) }.min(1.0);
                    let list = paths.months[month].prices[gpu].on_demand * hours;
                    time = PoolTime { busy: time.busy + busy * hours, busy_list: time.busy_list + busy * list, list: time.list + list };
                    *served = if index == 0 { own.reached } else { own.reached.max(*served) + 0.0 };
                }
                *sums = time;
            }
        }
    }
}

#[inline(always)]
fn gpu_of(pool: &Pool) -> usize {
    let Supply::Gpu(gpu) = pool.supply else { unreachable!("spend commitments are not plain pools") };
    gpu
}
