use crate::support::Project;
use crate::{HTTP, NOTHING, STDIO, findings, rules, workflow};

const PROVIDERS: [&str; 5] = ["copilot", "claude", "openai", "claude-agent-sdk", "hermes"];

/// A setting in `runtime`, one in the step, and for each provider: fine, a Warning or an Error.
const TABLE: &[(&str, &str, &str)] = &[
    (STDIO, "", "....E"),
    (HTTP, "", ".EE.E"),
    ("mcp_servers: {wiki: {type: sse, url: 'https://wiki.example.com/sse'}}", "", ".EE.E"),
    ("mcp_servers: {wiki: {command: w, tools: [read]}}", "", "...EE"),
    ("mcp_servers: {wiki: {command: w, tools: ['*']}}", "", "....E"),
    ("mcp_servers: {wiki: {command: w, timeout: 4000}}", "", "...WE"),
    (STDIO, "tools: [wiki__read]", "...EE"),
    (STDIO, "tools: []", "...E."),
    (HTTP, "tools: []", "...E."),
    ("", "tools: []", "....."),
    ("", "tools: [web_search]", "EWWEE"),
    ("", "tools: [view]", ".WWEE"),
    ("tool_output: {max_chars: 8000}", "", "...WW"),
    ("tool_output: {spill_to_file: false}", "", "W..WW"),
    ("temperature: 0.5", "model: plain", "W..E."),
    ("temperature: 1.5", "model: plain", "EE.EE"),
    ("max_tokens: 1000", "", "W..E."),
    ("timeout: 30", "", "W..WW"),
    ("working_dir: /srv", "", "....E"),
    ("default_reasoning_effort: high", "", "....."),
    ("skill_discovery: {sources: [personal]}", "", ".EE.E"),
    ("", "reasoning: {effort: xhigh}", "...E."),
    ("", "reasoning: {effort: max}", "....E"),
    ("", "reasoning: {effort: '{{ workflow.input.effort }}'}", "....."),
    ("idle_timeout_seconds: 30", "", ".WWWW"),
    ("", "model: auto, auto_tier: balance", ".EEEE"),
    ("", "settings_dir: /srv", "EEEWE"),
    ("", "context_tier: long_context", ".WWWW"),
    ("", "working_dir: /srv", "....E"),
    ("", "session_key: notes", "EEE.E"),
    ("", "retry: {max_attempts: 3}", "...WW"),
    ("", "sandbox: {identifier_scope: item}", "WWWWW"),
];

fn verdict(found: &[String]) -> char {
    let any = |severity: &str| found.iter().any(|found| found.contains(severity));
    if any("error ") {
        'E'
    } else if any("warning ") {
        'W'
    } else {
        '.'
    }
}

#[test]
fn every_cell_holds_however_the_provider_is_chosen() {
    for (runtime, step, expected) in TABLE {
        let in_runtime =
            PROVIDERS.map(|name| rules(&workflow(&format!("provider: {name}, {runtime}"), step)));
        let in_step =
            PROVIDERS.map(|name| rules(&workflow(runtime, &format!("provider: {name}, {step}"))));
        let project = Project::new(&workflow(runtime, step));
        let by_flag =
            PROVIDERS.map(|name| findings(&project, &["workflow.yaml", "--provider", name]));
        for found in [in_runtime, in_step, by_flag] {
            let verdicts: String = found.iter().map(|found| verdict(found)).collect();
            assert_eq!(verdicts, *expected, "{runtime} / {step}: {found:?}");
        }
    }
}

#[test]
fn a_server_counts_only_for_steps_that_reach_it() {
    let servers = "provider: claude, mcp_servers: {disk: {command: d}, wiki: {type: http, url: 'https://h/mcp'}}";
    assert_eq!(rules(&workflow(servers, "tools: [disk__read]")), NOTHING);
    assert_eq!(rules(&workflow(servers, "tools: [wiki__read]")), ["error unsupported-transport"]);
}

#[test]
fn a_sub_workflow_takes_its_callers_provider_and_servers() {
    let parent = format!(
        "workflow: {{name: parent, entry_point: call, runtime: {{provider: claude-agent-sdk, {STDIO}}}}}\n\
         agents: [{{name: call, type: workflow, workflow: child.yaml}}]\n"
    );
    let project = Project::new(&parent).file("child.yaml", workflow("", "tools: [wiki__read]"));
    assert_eq!(
        findings(&project, &["workflow.yaml"]),
        ["child.yaml:6 error unsupported-tool-list"]
    );
    project
        .run(&["check", "workflow.yaml"])
        .exits(1)
        .says("[child.yaml:6:")
        .says("[workflow.yaml:1:");
}

#[test]
fn one_setting_is_one_finding_that_names_its_steps() {
    let two_steps = workflow(&format!("provider: claude, {HTTP}"), "routes: [{to: again}]")
        + "  - {name: again, prompt: Again.}\n";
    assert_eq!(rules(&two_steps), ["error unsupported-transport"]);
    let outcome = Project::new(&two_steps).run(&["check", "workflow.yaml"]);
    outcome.says("`ask` and `again`").says("use `copilot` or `claude-agent-sdk`");
}

#[test]
fn openai_sends_no_key_to_another_server_unasked() {
    let endpoint =
        |key| format!("provider: {{name: openai, base_url: 'http://localhost:1/v1', {key}}}");
    assert_eq!(rules(&workflow(&endpoint(""), "")), ["error endpoint-without-key"]);
    assert_eq!(rules(&workflow(&endpoint("api_key: ollama"), "")), NOTHING);
}

#[test]
fn items_that_run_together_need_sessions_of_their_own() {
    let each = |concurrent: u32, folder: &str| {
        rules(&format!(
            "workflow: {{name: w, entry_point: all, input: {{repos: {{type: array}}}}, runtime: {{provider: claude-agent-sdk}}}}\n\
             agents: []\n\
             for_each:\n  - {{name: all, type: for_each, source: workflow.input.repos, as: repo, max_concurrent: {concurrent},\n     \
             agent: {{name: one, prompt: 'Read {{{{ repo }}}}.', session_key: notes, working_dir: '{folder}'}}}}\n"
        ))
    };
    assert_eq!(each(2, "/srv/repo"), ["error shared-session"]);
    assert_eq!(each(1, "/srv/repo"), NOTHING);
    assert_eq!(each(2, "/srv/{{ repo }}"), NOTHING);
}
