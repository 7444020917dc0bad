//! JSON values as Python sees them.

use serde_json::Value;

/// `str(value)`
pub fn to_text(_value: &Value) -> String {
    todo!("template")
}

/// `repr(value)`
pub fn repr(_value: &Value) -> String {
    todo!("template")
}

/// `json.dumps(value, indent=indent)`: keys in order, and only ASCII.
pub fn to_json(_value: &Value, _indent: Option<usize>) -> String {
    todo!("template")
}

/// `bool(value)`
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
