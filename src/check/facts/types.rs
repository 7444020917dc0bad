//! The types of inputs and of each kind of step's result.

use rustc_hash::{FxHashMap, FxHashSet};

use super::outcome::with_error;
use super::{Facts, Frame, InputUse};
use crate::check::flow::ProgramPoint;
use crate::check::logic::{Cond, Term, TermId};
use crate::ir::shape::{self, Shape, refined};
use crate::ir::{
    Call, Callee, FailureMode, ForEach, Input, Object, Parallel, Set, SetValue, StepId, StepKind,
    Template, ToolCall, ToolSpec, Type, scope,
};
use crate::source::{Span, Spanned};

/// What evaluation has found out about the steps' values.
#[derive(Default)]
pub struct StepTypes {
    /// What each step's name stands for, once it is asked.
    terms: Vec<Option<TermId>>,
    /// The same for `workflow.input`.
    inputs: Option<TermId>,
    /// The types of `set` values and of the result's entries, by the span of their template.
    pub converted: FxHashMap<Span, Type>,
    /// Lists that hold one entry for each time that a step ran.
    pub run_lists: FxHashMap<TermId, StepId>,
    /// The list over which each for_each runs.
    pub sources: FxHashMap<StepId, TermId>,
    /// Entries of the result that are null at a point if a condition holds there.
    pub null_results: Vec<(Span, ProgramPoint, Cond)>,
    /// The seconds of each wait that takes them from inputs, when those have their defaults.
    pub default_waits: Vec<(StepId, f64)>,
    /// For a gate's text and the values that hold it: its reads, less those that only look inside it.
    pub gate_reads: FxHashMap<TermId, i32>,
    /// What every run does with its inputs, if a step calls this workflow.
    pub input_uses: Vec<InputUse>,
    /// The inputs that it asks for their kind, and so does not trust to be as declared.
    pub tested_inputs: FxHashSet<String>,
}

impl StepTypes {
    pub(super) fn new(steps: usize) -> Self {
        Self { terms: vec![None; steps], ..Self::default() }
    }
}

impl<'p> Facts<'p> {
    /// The type of a step's `.output`, or of the whole of a group.
    pub fn output_type(&self, id: StepId) -> Type {
        let step = &self.workflow[id];
        match &step.kind {
            _ if step.gaps.output => Type::Unknown,
            StepKind::Model(model) if model.output.is_none() && step.gaps.provider => {
                Type::map(Type::String)
            }
            StepKind::Gate(_) if step.gaps.routes => shape::GateOutput::ty(),
            StepKind::Set(set) => self.set_type(set).unwrap_or_else(|| step.kind.output_type()),
            StepKind::Call(Call {
                callee: Spanned { value: Callee::Local(callee), .. }, ..
            }) => self.callees[callee].result.clone(),
            StepKind::Tool(call) => {
                let schema = self.locked_tool(call).and_then(|tool| tool.output_schema.as_ref());
                call.output_type(schema.map(Type::of_json_schema))
            }
            StepKind::Parallel(group) if !step.gaps.routes => self.parallel_type(group),
            StepKind::ForEach(group) => self.for_each_type(group),
            kind => kind.output_type(),
        }
    }

    fn set_type(&self, set: &Set) -> Option<Type> {
        let converted = |template: &Template| {
            self.types.converted.get(&template.span).cloned().unwrap_or_default()
        };
        let declared = set.output.as_ref().map(Object::of_fields);
        match (&set.value, declared) {
            (SetValue::One(template, _), None) => Some(converted(template)),
            (SetValue::One(..), Some(_)) => None,
            (SetValue::Many(entries), declared) => {
                let members = entries.iter().map(|entry| {
                    let member =
                        declared.as_ref().and_then(|declared| declared.members.get(&*entry.name));
                    shape::member(
                        &entry.name,
                        member.map_or_else(|| converted(&entry.value), |member| member.ty.clone()),
                        true,
                    )
                });
                Some(Object { members: members.collect(), rest: None }.into())
            }
        }
    }

