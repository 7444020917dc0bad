//! How the parts of a step's result depend on each other, so that a test of one guards another.

use super::Facts;
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::ir::{
    Bounds, Call, Callee, FailureMode, Gate, Parallel, QuestionList, Questions, StepId, StepKind,
    Type,
};

/// Past this many questions, or endings of a sub-workflow, their parts are taken to be independent.
const MOST_RELATED: usize = 32;

impl<'p> Facts<'p> {
    /// A gate's text is there exactly when an option that asks for it was selected.
    pub(super) fn relate_gate_fields(&mut self, id: StepId, gate: &'p Gate) {
        let output = self.output_term(id);
        let answers = self.flow.logic.key(output, "additional_input");
        let mut any_asked = false.into();
        for (at, option) in gate.options.iter().enumerate() {
            let (Some(field), Some(selected)) = (&option.prompt_for, self.selects(id, gate, at))
            else {
                continue;
            };
            let logic = &mut self.flow.logic;
            let answer = logic.key(answers, field.as_str());
            logic[answer].presence =
                Some(logic.or(logic[answer].presence.unwrap_or(false.into()), selected));
            self.types.gate_reads.extend([output, answers, answer].map(|term| (term, 0)));
            any_asked = logic.or(any_asked, selected);
            logic[answers].truth = Some(any_asked);
        }
    }

    /// When the gate's `selected` is the value of this option, unless a variable decides that.
    pub fn selects(&mut self, id: StepId, gate: &'p Gate, option: usize) -> Option<Cond> {
        let output = self.output_term(id);
        let logic = &mut self.flow.logic;
        let (selected, value) =
            (logic.key(output, "selected"), logic.text(gate.options[option].value.literal()?));
        Some(logic.test(selected, Test::Equals(value)))
    }

    /// Each member is in either `outputs` or `errors`, and at least one is in `outputs`.
    pub(super) fn relate_members(&mut self, id: StepId, group: &Parallel) {
        let (term, failed) = (self.step_term(id), self.failed(id));
        let logic = &mut self.flow.logic;
        let (outputs, errors) = (logic.key(term, "outputs"), logic.key(term, "errors"));
        let mut succeeded = Vec::new();
        for member in &group.members {
            let name = self.workflow[**member].name.as_str();
            let (output, error) = (logic.key(outputs, name), logic.key(errors, name));
            let success = logic.test(output, Test::Defined);
            // Code that handles errors is harmless, and worth checking, even where none can come.
            if group.failure_mode == FailureMode::ContinueOnError {
                logic[error].presence = Some(logic.not(success));
            }
            succeeded.push(success);
        }
        let (all, some) = (logic.all(succeeded.iter().copied()), logic.any(succeeded));
        let none_ended = logic.without(failed, some);
        logic[outputs].truth = Some(logic.not(none_ended));
        if group.failure_mode == FailureMode::ContinueOnError {
            logic[errors].truth = Some(logic.not(all));
            let (count, members) =
                (logic.term(Term::Length(outputs), || Type::COUNT), group.members.len() as f64);
            let (some_failed, too_few) = (logic.not(all), logic.test(count, Test::less(members)));
            let (agree, differ) = (logic.and(some_failed, too_few), logic.without(all, too_few));
            let count_fits = logic.or(agree, differ);
            let goes_on = logic.or(some, failed);
            self.flow.postconditions.insert(id, logic.and(goes_on, count_fits));
        } else if failed == Cond::FALSE {
            let members =
                logic[outputs].ty.as_object().map_or(1, |outputs| outputs.members.len()) as f64;
            let count = logic.term(Term::Length(outputs), Type::default);
            logic[count].ty = Type::Number(Bounds { min: members, max: members, ..Bounds::COUNT });
        }
    }

