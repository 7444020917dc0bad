//! The interpreter on a scripted host, with no runtime and no real time.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::{pending, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::effect::*;
use super::*;
use crate::analysis::Settings;
use crate::check::testing::analysis;
use crate::data::Data;
use crate::event::{Activity, AnswerOrigin, Event, Timestamp, Usage};
use crate::plan::Plan;
use crate::prompt::Picked;
use crate::testing::clock::VirtualClock;

/// A model takes a second, uses a million tokens, and repeats its prompt. A script echoes its arguments.
#[derive(Default)]
struct ScriptedHost {
    clock: VirtualClock,
    /// How many more prompts are answered, each with its first choice.
    answers_left: Cell<usize>,
    /// Every response by the JSON of its id, as JSON. One that is here is not made again.
    recorded: RefCell<HashMap<String, String>>,
    performed: RefCell<Vec<String>>,
    events: RefCell<Vec<Event>>,
    paces: bool,
}

impl ScriptedHost {
    fn run(&self, plan: &Plan, state: State) -> (Outcome, State) {
        let (host, options) =
            (Host { effects: self, prompter: self, store: None, events: self }, Options::default());
        let run = Run::new(plan, &options, state, host);
        let outcome = self.clock.drive(run.execute(pending())).now_or_never().unwrap();
        let stored = serde_json::to_string(&*run.state()).unwrap();
        (outcome, serde_json::from_str(&stored).unwrap())
    }

    async fn respond(
        &self,
        request: Request,
        reporter: &dyn Reporter,
    ) -> Result<Response, EffectError> {
        match request {
            Request::Model(request) => {
                if !reporter.may_spend().await {
                    return Err(EffectError::new(EffectErrorKind::OverBudget, "refused"));
                }
                self.clock.sleep_until(self.now() + Duration::from_secs(1)).await;
                let (model, usage) =
                    (request.model.unwrap(), Usage { input: 1_000_000, ..Usage::default() });
                reporter.report(match request.prompt.as_str() {
                    "uncounted" => Activity::Uncounted { model: model.clone() },
                    _ => Activity::Spent { model: model.clone(), usage, cost_usd: None },
                });
                let answer = match request.kind {
                    RequestKind::Validator => {
                        json!({"passed": false, "issues": [request.prompt.len()]}).into()
                    }
                    _ => request.prompt.into(),
                };
                Ok(Response::Model(ModelResponse {
                    answer,
                    model,
                    session: None,
                    conversation: None,
                }))
            }
            Request::Script(request) => Ok(Response::Script(ScriptResponse {
                stdout: request.args.join(" ").into(),
                stderr: "".into(),
                exit_code: Some(0),
                error_file: None,
            })),
            _ => Ok(Response::Workflow(None)),
        }
    }

    fn count(&self, kind: &str) -> usize {
        self.events.borrow().iter().filter(|event| event.kind.name() == kind).count()
    }
}

impl Effects for ScriptedHost {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        let (key, request) =
            (json!(id).to_string(), serde_json::from_value(json!(request)).unwrap());
        Box::pin(async move {
            if let Some(response) = self.recorded.borrow().get(&key) {
                return Ok(serde_json::from_str(response).unwrap());
            }
            let response = self.respond(request, reporter).await?;
            self.recorded.borrow_mut().insert(key, json!(response).to_string());
            self.performed.borrow_mut().extend((id.name != "workflow").then(|| id.step.address()));
            Ok(response)
        })
    }

    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn sleep_until(&self, deadline: Timestamp) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.clock.sleep_until(deadline))
    }

    fn paces_model_calls(&self) -> bool {
        self.paces
    }
}

impl Prompter for ScriptedHost {
    fn ask<'a>(&'a self, _: EffectId, _: &'a Prompt) -> LocalBoxFuture<'a, Option<Answer>> {
        let left = self.answers_left.replace(self.answers_left.get().saturating_sub(1));
        let picked = Picked { index: 0, text: Some("50".into()) };
        Box::pin(ready((left > 0).then_some(Answer { picked, origin: AnswerOrigin::Terminal })))
    }
}

impl EventSink for ScriptedHost {
    fn emit(&self, event: Event) {
        self.events.borrow_mut().push(event);
    }
}

