//! Takes a condition back over an edge, and out of a workflow into its caller.

use rustc_hash::FxHashMap;

use super::Prover;
use super::reach::callee;
use crate::check::flow::PathConstraints;
use crate::check::flow::graph::Edge;
use crate::check::logic::{Cond, Owner, Term, TermId, Test};
use crate::ir::policy::Place;
use crate::ir::{Step, StepKind, TemplateRole, TrimStrategy, Type, Workflow, WorkflowId};

/// Past this many tests of a callee's inputs, its caller knows nothing of them.
const MOST_TESTS: usize = 64;

/// A value that is each term under its condition.
pub type Cases = Vec<(Cond, TermId)>;

impl Prover<'_, '_> {
    /// What must hold before the step that `edge` leaves, for `needs` to hold at its end.
    pub fn before_edge(&mut self, id: WorkflowId, edge: Edge, needs: Cond) -> Cond {
        if self.may_read_dropped_result(id, edge) {
            self.has_guessed = true;
            return Cond::TRUE;
        }
        let flow = &mut self.facts[id.0 as usize].flow;
        let known = self.preconditions.entry((id, edge, needs));
        *known.or_insert_with(|| flow.precondition(edge, needs, &PathConstraints::default()))
    }

    /// Whether the edge's own condition plainly rules out `after`. This is far cheaper than [`Self::before_edge`].
    pub fn contradicts(&mut self, id: WorkflowId, edge: Edge, after: Cond) -> bool {
        let taken = self.flow(id).condition(edge);
        self.logic(id).and(taken, after) == Cond::FALSE && !self.may_read_dropped_result(id, edge)
    }

    /// `Flow` takes a result to stay once it is there. Where results are dropped, only a step's own can be relied on.
    fn may_read_dropped_result(&self, id: WorkflowId, edge: Edge) -> bool {
        let (reach, program) = (self.reach, self.reach.program);
        drops_results(&program[id])
            && reach
                .step_before(id, edge)
                .is_some_and(|it| self.reads_other_steps(id, &program[it]))
    }

