//! Holds every cell of the capability table against what `check` says and what a run does.

use std::thread;

use serde_json::{Value, json};

use crate::rig::{CLAUDE_CODE, Rig, merge};
use crate::support::Outcome;
use crate::support::model::Model;
use crate::support::server::Listening;
use capability::{Provider, Support};
use rows::Row;
use scenes::Scene;

// The table is private to the library, so its source is compiled in here.
#[allow(dead_code)]
#[path = "../../../src/ir/capability.rs"]
pub mod capability;
mod rows;
mod scenes;

/// A finished run, in which the rows look for their effects.
struct Seen {
    provider: Provider,
    rig: Rig,
    outcome: Outcome,
}

#[test]
#[ignore = "needs the vendors' programs"]
fn every_cell_of_the_capability_table_holds() {
    let remote = &Listening::start(&["--tools", "echo"]);
    let faults = thread::scope(|scope| {
        let columns = Provider::ALL.map(|provider| scope.spawn(move || column(provider, remote)));
        columns.map(|column| column.join().unwrap()).concat()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn column(provider: Provider, remote: &Listening) -> Vec<String> {
    let rows = rows::of(provider, remote);
    let mut faults: Vec<_> = rows.iter().filter_map(|row| check(provider, row)).collect();
    if provider == Provider::Aca {
        prepare(provider, Model::script([]), json!({})).run().exits(1).says("aca");
        return faults;
    }
    for scene in Scene::ALL {
        let in_scene = |row: &&Row| row.scene == Some(scene) && row.support != Support::Refused;
        faults.extend(run(provider, scene, rows.iter().filter(in_scene).collect()));
    }
    faults
}

/// A refused setting is an error, an ignored one is a warning, and an honoured one passes.
fn check(provider: Provider, row: &Row) -> Option<String> {
    let rig = prepare(provider, Model::script([]), row.setting.clone());
    let plain = rig.offline(&["check", "workflow.yaml"]).run();
    let strict = rig.offline(&["check", "workflow.yaml", "--strict"]).run();
    let found = match (plain.code, strict.code) {
        (0, 0) => Support::Honoured,
        // What is not run yet always has a warning.
        (0, _) if row.support == Support::Honoured && !row.runs(provider) => Support::Honoured,
        (0, _) => Support::Ignored,
        _ => Support::Refused,
    };
    let (name, support, said) = (row.name, row.support, plain.stdout + &plain.stderr);
    (found != support).then(|| format!("{provider}, {name}: {support:?}, but check says\n{said}"))
}

/// Runs the settings of several rows at once. Just those that are honoured must take effect.
fn run(provider: Provider, scene: Scene, rows: Vec<&Row>) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut settings = json!({});
    rows.iter().for_each(|row| merge(&mut settings, row.setting.clone()));
    let rig = prepare(provider, scene.model(provider), settings);
    let seen = Seen { provider, outcome: rig.run(), rig };
    let fault = |row: &&Row| {
        // It is listed as ignored because older versions of the program drop it.
        let passed_on = provider.name() == CLAUDE_CODE && row.name == "server_timeout";
        let (name, support, said) = (row.name, row.support, &seen.outcome.stderr);
        ((row.took_effect)(&seen) != (support == Support::Honoured || passed_on))
            .then(|| format!("{provider}, {name}: {support:?}, but not in this run\n{said}"))
    };
    rows.iter().filter_map(fault).collect()
}

fn prepare(provider: Provider, model: Model, settings: Value) -> Rig {
    let rig = Rig::new(provider.name(), model, settings);
    rig.project.write("inside/empty", "");
    rig.project.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    for (name, body) in [("poetry", "Rhyme in couplets."), ("prose", "Never rhyme.")] {
        let skill = format!("---\nname: {name}\ndescription: All about {name}.\n---\n{body}\n");
        rig.project.write(&format!("kit/skills/{name}/SKILL.md"), skill);
    }
    rig.project.write("ballads/.claude-plugin/plugin.json", r#"{"name": "ballads"}"#);
    let skill = "---\nname: ballads\ndescription: All about ballads.\n---\nSing.\n";
    rig.project.write("ballads/skills/ballads/SKILL.md", skill);
    rig
}
