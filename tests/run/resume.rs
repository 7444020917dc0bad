//! Resuming after a failure: edited files, the right checkpoint, and checkpoints gone wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::support::Project;
use crate::{RESUME, RUN, checkpoints, data_of, edit, files, project, workflow};

/// A script that notes `word`, and fails until a file of that name with `.ok` exists.
fn step(word: &str) -> String {
    let text = format!("printf \"{word} \" >> log; test -e {word}.ok && echo {{}}");
    format!("type: script, command: sh, args: [-c, '{text}'], output: {{}}")
}

/// `a` and `b` succeed, and `c` fails.
fn three_steps() -> Project {
    let [a, b, c] = ["a", "b", "c"].map(step);
    let steps = format!(
        "agents:
  - {{name: a, {a}, routes: [{{to: b}}]}}
  - {{name: b, {b}, routes: [{{to: c, when: 'exit_code == 0'}}, {{to: $end}}]}}
  - {{name: c, {c}}}
output: {{path: '{{{{ context.history | join }}}}', n: '{{{{ 6 // workflow.input.n }}}}'}}"
    );
    project("input: {n: {type: number, default: 1}}", &steps).file("a.ok", "").file("b.ok", "")
}

#[test]
fn a_resume_continues_the_run_and_its_log_and_then_clears_up() {
    let project = three_steps();
    project.run(&[RUN, &["-i", "n=2"]].concat()).exits(1);
    for path in checkpoints(&project) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    }
    project.run(&["checkpoint", "list", "workflow.yaml"]).exits(0).says("stopped at c");
    project.write("c.ok", "");
    assert_eq!(project.run(RESUME).exits(0).json(), json!({"path": "abc", "n": 3}));
    assert_eq!(project.read("log"), "a b c c ");
    let starts = data_of(&project, "workflow_started");
    assert_eq!(starts[0]["run_id"], starts[1]["run_id"]);
    assert!(files(&project.conductor_home().join("checkpoints"), "").is_empty());
    project.run(RESUME).exits(1).says("no checkpoint");
}

#[test]
fn a_fault_in_a_route_or_the_output_costs_no_step() {
    let project = three_steps().file("c.ok", "");
    edit(&project, "workflow.yaml", "exit_code == 0", "exit_code // workflow_input.n == 0");
    project.run(&[RUN, &["-i", "n=0"]].concat()).exits(1).says("render-failed");
    edit(&project, "workflow.yaml", "// workflow_input.n", "");
    // Moving the steps about must not matter.
    edit(&project, "workflow.yaml", "agents:\n", "agents:\n  - {name: new, type: set, value: x}\n");
    project.run(RESUME).exits(1).says("has changed").says("render-failed");
    edit(&project, "workflow.yaml", "6 //", "6 +");
    assert_eq!(project.run(RESUME).exits(0).json()["n"], 6);
    assert_eq!(project.read("log"), "a b c ");
}

#[test]
fn a_failed_step_may_be_renamed_but_not_the_one_that_finished_last() {
    let project = three_steps();
    project.run(RUN).exits(1);
    project.write("c.ok", "");
    edit(&project, "workflow.yaml", ": c,", ": d,");
    edit(&project, "workflow.yaml", "to: b}", "to: z}");
    edit(&project, "workflow.yaml", "name: b,", "name: z,");
    project.run(RESUME).exits(1).says("cannot-resume").says("`b`");
    edit(&project, "workflow.yaml", ": z", ": b");
    assert_eq!(project.run(RESUME).exits(0).json()["path"], "abd");
}

#[test]
fn iterations_carry_over_and_a_raised_limit_applies() {
    let steps = format!(
        "agents: [{{name: a, {}, routes: [{{to: a, when: 'context_iteration < 5 and exit_code == 0'}}, {{to: $end}}]}}]",
        step("a")
    );
    let project = project("limits: {max_iterations: 2}", &steps).file("a.ok", "");
    project.run(RUN).exits(3);
    edit(&project, "workflow.yaml", "iterations: 2", "iterations: 3");
    project.run(RESUME).exits(3).says("3 of 3");
    edit(&project, "workflow.yaml", "iterations: 3", "iterations: 5");
    project.run(RESUME).exits(0);
    assert_eq!(project.read("log"), "a ".repeat(5));
}

