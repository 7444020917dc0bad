//! `after` and `since`: whether a selected step can start while an entry does not hold.
//!
//! The search's state is the set of the entry's milestones that must be unmet, one bit for each.
//! Going back over a step that may void or replace one takes it out; a step that meets one ends the route.

mod calls;
mod witness;

use petgraph::visit::EdgeRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::reach::{Reach, callee, executions, members};
use super::search::{Beginnings, Search, Searched, Tracker, Way, Ways};
use super::{Judge, Prover};
use crate::check::flow::graph::node;
use crate::check::logic::{Cond, TermId, Test};
use crate::ir::policy::{Clause, Milestone, PerStep, Place, Requirement};
use crate::ir::{Exit, Status, StepKind, WorkflowId};
use calls::{Ending, Passages};

pub fn judge(judge: &mut Judge, prover: &mut Prover) {
    let (policy, reach) = (judge.policy, prover.reach);
    if policy.after.is_empty() {
        return;
    }
    let selected = judge.selected;
    let voids = PerStep::new(reach.program, |place| {
        policy.since.iter().any(|pattern| pattern.matches(&reach.program[place].name))
    });
    for entry in &policy.after {
        let mut order = Order::new(entry, &voids, reach);
        let at_risk = order.at_risk(prover);
        let (mut ruled_out, mut beginnings) = (Searched::default(), Beginnings::default());
        for &place in reach.live.iter().filter(|&&place| selected[place]) {
            let is_safe =
                |host| !at_risk[host] && order.within(place, host, order.all) == order.all;
            if !order.passages.is_cut
                && reach.incomplete().is_none()
                && reach.hosts(place).all(is_safe)
            {
                continue;
            }
            if judge.is_full(Clause::After) {
                return;
            }
            let mut search = Search::new(prover, true);
            (search.ruled_out, search.beginnings) = (Some(&ruled_out), Some(&beginnings));
            for host in reach.hosts(place) {
                search.add_goal(
                    (host.workflow, node(host.step), order.within(place, host, order.all)),
                    0,
                );
            }
            let applies = prover.applies;
            let finding = match search.route(prover, &mut order, applies) {
                Ok(Some(route)) => {
                    beginnings.learn(&route);
                    order.witness(prover, place, &route)
                }
                Ok(None) if !order.passages.is_cut && reach.incomplete().is_none() => {
                    let searched = search.searched;
                    ruled_out.extend(searched);
                    continue;
                }
                _ => prover.doubt_of_search().explain(reach.program, order.undecided(place)),
            };
            judge.report_against(Clause::After, entry.written.span, finding);
        }
    }
}

/// What a step can do to the milestones, as sets of them.
#[derive(Clone, Copy, Default, PartialEq)]
struct Effect {
    /// Those that name it.
    named: u64,
    voids: bool,
    /// Those that the steps inside it may leave unmet.
    disturbed_inside: u64,
    /// Whether any step inside it is named or voids.
    matters_inside: bool,
}

struct Order<'a, 'p> {
    entry: &'a Requirement,
    reach: &'a Reach<'p>,
    all: u64,
    /// The milestones that ask for a value. Any later execution of their step may undo them.
    valued: u64,
    /// Those that name some step.
    existing: u64,
    effects: PerStep<Effect>,
    /// When a step finishes without meeting any of a set of them.
    misses: FxHashMap<(Place, u64), Cond>,
    passages: Passages,
}

impl<'a, 'p> Order<'a, 'p> {
    fn new(entry: &'a Requirement, voids: &PerStep<bool>, reach: &'a Reach<'p>) -> Self {
        let set = |test: &dyn Fn(&Milestone) -> bool| {
            let milestones = entry.any_of.iter().take(Requirement::MOST_ALTERNATIVES);
            milestones.enumerate().fold(0, |set, (at, it)| set | u64::from(test(it)) << at)
        };
        let effect = |place: Place| Effect {
            named: set(&|it| it.step.matches(&reach.program[place].name)),
            voids: voids[place],
            ..Effect::default()
        };
        let effects = PerStep::new(reach.program, effect);
        let mut this = Self {
            entry,
            reach,
            all: set(&|_| true),
            valued: set(&|it| it.value.is_some()),
            existing: reach.program.places().fold(0, |set, (it, _)| set | effects[it].named),
            effects,
            misses: FxHashMap::default(),
            passages: Passages::default(),
        };
        this.spread_effects();
        this
    }

