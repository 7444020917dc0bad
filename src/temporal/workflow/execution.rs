//! One execution of the workflow: admission, the interpreter, and then the run's end or a handover.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use futures::FutureExt;
use futures::future::{Either, Fuse, LocalBoxFuture, join_all, select};
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::{ApplicationFailure, WorkflowResult, WorkflowTermination};

use super::host::Hosted;
use super::scheduler::{Scheduler, wait_until};
use super::{Context, attempts};
use crate::data::Data;
use crate::diagnostic::wording::truncate;
use crate::event::{self, Event, Texts};
use crate::host::record::Status;
use crate::host::{Broadcast, Mask};
use crate::plan::Plan;
use crate::run::{EventSink, Handover, Host, Outcome, Run, State, Totals, restart};
use crate::temporal::message::{
    Admission, Checkpoint, Confirmation, Continuation, Ending, Placement, Problem, Start, Task,
};
use crate::temporal::payload::{self, Binder, Payload};
use crate::temporal::variables;

struct Execution<'a> {
    start: &'a Start,
    plan: &'a Plan,
    /// The payloads of those two.
    definition: Vec<Payload>,
    binder: &'a Binder,
    hosted: Hosted<'a>,
}

enum End {
    Finished(Outcome),
    HandedOver(Vec<Payload>, Handover),
}

pub async fn run(ctx: &Context, input: Vec<Payload>) -> WorkflowResult<RawValue> {
    let worker = ctx.state(|it| it.worker.clone());
    let has_begun = ctx.is_replaying() || payload::find::<Continuation>(&input).is_some();
    let (start, plan) = match read_definition(&input, worker.store.as_deref()) {
        Ok(definition) => definition,
        Err(problem) if has_begun => return give_way(ctx, problem).await,
        Err(problem) => {
            let problem = format!("the worker {} cannot take the run: {problem}", worker.name);
            let scheduler = Scheduler::new(ctx, false);
            let ending = refusal(Problem::Message(problem));
            return scheduler.drive(conclude(&scheduler, ending, None)).await;
        }
    };
    let mask = Mask::of_environment(&worker.variables);
    mask.add_program(&plan.program, &plan.sources, &worker.variables);
    let binder = Binder { mask, variables: worker.variables };
    let scheduler = Scheduler::new(ctx, start.store.is_some());
    let is_defining = |it: &&Payload| payload::is::<Start>(it) || payload::is::<Plan>(it);
    let execution = Execution {
        start: &start,
        plan: &plan,
        definition: input.iter().filter(is_defining).cloned().collect(),
        binder: &binder,
        hosted: Hosted::new(&scheduler, &plan.program, &binder, &start.launch),
    };
    scheduler.drive(execution.run(&input)).await
}

/// Fails this workflow task and not the run, so that Temporal offers it again, perhaps to another worker.
pub async fn give_way<T>(ctx: &Context, problem: String) -> T {
    let (name, warn) = ctx.state(|it| (it.worker.name.clone(), it.worker.warn));
    warn(&format!("cannot go on with the run {}: {problem}", ctx.workflow_id()));
    ctx.force_task_fail(format!("the worker {name} cannot go on with the run: {problem}"));
    pending().await
}

fn read_definition(input: &[Payload], store: Option<&str>) -> Result<(Start, Plan), String> {
    let start: Start = payload::unpack(input)?;
    match (start.store.as_deref(), store) {
        (Some(_), None) => return Err("the run has a `--store`, and the worker has none".into()),
        (Some(wanted), Some(own)) if wanted != own => {
            return Err("its `--store` is not the same folder as the run's".into());
        }
        (None, Some(_)) => return Err("the worker has a `--store`, and the run has none".into()),
        _ => {}
    }
    let plan = Plan::from_json(&payload::json_of::<Plan>(input)?);
    Ok((start, plan.map_err(|problem| format!("cannot use its plan: {problem}"))?))
}

