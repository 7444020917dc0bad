//! The kinds of step, and keys that stand on the wrong kind.

use schemars::{Schema, SchemaGenerator};

use super::{KeyFinding, Mapping, keys_of, offer};
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules, wording};
use crate::source::{Sources, Span};
use crate::syntax::grammar as g;
use crate::yaml::{Entry, Kind, Node};

/// The name of the enum whose variant is given by `type`.
pub const STEP: &str = "Step";
/// The variant, and the struct, for a step whose `type` cannot be read.
pub const UNKNOWN_TYPE: &str = "unknown";
pub const UNKNOWN_STRUCT: &str = "UnknownStep";

pub struct StepKind {
    /// Its `type`.
    pub name: &'static str,
    /// The name of its struct.
    pub mapping: &'static str,
    pub noun: &'static str,
    pub keys: fn() -> &'static [&'static str],
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// Keys that only this kind would be given.
    telltales: &'static [&'static str],
    /// Keys of other kinds that the reference accepts here, and ignores.
    pub ignored: &'static [&'static str],
}

macro_rules! kind {
    ($name:literal, $type:ident, $noun:literal, $telltales:expr, $ignored:expr) => {
        StepKind {
            name: $name,
            mapping: stringify!($type),
            noun: $noun,
            keys: keys_of::<g::$type>,
            schema: SchemaGenerator::subschema_for::<g::$type>,
            telltales: &$telltales,
            ignored: &$ignored,
        }
    };
}

/// The default kind is first.
#[rustfmt::skip]
pub static KINDS: [StepKind; 9] = [
    kind!("agent", ModelStep, "a model step", [], ["command", "args", "env", "timeout", "workflow", "options"]),
    kind!("script", ScriptStep, "a script step", ["command"], ["workflow"]),
    kind!("set", SetStep, "a set step", ["value", "values"], []),
    kind!("wait", WaitStep, "a wait step", ["duration"], []),
    kind!("human_gate", GateStep, "a human gate", ["options"], [
        "system_prompt", "provider", "model", "tools", "output", "max_session_seconds",
        "max_agent_iterations", "retry", "command", "args", "env", "timeout", "workflow",
    ]),
    kind!("questions", QuestionsStep, "a questions step", ["questions"], [
        "system_prompt", "max_session_seconds", "max_agent_iterations", "retry", "command", "args",
        "env", "timeout", "workflow",
    ]),
    kind!("workflow", WorkflowStep, "a workflow step", ["workflow"], ["output", "args", "env", "timeout"]),
    kind!("mcp", McpStep, "an mcp step", ["server"], []),
    kind!("terminate", TerminateStep, "a terminate step", ["status"], []),
];

/// On a kind that has no use for them, these are not there if they are empty.
#[rustfmt::skip]
const MAY_BE_EMPTY: [&str; 10] = [
    "prompt", "system_prompt", "model", "command", "args", "env", "working_dir", "workflow",
    "options", "routes",
];

pub fn step_types() -> [&'static str; 9] {
    KINDS.each_ref().map(|kind| kind.name)
}

pub fn kind_of(mapping: &str) -> Option<&'static StepKind> {
    KINDS.iter().find(|kind| kind.mapping == mapping)
}

/// A step's `type`, even if that key is misspelt.
pub fn type_entry<'n>(step: &'n Node<'n>) -> Option<&'n Entry<'n>> {
    step.entries().iter().find(|entry| match entry.key.text() {
        Some("type") => !entry.value.is_null(),
        Some(key) => {
            entry.value.text().is_some_and(|value| step_types().contains(&value))
                && (key == "kind" || wording::closest(key, ["type"]).is_some())
        }
        None => false,
    })
}

/// The kind as which to read a step that has no `type`, and the error if it needs one.
pub fn implied_type(step: &Node, sources: &Sources) -> (&'static str, Option<Diagnostic>) {
    let model = &KINDS[0];
    let Some((kind, telltale)) = apparent_kind(step) else { return (model.name, None) };
    let key = telltale.text().unwrap_or_default();
    if model.ignored.contains(&key) {
        return (model.name, None);
    }
    let message = format!("a step with `{key}` needs `type: {}`", kind.name);
    let diagnostic = Diagnostic::new(rules::MISSING_KEY, telltale.inner_span(), message);
    (kind.name, Some(add_type(diagnostic, kind, telltale, sources)))
}

