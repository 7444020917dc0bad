use super::*;

#[test]
fn another_server_gets_responses_only_for_a_request_that_needs_it() {
    for (model, tools, effort, wire_api, responses) in [
        ("local-model", true, None, None, false),
        ("gpt-5.6-terra", false, None, None, false),
        ("gpt-5.6-terra", true, None, None, true),
        ("gpt-5.6-terra", false, Some("max"), None, true),
        ("gpt-5.4", true, None, None, false),
        ("gpt-5.4", true, Some("low"), None, true),
        ("gpt-5.2-pro", false, None, None, true),
        ("gpt-5.6-terra", true, None, Some("completions"), false),
        ("local-model", false, None, Some("responses"), true),
    ] {
        let ask = Ask::new("openai", [Reply::text(r#"{"n": 1}"#)]).step("model", json!(model));
        let ask = if tools { ask.with_number() } else { ask };
        let ask = ask.effort(effort).provider("wire_api", json!(wire_api));
        ask.answer();
        assert_eq!(ask.request(0).is_responses(), responses, "{model} {tools} {effort:?}");
    }
}

#[test]
fn nothing_is_stored_and_reasoning_goes_back_as_it_came() {
    let ask = Ask::new("responses", [count().thinking("Count first."), final_result(1)]);
    let ask = ask.with_tools("count").with_number().effort(Some("xhigh"));
    let ask = ask.runtime("max_tokens", json!(99));
    assert_eq!(ask.answer(), json!({"n": 1}));
    let body = ask.request(1).body;
    let keys = ["store", "include", "reasoning", "max_output_tokens", "tool_choice"];
    assert_eq!(
        json!(keys.map(|key| &body[key])),
        json!([false, ["reasoning.encrypted_content"], {"effort": "xhigh"}, 99, "required"])
    );
    assert_eq!(body["tools"][0]["strict"], false);
    let summary = json!([{"type": "summary_text", "text": "Count first."}]);
    assert_eq!(
        body["input"][1],
        json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "signed"})
    );
    assert_eq!(body["input"][2]["call_id"], body["input"][3]["call_id"]);
}

#[test]
fn commentary_is_not_part_of_the_answer() {
    let message = |phase, text| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let output = [message("commentary", "Let me see."), message("final_answer", "Four.")];
    let whole = json_reply(200, json!({"status": "completed", "error": null, "output": output}));
    assert_eq!(Ask::new("responses", [whole]).answer()["result"], "Four.");
}

#[test]
fn a_failed_response_gives_its_cause() {
    let error = json!({"code": "invalid_prompt", "message": "flagged"});
    let failed =
        json!({"type": "response.failed", "response": {"status": "failed", "error": error}});
    let bare = json!({"type": "error", "code": "invalid_prompt", "message": "flagged"});
    for event in [failed, bare] {
        let ask = Ask::new("responses", [Reply::events([event])]).attempts(3);
        ask.fails("reported an error: flagged");
        assert_eq!(ask.model.requests().len(), 1);
    }
}

#[test]
fn the_other_api_is_tried_when_a_server_asks_for_it() {
    let no_responses = (true, Reply::error(404, "no such route"));
    let no_chat = (false, Reply::error(400, "Tools are not supported. Please use /v1/responses."));
    for (model, (first, refusal)) in [("gpt-5.6-terra", no_responses), ("an-alias", no_chat)] {
        let ask = Ask::new("openai", [refusal, final_result(1), final_result(1)]);
        let ask = ask.step("model", json!(model)).with_number().twice();
        ask.answer();
        let used = Vec::from_iter(ask.model.requests().iter().map(Request::is_responses));
        assert_eq!(used, [first, !first, !first]);
    }
}
