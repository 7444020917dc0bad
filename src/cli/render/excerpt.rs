//! The source lines under a diagnostic. miette draws them, but is given only short, clean lines:
//! it slows down on large files, counts columns in bytes, and panics on very long lines.

use std::fmt;
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents, ThemeCharacters, ThemeStyles,
};

use super::{Renderer, filtered, one_line, visible};
use crate::cli::disk;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// Bytes of a line that are shown, and how many of them may come before its first label.
const WIDTH: usize = 140;
const LEAD: usize = 60;

/// Labels at most this many lines apart share an excerpt.
const NEAR: usize = 3;

/// The part of a source line that is shown.
pub struct Line {
    pub index: usize,
    pub text: String,
    /// For each character shown and for the end, its offset in the file and in `text`.
    offsets: Vec<(u32, usize)>,
}

impl Line {
    /// The place in `text` that is nearest to an offset in the file.
    pub fn offset(&self, in_file: u32) -> usize {
        let after = self.offsets.partition_point(|&(offset, _)| offset < in_file);
        self.offsets[after.min(self.offsets.len() - 1)].1
    }

    fn shows(&self, in_file: u32) -> bool {
        self.offsets.last().is_some_and(|&(end, _)| in_file <= end)
    }
}

#[derive(Clone, Copy)]
struct Mark<'a> {
    span: Span,
    text: Option<&'a str>,
    primary: bool,
}

