//! References, in a registry that is a folder.

use crate::support::Project;
use crate::{INDEX, NOTHING, caller, findings, greeter, said};

fn project(reference: &str) -> Project {
    let project = Project::new(&caller(reference)).file("shelf/index.yaml", INDEX);
    project.write("shelf/flows/greet.yaml", greeter("hello"));
    project.run(&["registry", "add", "team", "./shelf"]).exits(0);
    project
}

#[test]
fn a_reference_stands_wherever_a_file_may() {
    for reference in ["greet@team", "greet@", "greet"] {
        let project = project(reference);
        assert_eq!(findings(&project), NOTHING);
        assert_eq!(said(&project), "hello Ada");
        assert_eq!(project.run(&["run", reference, "-i", "name=Bo"]).json()["said"], "hello Bo");
        for command in ["check", "show", "graph", "compile", "doctor", "fetch"] {
            project.run(&[command, reference]).exits(0);
        }
        project.run(&["mcp", "list", reference]).exits(0);
    }
}

#[test]
fn a_file_beside_the_caller_wins_and_a_folder_does_not() {
    assert_eq!(said(&project("greet@team").file("greet@team", greeter("local"))), "local Ada");
    assert_eq!(said(&project("greet").file("greet/notes.md", "")), "hello Ada");
}

#[test]
fn the_callee_is_checked_against_its_caller() {
    let project = project("greet@team");
    project.write("workflow.yaml", caller("greet@team").replace("output.said", "output.sayd"));
    assert_eq!(findings(&project), ["error unknown-field"]);
    project.write("workflow.yaml", caller("greet@team").replace("{name: Ada}", "{}"));
    project.run(&["check", "workflow.yaml"]).says("`name`");
    assert_eq!(findings(&project).len(), 1);
}

#[test]
fn a_reference_that_leads_nowhere_says_why() {
    for (reference, message) in [
        ("gret@team", "did you mean `greet`?"),
        ("greet@team#v1", "is a folder, which has no versions"),
        ("greet@team#", "nothing follows the `#`"),
        ("greet@a@b", "one `@`"),
    ] {
        let project = project(reference);
        assert_eq!(findings(&project), ["error invalid-reference"], "{reference}");
        project.run(&["run", "workflow.yaml"]).exits(1).says(message);
        project.run(&["run", reference]).exits(1).says(message);
    }
}

#[test]
fn an_index_cannot_point_out_of_its_registry() {
    let project = project("greet@team").file("outside.yaml", greeter("outside"));
    for path in [
        "../outside.yaml",
        "flows/../../outside.yaml",
        project.path("outside.yaml").to_str().unwrap(),
    ] {
        project.write("shelf/index.yaml", format!("workflows: {{greet: {{path: '{path}'}}}}"));
        project.run(&["run", "workflow.yaml"]).exits(1).says("no path inside the registry");
    }
}

#[test]
fn the_index_may_be_json_with_other_keys() {
    let project = project("greet@team");
    std::fs::remove_file(project.path("shelf/index.yaml")).unwrap();
    let index = "\u{feff}{\r\n\t\"v\": 2,\r\n\t\"workflows\": {\"greet\": {\"path\": \"flows/greet.yaml\", \"versions\": []}}\r\n}";
    assert_eq!(said(&project.file("shelf/index.json", index)), "hello Ada");
}

#[test]
fn an_unknown_registry_is_a_warning_until_it_is_needed() {
    let project = project("greet@other");
    assert_eq!(findings(&project), ["warning not-fetched"]);
    for command in ["run", "compile", "fetch"] {
        project.run(&[command, "workflow.yaml"]).exits(1).says("conductor registry add other");
    }
    for command in ["run", "compile"] {
        let allowed = project.run(&[command, "workflow.yaml", "--allow", "not-fetched"]);
        assert_eq!(allowed.exits(1).says("is not on this machine").stdout, "");
    }
}

#[test]
fn a_forgotten_extension_is_pointed_out() {
    let project = Project::new(&caller("greet")).file("greet.yaml", greeter("hello"));
    project.run(&["check", "workflow.yaml"]).says("did you mean the file `greet.yaml`?");
    project.run(&["check", "flows"]).exits(1).says("there is no file `flows`");
}
