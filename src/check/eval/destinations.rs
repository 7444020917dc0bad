//! Templates whose text is read back as data: `set` values and the workflow's result.

use super::WorkflowEval;
use super::rendered::{Destination, Form, forms};
use super::template::{Piece, Printed};
use crate::check::explain::article;
use crate::check::facts::{Facts, Frame, Slot, end_of};
use crate::check::flow::ProgramPoint;
use crate::check::flow::graph::node;
use crate::check::logic::{Cond, Logic, Term, TermId};
use crate::diagnostic::{Diagnostic, Edit, Fix, rules};
use crate::ir::{
    Bounds, Entry, Fields, Set, SetValue, StepId, StepKind, Template, Type, ValueKind,
};
use crate::source::Span;
use crate::template::convert::{self, OutputType};
use crate::template::tree::{ExprKind, Node};

/// What a template gives once its text is read.
pub struct Converted {
    pub cases: Vec<(Cond, TermId)>,
    pub ty: Type,
}

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn set(&mut self, id: StepId, set: &'p Set, frame: Frame<'p>) {
        let values: Vec<_> = match &set.value {
            SetValue::One(template, wanted) => vec![(None, template, *wanted)],
            SetValue::Many(entries) => entries
                .iter()
                .map(|entry| (Some(entry.name.as_str()), &entry.value, OutputType::Auto))
                .collect(),
        };
        let convert = |&(key, template, wanted): &(Option<&'p str>, &'p Template, OutputType)| {
            self.convert(
                frame,
                template,
                Destination::Set(wanted),
                Slot::Output(self.facts.id, id, key),
            )
        };
        let mut converted: Vec<_> = values.iter().map(convert).collect();
        let output = self.facts.output_term(id);
        let slots: Vec<_> = values
            .iter()
            .map(|(key, ..)| key.map_or(output, |key| self.facts.flow.logic.key(output, key)))
            .collect();
        for (value, &slot) in converted.iter_mut().zip(&slots) {
            value.ty = counter_type(&self.facts.flow.logic, slot, &value.cases)
                .unwrap_or(value.ty.clone());
        }
        for (&(_, template, _), value) in values.iter().zip(&converted) {
            // A lone constant is a setting that the author means to change, so tests of it are not reported as constant.
            let is_setting = value.cases.len() == 1
                && self.facts.flow.logic.constant(value.cases[0].1).is_some();
            let ty = if value.ty == Type::Null {
                Type::Unknown
            } else if is_setting {
                value.ty.widened()
            } else {
                value.ty.clone()
            };
            // A member of several groups may have another type in each.
            let both = self
                .facts
                .types
                .converted
                .get(&template.span)
                .map(|known| Type::union([known.clone(), ty.clone()]));
            self.facts.types.converted.insert(template.span, both.unwrap_or(ty));
        }
        if let Some(fields) = set.output.as_ref().filter(|_| !self.facts.workflow[id].gaps.output) {
            self.check_set_schema(set, fields, &converted);
        }
        self.facts.refresh_step_term(id);
        // Asking for the slots again gives them their new types.
        let output = self.facts.output_term(id);
        values
            .iter()
            .filter_map(|(key, ..)| *key)
            .for_each(|key| _ = self.facts.flow.logic.key(output, key));
        if frame.point == ProgramPoint::Before(node(id)) {
            self.facts
                .flow
                .definitions
                .extend(slots.into_iter().zip(converted.into_iter().map(|value| value.cases)));
        }
    }

    fn check_set_schema(&mut self, set: &Set, fields: &Fields, converted: &[Converted]) {
        let SetValue::Many(entries) = &set.value else { return };
        for (name, field) in fields {
            let found = match entries.iter().zip(converted).find(|(entry, _)| *entry.name == **name)
            {
                None => Diagnostic::new(
                    rules::TYPE_MISMATCH,
                    name.span,
                    format!("`values` has no entry `{}`", **name),
                )
                .help("every field of a `set` step's `output` needs a value"),
                Some((entry, value)) if value.ty.kind().is_some_and(|kind| kind != field.kind) => {
                    let message = format!(
                        "`{}` is declared as `{}`, but this is {}",
                        **name,
                        field.kind.name(),
                        article(&value.ty)
                    );
                    Diagnostic::new(rules::TYPE_MISMATCH, entry.value.span, message)
                        .related(name.span, "declared here")
                }
                Some(_) => continue,
            };
            self.state.diagnostics.push(found);
        }
    }

    /// The entries of `output`, an `output_template` or a route's `output`.
    pub(super) fn result_entries(&mut self, entries: &'p [Entry], frame: Frame<'p>) {
        for entry in entries {
            let Facts { program, workflow, id, .. } = *self.facts;
            let (template, mut is_text) = (&entry.value, false);
            let pieces = self.eval(frame, template).render(template, |nodes| {
                is_text =
                    workflow.parsed_result_is_text(program, nodes, template.scope, frame.step);
            });
            let (destination, slot) =
                (Destination::Result { is_text }, Slot::Result(id, &entry.name));
            let converted = self.convert_rendered(frame, template, pieces, destination, slot);
            let is_constant = converted
                .cases
                .iter()
                .all(|&(_, term)| self.facts.flow.logic.constant(term).is_some());
            // A constant such as `approved` is one of the values that the caller may test for.
            self.facts.types.converted.insert(
                entry.value.span,
                if is_constant { converted.ty } else { converted.ty.widened() },
            );
        }
    }

    pub(super) fn convert(
        &mut self,
        frame: Frame<'p>,
        template: &'p Template,
        destination: Destination,
        slot: Slot<'p>,
    ) -> Converted {
        let pieces = self.render(frame, template);
        self.convert_rendered(frame, template, pieces, destination, slot)
    }

    fn convert_rendered(
        &mut self,
        frame: Frame<'p>,
        template: &'p Template,
        pieces: Option<Vec<Piece<'p>>>,
        destination: Destination,
        slot: Slot<'p>,
    ) -> Converted {
        self.taint(pieces.as_deref(), slot);
        if destination == Destination::Set(OutputType::Auto) {
            self.check_reread(template, pieces.as_deref().unwrap_or_default());
        }
        let (mut cases, mut types) = (Vec::new(), Vec::new());
        for (when, form) in forms(&mut self.facts.flow.logic, pieces.as_deref()) {
            if self.facts.flow.logic.and(frame.guard, when) != Cond::FALSE {
                self.check_form(&form, when, template, destination);
            }
            let (term, ty) = form.read(&mut self.facts.flow.logic, destination);
            cases.push((when, term));
            types.push(ty);
        }
        // Authors mix kinds here on purpose, as in a number or `''`, and tell them apart by other means.
        let ty = Type::union(types).bounded();
        Converted {
            cases,
            ty: if ty.kind().is_none() && ty.variants().len() > 1 { Type::Unknown } else { ty },
        }
    }

    fn check_form(
        &mut self,
        form: &Form<'p>,
        when: Cond,
        template: &Template,
        destination: Destination,
    ) {
        match (form, destination) {
            (Form::Text(text), Destination::Set(wanted)) if when == Cond::TRUE => {
                if let Err(problem) = convert::set_value(text, wanted) {
                    self.state.diagnostics.push(Diagnostic::new(
                        rules::TYPE_MISMATCH,
                        template.span,
                        problem,
                    ));
                }
            }
            (
                &Form::One(term, location),
                Destination::Mapping { is_text: false } | Destination::Result { .. },
            ) => {
                let ty = self.facts.flow.logic[term].ty.clone();
                let is_collection = |ty: &Type| {
                    matches!(ty.kind(), Some(ValueKind::Array | ValueKind::Object))
                        && !destination.keeps(ty, false)
                };
                if let Some(collection) =
                    ty.variants().iter().find(|ty| is_collection(ty)).filter(|_| !ty.is_lazy())
                {
                    let (span, receiver) = (
                        self.facts.span(location),
                        if matches!(destination, Destination::Result { .. }) {
                            "the result"
                        } else {
                            "the sub-workflow"
                        },
                    );
                    let message = format!(
                        "{receiver} gets this as Python text, not as {}",
                        article(collection)
                    );
                    let found = Diagnostic::new(rules::PYTHON_TEXT, span, message)
                        .label(format!("this is `{ty}`"));
                    self.state.diagnostics.push(if self.facts.is_raw_output(term) {
                        found.help(
                            "a step without an `output` schema keeps its reply under `result`",
                        )
                    } else {
                        with_tojson(found, location.text())
                    });
                } else if ty == Type::String
                    && let Destination::Result { is_text } = destination
                    && !matches!(
                        self.facts.flow.logic[term].term,
                        Term::Applied("tojson" | "json", _)
                    )
                {
                    let kinds =
                        if is_text { "a boolean or JSON" } else { "a number, a boolean or JSON" };
                    let found = Diagnostic::new(
                        rules::RESULT_REREAD,
                        self.facts.span(location),
                        format!("if this string spells {kinds}, the result holds that instead"),
                    );
                    self.state.diagnostics.push(with_tojson(found, location.text()));
                }
            }
            _ => {}
        }
    }

    /// A `set` step reads its text as YAML, which prose does not survive.
    fn check_reread(&mut self, template: &Template, pieces: &[Piece<'p>]) {
        const HELP: &str =
            "use `value` with `output_type: string`, or print the whole string with `| tojson`";
        for piece in pieces {
            let Printed::Value(value, location) = &piece.printed else { continue };
            if value.terms().any(|(_, term)| self.is_model_prose(term)) {
                let found = Diagnostic::new(
                    rules::SET_REREADS_TEXT,
                    self.facts.span(*location),
                    "a model's text is read again as YAML here",
                )
                .note("a `: ` makes it a mapping, a ` #` cuts it short, and line breaks are lost");
                return self.state.diagnostics.push(found.help(HELP));
            }
        }
        let [Piece { printed: Printed::Text(start), .. }, _, ..] = pieces else { return };
        let key = start
            .split_once(": ")
            .map(|(key, _)| key)
            .filter(|key| !key.contains(['{', '[', '"', '\'', '\n']));
        let message = match key {
            Some(key) if key.starts_with(char::is_uppercase) || key.contains(' ') => {
                format!("this is read as YAML, and becomes a mapping with the key `{key}`")
            }
            _ if start.ends_with(" #") && !start.contains(['"', '\'']) => {
                "this is read as YAML, where all from the ` #` on is a comment".to_owned()
            }
            _ => return,
        };
        self.state
            .diagnostics
            .push(Diagnostic::new(rules::SET_REREADS_TEXT, template.span, message).help(HELP));
    }

    /// Whether `term` is a string field of a model's answer that no `enum` or `pattern` bounds.
    fn is_model_prose(&self, term: TermId) -> bool {
        let Term::Key(owner, name) = &self.facts.flow.logic[term].term else { return false };
        let Some(StepKind::Model(model)) =
            self.facts.step_with_output(*owner).map(|step| &self.facts.workflow[step].kind)
        else {
            return false;
        };
        let field = model.output.iter().flatten().find(|(declared, _)| **declared == **name);
        field.is_some_and(|(_, field)| {
            field.kind == ValueKind::String && field.choices.is_empty() && field.pattern.is_none()
        })
    }
}

