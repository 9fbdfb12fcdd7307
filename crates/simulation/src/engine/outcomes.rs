//! What a run leaves: a column for each metric of each strategy, and sums that can be merged.

use std::{ops::Range, sync::Arc};

use gpuhedge_base::{
    error::Result,
    math::{LANES, Lanes, Sum, vectorized},
};
use gpuhedge_scenario::{
    index::{By, Month},
    metric::Metric,
    plan::Plan,
};
use rayon::prelude::*;

use super::{
    Account, Block, Engine, PlayOrder, Recorder, accounts::Accounts, column::Column, memory,
    replicates::Replicates,
};
use crate::ledger::{Expiry, Totals};

/// A run keeps every value of this many paths, and of a longer run only what its statistics need.
pub const KEPT_PATHS: usize = 32_768;
/// A longer run takes its first bounds for the percentiles from this many.
const PILOT_PATHS: usize = 8192;

/// Of how many of its paths a run holds every value at some time.
pub(super) fn kept(paths: usize) -> usize {
    if paths > KEPT_PATHS { PILOT_PATHS } else { paths }
}

#[derive(Debug, Clone)]
pub struct Outcomes {
    pub paths: usize,
    pub strategies: Vec<StrategyOutcomes>,
}

#[derive(Debug, Clone)]
pub struct StrategyOutcomes {
    /// In the order of `Metric::ALL`.
    overall: Vec<Column>,
    /// For each year, in the order of `Metric::MAIN`.
    yearly: Vec<[Column; Metric::MAIN.len()]>,
    /// Both are empty unless the engine was asked for accounts.
    accounts: Arc<[Account]>,
    account_columns: Vec<Column>,
    /// Whether savings are negative: overall, and then in each year.
    losses: Vec<Replicates>,
    pub totals: Totals<Sum>,
    /// By month, with one more for the end of the horizon.
    expiries: By<Month, Expiry<Sum>>,
}

impl StrategyOutcomes {
    pub fn account(&self, account: Account) -> Option<&Column> {
        Some(&self.account_columns[self.accounts.iter().position(|&kept| kept == account)?])
    }

    /// A metric over the horizon or, if it is one of the main ones or the budget's, in one year.
    pub fn column(&self, metric: Metric, year: Option<usize>) -> &Column {
        if Metric::BUDGET.contains(&metric) {
            return self
                .account(Account::Budget(metric, year))
                .expect("a run keeps the budget that its plan checks");
        }
        match year.zip(Metric::MAIN.iter().position(|&main| main == metric)) {
            Some((year, main)) => &self.yearly[year][main],
            None => &self.overall[metric as usize],
        }
    }

    fn column_mut(&mut self, metric: Metric, year: Option<usize>) -> &mut Column {
        if let Some(at) = self.accounts.iter().position(|&kept| kept == Account::Budget(metric, year)) {
            return &mut self.account_columns[at];
        }
        match year.zip(Metric::MAIN.iter().position(|&main| main == metric)) {
            Some((year, main)) => &mut self.yearly[year][main],
            None => &mut self.overall[metric as usize],
        }
    }

    /// A copy that has only the means of other figures.
    fn with_values_of(&self, figures: &[(Metric, Option<usize>)]) -> Self {
        let mut copy = self.with_columns(Column::mean_only);
        for &(metric, year) in figures {
            *copy.column_mut(metric, year) = self.column(metric, year).clone();
        }
        copy
    }

    fn with_columns(&self, change: fn(&Column) -> Column) -> Self {
        Self {
            overall: self.overall.iter().map(change).collect(),
            yearly: self.yearly.iter().map(|year| year.each_ref().map(change)).collect(),
            accounts: self.accounts.clone(),
            account_columns: self.account_columns.iter().map(change).collect(),
            losses: self.losses.clone(),
            totals: self.totals.clone(),
            expiries: self.expiries.clone(),
        }
    }

    fn set(&mut self, (metric, year): (Metric, Option<usize>), column: Column) {
        if metric == Metric::Savings {
            self.losses[year.map_or(0, |year| year + 1)] = column.share_below_zero();
        }
        *self.column_mut(metric, year) = column;
    }

    pub fn losses(&self, year: Option<usize>) -> &Replicates {
        &self.losses[year.map_or(0, |year| year + 1)]
    }

    /// What expired as each month began, and as the horizon ended, summed over the paths.
    pub fn expiries(&self) -> impl Iterator<Item = (Month, Expiry<f64>)> {
        self.expiries.entries().map(|(month, expiry)| (month, expiry.over(1)))
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut Column> {
        self.overall.iter_mut().chain(self.yearly.as_flattened_mut()).chain(&mut self.account_columns)
    }
}

impl Outcomes {
    /// These, with some figures of each path a `share` of the way to another run's. Both must have kept every value.
    pub fn towards(&self, other: &Self, share: f64, figures: &[(Metric, Option<usize>)]) -> Self {
        let mut mixed = self.with_values_of(figures);
        for (own, other) in mixed.strategies.iter_mut().zip(&other.strategies) {
            for &(metric, year) in figures {
                own.set((metric, year), own.column(metric, year).towards(other.column(metric, year), share));
            }
        }
        mixed
    }

