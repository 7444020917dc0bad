use crate::support::Project;
use crate::{NOTHING, STDIO, findings, listed, token, workflow};

fn flawed() -> String {
    workflow("temperature: 0.5", "")
}

fn with_prompt_file(name: &str) -> String {
    workflow("", "").replace("Hello.", &format!("!file {name} "))
}

#[test]
fn a_folder_gives_its_workflows_and_nothing_else() {
    let project = Project::empty()
        .file(".conductor/hidden.yml", flawed())
        .file("my flows/b.yaml", flawed())
        .file("my flows/b.test.yaml", flawed())
        .file("build/ignored.yaml", flawed())
        .file(".gitignore", "build/\n")
        .file(".gitlab-ci.yml", "workflow:\n  rules: []\n")
        .file("chart.yaml", "{{ not: [yaml")
        .file("package.json", r#"{"name": "agents", "scripts": {"workflow": "x"}}"#);
    assert_eq!(
        findings(&project, &[".", "my flows/b.yaml"]),
        [
            ".conductor/hidden.yml:4 warning ignored-setting",
            "my flows/b.yaml:4 warning ignored-setting"
        ]
    );
    project.run(&["validate"]).exits(0).says("2 warnings in 2 workflows");
    project.run(&["check", "--strict"]).exits(1);
}

#[test]
fn a_workflow_that_does_not_parse_is_still_found() {
    let project = Project::new("workflow:\n  name: [\n  entry_point: ask\n");
    project.run(&["check", "."]).exits(1).says("invalid-yaml");
}

#[test]
fn a_shared_file_is_reported_once() {
    let project = Project::empty()
        .file("a.yaml", with_prompt_file("ask.md"))
        .file("deep/b.yaml", with_prompt_file("../ask.md"))
        .file("ask.md", format!("Use {}.\n", token()));
    assert_eq!(findings(&project, &["."]), ["ask.md:1 warning literal-secret"]);
}

#[test]
fn a_sub_workflow_may_use_its_callers_servers() {
    let parent =
        workflow(STDIO, "type: workflow, workflow: child.yaml").replace("prompt: Hello., ", "");
    let project = Project::new(&parent).file("child.yaml", workflow("", "tools: [wiki__read]"));
    assert_eq!(findings(&project, &["."]), NOTHING);
    assert_eq!(findings(&project, &["child.yaml"]), ["child.yaml:6 error unmatched-tool-list"]);
}

#[test]
fn standard_input_is_checked_like_a_file() {
    let project = Project::empty().file("flows/ask.md", "Hello.\n");
    let check = |args: &[&str], text: String| {
        listed(
            &project.call(&[&["check", "--format", "json", "-"], args].concat()).stdin(text).run(),
        )
    };
    assert_eq!(check(&[], flawed()), ["<stdin>:4 warning ignored-setting"]);
    assert_eq!(check(&["--stdin-filename", "flows/new.yaml"], with_prompt_file("ask.md")), NOTHING);
}

#[test]
fn shaping_variables_come_from_the_flag_and_never_from_the_environment() {
    let project = Project::new(&workflow(&format!("provider: '${{WHO:-claude}}', {STDIO}"), ""));
    project.call(&["check", "workflow.yaml"]).env("WHO", "hermes").run().exits(0);
    project
        .run(&["check", "workflow.yaml", "--define", "WHO=hermes"])
        .exits(1)
        .says("unsupported-mcp");
    project.run(&["check", "workflow.yaml", "--define", "WHO"]).exits(2);
}

#[test]
fn encoding_and_line_ends_change_no_finding() {
    let text = flawed().replace("sample", "пример");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
    };
    let saved: [Vec<u8>; 6] = [
        text.replace('\n', "\r").into(),
        text.clone().into(),
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let reports =
        saved.map(|bytes| Project::empty().file("w.yaml", bytes).run(&["check", "."]).stdout);
    assert!(
        reports[0].contains("ignored-setting")
            && reports.iter().all(|report| *report == reports[0])
    );
}

#[test]
fn bad_input_gets_one_message() {
    let project = Project::empty()
        .file("empty.yaml", "")
        .file("binary.yaml", [0x89, 0xff, 0, 1])
        .file("list.yaml", "- a\n- b\n");
    std::fs::File::create(project.path("huge.yaml")).unwrap().set_len(1 << 30).unwrap();
    for name in ["empty.yaml", "binary.yaml", "list.yaml", "huge.yaml", "missing.yaml"] {
        assert_eq!(findings(&project, &[name]).len(), 1, "{name}");
        project.run(&["check", name]).exits(1).says(name);
    }
}

#[test]
fn findings_are_capped_without_losing_an_error() {
    let comments = "# conductor: allow[nothing]\n".repeat(1500);
    let found = crate::rules(&(comments + &workflow("provider: claude, temperature: 1.5", "")));
    assert_eq!(found.len(), 1001);
    assert_eq!(found[999..], ["error unsupported-setting", "warning too-many-findings"]);
}

#[cfg(unix)]
#[test]
fn devices_and_pipes_are_not_read() {
    let project =
        Project::new(&with_prompt_file("/dev/zero")).file("piped.yaml", with_prompt_file("pipe"));
    assert!(
        std::process::Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success()
    );
    for name in ["workflow.yaml", "piped.yaml", "pipe"] {
        project.run(&["check", name]).exits(1).says("not a regular file");
    }
}

#[cfg(unix)]
#[test]
fn symlinked_folders_are_followed_without_looping() {
    let project = Project::empty().file("real/a.yaml", flawed()).file("flows/README.md", "");
    std::os::unix::fs::symlink("../real", project.path("flows/linked")).unwrap();
    std::os::unix::fs::symlink(".", project.path("flows/circle")).unwrap();
    assert_eq!(findings(&project, &["flows"]), ["flows/linked/a.yaml:4 warning ignored-setting"]);
    assert_eq!(findings(&project, &["."]).len(), 1);
}
