//! `conductor mcp lock`

use std::path::Path;

use serde_json::json;

use super::{Common, McpContext, exit};
use crate::cli::disk::{self, Disk};
use crate::cli::{Outcome, Stop, render};
use crate::diagnostic::wording;
use crate::ir::Lock;
use crate::limits;
use crate::mcp::drift;
use crate::source::Files;

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) common: Common,
    /// Write nothing, and exit with 1 if the servers differ from the lock
    #[arg(long)]
    pub(super) check: bool,
}

pub(super) async fn run(context: &McpContext, args: &Args) -> Outcome {
    if context.from_plan {
        return Err(Stop::Usage(
            "a plan holds its own lock: lock the workflow and compile it again".into(),
        ));
    }
    if !args.common.workflow.exists() {
        return Err(Stop::Usage("a registry's workflow is locked in its own repository".into()));
    }
    let path = Lock::path_for(&args.common.workflow);
    let old = Disk::default().read(&path).map_err(|error| error.to_string());
    let old = old.and_then(|text| Lock::from_json(&text));
    // So that CI can check every workflow in a folder alike.
    let needs_none = context.program.runtime.servers.is_empty() && !path.exists();
    if let Err(reason) = &old
        && args.check
        && !needs_none
    {
        let advice = "write it with `conductor mcp lock`";
        return Err(Stop::Failed(format!("cannot read `{}`: {reason}; {advice}", path.display())));
    }
    let pins = old.as_ref().map(|old| old.pins.clone()).unwrap_or_default();
    let new = Lock { pins, ..current(context).await? };
    let changes = old.as_ref().map(|old| drift::of_locks(old, &new)).unwrap_or_default();
    let is_current = needs_none
        || (changes.is_empty() && old.is_ok_and(|old| args.check || old.version == new.version));
    if !is_current && !args.check {
        write(&path, &new)?;
    }
    if args.common.json {
        let report = json!({"version": JSON_VERSION, "path": path.to_string_lossy(), "changed": !is_current, "changes": changes});
        context.print_json(report)?;
    } else {
        let lines = changes.iter().map(|change| format!("{}\n", render::printable(change)));
        context.print(&lines.collect::<String>())?;
    }
    let path = path.display();
    match (is_current, args.check) {
        _ if needs_none => {
            context.verbosity.say("the workflow declares no MCP servers, and needs no lock")
        }
        (true, _) => context.verbosity.say(&format!("{path} is up to date")),
        (false, true) => render::error(&format!(
            "the servers differ from `{path}`; if the change is welcome, run `conductor mcp lock`"
        )),
        (false, false) => {
            let tools = wording::count(new.servers.values().map(|it| it.tools.len()).sum(), "tool");
            let servers = wording::count(new.servers.len(), "server");
            context.verbosity.say(&format!("wrote {path}: {tools} of {servers}"));
        }
    }
    Ok(exit(is_current || !args.check))
}

async fn current(context: &McpContext) -> Outcome<Lock> {
    let names = context.program.runtime.servers.iter().map(|server| server.name.to_string());
    let servers = names.zip(context.describe_all().await).map(|(name, found)| Some((name, found?)));
    let servers = servers.collect::<Option<_>>().ok_or(Stop::Reported)?;
    Ok(Lock { version: Lock::VERSION, servers, pins: Default::default() })
}

fn write(path: &Path, lock: &Lock) -> Outcome<()> {
    let text = render::json(&json!(lock));
    let written = match text.len() as u64 > limits::FILE_BYTES {
        true => {
            Err(format!("it would be larger than the limit of {} MiB", limits::FILE_BYTES >> 20))
        }
        false => disk::replace(path, text.as_bytes()).map_err(|error| disk::reason(&error)),
    };
    written.map_err(|reason| Stop::Failed(format!("cannot write `{}`: {reason}", path.display())))
}
