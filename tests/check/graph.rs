use crate::support::Project;

const EVERY_KIND: &str = include_str!("../../fixtures/plan/workflow.yaml");
const CHILD: &str = include_str!("../../fixtures/plan/child.yaml");

fn drawn(workflow: &str, format: &str) -> String {
    let prompt = format!("Use {}.\n", crate::token());
    let project = Project::new(workflow).file("child.yaml", CHILD).file("prompt.md", prompt);
    project.run(&["graph", "workflow.yaml", "--format", format]).exits(0).stdout
}

#[test]
fn mermaid() {
    insta::assert_snapshot!(drawn(EVERY_KIND, "mermaid"));
}

#[test]
fn dot() {
    insta::assert_snapshot!(drawn(EVERY_KIND, "dot"));
}

#[test]
fn a_users_text_stays_text() {
    let workflow = r#"
workflow: {name: w, entry_point: end}
agents:
  - name: end
    type: human_gate
    prompt: Go on?
    options: [{label: "\"]; <b>&lt; \\N\n%% `x`", value: go, route: $end}]
"#;
    assert!(drawn(workflow, "dot").contains(r#"[label="\"]; <b>&amp;lt; \\N %% `x`"];"#));
    let label = r##"|"#34;#93;#59; #60;b#62;#38;lt#59; #92;N #37;#37; #96;x#96;"|"##;
    assert!(drawn(workflow, "mermaid").contains(label));
}

#[test]
fn a_file_that_is_not_a_workflow_is_not_drawn() {
    assert_eq!(Project::new("- a\n").run(&["graph", "workflow.yaml"]).exits(1).stdout, "");
}

#[test]
fn routes_and_error_routes_are_each_numbered_in_their_order() {
    let routes = "routes: [{to: $end, when: result == 'a'}, {on_error: true, retry: {max: 1}}, \
                  {on_error: true, to: $end}, {to: $end}]";
    let dot = drawn(&crate::workflow("", routes), "dot");
    for edge in [
        "s0 -> finish [label=\"(1) result == 'a'",
        "s0 -> finish [label=\"(2) otherwise",
        "s0 -> s0 [label=\"(1) ",
        "s0 -> finish [label=\"(2) on ",
    ] {
        assert!(dot.contains(edge), "no {edge} in {dot}");
    }
}
