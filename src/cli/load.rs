//! From a path on the command line to a checked plan.

use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::{Outcome, Stop, render};
use crate::analysis::{Settings, analyze};
use crate::ir::{Plan, Provider};
use crate::lower::Purpose;

/// The flags of every command that checks a workflow.
#[derive(Clone, Default, clap::Args)]
pub struct CheckFlags {
    /// Use this provider as the default, in place of the workflow's
    #[arg(short, long, value_name = "NAME")]
    pub provider: Option<Provider>,
    /// Do not report this rule
    #[arg(long, value_name = "RULE")]
    pub allow: Vec<String>,
}

pub struct Loaded {
    pub plan: Plan,
    /// The real, absolute folder of the workflow or the plan. The workflows' paths are relative to it.
    pub folder: PathBuf,
}

/// Loads a workflow or a plan, with shaping variables from the environment. Prints its warnings, and stops on errors.
pub fn load(path: &Path, flags: &CheckFlags) -> Outcome<Loaded> {
    let mut settings = Settings::default();
    settings.lower = crate::lower::Options {
        purpose: Purpose::Run,
        provider: flags.provider,
        defines: std::env::vars().collect(),
    };
    let analysis = analyze(path, &Disk::default(), &settings);
    render::diagnostics(&analysis.diagnostics, &analysis.sources);
    let plan = analysis.into_plan().ok_or(Stop::Reported)?;
    let file = path.canonicalize().map_err(|error| Stop::Failed(error.to_string()))?;
    Ok(Loaded { plan, folder: file.parent().map(Path::to_owned).unwrap_or_default() })
}
