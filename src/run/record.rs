//! The lines of the event log that are not particular to one kind of step.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::step::Task;
use super::workflow::Instance;
use super::{Ending, Failure};
use crate::event::{Activity, Event};
use crate::ir::{Callee, Setting, Status, Step, StepKind, Target};

impl Instance<'_> {
    pub fn record_start(&self) {
        let (options, workflow, site) = (self.run.options, self.workflow, self.site());
        let sources = &self.run.plan.sources;
        let (mut agents, mut parallel, mut for_each, mut routes) = (vec![], vec![], vec![], vec![]);
        let mut providers = Map::new();
        for (_, step) in workflow.named_steps() {
            let name = step.name.as_str();
            let mut route = |to: Target, when: Option<String>| {
                routes.push(json!({"from": name, "to": site.target(to), "when": when}));
            };
            step.routes
                .iter()
                .for_each(|it| route(*it.to, it.when.as_ref().map(|when| when.text.clone())));
            match &step.kind {
                StepKind::Parallel(group) => {
                    let members: Vec<_> =
                        group.members.iter().map(|id| workflow[**id].name.as_str()).collect();
                    parallel.push(json!({"name": name, "agents": members}));
                }
                StepKind::ForEach(group) => {
                    for_each
                        .push(json!({"name": name, "source": sources.slice(group.source.span)}));
                }
                StepKind::Gate(gate) => {
                    gate.options.iter().for_each(|it| {
                        route(*it.route, Some(format!("selection == '{}'", it.value.0)))
                    });
                    agents.push(self.description(step));
                }
                _ => agents.push(self.description(step)),
            }
        }
        for (_, model) in self.run.plan.program.model_steps() {
            providers
                .entry(model.provider.name.name())
                .or_insert_with(|| json!({"name": model.provider.name}));
        }
        let mut metadata = workflow.metadata.clone();
        if self.caller.is_none() {
            metadata.extend(options.metadata.clone());
        }
        let log_file = options.event_log.as_deref().map(Path::to_string_lossy);
        let version = env!("CARGO_PKG_VERSION");
        let mut data = json!({
            "name": workflow.name.resolve(&options.variables), "version": version,
            "entry_point": *workflow[*workflow.entry].name,
            "yaml_source": sources.get(workflow.file).map(|file| &file.text),
            "metadata": metadata, "inputs": self.frame().inputs,
            "system": {
                "pid": std::process::id(), "platform": std::env::consts::OS, "conductor_version": version,
                "cwd": options.directory.to_string_lossy(), "started_at": jiff::Timestamp::now().to_string(),
            },
            "run_id": options.run_id, "log_file": log_file, "providers": providers,
        });
        // `json!` would copy these.
        data["agents"] = agents.into();
        data["parallel_groups"] = parallel.into();
        data["for_each_groups"] = for_each.into();
        data["routes"] = routes.into();
        self.run.tell(&site, &Event::Record("workflow_started", &data));
        for text in self.run.state.borrow().guidance.iter().filter(|_| self.caller.is_none()) {
            let data = json!({"agent_name": site.name(), "text": text, "source": "cli"});
            self.run.tell(&site, &Event::Record("guidance_applied", &data));
        }
    }

    fn description(&self, step: &Step) -> Value {
        fn setting<T: serde::Serialize>(setting: &Setting<T>) -> Value {
            match setting {
                Setting::Fixed(value) => json!(value.value),
                Setting::Rendered(template) => json!(template.text),
            }
        }
        let model = if let StepKind::Model(model) = &step.kind { Some(model) } else { None };
        let provider = model.map_or(self.run.plan.program.runtime.provider, |model| model.provider);
        let mut data = json!({
            "name": *step.name, "type": step.kind.name(), "provider_name": provider.name,
            "model": model.and_then(|model| model.model.as_ref()).map(|name| &name.text),
            "reasoning_effort": model.and_then(|model| model.effort.as_ref()).map(setting),
            "context_tier": model.and_then(|model| model.context_tier.as_ref()).map(setting),
        });
        if let StepKind::Call(call) = &step.kind
            && let Callee::Local(id) = *call.callee
        {
            let callee = &self.run.plan.program[id];
            data["subworkflow"] =
                json!({"name": *callee.name, "entry_point": *callee[*callee.entry].name});
        }
        data
    }

    pub fn record_end(&self, outcome: &Result<Ending, Failure>) {
        let site = self.site();
        let (kind, data) = match outcome {
            Err(failure) => {
                ("workflow_failed", merged(json!({"agent_name": site.name()}), error(failure)))
            }
            Ok(Ending { output, terminated }) => {
                let data =
                    json!({"elapsed": self.started.elapsed().as_secs_f64(), "output": output});
                match terminated {
                    None => ("workflow_completed", data),
                    Some(end) => {
                        let kind = if end.status == Status::Failed {
                            "workflow_failed"
                        } else {
                            "workflow_completed"
                        };
                        (kind, merged(data, termination(site.name(), end.status, &end.reason)))
                    }
                }
            }
        };
        self.run.tell(&site, &Event::Record(kind, &data));
    }
}

