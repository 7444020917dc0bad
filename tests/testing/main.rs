//! `conductor test`, `conductor init` and the examples.

#[path = "../support/mod.rs"]
pub mod support;

mod cases;
#[cfg(unix)]
mod from_run;
mod init;

use std::fs;
use std::path::{Path, PathBuf};

use support::Project;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn examples() -> Vec<String> {
    let files = fs::read_dir(repository("examples")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".yaml") && !name.ends_with(".test.yaml")).collect()
}

#[test]
fn every_example_is_clean_and_has_a_test_that_takes_all_its_routes() {
    let (project, examples) = (Project::empty(), examples());
    assert!(examples.len() >= 4);
    for command in ["check", "test"] {
        let mut args = vec![command, "--strict"];
        args.extend(examples.iter().map(String::as_str));
        project.call(&args).dir(repository("examples")).run().exits(0);
    }
}

#[test]
fn the_first_example_runs_without_a_key() {
    let project = Project::empty();
    let outcome = project.call(&["run", "examples/hello.yaml"]).dir(repository("")).run().exits(0);
    assert_eq!(outcome.json()["greeting"], "Good day, World!");
}

#[test]
fn version_one_passes_and_leaves_nothing_behind() {
    let project = Project::empty();
    let call = project.call(&["test", "--strict"]).dir(repository("fixtures/test"));
    call.env("AUDIENCE", "nobody").run().exits(0).says("6 cases passed, 0 failed");
    for folder in [project.home(), project.tmp()] {
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    }
}
