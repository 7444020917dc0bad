//! An enforced budget, inside the tool loop of a vendor's program.

use serde_json::{Value, json};

use crate::rig::{Rig, shell};
use crate::support::model::{Model, Reply};
use crate::tasks::subagent;

crate::on_providers!(
    [a_budget_stops_a_tool_loop, a_budget_stops_a_subagent, no_request_follows_a_subagents_answer],
    copilot = COPILOT,
    claude_code = CLAUDE_CODE,
    hermes = HERMES
);

/// An enforced budget, of which each request takes $1.
pub fn budget_of(usd: f64) -> Value {
    let price = json!({"input_per_mtok": 10_000, "output_per_mtok": 0});
    json!({
        "step": {"model": "claude-haiku-4-5", "prompt": "Keep going."},
        "settings": {
            "cost": {"pricing": {"claude-haiku-4-5": price}},
            "limits": {"budget_usd": usd, "budget_mode": "enforce"},
        },
    })
}

fn assert_stops_after_three(provider: &str, model: Model) {
    let rig = Rig::new(provider, model, budget_of(2.5));

    let outcome = rig.run().exits(1).says("budget").says("$3.00");

    assert_eq!(rig.model.requests().len(), 3, "{}", outcome.stderr);
}

fn a_budget_stops_a_tool_loop(provider: &'static str) {
    assert_stops_after_three(provider, Model::answering(move |_| shell(provider, "true")));
}

fn a_budget_stops_a_subagent(provider: &'static str) {
    let loops = (0..20).map(|_| shell(provider, "true"));
    let replies = [subagent(provider)].into_iter().chain(loops);
    assert_stops_after_three(provider, Model::script(replies));
}

fn no_request_follows_a_subagents_answer(provider: &'static str) {
    let done = || Reply::text("Done.");
    let replies = [subagent(provider), shell(provider, "true"), done(), done()];
    assert_stops_after_three(provider, Model::script(replies));
}
