//! What is particular to copilot.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::processes::{Run, signal, wait_until};
use crate::rig::{COPILOT, Rig, installed, merge, stdio};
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
fn a_tool_must_pass_both_lists_and_labels_limit_nothing() {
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

    let changes = json!({
        "runtime": {"mcp_servers": {"t": stdio(&["--tools", "a"])}},
        "step": {"tools": ["web_search"]},
    });
    let rig = Rig::new(COPILOT, Model::script([Reply::text("done")]), changes);
    rig.run().exits(0);
    assert!(rig.model.requests()[0].tools().contains(&"t-a".into()));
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
    let mut program = Command::new(installed("copilot/node_modules/.bin/copilot"));
    program.args(["--headless", "--no-auto-update", "--no-auto-login"]).env_clear();
    program.envs(rig.start().command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    program.env("COPILOT_CONNECTION_TOKEN", "open-sesame").current_dir(rig.project.home());
    let mut child = program.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let _program = Run::from(child);
    let announced = stdout.find(|line| line.contains("listening on port")).unwrap();
    let port: String = announced.chars().filter(char::is_ascii_digit).collect();
    let run = |token| {
        let call = rig.start().env("COPILOT_CLI_PATH", "not-needed");
        call.env("PORT", &port).env("TOKEN", token).run()
    };

    run("wrong-token").exits(1).says("runtime_token");
    assert_eq!(run("open-sesame").exits(0).json()["answer"]["result"], "hello");

    let request = &rig.model.requests()[0];
    assert!(request.is_anthropic());
    assert_eq!(request.headers["x-team"], "blue");
}