/// `settings` go under `workflow`, and the first step is `a`. Each call of a model costs a dollar.
fn plan(settings: &str, rest: &str) -> Plan {
    let text = format!(
        "workflow: {{name: w, entry_point: a, runtime: {{provider: claude, default_model: m}},
  cost: {{pricing: {{m: {{input_per_mtok: 1, output_per_mtok: 0}}, wordy: {{input_per_mtok: 1, output_per_mtok: 1000}}}}}},
  input: {{rows: {{type: array, default: [0, 1, 2, 3, 4, 5, 6, 7]}}}}, {settings}}}\n{rest}"
    );
    // Some of these are written to reach a limit.
    let levels = ["iteration-limit", "time-limit"]
        .map(|rule| (rule.to_owned(), crate::diagnostic::Level::Off))
        .into();
    let analysis = analysis(&text, &Settings { levels, ..Settings::default() });
    let errors: Vec<_> = analysis
        .diagnostics
        .iter()
        .filter(|it| it.is_error())
        .map(|it| it.message.clone())
        .collect();
    analysis.into_plan().unwrap_or_else(|| panic!("{errors:?}"))
}

fn start() -> State {
    State::new(Default::default(), 7)
}

#[track_caller]
fn output(outcome: Outcome) -> Value {
    match outcome {
        Outcome::Completed(result) => Data::from(result.output).to_value(),
        Outcome::Failed(failure) => panic!("{}", failure.diagnostic.message),
        Outcome::Suspended(prompts) => panic!("{prompts:?}"),
    }
}

#[track_caller]
fn failure(outcome: Outcome) -> Failure {
    let Outcome::Failed(failure) = outcome else { panic!("it did not fail") };
    failure
}

fn everything() -> Plan {
    plan(
        "limits: {max_iterations: 3}",
        "agents:
  - {name: a, prompt: '{{ range(1000) | random }}', routes: [{to: a, when: 'context_iteration < 2'}, {to: ask}]}
  - {name: ask, type: questions, questions: [{text: One?}, {text: Two?}], routes: [{to: each}]}
for_each:
  - {name: each, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 3, failure_mode: continue_on_error,
     agent: {name: one, type: workflow, workflow: child.yaml}}
output: {all: '{{ [a, ask, each, range(1000) | random] | tojson }}'}
# file: child.yaml
workflow: {name: child, entry_point: say}
agents:
  - {name: say, type: script, command: echo, args: ['{{ range(1000) | random }}'], routes: [{to: ok, when: 'rand() < 0.7'}, {to: $end}]}
  - {name: ok, type: human_gate, prompt: Well?, options: [{label: Go, value: go, route: $end}]}
output: {said: '{{ say.output.stdout }} {{ context.history }}'}",
    )
}

#[test]
fn a_run_suspended_at_every_prompt_gives_the_same_result_and_repeats_nothing() {
    let (plan, whole) =
        (everything(), ScriptedHost { answers_left: 99.into(), ..Default::default() });
    let expected = output(whole.run(&plan, start()).0);
    let (host, mut state, mut suspensions) = (ScriptedHost::default(), start(), 0);
    let result = loop {
        let (outcome, saved) = host.run(&plan, state);
        let Outcome::Suspended(_) = outcome else { break output(outcome) };
        host.recorded.take();
        host.answers_left.set(1);
        (state, suspensions) = (saved, suspensions + 1);
    };
    assert_eq!(result, expected);
    assert_eq!(suspensions, 99 - whole.answers_left.get());
    assert!(suspensions > 5, "{suspensions}");
    assert_eq!(host.performed.take(), whole.performed.take());
}

#[test]
fn a_run_replayed_from_its_responses_gives_the_same_result() {
    let (plan, host) =
        (everything(), ScriptedHost { answers_left: 99.into(), ..Default::default() });
    let first = output(host.run(&plan, start()).0);
    assert_eq!(host.performed.take().len(), 10);
    assert_eq!(output(host.run(&plan, start()).0), first);
    assert!(host.performed.take().is_empty());
    assert_ne!(output(host.run(&plan, State::new(Default::default(), 8)).0), first);
}

