//! Checks a value against its declared fields, and states those fields as a JSON Schema.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;

use fancy_regex::{Regex, RegexBuilder};
use serde_json::{Map, Number, Value, json};

use super::{Field, Fields, ValueKind};
use crate::limits;

/// The output check of model, script and set steps. The error names the field and what is wrong with it.
pub fn check_output(fields: &Fields, output: &Value) -> Result<(), String> {
    mismatches(fields, output).first().map_or(Ok(()), |first| Err(first.to_string()))
}

/// Every way in which `output` breaks `fields`, in their order.
pub fn mismatches(fields: &Fields, output: &Value) -> Vec<Mismatch> {
    let mut walk = Walk::default();
    match output.as_object() {
        Some(object) => walk.fields(fields, object),
        None => walk.report(format!("must be an object, but is {}", describe(output))),
    }
    walk.found
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub path: Vec<Part>,
    /// What follows the field's name in a sentence.
    pub problem: String,
}

/// One segment of the path to a nested value.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Key(String),
    Index(usize),
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.path.is_empty() {
            return write!(f, "the output {}", self.problem);
        }
        for (depth, part) in self.path.iter().enumerate() {
            match part {
                Part::Key(key) if depth == 0 => write!(f, "field `{key}")?,
                Part::Key(key) => write!(f, ".{key}")?,
                Part::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, "` {}", self.problem)
    }
}

/// A field's `pattern`, with bounded backtracking.
pub fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(pattern).backtrack_limit(limits::PATTERN_BACKTRACKS).build();
    built.map_err(|error| error.to_string())
}

#[derive(Default)]
struct Walk<'a> {
    path: Vec<Part>,
    found: Vec<Mismatch>,
    patterns: HashMap<&'a str, Result<Regex, String>>,
}

impl<'a> Walk<'a> {
    fn fields(&mut self, fields: &'a Fields, object: &Map<String, Value>) {
        for (name, field) in fields {
            self.path.push(Part::Key(name.value.clone()));
            match object.get(&name.value) {
                Some(value) => self.value(field, value),
                None if field.required => self.report("is missing".into()),
                None => {}
            }
            self.path.pop();
        }
    }

    fn value(&mut self, field: &'a Field, value: &Value) {
        if value.is_null() && field.nullable {
            return;
        }
        if let Some(constraint) = self.unmet_constraint(field, value) {
            return self.report(format!("must {constraint}, but is {}", describe(value)));
        }
        match (value, &field.items) {
            (Value::Object(object), _) => self.fields(&field.properties, object),
            (Value::Array(items), Some(item)) => {
                for (index, value) in items.iter().enumerate() {
                    self.path.push(Part::Index(index));
                    self.value(item, value);
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    fn unmet_constraint(&mut self, field: &'a Field, value: &Value) -> Option<String> {
        if ValueKind::of(value) != Some(field.kind) {
            let vowel = matches!(field.kind, ValueKind::Array | ValueKind::Object);
            return Some(format!("be {} {}", if vowel { "an" } else { "a" }, field.kind.name()));
        }
        if !field.choices.is_empty() && !field.choices.iter().any(|choice| same(choice, value)) {
            let choices: Vec<_> = field.choices.iter().map(Value::to_string).collect();
            return Some(format!("be one of {}", choices.join(", ")));
        }
        match value {
            Value::Number(number) => {
                let past = |bound: &Option<Number>, side| {
                    bound.clone().filter(|bound| compare(number, bound) == Some(side))
                };
                let low = past(&field.minimum, Ordering::Less).map(|n| format!("be at least {n}"));
                low.or(past(&field.maximum, Ordering::Greater).map(|n| format!("be at most {n}")))
            }
            Value::String(text) => match (text.chars().count() as u64, field) {
                (length, &Field { min_length: Some(least), .. }) if length < least => {
                    Some(format!("have a length of at least {least}"))
                }
                (length, &Field { max_length: Some(most), .. }) if length > most => {
                    Some(format!("have a length of at most {most}"))
                }
                _ => self.unmet_pattern(field.pattern.as_ref()?, text),
            },
            _ => None,
        }
    }

    fn unmet_pattern(&mut self, pattern: &'a str, text: &str) -> Option<String> {
        let regex = match self.patterns.entry(pattern).or_insert_with(|| compile_pattern(pattern)) {
            Ok(regex) => regex,
            Err(error) => return Some(format!("match `{pattern}`, which is invalid ({error})")),
        };
        // In Python `$` also matches before a final newline, which most scripts print.
        for text in [Some(text), text.strip_suffix('\n')].into_iter().flatten() {
            match regex.is_match(text) {
                Ok(true) => return None,
                Ok(false) => {}
                Err(_) => return Some(format!("match `{pattern}` with less backtracking")),
            }
        }
        Some(format!("match `{pattern}`"))
    }

    fn report(&mut self, problem: String) {
        self.found.push(Mismatch { path: self.path.clone(), problem });
    }
}

fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            compare(left, right) == Some(Ordering::Equal)
        }
        _ => left == right,
    }
}

fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64().partial_cmp(&right.as_f64()),
    }
}

