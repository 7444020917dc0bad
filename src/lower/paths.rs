//! Dotted paths that are not templates: `input` entries, `source` and `key_by`.

use super::Lowerer;
use super::names::NameKind;
use crate::diagnostic::{Diagnostic, Fix, Level, rules};
use crate::ir::scope::{ERROR, OUTPUT, WORKFLOW};
use crate::ir::{ContextMode, DataPath, InputEntry, PathRoot, StepGaps};
use crate::source::{Span, Spanned};
use crate::syntax::{List, Name, Optional};

type Parts = Vec<Spanned<String>>;

impl Lowerer<'_> {
    /// A step's `input` list.
    pub fn input_list(
        &mut self,
        input: Optional<List<Name>>,
        is_inline: bool,
        mode: Option<ContextMode>,
        gaps: &mut StepGaps,
    ) -> Vec<InputEntry> {
        gaps.input |= input.is_unread();
        let Some(entries) = input.keyed() else { return Vec::new() };
        if !entries.is_empty() && mode.is_some_and(|mode| mode != ContextMode::Explicit) {
            let help = "it applies only under `context.mode: explicit`";
            self.report_with_help(rules::NO_EFFECT, entries.span, "`input` has no effect", help);
        }
        let mut listed = Vec::with_capacity(entries.len());
        for entry in entries.value {
            let Some(text) = entry.name() else {
                gaps.input = true;
                continue;
            };
            // The item is always visible, but listing it does no harm.
            let root = text.split(['.', '?']).next().unwrap_or_default();
            if is_inline && self.names.items.contains(root) && self.names.get(root).is_none() {
                continue;
            }
            let entry = self.input_entry(&text);
            gaps.input |= entry.is_none();
            listed.extend(entry);
        }
        listed
    }

    fn input_entry(&mut self, text: &Spanned<String>) -> Option<InputEntry> {
        const FORMS: &str =
            "write `workflow.input.NAME`, `STEP.output`, `STEP.output.FIELD` or `GROUP.outputs`";
        let optional = text.ends_with('?');
        let level = if optional { Level::Warning } else { Level::Error };
        let parts = self.parts(text, text.strip_suffix('?').unwrap_or(text), FORMS)?;
        if parts.len() < 2 || *parts[0] == WORKFLOW && (parts.len() < 3 || *parts[1] != "input") {
            self.report(self.incomplete(text, &parts, FORMS));
            return None;
        }
        let mut path = match self.path(parts, text.span) {
            Ok(path) => path,
            Err(unknown) => {
                let diagnostic = self.unknown_step(&unknown, rules::DANGLING_INPUT)?;
                self.report(Diagnostic { level, ..diagnostic });
                return None;
            }
        };
        let first = &path.keys[0];
        match (*path.root, &self.names.inputs) {
            (PathRoot::Inputs, Some(inputs)) if !inputs.contains(first) => {
                let message = format!("the workflow has no input `{}`", **first);
                let diagnostic = Diagnostic::new(rules::DANGLING_INPUT, first.span, message)
                    .suggest(first, inputs.iter().map(String::as_str), "it declares");
                let is_typo = !optional && diagnostic.fix.is_some();
                self.report(Diagnostic { level, ..diagnostic });
                // As a gap, it is not reported again where the step reads the input that was meant.
                if is_typo {
                    return None;
                }
            }
            (PathRoot::Step(_), _) if self.omits_output(text, first) => {
                let unwritten = Span { end: first.span.start, ..first.span };
                path.keys.insert(0, Spanned::new(OUTPUT.to_owned(), unwritten));
            }
            _ => {}
        }
        Some(InputEntry { path, optional })
    }

    /// Whether `STEP.key` is short for `STEP.output.key`. Without error routes, `STEP.error` is too.
    fn omits_output(&self, path: &str, key: &str) -> bool {
        let root = path.split('.').next().unwrap_or_default();
        self.names.get(root).is_some_and(|known| {
            known.sort == NameKind::Step
                && key != OUTPUT
                && !(key == ERROR && known.has_error_route)
        })
    }

    /// Where a for_each group gets its items, or a step its questions.
    pub fn source(&mut self, text: &Spanned<String>) -> Option<DataPath> {
        const FORMS: &str =
            "write `STEP.output.FIELD`, `GROUP.outputs.MEMBER` or `workflow.input.NAME`";
        let parts = self.parts(text, text, FORMS)?;
        if parts.len() < 3 || *parts[0] == WORKFLOW && *parts[1] != "input" {
            self.report(self.incomplete(text, &parts, FORMS));
            return None;
        }
        let unknown = match self.path(parts, text.span) {
            Ok(path) => return Some(path),
            Err(unknown) => unknown,
        };
        let diagnostic = self.unknown_step(&unknown, rules::UNKNOWN_SOURCE)?;
        self.report(diagnostic);
        None
    }

    pub fn key_by(&mut self, text: &Spanned<String>, item: &str) -> Option<Spanned<Parts>> {
        let mut parts =
            self.parts(text, text, "write the path of a field in the item, such as `id`")?;
        if parts.len() > 1 && *parts[0] == item {
            parts.remove(0);
        }
        Some(Spanned::new(parts, text.span))
    }

    /// Splits `path`, which starts `text`, at its dots.
    fn parts(&mut self, text: &Spanned<String>, path: &str, forms: &str) -> Option<Parts> {
        let inner = path.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        if !is_path(path) {
            let diagnostic = match inner.map(str::trim).filter(|inner| is_path(inner)) {
                Some(inner) => Diagnostic::new(
                    rules::INVALID_PATH,
                    text.span,
                    "this is a path, not a template",
                )
                .help(format!("write `{inner}`"))
                .fix(Fix::certain(text.span, inner)),
                None => Diagnostic::new(
                    rules::INVALID_PATH,
                    text.span,
                    format!("`{path}` is not a dotted path"),
                )
                .help(forms),
            };
            self.report(diagnostic);
            return None;
        }
        let is_verbatim = self.reader.sources.slice(text.span) == **text;
        let mut start = text.span.start;
        let part = |part: &str| {
            let span = Span { start, end: start + part.len() as u32, ..text.span };
            start = span.end + 1;
            Spanned::new(part.to_owned(), if is_verbatim { span } else { text.span })
        };
        Some(path.split('.').map(part).collect())
    }

    /// The error is the first part, if it names nothing.
    fn path(&self, mut keys: Parts, span: Span) -> Result<DataPath, Spanned<String>> {
        let first = keys.remove(0);
        let root = if *first == WORKFLOW {
            Spanned::new(PathRoot::Inputs, first.span.to(keys.remove(0).span))
        } else {
            let Some(known) = self.names.get(&first) else { return Err(first) };
            Spanned::new(PathRoot::Step(known.id), first.span)
        };
        Ok(DataPath { root, keys, span })
    }

    fn incomplete(&self, text: &Spanned<String>, parts: &Parts, forms: &str) -> Diagnostic {
        let message = format!("`{}` is not a complete path", text.trim_end_matches('?'));
        let diagnostic = Diagnostic::new(rules::INVALID_PATH, text.span, message);
        let (first, last) = (&parts[0], &parts[parts.len() - 1]);
        let is_input = self.names.inputs.as_ref().is_some_and(|inputs| inputs.contains(last));
        let meant = match (self.names.get(first).map(|known| known.sort), parts.len()) {
            (Some(NameKind::Step), 1) => format!("{}.output", **first),
            (Some(NameKind::Step), _) if **last != OUTPUT => {
                format!("{}.output.{}", **first, **last)
            }
            (Some(_), 1) => format!("{}.outputs", **first),
            (None, _) if is_input => format!("workflow.input.{}", **last),
            _ => return diagnostic.help(forms),
        };
        let fix = Fix::suggested(first.span.to(last.span), &meant);
        diagnostic.help(format!("did you mean `{meant}`?")).fix(fix)
    }
}

fn is_path(text: &str) -> bool {
    text.split('.').all(|part| {
        !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "{}[]|?".contains(c))
    })
}
