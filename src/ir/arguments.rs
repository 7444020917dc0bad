//! Gives the arguments of a `type: mcp` step, which templates have turned into text, their types back.

use std::str::Chars;

use serde_json::{Map, Value};

use super::{Type, ValueKind};
use crate::data::Data;
use crate::template::convert::{OutputType, set_data};
use crate::template::python;

#[derive(Debug, PartialEq)]
pub struct Mismatch {
    /// Such as `point.x` or `ids[2]`.
    pub path: String,
    /// It leaves out the value, which may have come from a variable.
    pub problem: String,
}

pub struct Arguments {
    pub values: Map<String, Value>,
    /// Whether text that the schema gives no type is read as YAML. Otherwise it stays text.
    pub reads_untyped: bool,
}

impl Arguments {
    /// Text stays text wherever the schema takes it. All other checks are the server's.
    pub fn typed(mut self, schema: &Value) -> Result<Map<String, Value>, Mismatch> {
        let ty = Type::of_json_schema(schema);
        if self.reads_untyped {
            read_untyped_entries(&mut self.values, &ty);
        }
        fit_entries(self.values, &ty, "")
    }
}

fn read_untyped(value: &mut Value, ty: &Type) {
    match value {
        Value::String(text) if ty.is_unknown() => {
            if let Some(read) = convert(text, OutputType::Auto) {
                *value = read;
            }
        }
        Value::Array(items) => {
            let each = ty.variants().iter().find_map(|variant| match variant {
                Type::List(each) => Some(&**each),
                _ => None,
            });
            items.iter_mut().for_each(|item| read_untyped(item, each.unwrap_or(&Type::Unknown)));
        }
        Value::Object(entries) => read_untyped_entries(entries, ty),
        _ => {}
    }
}

fn read_untyped_entries(entries: &mut Map<String, Value>, ty: &Type) {
    let objects = || ty.variants().iter().filter_map(Type::as_object);
    for (key, value) in entries {
        let declared = objects().find_map(|object| Some(&object.members.get(key)?.ty));
        let ty = declared.or_else(|| objects().find_map(|object| object.rest.as_ref()));
        read_untyped(value, ty.unwrap_or(&Type::Unknown));
    }
}

/// Gives a single value the type that the schema asks for.
pub fn typed_value(value: Value, schema: &Value) -> Result<Value, Mismatch> {
    fit(value, &Type::of_json_schema(schema), "")
}

/// The same for a value of a known type, which lies at `path`.
pub fn fit(value: Value, ty: &Type, path: &str) -> Result<Value, Mismatch> {
    if ty.is_unknown() || ty.admits(&value) {
        return Ok(value);
    }
    let takes = |kind| ty.variants().iter().any(|variant| variant.kind() == Some(kind));
    match value {
        Value::String(text) => {
            match ty.variants().iter().find_map(|variant| read(&text, variant)) {
                Some(value) => fit(value, ty, path),
                None if takes(ValueKind::String) => Ok(text.into()),
                None => Err(Mismatch { path: path.to_owned(), problem: problem(&text, ty) }),
            }
        }
        Value::Number(_) | Value::Bool(_) if ty.admits(&value.to_string().into()) => {
            Ok(value.to_string().into())
        }
        Value::Array(items) => first_fit(ty, items, |variant, items| {
            let Type::List(item) = variant else { return None };
            let fit =
                |(at, value): (usize, &Value)| fit(value.clone(), item, &format!("{path}[{at}]"));
            Some(items.iter().enumerate().map(fit).collect())
        }),
        Value::Object(entries) => first_fit(ty, entries, |variant, entries| {
            variant.as_object()?;
            Some(fit_entries(entries.clone(), variant, &format!("{path}.")).map(Value::from))
        }),
        other => Ok(other),
    }
}

/// The result for the variant that it suits, else for the first of its kind, else `value` as it is.
fn first_fit<T: Into<Value>>(
    ty: &Type,
    value: T,
    attempt: impl Fn(&Type, &T) -> Option<Result<Value, Mismatch>>,
) -> Result<Value, Mismatch> {
    let attempts = ty.variants().iter().filter_map(|variant| attempt(variant, &value));
    let best = attempts.min_by_key(|fitted| match fitted {
        Ok(fitted) => u8::from(!ty.admits(fitted)),
        Err(_) => 2,
    });
    best.unwrap_or_else(|| Ok(value.into()))
}

fn fit_entries(
    entries: Map<String, Value>,
    ty: &Type,
    prefix: &str,
) -> Result<Map<String, Value>, Mismatch> {
    let Some(object) = ty.as_object() else { return Ok(entries) };
    let fit_entry = |(key, value): (String, Value)| {
        let ty = object.members.get(&key).map(|member| &member.ty).or(object.rest.as_ref());
        let value = fit(value, ty.unwrap_or(&Type::Unknown), &format!("{prefix}{key}"))?;
        Ok((key, value))
    };
    entries.into_iter().map(fit_entry).collect()
}

/// The value of type `ty`, other than a string, that `text` spells.
fn read(text: &str, ty: &Type) -> Option<Value> {
    let text = python::trim(text);
    let value = match ty.kind() {
        None => matches!(text, "None" | "null" | "").then_some(Value::Null)?,
        Some(ValueKind::String) => return None,
        Some(ValueKind::Boolean) => convert(text, OutputType::Boolean)?,
        Some(ValueKind::Number) => {
            let number = convert(text, OutputType::Number)?;
            // `6 / 2` renders as `3.0`, which many servers refuse for an integer.
            let whole = text.strip_suffix(".0").filter(|_| !ty.admits(&0.5.into()));
            whole.and_then(|whole| convert(whole, OutputType::Integer)).unwrap_or(number)
        }
        Some(kind @ (ValueKind::Array | ValueKind::Object)) => {
            let data = Data::parse(text).ok();
            let data = data.or_else(|| Data::parse(&python_to_json(text)?).ok());
            let data = data.or_else(|| set_data(text, OutputType::Auto).ok());
            return exact(data?).filter(|data| ValueKind::of(data) == Some(kind));
        }
    };
    ty.admits(&value).then_some(value)
}

