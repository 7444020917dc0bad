//! `conductor runs`

use std::io;
use std::process::ExitCode;

use serde_json::json;

use super::inspect::format::{self, Cell, Table};
use super::render::{self, Paint};
use super::temporal::ServerFlags;
use super::{Outcome, Verbosity};
use crate::history::{self, RunSummary};
use crate::host::record::Status;

/// List the stored runs, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor runs
  conductor runs --status failed --limit 5")]
pub struct Args {
    /// Only the runs that stand so
    #[arg(long, value_enum)]
    status: Option<Status>,
    /// The most runs to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    args.server.sync(None)?;
    let mut runs = history::list(args.status, args.limit.saturating_add(1));
    let has_more = runs.len() > args.limit;
    runs.truncate(args.limit);
    if args.json {
        render::print_json(&json!({"runs": runs}))?;
    } else if runs.is_empty() && !has_more {
        let status = args.status.map(|status| format!("{} ", format::name(status)));
        render::print(&format!("No {}runs.\n", status.unwrap_or_default()))?;
    } else {
        let headings = ["Run", "Workflow", "Status", "Step", "Started", "Took", "Tokens", "Cost"];
        let table = Table { headings, numbers: 5..8, rows: runs.iter().map(row).collect() };
        render::print(&table.render(Paint::for_stream(&io::stdout())))?;
        if has_more {
            verbosity.say("There are older runs: `--limit` lists more.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(run: &RunSummary) -> [Cell; 8] {
    let step = match run.waiting.first() {
        Some(question) => Some(&question.step),
        None => run.step.as_ref().filter(|_| run.status != Status::Completed),
    };
    [
        run.run_id.clone().into(),
        run.name.clone().into(),
        format::status(run.status),
        step.cloned().unwrap_or_default().into(),
        format::local_time(&run.started_at).into(),
        format::duration_of(run).unwrap_or_default().into(),
        format::tokens(run.tokens).into(),
        format::cost(run.cost_usd).into(),
    ]
}
