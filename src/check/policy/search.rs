//! A backward search over the whole program, like that of `Flow`, which also tracks a number.
//!
//! What the number means is up to a [`Tracker`]: the milestones that must be unmet, or the starts
//! that are still to be found.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Prover;
use super::reach::Reach;
use crate::check::flow::graph::{Edge, Node, node};
use crate::check::logic::Cond;
use crate::ir::policy::Place;
use crate::ir::{Exit, WorkflowId};
use crate::limits;

pub trait Tracker {
    /// The ways back over a step that was left by `exit`, with `state` after it.
    fn cross(&mut self, prover: &mut Prover, place: Place, exit: Exit, state: u64) -> Ways;

    /// The state before `host`, given that at the start of the workflow that `call` runs there.
    fn climb(&self, _call: Place, _host: Place, state: u64) -> u64 {
        state
    }
}

pub type Ways = SmallVec<[Way; 1]>;

#[derive(Clone)]
pub struct Way {
    /// The state before the step.
    pub state: u64,
    /// What must hold of the step's result, and before it starts.
    pub after: Cond,
    pub before: Cond,
    pub length: u32,
    /// The steps that a route shows after this one: those of a call, or its own retries.
    pub inside: Option<Rc<[Place]>>,
    /// One of those, whose opaque condition may rule this way out.
    pub opaque: Option<Place>,
}

impl Way {
    pub fn to(state: u64) -> Self {
        Self { state, after: Cond::TRUE, before: Cond::TRUE, length: 1, inside: None, opaque: None }
    }
}

/// The moment before a node, with a state.
pub type Point = (WorkflowId, Node, u64);

/// For each point, when it has been searched from.
pub type Searched = FxHashMap<Point, Cond>;

pub struct OutOfFuel;

/// Shortest routes from the start of a run to some points, each the first links of an earlier
/// route. They spare each of many findings, deep in a workflow, the whole way back.
#[derive(Default)]
pub struct Beginnings(FxHashMap<Point, (Rc<[Link]>, usize)>);

pub struct Search<'a> {
    visits: Vec<Visit>,
    queue: BinaryHeap<Reverse<(u32, usize)>>,
    /// The visits in the queue, so that routes of one length share one.
    waiting: FxHashMap<(Point, u32), usize>,
    pub searched: Searched,
    /// What earlier searches have shown that no run comes to.
    pub ruled_out: Option<&'a Searched>,
    pub beginnings: Option<&'a Beginnings>,
    /// Whether it goes on from the start of a workflow into its callers, and so to the start of the run.
    climbs: bool,
    /// A bound on the length of routes, of which every step but a group takes at least one.
    pub longest: u32,
    fuel: usize,
}

struct Visit {
    point: Point,
    needs: Cond,
    /// The links that lead towards the goal, each with the visit at its end.
    onward: SmallVec<[(Link, usize); 1]>,
    /// Every route that is left passes here, and any run that comes here can go on to the goal.
    is_funnel: bool,
}

#[derive(Clone)]
enum Link {
    Edge(WorkflowId, Edge, Way),
    Call { call: Place, host: Place },
}

/// The search has come to the start.
pub struct Arrival {
    visit: usize,
    pub state: u64,
    pub length: u32,
    /// What must hold there.
    pub needs: Cond,
}

pub struct Route {
    /// The node at which the goal was set.
    pub goal: Node,
    links: Rc<[Link]>,
    /// Each with the number of links before it.
    funnels: Vec<(Point, usize)>,
}

