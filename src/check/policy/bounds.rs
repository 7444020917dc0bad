//! Upper bounds on an amount that each start of a step adds to: its starts, its calls or its cost.

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use super::Prover;
use super::reach::{callee, executions, members};
use super::search::{Arrival, OutOfFuel, Route, Search, Tracker, Way, Ways};
use crate::check::flow::graph::node;
use crate::check::logic::Cond;
use crate::ir::policy::{PerStep, Place};
use crate::ir::{Exit, Program, Step, StepKind, WorkflowId};
use crate::limits;

/// How hard to look.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Every loop takes all the iterations that there are.
    Graph,
    /// Each step takes the passes that conditions and the iteration limit leave it.
    Passes,
    /// The amounts are whole, and are counted together along routes, up to this many.
    Routes(u64),
}

pub struct Bound<'a> {
    selected: &'a PerStep<bool>,
    /// Whether the steps inside a selected one count too.
    counts_inside: bool,
    amount: &'a dyn Fn(Place) -> f64,
    /// The runs that count, as a condition at their start.
    applies: Cond,
    effort: Effort,
    /// Once a run's total is past this, a tighter bound only makes a better message.
    pub limit: f64,
    totals: FxHashMap<Entered, Total>,
    passes: FxHashMap<Place, f64>,
}

/// A workflow, as some call enters it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Entered {
    workflow: WorkflowId,
    depth: u32,
    is_in_selected: bool,
}

const ROOT: Entered = Entered { workflow: WorkflowId::ROOT, depth: 0, is_in_selected: false };

#[derive(Clone)]
pub struct Total {
    /// Infinite if there is no bound.
    pub most: f64,
    /// A route on which a run does come to that much.
    pub route: Option<Vec<Place>>,
}

/// What one execution of a step adds: itself, and all that runs inside it.
#[derive(Clone, Copy, Default)]
struct Weight {
    own: f64,
    inside: f64,
}

impl Entered {
    fn call(self, step: &Step, is_in_selected: bool) -> Option<Self> {
        let StepKind::Call(call) = &step.kind else { return None };
        let limit = call.max_depth.map_or(limits::CALL_DEPTH, |limit| limit.get());
        let workflow = callee(step).filter(|_| self.depth < limit)?;
        Some(Self { workflow, depth: self.depth + 1, is_in_selected })
    }
}

impl<'a> Bound<'a> {
    pub fn new(
        selected: &'a PerStep<bool>,
        counts_inside: bool,
        amount: &'a dyn Fn(Place) -> f64,
        applies: Cond,
    ) -> Self {
        let (totals, passes) = Default::default();
        let (effort, limit) = (Effort::Graph, f64::INFINITY);
        Self { selected, counts_inside, amount, applies, effort, limit, totals, passes }
    }

    /// The most that one run adds up.
    pub fn of_run(&mut self, prover: &mut Prover, effort: Effort) -> Total {
        self.effort = effort;
        self.totals.clear();
        self.total(prover, ROOT)
    }

    /// The most that one of the root's steps, groups or calls adds each time that it is reached.
    pub fn dearest(&mut self, prover: &mut Prover) -> f64 {
        let reach = prover.reach;
        let routed =
            reach.live_in(WorkflowId::ROOT).iter().filter(|&&place| reach.is_routed(place));
        routed.map(|&place| self.with_retries(prover, place, ROOT)).fold(0.0, f64::max)
    }

    /// Each step that adds something, with how often it can start. The one that adds most is first.
    pub fn terms(&self, prover: &Prover) -> Vec<(Place, f64)> {
        let (reach, program) = (prover.reach, prover.reach.program);
        let mut starts = PerStep::new(program, |_| 0.0);
        let mut level = indexmap::IndexMap::from([(ROOT, 1.0)]);
        while !level.is_empty() {
            for (entered, entries) in std::mem::take(&mut level) {
                let routed =
                    reach.live_in(entered.workflow).iter().filter(|&&it| reach.is_routed(it));
                let passes = |place| {
                    self.passes.get(&place).copied().unwrap_or_else(|| {
                        most_passes(prover, place).min(iterations(program, place))
                    })
                };
                let mut pending = Vec::from_iter(
                    routed.map(|&it| (it, times(entries, passes(it)), entered.is_in_selected)),
                );
                while let Some((place, reached, is_in_selected)) = pending.pop() {
                    let (step, counts) = (&program[place], is_in_selected || self.selected[place]);
                    let (count, is_in_selected) =
                        (reached * f64::from(executions(step)), counts && self.counts_inside);
                    starts[place] += if counts { count } else { 0.0 };
                    pending.extend(
                        members(step)
                            .map(|it| (place.with(it), times(count, items(step)), is_in_selected)),
                    );
                    if let Some(called) = entered.call(step, is_in_selected) {
                        *level.entry(called).or_default() += count;
                    }
                }
            }
        }
        let added = |&(place, starts): &(Place, f64)| times(starts, (self.amount)(place));
        let mut terms = Vec::from_iter(
            reach.live.iter().map(|&it| (it, starts[it])).filter(|it| added(it) > 0.0),
        );
        terms.sort_by(|a, b| added(b).total_cmp(&added(a)));
        terms
    }