fn items(mode: &str) -> Project {
    let child = format!(
        "agents: [{{name: a, {}, routes: [{{to: b}}]}}, {{name: b, {}}}]\noutput: {{row: '{{{{ workflow.input.row }}}}'}}",
        step("+").replace("+.ok", "log"),
        step("{{workflow.input.row}}"),
    );
    let root = format!(
        "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 1, failure_mode: {mode},
     agent: {{name: one, type: workflow, workflow: child.yaml, input_mapping: {{row: '{{{{ row }}}}'}}}}}}
output: {{rows: \"{{{{ a.outputs | map(attribute='row') | join }}}}\"}}"
    );
    project(
        "input: {rows: {type: array, default: [x, y, z]}, other: {type: array, default: [x, z]}}",
        &root,
    )
    .file("child.yaml", workflow("input: {row: {type: string}}", &child))
}

fn allow(project: &Project, words: &[&str]) {
    words.iter().for_each(|word| project.write(&format!("{word}.ok"), ""));
}

#[test]
fn only_the_failed_steps_of_a_failed_group_run_again() {
    for (mode, working, log) in [
        ("fail_fast", &["x", "z"][..], "+ x + y y + z "),
        ("all_or_nothing", &["x", "z"], "+ x + y + z y "),
        ("continue_on_error", &[], "+ x + y + z x y z "),
    ] {
        let project = items(mode);
        allow(&project, working);
        project.run(RUN).exits(1);
        allow(&project, &["x", "y", "z"]);
        assert_eq!(project.run(RESUME).exits(0).json()["rows"], "xyz");
        assert_eq!(project.read("log"), log, "{mode}");
    }
}

#[test]
fn a_result_is_not_taken_for_that_of_another_item() {
    let project = items("all_or_nothing");
    allow(&project, &["x", "y"]);
    project.run(RUN).exits(1);
    allow(&project, &["z"]);
    edit(&project, "workflow.yaml", "workflow.input.rows", "workflow.input.other");
    assert_eq!(project.run(RESUME).exits(0).json()["rows"], "xz");
}

#[test]
fn a_plan_resumes_without_its_sources() {
    let project = three_steps();
    project.run(&["compile", "workflow.yaml", "-o", "plan.json"]).exits(0);
    fs::remove_file(project.path("workflow.yaml")).unwrap();
    project.run(&["run", "plan.json"]).exits(1);
    allow(&project, &["c"]);
    assert_eq!(project.run(&["resume", "plan.json"]).exits(0).json()["path"], "abc");
}

#[test]
fn a_checkpoint_belongs_to_one_file() {
    let project = three_steps();
    let text = project.read("workflow.yaml");
    let project = project.file("workflow-b.yaml", &text).file("other/workflow.yaml", &text);
    project.run(&["run", "workflow-b.yaml"]).exits(1);
    project.run(&["run", "other/workflow.yaml"]).exits(1);
    project.run(RESUME).exits(1).says("no checkpoint");
    std::os::unix::fs::symlink("other", project.path("link")).unwrap();
    allow(&project, &["c"]);
    project.run(&["resume", "./link/workflow.yaml"]).exits(0);
    let listed = project.run(&["checkpoints"]).exits(0).says("workflow-b.yaml");
    assert!(!listed.stdout.contains("other"), "{}", listed.stdout);
}

