//! Text from a model or a tool that becomes the source of a program, through any chain of steps.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::eval::{Frame, Piece, Printed};
use super::interpreters::{self, Language};
use super::value::Place;
use crate::check::logic::{Term, TermId};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Callee, Field, Program, Script, SetValue, StepId, StepKind, Type, WorkflowId};
use crate::source::{Sources, Span};

/// A place where text is kept between templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot<'p> {
    /// A step's output, or one of a `set` step's `values`.
    Output(WorkflowId, StepId, Option<&'p str>),
    Input(WorkflowId, &'p str),
    Result(WorkflowId, &'p str),
    /// The source text of a program, by its index among the sinks.
    Source(usize),
}

/// How text moves through the whole program.
#[derive(Default)]
pub struct Leaks<'p> {
    /// From, to, and the expression that carries it.
    moves: Vec<(Slot<'p>, Slot<'p>, Place<'p>)>,
    sinks: Vec<(String, Language)>,
    /// Without one, text has nowhere to do harm.
    has_script: bool,
}

impl<'p> Checker<'p> {
    pub(super) fn script(&mut self, id: StepId, script: &'p Script, frame: Frame<'p>) {
        let source = interpreters::source_of(script);
        for (at, template) in script.args.iter().chain(&script.stdin).enumerate() {
            let pieces = self.render(frame, template);
            // Whatever a script is given, it may print.
            self.leak(pieces.as_deref(), Slot::Output(self.id, id, None));
            let is_stdin = at == script.args.len();
            let is_source = |source: &&interpreters::Source| {
                if is_stdin { source.arguments.is_empty() } else { source.arguments.contains(&at) }
            };
            if let Some(source) = source.as_ref().filter(is_source) {
                self.source_text(&pieces.unwrap_or_default(), source);
            }
        }
    }

    fn source_text(&mut self, pieces: &[Piece<'p>], source: &interpreters::Source) {
        let mut line = "";
        for piece in pieces {
            match &piece.printed {
                Printed::Text(text) => line = text.rsplit('\n').next().unwrap_or_default(),
                Printed::Value(value, place) => {
                    let sink = Slot::Source(self.leaks.sinks.len());
                    self.leaks.sinks.push((source.invocation.clone(), source.language));
                    for (_, term) in value.terms() {
                        if !self.is_quoted_safely(term, line, source.language) {
                            self.leak_term(term, *place, sink);
                        }
                    }
                }
            }
        }
    }

    /// Whether `term` cannot break out of the quotes that `before` has opened, or brings its own.
    fn is_quoted_safely(&self, term: TermId, before: &str, language: Language) -> bool {
        let logic = &self.flow.logic;
        let quote = before.chars().next_back().filter(|c| ['\'', '"', '`'].contains(c));
        let is_inside = |mark: char| before.matches(mark).count() % 2 == 1;
        let reads_json = matches!(language, Language::Python | Language::JavaScript)
            && !['\'', '"', '`'].into_iter().any(is_inside);
        match &logic[term].term {
            // `tojson` escapes the single quote.
            Term::Applied("tojson", _) => reads_json || (quote == Some('\'') && !is_inside('"')),
            Term::Applied("json", _) => reads_json,
            Term::Applied("replace", operands)
                if matches!(language, Language::Shell | Language::PowerShell) =>
            {
                is_inside('\'')
                    && operands
                        .get(1)
                        .and_then(|&old| logic.constant(old))
                        .is_some_and(|old| old == "'")
            }
            _ => false,
        }
    }

    /// Notes that all that is printed goes to `slot`.
    pub(super) fn leak(&mut self, pieces: Option<&[Piece<'p>]>, slot: Slot<'p>) {
        for piece in pieces.unwrap_or_default() {
            if let Printed::Value(value, place) = &piece.printed {
                value.terms().for_each(|(_, term)| self.leak_term(term, *place, slot));
            }
        }
    }

    pub(super) fn leak_term(&mut self, term: TermId, place: Place<'p>, to: Slot<'p>) {
        if !self.leaks.has_script {
            return;
        }
        let (mut pending, mut seen, mut slots) = (vec![term], FxHashSet::default(), Vec::new());
        while let Some(term) = pending.pop() {
            if !holds_text(&self.flow.logic[term].ty) || !seen.insert(term) {
                continue;
            }
            match self.flow.logic.path(term) {
                (&Term::Step(step), keys) => self.slots_of(
                    step,
                    &keys[usize::from(!self.workflow[step].kind.is_group()).min(keys.len())..],
                    &mut slots,
                ),
                (Term::Workflow, keys) if keys.first().is_none_or(|key| *key == "input") => {
                    let is_read = |name: &&'p str| keys.get(1).is_none_or(|key| key == name);
                    let declared = self.workflow.inputs.iter().map(|input| input.name.as_str());
                    let undeclared = self.inputs_read.iter().filter_map(|name| {
                        if let std::borrow::Cow::Borrowed(name) = name { Some(*name) } else { None }
                    });
                    slots.extend(
                        declared
                            .chain(undeclared)
                            .filter(is_read)
                            .map(|name| Slot::Input(self.id, name)),
                    );
                }
                (Term::Applied("urlencode", _), _) => {}
                // A key only chooses among the values.
                (Term::Applied("[i]", operands), _) => pending.push(operands[0]),
                (root, _) => pending.extend(root.operands()),
            }
        }
        self.leaks.moves.extend(slots.into_iter().map(|from| (from, to, place)));
    }

    /// The slots behind these keys of a step's output.
    fn slots_of(&self, id: StepId, keys: &[&str], out: &mut Vec<Slot<'p>>) {
        let is_read = |name: &&'p str| keys.first().is_none_or(|key| key == name);
        match (&self.workflow[id].kind, keys) {
            (StepKind::Model(model), [name])
                if model
                    .output
                    .iter()
                    .flatten()
                    .any(|(declared, field)| **declared == *name && is_tame(field)) => {}
            (StepKind::Set(crate::ir::Set { value: SetValue::Many(entries), .. }), _) => {
                out.extend(
                    entries
                        .iter()
                        .map(|entry| entry.name.as_str())
                        .filter(is_read)
                        .map(|name| Slot::Output(self.id, id, Some(name))),
                );
            }
            (StepKind::Call(call), _) => {
                let Callee::Local(callee) = *call.callee else { return };
                let child = &self.program[callee];
                let endings = child.steps.iter().flat_map(|step| {
                    let own = if let StepKind::Terminate(end) = &step.kind {
                        end.output.as_ref()
                    } else {
                        None
                    };
                    step.routes.iter().map(|route| &route.output).chain(own).flatten()
                });
                out.extend(
                    child
                        .output
                        .iter()
                        .chain(endings)
                        .map(|entry| entry.name.as_str())
                        .filter(is_read)
                        .map(|name| Slot::Result(callee, name)),
                );
            }
            (StepKind::Parallel(group), [] | ["outputs", ..]) => {
                let read = group.members.iter().filter(|member| {
                    keys.get(1).is_none_or(|name| *self.workflow[***member].name == *name)
                });
                read.for_each(|member| {
                    self.slots_of(**member, keys.get(2..).unwrap_or_default(), out)
                });
            }
            (StepKind::ForEach(group), [] | ["outputs", ..]) => {
                self.slots_of(group.body, keys.get(2..).unwrap_or_default(), out)
            }
            _ => out.push(Slot::Output(self.id, id, None)),
        }
    }
}

fn holds_text(ty: &Type) -> bool {
    match ty {
        Type::Unknown | Type::Reread | Type::String => true,
        Type::Null | Type::Bool | Type::Number(_) | Type::Literal(_) => false,
        Type::List(item) => holds_text(item),
        Type::Object(object) => {
            object.rest.is_some() || object.members.values().any(|member| holds_text(&member.ty))
        }
        Type::Union(variants) => variants.iter().any(holds_text),
    }
}

/// Whether a field's pattern spans the whole string, and allows only characters that no language gives a meaning.
fn is_tame(field: &Field) -> bool {
    let Some(body) =
        field.pattern.as_ref().and_then(|pattern| pattern.strip_prefix('^')?.strip_suffix('$'))
    else {
        return false;
    };
    let body = body.replace("\\d", "0").replace("\\w", "a").replace("\\.", "_").replace("\\-", "-");
    let (mut in_class, mut depth) = (false, 0);
    body.chars().all(|c| {
        in_class = (in_class || c == '[') && c != ']';
        depth += i32::from(c == '(' && !in_class) - i32::from(c == ')' && !in_class);
        let is_syntax = if in_class {
            "[.".contains(c)
        } else {
            "]()+*?{},:".contains(c) || (c == '|' && depth > 0)
        };
        c.is_ascii_alphanumeric() || "_-/".contains(c) || is_syntax
    })
}

impl<'p> Leaks<'p> {
    pub fn new(program: &Program) -> Self {
        let mut steps = program.workflows.iter().flat_map(|workflow| &workflow.steps);
        let has_script = steps.any(|step| matches!(step.kind, StepKind::Script(_)));
        Self { has_script, ..Self::default() }
    }

    pub fn report(self, program: &Program, sources: &Sources, out: &mut Vec<Diagnostic>) {
        let mut onward: FxHashMap<Slot, Vec<usize>> = FxHashMap::default();
        self.moves
            .iter()
            .enumerate()
            .for_each(|(at, (from, ..))| onward.entry(*from).or_default().push(at));
        let is_untrusted = |slot: &Slot| matches!(slot, &Slot::Output(workflow, step, _) if matches!(program[workflow][step].kind, StepKind::Model(_) | StepKind::Tool(_)));
        let mut queue: VecDeque<Slot> =
            self.moves.iter().map(|(from, ..)| *from).filter(is_untrusted).collect();
        // The move by which untrusted text first comes to each slot.
        let mut reached: FxHashMap<Slot, usize> = FxHashMap::default();
        while let Some(slot) = queue.pop_front() {
            for at in onward.remove(&slot).unwrap_or_default() {
                reached.entry(self.moves[at].1).or_insert_with(|| {
                    queue.push_back(self.moves[at].1);
                    at
                });
            }
        }
        let span = |place| match place {
            Place::At(span) => span,
            Place::In(template, at) => template.offsets(sources).span(at.range()),
        };
        for (index, (invocation, language)) in self.sinks.iter().enumerate() {
            let chain = std::iter::successors(reached.get(&Slot::Source(index)), |&&at| {
                reached.get(&self.moves[at].0)
            });
            let chain: Vec<_> = chain.map(|&at| (self.moves[at].0, self.moves[at].2)).collect();
            let (Some(&(_, sink)), Some(&(Slot::Output(workflow, origin, _), _))) =
                (chain.first(), chain.last())
            else {
                continue;
            };
            let origin = &program[workflow][origin];
            let who = if matches!(origin.kind, StepKind::Model(_)) { "a model" } else { "a tool" };
            let mut found = Diagnostic::new(
                rules::INJECTION,
                span(sink),
                format!("text from {who} becomes source code for `{invocation}`"),
            )
            .related(origin.name.span, format!("{who} writes it here"));
            let carriers: Vec<Span> =
                chain[1..].iter().rev().take(4).map(|&(_, place)| span(place)).collect();
            found = carriers
                .into_iter()
                .fold(found, |found, span| found.related(span, "it is passed on here"));
            let mut names: Vec<_> =
                chain.iter().rev().map(|(slot, _)| slot.describe(program)).collect();
            names.push(format!("`{invocation}`"));
            out.push(
                found.note(format!("it travels {}", names.join(" → "))).help(remedy(*language)),
            );
        }
    }
}

impl Slot<'_> {
    fn describe(self, program: &Program) -> String {
        match self {
            Self::Output(workflow, step, _) => program[workflow][step].name.value.clone(),
            Self::Input(workflow, name) => format!("input {name} of {}", program[workflow].name.0),
            Self::Result(workflow, name) => {
                format!("output {name} of {}", program[workflow].name.0)
            }
            Self::Source(_) => String::new(),
        }
    }
}

fn remedy(language: Language) -> &'static str {
    match language {
        Language::Shell => {
            "pass it as a further argument and read `\"$1\"`, as in `[-c, 'echo \"$1\"', sh, VALUE]`, or send it on `stdin`"
        }
        Language::Python => {
            "pass it as a further argument and read `sys.argv[1]`, or send it on `stdin`"
        }
        Language::JavaScript => {
            "pass it as a further argument and read `process.argv[1]`, or send it on `stdin`"
        }
        Language::PowerShell => {
            "move the code to a file, run that with `-File` and pass the text as an argument, or send it on `stdin`"
        }
        Language::Cmd | Language::Other => {
            "send it on `stdin`, or pass it as an argument to a script file"
        }
    }
}
