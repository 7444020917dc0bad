//! Follows the text of some sources as far as it can go: through the graph, and through files.

use std::collections::VecDeque;

use petgraph::visit::EdgeRef;

use super::Prover;
use super::reach::{Reach, callee, executions, members};
use super::text_graph::{Slot, TextGraph};
use crate::check::facts::Location;
use crate::check::flow::graph::node;
use crate::ir::policy::{PerStep, Place};
use crate::ir::{Ability, StepKind};

/// How text first comes to a slot.
#[derive(Clone, Copy)]
pub struct Arrival<'p> {
    /// Absent at a source.
    pub from: Option<u32>,
    pub by: Passage<'p>,
    /// Whether there is a chain without a file or a template that could not be read.
    pub is_sure: bool,
}

#[derive(Clone, Copy)]
pub enum Passage<'p> {
    /// With the expression that prints it, if one does.
    Move(Option<Location<'p>>),
    File,
}

/// For each slot, how the text gets there, if it does.
pub struct Spread<'p>(pub Vec<Option<Arrival<'p>>>);

#[derive(Default)]
pub struct Origins {
    /// Slots, each with whether it surely holds the text.
    pub slots: Vec<(u32, bool)>,
    /// Steps that may have left it in a file. `None` is one that is gone, so any step may be later.
    pub writers: Vec<Option<Place>>,
}

impl<'p> Spread<'p> {
    pub fn new(graph: &TextGraph<'p>, prover: &Prover, origins: &Origins) -> Self {
        let mut this = Self(vec![None; graph.slots.len()]);
        let start = |is_sure| Arrival { from: None, by: Passage::Move(None), is_sure };
        let mut writers = VecDeque::new();
        for is_sure in [true, false] {
            let slots = origins.slots.iter().filter(|(_, it)| *it == is_sure);
            this.flood(graph, prover, slots.map(|&(slot, _)| (slot, start(is_sure))), &mut writers);
        }
        writers.extend(origins.writers.iter().map(|&writer| (None, writer)));
        let mut later = Later::new(prover.reach);
        while let Some((from, writer)) = writers.pop_front() {
            let readers =
                later.than(writer).into_iter().filter(|&it| prover.may_have(it, Ability::Read));
            let arrival = Arrival { from, by: Passage::File, is_sure: false };
            this.flood(graph, prover, readers.map(|it| (graph.seen[it], arrival)), &mut writers);
        }
        this
    }

    fn flood(
        &mut self,
        graph: &TextGraph<'p>,
        prover: &Prover,
        starts: impl Iterator<Item = (u32, Arrival<'p>)>,
        writers: &mut VecDeque<(Option<u32>, Option<Place>)>,
    ) {
        let mut queue = VecDeque::from_iter(starts);
        while let Some((slot, arrival)) = queue.pop_front() {
            if self.0[slot as usize].is_some() {
                continue;
            }
            self.0[slot as usize] = Some(arrival);
            if let Slot::Seen(place) = graph.slots[slot as usize]
                && is_writer(prover, place)
            {
                writers.push_back((Some(slot), Some(place)));
            }
            let onward = graph.moves_from(slot).iter();
            queue.extend(onward.map(|it| {
                (it.to, Arrival { from: Some(slot), by: Passage::Move(it.carrier), ..arrival })
            }));
        }
    }

    pub fn at(&self, slot: u32) -> Option<Arrival<'p>> {
        self.0[slot as usize]
    }

    /// A shortest chain from a source to `slot`.
    pub fn chain_to(&self, slot: u32) -> Vec<(u32, Arrival<'p>)> {
        let link = |slot| Some((slot, self.at(slot)?));
        let mut chain = Vec::from_iter(std::iter::successors(link(slot), |(_, it)| link(it.from?)));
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
