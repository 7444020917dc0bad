//! The built-in skill `conductor`.

use crate::support::Project;
use crate::support::model::{Model, Reply};
use crate::{NOTHING, findings};

const TEXT: &str = include_str!("../../src/skills/conductor.md");

fn project(runtime: &str) -> Project {
    Project::new(&format!(
        "workflow: {{name: w, entry_point: ask, runtime: {{{runtime}}}}}\nagents: [{{name: ask, prompt: Go.}}]\n"
    ))
}

#[test]
fn its_workflow_is_clean_and_its_test_takes_every_route() {
    let text = TEXT.replace("\r\n", "\n");
    let blocks = text.split("```").filter_map(|block| block.strip_prefix("yaml\n"));
    let [workflow, test] = Vec::from_iter(blocks)[..] else { panic!("it has other examples") };
    let project = Project::empty().file("note.yaml", workflow).file("note.test.yaml", test);
    project.run(&["check", "note.yaml", "--strict"]).exits(0);
    project.run(&["test", "note.yaml", "--strict"]).exits(0).says("1 case passed");
}

#[test]
fn every_command_and_flag_that_it_names_exists() {
    let commands =
        Vec::from_iter(TEXT.split('`').filter_map(|code| code.strip_prefix("conductor ")));
    assert!(commands.len() > 5);
    for command in commands {
        let words = Vec::from_iter(command.split(' '));
        let help = Project::empty().run(&[words[0], "--help"]).exits(0).stdout;
        assert!(
            words.iter().all(|word| !word.starts_with('-') || help.contains(word)),
            "{command}"
        );
    }
}

#[test]
fn it_goes_into_the_prompt_of_a_provider_without_skills() {
    let model = Model::script([Reply::text("Done.")]);
    let provider = format!("{{name: claude, base_url: '{}', api_key: '${{KEY}}'}}", model.url());
    let project = project(&format!("provider: {provider}, skills: [conductor]"));
    project.write("references/stray.md", "Not part of it.");
    project.call(&["run", "workflow.yaml"]).env("KEY", "dummy").run().exits(0);
    let prompt = model.requests()[0].prompt();
    assert!(
        prompt.contains("# Writing conductor workflows") && !prompt.contains("Not part of it.")
    );
}

#[test]
fn no_other_skill_takes_its_name() {
    let other = "---\nname: conductor\ndescription: Trains.\n---\n";
    assert_eq!(
        findings(&project("provider: claude-agent-sdk, skills: [conductor]"))
            .iter()
            .filter(|it| it.contains("skill"))
            .count(),
        0
    );
    assert_eq!(findings(&project("skills: [conductor, conductor]")), NOTHING);
    let discovering = project("skills: [conductor], skill_discovery: {sources: [project]}");
    assert_eq!(
        findings(&discovering.file(".github/skills/conductor/SKILL.md", other)),
        ["warning skipped-skill"]
    );
    let listing = project("skills: [./conductor, conductor]").file("conductor/SKILL.md", other);
    assert_eq!(findings(&listing), ["error invalid-skill"]);
}
