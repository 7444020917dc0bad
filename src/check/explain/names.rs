//! Names that mean nothing where they stand.

use super::Explain;
use crate::check::facts::{Absent, Frame, Location};
use crate::diagnostic::{Diagnostic, Fix, Remedy, Rule, rules};
use crate::ir::{Object, scope};
use crate::source::Span;
use crate::template::tree::Extent;

impl<'p> Explain<'_, 'p> {
    pub(super) fn unknown_name(
        &mut self,
        absent: &Absent<'p>,
        frame: Frame<'p>,
        bare: bool,
    ) -> Diagnostic {
        let (span, name) = (self.facts.span(absent.location), &*absent.name);
        let names = self.facts.names_at(frame);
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
            let in_braces = match absent.location {
                Location::In(template, _) if bare && fix.is_none() && names.contains(&name) => {
                    Some(Remedy::surround(template.span, "{{ ", " }}"))
                }
                _ => None,
            };
            return Diagnostic { fix, ..found.help(help).remedy(in_braces) };
        }
        match frame.step.filter(|_| bare).map(|step| self.facts.output_type(step)) {
            Some(own) => found.suggest(
                name,
                own.as_object().into_iter().flat_map(Object::names),
                "without braces, a condition sees the step's own fields:",
            ),
            None => found.suggest(name, names, "templates here can name"),
        }
    }

    /// For common mistakes: help, and what to write instead if that is clear.
    pub(super) fn name_hint(
        &self,
        absent: &Absent<'p>,
        frame: Frame<'p>,
        bare: bool,
    ) -> Option<(String, Option<String>)> {
        let name = &*absent.name;
        let write = |meant: String| Some((format!("write `{meant}`"), Some(meant)));
        let own =
            frame.step.filter(|_| frame.view.own_output).map(|step| self.facts.output_type(step));
        let inline_in = self
            .facts
            .workflow
            .steps
            .iter()
            .find_map(|step| step.inline_in.filter(|_| *step.name == name));
        let help = match name {
            "true" | "false" if bare => return write(name[..1].to_uppercase() + &name[1..]),
            "null" | "none" | "nil" => return write(if bare { "None" } else { "none" }.to_owned()),
            _ if bare && (self.facts.names_at(frame).contains(&name) || name == "len") => {
                "without braces, a condition sees only the step's own fields by name; write it inside `{{ }}`".to_owned()
            }
            _ if own.is_some_and(|own| own.as_object().is_some_and(|own| own.members.contains_key(name))) => return write(format!("output.{name}")),
            "item" => return write(frame.view.item_of?.variable.value.clone()),
            _ if self.facts.workflow.input(name).is_some() => return write(format!("{}{name}", if bare { "workflow_input." } else { "workflow.input." })),
            "input" | "inputs" => return write("workflow.input".to_owned()),
            "env" => "templates cannot read the environment; write `${NAME}` instead".to_owned(),
            "len" => "write `| length` after the value".to_owned(),
            "loop" => format!("`loop` exists only inside `{{% for %}}`; a for_each counts in `{}`", scope::INDEX),
            scope::KEY => format!("`{name}` exists only in a for_each that has `key_by`"),
            scope::INDEX => format!("`{name}` exists only in the step of a for_each"),
            scope::ERROR => "`error` exists only in error routes; elsewhere, write `STEP.error`".to_owned(),
            scope::OUTPUT => "`output` exists only in routes; elsewhere, write `STEP.output`".to_owned(),
            _ => format!("the results of a for_each are under `{}.outputs`", *self.facts.workflow[inline_in?].name),
        };
        Some((help, None))
    }

    /// Notices `fact-check`, which a template reads as a subtraction.
    pub(super) fn hyphenated(
        &mut self,
        absent: &Absent<'p>,
        rule: &'static Rule,
        choices: &[&str],
    ) -> Option<Diagnostic> {
        let Location::In(template, at) = absent.location else { return None };
        let rest = template.text.get(at.start as usize..)?;
        let whole =
            choices.iter().find(|choice| choice.contains('-') && rest.starts_with(**choice))?;
        let span = self
            .facts
            .span(Location::In(template, Extent { end: at.start + whole.len() as u32, ..at }));
        let is_field = template.text[..at.start as usize].ends_with('.');
        let indexed = is_field.then(|| {
            Remedy::replace(Span { start: span.start - 1, ..span }, format!("['{whole}']"))
        });
        Some(
            Diagnostic::new(rule, span, format!("a template reads `{whole}` as a subtraction"))
                .help(format!("write `['{whole}']`"))
                .remedy(indexed),
        )
    }
}
