use super::*;

#[test]
fn each_model_gets_the_settings_that_it_takes() {
    let budget = |tokens: u32| json!({"type": "enabled", "budget_tokens": tokens});
    let (adaptive, forced) = (json!({"type": "adaptive"}), json!({"type": "any"}));
    let keys = ["thinking", "output_config", "max_tokens", "temperature", "tool_choice"];
    for (model, effort, expected) in [
        ("claude-sonnet-4-5", None, json!([null, null, 64000, 0.5, forced])),
        ("local-model", None, json!([null, null, 16384, 0.5, null])),
        ("local-model", Some("low"), json!([budget(2048), null, 16384, null, null])),
        ("claude-sonnet-4-5", Some("max"), json!([budget(59904), null, 64000, null, null])),
        ("claude-opus-4-1", Some("max"), json!([budget(27904), null, 32000, null, null])),
        ("claude-opus-4-7", Some("low"), json!([adaptive, {"effort": "low"}, 128000, null, null])),
        ("claude-sonnet-5-5", None, json!([null, null, 128000, null, null])),
    ] {
        let ask = Ask::new("claude", [Reply::call("final_result", json!({"n": 1}))]).with_number();
        let ask = ask.runtime("temperature", json!(0.5)).step("model", json!(model));
        let ask = ask.effort(effort);
        let stderr = ask.run().exits(0).stderr;
        let request = ask.request(0);
        assert_eq!(json!(keys.map(|key| &request.body[key])), expected, "{model}");
        assert_eq!(stderr.contains("`temperature` is left out"), expected[3].is_null());
        assert_eq!(request.system().contains("final_result"), expected[4].is_null());
    }
}

#[test]
fn thinking_goes_back_with_its_signature() {
    let call = Reply::call("t__count", json!({})).thinking("Count first.");
    let ask = Ask::new("claude", [call, Reply::text("one")]).with_tools("count");
    ask.answer();
    let block = json!({"type": "thinking", "thinking": "Count first.", "signature": "signed"});
    assert_eq!(ask.request(1).body["messages"][1]["content"][0], block);
}

#[test]
fn a_paused_turn_goes_on() {
    let ask = Ask::new("claude", [Reply::text("One, ").stop("pause_turn"), Reply::text("two.")]);
    assert_eq!(ask.answer()["result"], "One, two.");
    assert_eq!(ask.request(1).body["messages"][1]["role"], "assistant");
}

#[test]
fn a_gateway_that_does_not_stream_is_understood() {
    let content =
        json!([{"type": "tool_use", "id": "a", "name": "final_result", "input": {"n": 2}}]);
    let message = json!({"type": "message", "content": content, "stop_reason": "tool_use"});
    let ask = Ask::new("claude", [Reply::raw(200, "application/json", message.to_string())]);
    assert_eq!(ask.with_number().answer(), json!({"n": 2}));
}

#[test]
fn an_effort_that_the_model_lacks_fails_before_any_request() {
    for (wire, model, effort, words) in [
        ("claude", "claude-3-5-haiku-latest", "low", "has no reasoning effort"),
        ("openai", "gpt-5.1", "max", "lacks the reasoning effort `max`"),
    ] {
        let ask = Ask::new(wire, []).step("model", json!(model)).effort(Some(effort));
        ask.fails(words);
        assert!(ask.model.requests().is_empty());
    }
}

#[test]
fn max_tokens_is_lowered_to_fit_the_window() {
    let ask = Ask::new("claude", [count().input(150_000), Reply::text("done")]);
    let ask = ask.with_tools("count").step("model", json!("claude-haiku-4-5"));
    ask.answer();
    let limits = [0, 1].map(|index| ask.request(index).body["max_tokens"].as_u64().unwrap());
    assert!(limits[0] == 64_000 && (8192..50_000).contains(&limits[1]), "{limits:?}");
}

#[test]
fn a_parameter_name_that_anthropic_refuses_gets_an_alias() {
    let ask = Ask::new("claude", [Reply::call("final_result", json!({"_top": 5}))]);
    let ask = ask.step("output", json!({"$top": {"type": "number"}}));
    assert_eq!(ask.answer(), json!({"$top": 5}));
    assert_eq!(ask.request(0).body["tools"][0]["input_schema"]["required"], json!(["_top"]));
}
