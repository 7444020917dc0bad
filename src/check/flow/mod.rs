//! Whether a run can come to a place with a condition true, and by which route.
//!
//! The search goes backwards from the place. Passing a step turns the condition into what must have
//! held before that step, so paths are never listed: those that meet share one formula.

mod costs;
mod dominators;
pub mod graph;

use std::collections::VecDeque;

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use super::logic::{Cond, Logic, Owner, Term, TermId, Test};
use crate::ir::{StepId, Workflow};
use crate::limits;
pub use costs::Cost;
use graph::{Edge, Graph, Node, node};

/// A moment in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProgramPoint {
    Before(Node),
    /// The step's result is stored, and no route is taken yet.
    After(Node),
}

/// What must hold at a point whenever a path passes it.
pub type PathConstraints = FxHashMap<ProgramPoint, Cond>;

#[derive(Debug, PartialEq)]
pub enum SearchResult {
    /// The nodes of a shortest route, from the entry.
    Route(Vec<Node>),
    Impossible,
    /// The search reached its limit, or the graph has no path to the point.
    Unsure,
}

pub struct Flow<'p> {
    workflow: &'p Workflow,
    pub graph: &'p Graph,
    pub logic: Logic<'p>,
    /// When each edge is taken.
    taken: Vec<Cond>,
    /// What a step's result always satisfies, beyond its type.
    pub postconditions: FxHashMap<StepId, Cond>,
    /// For each value of a `set` step, what it is in terms of the state before that step.
    pub definitions: FxHashMap<TermId, Vec<(Cond, TermId)>>,
    /// How many more edges all searches together may pass.
    fuel: usize,
    /// The same for the searches that only add findings, and so may give up in silence.
    spare_fuel: usize,
    /// How many searches ran out of fuel.
    pub cut_searches: usize,
}

/// A node that the search has come to, with what must hold before it.
struct Visit {
    node: Node,
    needs: Cond,
    /// The edges that lead towards the goal, each with the visit at its end.
    onward: Vec<(Edge, usize)>,
}

impl ProgramPoint {
    pub fn node(self) -> Node {
        let (Self::Before(node) | Self::After(node)) = self;
        node
    }
}

impl<'p> Flow<'p> {
    pub fn new(workflow: &'p Workflow, graph: &'p Graph) -> Self {
        Self {
            workflow,
            graph,
            // A step's result, its output, a few fields and its count.
            logic: Logic::with_capacity(6 * workflow.steps.len()),
            taken: vec![Cond::TRUE; graph.edges.edge_count()],
            postconditions: FxHashMap::default(),
            definitions: FxHashMap::default(),
            fuel: limits::FLOW_EDGES,
            spare_fuel: limits::FLOW_SPARE_EDGES,
            cut_searches: 0,
        }
    }

    pub fn condition(&self, edge: Edge) -> Cond {
        self.taken[edge.index()]
    }

    pub fn set_condition(&mut self, edge: Edge, taken: Cond) {
        self.taken[edge.index()] = taken;
    }

    /// Whether `step` has a stored result at `point`.
    pub fn has_run(&mut self, step: StepId, point: ProgramPoint) -> Cond {
        let (earlier, here) = (node(step), point.node());
        if point == ProgramPoint::After(earlier) || self.graph.must_precede(earlier, here) {
            Cond::TRUE
        } else if self.graph.complete
            && self.graph.is_reached(here)
            && !self.graph.may_precede(earlier, here)
        {
            Cond::FALSE
        } else {
            let runs = self.logic.counter(Term::Runs(step));
            self.logic.test(runs, Test::Truthy)
        }
    }

    /// Whether some run comes to `point` with `cond` true. False may also mean "not sure".
    pub fn can_happen(&mut self, point: ProgramPoint, cond: Cond) -> bool {
        matches!(self.route_to(point, cond), SearchResult::Route(_))
    }

    /// Whether it is proved that no run comes to `point` with `cond` true. A search that reaches
    /// its limit proves nothing, nor does one in a graph with gaps.
    pub fn never_happens(&mut self, point: ProgramPoint, cond: Cond) -> bool {
        self.graph.complete
            && (!self.graph.is_reached(point.node())
                || self.route_to(point, cond) == SearchResult::Impossible)
    }