impl Task<'_> {
    /// Logs an event about this step, with `data` after the step's name.
    pub fn record(&self, kind: &str, mut data: Value) {
        if let Some(fields) = data.as_object_mut() {
            fields.shift_insert(0, "agent_name".to_owned(), self.site.name().into());
            fields.extend(self.site.item_key.map(|key| ("item_key".to_owned(), key.into())));
        }
        self.tell(&Event::Record(kind, &data));
    }

    /// Logs an event about this group, or about the group of this member or item.
    pub fn record_in_group(&self, kind: &str, data: Value) {
        let group = &self.site.workflow[self.site.group.unwrap_or(self.site.id)];
        self.tell(&Event::Record(kind, &merged(json!({"group_name": *group.name}), data)));
    }

    pub fn record_start(&self) {
        self.tell(&Event::Started);
        let kind = &self.site.step().kind;
        if let Some(item) = self.item {
            self.record_in_group(
                "for_each_item_started",
                json!({"item_key": item.key, "index": item.index}),
            );
        } else if self.site.group.is_none()
            && !kind.is_group()
            && !matches!(kind, StepKind::Model(_))
        {
            self.record("agent_started", self.introduction());
        }
    }

    /// A model step is announced once its directory is known.
    pub fn record_model_start(&self, working_dir: &Path) {
        let (name, folder) = (self.site.step().name.as_str(), working_dir.to_string_lossy());
        match (self.site.group, self.site.item_key) {
            (None, _) => self.record("agent_started", merged(self.introduction(), json!({"working_dir": folder}))),
            (_, None) => self.record_in_group("parallel_agent_started", json!({"agent_name": name, "working_dir": folder})),
            (_, Some(key)) => self.record_in_group(
                "for_each_agent_started",
                json!({"agent_name": format!("{name}[{key}]"), "item_key": key, "working_dir": folder}),
            ),
        }
    }

    fn introduction(&self) -> Value {
        json!({"iteration": self.round(), "agent_type": self.site.step().kind.name(), "context_window_max": null})
    }

    pub fn record_finish(&self, output: &Value) {
        let (elapsed, spent) = (self.started.elapsed(), self.spent.get());
        self.tell(&Event::Finished { elapsed, spent });
        if self.site.group.is_none() && !matches!(self.site.step().kind, StepKind::Model(_)) {
            return;
        }
        let usage = json!({"elapsed": self.elapsed(), "tokens": spent.tokens(), "cost_usd": spent.cost_usd});
        if let Some(key) = self.site.item_key {
            let data = merged(json!({"item_key": key, "output": output}), usage);
            return self.record_in_group("for_each_item_completed", data);
        }
        let data = merged(
            usage,
            json!({
                "agent_name": self.site.name(), "model": self.model.take().unwrap_or_default(),
                "context_window_used": spent.input_tokens, "context_window_max": null,
            }),
        );
        if self.site.group.is_some() {
            return self.record_in_group("parallel_agent_completed", data);
        }
        self.record(
            "agent_completed",
            merged(
                data,
                json!({
                    "input_tokens": spent.input_tokens, "output_tokens": spent.output_tokens,
                    "output": output, "output_keys": keys(output),
                }),
            ),
        );
    }

    pub fn record_failure(&self, failure: &Failure) {
        self.tell(&Event::Failed { message: &failure.diagnostic.message });
        let data = merged(json!({"elapsed": self.elapsed()}), error(failure));
        match &self.site.step().kind {
            StepKind::Call(_) => {
                self.record("subworkflow_failed", merged(self.call_site(), data.clone()))
            }
            kind @ (StepKind::Script(_)
            | StepKind::Set(_)
            | StepKind::Wait(_)
            | StepKind::Tool(_)) => {
                self.record(&format!("{}_failed", kind.name()), data.clone());
            }
            _ => {}
        }
        match (self.site.group, self.site.item_key) {
            (None, _) => {}
            (_, None) => self.record_in_group(
                "parallel_agent_failed",
                merged(json!({"agent_name": self.site.name()}), data),
            ),
            (_, Some(key)) => {
                self.record_in_group("for_each_item_failed", merged(json!({"item_key": key}), data))
            }
        }
    }

    pub fn call_site(&self) -> Value {
        let iteration = self.item.map_or_else(|| self.round(), |item| item.index + 1);
        json!({"parent_path": self.site.path, "slot_key": self.site.slot(), "iteration": iteration})
    }

    pub fn record_activity(&self, activity: &Activity) {
        self.tell(&Event::Activity(activity));
        let (kind, data) = match activity {
            Activity::TurnStart { turn } => ("agent_turn_start", json!({"turn": turn})),
            Activity::Message(text) => ("agent_message", json!({"content": text})),
            Activity::Reasoning(text) => ("agent_reasoning", json!({"content": text})),
            Activity::ToolStart { tool, arguments, .. } => {
                ("agent_tool_start", json!({"tool_name": tool, "arguments": arguments}))
            }
            Activity::ToolComplete { tool, result, .. } => {
                ("agent_tool_complete", json!({"tool_name": tool, "result": result}))
            }
            Activity::ToolOutputTruncated { tool, original_chars, kept_chars, spill_path } => (
                "agent_tool_output_truncated",
                json!({
                    "tool_name": tool, "original_chars": original_chars,
                    "kept_chars": kept_chars, "spill_path": spill_path,
                }),
            ),
            Activity::Retry { attempt, max_attempts, error, error_type, delay_seconds } => (
                "agent_retry",
                json!({
                    "attempt": attempt, "max_attempts": max_attempts,
                    "error": error, "error_type": error_type, "delay": delay_seconds,
                }),
            ),
            Activity::ParseRecovery { attempt, max_attempts, reason, error } => (
                "agent_parse_recovery",
                json!({"attempt": attempt, "max_attempts": max_attempts, "reason": reason, "error": error}),
            ),
            Activity::Compaction(compaction) => (compaction.event_type(), json!(compaction)),
            Activity::Warning(text) => return self.tell(&Event::Warning(text)),
            Activity::RequestStart { .. }
            | Activity::RequestEnd { .. }
            | Activity::Spent { .. }
            | Activity::Uncounted { .. }
            | Activity::Notice(_) => return,
        };
        self.record(kind, data);
    }
}

/// The fields by which both a terminate step and its workflow report their end.
pub fn termination(step: &str, status: Status, reason: &str) -> Value {
    let data = json!({"termination_reason": reason, "terminated_by": step, "is_explicit": true, "status": status});
    match status {
        Status::Success => data,
        Status::Failed => merged(
            data,
            json!({"agent_name": step, "error_type": "WorkflowTerminated", "message": reason}),
        ),
    }
}

pub fn keys(output: &Value) -> Vec<&String> {
    output.as_object().into_iter().flat_map(Map::keys).collect()
}

/// Two objects as one.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn error(failure: &Failure) -> Value {
    let data =
        json!({"error_type": failure.cause.error_type(), "message": failure.diagnostic.message});
    merged(data, failure.details.clone().into())
}
