//! The arguments of `type: mcp` steps, against the schemas in the lock file.

use serde_json::Value;

use super::WorkflowEval;
use super::rendered::{Form, forms, json_subject};
use super::spellings::Reader;
use super::template::Piece;
use crate::check::facts::Frame;
use crate::check::logic::Test;
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{Object, Template, ToolArgument, ToolCall, Type, ValueKind, arguments};
use crate::source::{Span, Spanned};
use crate::template::python;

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
                if !wanted.is_unknown() {
                    self.check_rendered(name, template, pieces.as_deref(), wanted, frame);
                }
                return;
            }
        };
        if let Some(wrong) = wrong {
            let found = Diagnostic::new(
                rules::WRONG_TOOL_ARGUMENT,
                span,
                format!("`{name}` must be `{}`, but this is {wrong}", described(wanted)),
            );
            self.state.diagnostics.push(found.note("according to the lock file"));
        }
    }

    fn check_rendered(
        &mut self,
        name: &str,
        template: &Template,
        pieces: Option<&[Piece<'p>]>,
        wanted: &Type,
        frame: Frame<'p>,
    ) {
        let choices = wanted.variants().iter().filter_map(|ty| {
            if let Type::Literal(value) = ty { Some(python::to_text(value)) } else { None }
        });
        let reader = Reader {
            accepted: &Vec::from_iter(choices),
            read: &|text| match fits(&text.into(), wanted) {
                true => Ok(()),
                false => Err(format!(
                    "`{name}` must be `{}`, but this is {}",
                    described(wanted),
                    python::excerpt(text)
                )),
            },
            finding: &|problem| {
                Diagnostic::new(rules::WRONG_TOOL_ARGUMENT, template.span, problem)
                    .note("according to the lock file")
            },
        };
        let forms = forms(&mut self.facts.flow.logic, pieces);
        if !wanted.variants().contains(&Type::String) {
            if wanted.without_null().kind() == Some(ValueKind::Array) {
                self.refuse_joined(frame, &forms);
            }
            let reported = self.facts.hazards.len();
            self.try_reading(frame, &forms, &reader);
            for (when, form) in &forms {
                let (Form::One(term, _), logic) = (form, &self.facts.flow.logic) else { continue };
                let given = &logic[json_subject(logic, *term).unwrap_or(*term)].ty;
                if let Some(Err(problem)) =
                    unfit_example(given, wanted).map(|text| (reader.read)(&text))
                    && self.facts.hazards.len() == reported
                {
                    let found =
                        (reader.finding)(problem).label("that is an example of what this gives");
                    self.refuse(frame, *when, true, found);
                }
            }
            return;
        }
        for (when, form) in forms {
            let logic = &mut self.facts.flow.logic;
            if let Form::One(term, location) = form
                && logic[term].ty.is_nullable()
            {
                let null = logic.test(term, Test::NULL);
                let null = logic.and(when, null);
                self.null_as_text(frame, null, location, |found| {
                    found.help("give it a `| default(…)`")
                });
            }
        }
    }
}

/// The text of a likely value that may not fit, where others of its type do.
fn unfit_example(given: &Type, wanted: &Type) -> Option<String> {
    match wanted.without_null() {
        _ if given.is_float() && !given.is_whole() && wanted.is_whole() => Some("2.5".to_owned()),
        Type::Bool if *given == Type::COUNT => Some("2".to_owned()),
        _ => None,
    }
}

/// The one variant of this kind.
fn only(ty: &Type, kind: ValueKind) -> Option<&Type> {
    let mut variants = ty.variants().iter().filter(|variant| variant.kind() == Some(kind));
    variants.next().filter(|_| variants.next().is_none())
}

/// Whether the run can give `value` the wanted type. What lies inside a list or a mapping is not judged.
fn fits(value: &Value, wanted: &Type) -> bool {
    arguments::fit(value.clone(), wanted, "")
        .is_ok_and(|value| value.is_array() || value.is_object() || wanted.admits(&value))
}

fn described(wanted: &Type) -> String {
    if *wanted == Type::INTEGER { "integer".to_owned() } else { wanted.to_string() }
}
