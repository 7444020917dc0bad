//! `conductor compile`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::{Outcome, Stop, Verbosity, relocate, remote, render};
use crate::host::preflight;
use crate::limits;
use crate::lower::Purpose;
use crate::plan::Plan;

/// Check a workflow and write it as a plan, which runs without its sources
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor compile workflow.yaml -o plan.json
  conductor compile workflow.yaml -o plan.json --provider claude --define MAX_STEPS=40")]
pub struct Args {
    /// The workflow to compile
    workflow: PathBuf,
    /// Where to write the plan [default: standard output]
    #[arg(short, long, value_name = "PLAN.json")]
    output: Option<PathBuf>,
    #[command(flatten)]
    flags: OfflineFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let (file, root_pin) = remote::cached(&args.workflow)?;
    let mut settings = args.flags.settings(Purpose::Compile);
    remote::require_all(&mut settings);
    let analysis = load::analyze(&file, &Disk::default(), &settings);
    if analysis.from_plan {
        return Err(Stop::Failed(format!("`{}` is a plan already", args.workflow.display())));
    }
    render::diagnostics(&analysis.diagnostics, &analysis.sources);
    let mut plan = analysis.into_plan().ok_or(Stop::Reported)?;
    let missing = preflight::not_fetched(&plan.program);
    if !missing.is_empty() {
        render::diagnostics(&missing, &plan.sources);
        return Err(Stop::Reported);
    }
    plan.program.pins.extend(root_pin);

    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    if let Some(output) = output.map(disk::real_path)
        && plan.sources.iter().any(|(_, file)| disk::real_path(&file.path) == output)
    {
        return Err(Stop::Usage(format!(
            "the plan would overwrite its source `{}`",
            disk::shown(&output)
        )));
    }
    // The plan must not depend on where the sources lie, or on how they were named.
    let folder = disk::real_path(&file).with_file_name("");
    plan.sources.rename(|path| relocate::portable(&disk::real_path(path), &folder));
    relocate::make_portable(&mut plan.program, &folder);
    let text = to_json(&plan).map_err(|why| Stop::Failed(format!("cannot make a plan: {why}")))?;

    match output {
        None => render::print(&text)?,
        Some(path) => {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            (folder.map_or(Ok(()), std::fs::create_dir_all))
                .and_then(|()| disk::replace(path, text.as_bytes()))
                .map_err(|error| {
                    Stop::Failed(format!(
                        "cannot write `{}`: {}",
                        path.display(),
                        disk::reason(&error)
                    ))
                })?;
            verbosity.say(&format!("wrote {}", path.display()));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The plan's text, if `run` will be able to read it.
fn to_json(plan: &Plan) -> Result<String, String> {
    let text = serde_json::to_string(plan).map_err(|error| error.to_string())? + "\n";
    if text.len() as u64 > limits::PLAN_BYTES {
        return Err(format!(
            "it would be larger than the limit of {} MiB",
            limits::PLAN_BYTES >> 20
        ));
    }
    Plan::from_json(&text).map(|_| text)
}
