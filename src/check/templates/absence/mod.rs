//! Explains why a name or a field is not there, and what would mend that.

mod fields;
mod names;
mod steps;

use super::Checker;
use super::eval::{Frame, article};
use super::hazard::{Hazard, Meeting};
use super::value::{Absent, Place, Why};
use crate::check::logic::Term;
use crate::diagnostic::{Diagnostic, Level, rules, wording};
use crate::ir::Type;
use crate::source::Span;

impl<'p> Checker<'p> {
    pub(super) fn word_absence(
        &mut self,
        hazard: &Hazard<'p>,
        absent: &Absent<'p>,
        meeting: &Meeting,
    ) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        let mut found = match absent.why {
            Why::NotRun(step) | Why::NotLast(step) => {
                self.word_not_run(hazard, absent, step, meeting)
            }
            Why::Optional(term) => self.word_optional(term, span, name, meeting.is_certain),
            Why::UnknownName if !meeting.is_certain && is_set_somewhere(absent) => Diagnostic::new(
                rules::MAYBE_MISSING,
                span,
                format!("`{name}` is set in only some branches"),
            )
            .help("set it before the `if` too"),
            Why::NoField(owner)
                if !meeting.is_certain
                    && hazard.fails != true.into()
                    && !self.is_model_output(owner) =>
            {
                let (subject, ty) = (self.subject(owner, absent), &self.flow.logic[owner].ty);
                if ty.variants().contains(&Type::Null) {
                    let found = Diagnostic::new(
                        rules::MAYBE_NULL,
                        span,
                        format!("{subject} may be null, which has no field `{name}`"),
                    );
                    related(found, self.declaration(owner), "declared here")
                        .help("test that it `is not none` first")
                } else {
                    Diagnostic::new(
                        rules::MAYBE_MISSING,
                        span,
                        format!("{subject} may be {}, with no field `{name}`", article(ty)),
                    )
                }
            }
            _ => self.word_never_there(absent, hazard.frame, hazard.bare),
        };
        let breaks_contract =
            found.rule == rules::UNKNOWN_FIELD || found.rule == rules::UNKNOWN_INPUT;
        if !meeting.is_certain && !breaks_contract {
            found.level = found.level.min(Level::Warning);
        }
        if meeting.route.len() > 1 {
            found =
                found.note(format!("it fails on the route {}", self.flow.describe(&meeting.route)));
        }
        found
    }

    /// A warning for a guarded read that can never succeed, where that is surely a slip.
    pub(super) fn never_defined(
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
        let is_shared = matches!(absent.place, Place::In(template, _) if template.span.file != self.workflow.file);
        let resembles = |choices: Vec<&str>| {
            wording::closest(&absent.name, choices.iter().copied())
                .is_some_and(|meant| wording::is_sure_slip(&absent.name, meant, &choices))
        };
        let is_slip = match absent.why {
            Why::UndeclaredInput => {
                resembles(self.workflow.inputs.iter().map(|input| input.name.as_str()).collect())
            }
            _ if !never_there => false,
            Why::UnknownName => {
                resembles(self.names_at(frame))
                    || (!is_shared && self.name_hint(absent, frame, bare).is_some())
            }
            Why::NotRun(step) => !is_shared || !self.flow.graph.groups_of(step).is_empty(),
            Why::NoField(owner) => !matches!(
                self.flow.logic[owner].term,
                Term::Null | Term::Text(_) | Term::Applied("{}", _)
            ),
            Why::NotListed(_) | Why::NoContext => true,
            Why::NotLast(_) | Why::Optional(_) | Why::InputNotGiven => false,
        };
        let found = is_slip.then(|| self.word_never_there(absent, frame, bare))?;
        let found = Diagnostic { rule: rules::NEVER_DEFINED, level: Level::Warning, ..found };
        Some(found.note("the guard keeps the run going, but never finds a value"))
    }

    /// For what is missing whatever the route.
    fn word_never_there(
        &mut self,
        absent: &Absent<'p>,
        frame: Frame<'p>,
        bare: bool,
    ) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        match absent.why {
            Why::NotRun(step) => self.word_cannot_have_run(step, span),
            Why::NotListed(term) => self.word_not_listed(term, span, frame),
            Why::NoField(owner) => self.word_no_field(owner, absent),
            Why::UndeclaredInput => Diagnostic::new(
                rules::UNKNOWN_INPUT,
                span,
                format!("the workflow has no input `{name}`"),
            )
            .suggest(
                name,
                self.workflow.inputs.iter().map(|input| input.name.as_str()),
                "it declares",
            ),
            Why::NoContext => Diagnostic::new(
                rules::UNKNOWN_NAME,
                span,
                format!("an imported template cannot see `{name}`"),
            )
            .help("pass it as an argument, or import the file `with context`"),
            _ => self.word_unknown_name(absent, frame, bare),
        }
    }
}

fn is_set_somewhere(absent: &Absent) -> bool {
    matches!(absent.place, Place::In(template, _) if template.text.contains(&format!("set {}", absent.name)))
}

fn related(found: Diagnostic, span: Option<Span>, text: &str) -> Diagnostic {
    span.into_iter().fold(found, |found, span| found.related(span, text))
}