    /// A for_each without `max_items` whose items add something.
    pub fn open_group(&mut self, prover: &mut Prover) -> Option<Place> {
        let reach = prover.reach;
        let mut all = Vec::from_iter(self.totals.keys().copied());
        all.sort_by_key(|it| (it.depth, it.workflow.0, it.is_in_selected));
        all.into_iter().find_map(|entered| {
            reach.live_in(entered.workflow).iter().copied().find(|&place| {
                items(&reach.program[place]).is_infinite()
                    && self.weight(prover, place, entered).inside > 0.0
            })
        })
    }

    fn weight(&mut self, prover: &mut Prover, place: Place, entered: Entered) -> Weight {
        let (step, counts) =
            (&prover.reach.program[place], entered.is_in_selected || self.selected[place]);
        let is_in_selected = counts && self.counts_inside;
        let mut inside =
            entered.call(step, is_in_selected).map_or(0.0, |it| self.total(prover, it).most);
        for member in members(step) {
            let each = self.with_retries(
                prover,
                place.with(member),
                Entered { is_in_selected, ..entered },
            );
            inside += times(items(step), each);
        }
        Weight { own: if counts { (self.amount)(place) } else { 0.0 }, inside }
    }

    fn with_retries(&mut self, prover: &mut Prover, place: Place, entered: Entered) -> f64 {
        let Weight { own, inside } = self.weight(prover, place, entered);
        (own + inside) * f64::from(executions(&prover.reach.program[place]))
    }

    fn total(&mut self, prover: &mut Prover, entered: Entered) -> Total {
        if let Some(known) = self.totals.get(&entered) {
            return known.clone();
        }
        let reach = prover.reach;
        let routed =
            reach.live_in(entered.workflow).iter().copied().filter(|&it| reach.is_routed(it));
        let weighted: Vec<_> =
            routed.map(|place| (place, self.weight(prover, place, entered))).collect();
        let mut total = Total { most: self.heaviest_path(prover, &weighted, entered), route: None };
        if let Effort::Routes(cap) = self.effort
            && total.most > 0.0
        {
            total =
                self.along_routes(prover, &weighted, entered, total.most.min(cap as f64) as u64);
        }
        self.totals.insert(entered, total.clone());
        total
    }

    /// Over the graph's components, each of which weighs as much as all the passes of its steps.
    fn heaviest_path(
        &mut self,
        prover: &mut Prover,
        weighted: &[(Place, Weight)],
        entered: Entered,
    ) -> f64 {
        let (program, graph) = (prover.reach.program, prover.reach.graph(entered.workflow));
        let component = |place: Place| graph.component(node(place.step)) as usize;
        let mut on_arrival = vec![0.0; graph.edges.node_count()];
        let (mut most, mut per_iteration, mut iteration_limit) = (0.0, 0.0, 0.0);
        for steps in weighted.chunk_by(|a, b| component(a.0) == component(b.0)) {
            let mut sum = on_arrival[component(steps[0].0)];
            for &(place, Weight { own, inside }) in
                steps.iter().filter(|(_, it)| it.own + it.inside > 0.0)
            {
                let passes = match f64::max(most, sum).is_finite() {
                    true => self.passes(prover, place, entered, (own + inside).is_finite()),
                    false => most_passes(prover, place),
                };
                let step = &program[place];
                iteration_limit = iterations(program, place);
                let once = times(passes, own) + times(passes.min(iteration_limit), inside);
                sum += once * f64::from(executions(step));
                // A for_each without items takes no iteration.
                let is_free = own > 0.0 && matches!(step.kind, StepKind::ForEach(_));
                per_iteration =
                    if is_free { f64::INFINITY } else { f64::max(per_iteration, own + inside) };
                if entered == ROOT && sum.min(per_iteration * iteration_limit) > self.limit {
                    prover.fuel = prover.fuel.min(limits::POLICY_SPARE_EDGES);
                }
            }
            for edge in steps.iter().flat_map(|(place, _)| graph.leaving(node(place.step))) {
                let next = &mut on_arrival[graph.component(edge.target()) as usize];
                *next = f64::max(*next, sum);
            }
            most = f64::max(most, sum);
        }
        let adding = weighted.iter().filter(|(_, it)| it.own + it.inside > 0.0);
        let adding = Vec::from_iter(adding.map(|(place, _)| place.step));
        let spacing = prover.reach.spacing(entered.workflow, &adding);
        most.min(per_iteration * (iteration_limit / f64::from(spacing)).ceil())
    }

