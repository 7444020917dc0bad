//! What `run` and `resume` share: all that comes before the first step and after the last.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde_json::Map;

use super::progress::Progress;
use super::prompt::{self, TerminalPrompter};
use super::{Flags, current_directory, signal, summary};
use crate::cli::load::{self, Loaded};
use crate::cli::{Outcome, Stop, Verbosity, block_on, checkpoint, disk, render};
use crate::diagnostic::Diagnostic;
use crate::event::{EventLog, Observer};
use crate::prompt::{Menu, Picked};
use crate::run::checkpoint::{Checkpoints, Origin};
use crate::run::{
    self, Ending, Failure, Live, Options, Run, State, Surroundings, inputs, preflight,
};
use crate::template::python;
use crate::{mcp, private};

pub struct Session {
    /// As the user wrote it.
    pub workflow: PathBuf,
    pub loaded: Loaded,
    pub flags: Flags,
    pub verbosity: Verbosity,
}

/// The run that a resume goes on with.
pub struct Earlier {
    pub origin: Origin,
    pub claim: std::fs::File,
}

impl Session {
    pub fn run(self, mut state: State, earlier: Option<Earlier>) -> Outcome {
        let (origin, claim) = earlier.map(|Earlier { origin, claim }| (origin, claim)).unzip();
        let options = self.options(origin)?;
        state.guidance.extend(self.flags.guidance.iter().cloned());
        let plan = &self.loaded.plan;
        let progress = Rc::new(Progress::new(self.verbosity));
        let user = Rc::new(RunUser { progress: progress.clone(), skip_gates: options.skip_gates });
        let spill_folder = private::home().join("tool-output").join(&options.run_id);
        let files = Box::new(disk::Disk::default());
        let live = Live::new(&plan.program, &options.variables, files, user, spill_folder);
        block_on(async {
            let mut signal = pin!(signal::listen());
            tokio::select! {
                ready = self.preflight(&state, &options, &live) => ready?,
                code = &mut signal => return Ok(ExitCode::from(code)),
            }
            self.open_log_file(&options, &progress)?;
            let log = open_event_log(&options);
            let checkpoints = self.checkpoints(&options, claim);
            let observers: Vec<&dyn Observer> = log
                .iter()
                .map(|log| log as &dyn Observer)
                .chain([&*progress as &dyn Observer])
                .collect();
            let person = &TerminalPrompter(&progress);
            let around = Surroundings {
                world: &live,
                person,
                observers: &observers,
                checkpoints: Some(&checkpoints),
            };
            let run = Run::new(plan, &options, state, around);

            let spent = run.totals().spend();
            let signalled = Cell::new(None);
            let outcome = progress
                .show(spent, run.execute(async { signalled.set(Some(signal.as_mut().await)) }))
                .await;
            progress.say(&summary::of(
                &run.totals(),
                plan.program.root(),
                &options,
                progress.elapsed(),
            ));
            if let Some(error) = log.as_ref().and_then(EventLog::error) {
                render::warning(&format!("the event log is incomplete: {error}"));
            }
            let concluded = self.conclude(outcome, &checkpoints, &progress);
            if let Some(code) = signalled.get() {
                // Copilot outlives a step, and only it can stop the commands that it has started.
                let _ =
                    tokio::time::timeout(Duration::from_secs(5), live.providers.shutdown()).await;
                live.scripts.shutdown().await;
                return Ok(ExitCode::from(code));
            }
            if concluded.is_ok() {
                live.release_background();
            }
            tokio::select! {
                () = live.shutdown() => {}
                _ = signal => {}
            }
            concluded
        })
    }

    /// Reports at once all that would stop the run.
    async fn preflight(&self, state: &State, options: &Options, live: &Live) -> Outcome<()> {
        let (program, sources) = (&self.loaded.plan.program, &self.loaded.plan.sources);
        let mut found = preflight::unsupported(program);
        found.extend(inputs::check(program.root(), state.inputs().unwrap_or(&Map::new())));
        found.extend(preflight::variables(program, &options.variables));
        found.extend(preflight::surroundings(program, options, live).await);
        // A resumed run may be done with a tool that has changed.
        if let Some(inputs) =
            state.inputs().filter(|_| found.is_empty() && state.position().is_none())
        {
            found = run::servers::drift(program, options, inputs, &live.servers).await;
        }
        if found.is_empty() {
            return Ok(());
        }
        found.sort_by_key(|found| found.span);
        render::diagnostics(&found, sources);
        Err(Stop::Reported)
    }