impl Execution<'_> {
    async fn run(&self, input: &[Payload]) -> WorkflowResult<RawValue> {
        let scheduler = self.hosted.scheduler;
        let ctx = &scheduler.ctx;
        let (mut state, continuation) = match self.read_state(input) {
            Ok(read) => read,
            Err(problem) => return give_way(ctx, problem).await,
        };
        let (placement, handover) = match continuation {
            Some(Continuation { placement, handover }) => (placement, Some(handover)),
            None => match self.admit(&state).await {
                Ok(placement) => {
                    state.guidance.extend(self.start.guidance.iter().cloned());
                    (placement, None)
                }
                Err(ending) => {
                    let is_worth_keeping = state.position().is_some() || !ending.was_refused;
                    let kept = payload::find::<Checkpoint>(input).filter(|_| is_worth_keeping);
                    return conclude(scheduler, *ending, kept.cloned()).await;
                }
            },
        };
        let options = match variables::bind(&placement, &self.binder.variables) {
            Ok(variables) => self.start.options(ctx.workflow_id(), variables),
            Err(problem) => return give_way(ctx, problem).await,
        };
        self.hosted.placement.get_or_init(|| placement.clone());
        scheduler.inbox.mask.get_or_init(|| self.binder.mask.clone());
        let events = Broadcast::new(self.binder.mask.clone(), vec![&scheduler.outbox]);
        let host = Host {
            effects: &self.hosted,
            prompter: &*scheduler.inbox,
            store: None,
            events: &events,
        };
        let run = Run::new(self.plan, &options, state, host);
        scheduler.outbox.is_reentering.set(handover.is_some());
        handover.into_iter().for_each(|handover| run.take_over(handover));
        match self.interpret(&run, &events).await {
            End::HandedOver(mut input, handover) => {
                input.push(self.binder.pack(&Continuation { placement, handover }));
                match ctx.continue_as_new(RawValue::new(input), Default::default())? {}
            }
            End::Finished(outcome) => {
                let ending = self.ending(outcome, run.state().totals.clone());
                let checkpoint = (ending.output.is_none())
                    .then(|| self.binder.pack(&Checkpoint::of(&run.state())));
                conclude(scheduler, ending, checkpoint).await
            }
        }
    }

    fn read_state(&self, input: &[Payload]) -> Result<(State, Option<Continuation>), String> {
        let continuation = payload::find::<Continuation>(input).map(|_| self.binder.unpack(input));
        Ok((self.binder.unpack::<Checkpoint>(input)?.into_state()?, continuation.transpose()?))
    }

    /// Has workers look for all that would stop the run.
    async fn admit(&self, state: &State) -> Result<Placement, Box<Ending>> {
        let refuse = |problem: Problem| Err(refusal(problem.masked(&self.binder.mask)).into());
        let unrepeatable = restart::refusals(&self.plan.program, state);
        if !unrepeatable.is_empty() {
            return refuse(Problem::of(unrepeatable));
        }
        // A resumed run may be done with a tool that has changed.
        let is_needed = self.plan.program.lock.is_some() && state.position().is_none();
        let task = Task::Admit { inputs: state.inputs().filter(|_| is_needed).cloned() };
        match select(pin!(self.ask_workers(task)), pin!(self.stopped())).await {
            Either::Left((admitted, _)) => admitted.or_else(refuse),
            Either::Right(_) => {
                let problem = Some(Problem::Message("the run was stopped before it began".into()));
                Err(Ending { status: Status::Stopped, problem, ..Ending::default() }.into())
            }
        }
    }

    async fn ask_workers(&self, admit: Task) -> Result<Placement, Problem> {
        let admission = self.hosted.call(admit, attempts::for_admission(), None, |_| None).await;
        let failed = |why| Problem::Message(format!("the checks before the run failed: {why}"));
        let (placement, peers) = match admission.map_err(failed)? {
            Admission::Admitted { placement, peers } => (placement, peers),
            Admission::Refused(problem) => return Err(problem),
        };
        let confirm = |queue| {
            let task = Task::Confirm { directory: placement.directory.clone() };
            self.hosted.call::<Confirmation>(task, attempts::for_peer(queue), None, |_| None)
        };
        // So few futures are polled in order. A worker that does not answer takes no steps either.
        let answers = join_all(peers.into_iter().map(confirm)).await;
        answers.into_iter().find_map(|it| it.ok()?.refusal).map_or(Ok(placement), Err)
    }

    /// Steps are cancelled first, so that the state has those that finish meanwhile.
    async fn stopped(&self) {
        wait_until(|| self.hosted.is_stopping()).await;
        let mut is_first = true;
        wait_until(|| {
            // Another poll follows, in which the steps see the cancellation.
            if std::mem::take(&mut is_first) {
                self.hosted.scheduler.has_changed.set(true);
            }
            self.hosted.is_at_rest()
        })
        .await;
    }

    async fn interpret(&self, run: &Run<'_>, events: &dyn EventSink) -> End {
        let (hosted, scheduler) = (&self.hosted, self.hosted.scheduler);
        let mut execution = Box::pin(run.execute(self.stopped()));
        // It runs while new steps wait for a handover.
        let mut timer: Option<Fuse<LocalBoxFuture<()>>> = None;
        let end = poll_fn(|context| {
            if timer.as_mut().is_some_and(|it| it.poll_unpin(context).is_ready()) {
                self.give_up_handover(events);
            }
            timer.take_if(|_| !hosted.is_draining.get());
            hosted.late_reports().into_iter().for_each(|(step, it)| run.report_late(&step, it));
            if scheduler.has_settled() {
                run.renew_closed_steps();
            }
            if let Poll::Ready(outcome) = execution.as_mut().poll(context) {
                return Poll::Ready(Either::Left(outcome));
            }
            if scheduler.outbox.is_reentering.take() {
                scheduler.has_changed.set(true);
            }
            scheduler.inbox.guidance.take().iter().for_each(|text| run.add_guidance(text, "guide"));
            if !hosted.is_draining.get() || hosted.is_stopping() || scheduler.has_changed.get() {
                return Poll::Pending;
            }
            if hosted.is_at_rest() {
                return self.next_input(run).map_or(Poll::Pending, |it| Either::Right(it).into());
            }
            timer.get_or_insert_with(|| {
                scheduler.has_changed.set(true);
                scheduler.sleep(scheduler.history.wait_for_handover()).fuse()
            });
            Poll::Pending
        });
        match end.await {
            Either::Left(outcome) => End::Finished(outcome),
            Either::Right(input) => End::HandedOver(input, run.hand_over(execution)),
        }
    }

    /// Lets new steps start again, unless the history has no room for them.
    fn give_up_handover(&self, events: &dyn EventSink) {
        let (hosted, scheduler) = (&self.hosted, self.hosted.scheduler);
        if !scheduler.history.is_long() {
            scheduler.history.put_off();
            return hosted.is_draining.set(false);
        }
        let steps = hosted.steps_in_progress();
        let Some(step) = steps.first().cloned() else { return };
        let message = format!(
            "the run's history is full, so no step starts until `{}` has ended{}",
            step.address(),
            if steps.len() > 1 { ", and the others that are in progress" } else { "" }
        );
        let kind = event::Warning { message }.into();
        events.emit(Event { time: scheduler.now(), step, kind });
    }

    /// What the next execution starts with, if the run can be handed over in this workflow task.
    fn next_input(&self, run: &Run) -> Option<Vec<Payload>> {
        let (hosted, scheduler) = (&self.hosted, self.hosted.scheduler);
        if run.can_hand_over() {
            let mut input = self.definition.clone();
            input.push(self.binder.pack(&Checkpoint::of(&run.state())));
            match payload::check_size("its state", &input, scheduler.has_store) {
                Ok(()) => {
                    return (scheduler.has_reported() && scheduler.claim_bytes(&input))
                        .then_some(input);
                }
                Err(obstacle) => _ = scheduler.history.obstacle.replace(Some(obstacle)),
            }
        }
        hosted.is_draining.set(false);
        scheduler.has_changed.set(true);
        None
    }

    fn ending(&self, outcome: Outcome, totals: Totals) -> Ending {
        let mask = &self.binder.mask;
        let (output, failure) = match outcome {
            Outcome::Completed(result) => {
                let failure = result.failure(self.plan.program.root());
                let mut output = Data::from(result.output);
                output.replace_texts(&|text| mask.secrets().mask(text));
                (Some(output.to_json(Some(2))), failure)
            }
            Outcome::Failed(failure) => (None, Some(failure)),
            Outcome::Suspended(_) => unreachable!("this host defers nothing, and its gates wait"),
        };
        let status = match (&failure, &output) {
            (None, _) => Status::Completed,
            (Some(_), None) if self.hosted.is_stopping() => Status::Stopped,
            (Some(_), _) => Status::Failed,
        };
        let problem = failure.map(|it| Problem::of([it.into_diagnostic()]).masked(mask));
        // The rest of the totals may name a secret.
        let mut shown = Totals::default();
        shown.spent = totals.spent;
        shown.unpriced = totals.unpriced.iter().map(|it| mask.secrets().redact(it)).collect();
        Ending { status, output, problem, totals: shown, ..Ending::default() }
    }
}

