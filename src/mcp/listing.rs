//! A server's tools and instructions at one moment.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use jsonschema::Validator;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Catalogue;
use super::client::Client;
use super::console::Console;
use super::error::CallError;
use crate::ir::ToolSpec;
use crate::limits;

#[derive(Default)]
pub struct Listing {
    pub tools: Catalogue,
    pub instructions: Option<String>,
    /// The tools that can be called only as a task.
    task_only: HashSet<String>,
    /// Compiled output schemas; `None` for one that is no valid schema.
    validators: RefCell<HashMap<String, Option<Validator>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: String,
    description: Option<String>,
    input_schema: Map<String, Value>,
    output_schema: Option<Map<String, Value>>,
    annotations: Option<Map<String, Value>>,
    #[serde(default)]
    execution: Value,
}

impl Listing {
    pub async fn fetch(client: &Client, console: &Console) -> Result<Self, CallError> {
        let info = client.peer.peer_info().ok_or_else(CallError::invalid)?;
        let instructions = info.instructions.clone().filter(|text| !text.trim().is_empty());
        let mut listing = Self { instructions, ..Self::default() };
        let declares_tools = info.capabilities.tools.is_some();
        let (mut params, mut cursors) = (json!({}), HashSet::new());
        while cursors.len() < limits::MCP_TOOL_PAGES {
            let page = match client.request("tools/list", &params).await {
                Err(CallError::Refused(_)) if !declares_tools => return Ok(listing),
                page => page?,
            };
            match page["tools"].as_array() {
                Some(tools) => tools.iter().for_each(|tool| listing.add(tool, console)),
                None if declares_tools => return Err(CallError::invalid()),
                None => {}
            }
            // Some servers mark the last page with an empty cursor, or by repeating one.
            match page["nextCursor"].as_str() {
                Some(cursor) if !cursor.is_empty() && cursors.insert(cursor.to_owned()) => {
                    params = json!({"cursor": cursor});
                }
                _ => return Ok(listing),
            }
        }
        let limit = limits::MCP_TOOL_PAGES;
        Err(CallError::Other(format!("its list of tools is past the limit of {limit} pages")))
    }

    fn add(&mut self, described: &Value, console: &Console) {
        let tool = match Tool::deserialize(described) {
            Ok(tool) => tool,
            Err(error) => {
                let problem = console.excerpt(&format!("{}: {error}", described["name"]));
                return console
                    .warn_once(&format!("has a malformed tool, which is left out: {problem}"));
            }
        };
        if tool.execution["taskSupport"] == "required" {
            self.task_only.insert(tool.name.clone());
        }
        let spec = ToolSpec {
            description: tool.description,
            input_schema: tool.input_schema.into(),
            output_schema: tool.output_schema.map(Value::from),
            annotations: tool.annotations.filter(|hints| !hints.is_empty()).map(Value::from),
        };
        self.tools.insert(tool.name, spec);
    }

    pub fn needs_task(&self, tool: &str) -> bool {
        self.task_only.contains(tool)
    }

    /// How a successful result breaks the tool's output schema, if it does.
    pub fn schema_violation(&self, tool: &str, structured: &Value) -> Option<String> {
        let schema = self.tools.get(tool)?.output_schema.as_ref()?;
        let compile = || jsonschema::options().should_validate_formats(false).build(schema).ok();
        let mut validators = self.validators.borrow_mut();
        let validator = validators.entry(tool.to_owned()).or_insert_with(compile).as_ref()?;
        let error = validator.validate(structured).err()?;
        if structured.is_null() {
            return Some("it has no structured content".into());
        }
        let path = error.instance_path().as_str().replace('/', ".");
        Some(format!("at `structured{path}`, {}", error.masked_with("the value")))
    }
}
