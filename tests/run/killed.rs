//! `kill -9` at many moments: no finished work happens twice, and the result is the same.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::Project;
use crate::support::model::{Model, Reply};
use crate::{RESUME, RUN, checkpoints, project, wait_until, with_model, workflow};

/// Scripts and model calls each write their name to `effects`, so it holds this many lines after a clean run.
const EFFECTS: usize = 3 + 2 + 6 * 3 + 1;

fn effect(name: &str) -> String {
    format!("type: script, command: sh, args: [-c, 'echo {name} >> effects; echo {name}']")
}

fn pipeline(width: usize) -> Project {
    let child = format!(
        "agents:
  - {{name: a, {}, routes: [{{to: b}}]}}
  - {{name: b, prompt: '{{{{ workflow.input.row }}}}.2', routes: [{{to: c}}]}}
  - {{name: c, {}}}
output: {{all: '{{{{ a.output.stdout }}}}{{{{ b.output.result }}}}{{{{ c.output.stdout }}}}'}}",
        effect("{{ workflow.input.row }}.1"),
        effect("{{ workflow.input.row }}.3"),
    );
    let root = format!(
        "agents:
  - {{name: a, {}, routes: [{{to: a, when: 'context_iteration < 3'}}, {{to: both}}]}}
  - {{name: left, prompt: left.1}}
  - {{name: right, prompt: right.1}}
  - {{name: last, {}}}
parallel: [{{name: both, agents: [left, right], routes: [{{to: each}}]}}]
for_each:
  - {{name: each, type: for_each, source: workflow.input.rows, as: row, max_concurrent: {width}, routes: [{{to: last}}],
     agent: {{name: one, type: workflow, workflow: child.yaml, input_mapping: {{row: '{{{{ row }}}}'}}}}}}
output: {{all: '{{{{ [both, each, last, context] | tojson }}}}'}}",
        effect("loop.{{ context.iteration }}"),
        effect("last.1"),
    );
    let settings = "runtime: {provider: claude}
limits: {max_iterations: 12}
input: {rows: {type: array, default: [p, q, r, s, t, u]}}";
    project(settings, &root)
        .file("child.yaml", workflow("input: {row: {type: string}}", &child))
        .file("effects", "")
}

fn model_of(project: &Project) -> Model {
    let effects = project.path("effects");
    Model::answering(move |request| {
        let mut file = fs::File::options().append(true).open(&effects).unwrap();
        file.write_all(format!("{}\n", request.prompt()).as_bytes()).unwrap();
        Reply::text(request.prompt())
    })
}

/// Kills the run once after each of these numbers of effects, and then lets it finish.
fn survive(width: usize, moments: &[usize]) -> (Value, Vec<String>) {
    let project = pipeline(width);
    let model = model_of(&project);
    let effects = || project.read("effects").lines().map(str::to_owned).collect::<Vec<_>>();
    let mut args = RUN;
    for &moment in moments {
        let mut call = with_model(project.call(args), &model);
        let mut run = call.command.stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| effects().len() >= moment || run.try_wait().unwrap().is_some());
        // Spread the kills over the save that follows an effect.
        std::thread::sleep(Duration::from_micros(fastrand::u64(..3000)));
        run.kill().unwrap();
        let output = run.wait_with_output().unwrap();
        if checkpoints(&project).is_empty() {
            return (serde_json::from_slice(&output.stdout).expect("it had ended"), effects());
        }
        args = RESUME;
    }
    (with_model(project.call(args), &model).run().exits(0).json(), effects())
}

/// The stage of an effect, and its lane. Lanes of one stage may run side by side.
fn place(effect: &str) -> (u8, &str) {
    match effect.split_once('.').unwrap().0 {
        lane @ "loop" => (0, lane),
        lane @ ("left" | "right") => (1, lane),
        lane @ "last" => (3, lane),
        lane => (2, lane),
    }
}

/// Work has finished once anything that follows it has started, and must never be seen again.
fn assert_no_finished_work_repeats(effects: &[String], width: usize, kills: usize) {
    for (index, effect) in effects.iter().enumerate() {
        let (stage, lane) = place(effect);
        let follows = |other: &&String| {
            let (other_stage, other_lane) = place(other);
            let is_in_line = other_lane == lane || (width == 1 && stage == 2);
            other_stage > stage || (other_stage == stage && is_in_line && *other > effect)
        };
        assert_eq!(
            effects[..index].iter().find(follows),
            None,
            "{effect} came again in {effects:?}"
        );
    }
    let mut counts = BTreeMap::new();
    effects.iter().for_each(|effect| *counts.entry(effect).or_insert(0) += 1);
    assert_eq!(counts.len(), EFFECTS, "{effects:?}");
    assert!(
        effects.len() <= EFFECTS + kills * width.max(2),
        "more than the work in hand was repeated: {effects:?}"
    );
}

#[test]
fn one_kill_after_any_effect() {
    let (expected, effects) = survive(1, &[]);
    assert_no_finished_work_repeats(&effects, 1, 0);
    for width in [1, 3] {
        for moment in 1..=EFFECTS {
            let (result, effects) = survive(width, &[moment]);
            assert_eq!(result, expected, "killed after effect {moment}");
            assert_no_finished_work_repeats(&effects, width, 1);
        }
    }
}

#[test]
fn many_kills_of_one_run() {
    let moments: Vec<usize> = (1..EFFECTS * 2).step_by(3).collect();
    for width in [1, 3] {
        let (result, effects) = survive(width, &moments);
        assert_eq!(result, survive(width, &[]).0);
        assert_no_finished_work_repeats(&effects, width, moments.len());
    }
}
