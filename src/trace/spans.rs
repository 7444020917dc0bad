//! From events to spans, named by the GenAI semantic conventions.

use serde_json::json;

use super::span::{Context, Span, SpanId, TraceId, Value};
use crate::event::{
    AgentPromptRendered, AgentRequestComplete, AgentToolComplete, AgentToolStart, AgentUsage,
    ErrorInfo, Event, EventKind, McpStarted, Spend, StepRef, StepStarted, Timestamp,
};
use crate::history::OpenSteps;
use crate::ir::Provider;

pub struct Spans {
    writer: Writer,
    /// The span in `TRACEPARENT`.
    caller: Option<SpanId>,
    is_resumed: bool,
    root: Option<Span>,
    spent: Spend,
    steps: OpenSteps<Step>,
}

/// Begins and ends spans.
struct Writer {
    trace: TraceId,
    run_id: String,
    captures_text: bool,
    now: Timestamp,
    ended: Vec<Span>,
}

/// A step that is under way, with the open spans inside it that are not steps.
struct Step {
    span: Span,
    /// Its `step_type`.
    kind: String,
    provider: Option<Provider>,
    spent: Spend,
    /// A question's span ends when it is shown, so that waiting counts as no work.
    shown_at: Option<Timestamp>,
    workflow: Option<Span>,
    request: Option<Span>,
    /// With the id and the tool of each call.
    tools: Vec<((Option<String>, String), Span)>,
}

#[derive(Clone, Copy)]
enum End<'a> {
    Completed,
    Waiting,
    Cancelled,
    Failed { error_type: &'a str, message: &'a str },
}

impl<'a> From<&'a ErrorInfo> for End<'a> {
    fn from(error: &'a ErrorInfo) -> Self {
        Self::Failed { error_type: &error.error_type, message: &error.message }
    }
}

impl Spans {
    pub fn new(
        trace: TraceId,
        caller: Option<SpanId>,
        run_id: &str,
        is_resumed: bool,
        captures_text: bool,
    ) -> Self {
        let (run_id, now, ended) = (run_id.to_owned(), Timestamp::default(), Vec::new());
        let writer = Writer { trace, run_id, captures_text, now, ended };
        Self {
            writer,
            caller,
            is_resumed,
            root: None,
            spent: Spend::default(),
            steps: OpenSteps::default(),
        }
    }

    pub fn context_of(&self, address: &str) -> Option<Context> {
        let span = self.steps.get(address).map(|step| &step.span).or(self.root.as_ref())?;
        Some(Context { trace: span.trace, span: span.id, is_sampled: true })
    }

    /// Gives the spans that the event ends.
    pub fn on_event(&mut self, Event { time, step, kind }: &Event) -> impl Iterator<Item = Span> {
        self.writer.now = *time;
        let address = step.address();
        match kind {
            EventKind::WorkflowStarted(it) => self.start_workflow(step, &it.name),
            EventKind::WorkflowCompleted(_) => self.end_workflow(step, End::Completed),
            EventKind::WorkflowFailed(it) => self.end_workflow(step, End::from(&it.error)),
            EventKind::WorkflowSuspended(_) => self.end_workflow(step, End::Waiting),
            EventKind::StepStarted(it) => self.start_step(step, it),
            EventKind::StepCompleted(it) => {
                let call = self.steps.get_mut(&address).filter(|step| step.kind == "mcp");
                if let Some((step, output)) = call.zip(it.output.as_ref()) {
                    self.writer.capture(&mut step.span, "gen_ai.tool.call.result", || {
                        output.to_json(None)
                    });
                }
                self.end_step(&address, End::Completed);
            }
            EventKind::StepSuspended(_) => self.end_step(&address, End::Waiting),
            EventKind::StepFailed(it) => {
                self.end_step(
                    &address,
                    End::Failed { error_type: &it.error_type, message: &it.message },
                );
            }
            EventKind::AgentUsage(it) => {
                self.spent = self.spent + it.into();
                self.steps.for_lineage(&address, |step| step.spent = step.spent + it.into());
            }
            _ => {}
        }
        if let Some(step) = self.steps.get_mut(&address) {
            step.on_event(kind, &mut self.writer);
        }
        self.writer.ended.drain(..)
    }

    fn start_workflow(&mut self, step: &StepRef, name: &str) {
        let call = self.steps.get_mut(&step.path.join("/"));
        let mut span = self.writer.begin(call.as_ref().map(|call| call.span.id).or(self.caller));
        span.set_operation("invoke_workflow", name);
        span.set("gen_ai.workflow.name", name);
        span.set("gen_ai.conversation.id", self.writer.run_id.clone());
        match call {
            Some(call) => call.workflow = Some(span),
            None => {
                span.set("conductor.resumed", Value::Bool(self.is_resumed));
                self.root = Some(span);
            }
        }
    }