impl Renderer<'_> {
    /// Draws the place of `found` first, then the other places that it names.
    pub(super) fn excerpts(&self, found: &Diagnostic, out: &mut String) {
        let primary = Mark { span: found.span, text: found.label.as_deref(), primary: true };
        let related = (found.related.iter()).map(|label| Mark {
            span: label.span,
            text: Some(&label.text),
            primary: false,
        });
        let mut marks: Vec<Mark> = related.chain([primary]).collect();
        marks.sort_by_key(|mark| mark.span);

        let mut excerpts: Vec<Excerpt> = Vec::new();
        for mark in marks {
            if !excerpts.last_mut().is_some_and(|last| self.extend(last, mark)) {
                excerpts.extend(self.start(mark));
            }
        }
        excerpts.sort_by_key(|excerpt| excerpt.primary.is_none());
        for excerpt in &excerpts {
            self.draw(excerpt, found, out);
        }
    }

    /// The line on which `span` starts, cut down to the part around that place.
    pub(super) fn line(&self, span: Span) -> Option<Line> {
        let file = self.sources.get(span.file)?;
        let index = file.line_of(span.start);
        let (whole, start) = (file.line(index), file.line_starts()[index] as usize);
        let column = (span.start as usize - start).min(whole.len());
        let fits = whole.len() <= WIDTH;
        let from = whole.floor_char_boundary(if fits { 0 } else { column.saturating_sub(LEAD) });
        let to = whole.floor_char_boundary(from + WIDTH);

        let masked = masked_range(whole);
        let mut line = Line { index, text: String::new(), offsets: Vec::new() };
        line.text.extend((from > 0).then_some('…'));
        for (at, c) in whole[from..to].char_indices() {
            let is_masked = masked.contains(&(from + at));
            let at = (start + from + at) as u32;
            line.offsets.push((at, line.text.len()));
            line.text.push(if is_masked || file.is_secret(at as usize) { '*' } else { visible(c) });
        }
        line.offsets.push(((start + to) as u32, line.text.len()));
        line.text.extend((to < whole.len()).then_some('…'));
        Some(line)
    }

    fn start(&self, mark: Mark) -> Option<Excerpt> {
        let line = self.line(mark.span)?;
        let mut excerpt = Excerpt {
            place: self.place(mark.span),
            text: format!("{}\n", line.text),
            first_line: line.index,
            last: (mark.span, line),
            labels: Vec::new(),
            primary: None,
        };
        self.label(&mut excerpt, mark);
        Some(excerpt)
    }

    /// Adds `mark` to `excerpt`, if it is near enough and overlaps no label there.
    fn extend(&self, excerpt: &mut Excerpt, mark: Mark) -> bool {
        let (span, last) = &excerpt.last;
        if span.file != mark.span.file {
            return false;
        }
        let file = &self.sources[span.file];
        let index = file.line_of(mark.span.start);
        let joins = match index - last.index {
            0 => mark.span.start >= span.end.max(span.start + 1) && last.shows(mark.span.start),
            apart => apart <= NEAR,
        };
        if !joins {
            return false;
        }
        for next in last.index + 1..=index {
            let start = if next == index { mark.span.start } else { file.line_starts()[next] };
            if let Some(line) = self.line(Span { start, ..mark.span }) {
                excerpt.text.extend([&line.text, "\n"]);
                excerpt.last.1 = line;
            }
        }
        excerpt.last.0 = mark.span;
        self.label(excerpt, mark);
        true
    }

    /// Underlines as much of `mark` as lies on the excerpt's last line.
    fn label(&self, excerpt: &mut Excerpt, mark: Mark) {
        let line = &excerpt.last.1;
        let base = excerpt.text.len() - line.text.len() - 1;
        let range: Range<usize> = base + line.offset(mark.span.start)
            ..base + line.offset(mark.span.end.max(mark.span.start));
        if mark.primary {
            excerpt.primary = Some(excerpt.labels.len());
            excerpt.place = self.place(mark.span);
        }
        excerpt.labels.push(LabeledSpan::new_with_span(mark.text.map(one_line), range));
    }

    fn place(&self, span: Span) -> String {
        let file = &self.sources[span.file];
        let at = file.position(span.start);
        format!("{}:{}:{}", one_line(&disk::shown(&file.path)), at.line, at.column)
    }

    fn draw(&self, excerpt: &Excerpt, found: &Diagnostic, out: &mut String) {
        if self.sources[excerpt.last.0.file].text.is_empty() {
            let name = one_line(&disk::shown(&self.sources[excerpt.last.0.file].path));
            return out.push_str(&format!("   ─[{name}]\n"));
        }
        let mut styles = if self.paint.0 { ThemeStyles::ansi() } else { ThemeStyles::none() };
        let level = if found.is_error() { styles.error } else { styles.warning };
        styles.highlights = (0..excerpt.labels.len())
            .map(|index| if excerpt.primary == Some(index) { level } else { styles.advice })
            .collect();
        let theme = GraphicalTheme { characters: ThemeCharacters::unicode(), styles };
        let handler = GraphicalReportHandler::new_themed(theme).without_primary_span_start();
        let mut drawn = String::new();
        if handler.render_report(&mut drawn, excerpt).is_ok() {
            // Its first line is for a message, which we have already written.
            out.extend(drawn.lines().skip(1).flat_map(|line| [line.trim_end(), "\n"]));
        }
    }
}

/// The bytes from the first to the last that the filter would change. Labels need the rest in place.
fn masked_range(line: &str) -> Range<usize> {
    let masked = filtered(line);
    let is_same = |(a, b): &(u8, u8)| a == b;
    let start = line.bytes().zip(masked.bytes()).take_while(is_same).count();
    let kept = line.bytes().rev().zip(masked.bytes().skip(start).rev()).take_while(is_same).count();
    start..line.len() - kept
}

/// Neighbouring lines of one file, with their labels.
struct Excerpt {
    place: String,
    text: String,
    first_line: usize,
    /// The last label's span, and its line.
    last: (Span, Line),
    labels: Vec<LabeledSpan>,
    /// Which label is the diagnostic's own.
    primary: Option<usize>,
}

impl miette::Diagnostic for Excerpt {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        Ok(Box::new(MietteSpanContents::new_named(
            self.place.clone(),
            self.text.as_bytes(),
            (0..self.text.len()).into(),
            self.first_line,
            0,
            self.text.lines().count(),
        )))
    }
}

impl std::error::Error for Excerpt {}

impl fmt::Display for Excerpt {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }
}

impl fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
