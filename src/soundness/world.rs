//! Runs a sample with random answers.

use std::cell::RefCell;
use std::future::{pending, ready};
use std::io;
use std::time::Duration;

use fastrand::Rng;
use futures::future::LocalBoxFuture;
use serde_json::{Map, Value, json};

use crate::event::{Event, Observer, Site};
use crate::ir::{Provider, shape};
use crate::mcp;
use crate::plan::Plan;
use crate::provider::{self, Answer, FailureKind, Reply, Request};
use crate::run::{
    Failure, Launch, Menu, Options, Person, Picked, Purpose, Run, State, Surroundings, ToolUse,
    World,
};

#[derive(Default)]
pub struct Outcome {
    /// Every prompt and result that was rendered.
    pub rendered: String,
    pub steps: Vec<String>,
    pub failure: Option<Failure>,
}

struct Chance {
    rng: RefCell<Rng>,
    outcome: RefCell<Outcome>,
}

pub fn run(plan: &Plan, seed: u64) -> Outcome {
    let chance = Chance { rng: RefCell::new(Rng::with_seed(seed)), outcome: RefCell::default() };
    let inputs = chance.object([("deep", json!([true, false])), ("mode", json!(["x", "y", "w"]))]);
    let around =
        Surroundings { world: &chance, person: &chance, observers: &[&chance], checkpoints: None };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let ending = runtime.block_on(
        Run::new(plan, &Options::default(), State::new(inputs), around).execute(pending()),
    );
    let mut outcome = chance.outcome.take();
    match ending {
        Ok(ending) => outcome.rendered += &Value::from(ending.output).to_string(),
        Err(failure) => outcome.failure = Some(failure),
    }
    outcome
}

impl Chance {
    fn object<const N: usize>(&self, choices: [(&str, Value); N]) -> Map<String, Value> {
        let choose =
            |all: &Value| self.rng.borrow_mut().choice(all.as_array().unwrap()).unwrap().clone();
        choices.iter().map(|(name, all)| (name.to_string(), choose(all))).collect()
    }
}

impl World for Chance {
    fn model<'a>(
        &'a self,
        site: &'a Site,
        _: Purpose,
        _: Provider,
        request: &'a Request,
    ) -> LocalBoxFuture<'a, Result<Reply, provider::Failure>> {
        self.outcome.borrow_mut().rendered += request.prompt;
        let answer = self.object([
            ("ok", json!([true, false])),
            ("n", json!([null, 0, 5, 9])),
            ("kind", json!(["a", "b", "c"])),
            ("info", json!([{}, {"note": "n"}])),
        ]);
        Box::pin(ready(if site.group.is_some() && self.rng.borrow_mut().u8(..5) == 0 {
            Err(provider::Failure {
                kind: FailureKind::Fatal,
                message: "refused".to_owned(),
                help: None,
            })
        } else {
            Ok(Reply { answer: Answer::Object(answer), model: String::new(), session: None })
        }))
    }

    fn script<'a>(
        &'a self,
        _: &'a Site,
        _: &'a Launch,
    ) -> LocalBoxFuture<'a, io::Result<shape::ScriptOutput>> {
        unreachable!("samples have no scripts")
    }

    fn tool<'a>(
        &'a self,
        _: &'a Site,
        _: ToolUse<'a>,
    ) -> LocalBoxFuture<'a, Result<shape::ToolOutput, mcp::Error>> {
        unreachable!("samples have no tools")
    }

    fn wait(&self, _: &Site, duration: Duration) -> LocalBoxFuture<'_, Duration> {
        Box::pin(ready(duration))
    }
}

impl Person for Chance {
    fn choose<'a>(&'a self, _: &'a Site, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>> {
        self.outcome.borrow_mut().rendered += &menu.prompt;
        Box::pin(ready(Some(Picked {
            index: self.rng.borrow_mut().usize(..menu.choices.len()),
            text: Some("because".to_owned()),
        })))
    }
}

impl Observer for Chance {
    fn see(&self, site: &Site, event: &Event) {
        let mut outcome = self.outcome.borrow_mut();
        match event {
            Event::Finished { .. } => outcome.steps.push(site.label()),
            Event::Record("subworkflow_completed", data) => {
                outcome.rendered += &data["output"].to_string()
            }
            _ => {}
        }
    }
}
