//! Which of the ways to fail a run can really meet, and how surely.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::eval::Frame;
use super::value::{Absent, Place, Why};
use crate::check::flow::Found;
use crate::check::flow::graph::Node;
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::{FailureMode, StepKind};
use crate::limits;

/// How many further places with the same cause a finding points at.
const MOST_REPEATS: usize = 3;

/// A place where evaluation fails if `fails` holds there.
pub struct Hazard<'p> {
    pub frame: Frame<'p>,
    pub fails: Cond,
    pub fault: Fault<'p>,
    /// The printed expression that it is part of, if an inline `if` could guard that.
    pub printed: Option<Place<'p>>,
    /// Whether it is inside the operand of `default` or `is defined`, which the author takes for a guard.
    pub excusing: bool,
    pub bare: bool,
    /// Tells one template from the next.
    pub evaluation: u32,
}

pub enum Fault<'p> {
    /// An undefined value is used.
    Absent(Rc<Absent<'p>>),
    /// An undefined value is put into a list, where it may or may not be used.
    Leaked(Rc<Absent<'p>>),
    /// A value of the wrong type is used. `found` is worded as if that were certain.
    Operation {
        found: Box<Diagnostic>,
        /// The value, if the trouble is only that it can be null.
        null: Option<Place<'p>>,
    },
}

/// How a run meets a hazard.
pub struct Meeting {
    /// It fails whenever it gets there, or at least the first time.
    pub is_certain: bool,
    /// Whether later passes of a loop would succeed.
    pub is_first_pass: bool,
    /// Empty if the route makes no difference.
    pub route: Vec<Node>,
}

impl Fault<'_> {
    pub fn is_about_route(&self) -> bool {
        let (Self::Absent(absent) | Self::Leaked(absent)) = self else { return false };
        matches!(absent.why, Why::NotRun(_) | Why::NotLast(_))
    }
}

impl<'p> Hazard<'p> {
    pub fn absent(&self) -> Option<&Absent<'p>> {
        if let Fault::Absent(absent) | Fault::Leaked(absent) = &self.fault {
            Some(absent)
        } else {
            None
        }
    }
}

impl<'p> Checker<'p> {
    pub(super) fn report_hazards(&mut self) {
        let hazards = std::mem::take(&mut self.hazards);
        // One cause gets one finding in each template: its index, and how many labels it came with.
        let mut reported: FxHashMap<_, (usize, usize)> = FxHashMap::default();
        let mut findings: Vec<Diagnostic> = Vec::new();
        for hazard in hazards
            .iter()
            .filter(|hazard| hazard.absent().is_none_or(|absent| absent.why != Why::InputNotGiven))
        {
            // Wording a finding can cost a look at every step, and nobody reads this many.
            if findings.len() > limits::FLOW_FINDINGS {
                break;
            }
            let Some(meeting) = self.meeting(hazard) else { continue };
            let cause = hazard.absent().map(|absent| (hazard.evaluation, absent.why, &absent.name));
            if let (Some(absent), Some(&(first, labels))) =
                (hazard.absent(), cause.and_then(|cause| reported.get(&cause)))
            {
                let (span, first) = (self.span(absent.place), &mut findings[first]);
                if first.related.len() < labels + MOST_REPEATS && span != first.span {
                    first
                        .related
                        .push(crate::diagnostic::Label { span, text: "and here".to_owned() });
                }
                continue;
            }
            let found = self.word(hazard, &meeting);
            reported.extend(cause.map(|cause| (cause, (findings.len(), found.related.len()))));
            findings.push(found);
        }
        if !self.flow.logic.gave_up() {
            self.diagnostics.append(&mut findings);
        }
        self.hazards = hazards;
    }

    fn meeting(&mut self, hazard: &Hazard<'p>) -> Option<Meeting> {
        let Frame { site, guard, .. } = hazard.frame;
        let is_about_route = hazard.fault.is_about_route();
        let can_be_certain = !matches!(hazard.fault, Fault::Leaked(_));
        if hazard.fails == Cond::TRUE && !is_about_route {
            let meeting =
                Meeting { is_certain: can_be_certain, is_first_pass: false, route: Vec::new() };
            return self.flow.logic.is_possible(guard).then_some(meeting);
        }
        let logic = &mut self.flow.logic;
        let (meets, passes) = (logic.and(guard, hazard.fails), logic.without(guard, hazard.fails));
        let escapes = logic.not(meets);
        let Found::Route(route) = self.flow.route_to(site, meets) else { return None };
        let can_be_certain = can_be_certain && self.flow.graph.complete;
        let always = can_be_certain && self.flow.route_to(site, passes) == Found::Impossible;
        let is_first_pass = can_be_certain
            && !always
            && self.flow.first_route_to(site, escapes) == Found::Impossible;
        Some(Meeting {
            is_certain: always || is_first_pass,
            is_first_pass,
            route: if is_about_route || always { route } else { Vec::new() },
        })
    }

    fn word(&mut self, hazard: &Hazard<'p>, meeting: &Meeting) -> Diagnostic {
        let mut found = match &hazard.fault {
            Fault::Absent(absent) | Fault::Leaked(absent) => {
                self.word_absence(hazard, absent, meeting)
            }
            Fault::Operation { found, .. } if meeting.is_certain => (**found).clone(),
            Fault::Operation { found, null: None } => Diagnostic {
                rule: rules::MAYBE_MISMATCH,
                level: Level::Warning,
                ..(**found).clone()
            }
            .note("this happens for only some of the values that can come here"),
            Fault::Operation { found, null: Some(place) } => {
                let written = place.text().unwrap_or(self.sources.slice(found.span));
                let help = format!(
                    "test `{written} is not {}` first",
                    if hazard.bare { "None" } else { "none" }
                );
                let maybe = Diagnostic::new(
                    rules::MAYBE_NULL,
                    found.span,
                    format!("`{written}` may be null"),
                );
                let help =
                    if hazard.bare { help } else { help + ", or give it a `| default(…)`" };
                Diagnostic {
                    related: found.related.clone(),
                    help: place.text().map(|_| help),
                    ..maybe.label(format!("if it is, {}", found.message))
                }
            }
        };
        let breaks_contract = [rules::UNKNOWN_FIELD, rules::UNKNOWN_INPUT].contains(&found.rule);
        if matches!(hazard.fault, Fault::Leaked(_))
            || (self.is_absorbed(hazard.frame) && !breaks_contract)
        {
            found.level = found.level.min(Level::Warning);
        }
        found
    }

    /// Whether a group may carry on past a failure in `frame`.
    fn is_absorbed(&self, frame: Frame) -> bool {
        match self
            .flow
            .graph
            .step(frame.site.node())
            .filter(|&group| Some(group) != frame.step)
            .map(|group| &self.workflow[group].kind)
        {
            Some(StepKind::Parallel(group)) => group.failure_mode == FailureMode::ContinueOnError,
            // If every item fails, so does the group.
            Some(StepKind::ForEach(group)) => {
                group.failure_mode == FailureMode::ContinueOnError && frame.guard != Cond::TRUE
            }
            _ => false,
        }
    }
}
