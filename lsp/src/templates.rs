//! Where a workflow's templates are, and the words in one that may be half typed.

use std::ops::Range;

use super::view::View;
use crate::ir::{Step, Template, TemplateRole, Workflow};
use crate::lower::is_word;
use crate::source::FileId;
use crate::template::builtins::{self, Builtin};
use crate::template::{self, is_jinja_condition, tags};

#[derive(Clone, Copy)]
pub struct Code<'p> {
    pub template: &'p Template,
    /// Whether it is a condition without braces.
    pub is_bare: bool,
}

/// The templates that are written in `file`, in order and each once.
pub fn in_file(view: &View, file: FileId) -> Vec<Code<'_>> {
    let mut found: Vec<_> = view.workflows().iter().flat_map(of_workflow).collect();
    found.retain(|code| code.template.span.file == file && !code.template.text.is_empty());
    found.sort_by_key(|code| code.template.span);
    found.dedup_by_key(|code| code.template.span);
    found
}

/// Every template of a workflow, with the files that they include.
pub fn of_workflow(workflow: &Workflow) -> Vec<Code<'_>> {
    let results = workflow.output.iter().map(|entry| (TemplateRole::Result, &entry.value));
    let mut found = Vec::new();
    for (role, template) in workflow.steps.iter().flat_map(Step::templates).chain(results) {
        let is_bare = role == TemplateRole::Condition && !is_jinja_condition(&template.text);
        found.push(Code { template, is_bare });
        let included = template.includes.iter().map(|include| &include.template);
        found.extend(included.map(|template| Code { template, is_bare: false }));
    }
    found
}

impl Code<'_> {
    /// The tags; or all of a bare condition.
    pub fn stretches(&self) -> Vec<Range<usize>> {
        match self.is_bare {
            true => std::iter::once(0..self.template.text.len()).collect(),
            false => tags(&self.template.text).iter().map(|tag| tag.range()).collect(),
        }
    }
}

/// Where the tag starts that is still open at the end of `text`, whose last character closes none.
pub fn open_tag(text: &str) -> Option<usize> {
    tags(text).last().filter(|tag| tag.end as usize == text.len()).map(|tag| tag.start as usize)
}

/// A name, a number, a string, a tag's delimiter, or one other character.
#[derive(Clone, Copy)]
pub struct Lexeme<'t> {
    pub text: &'t str,
    pub start: usize,
}

/// Splits one tag or bare condition. A string that is never closed runs to its end.
pub fn lexemes(text: &str, stretch: Range<usize>) -> Vec<Lexeme<'_>> {
    const DELIMITERS: [&str; 8] = ["{{-", "{%-", "{{", "{%", "-}}", "-%}", "}}", "%}"];
    let (mut found, mut rest) = (Vec::new(), text[stretch.clone()].trim_start());
    while let Some(first) = rest.chars().next() {
        let delimiter = DELIMITERS.iter().find(|delimiter| {
            rest == **delimiter || (found.is_empty() && rest.starts_with(**delimiter))
        });
        let length = match first {
            '"' | '\'' => template::string_length(rest, 1).unwrap_or(rest.len()),
            _ if is_word(first) => rest.find(|next| !is_word(next)).unwrap_or(rest.len()),
            _ => delimiter.map_or(first.len_utf8(), |delimiter| delimiter.len()),
        };
        found.push(Lexeme { text: &rest[..length], start: stretch.end - rest.len() });
        rest = rest[length..].trim_start();
    }
    found
}

impl Lexeme<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// The filters or the tests, if one of them must follow these lexemes.
pub fn builtins_after(before: &[Lexeme]) -> Option<&'static [Builtin]> {
    let last = |back: usize| before.iter().rev().nth(back).map_or("", |lexeme| lexeme.text);
    match (last(1), last(0)) {
        (_, "|") | ("{%" | "{%-", "filter") => Some(builtins::FILTERS),
        (_, "is") | ("is", "not") => Some(builtins::TESTS),
        _ => None,
    }
}
