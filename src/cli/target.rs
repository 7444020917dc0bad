//! Finding the run that a command is meant for.

use rayon::prelude::*;

use super::temporal::ServerFlags;
use super::{Outcome, Stop};
use crate::host::record::Record;
use crate::host::run_folder::RunFolder;
use crate::web::{self, Client, control};

/// The flags of the commands that talk to a run's server.
#[derive(clap::Args)]
pub struct Target {
    /// The port of the run's page
    #[arg(short, long, conflicts_with = "run_id")]
    pub port: Option<u16>,
    /// The run's id
    #[arg(long, value_name = "ID")]
    pub run_id: Option<String>,
    /// The server's token [default: CONDUCTOR_GATE_TOKEN, or else the one in the run's record]
    #[arg(long, allow_hyphen_values = true)]
    token: Option<String>,
    #[command(flatten)]
    pub server: ServerFlags,
}

impl Target {
    pub fn token(&self) -> Option<String> {
        self.token.clone().or_else(web::given_token)
    }

    /// With a token, this also reaches a run that has another home.
    pub fn client_on(&self, port: u16) -> Outcome<Client> {
        let recorded = || records().into_iter().find(|it| it.port == Some(port))?.token;
        let token = self.token().or_else(recorded).ok_or_else(|| no_run_on(port))?;
        Ok(Client { port, token })
    }
}

pub fn by_id(id: &str) -> Outcome<(RunFolder, Record)> {
    let folder = RunFolder::of(id).ok_or(Stop::Failed(format!("there is no run `{id}`")))?;
    let record = control::read(&folder)?;
    Ok((folder, record))
}

/// Of all stored runs, oldest first.
pub fn records() -> Vec<Record> {
    let folders = Vec::from_iter(RunFolder::all()).into_par_iter();
    let mut records: Vec<_> = folders.filter_map(|it| Record::read(&it)).collect();
    records.sort_by(|a, b| a.started_at.cmp(&b.started_at));
    records
}

/// Whether this command was started by a step of that run.
pub fn is_own(run_id: &str) -> bool {
    std::env::var("CONDUCTOR_SELF_RUN_ID").is_ok_and(|own| own == run_id)
}

pub fn no_run_on(port: u16) -> Stop {
    Stop::Failed(format!("no run is served on port {port}; `conductor status` lists the runs"))
}

pub fn ambiguous(records: &[Record]) -> Stop {
    let lines = records.iter().map(|it| format!("\n  {}  {}", it.run_id, it.workflow.display()));
    Stop::Failed(format!(
        "several runs are going, so name one with `--run-id`:{}",
        lines.collect::<String>()
    ))
}