impl Search<'_> {
    pub fn new(prover: &Prover, climbs: bool) -> Self {
        Self {
            visits: Vec::new(),
            queue: BinaryHeap::new(),
            waiting: FxHashMap::default(),
            searched: Searched::default(),
            ruled_out: None,
            beginnings: None,
            climbs,
            longest: u32::MAX,
            fuel: limits::FLOW_EDGES_PER_SEARCH + 16 * prover.reach.live.len(),
        }
    }

    pub fn add_goal(&mut self, point: Point, length: u32) {
        if length <= self.longest {
            self.queue.push(Reverse((length, self.visits.len())));
            self.visits.push(Visit {
                point,
                needs: Cond::TRUE,
                onward: SmallVec::new(),
                is_funnel: false,
            });
        }
    }

    /// The next arrival, by the length of its routes.
    pub fn next(
        &mut self,
        prover: &mut Prover,
        tracker: &mut dyn Tracker,
    ) -> Result<Option<Arrival>, OutOfFuel> {
        while let Some(Reverse((length, visit))) = self.queue.pop() {
            let Visit { point, needs, .. } = self.visits[visit];
            self.waiting.remove(&(point, length));
            let (workflow, node, state) = point;
            let ruled_out = self.ruled_out.and_then(|it| it.get(&point)).copied();
            let searched = self.searched.entry(point).or_insert(ruled_out.unwrap_or(Cond::FALSE));
            let wider = prover.logic(workflow).or(*searched, needs);
            if std::mem::replace(searched, wider) == wider {
                continue;
            }
            self.visits[visit].is_funnel = needs == Cond::TRUE && self.queue.is_empty();
            if self.beginning(visit).is_some() {
                return Ok(Some(Arrival { visit, state, length, needs }));
            }
            self.expand(prover, tracker, visit, length)?;
            let is_start = node == prover.reach.graph(workflow).entry
                && (!self.climbs || workflow == WorkflowId::ROOT);
            if is_start {
                let needs = prover.flow(workflow).at_start(needs);
                if prover.logic(workflow).is_possible(needs) {
                    return Ok(Some(Arrival { visit, state, length, needs }));
                }
            }
        }
        Ok(None)
    }

    /// A shortest route to a goal, from a start at which `given` holds.
    pub fn route(
        &mut self,
        prover: &mut Prover,
        tracker: &mut dyn Tracker,
        given: Cond,
    ) -> Result<Option<Route>, OutOfFuel> {
        while let Some(arrival) = self.next(prover, tracker)? {
            if self.beginning(arrival.visit).is_some() {
                return Ok(Some(self.retrace(prover, &arrival, given)));
            }
            let logic = prover.logic(self.visits[arrival.visit].point.0);
            let both = logic.and(arrival.needs, given);
            if logic.is_possible(both) {
                return Ok(Some(self.retrace(prover, &arrival, given)));
            }
        }
        Ok(None)
    }

    /// The known route to a visit, if the search can end there.
    fn beginning(&self, visit: usize) -> Option<&[Link]> {
        let Visit { point, is_funnel, .. } = &self.visits[visit];
        let (links, count) = self.beginnings.filter(|_| *is_funnel)?.0.get(point)?;
        Some(&links[..*count])
    }

    fn expand(
        &mut self,
        prover: &mut Prover,
        tracker: &mut dyn Tracker,
        visit: usize,
        length: u32,
    ) -> Result<(), OutOfFuel> {
        let ((workflow, here, state), reach) = (self.visits[visit].point, prover.reach);
        let graph = reach.graph(workflow);
        for edge in graph.arriving(here) {
            let ways = match graph.step(edge.source()) {
                Some(step) => {
                    tracker.cross(prover, Place { workflow, step }, *edge.weight(), state)
                }
                None => smallvec![Way { length: 0, ..Way::to(state) }],
            };
            for way in ways {
                let (point, length) =
                    ((workflow, edge.source(), way.state), length.saturating_add(way.length));
                self.follow(prover, visit, Link::Edge(workflow, edge.id(), way), point, length)?;
            }
        }
        let callers =
            if self.climbs && here == graph.entry { reach.callers(workflow) } else { &[] };
        for &call in callers {
            for host in reach.hosts(call) {
                let point = (host.workflow, node(host.step), tracker.climb(call, host, state));
                self.follow(
                    prover,
                    visit,
                    Link::Call { call, host },
                    point,
                    length.saturating_add(1),
                )?;
            }
        }
        Ok(())
    }

    fn follow(
        &mut self,
        prover: &mut Prover,
        from: usize,
        link: Link,
        point: Point,
        length: u32,
    ) -> Result<(), OutOfFuel> {
        if length.saturating_add(prover.reach.distance(point.0, point.1)) > self.longest {
            return Ok(());
        }
        self.fuel = self.fuel.checked_sub(1).filter(|_| prover.spend()).ok_or(OutOfFuel)?;
        let needs = link.back(prover, self.visits[from].needs);
        if needs == Cond::FALSE {
            return Ok(());
        }
        let at = *self.waiting.entry((point, length)).or_insert_with(|| {
            self.queue.push(Reverse((length, self.visits.len())));
            self.visits.push(Visit {
                point,
                needs: Cond::FALSE,
                onward: SmallVec::new(),
                is_funnel: false,
            });
            self.visits.len() - 1
        });
        let visit = &mut self.visits[at];
        visit.needs = prover.logic(point.0).or(visit.needs, needs);
        visit.onward.push((link, from));
        Ok(())
    }

    /// Walks from the start to the goal, taking at each fork a link that fits `given` and the route so far.
    pub fn retrace(&self, prover: &mut Prover, arrival: &Arrival, given: Cond) -> Route {
        let (mut at, mut funnels) = (arrival.visit, Vec::new());
        let (workflow, mut links) = match self.beginning(at) {
            Some(links) => (WorkflowId::ROOT, links.to_vec()),
            None => (self.visits[at].point.0, Vec::new()),
        };
        while let Some((last, others)) = self.visits[at].onward.split_last() {
            funnels
                .extend(self.visits[at].is_funnel.then_some((self.visits[at].point, links.len())));
            let fits = |(link, next): &&(Link, usize)| {
                let mut needs = link.back(prover, self.visits[*next].needs);
                for earlier in links.iter().rev() {
                    if needs.is_constant() || !prover.spend() {
                        return needs != Cond::FALSE;
                    }
                    needs = earlier.back(prover, needs);
                }
                let needs = prover.flow(workflow).at_start(needs);
                let both = prover.logic(workflow).and(needs, given);
                prover.logic(workflow).is_possible(both)
            };
            let (link, next) = others.iter().find(fits).unwrap_or(last);
            links.push(link.clone());
            at = *next;
        }
        Route { goal: self.visits[at].point.1, links: links.into(), funnels }
    }
}

