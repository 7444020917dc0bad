//! The typed form of a workflow, which the checker proves things about and the interpreter runs.
//!
//! Defaults are filled in and names are resolved. Where a setting is a `Spanned`, its span covers
//! the key and the value (`type: http`); where it is a name or a template, only the value.

mod ability;
pub mod arguments;
mod bounded;
mod capability;
mod capability_rows;
mod claude_code;
mod copilot;
mod error;
pub mod error_kind;
mod execution;
mod field;
mod lock;
mod model;
mod offsets;
mod output;
mod pin;
mod plugin;
pub mod policy;
mod raised;
mod result;
mod runtime;
pub mod scope;
mod server;
pub mod shape;
mod step;
mod template;
mod tool_list;
mod types;
mod workflow;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Span;
use crate::template::Text;
pub use {
    ability::*, bounded::*, capability::*, capability_rows::*, claude_code::*, copilot::*,
    error::*, execution::*, field::*, lock::*, model::*, offsets::*, output::*, pin::*, plugin::*,
    raised::*, runtime::*, server::*, step::*, template::*, tool_list::*, types::*, workflow::*,
};

/// A workflow and all that it calls.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Program {
    /// The root is first. Each file is here once, so a workflow may call itself.
    pub workflows: Vec<Workflow>,
    /// Provider settings and servers, which always come from the root.
    pub runtime: Runtime,
    /// The root's `NAME.lock.json`.
    pub lock: Option<Lock>,
    /// The commits that its fetched workflows and plugins come from.
    #[serde(default, skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
    /// Every `${VAR}` that is left for the run to bind.
    pub variables: Vec<VariableUse>,
    /// Those of the root's `conductor.toml`, and any from `--policy`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<policy::Policy>,
    /// The variables that shape it and have no value. A plan has none.
    #[serde(skip)]
    pub unfixed: Vec<String>,
}

/// An index into the program's workflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowId(pub u32);

/// One `${VAR}` in text that a run uses. Descriptions, metadata and ignored keys are left out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VariableUse {
    /// The reference alone, such as `${TOKEN}` or `${REGION:-eu}`.
    pub reference: Text,
    pub span: Span,
    /// The server whose settings hold it. It is needed only if a step uses that server.
    pub server: Option<ServerId>,
}

/// For fields that a plan leaves out while they mean what their absence always meant.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl WorkflowId {
    pub const ROOT: Self = Self(0);
}

impl Program {
    pub fn root(&self) -> &Workflow {
        &self[WorkflowId::ROOT]
    }

    /// Every step of every workflow, inline ones included.
    pub fn steps(&self) -> impl Iterator<Item = (&Workflow, &Step)> {
        self.workflows
            .iter()
            .flat_map(|workflow| workflow.steps.iter().map(move |step| (workflow, step)))
    }

    pub fn model_steps(&self) -> impl Iterator<Item = (&Step, &Model)> {
        self.steps().filter_map(|(_, step)| match &step.kind {
            StepKind::Model(model) => Some((step, &**model)),
            _ => None,
        })
    }

    /// The servers that some step can reach.
    pub fn servers_in_use(&self) -> BTreeSet<ServerId> {
        let mut used = BTreeSet::new();
        for (_, step) in self.steps() {
            match &step.kind {
                StepKind::Model(model) => used.extend(self.servers_of(model).map(|(id, _)| id)),
                StepKind::Tool(call) => used.extend([*call.server]),
                _ => {}
            }
        }
        used
    }

    /// The variables that a run needs: all but those of servers that no step uses.
    pub fn variables_in_use(&self) -> impl Iterator<Item = &VariableUse> {
        let used = self.servers_in_use();
        self.variables.iter().filter(move |it| it.server.is_none_or(|id| used.contains(&id)))
    }

    /// The servers whose tools `model` can reach.
    pub fn servers_of<'a>(
        &'a self,
        model: &'a Model,
    ) -> impl Iterator<Item = (ServerId, &'a Server)> {
        self.runtime.servers().filter(|(_, server)| {
            server.is_for(&model.plugin_uses)
                && model.tools.reaches(server, model.provider.name, &self.runtime.servers)
        })
    }

    /// Whether any of its workflows does.
    pub fn enforces_budget(&self) -> bool {
        self.workflows.iter().any(|workflow| workflow.limits.enforced_budget().is_some())
    }
}

impl std::ops::Index<WorkflowId> for Program {
    type Output = Workflow;

    fn index(&self, id: WorkflowId) -> &Workflow {
        &self.workflows[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::{CAPABILITY_ROWS, Provider};

    #[test]
    fn the_manual_shows_the_capability_table() {
        let line = |title: &str, cell: &dyn Fn(Provider) -> String| {
            format!("| {title} | {} |\n", Provider::ALL.map(cell).join(" | "))
        };
        let mut table =
            line("", &|provider| format!("`{provider}`")) + &line("---", &|_| "---".into());
        table.extend(
            CAPABILITY_ROWS
                .iter()
                .map(|(title, cell)| line(title, &|provider| cell(provider.capabilities()))),
        );
        crate::generated::assert_section_current("docs/providers.md", "table", &table);
    }
}
