//! Scripted models, programs, tools, sub-workflows and time.

use futures::future::{FutureExt, LocalBoxFuture, ready};
use serde_json::{Map, Value, json};

use super::MockHost;
use crate::data::{Data, map_of};
use crate::event::{StepRef, Timestamp};
use crate::ir::arguments::Arguments;
use crate::ir::{self, Fields, StepKind, error_kind, shape};
use crate::run::effect::{
    EffectError, EffectErrorKind, EffectId, ModelRequest, ModelResponse, Request, RequestKind,
    Response, ScriptResponse, Skills, ToolRequest,
};
use crate::run::{Effects, Raise, Reporter};
use crate::testing::mocks::MockResult;
use crate::testing::sample;

impl Effects for MockHost<'_> {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        let (step, result) = (&id.step, self.result(&id.step));
        sent_text(&request).into_iter().for_each(|text| self.note_sent(step, text));
        let is_real =
            matches!((result, &request), (MockResult::Real, _) | (_, Request::Skills { .. }));
        if let Some(local) = self.local.filter(|_| is_real) {
            return Box::pin(async move {
                if matches!(result, MockResult::Real) {
                    local.admit(self.step(&id.step))?;
                }
                let _real = self.clock.real_time();
                local.perform(id, request, reporter).await
            });
        }
        if let Request::Tool(request) = &request
            && let Err(error) = self.check_arguments(request)
        {
            return ready(Err(error)).boxed_local();
        }
        let kind = if matches!(request, Request::Model(_)) {
            EffectErrorKind::Provider
        } else {
            EffectErrorKind::Failed
        };
        let response = match (request, result) {
            (Request::Folder { written, base }, _) => Ok(Response::Folder(base.join(written))),
            (Request::Skills { .. }, _) => Ok(Response::Skills(Skills::default())),
            (Request::Model(request), _) => answer(step, *request, result),
            (_, MockResult::Fail(message, _)) => Err(message.clone()),
            (Request::Script(_), _) => self.script(step, result),
            (Request::Tool(request), _) => {
                Ok(Response::Tool(self.tool(step, &request.tool, result).into()))
            }
            (Request::Workflow { .. }, MockResult::Output(output)) => {
                Ok(Response::Workflow(Some(map_of(output.clone()).into())))
            }
            (Request::Workflow { .. }, _) => Ok(Response::Workflow(None)),
        };
        let raise = if let MockResult::Fail(_, raise) = result { raise.clone() } else { None };
        let error =
            |message| EffectError { raise: raise.map(Box::new), ..EffectError::new(kind, message) };
        ready(response.map_err(error)).boxed_local()
    }

    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn sleep_until(&self, deadline: Timestamp) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.clock.sleep_until(deadline))
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(local) = self.local {
                let _real = self.clock.real_time();
                local.settle().await;
            }
        })
    }
}

