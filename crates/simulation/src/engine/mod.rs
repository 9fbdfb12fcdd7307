//! Paths × strategies → outcomes, in parallel.
//!
//! Paths are cut into chunks by their count alone, and chunks are merged in order, so the result is the
//! same bits on any number of threads.

mod accounts;
mod block;
mod column;
mod itemized;
mod memory;
mod near_percentile;
mod numbers;
mod ordered;
mod outcomes;
mod recorder;
mod replicates;
mod simulator;

use std::{ops::Range, sync::Arc};

pub use accounts::Account;
pub use block::Block;
pub use column::Column;
use gpuhedge_base::{error::Result, math::LANES};
use gpuhedge_scenario::plan::Plan;
pub use near_percentile::{Ranked, SHARES};
pub use numbers::{Numbers, put_in_order};
use ordered::in_order;
pub use outcomes::{KEPT_PATHS, Outcomes, StrategyOutcomes};
use recorder::PlayOrder;
pub use recorder::Recorder;
pub use replicates::Replicates;
use simulator::Simulator;

use gpuhedge_scenario::index::{By, Month};

use crate::{
    contract::Contract,
    policy,
    sample::{Batches, REPLICATES, Record},
};
use gpuhedge_scenario::plan::effort;

/// A run is cut in at least so many chunks, if it has the paths.
const FEWEST_CHUNKS: usize = 64;
const MOST_CHUNK_PATHS: usize = 4096;

/// One plan, ready to be played.
#[derive(Clone, Copy)]
pub struct Engine<'a> {
    plan: &'a Plan,
    record: Option<&'a Arc<Record>>,
    progress: Option<&'a (dyn Fn(usize) + Sync)>,
    monthly_detail: bool,
    keeps_books: bool,
    reference_only: bool,
    has_accounts: bool,
    only_path: Option<usize>,
}

impl<'a> Engine<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            record: None,
            progress: None,
            monthly_detail: false,
            keeps_books: false,
            reference_only: false,
            has_accounts: plan.checks_the_budget(),
            only_path: None,
        }
    }

    /// Takes demand from a real history.
    pub fn replaying(self, record: Option<&'a Arc<Record>>) -> Self {
        Self { record, ..self }
    }

    /// Reports each batch of finished paths, by their count.
    pub fn reporting(self, progress: &'a (dyn Fn(usize) + Sync)) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Keeps, for each month, what only charts need.
    pub fn with_monthly_detail(self) -> Self {
        Self { monthly_detail: true, ..self }
    }

    /// The contracts of one strategy on the first path, once each month's decisions are made.
    pub fn book_by_month(self, strategy: usize) -> Result<By<Month, Vec<Contract>>> {
        let todays_rungs = policy::todays_rungs(self.plan, self.record)?;
        let mut simulator = Box::new(Simulator::new(Self { keeps_books: true, ..self }, &todays_rungs));
        Ok(simulator.play(Numbers::in_sequence(0, 0..1))?.books[strategy].clone())
    }

    /// Keeps each [`Account`] among the outcomes, if it is `wanted`.
    pub fn with_accounts(self, wanted: bool) -> Self {
        Self { has_accounts: self.has_accounts || wanted, ..self }
    }

    /// Places all work by the general solver, one path at a time.
    pub fn by_reference(self) -> Self {
        Self { reference_only: true, ..self }
    }

    /// Plays some paths, the first of which begins a block, for a recorder.
    pub fn record<R: Recorder>(self, paths: Range<usize>, recorder: &mut R) -> Result<()> {
        let empty = recorder.fresh();
        self.serving(recorder).observe(paths, || empty.fresh(), R::record, |chunk| recorder.merge(chunk))
    }

    /// What `read` finds on one path of a run of so many, given its block and its lane.
    pub fn read_path<T: Send + Default>(
        self,
        (path, paths): (usize, usize),
        read: impl Fn(&Block, usize) -> T + Sync,
    ) -> Result<T> {
        let observe = |found: &mut Option<T>, block: &Block| {
            *found = block.numbers.lane_of(path).map(|lane| read(block, lane));
        };
        let (mut found, engine) = (None, Self { only_path: Some(path), ..self });
        engine.observe(
            Batches::around(path, &(0..paths)),
            || None,
            observe,
            |more| found = more.or(found.take()),
        )?;
        Ok(found.unwrap_or_default())
    }

    fn serving(self, recorder: &impl Recorder) -> Self {
        Self { monthly_detail: self.monthly_detail || recorder.reads_months(), ..self }
    }

    /// Plays some paths, the first of which begins a block. Each chunk's blocks are shown in order to a
    /// fresh observer, and the observers are then handed to `merge` in order.
    pub fn observe<T: Send>(
        self,
        paths: Range<usize>,
        fresh: impl Fn() -> T + Sync,
        observe: impl Fn(&mut T, &Block) + Sync,
        merge: impl FnMut(T) + Send,
    ) -> Result<()> {
        let chunks = chunks(paths.clone());
        let todays_rungs = policy::todays_rungs(self.plan, self.record)?;
        let meter = self.plan.meter.as_ref().map(|meter| (meter, effort::of_path(self.plan) * LANES as f64));
        let play = |simulator: &mut Box<Simulator>, index: usize| -> Result<T> {
            let (chunk, mut observer) = (&chunks[index], fresh());
            for turn in chunk.clone().step_by(LANES) {
                self.plan.cancellation.check()?;
                let each = simulator.batches.block(turn, &paths);
                if self.only_path.is_some_and(|path| !each.contains(&path)) {
                    continue;
                }
                observe(
                    &mut observer,
                    &simulator.play(Numbers::below(paths.end, (turn, each), chunk.len()))?,
                );
                meter.inspect(|(meter, block)| meter.add(*block));
            }
            self.progress.inspect(|report| report(chunk.len()));
            Ok(observer)
        };
        in_order(chunks.len(), || Box::new(Simulator::new(self, &todays_rungs)), play, merge)
    }
}

/// The last chunks are smaller, so that threads end at about the same time.
fn chunks(mut left: Range<usize>) -> Vec<Range<usize>> {
    let (usual, mut chunks) = (left.len().div_ceil(FEWEST_CHUNKS).min(MOST_CHUNK_PATHS), Vec::new());
    while !left.is_empty() {
        let size =
            (left.len() / 4).clamp(usual.min(MOST_CHUNK_PATHS / 8), usual).next_multiple_of(REPLICATES);
        chunks.push(left.start..left.end.min(left.start + size));
        left.start += size;
    }
    chunks
}
