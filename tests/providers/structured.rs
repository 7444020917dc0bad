use super::*;

#[test]
fn near_misses_are_converted_and_extra_fields_stay() {
    for provider in BOTH {
        let answer = json!({"n": "5", "ok": "yes", "tags": r#"["a"]"#, "extra": 1});
        let fields =
            json!({"n": {"type": "number"}, "ok": {"type": "boolean"}, "tags": {"type": "array"}});
        let ask = Ask::new(provider, [Reply::call("final_result", answer)]).step("output", fields);
        assert_eq!(ask.answer(), json!({"n": 5, "ok": true, "tags": ["a"], "extra": 1}));
        assert_eq!(ask.request(0).tools(), ["final_result"]);
    }
}

#[test]
fn bad_answers_go_back_with_their_faults() {
    for provider in BOTH {
        let replies = [
            Reply::call("final_result", json!({"n": 0})),
            Reply::text("It is three."),
            Reply::text("```json\n{\"n\": 3}\n```"),
        ];
        let ask = Ask::new(provider, replies).with_number();
        assert_eq!(ask.answer(), json!({"n": 3}));
        assert!(
            ask.request(1).tool_results()[0].contains("field `n` must be at least 1, but is 0")
        );
        assert!(ask.request(2).prompt().contains("final_result"));
        let reasons = ask.events("agent_parse_recovery").into_iter().map(|it| it["reason"].clone());
        assert_eq!(Vec::from_iter(reasons), ["schema", "syntax"]);
    }
}

#[test]
fn when_recovery_runs_out_the_next_attempt_starts_afresh() {
    for provider in BOTH {
        let ask = Ask::new(provider, vec![Reply::call("final_result", json!({})); 9]);
        let ask = ask.with_number().attempts(2);
        ask.fails("does not fit `output`: field `n` is missing (after 2 attempts)");
        let lengths = ask.model.requests().into_iter().map(|it| it.tool_results().len());
        assert_eq!(Vec::from_iter(lengths), [0, 1, 2, 0, 1, 2]);
    }
}

#[test]
fn an_empty_reply_is_not_sent_back() {
    for provider in BOTH {
        let ask = Ask::new(provider, ["", r#"{"n": 1}"#].map(Reply::text)).with_number();
        assert_eq!(ask.answer(), json!({"n": 1}));
        assert!(!ask.request(1).mentions("assistant"));
    }
}

#[test]
fn a_cut_reply_serves_as_text_but_not_as_an_object() {
    for (provider, reason) in [("claude", "max_tokens"), ("openai", "length")] {
        let cut = || Ask::new(provider, [Reply::text(r#"{"n": 1"#).stop(reason)]);
        let outcome = cut().run().exits(0).says("cut off");
        assert_eq!(outcome.json()["answer"]["result"], r#"{"n": 1"#);
        cut().with_number().attempts(3).fails("raise `runtime.max_tokens`");
    }
}
