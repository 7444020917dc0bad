//! Python's values, inside minijinja's. Lists and mappings can be changed, and are shared.

use std::sync::{Mutex, MutexGuard, PoisonError};

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use super::budget::{self, ITEM_BYTES};
pub use super::containers::{Items, Mapping, from_data};
use super::functions::Special;

pub type Outcome<T = Value> = Result<T, Error>;

pub fn fail(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

#[derive(Clone, Copy)]
pub enum View<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(&'a str),
    Items(&'a Items),
    Mapping(&'a Mapping),
    Missing(&'a Missing),
    Special(&'a Special),
    /// minijinja's `loop`, or an imported file.
    Native,
}

pub fn view(value: &Value) -> View<'_> {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => View::None,
        ValueKind::Bool => View::Bool(value.is_true()),
        ValueKind::String => View::Text(value.as_str().unwrap_or_default()),
        ValueKind::Number if value.is_integer() => {
            View::Int(value.clone().try_into().unwrap_or_default())
        }
        ValueKind::Number => View::Float(value.clone().try_into().unwrap_or_default()),
        _ => (value.downcast_object_ref().map(View::Mapping))
            .or_else(|| value.downcast_object_ref().map(View::Items))
            .or_else(|| value.downcast_object_ref().map(View::Missing))
            .or_else(|| value.downcast_object_ref().map(View::Special))
            .unwrap_or(View::Native),
    }
}

impl View<'_> {
    pub fn int(self) -> Option<i128> {
        match self {
            View::Bool(flag) => Some(flag.into()),
            View::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn float(self) -> Option<f64> {
        if let View::Float(number) = self { Some(number) } else { Some(self.int()? as f64) }
    }

    /// The same, also for a whole number past 128 bits.
    pub fn approximate(self) -> Option<f64> {
        match self {
            View::Special(special) => special.digits()?.parse().ok(),
            _ => self.float(),
        }
    }

    /// What kind of value it is, for a message.
    pub fn noun(self) -> &'static str {
        match self {
            View::None => "`none`",
            View::Bool(_) => "a boolean",
            View::Int(_) => "a whole number",
            View::Float(_) => "a fraction",
            View::Text(_) => "text",
            View::Items(items) => match items.shape {
                Shape::List => "a list",
                Shape::Tuple | Shape::Group => "a tuple",
                Shape::Range(..) => "a range",
                Shape::View(_) => "a view of a mapping (add `| list`)",
                Shape::Lazy => "a lazy sequence (add `| list`)",
            },
            View::Mapping(_) => "a mapping",
            View::Missing(_) => "an undefined value",
            View::Special(special) if special.digits().is_some() => {
                "a number too large to calculate with"
            }
            View::Special(special) if special.is_callable() => "a function",
            View::Special(_) | View::Native => "an object",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    List,
    Tuple,
    /// A tuple from `groupby`, whose two items have names.
    Group,
    Range(i64, i64, i64),
    /// What a mapping's `keys`, `values` or `items` gives.
    View(&'static str),
    /// A generator: it has no length, is always true, and gives each item once.
    Lazy,
}

/// Jinja's undefined value. Any use of it fails, but for tests and `default`.
#[derive(Debug)]
pub struct Missing {
    /// With a site, this goes on from that site's subject: "has no field `x`".
    pub reason: String,
    pub site: Option<usize>,
    /// An inline `if` with no `else` gives one that is false, empty, and prints as nothing.
    pub lenient: bool,
}

/// The site at which the missing value behind an error was read.
#[derive(Debug)]
pub struct Origin(pub usize);

impl Missing {
    pub fn because(reason: impl Into<String>, site: Option<usize>) -> Value {
        Value::from_object(Self { reason: reason.into(), site, lenient: false })
    }

    pub fn lenient() -> Value {
        let reason = "this inline `if` is false and has no `else`".into();
        Value::from_object(Self { reason, site: None, lenient: true })
    }

    pub fn error(&self) -> Error {
        let error = fail(&self.reason);
        match self.site {
            Some(site) => error.with_source(Origin(site)),
            None => error,
        }
    }
}

/// The error for a value of the wrong kind. If it is missing, that is the fault to report.
pub fn wrong(value: &Value, message: impl FnOnce(&str) -> String) -> Error {
    match view(value) {
        View::Missing(missing) => missing.error(),
        other => fail(message(other.noun())),
    }
}

pub fn expect_text<'a>(value: &'a Value, what: &str) -> Outcome<&'a str> {
    value.as_str().ok_or_else(|| wrong(value, |noun| format!("{what} must be text, not {noun}")))
}

pub fn expect_int(value: &Value, what: &str) -> Outcome<i64> {
    let number = view(value).int();
    (number.map(|number| number.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
        .ok_or_else(|| wrong(value, |noun| format!("{what} must be a whole number, not {noun}")))
}

pub fn is_true(value: &Value) -> Outcome<bool> {
    match value.downcast_object_ref::<Missing>() {
        Some(missing) if !missing.lenient => Err(missing.error()),
        _ => Ok(value.is_true()),
    }
}

pub fn length(value: &Value) -> Outcome<usize> {
    match view(value) {
        View::Text(text) => Ok(text.chars().count()),
        View::Items(items) if items.shape != Shape::Lazy => Ok(items.len()),
        View::Mapping(mapping) => Ok(mapping.len()),
        View::Missing(Missing { lenient: true, .. }) => Ok(0),
        View::Native if let Some(length) = value.get_attr("length")?.as_usize() => Ok(length),
        _ => Err(wrong(value, |noun| format!("{noun} has no length"))),
    }
}

pub fn iterate(value: &Value) -> Outcome<Vec<Value>> {
    let (items, failure) = iterate_until_failure(value)?;
    failure.map_or(Ok(items), Err)
}

pub fn iterate_until_failure(value: &Value) -> Outcome<(Vec<Value>, Option<Error>)> {
    let items = match view(value) {
        View::Items(lazy @ Items { shape: Shape::Lazy, .. }) => {
            return Ok((std::mem::take(&mut lazy.all()), lock(&lazy.failure).take()));
        }
        View::Items(items) => items.all().clone(),
        View::Mapping(mapping) => mapping.all().keys().cloned().collect(),
        View::Text(text) => {
            budget::fits_items(text.chars().count())?;
            text.chars().map(Value::from).collect()
        }
        View::Missing(Missing { lenient: true, .. }) => Vec::new(),
        _ => return Err(wrong(value, |noun| format!("{noun} has no items to go through"))),
    };
    budget::spend(items.len() * ITEM_BYTES)?;
    Ok((items, None))
}

impl Mapping {
    pub fn pairs(&self) -> Outcome<Vec<(Value, Value)>> {
        let entries = self.all();
        budget::spend(entries.len() * 2 * ITEM_BYTES)?;
        Ok(entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    pub fn get(&self, key: &Value) -> Outcome<Option<Value>> {
        check_key(key, 0)?;
        Ok(self.find(key))
    }

    pub fn insert(&self, key: Value, value: Value) -> Outcome<()> {
        check_key(&key, 0)?;
        budget::spend(3 * ITEM_BYTES)?;
        self.all().insert(key, value);
        Ok(())
    }
}

/// Only what cannot change can be a key.
pub fn check_key(key: &Value, depth: usize) -> Outcome<()> {
    match view(key) {
        View::Text(text) => budget::spend(text.len()),
        View::None | View::Bool(_) | View::Int(_) | View::Float(_) => Ok(()),
        View::Items(Items { shape: Shape::Tuple | Shape::Group, .. }) => {
            let depth = budget::deeper(depth)?;
            iterate(key)?.iter().try_for_each(|part| check_key(part, depth))
        }
        _ => Err(wrong(key, |noun| format!("{noun} cannot be a key"))),
    }
}

pub fn int(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| number.into(), Value::from)
}

pub fn text(text: impl AsRef<str>) -> Outcome {
    budget::fits(text.as_ref().len())?;
    budget::spend(text.as_ref().len())?;
    Ok(text.as_ref().into())
}

/// Text made from `source`, which stays marked as safe for HTML if that was.
pub fn text_like(source: &Value, made: impl AsRef<str>) -> Outcome {
    let plain = text(&made)?;
    Ok(if source.is_safe() { Value::from_safe_string(made.as_ref().into()) } else { plain })
}

pub fn list(items: Vec<Value>) -> Outcome {
    sequence(Shape::List, items, None)
}

pub fn tuple(items: Vec<Value>) -> Outcome {
    sequence(Shape::Tuple, items, None)
}

pub fn sequence(shape: Shape, items: Vec<Value>, failure: Option<Error>) -> Outcome {
    budget::fits_items(items.len())?;
    budget::spend((items.len() + 4) * ITEM_BYTES)?;
    Ok(Value::from_object(Items::new(shape, items, failure)))
}

pub fn mapping(pairs: impl IntoIterator<Item = (Value, Value)>) -> Outcome {
    budget::spend(8 * ITEM_BYTES)?;
    let mapping = Mapping::default();
    pairs.into_iter().try_for_each(|(key, value)| mapping.insert(key, value))?;
    Ok(Value::from_object(mapping))
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
