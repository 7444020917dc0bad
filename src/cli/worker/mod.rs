//! `conductor worker`

#[cfg(feature = "temporal")]
mod replay;
#[cfg(feature = "temporal")]
mod serve;

use super::temporal::{HEADING, ServerFlags};
use super::{Outcome, Stop, Verbosity};

pub const DEFAULT_QUEUE: &str = "conductor";

/// Serve a task queue of a Temporal server: run its workflows and their steps
#[derive(clap::Args)]
#[command(after_help = "\
Whoever can start a run on the queue can run any command here, with this environment.

Examples:
  conductor worker --temporal localhost:7233
  conductor worker --temporal --task-queue reviews --slots 50 --store /shared/store")]
pub struct Args {
    #[command(flatten)]
    server: ServerFlags,
    /// The task queue to serve
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE, help_heading = HEADING)]
    task_queue: String,
    /// The most steps to run at one time
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// The most runs to keep in memory; any other is replayed from its history when it moves
    #[arg(long, value_name = "N", default_value_t = 100)]
    cached_runs: u16,
    /// Take steps although other workers do not share this one's disk; no step may then leave a file
    /// for another, unless its run has `--pin`
    #[arg(long)]
    own_copy: bool,
    /// Serve nothing, but check that this release could go on with the runs that are going on the
    /// server, or else with the histories in these files
    #[arg(long, value_name = "FILE", num_args = 0..)]
    replay: Option<Vec<std::path::PathBuf>>,
}

#[cfg(not(feature = "temporal"))]
pub fn run(_: &Args, _: Verbosity) -> Outcome {
    Err(Stop::Failed(crate::temporal::control::ABSENT.into()))
}

#[cfg(feature = "temporal")]
pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    match (args.replay.as_deref(), args.server.server()) {
        (Some(files @ [_, ..]), _) => {
            replay::files(files, args.server.store().as_deref(), verbosity)
        }
        (Some([]), Some(server)) => replay::running(&server, &args.task_queue, verbosity),
        (None, Some(server)) => serve::run(args, &server, verbosity),
        (_, None) => Err(Stop::Usage(
            "name the server with `--temporal ADDRESS`, such as `localhost:7233`".into(),
        )),
    }
}
