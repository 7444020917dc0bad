//! The names of steps and groups: giving them ids, and looking them up.

use std::collections::hash_map;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Fix, Level, Rule, rules};
use crate::ir::scope::{CONTEXT, OUTPUT, WORKFLOW};
use crate::ir::{StepId, Target};
use crate::limits;
use crate::source::{FileId, Span, Spanned};
use crate::syntax::{self, Common, Entry, Key, List};

const END: &str = "$end";

#[derive(Default)]
pub struct Names {
    /// The workflow's own file.
    pub file: FileId,
    /// See [`super::calls::Parsed::depth`].
    pub depth: u32,
    by_name: FxHashMap<String, Symbol>,
    /// Whether some step's name is unknown, so that no name is surely wrong.
    pub has_gap: bool,
    /// The declared inputs; `None` if any name may be one.
    pub inputs: Option<Vec<String>>,
    /// The names that for_each groups give their items.
    pub items: FxHashSet<String>,
    suggestions: usize,
}

#[derive(Clone, Copy)]
pub struct Symbol {
    pub id: StepId,
    pub sort: NameKind,
    pub span: Span,
    /// Whether some route of it has `on_error`.
    pub has_error_route: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NameKind {
    Step,
    Parallel,
    ForEach,
}

/// A step or a group that has its id, which is its place in the list.
pub struct Declared {
    pub name: Spanned<String>,
    pub span: Span,
    pub common: Common,
    pub body: Body,
    /// See [`Entry::skipped`].
    pub skipped: Level,
}

pub enum Body {
    Step(syntax::Step),
    Parallel(syntax::Parallel),
    ForEach(syntax::ForEach),
}

impl Declared {
    /// `None` without a name.
    pub fn new<T>(entry: Entry<T>, body: fn(T) -> Body) -> Option<Self> {
        use std::mem::take;
        let mut body = body(entry.value?);
        let mut common = match &mut body {
            Body::Step(step) => step.take_common(),
            Body::Parallel(syntax::Parallel { name, description, routes, .. })
            | Body::ForEach(syntax::ForEach { name, description, routes, .. }) => Common {
                name: take(name),
                description: take(description),
                input: Key(None),
                routes: take(routes),
            },
        };
        let name = take(&mut common.name).name()?;
        Some(Self { name, span: entry.span, common, body, skipped: entry.skipped })
    }
}

impl Names {
    pub fn get(&self, name: &str) -> Option<Symbol> {
        self.by_name.get(name).copied()
    }
}

impl Lowerer<'_> {
    /// Takes the steps and groups out of `root`, and makes their names the current ones.
    pub fn declare(
        &mut self,
        file: FileId,
        root: &mut syntax::Root,
        header: &syntax::Header,
        has_input_gap: bool,
    ) -> Vec<Declared> {
        use std::mem::take;
        let inputs = header.input.get().filter(|inputs| !inputs.0.is_empty() && !has_input_gap);
        let loops = root.for_each.get().into_iter().flatten().filter_map(|it| it.value.as_ref());
        self.names = Names {
            file,
            inputs: inputs.map(|inputs| inputs.0.iter().map(|(name, _)| name.clone()).collect()),
            items: loops.filter_map(|group| Some(group.r#as.get()?.0.clone())).collect(),
            has_gap: root.agents.is_unread()
                || root.parallel.is_unread()
                || root.for_each.is_unread(),
            ..Names::default()
        };
        let mut declared = Vec::new();
        self.declare_all(take(&mut root.agents).value(), Body::Step, NameKind::Step, &mut declared);
        self.declare_all(
            take(&mut root.parallel).value(),
            Body::Parallel,
            NameKind::Parallel,
            &mut declared,
        );
        self.declare_all(
            take(&mut root.for_each).value(),
            Body::ForEach,
            NameKind::ForEach,
            &mut declared,
        );
        declared
    }

    fn declare_all<T>(
        &mut self,
        entries: Option<List<T>>,
        body: fn(T) -> Body,
        sort: NameKind,
        declared: &mut Vec<Declared>,
    ) {
        let entries = entries.unwrap_or_default();
        declared.reserve(entries.len());
        self.names.by_name.reserve(entries.len());
        for entry in entries {
            let Some(step) = Declared::new(entry, body) else {
                self.names.has_gap = true;
                continue;
            };
            let mut routes =
                step.common.routes.get().into_iter().flatten().flat_map(|it| &it.value);
            let known = Symbol {
                id: StepId(declared.len() as u32),
                sort,
                span: step.name.span,
                has_error_route: routes.any(|route| route.on_error.key().is_some()),
            };
            match self.names.by_name.entry(step.name.value.clone()) {
                hash_map::Entry::Occupied(first) => {
                    self.reader.report(duplicate_name(&step.name, sort, *first.get()));
                }
                hash_map::Entry::Vacant(free) => {
                    free.insert(known);
                    self.check_name(&step.name);
                    declared.push(step);
                }
            }
        }
    }

    fn check_name(&mut self, name: &Spanned<String>) {
        let (text, span) = (name.as_str(), name.span);
        let message = match text {
            WORKFLOW | CONTEXT => {
                format!("a step named `{text}` hides the built-in `{text}` from templates")
            }
            OUTPUT => {
                "a step named `output` cannot be read in routes, where that name is taken".into()
            }
            "self" => "`self` is Jinja's own name, so templates cannot read this step".into(),
            END => "no route can lead to a step named `$end`".into(),
            _ if is_identifier(text) => return,
            _ => {
                let message = format!("templates cannot read a step named `{text}`");
                return self.report_with_help(
                    rules::UNREADABLE_NAME,
                    span,
                    message,
                    "use letters, digits and `_`",
                );
            }
        };
        self.report_with_help(rules::RESERVED_NAME, span, message, "give the step another name");
    }

    pub fn step_named(&mut self, name: &Spanned<String>) -> Option<Spanned<StepId>> {
        let known = self.names.get(name);
        if known.is_none() {
            let diagnostic = self.unknown_step(name, rules::UNKNOWN_TARGET)?;
            self.report(diagnostic);
        }
        known.map(|known| Spanned::new(known.id, name.span))
    }

    pub fn target(&mut self, name: &Spanned<String>) -> Option<Spanned<Target>> {
        if **name == END {
            return Some(Spanned::new(Target::End, name.span));
        }
        let means_end = name.trim_start_matches('$').eq_ignore_ascii_case("end");
        if means_end && self.names.get(name).is_none() {
            let fix = Fix { certain: !self.names.has_gap, ..Fix::suggested(name.span, END) };
            self.report(
                no_step(name, rules::UNKNOWN_TARGET).help("`$end` ends the workflow").fix(fix),
            );
            return None;
        }
        Some(self.step_named(name)?.map(Target::Step))
    }

    /// `None` if it may be the name of a step whose own name could not be read.
    pub fn unknown_step(
        &mut self,
        name: &Spanned<String>,
        rule: &'static Rule,
    ) -> Option<Diagnostic> {
        let mut diagnostic = no_step(name, rule);
        self.names.suggestions += 1;
        if self.names.suggestions <= limits::SUGGESTIONS {
            let mut known: Vec<_> = self.names.by_name.iter().collect();
            known.sort_unstable_by_key(|(_, known)| known.id);
            diagnostic =
                diagnostic.suggest(name, known.iter().map(|it| it.0.as_str()), "the steps are");
        }
        let is_typo = diagnostic.fix.as_ref().is_some_and(|fix| fix.certain);
        (!self.names.has_gap || is_typo && self.reader.unfixed.is_empty()).then_some(diagnostic)
    }
}

fn no_step(name: &Spanned<String>, rule: &'static Rule) -> Diagnostic {
    let message = format!("there is no step or group named `{}`", **name);
    let diagnostic = Diagnostic::new(rule, name.span, message);
    if name.contains("{{") { diagnostic.note("this key is not a template") } else { diagnostic }
}

fn duplicate_name(name: &Spanned<String>, sort: NameKind, first: Symbol) -> Diagnostic {
    let (rule, message) = if sort == first.sort {
        (rules::DUPLICATE_STEP, format!("`{}` is defined twice, and this one never runs", **name))
    } else {
        (rules::NAME_CLASH, format!("a group cannot share the name `{}`", **name))
    };
    Diagnostic::new(rule, name.span, message)
        .related(first.span, "first defined here")
        .help("rename or remove one of them")
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(is_word)
}

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
