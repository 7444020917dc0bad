//! The HTTP interface of a run.

use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::{Value, json};

use crate::served::{Operated, Server, approval};
use crate::support::Outcome;
use crate::{data_of, files, project, wait_until, workflow};

const GATE: &str =
    "{name: ok, type: human_gate, prompt: Well?, options: [{label: Go, value: go, route: $end}]}";

/// A script, and then the gate `ok`.
fn gate_after(script: &str) -> Operated {
    let step = json!({"name": "a", "type": "script", "command": "sh", "args": ["-c", script], "routes": [{"to": "ok"}]});
    Operated(project("", &format!("agents: [{step}, {GATE}]")))
}

#[test]
fn every_request_needs_the_token() {
    let project = approval();
    let server = project.start();
    server.questions(1);
    let stranger = Server { token: "0".repeat(64), ..server.clone() };
    for path in ["/", "/api/state", "/api/events", "/api/files/workflow.yaml", "/nothing"] {
        assert!(!stranger.get(path).is(403).body.contains("Ship it"));
        server.send(&format!("GET {path}"), &server.headers()[..1], "").is(403);
    }
    stranger.answer("approve", "go").is(403);
    stranger.post("/api/kill", json!({})).is(403);
    let cookie = [server.headers().remove(0), format!("Cookie: token={}", server.token)];
    server.send("GET /api/state", &cookie, "").is(403);

    let page = server.send(&format!("GET /?token={}", server.token), &cookie[..1], "").is(200);
    assert!(page.head.contains("x-frame-options: deny"), "{}", page.head);
    assert!(page.head.contains("referrer-policy: no-referrer"), "{}", page.head);
    server.get("/nothing").is(404);
    server.questions(1);
}

#[test]
fn only_a_loopback_host_and_its_own_origin_are_served() {
    let project = approval();
    let call = project.first_run("--web-bg").env("CONDUCTOR_WEB_ALLOW_ORIGINS", "http://dev.test");
    let server = Server::announced(&call.run().exits(0).stderr);
    for (host, origin, status) in [
        ("localhost:9", None, 200),
        ("[::1]:9", Some("http://[::1]:9"), 200),
        ("localhost:9", Some("http://dev.test"), 200),
        ("localhost:9", Some("http://localhost:10"), 403),
        ("localhost:9", Some("null"), 403),
        ("localhost.example.test", None, 403),
    ] {
        let mut headers = server.headers();
        headers[0] = format!("Host: {host}");
        headers.extend(origin.map(|origin| format!("Origin: {origin}")));
        server.send("GET /api/info", &headers, "").is(status);
    }
    server.send("POST /api/kill", &server.headers()[..2], "{}").is(415);
}

#[test]
fn a_wrong_answer_leaves_the_question_open() {
    let project = approval();
    let server = project.start();
    let asked = server.questions(1);
    assert_eq!(
        (&asked[0]["step"], &asked[0]["options"]),
        (&json!("approve"), &json!(["go", "again"]))
    );
    assert!(server.answer("approve", "sail").is(422).body.contains("`go` or `again`"));
    server.answer("ship", "go").is(409);
    server.post("/api/gate-respond", json!({"agent_name": "approve"})).is(422);
    server.post("/api/gate-respond", json!([])).is(422);
    assert_eq!(server.questions(1), asked);

    server.answer("approve", "go").is(200);
    project.wait_for("completed");
    assert_eq!(project.read("log"), "built\nshipped\n");
    assert_eq!(data_of(&project, "gate_resolved")[0]["answered_from"], "page");
}

#[test]
fn of_many_answers_to_one_round_exactly_one_counts() {
    let project = approval();
    let server = project.start();
    let id = server.questions(1)[0]["prompt_id"].take();
    let answer = |why: usize| {
        let body = json!({"agent_name": "approve", "selected_value": "again", "additional_input": why, "prompt_id": id});
        server.post("/api/gate-respond", body).status
    };
    let statuses = thread::scope(|scope| {
        let threads: [_; 8] = std::array::from_fn(|why| scope.spawn(move || answer(why)));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| **status == 409).count(), 7, "{statuses:?}");
    let winner = statuses.iter().position(|status| *status == 200).unwrap();
    assert_ne!(server.questions(1)[0]["prompt_id"], id);
    let resolved = data_of(&project, "gate_resolved");
    assert_eq!(resolved.len(), 1);
    assert_eq!(resolved[0]["additional_input"]["why"], winner.to_string());
}

#[test]
fn the_questions_of_items_are_open_side_by_side() {
    let project = project(
        "input: {rows: {type: array, default: [0, 1, 2]}}",
        "agents: []
for_each: [{name: a, type: for_each, source: workflow.input.rows, as: row, agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {}}}]",
    );
    let child = format!("agents: [{}]", GATE.replace("name: ok", "name: a"));
    let project = Operated(project.file("child.yaml", workflow("", &child)));
    let server = project.start();
    server.questions(3);
    assert!(server.answer("a", "go").is(409).body.contains("give the whole address"));
    for item in [2, 0, 1] {
        server.answer(&format!("a[{item}]/a"), "go").is(200);
    }
    project.wait_for("completed");
}

