use super::*;

#[test]
fn near_misses_are_converted_and_extra_fields_stay() {
    for wire in WIRES {
        let answer = json!({"n": "5", "ok": "yes", "tags": r#"["a"]"#, "extra": 1});
        let fields =
            json!({"n": {"type": "number"}, "ok": {"type": "boolean"}, "tags": {"type": "array"}});
        let ask = Ask::new(wire, [Reply::call("final_result", answer)]).step("output", fields);
        assert_eq!(ask.answer(), json!({"n": 5, "ok": true, "tags": ["a"], "extra": 1}));
        assert_eq!(ask.request(0).tools(), ["final_result"]);
    }
}

#[test]
fn bad_answers_go_back_with_their_faults() {
    for wire in WIRES {
        let replies = [
            Reply::call("final_result", json!({"n": 0})),
            Reply::text("It is three."),
            Reply::text("```json\n{\"n\": 3}\n```"),
        ];
        let ask = Ask::new(wire, replies).with_number();
        assert_eq!(ask.answer(), json!({"n": 3}));
        assert!(ask.request(1).mentions("field `n` must be at least 1, but is 0"));
        assert!(ask.request(2).prompt().contains("holds no JSON object"));
        let reasons = ask.events("agent_parse_recovery").into_iter().map(|it| it["reason"].clone());
        assert_eq!(Vec::from_iter(reasons), ["schema", "syntax"]);
    }
}

#[test]
fn when_recovery_runs_out_the_next_attempt_starts_afresh() {
    for wire in WIRES {
        let ask = Ask::new(wire, vec![Reply::call("final_result", json!({})); 9]);
        let ask = ask.with_number().with_tools("count").attempts(2);
        ask.fails("does not fit `output`: field `n` is missing (after 2 attempts)");
        let lengths = ask.model.requests().into_iter().map(|it| it.tool_results().len());
        assert_eq!(Vec::from_iter(lengths), [0, 1, 2, 0, 1, 2]);
    }
}

#[test]
fn an_empty_reply_is_not_sent_back() {
    for wire in WIRES {
        let ask = Ask::new(wire, ["", r#"{"n": 1}"#].map(Reply::text)).with_number();
        assert_eq!(ask.answer(), json!({"n": 1}));
        assert!(!ask.request(1).mentions("assistant"));
    }
}

#[test]
fn a_retry_for_a_bad_answer_keeps_the_tool_results() {
    for wire in WIRES {
        let ask = Ask::new(wire, [count()].into_iter().chain([0, 0, 0, 1].map(final_result)));
        let ask = ask.with_number().with_tools("count").attempts(2);
        assert_eq!(ask.answer(), json!({"n": 1}));
        assert_eq!(ask.request(4).items(), ask.request(1).items());
        assert_eq!(ask.events("agent_tool_start").len(), 1);
    }
}

#[test]
fn a_correction_does_not_lead_to_the_same_call_again() {
    for wire in WIRES {
        let ask = Ask::new(wire, [count(), final_result(0), count(), final_result(1)]);
        let ask = ask.with_number().with_tools("count");
        assert_eq!(ask.answer(), json!({"n": 1}));
        assert_eq!(ask.events("agent_tool_start").len(), 1);
        assert!(ask.request(3).tool_results()[2].contains("already made"));
    }
}

#[test]
fn json_nested_past_the_limit_is_named_as_the_cause() {
    let deep = format!(r#"{{"n": 1, "x": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let call = json!({"id": "x", "function": {"name": "final_result", "arguments": deep}});
    for reply in [
        Reply::text(&deep),
        deltas([json!({"tool_calls": [call]})]),
        Reply::raw(200, "application/json", &deep),
    ] {
        Ask::new("openai", vec![reply; 3]).with_number().fails("nested more than 127 levels deep");
    }
}

#[test]
fn a_model_that_answers_in_prose_is_shown_the_schema() {
    for wire in WIRES {
        let ask = Ask::new(wire, ["Three.", r#"{"n": 3}"#].map(Reply::text)).with_number();
        ask.answer();
        let request = ask.request(1);
        assert!((request.system() + &request.prompt()).contains(r#""minimum":1"#), "{wire}");
    }
}
