//! Comparing a run's data with what a case expects: whole, or in part.

use serde_json::Value;

use crate::diagnostic::wording::truncate;

/// Equality, but 2 is the same as 2.0.
pub fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => left == right,
    }
}

/// Why `actual`, the value at `path`, does not contain `part`.
pub fn lack(actual: &Value, part: &Value, path: &str) -> Option<String> {
    if contains(actual, part) {
        return None;
    }
    match (actual, part) {
        (Value::Object(actual), Value::Object(part)) => {
            part.iter().find_map(|(key, part)| match actual.get(key) {
                Some(actual) => lack(actual, part, &format!("{path}.{key}")),
                None => Some(format!("`{path}` has no field `{key}`")),
            })
        }
        (Value::Array(items), Value::Array(parts)) => {
            let part = parts.iter().find(|part| !items.iter().any(|item| contains(item, part)))?;
            Some(format!(
                "`{path}` has no item that matches {}: it is {}",
                shown(part),
                shown(actual)
            ))
        }
        _ => Some(format!("`{path}` is {}", shown(actual))),
    }
}

fn contains(actual: &Value, part: &Value) -> bool {
    match (actual, part) {
        (Value::String(actual), Value::String(part)) => actual.contains(part),
        (Value::Array(items), Value::Array(parts)) => {
            parts.iter().all(|part| items.iter().any(|item| contains(item, part)))
        }
        (Value::Object(actual), Value::Object(part)) => {
            part.iter().all(|(key, part)| actual.get(key).is_some_and(|it| contains(it, part)))
        }
        _ => is_same(actual, part),
    }
}

pub fn shown(value: &Value) -> String {
    truncate(&value.to_string(), 2000).into_owned()
}
