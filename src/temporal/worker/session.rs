//! What a worker keeps for one run: its plan, and the local engine with its providers and servers.

use std::collections::HashMap;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use temporalio_client::errors::WorkflowGetResultError;
use temporalio_common::UntypedWorkflow;
use temporalio_sdk::activities::ActivityContext;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;

use super::orphans::Ledger;
use super::{Shared, effect};
use crate::analysis::{self, Settings};
use crate::host::run_folder::RunFolder;
use crate::host::{Local, Mask};
use crate::mcp;
use crate::plan::Plan;
use crate::process::Scripts;
use crate::prompt::{Menu, Picked};
use crate::run::Options;
use crate::template::Variables;
use crate::temporal::activities::{Job, give_up};
use crate::temporal::disk::{self, LocalFolder};
use crate::temporal::message::{Admission, Confirmation, LAUNCH, Problem, Start, Task};
use crate::temporal::payload::{self, Binder};

/// A run that has given this worker nothing to do for so long loses its providers and servers here.
const IDLE_TIME: Duration = Duration::from_secs(60);

const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Session {
    pub shared: Arc<Shared>,
    pub start: Start,
    pub plan: Plan,
    pub options: Options,
    pub binder: Binder,
    /// The run's directory, if it matters that all workers see the same one.
    pub directory: Option<LocalFolder>,
    folder: RunFolder,
}

/// Gives each job to the session of its run, until the worker stops.
pub async fn serve(shared: Arc<Shared>, mut jobs: UnboundedReceiver<Job>) {
    let ledger = Ledger::open(shared.config.warn).await;
    let (mut sessions, mut tasks) = (HashMap::<_, UnboundedSender<Job>>::new(), JoinSet::new());
    loop {
        tokio::select! {
            Some(job) = jobs.recv() => {
                let launch = job.input.first().and_then(|it| it.metadata.get(LAUNCH)).cloned();
                let key = (job.ctx.info().workflow_id.clone(), launch);
                let unsent = match sessions.get(&key) {
                    Some(session) => session.send(job).err().map(|refused| refused.0),
                    None => Some(job),
                };
                if let Some(first) = unsent {
                    let (sender, later) = mpsc::unbounded_channel();
                    sessions.insert(key, sender);
                    tasks.spawn_local(run(shared.clone(), first, later));
                }
            }
            Some(_) = tasks.join_next() => {
                sessions.retain(|_, session| !session.is_closed());
                if tasks.is_empty() {
                    ledger.clear();
                }
            }
            () = shared.config.abort.cancelled() => break,
        }
    }
    drop((sessions, jobs));
    while tasks.join_next().await.is_some() {}
}

/// The session of one run, or else a refusal of the jobs that have come for it so far.
async fn run(shared: Arc<Shared>, first: Job, mut jobs: UnboundedReceiver<Job>) {
    let ctx = first.ctx.clone();
    let problem = match Session::open(&shared, &ctx).await {
        Ok(session) => match session.check().await {
            Ok(()) => return session.work(&ctx, first, jobs).await,
            Err(problem) => problem.masked(&session.binder.mask),
        },
        Err(problem) => Problem::Message(problem),
    };
    let run_id = ctx.info().workflow_id.as_deref().unwrap_or_default();
    (shared.config.warn)(&format!("cannot take the run {run_id}: {}", problem.message()));
    jobs.close();
    let (binder, problem) = (Binder::default(), problem.on_worker(&shared.name));
    for job in [first].into_iter().chain(std::iter::from_fn(|| jobs.try_recv().ok())) {
        let refusal = match binder.unpack(&job.input) {
            Ok(Task::Admit { .. }) => Some(binder.pack(&Admission::Refused(problem.clone()))),
            Ok(Task::Confirm { .. }) => {
                Some(binder.pack(&Confirmation { refusal: Some(problem.clone()) }))
            }
            Ok(Task::Effect(_)) | Err(_) => None,
        };
        let _ = job.done.send(match refusal {
            Some(refusal) => effect::deliver(&shared, &job.ctx, refusal).await,
            None => give_up(&problem.message()),
        });
    }
}

impl Session {
    /// Tasks are small because the plan is not in them: it is the first thing in the run's history.
    async fn open(shared: &Arc<Shared>, ctx: &ActivityContext) -> Result<Self, String> {
        let (Shared { config, connection, .. }, info) = (&**shared, ctx.info());
        let run_id = info.workflow_id.as_deref().unwrap_or_default();
        let folder = RunFolder::of(run_id).ok_or("no run can have this id")?;
        let execution = info.workflow_run_id.as_deref().unwrap_or_default();
        let input = connection.input(run_id, execution).await?;
        let (start, json) = (payload::unpack::<Start>(&input)?, payload::json_of::<Plan>(&input)?);
        if start.store != connection.store.id {
            return Err("its `--store` is not the same folder as the run's".into());
        }
        let (path, files) = (&start.origin.workflow_path, (config.files)());
        let checked = analysis::analyze_plan(path, &json, &*files, &Settings::default());
        if let Some(error) = checked.diagnostics.iter().find(|found| found.is_error()) {
            return Err(format!("its plan does not pass the checks: {}", error.message));
        }
        let plan = Plan::from_json(&json)?;
        let mask = Mask::of_environment(&config.variables);
        mask.add_program(&plan.program, &plan.sources, &config.variables);
        let options = start.options(run_id, Variables::clone(&config.variables));
        let binder = Binder { mask, variables: config.variables.clone() };
        let must_be_shared = !config.has_own_copy && disk::is_used_by(&plan.program);
        let directory = LocalFolder::at(&options.directory).filter(|_| must_be_shared);
        Ok(Self { shared: shared.clone(), start, plan, options, binder, directory, folder })
    }

