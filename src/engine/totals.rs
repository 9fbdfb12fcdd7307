//! What is needed only as a mean, and so is added up over all paths at once. Money is not discounted unless it says so.

use crate::math::Sum;

/// A struct of like numbers that can be gone through in order.
macro_rules! sums {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, Default)]
        pub(crate) struct $name<T> { $($(#[$doc])* pub $field: T,)* }

        impl<T: Copy> $name<T> {
            #[inline(always)]
            pub(super) fn absorb(&mut self, other: &Self) where T: std::ops::AddAssign {
                $(self.$field += other.$field;)*
            }

            pub(super) fn map<U>(&self, f: impl Fn(T) -> U) -> $name<U> {
                $name { $($field: f(self.$field),)* }
            }
        }
    };
}

sums! {
    /// For a strategy as a whole.
    Flows {
        /// The on-demand price of the committed hours: those used and those idle at the time, and all at signing.
        busy_list,
        idle_list,
        list_at_signing,
        busy_hours,
        idle_hours,
        spot_hours,
        on_demand_hours,
        resale,
        fees,
        /// What `switch_months` added to on-demand spend.
        lag_cost,
        /// What cannot be cancelled when the horizon ends.
        owed_after,
        /// The most months that were ever left on the contracts, weighted by their bills.
        lock_in,
    }
}

sums! {
    /// For one stream.
    StreamTotals {
        /// Its chargeback, as a present value.
        cost,
        committed,
        spot,
        on_demand,
        shortfall,
        /// Its share of idle hours and fees, less resale.
        overhead,
        /// Its work in each layer, by on-demand value.
        committed_value,
        spot_value,
        on_demand_value,
        unserved_value,
    }
}

sums! {
    /// For one line of contracts.
    LineTotals {
        gpu_hours,
        billed,
        /// The part of the bills that paid for hours in use.
        used,
        /// The present value of the bills.
        cost,
        /// The on-demand price of its hours at the time.
        list,
    }
}

sums! {
    /// The hourly bills that had expired as a month began, and all that ran until then on those paths.
    Expiry {
        expired,
        running,
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Totals<T> {
    pub flows: Flows<T>,
    pub streams: Vec<StreamTotals<T>>,
    pub lines: Vec<LineTotals<T>>,
}

impl Totals<Sum> {
    pub(super) fn zero(streams: usize, lines: usize) -> Self {
        let (streams, lines) = (vec![Default::default(); streams], vec![Default::default(); lines]);
        Self { flows: Flows::default(), streams, lines }
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.flows = Flows::default();
        self.streams.fill(Default::default());
        self.lines.fill(Default::default());
    }

    #[inline(always)]
    pub(super) fn add(&mut self, other: &Self) {
        self.flows.absorb(&other.flows);
        self.streams.iter_mut().zip(&other.streams).for_each(|(sum, more)| sum.absorb(more));
        self.lines.iter_mut().zip(&other.lines).for_each(|(sum, more)| sum.absorb(more));
    }

    pub fn means(&self, paths: usize) -> Totals<f64> {
        let mean = |sum: Sum| sum.total() / paths as f64;
        Totals {
            flows: self.flows.map(mean),
            streams: self.streams.iter().map(|stream| stream.map(mean)).collect(),
            lines: self.lines.iter().map(|line| line.map(mean)).collect(),
        }
    }
}
