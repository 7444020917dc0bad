//! Compares the plan's schema with the one that was last released.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::Plan;
use super::migrate::MIGRATIONS;

/// At each release, copy `schema/plan.schema.json` here, under the folder of its version.
const RELEASED: &str = include_str!("../../fixtures/plan/v1/schema.json");
const RELEASED_VERSION: usize = 1;

/// The released compiler kept to these bounds, though its schema did not state them.
const ALWAYS_BOUNDED: &[&str] = &[
    "Call.max_depth",
    "Checkpointing.keep_last",
    "ForEach.max_concurrent",
    "Limits.max_iterations",
    "Model.max_agent_iterations",
    "Retry.max_attempts",
    "Retry.max_parse_recovery_attempts",
    "Validator.max_retries",
];

#[test]
fn every_change_since_the_release_is_an_addition_or_is_migrated() {
    let migrations = &MIGRATIONS[RELEASED_VERSION - 1..];
    assert!(migrations.len() <= 1, "a release raises `plan_version` once at most");
    let mut changes = breaking_changes(&serde_json::from_str(RELEASED).unwrap(), &Plan::schema());
    changes.retain(|(path, change)| {
        let is_migrated = migrations.iter().any(|it| it.covers.contains(&path.as_str()));
        !(is_migrated || (*change == NARROWED && ALWAYS_BOUNDED.contains(&path.as_str())))
    });
    assert!(
        changes.is_empty(),
        "stored plans would not load: {changes:?}\n\
         give a new field `#[serde(default)]`, or add a migration that covers the change"
    );
}

#[test]
fn additions_pass_and_other_changes_do_not() {
    let object = |properties: Value, required: Value| json!({"type": "object", "properties": properties, "required": required});
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 0}));
    let words = |words: Value| json!({"type": "string", "enum": words});
    let old = object(json!({"a": text, "n": count, "w": words(json!(["x", "y"]))}), json!(["a"]));
    let changed = |key: &str, schema: Value, required: Value| {
        let mut properties = old["properties"].as_object().unwrap().clone();
        properties.insert(key.to_owned(), schema);
        properties.retain(|_, schema| !schema.is_null());
        let changes = breaking_changes(&old, &object(properties.into(), required));
        Vec::from_iter(changes.into_iter().map(|(_, change)| change))
    };
    for (key, schema, required, expected) in [
        ("b", text.clone(), json!(["a"]), None),
        ("a", json!({"type": ["string", "null"]}), json!([]), None),
        ("w", words(json!(["x", "y", "z"])), json!(["a"]), None),
        ("b", text.clone(), json!(["a", "b"]), Some(REQUIRED)),
        ("a", Value::Null, json!([]), Some(REMOVED)),
        ("a", count.clone(), json!(["a"]), Some(RETYPED)),
        ("w", words(json!(["x"])), json!(["a"]), Some(RETYPED)),
        ("n", json!({"type": "integer", "minimum": 1}), json!(["a"]), Some(NARROWED)),
    ] {
        assert_eq!(
            changed(key, schema.clone(), required),
            Vec::from_iter(expected),
            "{key}: {schema}"
        );
    }
}

const REMOVED: &str = "was removed";
const REQUIRED: &str = "is now required";
const RETYPED: &str = "has another type, or lost a variant";
const NARROWED: &str = "has a narrower range";

/// Each way in which a value that fits `old` may not fit `new`, with its place as `Type.field`.
/// Types are compared by shape, so renaming one is no change.
fn breaking_changes(old: &Value, new: &Value) -> BTreeSet<(String, &'static str)> {
    let mut comparison = Comparison { old, new, seen: HashSet::new(), changes: BTreeSet::new() };
    comparison.compare("Plan", old, new);
    comparison.changes
}

struct Comparison<'a> {
    old: &'a Value,
    new: &'a Value,
    /// Types may be recursive.
    seen: HashSet<(String, &'a Value, &'a Value)>,
    changes: BTreeSet<(String, &'static str)>,
}

