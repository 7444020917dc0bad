//! The main loop, for the root workflow and for each call of another.

mod call;
mod group;
mod iterations;
mod retry;
mod window;

use std::mem::take;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};

use super::bindings::{shown_keys, wrapped};
use super::context::{Run, StepRun, WorkflowRun};
use super::error::Raise;
use super::failure::{Cause, Failure, Halt};
use super::host::{Prompt, Trigger, until};
use super::route::{self, Transition, WorkflowResult};
use super::state::Work;
use super::{inputs, step, trim};
use crate::data::Data;
use crate::event::{self, ErrorInfo};
use crate::ir::scope::Scope;
use crate::ir::{
    ContextMode, DataPath, PathRoot, RestartMode, StepId, StepKind, Target, WorkflowId,
};
use retry::Ending;

pub enum Outcome {
    Completed(WorkflowResult),
    Failed(Failure),
    /// All that could be done without these answers is done and saved.
    Suspended(Vec<Prompt>),
}

enum Next {
    Step(StepId),
    End(Transition),
}

impl Run<'_> {
    /// Runs until the workflow ends, fails or waits for a person, or `stop` is ready.
    pub async fn execute(&self, stop: impl Future<Output = ()>) -> Outcome {
        let root = WorkflowRun::new(self, WorkflowId::ROOT, None);
        let mut work = pin!(async {
            let outcome = run_workflow(&root, stop).await;
            let position = root.step_ref(root.position());
            match outcome {
                Ok(result) => Outcome::Completed(result),
                Err(Halt::Failed(failure)) => {
                    self.save(&position, Trigger::Failure(&failure)).await;
                    Outcome::Failed(failure)
                }
                Err(Halt::Suspended) => {
                    self.save(&position, Trigger::Suspension).await;
                    Outcome::Suspended(self.unanswered.take())
                }
            }
        });
        std::future::poll_fn(|context| {
            let progress = work.as_mut().poll(context);
            self.host.events.flush();
            progress
        })
        .await
    }

    /// Adds text to every prompt from now on. `source` says where it came from.
    pub fn add_guidance(&self, text: &str, source: &str) {
        // Only a whole checkpoint holds the guidance.
        self.edit(&Vec::new(), |_| ());
        self.state.borrow_mut().guidance.push(text.to_owned());
        let name = self.state().position().unwrap_or_default().to_owned();
        let applied = event::GuidanceApplied { text: text.to_owned(), source: source.to_owned() };
        self.emit(&event::StepRef { name, ..Default::default() }, applied);
    }
}

/// Runs to the end, unless the time runs out or `stop` is ready first.
async fn run_workflow(
    this: &WorkflowRun<'_>,
    stop: impl Future<Output = ()>,
) -> Result<WorkflowResult, Halt> {
    this.edit(|frame| inputs::fill(&mut frame.inputs, this.workflow, &this.run.options.variables));
    this.frame()
        .history
        .iter()
        .filter_map(|name| this.find(name))
        .for_each(|id| this.count_round(id));
    this.report_start();
    let _open = this.track();
    let (limit, effects) = (this.workflow.limits.timeout_seconds, this.run.host.effects);
    let deadline = limit.map(|limit| this.started + Duration::from_secs(*limit));
    let outcome = match select(pin!(stop), pin!(until(effects, deadline, run_steps(this)))).await {
        Either::Left(_) => Err(interrupted(this).into()),
        Either::Right((outcome, _)) => outcome.unwrap_or_else(|| Err(out_of_time(this).into())),
    };
    this.report_end(&outcome);
    outcome
}

async fn run_steps(this: &WorkflowRun<'_>) -> Result<WorkflowResult, Halt> {
    loop {
        this.check_budgets()?;
        match next(this).map_err(Failure::of_workflow)? {
            Next::Step(id) => run_step(this, id).await?,
            Next::End(last) => {
                let result = route::result(this.env(), &this.frame(), last);
                return Ok(result.map_err(Failure::of_workflow)?);
            }
        }
        this.run.host.effects.yield_now().await;
    }
}

