//! `conductor replay`

use std::io::{self, BufWriter, Write};
use std::path::Path;

use axum::Router;
use tempfile::NamedTempFile;

use super::temporal::ServerFlags;
use super::{Outcome, Stop, disk, serve};
use crate::event::Event;
use crate::history::{self, StoredRun};
use crate::host::run_folder::RunFolder;
use crate::web::Runs;

const LABEL: &str = "Replay dashboard";

/// Open a run on the page, with a slider through its time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor replay 3f9c2a1b
  conductor replay review.events.jsonl")]
pub struct Args {
    /// A run's id, or an event log
    run: String,
    /// Serve the page on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "PORT")]
    web_port: Option<u16>,
}

pub fn run(args: &Args) -> Outcome {
    let serve =
        |runs| serve::until_interrupted(args.web_port.unwrap_or(0), LABEL, runs, Router::new());
    ServerFlags::default().sync(Some(&args.run))?;
    let stored = RunFolder::of(&args.run).filter(|folder| folder.record().exists());
    if let Some(folder) = stored.filter(|_| !Path::new(&args.run).is_file()) {
        return serve(Runs::Stored(folder));
    }
    // The page reads only the events of this release, so an older log is served from a converted copy.
    let events = StoredRun::find(&args.run).and_then(|run| run.events());
    let mut events = events.map_err(|error| Stop::Failed(error.to_string()))?.peekable();
    if events.peek().is_none() {
        return Err(Stop::Failed(history::Error::NotALog(args.run.as_str().into()).to_string()));
    }
    let copy = write_log(events).map_err(|error| {
        Stop::Failed(format!("cannot write a temporary file: {}", disk::reason(&error)))
    })?;
    serve(Runs::Log(copy.path().into()))
}

fn write_log(events: impl Iterator<Item = Event>) -> io::Result<NamedTempFile> {
    let mut log = BufWriter::new(NamedTempFile::new()?);
    for event in events {
        serde_json::to_writer(&mut log, &event)?;
        log.write_all(b"\n")?;
    }
    Ok(log.into_inner()?)
}
