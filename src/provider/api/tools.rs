//! The tools on offer, with schemas in a form that the APIs accept.

use serde_json::{Map, Value, json};

use super::list;
use super::transcript::estimate_tokens;
use crate::ir::{self, Fields, ToolSpec};

/// The tool whose arguments are a step's structured answer.
pub const FINAL_RESULT: &str = "final_result";

/// The longest name of a parameter that Anthropic takes.
const PARAMETER_LENGTH: usize = 64;

pub struct Tool {
    pub name: String,
    pub description: Option<String>,
    pub parameters: Value,
    /// The parameters that the model knows by another name: that name, and the real one.
    aliases: Vec<(String, String)>,
}

impl Tool {
    pub fn of_server(name: &str, spec: &ToolSpec) -> Self {
        let mut parameters = plain_object(&spec.input_schema);
        add_items(&mut parameters);
        let description = spec.description.clone();
        Self { name: name.into(), description, parameters, aliases: Vec::new() }
    }

    pub fn final_result(fields: &Fields) -> Self {
        let description =
            "Hands in your answer and ends the task. Call it once, when you are done.";
        Self {
            name: FINAL_RESULT.into(),
            description: Some(description.into()),
            parameters: ir::json_schema(fields),
            aliases: Vec::new(),
        }
    }

    pub fn tokens(&self) -> u64 {
        let description = self.description.as_ref().map_or(0, String::len);
        estimate_tokens(self.name.len() + description + self.parameters.to_string().len())
    }

    /// Anthropic refuses a whole request over a parameter such as `$top`, so that gets an alias.
    pub fn rename_for_anthropic(&mut self) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let Some(properties) = self.parameters["properties"].as_object_mut() else { return };
        for name in properties.keys() {
            if (1..=PARAMETER_LENGTH).contains(&name.len()) && name.chars().all(is_allowed) {
                continue;
            }
            let mut stem = name.replace(|c| !is_allowed(c), "_");
            stem.truncate(PARAMETER_LENGTH - 8);
            let is_free = |alias: &String| {
                !alias.is_empty()
                    && !properties.contains_key(alias)
                    && self.aliases.iter().all(|(taken, _)| taken != alias)
            };
            let numbered = (2..).map(|number| format!("{stem}_{number}"));
            let alias = [stem.clone()].into_iter().chain(numbered).find(is_free);
            self.aliases.extend(alias.map(|alias| (alias, name.clone())));
        }
        for (alias, name) in &self.aliases {
            let mut schema = properties.shift_remove(name).unwrap_or_default();
            // An alias may have lost all that the name said, as one in another script does.
            if let Some(schema) = schema.as_object_mut() {
                schema.entry("title").or_insert_with(|| json!(name));
            }
            properties.insert(alias.clone(), schema);
        }
        let required = self.parameters.get_mut("required").and_then(Value::as_array_mut);
        for required in required.into_iter().flatten() {
            if let Some((alias, _)) = self.aliases.iter().find(|(_, name)| required == name) {
                *required = json!(alias);
            }
        }
    }

    /// A call's arguments, under the parameters' real names.
    pub fn restore_names(&self, arguments: &Value) -> Value {
        let Value::Object(given) = arguments else { return arguments.clone() };
        let real = |key: &String| {
            let alias = self.aliases.iter().find(|(alias, _)| alias == key);
            alias.map_or(key, |(_, name)| name).clone()
        };
        given.iter().map(|(key, value)| (real(key), value.clone())).collect()
    }
}

/// OpenAI refuses a whole request over an array without `items`, at any depth.
fn add_items(schema: &mut Value) {
    let schema = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(add_items),
        Value::Object(schema) => schema,
        _ => return,
    };
    let is_array = |kind: &Value| kind == "array" || list(kind).iter().any(|kind| kind == "array");
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            // These hold values, which may look like schemas.
            ("const" | "enum" | "default" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(add_items);
            }
            (_, inner) => add_items(inner),
        }
    }
}

/// The APIs want a plain object at the top of a schema, so the properties of its alternatives are
/// merged. The tool's server still checks the arguments.
fn plain_object(schema: &Value) -> Value {
    let mut plain = schema.as_object().cloned().unwrap_or_default();
    let mut properties: Map<_, _> = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut required = list(&schema["required"]).to_vec();
    for keyword in ["allOf", "anyOf", "oneOf"] {
        plain.shift_remove(keyword);
        for branch in list(&schema[keyword]) {
            let target = branch["$ref"].as_str().and_then(|to| schema.pointer(to.get(1..)?));
            let branch = target.unwrap_or(branch);
            for (name, property) in branch["properties"].as_object().into_iter().flatten() {
                let known = properties.entry(name).or_insert_with(|| property.clone());
                if known != property {
                    *known = json!({"anyOf": [known.take(), property]});
                }
            }
            for name in list(&branch["required"]) {
                if keyword == "allOf" && !required.contains(name) {
                    required.push(name.clone());
                }
            }
        }
    }
    plain.insert("type".into(), "object".into());
    plain.insert("properties".into(), properties.into());
    if !required.is_empty() {
        plain.insert("required".into(), required.into());
    }
    // Servers in Go write an empty list as null, which the APIs refuse.
    plain.retain(|keyword, value| keyword != "required" || value.is_array());
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_get_items_at_any_depth_and_values_are_left_alone() {
        let schema = |array: Value| {
            json!({
                "properties": {
                    "default": array,
                    "rows": {"type": "array", "items": {"anyOf": [array]}},
                    "kind": {"default": {"type": "array"}},
                },
                "$defs": {"map": {"additionalProperties": array}},
            })
        };
        let mut given = schema(json!({"type": ["array", "null"]}));
        add_items(&mut given);
        assert_eq!(given, schema(json!({"type": ["array", "null"], "items": {}})));
    }

    #[test]
    fn aliases_never_collide() {
        let long = "x".repeat(65);
        let properties = json!({"$top": {}, "@top": {}, "_top": {}, "": {}, &long: {}});
        let parameters = json!({"properties": properties, "required": ["@top"]});
        let mut tool = Tool { name: "t".into(), description: None, parameters, aliases: vec![] };
        tool.rename_for_anthropic();
        let offered = &tool.parameters["properties"];
        let names = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
        assert_eq!(names(offered), ["_top", "_top_2", "_top_3", "_2", &long[..56]]);
        assert_eq!(tool.parameters["required"], json!(["_top_3"]));
        assert_eq!(names(&tool.restore_names(offered)), ["_top", "$top", "@top", "", &long]);
    }

    #[test]
    fn alternatives_at_the_top_are_merged() {
        let usual = json!({"type": "object", "properties": {"a": {}}, "required": ["a"]});
        assert_eq!(plain_object(&usual), usual);
        for empty in [json!({}), json!({"properties": null, "required": null})] {
            assert_eq!(plain_object(&empty), json!({"type": "object", "properties": {}}));
        }
        let either = json!({
            "allOf": [{"properties": {"id": {}}, "required": ["id"]}],
            "oneOf": [
                {"properties": {"op": {"const": "get"}}, "required": ["op"]},
                {"$ref": "#/$defs/put"},
            ],
            "$defs": {"put": {"properties": {"op": {"const": "put"}}}},
        });
        let merged = plain_object(&either);
        let operation = json!({"anyOf": [{"const": "get"}, {"const": "put"}]});
        assert_eq!(merged["properties"], json!({"id": {}, "op": operation}));
        assert_eq!((&merged["required"], merged.get("oneOf")), (&json!(["id"]), None));
    }
}
