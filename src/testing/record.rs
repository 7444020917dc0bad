//! A case that replays a stored run, made from its events.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::mocks::result_names;
use crate::data::Data;
use crate::event::{ErrorInfo, Event, EventKind, RaisedError, StepRef};
use crate::ir::{Callee, Program, Step, StepKind, Workflow, error_kind};

/// What a run's steps were asked for, and how the run ended.
#[derive(Default)]
pub struct Recording {
    root: Frame,
    inputs: Map<String, Value>,
    output: Map<String, Value>,
    failure: Option<ErrorInfo>,
    extra_iterations: Vec<u32>,
    /// How many times the run has been started: once, and once more for each resume.
    starts: usize,
}

/// One call of a workflow.
#[derive(Default)]
struct Frame {
    executions: Vec<Execution>,
    /// The executions of each step or item, oldest first.
    by_slot: HashMap<String, Vec<usize>>,
}

#[derive(Default)]
struct Execution {
    /// For an item, its group's.
    name: String,
    round: usize,
    is_item: bool,
    is_in_group: bool,
    /// The start of the run in which it began.
    start: usize,
    has_ended: bool,
    /// Whether the run went on from it.
    was_left: bool,
    /// Whether a model or a tool was asked, so that a failure came from outside.
    has_asked: bool,
    output: Option<Value>,
    /// Its failure, as an error route sees it.
    error: Option<RaisedError>,
    /// The keys of its scripted result that are no part of its output.
    result: Map<String, Value>,
    inner: Frame,
}

impl Recording {
    pub fn of(events: impl Iterator<Item = Event>) -> Self {
        let mut recording = Self::default();
        events.for_each(|event| recording.on_event(event));
        recording
    }

    /// A case without its name. `shared_inputs` are those that the test file gives
    /// to every case, which must not take the place of the defaults that the run had.
    pub fn case(&self, program: &Program, shared_inputs: &[&str]) -> Map<String, Value> {
        let root = program.root();
        let mut inputs = self.inputs.clone();
        inputs.retain(|name, _| root.inputs.is_empty() || root.input(name).is_some());
        for input in shared_inputs.iter().filter_map(|name| root.input(name)) {
            if let Some(default) = input.fallback() {
                inputs.entry(input.name.as_str()).or_insert(default);
            }
        }
        let mut writer = ResultWriter { program, starts: self.starts, failures: Vec::new() };
        let steps = writer.steps(&self.root, root);

        let top_level = self.root.counted(self.starts).filter(|it| !it.is_in_group);
        let path = Vec::from_iter(top_level.map(|it| it.name.as_str()));
        let (mut output, fields) = (self.output.clone(), result_names(root));
        output.retain(|name, _| fields.contains(&name.as_str()));
        // A rule's name outlasts the wording of its message.
        let failure = self.failure.as_ref().map(|ErrorInfo { message, diagnostic, .. }| {
            let scripted = writer.failures.iter().rfind(|scripted| message.contains(*scripted));
            let rule = diagnostic.as_ref().map(|it| it.rule.as_str());
            scripted.copied().or(rule).unwrap_or(message)
        });
        let expect = without_empty(json!({"path": path, "failure": failure, "output": output}));
        let extra = Some(&self.extra_iterations).filter(|it| !it.is_empty());
        without_empty(
            json!({"inputs": inputs, "steps": steps, "extra_iterations": extra, "expect": expect}),
        )
    }

    fn on_event(&mut self, Event { step, kind, .. }: Event) {
        let values = |map: &crate::data::Map| {
            Map::from_iter(map.iter().map(|(name, it)| (name.clone(), it.to_value())))
        };
        match kind {
            EventKind::WorkflowStarted(started) if step.path.is_empty() => {
                self.inputs.extend(values(&started.inputs));
                (self.starts, self.output, self.failure) = (self.starts + 1, Map::new(), None);
            }
            EventKind::WorkflowCompleted(end) if step.path.is_empty() => {
                self.output = values(&end.output)
            }
            EventKind::IterationLimitResolved(it) if it.additional_iterations > 0 => {
                self.extra_iterations.push(it.additional_iterations);
            }
            EventKind::WorkflowFailed(end) if step.path.is_empty() => {
                self.output = end.output.as_ref().map(values).unwrap_or_default();
                // The reason of a terminate step is the workflow's own text.
                self.failure = Some(match end.termination_reason {
                    Some(message) => ErrorInfo { message, ..ErrorInfo::default() },
                    None => end.error,
                });
            }
            kind => {
                let Some(frame) = self.root.at(&step.path) else { return };
                match kind {
                    EventKind::StepStarted(started) => {
                        frame.start(&step, started.round, self.starts)
                    }
                    kind => {
                        frame.current(&step.slot()).into_iter().for_each(|it| it.on_event(&kind))
                    }
                }
            }
        }
    }
}

