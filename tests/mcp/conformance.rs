//! Every client scenario of the protocol's official conformance suite.
#![cfg(target_os = "linux")]

use std::env;
use std::process::Command;

use crate::reference_servers::installed;
use crate::support::server::browser;
use crate::support::{Outcome, Project};

fn suite(args: &[&str]) -> Outcome {
    let project = Project::empty().file("client.mjs", include_str!("conformance_client.mjs"));
    let mut suite = Command::new(installed("node"));
    suite.arg(installed("conformance")).args(args).current_dir(project.dir()).env_clear();
    let path = env::var_os("PATH").unwrap();
    let path =
        [installed("node").parent().unwrap().into()].into_iter().chain(env::split_paths(&path));
    suite.env("PATH", env::join_paths(path).unwrap()).env("BROWSER", browser());
    suite.env("CONDUCTOR", env!("CARGO_BIN_EXE_conductor"));
    suite.env("CONDUCTOR_HOME", project.conductor_home());
    suite.output().unwrap().into()
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn every_client_scenario_passes() {
    let listed = suite(&["list", "--client"]).exits(0).stdout;
    let names = listed.lines().filter_map(|line| line.strip_prefix("  - ")?.split(' ').next());
    let names: Vec<&str> = names.collect();
    assert_eq!(names.len(), 26);
    for name in names {
        // This one times a reconnection to within 200 ms, which a busy machine can miss.
        let tries = if name == "sse-retry" { 5 } else { 1 };
        let run = || suite(&["client", "--command", "node client.mjs", "--scenario", name]);
        let passed = (1..tries).map(|_| run()).find(|outcome| outcome.code == 0);
        passed.unwrap_or_else(run).exits(0).says("OVERALL: PASSED");
    }
}