    fn parallel_type(&self, group: &Parallel) -> Type {
        let all_succeed = group.failure_mode != FailureMode::ContinueOnError;
        let by_member = |ty: &dyn Fn(StepId) -> Type, required| {
            let members = group
                .members
                .iter()
                .map(|member| shape::member(&self.workflow[**member].name, ty(**member), required));
            Type::from(Object { members: members.collect(), rest: None })
        };
        let outputs = by_member(&|member| self.output_type(member), all_succeed);
        refined::<shape::ParallelResult>([
            ("outputs", outputs),
            ("errors", by_member(&|_| shape::MemberError::ty(), false)),
        ])
        .into()
    }

    fn for_each_type(&self, group: &ForEach) -> Type {
        let each = self.output_type(group.body);
        refined::<shape::ForEachResult>([(
            "outputs",
            if group.key_by.is_some() { Type::map(each) } else { Type::list(each) },
        )])
        .into()
    }

    /// What the step's name stands for in a template.
    pub fn step_term(&mut self, step: StepId) -> TermId {
        self.types.terms[step.index()].unwrap_or_else(|| self.refresh_step_term(step))
    }

    /// Brings the step's term up to date with the types of `set` values.
    pub fn refresh_step_term(&mut self, id: StepId) -> TermId {
        let (step, output) = (&self.workflow[id], self.output_type(id));
        let term = self.flow.logic.term(Term::Step(id), Type::default);
        // A step whose kind is unknown may be a group.
        let is_bare =
            step.kind.is_group() || (step.gaps.output && matches!(step.kind, StepKind::Set(_)));
        let ty = if is_bare { output } else { Object::closed([(scope::OUTPUT, output)]).into() };
        self.flow.logic[term].ty = with_error(step, ty);
        self.types.terms[id.index()] = Some(term);
        self.relate_outcome(id);
        match &step.kind {
            _ if step.gaps.routes || step.gaps.output => {}
            StepKind::Gate(gate) => self.relate_gate_fields(id, gate),
            StepKind::Parallel(group) => self.relate_members(id, group),
            StepKind::Questions(questions) => self.relate_answers(id, questions),
            StepKind::Call(call) => self.relate_entries(id, call),

            _ => {}
        }
        term
    }

    /// What `output` stands for in the step's routes.
    pub fn output_term(&mut self, step: StepId) -> TermId {
        let term = self.step_term(step);
        if self.workflow[step].kind.is_group() {
            term
        } else {
            self.flow.logic.key(term, scope::OUTPUT)
        }
    }

    pub fn workflow_term(&mut self) -> TermId {
        let (inputs, is_called) = (&self.workflow.inputs, self.is_called);
        self.flow.logic.term(Term::Workflow, || {
            let member = |input: &Input| {
                shape::member(
                    &input.name,
                    Type::of_kind(input.kind),
                    !is_called || input.fallback().is_some(),
                )
            };
            let inputs =
                Object { members: inputs.iter().map(member).collect(), rest: Some(Type::Unknown) };
            refined::<shape::WorkflowInfo>([("input", inputs.into())]).into()
        })
    }

    pub fn inputs_term(&mut self) -> TermId {
        self.types.inputs.unwrap_or_else(|| {
            let workflow = self.workflow_term();
            *self.types.inputs.insert(self.flow.logic.key(workflow, "input"))
        })
    }

    pub fn context_term(&mut self) -> TermId {
        self.flow.logic.term(Term::Context, shape::ContextInfo::ty)
    }

    pub fn declares_inputs(&self) -> bool {
        !self.workflow.inputs.is_empty() && !self.workflow.gaps.inputs
    }

