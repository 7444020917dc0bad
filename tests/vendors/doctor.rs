//! `conductor doctor`

use serde_json::{Value, json};

use crate::rig::{KEY, Rig, installed, stdio};
use crate::support::Outcome;
use crate::support::model::Model;

/// Each check as `KIND NAME`, with `!` after one that is not ready.
fn summary(outcome: &Outcome) -> String {
    let report = outcome.json();
    let line = |check: &Value| {
        let [kind, name] = ["kind", "name"].map(|key| check[key].as_str().unwrap());
        format!("{kind} {name}{}", if check["ready"] == true { "" } else { "!" })
    };
    report["checks"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_survey_names_what_each_provider_lacks_and_succeeds() {
    let rig = Rig::of("", Model::script([]));
    let doctor = |args| rig.offline(args).env("OPENAI_API_KEY", KEY).run().exits(0);

    let (text, json) = (doctor(&["doctor"]), doctor(&["doctor", "--json"]));

    insta::assert_snapshot!("survey", text.stdout);
    insta::assert_snapshot!("survey_json", json.stdout);
    assert!(!(text.stdout + &json.stdout).contains(KEY));
}

#[test]
fn with_a_workflow_just_what_it_needs_is_checked() {
    let servers = json!({
        "good": stdio(&["--tools", "a,b"]),
        "flaky": stdio(&["--tools", "a", "--stderr", "${TOKEN}", "${SWITCH:-}", "die"]),
        "unused": stdio(&["${NEVER}"]),
    });
    let changes = json!({
        "runtime": {"mcp_servers": servers},
        "step": {"tools": ["good__a"]},
        "then": [
            {"name": "call", "type": "mcp", "server": "flaky", "tool": "a"},
            {"name": "tidy", "type": "script", "command": "tidy-up"},
        ],
    });
    let rig = Rig::new("openai", Model::script([]), changes);
    let doctor = || rig.offline(&["doctor", "workflow.yaml", "--json"]).env("KEY", KEY);

    let lacking = doctor().run().exits(1);
    assert_eq!(lacking.json()["ready"], false);
    assert_eq!(
        summary(&lacking),
        "provider openai, program tidy-up!, variable KEY, variable TOKEN!, variable SWITCH, \
         server good, server flaky!"
    );

    rig.put_on_path("tidy-up", crate::support::server::program());
    let dying = doctor().env("TOKEN", "hunter2-secret").env("SWITCH", "--on-start").run();
    let dying = dying.exits(1).says("about to die");
    assert!(!(dying.stdout + &dying.stderr).contains("hunter2"));

    let ready = doctor().env("TOKEN", "hunter2-secret").run().exits(0);
    assert_eq!(ready.json()["ready"], true);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_workflow_with_errors_is_not_ready() {
    let rig = Rig::of("workflow: {name: test, entry_point: nowhere}", Model::script([]));

    let outcome = rig.offline(&["doctor", "workflow.yaml", "--json"]).run().exits(1);

    assert_eq!(summary(&outcome), "workflow workflow.yaml!");
}

#[test]
#[ignore = "needs the vendors' programs"]
fn the_programs_are_found_on_the_path() {
    let rig = Rig::of("", Model::script([]));
    rig.put_on_path("copilot", &installed("copilot/node_modules/.bin/copilot"));
    rig.put_on_path("claude", &installed("claude/node_modules/.bin/claude"));
    rig.put_on_path("hermes", &installed("hermes/bin/hermes"));
    let doctor =
        rig.offline(&["doctor", "--json"]).env("XDG_CACHE_HOME", installed("copilot/cache"));

    let outcome = doctor.env("ANTHROPIC_API_KEY", KEY).run().exits(0).says("copilot login");

    assert_eq!(
        summary(&outcome),
        "provider copilot!, provider claude, provider openai!, provider claude-agent-sdk, \
         provider hermes"
    );
    assert!(!outcome.stdout.contains(KEY));
}
