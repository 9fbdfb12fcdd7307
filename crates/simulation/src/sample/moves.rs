//! Requests that shifts have moved from one workload to another. They keep following their source's level.

use gpuhedge_base::math::{Lanes, Mask, one_by_one};
use gpuhedge_scenario::plan::Plan;
use ndarray::Array2;

use super::{Drawn, effects::Holding, paths::Sampled};

#[derive(Clone)]
pub(super) struct Moves {
    /// The workloads that requests can leave or reach.
    workloads: Vec<usize>,
    /// The share of one's own requests that another now serves, by `[server, source]` among those.
    shares: Array2<Lanes>,
    /// For each of them, its own requests an hour, in millions, and its answers' length.
    own: Vec<(Lanes, Lanes)>,
}

impl Moves {
    pub fn new(plan: &Plan) -> Self {
        let all = || plan.shifts.iter().filter_map(|shift| shift.moves.as_ref());
        let is_touched =
            |workload: &usize| all().any(|moved| moved.to == *workload || moved.from.contains(workload));
        let workloads: Vec<_> = (0..plan.workloads.len()).filter(is_touched).collect();
        Self { shares: Array2::default((workloads.len(), workloads.len())), workloads, own: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.workloads.is_empty()
    }

    /// Applies the `holding` shifts in turn on some paths. Each moves a share of what its workloads serve by then.
    #[inline(always)]
    pub fn settle(&mut self, plan: &Plan, drawn: &Drawn, paths: &Mask, holding: &Holding) {
        let (count, place) = (self.workloads.len(), |workload: usize| {
            self.workloads.partition_point(|&known| known < workload)
        });
        for server in 0..count {
            for source in (0..count).map(one_by_one) {
                let share = &mut self.shares[[server, source]];
                *share = paths.pick(f64::from(server == source), *share);
            }
        }
        for (shift, phased) in holding {
            let Some(moved) = &plan.shifts[*shift].moves else { continue };
            for &from in &moved.from {
                for source in 0..count {
                    let leaving =
                        (self.shares[[place(from), source]] * drawn[moved.share] * *phased).when(*paths);
                    self.shares[[place(from), source]] -= leaving;
                    self.shares[[place(moved.to), source]] += leaving;
                }
            }
        }
    }

    /// Turns each workload's own level into what it serves. `live_share` is of the month, for a workload.
    pub fn apply(&mut self, plan: &Plan, month: &mut Sampled, live_share: impl Fn(usize) -> Lanes) {
        let own = |&workload: &usize| {
            let (work, shapes) = (&month.work[plan.stream_of(workload)], &plan.workloads[workload].shapes);
            let length = Lanes::from_fn(|lane| shapes.row(work.shape[lane].into()).output_tokens);
            (work.level / length, length)
        };
        self.own.clear();
        self.own.extend(self.workloads.iter().map(own));
        for (server, &workload) in self.workloads.iter().enumerate() {
            let from = |(source, &(requests, _)): (usize, &(Lanes, Lanes))| {
                let live = if source == server { Lanes::ONE } else { live_share(self.workloads[source]) };
                self.shares[[server, source]] * requests * live
            };
            let level = self.own.iter().enumerate().map(from).sum::<Lanes>() * self.own[server].1;
            let streams =
                plan.streams.iter().zip(&mut month.work).filter(|(stream, _)| stream.workload == workload);
            streams.for_each(|(_, work)| work.level = level);
        }
    }
}
