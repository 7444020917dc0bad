//! Explains why a name or a field is not there, and how to fix that.

mod fields;
mod names;
mod outcome;
mod steps;

use super::facts::{AbsenceReason, Absent, Facts, Frame, Hazard, Location, Witness};
use super::logic::Term;
use crate::diagnostic::{Diagnostic, Guard, Level, Remedy, rules, wording};
use crate::ir::{Sequence, Type, ValueKind};
use crate::source::Span;

pub struct Explain<'f, 'p> {
    pub facts: &'f mut Facts<'p>,
}

impl<'p> Explain<'_, 'p> {
    pub fn absence(
        &mut self,
        hazard: &Hazard<'p>,
        absent: &Absent<'p>,
        witness: &Witness,
    ) -> Diagnostic {
        let (span, name) = (self.facts.span(absent.location), &*absent.name);
        let mut found = match absent.reason {
            AbsenceReason::NotRun(step) | AbsenceReason::NotLast(step) => {
                self.not_run(hazard, absent, step, witness)
            }
            AbsenceReason::Outcome(step, term) => {
                self.wrong_outcome(hazard, absent, (step, term), witness)
            }
            AbsenceReason::Optional(term) => {
                let found = self.optional(term, span, name, witness.is_certain);
                match self.input_entry(hazard, span).filter(|_| !witness.is_certain) {
                    Some(entry) => mark_optional(found, entry),
                    None => found,
                }
            }
            AbsenceReason::UnknownName if !witness.is_certain && is_set_somewhere(absent) => {
                Diagnostic::new(
                    rules::MAYBE_MISSING,
                    span,
                    format!("`{name}` is set in only some branches"),
                )
                .help("set it before the `if` too")
            }
            AbsenceReason::NoField(owner)
                if !witness.is_certain
                    && hazard.fails != true.into()
                    && (!self.facts.is_model_output(owner) || self.is_chosen(hazard, absent)) =>
            {
                let (subject, ty) = (self.subject(owner, absent), &self.facts.flow.logic[owner].ty);
                if ty.variants().contains(&Type::Null) {
                    let found = Diagnostic::new(
                        rules::MAYBE_NULL,
                        span,
                        format!("{subject} may be null, which has no field `{name}`"),
                    );
                    related(found, self.facts.declaration(owner), "declared here")
                        .help("test that it `is not none` first")
                        .remedy(Remedy::Guard(span, Guard::OwnerNotNone))
                } else if let Some(object) = ty.as_object() {
                    let message = format!("some runs read `{name}` here, which {subject} lacks");
                    let found = Diagnostic::new(rules::MAYBE_MISSING, span, message);
                    found.note(format!("it is `{object}`"))
                } else {
                    Diagnostic::new(
                        rules::MAYBE_MISSING,
                        span,
                        format!("{subject} may be {}, with no field `{name}`", article(ty)),
                    )
                }
            }
            _ => self.never_there(absent, hazard.frame, hazard.bare),
        };
        let breaks_contract =
            found.rule == rules::UNKNOWN_FIELD || found.rule == rules::UNKNOWN_INPUT;
        if !witness.is_certain && !breaks_contract {
            found.level = found.level.min(Level::Warning);
        }
        if witness.route.len() > 1 {
            found.route = self.facts.flow.names(&witness.route).map(str::to_owned).collect();
            found = found.note(format!(
                "it fails on the route {}",
                self.facts.flow.describe(&witness.route)
            ));
        }
        found
    }

    /// A warning for a guarded read that can never succeed, where that is surely a mistake.
    pub fn never_defined(
        &mut self,
        absent: &Absent<'p>,
        never_there: bool,
        frame: Frame<'p>,
        bare: bool,
    ) -> Option<Diagnostic> {
        if frame.guard == false.into() {
            return None;
        }
        // A prompt file may serve several steps and workflows, and test for what only some of them have.
        let is_shared = matches!(absent.location, Location::In(template, _) if template.span.file != self.facts.workflow.file);
        let resembles = |choices: Vec<&str>| {
            wording::closest(&absent.name, choices.iter().copied())
                .is_some_and(|meant| wording::is_sure_typo(&absent.name, meant, &choices))
        };
        let is_typo = match absent.reason {
            AbsenceReason::UndeclaredInput => resembles(
                self.facts.workflow.inputs.iter().map(|input| input.name.as_str()).collect(),
            ),
            _ if !never_there => false,
            AbsenceReason::UnknownName => {
                resembles(self.facts.names_at(frame))
                    || (!is_shared && self.name_hint(absent, frame, bare).is_some())
            }
            AbsenceReason::NotRun(step) => {
                !is_shared || !self.facts.flow.graph.groups_of(step).is_empty()
            }
            AbsenceReason::NoField(owner) => !matches!(
                self.facts.flow.logic[owner].term,
                Term::Null | Term::Text(_) | Term::Applied("{}", _)
            ),
            AbsenceReason::NotListed(_) | AbsenceReason::NoContext => true,
            AbsenceReason::NotLast(_)
            | AbsenceReason::Optional(_)
            | AbsenceReason::Outcome(..)
            | AbsenceReason::NotPassed
            | AbsenceReason::InputNotGiven => false,
        };
        let found = is_typo.then(|| self.never_there(absent, frame, bare))?;
        let found = Diagnostic { rule: rules::NEVER_DEFINED, level: Level::Warning, ..found };
        Some(found.note("the guard keeps the run going, but never finds a value"))
    }

    /// Whether a loop's round or a computed key picks the field's owner or name, so that no schema is broken.
    fn is_chosen(&self, hazard: &Hazard, absent: &Absent) -> bool {
        let logic = &self.facts.flow.logic;
        absent.location.text().is_some_and(|written| written != absent.name)
            || !logic.asks_only(hazard.fails, |term| !matches!(logic[term].term, Term::Item(..)))
    }

    /// The path in the reader's `input` that holds `span`.
    fn input_entry(&self, hazard: &Hazard, span: Span) -> Option<Span> {
        let entries = &self.facts.workflow[hazard.frame.step?].input;
        entries.iter().map(|entry| entry.path.span).find(|path| path.touches(span.file, span.start))
    }

    /// For what is missing whatever the route.
    fn never_there(&mut self, absent: &Absent<'p>, frame: Frame<'p>, bare: bool) -> Diagnostic {
        let (span, name) = (self.facts.span(absent.location), &*absent.name);
        match absent.reason {
            AbsenceReason::NotRun(step) => self.cannot_have_run(step, span),
            AbsenceReason::NotListed(term) => self.not_listed(term, span, frame),
            AbsenceReason::NoField(owner) => {
                let found = self.no_field(owner, absent);
                self.facts.unless_replaced(found, owner)
            }
            AbsenceReason::UndeclaredInput => Diagnostic::new(
                rules::UNKNOWN_INPUT,
                span,
                format!("the workflow has no input `{name}`"),
            )
            .suggest(
                name,
                self.facts.workflow.inputs.iter().map(|input| input.name.as_str()),
                "it declares",
            ),
            AbsenceReason::NotPassed => Diagnostic::new(
                rules::WRONG_ARGUMENTS,
                span,
                format!("the macro uses `{name}`, which this call does not give"),
            )
            .help("pass it, or give the parameter a default"),
            AbsenceReason::NoContext => Diagnostic::new(
                rules::UNKNOWN_NAME,
                span,
                format!("an imported template cannot see `{name}`"),
            )
            .help("pass it as an argument, or import the file `with context`"),
            _ => self.unknown_name(absent, frame, bare),
        }
    }
}