/// A resumed run routes again from the last finished step, so that it meets what an edit has put there.
fn next(this: &WorkflowRun) -> Result<Next, Failure> {
    let frame = this.frame();
    let Some(last) = frame.history.last() else { return Ok(Next::Step(*this.workflow.entry)) };
    let from = this.find(last).ok_or_else(|| {
        let message =
            format!("the checkpoint stands after `{last}`, and there is no such step now");
        Failure::new(Cause::StaleCheckpoint, this.workflow.name.span, message)
            .help("give the step its old name, or start again with `conductor run`")
    })?;
    let transition = route::route(this.env(), &frame, from);
    let begun = frame.current.as_ref().and_then(|name| this.find(name));
    let may_differ = || {
        this.workflow.context.max_tokens.is_some()
            || transition.as_ref().is_ok_and(|it| it.as_ref().is_some_and(|it| it.used_chance))
    };
    if let Some(begun) = begun.filter(|_| frame.is_unseeded && may_differ()) {
        return Ok(Next::Step(begun));
    }
    let Some(transition) = transition? else { return Ok(Next::Step(from)) };
    if begun.map(Target::Step) != Some(transition.to) {
        this.report_route(&transition);
    }
    Ok(match transition.to {
        Target::Step(id) => Next::Step(id),
        Target::End => Next::End(transition),
    })
}

async fn run_step(parent: &WorkflowRun<'_>, id: StepId) -> Result<(), Halt> {
    begin(parent, id);
    iterations::require(&StepRun::new(parent, id)).await?;
    let trimmed = Some(parent.frame())
        .filter(|it| it.untrimmed.is_none())
        .and_then(|it| trim::fit(parent.env(), &it));
    if let Some(trimmed) = trimmed {
        parent.edit(|frame| frame.untrimmed = Some(std::mem::replace(&mut frame.results, trimmed)));
    }
    let mut this = StepRun::new(parent, id);
    let ending = retry::execute(&mut this).await?;
    let has_failed = matches!(ending, Ending::Handled(_));
    let result = match ending {
        Ending::Output(output) if this.step.kind.is_group() => output,
        Ending::Output(output) => wrapped(output),
        Ending::Handled(failure) => failure.result(this.step),
    };
    parent.edit(|frame| {
        frame.store(&this.step.name, result, this.retry);
        frame.iterations += this.iterations.get();
    });
    parent.count_round(id);
    // A call or a group that has failed could not be worked out again from the last checkpoint.
    match has_failed {
        true => save_progress(&this).await,
        false => save_result(&this).await,
    }
    Ok(())
}

/// Makes `id` the current step. The work of another that was begun is kept for when the run gets there.
fn begin(parent: &WorkflowRun, id: StepId) {
    let name = &parent.workflow[id].name.value;
    parent.edit(|frame| {
        if frame.current.as_ref() == Some(name) {
            return;
        }
        frame.retries.clear();
        let begun = frame.current.replace(name.clone()).map(|begun| (begun, take(&mut frame.work)));
        let own = frame.displaced.take_if(|(displaced, _)| displaced == name);
        if let Some(begun) = begun.filter(|(_, work)| !matches!(work, Work::Fresh)) {
            frame.displaced = Some(begun);
        }
        match own {
            Some((_, work)) => frame.work = work,
            // A step that runs again may change what the displaced work was made from.
            None if parent.round_of(id) > 1 => frame.displaced = None,
            None => {}
        }
    });
}

/// Executes a step, a member or an item once, and gives its output.
async fn perform(this: &StepRun<'_>) -> Result<Data, Halt> {
    this.report_start();
    let _open = this.track();
    let outcome = dispatch(this).await.map_err(|halt| {
        halt.map_failure(|failure| match this.step.kind {
            StepKind::Terminate(_) => failure.of_workflow(),
            _ => failure.through(&this.step.name),
        })
    });
    this.guard_end(&outcome);
    match &outcome {
        Ok(output) => this.report_completion(output),
        Err(Halt::Failed(failure)) => {
            this.withdraw_questions();
            this.report_failure(failure);
        }
        Err(Halt::Suspended) => this.emit(event::StepSuspended {}),
    }
    outcome
}

