//! What a name stands for: a local, the loop's item, a step, or a built-in.

use super::TemplateEval;
use super::statements::find;
use crate::check::eval::value::{Case, Value};
use crate::check::facts::{AbsenceReason, Candidate, CandidateKind, Location};
use crate::check::flow::graph::node;
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::scope::{self, Visible};
use crate::ir::shape::{Shape, Summary};
use crate::ir::{Object, PathRoot, StepId, TrimStrategy, Type};
use crate::source::Span;
use crate::template::builtins;
use crate::template::tree::{Expr, ExprKind, Extent};

/// A value, and where its name was declared.
type Meaning<'p> = (Value<'p>, Option<Span>);

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn name(&mut self, name: &'p str, at: Extent) -> Value<'p> {
        let location = self.location(at);
        if self.is_at_cursor(location) {
            self.offer_names();
        }
        if self.mode.bare {
            return self.flattened(name, at);
        }
        let (value, declared) = match find(&self.locals, name).cloned() {
            Some(local) => {
                self.check_lost_set(name, at);
                (self.local(local, name, location), None)
            }
            None => {
                self.global(name, location).unwrap_or_else(|| (self.unknown_name(name, at), None))
            }
        };
        self.note_use(location, &value, declared);
        value
    }

    fn local(&mut self, local: Value<'p>, name: &'p str, location: Location<'p>) -> Value<'p> {
        let mut value = Value::default();
        for (when, case) in local.0 {
            let meaning = match case {
                Case::Unset => self.global(name, location).map(|(value, _)| value),
                case => Some(case.into()),
            };
            let meaning = meaning.unwrap_or_else(|| {
                Case::missing(name, location, AbsenceReason::UnknownName, self.frame.guard).into()
            });
            value.add_all(self.logic(), when, meaning);
        }
        value
    }

    /// What `name` means outside the template, if anything.
    pub(super) fn global(&mut self, name: &'p str, location: Location<'p>) -> Option<Meaning<'p>> {
        let meaning = self.in_scope(name, location);
        if self.mode.without_context {
            return meaning.map(|(_, declared)| {
                (
                    Case::missing(name, location, AbsenceReason::NoContext, self.frame.guard)
                        .into(),
                    declared,
                )
            });
        }
        meaning
    }

    fn in_scope(&mut self, name: &'p str, location: Location<'p>) -> Option<Meaning<'p>> {
        let (frame, workflow) = (self.frame, self.facts.workflow);
        if let (Some(group), Some(item)) = (frame.view.item_of, frame.item) {
            match name {
                _ if name == *group.variable => {
                    return Some((item.into(), Some(group.variable.span)));
                }
                scope::INDEX => {
                    return Some((
                        self.logic().applied(scope::INDEX, [item], Type::COUNT).into(),
                        None,
                    ));
                }
                scope::KEY if group.key_by.is_some() => {
                    return Some((
                        self.logic().applied(scope::KEY, [item], Type::String).into(),
                        None,
                    ));
                }
                _ => {}
            }
        }
        if let Some(step) = frame.step.filter(|_| frame.view.own_output && name == scope::OUTPUT) {
            return Some((self.own_output(step, location), None));
        }
        if let Some(step) = frame.step.filter(|_| frame.view.own_error && name == scope::ERROR) {
            return Some((self.facts.error_term(step).into(), None));
        }
        if let Some(&step) = self.facts.steps_by_name.get(name) {
            let mut value = self.step(step, location);
            // Until a step of such a name has run, the name is still the built-in.
            let hidden = match name {
                scope::WORKFLOW => Some(self.facts.workflow_term()),
                scope::CONTEXT => Some(self.facts.context_term()),
                _ => None,
            };
            for (_, case) in value.0.iter_mut().filter(|(_, case)| matches!(case, Case::Missing(_)))
            {
                hidden.into_iter().for_each(|builtin| *case = Case::Data(builtin));
            }
            return Some((value, Some(workflow[step].name.span)));
        }
        let summarizes = workflow.context.max_tokens.is_some()
            && workflow.context.trim == TrimStrategy::Summarize;
        let term = match name {
            scope::WORKFLOW => self.facts.workflow_term(),
            scope::CONTEXT => self.facts.context_term(),
            scope::CONDUCTOR => self.conductor_term(),
            scope::SUMMARY if summarizes => {
                let summary = self
                    .logic()
                    .unique(Object::closed([(scope::OUTPUT, Summary::ty())]).into(), []);
                self.logic()[summary].optional = true;
                summary
            }
            _ => return None,
        };
        Some((term.into(), None))
    }

    /// A step's stored result, as far as this place may see it.
    pub fn step(&mut self, step: StepId, location: Location<'p>) -> Value<'p> {
        let (term, name) = (self.facts.step_term(step), self.facts.workflow[step].name.as_str());
        let has_run = self.facts.flow.has_run(step, self.frame.point);
        let (there, reason) = match self.frame.view.outputs {
            _ if has_run == Cond::FALSE => (Cond::FALSE, AbsenceReason::NotRun(step)),
            Visible::All => (has_run, AbsenceReason::NotRun(step)),
            Visible::Last => {
                let (last, name) = (self.logic().recent(1), self.logic().text(name));
                (self.logic().test(last, Test::Equals(name)), AbsenceReason::NotLast(step))
            }
            Visible::Listed(listed) => {
                let entries =
                    listed.iter().filter(|entry| *entry.path.root == PathRoot::Step(step));
                match entries.map(|entry| entry.optional).min() {
                    // The entry itself fails first.
                    Some(false) => (Cond::TRUE, AbsenceReason::NotRun(step)),
                    Some(true) => (has_run, AbsenceReason::NotRun(step)),
                    None if self.has_unread_input() => return self.unknown(),
                    None => (Cond::FALSE, AbsenceReason::NotListed(term)),
                }
            }
        };
        let guard = self.frame.guard;
        Value::present(self.logic(), there, term, || Case::missing(name, location, reason, guard))
    }

    pub(super) fn has_unread_input(&self) -> bool {
        self.frame.step.is_some_and(|step| self.facts.workflow[step].gaps.input)
    }

    fn unknown_name(&mut self, name: &'p str, at: Extent) -> Value<'p> {
        let is_builtin = builtins::find(builtins::FUNCTIONS, name).is_some()
            || ["self", "super"].contains(&name);
        if is_builtin || self.facts.workflow.gaps.steps || self.follows_hyphen(at) {
            return self.unknown();
        }
        Case::missing(name, self.location(at), AbsenceReason::UnknownName, self.frame.guard).into()
    }

    /// Whether this is the `b` of an `a-b` whose `a` has been reported.
    fn follows_hyphen(&self, at: Extent) -> bool {
        let reported = self.facts.hazards.last().and_then(|hazard| hazard.absent());
        let Some((Location::In(file, first), Some((_, here)))) =
            reported.map(|absent| (absent.location, self.files))
        else {
            return false;
        };
        let between = file
            .text
            .get(first.end as usize..at.start as usize)
            .filter(|_| std::ptr::eq(file, here));
        between.is_some_and(|text| {
            text.ends_with('-') && text.chars().all(|c| c == '-' || c == '_' || c.is_alphanumeric())
        })
    }

    /// A name in a bare condition, where a missing one fails at once.
    fn flattened(&mut self, name: &'p str, at: Extent) -> Value<'p> {
        let location = self.location(at);
        let Some(step) = self.frame.step else { return self.unknown() };
        let (own, term) = (self.own_output(step, location), self.facts.output_term(step));
        let own_type = self.logic()[term].ty.clone();
        let is_of_error = self.frame.view.own_error
            && ["error_kind", "error_message", "error_details", "error_path"].contains(&name);
        let declares = !is_of_error
            && own_type.as_object().is_some_and(|object| object.members.contains_key(name));
        let is_open = own_type.is_unknown()
            || own_type.as_object().is_some_and(|object| object.rest.is_some());
        if !declares {
            if name == scope::OUTPUT && own_type.as_object().is_none() {
                return self.strict(own);
            }
            for (owner, key) in scope::flattened(name) {
                let owner_location =
                    self.location(Extent { end: at.start + owner.len() as u32, ..at });
                if let Some((value, declared)) = self.global(owner, owner_location) {
                    // A field that the step prints itself wins, unless this plainly reads another step.
                    let is_path = self.text_after(at).starts_with(['.', '[']);
                    let ty = value.ty(self.logic(), Cond::TRUE);
                    let has_part = ty.as_object().map_or(key.starts_with(scope::OUTPUT), |it| {
                        it.rest.is_some() || it.members.contains_key(key)
                    });
                    if is_open && !has_part && !is_path {
                        continue;
                    }
                    self.note_use(owner_location, &value, declared);
                    let value = self.strict(value);
                    let field = self.member(
                        &value,
                        key.into(),
                        self.location(Extent { start: at.end - key.len() as u32, ..at }),
                    );
                    return self.strict(field);
                }
            }
        }
        // A script may print any field, but nobody means one by these names.
        let is_path = location.text().is_some() && self.text_after(at).starts_with(['.', '[', '(']);
        let is_typo = ["true", "false", "null", "none"].contains(&name)
            || (is_path
                && (self.global(name, location).is_some() || self.text_after(at).starts_with('(')));
        let value = if declares || (is_open && !is_typo) {
            let own = self.strict(own);
            self.member(&own, name.into(), location)
        } else if self.facts.workflow.gaps.steps && name.contains('_') {
            self.unknown()
        } else {
            Case::missing(name, location, AbsenceReason::UnknownName, self.frame.guard).into()
        };
        self.strict(value)
    }

    pub(super) fn text_after(&self, at: Extent) -> &'p str {
        self.files.and_then(|(_, file)| file.text.get(at.end as usize..)).unwrap_or_default()
    }

    fn offer_names(&mut self) {
        let mut found: Vec<(String, Value, CandidateKind)> = Vec::new();
        let locals = self.locals.iter().rev().filter(|(name, _)| !name.starts_with('<'));
        found.extend(
            locals.map(|(name, value)| (name.to_string(), value.clone(), CandidateKind::Variable)),
        );
        for name in self.facts.names_at(self.frame) {
            let Some((value, _)) = self.global(name, Location::At(Span::default())) else {
                continue;
            };
            let is_step = self.facts.steps_by_name.contains_key(name);
            let kind = if is_step { CandidateKind::Step } else { CandidateKind::Variable };
            let Some(term) = value.terms().map(|(_, term)| term).next() else { continue };
            match self.logic()[term].ty.clone().as_object().filter(|_| self.mode.bare) {
                None => found.push((name.to_owned(), value, kind)),
                Some(object) => found.extend(object.names().map(|key| {
                    let field = self.logic().key(term, key.to_owned()).into();
                    if name == scope::OUTPUT {
                        (key.to_owned(), field, CandidateKind::Field)
                    } else {
                        (format!("{name}_{key}"), field, kind)
                    }
                })),
            }
        }
        for (text, value, kind) in found {
            let ty = value.ty(self.logic(), Cond::TRUE);
            self.offer(Candidate { text, ty, kind });
        }
        for function in if self.mode.bare { builtins::BARE_FUNCTIONS } else { builtins::FUNCTIONS }
        {
            self.offer(Candidate {
                text: function.name.to_owned(),
                ty: Type::Unknown,
                kind: CandidateKind::Function,
            });
        }
    }

    /// A text that is looked up in the history must be a step's name, and is a use of that step.
    pub(super) fn note_history_use(&mut self, within: TermId, sought: TermId, written: &Expr<'p>) {
        let logic = &self.facts.flow.logic;
        let (Term::History | Term::Recent(_), Term::Text(name), ExprKind::Literal(_)) =
            (&logic[within].term, &logic[sought].term, &written.kind)
        else {
            return;
        };
        let (name, location, workflow) =
            (name.clone(), self.literal_location(written), self.facts.workflow);
        let graph = self.facts.flow.graph;
        match self.step_named(sought) {
            // A prompt file may serve several workflows.
            _ if workflow.gaps.steps
                || self.files.is_some_and(|(_, file)| file.span.file != workflow.file) => {}
            None => {
                let message = format!("no step is named `{name}`, so the history never holds it");
                let found = Diagnostic::new(
                    rules::IMPOSSIBLE_COMPARISON,
                    self.facts.span(location),
                    message,
                );
                self.warn(found.suggest(
                    &name,
                    workflow.named_steps().map(|(_, step)| step.name.as_str()),
                    "the steps are",
                ));
            }
            Some(step)
                if !graph.is_reached(node(step))
                    && let Some(&group) = graph.groups_of(step).first() =>
            {
                let group = workflow[group].name.as_str();
                let message =
                    format!("the history holds the group `{group}`, not its member `{name}`");
                let found = Diagnostic::new(
                    rules::IMPOSSIBLE_COMPARISON,
                    self.facts.span(location),
                    message,
                );
                let fix = Fix::suggested(found.span, group);
                self.warn(found.help(format!("look for `{group}`")).fix(fix));
            }
            Some(_) => {}
        }
        if let Some(step) = self.step_named(sought).filter(|_| self.state.query.uses) {
            let value = self.step(step, location);
            self.note_use(location, &value, Some(workflow[step].name.span));
        }
    }

    /// The step that `term` names, if it is a constant such as `'review'`.
    pub(super) fn step_named(&self, term: TermId) -> Option<StepId> {
        let Term::Text(name) = &self.facts.flow.logic[term].term else { return None };
        self.facts.steps_by_name.get(&**name).copied()
    }
}
