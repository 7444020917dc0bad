//! Protocol revisions, changing tools, odd messages, output schemas, tasks and instructions.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{
    Server, TRANSPORTS, asking, calling, count, in_turn, model_calling, output, results, run,
    starts, text, with_model,
};

/// The switches for a server of an older revision, and for one of the newest.
pub const REVISIONS: [&[&str]; 2] = [&[], &["--newest"]];

#[test]
fn server_that_speaks_only_the_newest_revision_works() {
    for transport in ["stdio", "http"] {
        let server = Server::new(transport, &["--newest"]);
        assert_eq!(text(run(&server.calling("echo", json!({"text": "hi"})))), "echo:hi");
    }
    let server = Server::new("http", &["--newest"]);
    let project = server.calling("headers", json!({}));
    let seen = output(run(&project))["structured"].take();
    let seen = ["mcp-protocol-version", "mcp-method", "mcp-name"].map(|name| &seen[name]);
    assert_eq!(seen, ["2026-07-28", "tools/call", "headers"]);
}

#[test]
fn old_server_that_mishandles_the_probe_works() {
    let cases = [
        ("stdio", "die"),
        ("stdio", "empty"),
        ("stdio", "hang"),
        ("http", "empty"),
        ("http", "hang"),
    ];
    std::thread::scope(|threads| {
        for (transport, reaction) in cases {
            threads.spawn(move || {
                let server = Server::new(transport, &["--on-probe", reaction]);
                let server = server.with("timeout", json!(4000));
                let project = server.calling("echo", json!({"text": "hi"}));
                assert_eq!(text(run(&project)), "echo:hi", "{transport} {reaction}");
            });
        }
    });
}

#[test]
fn step_can_call_a_tool_that_an_earlier_call_added() {
    for transport in TRANSPORTS {
        let server = Server::new(transport, &["--tools", "unlock"]);
        let project = in_turn(&server, &["unlock", "later"]);
        assert_eq!(run(&project).run().exits(0).json()["last"], "called:later");
    }
}

#[test]
fn model_is_offered_a_new_tool_if_the_filter_allows_it() {
    for revision in REVISIONS {
        for (filter, offered) in [("*", &["t__later", "t__unlock"][..]), ("unlock", &["t__unlock"])]
        {
            let server = Server::new("stdio", &[revision, &["--tools", "unlock"]].concat());
            let project =
                Project::new(&asking(server.with("tools", json!([filter])).runtime(), json!({})));
            let model = model_calling(&[("t__unlock", json!({}))]);
            with_model(run(&project), &model).run().exits(0);
            assert_eq!(model.requests()[0].tools(), ["t__unlock"]);
            assert_eq!(model.requests()[1].tools(), offered);
        }
    }
}

#[test]
fn tool_added_during_a_step_is_held_to_the_lock() {
    let server = Server::new("stdio", &["--tools", "unlock"]);
    let project = Project::new(&asking(server.runtime(), json!({})));
    project.run(&["mcp", "lock", "workflow.yaml"]).exits(0);
    let model = model_calling(&[("t__unlock", json!({}))]);
    with_model(run(&project), &model).run().exits(1).says("tool `later` is new");
}

#[test]
fn malformed_tool_is_left_out_with_a_warning() {
    let project = Server::new("stdio", &["--tools", "malformed,pid"]).calling("pid", json!({}));
    let outcome = project.run(&["--silent", "run", "workflow.yaml"]).exits(0);
    outcome.says(r#"has a malformed tool, which is left out: "malformed""#);
}

/// Runs a step whose tool answers with these JSON members, on every kind of stream.
fn with_raw_reply(members: &str, check: impl Fn(Project)) {
    let file = Project::empty().file("raw", members);
    let path = file.path("raw");
    let switches = ["--tools", "raw", "--raw", path.to_str().unwrap()];
    let events = Server::new("http", &[&switches[..], &["--events"]].concat());
    for server in TRANSPORTS.map(|it| Server::new(it, &switches)).into_iter().chain([events]) {
        check(server.calling("raw", json!({})));
    }
}

#[test]
fn null_error_lone_surrogate_and_nan_are_read() {
    let result = r#"{"content":[{"type":"text","text":"a\ud83d"}],"structuredContent":{"n":NaN}}"#;
    with_raw_reply(&format!(r#""error":null,"result":{result}"#), |project| {
        let output = output(run(&project));
        assert_eq!(output["content"][0]["text"], "a\u{fffd}");
        assert_eq!(output["structured"], json!({"n": Value::Null}));
    });
    with_raw_reply(r#""result":null,"error":{"code":1,"message":"no room"}"#, |project| {
        run(&project).run().exits(1).says("refused a call to `raw`: no room");
    });
}

