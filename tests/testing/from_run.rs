use super::support::model::{Model, Reply};
use super::support::{Call, server};
use super::*;

const SCRIPTS: &str = r#"
workflow:
  name: count
  entry_point: read
  input: {file: {type: string}, unit: {type: string, default: items}}
agents:
  - name: read
    type: script
    command: cat
    args: ["{{ workflow.input.file }}"]
    output: {count: {type: number}}
    routes: [{to: approve}]
  - name: approve
    type: human_gate
    prompt: Good?
    options:
      - {label: Keep, value: keep, route: $end}
      - {label: Again, value: again, route: read, prompt_for: why}
output:
  total: "{{ read.output.count }} {{ workflow.input.unit }}"
"#;

fn named(call: Call) -> Call {
    call.env("CONDUCTOR_RUN_ID", "abcd1234")
}

fn run_scripts(project: &Project, answers: &str) -> support::Outcome {
    named(project.call(&["run", "workflow.yaml", "-i", "file=data.json"])).stdin(answers).run()
}

#[test]
fn every_kind_of_step_is_replayed_without_the_outside() {
    let workflow = format!(
        r#"
workflow:
  name: all
  entry_point: plan
  limits: {{max_iterations: 30}}
  runtime:
    provider: claude
    mcp_servers: {{tools: {{command: {}}}}}
agents:
  - {{name: plan, prompt: Plan., output: {{rows: {{type: array}}}}, routes: [{{to: each}}]}}
  - {{name: left, prompt: Left.}}
  - {{name: right, prompt: Right.}}
  - {{name: echo, type: mcp, server: tools, tool: echo, arguments: {{text: hi}}, routes: [{{to: ask}}]}}
  - name: ask
    type: questions
    allow_back: false
    questions: [{{id: tone, text: Tone?, choices: [dry, warm]}}]
    routes: [{{to: pause}}]
  - {{name: pause, type: wait, duration: 1ms}}
for_each:
  - name: each
    type: for_each
    source: plan.output.rows
    as: row
    agent: {{name: call, type: workflow, workflow: child.yaml, input_mapping: {{row: "{{{{ row }}}}"}}}}
    routes: [{{to: both}}]
parallel:
  - {{name: both, agents: [left, right], failure_mode: continue_on_error, routes: [{{to: echo}}]}}
output:
  words: "{{{{ each.outputs | tojson }}}}"
  failed: "{{{{ both.errors | list | tojson }}}}"
  echoed: "{{{{ echo.output.content[0].text }}}}"
  tone: "{{{{ ask.output.answers.tone }}}}"
  who: "${{WHO:-nobody}}"
"#,
        server::command()
    );
    let child = "workflow: {name: c, entry_point: say, input: {row: {type: number}}}
agents: [{name: say, prompt: 'Row {{ workflow.input.row }}'}]
output: {said: '{{ say.output.result }}'}";
    let model = Model::answering(|request| match request.prompt().as_str() {
        "Left." => Reply::text("two\n  lines: # kept"),
        "Right." => Reply::error(400, "no thanks"),
        row if row.starts_with("Row") => Reply::text(format!("{row} said")),
        _ => Reply::text(r#"{"rows": [1, 2, 2]}"#),
    });
    let project = Project::new(&workflow).file("child.yaml", child);
    let call = named(project.call(&["run", "workflow.yaml"])).env("WHO", "Ada").stdin("2\n");
    call.env("ANTHROPIC_BASE_URL", model.url())
        .env("ANTHROPIC_API_KEY", "dummy-key")
        .run()
        .exits(0);
    let asked = model.requests().len();

    let outcome = project.run(&["test", "--from-run", "abcd1234"]).exits(0);
    outcome.says("another value for `who`").says("pass  workflow.test.yaml: run abcd1234");
    let address = model.url().replace("http://", "");
    insta::assert_snapshot!(project.read("workflow.test.yaml").replace(&address, "ADDRESS"));
    project.run(&["test"]).exits(0);
    assert_eq!(model.requests().len(), asked);
}

#[test]
fn a_failure_becomes_a_case_that_a_repair_changes() {
    let project = Project::new(SCRIPTS).file("data.json", "{\"count\": \"many\"}\n");
    run_scripts(&project, "").exits(1);
    fs::remove_file(project.path("data.json")).unwrap();
    let add = ["test", "--from-run", "abcd1234", "--case", "a count in words"];
    project.run(&add).exits(0).says("It expects the run's failure");
    assert!(project.read("workflow.test.yaml").contains("failure: value-refused"));
    project.run(&add).exits(1).says("has a case `a count in words` already");
    project.write("workflow.yaml", SCRIPTS.replace("{type: number}", "{type: string}"));
    project.run(&["test"]).exits(1).says("went on to `approve`");
}

#[test]
fn a_resumed_run_counts_each_step_once() {
    let project = Project::new(SCRIPTS).file("data.json", "broken");
    run_scripts(&project, "").exits(1);
    project.write("data.json", r#"{"count": 3}"#);
    project.run(&["resume", "abcd1234"]).exits(3);
    project.run(&["test", "--from-run", "abcd1234"]).exits(1).says("neither completed nor failed");
    project.run(&["resume", "abcd1234", "--answer", "approve=keep"]).exits(0);
    project.run(&["test", "--from-run", "abcd1234"]).exits(0);
    let written = project.read("workflow.test.yaml");
    assert!(written.contains("path: [read, approve]") && !written.contains("broken"), "{written}");
}

#[test]
fn the_case_joins_a_file_as_it_was_saved() {
    let project = Project::new(SCRIPTS).file("data.json", "{\n\"count\": 3}\n");
    run_scripts(&project, "2\ntoo few\n1\n").exits(0);
    let shared = "inputs: {file: x, unit: pages}";
    for old in [
        format!(
            "\u{feff}version: 1\r\ncases:\r\n- name: old  # ours\r\n\r\n# Shared.\r\n{shared}\r\n"
        ),
        format!("version: 1\n{shared}\ncases:\n    - {{name: old}}"),
        format!("{{version: 1, cases: [{{name: old}}], {shared}}}"),
    ] {
        project.write("workflow.test.yaml", &old);
        let outcome = project.run(&["test", "--from-run", "abcd1234", "workflow.yaml"]).exits(0);
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
        project.run(&["test"]).exits(0).says("2 cases passed");
        let new = project.read("workflow.test.yaml");
        assert!(
            new.starts_with(&old[..old.find("old").unwrap()]) && new.contains("too few"),
            "{new}"
        );
        assert_eq!(
            new.replace("\r\n", "").contains('\n'),
            !old.contains('\r') && old.contains('\n')
        );
    }
    project.write("tests/.keep", "");
    project.run(&["test", "--from-run", "abcd1234", "tests/old.test.yaml"]).exits(0);
    assert!(project.read("tests/old.test.yaml").contains("../workflow.yaml"));
}

#[test]
fn a_secret_stays_out_of_the_case() {
    let workflow = "workflow: {name: w, entry_point: say}
agents: [{name: say, type: script, command: echo, args: ['${SHOP_TOKEN}']}]";
    let project = Project::new(workflow);
    named(project.call(&["run", "workflow.yaml"])).env("SHOP_TOKEN", "s3cret-v4lue").run().exits(0);
    project.run(&["test", "--from-run", "abcd1234"]).exits(0);
    let written = project.read("workflow.test.yaml");
    assert!(written.contains("${SHOP_TOKEN}") && !written.contains("s3cret"), "{written}");
}

#[test]
fn a_log_of_the_first_release_gives_a_case() {
    let project = Project::empty();
    for file in ["workflow.yaml", "child.yaml", "events.jsonl"] {
        project.write(file, fs::read(repository("fixtures/events-v1").join(file)).unwrap());
    }
    project.run(&["test", "--from-run", "events.jsonl"]).exits(2).says("name the workflow too");
    project.run(&["test", "--from-run", "events.jsonl", "workflow.yaml"]).exits(0);
    assert!(project.read("workflow.test.yaml").contains("failure: enough"));
    project.run(&["test", "--from-run", "00000000"]).exits(1).says("there is no run");
}

#[test]
fn errors_are_replayed_with_their_kinds_and_retries() {
    let workflow = r#"
workflow: {name: w, entry_point: fetch}
agents:
  - name: fetch
    type: script
    command: sh
    args: [-c, 'echo "{\"kind\": \"shop.busy\", \"message\": \"later\", \"details\": {\"wait\": 5}}" > "$CONDUCTOR_ERROR_OUT"']
    raises: [shop.busy]
    routes:
      - {to: $end}
      - {on_error: shop.busy, retry: {max: 1, initial_seconds: 0.001}}
      - {on_error: shop.busy, to: notify}
  - name: notify
    type: script
    command: no-such-program
    routes: [{to: $end}, {on_error: script.not_started, to: $end}]
output: {wait: "{{ fetch.error.details.wait if fetch.error is defined else 0 }}"}"#;
    let project = Project::new(workflow);
    named(project.call(&["run", "workflow.yaml"])).run().exits(0);
    project.run(&["test", "--from-run", "abcd1234"]).exits(0);
    let written = project.read("workflow.test.yaml");
    for part in ["kind: shop.busy", "kind: script.not_started", "path: [fetch, fetch, notify]"] {
        assert!(written.contains(part), "{written}");
    }
    assert_eq!(written.matches("wait: 5").count(), 2, "{written}");
}
