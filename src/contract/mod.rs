//! The ledger: what is held, billed, prepaid and owed.

mod book;
mod pools;
mod terms;

pub(crate) use book::Book;
pub(crate) use pools::Pool;
pub(crate) use terms::{Contract, Order, Supply};
