use super::*;

#[test]
fn claude_takes_its_key_and_server_from_the_environment() {
    for (variable, header, sent) in [
        ("ANTHROPIC_API_KEY", "x-api-key", "from-env"),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer from-env"),
    ] {
        let ask = Ask::new("claude", [Reply::text("hi")]).runtime("provider", json!("claude"));
        let call = ask.call().env("ANTHROPIC_BASE_URL", ask.model.url() + "/gateway/");
        call.env(variable, "from-env\n").run().exits(0);
        let request = ask.request(0);
        assert_eq!((&*request.path, &*request.headers[header]), ("/gateway/v1/messages", sent));
    }
}

#[test]
fn a_key_in_the_workflow_shuts_out_those_in_the_environment() {
    let ask = Ask::new("claude", [Reply::text("hi")]);
    ask.call().env("ANTHROPIC_AUTH_TOKEN", "ambient").run().exits(0);
    let headers = ask.request(0).headers;
    assert_eq!((&*headers["x-api-key"], headers.get("authorization")), (KEY, None));
}

#[test]
fn one_providers_key_never_goes_to_the_other() {
    let ask = Ask::new("openai", [Reply::text("hi")]).step("provider", json!("claude"));
    ask.call().env("ANTHROPIC_BASE_URL", ask.model.url()).run().exits(1).says("ANTHROPIC_API_KEY");
    assert!(ask.model.requests().is_empty());
}

#[test]
fn openais_own_key_is_not_sent_to_another_server() {
    let ask = Ask::new("openai", [Reply::text("hi")]).runtime("provider", json!("openai"));
    let call = ask.call().env("OPENAI_BASE_URL", ask.model.url()).env("OPENAI_API_KEY", KEY);
    call.run().exits(1).says("needs `api_key`");
    assert!(ask.model.requests().is_empty());
}

#[test]
fn a_key_that_the_server_repeats_is_hidden() {
    for provider in BOTH {
        let ask = Ask::new(provider, [Reply::error(401, &format!("wrong key {KEY}"))]);
        let outcome = ask.run().exits(1).says("check the key from `api_key`");
        let logged = json!(ask.events("workflow_failed")).to_string();
        assert!(logged.contains("wrong key") && !(outcome.stderr + &logged).contains(KEY));
    }
}

#[test]
fn a_key_follows_no_redirect_to_another_server() {
    let other = Model::script([Reply::text("hi")]);
    let moved = Reply::error(307, "moved").header("location", &(other.url() + "/v1/messages"));
    Ask::new("claude", [moved]).fails("status 307");
    assert!(other.requests().is_empty());
}
