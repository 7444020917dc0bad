use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::catalogue::Tokens as Usage;

/// What happens inside a model step, as its provider reports it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Activity {
    TurnStart {
        turn: u32,
    },
    /// An HTTP request that we send ourselves. What it used is reported before its `RequestEnd`.
    RequestStart {
        model: String,
    },
    RequestEnd {
        /// The model that answered, else the one that was asked.
        model: String,
        /// In the service's own words.
        finish_reason: Option<String>,
        error: Option<String>,
    },
    /// A whole message from the model.
    Message(String),
    Reasoning(String),
    /// `tool` is `server__tool` for an MCP tool, whatever the provider calls it.
    ToolStart {
        /// The call's id, if the provider gives one.
        id: Option<String>,
        tool: String,
        arguments: Value,
    },
    ToolComplete {
        id: Option<String>,
        tool: String,
        result: String,
        is_error: bool,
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
        error_type: String,
        delay_seconds: f64,
    },
    /// An answer that is not taken, whether or not another is asked for.
    Refused {
        answer: Value,
        reason: String,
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
    /// A request was answered, or cut off after it began, and no usage was reported.
    Uncounted {
        model: String,
    },
    Compaction(Compaction),
    /// Something the user should know, shown unless the run is silent.
    Notice(String),
    /// Shown even when the run is silent.
    Warning(String),
}

/// The shortening of a conversation that would outgrow the model's window. Sizes are in tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Compaction {
    /// Reported once, before the first request of a step that has tools.
    Config {
        model: String,
        enabled: bool,
        context_window: u64,
        output_limit: u64,
        trigger_tokens: u64,
        target_tokens: u64,
    },
    Start {
        model: String,
        context_window: u64,
        messages_before: usize,
        tokens_before: u64,
    },
    Complete {
        model: String,
        /// What was done, in order: `clear_tool_results`, `summarize`, `drop_oldest`.
        strategies: Vec<String>,
        messages_before: usize,
        messages_after: usize,
        tokens_before: u64,
        tokens_after: u64,
    },
    Skipped {
        model: String,
        reason: String,
    },
}

/// Why a structured answer was sent back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Recovery {
    Syntax,
    Schema,
}
