//! `--statistics`

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::format::versioned;
use super::report::Report;
use crate::cli::render::{self, Paint};
use crate::diagnostic::Level;

/// The findings of one rule at one level.
#[derive(Serialize)]
struct Row {
    code: &'static str,
    severity: Level,
    count: usize,
    files: usize,
    certain_fixes: usize,
    likely_fixes: usize,
    summary: &'static str,
}

pub fn json(report: &Report) -> String {
    render::json(&versioned(report, "statistics", serde_json::json!(rows(report))))
}

pub fn table(report: &Report, paint: Paint) -> String {
    let rows = rows(report);
    if rows.is_empty() {
        return String::new();
    }
    let width = render::column_width(rows.iter().map(|row| row.code)).max("Rule".len());
    let heading = format!("Count  Level    {:width$}  Files  Fixes  Problem", "Rule");
    let lines = rows.iter().map(|row| {
        let Row { code, severity, count, files, summary, .. } = row;
        let level = paint.level(*severity, &format!("{:7}", severity.name()));
        let fixes = row.certain_fixes + row.likely_fixes;
        format!("{count:5}  {level}  {code:width$}  {files:5}  {fixes:5}  {summary}\n")
    });
    paint.bold(&heading) + "\n" + &lines.collect::<String>()
}

/// Errors first, and then the most frequent.
fn rows(report: &Report) -> Vec<Row> {
    let mut rows = BTreeMap::new();
    let mut seen = HashSet::new();
    for (part, found) in report.findings() {
        let (code, severity, summary) = (found.rule.name, found.level, found.rule.summary);
        let (count, files, certain_fixes, likely_fixes) = Default::default();
        let empty = Row { code, severity, count, files, certain_fixes, likely_fixes, summary };
        let row = rows.entry((code, severity)).or_insert(empty);
        row.count += 1;
        row.files += usize::from(seen.insert((code, severity.name(), part.real_path(found.span))));
        row.certain_fixes += usize::from(found.has_certain_fix());
        row.likely_fixes += usize::from(found.has_likely_fix());
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by_key(|row| Reverse((row.severity, row.count)));
    rows
}
