use serde_json::{Value, json};

use crate::support::Project;
use crate::{HTTP, NOTHING, findings, workflow};

/// Written by the first release. It must stay readable, so it is never made again.
const VERSION_1: &str = include_str!("../../fixtures/plan/v1/kinds.json");

fn sources(folder: &str) -> Project {
    Project::empty()
        .file(&format!("{folder}/workflow.yaml"), include_str!("../../fixtures/plan/workflow.yaml"))
        .file(&format!("{folder}/child.yaml"), include_str!("../../fixtures/plan/child.yaml"))
        .file(&format!("{folder}/prompt.md"), include_str!("../../fixtures/plan/prompt.md"))
}

fn compiled(project: &Project, workflow: &str) -> String {
    project
        .call(&["compile", workflow, "-o", "out/plan.json"])
        .env("WIKI_TOKEN", "from-outside")
        .run()
        .exits(0);
    project.read("out/plan.json")
}

#[test]
fn a_plan_does_not_depend_on_the_source_folder() {
    let (here, there) = (sources("."), sources("deep/er"));
    let plan = compiled(&here, "workflow.yaml");
    assert_eq!(plan, compiled(&there, "./deep/../deep/er/workflow.yaml"));
    assert_eq!(plan, compiled(&there, there.path("deep/er/workflow.yaml").to_str().unwrap()));
    assert_eq!(plan, here.run(&["compile", "workflow.yaml"]).stdout);
    assert!(!plan.contains("from-outside"));
}

#[test]
fn a_plan_fits_its_schema() {
    let project = sources(".");
    let schema = jsonschema::validator_for(&project.run(&["schema", "plan"]).json()).unwrap();
    for plan in [VERSION_1, &compiled(&project, "workflow.yaml")] {
        schema.validate(&serde_json::from_str(plan).unwrap()).unwrap();
    }
}

#[test]
fn a_plan_of_version_1_is_still_read() {
    let project = Project::empty().file("plan.json", VERSION_1);
    project.run(&["check", "plan.json"]).exits(0);
    project.run(&["graph", "plan.json"]).exits(0).says("give_up");
    project
        .run(&["check", "plan.json", "--provider", "claude"])
        .exits(1)
        .says("cannot change a plan");
}

#[test]
fn plans_of_version_1_give_their_recorded_results() {
    let frozen = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plan/v1");
    Project::empty().run(&["test", frozen]).exits(0).says("7 cases passed");

    let project =
        Project::empty().file("plan.json", include_str!("../../fixtures/plan/v1/define.json"));
    let result = project.call(&["run", "plan.json"]).env("WHO", "Ada").run().exits(0).json();
    assert_eq!(result, json!({"report": "3 rounds for Ada"}));
}

#[test]
fn a_plan_of_version_2_gives_its_recorded_results_and_keeps_its_policy() {
    let frozen = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plan/v2");
    Project::empty().run(&["test", frozen]).exits(0).says("3 cases passed");

    let plan = include_str!("../../fixtures/plan/v2/release.json");
    let project = Project::empty().file("plan.json", plan);
    project.run(&["run", "plan.json"]).exits(1).says("`RELEASE_TOKEN` is not set");
    project.run(&["policy", "plan.json"]).exits(0).says("a person signs off");
}

#[test]
fn an_error_that_can_be_allowed_does_not_stop_a_stored_plan() {
    let project = Project::new(
        "workflow: {name: sample, entry_point: a}\n\
         agents:\n  - {name: a, type: set, value: '1'}\n\
         output: {n: '{{ a.output + \"x\" if workflow.input.odd is defined else 1 }}'}\n",
    );
    project.run(&["check", "workflow.yaml"]).exits(1).says("error[type-mismatch]");
    // As if the rule had been added since the plan was made.
    let mut plan =
        project.run(&["compile", "workflow.yaml", "--allow", "type-mismatch"]).exits(0).json();
    plan["allowed"] = json!([]);
    project.write("plan.json", plan.to_string());
    let outcome = project.run(&["run", "plan.json"]).exits(0).says("warning[type-mismatch]");
    assert_eq!(outcome.json(), json!({"n": 1}));
}

