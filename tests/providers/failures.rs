use super::*;

#[test]
fn transient_failures_are_retried() {
    for wire in WIRES {
        let overloaded = json!({"type": "error", "error": {"type": "overloaded_error"}});
        let replies = [
            Reply::disconnect(),
            Reply::error(529, "busy").header("retry-after-ms", "15"),
            Reply::error(409, "conflict"),
            Reply::error(400, "odd").header("x-should-retry", "true"),
            Reply::events([overloaded]),
            Reply::events([json!({"type": "ping"})]),
            Reply::raw(200, "text/event-stream", "data: {\"choices\": [{\"del"),
            Reply::text("at last"),
        ];
        let ask = Ask::new(wire, replies).attempts(10);
        assert_eq!(ask.answer()["result"], "at last");
        let retries = ask.events("agent_retry");
        assert_eq!((retries.len(), &retries[1]["delay"]), (7, &json!(0.015)));
    }
}

#[test]
fn permanent_failures_are_not_retried() {
    for (wire, refusal) in WIRES.into_iter().zip(["refusal", "content_filter", "content_filter"]) {
        let quota = json!({"error": {"code": "insufficient_quota", "message": "no credit"}});
        let invalid = json!({"error": {"type": "invalid_request_error", "message": "too long"}});
        for (reply, words) in [
            (Reply::error(404, "no such model"), "status 404: no such model"),
            (json_reply(429, quota), "status 429: no credit"),
            (Reply::error(503, "gone").header("x-should-retry", "false"), "status 503: gone"),
            (Reply::events([invalid]), "reported an error: too long"),
            (Reply::text("I").stop(refusal), "refused to answer"),
            (Reply::raw(200, "text/html", "<html>"), "something other than a model's reply"),
        ] {
            let ask = Ask::new(wire, [reply]).attempts(3);
            ask.fails(words);
            assert_eq!(ask.model.requests().len(), 1);
        }
    }
}

#[test]
fn without_a_retry_block_there_are_three_attempts() {
    let busy = Reply::error(429, "slow down").header("retry-after", "0");
    Ask::new("claude", vec![busy; 4]).step("retry", Value::Null).fails("(after 3 attempts)");
}

#[test]
fn retry_on_tells_timeouts_from_other_faults() {
    let ask = Ask::new("claude", [Reply::hang(), Reply::error(500, "broken"), Reply::text("late")]);
    let retry = json!({"max_attempts": 5, "delay_seconds": 0, "retry_on": ["timeout"]});
    let ask = ask.runtime("timeout", json!(3)).step("retry", retry);
    ask.fails("status 500: broken");
    assert!(ask.events("agent_retry")[0]["error"].as_str().unwrap().contains("timed out"));
}

#[test]
fn the_session_limit_is_final() {
    let ask = Ask::new("openai", [Reply::hang(), Reply::text("late")]).attempts(3);
    ask.step("max_session_seconds", json!(1)).fails("raise `max_session_seconds`");
}

#[test]
fn a_retry_repeats_the_request_and_not_the_tool_call() {
    for wire in WIRES {
        let busy = || Reply::error(429, "slow down");
        let ask = Ask::new(wire, [count(), busy(), count(), busy(), Reply::text("done")]);
        let ask = ask.with_tools("count").attempts(2);
        assert_eq!(ask.answer()["result"], "done");
        assert_eq!(ask.request(1).body, ask.request(2).body);
        assert_eq!(ask.request(4).tool_results(), ["1", "2"]);
    }
}

#[test]
fn a_refusal_names_the_service_and_every_cause() {
    let error = json!({"message": "Upstream failed", "metadata": {"raw": "region is closed"}});
    let ask = Ask::new("openai", [json_reply(400, json!({"error": error}))]);
    let host = ask.model.url().replace("http://", "");
    ask.fails(&format!(
        "the openai provider's server {host} answered with status 400: Upstream failed: region is closed"
    ));
}