#[test]
fn every_event_is_read_back_and_fits_the_schema() {
    let host = ScriptedHost { answers_left: 99.into(), ..Default::default() };
    output(host.run(&everything(), start()).0);
    let schema = jsonschema::validator_for(&crate::event::schema()).unwrap();
    for event in host.events.take() {
        let line = json!(event);
        assert!(schema.is_valid(&line), "{line}");
        let read: Event = serde_json::from_value(line.clone()).unwrap();
        assert_eq!((json!(read), read.step.address()), (line, event.step.address()));
    }
}

#[test]
fn a_group_names_the_error_of_an_item_that_failed_before_a_handover() {
    let steps = "agents: []
for_each: [{name: a, type: for_each, source: workflow.input.rows, as: row, failure_mode: all_or_nothing, agent: {name: one, prompt: '{{ 1 // row }}'}}]";
    let (plan, options) = (plan("limits: {max_iterations: 20}", steps), Options::default());
    let scripted = ScriptedHost::default();
    let host = || Host { effects: &scripted, prompter: &scripted, store: None, events: &scripted };
    let first = Run::new(&plan, &options, start(), host());
    let mut execution = Box::pin(first.execute(pending()));
    assert!((&mut execution).now_or_never().is_none());
    let handover = first.hand_over(execution);

    let second = Run::new(&plan, &options, first.state().clone(), host());
    second.take_over(handover);
    let outcome = scripted.clock.drive(second.execute(pending())).now_or_never().unwrap();
    let message = failure(outcome).diagnostic.message;
    assert!(message.starts_with("`0` failed: ") && message.contains("zero"), "{message}");
}

fn fan_out(child_limits: &str, prompt: &str) -> String {
    format!(
        "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 2, failure_mode: continue_on_error,
     agent: {{name: one, type: workflow, workflow: child.yaml, input_mapping: {{row: '{{{{ row }}}}'}}}}}}
output: {{failed: '{{{{ a.errors | length }}}}'}}
# file: child.yaml
workflow: {{name: child, entry_point: ask, input: {{row: {{type: number}}}}, limits: {{{child_limits}}}}}
agents: [{{name: ask, prompt: {prompt}, routes: [{{to: ask, when: 'context_iteration <= workflow_input.row'}}, {{to: $end}}]}}]"
    )
}

#[test]
fn an_enforced_budget_holds_in_sub_workflows_and_no_group_absorbs_it() {
    let host = ScriptedHost::default();
    let limited = plan(
        "limits: {budget_usd: 3.5, budget_mode: enforce, max_iterations: 9}",
        &fan_out("", "Go."),
    );
    let (outcome, state) = host.run(&limited, start());
    assert_eq!(failure(outcome).cause, Cause::Budget);
    assert_eq!((state.totals.spend().cost_usd, host.count("budget_exceeded")), (Some(4.0), 1));
    // With a higher budget, no call is paid for twice.
    host.recorded.take();
    let (outcome, state) = host.run(&plan("", &fan_out("", "Go.")), state);
    assert_eq!(
        (output(outcome), state.totals.spend().cost_usd),
        (json!({"failed": 0}), Some(36.0))
    );
}

#[test]
fn calls_that_could_together_pass_the_budget_wait_and_lose_no_time_limit() {
    let steps = "agents: []
for_each: [{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 8, agent: {name: one, prompt: Go., timeout_seconds: 1.5}}]";
    // At first a call is guessed to cost a tenth of a dollar.
    for (budget, spent, seconds) in [(0.05, 1.0, 1.0), (0.25, 3.0, 1.0), (99.0, 8.0, 1.0)] {
        let host = ScriptedHost { paces: true, ..Default::default() };
        let limits = format!("limits: {{budget_usd: {budget}, budget_mode: enforce}}");
        let (_, state) = host.run(&plan(&limits, steps), start());
        assert_eq!((state.totals.spend().cost_usd, host.now().seconds()), (Some(spent), seconds));
    }
    // With a price on output too, the guess is over the budget, so the first call goes alone.
    let steps = steps.replace("Go.,", "Go., model: wordy,");
    for (budget, spent, seconds) in [(3.5, 4.0, 2.0), (8.5, 8.0, 2.0)] {
        let host = ScriptedHost { paces: true, ..Default::default() };
        let limits = format!("limits: {{budget_usd: {budget}, budget_mode: enforce}}");
        let (_, state) = host.run(&plan(&limits, &steps), start());
        assert_eq!((state.totals.spend().cost_usd, host.now().seconds()), (Some(spent), seconds));
        assert_eq!((host.count("agent_timeout"), host.count("notice")), (0, 1));
    }
}

