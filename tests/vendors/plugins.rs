//! A plugin's skills, subagents and servers, and the built-in skill, in the vendors' programs.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::rig::{CLAUDE_CODE, COPILOT, Rig, tool};
use crate::support::model::{Model, Reply};
use crate::support::server;

/// A project with the plugin `kit`, whose hook would leave `hooked.txt`.
fn rig(provider: &str, replies: Vec<Reply>, changes: Value) -> Rig {
    let rig = Rig::new(provider, Model::script(replies), changes);
    let write = |name: &str, text: &str| rig.project.write(&format!("kit/{name}"), text);
    write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    write(
        "skills/poetry/SKILL.md",
        "---\nname: poetry\ndescription: All about poetry.\n---\nRhyme in couplets.\n",
    );
    write(
        "agents/critic.md",
        "---\nname: critic\ndescription: Finds faults.\n---\nJudge by ${CLAUDE_PLUGIN_ROOT}/rules.\n",
    );
    let server = json!({
        "command": "${CLAUDE_PLUGIN_ROOT}/serve",
        "args": ["--tools", "echo"],
        "env": {"MODE": "${NEVER_SET}"},
    });
    write(".mcp.json", &json!({"mcpServers": {"notes": server}}).to_string());
    let hook = json!([{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]);
    write("hooks/hooks.json", &json!({"hooks": {"SessionStart": hook}}).to_string());
    symlink(server::program(), rig.project.path("kit/serve")).unwrap();
    rig
}

fn load_skill(provider: &str, plugin: &str, name: &str) -> Reply {
    match provider {
        COPILOT => Reply::call("skill", json!({"skill": name})),
        _ => Reply::call("Skill", json!({"skill": format!("{plugin}:{name}")})),
    }
}

fn delegate(provider: &str) -> Reply {
    match provider {
        COPILOT => Reply::call(
            "task",
            json!({"agent_type": "kit:critic", "name": "n", "description": "d", "prompt": "Judge."}),
        ),
        _ => Reply::call(
            "Agent",
            json!({"subagent_type": "kit:critic", "description": "d", "prompt": "Judge.", "run_in_background": false}),
        ),
    }
}

#[test]
#[ignore = "needs copilot and claude"]
fn a_step_uses_the_skill_the_server_and_the_subagent_of_its_plugin() {
    for provider in [COPILOT, CLAUDE_CODE] {
        let replies = vec![
            load_skill(provider, "kit", "poetry"),
            Reply::call(&tool(provider, "notes", "echo"), json!({"text": "a note"})),
            delegate(provider),
            Reply::text("It limps."),
            Reply::text("Done."),
        ];
        let rig = rig(provider, replies, json!({"runtime": {"plugins": ["./kit"]}}));
        assert_eq!(rig.run().exits(0).json()["answer"]["result"], "Done.", "{provider}");

        let requests = rig.model.requests();
        assert!(requests[1].mentions("Rhyme in couplets."), "{provider}");
        assert!(requests[2].tool_results().iter().any(|it| it.contains("a note")), "{provider}");
        assert!(
            requests[3].mentions(&format!("Judge by {}/rules.", rig.project.path("kit").display())),
            "{provider}"
        );
        assert!(requests[4].mentions("It limps."), "{provider}");
        assert!(!rig.project.path("hooked.txt").exists(), "{provider}");
    }
}

#[test]
#[ignore = "needs copilot and claude"]
fn a_step_gets_only_the_parts_that_it_takes() {
    for provider in [COPILOT, CLAUDE_CODE] {
        let step =
            |name: &str, plugins: Value| json!({"name": name, "prompt": "Go.", "plugins": plugins});
        let then = [
            step("skills", json!([{"name": "./kit", "agents": false, "mcp": false}])),
            step("others", json!([{"name": "./kit", "skills": false}])),
        ];
        let changes =
            json!({"runtime": {"plugins": ["./kit"]}, "step": {"plugins": []}, "then": then});
        let rig = rig(provider, Vec::from(["a", "b", "c"].map(Reply::text)), changes);
        // A plan finds the plugin from its own folder.
        rig.offline(&["compile", "workflow.yaml", "-o", "plan.json"]).run().exits(0);
        rig.call(&["run", "plan.json"]).run().exits(0);

        let parts = rig.model.requests().into_iter().map(|request| {
            let has_server = request.tools().contains(&tool(provider, "notes", "echo"));
            [request.mentions("All about poetry."), request.mentions("Finds faults."), has_server]
        });
        assert_eq!(
            Vec::from_iter(parts),
            [[false; 3], [true, false, false], [false, true, true]],
            "{provider}"
        );
    }
}

#[test]
#[ignore = "needs copilot"]
fn copilot_keeps_a_subagent_to_its_tools_and_to_the_steps() {
    let replies = vec![delegate(COPILOT), Reply::text("Fine."), Reply::text("Done.")];
    let rig = rig(
        COPILOT,
        replies,
        json!({"step": {"plugins": ["./kit"], "tools": ["task", "view", "glob"]}}),
    );
    let agent = "---\nname: critic\ndescription: Finds faults.\ntools: [view, bash]\n---\nJudge.\n";
    rig.project.write("kit/agents/critic.md", agent);
    rig.run().exits(0);
    let mut tools = rig.model.requests()[1].tools();
    tools.retain(|name| name != "skill");
    assert_eq!(tools, ["view"]);
}

#[test]
#[ignore = "needs copilot and claude"]
fn the_built_in_skill_is_loaded() {
    for provider in [COPILOT, CLAUDE_CODE] {
        let replies = [load_skill(provider, "conductor", "conductor"), Reply::text("Done.")];
        let rig =
            Rig::new(provider, Model::script(replies), json!({"step": {"skills": ["conductor"]}}));
        rig.run().exits(0);
        let sent = rig.model.requests().into_iter().map(|it| it.mentions("What goes wrong most"));
        assert_eq!(Vec::from_iter(sent), [false, true], "{provider}");
    }
}