    fn end_workflow(&mut self, step: &StepRef, end: End) {
        let call = step.path.join("/");
        let (inside, workflow, spent) = match self.steps.get_mut(&call) {
            Some(Step { workflow, spent, .. }) => {
                let (workflow, spent) = (workflow.take(), *spent);
                (self.steps.end_inside(&call), workflow, spent)
            }
            None => (self.steps.end_all(), self.root.take(), self.spent),
        };
        inside.into_iter().for_each(|step| step.end(End::Cancelled, &mut self.writer));
        if let Some(mut span) = workflow {
            span.set_if_some("conductor.cost_usd", spent.cost_usd.map(Value::Double));
            self.writer.end(span, end);
        }
    }

    fn start_step(&mut self, step: &StepRef, started: &StepStarted) {
        let parent = step.parent_address().and_then(|parent| self.steps.get(&parent));
        let parent =
            parent.map(|it| it.workflow.as_ref().unwrap_or(&it.span)).or(self.root.as_ref());
        let mut span = self.writer.begin(parent.map(|parent| parent.id));
        span.name = format!("{} {}", started.step_type, step.name);
        span.set("conductor.step.type", started.step_type.clone());
        span.set("conductor.step.address", started.address.clone());
        span.set("conductor.iteration", started.round as u64);
        span.set_if_some("conductor.group.name", step.group.clone());
        span.set_if_some("conductor.item.key", step.item_key.clone());
        let kind = started.step_type.clone();
        if kind == "agent" {
            name_agent(&mut span, &step.name);
            span.set("gen_ai.conversation.id", self.writer.run_id.clone());
        }
        let (provider, spent, shown_at, workflow, request, tools) = Default::default();
        self.steps
            .start(step, Step { span, kind, provider, spent, shown_at, workflow, request, tools });
    }

    fn end_step(&mut self, address: &str, end: End) {
        for step in self.steps.end_inside(address) {
            step.end(End::Cancelled, &mut self.writer);
        }
        if let Some(step) = self.steps.end(address) {
            step.end(end, &mut self.writer);
        }
    }
}

impl Step {
    fn on_event(&mut self, kind: &EventKind, writer: &mut Writer) {
        let span = &mut self.span;
        match kind {
            EventKind::ForEachAgentStarted(it) => name_agent(span, &it.step_name),
            EventKind::AgentPromptRendered(it) => self.note_prompt(it, writer),
            EventKind::AgentAnswer(it) if it.refused.is_none() => {
                writer.capture(span, "gen_ai.output.messages", || {
                    let parts = text_parts(
                        &it.answer.as_str().map_or_else(|| it.answer.to_json(None), str::to_owned),
                    );
                    json!([{"role": "assistant", "parts": parts, "finish_reason": "stop"}])
                        .to_string()
                });
            }
            EventKind::AgentRequestStart(it) => self.start_request(&it.model, writer),
            EventKind::AgentUsage(it) => self.note_usage(it),
            EventKind::AgentRequestComplete(it) => self.end_request(it, writer),
            EventKind::AgentToolStart(it) => self.start_tool(it, writer),
            EventKind::AgentToolComplete(it) => self.end_tool(it, writer),
            EventKind::McpStarted(it) => self.note_mcp_call(it, writer),
            EventKind::McpCompleted(it) if it.is_error => writer.fail(span, TOOL_ERROR, ""),
            EventKind::ScriptCompleted(it) => {
                span.set("process.exit.code", Value::Int(it.exit_code.into()))
            }
            EventKind::GatePresented(_) => _ = self.shown_at.get_or_insert(writer.now),
            _ => {}
        }
    }

    fn note_prompt(&mut self, sent: &AgentPromptRendered, writer: &Writer) {
        let span = &mut self.span;
        self.provider = sent.provider;
        span.set_if_some("gen_ai.provider.name", sent.provider.map(provider_name));
        span.set_if_some("gen_ai.request.model", sent.model.clone());
        if let Some(text) = &sent.system_prompt {
            writer.capture(span, "gen_ai.system_instructions", || text_parts(text).to_string());
        }
        writer.capture(span, "gen_ai.input.messages", || {
            json!([{"role": "user", "parts": text_parts(&sent.rendered_prompt)}]).to_string()
        });
    }

    fn start_request(&mut self, model: &str, writer: &Writer) {
        let mut span = Span { is_client: true, ..writer.begin(Some(self.span.id)) };
        span.set_operation("chat", model);
        span.set_if_some("gen_ai.provider.name", self.provider.map(provider_name));
        span.set("gen_ai.request.model", model);
        span.set("gen_ai.conversation.id", writer.run_id.clone());
        self.request = Some(span);
    }

