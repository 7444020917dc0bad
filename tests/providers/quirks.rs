//! Servers that refuse a field that we added.

use super::*;

/// A server that refuses with `message` while the request has anything at `place`.
fn refusing(wire: &str, place: &'static str, message: &'static str) -> Ask {
    let ask = Ask::answering(wire, move |request| match request.body.pointer(place) {
        Some(_) => Reply::error(400, message),
        None => Reply::text(r#"{"n": 1}"#),
    });
    ask.with_number().twice()
}

/// Runs, and gives the request that followed the one refusal.
#[track_caller]
fn adapted(ask: &Ask) -> Request {
    assert_eq!(ask.answer(), json!({"n": 1}));
    assert_eq!(ask.model.requests().len(), 3, "the refusal is remembered");
    assert!(ask.events("agent_retry").is_empty());
    ask.request(1)
}

#[test]
fn stream_options_are_dropped() {
    adapted(&refusing("openai", "/stream_options", "Unknown field `stream_options`"));
}

#[test]
fn a_forced_call_is_asked_for_in_the_prompt() {
    for wire in WIRES {
        let ask = refusing(wire, "/tool_choice", "tool_choice is not available while thinking");
        assert!(adapted(&ask).system().contains("final_result"));
    }
}

#[test]
fn the_token_limit_takes_its_other_name() {
    let ask = refusing("openai", "/max_tokens", "'max_tokens' is not supported with this model");
    assert_eq!(adapted(&ask.runtime("max_tokens", json!(99))).body["max_completion_tokens"], 99);
}

#[test]
fn the_cache_marker_moves_to_the_last_block() {
    let ask = refusing("claude", "/cache_control", "cache_control: Extra inputs are not permitted");
    let body = adapted(&ask.with_tools("count")).body;
    assert_eq!(body["messages"][0]["content"][0]["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn a_server_without_caching_gets_no_marker() {
    let ask = Ask::answering("claude", |request| match request.mentions("cache_control") {
        true => Reply::error(422, "cache_control is unknown"),
        false => Reply::text("hi"),
    });
    assert_eq!(ask.with_tools("count").answer()["result"], "hi");
}

#[test]
fn a_newer_claude_gets_adaptive_thinking() {
    let ask = refusing("claude", "/thinking/budget_tokens", "Use \"thinking.type.adaptive\"");
    let ask = ask.step("model", json!("an-alias")).effort(Some("high"));
    assert_eq!(adapted(&ask).body["output_config"], json!({"effort": "high"}));
}

#[test]
fn a_model_without_tools_answers_by_schema() {
    let request = adapted(&refusing("openai", "/tools", "gemma does not support tools"));
    assert!(request.body["response_format"].is_object() && request.system().contains("minimum"));
}

#[test]
fn encrypted_reasoning_is_dropped() {
    adapted(&refusing("responses", "/include", "Encrypted content is not supported"));
}

#[test]
fn a_refused_schema_gives_way_to_the_tool() {
    let refusal = Reply::error(400, "response_format is unavailable");
    let ask = Ask::new("openai", [final_result(0), refusal, final_result(3)]).with_number();
    assert_eq!(ask.answer(), json!({"n": 3}));
    assert_eq!(ask.request(2).tools(), ["final_result"]);
}

#[test]
fn only_a_limit_of_our_choosing_is_lowered() {
    let ask = || {
        let ask = Ask::answering("claude", |request| match request.body["max_tokens"].as_u64() {
            Some(..=4096) => Reply::text("hi"),
            _ => Reply::error(400, "max_tokens: must be at most 4096"),
        });
        ask.step("model", json!("local-model"))
    };
    assert_eq!(ask().answer()["result"], "hi");
    ask().runtime("max_tokens", json!(5000)).fails("must be at most 4096");
}

#[test]
fn a_setting_of_the_workflow_is_never_dropped() {
    let ask = refusing("openai", "/temperature", "temperature is not supported");
    ask.runtime("temperature", json!(0.5)).fails("status 400: temperature is not supported");
}