/// A value that starts at a constant and then only grows, or only shrinks, never passes that constant.
fn counter_type(logic: &Logic, slot: TermId, cases: &[(Cond, TermId)]) -> Option<Type> {
    let mut bounds = Bounds { min: f64::INFINITY, max: f64::NEG_INFINITY, ..Bounds::COUNT };
    for &(_, term) in cases {
        let (number, min, max) = match logic[term].term {
            Term::Number(start) => (start.get(), start.get(), start.get()),
            Term::Plus(base, step) if base == slot && step.get() > 0.0 => {
                (step.get(), bounds.min, f64::INFINITY)
            }
            Term::Plus(base, step) if base == slot => (step.get(), f64::NEG_INFINITY, bounds.max),
            _ => return None,
        };
        bounds = Bounds {
            min: bounds.min.min(min),
            max: bounds.max.max(max),
            whole: bounds.whole && number.fract() == 0.0,
            float: false,
        };
    }
    (bounds.min.is_finite() != bounds.max.is_finite()).then_some(Type::Number(bounds))
}

/// Offers `| tojson` after the expression at the diagnostic's span.
pub fn with_tojson(found: Diagnostic, written: Option<&str>) -> Diagnostic {
    with_filter(found.help("print it with `| tojson`"), written, "tojson")
}

/// Adds the fix that applies `filter` to the expression at the diagnostic's span.
pub fn with_filter(found: Diagnostic, written: Option<&str>, filter: &str) -> Diagnostic {
    let mut fix = Fix::suggested(end_of(found.span), format!(" | {filter}"));
    // A filter binds tighter than any operator.
    let binds_tightly = |text: &str| {
        crate::template::parse(&format!("{{{{ {text} }}}}")).is_ok_and(|nodes| {
            use ExprKind::*;
            matches!(&nodes[..], [Node::Print(expr)] if matches!(expr.kind, Name(_) | Attribute(..) | Index(..) | Slice(..) | Call(..) | Filter(..)))
        })
    };
    if !written.is_some_and(binds_tightly) {
        fix.edits[0].text.insert(0, ')');
        let start = Span { end: found.span.start, ..found.span };
        fix.edits.insert(0, Edit { span: start, text: "(".to_owned() });
    }
    found.fix(fix)
}
