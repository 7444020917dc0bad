//! A limit on copilot holds even if the program is slow to abort.

use serde_json::{Value, json};

use crate::budget::budget_of;
use crate::copilot_server::{listening, with_slow_abort};
use crate::rig::{COPILOT, Rig, merge, shell};
use crate::support::model::{Model, Reply};
use crate::tasks::{
    AWAIT_ANSWER, background_command, background_subagent, leaving_at_work, subagent,
};

fn then_a_loop(first: impl IntoIterator<Item = Reply>) -> Model {
    Model::script(first.into_iter().chain((0..40).map(|_| shell(COPILOT, "echo ran >> log"))))
}

fn stopped(model: Model, mut changes: Value, cause: &str) -> Rig {
    let provider = json!({"runtime_url": "127.0.0.1:${PORT}", "runtime_token": "${TOKEN}"});
    merge(&mut changes, json!({"runtime": {"provider": provider}}));
    let rig = Rig::new(COPILOT, model, changes);
    let (_program, port) = listening(&rig, "open-sesame");
    let call = rig.start().env("PORT", with_slow_abort(port).to_string());
    call.env("TOKEN", "open-sesame").run().exits(1).says(cause);
    rig
}

#[test]
#[ignore = "needs copilot"]
fn no_request_follows_a_spent_budget() {
    for (name, first) in [
        ("the main agent", vec![]),
        ("a subagent", vec![subagent(COPILOT)]),
        (
            "a subagent's answer",
            vec![subagent(COPILOT), shell(COPILOT, "true"), Reply::text("Done.")],
        ),
    ] {
        let rig = stopped(then_a_loop(first), budget_of(2.5), "budget is $2.5");

        assert_eq!(rig.model.requests().len(), 3, "spent by {name}");
    }
}

#[test]
#[ignore = "needs copilot"]
fn a_subagent_stops_in_the_background_too() {
    // With the larger budget the subagent answers, which would wake the main agent.
    for (budget, requests) in [(2.5, 3), (3.5, 4)] {
        let model = leaving_at_work(COPILOT, background_subagent(COPILOT));
        let changes = budget_of(budget);

        let rig = stopped(model, changes, &format!("budget is ${budget}"));

        assert_eq!(rig.model.requests().len(), requests);
    }
}

#[test]
#[ignore = "needs copilot"]
fn the_end_of_a_background_command_starts_no_request() {
    let changes = budget_of(1.5);

    let model = leaving_at_work(COPILOT, background_command(COPILOT, AWAIT_ANSWER));
    let rig = stopped(model, changes, "budget is $1.5");

    assert_eq!(rig.model.requests().len(), 2);
}

#[test]
#[ignore = "needs copilot"]
fn an_answer_that_spends_the_budget_is_kept() {
    let model =
        Model::script([shell(COPILOT, "true"), shell(COPILOT, "true"), Reply::text("Done.")]);

    let rig = stopped(model, budget_of(2.5), "budget is $2.5");

    assert_eq!(rig.events("agent_completed", "output"), [json!({"result": "Done."})]);
}

#[test]
#[ignore = "needs copilot"]
fn a_subagent_makes_no_call_past_the_iteration_limit() {
    let changes = json!({"step": {"max_agent_iterations": 3}});

    let rig = stopped(then_a_loop([subagent(COPILOT)]), changes, "had not answered after 3");

    assert_eq!(rig.project.read("log"), "ran\nran\n");
    assert_eq!(rig.model.requests().len(), 4);
}
