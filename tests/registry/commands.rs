//! `conductor registry`

use std::fs;

use crate::shelf::Shelf;
use crate::support::Project;
use crate::{INDEX, greeter};

fn list(project: &Project) -> String {
    fs::read_to_string(project.conductor_home().join("registries.toml")).unwrap()
}

#[test]
fn the_list_is_kept_in_the_shared_format() {
    let project = Project::empty();
    let run = |args: &str| {
        project
            .call(&Vec::from_iter(["registry"].into_iter().chain(args.split(' '))))
            .env("PATH", "")
            .run()
    };
    run("list").exits(0).says("no registries");
    run("add team acme/flows").exits(0).says("as the default");
    run("add my.own ./shelf").exits(0);
    run("add ops git@example.com:ops/flows.git --default").exits(0);
    run("add sub a/b -t path").exits(0);
    let folder = |name| project.path(name).display().to_string();
    let stored: toml::Table = list(&project).parse().unwrap();
    let expected = serde_json::json!({"default": "ops", "registries": {
        "team": {"type": "github", "source": "acme/flows"},
        "my.own": {"type": "path", "source": folder("shelf")},
        "ops": {"type": "github", "source": "git@example.com:ops/flows.git"},
        "sub": {"type": "path", "source": folder("a/b")},
    }});
    assert_eq!(serde_json::to_value(stored).unwrap(), expected);
    run("list").exits(0).says("ops     github  git@example.com:ops/flows.git  (default)");

    run("set-default team").exits(0);
    run("remove team").exits(0).says("no default");
    assert!(!list(&project).contains("default"));

    let before = list(&project);
    run("add ops x/y").exits(1).says("already");
    run("add _meta x/y").exits(1).says("cannot name");
    run("add a/b x/y").exits(1).says("cannot name");
    run("add pinned x/y#v1").exits(1).says("in each reference");
    run("add odd ftp://example.com/x").exits(1).says("not the source");
    run("add odd -- --upload-pack=x").exits(1).says("not the source");
    for command in ["remove", "set-default", "show", "list", "update"] {
        run(&format!("{command} opss")).exits(1).says("did you mean `ops`?");
    }
    assert_eq!(list(&project), before);
}

#[test]
fn a_damaged_list_is_not_overwritten() {
    let project = Project::empty();
    fs::create_dir(project.conductor_home()).unwrap();
    fs::write(project.conductor_home().join("registries.toml"), "\n[registries.a\n").unwrap();
    project.run(&["registry", "add", "b", "x/y"]).exits(1).says("on line 2");
    assert_eq!(list(&project), "\n[registries.a\n");
}

#[test]
fn credentials_are_stored_and_never_shown() {
    let project = Project::empty();
    let added = project.run(&["registry", "add", "a", "https://me:hunter2@example.com/flows"]);
    let listed = project.run(&["registry", "list"]).says("https://example.com/flows");
    assert!(!format!("{added:?}{listed:?}").contains("hunter2"));
    assert!(list(&project).contains("hunter2"));
}

#[test]
fn a_folder_is_shown_with_its_workflows() {
    let project = Project::empty().file("shelf/index.yaml", INDEX);
    project.write("shelf/flows/greet.yaml", greeter("hello"));
    project.run(&["registry", "add", "mine", "shelf"]).exits(0);
    assert_eq!(project.run(&["registry", "list", "mine"]).exits(0).stdout, "greet  Says hello.\n");
    project.run(&["registry", "show", "mine"]).exits(0).says("Type:     path").says("Says hello.");
    project.run(&["registry", "update"]).exits(0).says("mine: 1 workflow");
    fs::remove_file(project.path("shelf/index.yaml")).unwrap();
    project.run(&["registry", "update"]).exits(1).says("has no `index.yaml` or `index.json`");
}

#[test]
#[ignore = "needs git"]
fn a_repository_is_shown_with_its_five_highest_tags() {
    let (project, shelf) = Shelf::with_caller("greet");
    for tag in ["v1.2.0", "v1.10.0", "v1.9.0", "v2.0.0-rc1", "v2.0.0", "v0.1.0"] {
        shelf.git(&["tag", tag]);
    }
    assert_eq!(
        project.run(&["registry", "list", "team"]).exits(0).stdout,
        "greet  Says hello.\n\nTags: v2.0.0, v2.0.0-rc1, v1.10.0, v1.9.0, v1.2.0\n"
    );
    let commit = shelf.greet("hi");
    project.run(&["registry", "update"]).exits(0).says(&commit[..12]);
    shelf.go_offline();
    project.run(&["registry", "update", "team"]).exits(1).says("cannot fetch");
    project.run(&["registry", "show", "team"]).exits(0).says("cannot reach").says("Says hello.");
}