    fn conclude(
        &self,
        outcome: Result<Ending, Failure>,
        checkpoints: &Checkpoints,
        progress: &Progress,
    ) -> Outcome {
        let plan = &self.loaded.plan;
        let report = |failure: Failure| {
            let found: [Diagnostic; 1] = [*failure.diagnostic];
            progress.log(&render::full(&found, &plan.sources, render::Paint::NONE));
            render::diagnostics(&found, &plan.sources);
            Stop::Reported
        };
        match outcome {
            Ok(ending) => {
                let failure = ending.failure(plan.program.root());
                // The checkpoints stay until the result has been delivered.
                render::print(&(python::to_json(&ending.output.into(), Some(2)) + "\n"))?;
                checkpoints.clear();
                failure.map_or(Ok(ExitCode::SUCCESS), |failure| Err(report(failure)))
            }
            Err(failure) => {
                let stop = report(failure);
                if checkpoints.newest().is_some() {
                    let file = checkpoint::quoted(&self.workflow);
                    render::eprint(&format!(
                        "To go on from the last finished step: conductor resume {file}\n"
                    ));
                }
                Err(stop)
            }
        }
    }

    fn options(&self, earlier: Option<Origin>) -> Outcome<Options> {
        let variables = load::environment();
        let (run_id, mut metadata, event_log) = match earlier {
            Some(origin) => (Some(origin.run_id), origin.metadata, origin.event_log_path),
            None => (variables.get("CONDUCTOR_RUN_ID").cloned(), Map::new(), None),
        };
        let run_id = run_id.filter(|id| is_run_id(id)).unwrap_or_else(random_run_id);
        metadata.extend(
            self.flags.metadata.iter().map(|(key, value)| (key.clone(), value.as_str().into())),
        );
        let event_log = event_log.filter(|path| path.is_file()).unwrap_or_else(|| {
            let name =
                private::file_name(&self.loaded.plan.program.root().name.resolve(&variables));
            let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
            let file = format!("conductor-{name}-{time}-{run_id}.events.jsonl");
            disk::real_path(&std::env::temp_dir()).join("conductor").join(file)
        });
        Ok(Options {
            run_id,
            folder: self.loaded.folder.clone(),
            directory: current_directory()?,
            variables,
            skip_gates: self.flags.skip_gates,
            metadata,
            event_log: Some(event_log),
        })
    }

    fn checkpoints(&self, options: &Options, claim: Option<std::fs::File>) -> Checkpoints {
        let plan = &self.loaded.plan;
        let origin = Origin {
            run_id: options.run_id.clone(),
            workflow_path: disk::real_path(&self.workflow),
            workflow_hash: run::checkpoint::hash(&plan.sources),
            directory: options.directory.clone(),
            event_log_path: options.event_log.clone(),
            provider: self.flags.check.provider,
            allow: self.flags.check.allow.iter().map(|rule| rule.name.to_owned()).collect(),
            metadata: options.metadata.clone(),
        };
        Checkpoints::new(
            checkpoint::folder(),
            origin,
            plan.program.runtime.checkpoint.clone(),
            claim,
        )
    }

    fn open_log_file(&self, options: &Options, progress: &Progress) -> Outcome<()> {
        let Some(given) = &self.flags.log_file else { return Ok(()) };
        let beside_events = options.event_log.as_ref().filter(|_| given == Path::new("auto"));
        let path = beside_events.map_or_else(
            || given.clone(),
            |events| events.with_extension("").with_extension("log"),
        );
        let file = private::append(&path).map_err(|error| {
            Stop::Failed(format!(
                "cannot write the log `{}`: {}",
                path.display(),
                disk::reason(&error)
            ))
        })?;
        progress.log_to(file);
        progress.say(&format!("Log: {}\n", path.display()));
        Ok(())
    }
}

struct RunUser {
    progress: Rc<Progress>,
    skip_gates: bool,
}

impl mcp::User for RunUser {
    fn tell(&self, text: &str) {
        self.progress.say(&format!("{text}\n"));
    }

    fn warn(&self, text: &str) {
        render::warning(text);
    }

    fn ask<'a>(&'a self, server: &'a str, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        Box::pin(async move {
            if self.skip_gates {
                return None;
            }
            let _turn = self.progress.pause().await;
            prompt::choose(&format!("MCP server {server}"), menu).await
        })
    }

    fn secret(&self, _: &str, _: &str) {}
}

/// A run is worth more than its log, so it goes on without one.
fn open_event_log(options: &Options) -> Option<EventLog> {
    let path = options.event_log.as_ref()?;
    let log = private::append(path).and_then(EventLog::new).inspect_err(|error| {
        render::warning(&format!(
            "cannot write the event log `{}`: {}",
            path.display(),
            disk::reason(error)
        ));
    });
    log.ok()
}

fn is_run_id(id: &str) -> bool {
    (1..=64).contains(&id.len())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn random_run_id() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}