    /// A shortest route on which a run comes to `point` with `goal` true.
    pub fn route_to(&mut self, point: ProgramPoint, goal: Cond) -> SearchResult {
        self.route_satisfying(point, goal, &PathConstraints::default())
    }

    /// Like `route_to`, for the first time that a run comes to `point`.
    pub fn first_route_to(&mut self, point: ProgramPoint, goal: Cond) -> SearchResult {
        self.route_satisfying(point, goal, &PathConstraints::from_iter([(point, Cond::FALSE)]))
    }

    /// Like `route_to`, among the routes that keep to `constraints`.
    pub fn route_satisfying(
        &mut self,
        point: ProgramPoint,
        goal: Cond,
        constraints: &PathConstraints,
    ) -> SearchResult {
        if !self.graph.is_reached(point.node()) {
            return SearchResult::Unsure;
        }
        let needs = match point {
            ProgramPoint::Before(_) => goal,
            ProgramPoint::After(node) => self.before(node, goal),
        };
        let mut visits = vec![Visit { node: point.node(), needs, onward: Vec::new() }];
        let mut queue = VecDeque::from([(0, 0)]);
        // For each node: all that was asked of it so far, and its latest visit with that visit's depth.
        let mut seen: FxHashMap<Node, (Cond, usize, u32)> = FxHashMap::default();
        let floor = self.fuel.saturating_sub(limits::FLOW_EDGES_PER_SEARCH + 8 * self.taken.len());
        // Without a bound, the search could count a loop counter down for ever.
        let longest = 2 * self.graph.edges.node_count() as u32 + limits::FLOW_LOOP_STEPS;
        while let Some((at, depth)) = queue.pop_front() {
            let Visit { node, needs, .. } = visits[at];
            if node == self.graph.entry && self.holds_at_start(needs) {
                return SearchResult::Route(self.retrace(&visits, at, constraints));
            }
            for edge in self.graph.arriving(node).take_while(|_| needs != Cond::FALSE) {
                if self.fuel <= floor || depth > longest {
                    self.cut_searches += usize::from(self.fuel <= floor);
                    return SearchResult::Unsure;
                }
                let (from, needs) =
                    (edge.source(), self.precondition(edge.id(), needs, constraints));
                let (asked, latest, its_depth) = seen.entry(from).or_insert((Cond::FALSE, 0, 0));
                let wider = self.logic.or(*asked, needs);
                if std::mem::replace(asked, wider) == wider {
                    continue;
                }
                if *its_depth != depth + 1 {
                    (*latest, *its_depth) = (visits.len(), depth + 1);
                    queue.push_back((*latest, depth + 1));
                    visits.push(Visit { node: from, needs: Cond::FALSE, onward: Vec::new() });
                }
                visits[*latest].needs = self.logic.or(visits[*latest].needs, needs);
                visits[*latest].onward.push((edge.id(), at));
            }
        }
        SearchResult::Impossible
    }

    /// Walks from the entry to the goal, taking at each fork an edge that fits the route so far.
    fn retrace(
        &mut self,
        visits: &[Visit],
        mut at: usize,
        constraints: &PathConstraints,
    ) -> Vec<Node> {
        let (mut nodes, mut edges) = (vec![visits[at].node], Vec::new());
        while let Some((last, others)) = visits[at].onward.split_last() {
            let fits = |&&(edge, next): &&(Edge, usize)| {
                self.can_follow(&edges, edge, visits[next].needs, constraints)
            };
            let &(edge, next) = others.iter().find(fits).unwrap_or(last);
            edges.push(edge);
            nodes.push(visits[next].node);
            at = next;
        }
        nodes
    }

    fn can_follow(
        &mut self,
        route: &[Edge],
        edge: Edge,
        needs: Cond,
        constraints: &PathConstraints,
    ) -> bool {
        let mut needs = self.precondition(edge, needs, constraints);
        for &edge in route.iter().rev() {
            if needs.is_constant() || self.fuel == 0 {
                break;
            }
            needs = self.precondition(edge, needs, constraints);
        }
        self.holds_at_start(needs)
    }

