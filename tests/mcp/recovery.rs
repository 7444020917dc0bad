//! Restarts, lost sessions, rate limits and streams that keep closing.

use std::time::Instant;

use serde_json::json;

use crate::support::Project;
use crate::{Server, count, in_turn, run, starts, text, workflow};

/// A group that goes on after failures, whose server dies under each of the `fatal` items of ten.
fn group(fatal: &str) -> Project {
    let server = Server::new("stdio", &["--tools", "die_if", "--log", "log"]);
    let steps = r#"
agents:
  - {name: first, type: set, values: {items: "{{ range(10) | list }}"}, routes: [{to: each}]}
for_each:
  - name: each
    type: for_each
    source: first.output.items
    as: n
    max_concurrent: 1
    failure_mode: continue_on_error
    agent: {name: call, type: mcp, server: t, tool: die_if, arguments: {fatal: "{{ n in FATAL }}"}}
    routes: [{to: $end}]
output:
  done: "{{ each.outputs | length }}"
"#;
    Project::new(&workflow(server.runtime(), &steps.replace("FATAL", fatal)))
}

#[test]
fn each_crash_fails_one_item_and_no_call_is_repeated() {
    let project = group("[1, 2, 4, 5, 7]");
    let outcome = project.run(&["--silent", "run", "workflow.yaml"]).exits(0);
    let outcome = outcome.says("MCP server `t` exited with status 3; starting it again");
    assert_eq!(outcome.json()["done"], 5);
    assert_eq!((count(&project, "tools/call"), starts(&project.read("log")).len()), (10, 6));
}

#[test]
fn three_deaths_in_a_row_stop_the_run() {
    let project = group("[1, 2, 3]");
    run(&project).run().exits(1).says("it has died 3 times in a row");
    assert_eq!((count(&project, "tools/call"), starts(&project.read("log")).len()), (4, 3));
}

#[cfg(unix)]
#[test]
fn server_that_died_between_calls_costs_no_step() {
    let steps = r#"
agents:
  - {name: first, type: mcp, server: t, tool: pid, routes: [{to: end_it}]}
  - name: end_it
    type: script
    command: sh
    args: [-c, 'kill "$0"; sleep 0.5', "{{ first.output.content[0].text }}"]
    routes: [{to: again}]
  - {name: again, type: mcp, server: t, tool: count}
"#;
    let project = Project::new(&workflow(Server::new("stdio", &[]).runtime(), steps));
    run(&project).run().exits(0).says("starting it again");
}

#[test]
fn lost_session_is_reopened_with_a_warning_and_the_call_is_made_once() {
    for form in ["404", "400", "200"] {
        let server = Server::new("http", &["--sessions", form, "--tools", "forget,count"]);
        let project = in_turn(&server, &["forget", "count"]);
        let outcome = project.run(&["--silent", "run", "workflow.yaml"]).exits(0);
        assert_eq!(
            outcome.says("MCP server `t` lost its session").json()["last"]
                .to_string()
                .trim_matches('"'),
            "1"
        );
    }
}

#[test]
fn tool_error_about_its_own_session_is_not_repeated() {
    let files = Project::empty().file("raw", r#""error":{"code":1,"message":"Session not found"}"#);
    let [raw, log] = ["raw", "log"].map(|name| files.path(name).display().to_string());
    let server =
        Server::new("http", &["--sessions", "200", "--tools", "raw", "--raw", &raw, "--log", &log]);
    run(&server.calling("raw", json!({}))).run().exits(1).says("refused a call to `raw`");
    assert_eq!(count(&files, "tools/call"), 1);
}

#[test]
fn rate_limited_call_is_sent_again_after_the_wait() {
    for transport in ["http", "sse"] {
        let server = Server::new(transport, &["--busy", "2"]);
        assert_eq!(text(run(&server.calling("count", json!({})))), "1");
    }
    let (server, start) =
        (Server::new("http", &["--busy", "1", "--retry-after", "1"]), Instant::now());
    assert_eq!(text(run(&server.calling("count", json!({})))), "1");
    assert!(start.elapsed().as_secs() >= 1);
}

#[test]
fn rate_limit_that_does_not_end_fails_the_call() {
    for (wait, said) in [("0", "also after 8 retries"), ("3600", "a wait of 3600s")] {
        let server = Server::new("http", &["--busy", "100", "--retry-after", wait]);
        run(&server.calling("count", json!({}))).run().exits(1).says("was rate limited").says(said);
    }
}

#[test]
fn stream_that_keeps_closing_is_reopened_ever_more_slowly() {
    let files = Project::empty();
    let log = files.path("log").display().to_string();
    let server = Server::new("http", &["--sessions", "404", "--closing-stream", "--log", &log]);
    assert_eq!(text(run(&server.calling("slow", json!({"ms": 2000})))), "done");
    assert!((2..10).contains(&count(&files, "GET /mcp")), "{}", files.read("log"));
}

/// The log of a run that calls a server which takes `delay` milliseconds to open its stream.
fn log_with_slow_stream(delay: &str) -> String {
    let files = Project::empty();
    let log = files.path("log").display().to_string();
    let server = Server::new("http", &["--sessions", "404", "--slow-stream", delay, "--log", &log]);
    assert_eq!(text(run(&server.calling("echo", json!({"text": "hi"})))), "echo:hi");
    files.read("log")
}

#[test]
fn first_request_waits_for_the_stream_on_which_the_server_asks_questions() {
    let log = log_with_slow_stream("300");
    assert!(log.find("stream open").unwrap() < log.find("tools/list").unwrap(), "{log}");
}

#[test]
fn stream_that_never_opens_holds_back_no_call() {
    assert!(!log_with_slow_stream("600000").contains("stream open"));
}
