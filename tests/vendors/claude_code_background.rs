//! Subagents and commands that Claude Code leaves at work when it answers.

use serde_json::json;

use crate::budget::budget_of;
use crate::rig::{CLAUDE_CODE, Rig};
use crate::support::model::{Model, Reply};
use crate::tasks::{
    AWAIT_ANSWER, background_command, background_subagent, endless_command,
    leaving_an_endless_command, leaving_at_work,
};

#[test]
#[ignore = "needs claude"]
fn no_request_follows_a_spent_budget() {
    for (task, budget, requests) in [
        (background_subagent(CLAUDE_CODE), 2.5, 3),
        (background_subagent(CLAUDE_CODE), 3.5, 4),
        (background_command(CLAUDE_CODE, AWAIT_ANSWER), 1.5, 2),
    ] {
        let changes = budget_of(budget);
        let rig = Rig::new(CLAUDE_CODE, leaving_at_work(CLAUDE_CODE, task), changes);

        rig.run().exits(1).says(&format!("${requests}.0000 has been spent"));

        assert_eq!(rig.model.requests().len(), requests);
    }
}

#[test]
#[ignore = "needs claude"]
fn the_step_waits_and_keeps_both_answers() {
    for task in [background_subagent(CLAUDE_CODE), background_command(CLAUDE_CODE, AWAIT_ANSWER)] {
        let changes = json!({"step": {"prompt": "Keep going."}});
        let rig = Rig::new(CLAUDE_CODE, leaving_at_work(CLAUDE_CODE, task), changes);

        let outcome = rig.run().exits(0);

        assert_eq!(outcome.json()["answer"]["response"], "It is under way.\n\nIt has ended.");
    }
}

#[test]
#[ignore = "needs claude"]
fn a_structured_answer_outlasts_a_later_remark() {
    let answer = Reply::call("StructuredOutput", json!({"state": "under way"}));
    let remarks = (0..6).map(|_| Reply::text("It has ended."));
    let model = Model::script(
        [background_command(CLAUDE_CODE, AWAIT_ANSWER), answer.thinking("It is under way.")]
            .into_iter()
            .chain(remarks),
    );
    let rig =
        Rig::new(CLAUDE_CODE, model, json!({"step": {"output": {"state": {"type": "string"}}}}));

    assert_eq!(rig.run().exits(0).json()["answer"], json!({"state": "under way"}));
}

#[test]
#[ignore = "needs claude"]
fn a_command_that_never_ends_is_given_up() {
    let model = leaving_an_endless_command(CLAUDE_CODE);
    let rig = Rig::new(CLAUDE_CODE, model, json!({"step": {"timeout_seconds": 120}}));

    let outcome = rig.start().env("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "1000").run();

    assert_eq!(outcome.exits(0).json()["answer"]["response"], "Started.");
    assert_eq!(rig.model.requests().len(), 3);
    endless_command(&rig).wait_until_gone();
}

#[test]
#[ignore = "needs claude"]
fn a_failed_step_does_not_wait() {
    let model = Model::answering(|_| background_command(CLAUDE_CODE, "sleep 600"));
    let changes = json!({"step": {"max_agent_iterations": 1, "timeout_seconds": 120}});

    Rig::new(CLAUDE_CODE, model, changes).run().exits(1).says("had not answered after 1 turn");
}
