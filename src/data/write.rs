//! Values as Python prints them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::Data;
use crate::template::python;

impl Data {
    /// `str(value)`
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.repr().into(), Cow::Borrowed)
    }

    /// `repr(value)`
    pub fn repr(&self) -> String {
        let join = |parts: Vec<String>| parts.join(", ");
        match self {
            Self::Null => "None".into(),
            Self::Bool(flag) => if *flag { "True" } else { "False" }.into(),
            Self::Int(_) | Self::BigInt(_) => self.to_json(None),
            Self::Float(number) => python::float_text(*number),
            Self::Text(text) => python::quote(text),
            Self::List(items) => format!("[{}]", join(items.iter().map(Self::repr).collect())),
            Self::Map(map) => {
                let entry = |(key, value): (&String, &Self)| {
                    format!("{}: {}", python::quote(key), value.repr())
                };
                format!("{{{}}}", join(map.iter().map(entry).collect()))
            }
        }
    }

    /// `json.dumps(value, indent=indent)`: keys in order, and only ASCII.
    pub fn to_json(&self, indent: Option<usize>) -> String {
        self.json(indent).to_string()
    }

    /// The same, to be written as a stream.
    pub fn json(&self, indent: Option<usize>) -> impl fmt::Display {
        fmt::from_fn(move |out| self.write_json(out, indent, 0))
    }

    /// The start of its JSON, for a message. The rest is never made.
    pub fn preview(&self, characters: usize) -> String {
        let mut start = Start { text: String::new(), room: characters };
        match self.write_json(&mut start, None, 0) {
            Ok(()) => start.text,
            Err(fmt::Error) => start.text + "…",
        }
    }

    fn write_json(&self, out: &mut dyn Write, indent: Option<usize>, depth: usize) -> fmt::Result {
        let entries: &mut dyn Iterator<Item = (Option<&String>, &Self)> = match self {
            Self::Null => return out.write_str("null"),
            Self::Bool(flag) => return write!(out, "{flag}"),
            Self::Int(number) => return write!(out, "{number}"),
            Self::BigInt(digits) => return out.write_str(digits),
            Self::Float(number) => return out.write_str(&python::json_float(*number)),
            Self::Text(text) => return python::write_json_string(out, text),
            Self::List(items) => &mut items.iter().map(|item| (None, item)),
            Self::Map(map) => &mut map.iter().map(|(key, value)| (Some(key), value)),
        };
        let new_line = |out: &mut dyn Write, depth: usize| {
            indent.map_or(Ok(()), |width| write!(out, "\n{:1$}", "", width * depth))
        };
        let (open, close) = if self.as_map().is_some() { ('{', '}') } else { ('[', ']') };
        out.write_char(open)?;
        let mut is_empty = true;
        for (key, value) in entries {
            if !std::mem::take(&mut is_empty) {
                out.write_str(if indent.is_some() { "," } else { ", " })?;
            }
            new_line(out, depth + 1)?;
            if let Some(key) = key {
                python::write_json_string(out, key)?;
                out.write_str(": ")?;
            }
            value.write_json(out, indent, depth + 1)?;
        }
        if !is_empty {
            new_line(out, depth)?;
        }
        out.write_char(close)
    }
}

/// Takes ASCII until it is full.
struct Start {
    text: String,
    room: usize,
}

impl Write for Start {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let taken = piece.len().min(self.room);
        self.text.push_str(&piece[..taken]);
        self.room -= taken;
        if taken == piece.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_print_as_in_python() {
        let value = json!({"b": [true, null, 1e16, 1e-5, 2.0], "a": "it's\u{a0}é", "c": {}});
        let value = Data::from(value);
        assert_eq!(
            value.to_text(),
            r#"{'b': [True, None, 1e+16, 1e-05, 2.0], 'a': "it's\xa0é", 'c': {}}"#
        );
        assert_eq!(
            value.to_json(None),
            r#"{"b": [true, null, 1e+16, 1e-05, 2.0], "a": "it's\u00a0\u00e9", "c": {}}"#
        );
        assert_eq!(value.preview(9), r#"{"b": [tr…"#);
        assert_eq!(Data::from(json!({"a": [1]})).to_json(Some(1)), "{\n \"a\": [\n  1\n ]\n}");
    }
}
