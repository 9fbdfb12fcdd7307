//! The work that is asked for, which cost per token divides by and overheads are shared by.

use gpuhedge_base::math::{Lanes, one_by_one, vectorized, zero};
use gpuhedge_scenario::{
    index::{By, Id, Month, StreamId},
    plan::Plan,
};
use gpuhedge_serving::Phase;
use ndarray::{Array2, ArrayView1};

use crate::{placement::Rentals, sample::Paths};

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

    pub fn add_up(&mut self, plan: &Plan, paths: &Paths, market: &By<Month, Rentals>) {
        let (months, discounts) = (paths.months.as_slice(), plan.discount.as_slice());
        vectorized! {
            let [mut value, mut list_cost, mut total_tokens] = [Lanes::ZERO; 3];
            zero(&mut self.monthly_tokens, months.len());
            for (index, stream) in plan.streams.entries() {
                let mut shares = (!self.shares.is_empty()).then(|| self.shares.column_mut(index.position()));
                for (at, (month, rentals)) in months.iter().zip(market).enumerate() {
                    let worth = month.work[index].volume * rentals.each()[index].cheapest;
                    (value, list_cost) = (value + worth, list_cost + worth * discounts[at]);
                    if let Some(shares) = &mut shares {
                        shares[at] = worth;
                    }
                }
                // Prefill and decode are the same tokens.
                if plan.workloads[stream.workload].in_tokens && stream.phase != Phase::Prefill {
                    for ((month, tokens), &discount) in months.iter().zip(&mut self.monthly_tokens).zip(discounts) {
                        let work = &month.work[index];
                        total_tokens += work.volume * discount * work.total_tokens;
                        *tokens += work.volume * discount;
                    }
                }
            }
            (self.value, self.list_cost, self.total_tokens) = (value, list_cost, total_tokens);
            for (year, months) in self.yearly_tokens.iter_mut().zip(self.monthly_tokens.chunks(12)) {
                *year = months.iter().map(|tokens| *one_by_one(tokens)).sum();
            }
        }
        self.share_out();
    }

    #[inline(always)]
    pub(super) fn share(&self, month: Month, stream: StreamId) -> Option<&Lanes> {
        self.shares.get([month.position(), stream.position()])
    }

    /// Turns each month's values into shares.
    fn share_out(&mut self) {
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
