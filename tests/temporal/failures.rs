//! Steps, workers and servers that fail.

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::Outcome;
use crate::{data_of, fan_out, is_alive, lines, project, script, wait_until};

#[test]
#[ignore = "needs Temporal"]
fn a_killed_worker_and_a_restarted_server_repeat_no_finished_step() {
    // Each item waits for a file, so the test knows which are in progress at each blow.
    // Its input ends only after its worker has noted it as a child.
    let text = "cat; echo @ $WORKER $$ >> began; until [ -e go-$((@ / 6)) ]; do sleep .1; done; \
        echo @ >> ended; echo @";
    let project = fan_out(18, "", "max_concurrent: 6", text);
    let mut cluster = Cluster::start();
    let start = |cluster: &Cluster, name| {
        cluster.worker_with(&project, &["--slots=2"], |call| call.env("WORKER", name))
    };
    let [doomed, _y, _z] = ["x", "y", "z"].map(|name| start(&cluster, name));
    let follower = cluster.run(&project, &["-q"]).command.spawn().unwrap();
    let count = |file| lines(&project, file).len();
    project.write("go-0", "");
    wait_until(|| count("began") == 12);

    cluster.kill_server();
    project.write("go-1", "");
    wait_until(|| count("ended") == 12);
    cluster.start_server();
    wait_until(|| count("began") == 18);

    drop(doomed);
    let began = lines(&project, "began");
    let orphans = Vec::from_iter(began[12..].iter().filter_map(|line| line.split_once(" x ")));
    assert_eq!(orphans.len(), 2);
    let _successor = start(&cluster, "w");
    wait_until(|| orphans.iter().all(|(_, pid)| !is_alive(pid)));
    project.write("go-2", "");

    let run = Outcome::from(follower.wait_with_output().unwrap()).exits(0);
    assert_eq!(run.json()["all"], json!(Vec::from_iter(0..18)));
    assert_eq!((count("began"), count("ended")), (20, 18));
    assert_eq!(data_of(&project, "for_each_item_completed").len(), 18);
}

#[test]
#[ignore = "needs Temporal"]
fn a_step_that_may_not_be_repeated_is_not_given_to_another_worker() {
    let text = "echo $$ >> log; until [ -e ping ]; do sleep .1; done; touch pong; sleep 600";
    let mut step = script("a", text, "$end");
    step["restart"] = json!({"mode": "fail"});
    let (cluster, project) = (Cluster::start(), project("", &format!("agents: [{step}]")));
    let mut worker = cluster.worker(&project);
    let follower = cluster.run(&project, &[]).command.spawn().unwrap();
    wait_until(|| lines(&project, "log").len() == 1);
    let _other = cluster.worker(&project);

    // The first signal lets the step go on, and the second ends it.
    worker.process.signal("TERM");
    worker.wait_for("Stopping once");
    project.write("ping", "");
    wait_until(|| project.path("pong").exists());
    // A signal that closely follows another is taken for its duplicate.
    wait_until(|| {
        worker.process.signal("TERM");
        std::thread::sleep(std::time::Duration::from_millis(200));
        worker.process.has_ended()
    });
    assert!(worker.process.0.wait().unwrap().success() && !is_alive(&lines(&project, "log")[0]));
    Outcome::from(follower.wait_with_output().unwrap()).exits(1).says("it was stopped");
    project.run(&["resume", "r"]).exits(1).says("it may not run again");
    assert_eq!(lines(&project, "log").len(), 1);
}

#[test]
#[ignore = "needs Temporal"]
fn only_the_workflows_own_routes_retry_a_step() {
    let mut step = script("a", "echo ran >> log; exit 7", "$end");
    step["routes"] = json!([{"to": "$end"}, {"on_error": "script.exit", "retry": {"max": 1}}]);
    let (cluster, project) = (Cluster::start(), project("", &format!("agents: [{step}]")));
    let _worker = cluster.worker(&project);
    cluster.run(&project, &[]).run().exits(1).says("`a` exited with 7").says("workflow.yaml:4");
    assert_eq!(lines(&project, "log").len(), 2);
}

#[test]
#[ignore = "needs Temporal"]
fn a_group_that_fails_fast_ends_its_other_items_first() {
    let text = "echo $$ >> pids; [ @ = 2 ] || sleep 600; \
        until [ $(wc -l < pids) = 3 ]; do sleep .1; done; echo broken > $CONDUCTOR_ERROR_OUT";
    let project = fan_out(3, "", "failure_mode: fail_fast", text);
    let cluster = Cluster::start();
    let _worker = cluster.worker(&project);
    cluster.run(&project, &[]).run().exits(1).says("the error file of `a`");
    assert!(!lines(&project, "pids").iter().any(|pid| is_alive(pid)));
    cluster.record("fail-fast", 0);
}
