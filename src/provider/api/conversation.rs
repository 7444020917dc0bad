//! The tool loop: ask, run the tools that the model calls, and ask again until it answers.

use std::mem;

use futures::future::try_join_all;
use serde_json::{Map, Value};

use super::Api;
use super::client::Client;
use super::compaction::Compactor;
use super::continuation::PartialReply;
use super::endpoint::{Objection, RequestError};
use super::profile::{Profile, Query, schema_instruction};
use super::tools::{FINAL_RESULT, Tool};
use super::transcript::{Message, ToolResult, Transcript, estimate_tokens};
use super::wire::{Call, Stop, Turn};
use crate::event::{Activity, Recovery};
use crate::ir::{self, Fields};
use crate::mcp::Toolbox;
use crate::provider::retry::Attempts;
use crate::provider::structured::{self, Recoveries, Rejection, convert_leniently};
use crate::provider::{Answer, Failure, FailureKind, Reply, Request};

const EMPTY: &str = "Your reply was empty. Give your answer now.";
const ALREADY_MADE: &str = "You have already made this call, so it was not made again. Its result \
                            is above. Only your answer needs to be corrected.";
const ANSWERED_EARLY: &str = "That answer was not taken, because a call beside it failed. Take the \
                              failure into account, and answer again.";
const RECEIVED: &str = "The answer was received.";
const SHORTEN: &str = "shorten the prompt, lower `runtime.tool_output.max_chars`, or choose a \
                       model with a larger context window";

type Object = Map<String, Value>;

pub async fn run(api: &Api, request: &Request<'_>) -> Result<Reply, Failure> {
    let servers = &api.setup.servers;
    let toolbox = servers.toolbox(request.tools, api.provider, request.working_dir).await?;
    let has_tools = !toolbox.tools.is_empty();
    let profile = Profile::new(api, request, has_tools || request.output.is_some())?;
    let model = profile.model.to_owned();
    let client = Client { api, request, profile };
    let compactor = Compactor::new(&client);
    if has_tools {
        compactor.report_config(&client);
    }
    let mut conversation = Conversation {
        request,
        client,
        compactor,
        toolbox,
        transcript: Transcript::new(request.prompt.into()),
        offer: Offer::default(),
        state: AttemptState::new(api, request),
    };
    if let Some((transcript, message)) = request.earlier(api.provider) {
        conversation.transcript = transcript;
        conversation.transcript.push_follow_up(message);
        conversation.state.just_corrected = true;
    }
    conversation.update_offer();
    let mut attempts = Attempts::new(api.provider, request);
    loop {
        match conversation.answer().await {
            Ok(answer) => {
                let conversation = request.keep(api.provider, &conversation.transcript);
                return Ok(Reply { answer, model, session: None, conversation });
            }
            Err(failure) if matches!(failure.kind, FailureKind::BadOutput) => {
                attempts.wait_after(failure).await?;
                conversation.transcript.rewind();
                conversation.state = AttemptState::new(api, request);
                conversation.state.just_corrected = true;
            }
            Err(failure) => return Err(failure),
        }
    }
}

struct Conversation<'a> {
    request: &'a Request<'a>,
    client: Client<'a>,
    compactor: Compactor,
    toolbox: Toolbox,
    transcript: Transcript,
    offer: Offer,
    state: AttemptState<'a>,
}

/// What the model is given beside the transcript. It can change between turns.
#[derive(Default)]
struct Offer {
    system_prompt: Option<String>,
    tools: Vec<Tool>,
    answer: Option<Tool>,
}

/// What starts afresh when the step is retried for an answer that did not fit.
struct AttemptState<'a> {
    recoveries: Recoveries<'a>,
    /// Whether an answer has been sent back, at all and in the last message.
    correcting: bool,
    just_corrected: bool,
    partial: PartialReply,
}

impl<'a> AttemptState<'a> {
    fn new(api: &Api, request: &Request<'a>) -> Self {
        Self {
            recoveries: Recoveries::new(api.provider, request),
            correcting: false,
            just_corrected: false,
            partial: PartialReply::default(),
        }
    }
}

impl Offer {
    fn query<'a>(&'a self, transcript: &'a Transcript, correcting: bool) -> Query<'a> {
        let (system_prompt, answer) = (self.system_prompt.as_deref(), self.answer.as_ref());
        Query { system_prompt, transcript, tools: &self.tools, answer, correcting }
    }

