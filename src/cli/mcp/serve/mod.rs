//! `conductor mcp serve`: workflows as MCP tools.
//!
//! The server keeps nothing. Each call starts a run in the background, and all that is said of a run
//! comes from its folder, so any later server can report on it.

mod catalog;
mod elicit;
mod report;
mod schema;
mod tools;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use globset::Glob;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::cli::{Outcome, Stop, Verbosity, block_on, render};
use crate::diagnostic::wording::count;
use tools::Tools;

#[derive(clap::Args)]
pub struct Args {
    /// Offer the workflows in this folder, but not those in its subfolders
    #[arg(long, value_name = "DIR")]
    workflow_dir: Vec<PathBuf>,
    /// Offer the workflows of the registries whose names match [default: all, without --workflow-dir]
    #[arg(long, value_name = "GLOB")]
    registry: Vec<Glob>,
    /// Offer only the workflows whose names match, even with `mcp.expose: false`
    #[arg(long, value_name = "GLOB")]
    allow: Vec<Glob>,
    /// Never offer the workflows whose names match
    #[arg(long, value_name = "GLOB")]
    deny: Vec<Glob>,
    /// Put this before the name of each workflow's tool
    #[arg(long, value_name = "TEXT")]
    tool_prefix: Option<String>,
    /// The longest that a call waits for its run
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    max_wait_seconds: u32,
    /// Refuse a call while this many of this server's runs are going; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_concurrent_runs: usize,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let offers = catalog::load(args, verbosity)?;
    if offers.is_empty() {
        render::warning("no workflow is offered; name a folder with `--workflow-dir`");
    }
    let lines = offers.iter().map(|it| format!("\n  {}  {}", it.tool.name, it.source.display()));
    verbosity.say(&format!(
        "Offering {}{}",
        count(offers.len(), "workflow"),
        lines.collect::<String>()
    ));
    let max_wait = Duration::from_secs(args.max_wait_seconds.into());
    let tools = Tools::new(offers, max_wait, args.max_concurrent_runs);
    block_on(async {
        match tools.serve((tokio::io::stdin(), tokio::io::stdout())).await {
            Ok(service) => _ = service.waiting().await,
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(Stop::Failed(format!("the client did not connect: {error}"))),
        }
        Ok(ExitCode::SUCCESS)
    })
}
