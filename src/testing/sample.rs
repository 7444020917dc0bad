//! Values made from a schema, for the steps that a case does not script.

use fancy_regex::Expr;
use serde_json::{Value, json};

use crate::ir::{Program, ToolCall, compile_pattern};
use crate::limits;

/// The plainest value that fits a JSON Schema. Text is `name` where it can be, and a list has one item.
pub fn value(schema: &Value, name: &str) -> Value {
    Sampler { root: schema, left: limits::SAMPLE_VALUES }.value(schema, name, 0)
}

/// The schema of a tool's structured content, if the lock file has one.
pub fn tool_schema<'a>(program: &'a Program, call: &ToolCall) -> Option<&'a Value> {
    let server = &program.runtime.server(*call.server).name;
    program.lock.as_ref()?.tool(server, &call.tool)?.output_schema.as_ref()
}

struct Sampler<'a> {
    root: &'a Value,
    /// A schema may refer to itself.
    left: usize,
}

impl Sampler<'_> {
    fn value(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        if self.left == 0 || depth > limits::SAMPLE_DEPTH {
            return Value::Null;
        }
        self.left -= 1;
        let target = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.get(1..)?));
        let branch = ["anyOf", "oneOf", "allOf"].iter().find_map(|keyword| schema[keyword].get(0));
        if let Some(other) = target.or(branch).filter(|_| schema["type"].is_null()) {
            return self.value(other, name, depth + 1);
        }
        if let Some(fixed) = schema.get("const") {
            return fixed.clone();
        }
        if let Some(first) = schema["enum"].get(0) {
            return first.clone();
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("boolean") => json!(true),
            Some("number" | "integer") => number(schema),
            Some("null") => Value::Null,
            Some("array") => json!([self.value(&schema["items"], name, depth + 1)]),
            Some("object") => (schema["properties"].as_object().into_iter().flatten())
                .map(|(name, property)| (name, self.value(property, name, depth + 1)))
                .collect(),
            _ => text(schema, name).into(),
        }
    }
}

/// The number nearest to 1.
fn number(schema: &Value) -> Value {
    let bound = |keyword, excludes_one: fn(f64) -> bool| {
        schema[keyword].as_f64().is_some_and(excludes_one).then(|| schema[keyword].clone())
    };
    bound("minimum", |least| least > 1.0)
        .or(bound("maximum", |most| most < 1.0))
        .unwrap_or(json!(1))
}

fn text(schema: &Value, name: &str) -> String {
    let length = |keyword| {
        schema[keyword].as_u64().map(|n| n.min(limits::SAMPLE_CHARACTERS as u64) as usize)
    };
    let lengths = length("minLength").unwrap_or(0)..=length("maxLength").unwrap_or(usize::MAX);
    let pad = |text: &str| -> String {
        let padding = lengths.start().saturating_sub(text.chars().count());
        text.chars().chain(std::iter::repeat_n('x', padding)).take(*lengths.end()).collect()
    };
    let plain = pad(&format!("sample {name}"));
    let Some(pattern) = schema["pattern"].as_str() else { return plain };
    let (Ok(tree), Ok(regex)) = (Expr::parse_tree(pattern), compile_pattern(pattern)) else {
        return plain;
    };
    let spelt = [0, *lengths.start(), usize::MAX].map(|wanted| {
        let mut text = String::new();
        spell(&tree.expr, wanted.min(*lengths.end()).min(*lengths.start().max(&8)), &mut text);
        pad(&text)
    });
    let fits = |text: &String| !text.is_empty() && regex.is_match(text).unwrap_or(false);
    // If none fits, the output check says so.
    spelt.into_iter().find(fits).unwrap_or(plain)
}

/// Appends text that `expr` matches, and repeats what it can until there are `wanted` bytes.
fn spell(expr: &Expr, wanted: usize, text: &mut String) {
    match expr {
        Expr::Literal { val, .. } => text.push_str(val),
        Expr::Any { .. } => text.push('x'),
        Expr::Delegate { inner, .. } => {
            let class = compile_pattern(inner).ok();
            let holds = |it: &char| {
                class.as_ref().is_some_and(|class| class.is_match(&it.to_string()).unwrap_or(false))
            };
            text.extend(
                ('a'..='z').chain('1'..='9').chain(' '..='~').chain(['\n', '\t']).find(holds),
            );
        }
        Expr::Concat(parts) => parts.iter().for_each(|part| spell(part, wanted, text)),
        Expr::Alt(choices) => choices.iter().take(1).for_each(|first| spell(first, wanted, text)),
        Expr::Group(inner) => spell(inner, wanted, text),
        Expr::AtomicGroup(inner) => spell(inner, wanted, text),
        Expr::Repeat { child, lo, hi, .. } => {
            let mut piece = String::new();
            spell(child, 0, &mut piece);
            let missing = wanted.saturating_sub(text.len()).div_ceil(piece.len().max(1));
            let room = limits::SAMPLE_CHARACTERS.saturating_sub(text.len()) / piece.len().max(1);
            text.push_str(&piece.repeat(missing.min(*hi).max(*lo).min(room)));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_fit_their_schemas() {
        let string = |pattern: &str, least: u32| json!({"type": "string", "pattern": pattern, "minLength": least});
        for schema in [
            json!({"type": "number", "minimum": 2.5}),
            json!({"type": "integer", "maximum": -3}),
            json!({"type": ["string", "null"], "enum": ["b", null]}),
            json!({"type": "string", "minLength": 40}),
            json!({"type": "string", "maxLength": 2}),
            string(r"^[A-Z]{2,5}-\d+$", 0),
            string(r"^v\d+\.\d+(\.\d+)?$", 9),
            string(r"^(feat|fix)(\([a-z]+\))?: .+", 20),
            string(r"^[^@\s]+@\w+\.(?i:org)$", 0),
            json!({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "null"}}}),
        ] {
            let made = value(&schema, "field");
            assert!(jsonschema::is_valid(&schema, &made), "{made} for {schema}");
        }
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let again = json!({"$ref": "#"});
        let schema = json!({"type": "object", "properties": {"a": again, "b": again, "c": again}});
        assert!(value(&schema, "tree")["a"].is_object());
    }
}
