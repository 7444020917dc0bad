//! Tells a template's literal text from its tags, comments and raw blocks.

use super::Parsed;
use super::lexer::string_length;
use crate::template::text::{Mark, Marks};
use crate::template::tree::Extent;
use crate::template::{SyntaxError, python};

/// Where the `{{ }}` and `{% %}` tags are, outside comments and raw blocks. Works on broken text too.
pub fn tags(text: &str) -> Vec<Extent> {
    let mut scanner = Scanner::new(text);
    let mut tags = Vec::new();
    while let Ok(Some(piece)) = scanner.next() {
        if let Piece::Print(opener) | Piece::Statement(opener) = piece {
            let (end, _) = tag_end(text, opener);
            tags.push(Extent::new(opener.start as usize, end));
            scanner.resume(end, false);
        }
    }
    tags
}

/// Where a tag ends, and whether it is closed. One left open ends where the next begins.
pub fn tag_end(text: &str, opener: Extent) -> (usize, bool) {
    let bytes = text.as_bytes();
    let (mut position, mut braces) = (opener.end as usize, 0);
    let mut unpaired_quotes = Vec::new();
    loop {
        match bytes[position..] {
            [] | [b'{', b'{' | b'%', ..] => return (position, false),
            [b'%', b'}', ..] => return (position + 2, true),
            [b'}', b'}', ..] if braces == 0 => return (position + 2, true),
            [b'}', ..] if braces > 0 => braces -= 1,
            [b'{', ..] => braces += 1,
            [b'\\', b'"' | b'\'', ..] => position += 1,
            [quote @ (b'"' | b'\''), ..] if !unpaired_quotes.contains(&quote) => {
                match string_length(&text[position..], 1) {
                    Some(length) => position += length - 1,
                    None => unpaired_quotes.push(quote),
                }
            }
            _ => {}
        }
        position += 1;
    }
}

pub enum Piece {
    Text(Extent),
    /// A `{{`, with its `-` or `+`.
    Print(Extent),
    /// A `{%`, with its `-` or `+`.
    Statement(Extent),
}

pub struct Scanner<'a> {
    text: &'a str,
    position: usize,
    marks: Marks<'a>,
    /// Whether a tag or comment is known to start at `position`.
    at_opener: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0, marks: Marks::new(text), at_opener: false }
    }

    /// Goes on after a tag. If it ended with a `-`, the space after it is dropped.
    pub fn resume(&mut self, end: usize, trims: bool) {
        let rest = &self.text[end..];
        let kept = if trims { rest.trim_start_matches(python::is_space) } else { rest };
        self.position = self.text.len() - kept.len();
    }

    pub fn next(&mut self) -> Parsed<Option<Piece>> {
        while self.position < self.text.len() {
            let start = self.position;
            let text = if std::mem::take(&mut self.at_opener) {
                let signed = self.text[start + 2..].starts_with(['-', '+']);
                let opener = Extent::new(start, start + 2 + usize::from(signed));
                match self.text.as_bytes()[start + 1] {
                    b'{' => return Ok(Some(Piece::Print(opener))),
                    b'#' => {
                        self.comment(opener)?;
                        continue;
                    }
                    _ => match self.word_tag_end(start, "raw") {
                        Some(end) => self.raw(Extent::new(start, end))?,
                        None => return Ok(Some(Piece::Statement(opener))),
                    },
                }
            } else {
                self.literal()
            };
            if text.start < text.end {
                return Ok(Some(Piece::Text(text)));
            }
        }
        Ok(None)
    }

    /// The text up to the next tag. A `${VAR}` is passed over whole, whatever it holds.
    fn literal(&mut self) -> Extent {
        let start = self.position;
        while let Some(offset) = self.text[self.position..].find('{') {
            let brace = self.position + offset;
            let after = &self.text[brace + 1..];
            let end = match self.marks.at_brace(brace) {
                // `$${{` gives `${{`: one dollar, and a tag.
                Some(Mark::Escape(_)) if after.starts_with('{') => start.max(brace - 1),
                Some(mark) => {
                    self.position = mark.at().end;
                    continue;
                }
                None if after.starts_with(['{', '%', '#']) => brace,
                None => {
                    self.position = brace + 1;
                    continue;
                }
            };
            (self.position, self.at_opener) = (brace, true);
            return self.before_tag(start, end, brace);
        }
        self.position = self.text.len();
        Extent::new(start, self.position)
    }

    fn before_tag(&self, start: usize, end: usize, tag: usize) -> Extent {
        let text = &self.text[start..end];
        let trims = self.text[tag + 2..].starts_with('-');
        let kept = if trims { text.trim_end_matches(python::is_space) } else { text };
        Extent::new(start, start + kept.len())
    }

    fn comment(&mut self, opener: Extent) -> Parsed<()> {
        let inside = &self.text[opener.end as usize..];
        let length = inside.find("#}").ok_or_else(|| {
            SyntaxError::new(opener, "this comment is never closed")
                .help("end it with `#}`, or write `{{ '{#' }}` for the characters themselves")
        })?;
        self.resume(opener.end as usize + length + 2, inside[..length].ends_with('-'));
        Ok(())
    }

    fn raw(&mut self, tag: Extent) -> Parsed<Extent> {
        self.resume(tag.end as usize, self.text[tag.range()].ends_with("-%}"));
        let start = self.position;
        let (closer, end) = (self.text[start..].match_indices("{%"))
            .find_map(|(at, _)| Some((start + at, self.word_tag_end(start + at, "endraw")?)))
            .ok_or_else(|| super::mistakes::never_closed("raw", tag))?;
        self.resume(end, self.text[..end].ends_with("-%}"));
        Ok(self.before_tag(start, closer, closer))
    }

    /// The end of the tag at `start`, if it holds nothing but `word`.
    fn word_tag_end(&self, start: usize, word: &str) -> Option<usize> {
        let unsigned = |text: &'a str| text.strip_prefix(['-', '+']).unwrap_or(text);
        let rest = unsigned(&self.text[start + 2..]).trim_start().strip_prefix(word)?;
        Some(self.text.len() - unsigned(rest.trim_start()).strip_prefix("%}")?.len())
    }
}
