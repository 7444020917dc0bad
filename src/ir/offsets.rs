//! Between a template's text and the file in which it was written.

use std::ops::Range;

use super::{Quoting, Template};
use crate::source::{Sources, Span};

/// A template's offsets, both ways. It takes a walk over the text to build, so ask only when needed.
pub struct Offsets {
    whole: Span,
    /// From the template's text to the decoded scalar.
    unfixing: Pieces,
    /// From the decoded scalar to the file.
    decoding: Pieces,
}

impl Template {
    pub fn offsets(&self, sources: &Sources) -> Offsets {
        let (mut decoded, mut unfixing, mut copied) = (String::new(), Pieces::default(), 0);
        let mut copy = |from: Range<usize>, written: &str| {
            unfixing.push(from, decoded.len()..decoded.len() + written.len());
            decoded.push_str(written);
        };
        for fixed in &self.fixed {
            let (start, end) = (fixed.start as usize, fixed.end as usize);
            let Some(before) = self.text.get(copied..start).filter(|_| start <= end) else { break };
            copy(copied..start, before);
            copy(start..end, &fixed.written);
            copied = end;
        }
        let rest = self.text.get(copied..).unwrap_or_default();
        copy(copied..copied + rest.len(), rest);
        Offsets { unfixing, ..Offsets::new(&decoded, self.span, self.quoting, sources) }
    }
}

impl Offsets {
    /// For `decoded`, which is the value of the scalar or the file at `whole`.
    ///
    /// Folding and indentation change only blanks, so the two are walked side by side, past the
    /// blanks that only one of them has.
    pub fn new(decoded: &str, whole: Span, quoting: Quoting, sources: &Sources) -> Self {
        let source = sources.slice(whole);
        let mut decoding = Pieces::default();
        let (mut from, mut to) =
            (0, usize::from(matches!(quoting, Quoting::Single | Quoting::Double)));
        while let Some(wanted) = decoded[from..].chars().next()
            && let Some((length, is_blank)) = source.get(to..).and_then(|rest| unit(rest, quoting))
        {
            let (taken, length) = match (wanted.is_ascii_whitespace(), is_blank) {
                (true, false) => (1, 0),
                (false, true) => (0, length),
                _ => (wanted.len_utf8(), length),
            };
            let start = whole.start as usize + to;
            decoding.push(from..from + taken, start..start + length);
            (from, to) = (from + taken, to + length);
        }
        Self { whole, unfixing: Pieces::default(), decoding }
    }

    /// Where these bytes of the template's text were written.
    pub fn span(&self, range: Range<usize>) -> Span {
        if self.decoding.0.is_empty() {
            return self.whole;
        }
        let start = self.decoding.start(self.unfixing.start(range.start));
        let end = self.decoding.end(self.unfixing.end(range.end));
        Span::new(self.whole.file, start..if range.is_empty() { start } else { end.max(start) })
    }

    /// The offset in the template's text of a cursor at `offset` in its file.
    pub fn offset(&self, offset: u32) -> usize {
        self.unfixing.reversed().start(self.decoding.reversed().start(offset as usize))
    }
}

/// The length of the source text that gives one character, and whether that is a blank.
fn unit(source: &str, quoting: Quoting) -> Option<(usize, bool)> {
    let first = source.chars().next()?;
    let code = |digits: usize| u32::from_str_radix(source.get(2..2 + digits)?, 16).ok();
    let hex =
        |digits: usize| (2 + digits, matches!(code(digits), Some(0x9 | 0xA | 0xC | 0xD | 0x20)));
    Some(match (quoting, first, source[first.len_utf8()..].chars().next()) {
        (Quoting::Single, '\'', _) => (2, false),
        (Quoting::Double, '\\', Some('u')) if matches!(code(4), Some(0xD800..=0xDBFF)) => {
            (12, false)
        }
        (Quoting::Double, '\\', Some('x')) => hex(2),
        (Quoting::Double, '\\', Some('u')) => hex(4),
        (Quoting::Double, '\\', Some('U')) => hex(8),
        (Quoting::Double, '\\', Some(code)) => {
            (2, "nrtf".contains(code) || code.is_ascii_whitespace())
        }
        _ => (first.len_utf8(), first.is_ascii_whitespace()),
    })
}

/// Ranges of one text, in order, each with what it is in another. Without any, the texts are the same.
#[derive(Default)]
struct Pieces(Vec<(Range<usize>, Range<usize>)>);

impl Pieces {
    fn push(&mut self, from: Range<usize>, to: Range<usize>) {
        match self.0.last_mut() {
            Some(last) if last.0.len() == last.1.len() && from.len() == to.len() => {
                (last.0.end, last.1.end) = (from.end, to.end);
            }
            _ => self.0.push((from, to)),
        }
    }

    fn reversed(&self) -> Self {
        Self(self.0.iter().map(|(from, to)| (to.clone(), from.clone())).collect())
    }

    /// Where what starts at `at` starts in the other text.
    fn start(&self, at: usize) -> usize {
        match self.0.get(self.0.partition_point(|(from, _)| from.end <= at)) {
            Some((from, to)) if from.len() == to.len() => to.start + at.saturating_sub(from.start),
            Some((_, to)) => to.start,
            None => self.0.last().map_or(at, |(_, to)| to.end),
        }
    }

    /// Where what ends at `at` ends in the other text.
    fn end(&self, at: usize) -> usize {
        match self.0.get(self.0.partition_point(|(from, _)| from.end < at)) {
            Some((from, to)) if from.len() == to.len() => to.start + at.saturating_sub(from.start),
            Some((_, to)) => to.end,
            None => self.0.last().map_or(at, |(_, to)| to.end),
        }
    }
}
