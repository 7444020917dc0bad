//! Setting up a worker, and stopping it on signals.

use std::process::ExitCode;

use tokio_util::sync::CancellationToken;

use super::Args;
use crate::cli::run::signal;
use crate::cli::{Disk, Outcome, Stop, Verbosity, load, render};
use crate::host::Mask;
use crate::temporal::Server;
use crate::temporal::connection::{Settings, is_credential};
use crate::temporal::worker::{self, Config};

pub fn run(args: &Args, server: &Server, verbosity: Verbosity) -> Outcome {
    let mask = Mask::of_environment(&load::environment());
    render::set_stderr_filter(Box::new(move |text| {
        mask.secrets().mask(text).map_or(text.into(), Into::into)
    }));
    let (settings, variables) = (Settings::load(server)?, load::environment());
    for name in variables.keys().filter(|name| is_credential(name)) {
        // SAFETY: there is no other thread. With these, a step could answer its own run's gates.
        unsafe { std::env::remove_var(name) };
    }
    let (drain, abort) = (CancellationToken::new(), CancellationToken::new());
    let config = Config {
        queue: args.task_queue.clone(),
        slots: args.slots.into(),
        cached_runs: args.cached_runs.into(),
        has_own_copy: args.own_copy,
        variables: variables.into(),
        files: || Box::new(Disk::default()),
        say: Box::new(move |line| verbosity.say(line)),
        warn: render::warning,
        drain: drain.clone(),
        abort: abort.clone(),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Stop::Failed(format!("cannot start: {error}")))?;
    let served = runtime.block_on(async {
        let connection = settings.connect().await?;
        let mut signals = signal::each();
        tokio::spawn(async move {
            signals.recv().await;
            verbosity
                .say("Stopping once the steps in progress have ended. Another signal ends them.");
            drain.cancel();
            signals.recv().await;
            abort.cancel();
        });
        worker::serve(connection, config).await
    });
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS).map_err(Stop::Failed)
}
