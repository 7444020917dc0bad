//! What `run` and `resume` share: setting up the local engine, and running the interpreter on it.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::rc::Rc;

use futures::FutureExt;
use tokio::sync::Notify;

use super::answering::RunPrompter;
use super::commands::Commands;
use super::conclusion::Conclusion;
use super::progress::Progress;
use super::serving::{PORT_VARIABLE, Serving};
use super::{Flags, current_directory, signal, summary};
use crate::cli::load::{self, Loaded};
use crate::cli::{Outcome, Stop, Verbosity, block_on, disk, render};
use crate::data::Map;
use crate::event::SystemInfo;
use crate::host::answers::{GivenAnswers, Reply};
use crate::host::checkpoint::{self, Checkpoints, Origin};
use crate::host::log::EventLog;
use crate::host::record::{self, Record, Recorder, Status};
use crate::host::run_folder::RunFolder;
use crate::host::{Broadcast, Local, Mask, environment, preflight, servers};
use crate::run::{self, Host, Options, Run, State, inputs};
use crate::template::Variables;
use crate::trace::Tracer;
use crate::{private, process};

/// The exit code of a run that its server has stopped: the same as after SIGTERM.
const STOPPED: u8 = 143;

/// The caller holds the claim on `folder`.
pub struct Session<'a> {
    /// As the user wrote it.
    pub workflow: PathBuf,
    pub loaded: Loaded,
    pub flags: Flags,
    pub verbosity: Verbosity,
    pub mask: Mask,
    pub folder: RunFolder,
    pub serving: &'a Serving,
}

pub enum Start {
    New,
    Resumed { origin: Box<Origin>, replies: Vec<(String, Reply)> },
}

