//! The tool loop: ask, run the tools that the model calls, and ask again until it answers.

use futures::future::try_join_all;
use serde_json::{Map, Value, json};

use super::tools::{self, FINAL_RESULT};
use super::{Api, Call, Dialect, Opening, Reader, Stop, Turn};
use crate::event::{Activity, Usage};
use crate::ir::Fields;
use crate::mcp::{ModelResult, Toolbox};
use crate::provider::structured::{self, Recoveries, Rejection, convert_leniently};
use crate::provider::{Answer, Failure, Reply, Request};

const DEFAULT_REQUESTS: u32 = 50;

pub async fn hold<D: Dialect>(api: &Api<D>, request: &Request<'_>) -> Result<Reply, Failure> {
    let model = request.model.or(D::PROVIDER.capabilities().default_model).unwrap_or_default();
    let servers = &api.setup.servers;
    let toolbox = servers.toolbox(request.tools, D::PROVIDER, request.working_dir).await?;
    let body = D::opening(&Opening {
        request,
        model,
        runtime: &api.setup.runtime,
        tools: tools::offer(&toolbox, request.output),
        tell: &|notice| api.tell_once(request, notice),
    })?;
    let recoveries = Recoveries::new(D::PROVIDER, request);
    let conversation = Conversation { api, request, model, toolbox, body, recoveries };
    Ok(Reply { answer: conversation.answer().await?, model: model.into(), session: None })
}

struct Conversation<'a, D> {
    api: &'a Api<D>,
    request: &'a Request<'a>,
    model: &'a str,
    toolbox: Toolbox,
    body: Value,
    recoveries: Recoveries<'a>,
}

impl<D: Dialect> Conversation<'_, D> {
    async fn answer(mut self) -> Result<Answer, Failure> {
        let limit = self.request.max_agent_iterations.unwrap_or(DEFAULT_REQUESTS);
        let mut before_pause = String::new();
        for number in 1..=limit {
            (self.request.report)(Activity::TurnStart { turn: number });
            let mut turn = self.ask().await?;
            self.messages().extend(turn.message.take());
            turn.text.insert_str(0, &std::mem::take(&mut before_pause));
            self.check_stop(&turn)?;
            if !turn.calls.is_empty() {
                if let Some(object) = self.answer_calls(&turn.calls, number == limit).await? {
                    return Ok(Answer::Object(object));
                }
            } else if turn.stop == Stop::Paused {
                before_pause = turn.text;
            } else if let Some(answer) = self.read_text(turn.text)? {
                return Ok(answer);
            }
        }
        Err(Failure::out_of_iterations(limit, "request"))
    }

    async fn ask(&mut self) -> Result<Turn, Failure> {
        let turn = match self.send().await {
            Err(failure) if is_about_images(&failure) && D::drop_images(self.messages()) => {
                let notice = format!("`{}` takes no images, so a tool's are left out", self.model);
                self.api.tell_once(self.request, notice);
                self.send().await?
            }
            other => other?,
        };
        if !turn.reasoning.is_empty() {
            (self.request.report)(Activity::Reasoning(turn.reasoning.clone()));
        }
        if !turn.text.is_empty() {
            (self.request.report)(Activity::Message(turn.text.clone()));
        }
        Ok(turn)
    }

    async fn send(&self) -> Result<Turn, Failure> {
        let mut reader = D::Reader::default();
        let outcome = self.api.endpoint.post(&self.body, &mut reader).await;
        let usage = reader.usage();
        if outcome.is_ok() || usage != Usage::default() {
            let model = self.model.into();
            (self.request.report)(Activity::Spent { model, usage, cost_usd: None });
        }
        outcome.map(|()| reader.finish())
    }

    /// Fails on a turn that ended early, unless what there is of it can still serve.
    fn check_stop(&self, turn: &Turn) -> Result<(), Failure> {
        let (cause, help) = match &turn.stop {
            Stop::Finished | Stop::Paused => return Ok(()),
            Stop::Refused(reason) => {
                let colon = if reason.is_empty() { "" } else { ": " };
                return Err(Failure::fatal(format!("the model refused to answer{colon}{reason}")));
            }
            Stop::TokenLimit => ("its token limit", "raise `runtime.max_tokens`"),
            Stop::ContextFull => (
                "the end of its context window",
                "shorten the prompt, or lower `runtime.tool_output.max_chars`",
            ),
        };
        let message = format!("the model's reply was cut off at {cause}");
        if self.request.output.is_some() || !turn.calls.is_empty() || turn.text.is_empty() {
            return Err(Failure::fatal(message).help(help));
        }
        (self.request.report)(Activity::Notice(format!("{message}; {help}")));
        Ok(())
    }

    /// The answer in a reply without tool calls, or none if it has been sent back.
    fn read_text(&mut self, text: String) -> Result<Option<Answer>, Failure> {
        let Some(fields) = self.request.output else { return Ok(Some(Answer::Text(text))) };
        match structured::from_text(&text, fields, convert_leniently) {
            Ok(object) => Ok(Some(Answer::Object(object))),
            Err(rejection) => {
                let content = self.correction(rejection)?;
                self.messages().push(json!({"role": "user", "content": content}));
                Ok(None)
            }
        }
    }

    /// Runs the tools side by side, and returns the structured answer if one of the calls gave it.
    async fn answer_calls(
        &mut self,
        calls: &[Call],
        last_turn: bool,
    ) -> Result<Option<Map<String, Value>>, Failure> {
        let output = self.request.output;
        let is_answer = |call: &Call| output.is_some() && call.name == FINAL_RESULT;
        let verdicts = calls
            .iter()
            .filter(|call| is_answer(call))
            .filter_map(|call| Some(judge(call, output?)));
        let (answer, correction) = match verdicts.reduce(|first, next| first.or(next)) {
            Some(Ok(object)) => (Some(object), String::new()),
            Some(Err(rejection)) => (None, self.correction(rejection)?),
            None => (None, String::new()),
        };
        if last_turn && answer.is_none() {
            // The model would never see the results, so the tools' effects are spared.
            return Ok(None);
        }
        let results = try_join_all(calls.iter().map(async |call| {
            let result = match &call.arguments {
                _ if is_answer(call) => error(correction.clone()),
                Ok(arguments) => {
                    self.toolbox
                        .call(&call.id, &call.name, arguments.clone(), self.request.report)
                        .await?
                }
                Err(fault) => error(format!("The arguments are not valid JSON: {fault}")),
            };
            Ok::<_, Failure>((call, result))
        }));
        let results = D::results(results.await?);
        self.messages().extend(results);
        Ok(answer)
    }

    fn correction(&mut self, rejection: Rejection) -> Result<String, Failure> {
        let fault = self.recoveries.spend(rejection)?;
        Ok(format!("{fault} Call `{FINAL_RESULT}` with the whole answer."))
    }

    fn messages(&mut self) -> &mut Vec<Value> {
        self.body["messages"].as_array_mut().expect("every opening has messages")
    }
}

fn judge(call: &Call, fields: &Fields) -> Result<Map<String, Value>, Rejection> {
    structured::accept(call.arguments.as_ref()?.clone(), fields, convert_leniently)
}

fn error(text: String) -> ModelResult {
    ModelResult { text, images: Vec::new(), is_error: true }
}

/// Servers have no common code for a model that cannot see.
fn is_about_images(failure: &Failure) -> bool {
    let message = failure.message.to_lowercase();
    ["image", "multimodal", "vision"].iter().any(|word| message.contains(word))
}
