//! Which slots hold the text of a source that a policy lists.

use super::keys::{Key, is_declared_choice};
use super::reach::members;
use super::text_graph::Slot;
use crate::check::facts::Facts;
use crate::ir::policy::{OfferedTool, Pattern, Place, TextSource};
use crate::ir::scope::ERROR;
use crate::ir::{ForEach, Step, StepKind, Type, ValueKind};

/// Whether the slot is the source, a part of it or a whole around it.
pub fn holds(facts: &[Facts], slot: &Slot, source: &TextSource) -> bool {
    let program = facts[0].program;
    match (slot, source) {
        (Slot::Given(keys), TextSource::Input(path)) => overlaps(keys, path),
        (&Slot::Tool(server, name), TextSource::Tool(pattern)) => {
            OfferedTool { server, name, spec: None }.may_match(pattern)
        }
        (Slot::Result(place, keys), TextSource::Output { step, field })
            if step.matches(&program[*place].name) =>
        {
            // An error may quote any part of an output.
            let is_shared = is_named(keys, |key| key.starts_with(ERROR))
                || shares_text(&program[*place], keys.get(1..).unwrap_or_default(), field);
            is_shared && may_have_field(facts, *place, field)
        }
        _ => false,
    }
}

/// Whether the step's output can have such a part. `*.output.stdout` means no model's answer.
pub fn may_have_field(facts: &[Facts], place: Place, field: &[Pattern]) -> bool {
    let (program, Some(first)) = (facts[0].program, field.first()) else { return true };
    let mut members = members(&program[place]).map(|member| place.with(member));
    match &program[place].kind {
        StepKind::Parallel(_) => members.any(|member| first.matches(&program[member].name)),
        StepKind::ForEach(group) => {
            may_name_item(group, field) || members.any(|body| may_have_field(facts, body, field))
        }
        _ => may_hold(&facts[place.workflow.0 as usize].output_type(place.step), field),
    }
}

fn may_hold(ty: &Type, path: &[Pattern]) -> bool {
    let Some((first, rest)) = path.split_first() else { return true };
    let Some(object) = ty.as_object() else {
        return !matches!(
            ty.kind(),
            Some(ValueKind::String | ValueKind::Number | ValueKind::Boolean)
        );
    };
    object.rest.is_some()
        || object.members.iter().any(|(name, it)| first.matches(name) && may_hold(&it.ty, rest))
}

/// A source names a field of every item, or else one item by its index or key.
fn may_name_item(group: &ForEach, field: &[Pattern]) -> bool {
    let is_index = |it: &Pattern| it.0.chars().all(|c| c.is_ascii_digit() || "*?".contains(c));
    group.key_by.is_some() || field.first().is_some_and(is_index)
}

/// Whether two parts of a step's output do. Some outputs have the same text under several names.
fn shares_text(step: &Step, read: &[Key], listed: &[Pattern]) -> bool {
    let is_listed = |names: &[&str]| listed.first().is_some_and(|it| names.contains(&&*it.0));
    // The other fields are parsed from `whole`, except those that are `apart`.
    let is_parsed = |whole: &str, apart: &[&str]| {
        let reads_field =
            !is_named(read, |key| apart.contains(&key)) && !is_declared_choice(step, read);
        is_named(read, |key| key == whole) && !is_listed(apart)
            || reads_field && listed.first().is_some_and(|it| it.matches(whole))
    };
    match &step.kind {
        StepKind::Model(model) if model.output.is_none() => {
            let names =
                ["result", model.provider.name.capabilities().reply_alias.unwrap_or("result")];
            overlaps(read, listed)
                || is_listed(&names) && is_named(read, |key| names.contains(&key))
        }
        StepKind::Script(_) => {
            overlaps(read, listed) || is_parsed("stdout", &["stderr", "exit_code"])
        }
        StepKind::Tool(_) => {
            let read_inside = usize::from(is_named(read, |key| key == "structured"));
            let listed_inside = usize::from(is_listed(&["structured"]));
            let is_apart =
                is_named(read, |key| key == "is_error") || is_declared_choice(step, read);
            overlaps(read, listed)
                || !is_apart && overlaps(&read[read_inside..], &listed[listed_inside..])
                || is_parsed("content", &["is_error"])
        }
        StepKind::ForEach(group) => {
            overlaps(read.get(1..).unwrap_or_default(), listed)
                || may_name_item(group, listed) && overlaps(read, listed)
        }
        _ => overlaps(read, listed),
    }
}

fn overlaps(keys: &[Key], patterns: &[Pattern]) -> bool {
    let mut pairs = keys.iter().zip(patterns);
    pairs.all(|(key, pattern)| !matches!(key, Key::Named(name) if !pattern.matches(name)))
}

fn is_named(path: &[Key], test: impl FnOnce(&str) -> bool) -> bool {
    matches!(path.first(), Some(Key::Named(name)) if test(name))
}
