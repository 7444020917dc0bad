use std::fs;

use crate::support::Project;
use crate::{NOTHING, findings};

const FILE: &str = "conductor-baseline.json";
const WORKFLOW: &str = include_str!("../../fixtures/baseline/workflow.yaml");
const PROMPT: &str = include_str!("../../fixtures/baseline/report.md");
const VERSION_1: &str = include_str!("../../fixtures/baseline/v1.json");

fn fixture() -> Project {
    Project::new(WORKFLOW).file("report.md", PROMPT)
}

fn with_baseline() -> Project {
    fixture().file(FILE, VERSION_1)
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = project.read(file);
    assert!(text.contains(from), "no {from:?} in {file}");
    project.write(file, text.replacen(from, to, 1));
}

#[test]
fn version_one_is_written_and_read() {
    let project = fixture();
    project.run(&["check"]).exits(1).says("1 error and 2 warnings");
    project.run(&["check", "--update-baseline"]).exits(0).says("holds 3 findings: 3 added");
    assert_eq!(project.read(FILE), VERSION_1.replace("\r\n", "\n"));
    let outcome = with_baseline().run(&["check", "--strict"]).exits(0);
    outcome.says("no new problems in 1 workflow; 3 in the baseline");
    assert_eq!(project.run(&["check", "--format", "json"]).json()["baselined"], 3);
    assert_eq!(findings(&project, &["--no-baseline"]).len(), 3);
    project.run(&["compile", "workflow.yaml", "-o", "plan.json"]).exits(1);
}