#[test]
fn json_past_the_depth_limit_fails_the_call() {
    // The message and its result are two of the levels.
    let nested = |levels: usize| {
        let value = "[".repeat(levels - 2) + &"]".repeat(levels - 2);
        format!(r#""result":{{"structuredContent":{value}}}"#)
    };
    with_raw_reply(&nested(127), |project| {
        let printed = project.run(&["mcp", "call", "workflow.yaml", "t__raw"]).exits(0).stdout;
        assert_eq!(printed.matches('[').count(), 125);
    });
    for levels in [128, 100_000] {
        with_raw_reply(&nested(levels), |project| {
            run(&project).run().exits(1).says("nested deeper than the limit of 127 levels");
        });
    }
}

#[test]
fn result_that_breaks_its_schema_fails_a_step_and_reaches_a_model_with_a_note() {
    let server = Server::new("stdio", &["--tools", "bad_sum"]);
    let outcome = run(&server.calling("bad_sum", json!({}))).run().exits(1);
    outcome.says("breaks the output schema of `bad_sum`: at `structured.sum`");
    let model = model_calling(&[("t__bad_sum", json!({}))]);
    with_model(run(&Project::new(&asking(server.runtime(), json!({})))), &model).run().exits(0);
    let result = results(&model).remove(0);
    assert!(
        result.contains("many") && result.contains("breaks the tool's output schema"),
        "{result}"
    );
}

#[test]
fn task_is_polled_to_its_result_or_cancelled_at_the_timeout() {
    for revision in REVISIONS {
        let server =
            Server::new("stdio", &[revision, &["--tools", "task", "--log", "log"]].concat());
        let project = server.calling("task", json!({"polls": 3}));
        assert_eq!(text(run(&project)), "task done");
        assert_eq!((count(&project, "tasks/get"), count(&project, "tasks/cancel")), (3, 0));

        let project = server.with("timeout", json!(1000)).calling("task", json!({"polls": 9999}));
        run(&project).run().exits(1).says("timed out after 1s");
        assert_eq!(count(&project, "tasks/cancel"), 1);
    }
}

#[test]
fn cancellation_arrives_before_the_input_closes() {
    let server = Server::new("stdio", &["--log", "log"]).with("timeout", json!(100));
    for _ in 0..10 {
        let project = server.calling("hang", json!({}));
        run(&project).run().exits(1);
        let log = project.read("log");
        assert!(log.ends_with("notifications/cancelled\ninput closed\n"), "{log}");
        assert_eq!(starts(&log).len(), 1);
    }
}

#[test]
fn instructions_reach_only_the_steps_that_reach_the_server() {
    for revision in REVISIONS {
        let server =
            Server::new("stdio", &[revision, &["--instructions", "Count first."]].concat());
        for (settings, is_reached) in [(json!({}), true), (json!({"tools": []}), false)] {
            let model = model_calling(&[]);
            with_model(run(&Project::new(&asking(server.runtime(), settings))), &model)
                .run()
                .exits(0);
            assert_eq!(model.requests()[0].system().contains("`t`:\nCount first."), is_reached);
        }
    }
}

#[test]
fn proxy_and_certificate_variables_reach_a_stdio_server() {
    let project = Project::new(&calling(Server::new("stdio", &[]).runtime(), "env", json!({})));
    let call = run(&project).env("no_proxy", "a.example").env("NODE_EXTRA_CA_CERTS", "ca.pem");
    let seen = output(call)["structured"].take();
    assert_eq!([&seen["no_proxy"], &seen["NODE_EXTRA_CA_CERTS"]], ["a.example", "ca.pem"]);
}
