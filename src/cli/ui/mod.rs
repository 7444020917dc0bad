//! `conductor ui`

mod checked;
mod runs;

use std::future::ready;
use std::path::{Path, PathBuf};

use axum::extract::Query;
use axum::http::header;
use axum::routing::get;
use axum::{Json, Router};

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::temporal::ServerFlags;
use super::{Outcome, Stop, serve};
use crate::host::run_folder::RunFolder;
use crate::lower::Purpose;
use crate::web::Runs;

const LABEL: &str = "Dashboard";

/// Open the page: on all runs, or on a workflow with its findings
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor ui
  conductor ui workflow.yaml")]
pub struct Args {
    /// A workflow or a plan to show, in place of the list of runs
    workflow: Option<PathBuf>,
    /// Serve the page on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "PORT")]
    web_port: Option<u16>,
    #[command(flatten)]
    flags: OfflineFlags,
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(args: &Args) -> Outcome {
    let (runs, routes) = match &args.workflow {
        Some(path) => (Runs::None, workflow_routes(path, args.flags.clone())?),
        None => {
            args.server.keep_in_sync()?;
            let list = async |Query(filter): Query<runs::Filter>| Json(runs::list(filter));
            (Runs::All, Router::new().route("/api/runs", get(list)))
        }
    };
    serve::until_interrupted(args.web_port.unwrap_or(0), LABEL, runs, routes)
}

fn workflow_routes(path: &Path, flags: OfflineFlags) -> Outcome<Router> {
    let path = &super::remote::cached(path)?.0;
    if !path.is_file() {
        let shown = disk::shown(path);
        let is_run = RunFolder::of(&shown).is_some_and(|folder| folder.record().exists());
        return Err(Stop::Failed(match is_run {
            true => format!("`{shown}` is a run: open it with `conductor replay {shown}`"),
            false => format!("there is no workflow file `{shown}`"),
        }));
    }
    let path = path.to_owned();
    // Each request checks again, so that the page follows edits.
    let check = move || {
        let analysis = load::analyze(&path, &Disk::default(), &flags.settings(Purpose::Check));
        ready(([(header::CONTENT_TYPE, "application/json")], checked::json(&path, &analysis)))
    };
    Ok(Router::new().route("/api/workflow", get(check)))
}
