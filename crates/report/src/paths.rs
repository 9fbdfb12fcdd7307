//! A row for each path and strategy: `paths.csv`, or `paths.parquet` for a large run.

use std::io::{self, Write};

use gpuhedge_analysis::study::{self, PathBatch};
use gpuhedge_base::{
    error::Result,
    json::{write_cells, write_row_of},
};
use gpuhedge_scenario::{metric::Metric, plan::Plan};
use gpuhedge_simulation::{engine::Outcomes, sample::assumed};
use rayon::prelude::*;

use super::folder::Folder;

/// With more rows than a spreadsheet holds, the file is Parquet.
#[cfg(feature = "parquet")]
const MOST_CSV_ROWS: usize = 1 << 20;
const PATHS_AT_ONCE: usize = 32;

pub fn write(folder: &Folder, plan: &Plan, outcomes: &Outcomes) -> Result<()> {
    let batches = study::every_path(plan, outcomes).map(|batch| batch.map_err(io::Error::other));
    #[cfg(feature = "parquet")]
    if outcomes.paths * plan.strategies.len() >= MOST_CSV_ROWS {
        return folder.stream("paths.parquet", |file| super::parquet::write(file, plan, batches));
    }
    folder.stream("paths.csv", |file| write_csv(file, plan, batches))
}

/// Text as a CSV cell that a spreadsheet shows as text, and does not run as a formula.
pub(super) fn csv_text(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        "'"
    } else {
        ""
    };
    if text.contains([',', '"', ';', '\t', '\r', '\n']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

fn write_csv<'a>(
    file: &mut impl Write,
    plan: &Plan,
    batches: impl Iterator<Item = io::Result<PathBatch<'a>>>,
) -> io::Result<()> {
    let drawn: String = assumed::names(plan).iter().map(|name| format!(",{}", csv_text(name))).collect();
    writeln!(file, "path,strategy,{}{drawn}", Metric::ALL.map(Metric::name).join(","))?;
    let names: Vec<_> =
        plan.strategies.iter().map(|strategy| format!(",{}", csv_text(&strategy.name))).collect();
    for batch in batches {
        let batch = batch?;
        let drawn = assumed::values(plan, batch.numbers.clone());
        let columns: Vec<_> = (0..names.len())
            .map(|strategy| Metric::ALL.map(|metric| batch.values(strategy, metric)))
            .collect();
        let rows_of = |paths: &[usize]| {
            let (mut rows, mut ending) = (Vec::new(), Vec::new());
            for &path in paths {
                let number = (batch.numbers.start + path).to_string();
                ending.clear();
                write_cells(&mut ending, &drawn[path]);
                ending.push(b'\n');
                for (name, columns) in names.iter().zip(&columns) {
                    rows.extend_from_slice(number.as_bytes());
                    rows.extend_from_slice(name.as_bytes());
                    write_row_of(&mut rows, columns, path);
                    rows.extend_from_slice(&ending);
                }
            }
            rows
        };
        // A round's text is written before the next is made, so that its memory is used again.
        let paths: Vec<_> = (0..batch.numbers.len()).collect();
        for round in paths.chunks(PATHS_AT_ONCE * rayon::current_num_threads()) {
            for rows in round.par_chunks(PATHS_AT_ONCE).map(rows_of).collect::<Vec<_>>() {
                file.write_all(&rows)?;
            }
        }
    }
    Ok(())
}
