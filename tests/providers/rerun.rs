//! A validator's rerun, which continues the step's conversation.

use serde_json::json;

use crate::support::model::Reply;
use crate::{Ask, KEY, WIRES, count, final_result};

fn objection() -> Reply {
    Reply::call("final_result", json!({"passed": false, "issues": ["Too small."]}))
}

fn graded(wire: &str, replies: impl IntoIterator<Item = Reply>) -> Ask {
    Ask::new(wire, replies).with_tools("count").step("validator", json!({"criteria": "Be big."}))
}

#[test]
fn the_issues_are_the_next_turn_and_no_call_is_made_twice() {
    for wire in WIRES {
        let ask =
            graded(wire, [count(), Reply::text("One."), objection(), count(), Reply::text("Two.")]);
        assert_eq!(ask.answer(), json!({"result": "Two."}));
        let rerun = ask.request(3);
        assert_eq!(rerun.tool_results(), ["1"]);
        assert!(rerun.mentions("One."));
        assert_eq!(rerun.items()[0]["content"], "Say something.");
        assert!(rerun.items().last().unwrap().to_string().contains("Too small."));
        assert_eq!(ask.events("agent_tool_start").len(), 1);
    }
}

#[test]
fn a_structured_answer_is_shown_as_received_and_a_retry_keeps_the_issues() {
    for wire in WIRES {
        let replies = [final_result(1), objection(), final_result(0), final_result(2)];
        let retry =
            json!({"max_attempts": 2, "delay_seconds": 0, "max_parse_recovery_attempts": 0});
        let ask = graded(wire, replies).with_number().step("retry", retry);
        assert_eq!(ask.answer(), json!({"n": 2}));
        assert_eq!(ask.request(3).tool_results(), ["The answer was received."]);
        assert!(ask.request(3).mentions("Too small."));
    }
}

#[test]
fn the_conversation_outlasts_a_kill_unless_the_model_is_changed() {
    for (model, results) in [("claude-sonnet-4-6", &["1"][..]), ("claude-opus-4-6", &[])] {
        let replies =
            [count(), Reply::text("One."), Reply::hang(), objection(), Reply::text("Two.")];
        let ask = graded("claude", replies);
        let mut run = ask.call().command.spawn().unwrap();
        ask.model.wait_for_requests(3);
        run.kill().unwrap();
        run.wait().unwrap();
        let edited = ask.project.read("workflow.yaml").replace("claude-sonnet-4-6", model);
        ask.project.write("workflow.yaml", edited);

        ask.project
            .call(&["resume", "workflow.yaml"])
            .env("MODEL_KEY", KEY)
            .run()
            .exits(0)
            .says("Two.");

        assert_eq!(ask.request(4).tool_results(), results);
        assert!(ask.request(4).mentions("Too small.") && ask.request(4).mentions("Say something."));
    }
}