impl Beginnings {
    pub fn learn(&mut self, route: &Route) {
        for &(point, count) in &route.funnels {
            self.0.entry(point).or_insert_with(|| (route.links.clone(), count));
        }
    }
}

impl Route {
    /// Without the goal.
    pub fn steps(&self, reach: &Reach) -> Vec<Place> {
        let mut steps = Vec::with_capacity(self.links.len() + 2);
        for link in &*self.links {
            match link {
                Link::Call { call, host } => {
                    steps.extend([*host].into_iter().chain((call != host).then_some(*call)))
                }
                Link::Edge(workflow, edge, way) => {
                    if let Some(place) = reach.step_before(*workflow, *edge) {
                        steps.push(place);
                    }
                    if let Some(inside) = &way.inside {
                        steps.extend_from_slice(inside);
                    }
                }
            }
        }
        steps
    }

    pub fn edges(&self) -> impl Iterator<Item = (WorkflowId, Edge, &Way)> {
        self.links.iter().filter_map(|link| match link {
            Link::Edge(workflow, edge, way) => Some((*workflow, *edge, way)),
            Link::Call { .. } => None,
        })
    }

    /// What must hold before its first step, for a run to be able to take it.
    pub fn needs(&self, prover: &mut Prover) -> Cond {
        self.links.iter().rev().fold(Cond::TRUE, |needs, link| link.back(prover, needs))
    }

    pub fn leaves_by_error(&self, reach: &Reach, place: Place) -> bool {
        self.edges().any(|(workflow, edge, _)| {
            matches!(reach.graph(workflow).edges[edge], Exit::Error(_))
                && reach.step_before(workflow, edge) == Some(place)
        })
    }
}

impl Link {
    /// What must hold before it, for `needs` to hold at its end.
    fn back(&self, prover: &mut Prover, needs: Cond) -> Cond {
        match self {
            Self::Edge(workflow, edge, way) => {
                let after = prover.logic(*workflow).and(needs, way.after);
                let before = prover.before_edge(*workflow, *edge, after);
                prover.logic(*workflow).and(before, way.before)
            }
            Self::Call { call, .. } => prover.before_call(*call, needs),
        }
    }
}