    /// Does the run's jobs until it has ended, or the worker stops.
    async fn work(&self, ctx: &ActivityContext, first: Job, mut jobs: UnboundedReceiver<Job>) {
        let (say, run_id) = (&self.shared.config.say, &self.options.run_id);
        say(&format!("Working on run {run_id} of {}.", self.start.workflow.display()));
        let (mut ending, mut has_completed) = (pin!(has_succeeded(ctx)), None);
        let (mut next, mut scripts) = (Some(first), Scripts::new());
        while let Some(job) = next.take() {
            let mut local = self.engine();
            std::mem::swap(&mut local.scripts, &mut scripts);
            let mut running = FuturesUnordered::from_iter([self.perform(&local, job)]);
            let mut is_open = true;
            while is_open || !running.is_empty() {
                let may_rest = running.is_empty() && !self.start.is_pinned;
                tokio::select! {
                    job = jobs.recv(), if is_open => match job {
                        Some(job) => running.push(self.perform(&local, job)),
                        None => is_open = false,
                    },
                    Some(()) = running.next() => {}
                    outcome = &mut ending, if has_completed.is_none() => {
                        has_completed = Some(outcome);
                        jobs.close();
                    }
                    () = tokio::time::sleep(IDLE_TIME), if may_rest => break,
                }
            }
            drop(running);
            // What scripts left in the background lives as long as the run.
            std::mem::swap(&mut local.scripts, &mut scripts);
            local.shutdown().await;
            if is_open {
                tokio::select! {
                    job = jobs.recv() => next = job,
                    outcome = &mut ending, if has_completed.is_none() => has_completed = Some(outcome),
                }
            }
        }
        if has_completed == Some(true) {
            scripts.release_background();
            let _ = self.folder.remove_work();
        }
        scripts.shutdown().await;
    }

    pub fn engine(&self) -> Local<'_> {
        let user = Rc::new(Nobody { shared: self.shared.clone(), mask: self.binder.mask.clone() });
        let (files, spill) = ((self.shared.config.files)(), self.folder.spill_place());
        let mut local = Local::new(&self.plan.program, &self.options, files, user, spill);
        let directory = self.options.directory.to_string_lossy().into_owned();
        local.script_env.push(("PWD".into(), directory));
        let traceparent = self.start.traceparent.clone();
        local.script_env.extend(traceparent.map(|value| ("TRACEPARENT".into(), value)));
        local
    }

    async fn perform(&self, local: &Local<'_>, Job { ctx, input, done }: Job) {
        let deliver = |result| effect::deliver(&self.shared, &ctx, result);
        let check = |directory: &Option<LocalFolder>| {
            self.check_directory(directory.as_ref()).map_err(|problem| self.refusal(problem))
        };
        let ending = match self.binder.unpack(&input) {
            Ok(Task::Admit { inputs }) => {
                deliver(self.binder.pack(&self.admit(local, inputs).await)).await
            }
            Ok(Task::Confirm { directory }) => {
                deliver(self.binder.pack(&Confirmation { refusal: check(&directory).err() })).await
            }
            Ok(Task::Effect(effect)) => match check(&effect.directory) {
                Ok(()) => effect::perform(self, local, &ctx, *effect).await,
                Err(problem) => give_up(&problem.message()),
            },
            Err(problem) => give_up(&problem),
        };
        let _ = done.send(ending);
    }
}

/// Waits for the end of the run that `ctx` belongs to.
async fn has_succeeded(ctx: &ActivityContext) -> bool {
    let Some(run) = ctx.workflow_handle::<UntypedWorkflow>() else { return false };
    loop {
        match run.get_result(Default::default()).await {
            Ok(_) => return true,
            Err(WorkflowGetResultError::Rpc(_)) => tokio::time::sleep(RETRY_DELAY).await,
            Err(_) => return false,
        }
    }
}

/// There is no person at a worker.
struct Nobody {
    shared: Arc<Shared>,
    mask: Mask,
}

impl mcp::User for Nobody {
    fn tell(&self, text: &str) {
        (self.shared.config.say)(&self.mask.secrets().redact(text));
    }

    fn warn(&self, text: &str) {
        (self.shared.config.warn)(&self.mask.secrets().redact(text));
    }

    fn ask<'a>(&'a self, server: &'a str, _: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        self.warn(&format!("the server `{server}` has a question, and a worker can ask nobody"));
        Box::pin(async { None })
    }

    fn secret(&self, value: &str, shown: &str) {
        self.mask.add(value, shown);
    }
}
