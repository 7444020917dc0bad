//! OpenTelemetry traces.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::collector::{Collector, Spans};
use crate::support::model::{Model, Reply};
use crate::support::{Call, Outcome};
use crate::{columns, project, start, with_model};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const ONE_STEP: &str = "agents: [{name: a, type: set, value: '1'}]";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

/// Runs a workflow with every kind of span. Each text in it has the word `private`.
fn run_every_kind(configure: impl FnOnce(Call) -> Call) -> Outcome {
    let model = Model::script([
        Reply::error(503, "private trouble"),
        Reply::call("t__echo", json!({"text": "private argument"})).cached(50),
        Reply::text("private answer"),
    ]);
    let project = project(
        "agents:
  - {name: a, system_prompt: private rules, prompt: private prompt, retry: {max_attempts: 2, delay_seconds: 0}, routes: [{to: rows}]}
  - {name: rows, type: set, values: {all: '[1]'}, routes: [{to: each}]}
  - {name: last, type: mcp, server: t, tool: echo, arguments: {text: private too}}
for_each:
  - {name: each, type: for_each, source: rows.output.all, as: row, agent: {name: call, type: workflow, workflow: child.yaml}, routes: [{to: last}]}",
    )
    .file("child.yaml", "workflow: {name: child, entry_point: note}\nagents: [{name: note, type: set, value: private note}]");
    configure(with_model(start(&project), &model)).run().exits(0)
}

fn assert_every_kind(spans: &Spans) {
    let paths: Vec<_> =
        spans.paths().iter().map(|it| it.replace("invoke_workflow demo", "RUN")).collect();
    assert_eq!(
        paths,
        [
            "RUN > invoke_agent a > chat m",
            "RUN > invoke_agent a > chat m",
            "RUN > invoke_agent a > execute_tool t__echo",
            "RUN > invoke_agent a > chat m",
            "RUN > invoke_agent a",
            "RUN > set rows",
            "RUN > for_each each > workflow each > invoke_workflow child > set note",
            "RUN > for_each each > workflow each > invoke_workflow child",
            "RUN > for_each each > workflow each",
            "RUN > for_each each",
            "RUN > execute_tool echo",
            "RUN",
        ]
    );
    let chat = [
        "kind",
        "gen_ai.provider.name",
        "error.type",
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.response.finish_reasons",
    ];
    assert_eq!(
        columns(&spans.named("chat m"), &chat),
        json!([
            [3, "anthropic", "ProviderError", null, null, null],
            [3, "anthropic", null, 150, 50, ["tool_use"]],
            [3, "anthropic", null, 100, 0, ["end_turn"]],
        ])
    );
    assert_eq!(spans.0[0]["status"]["code"], 2);
    let agent = [
        "gen_ai.agent.name",
        "gen_ai.conversation.id",
        "gen_ai.usage.input_tokens",
        "service.name",
    ];
    assert_eq!(
        columns(&spans.named("invoke_agent a"), &agent),
        json!([["a", "first", 250, "conductor"]])
    );
    assert_eq!(
        columns(&spans.named("workflow each"), &["conductor.item.key", "gen_ai.operation.name"]),
        json!([["0", null]])
    );
    let root = spans.0.last().unwrap();
    assert!(
        root["conductor.cost_usd"].as_f64().unwrap() >= 2.0 && root["conductor.resumed"] == false
    );
    assert!(root["startTimeUnixNano"].as_str() < root["endTimeUnixNano"].as_str());
    assert!(!json!(spans.0).to_string().contains("private"));
}

#[test]
fn spans_nest_as_the_run_did_and_hold_no_text() {
    let collector = Collector::start(&[]);
    run_every_kind(|call| collector.attach(call));
    assert_every_kind(&collector.spans());
}

