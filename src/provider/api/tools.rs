//! The tools on offer, in the form that both APIs accept.

use serde_json::{Map, Value, json};

use super::list;
use crate::ir::{self, Fields};
use crate::mcp::{Image, Toolbox};

/// The tool whose arguments are a step's structured answer.
pub const FINAL_RESULT: &str = "final_result";

pub struct Tool<'a> {
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub parameters: Value,
}

pub fn offer<'a>(toolbox: &'a Toolbox, output: Option<&Fields>) -> Vec<Tool<'a>> {
    let served = toolbox.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: tool.spec.description.as_deref(),
        parameters: plain_object(&tool.spec.input_schema),
    });
    let answer = output.map(|fields| Tool {
        name: FINAL_RESULT,
        description: Some(
            "Hands in your answer and ends the task. Call it once, when you are done.",
        ),
        parameters: ir::json_schema(fields),
    });
    served.chain(answer).collect()
}

/// Both APIs refuse a whole request over an image of any other type.
pub fn is_viewable(image: &&Image) -> bool {
    matches!(&*image.mime_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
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
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_at_the_top_are_merged() {
        let usual = json!({"type": "object", "properties": {"a": {}}, "required": ["a"]});
        assert_eq!(plain_object(&usual), usual);
        assert_eq!(plain_object(&json!({})), json!({"type": "object", "properties": {}}));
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
