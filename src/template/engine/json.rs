//! The `json`, `tojson` and `fromjson` filters.

use minijinja::Value;

use super::value::{self, Items, Outcome, Shape, View, fail, view, wrong};
use super::{budget, compare, print};
use crate::data::Data;
use crate::template::python;

/// Keys stay in order, and what JSON lacks is written as text.
pub fn json(value: &Value, indent: &Value) -> Outcome {
    value::text(dump(value, indent, false)?)
}

/// Keys are sorted, and the result is safe inside HTML.
pub fn tojson(value: &Value, indent: &Value) -> Outcome {
    let dumped = dump(value, indent, true)?;
    let escaped = ['<', '>', '&', '\''].into_iter().try_fold(dumped, |text, mark| {
        budget::fits(text.len() + 5 * text.matches(mark).count())
            .map(|()| text.replace(mark, &format!("\\u{:04x}", u32::from(mark))))
    })?;
    budget::spend(escaped.len())?;
    Ok(Value::from_safe_string(escaped))
}

pub fn fromjson(value: &Value) -> Outcome {
    let text = value::expect_text(value, "what `fromjson` reads")?;
    let separators = text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    budget::spend(separators * 8 * budget::ITEM_BYTES)?;
    (Data::parse(text).map(|data| value::from_data(&data)))
        .map_err(|error| fail(format!("{} {error}", python::excerpt(text))))
}

fn dump(value: &Value, indent: &Value, standard: bool) -> Outcome<String> {
    let indent = match view(indent) {
        View::None => None,
        View::Text(text) => Some(text.to_owned()),
        _ => {
            let width = usize::try_from(value::expect_int(indent, "`indent`")?).unwrap_or(0);
            Some(budget::fits(width).map(|()| " ".repeat(width))?)
        }
    };
    let mut writer = Writer { written: String::new(), indent, standard };
    writer.write(value, 0)?;
    Ok(writer.written)
}

struct Writer {
    written: String,
    indent: Option<String>,
    /// Whether this is Jinja's own filter.
    standard: bool,
}

impl Writer {
    fn write(&mut self, value: &Value, depth: usize) -> Outcome<()> {
        let (brackets, entries): (_, Vec<_>) = match view(value) {
            View::Items(Items { shape: Shape::List | Shape::Tuple | Shape::Group, .. }) => {
                (["[", "]"], value::iterate(value)?.into_iter().map(|item| (None, item)).collect())
            }
            View::Mapping(mapping) => {
                let mut pairs = mapping.pairs()?;
                if self.standard {
                    pairs = compare::sort(pairs, false, |pair| Ok(vec![pair.0.clone()]))?;
                }
                (["{", "}"], pairs.into_iter().map(|(key, item)| (Some(key), item)).collect())
            }
            View::Text(text) => {
                return budget::fits_quoted(text)
                    .and_then(|()| self.put(&python::json_string(text)));
            }
            _ if self.standard || literal(value).is_some() => return self.put(&required(value)?),
            _ => return self.put(&python::json_string(&print::text(value)?)),
        };
        let inner = budget::deeper(depth)?;
        self.put(brackets[0])?;
        for (index, (key, item)) in entries.iter().enumerate() {
            if index > 0 {
                self.put(if self.indent.is_some() { "," } else { ", " })?;
            }
            self.new_line(inner)?;
            if let Some(key) = key {
                let key = key.as_str().map_or_else(|| required(key), |key| Ok(key.into()))?;
                self.put(&(python::json_string(&key) + ": "))?;
            }
            self.write(item, inner)?;
        }
        if !entries.is_empty() {
            self.new_line(depth)?;
        }
        self.put(brackets[1])
    }

    fn new_line(&mut self, depth: usize) -> Outcome<()> {
        let Some(indent) = &self.indent else { return Ok(()) };
        budget::fits(self.written.len() + indent.len() * depth)?;
        self.written.push('\n');
        self.written.extend(std::iter::repeat_n(indent.as_str(), depth));
        Ok(())
    }

    fn put(&mut self, piece: &str) -> Outcome<()> {
        self.written.push_str(piece);
        budget::fits(self.written.len())
    }
}

fn required(value: &Value) -> Outcome<String> {
    literal(value).ok_or_else(|| wrong(value, |noun| format!("JSON cannot hold {noun}")))
}

fn literal(value: &Value) -> Option<String> {
    Some(match view(value) {
        View::None => "null".into(),
        View::Bool(flag) => flag.to_string(),
        View::Int(number) => number.to_string(),
        View::Float(number) => python::json_float(number),
        View::Special(special) => special.digits()?.to_owned(),
        _ => return None,
    })
}
