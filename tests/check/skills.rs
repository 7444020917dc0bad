use crate::support::Project;
use crate::{NOTHING, rules_in, workflow};

const STYLE: &str = "---\r\nname: style\r\ndescription: How we write.\r\n---\r\nBe brief.\r\n";

fn project(runtime: &str) -> Project {
    Project::new(&workflow(runtime, "")).file("skills/style/SKILL.md", STYLE)
}

#[test]
fn a_path_names_one_skill_or_a_folder_of_them() {
    assert_eq!(rules_in(&project("skills: [./skills/style]")), NOTHING);
    assert_eq!(rules_in(&project("skills: [./skills, skills/style, ~/elsewhere]")), NOTHING);
    for (runtime, message) in [
        ("skills: [./missing]", "there is no skill folder `missing`"),
        ("skills: [./skills/style/SKILL.md]", "is a file"),
        ("skills: [./notes]", "has no `SKILL.md`"),
        ("skills: [./broken]", "has no `description`"),
        ("skills: [./skills, ./more]", "has the same name"),
    ] {
        let project =
            (project(runtime).file("notes/todo.md", "").file("more/style/SKILL.md", STYLE))
                .file("broken/SKILL.md", "---\nname: broken\n---\n");
        project
            .run(&["check", "workflow.yaml"])
            .exits(1)
            .says("error[invalid-skill]")
            .says(message);
    }
}

#[test]
fn injected_text_is_measured_with_its_references() {
    let sized = |provider: &str, bytes: usize| {
        let limits = "skill_injection: {warn_bytes: 1000, max_bytes: 2000}";
        let project = project(&format!("provider: {provider}, skills: [./skills], {limits}"));
        rules_in(&project.file("skills/style/references/words.md", "w".repeat(bytes)))
    };
    assert_eq!(sized("claude", 10), NOTHING);
    assert_eq!(sized("claude", 1000), ["warning large-skills"]);
    assert_eq!(sized("claude", 2000), ["error oversized-skills"]);
    assert_eq!(sized("copilot", 2000), NOTHING);
}

#[test]
fn claude_agent_sdk_takes_skills_only_from_plugins() {
    let project = project("provider: claude-agent-sdk, skills: [./skills]");
    assert_eq!(rules_in(&project), ["error unsupported-skills"]);
    project.write(".claude-plugin/plugin.json", r#"{"name": "house"}"#);
    assert_eq!(rules_in(&project), NOTHING);
    project.write("skills/style/SKILL.md", STYLE.replace("name: style", "name: tone"));
    assert_eq!(rules_in(&project), ["error unsupported-skills"]);
}

#[test]
fn discovery_warns_of_what_it_leaves_out() {
    let project = project("skill_discovery: {sources: [project], exclude: [old]}");
    assert_eq!(rules_in(&project), ["warning skipped-skill"]);
    project.write(".github/skills/style/SKILL.md", STYLE);
    project.write(".github/skills/old/SKILL.md", "broken, but excluded");
    assert_eq!(rules_in(&project), NOTHING);
    project.write(".claude/skills/style/SKILL.md", STYLE);
    assert_eq!(rules_in(&project), ["warning skipped-skill"]);
}
