//! Replies that end early, or for no known reason.

use super::*;

const LIMITS: [(&str, &str); 3] =
    [("claude", "max_tokens"), ("openai", "length"), ("responses", "max_output_tokens")];

#[test]
fn a_reply_cut_by_the_servers_limit_is_completed() {
    let whole = "Delete all except the ledger.";
    for (wire, reason) in LIMITS {
        let replies = [Reply::text("Delete all except").stop(reason), Reply::text(whole)];
        let ask = Ask::new(wire, replies);
        assert_eq!(ask.answer()["result"], whole);
        assert!(ask.request(1).prompt().ends_with("\nDelete all except"));
    }
}

#[test]
fn a_reply_that_is_never_completed_fails() {
    for (wire, reason) in LIMITS {
        let ask = Ask::new(wire, vec![Reply::text("And").stop(reason); 9]);
        ask.fails("cut the reply off at a token limit");
        assert_eq!(ask.model.requests().len(), 4);
        Ask::new(wire, [Reply::text("And").stop(reason), Reply::text("")]).fails("an empty reply");
        let starts_over = [Reply::text("The sea is").stop(reason), Reply::text("Seas are wide.")];
        Ask::new(wire, starts_over).fails("it is incomplete");
    }
}

#[test]
fn the_workflows_limit_may_cut_text_but_not_an_object() {
    for (wire, reason) in LIMITS {
        let cut = || {
            Ask::new(wire, [Reply::text(r#"{"n": 1"#).stop(reason)])
                .runtime("max_tokens", json!(10))
        };
        let outcome = cut().run().exits(0).says("cut off");
        assert_eq!(outcome.json()["answer"]["result"], r#"{"n": 1"#);
        cut().with_number().attempts(3).fails("raise `runtime.max_tokens`");
    }
}

#[test]
fn a_cut_reply_in_a_step_with_output_is_asked_for_again() {
    for (wire, reason) in LIMITS {
        let draft = Reply::text(r#"It could be {"n": 1}, but"#).stop(reason);
        assert_eq!(
            Ask::new(wire, [draft, final_result(2)]).with_number().answer(),
            json!({"n": 2})
        );
    }
}

#[test]
fn the_calls_of_a_cut_turn_are_not_made() {
    for (wire, reason) in LIMITS {
        let ask = Ask::new(wire, [count().stop(reason)]).with_tools("count");
        ask.fails("cut the reply off");
        assert!(ask.events("agent_tool_start").is_empty());
    }
}

#[test]
fn a_full_context_window_is_no_answer() {
    for (wire, reason) in [("claude", "model_context_window_exceeded"), ("openai", "model_length")]
    {
        let ask = Ask::new(wire, [Reply::text("Half").stop(reason)]);
        ask.runtime("max_tokens", json!(10)).fails("the end of its context window");
    }
}

#[test]
fn an_unknown_finish_reason_is_retried_and_its_calls_are_not_made() {
    for wire in WIRES {
        let replies = [count().stop("abort"), Reply::text("Half").stop("error"), Reply::text("ok")];
        let ask = Ask::new(wire, replies).with_tools("count").attempts(3);
        assert_eq!(ask.answer()["result"], "ok");
        assert!(ask.events("agent_tool_start").is_empty() && !ask.request(2).mentions("Half"));
        Ask::new(wire, [Reply::text("Half").stop("abort")]).fails("had finished: abort");
    }
}

#[test]
fn finish_reasons_have_synonyms() {
    for reason in ["eos", "eos_token", "STOP"] {
        assert_eq!(Ask::new("openai", [Reply::text("hi").stop(reason)]).answer()["result"], "hi");
    }
    Ask::new("openai", [Reply::text("hi").stop("sensitive")]).fails("a content filter");
    Ask::new("openai", [Reply::text("Let me look.").stop("tool_calls")]).fails("had finished");
}

#[test]
fn an_empty_reply_is_no_answer() {
    for wire in WIRES {
        let ask = Ask::new(wire, [" \n", "hi"].map(Reply::text)).attempts(2);
        assert_eq!(ask.answer()["result"], "hi");
        Ask::new(wire, [Reply::text("").thinking("Hm.")]).fails("sent an empty reply");
    }
}

#[test]
fn a_model_that_is_silent_after_its_tools_is_prompted() {
    for wire in WIRES {
        let ask =
            Ask::new(wire, [count(), Reply::text(""), Reply::text("one")]).with_tools("count");
        assert_eq!(ask.answer()["result"], "one");
        assert!(ask.request(2).prompt().contains("empty"));
    }
}
