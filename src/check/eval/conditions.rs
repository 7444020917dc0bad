//! When each way out of a step is taken, and conditions that do not decide what they seem to.

use petgraph::visit::EdgeRef;

use super::WorkflowEval;
use super::rendered::{Form, forms};
use super::value::Value;
use crate::check::explain::article;
use crate::check::facts::{Decision, Frame, Location};
use crate::check::flow::ProgramPoint;
use crate::check::flow::graph::node;
use crate::check::logic::{Cond, Owner, Test};
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules};
use crate::ir::Exit;
use crate::ir::{StepId, StepKind, Target, Template, Type, ValueKind};
use crate::template::{self, BareMistake, convert, python};

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn exits(&mut self, id: StepId) {
        let kind = &self.facts.workflow[id].kind;
        let aborted = match kind {
            StepKind::Questions(_) => {
                let output = self.facts.output_term(id);
                let logic = &mut self.facts.flow.logic;
                let (outcome, aborted) = (logic.key(output, "outcome"), logic.text("aborted"));
                logic.test(outcome, Test::Equals(aborted))
            }
            _ => Cond::FALSE,
        };
        let (failed, implied) = (self.facts.failed(id), self.facts.success_implies(id));
        let succeeded = self.facts.flow.logic.without(implied, failed);
        let routes = self.routes(id, aborted, succeeded, implied);
        // A member's error routes are checked where its group runs.
        let graph = self.facts.flow.graph;
        let errors = match graph.is_reached(node(id)) || graph.groups_of(id).is_empty() {
            true => self.error_routes(id, self.frame(ProgramPoint::After(node(id)), id)),
            false => vec![Cond::FALSE; self.facts.workflow[id].error_routes.len()],
        };
        for edge in graph.leaving(node(id)) {
            let taken = match (*edge.weight(), kind) {
                (Exit::Error(at), _) => {
                    self.facts.flow.set_condition(edge.id(), errors[at]);
                    continue;
                }
                (Exit::Route(at), _) => routes[at],
                (Exit::GateOption(at), StepKind::Gate(gate)) => {
                    self.facts.selects(id, gate, at).unwrap_or(Cond::TRUE)
                }
                (Exit::Abort, _) => aborted,
                _ => self.facts.flow.logic.not(aborted),
            };
            let taken = self.facts.flow.logic.and(taken, succeeded);
            self.facts.flow.set_condition(edge.id(), taken);
        }
    }

    /// Checks a step's routes, and gives when each is taken. None is, once the step is `aborted`.
    /// They are tried where it has `succeeded`, of which `implied` is what that says of its output.
    fn routes(&mut self, id: StepId, aborted: Cond, succeeded: Cond, implied: Cond) -> Vec<Cond> {
        let step = &self.facts.workflow[id];
        let frame = self.frame(ProgramPoint::After(node(id)), id);
        let (mut open, mut taken) = (self.facts.flow.logic.not(aborted), Vec::new());
        // After one finding, any other about these conditions would only be its consequence.
        let mut can_judge = !step.gaps.routes;
        for route in &step.routes {
            let mut holds = Cond::TRUE;
            if let Some(when) = &route.when {
                let before = (self.state.diagnostics.len(), self.facts.hazards.len());
                let guard = self.facts.flow.logic.and(open, succeeded);
                let found = self.condition(Frame { guard, ..frame }, when);
                let is_clean = self.state.diagnostics.len() == before.0
                    && self.facts.hazards[before.1..]
                        .iter()
                        .all(|hazard| hazard.fails != Cond::TRUE);
                can_judge &= found.is_some() && is_clean;
                holds = found.unwrap_or_else(|| self.facts.flow.logic.undecided());
                can_judge = can_judge && self.is_decisive(id, holds, open, &taken);
                // What a step answers can be anything of its type, but other values depend on the route.
                let is_fresh = !matches!(step.kind, StepKind::Set(_)) && !step.kind.is_group();
                let logic = &self.facts.flow.logic;
                if can_judge
                    && !(is_fresh
                        && logic.asks_only(holds, |term| logic[term].owner == Owner::Step(id)))
                {
                    self.facts.decisions.push(Decision {
                        step: id,
                        route: taken.len(),
                        when: when.span,
                        open,
                        holds,
                    });
                }
            }
            let here = self.facts.flow.logic.and(open, holds);
            let guard = self.facts.flow.logic.and(here, succeeded);
            if *route.to == Target::End {
                self.result_entries(&route.output, Frame { guard, ..frame });
            } else {
                self.check_all(
                    Frame { guard, ..frame },
                    route.output.iter().map(|entry| &entry.value),
                );
            }
            taken.push(here);
            open = self.facts.flow.logic.without(open, holds);
            can_judge &= route.when.is_some();
        }
        let open = self.facts.flow.logic.and(open, implied);
        if can_judge && !step.routes.is_empty() && open != Cond::FALSE {
            self.facts.uncovered.push((id, open));
        }
        taken
    }

    /// Reports the next route's condition if it cannot go both ways, and says whether it can.
    fn is_decisive(&mut self, id: StepId, holds: Cond, open: Cond, earlier: &[Cond]) -> bool {
        let routes = &self.facts.workflow[id].routes;
        let Some(when) = &routes[earlier.len()].when else { return true };
        let logic = &mut self.facts.flow.logic;
        let (here, fails) = (logic.and(open, holds), logic.not(holds));
        let found = if logic.is_possible(here) {
            let Some(next) = routes.get(earlier.len() + 1).filter(|_| !logic.is_possible(fails))
            else {
                return true;
            };
            Diagnostic::new(rules::CONSTANT_CONDITION, when.span, "this condition is always true")
                .related(next.to.span, "so this route is never taken")
        } else if let Some(first) = earlier.iter().position(|&taken| {
            let both = logic.and(taken, holds);
            logic.is_possible(both)
        }) {
            let first = routes[first].when.as_ref().unwrap_or(when);
            let cause = if first.text == when.text {
                "this earlier route has the same condition"
            } else {
                "this earlier route wins"
            };
            Diagnostic::new(rules::DEAD_ROUTE, when.span, "this route is never taken")
                .related(first.span, cause)
                .help("routes are tried in order, and the first that holds wins")
        } else {
            Diagnostic::new(rules::CONSTANT_CONDITION, when.span, "this condition is never true")
        };
        self.state.diagnostics.push(found);
        false
    }

    /// When a `when` holds, unless it cannot be read.
    pub(super) fn condition(&mut self, frame: Frame<'p>, when: &'p Template) -> Option<Cond> {
        if !template::is_jinja_condition(&when.text) {
            let holds = self.eval(frame, when).bare(when)?;
            self.check_bare_mistakes(when);
            return Some(holds);
        }
        let pieces = self.render(frame, when)?;
        let mut holds = Cond::FALSE;
        for (applies, form) in forms(&mut self.facts.flow.logic, Some(&pieces)) {
            let truth = match form {
                Form::Text(text) if text.trim() == "None" => {
                    self.text_truth(when, applies, &Type::Null)
                }
                Form::Text(text) => convert::condition(&text).into(),
                Form::One(term, _) => self.printed_truth(when, applies, term.into()),
                Form::Mixed(_)
                    if form
                        .outline("")
                        .trim()
                        .to_lowercase()
                        .contains(|c| !"false0no".contains(c)) =>
                {
                    let found = Diagnostic::new(rules::CONSTANT_CONDITION, when.span, "this condition is always true")
                        .note("it is rendered as text, and all text but `false`, `0`, `no` or nothing counts as true");
                    self.state
                        .diagnostics
                        .push(found.help("put the whole expression inside one `{{ }}`"));
                    // Treating it as always true would hide what is wrong with the later routes.
                    return None;
                }
                Form::Mixed(_) => self.facts.flow.logic.undecided(),
            };
            let here = self.facts.flow.logic.and(applies, truth);
            holds = self.facts.flow.logic.or(holds, here);
        }
        Some(holds)
    }

    /// When a printed value counts as true.
    fn printed_truth(&mut self, when: &Template, applies: Cond, value: Value<'p>) -> Cond {
        let mut holds = Cond::FALSE;
        for operand in value.operands(&mut self.facts.flow.logic) {
            let logic = &mut self.facts.flow.logic;
            let truthy = logic.test(operand.term, Test::Truthy);
            let words: Option<Vec<_>> = operand
                .ty
                .variants()
                .iter()
                .map(|ty| if let Type::Literal(word) = ty { Some(word) } else { None })
                .collect();
            let truth = match (words, operand.ty.kind()) {
                (Some(words), _) => words
                    .into_iter()
                    .filter(|word| convert::condition(&python::to_text(word)))
                    .fold(Cond::FALSE, |any, word| {
                        let word = logic.of_value(word);
                        let is_word = logic.test(operand.term, Test::Equals(word));
                        logic.or(any, is_word)
                    }),
                (_, Some(ValueKind::Array | ValueKind::Object) | None)
                    if !operand.ty.is_unknown() =>
                {
                    let (applies, empty) = (logic.and(applies, operand.when), logic.not(truthy));
                    let misread = logic.and(applies, empty);
                    self.text_truth(when, misread, &operand.ty)
                }
                _ => truthy,
            };
            let here = self.facts.flow.logic.and(operand.when, truth);
            holds = self.facts.flow.logic.or(holds, here);
        }
        holds
    }

    /// Null and empty collections print as text, which counts as true.
    fn text_truth(&mut self, when: &Template, misread: Cond, ty: &Type) -> Cond {
        if self.facts.flow.logic.is_possible(misread) {
            let (printed, help) = match ty.kind() {
                None => ("None", "add `| default(false)`, or test it with `is not none`"),
                Some(ValueKind::Array) => ("[]", "compare its size: `| length > 0`"),
                Some(_) => ("{}", "compare its size: `| length > 0`"),
            };
            let message = format!("this condition is true even when it gives `{printed}`");
            let found = Diagnostic::new(rules::CONDITION_AS_TEXT, when.span, message)
                .label(format!("this can be {}", article(ty)))
                .remedy(Remedy::Filter(
                    when.span,
                    if ty.kind().is_some() { "length > 0" } else { "default(false)" },
                ));
            self.state.diagnostics.push(found.note("it is rendered as text, and all text but `false`, `0`, `no` or nothing counts as true").help(help));
        }
        Cond::TRUE
    }

    fn check_bare_mistakes(&mut self, when: &'p Template) {
        for mistake in template::bare_mistakes(&when.text) {
            let found = match mistake {
                BareMistake::Assignment(at) => {
                    let span = self.facts.span(Location::In(when, at));
                    let found = Diagnostic::new(
                        rules::CONSTANT_CONDITION,
                        span,
                        "`=` does not compare: the condition is just its right side",
                    );
                    found.help("write `==`").fix(Fix::certain(span, "=="))
                }
                BareMistake::IgnoredTail(at) => {
                    let found = Diagnostic::new(
                        rules::CONSTANT_CONDITION,
                        self.facts.span(Location::In(when, at)),
                        "this part of the condition is never evaluated",
                    );
                    found.help("join the parts with `and` or `or`")
                }
            };
            self.state.diagnostics.push(found);
        }
    }
}
