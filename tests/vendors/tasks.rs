//! Scripted models that start subagents and background commands.

use std::sync::Mutex;

use serde_json::json;

use crate::processes::Process;
use crate::rig::{CLAUDE_CODE, COPILOT, Rig, shell};
use crate::support::model::{Model, Reply};

pub fn subagent(provider: &str) -> Reply {
    delegation(provider, false)
}

pub fn background_subagent(provider: &str) -> Reply {
    delegation(provider, true)
}

fn delegation(provider: &str, in_background: bool) -> Reply {
    let (about, prompt) = ("Delegated", "Work on.");
    match provider {
        COPILOT => Reply::call(
            "task",
            json!({
                "agent_type": "general-purpose",
                "name": "n",
                "description": about,
                "prompt": prompt,
                "mode": if in_background { "background" } else { "sync" },
            }),
        ),
        CLAUDE_CODE => Reply::call(
            "Agent",
            json!({"description": about, "prompt": prompt, "run_in_background": in_background}),
        ),
        _ => Reply::call("delegate_task", json!({"goal": prompt})),
    }
}

pub fn background_command(provider: &str, command: &str) -> Reply {
    match provider {
        COPILOT => Reply::call(
            "bash",
            json!({"command": command, "description": "a test", "mode": "async"}),
        ),
        _ => Reply::call("Bash", json!({"command": command, "run_in_background": true})),
    }
}

/// A command that ends once the main agent's answer is in the event log, and so its cost is known.
pub const AWAIT_ANSWER: &str =
    "until grep -rqs 'under wa[y]' $TMPDIR/conductor; do sleep 0.1; done";

/// The main agent starts a task and answers. A subagent then ends in two requests, and wakes it.
pub fn leaving_at_work(provider: &'static str, task: Reply) -> Model {
    let main = Mutex::new([task, Reply::text("It is under way.")].into_iter());
    Model::answering(move |request| match request.mentions("Keep going.") {
        true => main.lock().unwrap().next().unwrap_or_else(|| Reply::text("It has ended.")),
        false if request.tool_results().is_empty() => shell(provider, AWAIT_ANSWER),
        false => Reply::text("Done."),
    })
}

/// Starts a command that never ends, and says "Started." in its third request.
pub fn leaving_an_endless_command(provider: &str) -> Model {
    Model::script([
        background_command(provider, "echo $$ > pid; exec sleep 600"),
        shell(provider, "until test -s pid; do sleep 0.1; done"),
        Reply::text("Started."),
    ])
}

pub fn endless_command(rig: &Rig) -> Process {
    Process { id: rig.project.read("pid").trim().parse().unwrap(), args: vec!["sleep".into()] }
}
