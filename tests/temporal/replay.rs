//! Runs that an earlier release began must go on under this one. These tests need no server.
//!
//! If a fixture fails, guard the change with `ctx.patched`. `RECORD_HISTORIES=1` is for adding fixtures.

use crate::cluster::fixtures;
use crate::support::Project;

#[test]
fn every_recorded_history_replays() {
    let paths = Vec::from_iter(std::fs::read_dir(fixtures()).unwrap().map(|it| it.unwrap().path()));
    assert!(paths.len() >= 5);
    for path in paths {
        Project::empty()
            .run(&["worker", "--replay", path.to_str().unwrap()])
            .exits(0)
            .says("1 of 1");
    }
}

#[test]
fn a_history_with_other_commands_does_not() {
    let history = std::fs::read_to_string(fixtures().join("loop-and-gate.json")).unwrap();
    let project = Project::empty()
        .file("other.json", history.replace(r#""activity_id":"2""#, r#""activity_id":"9""#))
        .file("half.json", &history[..history.len() / 2]);
    project.run(&["worker", "--replay", "other.json"]).exits(1).says("Nondeterminism");
    project.run(&["worker", "--replay", "half.json"]).exits(1).says("it is no history");
}
