//! Holds a scripted `output` to the type that its step declares.

use serde_json::Value;

use super::Resolver;
use crate::diagnostic::wording::closest;
use crate::ir::{
    self, Callee, Fields, Mismatch, Part, Step, StepKind, ToolCall, Type, Workflow, shape,
};
use crate::source::Span;
use crate::syntax::{Data, Either, Entry, Map, Structure};
use crate::testing::format::{StepResult, entries, object};
use crate::testing::invalid;

impl Resolver<'_, '_> {
    pub(super) fn check_output(&mut self, step: &Step, given: &StepResult) {
        let (Some(key), Some(written)) = (given.output.key(), given.output.get()) else { return };
        let output = Written { step, key, map: written };
        match &step.kind {
            StepKind::Model(model) => {
                let Some(fields) = &model.output else { return };
                let names: Vec<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
                let meant = self.check_names(&output, &names);
                self.check_fields(&output, fields, object(written).into(), &meant);
            }
            StepKind::Script(script) => {
                let Some(fields) = &script.output else { return };
                let (stdout, stderr, exit_code) = Default::default();
                let mut merged = Value::from(shape::ScriptOutput { stdout, stderr, exit_code });
                object(written).into_iter().for_each(|(name, value)| merged[name] = value);
                self.check_fields(&output, fields, merged, &[]);
            }
            StepKind::Call(call) => {
                if let Callee::Local(id) = *call.callee {
                    self.check_names(&output, &result_names(&self.report.plan.program[id]));
                }
            }
            StepKind::Tool(call) => self.check_against_lock(&output, call),
            _ => {}
        }
    }

    /// Reports fields that are not declared, and gives the names that they were meant to have.
    fn check_names<'n>(&mut self, output: &Written, declared: &[&'n str]) -> Vec<&'n str> {
        let mut meant = Vec::new();
        for (name, entry, _) in entries(Some(output.map)).filter(|it| !declared.contains(&it.0)) {
            let message = format!("`{}` has no output field `{name}`", *output.step.name);
            let choices = declared.iter().copied();
            meant.extend(closest(name, choices.clone()));
            self.report.add(invalid(entry.key, message).suggest(name, choices, "it declares"));
        }
        meant
    }

    fn check_fields(&mut self, output: &Written, fields: &Fields, value: Value, misspelt: &[&str]) {
        for mismatch in ir::mismatches(fields, &value) {
            if matches!(&mismatch.path[..], [Part::Key(name)] if misspelt.contains(&name.as_str()))
            {
                continue;
            }
            let message = format!("`{}` cannot give this: {mismatch}", *output.step.name);
            let declared = self.report.in_workflow(declaration(fields, &mismatch));
            self.report
                .add(invalid(output.place(&mismatch), message).related(declared, "declared here"));
        }
    }

    fn check_against_lock(&mut self, output: &Written, call: &ToolCall) {
        let Some(schema) = crate::testing::sample::tool_schema(&self.report.plan.program, call)
        else {
            return;
        };
        let declared = Type::of_json_schema(schema);
        if !declared.admits(&object(output.map).into()) {
            let message = format!("the tool `{}` cannot give this", *call.tool);
            let note = format!("the lock file says that it gives `{declared}`");
            self.report.add(invalid(output.key, message).note(note));
        }
    }
}

/// A result's `output`.
struct Written<'w> {
    step: &'w Step,
    key: Span,
    map: &'w Map<Data>,
}

impl Written<'_> {
    /// The faulty value, or else the key of the mapping that lacks it.
    fn place(&self, mismatch: &Mismatch) -> Span {
        let mut reached: Option<&Entry<Data>> = None;
        for part in &mismatch.path {
            let inside = reached.map(|entry| entry.value.as_ref());
            let next = match (inside, part) {
                (None, Part::Key(key)) => field(self.map, key),
                (Some(Some(Either::Usual(Structure::Map(map)))), Part::Key(key)) => field(map, key),
                (Some(Some(Either::Usual(Structure::List(items)))), Part::Index(at)) => {
                    items.get(*at)
                }
                _ => None,
            };
            if next.is_none() {
                return reached.map_or(self.key, |entry| entry.key);
            }
            reached = next;
        }
        reached.map_or(self.key, |entry| if entry.span.is_empty() { entry.key } else { entry.span })
    }
}

fn field<'m>(map: &'m Map<Data>, key: &str) -> Option<&'m Entry<Data>> {
    entries(Some(map)).find(|(name, ..)| *name == key).map(|(_, entry, _)| entry)
}

/// The name of the innermost field that a mismatch is about.
fn declaration(fields: &Fields, mismatch: &Mismatch) -> Span {
    let (mut span, mut current) = (Span::default(), None::<&ir::Field>);
    for part in &mismatch.path {
        current = match part {
            Part::Index(_) => current.and_then(|field| field.items.as_deref()),
            Part::Key(key) => {
                let among = current.map_or(fields, |field| &field.properties);
                let found = among.iter().find(|(name, _)| name.value == *key);
                span = found.map_or(span, |(name, _)| name.span);
                found.map(|(_, field)| field)
            }
        };
    }
    span
}

/// Every field that a workflow's result can have.
pub fn result_names(workflow: &Workflow) -> Vec<&str> {
    let mut names = indexmap::IndexSet::new();
    names.extend(workflow.output.iter().map(|entry| entry.name.as_str()));
    for step in &workflow.steps {
        let own = match &step.kind {
            StepKind::Terminate(terminate) => terminate.output.as_ref(),
            _ => None,
        };
        let added = step.route_outputs().chain(own.into_iter().flatten());
        names.extend(added.map(|entry| entry.name.as_str()));
    }
    names.into_iter().collect()
}