#[test]
#[ignore = "needs OpenTelemetry's messages: run .ci/install-otlp"]
fn a_receiver_on_the_official_messages_reads_both_encodings() {
    let tools = std::env::var_os("CONDUCTOR_CI_TOOLS").expect("CONDUCTOR_CI_TOOLS is not set");
    for protocol in ["", "http/json"] {
        let mut receiver = Command::new(Path::new(&tools).join("otlp/bin/python"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inspect/receiver.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(receiver.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = format!("http://127.0.0.1:{}", lines.next().unwrap());
        let outcome = run_every_kind(|call| {
            call.env(ENDPOINT, url).env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
        });
        receiver.wait().unwrap();

        assert!(!outcome.stderr.contains("the trace is incomplete"), "{}", outcome.stderr);
        assert_every_kind(&Spans::of(lines.map(|line| serde_json::from_str(&line).unwrap())));
    }
}

#[test]
fn text_is_captured_when_asked_for() {
    let collector = Collector::start(&[]);
    run_every_kind(|call| {
        collector
            .attach(call)
            .env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    });

    let spans = collector.spans();
    let read = |name, key: &str| -> Value {
        serde_json::from_str(spans.named(name)[0][key].as_str().unwrap()).unwrap()
    };
    assert_eq!(read("invoke_agent a", "gen_ai.system_instructions")[0]["content"], "private rules");
    assert_eq!(
        read("invoke_agent a", "gen_ai.input.messages")[0]["parts"][0]["content"],
        "private prompt"
    );
    assert_eq!(
        read("invoke_agent a", "gen_ai.output.messages")[0]["parts"][0]["content"],
        "private answer"
    );
    assert_eq!(
        read("execute_tool t__echo", "gen_ai.tool.call.arguments"),
        json!({"text": "private argument"})
    );
    assert!(
        read("execute_tool echo", "gen_ai.tool.call.result")
            .to_string()
            .contains("echo:private too")
    );
}

#[test]
fn the_standard_variables_are_followed() {
    let collector = Collector::start(&[503]);
    let project = project(ONE_STEP);
    start(&project)
        .env(ENDPOINT, format!("{}/general", collector.url))
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/own", collector.url))
        .env("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json")
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team = a%20b,oops")
        .env("OTEL_SERVICE_NAME", "shop")
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,region=eu%2C1")
        .run()
        .exits(0)
        .says("entry 2 of `OTEL_EXPORTER_OTLP_HEADERS` is ignored");
    let head = &collector.requests()[0].head;
    assert!(head.starts_with("POST /own ") && head.contains("x-team: a b"), "{head}");
    assert_eq!(
        columns(&collector.spans().named("set a"), &["service.name", "region"]),
        json!([["shop", "eu,1"]])
    );

    let collector = Collector::start(&[]);
    let call = || start(&project).env(ENDPOINT, format!("{}/base/", collector.url));
    call().env("OTEL_SDK_DISABLED", "TRUE").run().exits(0);
    call().env("OTEL_TRACES_EXPORTER", "none").run().exits(0);
    call().env("TRACEPARENT", format!("00-{TRACE}-{CALLER}-00")).run().exits(0);
    assert!(collector.requests().is_empty());
    call()
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        .run()
        .exits(0)
        .says("`grpc`, which is not supported");
    let head = &collector.requests()[0].head;
    assert!(
        head.starts_with("POST /base/v1/traces ") && head.contains("application/x-protobuf"),
        "{head}"
    );
}

#[cfg(unix)]
#[test]
fn a_trace_is_joined_passed_to_scripts_and_kept_over_a_resume() {
    let collector = Collector::start(&[]);
    let project = project(
        "agents:
  - {name: a, type: script, command: sh, args: [-c, 'printf $TRACEPARENT > parent; env'], routes: [{to: ok}]}
  - {name: ok, type: human_gate, prompt: Go?, options: [{label: Go, value: go, route: $end}]}",
    );
    let call =
        collector.attach(start(&project)).env("TRACEPARENT", format!("00-{TRACE}-{CALLER}-01"));
    call.env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20c0llect0r-k3y").run().exits(3);
    collector.attach(project.call(&["resume", "first", "--answer", "ok=go"])).run().exits(0);

    let spans = collector.spans();
    assert_eq!(
        columns(
            &spans.named("invoke_workflow demo"),
            &["traceId", "parentSpanId", "conductor.resumed", "error.type"]
        ),
        json!([[TRACE, CALLER, false, null], [TRACE, "", true, null]])
    );
    let script = spans.named("script a")[0]["spanId"].take();
    assert_eq!(project.read("parent"), format!("00-{TRACE}-{}-01", script.as_str().unwrap()));
    let shown = project.run(&["inspect", "first", "a"]).says("OTEL_EXPORTER_OTLP_HEADERS=").stdout;
    assert!(!shown.contains("k3y"), "{shown}");
}

#[test]
fn a_failure_marks_the_spans_above_it() {
    let (collector, model) = (Collector::start(&[]), Model::script([]));
    let project = project("agents: [{name: a, prompt: Hello.}]");
    collector.attach(with_model(start(&project), &model)).run().exits(1);

    assert_eq!(
        columns(&json!(collector.spans().0), &["name", "error.type"]),
        json!([
            ["chat m", "ProviderError"],
            ["invoke_agent a", "ProviderError"],
            ["invoke_workflow demo", "ProviderError"]
        ])
    );
}

#[test]
fn a_collector_that_refuses_or_hangs_costs_one_warning() {
    let (refusing, silent) =
        (Collector::start(&[401; 9]), TcpListener::bind("127.0.0.1:0").unwrap());
    let silent_url = format!("http://{}", silent.local_addr().unwrap());
    let project = project(ONE_STEP);
    for (url, timeout, reason) in [
        (&refusing.url, "", "HTTP 401"),
        (&silent_url, "", "did not answer in time"),
        (&silent_url, "50", "timed out"),
    ] {
        let call = start(&project)
            .env(ENDPOINT, format!("{url}/?key=hush"))
            .env("OTEL_EXPORTER_OTLP_TIMEOUT", timeout);
        let outcome = call.run().exits(0).says(reason);
        assert_eq!(outcome.stderr.matches("the trace is incomplete").count(), 1);
        assert!(outcome.json() == json!({}) && !outcome.stderr.contains("hush"));
    }
}
