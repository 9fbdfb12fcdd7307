//! A block of paths that has been played, and each path's metrics.

use std::ops::Range;

use super::{account::Account, demand::Demand};
use crate::{
    contract::Book,
    math::{Lanes, Mask},
    plan::Metric,
    sample::Paths,
};

/// Two costs this close, as a share of the larger, differ only by rounding.
const SAME_COST: f64 = 1e-11;

/// A block of paths that has been played.
pub(crate) struct Block<'a> {
    /// The paths' numbers. Lanes past these hold paths that were not asked for.
    pub numbers: Range<usize>,
    /// The numbers of all the paths that its observer is shown.
    pub(super) chunk: Range<usize>,
    pub paths: &'a Paths,
    pub demand: &'a Demand,
    /// One for each strategy.
    pub accounts: &'a [Account],
    /// What each strategy holds as the horizon ends.
    pub books: &'a [Book],
}

impl Block<'_> {
    /// The lanes that hold paths that were asked for.
    #[inline(always)]
    pub fn wanted(&self) -> Mask {
        Mask::from_fn(|lane| lane < self.numbers.len())
    }

    #[inline(always)]
    pub fn cost(&self, strategy: usize) -> Lanes {
        self.accounts[strategy].years.iter().map(|year| year.cost).sum()
    }

    /// Every metric of one strategy, in the order of `Metric::ALL`. NaN marks a ratio with nothing below the line.
    #[inline(always)]
    pub fn metrics(&self, strategy: usize, lowest_cost: Lanes) -> [Lanes; Metric::ALL.len()] {
        let (account, baseline, demand) = (&self.accounts[strategy], &self.accounts[0], self.demand);
        let (cost, baseline_cost) = (self.cost(strategy), self.cost(0));
        let [mut token_cost, mut billed, mut used, mut tokens] = [Lanes::ZERO; 4];
        for (year, &asked) in account.years.iter().zip(&demand.yearly_tokens) {
            (token_cost, tokens) = (token_cost + year.token_cost, tokens + asked);
            (billed, used) = (billed + year.billed, used + year.used);
        }
        let (committed, unserved, value) = (account.committed_value, account.unserved_value, demand.value);
        let mut all = [Lanes::ZERO; Metric::ALL.len()];
        all[Metric::Spend as usize] = account.spend;
        all[Metric::Cost as usize] = cost;
        all[Metric::CostPerOutputMtok as usize] = token_cost.ratio(tokens);
        all[Metric::CostPerTotalMtok as usize] = token_cost.ratio(demand.total_tokens);
        all[Metric::Savings as usize] = difference(baseline_cost, cost);
        all[Metric::CashSavings as usize] =
            difference(baseline_cost - baseline.shortfall_cost, cost - account.shortfall_cost);
        all[Metric::SavingsRate as usize] = difference(demand.list_cost, cost).ratio(demand.list_cost);
        all[Metric::Utilization as usize] = used.ratio(billed);
        all[Metric::ShapeFit as usize] = committed.ratio(account.busy_list);
        all[Metric::Coverage as usize] = committed.min(value).ratio(value);
        all[Metric::Unserved as usize] = unserved.min(value).ratio(value);
        all[Metric::Liability as usize] = account.liability;
        all[Metric::PeakMonthSpend as usize] = account.peak_month_spend;
        all[Metric::Regret as usize] = difference(cost, lowest_cost);
        all
    }

    /// One year's metrics, in the order of `Metric::MAIN`.
    #[inline(always)]
    pub fn yearly_metrics(&self, strategy: usize, year: usize) -> [Lanes; Metric::MAIN.len()] {
        let (own, baseline) = (&self.accounts[strategy].years[year], &self.accounts[0].years[year]);
        let per_token = own.token_cost.ratio(self.demand.yearly_tokens[year]);
        [own.cost, per_token, difference(baseline.cost, own.cost), own.used.ratio(own.billed)]
    }
}

/// `a − b`, but zero where that is only rounding, which would otherwise count as a loss.
#[inline(always)]
fn difference(a: Lanes, b: Lanes) -> Lanes {
    (a - b).when(!(a - b).abs().le(a.abs().max(b.abs()) * SAME_COST))
}
