//! Whether a step's last execution failed, and what it then has.
//!
//! A step with error routes has one more unknown, `failed`. Its exits and the presence of its
//! `output` and `error` are all conditions on that, so the flow search relates them like any others.

use petgraph::visit::EdgeRef;
use rustc_hash::FxHashSet;

use super::{Facts, Frame};
use crate::check::flow::ProgramPoint;
use crate::check::flow::graph::{Node, node};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::ir::error_kind::{self, ErrorKind};
use crate::ir::scope::{ERROR, OUTPUT};
use crate::ir::{Exit, FailureMode, Member, Step, StepId, StepKind, Type};

/// How many steps after a failure are looked at before the question is left to the flow search.
const NEARBY_STEPS: usize = 64;

/// `ty`, which a step's name stands for, with the `error` that its routes give it.
pub fn with_error(step: &Step, ty: Type) -> Type {
    let Some(mut object) = ty.as_object().filter(|_| !step.error_routes.is_empty()).cloned() else {
        return ty;
    };
    let is_on = |kind: &&ErrorKind| !kind.is_opt_in() || step.names_error(kind);
    let kind = match step.kind {
        // A script may raise a kind that it does not declare, and a call passes that on.
        StepKind::Script(_) | StepKind::Call(_) => Type::String,
        _ if step.gaps.output || step.gaps.routes => Type::String,
        _ => Type::union(step.kind.builtin_errors().filter(is_on).map(|it| Type::literal(it.name))),
    };
    let member = Member { ty: error_kind::error_type(kind), required: false, declared: None };
    object.members.insert(ERROR.to_owned(), member);
    object.into()
}

impl<'p> Facts<'p> {
    /// When the last execution of a step that has run was a failure.
    pub fn failed(&mut self, id: StepId) -> Cond {
        if self.workflow[id].error_routes.is_empty() {
            return Cond::FALSE;
        }
        let step = self.step_term(id);
        self.unknown_about("failed", step)
    }

    /// What `error` stands for in the step's error routes.
    pub fn error_term(&mut self, id: StepId) -> TermId {
        let step = self.step_term(id);
        self.flow.logic.key(step, ERROR)
    }

    /// When the step's error, if it has one, is of one of these kinds.
    pub fn has_kind(&mut self, id: StepId, kinds: impl IntoIterator<Item = &'p str>) -> Cond {
        let (error, logic) = (self.error_term(id), &mut self.flow.logic);
        let kind = logic.key(error, "kind");
        kinds.into_iter().fold(Cond::FALSE, |any, name| {
            let name = logic.text(name);
            let is_it = logic.test(kind, Test::Equals(name));
            logic.or(any, is_it)
        })
    }

    /// What a success implies for a step whose routes have turned a bad result into an error.
    pub fn success_implies(&mut self, id: StepId) -> Cond {
        let (step, zero) = (&self.workflow[id], self.flow.logic.number(0.0));
        let (field, good) = match step.kind {
            StepKind::Script(_) if step.names_error(error_kind::EXIT) => ("exit_code", zero),
            StepKind::Tool(_) if step.names_error(error_kind::MCP_TOOL_ERROR) => {
                ("is_error", TermId::FALSE)
            }
            _ => return Cond::TRUE,
        };
        let output = self.output_term(id);
        let field = self.flow.logic.key(output, field);
        self.flow.logic.test(field, Test::Equals(good))
    }

    /// If `term` is a part of a step that only one outcome is sure to give: the step, and when the
    /// part is there in `frame`.
    pub fn presence_by_outcome(&mut self, term: TermId, frame: Frame) -> Option<(StepId, Cond)> {
        let id = self.handled_step(term)?;
        let failed = self.failed_in(id, frame);
        Some((id, self.presence(id, term, failed)?))
    }

    /// The step of whose result `term` is a part, if it has error routes.
    fn handled_step(&self, term: TermId) -> Option<StepId> {
        self.flow.logic.root_step(term).filter(|&id| !self.workflow[id].error_routes.is_empty())
    }

    /// When `term` is the `exit_code` of a script that did not end by itself.
    pub fn lacks_exit_code(&mut self, term: TermId, frame: Frame) -> Cond {
        let Some(id) = self.handled_step(term) else { return Cond::FALSE };
        let (StepKind::Script(script), [OUTPUT, "exit_code"]) =
            (&self.workflow[id].kind, &self.flow.logic.path(term).1[..])
        else {
            return Cond::FALSE;
        };
        let timeout = script.timeout_seconds.map(|_| error_kind::TIMEOUT);
        let kinds = [error_kind::NOT_STARTED, error_kind::RENDER_FAILED].into_iter().chain(timeout);
        let unended = self.has_kind(id, kinds.map(|kind| kind.name));
        let failed = self.failed_in(id, frame);
        self.flow.logic.and(failed, unended)
    }