#[test]
fn findings_stay_known_when_their_text_moves() {
    let project = with_baseline();
    let (head, output) = WORKFLOW.split_once("\noutput:\n").unwrap();
    let moved = format!("\u{feff}output:\n{output}\n\n{}", head.replace("\n  ", "\n      "));
    project.write("workflow.yaml", moved.replace('\n', "\r\n"));
    project.write("report.md", format!("A new line.\n\n{}", PROMPT.replace("Report", "Tell")));
    project.write(FILE, format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")));
    assert_eq!(findings(&project, &[]), NOTHING);

    project.write("workflow.yaml", WORKFLOW.replace("notify", "announce"));
    assert_eq!(findings(&project, &[]), NOTHING, "a step has a new name");
    fs::create_dir(project.path("flows")).unwrap();
    project.write("workflow.yaml", WORKFLOW);
    for file in ["workflow.yaml", "report.md"] {
        fs::rename(project.path(file), project.path("flows").join(file)).unwrap();
    }
    assert_eq!(findings(&project, &["flows"]), NOTHING, "the files have moved");
    project.call(&["check", "--strict"]).dir(project.path("flows")).run().exits(0);

    project.run(&["check", "--prune-baseline"]).exits(0).says("0 added, 0 dropped");
    let saved = project.read(FILE);
    assert!(saved.starts_with('\u{feff}') && saved.contains("\"flows/report.md\""), "{saved}");
    assert_eq!(saved.matches('\n').count(), saved.matches("\r\n").count());
}

#[test]
fn a_finding_like_a_known_one_is_still_new() {
    let project = with_baseline();
    let read = "{{ repair.output.result }}";
    edit(
        &project,
        "workflow.yaml",
        "    args:\n",
        &format!("    args:\n      - \"first {read}\"\n"),
    );
    assert_eq!(findings(&project, &[]), ["workflow.yaml:23 warning maybe-not-run"]);

    // The old one is repaired, and another step gains the same.
    project.write("workflow.yaml", WORKFLOW.replace(read, "nothing"));
    edit(&project, "workflow.yaml", "args: [done]", &format!("args: [\"{read}\"]"));
    assert_eq!(findings(&project, &[]), ["workflow.yaml:29 warning maybe-not-run"]);

    project.write("workflow.yaml", WORKFLOW);
    project.write("copy.yaml", WORKFLOW.replace("!file report.md", "Report."));
    assert_eq!(findings(&project, &[]).len(), 2, "a copy of a file is not known");
    project.write("conductor.toml", "[rules]\nmaybe-not-run = 'error'\n");
    assert_eq!(findings(&project, &["workflow.yaml"]).len(), 2, "warnings have become errors");
}

#[test]
fn pruning_drops_what_is_gone_and_accepts_nothing() {
    let project = with_baseline();
    edit(&project, "workflow.yaml", "triage.output.verdict", "triage.output.outcome");
    project.run(&["check"]).exits(1).says("`--prune-baseline` can drop 1 finding");
    project
        .run(&["check", "--prune-baseline"])
        .exits(1)
        .says("holds 2 findings: 0 added, 1 dropped");
    project.write("workflow.yaml", WORKFLOW);
    assert_eq!(findings(&project, &[]), ["workflow.yaml:31 error unknown-field"]);
}

#[test]
fn what_was_not_checked_stays_in_the_baseline() {
    let project = with_baseline().file("other.yaml", crate::workflow("", ""));
    let unchanged = |args: &[&str]| {
        project.run(&[&["check"], args].concat()).says("0 added, 0 dropped");
        assert_eq!(project.read(FILE), VERSION_1, "{args:?}");
    };
    unchanged(&["other.yaml", "--update-baseline"]);
    unchanged(&["--update-baseline", "--allow", "maybe-not-run"]);
    unchanged(&["--update-baseline", "--errors-only"]);
    edit(&project, "workflow.yaml", "agents:", "agents: ]");
    unchanged(&["--prune-baseline"]);
    fs::remove_file(project.path("workflow.yaml")).unwrap();
    project.run(&["check", "other.yaml", "--prune-baseline"]).exits(0).says("3 dropped");
}

#[test]
fn only_the_selected_findings_are_accepted() {
    let project = fixture();
    let named = ["--baseline", "known.json"];
    project
        .run(&[&["check", "--update-baseline", "--select", "maybe-not-run"], &named[..]].concat())
        .exits(0);
    assert_eq!(findings(&project, &named), ["workflow.yaml:31 error unknown-field"]);
    assert!(!project.path(FILE).exists());
}

#[test]
fn no_credential_is_stored() {
    let project =
        Project::new(&crate::workflow("", &format!("system_prompt: Use {}", crate::token())));
    project.run(&["check", "--update-baseline"]).says("1 added");
    assert!(!project.read(FILE).contains(&crate::token()[4..12]));
    project.run(&["check", "--strict"]).exits(0);
}

#[test]
fn a_baseline_that_cannot_be_used_stops_the_check() {
    for (text, words) in [
        (r#"{"version": 2, "entries": {}}"#, "it has version 2"),
        ("{\n<<<<<<< HEAD\n", "line 2"),
        (r#"{"version": 1, "findings": [{"file": "a"}]}"#, "missing field `rule`"),
    ] {
        let project = fixture().file(FILE, text);
        project
            .run(&["check", "--update-baseline"])
            .exits(1)
            .says("cannot use the baseline")
            .says(words);
        assert_eq!(project.read(FILE), text);
    }
    fixture()
        .run(&["check", "--baseline", "gone.json"])
        .exits(1)
        .says("`--update-baseline` makes it");
    fixture().call(&["check", "-", "--update-baseline"]).stdin(WORKFLOW).run().exits(2);
}

#[test]
fn rules_and_errors_can_be_selected() {
    let project = fixture().file("conductor.toml", "[rules]\nmaybe-not-run = 'off'\n");
    let selected = findings(&project, &[]);
    assert_eq!(selected, ["workflow.yaml:31 error unknown-field"]);
    assert_eq!(findings(&project, &["--select", "maybe-not-run"]).len(), 2);
    project.run(&["check", "--select", "maybe-not-run"]).exits(0);
    project.run(&["check", "--select", "maybe-not-ran"]).exits(2).says("did you mean");
    assert_eq!(findings(&fixture(), &["--errors-only"]), selected);
    project.run(&["check", "gone.yaml", "--select", "maybe-not-run"]).exits(1).says("gone.yaml");
}

#[test]
fn findings_are_counted_by_rule() {
    insta::assert_snapshot!(fixture().run(&["check", "--statistics"]).exits(1).stdout);
    let rows = fixture().run(&["check", "--statistics", "--format", "json"]).json();
    let row = &rows["statistics"][1];
    assert_eq!(
        (&row["code"], &row["count"], &row["files"]),
        (&"maybe-not-run".into(), &2.into(), &2.into())
    );
    assert_eq!(with_baseline().run(&["check", "--statistics"]).exits(0).stdout, "");
    fixture().run(&["check", "--statistics", "--format", "sarif"]).exits(2);
}
