//! What the IR's types allow but lowering never makes. An edited plan may hold any of it.

use serde::Deserialize;
use serde_json::Value;

use super::Plan;
use crate::ir::{Step, StepId, StepKind, Target, Workflow};
use crate::source::Span;

/// Far above any number of seconds or dollars, and far below what overflows a clock.
const LARGEST_AMOUNT: f64 = 1e15;

/// `json` is what `plan` was read from. The error is the end of a sentence.
pub fn verify(plan: &Plan, json: &Value) -> Result<(), String> {
    ensure(!plan.program.workflows.is_empty(), "it holds no workflow")?;
    let schema = schemars::schema_for!(Plan).to_value();
    Walk { plan, definitions: &schema["$defs"], steps: 0 }.visit(json, &schema)?;
    for workflow in &plan.program.workflows {
        ensure(workflow[*workflow.entry].inline_in.is_none(), "its entry point is inside a group")?;
        for (id, step) in workflow.steps() {
            structure(workflow, id, step)?;
        }
    }
    Ok(())
}

fn structure(workflow: &Workflow, id: StepId, step: &Step) -> Result<(), String> {
    let ensure = |holds: bool, problem: &str| match holds {
        true => Ok(()),
        false => Err(damaged(&format!("in `{}`, {problem}", *step.name))),
    };
    let fits_a_group = |step: &Step| {
        matches!(step.kind, StepKind::Model(_) | StepKind::Set(_) | StepKind::Tool(_))
    };
    match &step.kind {
        StepKind::Gate(gate) => ensure(!gate.options.is_empty(), "there are no options")?,
        StepKind::Parallel(group) => {
            let mut members = group.members.iter().map(|member| &workflow[**member]);
            let fit = members.all(|member| fits_a_group(member) && member.inline_in.is_none());
            ensure(fit && !group.members.is_empty(), "the members cannot run in a group")?;
        }
        StepKind::ForEach(group) => {
            let body = &workflow[group.body];
            let fits = fits_a_group(body) || matches!(body.kind, StepKind::Call(_));
            ensure(fits && body.inline_in == Some(id), "the step cannot run in this group")?;
        }
        _ => {}
    }
    if let Some(group) = step.inline_in {
        let holds_it =
            matches!(&workflow[group].kind, StepKind::ForEach(group) if group.body == id);
        ensure(holds_it, "the group that it names does not hold it")?;
    }
    let is_inline = |to| matches!(to, Target::Step(to) if workflow[to].inline_in.is_some());
    ensure(!step.exits().any(|(_, to)| is_inline(*to)), "a route leads into a group")
}

/// Follows the schema to every field, id and span, so that a new one cannot be forgotten.
#[derive(Clone, Copy)]
struct Walk<'a> {
    plan: &'a Plan,
    definitions: &'a Value,
    /// How many steps the enclosing workflow has.
    steps: usize,
}

impl Walk<'_> {
    fn visit(mut self, value: &Value, schema: &Value) -> Result<(), String> {
        if value.is_null() || !schema.is_object() {
            return Ok(());
        }
        if let Some((_, name)) = schema["$ref"].as_str().and_then(|path| path.rsplit_once('/')) {
            if name == "Workflow" {
                self.steps = value["steps"].as_array().map_or(0, Vec::len);
            }
            self.named(name, value)?;
            return self.visit(value, &self.definitions[name]);
        }
        for variant in schema["anyOf"].as_array().into_iter().flatten() {
            self.visit(value, variant)?;
        }
        // Each variant of an enum has a key of its own.
        let is_taken = |variant: &&Value| {
            variant["required"][0].as_str().is_some_and(|tag| value.get(tag).is_some())
        };
        if let Some(variant) = schema["oneOf"].as_array().into_iter().flatten().find(is_taken) {
            self.visit(value, variant)?;
        }
        match value {
            Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
                match schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]) {
                    Value::Null | Value::Bool(false) if schema.get("properties").is_some() => {
                        Err(format!(
                            "it has the unknown field `{key}`; a later conductor may have made it"
                        ))
                    }
                    field_schema => self.visit(field, field_schema),
                }
            }),
            // serde would take the list for a struct's fields in order.
            Value::Array(_) if schema.get("properties").is_some() => {
                Err(damaged("it has a list in place of an object"))
            }
            Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                self.visit(item, schema["prefixItems"].get(index).unwrap_or(&schema["items"]))
            }),
            Value::Number(number) if schema["format"] == "double" => {
                let fits =
                    number.as_f64().is_some_and(|amount| (0.0..=LARGEST_AMOUNT).contains(&amount));
                ensure(fits, "an amount is out of range")
            }
            _ => Ok(()),
        }
    }

    fn named(&self, name: &str, value: &Value) -> Result<(), String> {
        let Plan { program, sources, .. } = self.plan;
        let index = |length: usize, noun: &str| match value.as_u64() {
            Some(index) if index < length as u64 => Ok(()),
            _ => Err(damaged(&format!("it refers to {noun} {value}, which it does not hold"))),
        };
        match name {
            "StepId" => index(self.steps, "step"),
            "WorkflowId" => index(program.workflows.len(), "workflow"),
            "ServerId" => index(program.runtime.servers.len(), "server"),
            "PluginId" => index(program.runtime.plugins.len(), "plugin"),
            "FileId" => index(sources.iter().count(), "file"),
            "Span" => {
                let text = Span::deserialize(value)
                    .ok()
                    .and_then(|span| sources.get(span.file)?.text.get(span.range()));
                ensure(text.is_some(), "a place lies outside its source text")
            }
            "Template" => {
                let text = value["text"].as_str().unwrap_or_default();
                let mut end = 0;
                for fixed in value["fixed"].as_array().into_iter().flatten() {
                    let at = |key: &str| fixed[key].as_u64().unwrap_or_default() as usize;
                    let fits = at("start") >= end && text.get(at("start")..at("end")).is_some();
                    ensure(fits, "a variable lies outside its template")?;
                    end = at("end");
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn ensure(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(damaged(problem)) }
}

fn damaged(problem: &str) -> String {
    format!("it is damaged: {problem}")
}