fn mark_optional(found: Diagnostic, entry: Span) -> Diagnostic {
    found.help("mark the entry as optional with `?`").remedy(Remedy::surround(entry, "", "?"))
}

fn is_set_somewhere(absent: &Absent) -> bool {
    matches!(absent.location, Location::In(template, _) if template.text.contains(&format!("set {}", absent.name)))
}

fn related(found: Diagnostic, span: Option<Span>, text: &str) -> Diagnostic {
    span.into_iter().fold(found, |found, span| found.related(span, text))
}

/// "a string", "null"
pub fn article(ty: &Type) -> &'static str {
    use ValueKind::*;
    match ty.kind() {
        _ if ty.is_lazy() => "a lazy sequence",
        _ if ty.is_float() => "a fraction",
        _ if matches!(ty, Type::Sequence(Sequence::View, _)) => "a view of a mapping",
        _ if matches!(ty, Type::Sequence(Sequence::Range, _)) => "a range",
        _ if matches!(ty, Type::Tuple(_) | Type::Sequence(Sequence::Tuple, _)) => "a tuple",
        Some(String) => "a string",
        Some(Number) => "a number",
        Some(Boolean) => "a boolean",
        Some(Array) => "a list",
        Some(Object) => "a mapping",
        None if *ty == Type::Null => "null",
        None => "a value",
    }
}
