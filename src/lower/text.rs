//! Templates, and text that is not one.

use indexmap::IndexMap;

use super::Lowerer;
use super::names::is_word;
use crate::diagnostic::rules;
use crate::ir::scope::{CONTEXT, INDEX, KEY, OUTPUT, Scope, WORKFLOW};
use crate::ir::{self, Entries, Offsets, Quoting, Template};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Entry, Key, List, Map, Required};
use crate::template::tree::Extent;
use crate::template::{self, Text};

impl Lowerer<'_> {
    /// A template that cannot include others.
    pub fn template(&mut self, text: syntax::Text, scope: Scope) -> Template {
        let template = self.jinja(text, scope);
        self.forbid_includes(&template);
        template
    }

    /// A `prompt` or a `system_prompt`, which may include others if it is a file.
    pub fn prompt(&mut self, entry: Entry<syntax::Text>, scope: Scope) -> Template {
        entry.value.iter().for_each(|text| self.report_shell_variables(text, &[]));
        match entry.value {
            Some(text) if text.is_file => {
                let mut template = self.jinja(text, scope);
                self.collect_includes(&mut template);
                template
            }
            _ => self.item(entry, scope),
        }
    }

    pub fn jinja(&mut self, text: syntax::Text, scope: Scope) -> Template {
        let code = if text.text.contains("${") { template::tags(&text.text) } else { Vec::new() };
        self.with_variables(text, &code, scope)
    }

    /// A route's `when`.
    pub fn condition(&mut self, text: syntax::Text, scope: Scope) -> Template {
        if template::is_jinja_condition(&text.text) {
            return self.template(text, scope);
        }
        let all = Extent::new(0, text.text.len());
        self.with_variables(text, &[all], scope)
    }

    pub fn item(&mut self, entry: Entry<syntax::Text>, scope: Scope) -> Template {
        match entry.value {
            Some(text) => self.template(text, scope),
            None => self.placeholder(entry.span, scope),
        }
    }

    pub fn optional<const N: bool>(
        &mut self,
        key: Key<syntax::Text, false, N>,
        scope: Scope,
    ) -> Option<Template> {
        key.entry().map(|entry| self.item(entry, scope))
    }

    pub fn required_template(&mut self, key: Required<syntax::Text>, scope: Scope) -> Template {
        self.optional(Key::<_, false, false>(key.0), scope)
            .unwrap_or_else(|| self.placeholder(Span::default(), scope))
    }

    pub fn entries(&mut self, map: Map<syntax::Text>, scope: Scope) -> Entries {
        let entry = |(name, entry): (String, Entry<_>)| ir::Entry {
            name: Spanned::new(name, entry.key),
            value: self.item(entry, scope),
        };
        map.0.into_iter().map(entry).collect()
    }

    /// For a template that could not be read.
    pub fn placeholder(&self, span: Span, scope: Scope) -> Template {
        let (fixed, includes) = (Vec::new(), Vec::new());
        Template {
            text: String::new(),
            scope,
            span,
            quoting: Quoting::Plain,
            fixed,
            includes,
            gap: true,
        }
    }

    /// Text whose variables the run binds.
    pub fn text(&mut self, text: syntax::Text) -> Text {
        Text(self.with_variables(text, &[], Scope::Step).text)
    }

    /// Text that is often mistaken for a template. `place` names it in the warning.
    pub fn literal(&mut self, text: syntax::Text, place: &str) -> Text {
        if let Some(tag) = self.unrendered_tag(&text.text) {
            let span = self.offsets(&text).span(tag.range());
            let message = format!("{place} is not a template, so this stays as it is written");
            let help = "`${VAR}` works here, and takes its value from the environment";
            self.report_with_help(rules::UNRENDERED_TEMPLATE, span, message, help);
        }
        self.text(text)
    }

    /// The first tag that looks meant for this workflow.
    pub fn unrendered_tag(&self, text: &str) -> Option<Extent> {
        let tags = if text.contains('{') { template::tags(text) } else { Vec::new() };
        tags.into_iter().find(|tag| {
            !text[..tag.start as usize].ends_with('$')
                && self.reads_workflow_data(&text[tag.range()])
        })
    }

    /// Whether a tag reads the workflow's data, and so is not meant for another program.
    fn reads_workflow_data(&self, tag: &str) -> bool {
        let paths = tag.split(|character| !is_word(character) && character != '.');
        paths.filter_map(|path| path.split('.').next()).any(|name| {
            [WORKFLOW, CONTEXT, OUTPUT, INDEX, KEY, "env"].contains(&name)
                || self.names.get(name).is_some()
                || self.names.items.contains(name)
                || self.names.inputs.iter().flatten().any(|input| input == name)
        })
    }

    pub fn literals(
        &mut self,
        map: Option<Map<syntax::Text>>,
        place: &str,
    ) -> IndexMap<String, Spanned<Text>> {
        let entries = map.unwrap_or_default().read();
        entries
            .map(|(name, text)| (name.value, text.map(|text| self.literal(text, place))))
            .collect()
    }

    pub fn offsets(&self, text: &syntax::Text) -> Offsets {
        Offsets::new(&text.text, text.span, text.quoting, &self.reader.sources)
    }

    pub fn forbid_blank<const R: bool, const N: bool>(
        &mut self,
        key: &Key<syntax::Text, R, N>,
        name: &str,
    ) {
        if let Some(span) =
            key.key().filter(|_| key.get().is_some_and(|it| it.text.trim().is_empty()))
        {
            self.report_message(rules::INVALID_VALUE, span, format!("`{name}` cannot be blank"));
        }
    }

    pub fn forbid_empty<T, const R: bool, const N: bool>(
        &mut self,
        key: &Key<List<T>, R, N>,
        name: &str,
    ) {
        if let Some(span) = key.key().filter(|_| key.get().is_some_and(Vec::is_empty)) {
            self.report_message(rules::INVALID_VALUE, span, format!("`{name}` cannot be empty"));
        }
    }
}
