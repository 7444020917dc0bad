//! What is particular to copilot.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::copilot_server::listening;
use crate::processes::{Run, signal, wait_until};
use crate::rig::{COPILOT, KEY, Rig, merge, shell, stdio};
use crate::support::model::{Model, Reply};

#[test]
#[ignore = "needs copilot"]
fn conversations_run_side_by_side_in_one_process_and_a_timeout_ends_only_its_own() {
    let workflow = "
workflow:
  name: test
  entry_point: all
  runtime:
    provider: {name: copilot, base_url: '${ANTHROPIC_BASE_URL}/v1', api_key: '${KEY}'}
agents:
  - {name: a, prompt: Say apple}
  - {name: b, prompt: Say banana}
  - {name: stuck, prompt: Say nothing, max_session_seconds: 8}
parallel:
  - {name: all, agents: [a, b, stuck], failure_mode: continue_on_error}
output:
  said: '{{ all.outputs.a.result }} {{ all.outputs.b.result }}'
  failed: '{{ all.errors | list | join }}'
";
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let model =
        Model::answering(move |request| match request.prompt().rsplit(' ').next().unwrap() {
            "nothing" => Reply::hang(),
            word => {
                let _ = released.lock().unwrap().recv();
                Reply::text(word)
            }
        });
    let rig = Rig::of(workflow, model);
    let run = Run::start(rig.start());

    let asked = |word| rig.model.requests().iter().any(|request| request.mentions(word));
    wait_until("both questions", || asked("Say apple") && asked("Say banana"));
    wait_until("the timeout", || rig.log().contains("parallel_agent_failed"));
    rig.model.wait_for_hang_ups(asked("Say nothing").into());
    // The program is a loader and the process that it starts.
    assert_eq!(run.processes().iter().filter(|process| process.has("--headless")).count(), 2);
    drop(release);

    assert_eq!(run.finish().exits(0).json(), json!({"said": "apple banana", "failed": "stuck"}));
}

#[test]
#[ignore = "needs copilot"]
fn a_program_that_dies_is_started_again_for_the_next_attempt() {
    let rig = Rig::new(COPILOT, Model::script([Reply::hang(), Reply::text("back")]), json!({}));
    let run = Run::start(rig.start());
    rig.model.wait_for_requests(1);

    signal("KILL", run.processes().iter().rfind(|process| process.has("--headless")).unwrap().id);

    assert_eq!(run.finish().exits(0).json()["answer"]["result"], "back");
    assert_eq!(rig.events("agent_retry", "attempt"), [1]);
}