impl Frame {
    fn at(&mut self, path: &[String]) -> Option<&mut Self> {
        path.iter().try_fold(self, |frame, slot| Some(&mut frame.current(slot)?.inner))
    }

    /// The latest, or the one before it if a group lists a member twice and both are under way.
    fn current(&mut self, slot: &str) -> Option<&mut Execution> {
        let all = self.by_slot.get(slot)?;
        let latest = &self.executions[*all.last()?];
        let together = all.iter().rev().take_while(|&&at| {
            (self.executions[at].round, self.executions[at].start) == (latest.round, latest.start)
        });
        let open = together.filter(|&&at| !self.executions[at].has_ended).last();
        self.executions.get_mut(*open.or(all.last())?)
    }

    /// A resume starts an unfinished step again, and then only its new result counts. The steps of
    /// its sub-workflow that had finished are not repeated, so they stay.
    fn start(&mut self, step: &StepRef, round: usize, start: usize) {
        let (name, is_item, is_in_group) =
            (step.name.clone(), step.item_key.is_some(), step.is_in_group());
        let new = Execution { name, round, is_item, is_in_group, start, ..Execution::default() };
        let all = self.by_slot.entry(step.slot()).or_default();
        match all.last().map(|&at| &mut self.executions[at]) {
            Some(old) if old.round == round && old.start < start && !old.was_left => {
                *old = Execution { inner: std::mem::take(&mut old.inner), ..new };
            }
            _ => {
                all.push(self.executions.len());
                self.executions.push(new);
            }
        }
    }

    /// Without a step at which the run stopped, if the resume took another route.
    fn counted(&self, starts: usize) -> impl Iterator<Item = &Execution> {
        let counts = move |it: &&Execution| {
            it.start == starts || it.is_in_group || it.was_left || it.output.is_some()
        };
        self.executions.iter().filter(counts)
    }
}

impl Execution {
    fn on_event(&mut self, kind: &EventKind) {
        match kind {
            EventKind::AgentPromptRendered(_) | EventKind::McpStarted(_) => self.has_asked = true,
            EventKind::ScriptCompleted(it) => {
                self.exit(Some(&it.stdout), Some(&it.stderr), it.exit_code)
            }
            EventKind::ScriptFailed(it) => match it.error.exit_code {
                Some(code) => self.exit(it.error.stdout.as_ref(), it.error.stderr.as_ref(), code),
                None => self.has_asked = it.error.error_type == "ExecutionError",
            },
            EventKind::GateResolved(it) if it.prompt_id.is_none() => {
                let text = it.additional_input.values().next();
                self.result = without_empty(json!({"choose": it.selected_option, "text": text}));
            }
            EventKind::StepCompleted(it) => {
                self.output = Some(it.output.as_ref().map_or(Value::Null, Data::to_value));
                self.has_ended = true;
            }
            EventKind::StepFailed(it) => {
                self.error.clone_from(&it.error);
                self.result
                    .extend(self.has_asked.then(|| ("fail".into(), it.message.as_str().into())));
                self.has_ended = true;
            }
            EventKind::McpCompleted(it) if it.is_error => {
                (self.has_asked, self.result) = (false, without_empty(json!({"is_error": true})));
            }
            EventKind::StepRouted(_) | EventKind::StepRetrying(_) => self.was_left = true,
            _ => {}
        }
    }

    /// Only an error that came from outside is scripted. The interpreter raises the others again.
    fn result_with_error(&self, step: &Step) -> Map<String, Value> {
        let mut result = self.result.clone();
        let Some(RaisedError { kind, message, details, .. }) = &self.error else { return result };
        let is_builtin = step.kind.builtin_errors().any(|it| it.name == kind && !it.is_opt_in());
        let is_scripts_own =
            matches!(step.kind, StepKind::Script(_)) && !error_kind::is_reserved(kind);
        if is_scripts_own || (is_builtin && self.has_asked) {
            let details = without_empty(Data::from(details.clone()).to_value());
            result
                .extend(without_empty(json!({"fail": message, "kind": kind, "details": details})));
        } else if result.contains_key("is_error") {
            result.insert("text".into(), message.as_str().into());
        }
        result
    }