    /// How often routes can lead to the step, each time that its workflow runs. Of a step whose own
    /// amount has no bound, it only matters whether any does.
    fn passes(
        &mut self,
        prover: &mut Prover,
        place: Place,
        entered: Entered,
        is_bounded: bool,
    ) -> f64 {
        let (most, given) = (most_passes(prover, place), self.given(entered));
        if self.effort != Effort::Passes || (most == 1.0 && given == Cond::TRUE) {
            return most;
        }
        // Only the root's own run is limited by `given`, and it may be called as well.
        let given =
            if prover.reach.callers(place.workflow).is_empty() { given } else { Cond::TRUE };
        *self.passes.entry(place).or_insert_with(|| {
            if !is_within_limit(prover, place) {
                return 0.0;
            } else if prover.fuel == 0 {
                return most;
            }
            let mut count = Count::new(prover, &[(place, Weight { own: 1.0, inside: 0.0 })], false);
            let cap = if is_bounded { most as u64 } else { 1 };
            match count.most(prover, cap, given) {
                Ok((passes, _)) if passes < cap => passes as f64,
                _ => most,
            }
        })
    }

    fn given(&self, entered: Entered) -> Cond {
        if entered.depth == 0 { self.applies } else { Cond::TRUE }
    }

    fn along_routes(
        &mut self,
        prover: &mut Prover,
        weighted: &[(Place, Weight)],
        entered: Entered,
        cap: u64,
    ) -> Total {
        let (program, given) = (prover.reach.program, self.given(entered));
        let mut count = Count::new(prover, weighted, true);
        let (most, arrival, route) = match count.most(prover, cap, given) {
            Ok((most, Some((arrival, route)))) => (most as f64, arrival, route),
            Ok((most, None)) => return Total { most: most as f64, route: None },
            Err(OutOfFuel) => return Total { most: cap as f64, route: None },
        };
        let goal = prover.reach.graph(entered.workflow).step(route.goal);
        let is_filled = |place: &&Place| count.weights[place.step.index()].inside > 0.0;
        // The search takes a full list to cost one iteration, which is the least that it can.
        let mut steps = route.steps(prover.reach);
        let more: f64 = steps.iter().filter(is_filled).map(|&it| items(&program[it]) - 1.0).sum();
        steps.extend(goal.map(|step| Place { workflow: entered.workflow, step }));
        let is_exact = f64::from(arrival.length) + more <= iterations(program, steps[0])
            && (entered.depth == 0
                || prover.on_inputs(entered.workflow, arrival.needs) == Cond::TRUE)
            && prover.opaque_step(&route, true).is_none()
            && steps.iter().filter(is_filled).all(|&place| self.is_exact(program, place, entered));
        Total { most, route: is_exact.then_some(steps) }
    }

    /// Whether the steps inside can really add as much as they are taken to.
    fn is_exact(&self, program: &Program, place: Place, entered: Entered) -> bool {
        let step = &program[place];
        let called = entered.call(step, false).and_then(|it| self.totals.get(&it));
        items(step).is_finite()
            && called.is_none_or(|total| total.most == 0.0 || total.route.is_some())
            && members(step).all(|member| self.is_exact(program, place.with(member), entered))
    }
}

