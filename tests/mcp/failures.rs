//! Servers that cannot start, die, hang or write rubbish.

use serde_json::json;

use crate::support::Project;
use crate::{Server, TRANSPORTS, calling, run, stored, text};

#[test]
fn missing_program_is_named() {
    let server = Server::new("stdio", &[]).with("command", json!("no-such-program"));
    let outcome = run(&server.calling("pid", json!({}))).run();
    outcome.exits(1).says("MCP server `t` cannot start `no-such-program`");
}

#[test]
fn server_crash_reports_stderr_tail() {
    let noise: String = (0..5000).map(|line| format!("line {line}.\n")).collect();
    let server = Server::new("stdio", &["--stderr", &noise[..20_000], "--on-start", "die"]);
    let outcome = run(&server.calling("pid", json!({}))).run().exits(1);
    let outcome = outcome.says("MCP server `t` exited with status 3 while starting");
    assert!(outcome.stderr.contains("about to die") && !outcome.stderr.contains("line 900."));

    let outcome = run(&Server::new("stdio", &[]).calling("die", json!({}))).run().exits(1);
    outcome.says("exited with status 3 during a call to `die`").says("about to die");
}

#[test]
fn remote_server_that_dies_or_is_not_there_is_reported() {
    for transport in ["http", "sse"] {
        let server = Server::new(transport, &[]);
        let outcome = run(&server.calling("die", json!({}))).run().exits(1);
        outcome.says("MCP server `t`").says("during a call to `die`");

        let server = Server::new(transport, &[]);
        let url = format!("{}/elsewhere", server.settings["url"].as_str().unwrap());
        let server = server.with("url", url.into());
        let outcome = run(&server.calling("pid", json!({}))).run();
        outcome.exits(1).says("MCP server `t` failed while starting: HTTP 404");
    }
}

#[cfg(unix)]
#[test]
fn crash_is_noticed_while_a_grandchild_holds_the_pipes() {
    let program = crate::support::server::program();
    let script = json!(["-c", "sleep 600 & exec \"$0\"", program]);
    let server = Server::new("stdio", &[]).with("command", json!("sh")).with("args", script);
    run(&server.calling("die", json!({}))).run().exits(1).says("exited with status 3");
}

#[test]
fn start_times_out() {
    for transport in ["stdio", "http"] {
        let server = Server::new(transport, &["--on-start", "hang"]).with("timeout", json!(100));
        let outcome = run(&server.calling("pid", json!({}))).run();
        outcome.exits(1).says("MCP server `t` timed out after 5s while starting");
    }
}

#[test]
fn call_times_out_by_server_or_step() {
    for transport in TRANSPORTS {
        let server = Server::new(transport, &[]);
        let step = calling(server.runtime(), "hang", json!({}));
        let project = Project::new(&step.replace(r#""tool":"#, r#""timeout":1,"tool":"#));
        run(&project).run().exits(1).says("timed out after 1s during a call to `hang`");

        let server = server.with("timeout", json!(300));
        let outcome = run(&server.calling("hang", json!({}))).run();
        outcome.exits(1).says("MCP server `t` timed out after 0.3s during a call to `hang`");
    }
}

#[test]
fn non_json_answer_is_shown() {
    let at_start = Server::new("stdio", &["--on-start", "rubbish"]);
    let servers = TRANSPORTS.map(|transport| Server::new(transport, &[]));
    let servers = servers.into_iter().chain([at_start, Server::new("http", &["--events"])]);
    std::thread::scope(|threads| {
        for server in servers {
            threads.spawn(move || {
                let outcome = run(&server.calling("rubbish", json!({}))).run();
                outcome.exits(1).says("MCP server `t`").says("this is no JSON");
            });
        }
    });
}

#[test]
fn stdout_banner_is_ignored() {
    let server = Server::new("stdio", &["--banner", "Listening on stdio"]);
    assert_eq!(text(run(&server.calling("echo", json!({"text": "hi"})))), "echo:hi");
}

#[cfg(target_os = "linux")]
#[test]
fn no_process_is_left() {
    for (tool, code, prefix) in [("pid", 0, ""), ("hang", 1, ""), ("pid", 0, "setsid")] {
        // The server is a grandchild, and stays when its input ends.
        let script = format!("{prefix} \"$0\" --stubborn --log log; true");
        let script = json!(["-c", script, crate::support::server::program()]);
        let server = Server::new("stdio", &[]).with("command", json!("sh")).with("args", script);
        let server = server.with("timeout", json!(if code == 0 { 60_000 } else { 200 }));
        let project = server.calling(tool, json!({}));
        run(&project).run().exits(code);
        let status = format!("/proc/{}/status", crate::starts(&project.read("log"))[0]);
        let is_gone =
            || std::fs::read_to_string(&status).map_or(true, |text| text.contains("zombie"));
        let pause = |_| std::thread::sleep(std::time::Duration::from_millis(50));
        assert!((0..1200).map(pause).any(|()| is_gone()));
    }
}

#[test]
fn value_of_a_variable_is_never_shown_or_stored() {
    const KEY: &str = "sk-7f3a9c21d4";
    let echoing = Server::new("stdio", &["--stderr", "bad key ${KEY}", "--on-start", "die"]);
    let missing = Server::new("stdio", &[]).with("command", json!("${KEY}"));
    let malformed = Server::new("http", &[]).with("headers", json!({"X-Key": "${KEY}\nmore"}));
    let remote = ["http", "sse"].map(|transport| {
        let server = Server::new(transport, &[]);
        let url = format!("{}/gone?key=${{KEY}}", server.settings["url"].as_str().unwrap());
        server.with("url", url.into())
    });
    let said = ["bad key ${KEY}\n", "cannot start `${KEY}`", "header `X-Key`", "404", "404"];
    for (server, said) in [echoing, missing, malformed].into_iter().chain(remote).zip(said) {
        let project = server.calling("pid", json!({}));
        let outcome = run(&project).env("KEY", KEY).run().exits(1).says(said);
        let written = stored(&project, "").concat() + &outcome.stdout + &outcome.stderr;
        assert!(!written.contains(KEY), "{written}");
    }
}
