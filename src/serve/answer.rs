//! What the page shows of a run. Figures come with their text, so that they read as on the command line.

use gpuhedge_analysis::study::{Driver, Side, Summary};
use gpuhedge_report::{
    charts::palette,
    memo::Memo,
    terminal, today,
    wording::{self, Baseline},
};
use gpuhedge_scenario::file::Figure;
use gpuhedge_simulation::measure::Fan;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{details, opened::Opened, refusal::Result, slider::SliderFactor};
use crate::{Cancellation, Report, RunOptions, Study};

/// The page asks for these in turn.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// The first paths of the full run.
    Quick,
    Full,
    Flips,
    /// Every study, as the memo and the report have them.
    Details,
}

pub(super) fn of(
    opened: &Opened,
    set: &[String],
    stage: Stage,
    cancellation: &Cancellation,
) -> Result<Value> {
    let settings = opened.admit(set)?;
    let report = match stage {
        Stage::Quick => opened.with(&settings, true)?.run_with(&RunOptions {
            is_brief: true,
            cancellation: cancellation.clone(),
            ..RunOptions::default()
        })?,
        Stage::Full | Stage::Flips => opened.run(&settings, &[], cancellation)?,
        Stage::Details => return Ok(details::of(&opened.run(&settings, Study::ALL, cancellation)?.summary)),
    };
    let figures = Figure::all(&opened.typed(&settings)?.root);
    let controls = opened
        .sliders
        .iter()
        .filter_map(|slider| Some((slider, figures.iter().find(|now| now.key == slider.figure.key)?)));
    if stage == Stage::Flips {
        let scenario = opened.with(&settings, false)?;
        let factors: Vec<_> = controls.filter_map(|(slider, now)| slider.factor(&scenario, now)).collect();
        let bars = factors.iter().zip(report.flips(&factors, cancellation)?);
        return Ok(bars.filter_map(|(factor, bar)| Some(flips(&report.summary, factor, &bar?))).collect());
    }
    let values = controls
        .map(|(slider, now)| (now.key.clone(), json!({ "text": now.text, "place": slider.place_of(now) })));
    let mut answer = results(&report)?;
    answer["values"] = Map::from_iter(values).into();
    answer["command"] = opened.command(&settings).into();
    Ok(answer)
}

fn results(report: &Report) -> Result<Value> {
    let (summary, (header, rows)) = (&report.summary, wording::rows(&report.summary));
    let mut strategies = Vec::new();
    for ((key, result), cells) in summary.ranked().into_iter().zip(rows) {
        let colour = palette::strategy(summary.strategies.get_index_of(key).unwrap_or(0));
        // With no tokens, two columns hold totals. The page compares only figures of one metric.
        let (metric, unit) = match result.cost_per_output_mtok {
            Some(stats) => ("cost_per_output_mtok", stats),
            None => ("cost", result.cost),
        };
        let figures = [
            Some(("cost", result.cost.mean)),
            Some((metric, unit.p50)),
            Some((metric, unit.worst5)),
            Some(("savings", result.savings.mean)),
            Some(("savings", result.savings.worst5)),
            Some(("chance_of_loss", result.chance_of_loss)),
            result.utilization.map(|stats| ("utilization", stats.mean)),
        ];
        strategies.push(json!({
            "key": key,
            "name": cells[0],
            "colour": palette::hex(colour),
            "ruled_out": summary.objection_to(key),
            "cells": cells[1..],
            "figures": figures.map(|figure| figure.map(|(metric, value)| json!({ "metric": metric, "value": value }))),
            "spreads": {
                "savings": spread(&report.path_values(key, "savings")?),
                metric: spread(&report.path_values(key, metric)?),
            },
        }));
    }
    // The last column is the rate at which to walk away, which comes with the studies.
    let known = today::ORDER_HEADER.len() - 1;
    let mut order = today::winning_order(summary);
    order.iter_mut().for_each(|line| line.truncate(known));
    Ok(json!({
        "paths": summary.paths,
        "money": summary.currency.total(1.0),
        "against": Baseline::new(summary.waits).to_string(),
        "today": today::in_use(summary),
        "memo": Memo { parts: Vec::new(), ..Memo::of(summary) },
        "best": report.best(),
        "order": { "header": today::ORDER_HEADER[..known], "rows": order },
        "header": header,
        "strategies": strategies,
        "footnote": terminal::footnote(summary),
    }))
}

/// The 5th, 25th, 50th, 75th and 95th percentiles.
fn spread(values: &[f64]) -> Option<[f64; 5]> {
    Fan::of(values).map(|Fan { p5, p25, p50, p75, p95 }| [p5, p25, p50, p75, p95])
}

fn flips(summary: &Summary, factor: &SliderFactor, bar: &Driver) -> Value {
    let flips = bar.flips.iter().map(|flip| {
        let best = flip.best.as_deref().map(|best| summary.labels.of("strategy", best));
        let best = Baseline::new(summary.waits).verdict(best);
        // Between two stops, the mark names the last one at which the verdict holds.
        let stop = |place: f64| {
            if flip.side == Side::Above { (place + 1e-3).floor() } else { (place - 1e-3).ceil() }
        };
        let about = if flip.bracket.is_some() { "" } else { "about " };
        let text = format!(
            "{}: {best}",
            flip.place_with(|place, _| format!("{about}{}", factor.text_at(stop(place))))
        );
        let until = flip.until.as_ref().map(|until| until.value);
        json!({ "place": flip.value, "until": until, "side": flip.side, "text": text })
    });
    json!({ "key": factor.slider.figure.key, "flips": flips.collect::<Vec<_>>() })
}