    /// Gives each group and call the effects of all that runs inside it.
    fn spread_effects(&mut self) {
        let reach = self.reach;
        let mut pending = Vec::from_iter(reach.live.iter().copied().filter(|&it| self.matters(it)));
        let mut of_workflows = vec![None::<u64>; reach.program.workflows.len()];
        while let Some(inner) = pending.pop() {
            let disturbed = self.disturbed(inner);
            let known = &mut of_workflows[inner.workflow.0 as usize];
            let wider = Some(known.unwrap_or(0) | disturbed);
            let is_news = std::mem::replace(known, wider) != wider;
            let callers = if is_news { reach.callers(inner.workflow) } else { &[] };
            for outer in
                reach.hosts(inner).filter(|&host| host != inner).chain(callers.iter().copied())
            {
                let before = self.effects[outer];
                self.effects[outer].matters_inside = true;
                self.effects[outer].disturbed_inside |= disturbed;
                pending.extend((self.effects[outer] != before).then_some(outer));
            }
        }
    }

    fn matters(&self, place: Place) -> bool {
        self.effects[place] != Effect::default()
    }

    /// The milestones that a start of the step may leave unmet, however it ends.
    fn disturbed(&self, place: Place) -> u64 {
        let Effect { named, voids, disturbed_inside, .. } = self.effects[place];
        if voids { self.all } else { named & self.valued | disturbed_inside }
    }

    /// Those that its failed executions may, before one that is tried again.
    fn disturbed_by_retries(&self, place: Place) -> u64 {
        if executions(&self.reach.program[place]) > 1 { self.disturbed(place) } else { 0 }
    }

    /// The state before `host`, given that as `place` starts there.
    fn within(&self, place: Place, host: Place, state: u64) -> u64 {
        let state = state & !self.disturbed_by_retries(host);
        if place == host {
            return state;
        }
        let others = match &self.reach.program[host].kind {
            _ if self.effects[host].voids => self.all,
            _ if self.effects[host].disturbed_inside == 0 => 0,
            StepKind::ForEach(group) if group.max_items.is_some_and(|most| *most == 1) => 0,
            StepKind::Parallel(group) => {
                let own = group.members.iter().position(|member| **member == place.step);
                let others = group.members.iter().enumerate().filter(|&(at, _)| Some(at) != own);
                others.fold(0, |set, (_, member)| set | self.disturbed(host.with(**member)))
            }
            _ => self.disturbed(place),
        };
        state & !others & !self.disturbed_by_retries(place)
    }

    /// The steps before which the entry may not hold, by the graph and each step's own routes. This
    /// settles most steps in one pass.
    fn at_risk(&mut self, prover: &mut Prover) -> PerStep<bool> {
        let reach = self.reach;
        let entry = |workflow| Place { workflow, step: *reach.program[workflow].entry };
        let mut pending = Vec::from_iter(reach.live.first().map(|_| entry(WorkflowId::ROOT)));
        let mut closed = FxHashSet::default();
        for &place in &reach.live {
            if !self.matters(place) || !reach.is_routed(place) {
                continue;
            }
            let graph = reach.graph(place.workflow);
            for edge in graph.leaving(node(place.step)) {
                let mut ways = self.cross(prover, place, *edge.weight(), self.all);
                ways.retain(|way| !prover.contradicts(place.workflow, edge.id(), way.after));
                if ways.is_empty() {
                    closed.insert((place.workflow, edge.id()));
                } else if ways.iter().any(|way| way.state != self.all) {
                    pending.extend(graph.step(edge.target()).map(|step| place.with(step)));
                }
            }
        }
        for workflow in (0..reach.program.workflows.len() as u32).map(WorkflowId) {
            let disturbs = |&call: &Place| {
                reach.hosts(call).any(|host| self.climb(call, host, self.all) != self.all)
            };
            if reach.callers(workflow).iter().any(disturbs) {
                pending.extend(reach.live_in(workflow).first().map(|_| entry(workflow)));
            }
        }
        let mut at_risk = PerStep::new(reach.program, |_| false);
        while let Some(place) = pending.pop() {
            if std::mem::replace(&mut at_risk[place], true) {
                continue;
            }
            let (graph, step) = (reach.graph(place.workflow), &reach.program[place]);
            let edges = graph.leaving(node(place.step));
            let open = edges.filter(|edge| {
                !self.matters(place) || !closed.contains(&(place.workflow, edge.id()))
            });
            pending.extend(open.filter_map(|edge| Some(place.with(graph.step(edge.target())?))));
            let inside = members(step).map(|member| &reach.program[place.with(member)]);
            let called = inside.chain([step]).filter_map(callee);
            pending.extend(called.filter(|&it| !reach.live_in(it).is_empty()).map(entry));
        }
        at_risk
    }

