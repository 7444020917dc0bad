//! `conductor checkpoint list`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Outcome, disk, render};
use crate::host::checkpoint::{self, Saved};
use crate::host::record::{Record, Status};

/// Look at the checkpoints of runs that have not ended
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  conductor checkpoint list")]
pub enum Command {
    List(List),
}

/// List the runs that can be resumed, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor checkpoint list
  conductor checkpoint list workflow.yaml")]
pub struct List {
    /// Only those of this workflow or plan
    workflow: Option<PathBuf>,
    /// Also list each run's earlier checkpoints
    #[arg(long)]
    all: bool,
}

pub fn list(args: &List) -> Outcome {
    let workflow = args.workflow.as_deref().map(disk::real_path);
    let mut runs = BTreeSet::new();
    let mut entries = Vec::new();
    for path in checkpoint::list(workflow.as_deref()) {
        let lines = match peek(&path) {
            Err(problem) => vec![format!("This checkpoint {problem}")],
            Ok(saved) => {
                let origin = &saved.origin;
                if !runs.insert((origin.workflow_path.clone(), origin.run_id.clone())) && !args.all
                {
                    continue;
                }
                describe(&saved)
            }
        };
        let lines = lines.into_iter().chain([path.display().to_string()]);
        entries.push(
            lines.map(|line| render::one_line(&line)).collect::<Vec<_>>().join("\n  ") + "\n",
        );
    }
    render::print(&if entries.is_empty() {
        "No checkpoints.\n".to_owned()
    } else {
        entries.join("\n")
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Reads a checkpoint to show it. Its secrets stay references.
pub fn peek(path: &Path) -> Result<Saved, String> {
    checkpoint::read(path, &Default::default(), &Default::default())
}

fn describe(saved: &Saved) -> Vec<String> {
    let workflow = disk::shown(&saved.origin.workflow_path);
    vec![
        format!("{workflow}  run {}  {}", saved.origin.run_id, time(&saved.created_at)),
        status(saved),
    ]
}

/// Where the run stands, and why.
pub fn status(saved: &Saved) -> String {
    let position = saved.state.position().unwrap_or("the start");
    match &saved.failure {
        _ if saved.folder.is_alive() => format!("running, at {position}"),
        Some(failure) => {
            let first_line = failure.message.lines().next().unwrap_or_default();
            format!("stopped at {position}: {first_line} ({})", failure.error_type)
        }
        None if Record::read(&saved.folder).is_some_and(|it| it.status == Status::Waiting) => {
            format!("waiting for an answer at {position}")
        }
        None => format!("saved at {position}"),
    }
}

/// A stored time, to the second.
pub fn time(stored: &str) -> String {
    stored
        .parse::<jiff::Timestamp>()
        .map_or_else(|_| stored.to_owned(), |time| format!("{time:.0}"))
}

/// One word of a command that the user may paste into a shell.
pub fn quoted(word: impl AsRef<std::ffi::OsStr>) -> String {
    let text = render::one_line(&word.as_ref().to_string_lossy());
    match text.chars().all(|c| c.is_alphanumeric() || "/._-=:".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
