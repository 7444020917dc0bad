//! The value of a secret reaches whatever needs it, and nothing that is written.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::support::model::{Model, Reply};
use crate::support::{Project, server};
use crate::{RUN, project, workflow};

/// All that lies under the project's home and temporary folder, and its `log`.
fn written(project: &Project) -> String {
    fn read(path: &Path) -> String {
        match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| read(&entry.unwrap().path())).collect(),
            Err(_) => {
                format!("{}\n{}", path.display(), fs::read_to_string(path).unwrap_or_default())
            }
        }
    }
    [project.home(), project.tmp(), project.path("log")].iter().map(|path| read(path)).collect()
}

/// `@` marks each place that takes a variable. The run ends put aside, so that its state stays on disk.
const EVERYWHERE: &str = r#"
workflow:
  name: demo @
  entry_point: a
  instructions: ['Use @.']
  input: {who: {type: string, default: 'me @'}}
  limits: {max_iterations: 20}
  runtime:
    provider: {name: claude, api_key: '${LOGIN}', base_url: '${URL}'}
    mcp_servers: {s: {command: SERVER, env: {K: '@'}}}
agents:
  - {name: a, prompt: 'Say @.', system_prompt: 'Be @.', validator: {criteria: 'Has @.'}, routes: [{to: b}]}
  - {name: b, type: set, values: {plain: 'x @', json: '{{ a.output | tojson | tojson }}'}, routes: [{to: c}]}
  - name: c
    type: script
    command: sh
    args: [-c, 'printf "%s %s " "$0" "$K"; cat; env >&2; exit 3', '@']
    env: {K: '@'}
    stdin: "{{ 'y' * 600 }}@"
    routes: [{to: d}]
  - {name: d, type: mcp, server: s, tool: echo, arguments: {text: '@'}, routes: [{to: e}]}
  - {name: e, type: wait, duration: 1ms, reason: '@', routes: [{to: list}]}
  - {name: list, type: set, values: {rows: '{{ [b.output.plain, workflow.input.who, 1] | tojson }}'}, routes: [{to: each}]}
  - {name: ask, type: questions, allow_back: false, questions: [{text: 'Is it @?', choices: ['@'], default: '@'}], routes: [{to: gate}]}
  - {name: gate, type: human_gate, prompt: 'Ship @?', options: [{label: 'With @', value: go, route: $end}]}
for_each:
  - name: each
    type: for_each
    source: list.output.rows
    as: row
    failure_mode: continue_on_error
    agent: {name: one, type: workflow, workflow: child.yaml, input_mapping: {row: '{{ row }}'}}
    routes: [{to: ask}]
output: {kept: '{{ [b.output.plain, c.output.stdout[-60:], ask.output.answers.q1] | tojson }}'}
"#;

const CHILD: &str = "agents:
  - {name: a, type: set, output_type: number, value: \"{{ '0' * 50 }}{{ workflow.input.row }}\"}";

proptest! {
    #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(11), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn a_secret_in_any_place_is_written_nowhere_and_survives_a_resume(
        head in "Zq[a-zA-Z0-9]{6}", middle in "[a-z+/=$\"\\\\é]{0,3}", tail in "[a-zA-Z0-9]{6,20}qZ"
    ) {
        let secret = format!("{head}{middle}{tail}");
        let text = EVERYWHERE.replace('@', "${SHOP_TOKEN}").replace("SERVER", &server::command());
        let project = Project::new(&text)
            .file("child.yaml", workflow("", CHILD));
        let model = Model::answering(|request| match request.tools().contains(&"final_result".to_owned()) {
            true => Reply::call("final_result", json!({"passed": true, "issues": []})),
            false => Reply::text(request.prompt()),
        });
        let call = |args: &[&str]| {
            let call = project.call(&[args, &["-l", "log"]].concat()).env("CONDUCTOR_RUN_ID", "first").env("URL", model.url());
            call.env("SHOP_TOKEN", &secret).env("LOGIN", format!("{tail}-login")).env("UNUSED_API_KEY", format!("{head}-ambient"))
        };
        let first = call(RUN).stdin("1\n").run().exits(3);
        assert!(model.requests()[0].prompt().contains(&format!("Say {secret}.")));
        let stored = written(&project);
        let resumed = call(&["resume", "first", "--answer", "gate=go"]).run().exits(0);
        let kept = resumed.json()["kept"].clone();
        assert_eq!((&kept[0], &kept[2]), (&json!(format!("x {secret}")), &json!(secret)));
        assert!(kept[1].as_str().unwrap().ends_with(&secret));
        assert!(stored.contains("${SHOP_TOKEN}"));
        for line in [first.stderr, stored, resumed.stderr, written(&project)].concat().lines() {
            assert!(!line.contains(&head) && !line.contains(&tail), "{}", line);
        }
    }
}

fn holding(value: &str) -> Project {
    let steps = format!(
        "agents:
  - {{name: a, type: script, command: sh, args: [-c, 'printf $API_TOKEN'], env: {{API_TOKEN: '{value}'}}, routes: [{{to: b}}]}}
  - {{name: b, type: human_gate, prompt: Well?, options: [{{label: Go, value: go, route: $end}}]}}
output: {{token: '{{{{ a.output.stdout }}}}'}}"
    );
    project("", &steps)
}

#[test]
fn a_resume_takes_the_new_value_of_a_secret_and_needs_one() {
    let project = holding("${X:-none}");
    project.call(RUN).env("X", "old-value").run().exits(3);
    let resume = || project.call(&["resume", "workflow.yaml", "--answer", "b=go"]);
    resume().run().exits(1).says("`X`, which is never saved");
    assert_eq!(resume().env("X", "new-value").run().exits(0).json()["token"], "new-value");
    assert!(!written(&project).contains("-value"));
}

#[test]
fn a_literal_credential_is_masked_even_when_its_finding_is_allowed() {
    let secret = "5c0e8a17f3b94d62e7a1";
    let project = holding(secret);
    let first = project.run(&[RUN, &["--allow", "literal-secret", "-l", "log"]].concat()).exits(3);
    assert!(!(written(&project) + &first.stderr).contains(secret));
    assert_eq!(
        project.run(&["resume", "workflow.yaml", "--answer", "b=go"]).exits(0).json()["token"],
        secret
    );
}

#[test]
fn a_command_line_is_logged_with_its_variables_by_name() {
    let project =
        project("", "agents: [{name: a, type: script, command: 'true', args: ['--in=${REGION}']}]");
    project.call(RUN).env("REGION", "eu").run().exits(0);
    assert_eq!(crate::data_of(&project, "script_started")[0]["args"], json!(["--in=${REGION}"]));
}

#[test]
fn a_short_secret_is_masked_and_a_switch_is_not() {
    for (value, stored) in [("q-Z", "${X}"), ("off", "off"), ("1", "1")] {
        let project = holding("${X}");
        project.call(RUN).env("X", value).run().exits(3);
        assert_eq!(crate::data_of(&project, "script_completed")[0]["stdout"], stored);
        let resume = project.call(&["resume", "workflow.yaml", "--answer", "b=go"]);
        assert!(resume.env("X", value).run().exits(0).stdout.contains(value));
    }
}
