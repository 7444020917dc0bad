//! Rules on MCP servers and their tools.

use crate::diagnostic::rule::rules;

rules! {
    /// An MCP tool is named `server__tool` in a step's list, and `tool` alone in its server's
    /// filter. This name matches no declared server, or the server's filter leaves the tool out, so
    /// the model will have to do without it.
    UNAVAILABLE_TOOL = "unavailable-tool", Warning, allowable, "a listed tool will not be offered to the model" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    tools: [view, traker__list_tickets]
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    tools: [view, tracker__list_tickets]
    prompt: Sort the open tickets.
",
    }

    /// On `copilot`, a step's `tools` lists all that it may use: built-in tools such as `view` and
    /// `bash`, `server__tool`, a server's name, or the bare name of a server's tool. Nothing in this
    /// list is any of those, so the step fails before its model is asked. Name the tools that it
    /// needs, write `tools: []` for none, or remove the list to allow all.
    UNMATCHED_TOOL_LIST = "unmatched-tool-list", Error, allowable, "a `tools` list matches no tool" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
agents:
  - name: sort
    tools: [read_file]
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
agents:
  - name: sort
    tools: [view]
    prompt: Sort the open tickets.
",
    }

    /// On `copilot`, a name in a step's `tools` that is neither a built-in tool, a server nor a
    /// server's tool is ignored. The model gets only what the rest of the list names.
    IGNORED_TOOL_LIST = "ignored-tool-list", Warning, allowable, "a name in a `tools` list is ignored" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
agents:
  - name: sort
    tools: [view, shell]
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
agents:
  - name: sort
    tools: [view, bash]
    prompt: Sort the open tickets.
",
    }

    /// A server's `tools` filter holds for `type: mcp` steps too, so this step fails whenever it is
    /// reached.
    FILTERED_TOOL_CALL = "filtered-tool-call", Error, allowable, "a step calls a tool that its server's filter leaves out" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
        tools: [list_tickets]
agents:
  - name: sort
    type: mcp
    server: tracker
    tool: close_stale
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
        tools: [list_tickets, close_stale]
agents:
  - name: sort
    type: mcp
    server: tracker
    tool: close_stale
",
    }

    /// `conductor mcp lock` records each server's tools beside the workflow, so that their names
    /// can be checked without starting a server. This name is not among them.
    UNKNOWN_TOOL = "unknown-tool", Error, allowable, "the lock file has no such tool" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    tools: [tracker__list_ticket]
    prompt: Sort the open tickets.
# file: workflow.lock.json
{\"version\": 1, \"servers\": {\"tracker\": {\"tools\": {\"list_tickets\": {\"input_schema\": {}}}}}}
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    tools: [tracker__list_tickets]
    prompt: Sort the open tickets.
# file: workflow.lock.json
{\"version\": 1, \"servers\": {\"tracker\": {\"tools\": {\"list_tickets\": {\"input_schema\": {}}}}}}
",
    }

    /// The workflow has a server that was not there when `conductor mcp lock` last ran. Its tools
    /// are neither checked nor guarded against change until the lock file is written again.
    STALE_LOCK = "stale-lock", Warning, allowable, "the lock file lacks a server" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    prompt: Sort the open tickets.
# file: workflow.lock.json
{\"version\": 1, \"servers\": {}}
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    prompt: Sort the open tickets.
# file: workflow.lock.json
{\"version\": 1, \"servers\": {\"tracker\": {\"tools\": {\"list_tickets\": {\"input_schema\": {}}}}}}
",
    }
}
