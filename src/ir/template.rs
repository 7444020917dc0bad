use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::source::{Span, Spanned};
use crate::template::Includes;

/// A Jinja template or a bare condition.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    /// Decoded from YAML. Variables inside tags are fixed; those in literal text are still references.
    pub text: String,
    pub scope: Scope,
    /// The scalar, or the whole of a prompt file.
    pub span: Span,
    pub quoting: Quoting,
    /// Where `text` differs from the decoded scalar because a variable was fixed.
    pub fixed: Vec<FixedVariable>,
    /// Every file that it includes, imports or extends, at any depth.
    pub includes: Vec<Include>,
    /// It holds a variable with no value, or is a placeholder for one that could not be read.
    #[serde(skip)]
    pub gap: bool,
}

/// Which escapes the source text of a template uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quoting {
    /// A plain scalar: no escapes, but not every character may be written in it.
    #[default]
    Plain,
    Single,
    Double,
    /// A block scalar or a file: any text may be written.
    Verbatim,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FixedVariable {
    /// The bytes of the template's text that hold the value.
    pub start: u32,
    pub end: u32,
    /// The reference that stood there.
    pub written: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Include {
    /// The name by which templates ask for it.
    pub name: String,
    pub template: Template,
}

/// Named templates, in order.
pub type Entries = Vec<Entry>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub name: Spanned<String>,
    pub value: Template,
}

/// What a step does with a template's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateRole {
    /// Sent to a model: `prompt` and `system_prompt`.
    Prompt,
    /// Shown to a person: a gate's prompt, a question, a reason.
    Message,
    /// A model's name, an effort, a context tier or a duration.
    Setting,
    WorkingDir,
    Command,
    Argument,
    Stdin,
    SetValue,
    /// An entry of `input_mapping`.
    MappedInput,
    ToolArgument,
    /// A route's `when`, which may be a bare expression.
    Condition,
    /// An entry of the workflow's result: in `output_template` or a route's `output`.
    Result,
}

/// The templates of one step, while they are collected.
#[derive(Default)]
pub(super) struct TemplateList<'a>(Vec<(TemplateRole, &'a Template)>);

impl<'a> TemplateList<'a> {
    pub fn add(&mut self, role: TemplateRole, templates: impl IntoIterator<Item = &'a Template>) {
        self.0.extend(templates.into_iter().map(|template| (role, template)));
    }

    pub fn add_entries(
        &mut self,
        role: TemplateRole,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) {
        self.add(role, entries.into_iter().map(|entry| &entry.value));
    }
}

impl<'a> IntoIterator for TemplateList<'a> {
    type Item = (TemplateRole, &'a Template);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Template {
    pub fn include_texts(&self) -> Includes<'_> {
        self.includes.iter().map(|include| (&*include.name, &*include.template.text)).collect()
    }

    pub fn include(&self, name: &str) -> Option<&Template> {
        self.includes.iter().find(|include| include.name == name).map(|include| &include.template)
    }
}