/// One form that a value can take.
struct Variant<'a> {
    /// The JSON type; none stands for any.
    ty: Option<&'a str>,
    /// The word of a unit variant, or the key of one with data.
    tag: Option<&'a str>,
    /// The struct or enum that it belongs to.
    owner: Option<&'a str>,
    schema: &'a Value,
}

impl<'a> Comparison<'a> {
    fn compare(&mut self, path: &str, old: &'a Value, new: &'a Value) {
        if !self.seen.insert((path.to_owned(), old, new)) {
            return;
        }
        let offered = variants(self.new, new, None, false);
        for old in variants(self.old, old, None, false) {
            let fits = |new: &&Variant| {
                let is_wider = (old.ty, new.ty) == (Some("integer"), Some("number"));
                new.ty.is_none()
                    || ((new.ty == old.ty || is_wider) && (new.tag.is_none() || new.tag == old.tag))
            };
            match offered.iter().find(fits) {
                Some(new) if new.ty.is_none() => {}
                Some(new) => self.compare_parts(path, &old, new.schema),
                None => self.note(path, RETYPED),
            }
        }
    }

    fn compare_parts(&mut self, path: &str, variant: &Variant<'a>, new: &'a Value) {
        let old = variant.schema;
        let is_wrapper =
            old["properties"].get("value").is_some() && old["properties"].get("span").is_some();
        let field_path = |key: &str| match is_wrapper {
            true => path.to_owned(),
            false => format!("{}.{key}", variant.owner.unwrap_or(path)),
        };
        for (key, field) in old["properties"].as_object().into_iter().flatten() {
            match new["properties"].get(key) {
                Some(new_field) => self.compare(&field_path(key), field, new_field),
                None => self.note(&field_path(key), REMOVED),
            }
        }
        for key in list(&new["required"]).iter().filter(|key| !list(&old["required"]).contains(key))
        {
            self.note(&field_path(key.as_str().unwrap()), REQUIRED);
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object())
        {
            self.compare(path, &old[key], &new[key]);
        }
        let (old_items, new_items) = (list(&old["prefixItems"]), list(&new["prefixItems"]));
        if old_items.len() != new_items.len() {
            self.note(path, RETYPED);
        }
        old_items.iter().zip(new_items).for_each(|(old, new)| self.compare(path, old, new));

        let range = |schema: &Value| {
            let widest = if schema["format"] == "uint32" { u32::MAX.into() } else { f64::INFINITY };
            let bound = |keys: [&str; 2]| keys.iter().find_map(|key| schema[key].as_f64());
            let low = bound(["minimum", "minItems"]).unwrap_or(f64::NEG_INFINITY);
            (low, bound(["maximum", "maxItems"]).unwrap_or(widest))
        };
        let ((old_low, old_high), (new_low, new_high)) = (range(old), range(new));
        if new_low > old_low || new_high < old_high {
            self.note(path, NARROWED);
        }
    }

    fn note(&mut self, path: &str, change: &'static str) {
        self.changes.insert((path.to_owned(), change));
    }
}

fn variants<'a>(
    root: &'a Value,
    schema: &'a Value,
    owner: Option<&'a str>,
    in_enum: bool,
) -> Vec<Variant<'a>> {
    if let Some((_, name)) = schema["$ref"].as_str().and_then(|path| path.rsplit_once('/')) {
        return variants(root, &root["$defs"][name], Some(name), false);
    }
    if let Some(key) = ["oneOf", "anyOf"].into_iter().find(|key| schema[key].is_array()) {
        let each = |variant| variants(root, variant, owner, key == "oneOf");
        return list(&schema[key]).iter().flat_map(each).collect();
    }
    let variant = |ty, tag| Variant { ty, tag, owner, schema };
    let words = [list(&schema["enum"]), list(&schema["const"])].map(<[Value]>::iter);
    let words: Vec<_> =
        words.into_iter().flatten().map(|word| variant(Some("string"), word.as_str())).collect();
    match list(&schema["type"]) {
        _ if !words.is_empty() => words,
        [] => vec![variant(None, None)],
        types => {
            let tag = schema["required"][0].as_str().filter(|_| in_enum);
            types.iter().map(|ty| variant(ty.as_str(), tag)).collect()
        }
    }
}

/// A keyword that may hold one value or several.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
