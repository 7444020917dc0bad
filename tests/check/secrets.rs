use crate::support::Project;
use crate::{NOTHING, rules, rules_in, token, workflow};

const SECRET: &str = "5c0e8a17f3b94d62e7a1";

#[test]
fn a_credential_is_found_in_each_place_and_never_printed() {
    for runtime in [
        "mcp_servers: {s: {type: http, url: 'https://h/mcp', headers: {Authorization: Bearer @}}}",
        "mcp_servers: {s: {type: http, url: 'https://h/mcp?api_key=@'}}",
        "mcp_servers: {s: {command: s, env: {SERVICE_TOKEN: '@'}}}",
        "mcp_servers: {s: {command: s, env: {DATABASE: 'postgres://app:@@db/main'}}}",
        "mcp_servers: {s: {command: s, args: [--api-key, '@']}}",
        "provider: {name: claude, api_key: '@'}",
    ] {
        let project = Project::new(&workflow(&runtime.replacen('@', SECRET, 1), ""));
        assert_eq!(rules_in(&project), ["warning literal-secret"], "{runtime}");
        for format in ["full", "concise", "json", "github", "sarif"] {
            let outcome = project.run(&["check", "workflow.yaml", "--format", format]);
            assert!(!(outcome.stdout + &outcome.stderr).contains(SECRET), "{runtime} as {format}");
        }
        assert_eq!(rules(&workflow(&runtime.replacen('@', "dummy", 1), "")), NOTHING);
    }
}

#[test]
fn compile_refuses_a_credential_even_in_a_comment_unless_it_is_allowed() {
    let project = Project::new(&format!("{}# was {}\n", workflow("", ""), token()));
    let compile = ["compile", "workflow.yaml", "-o", "plan.json"];
    project.run(&compile).exits(1).says("error[literal-secret]");
    assert!(!project.path("plan.json").exists());

    project.run(&[&compile[..], &["--allow", "literal-secret"]].concat()).exits(0);
    assert_eq!(crate::findings(&project, &["plan.json"]), NOTHING);
}
