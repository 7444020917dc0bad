//! Runs a sample with random answers.

use std::cell::RefCell;
use std::future::{pending, ready};

use fastrand::Rng;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::data::{Data, Map};
use crate::event::{AnswerOrigin, Event, EventKind, QuestionKind, Timestamp};
use crate::ir::{Exit, StepId, WorkflowId};
use crate::plan::Plan;
use crate::prompt::Picked;
use crate::run::effect::{
    EffectError, EffectErrorKind, EffectId, ModelResponse, Request, Response, ScriptResponse,
};
use crate::run::{
    self, Answer, Effects, EventSink, Failure, Host, Options, Prompt, Prompter, Reporter, Run,
    State,
};

/// The `output` of every model step and script. No list is empty, as the checker takes an index to be in range.
pub const SCHEMA: &str = "{ok: {type: boolean}, n: {type: number, nullable: true}, kind: {type: string, enum: [a, b, c]}, \
    size: {type: number}, text: {type: string}, note: {type: string, nullable: true}, tags: {type: array, items: {type: string}}, \
    rows: {type: array, items: {type: object, properties: {id: {type: string}, n: {type: number, nullable: true}}}}, \
    info: {type: object, properties: {note: {type: string, required: false}}}}";

#[derive(Default)]
pub struct Outcome {
    /// Every prompt and result that was rendered.
    pub rendered: String,
    pub steps: Vec<String>,
    /// Each way by which a step was left.
    pub exits: Vec<(WorkflowId, StepId, Exit)>,
    pub failure: Option<Failure>,
}

struct RandomHost {
    rng: RefCell<Rng>,
    outcome: RefCell<Outcome>,
}

pub fn run(plan: &Plan, seed: u64) -> Outcome {
    let random =
        RandomHost { rng: RefCell::new(Rng::with_seed(seed)), outcome: RefCell::default() };
    let inputs = random.object([("deep", json!([true, false])), ("mode", json!(["x", "y", "w"]))]);
    let (host, options) = (
        Host { effects: &random, prompter: &random, store: None, events: &random },
        Options::default(),
    );
    let ended =
        Run::new(plan, &options, State::new(inputs, seed), host).execute(pending()).now_or_never();
    let mut outcome = random.outcome.take();
    match ended {
        Some(run::Outcome::Completed(result)) => {
            outcome.rendered += &Data::from(result.output).to_value().to_string()
        }
        Some(run::Outcome::Failed(failure)) => outcome.failure = Some(failure),
        Some(run::Outcome::Suspended(_)) | None => unreachable!("this host never waits"),
    }
    outcome
}

impl RandomHost {
    fn answer(&self) -> Data {
        let rows = |n: Value| json!([{"id": "x", "n": 2}, {"id": "y", "n": n}]);
        let answer = self.object([
            ("ok", json!([true, false])),
            ("n", json!([null, 2, 5, 9])),
            ("kind", json!(["a", "b", "c"])),
            ("size", json!([2, 9, 1.5])),
            ("text", json!(["two words", "12"])),
            ("note", json!([null, "later"])),
            ("tags", json!([["xy", "zw"], ["one", "two", "six"]])),
            ("rows", json!([rows(json!(3)), rows(Value::Null)])),
            ("info", json!([{}, {"note": "n"}])),
        ]);
        answer.into()
    }

    fn object<const N: usize>(&self, choices: [(&str, Value); N]) -> Map {
        let choose =
            |all: &Value| self.rng.borrow_mut().choice(all.as_array().unwrap()).unwrap().clone();
        choices.iter().map(|(name, all)| (name.to_string(), choose(all).into())).collect()
    }
}

impl Effects for RandomHost {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        _: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        let response = match request {
            Request::Model(request) => {
                self.outcome.borrow_mut().rendered += &request.prompt;
                // A sample marks the steps that have an error route with a system prompt.
                if (id.step.is_in_group() || request.system_prompt.is_some())
                    && self.rng.borrow_mut().u8(..5) == 0
                {
                    return Box::pin(ready(Err(EffectError::new(
                        EffectErrorKind::Provider,
                        "refused",
                    ))));
                }
                Response::Model(ModelResponse {
                    answer: self.answer(),
                    model: String::new(),
                    session: None,
                    conversation: None,
                })
            }
            Request::Script(request) => {
                self.outcome.borrow_mut().rendered += &request.stdin.unwrap_or_default();
                let (stdout, exit_code) =
                    (self.answer().to_value().to_string(), self.rng.borrow_mut().i32(0..3));
                Response::Script(ScriptResponse {
                    stdout: stdout.as_str().into(),
                    stderr: "".into(),
                    exit_code: Some(exit_code),
                    error_file: None,
                })
            }
            Request::Tool(request) => {
                self.outcome.borrow_mut().rendered += &Value::from(request.arguments).to_string();
                let content = json!([[{"type": "text", "text": "found"}]]);
                Response::Tool(
                    self.object([
                        ("is_error", json!([true, false])),
                        ("content", content),
                        ("structured", json!([null])),
                    ])
                    .into(),
                )
            }
            Request::Workflow { .. } => Response::Workflow(None),
            other => unreachable!("samples do not ask for {other:?}"),
        };
        Box::pin(ready(Ok(response)))
    }

    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn sleep_until(&self, _: Timestamp) -> LocalBoxFuture<'_, ()> {
        Box::pin(ready(()))
    }
}

impl Prompter for RandomHost {
    fn ask<'a>(&'a self, _: EffectId, prompt: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        if prompt.kind == QuestionKind::IterationLimit {
            return Box::pin(ready(Some(Answer::line("0", AnswerOrigin::Terminal))));
        }
        self.outcome.borrow_mut().rendered += &prompt.menu.prompt;
        let picked = Picked {
            index: self.rng.borrow_mut().usize(..prompt.menu.choices.len()),
            text: Some("because".to_owned()),
        };
        Box::pin(ready(Some(Answer { picked, origin: AnswerOrigin::Terminal })))
    }
}

impl EventSink for RandomHost {
    fn emit(&self, event: Event) {
        let mut outcome = self.outcome.borrow_mut();
        match event.kind {
            EventKind::StepCompleted(_) => outcome.steps.push(event.step.address()),
            EventKind::StepRouted(routed) => outcome.exits.extend(
                event
                    .step
                    .id
                    .zip(routed.exit)
                    .map(|((workflow, step), exit)| (workflow, step, exit)),
            ),
            EventKind::SubworkflowCompleted(call) => {
                outcome.rendered += &call.output.to_value().to_string()
            }
            _ => {}
        }
    }
}
