//! What copilot, claude-agent-sdk and hermes all promise.

use serde_json::json;

use crate::processes::{Run, wait_until};
use crate::rig::{CLAUDE_CODE, COPILOT, HERMES, KEY, Rig, shell};
use crate::support::model::{Model, Reply};

/// A test of each function, on each of the providers.
#[macro_export]
macro_rules! on_providers {
    ($tests:tt, $($module:ident = $provider:ident),+) => {
        $(mod $module {
            $crate::on_providers!(@each $provider $tests);
        })+
    };
    (@each $provider:ident [$($test:ident),+ $(,)?]) => {
        $(#[test]
        #[ignore = "needs the vendor's program"]
        fn $test() {
            super::$test($crate::rig::$provider);
        })+
    };
}

on_providers!(
    [
        a_structured_answer_follows_a_built_in_tool_and_a_correction,
        an_api_error_fails_the_step_without_showing_the_key,
        the_iteration_limit_fails_a_step_that_has_no_tools,
        an_interrupt_ends_the_program_and_its_commands,
        a_cut_reply_is_completed_and_all_its_pieces_count,
        an_unfinished_reply_is_not_an_answer,
    ],
    copilot = COPILOT,
    claude_code = CLAUDE_CODE,
    hermes = HERMES
);

fn a_structured_answer_follows_a_built_in_tool_and_a_correction(provider: &str) {
    let answer = |value| match provider {
        CLAUDE_CODE => Reply::call("StructuredOutput", json!({"score": value})),
        _ => Reply::text(format!("Here it is: {}", json!({"score": value}))),
    };
    let model = Model::script([
        shell(provider, "echo made > proof.txt; echo $KEY").thinking("A file first."),
        answer(json!("high")),
        answer(json!(42)).cached(30),
    ]);
    let step = json!({
        "model": "claude-haiku-4-5",
        "system_prompt": "You are terse.",
        "output": {"score": {"type": "number"}},
    });
    let rig = Rig::new(provider, model, json!({"step": step}));

    assert_eq!(rig.run().exits(0).json(), json!({"answer": {"score": 42}}));

    let first = &rig.model.requests()[0];
    assert_eq!(first.body["model"], "claude-haiku-4-5");
    assert!(first.system().contains("You are terse."));
    assert!(first.headers.values().any(|header| header.contains(KEY)));
    assert_eq!(rig.project.read("proof.txt"), "made\n");
    assert_eq!(rig.events("agent_turn_start", "turn"), [1, 2, 3]);
    assert_eq!(rig.events("agent_reasoning", "content"), ["A file first."]);
    assert_eq!(rig.events("agent_tool_start", "tool_name").len(), 1);
    assert_eq!(rig.events("agent_tool_complete", "tool_name").len(), 1);
    assert_eq!(rig.events("agent_parse_recovery", "reason"), ["schema"]);
    assert_eq!(rig.events("agent_completed", "output_tokens"), [30]);
    assert_eq!(rig.events("agent_completed", "tokens"), [360]);
    assert!(rig.events("agent_completed", "cost_usd")[0].as_f64().unwrap() > 0.0);
    assert!(!rig.log().contains(KEY));

    let run_id = rig.events("workflow_started", "run_id").remove(0);
    let shown = rig.offline(&["inspect", run_id.as_str().unwrap(), "ask", "--json"]).run().json();
    let [refused, taken] = &shown["rounds"][0]["attempts"].as_array().unwrap()[..] else {
        panic!("{shown:#}");
    };
    assert!(refused["answer"].to_string().contains("high") && refused["refused"].is_string());
    assert!(refused["tool_calls"][0]["result"].is_string());
    assert_eq!([&taken["answer"], &taken["refused"]], [&json!({"score": 42}), &json!(null)]);
    assert_eq!([&refused["input_tokens"], &taken["input_tokens"]], [200, 130]);
}

fn an_api_error_fails_the_step_without_showing_the_key(provider: &str) {
    let model = Model::answering(|_| Reply::error(400, &format!("the key {KEY} is on holiday")));
    let rig = Rig::new(provider, model, json!({}));

    let outcome = rig.run().exits(1).says("is on holiday");

    assert_eq!(outcome.stdout, "");
    assert!(!outcome.stderr.contains(KEY) && !rig.log().contains(KEY));
    assert!(rig.private_files().is_empty());
}