impl Session<'_> {
    pub fn run(self, mut state: State, start: Start) -> Outcome {
        let options = self.options(&start)?;
        let earlier = Record::read(&self.folder);
        earlier.iter().for_each(|record| record.add_unsaved_spend(&mut state.totals));
        let given = match &start {
            Start::New => GivenAnswers::default(),
            Start::Resumed { replies, .. } => {
                let shown = earlier.as_ref().map_or(&[][..], |record| &record.waiting);
                let run = (&self.loaded.plan, &options, &state);
                GivenAnswers::check(replies, shown, run, &self.mask).map_err(Stop::Failed)?
            }
        };
        state.guidance.extend(self.flags.guidance.iter().cloned());
        let recorder = Recorder::new(self.folder.clone(), self.record(&options, &state, earlier));
        let (progress, mask) = (Progress::new(self.verbosity), self.mask.clone());
        let prompter =
            Rc::new(RunPrompter::new(given, progress, recorder, mask, options.skip_gates));
        block_on(async {
            let mut signal =
                pin!(signal::listen().inspect(|_| self.serving.is_closing.set(true)).fuse());
            process::recover(&self.folder.work())
                .await
                .iter()
                .for_each(|it| prompter.progress.warn(it));
            process::record_children_in(self.folder.work());
            let (files, spill) = (Box::new(disk::Disk::default()), self.folder.spill_place());
            let mut local =
                Local::new(&self.loaded.plan.program, &options, files, prompter.clone(), spill);
            local
                .script_env
                .extend(self.serving.port().map(|port| (PORT_VARIABLE.into(), port.to_string())));
            let refusal = tokio::select! {
                ready = self.prepare(&state, &options, &local, &prompter) => ready.err().map(Err),
                code = &mut signal => Some(Ok(ExitCode::from(code))),
            };
            let was_refused = refusal.is_some();
            if let (Start::Resumed { origin, .. }, false) = (&start, was_refused)
                && let Err(error) = checkpoint::transfer(origin, &self.loaded.file)
            {
                let warning = format!("cannot rename the run's checkpoints: {error}");
                prompter.progress.warn(&warning);
            }
            let outcome = match refusal {
                Some(outcome) => outcome,
                None => self.execute(state, &options, &local, &prompter, &mut signal).await,
            };
            local.shutdown().await;
            let status = prompter.recorder.status();
            if matches!(start, Start::Resumed { .. })
                && matches!(status, Status::Failed | Status::Stopped)
            {
                process::end_left_behind(&self.folder.work()).await;
            }
            // A signal that came during the shutdown still ends the serving.
            signal.now_or_never();
            self.tidy(was_refused, &start);
            outcome
        })
    }

    /// Reports at once all that would stop the run, or else starts its server.
    async fn prepare(
        &self,
        state: &State,
        options: &Options,
        local: &Local<'_>,
        prompter: &RunPrompter,
    ) -> Outcome<()> {
        let (program, sources) = (&self.loaded.plan.program, &self.loaded.plan.sources);
        let mut found = preflight::unsupported(program);
        found.extend(inputs::check(program.root(), state.inputs().unwrap_or(&Map::new())));
        found.extend(preflight::variables(program, &options.variables));
        found.extend(environment::refusals(program, &options.variables));
        found.extend(preflight::providers_and_skills(program, options, local).await);
        // A resumed run may be done with a tool that has changed.
        if let Some(inputs) =
            state.inputs().filter(|_| found.is_empty() && state.position().is_none())
        {
            found = servers::drift(program, options, inputs, &local.servers).await;
        }
        if found.is_empty() {
            self.open_log_file(options, &prompter.progress)?;
            prompter.is_served.set(self.serving.port().is_some());
            return self.serving.start(
                self,
                &prompter.recorder,
                &self.log_stem(&options.variables),
            );
        }
        found.sort_by_key(|found| found.span);
        render::diagnostics(&found, sources);
        Err(Stop::Reported)
    }

    async fn execute(
        &self,
        state: State,
        options: &Options,
        local: &Local<'_>,
        prompter: &RunPrompter,
        mut signal: impl Future<Output = u8> + Unpin,
    ) -> Outcome {
        let (plan, progress, recorder) =
            (&self.loaded.plan, &*prompter.progress, &*prompter.recorder);
        let log = EventLog::open(options.event_log.iter().cloned().chain([self.folder.events()]));
        let policy = plan.program.runtime.checkpoint.clone();
        let checkpoints =
            Checkpoints::new(&self.folder, self.origin(options), policy, self.mask.clone());
        let tracer = Tracer::start(&options.variables, &self.folder, &|it| progress.warn(it));
        let tracer = tracer.map(|tracer| local.tracer.get_or_init(|| tracer));
        let events = Broadcast::new(self.mask.clone(), vec![&log, recorder, progress, &tracer]);
        let host = Host { effects: local, prompter, store: Some(&checkpoints), events: &events };
        let mut run = Run::new(plan, options, state, host);

        let (signalled, stop) = (Cell::new(None), Notify::new());
        let outcome = loop {
            let stopped = async {
                signalled.set(Some(tokio::select! {
                    code = &mut signal => code,
                    () = stop.notified() => STOPPED,
                }));
                prompter.is_stopping.set(true);
            };
            let commands =
                Commands { serving: self.serving, prompter, run: &run, host, stop: &stop };
            let spent = run.state().totals.spend();
            match progress.show(spent, commands.during(run.execute(stopped))).await {
                // These questions only gave way to an answered one, and are now asked again.
                run::Outcome::Suspended(_)
                    if prompter.has_given_way.take() && prompter.given.is_empty() =>
                {
                    recorder.edit(|record| record.waiting.clear());
                    let state = run.state().clone();
                    run = Run::new(plan, options, state, host);
                }
                outcome => break outcome,
            }
        };
        progress.say(&summary::of(
            &run.state().totals,
            plan.program.root(),
            options,
            progress.elapsed(),
        ));
        log.warnings().iter().for_each(|warning| progress.warn(warning));
        let conclusion =
            Conclusion { session: self, checkpoints: &checkpoints, progress, recorder };
        let concluded = conclusion.report(outcome, signalled.get());
        if signalled.get().is_none() && concluded.is_ok() {
            local.scripts.release_background();
        }
        if let Some(tracer) = tracer {
            tracer.finish().await.iter().for_each(|warning| progress.warn(warning));
        }
        concluded
    }

    /// Removes what no resume will need. A run that was refused leaves nothing, not even its id.
    fn tidy(&self, was_refused: bool, start: &Start) {
        let has_ended = || Record::read(&self.folder).is_some_and(|record| record.has_result);
        let _ = match start {
            Start::New if was_refused => fs::remove_dir_all(&self.folder.path),
            _ if !was_refused && has_ended() => self.folder.remove_work(),
            _ => Ok(()),
        };
    }

    pub(super) fn options(&self, start: &Start) -> Outcome<Options> {
        let (variables, run_id, directory) =
            (load::environment(), self.folder.id.clone(), current_directory()?);
        let (mut metadata, event_log) = match start {
            Start::New => (Map::new(), None),
            Start::Resumed { origin, .. } => {
                (origin.metadata.clone(), origin.event_log_path.clone())
            }
        };
        metadata.extend(
            self.flags.metadata.iter().map(|(key, value)| (key.clone(), value.as_str().into())),
        );
        let event_log = event_log
            .filter(|path| path.is_file() && !private::is_anothers(path))
            .unwrap_or_else(|| format!("{}.events.jsonl", self.log_stem(&variables)).into());
        Ok(Options {
            run_id,
            folder: self.loaded.folder.clone(),
            variables,
            skip_gates: self.flags.skip_gates,
            metadata,
            event_log: Some(event_log),
            system: SystemInfo {
                pid: std::process::id(),
                platform: std::env::consts::OS.to_owned(),
                conductor_version: env!("CARGO_PKG_VERSION").to_owned(),
                cwd: directory.to_string_lossy().into_owned(),
                started_at: record::now(),
            },
            directory,
        })
    }

    /// The path of the run's logs, without their endings.
    pub(super) fn log_stem(&self, variables: &Variables) -> String {
        let name = self.loaded.plan.program.root().name.resolve(variables);
        let name = private::file_name(&self.mask.secrets().redact(&name));
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let file = format!("conductor-{name}-{time}-{}", self.folder.id);
        private::temporary().join(file).to_string_lossy().into_owned()
    }

    pub(super) fn origin(&self, options: &Options) -> Origin {
        Origin {
            run_id: options.run_id.clone(),
            workflow_path: self.loaded.file.clone(),
            workflow_hash: checkpoint::hash(&self.loaded.plan.sources),
            directory: options.directory.clone(),
            event_log_path: options.event_log.clone(),
            provider: self.flags.check.provider,
            environment: self.flags.check.environment.chosen.clone(),
            policies: self.loaded.carried.clone(),
            allow: self.flags.check.allow.iter().map(|rule| rule.name.to_owned()).collect(),
            metadata: options.metadata.clone(),
            pins: self.loaded.plan.program.pins.clone(),
        }
    }

    fn record(&self, options: &Options, state: &State, earlier: Option<Record>) -> Record {
        let (spent, name) = (
            state.totals.spend(),
            self.loaded.plan.program.root().name.resolve(&options.variables),
        );
        let first = || (self.workflow.clone(), options.system.started_at.clone());
        let (workflow, started_at) =
            earlier.map_or_else(first, |earlier| (earlier.workflow, earlier.started_at));
        Record {
            run_id: options.run_id.clone(),
            workflow,
            workflow_path: self.loaded.file.clone(),
            name: self.mask.secrets().redact(&name),
            started_at,
            step: state.position().map(str::to_owned),
            tokens: spent.tokens(),
            output_tokens: spent.output_tokens,
            cost_usd: spent.cost_usd,
            event_log: options.event_log.clone(),
            pid: Some(options.system.pid),
            directory: Some(options.directory.clone()),
            ..Record::default()
        }
    }

    pub(super) fn open_log_file(&self, options: &Options, progress: &Progress) -> Outcome<()> {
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
