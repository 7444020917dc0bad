//! The ways to print a report.

use std::fmt::Write;

use serde::Serialize;

use super::report::{Part, Report};
use super::sarif;
use crate::cli::disk;
use crate::cli::render::{self, Paint, one_line, printable};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// Each finding with its source lines and advice
    #[default]
    Full,
    /// One line for each finding
    Concise,
    /// One JSON object, for scripts
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

impl Format {
    pub fn write(self, report: &Report, paint: Paint) -> String {
        let findings = report.findings();
        match self {
            Self::Full => (report.parts.iter())
                .map(|part| render::full(&part.diagnostics, &part.sources, paint))
                .collect(),
            Self::Concise => findings.map(|(part, found)| concise(part, found, paint)).collect(),
            Self::Json => {
                let diagnostics: Vec<_> =
                    findings.map(|(part, found)| finding(part, found)).collect();
                render::json(&versioned(report, "diagnostics", diagnostics.into()))
            }
            Self::Github => findings.map(|(part, found)| annotation(part, found)).collect(),
            Self::Sarif => render::json(&sarif::log(report)),
        }
    }

    pub fn has_summary(self) -> bool {
        !matches!(self, Self::Json | Self::Sarif)
    }
}

/// The outer object of all JSON output.
pub fn versioned(report: &Report, name: &str, value: serde_json::Value) -> serde_json::Value {
    let mut all = serde_json::json!({ "version": 1, name: value });
    if let Some(baselined) = report.baselined {
        all["baselined"] = baselined.into();
    }
    all
}

/// A span as other programs want it. Lines and characters count from 1, and the end is exclusive.
#[derive(Serialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

impl Location {
    pub fn of(span: Span, part: &Part) -> Self {
        let file = &part.sources[span.file];
        let (start, end) = (file.position(span.start), file.position(span.end.max(span.start)));
        Self {
            file: disk::from_here(&file.path),
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        }
    }

    /// With the path that GitHub wants.
    pub fn in_workspace(span: Span, part: &Part) -> Self {
        Self { file: disk::from_workspace(&part.sources[span.file].path), ..Self::of(span, part) }
    }
}

fn concise(part: &Part, found: &Diagnostic, paint: Paint) -> String {
    let file = &part.sources[found.span.file];
    let (path, at) = (one_line(&disk::shown(&file.path)), file.position(found.span.start));
    let (heading, message) = (render::heading(found, paint), one_line(&found.message));
    format!("{path}:{}:{}: {heading}: {message}\n", at.line, at.column)
}

fn finding(part: &Part, found: &Diagnostic) -> serde_json::Value {
    use serde_json::json;
    let placed = |span, mut before: serde_json::Value, after: serde_json::Value| {
        for mut more in [json!(Location::of(span, part)), after] {
            if let (Some(all), Some(more)) = (before.as_object_mut(), more.as_object_mut()) {
                all.append(more);
            }
        }
        before
    };
    let related: Vec<_> = (found.related.iter())
        .map(|label| placed(label.span, json!({ "message": label.text }), json!({})))
        .collect();
    let fix = found.fix.as_ref().map(|fix| {
        let edits =
            fix.edits.iter().map(|edit| placed(edit.span, json!({}), json!({ "text": edit.text })));
        json!({ "title": fix.title, "certain": fix.certain, "edits": edits.collect::<Vec<_>>() })
    });
    placed(
        found.span,
        json!({ "code": found.rule.name, "severity": found.level, "message": found.message }),
        json!({ "help": found.help, "label": found.label, "notes": found.notes, "related": related, "fix": fix }),
    )
}

fn annotation(part: &Part, found: &Diagnostic) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let Location { file, line, column, end_line, end_column } =
        Location::in_workspace(found.span, part);
    let mut out =
        format!("::{} file={},line={line},endLine={end_line}", found.level.name(), property(&file));
    // GitHub takes columns only within one line.
    if line == end_line {
        let _ = write!(out, ",col={column},endColumn={end_column}");
    }
    let mut text = with_advice(found);
    for label in &found.related {
        let Location { file, line, .. } = Location::in_workspace(label.span, part);
        let _ = write!(text, "\n{file}:{line}: {}", label.text);
    }
    format!("{out},title={}::{}\n", found.rule.name, data(&text))
}

/// The message, then the notes and the help on lines of their own.
pub fn with_advice(found: &Diagnostic) -> String {
    let notes = found.notes.iter().map(|note| format!("\nnote: {note}"));
    let help = found.help.iter().map(|help| format!("\nhelp: {help}"));
    std::iter::once(found.message.clone()).chain(notes).chain(help).collect()
}
