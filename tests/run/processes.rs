//! No child outlives a timeout, a failure or a signal.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use crate::support::{Outcome, Project};
use crate::{RESUME, RUN, checkpoints, project, wait_until};

/// Starts a grandchild that ignores the signals that can be caught, and notes its id.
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
        Outcome::from(run.wait_with_output().unwrap()).exits(code).says("conductor resume ");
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

/// A project whose first step runs this text with `sh`.
fn running(text: &str, more: &str, rest: &str) -> Project {
    project("", &(script("exec sh ./script.sh", more) + rest)).file("script.sh", text)
}

/// Prints, which must not raise SIGPIPE, and takes a moment.
const CLEAN_UP: &str =
    "clean() { echo cleaning; echo cleaning >&2; sleep 0.2; echo $1 > cleaned; exit 1; }
trap 'clean INT' INT; trap 'clean TERM' TERM
sleep 600 & echo $! > id; mv id pid; wait";

#[test]
fn a_signal_lets_a_script_clean_up() {
    for (name, code, forwarded) in
        [("INT", 130, "INT"), ("TERM", 143, "TERM"), ("HUP", 129, "TERM")]
    {
        let project = running(CLEAN_UP, "", "");
        let run = start(&project);
        assert!(signal(name, &run.id().to_string()));
        Outcome::from(run.wait_with_output().unwrap()).exits(code);
        assert_eq!(project.read("cleaned").trim(), forwarded);
        assert!(!is_alive(&project));
    }
}

#[test]
fn a_timeout_lets_a_script_clean_up() {
    let project = running(CLEAN_UP, "timeout: 2", "");
    project.run(RUN).exits(1).says("timed-out");
    assert_eq!(project.read("cleaned"), "TERM\n");
}

#[test]
fn a_failure_lets_a_service_clean_up() {
    let text = format!("({CLEAN_UP}) &\nuntil test -e pid; do sleep 0.01; done");
    let project =
        running(&text, "routes: [to: b]", "  - {name: b, type: script, command: ./missing}");
    project.run(RUN).exits(1);
    assert_eq!(project.read("cleaned"), "TERM\n");
}

#[test]
fn a_second_interrupt_kills_at_once() {
    let text = "trap 'touch heard; sleep 4; touch cleaned' INT; echo $$ > id; mv id pid; sleep 600";
    let project = running(text, "", "");
    let run = start(&project);
    assert!(signal("INT", &run.id().to_string()));
    wait_until(|| project.path("heard").exists());
    // Two that come at the same moment count as one.
    std::thread::sleep(Duration::from_millis(200));
    assert!(signal("INT", &run.id().to_string()));

    Outcome::from(run.wait_with_output().unwrap()).exits(130);
    assert!(!is_alive(&project) && !project.path("cleaned").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_in_a_group_of_its_own_is_ended_too() {
    let project = running("timeout 600 sh -c 'echo $$ > id; mv id pid; sleep 600'; true", "", "");
    let run = start(&project);
    assert!(signal("TERM", &run.id().to_string()));
    Outcome::from(run.wait_with_output().unwrap()).exits(143);
    assert!(!is_alive(&project));
}

const STDOUT: &str =
    "output: {said: '{{ a.output.stdout }}', size: '{{ a.output.stdout | length }}'}";

#[test]
fn a_service_can_write_to_its_streams_after_the_step_and_the_run_have_ended() {
    let text = "(until test -e ended; do sleep 0.01; done
        head -c 1000000 /dev/zero && head -c 1000000 /dev/zero >&2 && touch wrote) &
        printf started";
    let project = running(text, "", STDOUT);
    assert_eq!(project.run(RUN).exits(0).json()["said"], "started");
    project.write("ended", "");
    wait_until(|| project.path("wrote").exists());
}

#[test]
fn no_output_is_lost_to_a_service_that_holds_the_streams() {
    let text = "(while test -e script.sh; do sleep 0.1; done) & yes | head -c 3000000";
    let large_input = "stdin: '{{ \"x\" * 200000 }}'";
    assert_eq!(running(text, large_input, STDOUT).run(RUN).exits(0).json()["size"], 3_000_000);
}

#[test]
fn a_wide_group_waits_for_descriptors() {
    let project = project(
        "",
        "agents: [{name: a, type: set, values: {xs: '{{ range(150) | list }}'}, routes: [to: each]}]
for_each:
  - {name: each, type: for_each, source: a.output.xs, as: x, max_concurrent: 100,
     agent: {name: one, type: workflow, workflow: child.yaml}}
output: {count: '{{ each.outputs | length }}', limit: '{{ each.outputs[0].said }}'}",
    );
    project
        .write("child.yaml", crate::workflow("", &(script("sleep 0.2; ulimit -n", "") + STDOUT)));
    for hard in [128, 256] {
        let mut call = project.call(RUN);
        let limit = libc::rlimit { rlim_cur: 128, rlim_max: hard };
        // SAFETY: the closure makes one system call.
        unsafe {
            call.command.pre_exec(move || {
                libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
                Ok(())
            });
        }
        assert_eq!(call.run().exits(0).json(), serde_json::json!({"count": 150, "limit": 128}));
    }
}

/// Runs until `pid` exists, and is then killed.
fn kill_run(project: &Project) {
    let mut run = start(project);
    run.kill().unwrap();
    run.wait().unwrap();
}

#[test]
fn a_resume_first_ends_what_a_killed_run_left_working() {
    let text = format!("test -e pid && exec cat cleaned\n({CLEAN_UP}) >/dev/null 2>&1; true");
    let project = running(&text, "", STDOUT);
    kill_run(&project);
    assert!(is_alive(&project));

    let resumed = project.run(RESUME).exits(0).says("left working");

    assert_eq!(resumed.json()["said"], "TERM\n");
    assert!(!is_alive(&project));
}

#[test]
fn a_resume_spares_a_service_and_says_when_it_is_gone() {
    let next = "  - {name: b, type: script, command: sh, args: [-c, 'test -e pid || { mv id pid; exec sleep 600; }']}";
    for survives in [true, false] {
        let project = running("sleep 600 & echo $! > id", "routes: [to: b]", next);
        kill_run(&project);
        let stop_service = || assert!(signal("KILL", project.read("pid").trim()));
        if !survives {
            stop_service();
            wait_until(|| !is_alive(&project));
        }

        let resumed = project.run(RESUME).exits(0);

        assert_eq!(
            resumed.stderr.contains("`a` left running in the background is gone"),
            !survives
        );
        assert_eq!(is_alive(&project), survives);
        if survives {
            stop_service();
        }
    }
}

#[test]
fn a_script_is_waited_for_although_the_run_began_with_sigchld_ignored() {
    use std::os::unix::process::CommandExt;

    let steps = "agents: [{name: a, type: script, command: sh, args: [-c, 'exit 7']}]
output: {code: '{{ a.output.exit_code }}'}";
    let project = project("", steps);
    let mut run = project.call(RUN);
    let ignore = || {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { run.command.pre_exec(ignore) };
    assert_eq!(run.run().exits(0).json()["code"], 7);
}
