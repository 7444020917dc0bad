//! Error routes and retries.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{RESUME, RUN, data_of, edit, events, files, project, wait_until};

const RAISE: &str = r#"echo '{"kind": "git.rejected", "message": "behind", "details": {"by": 2}}' > "$CONDUCTOR_ERROR_OUT""#;
const AT_ONCE: &str = "initial_seconds: 0";
/// Routes that end the run either way, with all that the step `a` then has as `a`.
const SHOW: &str = "{to: $end, output: {a: '{{ a | tojson }}'}},
    {on_error: true, to: $end, output: {a: '{{ a | tojson }}'}}";

fn sh(text: &str) -> String {
    format!("type: script, command: sh, args: [-c, {}]", json!(text))
}

/// What the step `a` with these keys has once it has run.
#[track_caller]
fn result_of(keys: &str) -> Value {
    let project = project("", &format!("agents: [{{name: a, {keys}, routes: [{SHOW}]}}]"));
    project.run(RUN).exits(0).json()["a"].take()
}

/// A file of one script, which notes its input `n` in `log` and then runs `text`.
fn child(text: &str) -> String {
    let script = sh(&format!("printf '{{{{ workflow.input.n }}}} ' >> log; {text}"));
    format!("workflow: {{name: child, entry_point: b}}\nagents: [{{name: b, {script}}}]")
}

/// A group `a` that calls `child.yaml` for 1, 2 and 3, one at a time.
fn group(keys: &str, body_routes: &str, routes: &str) -> Project {
    let group = format!(
        "agents: []
for_each:
  - {{name: a, type: for_each, source: workflow.input.all, as: n, max_concurrent: 1, {keys}
     agent: {{name: one, type: workflow, workflow: child.yaml, input_mapping: {{n: '{{{{ n }}}}'}},
       routes: [{body_routes}]}},
     routes: [{routes}]}}"
    );
    project("input: {all: {type: array, default: [1, 2, 3]}}", &group)
}

#[test]
fn an_error_file_fails_the_step_whatever_its_exit_code_and_schema() {
    let script = sh(&format!("echo '{{\"n\": 1}}'; echo oh >&2; {RAISE}"));
    let error =
        json!({"kind": "git.rejected", "message": "behind", "details": {"by": 2}, "path": ["a"]});
    let output = json!({"stdout": "{\"n\": 1}\n", "stderr": "oh\n", "exit_code": 0, "n": 1});
    assert_eq!(
        result_of(&format!("{script}, output: {{other: {{type: string}}}}")),
        json!({"output": output, "error": error})
    );
}

#[test]
fn the_error_file_is_private_and_leaves_nothing_behind() {
    let text = r#"test ! -e "$CONDUCTOR_ERROR_OUT" && ls -ld "$${CONDUCTOR_ERROR_OUT%/*}" > log"#;
    let project =
        project("", &format!("agents: [{{name: a, {}}}]", sh(&format!("{text}; {RAISE}"))));
    project.run(RUN).exits(1).says("`a` raised `git.rejected`: behind");
    assert!(project.read("log").starts_with("drwx------"));
    assert_eq!(files(&project.tmp(), ""), [project.tmp().join("conductor")]);
    assert_eq!(data_of(&project, "script_failed")[0]["error"]["details"], json!({"by": 2}));
}

