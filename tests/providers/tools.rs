use super::*;

#[test]
fn calls_in_one_message_run_side_by_side_and_keep_their_order() {
    for wire in WIRES {
        // Neither call returns until both have arrived.
        let meet = |text| json!({"calls": 2, "text": text});
        let calls = Reply::call("t__meet", meet("first")).and_call("t__meet", meet("second"));
        let ask = Ask::new(wire, [calls, Reply::text("done")]).with_tools("meet");
        assert_eq!(ask.answer()["result"], "done");
        let results = ask.request(1).tool_results();
        assert!(results[0].ends_with(":first") && results[1].ends_with(":second"), "{results:?}");
    }
}

#[test]
fn the_model_hears_of_failed_and_unknown_tools() {
    for wire in WIRES {
        let calls = Reply::call("t__fail", json!({})).and_call("t__absent", json!({}));
        let ask = Ask::new(wire, [calls, Reply::text("oh")]).with_tools("fail");
        assert_eq!(ask.answer()["result"], "oh");
        let results = ask.request(1).tool_results();
        assert!(results[0].contains("the disk is full") && results[1].contains("t__absent"));
    }
}

#[test]
fn a_tool_called_beside_the_answer_still_runs() {
    for wire in WIRES {
        let calls = Reply::call("final_result", json!({"n": 1})).and_call("t__count", json!({}));
        let ask = Ask::new(wire, [calls]).with_tools("count").with_number();
        assert_eq!(ask.answer(), json!({"n": 1}));
        assert_eq!(ask.events("agent_tool_complete").len(), 1);
    }
}

#[test]
fn the_iteration_limit_ends_the_step_for_good() {
    for wire in WIRES {
        let ask = Ask::new(wire, vec![Reply::call("t__count", json!({})); 9]).attempts(3);
        let ask = ask.with_tools("count").step("max_agent_iterations", json!(2));
        ask.fails("had not answered after 2 requests");
        assert_eq!((ask.model.requests().len(), ask.events("agent_tool_start").len()), (2, 1));
    }
}

#[test]
fn images_reach_the_model() {
    for (wire, place, expected) in [
        ("claude", "/messages/2/content/0/content/1/source/data", "iVBOR"),
        ("openai", "/messages/3/content/1/image_url/url", "data:image/png;base64,iVBOR"),
        ("responses", "/input/2/output/1/image_url", "data:image/png;base64,iVBOR"),
    ] {
        let replies = [Reply::call("t__image", json!({})), Reply::text("red")];
        let ask = Ask::new(wire, replies).with_tools("image");
        assert_eq!(ask.answer()["result"], "red");
        let body = ask.request(1).body;
        assert!(body.pointer(place).unwrap().as_str().unwrap().starts_with(expected), "{body}");
    }
}

#[test]
fn refused_images_are_left_out_with_a_warning() {
    for wire in WIRES {
        let refusal = Reply::error(500, "image input is not supported");
        let ask = Ask::new(wire, [Reply::call("t__image", json!({})), refusal, Reply::text("ok")]);
        let ask = ask.with_tools("image");
        assert_says(&ask.run().exits(0), "the images from tools are left out");
        assert!(ask.request(1).mentions("iVBOR") && !ask.request(2).mentions("iVBOR"));
        assert!(ask.request(2).tool_results()[0].contains("of 1x1 pixels, not shown"));
    }
}

#[test]
fn an_image_too_wide_for_anthropic_is_named_in_the_text() {
    for (wire, shown) in [("claude", false), ("openai", true)] {
        let call = Reply::call("t__image", json!({"wide": true}));
        let ask = Ask::new(wire, [call, Reply::text("ok")]).with_tools("image");
        ask.answer();
        let request = ask.request(1);
        assert_eq!((request.mentions("iVBOR"), request.mentions("8001x1")), (shown, !shown));
    }
}

#[test]
fn an_answer_beside_a_failed_call_is_asked_for_again() {
    for wire in WIRES {
        let early = final_result(1).and_call("t__fail", json!({}));
        let ask = Ask::new(wire, [early, final_result(2)]).with_tools("fail").with_number();
        assert_eq!(ask.answer(), json!({"n": 2}));
    }
}

#[test]
fn an_empty_result_gets_a_few_words() {
    for wire in WIRES {
        let call = Reply::call("t__image", json!({"blank": true}));
        let ask = Ask::new(wire, [call, Reply::text("ok")]).with_tools("image");
        ask.answer();
        assert_eq!(ask.request(1).tool_results(), ["(no text)"]);
    }
}

#[test]
fn too_many_tools_for_openai_are_counted() {
    let names = Vec::from_iter((0..129).map(|number| format!("tool{number}"))).join(",");
    let known = Ask::new("openai", []).with_tools(&names).step("model", json!("gpt-5.5"));
    known.fails("this step offers 129 tools");
    assert!(known.model.requests().is_empty());
    let alias = Ask::new("openai", [Reply::error(400, "array too long")]).with_tools(&names);
    alias.fails("this step offers 129 tools");
    assert_eq!(alias.request(0).tools().len(), 129);
}

#[test]
fn each_turn_has_the_servers_instructions_and_newest_tools() {
    for wire in WIRES {
        let arguments = ["--tools", "unlock", "--instructions", "Unlock first."];
        let servers = json!({"t": {"command": server::program(), "args": arguments}});
        let [unlock, later] = ["t__unlock", "t__later"].map(|tool| Reply::call(tool, json!({})));
        let ask = Ask::new(wire, [unlock, later, Reply::text("done")]);
        let ask = ask.runtime("mcp_servers", servers).step("system_prompt", json!("Be brief."));
        ask.answer();
        let system = ask.request(0).system();
        assert!(
            system.starts_with("Be brief.\n\n") && system.contains("Unlock first."),
            "{system}"
        );
        assert_eq!(ask.request(1).tools(), ["t__later", "t__unlock"]);
        assert_eq!(ask.request(2).tool_results()[1], "called:later");
    }
}
