//! What copilot does when its model falls silent.

use serde_json::json;

use crate::rig::{COPILOT, Rig, shell};
use crate::support::model::{Model, Reply};
use crate::tasks::{endless_command, leaving_an_endless_command};

fn impatient(attempts: u32, model: Model) -> Rig {
    let runtime = json!({"idle_timeout_seconds": 6, "max_idle_recovery_attempts": attempts});
    Rig::new(COPILOT, model, json!({"runtime": runtime}))
}

#[test]
#[ignore = "needs copilot"]
fn a_silent_session_goes_on_and_a_slow_tool_is_no_silence() {
    let slow = shell(COPILOT, "sleep 8; echo paid >> log; echo receipt-7");
    let rig = impatient(3, Model::script([slow, Reply::hang(), Reply::text("Done.")]));

    let outcome = rig.run().exits(0).says("so it is asked to go on");

    assert_eq!(outcome.json()["answer"]["result"], "Done.");
    assert!(rig.model.requests().pop().unwrap().tool_results()[0].contains("receipt-7"));
    assert_eq!(rig.project.read("log"), "paid\n");
}

#[test]
#[ignore = "needs copilot"]
fn the_step_fails_when_the_attempts_are_spent() {
    let rig = impatient(1, Model::answering(|_| Reply::hang()));

    rig.run().exits(1).says("silent for 6 s, after 1 request to go on");

    assert_eq!(rig.model.requests().len(), 2);
}

#[test]
#[ignore = "needs copilot"]
fn a_command_that_never_ends_is_given_up_and_the_answer_stands() {
    let rig = impatient(1, leaving_an_endless_command(COPILOT));

    assert_eq!(rig.run().exits(0).json()["answer"]["result"], "Started.");

    assert_eq!(rig.model.requests().len(), 3);
    endless_command(&rig).wait_until_gone();
}
