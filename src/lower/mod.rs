//! Syntax to IR: defaults, name resolution, sub-workflows.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::ir::{Program, Provider};
use crate::source::{Files, Sources, Span};
use crate::template::Variables;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub purpose: Purpose,
    /// Replaces the root's whole `runtime.provider`.
    pub provider: Option<Provider>,
    /// Values for the variables that shape the workflow. No other variable is ever taken from here.
    pub defines: Variables,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// A shaping variable with no value leaves a gap, in silence.
    #[default]
    Check,
    /// Such a variable is an error, and so is an include with a computed name.
    Compile,
    /// Such a variable is an error. For a computed include, every text file under the prompt's folder is taken.
    Run,
}

/// What could be read of a workflow, and what was wrong with it.
#[derive(Debug)]
pub struct Lowered {
    /// The root is first, even if it could not be read: then its text is empty.
    pub sources: Sources,
    /// Absent only if the root is not a workflow at all.
    pub program: Option<Program>,
    pub diagnostics: Vec<Diagnostic>,
    /// Every YAML comment, from its `#`.
    pub comments: Vec<Span>,
    /// Every place that names a file, with that file's path, whether or not it exists.
    pub links: Vec<(Span, std::path::PathBuf)>,
}

pub fn lower(_root: &Path, _files: &dyn Files, _options: &Options) -> Lowered {
    todo!("front")
}
