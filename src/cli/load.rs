//! From a path on the command line to a checked plan.

use std::path::{Path, PathBuf};

use super::disk::{self, Disk};
use super::remote::Remote;
use super::{Outcome, Stop, Verbosity, relocate, render};
use crate::analysis::{self, Analysis, Carried, Settings};
use crate::diagnostic::{Diagnostic, Level, Rule, rules};
use crate::ir::{Pins, Provider};
use crate::limits;
use crate::lower::{Options, Purpose};
use crate::plan::Plan;
use crate::registry::Fallback;
use crate::source::{Files, decode, expand_home};
use crate::template::Variables;

/// The flags of every command that checks a workflow.
#[derive(Clone, Default, clap::Args)]
pub struct CheckFlags {
    /// Use this provider as the default, in place of the workflow's
    #[arg(short, long, value_name = "NAME")]
    pub provider: Option<Provider>,
    #[command(flatten)]
    pub environment: EnvironmentFlag,
    /// Do not report this rule; repeat it, or separate rules with commas
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rules::allowable)]
    pub allow: Vec<&'static Rule>,
    /// Also prove the policies in this file, whose findings nothing can allow; may be repeated
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// The policies of a run that is being resumed.
    #[arg(skip)]
    pub carried: Carried,
    /// The commits of the run that is resumed.
    #[arg(skip)]
    pub pins: Pins,
}

#[derive(Clone, Default, clap::Args)]
pub struct EnvironmentFlag {
    /// Take profiles and secrets from this environment: a name in .conductor/environments, or a file
    #[arg(long = "environment", value_name = "NAME|PATH", value_parser = environment_reference)]
    pub chosen: Option<PathBuf>,
}

/// The same for the commands that never read the environment.
#[derive(Clone, Default, clap::Args)]
pub struct OfflineFlags {
    #[command(flatten)]
    pub check: CheckFlags,
    /// Give a value to a ${VARIABLE} that shapes the workflow, such as a provider or a limit
    #[arg(short = 'D', long, value_name = "NAME=VALUE", value_parser = definition)]
    pub define: Vec<(String, String)>,
}

pub struct Loaded {
    pub plan: Plan,
    /// The real path of the workflow or the plan.
    pub file: PathBuf,
    /// The real, absolute folder of the workflow or the plan. The workflows' paths are relative to it.
    pub folder: PathBuf,
    /// What its checkpoints keep of its policies.
    pub carried: Carried,
}

/// Loads a workflow, a plan or a reference, with shaping variables from the environment, and
/// fetches what it needs. Prints its warnings, and stops on errors.
pub fn load(path: &Path, flags: &CheckFlags) -> Outcome<Loaded> {
    load_showing(path, flags, |_| true, Verbosity::default())
}

/// The same, but prints only the findings that are `shown`.
pub fn load_showing(
    path: &Path,
    flags: &CheckFlags,
    shown: fn(&Diagnostic) -> bool,
    verbosity: Verbosity,
) -> Outcome<Loaded> {
    let mut settings = flags.settings(Purpose::Run, environment());
    settings.policies.exposures = true;
    let mut remote = Remote::new(verbosity, flags.pins.clone());
    let path = &remote.locate(path)?;
    let mut analysis = remote.analyze(path, settings, Fallback::Lock);
    analysis.diagnostics.retain(shown);
    render::diagnostics(&analysis.diagnostics, &analysis.sources);
    let exposures = std::mem::take(&mut analysis.inferred.policies.exposures);
    let plan = analysis.into_plan().ok_or(Stop::Reported)?;
    for pin in relocate::needed_trees(&plan.program, &plan.sources) {
        // The run may never reach the step that needs it.
        remote.restore(pin).unwrap_or_else(|message| render::warning(&message));
    }
    Ok(Loaded {
        carried: Carried::new(&plan, exposures),
        plan,
        file: disk::real_path(path),
        folder: disk::real_path(path).parent().map(Path::to_owned).unwrap_or_default(),
    })
}

/// The variables of this process that are valid text.
pub fn environment() -> Variables {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Checks the file at `path`, be it a workflow or a plan.
pub fn analyze(path: &Path, disk: &Disk, settings: &Settings) -> Analysis {
    let text = disk.read(path).or_else(|error| match error.kind() {
        // A plan holds several files, so it may be larger than any of them.
        std::io::ErrorKind::FileTooLarge if is_json(path) => {
            decode(&disk::read_bytes(path, limits::PLAN_BYTES)?)
        }
        _ => Err(error),
    });
    match text {
        Ok(text) if Plan::looks_like_one(&text, is_json(path)) => {
            let mut analysis = analysis::analyze_plan(path, &text, disk, settings);
            let folder = disk::real_path(path).with_file_name("");
            analysis.program.iter_mut().for_each(|it| relocate::make_local(it, &folder));
            analysis
        }
        _ => analysis::analyze(path, disk, settings),
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

impl CheckFlags {
    pub fn settings(&self, purpose: Purpose, defines: Variables) -> Settings {
        Settings {
            lower: Options {
                purpose,
                provider: self.provider,
                defines,
                commits: Default::default(),
            },
            levels: self.allow.iter().map(|rule| (rule.name.to_owned(), Level::Off)).collect(),
            environment: self.environment.chosen.clone(),
            policy_files: self.policy.clone(),
            carried: self.carried.clone(),
            ..Settings::default()
        }
    }
}

impl OfflineFlags {
    pub fn settings(&self, purpose: Purpose) -> Settings {
        self.check.settings(purpose, self.define.iter().cloned().collect())
    }
}

/// A path is made absolute, since a resumed run goes back to the folder in which it began.
fn environment_reference(text: &str) -> std::io::Result<PathBuf> {
    if crate::environment::names::DOCUMENT.allows(text) {
        return Ok(text.into());
    }
    let path = expand_home(Path::new(text), &Disk::default());
    std::path::absolute(path).map(|path| disk::real_path(&path))
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = (text.split_once('=').filter(|(name, _)| !name.trim().is_empty()))
        .ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
