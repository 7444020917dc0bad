//! Rules on what a provider can do.

use crate::diagnostic::rule::rules;

rules! {
    /// Without `native_tools`, a step on `claude-agent-sdk` gets Claude Code's shell, file and web
    /// tools, as in microsoft/conductor 0.1.33. Later versions of that give it none. The file does
    /// not say which its author meant.
    IMPLICIT_NATIVE_TOOLS = "implicit-native-tools", Warning, allowable, "a step gets all of Claude Code's tools by default" {
        bad: "\
workflow:
  name: review
  entry_point: read
  runtime:
    provider: claude-agent-sdk
agents:
  - name: read
    prompt: Review the newest commit.
",
        good: "\
workflow:
  name: review
  entry_point: read
  runtime:
    provider: {name: claude-agent-sdk, native_tools: claude_code}
agents:
  - name: read
    prompt: Review the newest commit.
",
    }

    /// `claude` and `openai` can start a server as a process, but cannot reach one over http or
    /// sse. The step would run without the server's tools. A server counts for every step whose
    /// `tools` list does not leave it out.
    UNSUPPORTED_TRANSPORT = "unsupported-transport", Error, fixed, "the provider cannot use a remote MCP server" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    mcp_servers:
      tracker:
        type: http
        url: https://tracker.example.com/mcp
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: copilot
    mcp_servers:
      tracker:
        type: http
        url: https://tracker.example.com/mcp
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// `hermes` has no MCP support. The workflow's servers are meant for every step, so a step on
    /// `hermes` must say with `tools: []` that it does without them.
    UNSUPPORTED_MCP = "unsupported-mcp", Error, fixed, "the provider cannot use MCP servers" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: hermes
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// `claude-agent-sdk` attaches a server with all of its tools or not at all. Running the
    /// workflow would give the model tools that the filter was written to keep from it.
    UNSUPPORTED_TOOL_FILTER = "unsupported-tool-filter", Error, fixed, "the provider cannot enforce a server's `tools`" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude-agent-sdk
    mcp_servers:
      tracker:
        command: tracker-server
        tools: [list_tickets]
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    mcp_servers:
      tracker:
        command: tracker-server
        tools: [list_tickets]
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// `claude-agent-sdk`, `hermes` and `aca` cannot hold a step to a list of tools, be it the
    /// step's own or the workflow's. `tools: []` is accepted as long as no MCP server would attach
    /// in spite of it.
    UNSUPPORTED_TOOL_LIST = "unsupported-tool-list", Error, fixed, "the provider cannot enforce a step's `tools`" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude-agent-sdk
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    tools: [tracker__list_tickets]
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    tools: [tracker__list_tickets]
    prompt: Sort the open tickets.
",
    }

    /// The provider refuses this setting, or this value of it. The table in the manual's page on
    /// providers says which takes what.
    UNSUPPORTED_SETTING = "unsupported-setting", Error, fixed, "the provider refuses a setting" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    temperature: 1.4
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    temperature: 0.9
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// `claude`, `openai` and `hermes` get the whole text of each skill in the prompt, so their
    /// skills must be listed and not discovered. `claude-agent-sdk` loads a skill only from a
    /// plugin, and under the name of its folder. `aca` has no skills.
    UNSUPPORTED_SKILLS = "unsupported-skills", Error, fixed, "the provider cannot load these skills" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    skill_discovery:
      sources: [personal]
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: copilot
    skill_discovery:
      sources: [personal]
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// A step with a `session_key` continues the conversation that has that key and that
    /// `working_dir`. Two steps that run at the same time cannot both add the next turn to it.
    SHARED_SESSION = "shared-session", Error, fixed, "steps that run side by side share a session" {
        bad: "\
workflow:
  name: review
  entry_point: both
  runtime:
    provider: claude-agent-sdk
agents:
  - name: style
    session_key: review
    prompt: Review the style.
  - name: logic
    session_key: review
    prompt: Review the logic.
parallel:
  - name: both
    agents: [style, logic]
",
        good: "\
workflow:
  name: review
  entry_point: both
  runtime:
    provider: claude-agent-sdk
agents:
  - name: style
    session_key: review
    prompt: Review the style.
  - name: logic
    session_key: logic
    prompt: Review the logic.
parallel:
  - name: both
    agents: [style, logic]
",
    }

    /// With a `base_url`, `openai` takes its key only from `api_key`. Otherwise a workflow could
    /// send your `OPENAI_API_KEY` to any server without saying so.
    ENDPOINT_WITHOUT_KEY = "endpoint-without-key", Error, fixed, "`openai` has a `base_url` but no `api_key`" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider:
      name: openai
      base_url: http://localhost:11434/v1
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider:
      name: openai
      base_url: http://localhost:11434/v1
      api_key: unused
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// The step runs, but as if the setting were not there. The table in the manual's page on
    /// providers says which honours what. Some models also take no `temperature`.
    IGNORED_SETTING = "ignored-setting", Warning, allowable, "the provider or the model ignores a setting" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: copilot
    temperature: 0.2
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    provider: claude
    temperature: 0.2
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }

    /// `copilot` caps a tool's result only by moving it to a file. With `spill_to_file: false` the
    /// whole result goes to the model, whatever `max_chars` says.
    UNCAPPED_TOOL_OUTPUT = "uncapped-tool-output", Warning, allowable, "`max_chars` has no effect without `spill_to_file`" {
        bad: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    tool_output:
      max_chars: 8000
      spill_to_file: false
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    prompt: Sort the open tickets.
",
        good: "\
workflow:
  name: triage
  entry_point: sort
  runtime:
    tool_output:
      max_chars: 8000
    mcp_servers:
      tracker:
        command: tracker-server
agents:
  - name: sort
    prompt: Sort the open tickets.
",
    }
}