fn the_iteration_limit_fails_a_step_that_has_no_tools(provider: &'static str) {
    let model = Model::answering(move |_| shell(provider, "touch proof.txt"));
    let rig = Rig::new(provider, model, json!({"step": {"tools": [], "max_agent_iterations": 2}}));

    rig.run().exits(1).says("had not answered after 2");

    assert_eq!(rig.model.requests()[0].tools(), [""; 0]);
    assert!(!rig.project.path("proof.txt").exists());
}

fn an_interrupt_ends_the_program_and_its_commands(provider: &str) {
    let model = Model::script([shell(provider, "sleep 170"), Reply::hang()]);
    let rig = Rig::new(provider, model, json!({}));
    let run = Run::start(rig.start());
    wait_until("the command", || run.processes().iter().any(|process| process.has("170")));
    let processes = run.processes();

    run.interrupt().exits(130);

    assert!(processes.iter().all(|process| !process.args.concat().contains(KEY)));
    processes.iter().for_each(|process| process.wait_until_gone());
    assert!(rig.private_files().is_empty());
}

/// The stop reason for the token limit.
fn cut(provider: &str) -> &'static str {
    if provider == CLAUDE_CODE { "max_tokens" } else { "length" }
}

fn a_cut_reply_is_completed_and_all_its_pieces_count(provider: &str) {
    let pieces = ["Delete every file", " except"].map(|text| Reply::text(text).stop(cut(provider)));
    let model = Model::script(pieces.into_iter().chain([Reply::text(" the ledger.")]));
    let rig = Rig::new(provider, model, json!({}));

    let answer = &rig.run().exits(0).json()["answer"];

    assert_eq!(answer["result"], "Delete every file except the ledger.");
    assert_eq!(rig.events("agent_completed", "output_tokens"), [30]);
}

fn an_unfinished_reply_is_not_an_answer(provider: &'static str) {
    let filter = if provider == CLAUDE_CODE { "refusal" } else { "content_filter" };
    let half = |reason| Reply::text("Delete every file").stop(reason);
    for reply in [half(cut(provider)), half(filter), half("overheated"), Reply::text("")] {
        let described = format!("{reply:?}");
        let model = Model::answering(move |request| match request.tool_results().len() {
            0 => shell(provider, "echo ran >> log"),
            _ => reply.clone(),
        });
        let rig = Rig::new(provider, model, json!({}));

        let outcome = rig.run();

        assert_eq!((outcome.code, outcome.stdout.as_str()), (1, ""), "{described}");
        assert_eq!(rig.project.read("log"), "ran\n");
    }
}

#[test]
fn a_missing_program_is_reported_before_the_first_step() {
    for (provider, remedy) in [
        (COPILOT, "npm install -g @github/copilot"),
        (CLAUDE_CODE, "npm install -g @anthropic-ai/claude-code"),
        (HERMES, "pip install hermes-agent"),
    ] {
        let rig = script_then(provider);
        rig.offline(&["run", "workflow.yaml"]).run().exits(1).says(remedy);
        assert!(!rig.project.path("started").exists());
    }
}

#[test]
#[ignore = "needs the vendors' programs"]
fn a_missing_login_is_reported_before_the_first_step() {
    for (provider, remedy) in
        [(COPILOT, "copilot login"), (CLAUDE_CODE, "claude auth login"), (HERMES, "hermes model")]
    {
        let rig = script_then(provider);
        let mut call = rig.start();
        call.command.env_remove("ANTHROPIC_API_KEY");
        call.run().exits(1).says(remedy);
        assert!(!rig.project.path("started").exists());
    }
}

fn script_then(provider: &str) -> Rig {
    let workflow = format!(
        "workflow: {{name: test, entry_point: first, runtime: {{provider: {provider}}}}}
agents:
  - {{name: first, type: script, command: touch, args: [started], routes: [to: ask]}}
  - {{name: ask, prompt: Hello}}
"
    );
    Rig::of(&workflow, Model::script([]))
}
