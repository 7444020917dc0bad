//! What a template can read. The checker and the interpreter both ask here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ContextMode, ForEach, InputEntry, StepId, StepKind, Workflow};

pub const WORKFLOW: &str = "workflow";
pub const CONTEXT: &str = "context";
/// In a route, the result of the step that just ran.
pub const OUTPUT: &str = "output";
/// In an error route, and as a member of a step that has failed, its error.
pub const ERROR: &str = "error";
/// Holds `retry_attempt`, unless a step has this name.
pub const CONDUCTOR: &str = "conductor";
pub const INDEX: &str = "_index";
pub const KEY: &str = "_key";
/// Where the `summarize` strategy keeps its digest, as if it were a step.
pub const SUMMARY: &str = "_context_summary";

/// The kind of place in which a template stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// A step's own settings, which see what the context mode gives them.
    Step,
    /// What a gate or a questions step shows, which sees everything.
    Full,
    /// A route's `when` and `output`, after the step's result is stored.
    Route,
    /// The workflow's `output` or an `output_template`, after the last step's result is stored.
    Result,
    /// An error route's `when` and `output`, after the step's error is stored.
    ErrorRoute,
}

impl Scope {
    pub fn is_route(self) -> bool {
        matches!(self, Self::Route | Self::ErrorRoute)
    }
}

/// The names that a template sees. Where two clash, the earlier in this list wins:
/// the loop's names, `output` and `error`, steps, then `workflow`, `context` and `conductor`.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// The loop that binds its `as` name, `_index` and, with `key_by`, `_key`.
    pub item_of: Option<&'a ForEach>,
    /// Whether `output` is the step's own result: its `.output`, or the whole of a group.
    pub own_output: bool,
    /// Whether `error` is the step's own error.
    pub own_error: bool,
    pub outputs: Visible<'a>,
    /// Never `Last`.
    pub inputs: Visible<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Visible<'a> {
    All,
    /// Only the step or group that ran just before.
    Last,
    /// Only these paths.
    Listed(&'a [InputEntry]),
}

impl View<'_> {
    /// What the workflow's `output` sees.
    pub const EVERYTHING: Self = Self {
        item_of: None,
        own_output: false,
        own_error: false,
        outputs: Visible::All,
        inputs: Visible::All,
    };
}

impl Workflow {
    pub fn view(&self, step: StepId, scope: Scope) -> View<'_> {
        let step = &self[step];
        let item_of = step.inline_in.and_then(|group| match &self[group].kind {
            StepKind::ForEach(group) => Some(&**group),
            _ => None,
        });
        match scope {
            Scope::Full | Scope::Result => return View::EVERYTHING,
            Scope::Route => return View { own_output: true, ..View::EVERYTHING },
            Scope::ErrorRoute => {
                return View { item_of, own_output: true, own_error: true, ..View::EVERYTHING };
            }
            Scope::Step => {}
        }
        let listed = Visible::Listed(&step.input);
        let (outputs, inputs) = match (self.context.mode, &step.kind) {
            (ContextMode::Accumulate, _) => (Visible::All, Visible::All),
            (ContextMode::LastOnly, _) => (Visible::Last, Visible::All),
            (ContextMode::Explicit, StepKind::Model(_) | StepKind::Terminate(_)) => {
                (listed, listed)
            }
            (ContextMode::Explicit, _) => (listed, Visible::All),
        };
        View { item_of, outputs, inputs, ..View::EVERYTHING }
    }
}

/// A bare condition sees the route's scope flattened: each map `X` gives way to names `X_key`.
/// These are the ways to read `name` so. A field of the step's own output wins over all of them,
/// but for the members of `error` in an error route.
pub fn flattened(name: &str) -> impl Iterator<Item = (&str, &str)> {
    name.rmatch_indices('_').map(|(at, _)| (&name[..at], &name[at + 1..]))
}
