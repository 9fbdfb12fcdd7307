//! What a strategy holds on a block of paths: each contract's schedule, times its size and rate.

mod book;
mod pools;
mod queue;
mod schedules;
mod signed;
mod supply;

pub use book::{Book, Sales, Settled};
pub use pools::{Pool, pools_at, pools_holding};
pub use signed::{Contract, Interval, Order, list_price, rate_in};
pub use supply::{Meter, Supply, rent_replaced};
