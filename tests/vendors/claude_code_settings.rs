//! The keys of claude-agent-sdk's provider mapping, `settings_dir`, and the reasoning effort.

use serde_json::{Value, json};

use crate::rig::{CLAUDE_CODE, KEY, Rig, shell, stdio};
use crate::support::model::{Model, Reply};

fn with(provider: Value, step: Value, model: Model) -> Rig {
    Rig::new(CLAUDE_CODE, model, json!({"runtime": {"provider": provider}, "step": step}))
}

fn done() -> Model {
    Model::answering(|_| Reply::text("done"))
}

fn write_skill(rig: &Rig, folder: &str) {
    let skill = "---\nname: poetry\ndescription: All about poetry.\n---\nRhyme in couplets.\n";
    rig.project.write(&format!("{folder}/.claude/skills/poetry/SKILL.md"), skill);
}

#[test]
#[ignore = "needs claude"]
fn without_native_tools_only_the_servers_tools_can_be_called() {
    let model = Model::script([
        shell(CLAUDE_CODE, "touch ran"),
        Reply::call("mcp__t__echo", json!({"text": "hello"})),
        Reply::text("done"),
    ]);
    let runtime = json!({
        "provider": {"native_tools": "none"},
        "mcp_servers": {"t": stdio(&["--tools", "echo"])},
    });
    let rig = Rig::new(CLAUDE_CODE, model, json!({"runtime": runtime}));

    rig.call(&["run", "workflow.yaml", "--provider", CLAUDE_CODE]).run().exits(0);

    assert_eq!(rig.model.requests()[0].tools(), ["mcp__t__echo"]);
    assert!(!rig.project.path("ran").exists() && rig.tool_results()[1].contains("echo:hello"));
}

#[test]
#[ignore = "needs claude"]
fn setting_sources_load_their_tiers_unless_a_step_has_no_skills() {
    for (step, is_loaded) in [(json!({}), true), (json!({"skills": []}), false)] {
        let rig =
            with(json!({"native_tools": "none", "setting_sources": ["project"]}), step, done());
        let hook = json!({"hooks": [{"type": "command", "command": "touch hooked"}]});
        rig.project
            .write(".claude/settings.json", json!({"hooks": {"SessionStart": [hook]}}).to_string());
        rig.project.write("CLAUDE.md", "the project's rule");
        rig.project.write("../home/.claude/CLAUDE.md", "the user's rule");
        write_skill(&rig, ".");

        rig.run().exits(0);

        let request = rig.model.requests().remove(0);
        let seen = [
            request.mentions("the project's rule"),
            request.mentions("All about poetry."),
            request.tools() == ["Skill"],
            rig.project.path("hooked").exists(),
        ];
        assert_eq!(seen, [is_loaded; 4]);
        assert!(!request.mentions("the user's rule"));
    }
}

#[test]
#[ignore = "needs claude"]
fn settings_dir_brings_its_skills_and_not_its_instructions() {
    let step = json!({"working_dir": "here", "settings_dir": "{{ 'repo' }}"});
    let rig = with(json!({"setting_sources": ["project"]}), step, done());
    rig.project.write("here/empty", "");
    rig.project.write("repo/CLAUDE.md", "the project's rule");
    write_skill(&rig, "repo");

    rig.run().exits(0);

    let request = rig.model.requests().remove(0);
    assert!(request.mentions("All about poetry.") && !request.mentions("the project's rule"));
    std::fs::remove_dir_all(rig.project.path("repo")).unwrap();
    rig.run().exits(1).says("the settings directory of `ask`");
}

#[test]
#[ignore = "needs claude"]
fn the_preset_comes_before_the_steps_system_prompt() {
    let lengths = [Value::Null, json!("claude_code")].map(|preset| {
        let step = json!({"system_prompt": "Speak French."});
        let rig = with(json!({"system_prompt_preset": preset}), step, done());
        rig.run().exits(0);
        rig.model.requests()[0].system().find("Speak French.").unwrap()
    });
    assert!(lengths[1] > lengths[0] + 1000, "{lengths:?}");
}

#[test]
#[ignore = "needs claude"]
fn auth_mode_keeps_other_credentials_from_the_program() {
    let in_mode = |mode: &str| with(json!({"auth_mode": mode}), json!({}), done());
    let sent_token = |mode| {
        let rig = in_mode(mode);
        rig.start().env("ANTHROPIC_AUTH_TOKEN", "dummy-gateway-token").run().exits(0);
        let request = rig.model.requests().remove(0);
        assert_eq!(request.headers["x-api-key"], KEY);
        request.headers.contains_key("authorization")
    };
    assert_eq!([sent_token("auto"), sent_token("api_key")], [true, false]);

    let rig = in_mode("api_key");
    rig.start().env("ANTHROPIC_API_KEY", "").run().exits(1).says("needs ANTHROPIC_API_KEY");
    rig.start().env("CLAUDE_CODE_USE_VERTEX", "1").run().exits(1).says("would overrule");

    let rig = in_mode("subscription");
    rig.start().env("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token").run().exits(1).says("not logged in");
    assert!(rig.model.requests().is_empty());
    let login = json!({"accessToken": "dummy-login", "scopes": ["user:inference"], "expiresAt": 99_999_999_999_999u64});
    rig.project
        .write("../home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
    rig.run().exits(0);
    let request = rig.model.requests().pop().unwrap();
    assert_eq!(request.headers["authorization"], "Bearer dummy-login");
    assert!(!request.headers.contains_key("x-api-key"));
}

#[test]
#[ignore = "needs claude"]
fn an_effort_reaches_the_model_or_fails_the_step() {
    for (model, effort, is_sent) in [
        ("claude-opus-4-5", "high", true),
        ("claude-sonnet-4-6", "max", true),
        ("claude-opus-4-7", "xhigh", true),
        ("claude-sonnet-4-6", "xhigh", false),
    ] {
        let step =
            json!({"model": model, "reasoning": {"effort": format!("{{{{ '{effort}' }}}}")}});
        let rig = with(json!({}), step, done());
        let outcome = rig.start().env("CLAUDE_CODE_EFFORT_LEVEL", "low").run();
        if is_sent {
            outcome.exits(0);
            assert_eq!(rig.model.requests()[0].body["output_config"]["effort"], effort);
        } else {
            outcome.exits(1).says("does not take the reasoning effort");
        }
    }
}
