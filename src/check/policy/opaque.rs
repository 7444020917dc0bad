//! Whether a route that a search has found depends on a condition that the analysis does not look into.
//!
//! A search takes a test such as `'x' in text` to go either way. That is true enough of text that a
//! run is free to choose. It is not of a value that the policy asks about too, as in
//! `exit_code | abs == 0`, nor of one that constants or a count decide.

use std::iter::successors;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Prover;
use super::search::Route;
use crate::check::logic::{Cond, Term, TermId};
use crate::ir::policy::Place;
use crate::ir::{Type, WorkflowId};

/// Operations on text that give each of their results for more than one text.
const MANY_TO_ONE: [&str; 7] = ["endswith", "in", "lower", "startswith", "strip", "trim", "upper"];

type Value = (WorkflowId, TermId);

/// What is known of the values that conditions test.
#[derive(Default)]
pub struct TestedValues {
    by_condition: FxHashMap<(WorkflowId, Cond), Rc<[Tested]>>,
    /// How many of each workflow's tests, in order, are known to be of values that are taken as they come.
    plain: FxHashMap<WorkflowId, usize>,
}

/// A value that a condition tests, behind any `set` steps and calls that only pass it on.
struct Tested {
    value: Value,
    is_computed: bool,
    /// The inputs and results that it comes from, each as the chain of terms from its root.
    sources: Vec<Vec<Value>>,
    /// Whether it depends on a count, and on its own value in an earlier pass.
    counts: bool,
    accumulates: bool,
    /// Whether free text can give it any of its values while avoiding the one that a milestone names.
    is_loose: bool,
}

enum Origin {
    /// It may be anything of its type.
    Free,
    /// The route decides it.
    Route,
    /// The analysis follows it back to these.
    Followed(Vec<Value>),
    Computed(Vec<Value>),
}

impl Prover<'_, '_> {
    /// A step that `route` leaves by such a condition. A route that `counts_passes` must
    /// take each loop as often as it shows; for another, a count only decides how often.
    pub fn opaque_step(&mut self, route: &Route, counts_passes: bool) -> Option<Place> {
        if (0..self.facts.len() as u32).all(|id| self.tests_only_plain_values(WorkflowId(id))) {
            return None;
        }
        let (of_excuse, mut of_milestones) =
            (self.tested_by(WorkflowId::ROOT, self.applies), Vec::new());
        for (workflow, _, way) in route.edges().filter(|(.., way)| way.after != Cond::TRUE) {
            of_milestones.push(self.tested_by(workflow, way.after));
        }
        let mut by_root = FxHashMap::<Value, Vec<&Tested>>::default();
        for tested in of_milestones.iter().flat_map(|it| it.iter()) {
            for source in &tested.sources {
                by_root.entry(source[0]).or_default().push(tested);
            }
        }
        let is_decided = |it: &Tested| match counts_passes {
            true => it.sources.is_empty() || it.accumulates,
            false => it.sources.is_empty() && !it.counts,
        };
        let is_opaque = |it: &Tested| {
            let near = it.sources.iter().filter_map(|source| by_root.get(&source[0])).flatten();
            let mut asked = near
                .copied()
                .filter(|asked| !it.is_loose || asked.is_computed)
                .chain(of_excuse.iter());
            it.is_computed && is_decided(it) || asked.any(|asked| it.is_tied_to(asked))
        };
        route.edges().find_map(|(workflow, edge, way)| {
            let taken = self.flow(workflow).condition(edge);
            match !taken.is_constant() && self.tested_by(workflow, taken).iter().any(&is_opaque) {
                true => self.reach.step_before(workflow, edge),
                false => way.opaque,
            }
        })
    }

    fn tests_only_plain_values(&mut self, workflow: WorkflowId) -> bool {
        let mut count = self.tested.plain.get(&workflow).copied().unwrap_or(0);
        while let Some(&(term, _)) = self.logic(workflow).questions().get(count)
            && matches!(self.origin((workflow, term)), Origin::Free | Origin::Route)
        {
            count += 1;
        }
        self.tested.plain.insert(workflow, count);
        count == self.logic(workflow).questions().len()
    }

