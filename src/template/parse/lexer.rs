//! The tokens inside a tag or a bare condition.

use std::borrow::Cow;

use super::{Dialect, Parsed};
use crate::template::tree::{Extent, Literal};
use crate::template::{SyntaxError, python};

pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: Extent,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Name,
    Number,
    /// With its quotes, and any `f` or `r` before them.
    Quoted,
    /// Any other character or operator, even one that the language lacks.
    Symbol,
    /// The end of the tag, of a bare condition's line, or of the text.
    End,
}

pub struct Lexer<'a> {
    text: &'a str,
    position: usize,
    dialect: Dialect,
    /// Open braces in Jinja, where they hide a `}}`; open brackets in Python, where they hide a line's end.
    open: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, position: usize, dialect: Dialect) -> Self {
        Self { text, position, dialect, open: 0 }
    }

    pub fn next(&mut self) -> Parsed<Token<'a>> {
        self.skip_space();
        let (start, rest) = (self.position, &self.text[self.position..]);
        let bare = self.dialect == Dialect::Bare;
        let (kind, length) = match rest.as_bytes() {
            [] => (Kind::End, 0),
            [b'\n' | b'\r' | b';', ..] if bare => (Kind::End, 1),
            [b'%', b'}', ..] if !bare => (Kind::End, 2),
            [b'-' | b'+', b'%', b'}', ..] if !bare => (Kind::End, 3),
            [b'}', b'}', ..] if !bare && self.open == 0 => (Kind::End, 2),
            [b'-', b'}', b'}', ..] if !bare && self.open == 0 => (Kind::End, 3),
            [b'0'..=b'9', ..] => (Kind::Number, self.number_length(rest)),
            [b'.', b'0'..=b'9', ..] if bare => (Kind::Number, self.number_length(rest)),
            [b'"' | b'\'', ..] => (Kind::Quoted, self.quoted_length(start)?),
            _ => match name_length(rest) {
                0 => (Kind::Symbol, self.symbol_length(rest)),
                length if bare && is_prefix(&rest[..length], &rest[length..]) => {
                    (Kind::Quoted, length + self.quoted_length(start + length)?)
                }
                length => (Kind::Name, length),
            },
        };
        self.position += length;
        Ok(Token { kind, text: &rest[..length], at: Extent::new(start, self.position) })
    }

    fn skip_space(&mut self) {
        let mut rest = &self.text[self.position..];
        let keeps_lines = self.dialect == Dialect::Bare && self.open == 0;
        loop {
            rest = rest.trim_start_matches(|character| {
                python::is_space(character) && !(keeps_lines && matches!(character, '\n' | '\r'))
            });
            rest = match rest.as_bytes() {
                _ if self.dialect == Dialect::Jinja => break,
                [b'#', ..] => &rest[rest.find('\n').unwrap_or(rest.len())..],
                [b'\\', b'\n', ..] => &rest[2..],
                _ => break,
            };
        }
        self.position = self.text.len() - rest.len();
    }

    fn symbol_length(&mut self, rest: &str) -> usize {
        let bare = self.dialect == Dialect::Bare;
        match rest.as_bytes() {
            [b'=' | b'!', b'=', b'=', ..] => return 3,
            [b'=' | b'!' | b'<' | b'>', b'=', ..] => return 2,
            [first @ (b'*' | b'/' | b'&' | b'|' | b'<' | b'>' | b'?'), second, ..]
                if first == second =>
            {
                return 2;
            }
            [b'{', ..] => self.open += 1,
            [b'(' | b'[', ..] if bare => self.open += 1,
            [b'}', ..] => self.open = self.open.saturating_sub(1),
            [b')' | b']', ..] if bare => self.open = self.open.saturating_sub(1),
            _ => {}
        }
        rest.chars().next().map_or(0, char::len_utf8)
    }

    fn number_length(&self, rest: &str) -> usize {
        let bytes = rest.as_bytes();
        let digits_end = |start: usize| {
            start + bytes[start..].iter().take_while(|&&b| b.is_ascii_digit() || b == b'_').count()
        };
        if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..] = bytes {
            return 1 + name_length(&rest[1..]);
        }
        let mut end = digits_end(0);
        // In `rows.0.1`, each number is an index.
        if self.text[..self.position].ends_with('.') {
            return end.max(1);
        }
        match bytes[end..] {
            [b'.', b'0'..=b'9', ..] => end = digits_end(end + 1),
            [b'.', ..] if self.dialect == Dialect::Bare => end += 1,
            _ => {}
        }
        match bytes[end..] {
            [b'e' | b'E', b'0'..=b'9', ..] => digits_end(end + 1),
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_end(end + 2),
            _ => end,
        }
    }

    fn quoted_length(&self, start: usize) -> Parsed<usize> {
        let rest = &self.text[start..];
        let quotes = quote_count(rest, self.dialect);
        let one_line = self.dialect == Dialect::Bare && quotes == 1;
        string_length(rest, quotes)
            .filter(|&length| !(one_line && rest[..length].replace("\\\n", "").contains('\n')))
            .ok_or_else(|| {
                SyntaxError::new(Extent::new(start, start + 1), "this quote is never closed")
            })
    }
}