    fn reads_other_steps(&self, id: WorkflowId, step: &Step) -> bool {
        let names = &self.facts[id.0 as usize].steps_by_name;
        // What a `set` step reads of itself is from an earlier pass.
        let is_set = matches!(step.kind, StepKind::Set(_));
        let is_other = |name: &str| (is_set || name != *step.name) && names.contains_key(name);
        let deciding = step.templates().filter(|(role, _)| {
            matches!(
                role,
                TemplateRole::Condition | TemplateRole::SetValue | TemplateRole::MappedInput
            )
        });
        let mut words =
            deciding.flat_map(|(_, it)| it.text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        words.any(|word| {
            is_other(word) || crate::ir::scope::flattened(word).any(|(name, _)| is_other(name))
        })
    }

    /// The part of `needs`, at the start of a workflow, that is about its inputs.
    pub fn on_inputs(&mut self, id: WorkflowId, needs: Cond) -> Cond {
        let needs = self.flow(id).at_start(needs);
        let logic = self.logic(id);
        logic.terms_in(needs).into_iter().fold(needs, |needs, term| {
            if logic[term].owner == Owner::Constant {
                needs
            } else {
                logic.for_some_value(term, needs)
            }
        })
    }

    /// What must hold before `call`, for `needs` to hold at the start of its workflow.
    pub fn before_call(&mut self, call: Place, needs: Cond) -> Cond {
        let Some(callee) = callee(&self.reach.program[call]).filter(|_| !needs.is_constant())
        else {
            return needs;
        };
        let (mut needs, mut tests) = (self.flow(callee).at_start(needs), Vec::new());
        for term in self.logic(callee).terms_in(needs) {
            let argument = self.argument(call, callee, term).filter(|_| tests.len() < MOST_TESTS);
            let Some(argument) = argument else {
                needs = self.logic(callee).for_some_value(term, needs);
                continue;
            };
            for test in self.logic(callee).tests_in(needs, term) {
                let mut theirs = test;
                if let Test::Equals(constant) = test {
                    let value = self.logic(callee).constant(constant).cloned().unwrap_or_default();
                    theirs = Test::Equals(self.logic(call.workflow).of_value(&value));
                }
                tests.push((term, test, self.logic(call.workflow).test_cases(&argument, theirs)));
            }
        }
        self.translate([callee, call.workflow], needs, &tests, &mut FxHashMap::default())
    }

    /// `cond` in the caller's terms. `tests` has each of its tests, with when the caller's value passes it.
    fn translate(
        &mut self,
        workflows @ [callee, caller]: [WorkflowId; 2],
        cond: Cond,
        tests: &[(TermId, Test, Cond)],
        done: &mut FxHashMap<Cond, Cond>,
    ) -> Cond {
        let Some((&(term, test, passes), rest)) =
            tests.split_first().filter(|_| !cond.is_constant())
        else {
            return (cond != Cond::FALSE).into();
        };
        if let Some(&known) = done.get(&cond) {
            return known;
        }
        if !self.spend() {
            self.has_guessed = true;
            return Cond::TRUE;
        }
        let [yes, no] = [Cond::TRUE, Cond::FALSE].map(|answer| {
            let mut settle = |_: &mut _, of, asked| (of == term && asked == test).then_some(answer);
            let settled = self.logic(callee).rewrite(cond, &mut settle);
            self.translate(workflows, settled, rest, done)
        });
        let translated = self.logic(caller).choose(passes, yes, no);
        done.insert(cond, translated);
        translated
    }

    /// What `call` passes for `term`, if that is an input of its workflow or a part of one.
    pub fn argument(&mut self, call: Place, callee: WorkflowId, term: TermId) -> Option<Cases> {
        let (Term::Workflow, keys) = self.logic(callee).path(term) else { return None };
        let keys: Vec<String> =
            keys.strip_prefix(&["input"])?.iter().map(|key| (*key).to_owned()).collect();
        let (name, keys) = keys.split_first()?;
        let mut cases = self.input(call, callee, name)?;
        let logic = self.logic(call.workflow);
        for (_, term) in &mut cases {
            *term = keys.iter().fold(*term, |term, key| logic.key(term, key.clone()));
        }
        Some(cases)
    }

    fn input(&mut self, call: Place, callee: WorkflowId, name: &str) -> Option<Cases> {
        let program = self.reach.program;
        let StepKind::Call(step) = &program[call].kind else { return None };
        if drops_results(&program[call.workflow])
            && self.reads_other_steps(call.workflow, &program[call])
        {
            return None;
        }
        let facts = &mut self.facts[call.workflow.0 as usize];
        let mut cases = Cases::new();
        let mut is_given = Cond::FALSE;
        match &step.input_mapping {
            _ if program[call].gaps.input => return None,
            Some(mapping) if mapping.iter().any(|entry| *entry.name == name) => {
                let mapped = facts.for_policies.mapped_inputs.get(&(call.step, name.to_owned()))?;
                // A value of unknown type may not survive being printed: `False` comes back as text.
                let is_known =
                    |&(_, term): &(Cond, TermId)| facts.flow.logic[term].ty != Type::Unknown;
                return mapped.iter().all(is_known).then(|| mapped.clone());
            }
            Some(_) => {}
            None => {
                let inputs = facts.inputs_term();
                let term = facts.flow.logic.key(inputs, name.to_owned());
                is_given = facts.flow.logic.test(term, Test::Defined);
                cases.push((is_given, term));
            }
        }
        if let Some(fallback) = program[callee].input(name).and_then(|input| input.fallback()) {
            let logic = &mut facts.flow.logic;
            if fallback.to_string().contains("${") {
                return None;
            }
            cases.push((logic.not(is_given), logic.of_value(&fallback)));
        }
        Some(cases)
    }
}

fn drops_results(workflow: &Workflow) -> bool {
    workflow.context.max_tokens.is_some() && workflow.context.trim != TrimStrategy::Truncate
}
