//! Which variables the history may hold.
//!
//! Every worker must route alike, so one of them records the values that templates read.
//! A secret is never recorded: each worker binds its own.

use std::collections::BTreeSet;

use serde_json::Value;

use super::message::Placement;
use super::payload::Binder;
use crate::ir::{Program, StepKind};
use crate::template::{Reference, Variables};

pub fn settle(program: &Program, binder: &Binder) -> Placement {
    let mut placement = Placement::default();
    for name in read_by_interpreter(program) {
        match binder.variables.get(&name) {
            Some(value) if binder.mask.secrets().mask(value).is_some() => {
                placement.secret.push(name);
            }
            Some(value) => _ = placement.public.insert(name, value.clone()),
            None => {}
        }
    }
    placement
}

/// The variables for the interpreter, on a worker that has `own`.
pub fn bind(placement: &Placement, own: &Variables) -> Result<Variables, String> {
    let secrets = placement.secret.iter().map(|name| match own.get(name) {
        Some(value) => Ok((name.clone(), value.clone())),
        None => Err(format!("the variable `{name}` is not set")),
    });
    placement.public.clone().into_iter().map(Ok).chain(secrets).collect()
}

/// Those of providers, servers and a script's `env` are bound where the step runs, so they are left out.
fn read_by_interpreter(program: &Program) -> BTreeSet<String> {
    let mut workflows = program.workflows.clone();
    for step in workflows.iter_mut().flat_map(|workflow| &mut workflow.steps) {
        if let StepKind::Script(script) = &mut step.kind {
            script.env.clear();
        }
    }
    let (mut in_texts, mut declared) = (BTreeSet::new(), BTreeSet::new());
    add_names_in(&serde_json::json!((workflows, &program.runtime.default_model)), &mut in_texts);
    program.variables.iter().for_each(|used| add_names(&used.reference.0, &mut declared));
    &in_texts & &declared
}

fn add_names_in(value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => add_names(text, names),
        Value::Array(items) => items.iter().for_each(|item| add_names_in(item, names)),
        Value::Object(fields) => fields.values().for_each(|item| add_names_in(item, names)),
        _ => {}
    }
}

fn add_names(text: &str, names: &mut BTreeSet<String>) {
    for Reference { name, default, .. } in Reference::all(text) {
        names.insert(name.to_owned());
        add_names(default.unwrap_or_default(), names);
    }
}
