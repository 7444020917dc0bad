//! Follows the text of some sources as far as it can go: through the graph, and through files.

use std::collections::VecDeque;
use std::iter::successors;

use indexmap::{IndexMap, IndexSet};
use petgraph::visit::EdgeRef;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Prover;
use super::reach::{Reach, callee, executions, members};
use super::text_graph::{Crossing, Slot, TextGraph, Via};
use crate::check::facts::Location;
use crate::check::flow::graph::node;
use crate::ir::policy::{PerStep, Place};
use crate::ir::{Ability, StepKind};

/// Past this many arrivals for each slot, the calls of a workflow are no longer told apart.
const ARRIVALS_PER_SLOT: usize = 16;
/// Nor are they past this depth, which ends recursion.
const DEEPEST_CALL: usize = 10;

/// One way by which text comes to a slot.
#[derive(Clone, Copy)]
pub struct Arrival<'p> {
    pub slot: u32,
    /// The arrival before it. Absent at a source.
    from: Option<u32>,
    /// The innermost call that took the text in. Absent if it may be there under any.
    call: Option<u32>,
    pub via: Via,
    /// The expression that passes it on, if one does.
    pub carrier: Option<Location<'p>>,
    /// Whether each link of its chain is sure, and nothing in it could not be read.
    pub is_sure: bool,
}

/// All the ways by which the text gets to slots, the sure and the short ones first.
pub struct Spread<'p> {
    arrivals: Vec<Arrival<'p>>,
    /// For each slot, its first arrival; and the others, which came under other calls.
    first: Vec<Option<u32>>,
    others: FxHashMap<u32, IndexMap<Option<u32>, u32, FxBuildHasher>>,
    /// Each with the call around it.
    calls: IndexSet<(Place, Option<u32>), FxBuildHasher>,
}

#[derive(Default)]
pub struct Origins {
    /// Slots, each with whether it surely holds the text.
    pub slots: Vec<(u32, bool)>,
    /// Steps that may have left it in a file. `None` is one that is gone, so any step may be later.
    pub writers: Vec<Option<Place>>,
}

/// Steps that may have left the text in a file, each with the arrival at it.
type Writers = VecDeque<(Option<u32>, Option<Place>)>;

impl<'p> Spread<'p> {
    pub fn new(graph: &TextGraph<'p>, prover: &Prover, origins: &Origins) -> Self {
        let (arrivals, others, calls) = Default::default();
        let mut this = Self { arrivals, first: vec![None; graph.slots.len()], others, calls };
        let mut writers = Writers::new();
        let starts = origins.slots.iter().map(|&(slot, is_sure)| Arrival {
            slot,
            from: None,
            call: None,
            via: Via::Text,
            carrier: None,
            is_sure,
        });
        let (sure, unsure) = starts.partition(|it| it.is_sure);
        this.flood(graph, prover, sure, unsure, &mut writers);
        writers.extend(origins.writers.iter().map(|&writer| (None, writer)));
        let mut later = Later::new(prover.reach);
        while let Some((from, writer)) = writers.pop_front() {
            let readers =
                later.than(writer).into_iter().filter(|&it| prover.may_have(it, Ability::Read));
            let (call, via, carrier, is_sure) = (None, Via::File, None, false);
            let starts = readers.map(|it| Arrival {
                slot: graph.seen[it],
                from,
                call,
                via,
                carrier,
                is_sure,
            });
            this.flood(graph, prover, VecDeque::new(), starts.collect(), &mut writers);
        }
        this
    }

    fn flood(
        &mut self,
        graph: &TextGraph<'p>,
        prover: &Prover,
        mut sure: VecDeque<Arrival<'p>>,
        mut unsure: VecDeque<Arrival<'p>>,
        writers: &mut Writers,
    ) {
        while let Some(mut arrival) = sure.pop_front().or_else(|| unsure.pop_front()) {
            if self.arrivals.len() > ARRIVALS_PER_SLOT * self.first.len() {
                arrival.call = None;
            }
            let Some(index) = self.add(arrival) else { continue };
            if let Slot::Seen(place) = graph.slots[arrival.slot as usize]
                && is_writer(prover, place)
            {
                writers.push_back((Some(index), Some(place)));
            }
            for onward in graph.moves_from(arrival.slot) {
                let inner = arrival.call.map(|call| self.calls[call as usize]);
                let call = match (onward.crossing, inner) {
                    (Crossing::None, _) => arrival.call,
                    (Crossing::Into(call), _)
                        if self.calls_around(arrival).count() < DEEPEST_CALL =>
                    {
                        Some(self.calls.insert_full((call, arrival.call)).0 as u32)
                    }
                    (Crossing::OutOf(call), Some((entered, outer))) if call == entered => outer,
                    (Crossing::OutOf(_), Some(_)) => continue,
                    _ => None,
                };
                let (slot, via, carrier) = (onward.to, onward.via, onward.carrier);
                let is_sure = arrival.is_sure && via == Via::Text;
                let queue = if is_sure { &mut sure } else { &mut unsure };
                queue.push_back(Arrival { slot, from: Some(index), call, via, carrier, is_sure });
            }
        }
    }