    /// These, with some figures moved as they moved between two shorter runs, if that was the same on every path.
    pub fn moved_as(&self, before: &Self, after: &Self, figures: &[(Metric, Option<usize>)]) -> Option<Self> {
        let mut moved = self.with_values_of(figures);
        for (own, (before, after)) in
            moved.strategies.iter_mut().zip(before.strategies.iter().zip(&after.strategies))
        {
            for &(metric, year) in figures {
                let (before, after) =
                    (before.column(metric, year).values()?, after.column(metric, year).values()?);
                let by = after[0] - before[0];
                let is_alike = |(before, after): (&f64, &f64)| {
                    (after - before - by).abs() <= 1e-9 * (by.abs() + before.abs())
                };
                let values: Vec<_> =
                    own.column(metric, year).values()?.iter().map(|value| value + by).collect();
                own.set((metric, year), before.iter().zip(after).all(is_alike).then(|| Column::of(&values))?);
            }
        }
        Some(moved)
    }

    /// Those of some of the strategies, with each path's value of only some figures.
    pub fn of(&self, strategies: &[usize], figures: &[(Metric, Option<usize>)]) -> Self {
        let strategies = strategies.iter().map(|&index| self.strategies[index].with_values_of(figures));
        Self { paths: self.paths, strategies: strategies.collect() }
    }

    fn with_values_of(&self, figures: &[(Metric, Option<usize>)]) -> Self {
        self.of(&(0..self.strategies.len()).collect::<Vec<_>>(), figures)
    }

    pub fn has_every_value(&self) -> bool {
        self.strategies[0].overall[0].values().is_some()
    }

    fn new(Engine { plan, has_accounts, .. }: Engine) -> Self {
        let accounts: Arc<[_]> = if has_accounts { Account::all(plan).into() } else { Arc::default() };
        let years = plan.calendar.years();
        let of = |lines: usize| StrategyOutcomes {
            overall: Metric::ALL.map(Column::of_metric).into(),
            yearly: vec![Metric::MAIN.map(Column::of_metric); years],
            accounts: accounts.clone(),
            account_columns: vec![Column::keeping_all(); accounts.len()],
            losses: vec![Replicates::default(); years + 1],
            totals: Totals::zero(plan, lines),
            expiries: By::filled(Expiry::default(), plan.months() + 1),
        };
        Self {
            paths: 0,
            strategies: plan.strategies.iter().map(|strategy| of(strategy.lines(plan).len())).collect(),
        }
    }

    fn record_accounts(&mut self, plan: &Plan, block: &Block) {
        let shared = Accounts::new(plan, block);
        for (index, strategy) in self.strategies.iter_mut().enumerate() {
            let values = shared.of(index, &strategy.accounts);
            vectorized! {
                for (column, values) in strategy.account_columns.iter_mut().zip(&values) {
                    column.add(&block.numbers, values);
                }
            }
        }
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut Column> {
        self.strategies.iter_mut().flat_map(StrategyOutcomes::columns)
    }
}

impl Recorder for Outcomes {
    /// Empty outcomes that keep what these keep.
    fn fresh(&self) -> Self {
        let of = |old: &StrategyOutcomes| StrategyOutcomes {
            losses: vec![Replicates::default(); old.losses.len()],
            totals: old.totals.cleared(),
            expiries: By::filled(Expiry::default(), old.expiries.len()),
            ..old.with_columns(Column::fresh)
        };
        Self { paths: 0, strategies: self.strategies.iter().map(of).collect() }
    }

    fn record(&mut self, block: &Block) {
        if self.paths == 0 {
            self.columns().for_each(|column| column.reserve(block.numbers.chunk_paths));
        }
        self.paths += block.numbers.count;
        vectorized! {
            let (numbers, wanted, mut lowest_cost) = (&block.numbers, block.numbers.wanted, Lanes::INFINITY);
            for strategy in 0..self.strategies.len() {
                lowest_cost = lowest_cost.min(block.cost(strategy));
            }
            for (index, strategy) in self.strategies.iter_mut().enumerate() {
                let metrics = block.metrics(index, lowest_cost);
                strategy.losses[0].add(numbers.turn, Lanes::ONE.when(metrics[Metric::Savings as usize].lt(0.0)), wanted);
                for (column, values) in strategy.overall.iter_mut().zip(&metrics) {
                    column.add(numbers, values);
                }
                for (year, (losses, columns)) in strategy.losses[1..].iter_mut().zip(&mut strategy.yearly).enumerate() {
                    let metrics @ [_, _, savings, _] = block.yearly_metrics(index, year);
                    losses.add(numbers.turn, Lanes::ONE.when(savings.lt(0.0)), wanted);
                    for (column, values) in columns.iter_mut().zip(&metrics) {
                        column.add(numbers, values);
                    }
                }
                let some = (numbers.count < LANES).then_some(&wanted);
                strategy.totals.add_paths(&block.ledgers[index].totals, some);
                for (month, expiry) in &block.ledgers[index].expiries {
                    strategy.expiries[*month].add_paths(expiry, some);
                }
            }
        }
        if self.paths == block.numbers.chunk_paths {
            self.columns().for_each(Column::close);
        }
    }

