//! The JSON Schemas of the tools.

use std::sync::Arc;

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::catalog::WAIT;
use super::report::Report;
use crate::ir::{CallMode, Input, Type, ValueKind, Workflow};
use crate::template::Reference;

pub fn of_inputs(workflow: &Workflow) -> Value {
    let inputs = workflow.inputs.iter();
    let mut properties: JsonObject =
        inputs.clone().map(|it| (it.name.to_string(), of_input(it))).collect();
    let default = match workflow.mcp.mode {
        CallMode::Sync => "as long as the server allows",
        CallMode::Async | CallMode::Auto => "0, which returns the run's id at once",
    };
    let description = format!("How long to wait for the run's result. Default: {default}.");
    properties
        .insert(WAIT.into(), json!({"type": "number", "minimum": 0, "description": description}));
    let required =
        inputs.filter(|input| input.fallback().is_none()).map(|input| input.name.as_str());
    json!({
        "type": "object",
        "properties": properties,
        "required": required.collect::<Vec<_>>(),
        "additionalProperties": workflow.inputs.is_empty(),
    })
}

fn of_input(input: &Input) -> Value {
    let mut schema = json!({"type": input.kind.name()});
    // OpenAI refuses an array without `items`.
    if input.kind == ValueKind::Array {
        schema["items"] = json!({});
    }
    if let Some(description) = &input.description {
        schema["description"] = description.as_str().into();
    }
    // A client that filled in a `${VARIABLE}` would send it as plain text.
    if let Some(default) =
        input.default.as_ref().filter(|it| Reference::all(&it.to_string()).is_empty())
    {
        schema["default"] = default.clone();
    }
    schema
}

/// A [`Report`] whose `output` has this type.
pub fn of_report(result: &Type) -> Value {
    let mut schema = of_output::<Report>();
    if result.as_object().is_some() {
        let output = &mut schema["properties"]["output"];
        let description = output["description"].take();
        *output = of_type(result);
        output["description"] = description;
    }
    schema
}

fn of_type(ty: &Type) -> Value {
    match ty {
        Type::Unknown | Type::Sequence(..) | Type::Tuple(_) => json!({}),
        Type::Reread => json!({
            "type": ["string", "number", "boolean", "array", "object", "null"],
            "description": "Text, unless it spells JSON.",
        }),
        Type::Null => json!({"type": "null"}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Number(_) => json!({"type": "number"}),
        Type::String => json!({"type": "string"}),
        Type::List(item) => json!({"type": "array", "items": of_type(item)}),
        Type::Object(object) => {
            let members = object.members.iter();
            let properties: JsonObject =
                members.clone().map(|(name, it)| (name.clone(), of_type(&it.ty))).collect();
            let required: Vec<_> =
                members.filter(|(_, it)| it.required).map(|(name, _)| name).collect();
            json!({"type": "object", "properties": properties, "required": required})
        }
        Type::Literal(_) | Type::Union(_) => {
            let literal =
                |ty: &Type| if let Type::Literal(value) = ty { Some(json!(value)) } else { None };
            match (ty.kind(), ty.variants().iter().map(literal).collect::<Option<Vec<_>>>()) {
                (Some(kind), Some(values)) => json!({"type": kind.name(), "enum": values}),
                _ => json!({"anyOf": ty.variants().iter().map(of_type).collect::<Vec<_>>()}),
            }
        }
    }
}

pub fn of_arguments<T: JsonSchema>() -> Value {
    derive::<T>(SchemaSettings::default())
}

pub fn of_output<T: JsonSchema>() -> Value {
    derive::<T>(SchemaSettings::default().for_serialize())
}

/// Without `$ref`, `$schema` and `format`, each of which some host refuses.
fn derive<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let plain = RecursiveTransform(|schema: &mut Schema| _ = schema.remove("format"));
    let mut schema = settings.with_transform(plain).into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

pub fn object(schema: Value) -> Arc<JsonObject> {
    Arc::new(serde_json::from_value(schema).expect("a tool's schema is an object"))
}