#[test]
#[ignore = "needs copilot"]
fn a_large_result_is_kept_in_a_private_folder() {
    let model = Model::script([Reply::call("t-big", json!({"size": 3000})), Reply::text("done")]);
    let runtime = json!({
        "mcp_servers": {"t": stdio(&[])},
        "tool_output": {"max_chars": 2000, "spill_dir": "spills"},
    });
    let rig = Rig::new(COPILOT, model, json!({"runtime": runtime}));

    rig.run().exits(0);

    let result = rig.tool_results().remove(0);
    let file = Path::new(result.split_whitespace().find(|word| word.starts_with('/')).unwrap());
    assert!(file.starts_with(rig.project.path("spills")) && result.len() < 2000);
    assert_eq!(fs::read_to_string(file).unwrap().len(), 3000);
    assert_eq!(fs::metadata(file.parent().unwrap()).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
#[ignore = "needs copilot"]
fn a_tool_must_pass_both_lists() {
    let mut server = stdio(&["--tools", "a,b,c"]);
    merge(&mut server, json!({"tools": ["a", "b"]}));
    let changes = json!({
        "runtime": {"mcp_servers": {"my.t": server, "unused": stdio(&["--on-start", "die"])}},
        "step": {"tools": ["my.t__a"], "validator": {"criteria": "It is polite."}},
    });
    let calls = Reply::call("my-t-a", json!({})).and_call("my-t-b", json!({}));
    let verdict = Reply::text(r#"{"passed": true, "issues": []}"#);
    let rig = Rig::new(COPILOT, Model::script([calls, Reply::text("done"), verdict]), changes);
    rig.run().exits(0);

    let results = rig.tool_results();
    assert!(results[0].contains("called:a") && results[1].contains("does not exist"));
    assert!(rig.events("agent_tool_start", "tool_name").contains(&json!("my.t__a")));
    assert_eq!(rig.model.requests()[2].tools(), [""; 0]);
}

fn listing(tools: &[&str], model: Model) -> Rig {
    let servers = json!({"s": stdio(&["--tools", "a,b"]), "t": stdio(&["--tools", "c,d,view"])});
    Rig::new(COPILOT, model, json!({"runtime": {"mcp_servers": servers}, "step": {"tools": tools}}))
}

#[test]
#[ignore = "needs copilot"]
fn only_listed_tools_are_offered() {
    for (listed, offered) in [
        (&["view"][..], &["view"][..]),
        (&["s"], &["s-a", "s-b"]),
        (&["bash", "a", "t__d", "web_search"], &["bash", "s-a", "t-d"]),
    ] {
        let rig = listing(listed, Model::script([Reply::text("done")]));
        let outcome = rig.run().exits(0);

        let mut found = rig.model.requests()[0].tools();
        found.sort();
        assert_eq!(found, offered);
        assert_eq!(outcome.stderr.contains("has no tool"), listed.contains(&"web_search"));
    }
}

#[test]
#[ignore = "needs copilot"]
fn a_tool_that_is_not_listed_cannot_be_called_even_by_a_subagent() {
    let forbidden = || shell(COPILOT, "touch proof.txt").and_call("s-b", json!({}));
    let task =
        json!({"agent_type": "general-purpose", "name": "n", "description": "d", "prompt": "Go."});
    let replies = [
        forbidden(),
        Reply::call("task", task),
        forbidden(),
        Reply::text("no"),
        Reply::text("done"),
    ];
    let rig = listing(&["task", "s__a"], Model::script(replies));

    assert_eq!(rig.run().exits(0).json()["answer"]["result"], "done");

    let requests = rig.model.requests();
    assert!(requests.iter().all(|request| request.tools() == ["task", "s-a"]));
    for results in [requests[1].tool_results(), requests[3].tool_results()] {
        assert!(results.len() == 2 && results.iter().all(|it| it.contains("does not exist")));
    }
    assert!(!rig.project.path("proof.txt").exists());
}

#[test]
#[ignore = "needs copilot"]
fn a_list_that_matches_nothing_fails_before_the_model_is_asked() {
    let rig = listing(&["web_search"], Model::script([]));
    rig.run().exits(1).says("unmatched-tool-list").says("`web_search`");
    assert!(rig.model.requests().is_empty());
}

#[test]
#[ignore = "needs copilot"]
fn a_retry_stays_in_the_conversation() {
    // The program makes six attempts of its own.
    let limited = (0..6).map(|_| Reply::error(429, "slow down").header("retry-after", "0"));
    let replies = [shell(COPILOT, "echo sent >> log")].into_iter().chain(limited);
    let model = Model::script(replies.chain([Reply::text(""), Reply::text("done")]));
    let rig = Rig::new(COPILOT, model, json!({}));

    assert_eq!(rig.run().exits(0).json()["answer"]["result"], "done");

    assert_eq!(rig.project.read("log"), "sent\n");
    assert_eq!(rig.events("agent_retry", "attempt"), [1, 2]);
    assert_eq!(rig.model.requests().last().unwrap().tool_results().len(), 1);
}

#[test]
#[ignore = "needs copilot"]
fn an_ambient_key_is_not_sent_to_an_address_that_only_the_workflow_names() {
    let model = Model::answering(|_| Reply::error(401, "who are you?"));
    let rig = Rig::new(COPILOT, model, json!({"runtime": {"provider": {"api_key": null}}}));
    let sent = || rig.model.requests().iter().any(|it| format!("{:?}", it.headers).contains(KEY));
    let start = || rig.start().env("COPILOT_PROVIDER_API_KEY", KEY).env("OPENAI_API_KEY", KEY);

    start().run().exits(1).says("api_key");
    assert!(!sent());

    start().env("COPILOT_PROVIDER_BASE_URL", rig.model.url() + "/v1").run().exits(1);
    assert!(sent());
}

#[test]
#[ignore = "needs copilot"]
fn the_call_past_the_iteration_limit_is_not_made() {
    let model = Model::answering(|_| shell(COPILOT, "echo ran >> log"));
    let rig = Rig::new(COPILOT, model, json!({"step": {"max_agent_iterations": 2}}));

    rig.run().exits(1).says("had not answered after 2");

    assert_eq!(rig.project.read("log"), "ran\nran\n");
    assert_eq!(rig.model.requests().len(), 3);
}

#[test]
fn a_newer_protocol_is_refused_with_a_version_that_works() {
    let greeting = r#"{"id": 1, "result": {"protocolVersion": 4}}"#;
    let program = format!(
        "#!/bin/sh\nread line; printf 'Content-Length: {}\\r\\n\\r\\n%s' '{greeting}'; cat > /dev/null",
        greeting.len()
    );
    let rig = Rig::new(COPILOT, Model::script([]), json!({}));
    rig.project.write("copilot", program);
    let call = rig.offline(&["run", "workflow.yaml"]).env("KEY", KEY);
    // Linux cannot run a file that another test's fork still holds open for writing.
    let install =
        Command::new("install").args(["copilot", "newer"]).current_dir(rig.project.dir()).status();
    assert!(install.unwrap().success());

    let outcome = call.env("COPILOT_CLI_PATH", rig.project.path("newer")).run();

    outcome.exits(1).says("speaks protocol 4").says("@github/copilot@1.0.102");
}

#[test]
#[ignore = "needs copilot"]
fn a_running_program_serves_an_anthropic_endpoint() {
    let provider = json!({
        "type": "anthropic",
        "base_url": "${ANTHROPIC_BASE_URL}",
        "headers": {"X-Team": "blue"},
        "runtime_url": "127.0.0.1:${PORT}",
        "runtime_token": "${TOKEN}",
    });
    let runtime = json!({"provider": provider, "default_model": "claude-sonnet-4-5"});
    let rig = Rig::new(COPILOT, Model::script([Reply::text("hello")]), json!({"runtime": runtime}));
    let (_program, port) = listening(&rig, "open-sesame");
    let run = |token| {
        let call = rig.start().env("COPILOT_CLI_PATH", "not-needed");
        call.env("PORT", port.to_string()).env("TOKEN", token).run()
    };

    run("wrong-token").exits(1).says("runtime_token");
    assert_eq!(run("open-sesame").exits(0).json()["answer"]["result"], "hello");

    let request = &rig.model.requests()[0];
    assert!(request.is_anthropic());
    assert_eq!(request.headers["x-team"], "blue");
}