#[test]
fn the_stream_has_every_event_once_and_keeps_an_ended_run_served() {
    let project = approval();
    let server = project.start();
    server.questions(1);
    let first = server.follow(0).next().unwrap();
    assert_eq!(
        first["run"]["can"],
        json!({"answer": true, "guide": true, "stop": true, "resume": false})
    );
    let mut page = server.follow(first["offset"].as_u64().unwrap());
    let mut seen = first["events"].as_array().unwrap().clone();
    server.answer("approve", "go").is(200);
    for batch in page.by_ref() {
        seen.extend(batch["events"].as_array().unwrap().clone());
        if batch["run"]["status"] == "completed" && batch["caught_up"] == true {
            break;
        }
    }
    assert_eq!(seen, crate::events(&project));
    assert_eq!(server.get("/api/state").json(), Value::from(seen));
    server.post("/api/guidance", json!({"text": "late"})).is(409);
    assert_eq!(project.status()["running"], json!([]));

    drop(page);
    wait_until(|| project.record()["token"].is_null());
    wait_until(|| TcpStream::connect(("127.0.0.1", server.port)).is_err());
}

#[test]
fn a_client_that_reads_nothing_does_not_hold_up_the_run() {
    let script = "until test -e go; do sleep 0.01; done; head -c 20000000 /dev/zero | tr '\\0' x";
    let project = gate_after(script);
    let server = project.start();
    let _stalled = server.follow(0);
    project.write("go", "");
    server.questions(1);
    server.answer("ok", "go").is(200);
    project.wait_for("completed");
}

#[test]
fn a_stopped_run_is_resumed_where_it_is_served() {
    let project = approval();
    let server = project.start();
    server.questions(1);
    let _page = server.follow(0);
    server.post("/api/resume", json!({})).is(409);
    assert_eq!(server.post("/api/stop", json!({})).is(200).json(), json!({"status": "stopping"}));
    project.wait_for("stopped");
    assert_eq!(server.get("/api/gate-status").json()["waiting"], false);
    server.answer("approve", "go").is(409);
    server.post("/api/resume", json!({})).is(200);
    server.questions(1);
    server.answer("approve", "go").is(200);
    project.wait_for("completed");
    assert_eq!(project.read("log"), "built\nshipped\n");
}

#[test]
fn only_text_files_in_the_runs_folder_are_served() {
    let project = approval();
    project.write("notes/plan.MD", "the plan");
    project.write("big.txt", "x".repeat((1 << 20) + 1));
    project.write("image.png", [0x89, 0]);
    std::fs::write(project.home().join("private"), "mine").unwrap();
    std::os::unix::fs::symlink(project.home().join("private"), project.path("link")).unwrap();
    let server = project.start();
    assert_eq!(
        server.get("/api/files/notes/plan.MD").json(),
        json!({"path": "notes/plan.MD", "content": "the plan", "size": 8, "extension": ".md"})
    );
    let absolute = project.home().join("private").display().to_string().replace('/', "%2F");
    for (path, status) in [
        ("..%2Fhome%2Fprivate", 403),
        (&absolute, 403),
        ("link", 403),
        ("absent", 404),
        ("notes", 404),
        ("big.txt", 413),
        ("image.png", 422),
    ] {
        server.get(&format!("/api/files/{path}")).is(status);
    }
}

#[test]
fn secrets_and_tokens_are_in_nothing_that_is_served_or_logged() {
    const SECRET: &str = "s3cr3t-0f-the-shop";
    const GIVEN: &str = "my-own-gate-token";
    let script = format!(
        "echo $SHOP_TOKEN | tee note; env > env; '{}' status --json",
        env!("CARGO_BIN_EXE_conductor")
    );
    let project = gate_after(&script);
    crate::edit(&project, "workflow.yaml", "Well?", "'{{ a.output.stdout }}'");
    let call = project.first_run("--web-bg").env("SHOP_TOKEN", SECRET);
    let started = call.env("CONDUCTOR_GATE_TOKEN", GIVEN).run().exits(0).stderr;
    let server = Server { token: GIVEN.into(), ..Server::announced(&started) };
    server.questions(1);
    let own = project.record()["token"].as_str().unwrap().to_owned();

    let served = ["state", "run", "gate-status", "files/note"]
        .map(|it| server.get(&format!("/api/{it}")).is(200).body);
    assert!(served.iter().all(|body| body.contains("${SHOP_TOKEN}")), "{served:?}");
    let logs = files(&project.tmp().join("conductor"), ".log");
    let logs = logs.iter().map(|path| std::fs::read_to_string(path).unwrap());
    for text in served.into_iter().chain(logs).chain([started]) {
        assert!([SECRET, GIVEN, &own].iter().all(|it| !text.contains(it)), "{text}");
    }
    let environment = project.read("env");
    assert!(!environment.contains(GIVEN) && !environment.contains(&own));
    assert!(environment.contains(&format!("CONDUCTOR_WEB_PORT={}\n", server.port)));
}

#[test]
fn a_foreground_run_waits_for_its_server_and_then_prints_its_result() {
    let project = approval();
    let mut run = project.first_run("--web --silent").command.spawn().unwrap();
    drop(run.stdin.take());
    project.wait_for("waiting");
    assert_eq!(project.status()["running"][0]["mode"], "fg-web");
    project.conductor("gate respond --run-id first --choice go").exits(0);
    let ended = Outcome::from(run.wait_with_output().unwrap()).exits(0);
    assert_eq!(ended.json(), json!({"choice": "go"}));
    assert_eq!(Server::announced(&ended.stderr).token.len(), 64);
}

#[test]
fn a_port_in_use_is_refused_before_the_first_step() {
    let (project, taken) = (approval(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    for flag in ["", " --web-bg"] {
        let run = project.first_run(&format!("--web-port {port}{flag}")).run();
        run.exits(1).says(&format!("cannot listen on port {port}"));
    }
    assert!(!project.path("log").exists());
    project.first_run("--web --web-bg").run().exits(2);
}
