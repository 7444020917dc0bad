//! The arguments of `type: mcp` steps, against the schemas in the lock file.

use serde_json::Value;

use super::WorkflowEval;
use super::rendered::{Form, forms};
use crate::check::explain::article;
use crate::check::facts::Frame;
use crate::check::logic::Term;
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{Object, ToolArgument, ToolCall, Type, ValueKind};
use crate::source::{Span, Spanned};
use crate::template::{convert, python};

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn tool_call(&mut self, call: &'p ToolCall, frame: Frame<'p>) {
        let is_whole = frame.step.is_some_and(|step| !self.facts.workflow[step].gaps.input);
        let wanted = self
            .facts
            .locked_tool(call)
            .filter(|_| is_whole)
            .map(|tool| Type::of_json_schema(&tool.input_schema))
            .unwrap_or_default();
        self.argument_map(&call.arguments, &wanted, (&call.tool, call.tool.span), frame);
    }

    fn argument_map(
        &mut self,
        given: &'p [(Spanned<String>, ToolArgument)],
        wanted: &Type,
        (owner, span): (&str, Span),
        frame: Frame<'p>,
    ) {
        let object = only(wanted, ValueKind::Object).and_then(Type::as_object);
        let is_given = |name: &str| given.iter().any(|(given, _)| **given == name);
        let mut omitted: Vec<&str> =
            object.into_iter().flat_map(Object::names).filter(|name| !is_given(name)).collect();
        let is_required = |name: &str| object.is_some_and(|object| object.members[name].required);
        for (name, argument) in given {
            let ty = object.map_or(Some(&Type::Unknown), |object| {
                object.members.get(&**name).map(|member| &member.ty).or(object.rest.as_ref())
            });
            if ty.is_none() {
                let meant = wording::closest(name, omitted.iter().copied());
                let rule = if meant.is_some_and(is_required) {
                    rules::WRONG_TOOL_ARGUMENT
                } else {
                    rules::UNKNOWN_TOOL_ARGUMENT
                };
                let found = Diagnostic::new(
                    rule,
                    name.span,
                    format!("`{owner}` has no argument `{}`", **name),
                );
                self.state.diagnostics.push(found.suggest(
                    name,
                    omitted.iter().copied(),
                    "it also takes",
                ));
                omitted.retain(|name| Some(*name) != meant);
            }
            self.argument(name, argument, ty.unwrap_or(&Type::Unknown), frame);
        }
        omitted.retain(|name| is_required(name));
        if !omitted.is_empty() {
            let message = format!(
                "`{owner}` needs the argument{} {}",
                if omitted.len() == 1 { "" } else { "s" },
                wording::and_list(omitted)
            );
            self.state.diagnostics.push(
                Diagnostic::new(rules::WRONG_TOOL_ARGUMENT, span, message)
                    .note(format!("the lock file says that it takes `{wanted}`")),
            );
        }
    }

    fn argument(
        &mut self,
        name: &str,
        argument: &'p ToolArgument,
        wanted: &Type,
        frame: Frame<'p>,
    ) {
        let takes = |kind| {
            wanted.is_unknown() || wanted.variants().iter().any(|ty| ty.kind() == Some(kind))
        };
        let (span, wrong) = match argument {
            ToolArgument::Scalar(value) => {
                (value.span, (!fits(value, wanted)).then(|| format!("`{}`", value.value)))
            }
            ToolArgument::List(items) => {
                let each = if let Some(Type::List(each)) = only(wanted, ValueKind::Array) {
                    each
                } else {
                    &Type::Unknown
                };
                items.iter().for_each(|item| self.argument(name, item, each, frame));
                (items.span, (!takes(ValueKind::Array)).then(|| "a list".to_owned()))
            }
            ToolArgument::Map(entries) => {
                self.argument_map(entries, wanted, (name, entries.span), frame);
                (entries.span, (!takes(ValueKind::Object)).then(|| "a mapping".to_owned()))
            }
            ToolArgument::Template(template) => {
                let pieces = self.render(frame, template);
                let logic = &mut self.facts.flow.logic;
                let wrong = match &forms(logic, pieces.as_deref())[..] {
                    [(_, Form::Text(text))] => (!fits(&text.as_str().into(), wanted))
                        .then(|| format!("`{}`", python::repr(&text.as_str().into()))),
                    // Any value prints as text, and text may spell any value.
                    &[(_, Form::One(term, _))] if !takes(ValueKind::String) => {
                        let printed =
                            if let Term::Applied("tojson" | "json", inner) = &logic[term].term {
                                inner[0]
                            } else {
                                term
                            };
                        let ty = &logic[printed].ty;
                        ty.kind()
                            .filter(|&kind| kind != ValueKind::String && !takes(kind))
                            .map(|_| article(ty).to_owned())
                    }
                    _ => None,
                };
                (template.span, wrong)
            }
        };
        if let Some(wrong) = wrong {
            let found = Diagnostic::new(
                rules::WRONG_TOOL_ARGUMENT,
                span,
                format!("`{name}` must be `{wanted}`, but this is {wrong}"),
            );
            self.state.diagnostics.push(found.note("according to the lock file"));
        }
    }
}

/// The one variant of this kind.
fn only(ty: &Type, kind: ValueKind) -> Option<&Type> {
    let mut variants = ty.variants().iter().filter(|variant| variant.kind() == Some(kind));
    variants.next().filter(|_| variants.next().is_none())
}

/// Whether the run can give `value` the wanted type.
fn fits(value: &Value, wanted: &Type) -> bool {
    let converted = match value {
        Value::String(text) => convert::set_value(text, convert::OutputType::Auto).ok(),
        Value::Null => None,
        other => Some(other.to_string().into()),
    };
    wanted.admits(value) || converted.is_some_and(|value| wanted.admits(&value))
}
