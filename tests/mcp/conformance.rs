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
    Outcome::from(suite.output().unwrap()).exits(0)
}

#[test]
#[ignore = "needs .ci/install-mcp"]
fn every_client_scenario_passes() {
    let listed = suite(&["list", "--client"]).stdout;
    let names = listed.lines().filter_map(|line| line.strip_prefix("  - ")?.split(' ').next());
    let names: Vec<&str> = names.collect();
    assert_eq!(names.len(), 26);
    for name in names {
        suite(&["client", "--command", "node client.mjs", "--scenario", name])
            .says("OVERALL: PASSED");
    }
}
