use crate::support::Project;
use crate::{NOTHING, STDIO, rules, rules_in, workflow};

const FILTERED: &str = "provider: claude, mcp_servers: {wiki: {command: w, tools: [search]}}";
const LOCK: &str = r#"{"version": 1, "servers": {"wiki": {"tools": {
    "search": {"input_schema": {}}, "delete_page": {"input_schema": {}}}}}}"#;

fn locked(workflow: &str) -> Project {
    Project::new(workflow).file("workflow.lock.json", LOCK)
}

fn calling(runtime: &str, tool: &str) -> String {
    workflow(runtime, &format!("type: mcp, server: wiki, tool: {tool}"))
        .replace("prompt: Hello., ", "")
}

#[test]
fn a_listed_tool_must_be_one_that_a_server_offers() {
    assert_eq!(rules(&workflow(FILTERED, "tools: [wiki__search]")), NOTHING);
    for (name, advice) in [
        ("wikki__search", "did you mean `wiki`?"),
        ("wiki__serach", "did you mean `search`?"),
        ("wiki__delete_page", "add `delete_page` to the server's `tools`"),
        ("search", "did you mean `wiki__search`?"),
        ("'wiki__*'", "takes no patterns"),
    ] {
        let project = Project::new(&workflow(FILTERED, &format!("tools: [{name}]")));
        assert_eq!(rules_in(&project), ["warning unavailable-tool"], "{name}");
        project.run(&["check", "workflow.yaml"]).exits(0).says(advice);
    }
}

#[test]
fn a_prefix_in_a_filter_is_reported_once() {
    let prefixed = FILTERED.replace("[search]", "[wiki__search]");
    assert_eq!(rules(&workflow(&prefixed, "tools: [wiki__search]")), ["warning unavailable-tool"]);
}

#[test]
fn an_mcp_step_is_held_to_the_filter() {
    assert_eq!(rules(&calling(FILTERED, "search")), NOTHING);
    assert_eq!(rules(&calling(FILTERED, "delete_page")), ["error filtered-tool-call"]);
}

#[test]
fn the_lock_file_catches_a_misspelt_tool_wherever_it_is_named() {
    for misspelt in [
        workflow(&FILTERED.replace("search", "serach"), ""),
        workflow(STDIO, "tools: [wiki__serach]"),
        calling(STDIO, "serach"),
    ] {
        assert_eq!(rules(&misspelt), NOTHING);
        let project = locked(&misspelt);
        assert_eq!(rules_in(&project), ["error unknown-tool"]);
        project.run(&["check", "workflow.yaml", "--fix"]).exits(0);
        assert_eq!(project.read("workflow.yaml"), misspelt.replace("serach", "search"));
    }
}

#[test]
fn a_server_that_the_lock_lacks_is_reported_but_its_tools_are_not() {
    let project = locked(&workflow("mcp_servers: {git: {command: g}}", "tools: [git__status]"));
    assert_eq!(rules_in(&project), ["warning stale-lock"]);
}

#[test]
fn a_copilot_list_takes_built_in_tools_servers_and_bare_names() {
    for list in ["view, bash", "wiki", "search", "wiki__search"] {
        let listing = workflow(STDIO, &format!("tools: [{list}]"));
        assert_eq!(rules_in(&locked(&listing)), NOTHING, "{list}");
    }
    // Without a lock, the server could have it.
    assert_eq!(rules(&workflow(STDIO, "tools: [web_search]")), NOTHING);
    assert_eq!(rules(&workflow("", "tools: [view, web_search]")), ["warning ignored-tool-list"]);
}

#[test]
fn a_copilot_list_that_matches_nothing_is_one_error_with_a_fix() {
    let filtered = "mcp_servers: {wiki: {command: w, tools: [search]}}";
    for (runtime, list, fixed) in [
        ("", "calculator, web_search", "tools: [calculator, web_fetch]"),
        ("", "calculator", "tools: []"),
        (STDIO, "serach", "tools: [search]"),
        (STDIO, "wikki__search", "tools: [wiki__search]"),
        (filtered, "delete_page", "tools: []"),
    ] {
        let project = locked(&workflow(runtime, &format!("tools: [{list}]")));
        assert_eq!(rules_in(&project), ["error unmatched-tool-list"], "{list}");
        project.run(&["check", "workflow.yaml"]).exits(1).says(fixed);
    }
}
