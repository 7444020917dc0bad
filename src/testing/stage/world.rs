//! Scripted models, programs, tools, sub-workflows and time.

use std::io;
use std::path::Path;
use std::time::Duration;

use futures::future::{FutureExt, LocalBoxFuture, ready};
use serde_json::{Map, Value, json};

use super::Stage;
use crate::event::Site;
use crate::ir::{self, Fields, Model, Provider, StepKind, shape};
use crate::mcp;
use crate::provider::{Answer, Failure, Reply, Request};
use crate::run::{Launch, Purpose, Skills, ToolUse, World};
use crate::template::python;
use crate::testing::sample;
use crate::testing::script::Play;

impl World for Stage<'_> {
    fn model<'a>(
        &'a self,
        site: &'a Site,
        purpose: Purpose,
        provider: Provider,
        request: &'a Request,
    ) -> LocalBoxFuture<'a, Result<Reply, Failure>> {
        if purpose == Purpose::Answer {
            let parts = request.system_prompt.into_iter().chain([request.prompt]);
            self.note_sent(site, Vec::from_iter(parts).join("\n"));
        }
        if let Some(live) = self.real(site) {
            return live.model(site, purpose, provider, request);
        }
        let answer = match (purpose, self.play(site), request.output) {
            (Purpose::Validator, ..) => Ok(object(json!({"passed": true, "issues": []}))),
            (Purpose::Dialog, ..) => Ok(object(json!({"trigger": false}))),
            (_, Play::Fail(message), _) => Err(Failure::fatal(message)),
            (_, Play::Reply(text), _) => Ok(Answer::Text(text.clone())),
            (_, Play::Output(fields), _) => Ok(Answer::Object(fields.clone())),
            (.., Some(fields)) => made_from(fields, site).map(object).map_err(Failure::fatal),
            (.., None) => Ok(Answer::Text(format!("sample reply of {}", site.name()))),
        };
        let model = request.model.unwrap_or_default().to_owned();
        ready(answer.map(|answer| Reply { answer, model, session: None })).boxed_local()
    }

    fn script<'a>(
        &'a self,
        site: &'a Site,
        launch: &'a Launch,
    ) -> LocalBoxFuture<'a, io::Result<shape::ScriptOutput>> {
        let words = [&launch.command].into_iter().chain(&launch.args).chain(&launch.stdin);
        self.note_sent(site, Vec::from_iter(words.map(String::as_str)).join(" "));
        if let Some(live) = self.real(site) {
            return live.script(site, launch);
        }
        let (stdout, stderr, exit_code) = match self.play(site) {
            Play::Fail(message) => (Err(message.clone()), String::new(), 0),
            Play::Exit { stdout, stderr, code } => {
                (stdout.clone().map_or_else(|| usual_stdout(site), Ok), stderr.clone(), *code)
            }
            _ => (usual_stdout(site), String::new(), 0),
        };
        let output = stdout.map(|stdout| shape::ScriptOutput { stdout, stderr, exit_code });
        ready(output.map_err(io::Error::other)).boxed_local()
    }

    fn tool<'a>(
        &'a self,
        site: &'a Site,
        tool: ToolUse<'a>,
    ) -> LocalBoxFuture<'a, Result<shape::ToolOutput, mcp::Error>> {
        self.note_sent(site, lines(&tool.arguments));
        if let Some(live) = self.real(site) {
            return live.tool(site, tool);
        }
        let (text, structured, is_error) = match self.play(site) {
            Play::Fail(message) => {
                let (span, notes, help, timed_out, stops_run) = Default::default();
                let error = mcp::Error {
                    message: message.clone(),
                    span,
                    notes,
                    help,
                    timed_out,
                    stops_run,
                };
                return ready(Err(error)).boxed_local();
            }
            Play::Tool { text, structured, is_error } => {
                (text.clone(), structured.clone(), *is_error)
            }
            _ => (None, None, false),
        };
        let schema = match &site.step().kind {
            StepKind::Tool(call) if !is_error => sample::tool_schema(self.program, call),
            _ => None,
        };
        let structured = structured.or_else(|| Some(sample::value(schema?, tool.tool)));
        let text = (text.or_else(|| structured.as_ref().map(Value::to_string)))
            .unwrap_or_else(|| format!("sample result of {}", site.name()));
        let block = Map::from_iter([("type".into(), "text".into()), ("text".into(), text.into())]);
        let structured = structured.unwrap_or_default();
        ready(Ok(shape::ToolOutput { is_error, content: vec![block], structured })).boxed_local()
    }

    fn wait(&self, site: &Site, duration: Duration) -> LocalBoxFuture<'_, Duration> {
        self.real(site)
            .map_or_else(|| ready(duration).boxed_local(), |live| live.wait(site, duration))
    }

    fn stand_in(&self, site: &Site, inputs: &Map<String, Value>) -> Option<Result<Value, String>> {
        self.note_sent(site, lines(inputs));
        match self.play(site) {
            Play::Output(result) => Some(Ok(result.clone().into())),
            Play::Fail(message) => Some(Err(message.clone())),
            _ => None,
        }
    }

    fn skills(&self, model: &Model, folder: &Path) -> Result<Skills, String> {
        self.live.map_or_else(|| Ok(Skills::default()), |live| live.skills(model, folder))
    }
}

fn lines(values: &Map<String, Value>) -> String {
    values.iter().map(|(name, value)| format!("{name}: {}\n", python::to_text(value))).collect()
}

fn object(value: Value) -> Answer {
    Answer::Object(value.as_object().cloned().unwrap_or_default())
}

fn made_from(fields: &Fields, site: &Site) -> Result<Value, String> {
    let value = sample::value(&ir::json_schema(fields), site.name());
    ir::check_output(fields, &value).map(|()| value).map_err(|problem| {
        format!(
            "the test must script `{}`, as no value could be made for it: {problem}",
            site.name()
        )
    })
}

/// Nothing, or the JSON that the script declares.
fn usual_stdout(site: &Site) -> Result<String, String> {
    let StepKind::Script(script) = &site.step().kind else { return Ok(String::new()) };
    let Some(mut fields) = script.output.clone() else { return Ok(String::new()) };
    fields.retain(|(name, _)| !matches!(name.as_str(), "stdout" | "stderr" | "exit_code"));
    made_from(&fields, site).map(|value| format!("{value}\n"))
}
