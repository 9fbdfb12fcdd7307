//! Each path's budget, what each workload costs and earns, and the work on today's order. They are read from the
//! ledgers' months, so a run keeps them only on request.

use std::ops::Range;

use gpuhedge_base::math::{Lanes, vectorized};
use gpuhedge_scenario::{
    index::{By, Month, StreamId},
    metric::Metric,
    plan::Plan,
};

use super::Block;
use crate::ledger::{Ledger, MonthDetail};

/// Something that each path has one value of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Account {
    /// One of `Metric::BUDGET`, in a fiscal year or over the horizon.
    Budget(Metric, Option<usize>),
    /// These three are of a workload.
    CostPerToken(usize),
    CostPerRequest(usize),
    Margin(usize),
    /// Present values: what today's order costs, and the cheapest rent of the work that it does.
    OrderCost,
    OrderRent,
    /// The part of that rent which is for tokens, and those tokens in millions.
    OrderTokenRent,
    OrderTokens,
    OrderRentPerCost,
}

impl Account {
    /// Those that have a meaning in a plan.
    pub(super) fn all(plan: &Plan) -> Vec<Self> {
        let metrics = if plan.has_revenue() { &Metric::BUDGET[..] } else { &[Metric::Cash, Metric::Expense] };
        let years = (0..plan.fiscal_years().len()).map(Some).chain([None]);
        let mut all: Vec<_> =
            years.flat_map(|year| metrics.iter().map(move |&metric| Self::Budget(metric, year))).collect();
        for (index, _) in plan.workloads.iter().enumerate().filter(|(_, workload)| workload.in_tokens) {
            all.extend([Self::CostPerToken(index), Self::CostPerRequest(index)]);
            all.extend(plan.revenues[index].map(|_| Self::Margin(index)));
        }
        all.extend([
            Self::OrderCost,
            Self::OrderRent,
            Self::OrderTokenRent,
            Self::OrderTokens,
            Self::OrderRentPerCost,
        ]);
        all
    }
}

/// What every strategy's accounts share on a block of paths.
pub(super) struct Accounts<'a> {
    plan: &'a Plan,
    block: &'a Block<'a>,
    years: Vec<Range<Month>>,
    workloads: Vec<Asked>,
    /// The lowest on-demand cost of each stream's work.
    cheapest: By<Month, By<StreamId, Lanes>>,
}

/// What is asked of one workload.
#[derive(Default)]
struct Asked {
    streams: Vec<StreamId>,
    /// Present values. Tokens are millions of output.
    tokens: Lanes,
    requests: Lanes,
    /// What it would sell for if all of it were served. Empty without revenue.
    sales: By<Month, Lanes>,
}

/// The work on today's order, in present values.
#[derive(Default)]
struct OrderWork {
    rent: Lanes,
    token_rent: Lanes,
    tokens: Lanes,
}

impl<'a> Accounts<'a> {
    pub fn new(plan: &'a Plan, block: &'a Block<'a>) -> Self {
        let cheapest_in = |month| {
            let mut cheapest = By::filled(Lanes::ZERO, plan.streams.len());
            vectorized! {
                for stream in plan.streams.ids() {
                    cheapest[stream] = block.paths.whole(month).cheapest(plan, stream);
                }
            }
            cheapest
        };
        Self {
            plan,
            block,
            years: plan.fiscal_years(),
            workloads: (0..plan.workloads.len()).map(|workload| Asked::of(plan, block, workload)).collect(),
            cheapest: plan.each_month().map(cheapest_in).collect(),
        }
    }

    /// One strategy's value of each account.
    pub fn of(&self, strategy: usize, accounts: &[Account]) -> Vec<Lanes> {
        let ledger = &self.block.ledgers[strategy];
        let earned: Vec<_> = self.workloads.iter().map(|asked| self.earned(ledger, asked)).collect();
        let (work, order_cost) =
            (self.order_work(ledger), ledger.months.iter().map(|month| month.order_cost).sum::<Lanes>());
        let in_year = |metric: Metric, year: Option<usize>| {
            let span = year.map_or(Month::TODAY..self.plan.horizon(), |year| self.years[year].clone());
            let total = |part: fn(&MonthDetail) -> Lanes| {
                ledger.months.within(span.clone()).iter().map(part).sum::<Lanes>()
            };
            let sold = earned.iter().filter(|months| !months.is_empty());
            let revenue = || sold.flat_map(|months| months.within(span.clone())).copied().sum::<Lanes>();
            match metric {
                Metric::Cash => total(|month| month.cash),
                Metric::Expense => total(|month| month.expense),
                Metric::Revenue => revenue(),
                _ => margin(total(|month| month.expense), revenue()),
            }
        };
        let streams = |workload: usize| self.workloads[workload].streams.iter().copied();
        let cost = |workload: usize| {
            streams(workload).map(|stream| ledger.totals.streams[stream].cost).sum::<Lanes>()
        };
        let expense = |stream: StreamId| {
            let (own, api) =
                (&ledger.totals.streams[stream], ledger.totals.itemized.get(stream).map(|items| items.api));
            own.committed + own.spot + own.on_demand + own.overhead + api.unwrap_or_default()
        };
        let value = |account: &Account| match *account {
            Account::Budget(metric, year) => in_year(metric, year),
            Account::CostPerToken(workload) => cost(workload).ratio(self.workloads[workload].tokens),
            Account::CostPerRequest(workload) => cost(workload).ratio(self.workloads[workload].requests),
            Account::Margin(workload) => {
                margin(streams(workload).map(expense).sum(), earned[workload].iter().copied().sum())
            }
            Account::OrderCost => order_cost,
            Account::OrderRent => work.rent,
            Account::OrderTokenRent => work.token_rent,
            Account::OrderTokens => work.tokens,
            Account::OrderRentPerCost => work.rent.ratio(order_cost),
        };
        accounts.iter().map(value).collect()
    }

