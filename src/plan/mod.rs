//! A checked program as a file.

mod verify;

use std::collections::BTreeSet;

use schemars::JsonSchema;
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
    /// The text that diagnostics quote.
    pub sources: Sources,
}

/// The keys that tell a plan from a workflow written as JSON.
#[derive(Deserialize)]
struct Outline {
    plan_version: Option<Value>,
    program: Option<IgnoredAny>,
}

impl Plan {
    pub const VERSION: u32 = 1;

    /// Whether `text` is a plan, or the remains of one, rather than a workflow.
    pub fn is_meant(text: &str, named_json: bool) -> bool {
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

    /// Reads a plan in which every id and span is valid. The error is the end of a sentence.
    pub fn from_json(text: &str) -> Result<Self, String> {
        let damaged = |error: serde_json::Error| match error.is_eof() {
            true => "it is damaged: it ends too early".to_owned(),
            false => format!("it is damaged: {error}"),
        };
        match serde_json::from_str::<Outline>(text).map_err(damaged)?.plan_version {
            Some(version) if version == Self::VERSION => {}
            Some(version) => {
                return Err(format!(
                    "it has version {version}, and this conductor reads version {}",
                    Self::VERSION
                ));
            }
            None => return Err("it is damaged: it has no `plan_version`".to_owned()),
        }
        let plan: Self = serde_json::from_str(text).map_err(damaged)?;
        plan.verify().map(|()| plan)
    }

    /// Finds what would be impossible in a plan that we had made. Call it on any that was read.
    pub fn verify(&self) -> Result<(), String> {
        verify::verify(self).map_err(|fault| format!("it is damaged: {fault}"))
    }
}
