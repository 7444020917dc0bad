//! What is reported about a workflow: rules, diagnostics and fixes.

mod remedy;
mod rule;
pub mod rules;
pub mod wording;

use crate::source::{Sources, Span};

pub use remedy::{Guard, Remedy};
pub use rule::{Level, Rule};

/// One finding, at one place.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub rule: &'static Rule,
    /// The rule's own level, unless the user set another.
    pub level: Level,
    pub message: String,
    /// The smallest span that shows the problem.
    pub span: Span,
    /// A few words under `span`.
    pub label: Option<String>,
    /// Other places that explain it, such as the cause.
    pub related: Vec<Label>,
    /// At how many further places the same cause shows.
    pub repeats: usize,
    /// Facts that have no place, such as the route on which it fails.
    pub notes: Vec<String>,
    /// The steps of a route on which it fails, for views that draw it.
    pub route: Vec<String>,
    /// How to fix it.
    pub help: Option<String>,
    pub fix: Option<Fix>,
    /// Fixes for what else the author may have meant, which the editor offers beside `fix`.
    pub other_fixes: Vec<Fix>,
    /// A fix that is still to be fitted to its file.
    pub remedy: Option<Box<Remedy>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

/// An edit that fixes a finding: the terminal, `--fix` and the editor all use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    /// What it does, as an editor's menu would say.
    pub title: String,
    pub edits: Vec<Edit>,
    /// Whether the author's meaning is beyond doubt, so that `--fix` may apply it.
    pub certain: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Diagnostic {
    pub fn new(rule: &'static Rule, span: Span, message: impl Into<String>) -> Self {
        Self {
            rule,
            level: rule.level,
            message: message.into(),
            span,
            label: None,
            related: Vec::new(),
            repeats: 0,
            notes: Vec::new(),
            route: Vec::new(),
            help: None,
            fix: None,
            other_fixes: Vec::new(),
            remedy: None,
        }
    }

    /// Adds a further place with the same cause. The first few are shown.
    pub fn repeat(&mut self, span: Span) {
        const SHOWN: usize = 3;
        self.repeats += 1;
        if self.repeats <= SHOWN {
            return self.related.push(Label { span, text: "and here".to_owned() });
        } else if self.repeats > SHOWN + 1 {
            self.notes.pop();
        }
        self.notes.push(format!("and in {}", wording::count(self.repeats - SHOWN, "more place")));
    }

    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.label = Some(text.into());
        self
    }

    pub fn related(mut self, span: Span, text: impl Into<String>) -> Self {
        self.related.push(Label { span, text: text.into() });
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help = Some(text.into());
        self
    }

    pub fn fix(mut self, fix: Fix) -> Self {
        self.fix = Some(fix);
        self
    }

    pub fn remedy(mut self, remedy: impl Into<Option<Remedy>>) -> Self {
        self.remedy = remedy.into().map(Box::new);
        self
    }

    /// Offers the choice that `written`, the text at this diagnostic's span, most resembles.
    /// With none close, it lists the choices after `lead`, as in "it declares `a` and `b`".
    pub fn suggest<'a>(
        self,
        written: &str,
        choices: impl IntoIterator<Item = &'a str>,
        lead: &str,
    ) -> Self {
        let choices: Vec<&str> = choices.into_iter().collect();
        match wording::closest(written, choices.iter().copied()) {
            Some(meant) => {
                let mut fix = Fix::suggested(self.span, meant);
                fix.certain = wording::is_sure_typo(written, meant, &choices);
                self.help(format!("did you mean `{meant}`?")).fix(fix)
            }
            None if choices.is_empty() => self,
            None => self.help(format!("{lead} {}", wording::and_list(choices))),
        }
    }

    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }

    /// Whether it can leave part of the workflow unread, and so unchecked.
    pub fn may_hide_others(&self) -> bool {
        !self.rule.allowable && !rules::is_on_providers(self.rule)
    }

    pub fn has_certain_fix(&self) -> bool {
        self.fix.as_ref().is_some_and(|fix| fix.certain)
    }

    /// Whether it has a fix that only `--fix --unsafe` applies.
    pub fn has_likely_fix(&self) -> bool {
        self.fix.as_ref().is_some_and(|fix| !fix.certain)
            && self.other_fixes.is_empty()
            && !rules::needs_a_person(self.rule)
    }
}

impl Fix {
    /// A replacement that the author should look at first.
    pub fn suggested(span: Span, text: impl Into<String>) -> Self {
        let text = text.into();
        let title = match (span.is_empty(), text.is_empty()) {
            (_, true) => "remove it".to_owned(),
            (true, _) => format!("insert `{}`", text.trim()),
            _ => format!("replace with `{}`", text.trim()),
        };
        Self { title, edits: vec![Edit { span, text }], certain: false }
    }

    /// Adds `key: word` to a mapping, after the entry that `previous` spans.
    pub fn add_entry(sources: &Sources, previous: Span, key: &str, word: &str) -> Self {
        let file = &sources[previous.file];
        let after = file.text[previous.end as usize..].trim_start_matches(['"', '\'']);
        let end = file.text.len() - after.len();
        let (at, text) = if !after.trim_start().starts_with([',', '}']) {
            let line_start = file.line_start(file.line_of(previous.start));
            let before = &file.text[line_start..previous.start as usize];
            let indent = &before[..before.len() - before.trim_start().len()];
            let rest_of_line = after.find(['\r', '\n']).unwrap_or(after.len());
            (end + rest_of_line, format!("\n{indent}{key}: {word}"))
        } else if sources.slice(previous).starts_with('"') {
            (end, format!(r#", "{key}": "{word}""#))
        } else {
            (end, format!(", {key}: {word}"))
        };
        let title = format!("add `{key}: {word}`");
        Self { title, ..Self::suggested(Span::new(previous.file, at..at), text) }
    }

    /// A replacement that can only be what the author meant.
    pub fn certain(span: Span, text: impl Into<String>) -> Self {
        Self { certain: true, ..Self::suggested(span, text) }
    }
}
