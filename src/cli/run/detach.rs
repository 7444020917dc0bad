//! `--web-bg`: the same command again, in the background.

use std::ffi::OsString;
use std::process::ExitCode;

use super::signal;
use crate::cli::{Outcome, Stop, block_on, render};
use crate::host::background::{self, Handover, Refused, Started};

pub fn run() -> Outcome {
    let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    arguments.iter_mut().filter(|it| *it == "--web-bg").for_each(|flag| *flag = "--web".into());
    // People find runs with `pgrep -f 'conductor run'`.
    if let Some(command) = arguments.iter().position(|it| !it.as_encoded_bytes().starts_with(b"-"))
    {
        arguments[..=command].rotate_right(1);
    }
    let handover = Handover::default();
    block_on(async {
        // A child whose starter has gone does not begin the run.
        tokio::select! {
            biased;
            code = signal::listen() => Ok(code.into()),
            started = background::start(arguments, &handover) => report(started),
        }
    })
}

fn report(started: Result<Started, Refused>) -> Outcome {
    match started {
        Ok(started) => {
            render::eprint(&started.notices);
            announce(&started);
            if started.has_questions {
                let id = &started.run_id;
                render::eprint(&format!(
                    "To answer a gate: conductor gate respond --run-id {id} --choice VALUE\n"
                ));
            }
            Ok(ExitCode::SUCCESS)
        }
        Err(refused) => {
            render::eprint(&refused.0);
            Err(Stop::Reported)
        }
    }
}

/// Scripts read the first two lines.
pub fn announce(Started { run_id, url, stderr_log, .. }: &Started) {
    let log = stderr_log.display();
    render::eprint(&format!(
        "Dashboard: {url}\nChild stderr log: {log}\nRun {run_id} goes on in the background.\n"
    ));
}
