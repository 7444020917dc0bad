//! The route graph of one workflow.

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, EdgeIndex, EdgeReference, NodeIndex};
use petgraph::visit::EdgeRef;

use super::dominators::Dominators;
use crate::ir::{Exit, Step, StepId, StepKind, Target, Workflow};

pub type Node = NodeIndex;
pub type Edge = EdgeIndex;

pub struct Graph {
    /// A node for each step, at the step's own index, then `output` and `done`.
    pub edges: DiGraph<(), Exit>,
    pub entry: Node,
    /// Where the workflow's `output` is rendered.
    pub output: Node,
    /// Where every run that does not fail ends.
    pub done: Node,
    /// False if lowering lost a step or a route, so that real runs may take other paths too.
    pub complete: bool,
    dominators: Dominators,
    /// For each node, its component's place in a topological order, and whether that component is a loop.
    rank: Vec<(u32, bool)>,
    /// For each step, the parallel groups that list it.
    groups: Vec<Vec<StepId>>,
}

pub fn node(step: StepId) -> Node {
    Node::new(step.index())
}

impl Graph {
    pub fn new(workflow: &Workflow) -> Self {
        let count = workflow.steps.len();
        let (output, done) = (Node::new(count), Node::new(count + 1));
        let mut edges = DiGraph::with_capacity(count + 2, count * 2);
        (0..count + 2).for_each(|_| _ = edges.add_node(()));
        edges.add_edge(output, done, Exit::End);
        let mut groups = vec![Vec::new(); count];
        for (id, step) in workflow.named_steps() {
            let own_result = matches!(&step.kind, StepKind::Terminate(end) if end.output.is_some());
            // petgraph lists a node's edges newest first.
            for (exit, target) in live_exits(step).into_iter().rev() {
                let to = match target {
                    Target::Step(next) => node(next),
                    Target::End if own_result => done,
                    Target::End => output,
                };
                edges.add_edge(node(id), to, exit);
            }
            if let StepKind::Parallel(group) = &step.kind {
                group.members.iter().for_each(|member| groups[member.index()].push(id));
            }
        }
        // With no known entry nothing counts as reached, so nothing is claimed about paths.
        let entry = if workflow.gaps.entry { done } else { node(workflow.entry.value) };
        let lost_routes = workflow.steps.iter().any(|step| step.gaps.routes);
        let complete = !(workflow.gaps.entry || workflow.gaps.steps || lost_routes);
        Self {
            dominators: Dominators::new(&edges, entry),
            rank: ranks(&edges),
            edges,
            entry,
            output,
            done,
            complete,
            groups,
        }
    }

    pub fn step(&self, node: Node) -> Option<StepId> {
        (node < self.output).then(|| StepId(node.index() as u32))
    }

    pub fn leaving(&self, node: Node) -> impl Iterator<Item = EdgeReference<'_, Exit>> {
        self.edges.edges_directed(node, Outgoing)
    }

    /// The edges by which a run can come to `node`.
    pub fn arriving(&self, node: Node) -> impl Iterator<Item = EdgeReference<'_, Exit>> {
        self.edges.edges_directed(node, Incoming).filter(|edge| self.is_reached(edge.source()))
    }

    pub fn is_reached(&self, node: Node) -> bool {
        self.dominators.is_reached(node)
    }

    pub fn groups_of(&self, step: StepId) -> &[StepId] {
        &self.groups[step.index()]
    }

    /// Whether every path to `node` has passed `earlier` before.
    pub fn must_precede(&self, earlier: Node, node: Node) -> bool {
        earlier != node && self.dominators.dominates(earlier, node)
    }

    /// False only if no path to `node` has passed `earlier` before.
    pub fn may_precede(&self, earlier: Node, node: Node) -> bool {
        let ((first, in_loop), (second, _)) = (self.rank[earlier.index()], self.rank[node.index()]);
        self.is_reached(earlier) && (first < second || (first == second && in_loop))
    }

    /// The place of the node's loop, or of the node alone, in an order that every edge keeps.
    pub fn component(&self, node: Node) -> u32 {
        self.rank[node.index()].0
    }

    pub fn in_same_loop(&self, a: Node, b: Node) -> bool {
        self.rank[a.index()] == self.rank[b.index()] && self.rank[a.index()].1
    }

    /// A key by which a step sorts after those that must precede it.
    pub fn order(&self, node: Node) -> u32 {
        self.dominators.order(node)
    }
}

/// A step's exits in order, without the routes that follow a catch-all.
fn live_exits(step: &Step) -> Vec<(Exit, Target)> {
    let catch_all = step.routes.iter().position(|route| route.when.is_none());
    let is_dead = |exit| matches!((exit, catch_all), (Exit::Route(at), Some(last)) if at > last);
    step.exits().filter(|&(exit, _)| !is_dead(exit)).map(|(exit, to)| (exit, *to)).collect()
}

fn ranks(edges: &DiGraph<(), Exit>) -> Vec<(u32, bool)> {
    let mut rank = vec![(0, false); edges.node_count()];
    // Kosaraju's algorithm is the one that petgraph runs without recursion.
    for (place, component) in (0..).zip(kosaraju_scc(edges).iter().rev()) {
        let is_loop = component.len() > 1 || edges.contains_edge(component[0], component[0]);
        component.iter().for_each(|node| rank[node.index()] = (place, is_loop));
    }
    rank
}