    /// A workload's revenue by month. Work that is not served earns nothing.
    fn earned(&self, ledger: &Ledger, asked: &Asked) -> By<Month, Lanes> {
        let in_month = |(month, &sales): (Month, &Lanes)| {
            let unserved = |&stream: &StreamId| {
                let so_far = |month: Month| ledger.months[month].unserved_so_far[stream];
                let before = if month == Month::TODAY { Lanes::ZERO } else { so_far(month.before(1)) };
                let value = self.block.paths.months[month].work[stream].volume * self.cheapest[month][stream];
                (so_far(month) - before).over_or_zero(value)
            };
            sales * (1.0 - asked.streams.iter().map(unserved).fold(Lanes::ZERO, Lanes::max)).max(0.0)
        };
        asked.sales.entries().map(in_month).collect()
    }

    /// A stream's committed work is shared among its commitments by what their busy hours can do, since whole replicas
    /// run part empty. One phase of a disaggregated workload counts for its share of the tokens' rent.
    fn order_work(&self, ledger: &Ledger) -> OrderWork {
        let (plan, mut sum) = (self.plan, OrderWork::default());
        vectorized! {
            for (month, detail) in ledger.months.entries().filter(|(_, detail)| !detail.uses.is_empty()) {
                let (cheapest, work) = (&self.cheapest[month], &self.block.paths.months[month].work);
                for (stream, &committed) in detail.committed_work.entries() {
                    let (mut all, mut on_order) = (Lanes::ZERO, Lanes::ZERO);
                    for used in detail.uses.iter().filter(|used| used.stream == stream) {
                        let worth = used.gpu.map_or(Lanes::ONE, |gpu| work[stream].speed[gpu] * cheapest[stream]);
                        (all, on_order) = (all + used.all * worth, on_order + used.on_order * worth);
                    }
                    let rent = committed * on_order.over_or_zero(all) * cheapest[stream] * plan.discount[month];
                    sum.rent += rent;
                    if plan.workload_of(stream).in_tokens {
                        let phases = &self.workloads[plan.streams[stream].workload].streams;
                        sum.token_rent += rent;
                        sum.tokens += rent.over_or_zero(phases.iter().map(|&phase| cheapest[phase]).sum());
                    }
                }
            }
        }
        sum
    }
}

impl Asked {
    fn of(plan: &Plan, block: &Block, index: usize) -> Self {
        let (workload, drawn) = (&plan.workloads[index], &block.paths.drawn);
        let streams = plan.streams.ids().filter(|&stream| plan.streams[stream].workload == index).collect();
        let mut asked = Self { streams, ..Self::default() };
        if !workload.in_tokens {
            return asked;
        }
        let (stream, mut price_index) = (plan.stream_of(index), Lanes::ONE);
        let monthly = |drift: f64| libm::pow(1.0 + drift, 1.0 / 12.0);
        let revenue = plan.revenues[index].map(|prices| (prices, drawn[prices.drift].map(monthly)));
        for month in plan.each_month() {
            let work = &block.paths.months[month].work[stream];
            let row = |lane: usize| workload.shapes.row(work.shape[lane].into());
            let requests = work.volume * 1e6 / Lanes::from_fn(|lane| row(lane).output_tokens);
            asked.tokens += work.volume * plan.discount[month];
            asked.requests += requests * plan.discount[month];
            if let Some((prices, step)) = revenue {
                let input = requests * Lanes::from_fn(|lane| row(lane).input_tokens.unwrap_or(0.0)) / 1e6;
                let today = input * drawn[prices.input]
                    + work.volume * drawn[prices.output]
                    + requests * drawn[prices.request];
                asked.sales.push(today * price_index);
                price_index *= step;
            }
        }
        asked
    }
}

fn margin(expense: Lanes, revenue: Lanes) -> Lanes {
    (revenue - expense).ratio(revenue)
}
