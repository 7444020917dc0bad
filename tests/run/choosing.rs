//! Which run resumes, where, and by whom; and what `clean` removes.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use crate::support::{Outcome, Project};
use crate::{RESUME, RUN, checkpoints, edit, files, project, wait_until};

/// It ships its `target` into the current folder, but fails until `ready` exists.
fn deploy() -> Project {
    project(
        "input: {target: {type: string}}",
        "agents:
  - {name: a, type: script, command: 'true', routes: [{to: ship}]}
  - {name: ship, type: script, command: sh, output: {},
     args: [-c, 'while test -e hold; do touch held; sleep 0.02; done; test -e ready && echo $0 >> shipped && echo {}', '{{ workflow.input.target }}']}",
    )
}

fn run_as(project: &Project, id: &str, target: &str) -> Outcome {
    project
        .call(&[RUN, &["-i", &format!("target={target}")]].concat())
        .env("CONDUCTOR_RUN_ID", id)
        .run()
}

#[test]
fn runs_with_different_inputs_are_listed_and_resumed_by_id() {
    let project = deploy();
    run_as(&project, "one", "staging").exits(1).says("conductor resume one");
    run_as(&project, "two", "production").exits(1);
    project.write("ready", "");
    project.run(RESUME).exits(1).says("resume one").says("resume two").says("staging");
    project.run(&["resume", "one"]).exits(0);
    assert_eq!(project.read("shipped"), "staging\n");
    project.run(&["resume", "three"]).exits(1).says("no file or run `three`");
}

#[test]
fn a_run_that_a_later_one_has_overtaken_is_resumed_only_by_id() {
    let project = deploy();
    run_as(&project, "one", "staging").exits(1);
    project.write("ready", "");
    run_as(&project, "two", "staging").exits(0);
    project.run(RESUME).exits(1).says("two, has succeeded");
    project.run(&["resume", "one"]).exits(0);
}

#[test]
fn two_runs_never_share_an_id_but_a_refused_run_takes_none() {
    let project = deploy();
    project.call(RUN).env("CONDUCTOR_RUN_ID", "one").run().exits(1).says("was not given");
    run_as(&project, "one", "staging").exits(1).says("conductor resume one");
    run_as(&project, "one", "production").exits(1).says("another run has the id `one`");
    project.write("ready", "");
    project.run(&["resume", "one"]).exits(0);
    assert_eq!(project.read("shipped"), "staging\n");
}

#[test]
fn a_run_goes_on_in_the_folder_where_it_began() {
    let project = deploy().file("other/ready", "");
    run_as(&project, "one", "staging").exits(1);
    project.write("ready", "");
    project.call(&["resume", "one", "-l", "log"]).dir(project.path("other")).run().exits(0);
    assert!(project.path("shipped").exists() && project.path("other/log").exists());
}

#[test]
fn a_run_follows_its_project_to_another_folder_and_leaves_nothing_to_repeat() {
    let project = deploy();
    let source = project.read("workflow.yaml");
    project.write("old/workflow.yaml", &source);
    let run = project.call(&[RUN, &["-i", "target=staging"]].concat()).dir(project.path("old"));
    run.env("CONDUCTOR_RUN_ID", "one").run().exits(1);
    fs::rename(project.path("old"), project.path("new")).unwrap();
    let resume = |folder| project.call(&["resume", "one"]).dir(project.path(folder)).run();

    project.write("other/workflow.yaml", source.replace("shipped", "lost"));
    project.write("other/ready", "");
    resume("other").exits(1).says("differs from the workflow that the run had");
    assert!(!project.path("other/lost").exists());

    resume("new").exits(1).says("is gone, so the run goes on in");
    project.write("new/ready", "");
    resume("other").exits(0);
    assert_eq!(project.read("new/shipped"), "staging\n");
    assert_eq!(files(&project.conductor_home().join("checkpoints"), "").len(), 0);
    resume("new").exits(1).says("has ended as `completed`");
}

#[test]
fn an_id_that_no_run_can_have_is_reported() {
    run_as(&deploy(), "ci/1.2", "staging").says("`CONDUCTOR_RUN_ID` is not used");
}

#[test]
fn a_step_that_is_no_longer_routed_to_does_not_run() {
    let project = deploy();
    run_as(&project, "one", "staging").exits(1);
    project.write("ready", "");
    edit(&project, "workflow.yaml", "{to: ship}", "{to: $end}");
    project.run(RESUME).exits(0);
    assert!(!project.path("shipped").exists());
}

#[test]
fn a_live_run_is_neither_resumed_nor_cleaned() {
    let project = deploy().file("hold", "").file("ready", "");
    let mut call =
        project.call(&[RUN, &["-s", "-i", "target=x"]].concat()).env("CONDUCTOR_RUN_ID", "one");
    let mut run = call.command.spawn().unwrap();
    wait_until(|| project.path("held").exists());
    let oldest = checkpoints(&project).remove(0);
    for args in [
        &["resume", "one"][..],
        RESUME,
        &["resume", "--from", oldest.to_str().unwrap()],
        &["clean", "one"],
    ] {
        project.run(args).exits(1).says("still going");
    }
    assert_eq!(project.run(&["clean", "--older-than", "0s"]).exits(0).stdout, "");
    fs::remove_file(project.path("hold")).unwrap();
    assert!(run.wait().unwrap().success());
    assert_eq!(project.read("shipped"), "x\n");
}

#[test]
fn clean_removes_runs_by_age_or_id() {
    let project = deploy();
    run_as(&project, "one", "staging").exits(1);
    run_as(&project, "my-two", "staging").exits(1);
    assert_eq!(project.run(&["clean"]).exits(0).stdout, "");
    project.run(&["clean", "--older-than", "0s", "--dry-run"]).exits(0).says("Would remove 2 runs");
    project.run(&["clean", "one"]).exits(0).says("one  workflow.yaml  (not finished)");
    project.run(&["resume", "one"]).exits(1).says("no file or run");
    project.run(&["checkpoints"]).exits(0).says("my-two");
    project.run(&["clean", "--older-than", "0s"]).exits(0).says("Removed 1 run");
    let home = project.conductor_home();
    for folder in [home.join("runs"), home.join("checkpoints"), project.tmp().join("conductor")] {
        assert_eq!(files(&folder, ""), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
fn a_folder_of_another_user_is_never_used() {
    let project = deploy().file("ready", "");
    let shared = project.tmp().join("conductor");
    // Only root can give a folder away. To anyone else, `/` is another's.
    if project.dir().metadata().unwrap().uid() == 0 {
        fs::create_dir(&shared).unwrap();
        chown(&shared, Some(54321), None).unwrap();
    } else {
        std::os::unix::fs::symlink("/", &shared).unwrap();
    }
    run_as(&project, "one", "staging").exits(0).says("conductor-2");
    assert!(files(&shared, ".jsonl").is_empty());
    assert_eq!(files(&project.tmp().join("conductor-2"), ".jsonl").len(), 1);
}
