//! Rules on the policies in `conductor.toml` and `--policy` files.

use crate::diagnostic::rule::rules;

rules! {
    /// Some run breaks a `[[policy]]`. The finding shows how: a shortest route, a chain of text, a
    /// tool or a model. A run that would break `after` or `at_most.runs`, as after an edit, stops
    /// with this rule too. A policy from `--policy` cannot be allowed.
    POLICY_BROKEN = "policy-broken", Error, allowable, "a run can break a policy" {
        bad: "\
agents:
  - name: review
    prompt: Review the change.
# file: conductor.toml
[[policy]]
name = \"the reviewer only reads\"
steps = [\"review\"]
may = [\"read\"]
",
        good: "\
agents:
  - name: review
    builtin_tools: [read]
    prompt: Review the change.
# file: conductor.toml
[[policy]]
name = \"the reviewer only reads\"
steps = [\"review\"]
may = [\"read\"]
",
    }

    /// There is neither a proof of a `[[policy]]` nor a run that breaks it, and the finding says
    /// what would settle it. On policies silence means proof, so this is an error. It is a warning
    /// where a selector, or an entry of `steps`, `since` or a list of sources, matches nothing.
    POLICY_UNPROVED = "policy-unproved", Error, allowable, "a policy cannot be proved" {
        bad: "\
workflow:
  name: digest
  entry_point: each
  input: {pages: {type: array}}
agents: []
for_each:
  - name: each
    type: for_each
    source: workflow.input.pages
    as: page
    agent: {name: summarise, prompt: \"Summarise {{ page }}.\"}
# file: conductor.toml
[[policy]]
name = \"at most twenty pages\"
steps = [\"summarise\"]
at_most = { runs = 20 }
",
        good: "\
workflow:
  name: digest
  entry_point: each
  input: {pages: {type: array}}
agents: []
for_each:
  - name: each
    type: for_each
    source: workflow.input.pages
    as: page
    max_items: 20
    agent: {name: summarise, prompt: \"Summarise {{ page }}.\"}
# file: conductor.toml
[[policy]]
name = \"at most twenty pages\"
steps = [\"summarise\"]
at_most = { runs = 20 }
",
    }
}
