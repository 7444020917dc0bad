//! `conductor doctor`: what is ready to run, and how to fix what is not.

mod checks;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::styling::AnsiColor;
use serde_json::json;

use super::load::{CheckFlags, load};
use super::render::{self, Paint};
use super::{Outcome, Stop, block_on};
use checks::{Check, Kind};

/// The version of the JSON report.
const FORMAT: u32 = 1;

/// Say which providers, programs, keys and servers are ready
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor doctor
  conductor doctor workflow.yaml --json")]
pub struct Args {
    /// Check just what this workflow or plan needs, starting its servers, and fail if any of it is not ready
    workflow: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: CheckFlags,
}

pub fn run(args: &Args) -> Outcome {
    let checks = match &args.workflow {
        None => block_on(async { Ok(checks::survey(args.flags.provider).await) })?,
        Some(path) => match load(path, &args.flags) {
            Ok(loaded) => block_on(async { Ok(checks::needs(&loaded.plan.program).await) })?,
            Err(Stop::Reported) => {
                let check = Check::not_ready(Kind::Workflow, path.display(), "it has errors");
                vec![check.help("fix those above".to_owned())]
            }
            Err(other) => return Err(other),
        },
    };
    let ready = checks.iter().all(|check| check.ready);
    render::print(&match args.json {
        true => render::json(&json!({"version": FORMAT, "ready": ready, "checks": checks})),
        false => table(&checks, Paint::for_stream(&io::stdout())),
    })?;
    // Nobody needs every provider, so a survey cannot fail.
    Ok(if ready || args.workflow.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn table(checks: &[Check], paint: Paint) -> String {
    if checks.is_empty() {
        return "the workflow needs no provider, program, variable or server\n".into();
    }
    let subject = |check: &Check| render::one_line(&format!("{} {}", check.kind, check.name));
    let width = render::column_width(checks.iter().map(subject));
    let row = |check: &Check| {
        let (state, colour) = match check.ready {
            true => ("ready    ", AnsiColor::Green),
            false => ("not ready", AnsiColor::Red),
        };
        let models = check.models.iter().map(|(name, facts)| format!("\nmodel {name}: {facts}"));
        let help = check.help.iter().map(|help| format!("\nhelp: {help}"));
        let said: String = [check.detail.clone()].into_iter().chain(models).chain(help).collect();
        let next_line = format!("\n{:1$}", "", state.len() + width + 4);
        let said = render::printable(&said).replace('\n', &next_line);
        format!("{}  {:width$}  {said}\n", paint.colour(colour, state), subject(check))
    };
    checks.iter().map(row).collect()
}
