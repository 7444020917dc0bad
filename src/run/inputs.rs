//! A workflow's inputs: read as their declared types, checked and filled in.

use serde_json::Value;

use crate::data::{Data, Map, ReadError};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{ValueKind, Workflow};
use crate::template::convert::{self, OutputType};
use crate::template::{Text, Variables, python};

/// The value of `-i NAME=TEXT`. Text that is not of the declared type stays text, for [`check`] to refuse.
pub fn read(workflow: &Workflow, name: &str, text: &str) -> Result<Data, ReadError> {
    let text = python::trim(text);
    let typed = match workflow.input(name).map(|input| input.kind) {
        None => return convert::undeclared_input(text),
        Some(ValueKind::String) => None,
        Some(ValueKind::Number) => convert::set_data(text, OutputType::Number).ok(),
        Some(ValueKind::Boolean) => convert::set_data(text, OutputType::Boolean).ok(),
        Some(ValueKind::Array | ValueKind::Object) => convert::json(text)?,
    };
    Ok(typed.unwrap_or_else(|| text.into()))
}

/// Every input of the root workflow that is missing or of the wrong type.
pub fn check(workflow: &Workflow, given: &Map) -> Vec<Diagnostic> {
    let problems = workflow.inputs.iter().filter_map(|input| {
        let name = input.name.as_str();
        let (kind, example) = match input.kind {
            ValueKind::String => ("a string", "TEXT"),
            ValueKind::Number => ("a number", "3"),
            ValueKind::Boolean => ("a boolean", "true"),
            ValueKind::Array => ("an array", r#"'["a", "b"]'"#),
            ValueKind::Object => ("an object", r#"'{"key": "value"}'"#),
        };
        let message = match given.get(name) {
            None if input.fallback().is_none() => {
                format!("the required input `{name}` was not given")
            }
            Some(value) if ValueKind::of(&value.to_value()) != Some(input.kind) => {
                format!("the input `{name}` must be {kind}, but it is {}", value.preview(80))
            }
            _ => return None,
        };
        let mut found = Diagnostic::new(rules::INPUT_REFUSED, input.name.span, message);
        found.label =
            input.description.as_ref().and_then(|text| text.lines().next()).map(str::to_owned);
        Some(found.help(format!("pass it as in `-i {name}={example}`")))
    });
    problems.collect()
}

/// Gives absent inputs their defaults.
pub(super) fn fill(inputs: &mut Map, workflow: &Workflow, variables: &Variables) {
    for input in &workflow.inputs {
        if !inputs.contains_key(&*input.name)
            && let Some(mut value) = input.fallback()
        {
            bind(&mut value, variables);
            inputs.insert(input.name.value.clone(), value.into());
        }
    }
}

fn bind(value: &mut Value, variables: &Variables) {
    match value {
        Value::String(text) => *text = Text(std::mem::take(text)).resolve(variables),
        Value::Array(items) => items.iter_mut().for_each(|item| bind(item, variables)),
        Value::Object(map) => map.values_mut().for_each(|item| bind(item, variables)),
        _ => {}
    }
}