    fn merge(&mut self, other: Self) {
        self.paths += other.paths;
        for (strategy, more) in self.strategies.iter_mut().zip(other.strategies) {
            strategy.totals.add(&more.totals);
            strategy.expiries.iter_mut().zip(&more.expiries).for_each(|(sum, more)| sum.add(more));
            strategy.losses.iter_mut().zip(&more.losses).for_each(|(losses, more)| losses.merge(more));
            strategy
                .columns()
                .zip(more.overall.into_iter().chain(more.yearly.into_flattened()).chain(more.account_columns))
                .for_each(|(column, more)| column.merge(more));
        }
    }

    fn reads_months(&self) -> bool {
        self.strategies.iter().any(|strategy| !strategy.accounts.is_empty())
    }
}

impl Engine<'_> {
    /// The outcomes of the first so many paths.
    pub fn run(self, paths: usize) -> Result<Outcomes> {
        self.run_recording(paths, &mut ())
    }

    /// The same, while some recorders watch.
    pub fn run_recording(self, paths: usize, recorders: &mut impl Recorder) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new(self);
        self.extend(&mut outcomes, paths, recorders)?;
        Ok(outcomes)
    }

    /// The outcomes of some paths, with every value kept. The first path begins a block.
    pub fn run_keeping_all(self, paths: Range<usize>) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new(self);
        self.add_paths(&mut outcomes, paths, &mut ())?;
        Ok(outcomes)
    }

    /// Only each strategy's cost on some paths, which is all that a comparison of means needs.
    pub fn costs(self, paths: Range<usize>) -> Result<Vec<Replicates>> {
        let empty = vec![Replicates::default(); self.plan.strategies.len()];
        let observe = |costs: &mut Vec<Replicates>, block: &Block| {
            for (strategy, cost) in costs.iter_mut().enumerate() {
                cost.add(block.numbers.turn, block.cost(strategy), block.numbers.wanted);
            }
        };
        let mut costs = empty.clone();
        self.observe(
            paths,
            || empty.clone(),
            observe,
            |more| costs.iter_mut().zip(&more).for_each(|(cost, more)| cost.merge(more)),
        )?;
        Ok(costs)
    }

    /// One figure of each strategy on the first so many paths, with every value kept in some order.
    pub fn columns(
        self,
        paths: usize,
        figure: impl Fn(&Block, usize) -> Lanes + Sync,
    ) -> Result<Vec<Column>> {
        let empty = vec![Column::keeping_all(); self.plan.strategies.len()];
        let observe = |columns: &mut Vec<Column>, block: &Block| {
            for (strategy, column) in columns.iter_mut().enumerate() {
                column.add(&block.numbers, &figure(block, strategy));
            }
        };
        let mut columns = empty.clone();
        let merge =
            |more: Vec<Column>| columns.iter_mut().zip(more).for_each(|(column, more)| column.merge(more));
        self.observe(0..paths, || empty.clone(), observe, merge)?;
        Ok(columns)
    }

    /// Adds paths, up to so many in all, to outcomes that end on a whole block.
    pub fn extend(self, outcomes: &mut Outcomes, paths: usize, recorders: &mut impl Recorder) -> Result<()> {
        memory::check(self.plan, paths, outcomes.strategies[0].accounts.len())?;
        self.add_paths(outcomes, outcomes.paths..kept(paths), recorders)?;
        // Each stage knows the percentiles better than the last, and so keeps a smaller share of its values.
        while outcomes.paths < paths {
            outcomes.columns().collect::<Vec<_>>().into_par_iter().for_each(Column::narrow);
            self.add_paths(outcomes, outcomes.paths..paths.min(5 * outcomes.paths), recorders)?;
            if !outcomes.columns().all(|column| column.is_whole()) {
                *outcomes = self.serving(recorders).run_keeping_all(0..paths)?;
            }
        }
        Ok(())
    }

    fn add_paths<R: Recorder>(
        self,
        outcomes: &mut Outcomes,
        paths: Range<usize>,
        recorders: &mut R,
    ) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut order = outcomes.has_every_value().then(PlayOrder::default);
        let empty = (outcomes.fresh(), (order.fresh(), recorders.fresh()));
        outcomes.columns().for_each(|column| column.reserve(paths.len()));
        let record = |both: &mut (Outcomes, (Option<PlayOrder>, R)), block: &Block| {
            if self.has_accounts {
                both.0.record_accounts(self.plan, block);
            }
            both.record(block);
        };
        self.serving(&empty).observe(
            paths,
            || empty.fresh(),
            record,
            |chunk| {
                outcomes.merge(chunk.0);
                order.merge(chunk.1.0);
                recorders.merge(chunk.1.1);
            },
        )?;
        if let Some(PlayOrder(played)) = order.filter(|order| !order.0.is_sorted()) {
            outcomes
                .columns()
                .collect::<Vec<_>>()
                .into_par_iter()
                .for_each(|column| column.put_in_order(&played));
        }
        Ok(())
    }
}
