//! `builtin_tools`: what the real programs offer under each class, and what they let a model do.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::on_providers;
use crate::rig::{CLAUDE_CODE, COPILOT, Rig, shell, stdio, tool};
use crate::support::model::{Model, Reply};

on_providers!(
    [
        each_class_offers_only_its_own_tools,
        files_can_be_used_but_no_command_runs,
        a_shell_works_alone
    ],
    copilot = COPILOT,
    claude_code = CLAUDE_CODE,
    hermes = HERMES
);

on_providers!(
    [a_reader_changes_nothing_and_keeps_its_mcp_tools],
    copilot_reader = COPILOT,
    claude_code_reader = CLAUDE_CODE
);

/// A step with these classes, whose model makes the `calls` and then answers.
fn prepare(
    provider: &str,
    classes: Value,
    runtime: Value,
    calls: impl Fn(&Rig) -> Vec<Reply>,
) -> Rig {
    let script = Arc::new(Mutex::new(VecDeque::new()));
    let replies = script.clone();
    let model = Model::answering(move |_| {
        replies.lock().unwrap().pop_front().unwrap_or_else(|| Reply::text("Done."))
    });
    let step = json!({"model": "claude-haiku-4-5", "builtin_tools": classes});
    let rig = Rig::new(provider, model, json!({"step": step, "runtime": runtime}));
    rig.project.write("notes.txt", "the tide is high");
    script.lock().unwrap().extend(calls(&rig));
    rig
}

/// Calls that read `notes.txt`, write `made.txt`, and make `ran.txt` with a command.
fn read_write_and_run(provider: &str, rig: &Rig) -> Vec<Reply> {
    let (notes, made) = (rig.project.path("notes.txt"), rig.project.path("made.txt"));
    let [read, write] = match provider {
        COPILOT => [
            Reply::call("view", json!({"path": notes})),
            Reply::call("create", json!({"path": made, "file_text": "made"})),
        ],
        CLAUDE_CODE => [
            Reply::call("Read", json!({"file_path": notes})),
            Reply::call("Write", json!({"file_path": made, "content": "made"})),
        ],
        _ => [
            Reply::call("read_file", json!({"path": notes})),
            Reply::call("write_file", json!({"path": made, "content": "made"})),
        ],
    };
    vec![read, write, shell(provider, "touch ran.txt")]
}

fn each_class_offers_only_its_own_tools(provider: &str) {
    let expected: &[(&[&str], &str)] = match provider {
        COPILOT => &[
            (&[], ""),
            (&["read"], "glob grep view"),
            (&["write"], "create edit"),
            (&["network"], "web_fetch"),
            (&["shell"], "bash list_bash read_bash stop_bash"),
        ],
        CLAUDE_CODE => &[
            (&[], ""),
            (&["read"], "Glob Grep Read"),
            (&["write"], "Edit NotebookEdit Write"),
            (&["network"], "WebFetch WebSearch"),
            (&["shell"], "Bash"),
        ],
        _ => &[
            (&[], ""),
            (&["read", "write"], "patch read_file search_files write_file"),
            (&["network"], "web_extract web_search"),
            (&["shell"], "process terminal"),
        ],
    };
    let offered = expected.iter().map(|&(classes, _)| {
        let rig = prepare(provider, json!(classes), json!({}), |_| Vec::new());
        // Hermes offers its web tools only with a key for a search service. None is called.
        rig.start().env("TAVILY_API_KEY", "unused").run().exits(0);
        let mut tools = rig.model.requests()[0].tools();
        tools.sort();
        tools.join(" ")
    });
    assert_eq!(Vec::from_iter(offered), Vec::from_iter(expected.iter().map(|(_, tools)| *tools)));
}

/// Whether the model got the notes, wrote a file, and ran a command.
fn effects(rig: &Rig) -> [bool; 3] {
    rig.run().exits(0);
    let has_read = rig.tool_results().iter().any(|result| result.contains("the tide is high"));
    [has_read, rig.project.path("made.txt").exists(), rig.project.path("ran.txt").exists()]
}

fn files_can_be_used_but_no_command_runs(provider: &str) {
    let calls = |rig: &Rig| read_write_and_run(provider, rig);
    let rig = prepare(provider, json!(["read", "write"]), json!({}), calls);
    assert_eq!(effects(&rig), [true, true, false]);
}

fn a_shell_works_alone(provider: &str) {
    let calls = |rig: &Rig| read_write_and_run(provider, rig);
    let rig = prepare(provider, json!(["shell"]), json!({}), calls);
    assert_eq!(effects(&rig), [false, false, true]);
}

fn a_reader_changes_nothing_and_keeps_its_mcp_tools(provider: &str) {
    let runtime = json!({"mcp_servers": {"local": stdio(&["--tools", "echo"])}});
    let rig = prepare(provider, json!(["read"]), runtime, |rig| {
        let mut calls = read_write_and_run(provider, rig);
        calls.push(Reply::call(&tool(provider, "local", "echo"), json!({"text": "from afar"})));
        calls
    });
    assert_eq!(effects(&rig), [true, false, false]);
    assert!(rig.tool_results()[3].contains("from afar"), "{:?}", rig.tool_results());
}