    /// The declared input that `term` is.
    pub fn input_of(&self, term: TermId) -> Option<&'p Input> {
        let (Term::Workflow, keys) = self.flow.logic.path(term) else { return None };
        if let ["input", name] = keys[..] { self.workflow.input(name) } else { None }
    }

    /// The step whose whole output `term` is, whether read directly or as a member of a group.
    pub fn step_with_output(&self, term: TermId) -> Option<StepId> {
        let logic = &self.flow.logic;
        let Term::Key(owner, name) = &logic[term].term else { return None };
        match &logic[*owner].term {
            Term::Step(step) if name == scope::OUTPUT => Some(*step),
            Term::Key(group, key) if key == "outputs" => match logic[*group].term {
                Term::Step(group) if matches!(self.workflow[group].kind, StepKind::Parallel(_)) => {
                    self.steps_by_name.get(&**name).copied()
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn is_model_output(&self, term: TermId) -> bool {
        self.step_with_output(term)
            .is_some_and(|step| matches!(self.workflow[step].kind, StepKind::Model(_)))
    }

    /// The script whose JSON `term` is a part of.
    pub fn script_behind(&self, term: TermId) -> Option<StepId> {
        let step = self.flow.logic.origin(term)?;
        matches!(self.workflow[step].kind, StepKind::Script(_)).then_some(step)
    }

    pub fn is_undeclared_script_field(&self, term: TermId) -> bool {
        matches!(self.flow.logic[term].term, Term::Key(..))
            && self.flow.logic[term].optional
            && self.declaration(term).is_none()
            && self.script_behind(term).is_some()
    }

    /// Whether `term` is one of the blocks in a tool's `content`.
    pub fn is_content_block(&self, term: TermId) -> bool {
        let logic = &self.flow.logic;
        let (Term::Item(..) | Term::Applied("[i]" | "first" | "last", _)) = logic[term].term else {
            return false;
        };
        let Term::Key(output, key) = &logic[logic[term].term.operands()[0]].term else {
            return false;
        };
        key == "content" && self.is_tool_output(*output)
    }

    pub fn is_tool_output(&self, term: TermId) -> bool {
        self.step_with_output(term)
            .is_some_and(|step| matches!(self.workflow[step].kind, StepKind::Tool(_)))
    }

    pub fn is_raw_output(&self, term: TermId) -> bool {
        let step = self.step_with_output(term).map(|step| &self.workflow[step]);
        step.is_some_and(|step| {
            matches!(&step.kind, StepKind::Model(model) if model.output.is_none())
                && !step.gaps.output
        })
    }

    pub fn locked_tool(&self, call: &ToolCall) -> Option<&'p ToolSpec> {
        self.program
            .lock
            .as_ref()?
            .tool(&self.program.runtime.servers.get(call.server.0 as usize)?.name, &call.tool)
    }

    /// What people often get wrong about the value of `term`.
    pub fn shape_hint(&self, term: TermId) -> Option<String> {
        if self.is_raw_output(term) {
            return Some(
                "a step without an `output` schema keeps its whole reply under `result`".to_owned(),
            );
        }
        if let Some(StepKind::Call(call)) =
            self.step_with_output(term).map(|step| &self.workflow[step].kind)
            && self.flow.logic[term].ty.as_object().is_some_and(|result| result.members.is_empty())
        {
            return Some(format!(
                "a caller sees only the `output` block of `{}`, and it has none",
                call.written
            ));
        }
        let (&Term::Step(step), keys) = self.flow.logic.path(term) else { return None };
        match (&self.workflow[step].kind, &keys[..]) {
            (StepKind::ForEach(group), ["outputs"]) if group.key_by.is_some() => {
                Some("with `key_by`, `outputs` is a mapping from each item's key".to_owned())
            }
            (StepKind::ForEach(_), ["outputs"]) => {
                Some("without `key_by`, `outputs` is a list in the order of the source".to_owned())
            }
            _ => None,
        }
    }

    /// Where the field or input that `term` reads was declared.
    pub fn declaration(&self, term: TermId) -> Option<Span> {
        let Term::Key(owner, name) = &self.flow.logic[term].term else { return None };
        let mut objects = self.flow.logic[*owner].ty.variants().iter().filter_map(Type::as_object);
        objects.next()?.members.get(&**name)?.declared
    }

    /// The names that may mean something in `frame`, outside any template.
    pub fn names_at(&self, frame: Frame<'p>) -> Vec<&'p str> {
        let mut names = Vec::new();
        if let Some(group) = frame.view.item_of {
            names.extend([group.variable.as_str(), scope::INDEX]);
            names.extend(group.key_by.as_ref().map(|_| scope::KEY));
        }
        names.extend(frame.view.own_output.then_some(scope::OUTPUT));
        names.extend(frame.view.own_error.then_some(scope::ERROR));
        names.extend(self.workflow.named_steps().map(|(_, step)| step.name.as_str()));
        names.extend([scope::WORKFLOW, scope::CONTEXT]);
        let routes = frame.step.iter().flat_map(|&step| &self.workflow[step].error_routes);
        names.extend(routes.filter_map(|route| route.retry()).next().map(|_| scope::CONDUCTOR));
        names
    }
}
