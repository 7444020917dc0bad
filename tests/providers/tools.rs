use super::*;

#[test]
fn calls_in_one_message_run_side_by_side_and_keep_their_order() {
    for provider in BOTH {
        // Neither call returns until both have arrived.
        let meet = |text| json!({"calls": 2, "text": text});
        let calls = Reply::call("t__meet", meet("first")).and_call("t__meet", meet("second"));
        let ask = Ask::new(provider, [calls, Reply::text("done")]).with_tools("meet");
        assert_eq!(ask.answer()["result"], "done");
        let results = ask.request(1).tool_results();
        assert!(results[0].ends_with(":first") && results[1].ends_with(":second"), "{results:?}");
    }
}

#[test]
fn the_model_hears_of_failed_and_unknown_tools() {
    for provider in BOTH {
        let calls = Reply::call("t__fail", json!({})).and_call("t__absent", json!({}));
        let ask = Ask::new(provider, [calls, Reply::text("oh")]).with_tools("fail");
        assert_eq!(ask.answer()["result"], "oh");
        let results = ask.request(1).tool_results();
        assert!(results[0].contains("the disk is full") && results[1].contains("t__absent"));
    }
}

#[test]
fn a_tool_called_beside_the_answer_still_runs() {
    for provider in BOTH {
        let calls = Reply::call("final_result", json!({"n": 1})).and_call("t__count", json!({}));
        let ask = Ask::new(provider, [calls]).with_tools("count").with_number();
        assert_eq!(ask.answer(), json!({"n": 1}));
        assert_eq!(ask.events("agent_tool_complete").len(), 1);
    }
}

#[test]
fn the_iteration_limit_ends_the_step_for_good() {
    for provider in BOTH {
        let ask = Ask::new(provider, vec![Reply::call("t__count", json!({})); 9]).attempts(3);
        let ask = ask.with_tools("count").step("max_agent_iterations", json!(2));
        ask.fails("had not answered after 2 requests");
        assert_eq!((ask.model.requests().len(), ask.events("agent_tool_start").len()), (2, 1));
    }
}

#[test]
fn images_reach_the_model() {
    for (provider, place, expected) in [
        ("claude", "/messages/2/content/0/content/1/source/data", "iVBOR"),
        ("openai", "/messages/3/content/1/image_url/url", "data:image/png;base64,iVBOR"),
    ] {
        let replies = [Reply::call("t__image", json!({})), Reply::text("red")];
        let ask = Ask::new(provider, replies).with_tools("image");
        assert_eq!(ask.answer()["result"], "red");
        let body = ask.request(1).body;
        assert!(body.pointer(place).unwrap().as_str().unwrap().starts_with(expected), "{body}");
    }
}

#[test]
fn a_model_that_cannot_see_goes_on_without_images() {
    let refusal = Reply::error(500, "image input is not supported");
    let ask = Ask::new("openai", [Reply::call("t__image", json!({})), refusal, Reply::text("ok")]);
    let ask = ask.with_tools("image");
    ask.run().exits(0).says("takes no images");
    assert!(ask.request(1).mentions("base64") && !ask.request(2).mentions("base64"));
}
