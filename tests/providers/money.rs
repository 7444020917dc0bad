use super::*;

/// With these prices a usual reply costs $1.
fn priced(ask: Ask) -> Ask {
    let price = json!({
        "input_per_mtok": 10_000, "output_per_mtok": 0,
        "cache_read_per_mtok": 100, "cache_write_per_mtok": 1000,
    });
    ask.step("model", json!("priced")).workflow("cost", json!({"pricing": {"priced": price}}))
}

fn cost(ask: &Ask) -> f64 {
    ask.answer();
    (ask.events("agent_completed")[0]["cost_usd"].as_f64().unwrap() * 100.0).round() / 100.0
}

#[test]
fn cache_reads_and_writes_have_their_own_prices() {
    for wire in WIRES {
        let ask = priced(Ask::new(wire, [Reply::text("hi").cached(200).caching(300)]));
        assert_eq!(cost(&ask), 1.32, "{wire}");
    }
}

#[test]
fn failed_requests_count() {
    let overloaded = json!({"type": "overloaded_error"});
    let usage = json!({"input_tokens": 100, "prompt_tokens": 100});
    let broken = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"error": overloaded, "usage": usage}),
        json!({"type": "response.failed", "response": {"error": overloaded, "usage": usage}}),
    ];
    for (wire, event) in WIRES.into_iter().zip(broken) {
        let abandoned = Reply::text("Half").stop("abort");
        let replies = [Reply::events([event]), abandoned, Reply::text(""), Reply::text("hi")];
        assert_eq!(cost(&priced(Ask::new(wire, replies)).attempts(4)), 4.0, "{wire}");
    }
}

fn enforced(ask: Ask, budget_usd: f64) -> Ask {
    priced(ask).workflow("limits", json!({"budget_usd": budget_usd, "budget_mode": "enforce"}))
}

#[test]
fn the_budget_stops_every_kind_of_further_request() {
    for wire in WIRES {
        let tool_loop = Ask::new(wire, vec![count(); 9]).with_tools("count");
        let corrections = Ask::new(wire, vec![final_result(0); 9]).with_number();
        let retries = Ask::new(wire, vec![Reply::text("Half").stop("abort"); 9]).attempts(9);
        for ask in [tool_loop, corrections, retries].map(|ask| enforced(ask, 1.5)) {
            ask.fails("budget");
            assert_eq!(ask.model.requests().len(), 2);
            assert!(
                ask.events("agent_tool_start").len() <= 1,
                "a result that no request can carry"
            );
        }
    }
}

#[test]
fn a_reply_without_usage_stops_an_enforced_budget() {
    let ask =
        enforced(Ask::new("openai", vec![deltas([json!({"content": "hi"})]); 2]).twice(), 9.0);
    ask.fails("did not report what it used");
    assert_eq!(ask.model.requests().len(), 1);
}

#[test]
fn a_request_that_is_given_up_counts_its_input_against_an_enforced_budget() {
    // The prompt is 100 tokens long, and so costs $1.
    let silent =
        |wire| Ask::answering(wire, |_| Reply::hang()).step("prompt", json!("x".repeat(400)));
    for wire in WIRES {
        let ask = enforced(silent(wire), 1.5).runtime("timeout", json!(1)).attempts(9);
        ask.fails("$2.0000 has been spent");
    }
    let cancelled = enforced(silent("openai"), 9.0).step("timeout_seconds", json!(1));
    cancelled.fails("timed out");
    assert_eq!(cancelled.events("agent_usage")[0]["input_tokens"], 100);
}
