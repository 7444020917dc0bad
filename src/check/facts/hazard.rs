//! The conditions under which a template fails.

use std::borrow::Cow;
use std::rc::Rc;

use super::{Facts, Frame, Location};
use crate::check::flow::SearchResult;
use crate::check::flow::graph::Node;
use crate::check::logic::{Cond, TermId, Test};
use crate::diagnostic::Diagnostic;
use crate::ir::StepId;

/// A place where evaluation fails if `fails` holds there.
pub struct Hazard<'p> {
    pub frame: Frame<'p>,
    pub fails: Cond,
    pub kind: HazardKind<'p>,
    /// The printed expression that it is part of, if an inline `if` could guard that.
    pub printed: Option<Location<'p>>,
    /// Whether it is inside the operand of `default` or `is defined`, which the author takes for a guard.
    pub in_guard: bool,
    pub bare: bool,
    /// Whether it takes more than `fails` says, such as a list that is not empty.
    pub may_pass: bool,
    /// Tells one template from the next.
    pub evaluation: u32,
}

pub enum HazardKind<'p> {
    /// An undefined value is used.
    Absent(Rc<Absent<'p>>),
    /// An undefined value is put into a list, where it may or may not be used.
    InCollection(Rc<Absent<'p>>),
    /// A value of the wrong type is used. `found` is worded as if that were certain.
    Operation {
        found: Box<Diagnostic>,
        /// The value, if the only problem is that it can be null.
        null: Option<Location<'p>>,
    },
    /// Nothing fails, but the run goes on with a value that the author did not mean.
    Trap(Box<Diagnostic>),
}

/// A name or a key that is not there.
pub struct Absent<'p> {
    pub name: Cow<'p, str>,
    pub location: Location<'p>,
    pub reason: AbsenceReason,
    /// When the place is evaluated at all. The value may travel before it is used.
    pub reached: Cond,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AbsenceReason {
    UnknownName,
    /// An imported macro sees no steps.
    NoContext,
    NotRun(StepId),
    /// In `last_only` mode.
    NotLast(StepId),
    /// In `explicit` mode.
    NotListed(TermId),
    /// The value of this term has no such key.
    NoField(TermId),
    /// This key is declared, but not always there.
    Optional(TermId),
    /// The step has this part only after a success, or only after a failure.
    Outcome(StepId, TermId),
    /// A call of a macro leaves out this parameter.
    NotPassed,
    /// The workflow's `input` block lacks it.
    UndeclaredInput,
    /// It is there only if the caller passes it.
    InputNotGiven,
}

/// How a run comes to fail at a hazard.
pub struct Witness {
    /// It fails whenever it gets there, or at least the first time.
    pub is_certain: bool,
    /// Whether later passes of a loop would succeed.
    pub is_first_pass: bool,
    /// Empty if the route makes no difference.
    pub route: Vec<Node>,
}

impl HazardKind<'_> {
    pub fn is_about_route(&self) -> bool {
        let (Self::Absent(absent) | Self::InCollection(absent)) = self else { return false };
        matches!(
            absent.reason,
            AbsenceReason::NotRun(_) | AbsenceReason::NotLast(_) | AbsenceReason::Outcome(..)
        )
    }
}

impl<'p> Hazard<'p> {
    pub fn absent(&self) -> Option<&Absent<'p>> {
        if let HazardKind::Absent(absent) | HazardKind::InCollection(absent) = &self.kind {
            Some(absent)
        } else {
            None
        }
    }
}

impl<'p> Facts<'p> {
    /// When `hazard` fails, given that a tool keeps to its schema unless the place is there for when it does not.
    fn unless_tools_fail(&mut self, hazard: &Hazard<'p>) -> Cond {
        let mut fails = hazard.fails;
        if self.program.lock.is_none() {
            return fails;
        }
        for term in self.flow.logic.terms_in(fails) {
            let Some(is_error) = self.tool_failure(term) else { continue };
            let logic = &mut self.flow.logic;
            let null = logic.test(term, Test::NULL);
            let suspected = logic.or(is_error, null);
            let usual = logic.without(hazard.frame.guard, suspected);
            if !self.flow.never_happens(hazard.frame.point, usual) {
                fails = self.flow.logic.without(fails, null);
            }
        }
        fails
    }

    /// How a run can fail at `hazard`, if one can.
    pub fn witness(&mut self, hazard: &Hazard<'p>) -> Option<Witness> {
        let Frame { point, guard, .. } = hazard.frame;
        let is_about_route = hazard.kind.is_about_route();
        let can_be_certain =
            !hazard.may_pass && !matches!(hazard.kind, HazardKind::InCollection(_));
        if hazard.fails == Cond::TRUE && !is_about_route {
            let witness =
                Witness { is_certain: can_be_certain, is_first_pass: false, route: Vec::new() };
            return self.flow.logic.is_possible(guard).then_some(witness);
        }
        let fails = self.unless_tools_fail(hazard);
        let logic = &mut self.flow.logic;
        let (meets, passes) = (logic.and(guard, fails), logic.without(guard, fails));
        let escapes = logic.not(meets);
        let cut_before = self.flow.cut_searches;
        let route = match self.flow.route_to(point, meets) {
            SearchResult::Route(route) => route,
            // The search gave no answer, so the route graph alone must: it cannot see what a guard implies.
            SearchResult::Unsure
                if (hazard.fails == Cond::TRUE && self.flow.graph.is_reached(point.node()))
                    || (guard == Cond::TRUE && self.flow.cut_searches > cut_before) =>
            {
                let is_certain = can_be_certain && hazard.fails == Cond::TRUE;
                return Some(Witness { is_certain, is_first_pass: false, route: Vec::new() });
            }
            _ => return None,
        };
        let can_be_certain = can_be_certain && self.flow.graph.complete;
        let always = can_be_certain && self.flow.never_happens(point, passes);
        let is_first_pass = can_be_certain
            && !always
            && self.flow.first_route_to(point, escapes) == SearchResult::Impossible;
        Some(Witness {
            is_certain: always || is_first_pass,
            is_first_pass,
            route: if is_about_route || always { route } else { Vec::new() },
        })
    }
}
