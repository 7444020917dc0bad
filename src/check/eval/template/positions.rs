//! Positions and keys that a list, or a group in which a part may fail, does not have.

use std::borrow::Cow;

use super::TemplateEval;
use crate::check::eval::value::{Case, Operand, Value};
use crate::check::facts::{AbsenceReason, HazardKind, Location};
use crate::check::logic::{Cond, Owner, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{FailureMode, StepKind, Type};
use crate::template::tree::Expr;

/// How many terms are looked at to find what a value was made from.
const MOST_SOURCES: usize = 64;

impl<'p> TemplateEval<'_, 'p> {
    /// Reports a position that lies past the end of `list`, or no longer means the same item.
    pub(super) fn check_position(
        &mut self,
        (list, base): (TermId, &Expr<'p>),
        (key, index): (TermId, &Expr<'p>),
    ) {
        // Elsewhere a missing item may be handed on, and never used.
        let is_printed =
            !self.mode.in_guard && self.printing.is_some_and(|it| it.start == base.at.start);
        let logic = &self.facts.flow.logic;
        match &logic[key].term {
            Term::Number(_) => self.shifted_position(list, index),
            Term::Key(_, name) if name == "index0" => {
                if let Some(looped) = self.looped.filter(|&looped| looped != list) {
                    self.shifted_position(list, index);
                    self.shifted_position(looped, index);
                }
            }
            Term::Item(..) => {
                let is_count = |term| match (&logic[term].term, &logic[list].term) {
                    (Term::Key(group, name), Term::Key(same, _)) => {
                        group == same && name == "count"
                    }
                    _ => false,
                };
                if self.is_made_from(key, is_count) {
                    self.shifted_position(list, index);
                }
            }
            Term::Length(of) if is_printed && *of == list => {
                self.past_the_end(index, "this is one past the last position", "write `-1`");
            }
            // A test of the item or of `loop` may keep the last round away.
            Term::Key(progress, name)
                if is_printed
                    && name == "index"
                    && self.looped == Some(list)
                    && matches!(logic[*progress].term, Term::Unique(..))
                    && logic.asks_only(self.branch, |term| logic[term].owner != Owner::AnyStep) =>
            {
                let message = "`loop.index` counts from 1, so the last round reads past the end";
                self.for_each_item(|eval| eval.past_the_end(index, message, "write `loop.index0`"));
            }
            _ => {}
        }
    }

    fn past_the_end(&mut self, index: &Expr<'p>, message: &str, help: &str) {
        if !self.mutates() {
            self.fail(Cond::TRUE, |eval| {
                Diagnostic::new(rules::TYPE_MISMATCH, eval.span(index.at), message).help(help)
            });
        }
    }

    fn shifted_position(&mut self, list: TermId, index: &Expr<'p>) {
        let (&Term::Step(id), keys) = self.facts.flow.logic.path(list) else { return };
        let group = &self.facts.workflow[id];
        if keys != ["outputs"]
            || !matches!(&group.kind, StepKind::ForEach(each) if each.failure_mode == FailureMode::ContinueOnError)
        {
            return;
        }
        let result = self.facts.step_term(id);
        let errors = self.logic().key(result, "errors");
        let some_failed = self.some_failed(list, errors);
        self.hazard(some_failed, |eval| {
            let message =
                format!("positions in `{}.outputs` shift when an item fails", *group.name);
            let found = Diagnostic::new(rules::SHIFTED_POSITION, eval.span(index.at), message)
                .related(group.name.span, "with `continue_on_error`, failed items are left out")
                .help("give the group a `key_by`, and read results by key");
            HazardKind::Trap(Box::new(found))
        });
    }

    /// `outputs[key]` of a group that leaves out what has failed, unless the key came from that group.
    pub(super) fn output_by_key(
        &mut self,
        outputs: &Operand,
        key: TermId,
        location: Location<'p>,
    ) -> Option<Value<'p>> {
        let errors = self.errors_beside(outputs.term)?;
        if self.is_made_from(key, |term| term == outputs.term || term == errors) {
            return None;
        }
        let output = self.element("[i]", outputs, key);
        let tests = [outputs.term, errors].map(|keys| self.opaque("in", [key, keys]));
        let name = location.text().unwrap_or_default().into();
        Some(self.item_output(output, [outputs.term, errors], tests, (name, location)))
    }

    /// The group's `errors`, if `outputs` is the mapping of a group that leaves out what has failed.
    pub(super) fn errors_beside(&mut self, outputs: TermId) -> Option<TermId> {
        let logic = &mut self.facts.flow.logic;
        let Term::Key(group, key) = &logic[outputs].term else { return None };
        let (&Term::Step(step), "outputs", group) = (&logic[*group].term, &**key, *group) else {
            return None;
        };
        let mode = match &self.facts.workflow[step].kind {
            StepKind::ForEach(each) if each.key_by.is_some() => each.failure_mode,
            StepKind::Parallel(group) => group.failure_mode,
            _ => return None,
        };
        (mode == FailureMode::ContinueOnError).then(|| logic.key(group, "errors"))
    }

    /// An item's output, which is missing if its key is among the `errors` instead.
    pub(super) fn item_output(
        &mut self,
        output: TermId,
        [outputs, errors]: [TermId; 2],
        [kept, failed]: [Cond; 2],
        (name, location): (Cow<'p, str>, Location<'p>),
    ) -> Value<'p> {
        let some_failed = self.some_failed(outputs, errors);
        let (guard, logic) = (self.frame.guard, self.logic());
        let lost = logic.and(some_failed, failed);
        let lost = logic.without(lost, kept);
        let there = logic.not(lost);
        Value::present(logic, there, output, || {
            Case::missing(name, location, AbsenceReason::Optional(output), guard)
        })
    }

    /// When a group has errors, and so fewer outputs than its `count`.
    fn some_failed(&mut self, outputs: TermId, errors: TermId) -> Cond {
        let logic = self.logic();
        let has_errors = logic.test(errors, Test::Truthy);
        let Term::Key(group, _) = logic[outputs].term else { return has_errors };
        let (length, count) =
            (logic.term(Term::Length(outputs), || Type::COUNT), logic.key(group, "count"));
        let too_few = self.ordered(length, count);
        self.logic().and(has_errors, too_few)
    }

    fn is_made_from(&self, term: TermId, is_source: impl Fn(TermId) -> bool) -> bool {
        let mut pending = vec![term];
        let sources = std::iter::from_fn(|| {
            let term = pending.pop()?;
            pending.extend(self.facts.flow.logic[term].term.operands());
            Some(term)
        });
        sources.take(MOST_SOURCES).any(is_source)
    }
}
