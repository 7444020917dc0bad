//! The ways back over a call: the routes through its workflow, to a success or to an error.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::Order;
use crate::check::flow::graph::node;
use crate::check::logic::Cond;
use crate::check::policy::Prover;
use crate::check::policy::reach::callee;
use crate::check::policy::search::{OutOfFuel, Search, Way, Ways};
use crate::ir::error_kind::{self, TERMINATED};
use crate::ir::policy::Place;
use crate::ir::{Status, Step, StepKind, WorkflowId, has_cause};
use crate::limits;

/// How many routes through a callee are told apart by the inputs that they need.
const ROUTES_PER_ARRIVAL: usize = 8;

/// How a workflow is left, and the state then.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ending {
    pub workflow: WorkflowId,
    pub state: u64,
    /// The call and its error route that take the failure. Absent for a success.
    pub handler: Option<(Place, usize)>,
}

/// A way through a workflow, from its start to an ending.
struct Passage {
    /// The state at its start, and what must hold of the inputs.
    state: u64,
    needs: Cond,
    steps: Rc<[Place]>,
    opaque: Option<Place>,
}

/// The passages that have been found so far.
#[derive(Default)]
pub struct Passages {
    found: FxHashMap<Ending, Vec<Passage>>,
    settled: FxHashSet<Ending>,
    /// Recursion needs rounds, until no passage is added. These have been searched in the present one.
    round: FxHashSet<Ending>,
    has_grown: bool,
    depth: u32,
    /// Whether some may be missing, because a search reached its limit.
    pub is_cut: bool,
}

impl Order<'_, '_> {
    /// The ways back over a step that has left by this error route.
    pub fn cross_failure(
        &mut self,
        prover: &mut Prover,
        place: Place,
        route: usize,
        state: u64,
    ) -> Ways {
        let (step, effect) = (&self.reach.program[place], self.effects[place]);
        let state = state & !(effect.named & self.valued);
        let is_followed = state != 0 && effect.matters_inside && !effect.voids;
        let Some(workflow) = callee(step).filter(|_| is_followed && comes_from_inside(step, route))
        else {
            return smallvec![Way::to(state & !self.disturbed(place))];
        };
        let mut ways = self.cross_call(
            prover,
            place,
            Ending { workflow, state, handler: Some((place, route)) },
        );
        ways.iter_mut().for_each(|way| way.state &= !self.disturbed_by_retries(place));
        ways
    }

    pub fn cross_call(&mut self, prover: &mut Prover, call: Place, key: Ending) -> Ways {
        if self.passages.depth > 0 {
            self.search_passages(prover, key);
        } else if !self.passages.settled.contains(&key) {
            self.passages.has_grown = true;
            while std::mem::take(&mut self.passages.has_grown) {
                self.passages.round.clear();
                self.search_passages(prover, key);
            }
            self.passages.settled.extend(self.passages.round.drain());
        }
        let passages = self.passages.found.get(&key).into_iter().flatten();
        let way = |Passage { state, needs, steps, opaque }: &Passage| Way {
            before: prover.before_call(call, *needs),
            length: 1 + steps.len() as u32,
            inside: Some(steps.clone()),
            opaque: *opaque,
            ..Way::to(*state)
        };
        passages.map(way).filter(|way| way.before != Cond::FALSE).collect()
    }

    fn search_passages(&mut self, prover: &mut Prover, key: Ending) {
        let (Ending { workflow, state, handler }, reach) = (key, self.reach);
        if self.passages.settled.contains(&key) || !self.passages.round.insert(key) {
            return;
        }
        if self.passages.depth > limits::POLICY_CALL_DEPTH {
            self.passages.is_cut = true;
            return;
        }
        self.passages.depth += 1;
        let mut search = Search::new(prover, false);
        match handler {
            None => search.add_goal((workflow, reach.graph(workflow).done, state), 0),
            Some((call, route)) => {
                let kinds = &reach.program[call].error_routes[route].kinds;
                for &place in reach.live_in(workflow).iter().filter(|&&it| reach.is_routed(it)) {
                    if kinds.iter().any(|kind| may_end_with(&reach.program[place], kind)) {
                        search.add_goal(
                            (workflow, node(place.step), state & !self.disturbed(place)),
                            0,
                        );
                    }
                }
            }
        }
        loop {
            let arrival = match search.next(prover, self) {
                Ok(Some(arrival)) => arrival,
                Ok(None) => break,
                Err(OutOfFuel) => {
                    self.passages.is_cut = true;
                    break;
                }
            };
            let passages = self.passages.found.entry(key).or_default();
            let known = passages.iter().filter(|it| it.state == arrival.state).map(|it| it.needs);
            let (known, needs) =
                (prover.logic(workflow).any(known), prover.on_inputs(workflow, arrival.needs));
            let mut rest = prover.logic(workflow).without(needs, known);
            for count in 1..=ROUTES_PER_ARRIVAL {
                if !prover.logic(workflow).is_possible(rest) {
                    break;
                }
                let route = search.retrace(prover, &arrival, rest);
                let own = route.needs(prover);
                let needs = if count == ROUTES_PER_ARRIVAL {
                    rest
                } else {
                    prover.on_inputs(workflow, own)
                };
                rest = prover.logic(workflow).without(rest, needs);
                let failed =
                    reach.graph(workflow).step(route.goal).map(|step| Place { workflow, step });
                let steps = route.steps(reach).into_iter().chain(failed).collect();
                let opaque = prover.opaque_step(&route, false);
                passages.push(Passage { state: arrival.state, needs, steps, opaque });
                self.passages.has_grown = true;
            }
        }
        self.passages.depth -= 1;
    }
}

/// Whether the call's error route takes only errors of steps inside it. The call's own, such as
/// a timeout, can come at any moment.
fn comes_from_inside(call: &Step, route: usize) -> bool {
    let kinds = &call.error_routes[route].kinds;
    let is_own = |kind: &str| {
        kind != TERMINATED.name && call.kind.builtin_errors().any(|it| it.name == kind)
    };
    !kinds.is_empty() && !kinds.iter().any(|kind| is_own(kind))
}

/// Whether the step can end its workflow with an error of this kind.
fn may_end_with(step: &Step, kind: &str) -> bool {
    let is_raised = match &step.kind {
        StepKind::Call(_) => true,
        StepKind::Terminate(end) => end.status == Status::Failed && kind == TERMINATED.name,
        // Its `raises` does not bind it.
        StepKind::Script(_) if !error_kind::is_reserved(kind) => true,
        _ if step.gaps.output => true,
        _ => step.kind.builtin_errors().any(|it| {
            it.name == kind && has_cause(step, it) && (!it.is_opt_in() || step.names_error(it))
        }),
    };
    is_raised && !step.error_routes.iter().any(|route| route.is_final() && route.takes(kind))
}
