//! What a run is given, apart from its state.

use std::path::PathBuf;

use crate::data::Map;
use crate::event::SystemInfo;
use crate::ir::Workflow;
use crate::source::normalize;
use crate::template::Variables;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub run_id: String,
    /// The absolute folder of the root workflow or the plan.
    pub folder: PathBuf,
    /// The absolute directory in which the run began.
    pub directory: PathBuf,
    pub variables: Variables,
    /// Take each gate's first option, and ask nobody anything.
    pub skip_gates: bool,
    /// Laid over the root workflow's `metadata` in the log.
    pub metadata: Map,
    /// These two are only reported, in `workflow_started`.
    pub event_log: Option<PathBuf>,
    pub system: SystemInfo,
}

impl Options {
    /// The absolute path of a workflow's file.
    pub fn file_of(&self, workflow: &Workflow) -> PathBuf {
        normalize(&self.folder.join(&workflow.path))
    }

    pub fn folder_of(&self, workflow: &Workflow) -> PathBuf {
        let mut folder = self.file_of(workflow);
        folder.pop();
        folder
    }
}