impl MockHost<'_> {
    fn script(&self, step: &StepRef, result: &MockResult) -> Result<Response, String> {
        let (stdout, stderr, exit_code, error_file) = match result {
            MockResult::Exit { stdout, stderr, code, error_file } => {
                (stdout.clone(), stderr.as_str(), *code, error_file.clone())
            }
            _ => (None, "", 0, None),
        };
        let stdout = stdout.or(error_file.as_ref().map(|_| String::new()));
        let stdout = stdout.map_or_else(|| self.default_stdout(step), Ok)?;
        Ok(Response::Script(ScriptResponse {
            stdout: stdout.into(),
            stderr: stderr.into(),
            exit_code: Some(exit_code),
            error_file: error_file.map(Ok),
        }))
    }

    /// Nothing, or the JSON that the script declares.
    fn default_stdout(&self, step: &StepRef) -> Result<String, String> {
        let StepKind::Script(script) = &self.step(step).kind else { return Ok(String::new()) };
        let Some(mut fields) = script.output.clone() else { return Ok(String::new()) };
        fields.retain(|(name, _)| !shape::SCRIPT_STREAMS.contains(&name.as_str()));
        made_from(&fields, step).map(|value| format!("{value}\n"))
    }

    /// A run refuses text that the tool's schema cannot read, before it makes the call.
    fn check_arguments(&self, request: &ToolRequest) -> Result<(), EffectError> {
        let (server, tool) = (&*self.program.runtime.server(request.server).name, &request.tool);
        let Some(spec) = self.program.lock.as_ref().and_then(|lock| lock.tool(server, tool)) else {
            return Ok(());
        };
        // A variable without a value stays as it is written, and says nothing about the real one.
        let mut values = request.arguments.clone();
        values.retain(|_, value| !value.to_string().contains("${"));
        let arguments = Arguments { values, reads_untyped: request.reads_untyped };
        arguments.typed(&spec.input_schema).map(drop).map_err(|wrong| {
            let message =
                format!("argument `{}` of `{server}__{tool}` {}", wrong.path, wrong.problem);
            EffectError {
                raise: Some(Box::new(Raise::of(error_kind::RENDER_FAILED, []))),
                ..EffectError::new(EffectErrorKind::Failed, message)
            }
        })
    }

    fn tool(&self, step: &StepRef, tool: &str, result: &MockResult) -> shape::ToolOutput {
        let (text, structured, is_error) = match result {
            MockResult::Tool { text, structured, is_error } => {
                (text.clone(), structured.clone(), *is_error)
            }
            _ => (None, None, false),
        };
        let structured = structured.or_else(|| match &self.step(step).kind {
            StepKind::Tool(call) if !is_error => match sample::tool_schema(self.program, call) {
                Some(schema) => Some(sample::value(schema, tool)),
                None => made_from(call.output.as_ref()?, step).ok(),
            },
            _ => None,
        });
        let text = (text.or_else(|| structured.as_ref().map(Value::to_string)))
            .unwrap_or_else(|| format!("sample result of {}", step.name));
        let block = Map::from_iter([("type".into(), "text".into()), ("text".into(), text.into())]);
        shape::ToolOutput {
            is_error,
            content: vec![block],
            structured: structured.unwrap_or_default(),
        }
    }
}

fn answer(step: &StepRef, request: ModelRequest, result: &MockResult) -> Result<Response, String> {
    let answer = match (request.kind, result, &request.output) {
        (RequestKind::Validator, ..) => json!({"passed": true, "issues": []}),
        (RequestKind::Dialog, ..) => json!({"trigger": false}),
        (_, MockResult::Fail(message, _), _) => return Err(message.clone()),
        (_, MockResult::Reply(text), _) => text.as_str().into(),
        (_, MockResult::Output(fields), _) => fields.clone().into(),
        (.., Some(fields)) => made_from(fields, step)?,
        (.., None) => format!("sample reply of {}", step.name).into(),
    };
    Ok(Response::Model(ModelResponse {
        answer: answer.into(),
        model: request.model.unwrap_or_default(),
        session: None,
        conversation: None,
    }))
}

/// What `expect.sent` looks in.
fn sent_text(request: &Request) -> Option<String> {
    let lines = |values: &crate::data::Map| {
        values
            .iter()
            .map(|(name, value): (_, &Data)| format!("{name}: {}\n", value.to_text()))
            .collect()
    };
    match request {
        Request::Model(request) if request.kind == RequestKind::Answer => Some(
            Vec::from_iter(
                request.system_prompt.iter().chain([&request.prompt]).map(String::as_str),
            )
            .join("\n"),
        ),
        Request::Script(request) => {
            let words = [&request.command].into_iter().chain(&request.args).chain(&request.stdin);
            Some(Vec::from_iter(words.map(String::as_str)).join(" "))
        }
        Request::Tool(request) => Some(lines(&map_of(request.arguments.clone()))),
        Request::Workflow { inputs } => Some(lines(inputs)),
        Request::Model(_) | Request::Folder { .. } | Request::Skills { .. } => None,
    }
}

fn made_from(fields: &Fields, step: &StepRef) -> Result<Value, String> {
    let value = sample::value(&ir::json_schema(fields), &step.name);
    ir::check_output(fields, &value).map(|()| value).map_err(|problem| {
        format!("the test must script `{}`, as no value could be made for it: {problem}", step.name)
    })
}