    fn note_usage(&mut self, usage: &AgentUsage) {
        // A step that names no model has its provider's default.
        if self.span.attributes.iter().all(|(key, _)| *key != "gen_ai.request.model") {
            self.span.set("gen_ai.request.model", usage.model.clone());
        }
        let Some(span) = &mut self.request else { return };
        set_tokens(span, usage.into());
        span.set("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens);
        span.set("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens);
        span.set_if_some("conductor.cost_usd", usage.cost_usd.map(Value::Double));
    }

    fn end_request(&mut self, over: &AgentRequestComplete, writer: &mut Writer) {
        let Some(mut span) = self.request.take() else { return };
        if let Some(reason) = &over.finish_reason {
            span.set("gen_ai.response.finish_reasons", Value::List(vec![reason.clone().into()]));
        }
        match &over.error {
            Some(message) => writer.fail(&mut span, "ProviderError", message),
            None => span.set("gen_ai.response.model", over.model.clone()),
        }
        writer.end(span, End::Completed);
    }

    fn start_tool(&mut self, call: &AgentToolStart, writer: &Writer) {
        let mut span = writer.begin(Some(self.span.id));
        name_tool(&mut span, &call.tool_name, call.call_id.as_deref());
        writer.capture(&mut span, "gen_ai.tool.call.arguments", || call.arguments.to_json(None));
        self.tools.push(((call.call_id.clone(), call.tool_name.clone()), span));
    }

    fn end_tool(&mut self, over: &AgentToolComplete, writer: &mut Writer) {
        let is_it = |((id, tool), _): &(_, _)| (id, tool) == (&over.call_id, &over.tool_name);
        let Some(index) = self.tools.iter().position(is_it) else { return };
        let (_, mut span) = self.tools.remove(index);
        writer.capture(&mut span, "gen_ai.tool.call.result", || over.result.clone());
        if over.is_error {
            writer.fail(&mut span, TOOL_ERROR, "");
        }
        writer.end(span, End::Completed);
    }

    fn note_mcp_call(&mut self, call: &McpStarted, writer: &Writer) {
        name_tool(&mut self.span, &call.tool, None);
        self.span.set("conductor.mcp.server", call.server.clone());
        writer
            .capture(&mut self.span, "gen_ai.tool.call.arguments", || call.arguments.to_json(None));
    }

    fn end(mut self, end: End, writer: &mut Writer) {
        for span in self.tools.into_iter().map(|(_, span)| span).chain(self.request) {
            writer.end(span, End::Cancelled);
        }
        // A sub-workflow reports no end if it is put aside or cancelled.
        self.workflow.into_iter().for_each(|span| writer.end(span, end));
        if self.kind == "agent" {
            set_tokens(&mut self.span, self.spent);
        }
        self.span.set_if_some("conductor.cost_usd", self.spent.cost_usd.map(Value::Double));
        writer.end_at(self.span, end, self.shown_at.unwrap_or(writer.now));
    }
}

impl Writer {
    fn begin(&self, parent: Option<SpanId>) -> Span {
        Span {
            trace: self.trace,
            id: SpanId::random(),
            parent,
            name: String::new(),
            is_client: false,
            start: self.now,
            end: self.now,
            attributes: vec![("conductor.run_id", self.run_id.clone().into())],
            error: None,
        }
    }

    /// Prompts, answers and tool data reach a span only through this.
    fn capture(&self, span: &mut Span, key: &'static str, text: impl FnOnce() -> String) {
        span.set_if_some(key, self.captures_text.then(text));
    }

    /// A message may quote a prompt or an output, so it counts as text.
    fn fail(&self, span: &mut Span, error_type: &str, message: &str) {
        span.set("error.type", error_type);
        span.error = Some(if self.captures_text { message } else { "" }.to_owned());
    }

    fn end(&mut self, span: Span, end: End) {
        self.end_at(span, end, self.now);
    }

    fn end_at(&mut self, mut span: Span, end: End, time: Timestamp) {
        match end {
            End::Completed => {}
            End::Waiting => span.set("conductor.waiting", Value::Bool(true)),
            End::Cancelled => self.fail(&mut span, "Cancelled", ""),
            End::Failed { error_type, message } => self.fail(&mut span, error_type, message),
        }
        self.ended.push(Span { end: time, ..span });
    }
}

/// As the conventions for MCP call a result that is marked as an error.
const TOOL_ERROR: &str = "tool_error";

fn name_agent(span: &mut Span, name: &str) {
    span.set_operation("invoke_agent", name);
    span.set("gen_ai.agent.name", name);
}

fn name_tool(span: &mut Span, tool: &str, call_id: Option<&str>) {
    span.set_operation("execute_tool", tool);
    span.set("gen_ai.tool.name", tool);
    span.set("gen_ai.tool.type", "function");
    span.set("gen_ai.tool.call.id", call_id.map_or_else(|| span.id.to_string(), str::to_owned));
}

fn set_tokens(span: &mut Span, spent: Spend) {
    span.set("gen_ai.usage.input_tokens", spent.input_tokens);
    span.set("gen_ai.usage.output_tokens", spent.output_tokens);
}

fn provider_name(provider: Provider) -> &'static str {
    match provider {
        Provider::Claude | Provider::ClaudeAgentSdk => "anthropic",
        other => other.name(),
    }
}

fn text_parts(text: &str) -> serde_json::Value {
    json!([{"type": "text", "content": text}])
}
