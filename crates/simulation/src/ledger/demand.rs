//! The work that is asked for, which cost per token divides by and overheads are shared by.

use gpuhedge_base::math::{Lanes, vectorized};
use gpuhedge_scenario::{
    index::{By, Id, Month, StreamId},
    plan::Plan,
};
use gpuhedge_serving::Phase;
use ndarray::{Array2, ArrayView1};

use crate::{placement::Rental, sample::Work};

/// What is asked for on a block of paths, which is the same for every strategy.
#[derive(Debug, Clone, Default)]
pub struct Demand {
    /// Present values, in millions of tokens: output by month and by year, and input plus output in all.
    pub monthly_tokens: By<Month, Lanes>,
    pub yearly_tokens: Vec<Lanes>,
    pub total_tokens: Lanes,
    /// The present value of all the work at the cheapest on-demand price.
    pub list_cost: Lanes,
    /// The on-demand value of all the work.
    pub value: Lanes,
    /// Each stream's share of each month's on-demand value, by `[month, stream]`. In a month with no work
    /// it is the share of the whole path's, and with none at all the shares are even. A lone stream has none.
    shares: Array2<Lanes>,
}

impl Demand {
    pub fn new(plan: &Plan) -> Self {
        let sharers = if plan.streams.len() > 1 { plan.streams.len() } else { 0 };
        Self {
            monthly_tokens: By::filled(Lanes::ZERO, plan.months()),
            yearly_tokens: vec![Lanes::ZERO; plan.calendar.years()],
            shares: Array2::default((plan.months(), sharers)),
            ..Self::default()
        }
    }

    /// Takes in the months one after another, from the first.
    #[inline(always)]
    pub fn add_month(
        &mut self,
        plan: &Plan,
        month: Month,
        work: &By<StreamId, Work>,
        rentals: &By<StreamId, Rental>,
    ) {
        let discount = plan.discount[month];
        if month == Month::TODAY {
            self.yearly_tokens.fill(Lanes::ZERO);
            (self.total_tokens, self.list_cost, self.value) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
        }
        let (mut value, mut tokens) = (Lanes::ZERO, Lanes::ZERO);
        for ((index, stream), work) in plan.streams.entries().zip(work) {
            value += work.volume * rentals[index].cheapest;
            if let Some(share) = self.shares.get_mut([month.position(), index.position()]) {
                *share = work.volume * rentals[index].cheapest;
            }
            // Prefill and decode are the same tokens.
            if plan.workloads[stream.workload].in_tokens && stream.phase != Phase::Prefill {
                tokens += work.volume * discount;
                self.total_tokens += work.volume * discount * work.total_tokens;
            }
        }
        self.monthly_tokens[month] = tokens;
        self.yearly_tokens[month.year()] += tokens;
        self.list_cost += value * discount;
        self.value += value;
    }

    #[inline(always)]
    pub(super) fn share(&self, month: Month, stream: StreamId) -> Option<&Lanes> {
        self.shares.get([month.position(), stream.position()])
    }

    /// Turns each month's values into shares, once all months are in.
    pub fn share_out(&mut self) {
        if self.shares.is_empty() {
            return;
        }
        let even = 1.0 / self.shares.ncols() as f64;
        let overall = |values: ArrayView1<Lanes>| {
            self.value.gt(0.0).pick(values.iter().copied().sum::<Lanes>() / self.value, even)
        };
        let overall: Vec<_> = self.shares.columns().into_iter().map(overall).collect();
        vectorized! {
            for mut month in self.shares.rows_mut() {
                let all: Lanes = month.iter().copied().sum();
                for (share, &overall) in month.iter_mut().zip(&overall) {
                    *share = all.gt(0.0).pick(*share / all, overall);
                }
            }
        }
    }
}
