//! Paths into data, of which some keys may be unknown.

use std::borrow::Cow;

use crate::ir::{Field, Fields, Step, StepKind, ValueKind};

/// Past this a path is cut short, which stands for all that lies under it.
pub const LONGEST_PATH: usize = 8;

pub type Path<'p> = Vec<Key<'p>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key<'p> {
    Named(Cow<'p, str>),
    /// Any item, member or key.
    Any,
    /// Only the keys of a mapping.
    Keys,
}

/// The first key, if it is a name, and the others.
pub fn split<'a, 'p>(path: &'a [Key<'p>]) -> (Option<&'a str>, &'a [Key<'p>]) {
    match path {
        [Key::Named(name), rest @ ..] => (Some(name), rest),
        [_, rest @ ..] => (None, rest),
        [] => (None, &[]),
    }
}

/// Whether `path` reads the member `name`.
pub fn takes(path: &[Key], name: &str) -> bool {
    path.first() != Some(&Key::Keys) && split(path).0.is_none_or(|key| key == name)
}

pub fn joined<'p>(first: &[Key<'p>], second: &[Key<'p>]) -> Path<'p> {
    first.iter().chain(second).take(LONGEST_PATH).cloned().collect()
}

pub fn named(name: &str) -> Key<'_> {
    Key::Named(name.into())
}

/// Whether the part of its output at `path` is declared to hold no text that it could choose freely.
pub fn is_declared_choice(step: &Step, path: &[Key]) -> bool {
    let fields = match &step.kind {
        StepKind::Model(model) => &model.output,
        StepKind::Script(script) => &script.output,
        StepKind::Tool(call) => &call.output,
        StepKind::Set(set) => &set.output,
        _ => return false,
    };
    !step.gaps.output && fields.as_ref().is_some_and(|it| is_choice_at(it, path))
}

fn is_choice_at(fields: &Fields, path: &[Key]) -> bool {
    fn is_choice(field: &Field, path: &[Key]) -> bool {
        match field.kind {
            _ if !field.choices.is_empty() => true,
            ValueKind::Number | ValueKind::Boolean => true,
            ValueKind::String => false,
            ValueKind::Array => {
                field.items.as_ref().is_some_and(|item| is_choice(item, split(path).1))
            }
            ValueKind::Object => is_choice_at(&field.properties, path),
        }
    }
    // An object may hold more than its declared fields.
    let (Some(key), rest) = split(path) else { return false };
    fields.iter().any(|(name, field)| **name == key && is_choice(field, rest))
}
