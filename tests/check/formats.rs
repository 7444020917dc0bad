use serde_json::json;

use crate::support::Project;
use crate::workflow;

const TWO_FINDINGS: &str = "\
workflow:
  name: sample
  entry_point: ask
  runtime:
    provider: claude
    mcp_servers:
      tracker:
        type: http
        url: https://tracker.example.com/mcp
agents:
  - name: ask
    prompt: Sort the tickets.
    tools: [tracker__é😀, trakcer__list]
";

fn printed(format: &str) -> String {
    let project = Project::empty().file("my flows/a,b.yaml", TWO_FINDINGS);
    project.run(&["check", ".", "--format", format]).exits(1).stdout
}

#[test]
fn full() {
    insta::assert_snapshot!(printed("full"));
}

#[test]
fn concise() {
    insta::assert_snapshot!(printed("concise"));
}

#[test]
fn github() {
    insta::assert_snapshot!(printed("github"));
}

#[test]
fn json() {
    insta::assert_snapshot!(printed("json"));
}

#[test]
fn sarif() {
    let log: serde_json::Value = serde_json::from_str(&printed("sarif")).unwrap();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][1]);
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(result["level"], "warning");
    assert_eq!(
        run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
        "unavailable-tool"
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": "my%20flows/a%2Cb.yaml"},
            "region": {"startLine": 13, "startColumn": 26, "endLine": 13, "endColumn": 33},
        })
    );
}

#[test]
fn a_files_text_stays_text() {
    let step = "tools: [\"a\\e[2J\\x9b\\r\\n::error::b__c\"], description: '\u{202e}'";
    let project = Project::new(&workflow("provider: claude", step));
    for format in ["full", "concise", "json", "github", "sarif"] {
        let text = project.run(&["check", "workflow.yaml", "--format", format]).stdout;
        assert!(text.contains("no MCP server"), "{text}");
        assert!(!text.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::error::b")), "{text}");
    }
}

#[test]
fn a_very_long_line_is_cut_down_to_its_label() {
    let step = format!("description: {}, context_tier: default, model: {0}", "é".repeat(70_000));
    let project = Project::new(&workflow("provider: claude", &step));
    let shown = project
        .run(&["check", "workflow.yaml"])
        .exits(0)
        .says("context_tier: default")
        .says(":6:70048]");
    assert!(shown.stdout.len() < 2000);
}

#[test]
fn paths_for_github_start_at_its_workspace() {
    let project = Project::empty().file("flows/w.yaml", TWO_FINDINGS).file("other/x", "");
    let printed = |format, workspace| {
        let call =
            project.call(&["check", "w.yaml", "--format", format]).dir(project.path("flows"));
        call.env("GITHUB_WORKSPACE", project.path(workspace)).run()
    };
    printed("github", "").says("file=flows/w.yaml,").says("%0Aflows/w.yaml:5");
    printed("sarif", "").says(r#""uri": "flows/w.yaml""#);
    printed("json", "").says(r#""file": "w.yaml""#);
    printed("github", "other").says("file=w.yaml,");
}
