//! Which steps a run can come to, and inside which groups and calls.

use std::collections::VecDeque;

use petgraph::visit::EdgeRef;

use crate::check::facts::Facts;
use crate::check::flow::graph::{Edge, Graph, Node, node};
use crate::ir::policy::{PerStep, Place};
use crate::ir::{Callee, Program, Step, StepId, StepKind, Workflow, WorkflowId};

pub struct Reach<'p> {
    pub program: &'p Program,
    graphs: Vec<&'p Graph>,
    /// The steps that some route leads to. Those of a workflow are together, in the order of its routes.
    pub live: Vec<Place>,
    is_live: PerStep<bool>,
    /// For each workflow: its part of `live`, and the live steps that call it.
    workflows: Vec<(std::ops::Range<usize>, Vec<Place>)>,
    incomplete: Option<WorkflowId>,
    distances: Vec<Vec<u32>>,
}

impl<'p> Reach<'p> {
    pub fn new(program: &'p Program, facts: &[Facts<'p>]) -> Self {
        let mut this = Self {
            program,
            graphs: facts.iter().map(|facts| facts.flow.graph).collect(),
            live: Vec::new(),
            is_live: PerStep::new(program, |_| false),
            workflows: vec![Default::default(); facts.len()],
            incomplete: None,
            distances: (facts.iter())
                .map(|it| distances(it.workflow, it.flow.graph, [(it.flow.graph.entry, 0)].into()))
                .collect(),
        };
        let mut pending = VecDeque::from([WorkflowId::ROOT]);
        while let Some(workflow) = pending.pop_front() {
            let (graph, start) = (this.graph(workflow), this.live.len());
            this.incomplete = this.incomplete.or((!graph.complete).then_some(workflow));
            let mut steps: Vec<_> = (program[workflow].steps())
                .map(|(step, _)| Place { workflow, step })
                .filter_map(|place| {
                    Some((graph.component(node(this.hosts(place).next()?.step)), place))
                })
                .collect();
            steps.sort_by_key(|&(component, _)| component);
            for (_, place) in steps {
                this.is_live[place] = true;
                this.live.push(place);
                if let Some(callee) = callee(&program[place]) {
                    let callers = &mut this.workflows[callee.0 as usize].1;
                    pending.extend(
                        (callers.is_empty() && callee != WorkflowId::ROOT).then_some(callee),
                    );
                    callers.push(place);
                }
            }
            this.workflows[workflow.0 as usize].0 = start..this.live.len();
        }
        this
    }

    pub fn graph(&self, workflow: WorkflowId) -> &'p Graph {
        self.graphs[workflow.0 as usize]
    }

    /// The fewest iterations that a run of the workflow takes before it comes to `node`.
    pub fn distance(&self, workflow: WorkflowId, node: Node) -> u32 {
        self.distances[workflow.0 as usize][node.index()]
    }

    /// The fewest iterations from the start of one of these steps to the next start of any of them.
    pub fn spacing(&self, workflow: WorkflowId, steps: &[StepId]) -> u32 {
        let (workflow, graph) = (&self.program[workflow], self.graph(workflow));
        if steps.iter().any(|&it| executions(&workflow[it]) > 1 || workflow[it].kind.is_group()) {
            return 1;
        }
        let next = steps.iter().flat_map(|&it| graph.leaving(node(it)));
        let distances = distances(workflow, graph, next.map(|edge| (edge.target(), 1)).collect());
        steps.iter().map(|it| distances[it.index()]).min().unwrap_or(1)
    }

    /// The step that an edge leaves.
    pub fn step_before(&self, workflow: WorkflowId, edge: Edge) -> Option<Place> {
        let graph = self.graph(workflow);
        Some(Place { workflow, step: graph.step(graph.edges.raw_edges()[edge.index()].source())? })
    }

    pub fn is_live(&self, place: Place) -> bool {
        self.is_live[place]
    }

    pub fn live_in(&self, workflow: WorkflowId) -> &[Place] {
        &self.live[self.workflows[workflow.0 as usize].0.clone()]
    }

    pub fn callers(&self, workflow: WorkflowId) -> &[Place] {
        &self.workflows[workflow.0 as usize].1
    }

    /// Whether a route leads to the step itself. Where routes were lost, any may.
    pub fn is_routed(&self, place: Place) -> bool {
        let graph = self.graph(place.workflow);
        graph.is_reached(node(place.step))
            || !graph.complete && self.program[place].inline_in.is_none()
    }

    /// The steps that routes lead to and that run this one: itself, and its groups.
    pub fn hosts(&self, place: Place) -> impl Iterator<Item = Place> {
        let groups = self.graph(place.workflow).groups_of(place.step).iter().copied();
        let all = [place.step].into_iter().chain(self.program[place].inline_in).chain(groups);
        all.map(move |step| place.with(step)).filter(|&host| self.is_routed(host))
    }

    /// The steps in `selected`, and all that runs inside them.
    pub fn with_insides(&self, selected: &PerStep<bool>) -> PerStep<bool> {
        let mut covered = selected.clone();
        let mut pending =
            Vec::from_iter(self.live.iter().copied().filter(|&place| selected[place]));
        let mut is_entered = vec![false; self.graphs.len()];
        while let Some(place) = pending.pop() {
            let step = &self.program[place];
            let entered =
                callee(step).filter(|it| !std::mem::replace(&mut is_entered[it.0 as usize], true));
            let called =
                entered.into_iter().flat_map(|callee| self.live_in(callee).iter().copied());
            for inner in members(step).map(|member| place.with(member)).chain(called) {
                if !std::mem::replace(&mut covered[inner], true) {
                    pending.push(inner);
                }
            }
        }
        covered
    }

    /// A live workflow whose graph lacks a step or a route.
    pub fn incomplete(&self) -> Option<WorkflowId> {
        self.incomplete
    }
}

/// The fewest iterations to each node from those in `pending`. A group counts for nothing, since it may be empty.
fn distances(workflow: &Workflow, graph: &Graph, mut pending: VecDeque<(Node, u32)>) -> Vec<u32> {
    let mut distances = vec![u32::MAX; graph.edges.node_count()];
    while let Some((here, distance)) = pending.pop_front() {
        if distances[here.index()] <= distance {
            continue;
        }
        distances[here.index()] = distance;
        let is_free = graph.step(here).is_none_or(|step| workflow[step].kind.is_group());
        for edge in graph.leaving(here) {
            match is_free {
                true => pending.push_front((edge.target(), distance)),
                false => pending.push_back((edge.target(), distance + 1)),
            }
        }
    }
    distances
}

pub fn callee(step: &Step) -> Option<WorkflowId> {
    let StepKind::Call(call) = &step.kind else { return None };
    if let Callee::Local(id) = *call.callee { Some(id) } else { None }
}

pub fn members(step: &Step) -> impl Iterator<Item = StepId> {
    step.kind.members().into_iter()
}

/// How often the step can start each time that it is reached: once, and once for each retry.
pub fn executions(step: &Step) -> u32 {
    1 + step.error_routes.iter().filter_map(|route| Some(route.retry()?.max.get())).sum::<u32>()
}
