//! Visits every template of a workflow, in the place and with the scope where it is rendered.

use super::WorkflowEval;
use super::template::{Piece, TemplateEval};
use super::value::Value;
use crate::check::explain::article;
use crate::check::facts::{Frame, HazardKind, Location, Slot};
use crate::check::flow::ProgramPoint;
use crate::check::flow::graph::node;
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::scope::{Scope, View};
use crate::ir::{
    ContextMode, DataPath, ForEach, PathRoot, QuestionList, Step, StepId, StepKind, Template,
    TemplateRole, Type, ValueKind,
};

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn walk(&mut self) {
        let (workflow, graph) = (self.facts.workflow, self.facts.flow.graph);
        let mut order: Vec<StepId> = workflow.named_steps().map(|(id, _)| id).collect();
        // The type of a `set` value comes from its template, so those go first, each after its sources.
        let has_inferred_type = |id: StepId| {
            matches!(workflow[id].kind, StepKind::Set(_)) || workflow[id].kind.is_group()
        };
        order.sort_by_cached_key(|&id| (!has_inferred_type(id), graph.order(node(id))));
        self.for_each_step(&order, |step| step.kind.templates(), Self::step_unless_member);
        self.for_each_step(&order, Step::route_templates, Self::exits);
        let end = Frame {
            point: ProgramPoint::Before(graph.output),
            step: None,
            view: View::EVERYTHING,
            guard: Cond::TRUE,
            item: None,
        };
        self.result_entries(&workflow.output, end);
    }

    pub(super) fn frame(&self, point: ProgramPoint, step: StepId) -> Frame<'p> {
        Frame { point, step: Some(step), view: View::EVERYTHING, guard: Cond::TRUE, item: None }
    }

    pub(super) fn eval(
        &mut self,
        mut frame: Frame<'p>,
        template: &Template,
    ) -> TemplateEval<'_, 'p> {
        if let Some(step) = frame
            .step
            .filter(|_| !self.facts.workflow.gaps.context || template.scope != Scope::Step)
        {
            frame.view = self.facts.workflow.view(step, template.scope);
        } else if let Some(step) = frame.step {
            frame.view.item_of = self.facts.workflow.view(step, template.scope).item_of;
        }
        TemplateEval::new(self, frame)
    }

    pub(super) fn check_all(
        &mut self,
        frame: Frame<'p>,
        templates: impl IntoIterator<Item = &'p Template>,
    ) {
        templates.into_iter().for_each(|template| self.eval(frame, template).check(template));
    }

    pub(super) fn render(
        &mut self,
        frame: Frame<'p>,
        template: &'p Template,
    ) -> Option<Vec<Piece<'p>>> {
        self.eval(frame, template).render(template, |_| ())
    }

    fn step_unless_member(&mut self, id: StepId) {
        let graph = self.facts.flow.graph;
        if graph.is_reached(node(id)) || graph.groups_of(id).is_empty() {
            self.step(id, self.frame(ProgramPoint::Before(node(id)), id));
        }
    }

    /// A step's own templates. A member or an inline step runs at its group's site.
    fn step(&mut self, id: StepId, mut frame: Frame<'p>) {
        frame.step = Some(id);
        if frame.point.node() != node(id) {
            self.error_routes(id, frame);
        }
        frame.guard = self.input_list(id, frame);
        let step = &self.facts.workflow[id];
        let plain = step.kind.templates().filter(|&(role, _)| is_plain_text(role));
        self.check_all(frame, plain.map(|(_, template)| template));
        match &step.kind {
            StepKind::Model(model) => {
                self.model_settings(model, frame);
                self.model_names(id, model, frame);
            }
            StepKind::Wait(wait) => self.wait(wait, frame),
            StepKind::Script(script) => self.script(id, script, frame),
            StepKind::Set(set) => self.set(id, set, frame),
            StepKind::Questions(questions) => {
                if let QuestionList::Source(source) = &questions.list {
                    let item = self.source_item(source, frame);
                    self.check_question(source, item, frame);
                    self.taint_term(
                        item,
                        Location::At(source.span),
                        Slot::Output(self.facts.id, id, None),
                    );
                }
            }
            StepKind::Call(call) => self.call(call, frame),
            StepKind::Tool(call) => self.tool_call(call, frame),
            StepKind::Terminate(end) => {
                let stored = Frame { point: ProgramPoint::After(node(id)), ..frame };
                end.output.iter().for_each(|entries| self.result_entries(entries, stored));
            }
            StepKind::Parallel(group) => {
                group.members.iter().for_each(|member| self.step(**member, frame));
                self.facts.refresh_step_term(id);
            }
            StepKind::ForEach(group) => {
                let item = self.source_item(&group.source, frame);
                if let Term::Item(_, list) = self.facts.flow.logic[item].term {
                    self.facts.types.sources.insert(id, list);
                }
                self.key_by(group, item, frame);
                self.step(group.body, Frame { item: Some(item), ..frame });
                self.facts.refresh_step_term(id);
            }
            _ => {}
        }
    }

    /// Checks a step's `input` list, and gives what holds once its required entries are found.
    fn input_list(&mut self, id: StepId, frame: Frame<'p>) -> Cond {
        let (step, graph) = (&self.facts.workflow[id], self.facts.flow.graph);
        let is_explicit = self.facts.workflow.context.mode == ContextMode::Explicit
            && !self.facts.workflow.gaps.context;
        let mut found = frame.guard;
        for entry in step
            .input
            .iter()
            .filter(|_| is_explicit || self.state.query.uses || self.state.query.cursor.is_some())
            .collect::<Vec<_>>()
        {
            // Lowering has reported an undeclared input, and a sibling in the same group.
            let is_reported = match *entry.path.root {
                PathRoot::Inputs => {
                    self.facts.declares_inputs()
                        && entry
                            .path
                            .keys
                            .first()
                            .is_some_and(|name| self.facts.workflow.input(name).is_none())
                }
                PathRoot::Step(other) => {
                    other != id
                        && graph
                            .groups_of(other)
                            .iter()
                            .any(|group| graph.groups_of(id).contains(group))
                }
            };
            let guard = if is_explicit && !is_reported { frame.guard } else { Cond::FALSE };
            let mut eval = TemplateEval::new(self, Frame { guard, ..frame });
            let there = eval.path(&entry.path, entry.optional).passes(eval.logic(), Test::Defined);
            let both = self.facts.flow.logic.and(found, there);
            if guard != Cond::FALSE && !entry.optional && both != Cond::FALSE {
                found = both;
            }
        }
        found
    }

    /// Checks that a `source` is a list, and gives one of its items.
    fn source_item(&mut self, source: &DataPath, frame: Frame<'p>) -> TermId {
        let mut eval = TemplateEval::new(self, frame);
        let list = eval.path(source, false);
        let list = eval.strict(list);
        for operand in list.operands(eval.logic()) {
            let is_json =
                *source.root == PathRoot::Inputs && operand.ty.kind() == Some(ValueKind::String);
            if is_json {
                return eval.logic().unique(Type::Unknown, [operand.term]);
            }
            if operand.ty.is_unknown() || operand.ty.kind() == Some(ValueKind::Array) {
                continue;
            }
            eval.hazard(operand.when, |eval| {
                let message =
                    format!("`source` must be a list, but this is {}", article(&operand.ty));
                let mut found = Diagnostic::new(rules::TYPE_MISMATCH, source.span, message);
                found.help = eval.facts.shape_hint(operand.term);
                if let Some(declared) = eval.facts.declaration(operand.term) {
                    found = found
                        .related(declared, format!("this is `{}`", eval.logic()[operand.term].ty));
                }
                HazardKind::Operation {
                    found: Box::new(eval.facts.unless_replaced(found, operand.term)),
                    null: (operand.ty == Type::Null).then_some(Location::At(source.span)),
                }
            });
            if operand.ty != Type::Null {
                return eval.logic().unique(Type::Unknown, []);
            }
        }
        eval.item_of(&list).as_term(eval.logic())
    }

    /// An entry of a questions step's `source` is a string, or a mapping with the keys of a question.
    fn check_question(&mut self, source: &DataPath, item: TermId, frame: Frame<'p>) {
        const KEYS: [&str; 9] = [
            "text",
            "question",
            "id",
            "hint",
            "choices",
            "default",
            "allow_free_text",
            "required",
            "multiline",
        ];
        let mut eval = TemplateEval::new(self, frame);
        for operand in Value::from(item).operands(eval.logic()) {
            let problem = match operand.ty.as_object() {
                Some(object)
                    if object.rest.is_none()
                        && !KEYS[..2].iter().any(|key| object.members.contains_key(*key)) =>
                {
                    "has no `text`".to_owned()
                }
                Some(object) => match object.members.iter().find(|(name, member)| {
                    let is_text =
                        ["text", "question", "id", "hint", "default"].contains(&name.as_str());
                    !KEYS.contains(&name.as_str())
                        || (is_text
                            && member.ty.kind().is_some_and(|kind| kind != ValueKind::String))
                }) {
                    Some((name, member)) if KEYS.contains(&name.as_str()) => {
                        format!("has {} as its `{name}`", article(&member.ty))
                    }
                    Some((name, _)) => format!("has the unknown key `{name}`"),
                    None => continue,
                },
                None if operand.ty.is_unknown() || operand.ty.kind() == Some(ValueKind::String) => {
                    continue;
                }
                None => format!("is {}", article(&operand.ty)),
            };
            let found = Diagnostic::new(
                rules::TYPE_MISMATCH,
                source.span,
                format!("an entry of this list {problem}, so it is not a question"),
            )
            .help(format!(
                "a question is a string, or a mapping of {}",
                wording::and_list(KEYS.iter().filter(|key| **key != "question"))
            ));
            eval.for_each_item(|eval| eval.fail(operand.when, |_| found));
        }
    }

    fn key_by(&mut self, group: &'p ForEach, item: TermId, frame: Frame<'p>) {
        let Some(path) = &group.key_by else { return };
        let mut eval = TemplateEval::new(self, Frame { guard: Cond::FALSE, ..frame });
        let mut value = Value::from(item);
        for key in path.iter() {
            let owner = value.ty(eval.logic(), Cond::TRUE);
            value = eval.member(&value, key.as_str().into(), Location::At(key.span));
            if value.terms().next().is_none() {
                let found = Diagnostic::new(
                    rules::UNKNOWN_KEY_BY,
                    key.span,
                    format!("the items have no field `{}`", key.value),
                )
                .related(group.source.span, format!("each item is `{}`", eval.logic()[item].ty))
                .note("results are then keyed by position");
                let names = owner.as_object().into_iter().flat_map(|object| object.names());
                return self.state.diagnostics.push(found.suggest(key, names, "they have"));
            }
        }
    }
}