    /// When the step, having finished with `output`, meets this milestone.
    fn meets(
        &self,
        prover: &mut Prover,
        place: Place,
        output: TermId,
        milestone: &Milestone,
    ) -> Cond {
        let (logic, mut term) = (prover.logic(place.workflow), output);
        let Some(value) = &milestone.value else { return Cond::TRUE };
        let Some(keys) = milestone.keys(&self.reach.program[place].kind) else {
            return Cond::FALSE;
        };
        let mut is_there = Cond::TRUE;
        for key in keys {
            term = logic.key(term, key.to_owned());
            let has_key = logic.test(term, Test::Defined);
            is_there = logic.and(is_there, has_key);
        }
        let value = logic.of_value(value);
        let is_equal = logic.test(term, Test::Equals(value));
        logic.and(is_there, is_equal)
    }

    fn misses(&mut self, prover: &mut Prover, place: Place, set: u64) -> Cond {
        if let Some(&known) = self.misses.get(&(place, set)) {
            return known;
        }
        let mut unmet = Cond::TRUE;
        for (_, milestone) in self.milestones(set) {
            let output = prover.facts[place.workflow.0 as usize].output_term(place.step);
            let meets = self.meets(prover, place, output, milestone);
            unmet = prover.logic(place.workflow).without(unmet, meets);
        }
        self.misses.insert((place, set), unmet);
        unmet
    }

    fn milestones(&self, set: u64) -> impl Iterator<Item = (u64, &'a Milestone)> + use<'a> {
        let all = self.entry.any_of.iter().take(Requirement::MOST_ALTERNATIVES).enumerate();
        all.map(|(at, it)| (1 << at, it)).filter(move |(bit, _)| set & bit != 0)
    }

    /// The ways back over the members of a group that has finished. They ran in any order.
    fn cross_members(&self, prover: &mut Prover, group: Place, state: u64) -> Ways {
        let all =
            Vec::from_iter(members(&self.reach.program[group]).map(|member| group.with(member)));
        let result = prover.facts[group.workflow.0 as usize].output_term(group.step);
        let outputs = prover.logic(group.workflow).key(result, "outputs");
        // What `counted` do is all that comes after the last void.
        let mut way = |counted: &[Place], state_before: u64| {
            let mut way = Way::to(state_before);
            for (bit, milestone) in self.milestones(state) {
                let is_named = |member: &&Place| self.effects[**member].named & bit != 0;
                if !counted.iter().any(|member| is_named(&member)) {
                    continue;
                }
                let is_valued = bit & self.valued != 0;
                let mut unmet = Vec::new();
                for &member in (if is_valued { &all[..] } else { counted }).iter().filter(is_named)
                {
                    let name = self.reach.program[member].name.value.clone();
                    let output = prover.logic(group.workflow).key(outputs, name);
                    let meets = self.meets(prover, member, output, milestone);
                    let logic = prover.logic(group.workflow);
                    let has_finished = logic.test(output, Test::Defined);
                    let both = logic.and(has_finished, meets);
                    unmet.push(logic.not(both));
                }
                let logic = prover.logic(group.workflow);
                let unmet = if is_valued { logic.any(unmet) } else { logic.all(unmet) };
                way.after = logic.and(way.after, unmet);
                way.state &= !(bit & self.valued);
            }
            way
        };
        let voiders = all.iter().filter(|&&member| self.effects[member].voids);
        let ways: Ways = voiders.map(|&last| way(&[last], 0)).collect();
        if ways.is_empty() { smallvec![way(&all, state)] } else { ways }
    }
}

impl Tracker for Order<'_, '_> {
    fn cross(&mut self, prover: &mut Prover, place: Place, exit: Exit, state: u64) -> Ways {
        let (step, effect) = (&self.reach.program[place], self.effects[place]);
        if matches!(&step.kind, StepKind::Terminate(end) if end.status == Status::Failed) {
            return Ways::new();
        }
        if state == 0 || !self.matters(place) {
            return smallvec![Way::to(state)];
        } else if let Exit::Error(route) = exit {
            return self.cross_failure(prover, place, route, state);
        }
        let unmet = self.misses(prover, place, state & effect.named);
        let state = state & !effect.named;
        // A group that is tried again starts after the members that were done.
        let starts_last = effect.voids && step.kind.is_group() && executions(step) > 1;
        let mut ways = match (&step.kind, callee(step)) {
            _ if unmet == Cond::FALSE => return Ways::new(),
            _ if state == 0 || !effect.matters_inside || starts_last => smallvec![Way::to(state)],
            (StepKind::Parallel(_), _) => self.cross_members(prover, place, state),
            (_, Some(workflow)) => {
                self.cross_call(prover, place, Ending { workflow, state, handler: None })
            }
            _ => smallvec![Way::to(state & !effect.disturbed_inside)],
        };
        for way in &mut ways {
            way.after = prover.logic(place.workflow).and(way.after, unmet);
            way.state &= if effect.voids { 0 } else { !self.disturbed_by_retries(place) };
        }
        ways
    }

    fn climb(&self, call: Place, host: Place, state: u64) -> u64 {
        self.within(call, host, if self.effects[call].voids { 0 } else { state })
    }
}