impl<'a> Token<'a> {
    pub fn number(&self) -> Parsed<Literal<'a>> {
        let is_fraction = !self.text.contains(['x', 'X']) && self.text.contains(['.', 'e', 'E']);
        let value = match is_fraction {
            true => python::parse_float(self.text).map(Literal::Float),
            false => python::parse_int(self.text, 0).map(Literal::Int),
        };
        value.ok_or_else(|| {
            let fault = match self.text.bytes().all(|byte| byte.is_ascii_digit()) {
                true if self.text.starts_with('0') => "a number cannot start with `0`",
                true => "this number is too large",
                false => "this is not a number",
            };
            SyntaxError::new(self.at, fault).help("put it in quotes if it is text")
        })
    }

    /// The letters before a quoted token's quotes, and the place of what is between them.
    pub fn prefix_and_content(&self, dialect: Dialect) -> (&'a str, Extent) {
        let (prefix, quoted) = self.text.split_at(name_length(self.text));
        let quotes = quote_count(quoted, dialect);
        let start = self.at.start as usize + prefix.len() + quotes;
        (prefix, Extent::new(start, self.at.end as usize - quotes))
    }
}

fn name_length(text: &str) -> usize {
    let ascii = text.bytes().take_while(|&it| it.is_ascii_alphanumeric() || it == b'_').count();
    let is_end = |character: char| !character.is_alphanumeric() && character != '_';
    text[ascii..].find(is_end).map_or(text.len(), |more| ascii + more)
}

fn is_prefix(name: &str, rest: &str) -> bool {
    rest.starts_with(['"', '\''])
        && ["f", "r", "u", "fr", "rf"].iter().any(|prefix| prefix.eq_ignore_ascii_case(name))
}

fn quote_count(quoted: &str, dialect: Dialect) -> usize {
    let tripled = quoted.starts_with("'''") || quoted.starts_with("\"\"\"");
    if tripled && dialect == Dialect::Bare { 3 } else { 1 }
}

/// The length of the string that `text` starts with, if it is closed.
pub fn string_length(text: &str, quotes: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut position = quotes;
    while !bytes.get(position..)?.starts_with(&bytes[..quotes]) {
        position += if bytes.get(position) == Some(&b'\\') { 2 } else { 1 };
    }
    Some(position + quotes)
}

/// The text that the inside of a string stands for.
pub fn unescape(source: &str, content: Extent) -> Parsed<Cow<'_, str>> {
    let written = &source[content.range()];
    if !written.contains(['\\', '\r']) {
        return Ok(written.into());
    }
    // UTF-16, so that `\ud83c\udf89` makes one character.
    let mut units = Vec::new();
    let written = crate::template::unix_lines(written);
    let mut rest = &*written;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (code, length) = escaped(escape).ok_or_else(|| {
            SyntaxError::new(content, format!("`\\{}` is not a whole escape", &escape[..1]))
                .help("write `\\\\` for a backslash")
        })?;
        match code.map(|code| (char::from_u32(code), code)) {
            Some((Some(character), _)) => units.extend(&*character.encode_utf16(&mut [0; 2])),
            Some((None, surrogate)) => units.push(surrogate as u16),
            None => {}
        }
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    Ok(String::from_utf16_lossy(&units).into())
}

/// The character that follows a backslash, if any, and how long its spelling is.
fn escaped(escape: &str) -> Option<(Option<u32>, usize)> {
    let hex = |digits: usize| {
        let code = escape.get(1..=digits).filter(|code| !code.starts_with('+'))?;
        let code = u32::from_str_radix(code, 16).ok().filter(|&code| code <= char::MAX.into())?;
        Some((Some(code), digits + 1))
    };
    let byte = match escape.bytes().next() {
        Some(b'\n') => return Some((None, 1)),
        Some(b'x') => return hex(2),
        Some(b'u') => return hex(4),
        Some(b'U') => return hex(8),
        Some(b'N') => return None,
        Some(b'0'..=b'7') => {
            let digits = escape.bytes().take(3).take_while(|b| matches!(b, b'0'..=b'7')).count();
            return Some((u32::from_str_radix(&escape[..digits], 8).ok(), digits));
        }
        Some(b'a') => 7,
        Some(b'b') => 8,
        Some(b'f') => 12,
        Some(b'v') => 11,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(byte @ (b'\\' | b'\'' | b'"')) => byte,
        _ => return Some((Some('\\'.into()), 0)),
    };
    Some((Some(byte.into()), 1))
}
