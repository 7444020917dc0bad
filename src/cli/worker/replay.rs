//! `conductor worker --replay`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::cli::{Outcome, Stop, Verbosity, block_on, disk, load, render};
use crate::diagnostic::wording::count;
use crate::temporal::connection::Connection;
use crate::temporal::{Server, replay};

pub fn files(paths: &[PathBuf], store: Option<&Path>, verbosity: Verbosity) -> Outcome {
    block_on(async {
        let mut results = Vec::new();
        for path in paths {
            let replayed = match std::fs::read(path) {
                Ok(json) => replay::file(&json, load::environment(), store).await,
                Err(error) => Err(disk::reason(&error).to_string()),
            };
            results
                .push(replayed.map_err(|why| format!("cannot replay `{}`: {why}", path.display())));
        }
        report(&results, verbosity)
    })
}

pub fn running(server: &Server, queue: &str, verbosity: Verbosity) -> Outcome {
    block_on(async {
        let (connection, mut results) = (Connection::open(server).await?, Vec::new());
        for (id, _) in connection.running().await?.iter().filter(|(_, own)| own == queue) {
            let replayed = replay::run(&connection, id, load::environment()).await;
            results.push(replayed.map_err(|why| format!("cannot replay the run {id}: {why}")));
        }
        report(&results, verbosity)
    })
}

fn report(results: &[Result<(), String>], verbosity: Verbosity) -> Outcome {
    let failures = Vec::from_iter(results.iter().filter_map(|result| result.as_ref().err()));
    failures.iter().for_each(|failure| render::error(failure));
    let (replayed, all) = (results.len() - failures.len(), count(results.len(), "run"));
    verbosity.say(&format!("This release can go on with {replayed} of {all}."));
    if failures.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(Stop::Reported) }
}
