//! What is known about a program once its templates have been evaluated. Passes read it.
//!
//! To ask a question about runs, take a term (`output_term`, `inputs_term`), make a condition of it
//! with `flow.logic`, and give that to `flow.route_to`, `can_happen` or `never_happens`. Asking takes
//! `&mut`, because terms and conditions are interned and searches share a budget.

mod contract;
mod hazard;
mod index;
pub mod interpreters;
mod location;
mod outcome;
mod relations;
mod streams;
mod taint;
mod types;

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use super::flow::graph::Graph;
use super::logic::Cond;
use crate::ir::{Program, StepId, Workflow, WorkflowId};
use crate::source::{Sources, Span};
pub use contract::{Contract, InputUse};
pub use hazard::{AbsenceReason, Absent, Hazard, HazardKind, Witness};
pub use index::{Candidate, CandidateKind, Inferred, PendingUse, Presence, Query, Signature, Use};
pub use location::{Frame, Location, SpanFinder, end_of};
pub use taint::{Move, Sink, Slot, TaintGraph};
use types::StepTypes;

pub struct ProgramFacts<'p> {
    pub sources: &'p Sources,
    pub query: &'p Query,
    /// One for each of the program's workflows.
    pub workflows: Vec<Facts<'p>>,
    pub taint: TaintGraph<'p>,
    /// What an editor or `show` can use.
    pub inferred: Inferred,
}

/// The facts of one workflow.
pub struct Facts<'p> {
    pub program: &'p Program,
    pub sources: &'p Sources,
    pub id: WorkflowId,
    pub workflow: &'p Workflow,
    pub steps_by_name: FxHashMap<&'p str, StepId>,
    /// Whether a step calls this workflow, and so may leave a required input out.
    pub is_called: bool,
    /// The contracts of the workflows that it calls, as far as recursion lets them be known.
    pub callees: FxHashMap<WorkflowId, Contract>,
    pub contract: Contract,
    /// The route graph, and when each of its edges is taken.
    pub flow: Flow<'p>,
    pub types: StepTypes,
    pub hazards: Vec<Hazard<'p>>,
    /// For each step whose routes may all be false, when they are.
    pub uncovered: Vec<(StepId, Cond)>,
    /// The conditions that are sound in themselves, and read more than their step's own answer.
    pub decisions: Vec<Decision>,
    pub inputs_read: FxHashSet<Cow<'p, str>>,
    /// Whether some template does not parse, or includes a file that is not known.
    pub has_unread_template: bool,
    /// Empty unless an editor asked for them.
    pub uses: Vec<PendingUse<'p>>,
    /// Whether evaluation reached its limit, so that some templates were not read.
    pub is_partial: bool,
    pub for_policies: PolicyFacts,
    spans: SpanFinder<'p>,
}

/// What is recorded only for a program that has policies.
#[derive(Default)]
pub struct PolicyFacts {
    /// In the root: for each policy, when its `unless` is true.
    pub excuses: Vec<Cond>,
    /// For each templated `model`, the names that it can give, unless they cannot be listed.
    pub models: FxHashMap<StepId, Option<Vec<(Cond, String)>>>,
    /// What each entry of a step's `input_mapping` gives: each term under its condition.
    pub mapped_inputs: FxHashMap<(StepId, String), Vec<(Cond, super::logic::TermId)>>,
}

/// The `when` of a route.
#[derive(Clone, Copy)]
pub struct Decision {
    pub step: StepId,
    pub route: usize,
    pub when: Span,
    /// When no earlier route is taken.
    pub open: Cond,
    pub holds: Cond,
}

impl<'p> Facts<'p> {
    /// What is known before any template is read.
    pub fn new(
        program: &'p Program,
        id: WorkflowId,
        graph: &'p Graph,
        sources: &'p Sources,
    ) -> Self {
        let workflow = &program[id];
        let mut steps_by_name =
            FxHashMap::with_capacity_and_hasher(workflow.steps.len(), Default::default());
        for (step, named) in workflow.named_steps() {
            steps_by_name.entry(named.name.as_str()).or_insert(step);
        }
        Self {
            program,
            sources,
            id,
            workflow,
            steps_by_name,
            is_called: false,
            callees: FxHashMap::default(),
            contract: Contract::declared(workflow, graph),
            flow: Flow::new(workflow, graph),
            types: StepTypes::new(workflow.steps.len()),
            hazards: Vec::new(),
            uncovered: Vec::new(),
            decisions: Vec::new(),
            has_unread_template: false,
            inputs_read: FxHashSet::default(),
            uses: Vec::new(),
            is_partial: false,
            for_policies: PolicyFacts::default(),
            spans: SpanFinder::default(),
        }
    }

    pub fn span(&mut self, location: Location<'p>) -> Span {
        self.spans.span(location, self.sources)
    }
}

impl<'p> std::ops::Index<WorkflowId> for ProgramFacts<'p> {
    type Output = Facts<'p>;

    fn index(&self, id: WorkflowId) -> &Facts<'p> {
        &self.workflows[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::Settings;
    use crate::check::flow::graph::{Graph, node};
    use crate::check::flow::{ProgramPoint, SearchResult};
    use crate::check::logic::Test;
    use crate::check::{Query, eval, testing};

    /// Asks what a new pass might: can `deploy` start while the tests' exit code is not 0?
    /// Gives the route if it can, and whether it is proved that it cannot.
    fn deploys_untested(otherwise: &str) -> (Option<String>, bool) {
        let text = format!(
            "agents:
  - {{name: tests, type: script, command: t, routes: [{{to: deploy, when: exit_code == 0}}, {{to: repair}}]}}
  - {{name: repair, prompt: Repair it., routes: [{{to: {otherwise}}}]}}
  - {{name: deploy, type: script, command: d}}"
        );
        let analysis = testing::analysis(&text, &Settings::default());
        let (program, query) = (analysis.program.as_ref().unwrap(), Query::default());
        let graphs = [Graph::new(program.root())];
        let mut facts =
            eval::evaluate(program, &graphs, &analysis.sources, &query, &mut Vec::new());
        let facts = &mut facts.workflows[0];

        let output = facts.output_term(facts.steps_by_name["tests"]);
        let logic = &mut facts.flow.logic;
        let (exit_code, zero) = (logic.key(output, "exit_code"), logic.number(0.0));
        let passed = logic.test(exit_code, Test::Equals(zero));
        let failed = logic.not(passed);
        let deploy = ProgramPoint::Before(node(facts.steps_by_name["deploy"]));
        let route = match facts.flow.route_to(deploy, failed) {
            SearchResult::Route(route) => Some(facts.flow.describe(&route)),
            _ => None,
        };
        (route, facts.flow.never_happens(deploy, failed))
    }

    #[test]
    fn a_question_about_runs_gets_a_route_a_proof_or_neither() {
        assert_eq!(deploys_untested("deploy"), (Some("tests → repair → deploy".into()), false));
        assert_eq!(deploys_untested("tests"), (None, true));
        assert_eq!(deploys_untested("no_such_step"), (None, false));
    }
}
