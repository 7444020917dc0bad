//! Steps that have not run, or that the context mode hides.

use super::Explain;
use super::related;
use crate::check::facts::{AbsenceReason, Absent, Frame, Hazard, Location, Witness};
use crate::check::flow::graph::node;
use crate::check::logic::{Term, TermId};
use crate::diagnostic::{Diagnostic, Guard, Remedy, rules};
use crate::ir::StepId;
use crate::ir::scope::{Scope, Visible};
use crate::source::Span;

impl<'p> Explain<'_, 'p> {
    pub(super) fn not_run(
        &mut self,
        hazard: &Hazard<'p>,
        absent: &Absent<'p>,
        step: StepId,
        witness: &Witness,
    ) -> Diagnostic {
        let (span, name) = (self.facts.span(absent.location), &*absent.name);
        let is_about_last = absent.reason == AbsenceReason::NotLast(step);
        if witness.is_certain && !witness.is_first_pass && !is_about_last {
            return self.cannot_have_run(step, span);
        }
        let found = match (is_about_last, witness.is_certain) {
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
            self.facts.workflow.context.mode_span.filter(|_| is_about_last),
            "so a step sees only the one before it",
        );
        if hazard.in_guard {
            found = found.note("`default` and `is defined` cover only the last link of a path, not the step at its start");
        }
        let Location::In(template, _) = absent.location else {
            return match self.input_entry(hazard, span) {
                Some(entry) => super::mark_optional(found, entry),
                None => found.help(format!("route here only after `{name}`")),
            };
        };
        if hazard.bare {
            return found.help(format!(
                "write the condition inside `{{{{ }}}}`, starting with `{name} is defined and`"
            ));
        }
        let can_be_there = !is_about_last || !witness.is_certain;
        let help = match hazard.printed {
            Some(_)
                if can_be_there
                    && !hazard.in_guard
                    && !matches!(template.scope, Scope::Route | Scope::ErrorRoute) =>
            {
                format!(
                    "guard it: `… if {name} is defined else ''`, or `{{% if {name} is defined %}}`"
                )
            }
            _ => format!("test `{name} is defined` first"),
        };
        found.help(help).remedy(can_be_there.then_some(Remedy::Guard(span, Guard::Defined)))
    }

    pub(super) fn cannot_have_run(&self, step: StepId, span: Span) -> Diagnostic {
        let (name, graph) = (&self.facts.workflow[step].name, self.facts.flow.graph);
        if let Some(group) =
            graph.groups_of(step).first().map(|&group| &self.facts.workflow[group].name)
        {
            let members = self.facts.workflow[graph.groups_of(step)[0]].kind.members();
            let is_inside = members
                .iter()
                .any(|&it| self.facts.workflow[it].span.touches(span.file, span.start));
            let read = Span { end: span.end + ".output".len() as u32, ..span };
            let stored = format!("{}.outputs.{}", **group, **name);
            let remedy = (!is_inside && self.facts.sources.slice(read).ends_with(".output"))
                .then(|| Remedy::replace(read, &stored));
            return Diagnostic::new(
                rules::STEP_NOT_RUN,
                span,
                format!("`{}` is a member of a group, and has no result of its own", **name),
            )
            .related(group.span, "its result is stored here, once all members have finished")
            .help(format!("after the group, read `{stored}`"))
            .remedy(remedy);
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

    pub(super) fn not_listed(&self, term: TermId, span: Span, frame: Frame<'p>) -> Diagnostic {
        let mut path = self
            .facts
            .flow
            .logic
            .source_path(term, &|step| self.facts.workflow[step].name.as_str())
            .unwrap_or_default();
        let reader = frame.step.map_or("", |step| &self.facts.workflow[step].name);
        let found = Diagnostic::new(
            rules::NOT_IN_CONTEXT,
            span,
            format!("`{reader}` does not list `{path}` in its `input`"),
        );
        if let Term::Step(step) = self.facts.flow.logic[term].term {
            path += if self.facts.workflow[step].kind.is_group() { ".outputs" } else { ".output" };
            path += if self.facts.flow.graph.must_precede(node(step), frame.point.node()) {
                ""
            } else {
                "?"
            };
        }
        let list = frame
            .step
            .and_then(|step| self.facts.workflow[step].input_span)
            .filter(|_| matches!(frame.view.outputs, Visible::Listed(_)));
        let found = related(
            found,
            self.facts.workflow.context.mode_span,
            "so a step sees only what it lists",
        );
        let entry = frame.step.map(|step| {
            Remedy::Append(self.facts.workflow[step].name.span, "input", path.as_str().into())
        });
        related(found, list, "the list")
            .help(format!("add `{path}` to the step's `input`"))
            .remedy(entry)
    }
}
