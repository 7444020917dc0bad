//! Whether a step can give work to the subagents of its plugins.

use super::Conflict;
use crate::diagnostic::rules;
use crate::ir::{Model, NativeTools, Provider, Runtime};

/// Copilot's built-in tool that starts a subagent.
const TASK: &str = "task";

pub fn conflict(runtime: &Runtime, model: &Model) -> Option<Conflict> {
    let is_claude_code = model.provider.name == Provider::ClaudeAgentSdk;
    // No class of `builtin_tools` has the tool that starts an agent.
    let can_delegate = model.builtin_tools.is_none()
        && match model.tools.limit() {
            Some(names) => !is_claude_code && names.iter().any(|name| **name == TASK),
            None => !is_claude_code || model.claude_code.native_tools == NativeTools::ClaudeCode,
        };
    model.plugin_uses.iter().filter(|used| used.parts.agents).find_map(|used| {
        let subagents = &runtime.plugin(used.plugin).subagents;
        let first = &subagents.first()?.name;
        let limited = subagents.iter().find(|it| is_claude_code && it.tools.is_some());
        let (rule, problem, label, advice) = match limited {
            Some(limited) => (
                rules::UNSUPPORTED_SETTING,
                format!("cannot limit the subagent `{}` to its `tools`", limited.name),
                "that limit would be lost",
                "remove them from its file",
            ),
            None if can_delegate => return None,
            None if is_claude_code => (
                rules::UNSUPPORTED_SETTING,
                format!("cannot start the subagent `{first}` without its built-in tools"),
                "the step could not use this plugin's subagents",
                "set `native_tools: claude_code` and leave out `tools` and `builtin_tools`",
            ),
            None => (
                rules::IGNORED_SETTING,
                format!("cannot start the subagent `{first}` without the tool `{TASK}`"),
                "the step cannot use this plugin's subagents",
                "list `task` in any `tools` and leave out `builtin_tools`",
            ),
        };
        Some(Conflict {
            rule,
            span: used.span,
            problem,
            label,
            advice: format!("{advice}, or give the plugin `agents: false`"),
            alternatives: Vec::from_iter(limited.map(|_| Provider::Copilot)),
        })
    })
}
