//! Each month's actuals against the scenario's paths over the same hours.

use gpuhedge_base::{
    error::{Error, Result},
    math::{Lanes, Z95},
};
use gpuhedge_scenario::{calendar::HOURS_PER_WEEK, index::Month, plan::Plan};
use gpuhedge_simulation::{
    engine::{Block, Engine},
    sample::Paths,
};
use gpuhedge_usage::{
    grid::{HOUR, from_utc, hour_of_week},
    series::Series,
    unit::Unit,
};
use serde::Serialize;

use crate::replay::{Actuals, UsageColumn, work_per_unit};
use gpuhedge_simulation::measure::Fan;

/// A fan is drawn from no more paths than this, which place its edges to 0.15 of a percentile.
const MOST_PATHS: usize = 20_000;
/// No real month repeats a forecast exactly, so a whole month's band reaches at least this far from the median.
const LEAST_REACH: f64 = 0.05;
/// Levels this close, as a share, are the same.
const SAME: f64 = 1e-9;

/// One workload's forecast and actuals, in its column's unit.
#[derive(Debug, Serialize)]
pub struct Track {
    pub workload: String,
    pub unit: String,
    /// The month that is judged: the last with a week of data, or else the last with any.
    pub latest: MonthSeen,
    pub months: Vec<MonthSeen>,
    /// The mean level in every month of the horizon.
    #[serde(skip)]
    pub fan: Vec<(String, Fan)>,
}

#[derive(Debug, Clone, Serialize)]
pub struct MonthSeen {
    #[serde(skip)]
    pub index: Month,
    pub month: String,
    /// The hours with data. The actual and the forecast are means over these.
    pub hours: f64,
    pub actual: f64,
    pub p5: f64,
    pub p50: f64,
    pub p95: f64,
    /// From 0 to 100. `None` where every path is the same.
    pub percentile: Option<f64>,
    /// The band: `p5` to `p95`, widened where that is narrower than a month's own noise.
    pub low: f64,
    pub high: f64,
    pub position: Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Position {
    Below,
    Inside,
    Above,
}

impl Track {
    pub fn is_in_band(&self) -> bool {
        self.latest.position == Position::Inside
    }
}

/// Some hours of one workload's month.
pub(super) struct Window {
    workload: usize,
    unit: Unit,
    month: Month,
    hours: f64,
    /// The profile summed over those hours, up to each hour of the month.
    weights: Vec<f64>,
    actual: f64,
}

impl Window {
    /// The hours for which a series has data.
    pub fn seen(plan: &Plan, workload: usize, series: &Series, month: Month) -> Self {
        Self::new(plan, workload, series.unit, month, |time| {
            let covered = (time + HOUR).min(series.until) - time.max(series.from);
            let level = series.hourly.at(time).filter(|_| covered > 0)?;
            Some((covered as f64 / HOUR as f64, level, plan.workloads[workload].profile[hour_of_week(time)]))
        })
    }

    /// `at` gives an hour's share with data, its level, and the profile there.
    fn new(
        plan: &Plan,
        workload: usize,
        unit: Unit,
        month: Month,
        at: impl Fn(i64) -> Option<(f64, f64, f64)>,
    ) -> Self {
        let start = from_utc(plan.calendar.time_of(plan.calendar.start_of(month)));
        let (mut hours, mut total, mut weights) = (0.0, 0.0, vec![0.0]);
        for hour in 0..plan.calendar.length_of(month).0 as usize {
            let (share, level, profile) = at(start + hour as i64 * HOUR).unwrap_or_default();
            (hours, total) = (hours + share, total + share * level);
            weights.push(weights[hour] + share * profile);
        }
        Self { workload, unit, month, hours, weights, actual: total / hours }
    }

    /// What one path has as the mean over these hours, in the column's unit.
    pub fn forecast(&self, plan: &Plan, paths: &Paths, lane: usize) -> f64 {
        let work = &paths.months[self.month].work[plan.stream_of(self.workload)];
        let (from, until) = paths.live[self.workload];
        let up_to = |hour: f64| {
            self.weights[((hour - plan.calendar.start_of(self.month).0) as usize).min(self.weights.len() - 1)]
        };
        let live = (up_to(until[lane]) - up_to(from[lane])).max(0.0) / self.hours;
        work.level[lane] * live / work_per_unit(self.unit, &plan.workloads[self.workload], work, lane)
    }

