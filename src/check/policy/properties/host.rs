//! Runs a sample with scripted results, and keeps what happened.

use std::cell::RefCell;
use std::future::{pending, ready};
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::json;

use crate::data::Data;
use crate::event::{AnswerOrigin, Event, EventKind, QuestionKind, Timestamp};
use crate::ir::error_kind::INVALID_OUTPUT;
use crate::ir::policy::Place;
use crate::plan::Plan;
use crate::prompt::Picked;
use crate::run::effect::{
    EffectError, EffectErrorKind, EffectId, ModelResponse, Request, Response,
};
use crate::run::{
    Answer, Cause, Effects, EventSink, Host, Options, Outcome, Prompt, Prompter, Raise, Reporter,
    Run, State,
};
use crate::template::Engine;

pub const SECRET: &str = "SECRET";

#[derive(Debug, PartialEq)]
pub enum Happened {
    Started(String),
    /// With whether it was `ok` or `go`.
    Finished(String, bool),
    Failed(String),
    /// A model step got the secret.
    Saw(String),
}

#[derive(Debug, Default)]
pub struct Trace {
    pub flag: bool,
    pub happened: Vec<Happened>,
    /// The root's steps that routes led to.
    pub route: Vec<String>,
    pub was_stopped_by_guard: bool,
    /// Each choice that was made, and how many there were to make.
    pub choices: Vec<(usize, usize)>,
    last_was_good: std::collections::HashMap<String, bool>,
}

struct ScriptedHost<'a> {
    plan: &'a Plan,
    /// Gives the next choice, from how many have been made and how many there are.
    script: RefCell<&'a mut dyn FnMut(usize, usize) -> usize>,
    /// Once the run has left this route or come to its end, nothing more is chosen.
    wanted: Option<&'a [String]>,
    trace: RefCell<Trace>,
}

thread_local! {
    /// Compiling templates would take most of each run's time.
    static ENGINE: Rc<Engine> = Rc::new(Engine::new(Default::default()));
}

pub fn run(
    plan: &Plan,
    wanted: Option<&[String]>,
    script: &mut dyn FnMut(usize, usize) -> usize,
) -> Trace {
    let scripted =
        ScriptedHost { plan, script: RefCell::new(script), wanted, trace: RefCell::default() };
    let flag = scripted.choose(2) == 1;
    let has_items = plan.program.steps().any(|(_, step)| step.inline_in.is_some());
    let items = &[1, 2][if has_items { scripted.choose(3) } else { 0 }..];
    let inputs = Data::from(json!({"flag": flag, "text": SECRET, "items": items}));
    let host = Host { effects: &scripted, prompter: &scripted, store: None, events: &scripted };
    let (options, state) = (Options::default(), State::new(inputs.as_map().unwrap().clone(), 0));
    let outcome = Run::new(plan, &options, state, host)
        .with_engine(ENGINE.with(Rc::clone))
        .execute(pending())
        .now_or_never()
        .unwrap();
    let mut trace = Trace { flag, ..scripted.trace.take() };
    trace.was_stopped_by_guard |=
        matches!(outcome, Outcome::Failed(failure) if failure.cause == Cause::Policy);
    trace
}

impl ScriptedHost<'_> {
    fn is_on_route(&self) -> bool {
        self.wanted.is_none_or(|wanted| wanted.starts_with(&self.trace.borrow().route))
    }

    fn choose(&self, count: usize) -> usize {
        if !self.is_on_route() {
            return 0;
        }
        let choices = &mut self.trace.borrow_mut().choices;
        let choice = (self.script.borrow_mut())(choices.len(), count);
        choices.push((choice, count));
        choice
    }

    fn name(&self, step: &crate::event::StepRef) -> Option<String> {
        let (workflow, step) = step.id?;
        Some(self.plan.program[Place { workflow, step }].name.value.clone())
    }
}

impl Effects for ScriptedHost<'_> {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        _: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        let Request::Model(request) = request else {
            return ready(Ok(Response::Workflow(None))).boxed_local();
        };
        let (name, choice) = (self.name(&id.step).unwrap(), self.choose(3));
        let trace = &mut *self.trace.borrow_mut();
        trace.happened.extend(request.prompt.contains(SECRET).then(|| Happened::Saw(name.clone())));
        trace.last_was_good.insert(name, choice == 0);
        // The model gives away all that it can.
        let answer = json!({"ok": choice == 0, "text": request.prompt}).into();
        let response = match choice {
            2 => Err(EffectError {
                raise: Some(Box::new(Raise::of(INVALID_OUTPUT, []))),
                ..EffectError::new(EffectErrorKind::BadOutput, request.prompt.clone())
            }),
            _ => Ok(Response::Model(ModelResponse {
                answer,
                model: String::new(),
                session: None,
                conversation: None,
            })),
        };
        ready(response).boxed_local()
    }

    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn sleep_until(&self, _: Timestamp) -> LocalBoxFuture<'_, ()> {
        ready(()).boxed_local()
    }
}

impl Prompter for ScriptedHost<'_> {
    fn ask<'a>(&'a self, id: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        let answer = if prompt.kind == QuestionKind::IterationLimit {
            // A witness of `after` may be longer than the limit, which a person can raise.
            let goes_on = self.wanted.is_some() && self.is_on_route() && id.step.path.is_empty();
            Answer::line(if goes_on { "1" } else { "0" }, AnswerOrigin::Terminal)
        } else {
            let index = self.choose(2);
            self.trace.borrow_mut().last_was_good.insert(self.name(&id.step).unwrap(), index == 0);
            Answer { picked: Picked { index, text: None }, origin: AnswerOrigin::Terminal }
        };
        ready(Some(answer)).boxed_local()
    }
}

impl EventSink for ScriptedHost<'_> {
    fn emit(&self, event: Event) {
        let (Some(name), trace) = (self.name(&event.step), &mut *self.trace.borrow_mut()) else {
            return;
        };
        match event.kind {
            EventKind::StepStarted(_) => trace.happened.push(Happened::Started(name)),
            EventKind::StepFailed(failed) => {
                // A sibling may meet a limit at the same moment, and be given as the run's cause.
                trace.was_stopped_by_guard |= failed.error_type == "PolicyError";
                trace.happened.push(Happened::Failed(name))
            }
            EventKind::StepCompleted(_) => {
                let was_good = trace.last_was_good.get(&name) == Some(&true);
                trace.happened.push(Happened::Finished(name, was_good));
            }
            EventKind::WorkflowStarted(_) if trace.route.is_empty() => {
                trace.route.push("r0".to_owned())
            }
            EventKind::StepRouted(routed) if event.step.path.is_empty() => {
                trace.route.push(routed.to)
            }
            _ => {}
        }
    }
}
