//! `NAME.lock.json`: what a workflow's servers offered, and the commits of what it fetches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Pins;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lock {
    pub version: u32,
    pub servers: BTreeMap<String, LockedServer>,
    /// The commit of each reference and plugin source in a git repository.
    #[serde(default, skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LockedServer {
    /// The scope for which it may be sent an Azure token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth_scope: Option<String>,
    /// Its instructions for the model. Not recorded in version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// All of its tools, whatever the workflow's filter.
    pub tools: BTreeMap<String, ToolSpec>,
}

/// A tool, as its server describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub input_schema: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Hints such as `readOnlyHint`, which grant nothing. Not recorded in version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Value>,
}

impl Lock {
    pub const VERSION: u32 = 2;

    pub fn path_for(workflow: &Path) -> PathBuf {
        workflow.with_extension("lock.json")
    }

    pub fn from_json(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_str(text).map_err(|error| error.to_string())? {
            Versioned { version: 1..=Self::VERSION } => {
                serde_json::from_str(text).map_err(|error| error.to_string())
            }
            Versioned { version } => Err(format!(
                "it has version {version}, and this conductor reads versions 1 to {}",
                Self::VERSION
            )),
        }
    }

    /// Whether `conductor fetch` alone wrote it, so that it says nothing of servers.
    pub fn has_only_pins(&self) -> bool {
        self.servers.is_empty() && !self.pins.is_empty()
    }

    pub fn tool(&self, server: &str, tool: &str) -> Option<&ToolSpec> {
        self.servers.get(server)?.tools.get(tool)
    }
}
