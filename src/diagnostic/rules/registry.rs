//! Registries and plugins.

use crate::diagnostic::rule::rules;

rules! {
    /// `check` never uses the network, so it knows a workflow or a plugin source in a git repository
    /// only once that is in the cache, and a registry only once it is in this machine's list. Until
    /// then the step's inputs and output go unchecked. `run` fetches what it needs; `compile` refuses.
    NOT_FETCHED = "not-fetched", Warning, allowable, "a workflow or a plugin source is not on this machine" {
        bad: "\
agents:
  - {name: call, type: workflow, workflow: review@team}
",
        good: "\
agents:
  - {name: call, type: workflow, workflow: review@team}
# file: ~/.conductor/registries.toml
registries.team = {type = \"path\", source = \"shelf\"}
# file: shelf/index.yaml
workflows:
  review: {path: review.yaml}
# file: shelf/review.yaml
workflow: {name: review, entry_point: read}
agents:
  - {name: read, prompt: Review the change.}
",
    }

    /// A reference is `NAME@REGISTRY#REF`, where the last two parts may be left out. The name must be
    /// in the registry's index, and only a git registry has a `REF`.
    INVALID_REFERENCE = "invalid-reference", Error, fixed, "a reference leads to no workflow" {
        bad: "\
agents:
  - {name: call, type: workflow, workflow: 'review#v1@acme/flows'}
",
        good: "\
agents:
  - {name: call, type: workflow, workflow: 'review@acme/flows#v1'}
",
    }

    /// `run` or `fetch` could not get a repository, or it lacks the tag, branch or commit.
    /// The cache and the lock stay as they were.
    FETCH_FAILED = "fetch-failed", Error, fixed, "a repository could not be fetched" {}

    /// A plugin is a folder with a `plugin.json` that names it, and a source holds one or a catalogue
    /// of them. Its skills, subagents and servers must be well formed. The plugins of one step cannot
    /// share a name, a skill or a server, nor have a server named like one of the workflow's.
    INVALID_PLUGIN = "invalid-plugin", Error, fixed, "a plugin or its source cannot be used" {
        bad: "\
agents:
  - {name: review, prompt: Review it., plugins: [./kit]}
# file: kit/plugin.json
{\"name\": \"kit\"}
",
        good: "\
agents:
  - {name: review, prompt: Review it., plugins: [./kit]}
# file: kit/.claude-plugin/plugin.json
{\"name\": \"kit\"}
",
    }

    /// A plugin that is named without a path or a source is looked for among those that Copilot and
    /// Claude Code have installed. It may be there on the machine that runs the workflow, so `check`
    /// only warns. `run` and `compile` refuse.
    PLUGIN_NOT_INSTALLED = "plugin-not-installed", Warning, allowable, "a plugin is not installed on this machine" {
        bad: "\
agents:
  - {name: review, prompt: Review it., plugins: [kit]}
",
        good: "\
agents:
  - {name: review, prompt: Review it., plugins: [kit]}
# file: ~/.copilot/installed-plugins/acme/kit/.github/plugin/plugin.json
{\"name\": \"kit\"}
",
    }

    /// A step gets a plugin's skills, subagents and servers, and never its hooks or commands.
    /// A plugin that relies on those behaves differently here.
    IGNORED_PLUGIN_PART = "ignored-plugin-part", Warning, allowable, "part of a plugin is not loaded" {
        bad: "\
agents:
  - {name: review, prompt: Review it., plugins: [./kit]}
# file: kit/.claude-plugin/plugin.json
{\"name\": \"kit\", \"hooks\": \"./hooks.json\"}
",
        good: "\
agents:
  - {name: review, prompt: Review it., plugins: [./kit]}
# file: kit/.claude-plugin/plugin.json
{\"name\": \"kit\"}
",
    }

    /// A source only says where plugins come from. A step gets one when it is listed under `plugins`.
    UNUSED_PLUGIN_SOURCE = "unused-plugin-source", Warning, allowable, "no plugin comes from a source" {
        bad: "\
workflow:
  name: review
  entry_point: review
  runtime:
    plugin_sources: {acme: ./kit}
agents:
  - {name: review, prompt: Review it.}
# file: kit/.claude-plugin/plugin.json
{\"name\": \"kit\"}
",
        good: "\
workflow:
  name: review
  entry_point: review
  runtime:
    plugin_sources: {acme: ./kit}
    plugins: [kit@acme]
agents:
  - {name: review, prompt: Review it.}
# file: kit/.claude-plugin/plugin.json
{\"name\": \"kit\"}
",
    }

    /// `PLUGIN@MARKETPLACE` comes from the workflow's source of that name, even where a marketplace
    /// of that name is installed. The two may hold different subagents and servers.
    SHADOWED_PLUGIN = "shadowed-plugin", Warning, allowable, "a source hides an installed plugin" {}
}