    /// Whether `term` is the `exit_code` of a script, and sure to be a number in `frame`.
    pub fn is_exit_code(&mut self, term: TermId, frame: Frame) -> bool {
        let (root, keys) = self.flow.logic.path(term);
        let is_script = |id: StepId| matches!(self.workflow[id].kind, StepKind::Script(_));
        keys == [OUTPUT, "exit_code"]
            && matches!(*root, Term::Step(id) if is_script(id))
            && self.flow.logic[term].ty.is_whole()
            && self.lacks_exit_code(term, frame) == Cond::FALSE
    }

    /// Tells the logic of the parts that depend on the outcome, for tests such as `'error' in step`.
    pub(super) fn relate_outcome(&mut self, id: StepId) {
        let (step, failed) = (&self.workflow[id], self.failed(id));
        if failed == Cond::FALSE {
            return;
        }
        let (output, mut parts) = (self.output_term(id), vec![self.error_term(id)]);
        let logic = &mut self.flow.logic;
        match &step.kind {
            StepKind::Script(script) => {
                let declared = script.output.iter().flatten();
                parts.extend(declared.map(|(name, _)| logic.key(output, name.as_str())));
            }
            StepKind::Parallel(group) => {
                let outputs = logic.key(output, "outputs");
                let names = group.members.iter().map(|it| self.workflow[**it].name.as_str());
                parts.extend(names.map(|name| logic.key(outputs, name)));
            }
            _ => parts.push(output),
        }
        for part in parts {
            self.flow.logic[part].presence = self.presence(id, part, failed);
        }
    }

    fn presence(&mut self, id: StepId, term: TermId, failed: Cond) -> Option<Cond> {
        let step = &self.workflow[id];
        let survives = match (&step.kind, &self.flow.logic.path(term).1[..]) {
            (_, [ERROR]) => return Some(failed),
            _ if step.gaps.output || self.flow.logic[term].optional => return None,
            (StepKind::Script(_), [OUTPUT] | [OUTPUT, "stdout" | "stderr" | "exit_code"]) => {
                return None;
            }
            (StepKind::Script(_), [OUTPUT, _]) => self.unknown_about("survives", term),
            (StepKind::Parallel(group), ["outputs", _])
                if group.failure_mode != FailureMode::ContinueOnError =>
            {
                self.unknown_about("survives", term)
            }
            (StepKind::Tool(_), [OUTPUT]) => self.has_kind(id, [error_kind::MCP_TOOL_ERROR.name]),
            (_, [OUTPUT]) => Cond::FALSE,
            _ => return None,
        };
        let lost = self.flow.logic.without(failed, survives);
        Some(self.flow.logic.not(lost))
    }

    fn unknown_about(&mut self, question: &'p str, term: TermId) -> Cond {
        let answer = self.flow.logic.applied(question, [term], Type::Bool);
        self.flow.logic.test(answer, Test::Truthy)
    }

    /// [`Self::failed`], unless the place or the graph alone settles it. That spares most reads a search.
    fn failed_in(&mut self, id: StepId, frame: Frame) -> Cond {
        let is_own_route = frame.step == Some(id) && frame.view.own_output;
        if is_own_route || frame.point == ProgramPoint::After(node(id)) {
            return frame.view.own_error.into();
        }
        if self.may_follow_failure(id, frame.point.node()) { self.failed(id) } else { Cond::FALSE }
    }

    /// False only if no run comes to `place` from an error exit of the step, without passing the step again.
    pub fn may_follow_failure(&self, id: StepId, place: Node) -> bool {
        let graph = self.flow.graph;
        let exits = graph.leaving(node(id)).filter(|edge| matches!(edge.weight(), Exit::Error(_)));
        let (mut pending, mut seen) =
            (Vec::from_iter(exits.map(|it| it.target())), FxHashSet::default());
        while let Some(next) = pending.pop() {
            if next == place || seen.len() + pending.len() > NEARBY_STEPS {
                return true;
            }
            if next != node(id) && seen.insert(next) {
                pending
                    .extend(graph.leaving(next).take(NEARBY_STEPS + 2).map(|edge| edge.target()));
            }
        }
        !graph.complete || !graph.is_reached(place)
    }
}