#[test]
fn a_damaged_checkpoint_is_named_and_so_is_the_one_before() {
    let project = three_steps();
    project.run(RUN).exits(1);
    let [.., earlier, newest] = &checkpoints(&project)[..] else { panic!("too few checkpoints") };
    let whole = fs::read_to_string(newest).unwrap();
    let earlier = earlier.to_str().unwrap();
    for (content, problem) in [
        (&whole[..whole.len() / 2], "is damaged"),
        ("", "is damaged"),
        (&whole.replace("\"history\"", "\"x\""), "is damaged"),
        (&whole.replace("\"version\":2", "\"version\":9"), "has version 9"),
    ] {
        fs::write(newest, content).unwrap();
        project.run(RESUME).exits(1).says(problem).says(&format!("--from {earlier}"));
        project.run(&["checkpoints"]).exits(0).says(problem).says(earlier);
    }
    allow(&project, &["c"]);
    project.run(&["resume", "--from", earlier]).exits(0);
    assert_eq!(project.read("log"), "a b c c ");
}

#[test]
fn a_full_disk_is_reported_and_costs_no_earlier_checkpoint() {
    let project = three_steps();
    edit(&project, "workflow.yaml", "test -e b.ok", "head -c 300000 /dev/zero >&2; test -e b.ok");
    // A limit on the size of files fails a write in the same way.
    let limited =
        format!("ulimit -f 100; exec '{}' -s run workflow.yaml", env!("CARGO_BIN_EXE_conductor"));
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &limited]).current_dir(project.dir());
    shell.env("CONDUCTOR_HOME", project.conductor_home()).env("TMPDIR", project.tmp());
    let run = crate::support::Outcome::from(shell.output().unwrap()).exits(1);
    run.says("cannot save a checkpoint")
        .says("The last one is intact")
        .says("the event log is incomplete");
    assert_eq!(files(&project.conductor_home().join("checkpoints"), ""), checkpoints(&project));
    allow(&project, &["c"]);
    project.run(RESUME).exits(0);
    assert_eq!(project.read("log"), "a b c b c ");
}

#[test]
fn only_the_last_few_are_kept_and_set_steps_save_none() {
    let steps = format!(
        "agents:
  - {{name: a, {}, routes: [{{to: b}}]}}
  - {{name: b, type: set, value: x, routes: [{{to: a, when: 'context_iteration < 8'}}, {{to: $end, when: 'context_iteration > 9'}}]}}",
        step("a")
    );
    let project = project("runtime: {checkpoint: {keep_last: 2}}", &steps).file("a.ok", "");
    project.run(RUN).exits(1).says("no-route-matched");
    let savers: Vec<_> =
        data_of(&project, "checkpoint_saved").iter().map(|it| it["agent_name"].clone()).collect();
    // Before the first script, after each, and at the failure.
    assert_eq!(savers, ["a", "a", "a", "a", "a", "b"]);
    assert_eq!(checkpoints(&project).len(), 2);
}

#[test]
fn format_version_1_stays_readable() {
    let (project, fixture) =
        (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoint-v1"));
    for path in files(&fixture, "") {
        fs::copy(&path, project.dir().join(path.file_name().unwrap())).unwrap();
    }
    let resume =
        || project.call(&["resume", "workflow.yaml", "--from", "killed.json"]).stdin("1\n").run();
    let expected = json!({"topic": "tides", "gate": "go", "answers": ["hot tea", "cold milk"], "failed": ["1"]});
    // The half line at the journal's end stands for a write that a kill cut short.
    assert_eq!(resume().exits(0).json(), expected);
    edit(&project, "killed.journal", "\"changes\"", "\"x\"");
    resume().exits(1).says("line 1 of its journal");
}

#[test]
fn format_version_2_stays_readable() {
    let (project, fixture) =
        (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoint-v2"));
    let folder = project.conductor_home().join("runs/killed");
    fs::create_dir_all(folder.join("work")).unwrap();
    for path in files(&fixture, "") {
        let to = match path.file_name().unwrap().to_str().unwrap() {
            "values" => folder.join("work/values"),
            "run.json" => folder.join("run.json"),
            name => project.path(name),
        };
        fs::copy(&path, to).unwrap();
    }
    let call =
        project.call(&["resume", "workflow.yaml", "--from", "killed.json", "--answer", "ask=hot"]);
    assert_eq!(
        call.env("SHOP_TOKEN", "new-token").run().exits(0).json(),
        json!({"loaded": "new-token $5 nan 600", "orders": "hot tea, cold milk, hot ale"})
    );
}
