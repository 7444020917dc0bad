//! An enforced budget, inside the tool loop of a vendor's program.

use serde_json::{Value, json};

use crate::rig::{CLAUDE_CODE, COPILOT, Rig, shell};
use crate::support::model::{Model, Reply};

crate::on_providers!(
    [a_budget_stops_a_tool_loop, a_budget_stops_a_subagent],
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

fn assert_stops_after_three(provider: &str, model: Model) {
    let rig = Rig::new(provider, model, three_requests());

    let outcome = rig.run().exits(1).says("budget").says("$3.00");

    assert_eq!(rig.model.requests().len(), 3, "{}", outcome.stderr);
}

fn a_budget_stops_a_tool_loop(provider: &'static str) {
    assert_stops_after_three(provider, Model::answering(move |_| shell(provider, "true")));
}

fn a_budget_stops_a_subagent(provider: &'static str) {
    let (about, prompt) = ("Delegated", "Work on.");
    let delegation = match provider {
        COPILOT => Reply::call(
            "task",
            json!({"agent_type": "general-purpose", "name": "n", "description": about, "prompt": prompt}),
        ),
        CLAUDE_CODE => Reply::call(
            "Agent",
            json!({"description": about, "prompt": prompt, "run_in_background": false}),
        ),
        _ => Reply::call("delegate_task", json!({"goal": prompt})),
    };
    let loops = (0..20).map(|_| shell(provider, "true"));
    assert_stops_after_three(provider, Model::script([delegation].into_iter().chain(loops)));
}
