//! `conductor checkpoint list`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Outcome, disk, render};
use crate::private;
use crate::run::checkpoint::{self, Saved};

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
    for path in checkpoint::list(&folder(), workflow.as_deref()) {
        let lines = match Saved::read(&path) {
            Err(problem) => vec![format!("This checkpoint {problem}")],
            Ok(saved) => {
                let origin = &saved.checkpoint.origin;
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

fn describe(Saved { checkpoint, claim }: &Saved) -> Vec<String> {
    let origin = &checkpoint.origin;
    let position = checkpoint.state.position().unwrap_or("the start");
    let status = match (&checkpoint.failure, claim) {
        (_, None) => format!("running, at {position}"),
        (None, _) => format!("saved at {position}"),
        (Some(failure), _) => {
            let first_line = failure.message.lines().next().unwrap_or_default();
            format!("stopped at {position}: {first_line} ({})", failure.error_type)
        }
    };
    vec![
        format!(
            "{}  run {}  {}",
            disk::shown(&origin.workflow_path),
            origin.run_id,
            checkpoint.created_at
        ),
        status,
    ]
}

/// Where checkpoints are kept.
pub fn folder() -> PathBuf {
    private::home().join("checkpoints")
}

/// A path as one word of a command that the user may paste into a shell.
pub fn quoted(path: &Path) -> String {
    let text = render::one_line(&path.to_string_lossy());
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
