//! Tables, fields and figures for `runs` and `inspect`. All text from a run is made printable here.

use std::ops::Range;
use std::time::Duration;

use clap::builder::styling::AnsiColor;
use serde::Serialize;

use crate::cli::render::{self, Paint};
use crate::cli::run::summary;
use crate::data::Data;
use crate::history::{Route, RunSummary, StepSummary};

#[derive(Default)]
pub struct Cell {
    text: String,
    colour: Option<AnsiColor>,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text: render::one_line(&text).replace('\t', " "), colour: None }
    }
}

impl Cell {
    pub fn painted(&self, paint: Paint) -> String {
        self.colour.map_or_else(|| self.text.clone(), |colour| paint.colour(colour, &self.text))
    }
}

/// A column that is empty in every row is left out.
pub struct Table<const N: usize> {
    pub headings: [&'static str; N],
    /// The columns that are aligned to the right.
    pub numbers: Range<usize>,
    pub rows: Vec<[Cell; N]>,
}

impl<const N: usize> Table<N> {
    pub fn render(&self, paint: Paint) -> String {
        let widths: [_; N] = std::array::from_fn(|column| {
            let width = render::column_width(self.rows.iter().map(|row| &row[column].text));
            (width > 0).then(|| width.max(self.headings[column].len()))
        });
        let line = |row: &[Cell; N]| {
            let cells = row.iter().zip(widths).enumerate().filter_map(|(column, (cell, width))| {
                let padding = " ".repeat(width?.saturating_sub(cell.text.chars().count()));
                let text = cell.painted(paint);
                Some(if self.numbers.contains(&column) { padding + &text } else { text + &padding })
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        let headings = paint.bold(&line(&self.headings.map(|heading| heading.to_owned().into())));
        [headings].into_iter().chain(self.rows.iter().map(line)).map(|line| line + "\n").collect()
    }
}

/// Headings and labelled fields.
pub struct Page {
    pub text: String,
    pub paint: Paint,
    indent: usize,
}

impl Page {
    const LABEL_WIDTH: usize = 11;

    pub fn new(paint: Paint) -> Self {
        Self { text: String::new(), paint, indent: 0 }
    }

    pub fn blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A title with its status and remarks, and under it the fields that `body` writes.
    pub fn section(
        &mut self,
        title: &str,
        status: Cell,
        remarks: &str,
        body: impl FnOnce(&mut Self),
    ) {
        self.blank_line();
        let title = self.paint.bold(&render::one_line(title));
        let parts = [title, status.painted(self.paint), render::one_line(remarks)];
        let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
        self.text += &format!("{:1$}{2}\n", "", self.indent, parts.join("  "));
        self.indent += 2;
        body(self);
        self.indent -= 2;
        self.blank_line();
    }

    /// Every line of the value is indented past the labels, so none can pass for a field.
    pub fn field(&mut self, label: &str, value: &str) {
        let value = render::printable(value.trim_end());
        for (index, line) in value.lines().enumerate() {
            let label = format!("{:1$}", if index == 0 { label } else { "" }, Self::LABEL_WIDTH);
            let label = if index == 0 { self.paint.colour(AnsiColor::Cyan, &label) } else { label };
            self.text += format!("{:1$}{label}{line}", "", self.indent).trim_end();
            self.text.push('\n');
        }
    }

    pub fn optional(&mut self, label: &str, value: Option<&String>) {
        self.field(label, value.map_or("", String::as_str));
    }

    /// Text as it is, and all else as JSON.
    pub fn data(&mut self, label: &str, value: &Data) {
        const ONE_LINE: usize = 80;
        match value.as_str() {
            Some("") => self.field(label, "\"\""),
            Some(text) => self.field(label, text),
            None => {
                let is_long =
                    value.is_larger_than(ONE_LINE * 10) || value.to_json(None).len() > ONE_LINE;
                self.field(label, &value.to_json(is_long.then_some(2)));
            }
        }
    }
}

/// An enum's variant, as JSON spells it.
pub fn name(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

/// Of a run, a step or an attempt.
pub fn status(status: impl Serialize) -> Cell {
    let text = name(status);
    let colour = match text.as_str() {
        "completed" | "taken" | "passed" => AnsiColor::Green,
        "failed" | "killed" | "refused" => AnsiColor::Red,
        "running" => AnsiColor::Cyan,
        _ => AnsiColor::Yellow,
    };
    Cell { text, colour: Some(colour) }
}

/// `2`, or `2, retry 1`.
pub fn round(step: &StepSummary) -> String {
    let retry = step.retry.map(|number| format!(", retry {number}"));
    format!("{}{}", step.round, retry.unwrap_or_default())
}

pub fn route(Route { target, condition, error_kind }: &Route) -> String {
    let target = error_kind.as_ref().map_or(target.clone(), |kind| format!("{target}, on {kind}"));
    match condition {
        Some(condition) => {
            format!("→ {target}, when {}", Vec::from_iter(condition.split_whitespace()).join(" "))
        }
        None => format!("→ {target}"),
    }
}

pub fn local_time(stored: &str) -> String {
    let local = |time: jiff::Timestamp| time.to_zoned(jiff::tz::TimeZone::system());
    let shown = stored.parse().map(|time| local(time).strftime("%Y-%m-%d %H:%M:%S").to_string());
    shown.unwrap_or_else(|_| stored.to_owned())
}

/// From its start to its end, if it has one.
pub fn duration_of(run: &RunSummary) -> Option<String> {
    let (start, end) = (run.started_at.parse().ok()?, run.ended_at.as_ref()?);
    let duration = end.parse::<jiff::Timestamp>().ok()?.duration_since(start);
    Some(seconds(duration.as_secs_f64()))
}

pub fn seconds(seconds: f64) -> String {
    summary::time(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

pub fn tokens(count: u64) -> String {
    if count == 0 { String::new() } else { summary::grouped(count) }
}

pub fn cost(usd: Option<f64>) -> String {
    usd.map(summary::dollars).unwrap_or_default()
}

/// "1.2s, 1,100 tokens, $0.0045", without what is not known.
pub fn figures(time: Option<String>, token_count: u64, cost_usd: Option<f64>) -> String {
    let tokens = (token_count > 0).then(|| format!("{} tokens", tokens(token_count)));
    Vec::from_iter([time, tokens, cost_usd.map(summary::dollars)].into_iter().flatten()).join(", ")
}
