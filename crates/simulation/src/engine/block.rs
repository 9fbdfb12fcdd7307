//! A block of paths that has been played, and each path's metrics.

use gpuhedge_base::math::Lanes;
use gpuhedge_scenario::{
    index::{By, Month},
    metric::{Metric, PathTotals},
};

use super::Numbers;
use crate::{
    contract::Contract,
    ledger::{Demand, Ledger, Span},
    sample::Paths,
};

/// A block of paths that has been played.
pub struct Block<'a> {
    pub numbers: Numbers,
    pub paths: &'a Paths,
    pub demand: &'a Demand,
    /// One for each strategy.
    pub ledgers: &'a [Ledger],
    /// Each strategy's contracts once each month's decisions are made. Empty unless the engine was asked to keep them.
    pub books: &'a [By<Month, Vec<Contract>>],
}

impl Block<'_> {
    #[inline(always)]
    pub fn cost(&self, strategy: usize) -> Lanes {
        self.ledgers[strategy].years.iter().map(|year| year.cost).sum()
    }

    /// Every metric of one strategy, in the order of `Metric::ALL`.
    #[inline(always)]
    pub fn metrics(&self, strategy: usize, lowest_cost: Lanes) -> [Lanes; Metric::ALL.len()] {
        let (ledger, demand) = (&self.ledgers[strategy], self.demand);
        let mut whole = Span::default();
        for year in &ledger.years {
            whole.add(year);
        }
        let totals = PathTotals {
            spend: ledger.spend,
            shortfall_cost: ledger.shortfall_cost,
            baseline_shortfall_cost: self.ledgers[0].shortfall_cost,
            lowest_cost,
            list_cost: demand.list_cost,
            total_tokens: demand.total_tokens,
            value: demand.value,
            committed_value: ledger.totals.streams.iter().map(|stream| stream.committed_value).sum(),
            unserved_value: ledger.totals.streams.iter().map(|stream| stream.unserved_value).sum(),
            busy_list: ledger.totals.flows.busy_list,
            liability: ledger.liability,
            peak_month_spend: ledger.peak_month_spend,
            ..of_span(&whole, self.cost(0), demand.yearly_tokens.iter().copied().sum())
        };
        Metric::all_of(&totals)
    }

    /// One year's metrics, in the order of `Metric::MAIN`.
    #[inline(always)]
    pub fn yearly_metrics(&self, strategy: usize, year: usize) -> [Lanes; Metric::MAIN.len()] {
        let (own, baseline) = (&self.ledgers[strategy].years[year], &self.ledgers[0].years[year]);
        Metric::main_of(&of_span(own, baseline.cost, self.demand.yearly_tokens[year]))
    }
}

/// The totals that a year has too.
#[inline(always)]
fn of_span(
    &Span { cost, token_cost, billed, used }: &Span,
    baseline_cost: Lanes,
    tokens: Lanes,
) -> PathTotals {
    PathTotals { cost, token_cost, billed, used, baseline_cost, tokens, ..PathTotals::default() }
}
