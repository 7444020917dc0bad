//! Explains why a name or a field is not there, and what would mend that.

use super::Checker;
use super::eval::{Frame, article, end_of};
use super::hazard::{Hazard, Meeting};
use super::value::{Absent, Place, Why};
use crate::check::flow::graph::node;
use crate::check::logic::{Term, TermId};
use crate::diagnostic::{Diagnostic, Fix, Level, Rule, rules, wording};
use crate::ir::scope::{self, Scope, Visible};
use crate::ir::{Object, Quoting, StepId, StepKind, Type};
use crate::source::Span;
use crate::template::tree::Extent;

impl<'p> Checker<'p> {
    pub(super) fn word_absence(
        &mut self,
        hazard: &Hazard<'p>,
        absent: &Absent<'p>,
        meeting: &Meeting,
    ) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        let mut found = match absent.why {
            Why::NotRun(step) | Why::NotLast(step) => {
                self.word_not_run(hazard, absent, step, meeting)
            }
            Why::Optional(term) => self.word_optional(term, span, name, meeting.is_certain),
            Why::UnknownName if !meeting.is_certain && is_set_somewhere(absent) => Diagnostic::new(
                rules::MAYBE_MISSING,
                span,
                format!("`{name}` is set in only some branches"),
            )
            .help("set it before the `if` too"),
            Why::NoField(owner)
                if !meeting.is_certain
                    && hazard.fails != true.into()
                    && !self.is_model_output(owner) =>
            {
                let (subject, ty) = (self.subject(owner), &self.flow.logic[owner].ty);
                if ty.variants().contains(&Type::Null) {
                    let found = Diagnostic::new(
                        rules::MAYBE_NULL,
                        span,
                        format!("{subject} may be null, which has no field `{name}`"),
                    );
                    related(found, self.declaration(owner), "declared here")
                        .help("test that it `is not none` first")
                } else {
                    Diagnostic::new(
                        rules::MAYBE_MISSING,
                        span,
                        format!("{subject} may be {}, with no field `{name}`", article(ty)),
                    )
                }
            }
            _ => self.word_never_there(absent, hazard.frame, hazard.bare),
        };
        let breaks_contract =
            found.rule == rules::UNKNOWN_FIELD || found.rule == rules::UNKNOWN_INPUT;
        if !meeting.is_certain && !breaks_contract {
            found.level = found.level.min(Level::Warning);
        }
        if meeting.route.len() > 1 {
            found =
                found.note(format!("it fails on the route {}", self.flow.describe(&meeting.route)));
        }
        found
    }

    /// A warning for a guarded read that can never succeed, where that is surely a slip.
    pub(super) fn never_defined(
        &mut self,
        absent: &Absent<'p>,
        never_there: bool,
        frame: Frame<'p>,
        bare: bool,
    ) -> Option<Diagnostic> {
        if frame.guard == false.into() {
            return None;
        }
        // A prompt file may serve several steps and workflows, and test for what only some of them have.
        let is_shared = matches!(absent.place, Place::In(template, _) if template.span.file != self.workflow.file);
        let resembles = |choices: Vec<&str>| {
            wording::closest(&absent.name, choices.iter().copied())
                .is_some_and(|meant| wording::is_sure_slip(&absent.name, meant, &choices))
        };
        let is_slip = match absent.why {
            Why::UndeclaredInput => {
                resembles(self.workflow.inputs.iter().map(|input| input.name.as_str()).collect())
            }
            _ if !never_there => false,
            Why::UnknownName => {
                resembles(self.names_at(frame))
                    || (!is_shared && self.name_hint(absent, frame, bare).is_some())
            }
            Why::NotRun(step) => !is_shared || !self.flow.graph.groups_of(step).is_empty(),
            Why::NoField(owner) => !matches!(
                self.flow.logic[owner].term,
                Term::Null | Term::Text(_) | Term::Applied("{}", _)
            ),
            Why::NotListed(_) | Why::NoContext => true,
            Why::NotLast(_) | Why::Optional(_) | Why::InputNotGiven => false,
        };
        let found = is_slip.then(|| self.word_never_there(absent, frame, bare))?;
        let found = Diagnostic { rule: rules::NEVER_DEFINED, level: Level::Warning, ..found };
        Some(found.note("the guard keeps the run going, but never finds a value"))
    }

    /// For what is missing whatever the route.
    fn word_never_there(
        &mut self,
        absent: &Absent<'p>,
        frame: Frame<'p>,
        bare: bool,
    ) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        match absent.why {
            Why::NotRun(step) => self.word_cannot_have_run(step, span),
            Why::NotListed(term) => self.word_not_listed(term, span, frame),
            Why::NoField(owner) => self.word_no_field(owner, absent),
            Why::UndeclaredInput => Diagnostic::new(
                rules::UNKNOWN_INPUT,
                span,
                format!("the workflow has no input `{name}`"),
            )
            .suggest(
                name,
                self.workflow.inputs.iter().map(|input| input.name.as_str()),
                "it declares",
            ),
            Why::NoContext => Diagnostic::new(
                rules::UNKNOWN_NAME,
                span,
                format!("an imported template cannot see `{name}`"),
            )
            .help("pass it as an argument, or import the file `with context`"),
            _ => self.word_unknown_name(absent, frame, bare),
        }
    }

    fn word_unknown_name(
        &mut self,
        absent: &Absent<'p>,
        frame: Frame<'p>,
        bare: bool,
    ) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        let names = self.names_at(frame);
        if let Some(found) = self.hyphenated(absent, rules::UNKNOWN_NAME, &names) {
            return found.help("rename the step, with `_` in place of `-`");
        }
        let found = Diagnostic::new(
            rules::UNKNOWN_NAME,
            span,
            format!("there is nothing named `{name}` here"),
        );
        if let Some((help, meant)) = self.name_hint(absent, frame, bare) {
            let is_certain = ["null", "nil", "true", "false", "none"].contains(&name);
            let fix = meant.map(|meant| Fix { certain: is_certain, ..Fix::suggested(span, meant) });
            return Diagnostic { fix, ..found.help(help) };
        }
        match frame.step.filter(|_| bare).map(|step| self.output_type(step)) {
            Some(own) => found.suggest(
                name,
                own.as_object().into_iter().flat_map(Object::names),
                "without braces, a condition sees the step's own fields:",
            ),
            None => found.suggest(name, names, "templates here can name"),
        }
    }

    /// For the usual confusions: a way out, and what to write instead if that is clear.
    fn name_hint(
        &self,
        absent: &Absent<'p>,
        frame: Frame<'p>,
        bare: bool,
    ) -> Option<(String, Option<String>)> {
        let name = &*absent.name;
        let write = |meant: String| Some((format!("write `{meant}`"), Some(meant)));
        let own = frame.step.filter(|_| frame.view.own_output).map(|step| self.output_type(step));
        let inline_in = self
            .workflow
            .steps
            .iter()
            .find_map(|step| step.inline_in.filter(|_| *step.name == name));
        let help = match name {
            "true" | "false" if bare => return write(name[..1].to_uppercase() + &name[1..]),
            "null" | "none" | "nil" => return write(if bare { "None" } else { "none" }.to_owned()),
            _ if bare && (self.names_at(frame).contains(&name) || name == "len") => {
                "without braces, a condition sees only the step's own fields by name; write it inside `{{ }}`".to_owned()
            }
            _ if own.is_some_and(|own| own.as_object().is_some_and(|own| own.members.contains_key(name))) => return write(format!("output.{name}")),
            "item" => return write(frame.view.item_of?.variable.value.clone()),
            _ if self.workflow.input(name).is_some() => return write(format!("{}{name}", if bare { "workflow_input." } else { "workflow.input." })),
            "input" | "inputs" => return write("workflow.input".to_owned()),
            "env" => "templates cannot read the environment; write `${NAME}` instead".to_owned(),
            "len" => "write `| length` after the value".to_owned(),
            "loop" => format!("`loop` exists only inside `{{% for %}}`; a for_each counts in `{}`", scope::INDEX),
            scope::KEY => format!("`{name}` exists only in a for_each that has `key_by`"),
            scope::INDEX => format!("`{name}` exists only in the step of a for_each"),
            scope::OUTPUT => "`output` exists only in routes; elsewhere, write `STEP.output`".to_owned(),
            _ => format!("the results of a for_each are under `{}.outputs`", *self.workflow[inline_in?].name),
        };
        Some((help, None))
    }

    /// Notices `fact-check`, which a template reads as a subtraction.
    fn hyphenated(
        &mut self,
        absent: &Absent<'p>,
        rule: &'static Rule,
        choices: &[&str],
    ) -> Option<Diagnostic> {
        let Place::In(template, at) = absent.place else { return None };
        let rest = template.text.get(at.start as usize..)?;
        let whole =
            choices.iter().find(|choice| choice.contains('-') && rest.starts_with(**choice))?;
        let span =
            self.span(Place::In(template, Extent { end: at.start + whole.len() as u32, ..at }));
        Some(
            Diagnostic::new(rule, span, format!("a template reads `{whole}` as a subtraction"))
                .help(format!("write `['{whole}']`")),
        )
    }

    fn word_not_run(
        &mut self,
        hazard: &Hazard<'p>,
        absent: &Absent<'p>,
        step: StepId,
        meeting: &Meeting,
    ) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        let is_about_last = absent.why == Why::NotLast(step);
        if meeting.is_certain && !meeting.is_first_pass && !is_about_last {
            return self.word_cannot_have_run(step, span);
        }
        let found = match (is_about_last, meeting.is_certain) {
            (true, true) => Diagnostic::new(
                rules::NOT_IN_CONTEXT,
                span,
                format!("`{name}` is not the step that ran just before"),
            ),
            (true, false) => Diagnostic::new(
                rules::MAYBE_NOT_RUN,
                span,
                format!("`{name}` may not be the step that ran just before"),
            ),
            (false, true) => Diagnostic::new(
                rules::STEP_NOT_RUN,
                span,
                format!("`{name}` has not run yet on the first pass"),
            ),
            (false, false) => {
                Diagnostic::new(rules::MAYBE_NOT_RUN, span, format!("`{name}` may not have run"))
            }
        };
        let mut found = related(
            found,
            self.workflow.context.mode_span.filter(|_| is_about_last),
            "so a step sees only the one before it",
        );
        if hazard.excusing {
            found = found.note("`default` and `is defined` cover only the last link of a path, not the step at its start");
        }
        let Place::In(template, _) = absent.place else {
            let reader = hazard.frame.step.map(|reader| &self.workflow[reader].input);
            let entry = reader.into_iter().flatten().find(|entry| entry.path.root.span == span);
            return match entry {
                Some(entry) => found
                    .help("mark the entry as optional with `?`")
                    .fix(Fix::suggested(end_of(entry.path.span), "?")),
                None => found.help(format!("route here only after `{name}`")),
            };
        };
        if hazard.bare {
            return found.help(format!(
                "write the condition inside `{{{{ }}}}`, starting with `{name} is defined and`"
            ));
        }
        let Some(printed) = hazard.printed.filter(|_| !is_about_last || !meeting.is_certain) else {
            return found.help(format!("test `{name} is defined` first"));
        };
        let otherwise = match (template.scope, template.quoting) {
            (Scope::Route, _) => "false",
            (_, Quoting::Single) => "\"\"",
            _ => "''",
        };
        let guard = format!(" if {name} is defined else {otherwise}");
        let help = format!("guard it: `…{guard}`, or `{{% if {name} is defined %}}`");
        found.help(help).fix(Fix::suggested(end_of(self.span(printed)), guard))
    }

    fn word_cannot_have_run(&self, step: StepId, span: Span) -> Diagnostic {
        let (name, graph) = (&self.workflow[step].name, self.flow.graph);
        if let Some(group) = graph.groups_of(step).first().map(|&group| &self.workflow[group].name)
        {
            return Diagnostic::new(
                rules::STEP_NOT_RUN,
                span,
                format!("`{}` is a member of a group, and has no result of its own", **name),
            )
            .related(group.span, "its result is stored here, once all members have finished")
            .help(format!("after the group, read `{}.outputs.{}`", **group, **name));
        }
        let cause = if graph.is_reached(node(step)) {
            "it runs only later, or on other routes"
        } else {
            "no route leads to it"
        };
        Diagnostic::new(
            rules::STEP_NOT_RUN,
            span,
            format!("`{}` has not run at this point", **name),
        )
        .related(name.span, cause)
    }

    fn word_not_listed(&self, term: TermId, span: Span, frame: Frame<'p>) -> Diagnostic {
        let mut path = self
            .flow
            .logic
            .spell(term, &|step| self.workflow[step].name.as_str())
            .unwrap_or_default();
        let reader = frame.step.map_or("", |step| &self.workflow[step].name);
        let found = Diagnostic::new(
            rules::NOT_IN_CONTEXT,
            span,
            format!("`{reader}` does not list `{path}` in its `input`"),
        );
        if let Term::Step(step) = self.flow.logic[term].term {
            path += if self.workflow[step].kind.is_group() { ".outputs" } else { ".output" };
            path +=
                if self.flow.graph.must_precede(node(step), frame.site.node()) { "" } else { "?" };
        }
        let list = frame
            .step
            .and_then(|step| self.workflow[step].input_span)
            .filter(|_| matches!(frame.view.outputs, Visible::Listed(_)));
        let found =
            related(found, self.workflow.context.mode_span, "so a step sees only what it lists");
        related(found, list, "the list").help(format!("add `{path}` to the step's `input`"))
    }

    fn word_no_field(&mut self, owner: TermId, absent: &Absent<'p>) -> Diagnostic {
        let (span, name) = (self.span(absent.place), &*absent.name);
        let ty = self.flow.logic[owner].ty.clone();
        let fields: Vec<&str> =
            ty.variants().iter().filter_map(Type::as_object).flat_map(Object::names).collect();
        if let Some(found) = self.hyphenated(absent, rules::UNKNOWN_FIELD, &fields) {
            return found;
        }
        let step = self.step_with_output(owner).map(|step| &self.workflow[step]);
        let message =
            match (step, ty.variants().iter().find(|ty| **ty != Type::Null).unwrap_or(&ty)) {
                (_, Type::Object(_))
                    if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') =>
                {
                    format!("{} is a mapping, and has no positions", self.subject(owner))
                }
                (Some(step), Type::Object(_)) => {
                    format!("`{}` has no output field `{name}`", *step.name)
                }
                (_, Type::Object(_)) => format!("{} has no field `{name}`", self.subject(owner)),
                (_, ty) => {
                    format!("{} is {}, and has no field `{name}`", self.subject(owner), article(ty))
                }
            };
        let found = related(
            Diagnostic::new(rules::UNKNOWN_FIELD, span, message),
            self.declaration(owner).filter(|_| step.is_none()),
            "declared here",
        );
        // The field may be one level further in: `step.output.x`, `gate.output.additional_input.x`.
        let has_it =
            |ty: &Type| ty.as_object().is_some_and(|object| object.members.contains_key(name));
        let is_wrapper = matches!(self.flow.logic[owner].term, Term::Step(step) if !self.workflow[step].kind.is_group())
            && name != "outputs";
        let inside = ty.as_object().and_then(|object| {
            object.members.iter().find(|(_, member)| has_it(&member.ty) || is_wrapper)
        });
        let is_dotted = matches!(absent.place, Place::In(template, at) if template.text[..at.start as usize].ends_with('.'));
        match (inside, self.shape_hint(owner)) {
            (Some((outer, member)), _)
                if wording::closest(name, fields.iter().copied()).is_none()
                    || has_it(&member.ty) =>
            {
                let fix = Fix {
                    certain: is_wrapper && has_it(&member.ty),
                    ..Fix::suggested(span, format!("{outer}.{name}"))
                };
                Diagnostic {
                    fix: is_dotted.then_some(fix),
                    ..found.help(format!("it is under `{outer}`: write `{outer}.{name}`"))
                }
            }
            _ if name == scope::OUTPUT && step.is_some() => {
                found.help("a member's fields are directly under its name, with no `.output`")
            }
            (_, Some(hint)) => found.help(hint),
            _ => found.suggest(name, fields, "it has"),
        }
    }

    /// What people often get wrong about the value of `term`.
    pub(super) fn shape_hint(&self, term: TermId) -> Option<String> {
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

    fn word_optional(&self, term: TermId, span: Span, name: &str, is_certain: bool) -> Diagnostic {
        let (root, keys) = self.flow.logic.path(term);
        let kind =
            if let Term::Step(step) = root { Some(&self.workflow[*step].kind) } else { None };
        let cause = match (kind, &keys[..]) {
            (Some(StepKind::Parallel(_)), ["outputs", _]) => {
                "with `continue_on_error`, a member that fails has no output"
            }
            (Some(StepKind::Parallel(_)), ["errors", _]) => "only a member that fails has an error",
            (Some(StepKind::Gate(_)), _) => "it is asked for only when this option is chosen",
            (Some(StepKind::Questions(_)), _) => "a question that is skipped has no answer",
            (Some(StepKind::Call(_)), [_, _]) => "only some of the sub-workflow's endings give it",
            _ => "it is not required",
        };
        let found = match is_certain {
            true => Diagnostic::new(
                rules::UNKNOWN_FIELD,
                span,
                format!("`{name}` is never there at this point"),
            ),
            false => {
                Diagnostic::new(rules::MAYBE_MISSING, span, format!("`{name}` may be missing"))
            }
        };
        let found = match self.declaration(term) {
            Some(declared) => found.related(declared, cause),
            None => found.note(cause),
        };
        found.help("test that it `is defined` first, or give it a `| default(…)`")
    }

    fn subject(&self, term: TermId) -> String {
        let path = self.flow.logic.spell(term, &|step| self.workflow[step].name.as_str());
        path.map_or("this value".to_owned(), |path| format!("`{path}`"))
    }
}

fn is_set_somewhere(absent: &Absent) -> bool {
    matches!(absent.place, Place::In(template, _) if template.text.contains(&format!("set {}", absent.name)))
}

fn related(found: Diagnostic, span: Option<Span>, text: &str) -> Diagnostic {
    span.into_iter().fold(found, |found, span| found.related(span, text))
}
