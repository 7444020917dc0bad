//! Runs a sample with random answers.

use std::cell::RefCell;
use std::future::{pending, ready};

use fastrand::Rng;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::data::{Data, Map};
use crate::event::{AnswerOrigin, Event, EventKind, QuestionKind, Timestamp};
use crate::plan::Plan;
use crate::prompt::Picked;
use crate::run::effect::{
    EffectError, EffectErrorKind, EffectId, ModelResponse, Request, Response,
};
use crate::run::{
    self, Answer, Effects, EventSink, Failure, Host, Options, Prompt, Prompter, Reporter, Run,
    State,
};

#[derive(Default)]
pub struct Outcome {
    /// Every prompt and result that was rendered.
    pub rendered: String,
    pub steps: Vec<String>,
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
        let request = match request {
            Request::Model(request) => request,
            Request::Workflow { .. } => return Box::pin(ready(Ok(Response::Workflow(None)))),
            other => unreachable!("samples do not ask for {other:?}"),
        };
        self.outcome.borrow_mut().rendered += &request.prompt;
        let answer = self.object([
            ("ok", json!([true, false])),
            ("n", json!([null, 0, 5, 9])),
            ("kind", json!(["a", "b", "c"])),
            ("info", json!([{}, {"note": "n"}])),
        ]);
        Box::pin(ready(match id.step.is_in_group() && self.rng.borrow_mut().u8(..5) == 0 {
            true => Err(EffectError::new(EffectErrorKind::Provider, "refused")),
            false => Ok(Response::Model(ModelResponse {
                answer: answer.into(),
                model: String::new(),
                session: None,
                conversation: None,
            })),
        }))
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
            EventKind::SubworkflowCompleted(call) => {
                outcome.rendered += &call.output.to_value().to_string()
            }
            _ => {}
        }
    }
}
