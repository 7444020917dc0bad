use super::*;

#[test]
fn each_generation_gets_the_settings_that_it_takes() {
    let budget = |tokens: u32| json!({"type": "enabled", "budget_tokens": tokens});
    let (adaptive, forced) = (json!({"type": "adaptive"}), json!({"type": "any"}));
    let keys = ["thinking", "output_config", "max_tokens", "temperature", "tool_choice"];
    for (model, effort, expected) in [
        ("claude-sonnet-4-5", None, json!([null, null, 8192, 0.5, forced])),
        ("claude-sonnet-4-5", Some("max"), json!([budget(59904), null, 64000, null, null])),
        ("claude-opus-4-1", Some("max"), json!([budget(27904), null, 32000, null, null])),
        ("claude-opus-4-7", Some("low"), json!([adaptive, {"effort": "low"}, 8192, null, null])),
        ("claude-sonnet-5-5", None, json!([null, null, 8192, null, null])),
    ] {
        let ask = Ask::new("claude", [Reply::call("final_result", json!({"n": 1}))]).with_number();
        let ask = ask.runtime("temperature", json!(0.5)).step("model", json!(model));
        let ask = ask.step("reasoning", json!(effort.map(|effort| json!({"effort": effort}))));
        let stderr = ask.run().exits(0).stderr;
        let request = ask.request(0);
        assert_eq!(json!(keys.map(|key| &request.body[key])), expected, "{model}");
        assert_eq!(stderr.contains("`temperature` is left out"), expected[3].is_null());
        assert_eq!(request.system().contains("final_result"), expected[4].is_null());
    }
}

#[test]
fn a_model_that_cannot_think_is_not_asked_to() {
    let ask = Ask::new("claude", []).step("model", json!("claude-3-5-haiku-latest"));
    ask.step("reasoning", json!({"effort": "low"})).fails("has no reasoning effort");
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
fn a_full_context_window_is_named() {
    let reply = Reply::text("").stop("model_context_window_exceeded");
    Ask::new("claude", [reply]).fails("the end of its context window");
}

#[test]
fn a_gateway_that_does_not_stream_is_understood() {
    let content =
        json!([{"type": "tool_use", "id": "a", "name": "final_result", "input": {"n": 2}}]);
    let message = json!({"type": "message", "content": content, "stop_reason": "tool_use"});
    let ask = Ask::new("claude", [Reply::raw(200, "application/json", message.to_string())]);
    assert_eq!(ask.with_number().answer(), json!({"n": 2}));
}
