//! `${VAR}`: fixed now where it is part of a template's code, and left for the run where it is text.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::names::{is_identifier, is_word};
use super::{Lowerer, Purpose};
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules};
use crate::ir::scope::Scope;
use crate::ir::{
    ERROR_FILE_VARIABLE, FixedVariable, Offsets, RETRY_VARIABLE, Template, VariableUse,
};
use crate::source::{Span, Spanned};
use crate::syntax;
use crate::template::tree::Extent;
use crate::template::{Reference, Text};

const ESCAPE: &str = "$${";

impl Lowerer<'_> {
    /// Fixes the variables that start inside `code`, and records the others.
    pub fn with_variables(
        &mut self,
        text: syntax::Text,
        code: &[Extent],
        scope: Scope,
    ) -> Template {
        let mut template =
            Template { quoting: text.quoting, gap: false, ..self.placeholder(text.span, scope) };
        if !text.text.contains("${") {
            return Template { text: text.text, ..template };
        }
        let offsets = self.offsets(&text);
        let references = Reference::all(&text.text);
        self.report_odd_references(&text.text, &references, &offsets);

        let is_code = |at: usize| {
            let next = code.partition_point(|tag| tag.end as usize <= at);
            code.get(next).is_some_and(|tag| tag.start as usize <= at)
        };
        let escapes = text.text.match_indices(ESCAPE).map(|(at, _)| at..at + ESCAPE.len());
        let mut marks: Vec<Range<usize>> = references.into_iter().map(|it| it.at).collect();
        marks.extend(escapes.filter(|escape| is_code(escape.start)));
        marks.sort_by_key(|mark| mark.start);

        let (mut copied, mut seen) = (0, 0);
        for mark in marks {
            if mark.start < seen {
                continue;
            }
            seen = mark.end;
            let (written, span) = (&text.text[mark.clone()], offsets.span(mark.clone()));
            if !is_code(mark.start) {
                self.variables.push(VariableUse {
                    reference: Text(written.into()),
                    span,
                    server: None,
                });
                continue;
            }
            let Some(value) = self.reader.fix(written, span) else {
                template.gap = true;
                continue;
            };
            template.text.push_str(&text.text[copied..mark.start]);
            let start = template.text.len() as u32;
            template.text.push_str(&value);
            template.fixed.push(FixedVariable {
                start,
                end: template.text.len() as u32,
                written: written.into(),
            });
            copied = mark.end;
        }
        template.text.push_str(&text.text[copied..]);
        template
    }

    /// Reports a `${` that is not closed, and a name that no variable has.
    fn report_odd_references(&mut self, text: &str, references: &[Reference], offsets: &Offsets) {
        let last_brace = text.rfind('}').unwrap_or(0);
        let mut openings: Vec<usize> = Vec::new();
        for reference in references.iter().filter(|reference| !is_identifier(reference.name)) {
            let runs_on =
                reference.name.starts_with(is_word) && reference.name.contains(['\n', '{']);
            if runs_on {
                openings.push(reference.at.start);
                continue;
            }
            let span = offsets.span(reference.at.clone());
            let message = format!("this reads an environment variable named `{}`", reference.name);
            let diagnostic = Diagnostic::new(rules::SHELL_VARIABLE, span, message);
            self.report(
                match reference.name.trim().starts_with("workflow.")
                    || reference.name.contains(".output")
                {
                    true => diagnostic
                        .help(format!("a template writes `{{{{ {} }}}}`", reference.name.trim()))
                        .remedy(Remedy::replace(
                            span,
                            format!("{{{{ {} }}}}", reference.name.trim()),
                        )),
                    false => offer_escape(diagnostic),
                },
            );
        }
        openings.extend(text[last_brace..].match_indices("${").map(|(at, _)| last_brace + at));
        for start in openings.into_iter().filter(|&start| !text[..start].ends_with('$')) {
            let rest = &text[start + "${".len()..];
            let name = &rest[..rest.find(|character| !is_word(character)).unwrap_or(rest.len())];
            if is_identifier(name) {
                let span = offsets.span(start..start + "${".len() + name.len());
                let message = format!("`${{{name}` has no closing `}}`, so it is not replaced");
                let mut diagnostic =
                    Diagnostic::new(rules::UNCLOSED_VARIABLE, span, message).help("add the `}`");
                if !rest[name.len()..].starts_with(':') {
                    diagnostic =
                        diagnostic.fix(Fix::suggested(Span { start: span.end, ..span }, "}"));
                }
                self.report(diagnostic);
            }
        }
    }

    /// Reports the references that are meant for a script's own shell, or for code in a prompt.
    pub fn report_shell_variables(&mut self, code: &syntax::Text, env_names: &[&str]) {
        let references = Reference::all(&code.text);
        if references.is_empty() {
            return;
        }
        let (offsets, assigned) = (self.offsets(code), assigned_names(&code.text));
        let is_one_word = !code.text.contains(' ');
        for Reference { name, default, at } in references {
            let looks_local = name.starts_with(char::is_lowercase) && !name.ends_with("_proxy");
            let reason = if !is_identifier(name) {
                continue;
            } else if env_names.contains(&name) {
                "the step's `env` comes too late for this"
            } else if [ERROR_FILE_VARIABLE, RETRY_VARIABLE].contains(&name) {
                "it is set only when the script starts"
            } else if assigned.contains(name) {
                "the code around it sets it too late"
            } else if looks_local && default.is_none() && !is_one_word {
                "it looks like a variable of the code around it"
            } else {
                continue;
            };
            let message = format!("`{name}` is taken from the environment before the first step");
            let diagnostic = Diagnostic::new(rules::SHELL_VARIABLE, offsets.span(at), message);
            self.report(offer_escape(diagnostic.label(reason)));
        }
    }

    pub fn report_unfixed(&mut self) {
        for Spanned { value: name, span } in std::mem::take(&mut self.reader.unfixed) {
            let message = format!("`{name}` shapes the workflow, and has no value");
            let give = match self.options.purpose {
                Purpose::Run => "set it in the environment".to_owned(),
                _ => format!("pass `--define {name}=VALUE`"),
            };
            self.report_with_help(
                rules::UNFIXED_VARIABLE,
                span,
                message,
                format!("{give}, or write `${{{name}:-DEFAULT}}`"),
            );
        }
    }
}

fn offer_escape(diagnostic: Diagnostic) -> Diagnostic {
    let before = Span { end: diagnostic.span.start, ..diagnostic.span };
    diagnostic.help("write `$${` to leave it as it is").fix(Fix::suggested(before, "$"))
}

/// The variables that a shell or PowerShell script gives a value, other than from themselves.
fn assigned_names(script: &str) -> FxHashSet<&str> {
    let mut names = FxHashSet::default();
    for statement in script.split(['\n', ';']) {
        let mut words = statement
            .split_whitespace()
            .skip_while(|word| ["export", "local", "do", "then"].contains(word));
        match (words.next(), words.next()) {
            (Some("for"), Some(name)) => names.extend([name]),
            (Some(name), Some("=")) => names.extend(name.strip_prefix('$')),
            (Some(word), _) => names.extend(
                (word
                    .split_once('=')
                    .filter(|(name, value)| !value.contains(&format!("${{{name}"))))
                .map(|(name, _)| name.trim_start_matches('$')),
            ),
            _ => {}
        }
    }
    names
}