    /// What must hold before the step that `edge` leaves, for `needs` to hold at its end.
    pub fn precondition(&mut self, edge: Edge, needs: Cond, constraints: &PathConstraints) -> Cond {
        self.fuel = self.fuel.saturating_sub(1);
        let from = self.graph.edges.raw_edges()[edge.index()].source();
        let constraint = |point| constraints.get(&point).copied().unwrap_or(Cond::TRUE);
        let after = self.logic.all([
            needs,
            self.taken[edge.index()],
            constraint(ProgramPoint::After(from)),
        ]);
        let before = self.before(from, after);
        self.logic.and(before, constraint(ProgramPoint::Before(from)))
    }

    /// What must hold before `node` for `after` to be possible after it.
    fn before(&mut self, node: Node, after: Cond) -> Cond {
        let approximated = self.logic.approximated();
        let before = self.undo_step(node, after);
        // A stand-in is not rewritten with the state that it stands for, so it must not cross a step.
        if self.logic.approximated() == approximated { before } else { Cond::TRUE }
    }

    fn undo_step(&mut self, node: Node, after: Cond) -> Cond {
        let Some(step) = self.graph.step(node).filter(|_| !after.is_constant()) else {
            return after;
        };
        let mut cond =
            self.logic.and(after, self.postconditions.get(&step).copied().unwrap_or(Cond::TRUE));
        // The step's new result may be anything of its type.
        for term in self.logic.terms_in(cond) {
            let changes = matches!(self.logic[term].owner, Owner::Step(owner) if owner == step)
                || self.logic[term].owner == Owner::AnyStep;
            if changes
                && !self.logic[term].term.depends_on_route()
                && !self.definitions.contains_key(&term)
            {
                cond = self.logic.for_some_value(term, cond);
            }
        }
        let (workflow, graph, definitions) = (self.workflow, self.graph, &self.definitions);
        let cond =
            self.logic.rewrite(cond, &mut |logic, term, test| match (&logic[term].term, test) {
                (&Term::Runs(counted), _) if counted != step => None,
                (Term::Runs(_) | Term::Iteration, Test::Less(bound)) => {
                    Some(logic.test(term, Test::less(bound.get() - 1.0)))
                }
                (Term::Recent(1), _) => {
                    let name = logic.text(workflow[step].name.as_str());
                    Some(logic.test(name, test))
                }
                (&Term::Recent(back), _) => {
                    let newer = logic.recent(back - 1);
                    Some(logic.test(newer, test))
                }
                _ if logic[term].owner == Owner::Step(step) => {
                    definitions.get(&term).map(|cases| logic.test_cases(cases, test))
                }
                _ => None,
            });
        // What the graph alone can tell ends most searches within a few steps.
        self.logic.rewrite(cond, &mut |logic, term, test| match logic[term].term {
            Term::Runs(counted) if !graph.may_precede(graph::node(counted), node) => {
                Some(Cond::TRUE)
            }
            Term::Runs(counted)
                if test == Test::less(1.0) && graph.must_precede(graph::node(counted), node) =>
            {
                Some(Cond::FALSE)
            }
            _ => None,
        })
    }

    fn holds_at_start(&mut self, cond: Cond) -> bool {
        let cond = self.at_start(cond);
        self.logic.is_possible(cond)
    }

    /// `cond` before any step has run.
    pub fn at_start(&mut self, cond: Cond) -> Cond {
        self.logic.rewrite(cond, &mut |logic, term, _| match logic[term].term {
            // Counters are only ever asked whether they are less than a positive bound.
            Term::Runs(_) | Term::Iteration => Some(Cond::TRUE),
            Term::Recent(_) => Some(Cond::FALSE),
            _ => None,
        })
    }

    /// As in `triage → reject → $end`.
    pub fn describe(&self, route: &[Node]) -> String {
        const SHOWN_AT_EACH_END: usize = 6;
        let mut names: Vec<&str> = self.names(route).collect();
        if names.len() > 3 * SHOWN_AT_EACH_END {
            names.splice(SHOWN_AT_EACH_END..names.len() - SHOWN_AT_EACH_END, ["…"]);
        }
        names.join(" → ")
    }

    pub fn names(&self, route: &[Node]) -> impl Iterator<Item = &str> {
        route.iter().map(|&node| {
            self.graph.step(node).map_or("$end", |step| self.workflow[step].name.as_str())
        })
    }
}