    fn exit(&mut self, stdout: Option<&Data>, stderr: Option<&Data>, code: i32) {
        let text =
            |stream: Option<&Data>| stream.map(Data::to_text).unwrap_or_default().into_owned();
        // Without `stdout`, a script that declares an `output` would print a sample.
        let stderr = Some(text(stderr)).filter(|it| !it.is_empty());
        let code = Some(code).filter(|&code| code != 0);
        self.result =
            without_empty(json!({"stdout": text(stdout), "stderr": stderr, "exit_code": code}));
    }
}

struct ResultWriter<'a> {
    program: &'a Program,
    starts: usize,
    /// The message of each `fail`.
    failures: Vec<&'a str>,
}

impl<'a> ResultWriter<'a> {
    /// A step that the workflow no longer has is left out.
    fn steps(&mut self, frame: &'a Frame, workflow: &Workflow) -> Map<String, Value> {
        let by_name: HashMap<_, _> =
            workflow.named_steps().map(|(_, step)| (step.name.as_str(), step)).collect();
        let mut lists: IndexMap<&str, Vec<Value>> = IndexMap::new();
        for execution in frame.counted(self.starts) {
            let step = match by_name.get(execution.name.as_str()) {
                Some(Step { kind: StepKind::ForEach(group), .. }) if execution.is_item => {
                    &workflow[group.body]
                }
                Some(step) if !step.kind.is_group() => step,
                _ => continue,
            };
            let result = self.result(execution, step);
            lists.entry(&execution.name).or_default().push(shortest(result));
        }
        let entries = lists.into_iter().filter_map(|(name, mut results)| {
            // The last result repeats.
            while matches!(&results[..], [.., before, last] if before == last) {
                results.pop();
            }
            let results = if results.len() == 1 { results.remove(0) } else { results.into() };
            (results != json!({})).then(|| (name.to_owned(), results))
        });
        entries.collect()
    }

    fn result(&mut self, execution: &'a Execution, step: &Step) -> Map<String, Value> {
        let raised = execution.error.as_ref().map(|error| error.message.as_str());
        let failure = execution.result.get("fail").and_then(Value::as_str);
        self.failures.extend(failure.map(|message| raised.unwrap_or(message)));
        let output = execution.output.as_ref().filter(|output| output.is_object());
        without_empty(match (&step.kind, output) {
            (StepKind::Call(call), _) if let Callee::Local(id) = *call.callee => {
                json!({"steps": self.steps(&execution.inner, &self.program[id])})
            }
            (StepKind::Model(model), Some(output)) => match &model.output {
                None => json!({"reply": output["result"]}),
                Some(fields) => {
                    let declared = fields.iter().filter_map(|(name, _)| {
                        Some((name.value.clone(), output.get(&**name)?.clone()))
                    });
                    json!({"output": Map::from_iter(declared)})
                }
            },
            (StepKind::Tool(_), Some(output)) => {
                let texts = items(&output["content"]).filter_map(|block| block["text"].as_str());
                json!({
                    "text": Vec::from_iter(texts).join("\n"),
                    "output": output["structured"].as_object(),
                    "is_error": output["is_error"].as_bool().filter(|&is_error| is_error),
                })
            }
            (StepKind::Questions(_), Some(output)) => {
                let aborted = output["outcome"] == "aborted";
                // A case aborts at the first question that it does not answer.
                let given = items(&output["items"])
                    .filter(|it| it["answer"].is_string() && (aborted || it["source"] != "default"))
                    .filter_map(|it| Some((it["id"].as_str()?.to_owned(), it["answer"].clone())));
                json!({"answers": Map::from_iter(given), "abort": aborted.then_some(true)})
            }
            _ => execution.result_with_error(step).into(),
        })
    }
}

/// Text alone stands for a result that has only its usual key.
fn shortest(result: Map<String, Value>) -> Value {
    let usual = ["reply", "stdout", "text", "choose"].iter().find_map(|key| result.get(*key));
    usual.filter(|_| result.len() == 1).cloned().unwrap_or(result.into())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The entries of `object` that are not null or an empty mapping.
fn without_empty(object: Value) -> Map<String, Value> {
    let Value::Object(mut map) = object else { return Map::new() };
    map.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|it| !it.is_empty()));
    map
}
