//! `conductor worker`

use super::temporal::{HEADING, ServerFlags};
use super::{Outcome, Stop, Verbosity};

pub const DEFAULT_QUEUE: &str = "conductor";

/// Serve a task queue of a Temporal server: run its workflows and their steps
#[derive(clap::Args)]
#[command(after_help = "\
Whoever can start a run on the queue can run any command here, with this environment.

Examples:
  conductor worker --temporal localhost:7233
  conductor worker --temporal --task-queue reviews --slots 50 --store /shared/store")]
pub struct Args {
    #[command(flatten)]
    server: ServerFlags,
    /// The task queue to serve
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE, help_heading = HEADING)]
    task_queue: String,
    /// The most steps to run at one time
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// The most runs to keep in memory; any other is replayed from its history when it moves
    #[arg(long, value_name = "N", default_value_t = 100)]
    cached_runs: u16,
    /// Serve nothing, but check that this release could go on with the run whose history is in this
    /// file, from `temporal workflow show --output json`; may be repeated
    #[arg(long, value_name = "FILE")]
    replay: Vec<std::path::PathBuf>,
}

#[cfg(not(feature = "temporal"))]
pub fn run(_: &Args, _: Verbosity) -> Outcome {
    Err(Stop::Failed(crate::temporal::control::ABSENT.into()))
}

#[cfg(feature = "temporal")]
pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    use tokio_util::sync::CancellationToken;

    use super::run::signal;
    use super::{Disk, load, render};
    use crate::temporal::connection::{Settings, is_credential};
    use crate::temporal::worker::{self, Config};

    if !args.replay.is_empty() {
        return replay(args, verbosity);
    }
    let server = args.server.server().ok_or_else(|| {
        Stop::Usage("name the server with `--temporal ADDRESS`, such as `localhost:7233`".into())
    })?;
    let mask = crate::host::Mask::of_environment(&load::environment());
    render::set_stderr_filter(Box::new(move |text| {
        mask.secrets().mask(text).map_or(text.into(), Into::into)
    }));
    let (settings, variables) =
        (Settings::load(&server).map_err(Stop::Failed)?, load::environment());
    for name in variables.keys().filter(|name| is_credential(name)) {
        // SAFETY: there is no other thread. With these, a step could answer its own run's gates.
        unsafe { std::env::remove_var(name) };
    }
    let (drain, abort) = (CancellationToken::new(), CancellationToken::new());
    let config = Config {
        queue: args.task_queue.clone(),
        slots: args.slots.into(),
        cached_runs: args.cached_runs.into(),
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
    served.map(|()| std::process::ExitCode::SUCCESS).map_err(Stop::Failed)
}

#[cfg(feature = "temporal")]
fn replay(args: &Args, verbosity: Verbosity) -> Outcome {
    use super::{block_on, disk, load};

    for path in &args.replay {
        let failed = |why| Stop::Failed(format!("cannot replay `{}`: {why}", path.display()));
        let json = std::fs::read(path).map_err(|error| failed(disk::reason(&error).to_string()))?;
        let (variables, store) = (load::environment(), args.server.store());
        let replayed = crate::temporal::replay::check(&json, variables, store.as_deref());
        block_on(async { replayed.await.map_err(failed) })?;
        verbosity.say(&format!("{} replays.", path.display()));
    }
    Ok(std::process::ExitCode::SUCCESS)
}
