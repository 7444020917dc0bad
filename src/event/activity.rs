use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What happens inside a model step, as its provider reports it.
#[derive(Clone, Debug)]
pub enum Activity {
    TurnStart {
        turn: u32,
    },
    /// A whole message from the model.
    Message(String),
    Reasoning(String),
    /// `tool` is `server__tool` for an MCP tool, whatever the provider calls it.
    ToolStart {
        tool: String,
        arguments: Value,
    },
    ToolComplete {
        tool: String,
        result: String,
    },
    ToolOutputTruncated {
        tool: String,
        original_chars: usize,
        kept_chars: usize,
        spill_path: Option<String>,
    },
    Retry {
        attempt: u32,
        max_attempts: u32,
        error: String,
        error_type: &'static str,
        delay_seconds: f64,
    },
    ParseRecovery {
        attempt: u32,
        max_attempts: u32,
        reason: Recovery,
        error: String,
    },
    /// Tokens just used. They are reported as they are spent, so that a step that fails still counts.
    Spent {
        model: String,
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// Something the user should know, shown unless the run is silent.
    Notice(String),
}

/// Why a structured answer was sent back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Recovery {
    Syntax,
    Schema,
}

/// Tokens. `input` leaves out those read from or written to a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}
