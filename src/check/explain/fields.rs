//! Fields that a value lacks, or may lack.

use super::related;
use super::{Explain, article};
use crate::check::facts::{Absent, Location};
use crate::check::logic::{Term, TermId};
use crate::diagnostic::{Diagnostic, Fix, Guard, Remedy, rules, wording};
use crate::ir::{Object, StepKind, Type, scope};
use crate::source::Span;

impl<'p> Explain<'_, 'p> {
    pub(super) fn no_field(&mut self, owner: TermId, absent: &Absent<'p>) -> Diagnostic {
        let (span, name) = (self.facts.span(absent.location), &*absent.name);
        let ty = self.facts.flow.logic[owner].ty.clone();
        let fields: Vec<&str> =
            ty.variants().iter().filter_map(Type::as_object).flat_map(Object::names).collect();
        if let Some(found) = self.hyphenated(absent, rules::UNKNOWN_FIELD, &fields) {
            return found;
        }
        let step = self.facts.step_with_output(owner).map(|step| &self.facts.workflow[step]);
        let message =
            match (step, ty.variants().iter().find(|ty| **ty != Type::Null).unwrap_or(&ty)) {
                (_, Type::Object(_))
                    if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') =>
                {
                    format!("{} is a mapping, and has no positions", self.subject(owner, absent))
                }
                (Some(step), Type::Object(_)) => {
                    format!("`{}` has no output field `{name}`", *step.name)
                }
                (_, Type::Object(_)) => {
                    format!("{} has no field `{name}`", self.subject(owner, absent))
                }
                (_, ty) => {
                    format!(
                        "{} is {}, and has no field `{name}`",
                        self.subject(owner, absent),
                        article(ty)
                    )
                }
            };
        let found = related(
            Diagnostic::new(rules::UNKNOWN_FIELD, span, message),
            self.facts.declaration(owner).filter(|_| step.is_none()),
            "declared here",
        );
        // The field may be one level further in: `step.output.x`, `gate.output.additional_input.x`.
        let has_it =
            |ty: &Type| ty.as_object().is_some_and(|object| object.members.contains_key(name));
        let is_wrapper = matches!(self.facts.flow.logic[owner].term, Term::Step(step) if !self.facts.workflow[step].kind.is_group())
            && name != "outputs";
        let is_step = matches!(self.facts.flow.logic[owner].term, Term::Step(_));
        let holds_it = |object: &Object| object.members.values().any(|member| has_it(&member.ty));
        if is_step && name == scope::ERROR && !ty.as_object().is_some_and(holds_it) {
            return found.help("only a step with error routes has one; a field is under `output`");
        }
        let inside = ty.as_object().and_then(|object| {
            object.members.iter().find(|(_, member)| has_it(&member.ty) || is_wrapper)
        });
        let dot = Span { start: span.start.saturating_sub(1), end: span.start, ..span };
        let is_dotted = self.facts.sources.slice(dot) == ".";
        let in_its_place = |text| is_dotted.then(|| Remedy::replace(dot.to(span), text));
        match (inside, self.facts.shape_hint(owner)) {
            (Some((outer, member)), _)
                if wording::closest(name, fields.iter().copied()).is_none()
                    || has_it(&member.ty) =>
            {
                let fix = Fix {
                    certain: is_wrapper && has_it(&member.ty),
                    ..Fix::suggested(span, format!("{outer}.{name}"))
                };
                Diagnostic {
                    fix: is_dotted.then_some(fix),
                    ..found.help(format!("it is under `{outer}`: write `{outer}.{name}`"))
                }
            }
            _ if name == scope::OUTPUT && step.is_some() => found
                .help("a member's fields are directly under its name, with no `.output`")
                .remedy(in_its_place("")),
            _ if ["length", "size", "len"].contains(&name) && fields.is_empty() => {
                found.help("for its size, write `| length`").remedy(in_its_place(" | length"))
            }
            (_, Some(hint)) => found.help(hint),
            _ => found.suggest(name, fields, "it has"),
        }
    }

    pub(super) fn optional(
        &self,
        term: TermId,
        span: Span,
        name: &str,
        is_certain: bool,
    ) -> Diagnostic {
        let (root, keys) = self.facts.flow.logic.path(term);
        let is_indexed = matches!(root, Term::Applied("[i]", _)) && keys.is_empty();
        let step = self
            .facts
            .flow
            .logic
            .origin(term)
            .filter(|_| is_indexed || matches!(root, Term::Step(_)));
        let kind = step.map(|step| &self.facts.workflow[step].kind);
        let cause = match (kind, &keys[..]) {
            (Some(StepKind::Parallel(_)), [] | ["outputs", _]) => {
                "with `continue_on_error`, a member that fails has no output"
            }
            (Some(StepKind::Parallel(_)), ["errors", _]) => "only a member that fails has an error",
            (Some(StepKind::ForEach(_)), [] | ["outputs", _]) => {
                "with `continue_on_error`, an item that fails has no output"
            }
            (Some(StepKind::Gate(_)), _) => "it is asked for only when this option is chosen",
            (Some(StepKind::Questions(_)), _) => {
                "a question that is skipped, or not reached before an abort, has no answer"
            }
            (Some(StepKind::Call(_)), [_, _]) => "only some of the sub-workflow's endings give it",
            (None, ["previtem"]) => "the first round has no item before it",
            (None, ["nextitem"]) => "the last round has no item after it",
            _ => "it is not required",
        };
        let found = match is_certain {
            true => Diagnostic::new(
                rules::UNKNOWN_FIELD,
                span,
                format!("`{name}` is never there at this point"),
            ),
            false => {
                Diagnostic::new(rules::MAYBE_MISSING, span, format!("`{name}` may be missing"))
            }
        };
        let found = match self.facts.declaration(term) {
            Some(declared) => found.related(declared, cause),
            None => found.note(cause),
        };
        found
            .help("test that it `is defined` first, or give it a `| default(…)`")
            .remedy((!is_certain).then_some(Remedy::Guard(span, Guard::Defined)))
    }

    /// How to name the value in which `absent` was sought.
    pub(super) fn subject(&self, term: TermId, absent: &Absent) -> String {
        let path = self
            .facts
            .flow
            .logic
            .source_path(term, &|step| self.facts.workflow[step].name.as_str());
        let written = || {
            let Location::In(template, at) = absent.location else { return None };
            let before = template.text.get(..at.start as usize)?.strip_suffix('.')?;
            let path = before.rsplit(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).next()?;
            path.starts_with(|c: char| c.is_alphabetic() || c == '_').then(|| path.to_owned())
        };
        path.or_else(written).map_or("this value".to_owned(), |path| format!("`{path}`"))
    }
}
