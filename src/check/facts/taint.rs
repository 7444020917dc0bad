//! How text moves through the whole program.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Location;
use super::interpreters::{Language, Source};
use crate::ir::{Program, StepId, StepKind, WorkflowId};

/// Where text is kept between templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot<'p> {
    /// A step's output, or one of a `set` step's `values`.
    Output(WorkflowId, StepId, Option<&'p str>),
    Input(WorkflowId, &'p str),
    Result(WorkflowId, &'p str),
    /// The sink at this index.
    Sink(usize),
}

/// An expression prints text from one slot into another.
#[derive(Clone, Copy)]
pub struct Move<'p> {
    pub from: Slot<'p>,
    pub to: Slot<'p>,
    pub carrier: Location<'p>,
}

/// A value that is printed into the source text of a program.
pub struct Sink {
    /// As in `sh -c`.
    pub invocation: String,
    pub language: Language,
}

pub struct TaintGraph<'p> {
    pub moves: Vec<Move<'p>>,
    pub sinks: Vec<Sink>,
    /// Moves are recorded only if the program can have a sink.
    pub is_needed: bool,
}

/// For each slot that text from some sources reaches, the move by which it first gets there.
pub struct Tainted<'p>(FxHashMap<Slot<'p>, Move<'p>>);

impl<'p> TaintGraph<'p> {
    pub fn new(program: &Program) -> Self {
        let is_needed = program.steps().any(|(_, step)| matches!(step.kind, StepKind::Script(_)));
        Self { moves: Vec::new(), sinks: Vec::new(), is_needed }
    }

    pub fn add_sink(&mut self, source: &Source) -> Slot<'p> {
        self.sinks.push(Sink { invocation: source.invocation.clone(), language: source.language });
        Slot::Sink(self.sinks.len() - 1)
    }

    /// Follows the text of every source as far as it goes.
    pub fn spread(&self, is_source: impl Fn(Slot) -> bool) -> Tainted<'p> {
        let mut onward: FxHashMap<Slot, Vec<Move>> = FxHashMap::default();
        self.moves.iter().for_each(|&next| onward.entry(next.from).or_default().push(next));
        let mut queue: VecDeque<Slot> =
            self.moves.iter().map(|next| next.from).filter(|&slot| is_source(slot)).collect();
        let mut reached = FxHashMap::default();
        while let Some(slot) = queue.pop_front() {
            // A chain starts at its last source, so none leads back into one.
            for next in
                onward.remove(&slot).into_iter().flatten().filter(|next| !is_source(next.to))
            {
                reached.entry(next.to).or_insert_with(|| {
                    queue.push_back(next.to);
                    next
                });
            }
        }
        Tainted(reached)
    }
}

impl<'p> Tainted<'p> {
    /// A shortest chain of moves from a source to `slot`. Empty if there is none.
    pub fn chain_to(&self, slot: Slot<'p>) -> Vec<Move<'p>> {
        let backwards = std::iter::successors(self.0.get(&slot), |last| self.0.get(&last.from));
        let mut chain = Vec::from_iter(backwards.copied());
        chain.reverse();
        chain
    }
}
