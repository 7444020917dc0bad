//! Records how printed text moves between steps, and where it becomes a program's source.

use rustc_hash::FxHashSet;

use super::WorkflowEval;
use super::template::{Piece, Printed};
use crate::check::facts::interpreters::{self, Language};
use crate::check::facts::{Frame, Location, Move, Slot};
use crate::check::logic::{Term, TermId};
use crate::ir::{Callee, Field, Script, Set, SetValue, StepId, StepKind, Type, scope};

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn script(&mut self, id: StepId, script: &'p Script, frame: Frame<'p>) {
        self.program(&script.command, frame);
        let source = interpreters::source_of(script);
        for (at, template) in script.args.iter().chain(&script.stdin).enumerate() {
            let pieces = self.render(frame, template);
            // Whatever a script is given, it may print.
            self.taint(pieces.as_deref(), Slot::Output(self.facts.id, id, None));
            let is_stdin = at == script.args.len();
            let is_source = |source: &&interpreters::Source| {
                if is_stdin { source.arguments.is_empty() } else { source.arguments.contains(&at) }
            };
            if let Some(source) = source.as_ref().filter(is_source) {
                self.source_text(&pieces.unwrap_or_default(), source);
            } else if template.text.contains('{') && script.command.text != "echo" {
                // Source text takes its arguments as they come, empty or not.
                self.check_program_data(
                    frame,
                    template,
                    pieces.as_deref(),
                    !is_stdin && source.is_none(),
                );
            }
        }
    }

    fn source_text(&mut self, pieces: &[Piece<'p>], source: &interpreters::Source) {
        let mut line = "";
        for piece in pieces {
            match &piece.printed {
                Printed::Text(text) => line = text.rsplit('\n').next().unwrap_or_default(),
                Printed::Value(value, location) => {
                    let sink = self.state.taint.add_sink(source);
                    for (_, term) in value.terms() {
                        if !self.is_quoted_safely(term, line, source.language) {
                            self.taint_term(term, *location, sink);
                        }
                    }
                }
            }
        }
    }

    /// Whether `term` cannot break out of the quotes that `before` has opened, or brings its own.
    fn is_quoted_safely(&self, term: TermId, before: &str, language: Language) -> bool {
        let logic = &self.facts.flow.logic;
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
    pub(super) fn taint(&mut self, pieces: Option<&[Piece<'p>]>, slot: Slot<'p>) {
        for piece in pieces.unwrap_or_default() {
            if let Printed::Value(value, location) = &piece.printed {
                value.terms().for_each(|(_, term)| self.taint_term(term, *location, slot));
            }
        }
    }

    pub(super) fn taint_term(&mut self, term: TermId, location: Location<'p>, to: Slot<'p>) {
        if !self.state.taint.is_needed {
            return;
        }
        let (mut pending, mut seen, mut slots) = (vec![term], FxHashSet::default(), Vec::new());
        while let Some(term) = pending.pop() {
            if !holds_text(&self.facts.flow.logic[term].ty) || !seen.insert(term) {
                continue;
            }
            match self.facts.flow.logic.path(term) {
                // An error's message and details may quote anything that the step was given or gave.
                (&Term::Step(step), keys) if keys.first() == Some(&scope::ERROR) => {
                    if !matches!(keys.get(1), Some(&("kind" | "path"))) {
                        self.slots_of(step, &[], &mut slots);
                    }
                }
                (&Term::Step(step), keys) => self.slots_of(
                    step,
                    &keys
                        [usize::from(!self.facts.workflow[step].kind.is_group()).min(keys.len())..],
                    &mut slots,
                ),
                (Term::Workflow, keys) if keys.first().is_none_or(|key| *key == "input") => {
                    let is_read = |name: &&'p str| keys.get(1).is_none_or(|key| key == name);
                    let declared =
                        self.facts.workflow.inputs.iter().map(|input| input.name.as_str());
                    let undeclared = self.facts.inputs_read.iter().filter_map(|name| {
                        if let std::borrow::Cow::Borrowed(name) = name { Some(*name) } else { None }
                    });
                    slots.extend(
                        declared
                            .chain(undeclared)
                            .filter(is_read)
                            .map(|name| Slot::Input(self.facts.id, name)),
                    );
                }
                (Term::Applied("urlencode", _), _) => {}
                // A key only chooses among the values.
                (Term::Applied("[i]", operands), _) => pending.push(operands[0]),
                (root, _) => pending.extend(root.operands()),
            }
        }
        self.state.taint.moves.extend(slots.into_iter().map(|from| Move {
            from,
            to,
            carrier: location,
        }));
    }

    /// The slots behind these keys of a step's output.
    fn slots_of(&self, id: StepId, keys: &[&str], out: &mut Vec<Slot<'p>>) {
        let is_read = |name: &&'p str| keys.first().is_none_or(|key| key == name);
        match (&self.facts.workflow[id].kind, keys) {
            (StepKind::Model(model), [name])
                if model
                    .output
                    .iter()
                    .flatten()
                    .any(|(declared, field)| **declared == *name && has_safe_pattern(field)) => {}
            (StepKind::Set(Set { value: SetValue::Many(entries), .. }), _) => {
                out.extend(
                    entries
                        .iter()
                        .map(|entry| entry.name.as_str())
                        .filter(is_read)
                        .map(|name| Slot::Output(self.facts.id, id, Some(name))),
                );
            }
            (StepKind::Call(call), _) => {
                let Callee::Local(callee) = *call.callee else { return };
                let names = self.facts.program[callee]
                    .result_entries()
                    .map(|(entry, _)| entry.name.as_str());
                out.extend(names.filter(is_read).map(|name| Slot::Result(callee, name)));
            }
            (StepKind::Parallel(group), [] | ["outputs", ..]) => {
                let read = group.members.iter().filter(|member| {
                    keys.get(1).is_none_or(|name| *self.facts.workflow[***member].name == *name)
                });
                read.for_each(|member| {
                    self.slots_of(**member, keys.get(2..).unwrap_or_default(), out)
                });
            }
            (StepKind::ForEach(group), [] | ["outputs", ..]) => {
                self.slots_of(group.body, keys.get(2..).unwrap_or_default(), out)
            }
            _ => out.push(Slot::Output(self.facts.id, id, None)),
        }
    }
}

fn holds_text(ty: &Type) -> bool {
    match ty {
        Type::Unknown | Type::Reread | Type::String => true,
        Type::Null | Type::Bool | Type::Number(_) | Type::Literal(_) => false,
        Type::List(item) | Type::Sequence(_, item) => holds_text(item),
        Type::Tuple(tuple) => tuple.items.iter().any(holds_text),
        Type::Object(object) => {
            object.rest.is_some() || object.members.values().any(|member| holds_text(&member.ty))
        }
        Type::Union(variants) => variants.iter().any(holds_text),
    }
}

/// Whether a field's pattern spans the whole string, and allows only characters that no language gives a meaning.
fn has_safe_pattern(field: &Field) -> bool {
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
