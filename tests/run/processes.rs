//! No child outlives a timeout, a failure or a signal.

use std::process::{Child, Command};

use crate::support::{Outcome, Project};
use crate::{RESUME, RUN, checkpoints, project, wait_until};

/// Starts a grandchild that ignores polite signals, and notes its id.
const SPAWN: &str = "trap '' INT TERM; sleep 600 >/dev/null 2>&1 & echo $! > id; mv id pid";

fn script(text: &str, more: &str) -> String {
    format!("agents:\n  - {{name: a, type: script, command: sh, args: [-c, \"{text}\"], {more}}}\n")
}

fn signal(name: &str, pid: &str) -> bool {
    let command = format!("kill -{name} {pid} 2>/dev/null");
    Command::new("sh").args(["-c", &command]).status().unwrap().success()
}

/// A process that nobody has reaped yet is dead all the same.
fn is_alive(project: &Project) -> bool {
    let pid = project.read("pid").trim().to_owned();
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    signal("0", &pid) && !status.is_ok_and(|status| status.contains(") Z "))
}

fn start(project: &Project) -> Child {
    let run = project.call(RUN).command.spawn().unwrap();
    wait_until(|| project.path("pid").exists());
    run
}

#[test]
fn a_signal_ends_the_children_and_leaves_a_checkpoint() {
    for (name, code) in [("INT", 130), ("TERM", 143)] {
        let settings = "runtime: {checkpoint: {every_agent: false}}";
        let project =
            project(settings, &script(&format!("test -e pid && exit; {SPAWN}; wait"), ""));
        let run = start(&project);
        assert!(checkpoints(&project).is_empty());
        project.run(RESUME).exits(1).says("no checkpoint");
        assert!(signal(name, &run.id().to_string()));
        Outcome::from(run.wait_with_output().unwrap())
            .exits(code)
            .says("conductor resume workflow.yaml");
        wait_until(|| !is_alive(&project));
        project.run(RESUME).exits(0);
    }
}

#[test]
fn a_timeout_ends_the_children() {
    for (settings, more) in [("", "timeout: 3"), ("limits: {timeout_seconds: 3}", "")] {
        let project = project(settings, &script(&format!("{SPAWN}; wait"), more));
        project.run(RUN).exits(1).says("timed-out");
        wait_until(|| !project.path("pid").exists() || !is_alive(&project));
    }
}

#[test]
fn what_a_script_leaves_running_outlives_only_a_success() {
    let steps = script(SPAWN, "routes: [{to: $end, when: workflow_input.succeed}]");
    let project = project("input: {succeed: {type: boolean}}", &steps);
    project.run(&[RUN, &["-i", "succeed=false"]].concat()).exits(1);
    wait_until(|| !is_alive(&project));
    project.run(&[RUN, &["-i", "succeed=true"]].concat()).exits(0);
    assert!(is_alive(&project) && signal("KILL", project.read("pid").trim()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_dies_with_a_run_that_is_killed_and_only_then_can_it_be_resumed() {
    let project =
        project("", &script("test -e pid && exit; echo $$ > id; mv id pid; exec sleep 600", ""));
    let mut run = start(&project);
    project.run(RESUME).exits(1).says("still going");
    project.run(&["checkpoints"]).exits(0).says("running, at a");
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until(|| !is_alive(&project));
    project.run(RESUME).exits(0);
}

#[test]
fn a_script_reads_the_runs_own_input_and_knows_its_id() {
    let steps = script("cat; printf $CONDUCTOR_SELF_RUN_ID; kill -9 $$", "");
    let project =
        project("", &(steps + "output: {said: '{{ a.output.stdout }}{{ a.output.exit_code }}'}"));
    let run = project.call(RUN).env("CONDUCTOR_RUN_ID", "r1").stdin("piped ").run();
    assert_eq!(run.exits(0).json()["said"], "piped r1-9");
}