// The futures are boxed, so that a small step does not have to move the largest.
async fn dispatch(this: &StepRun<'_>) -> Result<Data, Halt> {
    this.guard_start()?;
    require_listed_inputs(this).map_err(|failure| match this.step.kind {
        StepKind::Script(_) => failure.leaving(step::script::unstarted_output()),
        _ => failure,
    })?;
    if is_unrepeatable(this) {
        mark_started(this);
        this.save(Trigger::Unrepeatable).await;
    } else if has_effects(&this.step.kind) {
        this.save(Trigger::Start).await;
    }
    match &this.step.kind {
        StepKind::Model(model) => Box::pin(step::model::run(this, model)).await,
        StepKind::Script(script) => Box::pin(step::script::run(this, script)).await,
        StepKind::Set(set) => Ok(step::set::run(this, set)?),
        StepKind::Wait(wait) => Box::pin(step::wait::run(this, wait)).await,
        StepKind::Gate(gate) => Box::pin(step::gate::run(this, gate)).await,
        StepKind::Questions(questions) => Box::pin(step::questions::run(this, questions)).await,
        StepKind::Tool(call) => Box::pin(step::tool::run(this, call)).await,
        StepKind::Terminate(terminate) => Ok(step::terminate::run(this, terminate)?),
        StepKind::Call(call) => Box::pin(call::run(this, call)).await,
        StepKind::Parallel(group) => Box::pin(group::parallel(this, group)).await,
        StepKind::ForEach(group) => Box::pin(group::for_each(this, group)).await,
    }
}

/// Saves a checkpoint, unless the result could be worked out again from the last one.
async fn save_result(this: &StepRun<'_>) {
    if is_unrepeatable(this) || has_effects(&this.step.kind) {
        save_progress(this).await;
    }
}

async fn save_progress(this: &StepRun<'_>) {
    this.save(if is_unrepeatable(this) { Trigger::Unrepeatable } else { Trigger::Progress }).await;
}

fn is_unrepeatable(this: &StepRun) -> bool {
    *this.step.execution.restart == RestartMode::Fail
}

/// Makes the state show that the step has begun, for [`super::restart`] to find.
fn mark_started(this: &StepRun) {
    this.run().edit(&this.address, |work| {
        if matches!(work, Work::Fresh) {
            *work = Work::Started;
        }
    });
}

fn has_effects(kind: &StepKind) -> bool {
    use StepKind::*;
    match kind {
        Model(_) | Script(_) | Wait(_) | Gate(_) | Questions(_) | Tool(_) => true,
        Set(_) | Terminate(_) | Call(_) | Parallel(_) | ForEach(_) => false,
    }
}

fn require_listed_inputs(this: &StepRun) -> Result<(), Failure> {
    let workflow = this.parent.workflow;
    let is_explicit = workflow.context.mode == ContextMode::Explicit;
    for path in this.step.input.iter().filter(|it| is_explicit && !it.optional).map(|it| &it.path) {
        let found = this.read(Scope::Full, |bindings| {
            let result = match *path.root {
                PathRoot::Step(id) => bindings.results.get(&*workflow[id].name),
                PathRoot::Inputs => None,
            };
            let keys = result.map_or(&path.keys[..], |result| shown_keys(result, &path.keys));
            bindings.follow(&DataPath { keys: keys.to_vec(), ..*path })
        });
        found.map_err(|failure| failure.help("end the entry with `?` if it may be absent"))?;
    }
    Ok(())
}

fn interrupted(this: &WorkflowRun) -> Failure {
    let name = &this.workflow[this.position()].name;
    Failure::new(Cause::Interrupted, name.span, format!("the run was stopped at `{}`", name.value))
        .details(ErrorInfo { stopped_by_user: Some(true), ..ErrorInfo::default() })
}

fn out_of_time(this: &WorkflowRun) -> Failure {
    let name = &this.workflow[this.position()].name;
    let limit = this.workflow.limits.timeout_seconds.unwrap_or_default();
    let message = format!("the workflow was still at `{}` after {} s", name.value, *limit);
    let mut failure = Failure::new(Cause::WorkflowTimeout, name.span, message);
    if this.caller.is_some() {
        failure = failure.raising(Raise::timeout(*limit as f64));
    }
    failure.related(limit.span, "the limit").details(ErrorInfo {
        elapsed_seconds: Some(this.elapsed()),
        timeout_seconds: Some(*limit),
        current_agent: Some(name.value.clone()),
        ..ErrorInfo::default()
    })
}
