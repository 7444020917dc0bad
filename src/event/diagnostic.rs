//! A diagnostic as events and the page hold it: with its source lines, since the files may change.

use super::{DiagnosticInfo, SourceExcerpt, SourcePlace};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::wording::truncate;
use crate::source::{Sources, Span};

/// Lines shown before a place, lines shown of it, and characters shown of each.
const LINES_BEFORE: u32 = 1;
const LINES: u32 = 4;
const WIDTH: usize = 400;

impl DiagnosticInfo {
    /// `sources` must have had its secrets masked.
    pub fn new(found: &Diagnostic, sources: &Sources) -> Self {
        let related = found.related.iter().map(|it| (it.span, Some(it.text.clone())));
        let places = [(found.span, found.label.clone())].into_iter().chain(related);
        Self {
            rule: found.rule.name.to_owned(),
            places: places.filter_map(|(span, label)| place(span, label, sources)).collect(),
            notes: found.notes.clone(),
            help: found.help.clone(),
        }
    }
}

fn place(span: Span, label: Option<String>, sources: &Sources) -> Option<SourcePlace> {
    let file = sources.get(span.file)?;
    let (start, end) = (file.position(span.start), file.position(span.end));
    let first_line = start.line.saturating_sub(LINES_BEFORE).max(1);
    let last_line = end.line.clamp(start.line, start.line + LINES - 1);
    let line = |number: u32| truncate(file.line(number as usize - 1), WIDTH).into_owned();
    Some(SourcePlace {
        file: file.path.to_string_lossy().into_owned(),
        line: start.line,
        column: start.column,
        end_line: end.line,
        end_column: end.column,
        label,
        excerpt: Some(SourceExcerpt {
            first_line,
            lines: (first_line..=last_line).map(line).collect(),
        }),
    })
}
