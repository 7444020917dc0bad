use super::*;

#[test]
fn each_kind_of_model_gets_the_settings_that_it_takes() {
    let keys = ["max_tokens", "max_completion_tokens", "temperature", "reasoning_effort"];
    for (model, effort, expected) in [
        ("llama3.2", None, json!([99, null, 0.5, null])),
        ("gpt-oss:20b", Some("low"), json!([99, null, 0.5, "low"])),
        ("gpt-5-mini", None, json!([null, 99, null, null])),
        ("gpt-5.1", None, json!([null, 99, 0.5, null])),
        ("gpt-5.5", None, json!([null, 99, null, null])),
        ("openai/gpt-5.5", Some("xhigh"), json!([null, 99, null, "xhigh"])),
        ("o3", Some("high"), json!([null, 99, null, "high"])),
    ] {
        let ask = Ask::new("openai", [Reply::text("hi")]).step("model", json!(model));
        let ask = ask.runtime("temperature", json!(0.5)).runtime("max_tokens", json!(99));
        let ask = ask.effort(effort);
        ask.answer();
        let request = ask.request(0);
        assert_eq!(json!(keys.map(|key| &request.body[key])), expected, "{model}");
        assert_eq!(request.path, "/v1/chat/completions");
    }
}

#[test]
fn tool_calls_are_put_together_however_a_server_cuts_them() {
    let part = |index: Value, id: &str, name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
    };
    let (a, b, none) = (json!(r#"{"text": "a"}"#), json!(r#"{"text": "b"}"#), Value::Null);
    let (start, end_a, end_b) = (json!(r#"{"text": "#), json!(r#""a"}"#), json!(r#""b"}"#));
    for parts in [
        // Every call has the number 0.
        vec![part(json!(0), "x", "t__echo", a.clone()), part(json!(0), "y", "t__echo", b.clone())],
        // Every call has the same id.
        vec![part(json!(0), "x", "t__echo", a.clone()), part(json!(1), "x", "t__echo", b.clone())],
        vec![part(json!(0), "x", "t__echo", a.clone()), part(json!(0), "x", "t__echo", b.clone())],
        // A call opens with `{}` in place of its arguments.
        vec![
            part(json!(0), "x", "t__echo", json!("{}")),
            part(json!(0), "", "", a.clone()),
            part(json!(1), "y", "t__echo", b.clone()),
        ],
        // A finished call is sent again.
        vec![
            part(json!(0), "x", "t__echo", a.clone()),
            part(json!(0), "x", "t__echo", a.clone()),
            part(json!(1), "y", "t__echo", b),
        ],
        // No numbers and no ids, and arguments as an object.
        vec![part(none.clone(), "", "t__echo", a), part(none, "", "t__echo", json!({"text": "b"}))],
        // Interleaved, and one call repeats its id and name.
        vec![
            part(json!(0), "x", "t__echo", start.clone()),
            part(json!(1), "y", "t__echo", start),
            part(json!(0), "x", "t__echo", end_a),
            part(json!(1), "", "", end_b),
        ],
    ] {
        let ask = Ask::new("openai", [deltas(parts), Reply::text("done")]).with_tools("echo");
        ask.answer();
        let request = ask.request(1);
        assert_eq!(request.tool_results(), ["echo:a", "echo:b"]);
        let messages = &request.body["messages"];
        assert_eq!(messages[1]["tool_calls"][1]["id"], messages[3]["tool_call_id"]);
        assert_ne!(messages[2]["tool_call_id"], messages[3]["tool_call_id"]);
    }
}

#[test]
fn broken_arguments_go_back_to_the_model() {
    let call = json!({"id": "x", "function": {"name": "t__echo", "arguments": "{text"}});
    let replies = [deltas([json!({"tool_calls": [call]})]), Reply::text("sorry")];
    let ask = Ask::new("openai", replies).with_tools("echo");
    ask.answer();
    let request = ask.request(1);
    assert!(request.tool_results()[0].contains("not valid JSON"));
    assert_eq!(request.body["messages"][1]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn text_is_found_in_every_dialect() {
    let whole = json!({"choices": [{"message": {"content": "hi"}}]});
    let unfinished =
        ": alive\r\n\r\ndata:{\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\r\n\r\ndata: [DONE]";
    for reply in [
        deltas(["<think>Hm.", "</think>\n\nhi"].map(|text| json!({"content": text}))),
        deltas(["Hm.\n</thi", "nk>\n\nhi"].map(|text| json!({"content": text}))),
        deltas([json!({"reasoning": "Hm."}), json!({"content": [{"type": "text", "text": "hi"}]})]),
        Reply::raw(200, "application/json; charset=utf-8", whole.to_string()),
        Reply::raw(200, "text/event-stream", unfinished),
    ] {
        assert_eq!(Ask::new("openai", [reply]).answer(), json!({"result": "hi"}));
    }
}

#[test]
fn half_a_surrogate_pair_costs_no_reply() {
    let chunk = r#"{"choices": [{"delta": {"content": "hi\ud83d"}, "finish_reason": "stop"}]}"#;
    let reply = Reply::raw(200, "text/event-stream", format!("data: {chunk}\n\n"));
    assert_eq!(Ask::new("openai", [reply]).answer()["result"], "hi\u{FFFD}");
}

#[test]
fn a_refusal_is_quoted() {
    Ask::new("openai", [deltas([json!({"refusal": "Not that."})])]).fails("to answer: Not that.");
}

#[test]
fn a_reply_about_the_think_tag_stays_whole() {
    for text in ["It ends with `</think>`.", "Use <think> and </think> around it."] {
        assert_eq!(Ask::new("openai", [Reply::text(text)]).answer()["result"], text);
    }
}

#[test]
fn a_turn_of_calls_goes_back_with_its_reasoning_and_no_blank_text() {
    let thought = |text, signature: Value| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "c2ln"});
    let call = json!({"id": "x", "function": {"name": "t__count", "arguments": ""}});
    let turn = deltas([
        json!({"content": "", "reasoning_details": [thought("Count ", Value::Null)]}),
        json!({"reasoning_details": [thought("first.", json!("signed")), sealed]}),
        json!({"tool_calls": [call]}),
    ]);
    let ask = Ask::new("openai", [turn, Reply::text("one")]).with_tools("count");
    ask.answer();
    let turn = &ask.request(1).body["messages"][1];
    assert_eq!(
        turn["reasoning_details"],
        json!([thought("Count first.", json!("signed")), sealed])
    );
    assert_eq!(turn.get("content"), Some(&Value::Null));
}

#[test]
fn a_step_without_tools_is_corrected_with_a_schema() {
    let ask = Ask::new("openai", [final_result(0), Reply::text(r#"{"n": 3}"#)]).with_number();
    assert_eq!(ask.answer(), json!({"n": 3}));
    let request = ask.request(1);
    let schema = &request.body["response_format"]["json_schema"]["schema"];
    assert_eq!(schema["required"], json!(["n"]));
    assert!(request.tools().is_empty() && !request.mentions("final_result"));
    let roles = Vec::from_iter(request.items().iter().map(|message| &message["role"]));
    assert_eq!(roles, ["system", "user", "assistant", "user"]);

    let ask = Ask::new("openai", [final_result(0), final_result(3)]).with_number();
    let ask = ask.with_tools("count");
    ask.answer();
    assert_eq!(ask.request(1).body.get("response_format"), None);
}