    /// Gives its index, unless an earlier arrival covers it.
    fn add(&mut self, arrival: Arrival<'p>) -> Option<u32> {
        let index = self.arrivals.len() as u32;
        match self.first_at(arrival.slot) {
            None => self.first[arrival.slot as usize] = Some(index),
            Some(first) if first.call.is_none() || first.call == arrival.call => return None,
            Some(_) => {
                let others = self.others.entry(arrival.slot).or_default();
                if others.contains_key(&None) || others.contains_key(&arrival.call) {
                    return None;
                }
                others.insert(arrival.call, index);
            }
        }
        self.arrivals.push(arrival);
        Some(index)
    }

    pub fn first_at(&self, slot: u32) -> Option<Arrival<'p>> {
        self.first[slot as usize].map(|index| self.arrivals[index as usize])
    }

    pub fn all_at(&self, slot: u32) -> impl Iterator<Item = Arrival<'p>> {
        let others = self.others.get(&slot).into_iter().flat_map(IndexMap::values);
        self.first_at(slot).into_iter().chain(others.map(|&index| self.arrivals[index as usize]))
    }

    /// The calls inside which it holds, from the innermost, as far as they are known.
    pub fn calls_around(&self, arrival: Arrival) -> impl Iterator<Item = Place> + use<'_, 'p> {
        let call = |index: Option<u32>| index.map(|index| self.calls[index as usize]);
        successors(call(arrival.call), move |&(_, outer)| call(outer)).map(|(place, _)| place)
    }

    /// From a source to this arrival.
    pub fn chain_to(&self, arrival: Arrival<'p>) -> Vec<Arrival<'p>> {
        let before = |it: &Arrival| it.from.map(|index| self.arrivals[index as usize]);
        let mut chain = Vec::from_iter(successors(Some(arrival), before));
        chain.reverse();
        chain
    }
}

/// Scripts are trusted to pass text on only by printing it.
pub fn is_writer(prover: &Prover, place: Place) -> bool {
    matches!(prover.reach.program[place].kind, StepKind::Model(_))
        && prover.may_have(place, Ability::Write)
}

/// Finds the steps that may run after others have begun, and gives each once.
struct Later<'a, 'p> {
    reach: &'a Reach<'p>,
    is_given: PerStep<bool>,
    is_arrived_at: PerStep<bool>,
    is_left: Vec<bool>,
}

impl<'a, 'p> Later<'a, 'p> {
    fn new(reach: &'a Reach<'p>) -> Self {
        let none = PerStep::new(reach.program, |_| false);
        Self {
            reach,
            is_given: none.clone(),
            is_arrived_at: none,
            is_left: vec![false; reach.program.workflows.len()],
        }
    }

    fn than(&mut self, earlier: Option<Place>) -> Vec<Place> {
        let (reach, program) = (self.reach, self.reach.program);
        let mut outer = Vec::from_iter(earlier);
        // Each step that runs, and whether routes lead on from it.
        let mut pending = Vec::new();
        if earlier.is_none() || reach.incomplete().is_some() {
            pending.extend(
                reach.live.iter().map(|&it| (it, false)).filter(|&(it, _)| !self.is_given[it]),
            );
        }
        while let Some(place) = outer.pop() {
            for host in reach.hosts(place) {
                let runs_again = host != place || executions(&program[host]) > 1;
                pending.extend(runs_again.then_some((host, false)));
                pending.extend(self.successors(host));
            }
            if !std::mem::replace(&mut self.is_left[place.workflow.0 as usize], true) {
                outer.extend(reach.callers(place.workflow));
            }
        }
        let mut found = Vec::new();
        while let Some((place, goes_on)) = pending.pop() {
            if goes_on && !std::mem::replace(&mut self.is_arrived_at[place], true) {
                pending.extend(self.successors(place));
            }
            if !std::mem::replace(&mut self.is_given[place], true) {
                found.push(place);
                let called = callee(&program[place])
                    .into_iter()
                    .flat_map(|it| reach.live_in(it).iter().copied());
                pending.extend(
                    members(&program[place])
                        .map(|it| place.with(it))
                        .chain(called)
                        .map(|it| (it, false)),
                );
            }
        }
        found
    }

    fn successors(&self, place: Place) -> impl Iterator<Item = (Place, bool)> + use<'p> {
        let graph = self.reach.graph(place.workflow);
        graph
            .leaving(node(place.step))
            .filter_map(move |edge| Some((place.with(graph.step(edge.target())?), true)))
    }
}