fn convert(text: &str, wanted: OutputType) -> Option<Value> {
    exact(set_data(text, wanted).ok()?)
}

/// A number past 64 bits would be sent rounded, and so name another record.
fn exact(data: Data) -> Option<Value> {
    data.is_strict_json().then(|| data.to_value())
}

fn problem(text: &str, ty: &Type) -> String {
    let wanted = ty.variants().iter().map(|variant| match variant {
        Type::Literal(value) => value.to_string(),
        Type::Number(bounds) if bounds.whole => "an integer".to_owned(),
        Type::Number(_) => "a number".to_owned(),
        Type::Bool => "a boolean".to_owned(),
        Type::List(_) => "an array".to_owned(),
        Type::Object(_) => "an object".to_owned(),
        _ => "null".to_owned(),
    });
    let found = match text.trim() {
        "" => "it is empty",
        text if Data::parse(text).is_ok_and(|data| !data.is_strict_json()) => {
            "it holds a number that does not fit in 64 bits"
        }
        _ => "its text cannot be read as that",
    };
    format!("must be {}, but {found}", wanted.collect::<Vec<_>>().join(" or "))
}

/// Respells a list or a mapping as a template prints it, such as `['it\'s', None]`.
fn python_to_json(text: &str) -> Option<String> {
    let mut json = String::new();
    let mut rest = text;
    loop {
        let (plain, quoted) = rest.split_at(rest.find(['\'', '"']).unwrap_or(rest.len()));
        let words = [("None", "null"), ("True", "true"), ("False", "false")];
        json += &words.iter().fold(plain.to_owned(), |plain, (from, to)| plain.replace(from, to));
        let mut chars = quoted.chars();
        let Some(quote) = chars.next() else { return Some(json) };
        json += &Value::from(python_string(&mut chars, quote)?).to_string();
        rest = chars.as_str();
    }
}

fn python_string(chars: &mut Chars, quote: char) -> Option<String> {
    let code = |chars: &mut Chars, digits| {
        char::from_u32(u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?)
    };
    let mut string = String::new();
    loop {
        string.push(match chars.next()? {
            end if end == quote => return Some(string),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => code(chars, 2)?,
                'u' => code(chars, 4)?,
                'U' => code(chars, 8)?,
                itself => itself,
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fitted(value: Value, schema: Value) -> Result<Value, Mismatch> {
        fit(value, &Type::of_json_schema(&schema), "a")
    }

    #[test]
    fn text_takes_the_type_that_is_asked_for() {
        let either = json!({"type": ["integer", "string"]});
        let shapes = json!({"anyOf": [
            {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
            {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]},
        ]});
        for (given, schema, expected) in [
            (json!("007"), json!({"type": "string"}), json!("007")),
            (json!("7"), json!({}), json!("7")),
            (json!("7"), either, json!("7")),
            (json!(7), json!({"type": "string"}), json!("7")),
            (json!(" 3.0\n"), json!({"type": "integer"}), json!(3)),
            (json!("2"), json!({"enum": ["all", 2]}), json!(2)),
            (json!("None"), json!({"type": ["number", "null"]}), json!(null)),
            (
                json!("[a, 2]"),
                json!({"type": "array", "items": {"type": "string"}}),
                json!(["a", "2"]),
            ),
            (json!({"on": "True"}), shapes, json!({"on": true})),
            (
                json!(r#"['a\nb', "it's None", None, {'k': True}, '\x00\\']"#),
                json!({"type": "array"}),
                json!(["a\nb", "it's None", null, {"k": true}, "\0\\"]),
            ),
        ] {
            assert_eq!(fitted(given, schema), Ok(expected));
        }
    }

    #[test]
    fn only_text_without_a_type_is_read_as_yaml() {
        let schema = json!({"type": "object", "properties": {
            "id": {"type": "string"}, "any": {}, "list": {"type": "array"}, "map": {"type": "object"},
        }});
        let given = json!({"id": "2", "any": "2", "list": r#"["2"]"#, "map": {"on": ["true"]}});
        let values = given.as_object().unwrap().clone();
        let typed = Arguments { values, reads_untyped: true }.typed(&schema).unwrap();
        let expected = json!({"id": "2", "any": 2, "list": ["2"], "map": {"on": [true]}});
        assert_eq!(Value::from(typed), expected);
    }

    #[test]
    fn a_number_past_64_bits_is_never_sent_rounded() {
        let big = "1234567890".repeat(3);
        let values = Map::from_iter([("id".to_owned(), json!(big))]);
        let untyped = Arguments { values: values.clone(), reads_untyped: true };
        assert_eq!(untyped.typed(&json!({})), Ok(values));
        for (text, kind) in [(big.clone(), "number"), (format!("[{big}]"), "array")] {
            let wrong = fitted(json!(text), json!({"type": kind})).unwrap_err();
            assert!(wrong.problem.ends_with("does not fit in 64 bits"), "{wrong:?}");
        }
    }

    #[test]
    fn a_mismatch_names_its_place() {
        let schema = json!({"type": "array", "items": {"type": "integer"}});
        let wrong = fitted(json!(["1", "2.5"]), schema).unwrap_err();
        assert_eq!(wrong.path, "a[1]");
        assert_eq!(wrong.problem, "must be an integer, but its text cannot be read as that");
    }
}
