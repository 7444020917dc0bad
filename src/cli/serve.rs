//! Starting a server, for the commands that have one.

use std::path::Path;
use std::process::ExitCode;

use axum::Router;

use super::disk::{self, Disk};
use super::load::{self, CheckFlags};
use super::run::signal;
use super::{Outcome, Stop, block_on, render};
use crate::host::Mask;
use crate::lower::Purpose;
use crate::web::{self, Listener, Refusal, Runs, Server};

/// Prints `LABEL: URL`, and serves until Ctrl-C.
pub fn until_interrupted(port: u16, label: &str, runs: Runs, extra: Router) -> Outcome {
    let listener = bind(port, web::given_token())?;
    let url = listener.url();
    let _server = start(listener, runs, extra)?;
    block_on(async {
        let signal = signal::listen();
        render::eprint(&format!("{label}: {url}\n"));
        signal.await;
        Ok(ExitCode::SUCCESS)
    })
}

pub fn bind(port: u16, given_token: Option<String>) -> Outcome<Listener> {
    Listener::bind(port, given_token).map_err(|error| {
        Stop::Failed(format!("cannot listen on port {port}: {}", disk::reason(&error)))
    })
}

pub fn start(listener: Listener, runs: Runs, extra: Router) -> Outcome<Server> {
    (listener.serve(runs, mask_of, extra))
        .map_err(|error| Stop::Failed(format!("cannot start the server: {}", disk::reason(&error))))
}

fn mask_of(workflow: &Path) -> Mask {
    let variables = load::environment();
    let mask = Mask::of_environment(&variables);
    let settings = CheckFlags::default().settings(Purpose::Run, variables.clone());
    let analysis = load::analyze(workflow, &Disk::default(), &settings);
    if let Some(program) = &analysis.program {
        mask.add_program(program, &analysis.sources, &variables);
    }
    mask
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Failed(refusal.message)
    }
}
