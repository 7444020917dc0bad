//! A checked program as a file.
//!
//! The format is the IR's serde shape. A new field needs a default that means what its absence
//! meant. Any other change needs an entry in [`migrate`], and a test fails until it has one.

#[cfg(test)]
mod compatibility;
mod migrate;
mod verify;

use std::collections::BTreeSet;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ir::Program;
use crate::source::Sources;

/// A checked program: all that the interpreter takes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The version of this format.
    pub plan_version: u32,
    pub program: Program,
    /// The rules that were overridden when it was checked.
    pub allowed: BTreeSet<String>,
    /// The text that diagnostics quote, with literal credentials masked.
    pub sources: Sources,
}

/// The keys that tell a plan from a workflow written as JSON.
#[derive(Deserialize)]
struct Outline {
    plan_version: Option<IgnoredAny>,
    program: Option<IgnoredAny>,
}

impl Plan {
    pub const VERSION: u32 = migrate::MIGRATIONS.len() as u32 + 1;

    /// Whether `text` is a plan, even a damaged one, rather than a workflow.
    pub fn looks_like_one(text: &str, named_json: bool) -> bool {
        let is_object = text.trim_start().starts_with('{');
        match is_object.then(|| serde_json::from_str(text)) {
            Some(Ok(Outline { plan_version, program })) => {
                plan_version.is_some() || program.is_some()
            }
            _ => {
                (is_object && text.contains("\"plan_version\""))
                    || (named_json && !text.contains("workflow"))
            }
        }
    }

    /// Reads a plan of any version so far. The error is the end of a sentence.
    pub fn from_json(text: &str) -> Result<Self, String> {
        let damaged = |error: serde_json::Error| match error.is_eof() {
            true => "it is damaged: it ends too early".to_owned(),
            false => format!("it is damaged: {error}"),
        };
        let mut json: Value = serde_json::from_str(text).map_err(damaged)?;
        migrate::upgrade(&mut json, migrate::MIGRATIONS)?;
        let plan = Self::deserialize(&json).map_err(damaged)?;
        verify::verify(&plan, &json).map(|()| plan)
    }

    /// The JSON Schema of the current version, in which no object takes unknown fields.
    pub fn schema() -> Value {
        let close = |schema: &mut Schema| {
            if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
                schema.insert("additionalProperties".to_owned(), false.into());
            }
        };
        let settings = SchemaSettings::default().with_transform(RecursiveTransform(close));
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }
}
