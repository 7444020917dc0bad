//! What only the proofs of policies need evaluated: `unless`, and the names of templated models.

use super::WorkflowEval;
use super::template::{Piece, Printed};
use crate::check::facts::Frame;
use crate::check::flow::ProgramPoint;
use crate::check::logic::{Cond, TermId, Test};
use crate::ir::scope::View;
use crate::ir::{Model, StepId, Template, Type, WorkflowId};
use crate::template::python;

/// Past this many names, a model counts as free text.
const MOST_NAMES: usize = 256;

impl<'p> WorkflowEval<'_, 'p> {
    /// Notes when each policy's `unless` is true.
    pub(super) fn excuses(&mut self) {
        if self.facts.id != WorkflowId::ROOT {
            return;
        }
        let point = ProgramPoint::Before(self.facts.flow.graph.entry);
        let frame =
            Frame { point, step: None, view: View::EVERYTHING, guard: Cond::TRUE, item: None };
        for policy in &self.facts.program.policies {
            let holds = policy.unless.as_ref().and_then(|unless| {
                let (holds, fails) =
                    self.aside(|this| this.eval(frame, unless).unflattened(unless));
                Some(self.facts.flow.logic.without(holds?, fails))
            });
            self.facts.for_policies.excuses.push(holds.unwrap_or(Cond::FALSE));
        }
    }

    /// Notes every name that a step's `model` can give, and when, if its type lists them.
    pub(super) fn model_names(&mut self, id: StepId, model: &'p Model, frame: Frame<'p>) {
        let is_needed =
            !self.facts.program.policies.is_empty() || self.state.query.policies.worst_case;
        let is_template = |it: &&Template| is_needed && it.text.contains('{');
        let Some(template) = model.model.as_ref().filter(is_template) else { return };
        let (pieces, _) = self.aside(|this| this.render(frame, template));
        let names = pieces.and_then(|pieces| self.texts(&pieces));
        // A member of several groups is evaluated once for each.
        let known = self.facts.for_policies.models.entry(id).or_insert(Some(Vec::new()));
        *known = known.take().zip(names).map(|(known, more)| [known, more].concat());
    }

    /// Evaluates without reporting anything, and also gives when the evaluation fails.
    fn aside<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> (T, Cond) {
        let (found, hazards, uses) =
            (self.state.diagnostics.len(), self.facts.hazards.len(), self.facts.uses.len());
        let value = evaluate(self);
        self.state.diagnostics.truncate(found);
        self.facts.uses.truncate(uses);
        let logic = &mut self.facts.flow.logic;
        let fails = self.facts.hazards.drain(hazards..).fold(Cond::FALSE, |fails, hazard| {
            let here = logic.and(hazard.frame.guard, hazard.fails);
            logic.or(fails, here)
        });
        (value, fails)
    }

    fn texts(&mut self, pieces: &[Piece<'p>]) -> Option<Vec<(Cond, String)>> {
        let mut texts = vec![(Cond::TRUE, String::new())];
        for piece in pieces {
            let endings = match &piece.printed {
                _ if piece.in_loop => return None,
                Printed::Text(text) => vec![(Cond::TRUE, (*text).to_owned())],
                Printed::Value(value, _) => {
                    let each = value.terms().map(|(when, term)| self.values(when, term));
                    each.collect::<Option<Vec<_>>>()?.concat()
                }
            };
            let logic = &mut self.facts.flow.logic;
            for (before, text) in std::mem::take(&mut texts) {
                for (when, ending) in &endings {
                    texts.push((logic.all([before, piece.when, *when]), format!("{text}{ending}")));
                }
                texts.push((logic.without(before, piece.when), text));
            }
            texts.retain(|(when, _)| logic.is_possible(*when));
            if texts.len() > MOST_NAMES {
                return None;
            }
        }
        Some(texts)
    }

    /// Each text that `term` prints as, under its condition.
    fn values(&mut self, when: Cond, term: TermId) -> Option<Vec<(Cond, String)>> {
        let flow = &mut self.facts.flow;
        let logic = &mut flow.logic;
        let literal = |ty: &Type| match ty {
            Type::Literal(value) => Some((**value).clone()),
            Type::Null => Some(serde_json::Value::Null),
            _ => None,
        };
        // The type of a `set` value is wider than its constants.
        let defined = flow.definitions.get(&term).and_then(|cases| {
            cases.iter().map(|&(_, term)| logic.constant(term).cloned()).collect::<Option<Vec<_>>>()
        });
        let values = defined.or_else(|| logic[term].ty.variants().iter().map(literal).collect())?;
        let text = |value| {
            let constant = logic.of_value(&value);
            let is_it = logic.test(term, Test::Equals(constant));
            (logic.and(when, is_it), python::to_text(&value))
        };
        Some(values.into_iter().map(text).collect())
    }
}