#[test]
fn an_error_file_that_cannot_be_used_is_an_error_of_its_own() {
    for (writes, problem) in [
        (":", "is empty"),
        ("echo oops", "is not JSON"),
        ("echo []", "is not a JSON object"),
        (r#"echo '{"kind": "a.b", "message": " "}'"#, "no text under `message`"),
        (r#"echo '{"kind": "Oops", "message": "m"}'"#, "not lower-case words"),
        (r#"echo '{"kind": "step.timeout", "message": "m"}'"#, "which is reserved"),
        (r#"echo '{"kind": "a.b", "message": "m", "details": []}'"#, "not an object"),
        (r"printf '\377'", "not UTF-8"),
        ("head -c 1048577 /dev/zero", "larger than 1 MiB"),
        (r#"mkfifo "$CONDUCTOR_ERROR_OUT"; exit; :"#, "is not a file"),
    ] {
        let error = &result_of(&sh(&format!(r#"{writes} > "$CONDUCTOR_ERROR_OUT""#)))["error"];
        assert_eq!(error["kind"], "internal.script_error_transport", "{writes}");
        assert!(error["details"]["error"].as_str().unwrap().contains(problem), "{error}");
    }
    let marked = r#"printf '\357\273\277{"kind": "a.b", "message": "m", "more": 1}\r\n'"#;
    let error = &result_of(&sh(&format!(r#"{marked} > "$CONDUCTOR_ERROR_OUT""#)))["error"];
    assert_eq!(*error, json!({"kind": "a.b", "message": "m", "details": {}, "path": ["a"]}));
}

#[test]
fn a_script_keeps_its_streams_whatever_the_kind() {
    let slow = result_of(&format!("{}, timeout: 1", sh("echo so far; sleep 60")));
    assert_eq!(slow["output"], json!({"stdout": "so far\n", "stderr": "", "exit_code": null}));
    assert_eq!(slow["error"]["details"], json!({"seconds": 1}));
    for (command, kind) in [
        ("no-such-program", "script.not_started"),
        ("'{{ 1 // (context.iteration * 1) }}'", "step.render_failed"),
    ] {
        let result = result_of(&format!("type: script, command: {command}"));
        assert_eq!(result["output"], json!({"stdout": "", "stderr": "", "exit_code": null}));
        assert_eq!(result["error"]["kind"], kind);
    }
    let unfit = result_of(&format!("{}, output: {{n: {{type: number}}}}", sh("echo {}; exit 3")));
    assert_eq!(unfit["error"]["kind"], "step.invalid_output");
    assert_eq!(unfit["output"]["exit_code"], 3);
}

#[test]
fn an_exit_code_is_an_error_only_if_a_route_names_it() {
    assert_eq!(result_of(&sh("exit 3")).get("error"), None);
    let named = "{on_error: script.exit, when: 'error_details.exit_code == 4', to: $end}";
    let steps = format!("agents: [{{name: a, {}, routes: [{named}, {SHOW}]}}]", sh("exit 3"));
    let error = project("", &steps).run(RUN).exits(0).json()["a"]["error"].take();
    assert_eq!(
        (&error["kind"], &error["details"]),
        (&json!("script.exit"), &json!({"exit_code": 3}))
    );
}

#[test]
fn steps_of_other_kinds_have_only_their_error() {
    let broken = "'{{ 1 // (context.iteration * 1) }}'";
    for (keys, kind) in [
        (
            "type: set, value: '{{ workflow.name }}', output_type: integer".to_owned(),
            "step.invalid_output",
        ),
        (format!("type: set, value: {broken}"), "step.render_failed"),
        ("type: wait, duration: '{{ workflow.name }}'".to_owned(), "step.render_failed"),
        (format!("type: questions, questions: [{{text: {broken}}}]"), "step.render_failed"),
        (
            format!(
                "type: human_gate, prompt: {broken}, options: [{{label: a, value: a, route: $end}}]"
            ),
            "step.render_failed",
        ),
    ] {
        let result = result_of(&keys);
        assert_eq!(
            (&result["error"]["kind"], result.get("output")),
            (&json!(kind), None),
            "{keys}"
        );
    }
}

#[test]
fn a_step_holds_only_its_last_execution_also_in_explicit_mode() {
    let steps = "agents:
  - {name: a, type: set, value: '{{ 1 // (context.iteration - 2) }}', routes: [{to: b}, {on_error: true, to: b}]}
  - name: b
    type: script
    command: sh
    input: [a.output?, a.error.kind?]
    args: [-c, 'echo {{ a.output is defined }} {{ a.error is defined }} >> log']
    routes: [{to: a, when: 'context_iteration < 6'}, {to: $end}]";
    let project = project("context: {mode: explicit}", steps);
    project.run(RUN).exits(0);
    assert_eq!(project.read("log"), "True False\nFalse True\nTrue False\n");
    assert_eq!(data_of(&project, "route_taken")[2]["error_kind"], "step.render_failed");
}

#[test]
fn each_retry_route_has_its_own_count_which_a_route_to_the_step_resets() {
    let script = sh(&format!(
        "printf $CONDUCTOR_RETRY_ATTEMPT''{{{{ conductor.retry_attempt }}}}. >> log; {RAISE}"
    ));
    let steps = format!(
        "agents:
  - {{name: a, {script}, routes: [{{to: $end}},
      {{on_error: git.rejected, retry: {{max: 2, initial_seconds: 0.01, jitter: 0}}}},
      {{on_error: true, retry: {{max: 1, {AT_ONCE}}}}},
      {{on_error: true, when: '{{{{ context.iteration < 2 }}}}', to: a}},
      {{on_error: true, to: $end, output: {{last: '{{{{ conductor.retry_attempt }}}}'}}}}]}}"
    );
    let project = project("limits: {max_iterations: 8}", &steps);
    let outcome = project.run(RUN).exits(0).says("retry 2 of 2").says("→ a, on git.rejected");
    assert_eq!(outcome.json(), json!({"last": 3}));
    assert_eq!(project.read("log"), "00.11.22.33.".repeat(2));
    let delays =
        Vec::from_iter(data_of(&project, "step_retrying").iter().map(|it| it["delay"].clone()));
    assert_eq!(delays[..3], [0.01, 0.02, 0.0]);
    let id = data_of(&project, "workflow_started")[0]["run_id"].take();
    project
        .run(&["inspect", id.as_str().unwrap()])
        .exits(0)
        .says("2, retry 3")
        .says("→ $end, on git.rejected");

    edit(&project, "workflow.yaml", "max_iterations: 8", "max_iterations: 7");
    project.run(&[RUN, &["--skip-gates"]].concat()).exits(1).says("7 of 7 iterations are used");
}

#[test]
fn an_unhandled_error_stores_nothing_and_a_resume_has_new_counts() {
    let script = sh(&format!("printf $CONDUCTOR_RETRY_ATTEMPT >> log; {RAISE}"));
    let routes = format!("{{to: $end}}, {{on_error: true, retry: {{max: 1, {AT_ONCE}}}}}");
    let project = project("", &format!("agents: [{{name: a, {script}, routes: [{routes}]}}]"));
    project.run(RUN).exits(1).says("git.rejected").says("behind");
    project.run(RESUME).exits(1);
    assert_eq!(project.read("log"), "0101");
}

#[test]
fn a_run_that_is_killed_in_mid_retry_keeps_its_count_and_its_time() {
    let script = sh(&format!("printf $CONDUCTOR_RETRY_ATTEMPT >> log; {RAISE}"));
    let retries = format!(
        "{{on_error: true, retry: {{max: 1, {AT_ONCE}}}}},
         {{on_error: true, retry: {{max: 1, initial_seconds: 2, jitter: 0}}}}"
    );
    let project =
        project("", &format!("agents: [{{name: a, {script}, routes: [{retries}, {SHOW}]}}]"));
    let mut running = project.call(RUN).command.spawn().unwrap();
    wait_until(|| project.path("log").exists());
    let saved_retries = || {
        let kinds = Vec::from_iter(events(&project).iter().map(|it| it["type"].clone()));
        kinds.windows(2).filter(|pair| *pair == ["step_retrying", "checkpoint_saved"]).count()
    };
    wait_until(|| saved_retries() == 2);
    running.kill().unwrap();
    running.wait().unwrap();
    project.run(RESUME).exits(0);
    assert_eq!(project.read("log"), "012");
    let last = |kind: &str| {
        events(&project).iter().rfind(|it| it["type"] == kind).unwrap()["timestamp"]
            .as_f64()
            .unwrap()
    };
    assert!(last("step_started") - last("step_retrying") > 1.9);
}

#[test]
fn a_handled_failure_is_not_run_again_unless_an_edit_removes_its_route() {
    let steps = "agents:
  - {name: a, type: workflow, workflow: child.yaml, input_mapping: {n: '1'}, routes: [{to: ask}, {on_error: true, to: ask}]}
  - {name: ask, type: script, command: no-such-program}";
    let project = project("", steps).file("child.yaml", child(RAISE));
    project.run(RUN).exits(1).says("script.not_started");
    project.run(RESUME).exits(1).says("script.not_started");
    assert_eq!(project.read("log"), "1 ");
    edit(&project, "workflow.yaml", ", {on_error: true, to: ask}", "");
    project.run(RESUME).exits(1).says("git.rejected");
    assert_eq!(project.read("log"), "1 1 ");
}

#[test]
fn a_caller_gets_its_childs_error_but_never_a_limit() {
    let call =
        format!("agents: [{{name: a, type: workflow, workflow: child.yaml, routes: [{SHOW}]}}]");
    let with_child = |settings: &str, rest: &str| {
        let child = format!("workflow: {{name: child, entry_point: b, {settings}}}\n{rest}");
        project("", &call).file("child.yaml", child).run(&[RUN, &["--skip-gates"]].concat())
    };
    let error = |settings: &str, rest: &str| with_child(settings, rest).exits(0).json()["a"].take();

    let raised = error("", &format!("agents: [{{name: b, {}}}]", sh(RAISE)));
    assert_eq!((&raised["error"]["path"], raised.get("output")), (&json!(["a", "b"]), None));
    assert_eq!(raised["error"]["kind"], "git.rejected");
    let ended = "agents: [{name: b, type: terminate, status: failed, reason: Why, output_template: {n: '1'}}]";
    let expected = json!({"kind": "subworkflow.terminated", "message": "Why", "details": {"output": {"n": 1}}, "path": ["a"]});
    assert_eq!(error("", ended)["error"], expected);
    let broken = "'{{ 1 // (context.iteration - 1) }}'";
    for rest in [
        format!("agents: [{{name: b, type: set, value: x}}]\noutput: {{n: {broken}}}"),
        format!(
            "agents: [{{name: b, type: set, value: x, routes: [{{to: $end, when: {broken}}}]}}]"
        ),
    ] {
        assert_eq!(error("", &rest)["error"]["kind"], "subworkflow.failed");
    }
    let slow = error(
        "limits: {timeout_seconds: 1}",
        "agents: [{name: b, type: wait, duration: 60}] # conductor: allow[time-limit]",
    );
    assert_eq!(slow["error"]["kind"], "step.timeout");
    let endless = "agents: [{name: b, type: set, value: '{{ range(9) | random }}', routes: [{to: b, when: 'output < 50'}, {to: $end}]}]";
    with_child("", endless).exits(1).says("out-of-iterations");
}

#[test]
fn a_failed_group_has_what_ended_and_each_error() {
    let project = group("", "", SHOW)
        .file("child.yaml", child(&format!("test {{{{ workflow.input.n }}}} = 1 || {RAISE}")));
    let result = project.run(RUN).exits(0).json()["a"].take();
    assert_eq!((&result["outputs"], &result["count"]), (&json!([{}]), &json!(3)));
    assert_eq!(result["errors"]["1"]["exception_type"], "ExecutionError");
    assert_eq!(result["error"]["kind"], "group.failed");
    let error = json!({"kind": "git.rejected", "message": "behind", "details": {"by": 2}, "path": ["one", "b"]});
    assert_eq!(result["error"]["details"], json!({"errors": {"1": error}}));

    edit(&project, "workflow.yaml", "as: n,", "as: n, failure_mode: continue_on_error,");
    assert_eq!(project.run(RUN).exits(0).json()["a"].get("error"), None);
}

#[test]
fn a_retry_repeats_only_what_failed_or_never_finished() {
    let once = child(&format!(
        "test {{{{ workflow.input.n }}}} != 2 -o -e ok || {{ touch ok; {RAISE}; }}"
    ));
    let retry = format!("{{on_error: true, retry: {{max: 1, {AT_ONCE}}}}}");
    let of_item = retry.replace("true,", "git.rejected, when: '{{ n == error.details.by }}',");
    for (project, log) in [
        (group("", "", &format!("{retry}, {SHOW}")), "1 2 2 3 "),
        (group("failure_mode: all_or_nothing,", "", &format!("{retry}, {SHOW}")), "1 2 3 2 "),
        (group("failure_mode: continue_on_error,", &of_item, SHOW), "1 2 2 3 "),
    ] {
        project.write("child.yaml", &once);
        assert_eq!(project.run(RUN).exits(0).json()["a"]["outputs"], json!([{}, {}, {}]));
        assert_eq!(project.read("log"), log);
    }
}

#[test]
fn a_group_does_not_turn_a_limit_or_a_broken_route_into_an_error() {
    let endless = "workflow: {name: child, entry_point: b} # conductor: allow[iteration-limit]
agents: [{name: b, type: set, value: x, routes: [{to: b, when: 'context_iteration < 50'}, {to: $end}]}]";
    for keys in ["", "failure_mode: continue_on_error,"] {
        let project = group(keys, "", SHOW).file("child.yaml", endless);
        project.run(&[RUN, &["--skip-gates"]].concat()).exits(1).says("out-of-iterations");
        let broken = "{on_error: true, when: '{{ error.details.other }}', retry: {}}";
        let project = group(keys, broken, SHOW).file("child.yaml", child(RAISE));
        project.run(RUN).exits(1).says("render-failed").says("the error was: `b` raised");
    }
}