/// The kind that a step without `type` looks like, and the key that shows it.
fn apparent_kind<'n>(step: &'n Node<'n>) -> Option<(&'static StepKind, &'n Node<'n>)> {
    step.entries().iter().find_map(|entry| {
        let key = entry.key.text()?;
        let kind = KINDS.iter().find(|kind| kind.telltales.contains(&key))?;
        let fits = step.get("prompt").is_none() || (kind.keys)().contains(&"prompt");
        (fits && !is_empty(&entry.value)).then_some((kind, &entry.key))
    })
}

fn add_type(diagnostic: Diagnostic, kind: &StepKind, key: &Node, sources: &Sources) -> Diagnostic {
    let diagnostic = diagnostic.help(format!("add `type: {}`", kind.name));
    let file = &sources[key.span.file];
    let line = file.line_of(key.span.start);
    let indent = &file.text[file.line_starts()[line] as usize..key.span.start as usize];
    if !indent.trim().is_empty() || sources.slice(key.span).starts_with('"') {
        return diagnostic.remedy(Remedy::set(key.span, &["type"], kind.name));
    }
    let line_end = if file.text.contains("\r\n") { "\r\n" } else { "\n" };
    let before = Span { end: key.span.start, ..key.span };
    diagnostic.fix(Fix::suggested(before, format!("type: {}{line_end}{indent}", kind.name)))
}

pub fn is_of_another_kind(mapping: &Mapping, key: &str) -> bool {
    kind_of(mapping.name).is_some() && owners(key).next().is_some()
}

fn owners(key: &str) -> impl Iterator<Item = &'static StepKind> {
    KINDS.iter().filter(move |kind| (kind.keys)().contains(&key))
}

pub fn diagnose(step: &Mapping, entry: &Entry) -> Option<KeyFinding> {
    let (kind, key, span) = (kind_of(step.name)?, entry.key.text()?, entry.key.inner_span());
    if entry.value.is_null() || MAY_BE_EMPTY.contains(&key) && is_empty(&entry.value) {
        return None;
    }
    let is_ignored = kind.ignored.contains(&key);
    if kind.name == KINDS[0].name
        && type_entry(step.node).is_none()
        && let Some((apparent, telltale)) = apparent_kind(step.node)
        && is_ignored
        && (apparent.keys)().contains(&key)
    {
        let message = format!("`{key}` is ignored, because a step without `type` calls a model");
        let diagnostic = Diagnostic::new(rules::IGNORED_KEY, span, message);
        let diagnostic = add_type(diagnostic, apparent, telltale, step.sources);
        return (telltale.span == entry.key.span)
            .then_some(KeyFinding { diagnostic, read_as: None });
    }

    let noun = kind.noun;
    let diagnostic = match key {
        _ if !is_ignored => {
            Diagnostic::new(rules::MISPLACED_KEY, span, format!("{noun} has no key `{key}`"))
        }
        "timeout" => {
            let message = format!("{noun} ignores `timeout`, so this limit would not apply");
            Diagnostic::new(rules::LOST_RESTRICTION, span, message)
        }
        _ => Diagnostic::new(rules::IGNORED_KEY, span, format!("{noun} ignores `{key}`")),
    };
    let meant = step.synonym(key);
    let diagnostic = match (meant, kind.name, key) {
        (Some(meant), ..) => offer(diagnostic, key, meant, step.keys),
        (_, "human_gate", "output") => {
            diagnostic.help("a gate's output is always `selected` and `additional_input`")
        }
        (_, "workflow", "output") => {
            diagnostic.help("its output is what the `output` of the called workflow gives")
        }
        _ => {
            let owners = wording::or_list(owners(key).map(|kind| kind.name));
            diagnostic.help(format!("`{key}` is for steps of type {owners}"))
        }
    };
    Some(KeyFinding { diagnostic, read_as: meant.filter(|_| !is_ignored) })
}

fn is_empty(node: &Node) -> bool {
    match &node.kind {
        Kind::Scalar(scalar) => scalar.text.is_empty() || node.is_null(),
        Kind::List(items) => items.is_empty(),
        Kind::Map(entries) => entries.is_empty(),
        Kind::Tagged(..) | Kind::Invalid => false,
    }
}