#[test]
fn the_budget_of_a_sub_workflow_fails_only_its_item() {
    let plan = plan("", &fan_out("budget_usd: 2.5, budget_mode: enforce", "Go."));
    assert_eq!(output(ScriptedHost::default().run(&plan, start()).0), json!({"failed": 6}));
}

#[test]
fn an_enforced_budget_stops_at_a_call_that_it_cannot_price_or_count() {
    for (step, calls, problem) in
        [("Go., model: other", 0, "has no price"), ("uncounted", 2, "did not report")]
    {
        let (host, plan) = (
            ScriptedHost::default(),
            plan("limits: {budget_usd: 99, budget_mode: enforce}", &fan_out("", step)),
        );
        assert!(failure(host.run(&plan, start()).0).diagnostic.message.contains(problem));
        assert_eq!(host.performed.take().len(), calls);
    }
}

#[test]
fn a_steps_timeout_covers_its_validator_which_sees_the_whole_answer() {
    let step = |seconds| {
        format!(
        "agents: [{{name: a, prompt: \"{{{{ 'x' * 20000 }}}}\", timeout_seconds: {seconds}, validator: {{criteria: Short.}}}}]
output: {{said: '{{{{ a.output.result }}}}'}}"
    )
    };
    let run = |seconds| ScriptedHost::default().run(&plan("", &step(seconds)), start()).0;
    assert_eq!(failure(run(2.5)).cause, Cause::StepTimeout);
    let said = output(run(3.5))["said"].as_str().unwrap().to_owned();
    assert!(said.rsplit("- ").next().unwrap().parse::<usize>().unwrap() > 40_000);
}

#[test]
fn a_resumed_wait_waits_only_for_what_is_left() {
    let (host, step) = (ScriptedHost::default(), "agents: [{name: a, type: wait, duration: 10s}]");
    let (outcome, state) = host.run(&plan("limits: {timeout_seconds: 4}", step), start());
    assert_eq!(failure(outcome).cause, Cause::WorkflowTimeout);
    output(host.run(&plan("", step), state).0);
    assert_eq!(host.now().seconds(), 10.0);
}

#[test]
fn a_gate_put_before_a_half_done_group_is_met_and_costs_no_item() {
    let steps = |to| {
        format!(
        "agents:
  - {{name: a, type: set, value: x, routes: [{{to: {to}}}]}}
  - {{name: ok, type: human_gate, prompt: Well?, options: [{{label: Go, value: go, route: each}}]}}
for_each: [{{name: each, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 1, agent: {{name: one, prompt: Go.}}}}]"
    )
    };
    let host = ScriptedHost::default();
    let (_, state) =
        host.run(&plan("limits: {budget_usd: 3, budget_mode: enforce}", &steps("each")), start());
    let (outcome, state) = host.run(&plan("", &steps("ok")), state);
    assert!(matches!(outcome, Outcome::Suspended(prompts) if prompts[0].address == "ok"));
    host.recorded.take();
    host.answers_left.set(1);
    output(host.run(&plan("", &steps("ok")), state).0);
    assert_eq!(host.performed.take().len(), 8);
}

#[test]
fn routing_again_reads_the_results_as_they_were_before_trimming() {
    let plan = plan(
        "context: {max_tokens: 1}",
        "agents:
  - {name: a, prompt: Go., routes: [{to: ok, when: \"{{ output.result == 'Go.' }}\"}, {to: $end}]}
  - {name: ok, type: human_gate, prompt: Well?, options: [{label: Go, value: go, route: $end}]}",
    );
    let host = ScriptedHost::default();
    let (_, state) = host.run(&plan, start());
    assert!(matches!(host.run(&plan, state).0, Outcome::Suspended(_)));
}