fn refusal(problem: Problem) -> Ending {
    let (status, problem) = (Status::Failed, Some(problem));
    Ending { status, problem, was_refused: true, ..Ending::default() }
}

/// Reports the end, and closes the workflow in the same way.
async fn conclude(
    scheduler: &Scheduler,
    mut ending: Ending,
    checkpoint: Option<Payload>,
) -> WorkflowResult<RawValue> {
    let fits = |what, payload| payload::check_size(what, [payload], scheduler.has_store);
    let packed = payload::pack(&ending);
    if let Err(problem) = fits("the run's result", &packed) {
        (ending.status, ending.output) = (Status::Failed, None);
        ending.problem = Some(Problem::Message(problem));
    }
    wait_until(|| scheduler.has_settled() && scheduler.has_reported()).await;
    if let Some(checkpoint) = checkpoint.as_ref().filter(|it| fits("its state", it).is_ok()) {
        ending.is_resumable = true;
        scheduler.outbox.push(checkpoint.clone());
    }
    scheduler.outbox.push(payload::pack(&ending));
    let result = Vec::from_iter(ending.output.map(|json| payload::of_json("result", json.into())));
    wait_until(|| scheduler.has_reported() && scheduler.claim_bytes(&result)).await;
    match ending.problem {
        None => Ok(RawValue::new(result)),
        Some(_) if ending.status == Status::Stopped => Err(WorkflowTermination::cancelled()),
        Some(problem) => {
            let message = truncate(&problem.message(), 1000).into_owned();
            Err(ApplicationFailure::non_retryable(message).into())
        }
    }
}
