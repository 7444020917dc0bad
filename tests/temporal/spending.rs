//! Budgets, policies and time limits, across workers.

use std::sync::Barrier;

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::model::{Model, Reply};
use crate::support::{Project, server};
use crate::{CLAUDE, data_of, fan_out, lines, project, script, workflow};

/// Each scripted reply costs a dollar.
const PRICE: &str = "cost: {pricing: {m: {input_per_mtok: 9000, output_per_mtok: 10000}}}";

fn runtime_with_a_tool() -> String {
    let servers =
        format!("mcp_servers: {{t: {{command: {}, args: [--tools, look]}}}}", server::command());
    CLAUDE.replace('}', &format!(", {servers}}}"))
}

fn agents(settings: &str, group: &str, agent: &str) -> Project {
    project(
        &format!("input: {{rows: {{type: array, default: [0, 1, 2, 3, 4, 5]}}}}\n{settings}"),
        &format!(
            "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.rows, as: n, max_concurrent: 6, {group}
     agent: {{name: one, prompt: 'Do {{{{ n }}}}.', {agent}}}}}"
        ),
    )
}

#[test]
#[ignore = "needs Temporal"]
fn a_budget_stops_the_tool_loops_of_all_workers() {
    let runtime = runtime_with_a_tool();
    let limits = "limits: {budget_usd: 10, budget_mode: enforce}";
    let (cluster, project) =
        (Cluster::start(), agents(&format!("{runtime}\n{PRICE}\n{limits}"), "", ""));
    let model = Model::answering(|_| Reply::call("t__look", json!({})));
    let _workers = [(); 3].map(|()| cluster.worker_for(&project, &model, "1"));
    cluster.run(&project, &[]).run().exits(1).says("the budget is $10");
    // Each of the three slots may have a request under way when the budget is reached.
    let requests = model.requests().len();
    assert!((10..=12).contains(&requests), "{requests} requests");
    assert_eq!(data_of(&project, "agent_usage").len(), requests);
    cluster.record("budget", 0);
}

#[test]
#[ignore = "needs Temporal"]
fn the_wait_for_a_slot_does_not_count_against_a_steps_time() {
    let project = agents(CLAUDE, "failure_mode: all_or_nothing,", "timeout_seconds: 1");
    let (cluster, model) = (Cluster::start(), Model::answering(|_| Reply::hang()));
    let _worker = cluster.worker_for(&project, &model, "2");
    cluster.run(&project, &[]).run().exits(1).says("timed out after 1 s");
    model.wait_for_hang_ups(model.requests().len());
    // Six steps take turns in two slots, and each has its whole second.
    let timeouts = data_of(&project, "agent_timeout");
    let longest = timeouts.iter().filter_map(|it| it["elapsed"].as_f64()).fold(0.0, f64::max);
    assert!(timeouts.len() == 6 && longest > 2.5, "{timeouts:?}");
}

#[test]
#[ignore = "needs Temporal"]
fn the_requests_of_a_cancelled_step_are_counted() {
    let runtime = runtime_with_a_tool();
    let project = fan_out(
        2,
        &format!("{runtime}\n{PRICE}"),
        "max_concurrent: 2, failure_mode: fail_fast",
        "",
    );
    let settings = format!("input: {{n: {{type: number}}}}\n{runtime}");
    let steps = "agents: [{name: a, prompt: 'Item {{ workflow.input.n }}.'}]\noutput: {said: x}";
    project.write("one.yaml", workflow(&settings, steps));
    // One item fails once the other has had a reply, and waits for its second.
    let meeting = Barrier::new(2);
    let model = Model::answering(move |request| {
        let is_doomed = request.mentions("Item 1.");
        if !is_doomed && request.tool_results().is_empty() {
            return Reply::call("t__look", json!({}));
        }
        meeting.wait();
        if is_doomed { Reply::error(400, "no") } else { Reply::hang() }
    });
    let cluster = Cluster::start();
    let _worker = cluster.worker_for(&project, &model, "2");
    cluster.run(&project, &[]).run().exits(1).says("$1.0000");
    let step = project.run(&["inspect", "r", "--json"]).exits(0).json()["steps"][0].take();
    assert_eq!((data_of(&project, "agent_usage").len(), &step["cost_usd"]), (1, &json!(1.0)));
}

#[test]
#[ignore = "needs Temporal"]
fn a_policy_counts_the_steps_of_all_workers_and_histories() {
    let mut step = script("a", "echo ran >> log", "$end");
    step["routes"] = json!([{"to": "$end", "when": "exit_code != 0"}, {"to": "a"}]);
    let project = project("limits: {max_iterations: 8}", &format!("agents: [{step}]"))
        .file("conductor.toml", "[[policy]]\nname = 'few'\nsteps = ['a']\nat_most = {runs = 8}\n");
    let cluster = Cluster::with_short_histories();
    let _workers = [(); 2].map(|()| cluster.worker(&project));
    cluster.run(&project, &[]).stdin("5\n").run().exits(1).says("policy-broken");
    assert!(cluster.histories().len() > 1);
    assert_eq!(lines(&project, "log").len(), 8);
}
