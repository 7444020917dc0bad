//! `show`, `graph` and `--dry-run` on every kind of step and of exit.

use crate::support::Project;

const EVERY_KIND: &str = include_str!("../../fixtures/plan/workflow.yaml");
const EVERY_EXIT: &str = include_str!("../../fixtures/plan/exits.yaml");

fn printed(workflow: &str, args: &[&str]) -> String {
    Project::new(workflow)
        .file("child.yaml", include_str!("../../fixtures/plan/child.yaml"))
        .file("prompt.md", include_str!("../../fixtures/plan/prompt.md"))
        .run(&[args, &["workflow.yaml"]].concat())
        .exits(0)
        .stdout
}

#[test]
fn show() {
    insta::assert_snapshot!("show_kinds", printed(EVERY_KIND, &["show"]));
    insta::assert_snapshot!("show_exits", printed(EVERY_EXIT, &["show"]));
}

#[test]
fn dry_run() {
    insta::assert_snapshot!("dry_run_kinds", printed(EVERY_KIND, &["run", "--dry-run"]));
    insta::assert_snapshot!("dry_run_exits", printed(EVERY_EXIT, &["run", "--dry-run"]));
}

#[test]
fn graph() {
    insta::assert_snapshot!("graph_exits", printed(EVERY_EXIT, &["graph"]));
}
