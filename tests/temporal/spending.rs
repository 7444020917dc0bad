//! Budgets, policies and time limits, across workers.

use std::time::Duration;

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::model::{Model, Reply};
use crate::support::{Project, server};
use crate::{CLAUDE, data_of, lines, project, script};

/// Each scripted reply costs a dollar.
const PRICE: &str = "cost: {pricing: {m: {input_per_mtok: 9000, output_per_mtok: 10000}}}";

fn agents(settings: &str, agent: &str) -> Project {
    project(
        &format!("input: {{rows: {{type: array, default: [0, 1, 2, 3, 4, 5]}}}}\n{settings}"),
        &format!(
            "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.rows, as: n, max_concurrent: 6,
     agent: {{name: one, prompt: 'Do {{{{ n }}}}.', {agent}}}}}"
        ),
    )
}

#[test]
#[ignore = "needs Temporal"]
fn a_budget_stops_the_tool_loops_of_all_workers() {
    let servers =
        format!("mcp_servers: {{t: {{command: {}, args: [--tools, look]}}}}", server::command());
    let runtime = CLAUDE.replace('}', &format!(", {servers}}}"));
    let limits = "limits: {budget_usd: 10, budget_mode: enforce}";
    let (cluster, project) =
        (Cluster::start(), agents(&format!("{runtime}\n{PRICE}\n{limits}"), ""));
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
    let project = agents(&format!("{CLAUDE}\n{PRICE}"), "timeout_seconds: 4");
    let (cluster, model) = (
        Cluster::start(),
        Model::answering(|_| Reply::text("Done.").after(Duration::from_secs(1))),
    );
    let worker = cluster.worker_for(&project, &model, "1");
    cluster.run(&project, &[]).run().exits(0).says("$6.0000");
    drop(worker);

    let model = Model::answering(|_| Reply::hang());
    let _worker = cluster.worker_for(&project, &model, "6");
    cluster.call(&project, &["run", "workflow.yaml"]).run().exits(1).says("timed out after 4 s");
    model.wait_for_hang_ups(6);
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
