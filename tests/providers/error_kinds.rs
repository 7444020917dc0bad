//! How a model step's failures reach its error routes.

use super::*;

/// Runs, and gives the kind and the details of the step's error.
#[track_caller]
fn raised(ask: &Ask) -> Value {
    ask.run().exits(1);
    let error = ask.events("step_failed").pop().unwrap()["error"].take();
    json!([error["kind"], error["details"]])
}

#[test]
fn each_failure_has_its_kind_and_details() {
    let rejected = Ask::new("claude", [Reply::error(401, "who")]);
    let details = json!({"provider": "claude", "model": "claude-sonnet-4-6", "status": 401});
    assert_eq!(raised(&rejected), json!(["provider.rejected", details]));

    let refused = raised(&Ask::new("claude", [Reply::text("I").stop("refusal")]));
    assert_eq!((&refused[0], &refused[1]["status"]), (&json!("provider.rejected"), &Value::Null));

    let busy = raised(&Ask::new("openai", vec![Reply::error(503, "busy"); 2]).attempts(2));
    assert_eq!((&busy[0], &busy[1]["attempts"]), (&json!("provider.exhausted"), &json!(2)));
    assert!(busy[1]["last_error"].as_str().unwrap().contains("busy"));

    let endless = Ask::answering("claude", |_| count()).with_tools("count");
    let endless = endless.step("max_agent_iterations", json!(2));
    assert_eq!(raised(&endless), json!(["provider.turn_limit", {"limit": 2}]));

    let unfit = Ask::answering("claude", |_| final_result(0)).with_number();
    assert_eq!(raised(&unfit), json!(["step.invalid_output", {}]));

    let serverless =
        Ask::new("claude", []).runtime("mcp_servers", json!({"t": {"command": "no-such-program"}}));
    assert_eq!(raised(&serverless), json!(["mcp.unavailable", {"server": "t"}]));
}

#[test]
fn a_retry_route_multiplies_the_steps_own_attempts() {
    let retry =
        json!({"on_error": "provider.exhausted", "retry": {"max": 1, "initial_seconds": 0}});
    let replies = vec![Reply::error(503, "busy"); 3].into_iter().chain([Reply::text("at last")]);
    let ask =
        Ask::new("claude", replies).attempts(2).step("routes", json!([{"to": "$end"}, retry]));
    let ask = ask.step("prompt", json!("Try {{ conductor.retry_attempt }}."));
    assert_eq!(ask.answer()["result"], "at last");
    assert_eq!([1, 2].map(|index| ask.request(index).prompt()), ["Try 0.", "Try 1."]);
}
