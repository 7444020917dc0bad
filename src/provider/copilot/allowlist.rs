//! A step's `tools`, as the program's allowlist, and against what the program then offers.

use serde_json::Value;

use crate::diagnostic::wording;
use crate::event::Activity;
use crate::ir::tool_of;
use crate::provider::vendor::{items, text};
use crate::provider::{Failure, Request};

/// The built-in tool that loads skills.
const SKILL_LOADER: &str = "skill";

/// The value of `availableTools`, which also binds subagents. Each server has its own list.
pub fn available(request: &Request<'_>) -> Option<Vec<String>> {
    let names = request.tools.copilot_builtins(request.builtin_tools)?;
    let builtin = names.into_iter().chain(request.skills.first().map(|_| SKILL_LOADER));
    let servers = (!request.tools.is_none()).then(|| "mcp:*".to_owned());
    Some(builtin.map(|name| format!("builtin:{name}")).chain(servers).collect())
}

/// Fails if no entry of the list matches a tool in `offered`, and warns of each that matches none.
pub fn check(request: &Request<'_>, offered: &Value) -> Result<(), Failure> {
    let names = request.tools.limit().unwrap_or_default();
    let is_matched = |name: &str| items(offered).any(|tool| matches(name, tool));
    let unmatched: Vec<&str> =
        names.iter().map(|name| name.as_str()).filter(|name| !is_matched(name)).collect();
    if unmatched.is_empty() {
        return Ok(());
    }
    let list = wording::or_list(&unmatched);
    if unmatched.len() == names.len() {
        let message =
            format!("`tools` matches nothing: `copilot` has no tool {list} (unmatched-tool-list)");
        return Err(Failure::fatal(message).help(
            "list built-in tools such as `view` and `bash`, a server's name, or `server__tool`; \
             `conductor mcp list WORKFLOW` shows the servers' tools",
        ));
    }
    (request.report)(Activity::Notice(format!("`copilot` has no tool {list} for this step")));
    Ok(())
}

fn matches(name: &str, tool: &Value) -> bool {
    match (tool["mcpServerName"].as_str(), text(&tool["mcpToolName"])) {
        (Some(server), bare) => {
            [server, bare].contains(&name) || tool_of(name, server) == Some(bare)
        }
        // The program takes these two for one tool, whose name depends on the model.
        (None, _) if ["grep", "rg"].contains(&name) => matches!(text(&tool["name"]), "grep" | "rg"),
        (None, _) => tool["name"] == name,
    }
}
