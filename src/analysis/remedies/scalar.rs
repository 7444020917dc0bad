//! The text in which a rewrite is made: a YAML scalar in any style, or a whole file.

use crate::diagnostic::Edit;
use crate::ir::{Offsets, Quoting};
use crate::source::{Sources, Span};
use crate::yaml::{self, Editor, Style, Trail};

pub struct Scalar<'a> {
    /// Decoded.
    pub text: &'a str,
    pub offsets: Offsets,
    pub quoting: Quoting,
    /// Whether it is a route's `when`.
    pub is_condition: bool,
    span: Span,
    in_flow: bool,
    source: &'a str,
}

impl<'a> Scalar<'a> {
    pub fn at(
        span: Span,
        in_yaml: Option<(&Editor, &Trail<'a>)>,
        sources: &'a Sources,
    ) -> Option<Self> {
        let source = &*sources[span.file].text;
        let (text, span, quoting) = match in_yaml {
            None => (source, Span::new(span.file, 0..source.len()), Quoting::Verbatim),
            Some((_, trail)) => {
                let scalar = trail.node.scalar()?;
                let quoting = match scalar.style {
                    Style::Plain => Quoting::Plain,
                    Style::SingleQuoted => Quoting::Single,
                    Style::DoubleQuoted => Quoting::Double,
                    Style::Block => Quoting::Verbatim,
                };
                (&*scalar.text, trail.node.span, quoting)
            }
        };
        let key = in_yaml.and_then(|(_, trail)| trail.levels.last()?.1);
        Some(Self {
            text,
            offsets: Offsets::new(text, span, quoting, sources),
            quoting,
            is_condition: key == Some("when"),
            span,
            in_flow: in_yaml.is_some_and(|(editor, trail)| editor.is_in_flow(trail)),
            source,
        })
    }

    pub fn holds(&self, span: Span) -> bool {
        span.file == self.span.file && self.span.start <= span.start && span.end <= self.span.end
    }

    /// The pieces with their escapes. A plain scalar that cannot hold them gains quotes.
    pub fn edits(&self, mut pieces: Vec<(Span, String)>) -> Option<Vec<Edit>> {
        let quote = u32::from(matches!(self.quoting, Quoting::Single | Quoting::Double));
        let inside = |at: u32| at.max(self.span.start + quote).min(self.span.end - quote);
        for (span, _) in &mut pieces {
            *span = self.holds(*span).then(|| Span {
                start: inside(span.start),
                end: inside(span.end),
                ..*span
            })?;
        }
        pieces.sort_by_key(|(span, _)| *span);
        let written = &self.source[self.span.range()];
        let quoting = match self.quoting {
            Quoting::Plain if self.stays_plain(&pieces)? => Quoting::Plain,
            // What is there already must need no escape.
            Quoting::Plain if !written.contains(['"', '\\']) => Quoting::Double,
            Quoting::Plain => (!written.contains('\'')).then_some(Quoting::Single)?,
            other => other,
        };
        let escaped = pieces.into_iter().map(|(span, text)| {
            let text = match quoting {
                Quoting::Double => text.replace('\\', "\\\\").replace('"', "\\\""),
                Quoting::Single => text.replace('\'', "''"),
                Quoting::Plain | Quoting::Verbatim => text,
            };
            Edit { span, text }
        });
        let mark = (quoting != self.quoting).then_some(if quoting == Quoting::Double {
            "\""
        } else {
            "'"
        });
        let [open, close] = [self.span.start, self.span.end].map(|at| {
            mark.map(|mark| Edit {
                span: Span { start: at, end: at, ..self.span },
                text: mark.into(),
            })
        });
        let mut edits = Vec::from_iter(open.into_iter().chain(escaped).chain(close));
        // Editors differ on the order of two insertions at one place.
        edits.dedup_by(|next, last| {
            let touches = last.span.end == next.span.start;
            if touches {
                last.span.end = next.span.end;
                last.text += &next.text;
            }
            touches
        });
        Some(edits)
    }

    fn stays_plain(&self, pieces: &[(Span, String)]) -> Option<bool> {
        let (mut new, mut copied) = (String::new(), self.span.start as usize);
        for (span, text) in pieces {
            new.extend([self.source.get(copied..span.start as usize)?, text]);
            copied = span.end as usize;
        }
        new += self.source.get(copied..self.span.end as usize)?;
        let new = Vec::from_iter(new.lines().map(str::trim)).join(" ");
        // Python's parsers end a plain scalar between brackets at a `?`.
        if self.in_flow && new.contains('?') {
            return Some(false);
        }
        let list = if self.in_flow { format!("[{new}]") } else { format!("- {new}") };
        Some(yaml::to_json(&list).is_ok_and(|read| read == serde_json::json!([new])))
    }
}
