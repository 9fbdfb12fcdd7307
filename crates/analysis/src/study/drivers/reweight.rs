//! What a range or a shift's chance does, read from the paths that were already played by giving them other weights.

use std::sync::OnceLock;

use gpuhedge_base::math::{Z95, normal_quantile};
use gpuhedge_scenario::{
    file::Scale,
    plan::{InputId, Plan},
};
use gpuhedge_simulation::sample::assumed;

/// With fewer paths than this, a short rerun says more.
const FEWEST_PATHS: usize = 4096;
/// A shift that is rarer than this, or as nearly certain, has too few paths on one side.
const RARE: f64 = 0.05;

pub struct PathsDrawn<'a> {
    plan: &'a Plan,
    paths: usize,
    /// A row for each path: its ranges, and then its shifts' starts.
    rows: OnceLock<Vec<Vec<f64>>>,
    /// For each input, each path's normal score among its draws.
    scores: Vec<OnceLock<Option<Vec<f64>>>>,
}

impl<'a> PathsDrawn<'a> {
    pub(super) fn of(plan: &'a Plan, paths: usize) -> Option<Self> {
        (paths >= FEWEST_PATHS).then(|| Self {
            plan,
            paths,
            rows: OnceLock::new(),
            scores: plan.inputs.iter().map(|_| OnceLock::new()).collect(),
        })
    }

    /// It is sampled before the factors are tried side by side, since sampling is parallel too.
    pub(super) fn prepare(&self) {
        self.rows.get_or_init(|| assumed::values(self.plan, 0..self.paths));
    }

    fn column(&self, name: &str) -> Option<impl Iterator<Item = f64>> {
        let at = assumed::names(self.plan).iter().position(|known| known == name)?;
        Some(self.rows.get()?.iter().map(move |row| row[at]))
    }

    /// Weights whose mean is a cubic regression on the draw's normal score, by Hermite polynomials, read at a bump.
    pub(super) fn with_range_at(&self, id: InputId, bump: f64) -> Option<Vec<f64>> {
        let input = Some(&self.plan.inputs[id]).filter(|input| input.scale != Scale::Count)?;
        let scores = self.scores[id.index()].get_or_init(|| self.scores_of(&input.key)).as_ref()?;
        let at = bump * Z95;
        let (second, third) = ((at * at - 1.0) / 2.0, at * (at * at - 3.0) / 6.0);
        Some(
            scores
                .iter()
                .map(|z| 1.0 + z * at + (z * z - 1.0) * second + z * (z * z - 3.0) * third)
                .collect(),
        )
    }

    fn scores_of(&self, name: &str) -> Option<Vec<f64>> {
        let mut ranked: Vec<_> = self.column(name)?.zip(0..).collect();
        ranked.sort_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
        let mut scores = vec![0.0; self.paths];
        for (rank, (_, path)) in ranked.into_iter().enumerate() {
            scores[path] = normal_quantile((rank as f64 + 0.5) / self.paths as f64);
        }
        Some(scores)
    }

    /// The likelihood ratio of each path, if a shift that depends on no other had another chance.
    pub(super) fn with_chance(&self, id: InputId, chance: f64) -> Option<Vec<f64>> {
        let stands_alone = |shift: &&gpuhedge_scenario::plan::Shift| {
            shift.rivals.is_empty() && shift.requires.is_none() && shift.window.1 < self.plan.horizon()
        };
        let shift = self.plan.shifts.iter().find(|shift| shift.chance == id).filter(stands_alone)?;
        let happened: Vec<_> =
            self.column(&format!("shift.{}.start", shift.name))?.map(|start| !start.is_nan()).collect();
        let share = happened.iter().filter(|&&did| did).count() as f64 / self.paths as f64;
        let weight = |&did: &bool| if did { chance / share } else { (1.0 - chance) / (1.0 - share) };
        (RARE..=1.0 - RARE).contains(&share).then(|| happened.iter().map(weight).collect())
    }
}