    fn all_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().chain(&self.answer)
    }

    /// A call's arguments as its tool knows them, or what is wrong with them.
    fn arguments(&self, call: &Call) -> Result<Value, String> {
        let arguments = call.arguments.as_ref()?;
        let tool = self.all_tools().find(|tool| tool.name == call.name);
        Ok(tool.map_or_else(|| arguments.clone(), |tool| tool.restore_names(arguments)))
    }

    /// Those that cannot be read are reported as the model wrote them.
    fn reported_arguments(&self, call: &Call) -> Value {
        self.arguments(call).unwrap_or_else(|_| call.written.clone().into())
    }
}

impl Conversation<'_> {
    async fn answer(&mut self) -> Result<Answer, Failure> {
        let limit = self.request.max_agent_iterations.unwrap_or(ir::Model::DEFAULT_REQUESTS);
        let mut made = 0;
        while made < limit {
            if made > 0 && self.toolbox.refresh().await? {
                self.update_offer();
            }
            let (client, transcript) = (&mut self.client, &mut self.transcript);
            let summarised = self.compactor.before_request(client, transcript, made + 1 < limit);
            made += u32::from(summarised.await?) + 1;
            (self.request.report)(Activity::TurnStart { turn: made });
            let turn = self.next_turn().await?;
            let answer = match turn.stop {
                Stop::TokenLimit => self.on_cut(turn)?,
                _ if !turn.calls.is_empty() => self.on_calls(turn, made == limit).await?,
                _ => self.on_text(turn)?,
            };
            if let Some(answer) = answer {
                return Ok(answer);
            }
        }
        Err(Failure::out_of_iterations(limit, "request"))
    }

    fn update_offer(&mut self) {
        let served = self.toolbox.tools.iter().map(|it| Tool::of_server(&it.name, &it.spec));
        let mut tools: Vec<_> = served.collect();
        let mut answer = self.request.output.map(Tool::final_result);
        if self.client.profile.reaches_anthropic() {
            tools.iter_mut().chain(&mut answer).for_each(Tool::rename_for_anthropic);
        }
        let parts =
            self.request.system_prompt.into_iter().chain(self.toolbox.instructions.as_deref());
        let system_prompt =
            Vec::from_iter(parts.filter(|text| !text.trim().is_empty())).join("\n\n");
        self.transcript.overhead_tokens = estimate_tokens(system_prompt.len())
            + tools.iter().chain(&answer).map(Tool::tokens).sum::<u64>();
        let system_prompt = Some(system_prompt).filter(|text| !text.is_empty());
        self.offer = Offer { system_prompt, tools, answer };
    }

    /// Asks until the server takes the transcript, giving up the parts of it that it refuses.
    async fn next_turn(&mut self) -> Result<Turn, Failure> {
        loop {
            let query = self.offer.query(&self.transcript, self.state.correcting);
            match self.client.send(&query).await {
                Ok(exchange) if exchange.turn.stop == Stop::ContextFull => {
                    let message = "the model's reply was cut off at the end of its context window";
                    self.make_room(Failure::fatal(message))?;
                }
                Ok(exchange) => {
                    self.transcript.calibrate(exchange.input_tokens);
                    let turn = exchange.turn;
                    if !turn.reasoning.is_empty() {
                        (self.request.report)(Activity::Reasoning(turn.reasoning.clone()));
                    }
                    if !turn.text.trim().is_empty() {
                        (self.request.report)(Activity::Message(turn.text.clone()));
                    }
                    return Ok(turn);
                }
                Err(RequestError { failure, refusal: None }) => return Err(failure),
                Err(RequestError { failure, refusal: Some(refusal) }) => {
                    match refusal.objects_to(&self.transcript) {
                        Some(Objection::Images) => {
                            self.transcript.remove_images();
                            let warning = "the images from tools are left out, since";
                            let warning = format!("{warning} {}", failure.message);
                            self.client.api.warn_once(self.request, warning);
                        }
                        Some(Objection::Reasoning) => self.transcript.remove_reasoning(),
                        None => self.make_room(failure)?,
                    }
                }
            }
        }
    }

    /// Compacts a transcript that is too long, or fails with `cause`.
    fn make_room(&mut self, cause: Failure) -> Result<(), Failure> {
        // Compaction could take the start of a reply that is being continued.
        let is_continuing = self.state.partial.is_started();
        if is_continuing || !self.compactor.after_overflow(&self.client, &mut self.transcript) {
            return Err(Failure::fatal(cause.message).help(SHORTEN));
        }
        Ok(())
    }

    /// A reply that a token limit cut off. Only the workflow's own limit may end an answer.
    fn on_cut(&mut self, turn: Turn) -> Result<Option<Answer>, Failure> {
        let is_text = turn.calls.is_empty() && !turn.is_empty();
        if let Some(limit) = self.client.profile.written_max_tokens() {
            let message = format!("the model's reply was cut off at its limit of {limit} tokens");
            let help = "raise `runtime.max_tokens`";
            if !is_text || self.request.output.is_some() {
                return Err(Failure::fatal(message).help(help));
            }
            (self.request.report)(Activity::Warning(format!("{message}; {help}")));
            let text = self.whole_text(&turn)?;
            return Ok(self.end_with(turn, Answer::Text(text)));
        }
        let next = if !is_text {
            None
        } else if self.request.output.is_some() {
            // An object in the text may be a draft, so none of it is read.
            self.state.partial = PartialReply::default();
            let error = "it was cut off at a token limit".into();
            self.correct_text(&turn.text, Rejection { reason: Recovery::Syntax, error }).ok()
        } else if self.state.partial.extend(&turn.text) {
            self.state.partial.ask_for_rest()
        } else {
            None
        };
        let next = next.ok_or_else(|| self.cut_off())?;
        self.transcript.push(Message::Model(turn));
        self.transcript.push(Message::User(next));
        Ok(None)
    }

    /// Records the turn that gave the answer, for a follow-up to come after.
    fn end_with(&mut self, turn: Turn, answer: Answer) -> Option<Answer> {
        if !turn.is_empty() {
            self.transcript.push(Message::Model(turn));
        }
        Some(answer)
    }

    fn cut_off(&self) -> Failure {
        let service = self.client.api.endpoint.service();
        Failure::fatal(format!(
            "{service} cut the reply off at a token limit, and it is incomplete"
        ))
        .help("ask for less, or set `runtime.max_tokens` higher than the server's default")
    }

    /// The text of the last turn of a reply, after that of any before it.
    fn whole_text(&mut self, last: &Turn) -> Result<String, Failure> {
        let mut reply = mem::take(&mut self.state.partial);
        if reply.extend(&last.text) { Ok(reply.into_text()) } else { Err(self.cut_off()) }
    }

    /// The answer in a reply without tool calls, or none if the model is to go on.
    fn on_text(&mut self, turn: Turn) -> Result<Option<Answer>, Failure> {
        if turn.stop == Stop::Paused {
            if !self.state.partial.extend(&turn.text) {
                return Err(self.cut_off());
            }
            if !turn.items.is_empty() {
                self.transcript.push(Message::Model(turn));
            }
            return Ok(None);
        }
        let text = self.whole_text(&turn)?;
        let next = match self.request.output {
            None if turn.is_empty() => {
                self.report_refusal(text.into(), "the reply is empty");
                EMPTY.into()
            }
            None => return Ok(self.end_with(turn, Answer::Text(text))),
            Some(fields) => match structured::from_text(&text, fields, convert_leniently) {
                Ok(object) => return Ok(self.end_with(turn, Answer::Object(object))),
                Err(rejection) => self.correct_text(&text, rejection)?,
            },
        };
        if !turn.is_empty() {
            self.transcript.push(Message::Model(turn));
        }
        self.transcript.push(Message::User(next));
        Ok(None)
    }

    /// Runs the tools side by side, and returns the structured answer if one of the calls gave it.
    async fn on_calls(&mut self, turn: Turn, is_last: bool) -> Result<Option<Answer>, Failure> {
        let output = self.request.output;
        let is_answer = |call: &Call| output.is_some() && call.name == FINAL_RESULT;
        let was_corrected = mem::take(&mut self.state.just_corrected);
        // Text before a call is commentary, not the start of the answer.
        self.state.partial = PartialReply::default();
        let answers = turn.calls.iter().filter(|call| is_answer(call));
        let last_answer =
            answers.clone().next_back().map(|call| self.offer.reported_arguments(call));
        let verdicts = answers.filter_map(|call| Some(self.check_answer(call, output?)));
        let (answer, objection) = match verdicts.reduce(Result::or) {
            Some(Ok(object)) => (Some(object), ANSWERED_EARLY.into()),
            Some(Err(rejection)) => {
                (None, self.correction(last_answer.unwrap_or_default(), rejection)?)
            }
            None => (None, String::new()),
        };
        // If the model will never see the results, the tools' effects are spared.
        if answer.is_none() {
            if is_last {
                return Ok(None);
            }
            self.request.check_budget().await?;
        }
        let mut results = try_join_all(turn.calls.iter().map(async |call| match call {
            _ if is_answer(call) => Ok(ToolResult::error(call, objection.clone())),
            _ if was_corrected && self.transcript.has_made(call) => {
                Ok(ToolResult { is_error: false, ..ToolResult::error(call, ALREADY_MADE.into()) })
            }
            _ => self.call_tool(call).await,
        }))
        .await?;
        // An answer beside a call was written in the belief that the call would work.
        let all_worked = turn.calls.iter().zip(&results).all(|(c, r)| is_answer(c) || !r.is_error);
        if let Some(answer) = answer.as_ref().filter(|_| !all_worked) {
            self.report_refusal(answer.clone().into(), "a tool call beside it failed");
        }
        let answer = answer.filter(|_| all_worked);
        if answer.is_some() {
            for result in results.iter_mut().filter(|result| result.tool == FINAL_RESULT) {
                (result.text, result.is_error) = (RECEIVED.into(), false);
            }
        }
        self.transcript.push(Message::Model(turn));
        self.transcript.push(Message::Results(results));
        Ok(answer.map(Answer::Object))
    }

    async fn call_tool(&self, call: &Call) -> Result<ToolResult, Failure> {
        let arguments = match self.offer.arguments(call) {
            Ok(arguments) => arguments,
            Err(problem) => {
                let text = format!("The arguments cannot be used: {problem}.");
                let (id, tool, report) =
                    (Some(call.id.clone()), call.name.clone(), self.request.report);
                let arguments = self.offer.reported_arguments(call);
                report(Activity::ToolStart { id: id.clone(), tool: tool.clone(), arguments });
                report(Activity::ToolComplete { id, tool, result: text.clone(), is_error: true });
                return Ok(ToolResult::error(call, text));
            }
        };
        let result =
            self.toolbox.call(&call.id, &call.name, arguments, self.request.report).await?;
        let mut result = ToolResult::new(call, result);
        result.remove_images(|side| !self.client.profile.takes_image(side));
        Ok(result)
    }

    fn check_answer(&self, call: &Call, fields: &Fields) -> Result<Object, Rejection> {
        let arguments = self.offer.arguments(call);
        let answer = arguments.map_err(|error| Rejection { reason: Recovery::Syntax, error })?;
        structured::accept(answer, fields, convert_leniently)
    }

    fn report_refusal(&self, answer: Value, reason: &str) {
        (self.request.report)(Activity::Refused { answer, reason: reason.into() });
    }

    fn correction(&mut self, answer: Value, rejection: Rejection) -> Result<String, Failure> {
        let problem = self.state.recoveries.spend(answer, rejection)?;
        (self.state.correcting, self.state.just_corrected) = (true, true);
        Ok(if self.client.profile.answers_by_tool(&self.offer.query(&self.transcript, true)) {
            format!("{problem} Call `{FINAL_RESULT}` with the whole answer.")
        } else {
            format!("{problem} Give the whole answer again, as one JSON object.")
        })
    }

    /// A model that answers in text may never have seen `final_result`, and so the schema: some
    /// chat templates leave out the tools.
    fn correct_text(&mut self, text: &str, rejection: Rejection) -> Result<String, Failure> {
        let correction = self.correction(text.into(), rejection)?;
        let by_tool =
            self.client.profile.answers_by_tool(&self.offer.query(&self.transcript, true));
        let output = self.request.output.filter(|_| by_tool);
        let Some(schema) = output.map(ir::json_schema) else { return Ok(correction) };
        Ok(format!("{correction} If you cannot call it, do this:\n{}", schema_instruction(&schema)))
    }
}
