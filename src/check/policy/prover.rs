//! What every proof works with, and how far a route that it finds can be trusted.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::FILL_GAPS;
use super::abilities::{self, Need};
use super::opaque::TestedValues;
use super::reach::Reach;
use crate::check::facts::{Facts, Location, SpanFinder};
use crate::check::flow::Flow;
use crate::check::flow::graph::Edge;
use crate::check::logic::{Cond, Logic};
use crate::diagnostic::Diagnostic;
use crate::ir::policy::{PerStep, Place};
use crate::ir::{Ability, Program, Template, TemplateRole, WorkflowId};
use crate::limits;
use crate::source::Span;

const TEST_DIRECTLY: &str = "decide it closer to the step, with a route that tests it directly";

pub struct Prover<'a, 'p> {
    pub reach: &'a Reach<'p>,
    pub facts: &'a mut [Facts<'p>],
    /// The runs that the present policy does not excuse, as a condition at their start.
    pub applies: Cond,
    /// How many more edges the searches for this policy may pass.
    pub fuel: usize,
    /// Whether a condition was dropped, so that a route may be one that no run takes.
    pub has_guessed: bool,

    // All policies and findings share these answers.
    pub preconditions: FxHashMap<(WorkflowId, Edge, Cond), Cond>,
    pub tested: TestedValues,
    needs: &'a PerStep<OnceCell<Vec<Need<'p>>>>,
    has_unknown_condition: OnceCell<PerStep<bool>>,
    /// For each template that a finding has pointed into, by its place.
    spans: FxHashMap<Span, SpanFinder<'p>>,
}

/// Why a search has given neither a proof nor a route that a run can surely take.
#[derive(Clone, Copy)]
pub enum Doubt {
    LostRoutes(WorkflowId),
    SearchLimit,
    UnknownCondition,
    DroppedCondition,
    /// The route leaves this step by a condition that the analysis does not look into.
    OpaqueCondition(Place),
}

impl<'a, 'p> Prover<'a, 'p> {
    pub fn new(
        reach: &'a Reach<'p>,
        facts: &'a mut [Facts<'p>],
        needs: &'a PerStep<OnceCell<Vec<Need<'p>>>>,
    ) -> Self {
        let (preconditions, tested, has_unknown_condition, spans) = Default::default();
        let (applies, fuel, has_guessed) = (Cond::TRUE, 0, false);
        Self {
            reach,
            facts,
            applies,
            fuel,
            has_guessed,
            preconditions,
            tested,
            needs,
            has_unknown_condition,
            spans,
        }
    }

    /// Turns to the next policy.
    pub fn begin(&mut self, applies: Cond) {
        self.fuel = limits::POLICY_EDGES + 32 * self.reach.live.len();
        (self.applies, self.has_guessed) = (applies, false);
    }

    pub fn flow(&mut self, workflow: WorkflowId) -> &mut Flow<'p> {
        &mut self.facts[workflow.0 as usize].flow
    }

    pub fn logic(&mut self, workflow: WorkflowId) -> &mut Logic<'p> {
        &mut self.flow(workflow).logic
    }

    /// Counts one edge, and says whether there was fuel for it.
    pub fn spend(&mut self) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        self.fuel > 0
    }

    pub fn needs(&self, place: Place) -> &'a [Need<'p>] {
        let program = self.reach.program;
        self.needs[place].get_or_init(|| abilities::needs(program, &program[place]))
    }

    pub fn may_have(&self, place: Place, ability: Ability) -> bool {
        let mut abilities = self.needs(place).iter().flat_map(|need| &need.abilities);
        abilities.any(|&it| it == ability || it == Ability::Shell)
    }

    pub fn span(&mut self, location: Location<'p>) -> Span {
        let (Location::In(&Template { span, .. }, _) | Location::At(span)) = location;
        self.spans.entry(span).or_default().span(location, self.facts[0].sources)
    }

    /// Why a search gave neither a route nor a proof.
    pub fn doubt_of_search(&self) -> Doubt {
        self.reach.incomplete().map_or(Doubt::SearchLimit, Doubt::LostRoutes)
    }

    /// Whether some conditions on a route through these steps were left out of its search.
    pub fn doubt_of_route(&self, steps: &[Place]) -> Option<Doubt> {
        let program = self.reach.program;
        let has_unknown_condition = self.has_unknown_condition.get_or_init(|| {
            PerStep::new(program, |place| {
                let mut templates = program[place].templates();
                program[place].gaps.routes
                    || templates.any(|(role, it)| role == TemplateRole::Condition && it.gap)
            })
        });
        if steps.iter().any(|&it| has_unknown_condition[it]) {
            return Some(Doubt::UnknownCondition);
        }
        let is_approximate = |place: &Place| {
            let facts = &self.facts[place.workflow.0 as usize];
            facts.is_partial || facts.flow.logic.approximated() > 0
        };
        (self.has_guessed || steps.iter().any(is_approximate)).then_some(Doubt::DroppedCondition)
    }
}

impl Doubt {
    pub fn reason(self, program: &Program) -> String {
        match self {
            Self::LostRoutes(id) => format!("some routes of `{}` are not known", program[id].name.0),
            Self::SearchLimit => "the search reached its limit".to_owned(),
            Self::UnknownCondition => "a condition on that route is not known".to_owned(),
            Self::DroppedCondition => "not all conditions could be followed: they are too many, or `context.max_tokens` may drop what they read".to_owned(),
            Self::OpaqueCondition(place) => format!(
                "a route of `{}` tests a value that is computed in a way that the checker does not follow",
                *program[place].name
            ),
        }
    }

    /// Adds its reason to a finding, and what would settle it.
    pub fn explain(self, program: &Program, finding: Diagnostic) -> Diagnostic {
        finding.note(self.reason(program)).help(match self {
            Self::LostRoutes(_) | Self::UnknownCondition => FILL_GAPS,
            Self::SearchLimit | Self::DroppedCondition | Self::OpaqueCondition(_) => TEST_DIRECTLY,
        })
    }
}
