//! Tasks on every thread, whose results are taken in order as soon as they can be.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use gpuhedge_base::error::Result;
use rayon::prelude::*;

struct Queue<T, F> {
    /// Results that are ready before their turn.
    early: BTreeMap<usize, Result<T>>,
    taken: usize,
    take: F,
    outcome: Result<()>,
}

/// Does so many tasks, and stops at the first in order that fails. Each thread that gets any makes its own `worker`.
///
/// `take` runs under a lock, so it must not wait for other threads.
pub(super) fn in_order<W, T: Send>(
    tasks: usize,
    worker: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, usize) -> Result<T> + Sync,
    take: impl FnMut(T) + Send,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let queue = Mutex::new(Queue { early: BTreeMap::new(), taken: 0, take, outcome: Ok(()) });
    (0..rayon::current_num_threads().min(tasks)).into_par_iter().with_max_len(1).for_each(|_| {
        let mut own = None;
        while let Some(task) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&task| task < tasks) {
            let result = work(own.get_or_insert_with(&worker), task);
            if result.is_err() {
                next.fetch_max(tasks, Ordering::Relaxed);
            }
            let Queue { early, taken, take, outcome } =
                &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            early.insert(task, result);
            while outcome.is_ok()
                && let Some(result) = early.remove(taken)
            {
                (*outcome, *taken) = (result.map(&mut *take), *taken + 1);
            }
        }
    });
    queue.into_inner().unwrap_or_else(PoisonError::into_inner).outcome
}
