//! Whatever keeps something from a run. Any number of recorders can watch one run, as a tuple.

use super::Block;

pub trait Recorder: Send + Sync + Sized {
    /// An empty recorder with the same settings, for one chunk of paths.
    fn fresh(&self) -> Self;

    fn record(&mut self, block: &Block);

    /// Takes in the chunk that was played after its own.
    fn merge(&mut self, next: Self);

    /// Whether it reads each month of the ledgers, which are otherwise not kept.
    fn reads_months(&self) -> bool;
}

/// The paths, in the order in which they were played.
#[derive(Default)]
pub(super) struct PlayOrder(pub Vec<usize>);

impl Recorder for PlayOrder {
    fn fresh(&self) -> Self {
        Self::default()
    }

    fn record(&mut self, block: &Block) {
        self.0.extend(block.numbers.paths());
    }

    fn merge(&mut self, next: Self) {
        self.0.extend(next.0);
    }

    fn reads_months(&self) -> bool {
        false
    }
}

impl Recorder for () {
    fn fresh(&self) {}

    fn record(&mut self, _: &Block) {}

    fn merge(&mut self, (): Self) {}

    fn reads_months(&self) -> bool {
        false
    }
}

impl<R: Recorder> Recorder for Option<R> {
    fn fresh(&self) -> Self {
        self.as_ref().map(R::fresh)
    }

    fn record(&mut self, block: &Block) {
        self.iter_mut().for_each(|recorder| recorder.record(block));
    }

    fn merge(&mut self, next: Self) {
        self.iter_mut().zip(next).for_each(|(recorder, next)| recorder.merge(next));
    }

    fn reads_months(&self) -> bool {
        self.as_ref().is_some_and(R::reads_months)
    }
}

impl<A: Recorder, B: Recorder> Recorder for (A, B) {
    fn fresh(&self) -> Self {
        (self.0.fresh(), self.1.fresh())
    }

    fn record(&mut self, block: &Block) {
        self.0.record(block);
        self.1.record(block);
    }

    fn merge(&mut self, next: Self) {
        self.0.merge(next.0);
        self.1.merge(next.1);
    }

    fn reads_months(&self) -> bool {
        self.0.reads_months() || self.1.reads_months()
    }
}
