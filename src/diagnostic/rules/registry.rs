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
}
