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