    fn tested_by(&mut self, workflow: WorkflowId, cond: Cond) -> Rc<[Tested]> {
        if let Some(known) = self.tested.by_condition.get(&(workflow, cond)) {
            return known.clone();
        }
        let mut pending = self.values_in(workflow, cond);
        let (mut seen, mut tested) = (FxHashSet::default(), Vec::new());
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            match self.origin(value) {
                Origin::Route => {}
                Origin::Followed(parts) => pending.extend(parts),
                Origin::Free => tested
                    .push(Tested { sources: vec![self.chain(value)], ..Tested::new(value, false) }),
                Origin::Computed(parts) => tested.push(self.computed(value, parts)),
            }
        }
        self.tested.by_condition.entry((workflow, cond)).or_insert(tested.into()).clone()
    }

    fn computed(&mut self, value: Value, mut pending: Vec<Value>) -> Tested {
        let (mut tested, mut seen) = (Tested::new(value, true), FxHashSet::default());
        while let Some(part) = pending.pop() {
            if !seen.insert(part) {
                continue;
            }
            match self.origin(part) {
                Origin::Free => tested.sources.push(self.chain(part)),
                Origin::Route => tested.counts = true,
                Origin::Followed(parts) | Origin::Computed(parts) => pending.extend(parts),
            }
        }
        let is_loose = tested.sources.len() == 1 && self.is_from_free_text(value);
        Tested { accumulates: seen.contains(&value), is_loose, ..tested }
    }

    fn is_from_free_text(&mut self, (workflow, mut term): Value) -> bool {
        let logic = &self.facts[workflow.0 as usize].flow.logic;
        while let Term::Applied(name, operands) = &logic[term].term
            && MANY_TO_ONE.contains(name)
        {
            term = operands[usize::from(*name == "in")];
        }
        logic[term].ty == Type::String && matches!(self.origin((workflow, term)), Origin::Free)
    }

    fn origin(&mut self, value @ (workflow, term): Value) -> Origin {
        if let Some(cases) = self.flow(workflow).definitions.get(&term).cloned() {
            return Origin::Followed(self.values_of_cases(workflow, &cases));
        }
        let flow = &self.facts[workflow.0 as usize].flow;
        let operands =
            || flow.logic[term].term.operands().iter().map(|&it| (workflow, it)).collect();
        match &flow.logic[term].term {
            Term::Null | Term::Bool(_) | Term::Number(_) | Term::Text(_) | Term::Plus(..) => {
                Origin::Followed(operands())
            }
            Term::Runs(_) | Term::Iteration | Term::Recent(_) | Term::History | Term::Context => {
                Origin::Route
            }
            // `failed` and `survives` are the analysis's own questions about a step's outcome.
            Term::Workflow | Term::Step(_) | Term::Applied("failed" | "survives", _) => {
                Origin::Free
            }
            Term::Unique(_, parts) if parts.is_empty() => Origin::Free,
            Term::Applied(..) | Term::Item(..) | Term::Unique(..) => Origin::Computed(operands()),
            &Term::Length(of) => match self.origin((workflow, of)) {
                Origin::Free => Origin::Followed(vec![(workflow, of)]),
                _ => Origin::Computed(vec![(workflow, of)]),
            },
            Term::Key(..) => {
                let is_set =
                    self.chain(value).iter().any(|(_, it)| flow.definitions.contains_key(it));
                match flow.logic.path(term).0 {
                    Term::Step(_) if !is_set => Origin::Free,
                    Term::Workflow => self.arguments(value).map_or(Origin::Free, Origin::Followed),
                    _ => Origin::Computed(operands()),
                }
            }
        }
    }

    /// What its workflow's callers pass for an input, if that is known of them all.
    fn arguments(&mut self, (callee, term): Value) -> Option<Vec<Value>> {
        let (reach, mut values) = (self.reach, Vec::new());
        for &call in (callee != WorkflowId::ROOT).then(|| reach.callers(callee))? {
            let cases = self.argument(call, callee, term)?;
            values.extend(self.values_of_cases(call.workflow, &cases));
        }
        Some(values)
    }

    fn values_of_cases(&self, workflow: WorkflowId, cases: &[(Cond, TermId)]) -> Vec<Value> {
        let deciding = cases.iter().flat_map(|&(when, _)| self.values_in(workflow, when));
        deciding.chain(cases.iter().map(|&(_, term)| (workflow, term))).collect()
    }

    fn values_in(&self, workflow: WorkflowId, cond: Cond) -> Vec<Value> {
        let terms = self.facts[workflow.0 as usize].flow.logic.terms_in(cond);
        terms.into_iter().map(|term| (workflow, term)).collect()
    }

    /// The objects that hold a value, from the outermost, and then itself.
    fn chain(&self, (workflow, term): Value) -> Vec<Value> {
        let logic = &self.facts[workflow.0 as usize].flow.logic;
        let owner = |&it: &TermId| {
            if let Term::Key(owner, _) = logic[it].term { Some(owner) } else { None }
        };
        let mut chain = Vec::from_iter(successors(Some(term), owner).map(|it| (workflow, it)));
        chain.reverse();
        chain
    }
}

impl Tested {
    fn new(value: Value, is_computed: bool) -> Self {
        Self {
            value,
            is_computed,
            sources: Vec::new(),
            counts: false,
            accumulates: false,
            is_loose: false,
        }
    }

    /// Whether a test of one may decide a test of the other, without the analysis knowing.
    fn is_tied_to(&self, other: &Self) -> bool {
        let is_shared = |own: &Vec<Value>| {
            other.sources.iter().any(|theirs| own.starts_with(theirs) || theirs.starts_with(own))
        };
        (self.is_computed || other.is_computed)
            && self.value != other.value
            && self.sources.iter().any(is_shared)
    }
}
