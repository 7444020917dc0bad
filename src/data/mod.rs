//! The values that steps give and templates read: JSON as Python has it.
//!
//! Text, lists and mappings are shared, so a clone costs the same whatever the size.

mod read;
mod write;

use std::any::Any;
use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

pub use read::ReadError;

pub type Map = IndexMap<String, Data>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    /// The digits of a whole number that 128 bits cannot hold.
    BigInt(Arc<String>),
    /// It may be infinite, or NaN.
    Float(f64),
    Text(Arc<String>),
    List(Arc<Vec<Data>>),
    Map(Arc<Map>),
}

/// A key for what is remembered about a shared value. It keeps the value's address from being
/// used again, but does not keep the value.
pub struct Identity(Weak<dyn Any + Send + Sync>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.as_ptr().addr().hash(hasher);
    }
}

impl Data {
    /// Reads JSON as Python's `json.loads` does.
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        read::parse(text, crate::limits::DATA_DEPTH)
    }

    /// Reads what we stored, which has the run's own structure around the deepest value.
    pub fn parse_stored(text: &str) -> Result<Self, ReadError> {
        read::parse(text, 2 * crate::limits::DATA_DEPTH)
    }

    /// The whole number that `text` spells as JSON does, of any size.
    pub fn integer(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| Self::parse(text).ok())?
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// Those of a mapping. Any other value has none.
    pub fn keys(&self) -> Vec<String> {
        self.as_map().into_iter().flat_map(Map::keys).cloned().collect()
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::BigInt(_) | Self::Float(_))
    }

    /// The entries, to change. A shared mapping is copied first, and any other value becomes an empty one.
    pub fn map_mut(&mut self) -> &mut Map {
        if self.as_map().is_none() {
            *self = Map::new().into();
        }
        let Self::Map(map) = self else { unreachable!("it has just been made a mapping") };
        Arc::make_mut(map)
    }

    /// The mapping with `key` set. A key that it has keeps its place.
    pub fn with(mut self, key: &str, value: impl Into<Self>) -> Self {
        self.map_mut().insert(key.to_owned(), value.into());
        self
    }

    /// Whether it is at least `bytes` long as JSON, roughly. It looks at no more than that.
    pub fn is_larger_than(&self, bytes: usize) -> bool {
        self.room_after(bytes).is_none()
    }

    fn room_after(&self, room: usize) -> Option<usize> {
        let room = room.checked_sub(4)?;
        match self {
            Self::Text(text) | Self::BigInt(text) => room.checked_sub(text.len()),
            Self::List(items) => items.iter().try_fold(room, |room, item| item.room_after(room)),
            Self::Map(map) => map.iter().try_fold(room, |room, (key, value)| {
                value.room_after(room.checked_sub(key.len())?)
            }),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => Some(room),
        }
    }

    /// The value with some of its texts and keys replaced, if `replace` changes any. The rest stays shared.
    /// A number is replaced too if its digits are, since a secret may be all digits.
    pub fn with_texts_replaced(&self, replace: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        match self {
            Self::Null | Self::Bool(_) | Self::Float(_) => None,
            Self::Int(number) if number.unsigned_abs() < 1000 => None,
            Self::Int(number) => replace(&number.to_string()).map(Self::from),
            Self::Text(text) | Self::BigInt(text) => replace(text).map(Self::from),
            Self::List(items) => {
                let mut copy = None;
                for (index, item) in items.iter().enumerate() {
                    if let Some(item) = item.with_texts_replaced(replace) {
                        copy.get_or_insert_with(|| items.to_vec())[index] = item;
                    }
                }
                copy.map(Self::from)
            }
            Self::Map(map) => {
                let mut copy: Option<Vec<(String, Self)>> = None;
                for (index, (key, value)) in map.iter().enumerate() {
                    let (new_key, new_value) = (replace(key), value.with_texts_replaced(replace));
                    if new_key.is_some() || new_value.is_some() {
                        copy.get_or_insert_with(|| Map::clone(map).into_iter().collect())[index] = (
                            new_key.unwrap_or_else(|| key.clone()),
                            new_value.unwrap_or_else(|| value.clone()),
                        );
                    }
                }
                copy.map(|entries| Map::from_iter(entries).into())
            }
        }
    }

    /// What tells it from an equal value that it does not share. Numbers and the like have none.
    pub fn identity(&self) -> Option<Identity> {
        Some(Identity(match self {
            Self::Text(text) | Self::BigInt(text) => Arc::<String>::downgrade(text),
            Self::List(items) => Arc::<Vec<Self>>::downgrade(items),
            Self::Map(map) => Arc::<Map>::downgrade(map),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => return None,
        }))
    }

    /// Whether [`Self::to_value`] loses nothing.
    pub fn is_strict_json(&self) -> bool {
        match self {
            Self::Null | Self::Bool(_) | Self::Text(_) => true,
            Self::Int(number) => serde_json::Number::from_i128(*number).is_some(),
            Self::BigInt(_) => false,
            Self::Float(number) => number.is_finite(),
            Self::List(items) => items.iter().all(Self::is_strict_json),
            Self::Map(map) => map.values().all(Self::is_strict_json),
        }
    }

    /// The nearest strict JSON. Every number stays a number, so that it passes for one in a schema.
    pub fn to_value(&self) -> Value {
        let finite = |number: f64| match number.is_nan() {
            true => Value::from(0.0),
            false => Value::from(number.clamp(f64::MIN, f64::MAX)),
        };
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => serde_json::Number::from_i128(*number)
                .map_or_else(|| finite(*number as f64), Value::Number),
            Self::BigInt(digits) => finite(digits.parse().unwrap_or_default()),
            Self::Float(number) => finite(*number),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Map(map) => map.iter().map(|(key, value)| (key, value.to_value())).collect(),
        }
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(flag),
            Value::Number(number) => match number.as_i128() {
                Some(whole) => Self::Int(whole),
                None => Self::Float(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => text.into(),
            Value::Array(items) => items.into_iter().map(Self::from).collect::<Vec<_>>().into(),
            Value::Object(fields) => map_of(fields).into(),
        }
    }
}

impl From<String> for Data {
    fn from(text: String) -> Self {
        Self::Text(Arc::new(text))
    }
}

impl From<&str> for Data {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Vec<Data>> for Data {
    fn from(items: Vec<Data>) -> Self {
        Self::List(Arc::new(items))
    }
}

impl From<Map> for Data {
    fn from(map: Map) -> Self {
        Self::Map(Arc::new(map))
    }
}

pub fn map_of(fields: serde_json::Map<String, Value>) -> Map {
    fields.into_iter().map(|(key, value)| (key, value.into())).collect()
}

/// As strict JSON, for the event log: a number that JSON lacks is written as text.
impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => match serde_json::Number::from_i128(*number) {
                Some(number) => number.serialize(serializer),
                None => serializer.collect_str(number),
            },
            Self::Float(number) if number.is_finite() => serializer.serialize_f64(*number),
            Self::Float(_) => serializer.serialize_str(&self.to_json(None)),
            Self::BigInt(text) | Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => items.serialize(serializer),
            Self::Map(map) => map.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

impl JsonSchema for Data {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Data".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}
