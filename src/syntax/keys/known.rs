//! What we know about mappings, and about the keys and words that people put in them.
//! A mapping is identified by the name of its struct.

use super::keys_of;
use crate::syntax::{Context, Header, Limits, Root, Runtime};

/// Whether the reference drops a mapping's unknown keys, so that workflows which have some do run.
pub fn is_open(mapping: &str) -> bool {
    matches!(
        mapping,
        "Input"
            | "Context"
            | "Limits"
            | "Cost"
            | "Price"
            | "Hooks"
            | "Runtime"
            | "Server"
            | "Reasoning"
            | "Retry"
            | "Dialog"
            | "GateOption"
    )
}

/// The name of a mapping that its key does not name well.
pub fn noun(mapping: &str) -> Option<&'static str> {
    Some(match mapping {
        "Root" => "the top level",
        "TestFile" => "a test file",
        "Case" => "a case",
        "StepResult" => "a step's result",
        "Input" => "an input",
        "Field" => "an output field",
        "Price" => "a price",
        "Server" => "an MCP server",
        "Route" => "a route",
        "SecretUse" | "Secret" => "a secret",
        "Profile" => "a profile",
        "EnvironmentFile" => "an environment",
        "GateOption" => "an option",
        "Question" => "a question",
        "Plugin" => "a plugin",
        "PluginSource" => "a plugin source",
        "Parallel" => "a parallel group",
        "ForEach" => "a for_each group",
        "UnknownStep" => "a step",
        _ => return None,
    })
}

/// What shows that an unknown key in an open mapping was there to forbid or to limit something.
pub fn restricting_words(mapping: &str) -> &'static [&'static str] {
    match mapping {
        "Limits" => &["max", "time", "budget", "limit", "cost", "iter"],
        "Context" => &["mode", "max"],
        "Runtime" => &["max_", "timeout", "budget", "limits", "tools", "tool_output"],
        "Server" => &["tool", "timeout", "allow", "deny", "exclude", "disabled"],
        _ => &[],
    }
}

/// The key whose value people write in place of the whole mapping.
pub fn main_key(mapping: &str) -> Option<&'static str> {
    Some(match mapping {
        "Input" | "Field" => "type",
        "Route" => "to",
        "RouteRetry" => "max",
        "Question" => "text",
        "Reasoning" => "effort",
        "Context" | "Restart" => "mode",
        "Execution" | "DefaultExecution" => "profile",
        "Delivery" | "SecretSource" => "env",
        _ => return None,
    })
}

/// Where a key belongs that stands in the wrong one of the workflow's outer mappings.
pub fn proper_parent(mapping: &str, key: &str) -> Option<&'static [&'static str]> {
    let homes: [(_, &'static [&'static str], _); 5] = [
        ("Root", &[], keys_of::<Root>()),
        ("Limits", &["workflow", "limits"], keys_of::<Limits>()),
        ("Header", &["workflow"], keys_of::<Header>()),
        ("Runtime", &["workflow", "runtime"], keys_of::<Runtime>()),
        ("Context", &["workflow", "context"], keys_of::<Context>()),
    ];
    let is_step = super::steps::kind_of(mapping).is_some();
    if !is_step && homes.iter().all(|(name, ..)| *name != mapping) {
        return None;
    }
    homes.iter().find(|(.., keys)| keys.contains(&key)).map(|(_, home, _)| *home)
}

/// Where a key comes from that another version of the language has.
pub fn origin(mapping: &str, key: &str) -> Option<&'static str> {
    let mapping = if super::steps::kind_of(mapping).is_some() { "Step" } else { mapping };
    match (mapping, key) {
        ("Runtime", "telemetry") => Some("traces are set up by the `OTEL_*` variables"),
        ("Header", "notifications")
        | ("Endpoint", "codex")
        | ("Step", "stages" | "interactive_input") => Some(FROM_A_FORK),
        _ => None,
    }
}

const FROM_A_FORK: &str = "it comes from a fork of microsoft/conductor, or a proposal for it";

pub fn word_note(word: &str) -> Option<&'static str> {
    match word {
        "codex" | "pydantic-deep" | "claudebox" | "stub" | "notification" => Some(FROM_A_FORK),
        "reuse" | "isolated" => Some("microsoft/conductor reserves this word for a later version"),
        "parallel" | "for_each" => {
            Some("groups go in the top-level lists `parallel` and `for_each`")
        }
        _ => None,
    }
}

/// Keys that other tools, or other places in this language, have for the same thing.
pub fn key_synonyms(key: &str) -> impl Iterator<Item = &'static str> {
    let synonyms: &[_] = match key {
        "timeout" => &["timeout_seconds"],
        "timeout_seconds" => &["timeout"],
        "steps" | "members" => &["agents"],
        "entry" | "start" => &["entry_point"],
        "kind" | "transport" => &["type"],
        "id" => &["name"],
        "if" | "condition" => &["when"],
        "next" | "goto" | "target" | "to" | "route" => &["to", "route"],
        "inputs" | "with" => &["input_mapping", "input"],
        "cwd" | "working_directory" => &["working_dir"],
        "environment" => &["env"],
        "args" => &["arguments"],
        "output" => &["output_template"],
        "question" => &["text"],
        "skill_directories" => &["skills"],
        "attempts" | "max_retries" | "retries" => &["max_attempts", "max"],
        "max_attempts" => &["max"],
        "delay" | "delay_seconds" => &["initial_seconds", "delay_seconds"],
        "on_failure" | "catch" => &["on_error"],
        "allowed_tools" | "allowedTools" => &["tools"],
        "concurrency" => &["max_concurrent"],
        _ => &[],
    };
    synonyms.iter().copied()
}

pub fn word_synonyms(word: &str) -> impl Iterator<Item = &'static str> {
    let synonyms: &[_] = match word {
        "integer" | "int" | "float" => &["integer", "number"],
        "str" | "text" => &["string"],
        "bool" => &["boolean"],
        "list" | "array" => &["array", "list"],
        "dict" | "map" | "object" => &["object", "dict"],
        "llm" | "model" => &["agent"],
        "gate" | "human" => &["human_gate"],
        "shell" | "command" => &["script"],
        "anthropic" => &["claude"],
        "streamable-http" | "streamable_http" | "https" => &["http"],
        "local" => &["stdio"],
        "failure" | "error" => &["failed"],
        _ => &[],
    };
    synonyms.iter().copied()
}
