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
fn a_key_that_the_server_repeats_is_hidden() {
    for wire in WIRES {
        let ask = Ask::new(wire, [Reply::error(401, &format!("wrong key {KEY}"))]);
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

const AMBIENT: [(&str, &str, &str); 2] = [
    ("claude", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
];

#[test]
fn an_ambient_key_does_not_go_to_an_address_that_only_the_workflow_names() {
    for (wire, key, address) in AMBIENT {
        let ask = Ask::new(wire, []).provider("api_key", Value::Null);
        let url = ask.model.url();
        assert_says(&ask.call().env(key, KEY).run().exits(1), "`api_key`");
        let ask = ask.provider("base_url", json!(format!("${{UNSET:-{url}/theirs}}")));
        let outcome = ask.call().env(key, KEY).env(address, format!("{url}/ours")).run();
        assert_says(&outcome.exits(1), "`api_key`");
        assert!(ask.model.requests().is_empty());
    }
}

#[test]
fn an_ambient_key_goes_to_an_address_that_the_environment_names() {
    let by_vendors_variable = AMBIENT.map(|(wire, key, address)| (wire, key, address, None));
    let by_another = ("claude", "ANTHROPIC_API_KEY", "GATEWAY", Some("${GATEWAY}/v1"));
    for (wire, key, address, base_url) in by_vendors_variable.into_iter().chain([by_another]) {
        let ask = Ask::new(wire, [Reply::text("hi")]).provider("api_key", Value::Null);
        let ask = ask.provider("base_url", json!(base_url));
        ask.call().env(key, KEY).env(address, ask.model.url()).run().exits(0);
        assert!(ask.request(0).headers.values().any(|value| value.ends_with(KEY)));
    }
}

#[test]
fn ambient_headers_go_where_the_ambient_key_may() {
    for (wire, variable, value, header) in [
        ("claude", "ANTHROPIC_CUSTOM_HEADERS", "X-A: 1\nX-Team: t0ps3cret\n", "x-team"),
        ("openai", "OPENAI_ORG_ID", "t0ps3cret", "openai-organization"),
        ("openai", "OPENAI_PROJECT_ID", "t0ps3cret", "openai-project"),
    ] {
        let ask = Ask::new(wire, [Reply::text("hi"), Reply::error(403, "t0ps3cret is barred")]);
        ask.call().env(variable, value).run().exits(0);
        assert_eq!(ask.request(0).headers.get(header), None);

        let named = ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"].map(|name| (name, ask.model.url()));
        let mut call = ask.call().env(variable, value);
        call.command.envs(named);
        let stderr = call.run().exits(1).says("barred").stderr;
        assert_eq!(ask.request(1).headers[header], "t0ps3cret");
        assert!(!stderr.contains("t0ps3cret"), "{stderr}");
    }
}