    fn judge(&self, plan: &Plan, forecasts: &[f64]) -> MonthSeen {
        let (Fan { p5, p50, p95, .. }, actual) = (Fan::of(forecasts).unwrap_or_default(), self.actual);
        let burstiness = plan.inputs.median(plan.workloads[self.workload].burstiness);
        // The error of a mean falls with the root of its hours.
        let noise = Z95 * (libm::expm1(burstiness * burstiness) / self.hours).sqrt();
        let reach = 1.0 + LEAST_REACH * (plan.calendar.length_of(self.month).0 / self.hours).sqrt() + noise;
        let (low, high) = (p5.min(p50 / reach), p95.max(p50 * reach));
        let share_below = |level: f64| {
            forecasts.iter().filter(|&&value| value < level).count() as f64 / forecasts.len() as f64
        };
        // Paths that tie with the actual count half.
        let rank =
            share_below(actual * (1.0 - SAME)).midpoint(share_below((actual * (1.0 + SAME)).next_up()));
        let varies = forecasts.iter().any(|value| (value - p50).abs() > SAME * p50);
        let position = match actual {
            _ if actual < low * (1.0 - SAME) => Position::Below,
            _ if actual > high * (1.0 + SAME) => Position::Above,
            _ => Position::Inside,
        };
        let (month, percentile) = (plan.calendar.label(self.month), varies.then_some(100.0 * rank));
        MonthSeen {
            index: self.month,
            month,
            hours: self.hours,
            actual,
            p5,
            p50,
            p95,
            percentile,
            low,
            high,
            position,
        }
    }
}

/// A track for each workload that has data since the start.
pub(super) fn tracks(
    plan: &Plan,
    actuals: &Actuals,
    sources: &[UsageColumn],
    warnings: &mut Vec<String>,
) -> Result<Vec<Track>> {
    let mut tracks = Vec::new();
    for ((workload, series), source) in actuals.known().zip(sources) {
        let seen = plan.each_month().map(|month| Window::seen(plan, workload, series, month));
        let mut windows: Vec<_> = seen.filter(|window| window.hours > 0.0).collect();
        let count = windows.len();
        windows.extend(
            plan.each_month()
                .map(|month| Window::new(plan, workload, series.unit, month, |_| Some((1.0, 0.0, 1.0)))),
        );
        let forecasts = sample(plan, &windows)?;
        let months: Vec<_> = windows[..count]
            .iter()
            .zip(&forecasts)
            .map(|(window, values)| window.judge(plan, values))
            .collect();
        let Some(last) = months.last() else {
            return Err(Error::input(format!(
                "\"{}\" has no value since the scenario's start; pass --assume {} to review the rest",
                series.name, source.workload
            )));
        };
        let latest =
            months.iter().rfind(|month| month.hours >= HOURS_PER_WEEK as f64).unwrap_or(last).clone();
        if last.index != latest.index && last.position != Position::Inside {
            warnings.push(format!(
                "{} is outside the band so far in {}, but under a week of it is in, so {} was judged.",
                source.workload, last.month, latest.month
            ));
        }
        let fan = |(month, values): (Month, &Vec<f64>)| {
            (plan.calendar.label(month), Fan::of(values).unwrap_or_default())
        };
        let fan = plan.each_month().zip(&forecasts[count..]).map(fan).collect();
        tracks.push(Track {
            workload: source.workload.clone(),
            unit: source.unit.clone(),
            latest,
            months,
            fan,
        });
    }
    Ok(tracks)
}

/// Each window's forecast on each path.
fn sample(plan: &Plan, windows: &[Window]) -> Result<Vec<Vec<f64>>> {
    let bare = Plan { held: Vec::new(), later: None, ..plan.with_strategies([]) };
    let empty = || vec![Vec::new(); windows.len()];
    let observe = |forecasts: &mut Vec<Vec<f64>>, block: &Block| {
        for (values, window) in forecasts.iter_mut().zip(windows) {
            block.numbers.append(values, &Lanes::from_fn(|lane| window.forecast(plan, block.paths, lane)));
        }
    };
    let mut all = empty();
    let merge = |more: Vec<Vec<f64>>| all.iter_mut().zip(more).for_each(|(values, more)| values.extend(more));
    Engine::new(&bare).observe(0..plan.paths.min(MOST_PATHS), empty, observe, merge)?;
    Ok(all)
}
