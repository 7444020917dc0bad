use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const TOO_LONG: &str = "This model's maximum context length is 8192 tokens";

/// A model that makes `call` in each of `turns`, on a server that refuses a body over `bytes`.
/// It is not in the catalogue, so its window is taken to be 128,000 tokens.
fn looping(wire: &str, call: Reply, turns: usize, bytes: usize, summary: Reply) -> Ask {
    let made = AtomicUsize::new(0);
    let ask = Ask::answering(wire, move |request| match request {
        _ if request.body.to_string().len() > bytes => Reply::error(400, TOO_LONG),
        _ if request.tools().is_empty() => summary.clone(),
        _ if made.fetch_add(1, SeqCst) < turns => call.clone(),
        _ => Reply::text("done"),
    });
    ask.with_tools("big,count").step("model", json!("local-model"))
}

fn big(size: usize) -> Reply {
    Reply::call("t__big", json!({"size": size}))
}

/// Its arguments are large, so clearing results does not help.
fn long_call() -> Reply {
    Reply::call("t__count", json!({"note": "x".repeat(20_000)}))
}

fn last_request(ask: &Ask) -> Request {
    ask.model.requests().pop().unwrap()
}

fn strategies(ask: &Ask) -> Value {
    ask.events("agent_compaction_complete")[0]["strategies"].take()
}

#[test]
fn old_results_are_cleared_before_the_window_is_full() {
    for wire in WIRES {
        let ask = looping(wire, big(40_000), 9, 400_000, Reply::disconnect());
        assert_says(&ask.run().exits(0), "was compacted");
        assert_eq!(
            (strategies(&ask), ask.model.requests().len()),
            (json!(["clear_tool_results"]), 10)
        );
        let results = last_request(&ask).tool_results();
        assert!(results[0].contains("removed") && results[6..].iter().all(|it| it.len() == 40_000));
        let config = &ask.events("agent_compaction_config")[0];
        assert_eq!([&config["trigger_tokens"], &config["target_tokens"]], [79_616, 70_400]);
    }
}

#[test]
fn the_servers_count_of_tokens_is_believed() {
    let replies = [big(900), big(900).input(75_000), big(900), big(20_000), Reply::text("done")];
    let ask = Ask::new("openai", replies).with_tools("big");
    ask.answer();
    assert_eq!(strategies(&ask), json!(["clear_tool_results"]));
}

#[test]
fn older_messages_are_summarised() {
    for wire in WIRES {
        let ask = looping(wire, long_call(), 17, 400_000, Reply::text("I counted to six."));
        assert_eq!(ask.answer()["result"], "done");
        assert_eq!(strategies(&ask), json!(["summarize"]));
        let request = last_request(&ask);
        assert!(request.mentions("Say something.") && request.mentions("I counted to six."));
        assert_eq!(request.tool_results(), Vec::from_iter((7..=17).map(|it| it.to_string())));
    }
}

#[test]
fn a_summary_counts_as_a_request() {
    let ask = looping("openai", long_call(), 17, 400_000, Reply::text("Six."));
    let ask = ask.step("max_agent_iterations", json!(18));
    ask.fails("had not answered after 18 requests");
    assert_eq!(ask.model.requests().len(), 18);
}

#[test]
fn without_a_summary_the_oldest_turns_are_dropped_and_their_calls_listed() {
    let ask = looping("openai", long_call(), 16, 400_000, Reply::error(400, "no"));
    assert_says(&ask.run().exits(0), "oldest messages were dropped");
    assert!(last_request(&ask).prompt().contains("You called t__count"));
}

#[test]
fn after_a_refusal_the_oldest_results_go() {
    for wire in WIRES {
        let ask = looping(wire, big(8000), 6, 30_000, Reply::disconnect());
        assert_says(&ask.run().exits(0), "outgrew the context window");
        let results = last_request(&ask).tool_results();
        assert!(results[0].contains("removed") && results[5].len() == 8000);
        assert_eq!(ask.events("agent_tool_start").len(), 6);
    }
}

#[test]
fn a_prompt_that_does_not_fit_fails_with_the_cause() {
    for wire in WIRES {
        let ask = looping(wire, count(), 0, 100, Reply::disconnect()).attempts(3);
        ask.fails(TOO_LONG);
        assert_eq!(ask.model.requests().len(), 1);
    }
}

#[test]
fn reasoning_that_the_server_no_longer_takes_is_left_out() {
    let stale = Reply::error(400, "Invalid `signature` in `thinking` block");
    let ask = Ask::new("claude", [count().thinking("Count."), stale, Reply::text("one")]);
    let ask = ask.with_tools("count");
    assert_eq!(ask.answer()["result"], "one");
    assert!(ask.request(1).mentions("signed") && !ask.request(2).mentions("signed"));
}
