//! Rules on how steps, groups and sub-workflows fit together.

use crate::diagnostic::rule::rules;

rules! {
    /// The entry point, a route, a gate's option and a group's member must each name a step or a
    /// group of the same workflow. A route may also lead to `$end`.
    UNKNOWN_TARGET = "unknown-target", Error, fixed, "a name leads to no step" {
        bad: "\
agents:
  - name: draft
    prompt: Draft the post.
    routes:
      - to: pubish
  - name: publish
    prompt: Publish the post.
",
        good: "\
agents:
  - name: draft
    prompt: Draft the post.
    routes:
      - to: publish
  - name: publish
    prompt: Publish the post.
",
    }

    /// Of two steps with one name, only the first ever runs.
    DUPLICATE_STEP = "duplicate-step", Warning, allowable, "a step is defined or listed twice" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
  - name: greet
    prompt: Say goodbye.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// Routes and templates find a step or a group by its name, and an answer by the id of its
    /// question, so these cannot be shared.
    NAME_CLASH = "name-clash", Error, fixed, "two different things have one name" {
        bad: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
  - name: logic
    prompt: Review the logic.
  - name: reviews
    prompt: Sum up.
parallel:
  - name: reviews
    agents: [style, logic]
",
        good: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
  - name: logic
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
",
    }

    /// `workflow` and `context` are built in, `output` is a step's own result in its routes, and
    /// `self` belongs to Jinja. Either the step or the built-in is hidden.
    RESERVED_NAME = "reserved-name", Warning, allowable, "a step has a name that templates use for something else" {
        bad: "\
agents:
  - name: context
    prompt: Say hello.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// Jinja reads `fact-check.output` as a subtraction. Such a name is harmless until a template
    /// needs the step, which is then an error.
    UNREADABLE_NAME = "unreadable-name", Off, allowable, "a step has a name that templates cannot spell" {
        bad: "\
agents:
  - name: say-hello
    prompt: Say hello.
",
        good: "\
agents:
  - name: say_hello
    prompt: Say hello.
",
    }

    /// Inside the group the name means the item, so the group's step cannot read the step of that
    /// name.
    SHADOWED_STEP = "shadowed-step", Warning, allowable, "a for_each item has a step's name" {
        bad: "\
workflow:
  name: example
  entry_point: list
agents:
  - name: list
    prompt: Name three cities.
    output:
      cities: {type: array}
    routes:
      - to: visits
for_each:
  - name: visits
    type: for_each
    source: list.output.cities
    as: list
    agent:
      name: visit
      prompt: Describe {{ list }}.
",
        good: "\
workflow:
  name: example
  entry_point: list
agents:
  - name: list
    prompt: Name three cities.
    output:
      cities: {type: array}
    routes:
      - to: visits
for_each:
  - name: visits
    type: for_each
    source: list.output.cities
    as: city
    agent:
      name: visit
      prompt: Describe {{ city }}.
",
    }

    /// A parallel group runs model, set and mcp steps. A for_each group runs those and workflow
    /// steps, through which it can reach any other kind. microsoft/conductor runs the others as
    /// model calls with an empty prompt.
    INVALID_MEMBER = "invalid-member", Error, fixed, "a group holds a kind of step that it cannot run" {
        bad: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    type: script
    command: lint
  - name: logic
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
",
        good: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
  - name: logic
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
",
    }

    /// When the group has finished, its own routes are followed. Those of its members never are.
    MEMBER_ROUTES = "member-routes", Error, allowable, "a member of a parallel group has routes" {
        bad: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
    routes:
      - to: $end
  - name: logic
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
",
        good: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
  - name: logic
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
    routes:
      - to: $end
",
    }

    /// Members start together, from the results that there were before the group. None can see what
    /// another gives.
    SIBLING_INPUT = "sibling-input", Error, allowable, "a member of a parallel group lists another as its input" {
        bad: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
  - name: logic
    input: [style.output]
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
",
        good: "\
workflow:
  name: example
  entry_point: reviews
agents:
  - name: style
    prompt: Review the style.
  - name: logic
    prompt: Review the logic.
parallel:
  - name: reviews
    agents: [style, logic]
",
    }

    /// `source`, `key_by` and the entries of a step's `input` are paths such as
    /// `STEP.output.FIELD`. They are not templates, and have no braces, filters or indexes.
    INVALID_PATH = "invalid-path", Error, fixed, "a dotted path is malformed" {
        bad: "\
workflow:
  name: example
  entry_point: list
agents:
  - name: list
    prompt: Name three cities.
    output:
      cities: {type: array}
    routes:
      - to: visits
for_each:
  - name: visits
    type: for_each
    source: \"{{ list.output.cities }}\"
    as: city
    agent:
      name: visit
      prompt: Describe {{ city }}.
",
        good: "\
workflow:
  name: example
  entry_point: list
agents:
  - name: list
    prompt: Name three cities.
    output:
      cities: {type: array}
    routes:
      - to: visits
for_each:
  - name: visits
    type: for_each
    source: list.output.cities
    as: city
    agent:
      name: visit
      prompt: Describe {{ city }}.
",
    }

    /// A source starts with the name of a step or a group, or with `workflow.input`.
    UNKNOWN_SOURCE = "unknown-source", Error, fixed, "a `source` starts at no step" {
        bad: "\
workflow:
  name: example
  entry_point: list
agents:
  - name: list
    prompt: Name three cities.
    output:
      cities: {type: array}
    routes:
      - to: visits
for_each:
  - name: visits
    type: for_each
    source: lists.output.cities
    as: city
    agent:
      name: visit
      prompt: Describe {{ city }}.
",
        good: "\
workflow:
  name: example
  entry_point: list
agents:
  - name: list
    prompt: Name three cities.
    output:
      cities: {type: array}
    routes:
      - to: visits
for_each:
  - name: visits
    type: for_each
    source: list.output.cities
    as: city
    agent:
      name: visit
      prompt: Describe {{ city }}.
",
    }

    /// In explicit mode the step fails when it starts. An entry that ends in `?` does not fail, but
    /// never gives anything, so it gets a warning.
    DANGLING_INPUT = "dangling-input", Error, allowable, "an entry of `input` names no step or workflow input" {
        bad: "\
agents:
  - name: draft
    prompt: Draft the post.
    routes:
      - to: publish
  - name: publish
    prompt: Publish the post.
    input: [drafts.output]
",
        good: "\
agents:
  - name: draft
    prompt: Draft the post.
    routes:
      - to: publish
  - name: publish
    prompt: Publish the post.
    input: [draft.output]
",
    }

    /// An mcp step calls a server from `runtime.mcp_servers`. In a called workflow, those are the
    /// root workflow's servers.
    UNDECLARED_SERVER = "undeclared-server", Error, fixed, "an mcp step names a server that is not declared" {
        bad: "\
workflow:
  name: example
  entry_point: fetch
  runtime:
    mcp_servers:
      tracker: {command: tracker-server}
agents:
  - name: fetch
    type: mcp
    server: traker
    tool: list_issues
",
        good: "\
workflow:
  name: example
  entry_point: fetch
  runtime:
    mcp_servers:
      tracker: {command: tracker-server}
agents:
  - name: fetch
    type: mcp
    server: tracker
    tool: list_issues
",
    }

    /// The provider, its settings and the MCP servers of a run all come from the root workflow. A
    /// called workflow's own apply only when it is run by itself. A step's `provider` and `model`
    /// work everywhere.
    IGNORED_CHILD_SETTING = "ignored-child-setting", Warning, allowable, "a called workflow sets what only the root can" {
        bad: "\
agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
# file: child.yaml
workflow:
  name: example
  entry_point: greet
  runtime:
    provider: claude
agents:
  - name: greet
    prompt: Say hello.
",
        good: "\
agents:
  - name: delegate
    type: workflow
    workflow: child.yaml
# file: child.yaml
workflow:
  name: example
  entry_point: greet
agents:
  - name: greet
    prompt: Say hello.
    provider: claude
",
    }

    /// The root workflow has depth 0, and each call adds one. A call fails when its own workflow's
    /// depth has reached the step's `max_depth`, or 10.
    CALL_TOO_DEEP = "call-too-deep", Error, allowable, "a workflow is called from too deep" {
        bad: "\
agents:
  - {name: outer, type: workflow, workflow: middle.yaml}
# file: middle.yaml
workflow: {name: middle, entry_point: inner}
agents:
  - {name: inner, type: workflow, workflow: leaf.yaml, max_depth: 1}
# file: leaf.yaml
workflow: {name: leaf, entry_point: greet}
agents:
  - {name: greet, prompt: Say hello.}
",
        good: "\
agents:
  - {name: outer, type: workflow, workflow: middle.yaml}
# file: middle.yaml
workflow: {name: middle, entry_point: inner}
agents:
  - {name: inner, type: workflow, workflow: leaf.yaml, max_depth: 2}
# file: leaf.yaml
workflow: {name: leaf, entry_point: greet}
agents:
  - {name: greet, prompt: Say hello.}
",
    }

    /// The model is sent only what `prompt` prints. Earlier outputs and the workflow's inputs are
    /// never added.
    EMPTY_PROMPT = "empty-prompt", Warning, allowable, "a model step has no prompt" {
        bad: "\
agents:
  - name: greet
    system_prompt: Say hello.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// A step without `retry` makes three attempts. In a `retry` block `max_attempts` defaults to
    /// one, so a block that only tunes the delay takes the retries away.
    RETRIES_OFF = "retries-off", Warning, allowable, "a `retry` block turns retries off" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
    retry:
      delay_seconds: 5
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
    retry:
      max_attempts: 3
      delay_seconds: 5
",
    }

    /// The `aca` provider, containers and durable workspaces are understood by `check`. `run` refuses
    /// them before the first step.
    NOT_RUN_YET = "not-run-yet", Warning, allowable, "the workflow uses something that can be checked but not run" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
    provider: aca
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// `NAME.lock.json` is damaged, or was written by a later version. Without it, neither `check`
    /// nor `run` can tell whether a server's tools have changed.
    INVALID_LOCK = "invalid-lock", Error, allowable, "the lock file cannot be read" {}
}
