//! Flags, inputs, what is refused before the first step, and what is printed where.

use serde_json::json;

use crate::support::Project;
use crate::{RUN, checkpoints, files, project};

fn echo() -> Project {
    project(
        "input:
  zip: {type: string}
  n: {type: number, default: 1}
  tags: {type: array, required: false}",
        "agents: [{name: a, type: set, value: x}]
output: {all: '{{ workflow.input | tojson }}'}",
    )
}

#[test]
fn inputs_are_read_as_their_declared_types_in_every_spelling() {
    let expected = json!({"all": {"n": -2.5, "tags": ["a"], "zip": "01234"}});
    for flags in [
        &["-i", " zip = 01234 ", "--input", "n=-2.5", "--input=tags=[\"a\"]"][..],
        &["--input.zip=01234", "--input.n", "-2.5", "--input-json", "tags=[\"a\"]"],
    ] {
        assert_eq!(echo().run(&[RUN, flags].concat()).exits(0).json(), expected);
    }
}

#[test]
fn an_undeclared_input_passes_with_a_warning() {
    let run = echo().run(&[RUN, &["-i", "zip=1", "-i", "tgs=7"]].concat());
    assert_eq!(run.exits(0).says("did you mean `tags`?").json()["all"]["tgs"], 7);
}

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_temporal_says_how_to_get_it() {
    let project = echo();
    for command in [&["worker"][..], &["status"], &["run", "workflow.yaml", "-i", "zip=1"]] {
        project.run(&[command, &["--temporal"]].concat()).exits(1).says("--features temporal");
    }
    project.run(&["runs"]).exits(0).says("No runs");
    project.run(&[RUN, &["--detach"]].concat()).exits(2).says("only for a run with `--temporal`");
}

#[test]
fn usage_errors_exit_with_2() {
    for flags in [&["-i", "zip"][..], &["--input-json", "n={"], &["--input.zip"], &["--wat"]] {
        echo().run(&[RUN, flags].concat()).exits(2);
    }
}

#[test]
fn all_that_would_stop_a_run_is_reported_at_once() {
    let project = project(
        "runtime:
  provider: claude
  mcp_servers: {idle: {command: x, env: {K: '${IDLE_SERVERS}'}}}
input: {who: {type: string}, n: {type: number}}",
        "agents:
  - {name: a, prompt: '${FIRST} ${SECOND}', tools: []}",
    );
    let run = project.run(&[RUN, &["-i", "n=many"]].concat()).exits(1);
    let run = run.says("`who` was not given").says("`n` must be a number");
    let run = run.says("`FIRST` is not set").says("`SECOND` is not set");
    let run = run.says("ANTHROPIC_API_KEY");
    assert!(!run.stderr.contains("`IDLE_SERVERS`"), "{}", run.stderr);
    assert_eq!((run.stdout.as_str(), checkpoints(&project).len()), ("", 0));
}

#[test]
fn progress_goes_to_standard_error_unless_silenced() {
    let run = echo().run(&[RUN, &["-i", "zip=é"]].concat()).exits(0);
    assert!(run.stderr.contains("✓ a") && run.stderr.contains(".events.jsonl"), "{}", run.stderr);
    assert!(run.stdout.starts_with("{\n  \"all\": {\n") && run.stdout.contains("\\u00e9"));
    for args in [["--silent", "run", "workflow.yaml"], ["run", "workflow.yaml", "-s"]] {
        assert_eq!(echo().run(&[&args[..], &["-i", "zip=1"]].concat()).exits(0).stderr, "");
    }
}

#[test]
fn a_log_file_has_the_progress_of_a_silent_run() {
    let project = echo();
    project.run(&[RUN, &["-s", "-i", "zip=1", "-l", "logs/run.txt"]].concat()).exits(0);
    assert!(project.read("logs/run.txt").contains("✓ a"));
    project.run(&[RUN, &["-i", "zip=1", "--log-file", "auto"]].concat()).exits(0);
    assert_eq!(files(&project.tmp().join("conductor"), ".log").len(), 1);
}

#[test]
fn a_dry_run_needs_nothing_and_runs_nothing() {
    let project = project(
        "runtime: {provider: claude, default_model: small}\ninput: {rows: {type: array}}",
        "agents:
  - {name: b, type: script, command: '${TOOL}'}
for_each:
  - name: a
    type: for_each
    source: workflow.input.rows
    as: row
    agent: {name: one, prompt: '{{ row }}'}
    routes: [{to: b, when: 'count > 1'}, {to: $end}]",
    );
    let expected = "\
demo (workflow.yaml), limited to 10 iterations
  1. a: for_each row in workflow.input.rows, 10 at a time: agent on claude with small
       → b when count > 1
       → $end
  2. b: script ${TOOL}
       → $end
";
    assert_eq!(project.run(&[RUN, &["--dry-run"]].concat()).exits(0).stdout, expected);
    assert!(!project.tmp().join("conductor").exists());
}

#[test]
fn a_failure_points_at_the_workflows_own_line_also_from_a_plan() {
    let project = project(
        "input: {n: {type: number}}",
        "agents:
  - name: a
    type: set
    value: |
      fine
      {{ 6 // workflow.input.n }}",
    );
    project.run(&["compile", "workflow.yaml", "-o", "plan.json"]).exits(0);
    let check = |file| {
        let run = project.run(&["-s", "run", file, "-i", "n=0"]).exits(1);
        assert_eq!(run.says("render-failed").says("workflow.yaml:10:").stdout, "");
    };
    check("workflow.yaml");
    std::fs::remove_file(project.path("workflow.yaml")).unwrap();
    check("plan.json");
}

#[test]
fn a_failed_terminate_prints_its_result_and_leaves_no_checkpoint() {
    let project = project(
        "",
        "agents:
  - {name: a, type: wait, duration: 1ms, routes: [{to: b}]}
  - {name: b, type: terminate, status: failed, reason: no luck, output_template: {ok: 'false'}}",
    );
    assert_eq!(project.run(RUN).exits(1).says("no luck").json(), json!({"ok": false}));
    assert!(checkpoints(&project).is_empty());
}

#[test]
fn loops_that_use_no_iterations_and_endless_recursion_both_end() {
    let empty = project(
        "input: {rows: {type: array, default: []}}",
        "agents: []
for_each:
  - {name: a, type: for_each, source: workflow.input.rows, as: row, agent: {name: b, type: set, value: x},
     routes: [{to: a, when: 'count == 0'}, {to: $end}]}",
    );
    empty.run(&[RUN, &["-s", "--skip-gates"]].concat()).exits(1).says("out-of-iterations");
    let recursive = project(
        "input: {go: {type: boolean, default: true}}",
        "agents:
  - {name: a, type: set, value: x, routes: [{to: b, when: workflow_input.go}, {to: $end}]}
  - {name: b, type: workflow, workflow: workflow.yaml}",
    );
    recursive.run(RUN).exits(1).says("a depth of 10");
}