fn describe(value: &Value) -> String {
    const SHOWN: usize = 60;
    match value {
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        Value::String(text) if text.chars().nth(SHOWN).is_some() => {
            let start: String = text.chars().take(SHOWN).collect();
            format!("{} ({} characters)", json!(start + "…"), text.chars().count())
        }
        _ => value.to_string(),
    }
}

/// The fields as a JSON Schema for an object.
pub fn json_schema(fields: &Fields) -> Value {
    let properties: Map<_, _> =
        fields.iter().map(|(name, field)| (name.value.clone(), field_schema(field))).collect();
    let required: Vec<_> =
        fields.iter().filter(|(_, field)| field.required).map(|(name, _)| &name.value).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

fn field_schema(field: &Field) -> Value {
    let mut schema = match &field.properties[..] {
        [] => json!({"type": field.kind.name()}),
        _ => json_schema(&field.properties),
    };
    let mut choices = field.choices.clone();
    if field.nullable {
        schema["type"] = json!([field.kind.name(), "null"]);
        choices.push(Value::Null);
    }
    // OpenAI refuses an array without `items`.
    let any_item = (field.kind == ValueKind::Array).then(|| json!({}));
    for (keyword, value) in [
        ("description", json!(field.description)),
        ("enum", json!((!field.choices.is_empty()).then_some(choices))),
        ("pattern", json!(field.pattern)),
        ("minLength", json!(field.min_length)),
        ("maxLength", json!(field.max_length)),
        ("minimum", json!(field.minimum)),
        ("maximum", json!(field.maximum)),
        ("items", json!(field.items.as_deref().map(field_schema).or(any_item))),
    ] {
        if !value.is_null() {
            schema[keyword] = value;
        }
    }
    schema
}

#[cfg(test)]
pub mod output_tests {
    use super::*;
    use crate::source::{Span, Spanned};

    /// Fields from their YAML form, written as JSON.
    pub fn declared(fields: Value) -> Fields {
        fn field(spec: &Value) -> Field {
            Field {
                kind: serde_json::from_value(spec["type"].clone()).unwrap(),
                description: None,
                required: spec["required"] != false,
                nullable: spec["nullable"] == true,
                choices: spec["enum"].as_array().cloned().unwrap_or_default(),
                pattern: spec["pattern"].as_str().map(Into::into),
                min_length: spec["minLength"].as_u64(),
                max_length: spec["maxLength"].as_u64(),
                minimum: spec["minimum"].as_number().cloned(),
                maximum: spec["maximum"].as_number().cloned(),
                items: spec.get("items").map(|item| Box::new(field(item))),
                properties: declared(spec["properties"].clone()),
            }
        }
        let named = |(name, spec): (&String, &Value)| {
            (Spanned { value: name.clone(), span: Span::default() }, field(spec))
        };
        fields.as_object().into_iter().flatten().map(named).collect()
    }

    #[test]
    fn the_check_and_the_schema_agree() {
        let row = json!({"type": "object", "properties": {
            "id": {"type": "number"}, "note": {"type": "string", "required": false},
        }});
        for (field, good, bad, message) in [
            (json!({"type": "number"}), json!(1.5), json!(true), "` must be a number, but is true"),
            (json!({"type": "array"}), json!([1]), json!(null), "` must be an array, but is null"),
            (
                json!({"type": "number", "enum": [1, 2]}),
                json!(2.0),
                json!(3),
                "` must be one of 1, 2, but is 3",
            ),
            (
                json!({"type": "string", "enum": ["a"], "nullable": true}),
                json!(null),
                json!("b"),
                r#"` must be one of "a", but is "b""#,
            ),
            (
                json!({"type": "number", "minimum": 1, "maximum": 2}),
                json!(1),
                json!(2.5),
                "` must be at most 2, but is 2.5",
            ),
            (
                json!({"type": "string", "minLength": 2, "maxLength": 2}),
                json!("éé"),
                json!("é"),
                r#"` must have a length of at least 2, but is "é""#,
            ),
            (
                json!({"type": "string", "pattern": "b(?=c)"}),
                json!("abc"),
                json!("ab"),
                r#"` must match `b(?=c)`, but is "ab""#,
            ),
            (
                json!({"type": "array", "items": row}),
                json!([{"id": 1, "extra": 1}]),
                json!([{"id": 1}, {}]),
                "[1].id` is missing",
            ),
        ] {
            let fields = declared(json!({"f": field}));
            let (good, bad) = (json!({"f": good}), json!({"f": bad}));
            assert_eq!(check_output(&fields, &good), Ok(()));
            assert_eq!(check_output(&fields, &bad), Err(format!("field `f{message}")));
            let schema = json_schema(&fields);
            assert!(jsonschema::is_valid(&schema, &good) && !jsonschema::is_valid(&schema, &bad));
        }
    }

    #[test]
    fn patterns_allow_a_final_newline_and_do_bounded_work() {
        let check = |pattern, text: String| {
            let fields = declared(json!({"f": {"type": "string", "pattern": pattern}}));
            check_output(&fields, &json!({"f": text}))
        };
        assert_eq!(check("^ok$", "ok\n".into()), Ok(()));
        assert!(check(r"^(a|a|aa)*\1$", "a".repeat(200) + "b").is_err());
    }
}