/// Tracks how much is still to be found on the way back to the start of one workflow.
struct Count {
    goals: Vec<Place>,
    weights: Vec<Weight>,
    counts_retries: bool,
}

impl Count {
    fn new(prover: &Prover, weighted: &[(Place, Weight)], counts_retries: bool) -> Self {
        let steps =
            weighted.first().map_or(0, |(it, _)| prover.reach.program[it.workflow].steps.len());
        let mut this =
            Self { goals: Vec::new(), weights: vec![Weight::default(); steps], counts_retries };
        for &(place, weight) in weighted.iter().filter(|(_, it)| it.own + it.inside > 0.0) {
            this.goals.push(place);
            this.weights[place.step.index()] = weight;
        }
        this
    }

    /// The most, up to `cap`, that any route within the iteration limit adds up, with such a route.
    fn most(
        &mut self,
        prover: &mut Prover,
        cap: u64,
        given: Cond,
    ) -> Result<(u64, Option<(Arrival, Route)>), OutOfFuel> {
        let Some(&first) = self.goals.first() else { return Ok((0, None)) };
        let mut search = Search::new(prover, false);
        search.longest = iterations(prover.reach.program, first) as u32;
        self.goals.retain(|&goal| is_within_limit(prover, goal));
        for goal in self.goals.clone() {
            for way in self.cross(prover, goal, Exit::End, cap) {
                search.add_goal((goal.workflow, node(goal.step), way.state), way.length.max(1));
            }
        }
        let mut best: Option<Arrival> = None;
        while best.as_ref().is_none_or(|best| best.state > 0)
            && let Some(arrival) = search.next(prover, self)?
        {
            let logic = prover.logic(first.workflow);
            let both = logic.and(arrival.needs, given);
            if best.as_ref().is_none_or(|best| arrival.state < best.state)
                && logic.is_possible(both)
            {
                best = Some(arrival);
            }
        }
        let Some(best) = best else { return Ok((0, None)) };
        let route = search.retrace(prover, &best, given);
        Ok((cap - best.state, Some((best, route))))
    }
}

impl Tracker for Count {
    /// A way's length is the fewest iterations that it can take.
    fn cross(&mut self, prover: &mut Prover, place: Place, exit: Exit, state: u64) -> Ways {
        let (step, Weight { own, inside }) =
            (&prover.reach.program[place], self.weights[place.step.index()]);
        let fillings: &[(f64, u32)] = match &step.kind {
            StepKind::ForEach(_) if inside > 0.0 => &[(own, 0), (own + inside, 1)],
            StepKind::ForEach(_) => &[(own, 0)],
            StepKind::Parallel(group) if !matches!(exit, Exit::Error(_)) => {
                &[(own + inside, group.members.len() as u32)]
            }
            _ => &[(own + inside, 1)],
        };
        let is_worth_retrying = self.counts_retries && state > 0 && own + inside > 0.0;
        let mut ways = Ways::new();
        for retries in 0..if is_worth_retrying { executions(step) } else { 1 } {
            ways.extend(fillings.iter().map(|&(amount, length)| Way {
                length: length + retries,
                inside: (retries > 0).then(|| vec![place; retries as usize].into()),
                ..Way::to(state.saturating_sub((amount * f64::from(retries + 1)) as u64))
            }));
        }
        ways
    }
}

/// False if the iteration limit ends every run before the step.
fn is_within_limit(prover: &Prover, place: Place) -> bool {
    let distance = prover.reach.distance(place.workflow, node(place.step));
    f64::from(distance) <= iterations(prover.reach.program, place)
}

fn most_passes(prover: &Prover, place: Place) -> f64 {
    let (program, here) = (prover.reach.program, node(place.step));
    match program[place].kind {
        _ if !prover.reach.graph(place.workflow).in_same_loop(here, here) => 1.0,
        StepKind::ForEach(_) => iterations(program, place) + limits::EMPTY_PASSES as f64,
        _ => iterations(program, place),
    }
}

fn iterations(program: &Program, place: Place) -> f64 {
    program[place.workflow].limits.max_iterations.get().into()
}

/// How often a group runs each step in it.
fn items(step: &Step) -> f64 {
    match &step.kind {
        StepKind::ForEach(group) => group.max_items.map_or(f64::INFINITY, |most| (*most).into()),
        _ => 1.0,
    }
}

/// What never happens adds nothing, even if its amount has no bound.
fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}