    /// An answer is missing only after a skip or an abort, and the counts say which.
    pub(super) fn relate_answers(&mut self, id: StepId, step: &'p Questions) {
        let QuestionList::Written(questions) = &step.list else { return };
        if questions.len() > MOST_RELATED {
            return;
        }
        let output = self.output_term(id);
        let logic = &mut self.flow.logic;
        let [answers, outcome, skipped, answered, answered_any] =
            ["answers", "outcome", "skipped_count", "answered_count", "answered_any"]
                .map(|key| logic.key(output, key));
        let [aborted, completed] = ["aborted", "completed"].map(|word| {
            let word = logic.text(word);
            logic.test(outcome, Test::Equals(word))
        });
        let (some_skipped, too_few) = (
            logic.test(skipped, Test::Truthy),
            logic.test(answered, Test::less(questions.len() as f64)),
        );
        let size = logic.term(Term::Length(answers), || Type::COUNT);
        let could_skip =
            if step.allow_skip { some_skipped } else { logic.without(some_skipped, completed) };
        let (mut holds, mut any, mut all) = (Cond::TRUE, Cond::FALSE, Cond::TRUE);
        for question in questions {
            let answer = logic.key(answers, question.id.as_str());
            let there = logic.test(answer, Test::Defined);
            let excuse = if question.required || question.default.is_some() {
                aborted
            } else {
                logic.or(aborted, could_skip)
            };
            let excuse = logic.and(excuse, too_few);
            let fits = logic.or(there, excuse);
            (holds, any) = (logic.and(holds, fits), logic.or(any, there));
            all = logic.and(all, there);
        }
        logic[answers].truth = Some(any);
        let is_short = logic.test(size, Test::less(questions.len() as f64));
        let size_fits = logic.or(all, is_short);
        holds = logic.and(holds, size_fits);
        for count in [answered, answered_any] {
            let (some, none) = (logic.test(count, Test::Truthy), logic.not(any));
            let agrees = logic.choose(some, any, none);
            holds = logic.and(holds, agrees);
        }
        self.flow.postconditions.insert(id, holds);
    }

    /// Whether `term` is taken from the result of a questions step.
    pub fn is_from_questions(&self, term: TermId) -> bool {
        let step = self.flow.logic.origin(term);
        step.is_some_and(|step| matches!(self.workflow[step].kind, StepKind::Questions(_)))
    }

    /// A question among a step's `items` is `skipped` exactly when its `answer` is null.
    pub fn relate_skip(&mut self, question: TermId, skipped: TermId) {
        let logic = &mut self.flow.logic;
        let answer = logic.key(question, "answer");
        if logic[answer].ty.is_nullable() && logic[skipped].ty == Type::Bool {
            logic[skipped].truth = Some(logic.test(answer, Test::NULL));
        }
    }

    /// A sub-workflow's result is that of one of its endings.
    pub(super) fn relate_entries(&mut self, id: StepId, call: &Call) {
        let Callee::Local(callee) = *call.callee else { return };
        if !(2..=MOST_RELATED).contains(&self.callees[&callee].endings.len()) {
            return;
        }
        let output = self.output_term(id);
        let (logic, contract) = (&mut self.flow.logic, &self.callees[&callee]);
        let Some(result) = contract.result.as_object().filter(|result| result.rest.is_none())
        else {
            return;
        };
        let mut some = Cond::FALSE;
        for ending in &contract.endings {
            let mut all = Cond::TRUE;
            for (name, member) in result.members.iter().take(MOST_RELATED) {
                let entry = logic.key(output, name.clone());
                let there = logic.test(entry, Test::Defined);
                let fits = match ending.iter().find(|(given, _)| given == name).map(|(_, ty)| ty) {
                    None => logic.not(there),
                    Some(ty) if *ty == member.ty || ty.is_unknown() => there,
                    Some(ty) => {
                        let tests = ty.variants().iter().map(|variant| match variant {
                            Type::Literal(value) => Test::Equals(logic.of_value(value)),
                            Type::Null => Test::NULL,
                            other => other.kind().map_or(Test::Defined, Test::Is),
                        });
                        let each: Vec<_> = Vec::from_iter(tests)
                            .into_iter()
                            .map(|test| logic.test(entry, test))
                            .collect();
                        let is_one = logic.any(each);
                        logic.and(there, is_one)
                    }
                };
                all = logic.and(all, fits);
            }
            some = logic.or(some, all);
        }
        self.flow.postconditions.insert(id, some);
    }

    /// When the tool has reported a failure, if `term` is a `structured` that the lock file describes.
    pub fn tool_failure(&mut self, term: TermId) -> Option<Cond> {
        let logic = &mut self.flow.logic;
        let Term::Key(output, key) = &logic[term].term else { return None };
        let (output, is_structured) =
            (*output, key == "structured" && logic[term].ty.is_nullable());
        (is_structured && logic[output].ty.as_object()?.members.contains_key("is_error")).then(
            || {
                let is_error = logic.key(output, "is_error");
                logic.test(is_error, Test::Truthy)
            },
        )
    }
}
