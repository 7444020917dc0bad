//! `conductor mcp login` and `logout`

use std::path::PathBuf;
use std::process::ExitCode;

use super::McpContext;
use crate::cli::{Outcome, Stop, render};
use crate::diagnostic::wording;
use crate::ir::ServerId;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) target: Target,
    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,
}

#[derive(clap::Args)]
pub struct Target {
    /// The workflow that declares the server
    pub(super) workflow: PathBuf,
    /// The server's name in `mcp_servers`
    server: String,
}

pub(super) async fn log_in(context: &McpContext, args: &Args) -> Outcome {
    let open = |url: &str| {
        render::eprint(&format!("To log in, visit:\n\n  {}\n\n", render::one_line(url)));
        if !args.no_browser {
            let url = url.to_owned();
            // A browser in the terminal returns only when it is closed.
            tokio::task::spawn_blocking(move || webbrowser::open(&url));
        }
    };
    let done = context.servers.log_in(find(context, &args.target)?, &open).await;
    let done = done.map_err(|error| context.report(error))?;
    context.verbosity.say(&render::one_line(&format!("`{}`: {done}", args.target.server)));
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn log_out(context: &McpContext, target: &Target) -> Outcome {
    let was_stored = context.servers.log_out(find(context, target)?).await;
    let done = match was_stored.map_err(|error| context.report(error))? {
        true => "logged out",
        false => "no login was stored",
    };
    context.verbosity.say(&format!("`{}`: {done}", target.server));
    Ok(ExitCode::SUCCESS)
}

fn find(context: &McpContext, target: &Target) -> Outcome<ServerId> {
    let (runtime, name) = (&context.program.runtime, &target.server);
    let Some((id, _)) = runtime.servers().find(|(_, server)| *server.name == *name) else {
        let known = wording::and_list(runtime.servers.iter().map(|server| &*server.name));
        let known = if known.is_empty() { "none" } else { &known };
        return Err(Stop::Usage(format!(
            "there is no MCP server `{name}`; the workflow has {known}"
        )));
    };
    context.require_variables(id)?;
    Ok(id)
}
