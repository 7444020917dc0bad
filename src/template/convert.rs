//! Every template yields text, and each destination reads that text in its own way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How a `set` step reads its rendered text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputType {
    /// As YAML, or as text if it is not YAML.
    #[default]
    Auto,
    /// Exactly as it is.
    String,
    /// As a whole number, or else a fraction.
    Number,
    /// As a whole number.
    Integer,
    /// As `true`, `1`, `yes`, `y` or `on`, or their opposites.
    Boolean,
    /// As a YAML list.
    List,
    /// As a YAML mapping.
    Dict,
}

/// The value of a `set` step.
pub fn set_value(_text: &str, _wanted: OutputType) -> Result<Value, String> {
    todo!("template")
}

/// An `input_mapping` entry.
pub fn mapped_input(_text: &str) -> Value {
    todo!("template")
}

/// An entry of the workflow's result.
pub fn result_value(_text: &str) -> Value {
    todo!("template")
}

/// An input from the command line that has no declared type.
pub fn undeclared_input(_text: &str) -> Value {
    todo!("template")
}

/// A whole number, or with a `.` a fraction, as Python spells them.
pub fn number(_text: &str) -> Option<serde_json::Number> {
    todo!("template")
}

/// A Jinja `when`.
pub fn condition(text: &str) -> bool {
    !matches!(text.trim().to_lowercase().as_str(), "false" | "0" | "no" | "")
}

/// A `wait` step's duration in seconds, within its bounds.
pub fn duration(_text: &str) -> Result<f64, String> {
    todo!("template")
}