/// Whether it is enough that the template renders. Text in any other role is followed further.
fn is_plain_text(role: TemplateRole) -> bool {
    use TemplateRole::*;
    match role {
        Prompt | Message | WorkingDir => true,
        Command | Setting | Argument | Stdin | SetValue | MappedInput | ToolArgument
        | Condition | Result => false,
    }
}

impl<'p> TemplateEval<'_, 'p> {
    /// Follows a dotted path. Unless it is optional, every link must be there.
    fn path(&mut self, path: &DataPath, optional: bool) -> Value<'p> {
        let location = Location::At(path.root.span);
        let mut value = match *path.root {
            PathRoot::Inputs => self.facts.inputs_term().into(),
            PathRoot::Step(step) => {
                let value = self.step(step, location);
                self.note_use(location, &value, Some(self.facts.workflow[step].name.span));
                value
            }
        };
        let mut missing = Cond::FALSE;
        for key in path.keys.iter().map(Some).chain([None]) {
            let lacks = value.is_missing(self.logic());
            missing = self.logic().or(missing, lacks);
            if optional {
                self.note_guarded(&value);
            } else {
                value = self.strict(value);
            }
            if let Some(key) = key {
                let span = if key.span.is_empty() {
                    crate::source::Span { start: path.root.span.end, ..path.root.span }
                } else {
                    key.span
                };
                value = self.member(&value, key.value.clone().into(), Location::At(span));
            }
        }
        let found = Value::either(self.logic(), missing, Value::default(), value.clone());
        if found.0.is_empty() { value } else { found }
    }
}
