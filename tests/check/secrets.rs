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

/// A workflow with the credential in a setting and in a comment, next to a line with a warning.
fn with_secret(comment: &str) -> String {
    format!(
        "workflow: {{name: sample, entry_point: a}}\nagents:\n\
         \x20 - {{name: a, type: script, command: run, env: {{API_TOKEN: {SECRET}}}, routes: [{{to: $end}}, {{to: a, when: 'True'}}]}} {comment}\n\
         # was {SECRET}\n"
    )
}

#[test]
fn a_credential_stays_hidden_when_its_finding_is_not_shown() {
    let off = "[rules]\nliteral-secret = \"off\"\n";
    for (project, flags) in [
        (Project::new(&with_secret("")), &["--allow", "literal-secret"][..]),
        (Project::new(&with_secret("# conductor: allow[literal-secret] revoked")), &[]),
        (Project::new(&with_secret("")).file("conductor.toml", off), &[]),
    ] {
        let outcome = project
            .run(&[&["compile", "workflow.yaml"], flags].concat())
            .exits(0)
            .says("API_TOKEN: ****");
        assert!(!outcome.stderr.contains(SECRET), "{}", outcome.stderr);
        assert!(!outcome.json()["sources"].to_string().contains(SECRET));
    }
}

#[test]
fn a_credential_stays_hidden_past_the_limit_on_findings() {
    let steps = (0..1000).map(|n| format!("  - {{name: s{n}, prompt: Hello.}}\n"));
    let text = format!("{}{}# was {}\n", workflow("", ""), String::from_iter(steps), token());
    let outcome = Project::new(&text).run(&["check", "workflow.yaml"]);
    let outcome = outcome.says("too-many-findings").says("# was ****");
    assert!(!(outcome.stdout + &outcome.stderr).contains(&token()));
}

#[test]
fn a_credential_stays_hidden_in_a_file_that_cannot_be_read() {
    for line in [format!("api_key: {SECRET} : ["), format!("note: {} : [", token())] {
        let outcome =
            Project::new(&format!("workflow:\n  {line}\n")).run(&["check", "workflow.yaml"]);
        let outcome = outcome.exits(1).says("****");
        let printed = outcome.stdout + &outcome.stderr;
        assert!(!printed.contains(SECRET) && !printed.contains(&token()), "{printed}");
    }
}

#[test]
fn views_of_a_workflow_hide_its_credentials() {
    let project = Project::new(&format!(
        "workflow: {{name: sample, entry_point: a, input: {{key: {{type: string, default: {0}}}}}}}\n\
         agents:\n  - name: a\n    type: set\n    value: x\n\
         \x20   routes: [{{to: $end, when: \"workflow_input.key == '{0}'\"}}, {{to: $end}}]\n",
        token()
    ));
    for command in [&["show"][..], &["graph"], &["graph", "--format", "dot"], &["run", "--dry-run"]]
    {
        let printed = project.run(&[command, &["workflow.yaml"]].concat()).exits(0).stdout;
        assert!(printed.contains("***") && !printed.contains(&token()[4..]), "{printed}");
    }
}
