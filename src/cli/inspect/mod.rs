//! `conductor inspect`

pub mod format;
mod run;
mod step;

use std::io;
use std::process::ExitCode;

use super::render::{self, Paint};
use super::temporal::ServerFlags;
use super::{Outcome, Stop};
use crate::history::{Error, StoredRun};
use format::Page;

/// Show what a run did and what it cost, or all that one step was sent and gave back
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor inspect 3f2a9c1e
  conductor inspect 3f2a9c1e review
  conductor inspect 3f2a9c1e 'each[2]/lint' --json")]
pub struct Args {
    /// A run's id, or the path of an event log
    run: String,
    /// A step's address, as the run's list of steps gives it
    step: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(args: &Args) -> Outcome {
    let failed = |error: Error| Stop::Failed(error.to_string());
    args.server.sync(Some(&args.run))?;
    let stored = StoredRun::find(&args.run).map_err(failed)?;
    let mut page = Page::new(Paint::for_stream(&io::stdout()));
    match &args.step {
        None if args.json => render::print_json(&stored.detail().map_err(failed)?)?,
        None => run::write(&mut page, &stored.detail().map_err(failed)?, &args.run),
        Some(step) if args.json => render::print_json(&stored.step(step).map_err(failed)?)?,
        Some(step) => step::write(&mut page, &stored.step(step).map_err(failed)?),
    }
    render::print(&page.text)?;
    Ok(ExitCode::SUCCESS)
}
