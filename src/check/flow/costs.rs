//! Searches that need no route as their answer: what a run must spend to come somewhere, and whether it can.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use super::graph::{Edge, Node};
use super::{Flow, PathConstraints, ProgramPoint};
use crate::check::logic::Cond;
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// No run spends less.
    AtLeast(u64),
    /// No run comes there.
    Never,
}

impl Flow<'_> {
    /// The least that the edges cost by which a run comes to `point` with `goal` true.
    pub fn least_cost(
        &mut self,
        point: ProgramPoint,
        goal: Cond,
        cost: &dyn Fn(Edge) -> u64,
    ) -> Cost {
        self.cheapest(point, goal, cost, false)
    }

    /// Whether the conditions on the way to `point` keep `goal` from being true there.
    /// It gives up sooner than `never_happens`, and that is not reported.
    pub fn rules_out(&mut self, point: ProgramPoint, goal: Cond) -> bool {
        self.cheapest(point, goal, &|_| 1, true) == Cost::Never
    }

    /// With `stops_early`, the search ends as soon as nothing is left of the goal.
    fn cheapest(
        &mut self,
        point: ProgramPoint,
        goal: Cond,
        cost: &dyn Fn(Edge) -> u64,
        stops_early: bool,
    ) -> Cost {
        if !self.graph.complete || !self.graph.is_reached(point.node()) {
            return Cost::AtLeast(0);
        }
        let goal = match point {
            ProgramPoint::Before(_) => goal,
            ProgramPoint::After(node) => self.before(node, goal),
        };
        let mut visits = vec![(point.node(), goal)];
        let mut queue = BinaryHeap::from([Reverse((0, 0))]);
        let mut asked: FxHashMap<Node, Cond> = FxHashMap::default();
        let floor = self.spare_fuel.saturating_sub(limits::FLOW_SPARE_EDGES_PER_SEARCH);
        while let Some(Reverse((spent, at))) = queue.pop() {
            let (node, needs) = visits[at];
            let asked = asked.entry(node).or_insert(Cond::FALSE);
            let wider = self.logic.or(*asked, needs);
            if std::mem::replace(asked, wider) == wider {
                continue;
            }
            let is_over = self.spare_fuel <= floor || (stops_early && needs == Cond::TRUE);
            if is_over || (node == self.graph.entry && self.holds_at_start(needs)) {
                return Cost::AtLeast(spent);
            }
            for edge in self.graph.arriving(node) {
                self.spare_fuel = self.spare_fuel.saturating_sub(1);
                queue.push(Reverse((spent.saturating_add(cost(edge.id())), visits.len())));
                visits.push((
                    edge.source(),
                    self.precondition(edge.id(), needs, &PathConstraints::default()),
                ));
            }
        }
        Cost::Never
    }
}
