//! How text can move through a program: from inputs and tools, through what steps see, to their results.

mod builder;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::keys::Path;
use super::reach::Reach;
use crate::check::facts::{Facts, Location};
use crate::ir::WorkflowId;
use crate::ir::policy::{PerStep, Place};
use crate::source::Span;
use builder::Builder;

/// Where text can be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot<'p> {
    /// An input of the run.
    Given(Path<'p>),
    /// What a server's tool returns; without a name, any of its tools.
    Tool(&'p str, Option<&'p str>),
    /// What the tools of a step return, which could not be read.
    UnknownTools(Span),
    /// What a template prints that could not be read.
    Unreadable(Span),
    Seen(Place),
    /// A part of what a step's name stands for in a template.
    Result(Place, Path<'p>),
    Input(WorkflowId, Path<'p>),
    /// Any error that can end a workflow.
    Errors(WorkflowId),
    Session(&'p str),
}

#[derive(Clone, Copy)]
pub struct Move<'p> {
    pub from: u32,
    pub to: u32,
    /// The expression that prints it, if one does.
    pub carrier: Option<Location<'p>>,
    pub crossing: Crossing,
    pub via: Via,
}

/// How text comes to a slot.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Via {
    /// It is printed or passed on. Only this is sure.
    #[default]
    Text,
    /// A template stores it in a way that is not followed, and may print it from there.
    Storage,
    /// An expression that does not print it may quote it in an error.
    Error,
    File,
}

/// How a move passes between workflows. Text leaves a workflow by the call that took it in.
#[derive(Clone, Copy, Default)]
pub enum Crossing {
    #[default]
    None,
    Into(Place),
    OutOf(Place),
    /// Into a session, which any call may take up.
    Everywhere,
}

pub struct TextGraph<'p> {
    pub slots: IndexSet<Slot<'p>, FxBuildHasher>,
    /// In the order of `from`, with the place of each slot's first.
    moves: Vec<Move<'p>>,
    first_moves: Vec<u32>,
    /// The slot of what each live step sees.
    pub seen: PerStep<u32>,
}

impl<'p> TextGraph<'p> {
    /// It has what each live step sees, the slots in `more`, and all that feeds those.
    pub fn new(reach: &Reach<'p>, facts: &[Facts<'p>], more: Vec<Slot<'p>>) -> Self {
        let mut builder = Builder::new(reach, facts);
        let mut seen = PerStep::new(reach.program, |_| u32::MAX);
        for &place in &reach.live {
            seen[place] = builder.slots.insert_full(Slot::Seen(place)).0 as u32;
        }
        builder.slots.extend(more);
        let (slots, mut moves) = builder.feed_all();
        moves.sort_by_key(|it| it.from);
        let mut first_moves = vec![0; slots.len() + 1];
        moves.iter().for_each(|it| first_moves[it.from as usize + 1] += 1);
        (1..first_moves.len()).for_each(|at| first_moves[at] += first_moves[at - 1]);
        Self { slots, moves, first_moves, seen }
    }

    pub fn moves_from(&self, slot: u32) -> &[Move<'p>] {
        &self.moves
            [self.first_moves[slot as usize] as usize..self.first_moves[slot as usize + 1] as usize]
    }
}
