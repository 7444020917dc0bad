use crate::support::Project;
use crate::{NOTHING, findings, workflow};

const VERSION_1: &str = include_str!("../../fixtures/config/v1.toml");

fn project() -> Project {
    let flawed = workflow("temperature: 0.5", "tools: [view, web_search]");
    let names = ["flows/a.yaml", "flows/b.draft.yaml", "vendor/c.yaml"];
    names
        .iter()
        .fold(Project::empty(), |project, name| project.file(name, &flawed))
        .file("conductor.toml", VERSION_1)
}

#[test]
fn levels_and_excludes_apply_from_any_folder_below() {
    let project = project();
    assert_eq!(findings(&project, &["."]), ["flows/a.yaml:4 error ignored-setting"]);
    let inside =
        project.call(&["check", "--format", "json"]).dir(project.path("flows")).run().exits(1);
    assert_eq!(crate::listed(&inside), ["a.yaml:4 error ignored-setting"]);
    assert_eq!(findings(&project, &[".", "--allow", "ignored-setting"]), NOTHING);
}

#[test]
fn what_is_named_is_checked_even_if_excluded() {
    for named in ["vendor", "vendor/c.yaml"] {
        assert_eq!(findings(&project(), &[named]), ["vendor/c.yaml:4 error ignored-setting"]);
    }
}

#[test]
fn only_the_nearest_file_counts() {
    let project = project().file("flows/conductor.toml", "rules.ignored-setting = 'off'");
    assert_eq!(findings(&project, &["flows/a.yaml"]), ["flows/a.yaml:6 warning ignored-tool-list"]);
}

#[test]
fn an_invalid_config_is_reported_once() {
    for (settings, message) in [
        ("\nexcludes = []", "unknown key `excludes`"),
        ("[rules]\nstale-lock = 'warn'", "unknown level `warn`"),
        ("[rules]\nstale-lok = 'off'", "did you mean `stale-lock`?"),
        ("\nversion = 2", "reads version 1"),
        ("\n[rules", "conductor.toml:2:"),
    ] {
        let project = Project::new(&workflow("", ""))
            .file("other.yaml", workflow("", ""))
            .file("conductor.toml", settings);
        assert_eq!(
            findings(&project, &["."]),
            ["conductor.toml:2 error invalid-config"],
            "{settings}"
        );
        project.run(&["check", "."]).exits(1).says(message);
    }
}
