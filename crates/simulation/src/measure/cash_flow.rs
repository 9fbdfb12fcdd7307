//! The cash schedule: what each strategy pays, owes and holds in each month, over all of a run's paths.

use gpuhedge_base::math::{Lanes, Sum, one_by_one, vectorized};
use gpuhedge_scenario::{
    index::{By, Month, ResourceId},
    plan::Plan,
};

use super::{Fan, Layers};
use crate::engine::{Block, Recorder};

/// Percentiles use fewer paths where all would take more than this many values.
const MOST_VALUES: usize = 8_000_000;

/// Means over paths. Money is not discounted.
pub struct CashMonth {
    pub cash: f64,
    pub spread: Fan,
    /// The part of the cash that is a new prepayment.
    pub advanced: f64,
    pub layers: Layers,
    /// What cannot be cancelled as the month begins.
    pub owed: f64,
    /// On average over the month.
    pub held: By<ResourceId, f64>,
}

impl CashMonth {
    /// What sets cash apart from the layers: mostly what is paid ahead of its bills, less the bills that were.
    pub fn prepaid(&self) -> f64 {
        let Layers { committed, spot, on_demand, api, fees, resale, .. } = self.layers;
        self.cash - (committed + spot + on_demand + api + fees - resale)
    }
}

/// By strategy and then by month.
pub type CashSchedule = Vec<By<Month, CashMonth>>;

pub struct CashRecorder<'a> {
    plan: &'a Plan,
    paths: usize,
    /// By strategy and then by month.
    sums: Vec<Sums>,
}

#[derive(Clone)]
struct Sums {
    /// Cash, new prepayments, what is owed, committed bills, and then the ledger's other money.
    money: [Sum; 11],
    held: Vec<Sum>,
    cash: Vec<f64>,
}

impl<'a> CashRecorder<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let empty = Sums {
            money: Default::default(),
            held: vec![Sum::default(); plan.resources.len()],
            cash: Vec::new(),
        };
        Self { plan, paths: 0, sums: vec![empty; plan.strategies.len() * plan.months()] }
    }

    pub fn finish(self) -> CashSchedule {
        let (plan, paths) = (self.plan, self.paths as f64);
        let month = |(month, sums): (Month, &Sums)| {
            let [cash, advanced, owed, committed, spot, on_demand, api, fees, resale, credits, shortfall] =
                sums.money.map(|sum| sum.total() / paths);
            CashMonth {
                cash,
                spread: Fan::of(&sums.cash).unwrap_or_default(),
                advanced,
                layers: Layers { committed, spot, on_demand, api, fees, resale, shortfall, credits },
                owed,
                held: sums
                    .held
                    .iter()
                    .map(|hours| hours.total() / paths / plan.calendar.hours_in(month).0)
                    .collect(),
            }
        };
        self.sums
            .chunks(plan.months())
            .map(|months| plan.each_month().zip(months).map(month).collect())
            .collect()
    }
}

impl Recorder for CashRecorder<'_> {
    fn fresh(&self) -> Self {
        Self::new(self.plan)
    }

    fn record(&mut self, block: &Block) {
        let (wanted, kept) = (block.numbers.wanted, block.numbers.among_first(MOST_VALUES / self.sums.len()));
        let mut sums = self.sums.iter_mut();
        self.paths += block.numbers.count;
        vectorized! {
            for ledger in block.ledgers {
                let mut before = &[Lanes::ZERO; 7];
                for (detail, sums) in ledger.months.iter().zip(&mut sums) {
                    let (own, others) = sums.money.split_at_mut(4);
                    for (sum, lanes) in own.iter_mut().zip([&detail.cash, &detail.advanced, &detail.owed, &detail.span.billed]) {
                        *sum += lanes.when(wanted);
                    }
                    for (sum, (now, before)) in others.iter_mut().zip(detail.money_so_far.iter().zip(before)).map(one_by_one) {
                        *sum += (*now - *before).when(wanted);
                    }
                    for (sum, hours) in sums.held.iter_mut().zip(&detail.held).map(one_by_one) {
                        *sum += hours.when(wanted);
                    }
                    if let Some(kept) = &kept {
                        kept.append(&mut sums.cash, &detail.cash);
                    }
                    before = &detail.money_so_far;
                }
            }
        }
    }

    fn merge(&mut self, next: Self) {
        self.paths += next.paths;
        for (sums, more) in self.sums.iter_mut().zip(next.sums) {
            let (own, theirs) =
                (sums.money.iter_mut().chain(&mut sums.held), more.money.iter().chain(&more.held));
            own.zip(theirs).for_each(|(sum, more)| *sum += *more);
            sums.cash.extend(more.cash);
        }
    }

    fn reads_months(&self) -> bool {
        true
    }
}
