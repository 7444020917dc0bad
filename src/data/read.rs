//! Python's dialect of JSON: `NaN`, `Infinity`, whole numbers of any size, and half surrogate pairs.

use std::fmt;

use super::{Data, Map};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadError {
    /// It stops being JSON at this byte.
    Syntax(usize),
    /// It is nested past this many levels.
    TooDeep(usize),
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Syntax(at) => write!(formatter, "is not JSON from byte {at} on"),
            Self::TooDeep(limit) => write!(formatter, "is nested more than {limit} levels deep"),
        }
    }
}

pub fn parse(text: &str, max_depth: usize) -> Result<Data, ReadError> {
    let mut parser = Parser { text, at: 0, max_depth };
    parser.eat("\u{feff}");
    let value = parser.value(0)?;
    parser.skip_space();
    if parser.at == text.len() { Ok(value) } else { Err(parser.error()) }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    max_depth: usize,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Data, ReadError> {
        self.skip_space();
        match self.peek() {
            Some(b'"') => self.string().map(Data::from),
            Some(b'[' | b'{') if depth == self.max_depth => Err(ReadError::TooDeep(depth)),
            Some(b'[') => {
                let mut items = Vec::new();
                while self.has_entry(items.is_empty(), "]")? {
                    items.push(self.value(depth + 1)?);
                }
                Ok(items.into())
            }
            Some(b'{') => {
                let mut map = Map::new();
                while self.has_entry(map.is_empty(), "}")? {
                    let key = self.key()?;
                    map.insert(key, self.value(depth + 1)?);
                }
                Ok(map.into())
            }
            _ => self.scalar(),
        }
    }

    /// Moves past the opening bracket or a comma, or else past `close`.
    fn has_entry(&mut self, is_first: bool, close: &str) -> Result<bool, ReadError> {
        self.at += usize::from(is_first);
        self.skip_space();
        if self.eat(close) {
            return Ok(false);
        }
        if is_first || self.eat(",") { Ok(true) } else { Err(self.error()) }
    }

    fn key(&mut self) -> Result<String, ReadError> {
        self.skip_space();
        let key = self.string()?;
        self.skip_space();
        if self.eat(":") { Ok(key) } else { Err(self.error()) }
    }

    fn scalar(&mut self) -> Result<Data, ReadError> {
        let words = [
            ("null", Data::Null),
            ("true", Data::Bool(true)),
            ("false", Data::Bool(false)),
            ("NaN", Data::Float(f64::NAN)),
            ("Infinity", Data::Float(f64::INFINITY)),
            ("-Infinity", Data::Float(f64::NEG_INFINITY)),
        ];
        match words.into_iter().find(|(word, _)| self.eat(word)) {
            Some((_, value)) => Ok(value),
            None => self.number(),
        }
    }

    fn number(&mut self) -> Result<Data, ReadError> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits()?;
        }
        let whole_end = self.at;
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _ = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        let text = &self.text[start..self.at];
        if self.at > whole_end {
            return text.parse().map(Data::Float).map_err(|_| self.error());
        }
        Ok(text.parse().map_or_else(|_| Data::BigInt(text.to_owned().into()), Data::Int))
    }

    fn digits(&mut self) -> Result<(), ReadError> {
        match self.take_while(|byte| byte.is_ascii_digit()) {
            "" => Err(self.error()),
            _ => Ok(()),
        }
    }

    fn string(&mut self) -> Result<String, ReadError> {
        if !self.eat("\"") {
            return Err(self.error());
        }
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)));
            if self.eat("\"") {
                return Ok(text);
            }
            if !self.text[self.at..].starts_with("\\u") {
                text.push(self.short_escape()?);
                continue;
            }
            let mut units = Vec::new();
            while self.eat("\\u") {
                units.push(self.code_unit()?);
            }
            // Half a pair cannot be held in UTF-8, so it becomes U+FFFD.
            text.push_str(&String::from_utf16_lossy(&units));
        }
    }

    fn short_escape(&mut self) -> Result<char, ReadError> {
        let character = match self.text.as_bytes().get(self.at..self.at + 2) {
            Some([b'\\', byte @ (b'"' | b'\\' | b'/')]) => char::from(*byte),
            Some(b"\\b") => '\x08',
            Some(b"\\f") => '\x0c',
            Some(b"\\n") => '\n',
            Some(b"\\r") => '\r',
            Some(b"\\t") => '\t',
            _ => return Err(self.error()),
        };
        self.at += 2;
        Ok(character)
    }

    fn code_unit(&mut self) -> Result<u16, ReadError> {
        let digits = self.text.get(self.at..self.at + 4).filter(|it| !it.starts_with('+'));
        let unit = digits.and_then(|it| u16::from_str_radix(it, 16).ok()).ok_or(self.error())?;
        self.at += 4;
        Ok(unit)
    }

    fn skip_space(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    /// `wanted` must not stop in the middle of a character.
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let length = rest.bytes().position(|byte| !wanted(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn eat(&mut self, wanted: &str) -> bool {
        let is_there = self.text[self.at..].starts_with(wanted);
        self.at += if is_there { wanted.len() } else { 0 };
        is_there
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn error(&self) -> ReadError {
        ReadError::Syntax(self.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::DATA_DEPTH;

    #[test]
    fn python_json_is_read_and_written_back() {
        let big = "1234567890".repeat(5);
        for (text, expected) in [
            (r#"{"a": NaN, "b": [Infinity, -Infinity, 1e999]}"#, None),
            (&format!("[{big}, -{big}, 1234567890123456789012]"), None),
            (r#""\ud83d\ude00 \u00e9\n\"\\""#, None),
            (r#""\ud83d!\ude00""#, Some(r#""\ufffd!\ufffd""#)),
            ("\u{feff} {\"a\":1, \"b\":{},\"a\":2.50}\r\n", Some(r#"{"a": 2.5, "b": {}}"#)),
        ] {
            let expected = expected.unwrap_or(text).replace("1e999", "Infinity");
            assert_eq!(Data::parse(text).unwrap().to_json(None), expected);
        }
    }

    #[test]
    fn what_python_refuses_is_refused() {
        let refused =
            ["", "[1,]", "[,1]", "{,}", "{'a': 1}", "01", "1.", "-", "nan", "\"a\tb\"", "[1 2]"];
        for text in refused.into_iter().chain([r#""\x""#, r#""\u+123""#, r#""\u00é""#, "{} {}"]) {
            assert!(matches!(Data::parse(text), Err(ReadError::Syntax(_))), "{text}");
        }
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        assert_eq!(Data::parse(&nested(DATA_DEPTH)).unwrap().to_json(None), nested(DATA_DEPTH));
        assert_eq!(Data::parse(&nested(1_000_000)), Err(ReadError::TooDeep(DATA_DEPTH)));
    }
}
