//! An enforced budget, inside the tool loop of a vendor's program.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::rig::{CLAUDE_CODE, COPILOT, Rig, shell};
use crate::support::model::{Model, Reply};

crate::on_providers!(
    [a_budget_stops_a_tool_loop, a_budget_stops_a_subagent, no_request_follows_a_subagents_answer],
    copilot = COPILOT,
    claude_code = CLAUDE_CODE,
    hermes = HERMES
);

/// Each request costs $1, so the budget allows three.
pub fn three_requests() -> Value {
    let price = json!({"input_per_mtok": 10_000, "output_per_mtok": 0});
    json!({
        "step": {"model": "claude-haiku-4-5", "prompt": "Keep going."},
        "settings": {
            "cost": {"pricing": {"claude-haiku-4-5": price}},
            "limits": {"budget_usd": 2.5, "budget_mode": "enforce"},
        },
    })
}

/// A command that ends once the main agent's answer is in the event log, and so its cost is known.
pub const AWAIT_ANSWER: &str =
    "until grep -rqs 'under wa[y]' $TMPDIR/conductor; do sleep 0.1; done";

/// The main agent starts a task and answers. A subagent then ends in two requests, and wakes it.
pub fn leaving_at_work(provider: &'static str, task: Reply) -> Model {
    let main = Mutex::new([task, Reply::text("It is under way.")].into_iter());
    Model::answering(move |request| match request.mentions("Keep going.") {
        true => main.lock().unwrap().next().unwrap_or_else(|| Reply::text("It has ended.")),
        false if request.tool_results().is_empty() => shell(provider, AWAIT_ANSWER),
        false => Reply::text("Done."),
    })
}

fn assert_stops_after_three(provider: &str, model: Model) {
    let rig = Rig::new(provider, model, three_requests());

    let outcome = rig.run().exits(1).says("budget").says("$3.00");

    assert_eq!(rig.model.requests().len(), 3, "{}", outcome.stderr);
}

fn a_budget_stops_a_tool_loop(provider: &'static str) {
    assert_stops_after_three(provider, Model::answering(move |_| shell(provider, "true")));
}

fn delegation(provider: &str) -> Reply {
    let (about, prompt) = ("Delegated", "Work on.");
    match provider {
        COPILOT => Reply::call(
            "task",
            json!({"agent_type": "general-purpose", "name": "n", "description": about, "prompt": prompt}),
        ),
        CLAUDE_CODE => Reply::call(
            "Agent",
            json!({"description": about, "prompt": prompt, "run_in_background": false}),
        ),
        _ => Reply::call("delegate_task", json!({"goal": prompt})),
    }
}

fn a_budget_stops_a_subagent(provider: &'static str) {
    let loops = (0..20).map(|_| shell(provider, "true"));
    let replies = [delegation(provider)].into_iter().chain(loops);
    assert_stops_after_three(provider, Model::script(replies));
}

fn no_request_follows_a_subagents_answer(provider: &'static str) {
    let done = || Reply::text("Done.");
    let replies = [delegation(provider), shell(provider, "true"), done(), done()];
    assert_stops_after_three(provider, Model::script(replies));
}
