//! Python's `str`, `repr` and `pprint`.

use std::borrow::Cow;

use minijinja::Value;

use super::value::{self, Missing, Outcome, Shape, View, view};
use super::{budget, compare};
use crate::template::python;

const PRETTY_WIDTH: usize = 80;

pub fn text(value: &Value) -> Outcome<Cow<'_, str>> {
    match view(value) {
        View::Text(text) => Ok(text.into()),
        View::Missing(Missing { lenient: true, .. }) => Ok("".into()),
        View::Missing(missing) => Err(missing.error()),
        _ => repr(value).map(Cow::from),
    }
}

pub fn repr(value: &Value) -> Outcome<String> {
    let mut printer = Printer { printed: String::new(), sorts_keys: false };
    printer.write(value, 0)?;
    budget::spend(printer.printed.len())?;
    Ok(printer.printed)
}

pub fn join(parts: &[Value], separator: &str) -> Outcome {
    let mut joined = String::new();
    for (index, part) in parts.iter().enumerate() {
        joined.push_str(if index == 0 { "" } else { separator });
        joined.push_str(&text(part)?);
        budget::fits(joined.len())?;
    }
    value::text(joined)
}

/// The value in backticks, for a message.
pub fn excerpt(value: &Value) -> String {
    python::excerpt(&text(value).unwrap_or_default())
}

pub fn pretty(value: &Value) -> Outcome<String> {
    let mut printer = Printer { printed: String::new(), sorts_keys: true };
    printer.write_pretty(value, 0, 0)?;
    Ok(printer.printed)
}

struct Printer {
    printed: String,
    sorts_keys: bool,
}

/// A container's brackets, and its items with their keys.
struct Parts {
    open: String,
    items: Vec<(Option<Value>, Value)>,
    close: &'static str,
}

impl Printer {
    fn write(&mut self, value: &Value, depth: usize) -> Outcome<()> {
        let Some(Parts { open, items, close }) = self.parts(value)? else {
            budget::fits_quoted(value.as_str().unwrap_or_default())?;
            return self.put(&scalar(value));
        };
        let depth = budget::deeper(depth)?;
        self.put(&open)?;
        for (index, (key, item)) in items.iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " })?;
            self.write_key(key.as_ref(), depth)?;
            self.write(item, depth)?;
        }
        self.put(close)
    }

    /// On one line if it fits with `after` more characters, or else with an item on each.
    fn write_pretty(&mut self, value: &Value, column: usize, after: usize) -> Outcome<()> {
        let start = self.printed.len();
        self.write(value, 0)?;
        let width = self.printed[start..].chars().count();
        budget::spend(width)?;
        let parts = self.parts(value)?.filter(|_| column + width + after > PRETTY_WIDTH);
        let Some(Parts { open, items, close }) = parts else { return Ok(()) };
        self.printed.truncate(start);
        self.put(&open)?;
        for (index, (key, item)) in items.iter().enumerate() {
            if index > 0 {
                self.put(&format!(",\n{}", " ".repeat(column + 1)))?;
            }
            let key_start = self.printed.len();
            self.write_key(key.as_ref(), 0)?;
            let column = column + 1 + self.printed[key_start..].chars().count();
            let after = if index + 1 == items.len() { after + close.len() } else { 1 };
            self.write_pretty(item, column, after)?;
        }
        self.put(close)
    }

    fn write_key(&mut self, key: Option<&Value>, depth: usize) -> Outcome<()> {
        key.map_or(Ok(()), |key| self.write(key, depth).and_then(|()| self.put(": ")))
    }

    fn put(&mut self, piece: &str) -> Outcome<()> {
        self.printed.push_str(piece);
        budget::fits(self.printed.len())
    }

    fn parts(&self, value: &Value) -> Outcome<Option<Parts>> {
        let (open, close) = match view(value) {
            View::Mapping(mapping) => {
                let mut pairs = mapping.pairs()?;
                if self.sorts_keys {
                    let sorted =
                        compare::sort(pairs.clone(), false, |pair| Ok(vec![pair.0.clone()]));
                    pairs = sorted.unwrap_or(pairs);
                }
                let items = pairs.into_iter().map(|(key, item)| (Some(key), item)).collect();
                return Ok(Some(Parts { open: "{".into(), items, close: "}" }));
            }
            View::Items(items) => match items.shape {
                Shape::List => ("[".into(), "]"),
                Shape::Tuple if value::length(value)? == 1 => ("(".into(), ",)"),
                Shape::Tuple | Shape::Group => ("(".into(), ")"),
                Shape::View(name) => (format!("dict_{name}(["), "])"),
                Shape::Range(..) | Shape::Lazy => return Ok(None),
            },
            View::Special(special) if special.is_namespace() => {
                let items = vec![(None, special.inner.clone())];
                return Ok(Some(Parts { open: "<Namespace ".into(), items, close: ">" }));
            }
            _ => return Ok(None),
        };
        let items = value::iterate(value)?.into_iter().map(|item| (None, item)).collect();
        Ok(Some(Parts { open, items, close }))
    }
}

fn scalar(value: &Value) -> String {
    match view(value) {
        View::None => "None".into(),
        View::Bool(flag) => if flag { "True" } else { "False" }.into(),
        View::Int(number) => number.to_string(),
        View::Float(number) => python::float_text(number),
        View::Text(text) if value.is_safe() => format!("Markup({})", python::quote(text)),
        View::Text(text) => python::quote(text),
        View::Missing(_) => "Undefined".into(),
        View::Special(special) => special.description(),
        View::Items(items) => match items.shape {
            Shape::Range(start, stop, 1) => format!("range({start}, {stop})"),
            Shape::Range(start, stop, step) => format!("range({start}, {stop}, {step})"),
            _ => "<generator object>".into(),
        },
        View::Mapping(_) | View::Native => value.to_string(),
    }
}
