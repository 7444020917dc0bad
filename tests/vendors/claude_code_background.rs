//! Subagents and commands that Claude Code leaves at work when it answers.

use serde_json::json;

use crate::budget::{AWAIT_ANSWER, leaving_at_work, three_requests};
use crate::processes::Process;
use crate::rig::{CLAUDE_CODE, Rig, shell};
use crate::support::model::{Model, Reply};

fn subagent() -> Reply {
    let task = json!({"description": "Delegated", "prompt": "Work on.", "run_in_background": true});
    Reply::call("Agent", task)
}

fn command(command: &str) -> Reply {
    Reply::call("Bash", json!({"command": command, "run_in_background": true}))
}

#[test]
#[ignore = "needs claude"]
fn no_request_follows_a_spent_budget() {
    for (task, budget, requests) in
        [(subagent(), 2.5, 3), (subagent(), 3.5, 4), (command(AWAIT_ANSWER), 1.5, 2)]
    {
        let mut changes = three_requests();
        changes["settings"]["limits"]["budget_usd"] = json!(budget);
        let rig = Rig::new(CLAUDE_CODE, leaving_at_work(CLAUDE_CODE, task), changes);

        rig.run().exits(1).says(&format!("${requests}.0000 has been spent"));

        assert_eq!(rig.model.requests().len(), requests);
    }
}

#[test]
#[ignore = "needs claude"]
fn the_step_waits_and_keeps_both_answers() {
    for task in [subagent(), command(AWAIT_ANSWER)] {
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
        [command(AWAIT_ANSWER), answer.thinking("It is under way.")].into_iter().chain(remarks),
    );
    let rig =
        Rig::new(CLAUDE_CODE, model, json!({"step": {"output": {"state": {"type": "string"}}}}));

    assert_eq!(rig.run().exits(0).json()["answer"], json!({"state": "under way"}));
}

#[test]
#[ignore = "needs claude"]
fn a_command_that_never_ends_is_given_up() {
    let model = Model::script([
        command("echo $$ > pid; exec sleep 600"),
        shell(CLAUDE_CODE, "until test -s pid; do sleep 0.1; done"),
        Reply::text("Started."),
    ]);
    let rig = Rig::new(CLAUDE_CODE, model, json!({"step": {"timeout_seconds": 120}}));

    let outcome = rig.start().env("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "1000").run();

    assert_eq!(outcome.exits(0).json()["answer"]["response"], "Started.");
    assert_eq!(rig.model.requests().len(), 3);
    let id = rig.project.read("pid").trim().parse().unwrap();
    Process { id, args: vec!["sleep".into()] }.wait_until_gone();
}

#[test]
#[ignore = "needs claude"]
fn a_failed_step_does_not_wait() {
    let model = Model::answering(|_| command("sleep 600"));
    let changes = json!({"step": {"max_agent_iterations": 1, "timeout_seconds": 120}});

    Rig::new(CLAUDE_CODE, model, changes).run().exits(1).says("had not answered after 1 turn");
}
