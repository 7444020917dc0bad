//! What is particular to claude-agent-sdk.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::rig::{CLAUDE_CODE, Rig, stdio};
use crate::support::model::{Model, Reply};

#[test]
#[ignore = "needs claude"]
fn a_prompt_stays_text_and_the_projects_instructions_stay_out() {
    let changes = json!({
        "step": {"prompt": "/cost"},
        "then": [{"name": "next", "prompt": "Look at @note.txt"}],
    });
    let rig = Rig::new(CLAUDE_CODE, Model::answering(|_| Reply::text("done")), changes);
    rig.project.write("note.txt", "for my eyes only");
    rig.project.write("CLAUDE.md", "for my eyes only");

    rig.run().exits(0);

    let requests = rig.model.requests();
    assert!(requests[0].prompt().contains("/cost") && requests[1].prompt().contains("@note.txt"));
    assert!(requests.iter().all(|request| !request.mentions("for my eyes only")));
}

#[test]
#[ignore = "needs claude"]
fn a_session_key_continues_a_conversation_after_resume() {
    let step = |name, words| json!({"name": name, "system_prompt": words, "prompt": words, "session_key": "chat"});
    let changes = json!({
        "step": step("ask", "First words"),
        "then": [{"name": "aside", "prompt": "Other words"}, step("again", "Last words")],
    });
    let rig = stopped_at("Other words", changes);

    rig.call(&["resume", "workflow.yaml"]).run().exits(0);

    let [.., aside, again] = &rig.model.requests()[..] else { panic!("too few requests") };
    assert!(!aside.mentions("Remembered"));
    assert!(again.mentions("Remembered") && !again.mentions("Other words"));
    assert!(again.system().contains("Last words"));
    assert!(rig.events("agent_completed", "output_tokens").iter().all(|tokens| tokens == 10));
}

#[test]
#[ignore = "needs claude"]
fn a_conversation_that_is_gone_starts_again_with_a_warning() {
    let changes = json!({
        "step": {"session_key": "chat"},
        "then": [{"name": "again", "prompt": "And now?", "session_key": "chat"}],
    });
    let rig = stopped_at("And now?", changes);
    fs::remove_dir_all(rig.project.home().join(".claude/projects")).unwrap();

    rig.call(&["resume", "workflow.yaml"]).run().exits(0).says("a new one starts");
}

#[test]
#[ignore = "needs claude"]
fn prose_in_place_of_structured_output_is_a_failure() {
    let step = json!({"tools": [], "output": {"score": {"type": "number"}}});
    let model = Model::answering(|_| Reply::text("I would rather not."));
    let rig = Rig::new(CLAUDE_CODE, model, json!({"step": step}));

    rig.run().exits(1).says("no structured output");

    assert_eq!(rig.model.requests()[0].tools(), ["StructuredOutput"]);
}

#[test]
#[ignore = "needs claude"]
fn the_programs_own_output_limit_applies_and_a_continued_reply_is_whole() {
    let model = Model::script([
        Reply::call("mcp__t__big", json!({"size": 20000, "fill": "x"})),
        Reply::text("The first half, ").stop("max_tokens"),
        Reply::text("and the second."),
    ]);
    let rig = Rig::new(CLAUDE_CODE, model, json!({"runtime": {"mcp_servers": {"t": stdio(&[])}}}));

    let outcome = rig.start().env("MAX_MCP_OUTPUT_TOKENS", "100").run().exits(0);

    assert!(rig.tool_results()[0].len() < 5000);
    assert_eq!(outcome.json()["answer"]["response"], "The first half, and the second.");
}

#[test]
#[ignore = "needs claude"]
fn a_timeout_removes_the_servers_file() {
    let changes = json!({
        "runtime": {"mcp_servers": {"t": stdio(&[])}},
        "step": {"timeout_seconds": 2},
    });
    let rig = Rig::new(CLAUDE_CODE, Model::answering(|_| Reply::hang()), changes);

    rig.run().exits(1);

    assert_eq!(rig.events("agent_timeout", "agent_name"), ["ask"]);
    assert!(rig.private_files().is_empty());
}

/// A run that has failed at the step with this prompt, and whose model works again.
fn stopped_at(prompt: &'static str, changes: Value) -> Rig {
    let fixed = Arc::new(AtomicBool::new(false));
    let works = Arc::clone(&fixed);
    let model = Model::answering(move |request| {
        match works.load(Ordering::SeqCst) || !request.mentions(prompt) {
            true => Reply::text("Remembered"),
            false => Reply::error(400, "not now"),
        }
    });
    let rig = Rig::new(CLAUDE_CODE, model, changes);
    rig.run().exits(1);
    fixed.store(true, Ordering::SeqCst);
    rig
}
