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
    tools: [traker__list_tickets]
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
    tools: [tracker__list_tickets]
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
