//! Results as JSON.

use serde::Serialize;

pub fn json(value: &impl Serialize) -> String {
    // Results hold only text keys and plain data, which cannot fail to serialize.
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// Adds cells to a line of CSV, each number as JSON writes it and NaN as an empty one. It is here since this crate is optimized.
pub fn write_cells(line: &mut Vec<u8>, values: &[f64]) {
    for value in values {
        line.push(b',');
        if !value.is_nan() {
            serde_json::to_writer(&mut *line, &(value + 0.0)).expect("memory takes any write");
        }
    }
}

/// The same with one `row` of some columns.
pub fn write_row_of(line: &mut Vec<u8>, columns: &[&[f64]], row: usize) {
    columns.iter().for_each(|column| write_cells(line, &column[row..=row]));
}
