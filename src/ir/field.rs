//! Declared output schemas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use crate::source::Spanned;

/// Declared fields, in order.
pub type Fields = Vec<(Spanned<String>, Field)>;

/// The type of an input or an output field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    /// Text.
    String,
    /// A whole number or a fraction.
    Number,
    /// `true` or `false`.
    Boolean,
    /// A list.
    Array,
    /// A mapping.
    Object,
}

/// One field of a schema. Constraints that do not fit its kind have been refused or dropped.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    pub kind: ValueKind,
    pub description: Option<String>,
    pub required: bool,
    pub nullable: bool,
    /// Its `enum`; empty without one.
    pub choices: Vec<Value>,
    pub pattern: Option<String>,
    pub min_length: Option<u64>,
    pub max_length: Option<u64>,
    pub minimum: Option<Number>,
    pub maximum: Option<Number>,
    pub items: Option<Box<Field>>,
    /// An object with none may hold anything.
    pub properties: Fields,
}

impl ValueKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }

    /// The kind of any value but null.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::Bool(_) => Some(Self::Boolean),
            Value::Number(_) => Some(Self::Number),
            Value::String(_) => Some(Self::String),
            Value::Array(_) => Some(Self::Array),
            Value::Object(_) => Some(Self::Object),
        }
    }

    /// What an optional input holds when it is not given.
    pub fn zero(self) -> Value {
        match self {
            Self::String => json!(""),
            Self::Number => json!(0),
            Self::Boolean => json!(false),
            Self::Array => json!([]),
            Self::Object => json!({}),
        }
    }
}