#[test]
fn a_plan_runs_without_its_sources() {
    let elsewhere = Project::empty().file("plan.json", compiled(&sources("."), "child.yaml"));
    let result = elsewhere.run(&["run", "plan.json", "-i", "word=tide"]).exits(0).json();
    assert_eq!(result, json!({"loud": "TIDE"}));
}

#[test]
fn a_failed_compile_leaves_the_old_plan_and_never_touches_a_source() {
    let project = Project::new(&workflow(HTTP, "")).file("plan.json", "old");
    project.run(&["compile", "workflow.yaml", "-o", "plan.json", "--provider", "claude"]).exits(1);
    assert_eq!(project.read("plan.json"), "old");
    project.run(&["compile", "workflow.yaml", "-o", "./workflow.yaml"]).exits(2).says("overwrite");
}

#[test]
fn a_shaping_variable_needs_a_value() {
    let project = Project::new(&workflow("provider: '${WHO}'", ""));
    assert_eq!(findings(&project, &["workflow.yaml"]), NOTHING);
    project.call(&["compile", "workflow.yaml"]).env("WHO", "claude").run().exits(1).says("WHO");
    let plan = project.run(&["compile", "workflow.yaml", "--define", "WHO=claude"]).exits(0).json();
    assert_eq!(plan["program"]["runtime"]["provider"]["name"], "claude");
}

#[test]
fn a_plan_edited_to_break_a_capability_is_refused() {
    let project = Project::new(&workflow(HTTP, ""));
    let edited = compiled(&project, "workflow.yaml")
        .replace("\"copilot\"", "\"claude\"")
        .replace("\"allowed\":[]", "\"allowed\":[\"unsupported-transport\"]");
    project.write("plan.json", edited);
    project.run(&["check", "plan.json"]).exits(1).says("error[unsupported-transport]");
}

#[test]
fn a_damaged_plan_is_refused_with_the_cause() {
    let edited = |pointer: &str, value: Value| {
        let mut plan: Value = serde_json::from_str(VERSION_1).unwrap();
        *plan.pointer_mut(&pointer.replace('@', "/program/workflows/0")).unwrap() = value;
        plan.to_string()
    };
    for (text, message) in [
        (VERSION_1[..VERSION_1.len() / 2].to_owned(), "ends too early"),
        ("\0rubbish".to_owned(), "damaged"),
        (edited("/plan_version", json!(99)), "it has version 99"),
        (edited("/program/workflows", json!([])), "no workflow"),
        (edited("/sources", json!([])), "outside its source text"),
        (edited("@/file", json!(77)), "file 77"),
        (edited("@/entry/value", json!(77)), "step 77"),
        (edited("@/steps/0/routes/0/to/value/step", json!(77)), "step 77"),
        (edited("@/steps/1/kind/tool/server/value", json!(77)), "server 77"),
        (edited("@/steps/0/name/span", json!([0, 9, 3])), "outside its source text"),
        (edited("@/steps/0/inline_in", json!(1)), "inside a group"),
        (edited("@/limits/max_iterations", json!(99999)), "99999 is not between 1 and 500"),
        (edited("@/entry", json!([77, [0, 0, 0]])), "a list in place of an object"),
        (VERSION_1.replacen('{', r#"{"policies":[],"#, 1), "unknown field `policies`"),
        (VERSION_1.replace(r#""stdin":"#, r#""shell":true,"stdin":"#), "unknown field `shell`"),
        (edited("@/steps/3/kind/model/retry/value/delay_seconds", json!(-1)), "out of range"),
    ] {
        let project = Project::empty().file("plan.json", text);
        project.run(&["check", "plan.json"]).exits(1).says("error[invalid-plan]").says(message);
    }
}
