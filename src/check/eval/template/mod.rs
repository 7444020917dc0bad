//! Runs a template on what is known of its values, noting each way in which it can fail.

mod bindings;
mod calls;
mod comparisons;
mod editor;
mod expressions;
mod filters;
mod finite;
mod formats;
mod inputs;
mod items;
mod loops;
mod macros;
mod members;
mod mistakes;
mod mixtures;
mod names;
mod namespaces;
mod numbers;
mod outcome;
mod positions;
mod signatures;
mod statements;
mod survey;
mod trials;

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::value::{Case, Locals, Operand, Value};
use super::{EvalState, WorkflowEval};
use crate::check::explain::{Explain, article};
use crate::check::facts::{Absent, Facts, Frame, Hazard, HazardKind, Location};
use crate::check::logic::{Cond, Logic, TermId};
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::{Template, Type};
use crate::limits;
use crate::source::Span;
use crate::template::tree::{Expr, Extent, Macro, Node};
use crate::template::{self, SyntaxError};
pub use signatures::kinds_of;
use survey::Survey;

/// Reading this much text, or searching this many locals, costs as much as one expression.
const BYTES_PER_EXPRESSION: usize = 128;
const LOCALS_PER_EXPRESSION: usize = 16;

/// A part of what a template prints.
pub struct Piece<'p> {
    pub when: Cond,
    pub in_loop: bool,
    pub printed: Printed<'p>,
}

pub enum Printed<'p> {
    Text(&'p str),
    Value(Value<'p>, Location<'p>),
}

pub struct TemplateEval<'c, 'p> {
    pub facts: &'c mut Facts<'p>,
    state: &'c mut EvalState<'p>,
    pub frame: Frame<'p>,
    /// The template that the step names, and the file being read: itself or an include.
    files: Option<(&'p Template, &'p Template)>,
    locals: Locals<'p>,
    /// The open scopes: the number of each, and where its locals start.
    scopes: Vec<(u32, usize)>,
    opened_scopes: u32,
    /// The part of the guard that comes from the template's own tests.
    branch: Cond,
    /// What has been printed, if anyone wants to know.
    pieces: Option<Vec<Piece<'p>>>,
    /// Blocks that replace those of an extended template.
    blocks: Vec<(&'p str, Rc<[Node<'p>]>, &'p Template)>,
    /// The printed expression being evaluated, if an inline `if` could follow it.
    printing: Option<Extent>,
    /// Comparisons with a constant that the other side can never equal, and with `None` those that can match.
    mismatches: Vec<(TermId, Option<Diagnostic>)>,
    /// For each macro that has been called: the idle tests that all its calls have shown.
    idle_in_macros: Vec<(Rc<Macro<'p>>, Vec<Diagnostic>)>,
    /// Locals that a loop has set in vain: the index of the outer one, and where the loop sets it.
    lost: Vec<(usize, &'p str, Location<'p>)>,
    /// Where each `set` tag of the open loops stands.
    loop_sets: Vec<(&'p str, Location<'p>)>,
    /// The locals that hold a lazy sequence which has been read: when, and where.
    consumed: Vec<(&'p str, Cond, Extent)>,
    /// The list of the innermost loop.
    looped: Option<TermId>,
    /// The shapes of the mappings that have been given entries, each with what went into it.
    updated: Vec<(Type, TermId)>,
    /// For a namespace's field that holds a record: that record's shape, and when it has been set.
    records: FxHashMap<TermId, (Type, Cond)>,
    /// Whether a field has been set on a value that may be any namespace.
    sets_any_namespace: bool,
    mode: Mode,
    survey: OnceCell<Survey<'p>>,
    /// How many more macro calls and includes may be followed, and how many are open.
    expansions: (u32, u32),
}

#[derive(Clone, Copy, Default)]
struct Mode {
    bare: bool,
    /// Inside a template imported without context.
    without_context: bool,
    in_loop: bool,
    /// Inside the operand of `default` or `is defined`.
    in_guard: bool,
}

impl<'c, 'p> TemplateEval<'c, 'p> {
    pub(super) fn new(workflow: &'c mut WorkflowEval<'_, 'p>, frame: Frame<'p>) -> Self {
        workflow.state.evaluations += 1;
        Self {
            facts: workflow.facts,
            state: workflow.state,
            frame,
            files: None,
            locals: Vec::new(),
            scopes: Vec::new(),
            opened_scopes: 0,
            branch: Cond::TRUE,
            pieces: None,
            blocks: Vec::new(),
            printing: None,
            mismatches: Vec::new(),
            idle_in_macros: Vec::new(),
            lost: Vec::new(),
            loop_sets: Vec::new(),
            consumed: Vec::new(),
            looped: None,
            updated: Vec::new(),
            records: FxHashMap::default(),
            sets_any_namespace: false,
            mode: Mode::default(),
            survey: OnceCell::new(),
            expansions: (limits::CHECKED_EXPANSIONS, 0),
        }
    }

    /// Checks a template whose text nothing else depends on.
    pub fn check(mut self, template: &'p Template) {
        self.run(template, |_| ());
    }

    /// Checks a template, and gives what it prints unless it cannot be read.
    /// `inspect` is shown the parsed tree.
    pub fn render(
        mut self,
        template: &'p Template,
        inspect: impl FnOnce(&[Node]),
    ) -> Option<Vec<Piece<'p>>> {
        self.pieces = Some(Vec::new());
        self.run(template, inspect).and(self.pieces)
    }

    /// Checks a condition in bare form, and gives when it holds.
    pub fn bare(mut self, template: &'p Template) -> Option<Cond> {
        self.files = Some((template, template));
        self.mode.bare = true;
        let expr = self.parsed(template, template::parse_bare)?;
        let holds = self.condition(&expr);
        self.report_mismatches();
        Some(holds)
    }

    /// When a bare condition holds whose names are those of a template, as in a policy's `unless`.
    pub fn unflattened(mut self, template: &'p Template) -> Option<Cond> {
        self.files = Some((template, template));
        let expr = self.parsed(template, template::parse_bare)?;
        Some(self.condition(&expr))
    }

    fn run(&mut self, template: &'p Template, inspect: impl FnOnce(&[Node])) -> Option<()> {
        self.files = Some((template, template));
        let ready = self.state.trees.take(template);
        let nodes =
            self.parsed(template, |text| ready.map_or_else(|| template::parse(text), Ok))?;
        inspect(&nodes);
        if let [Node::Text(text, at)] = nodes[..] {
            self.check_bare_path(text, at);
        }
        self.file_body(&nodes);
        self.report_mismatches();
        (self.state.fuel > 0).then_some(())
    }

    fn parsed<T>(
        &mut self,
        template: &'p Template,
        parse: impl FnOnce(&'p str) -> Result<T, SyntaxError>,
    ) -> Option<T> {
        if template.gap || !self.state.spend(template.text.len() / BYTES_PER_EXPRESSION) {
            self.facts.has_unread_template = true;
            return None;
        }
        let error = match parse(&template.text) {
            Ok(tree) => return Some(tree),
            Err(error) => error,
        };
        self.facts.has_unread_template = true;
        let span = self.facts.span(Location::In(template, error.at));
        let mut found = Diagnostic::new(rules::TEMPLATE_SYNTAX, span, error.message);
        if let Some(opened) = error.opened.filter(|opened| *opened != error.at) {
            found = found.related(self.facts.span(Location::In(template, opened)), "opened here");
        }
        found.help = error.help;
        found.fix = (error.replacement.map(|text| Fix::certain(span, text)))
            .or_else(|| Some(Fix::suggested(span, error.guess?)));
        self.state.diagnostics.push(found);
        None
    }

    /// Counts one tag or expression, and says whether there was fuel for it.
    fn spend(&mut self) -> bool {
        self.state.spend(1 + self.locals.len() / LOCALS_PER_EXPRESSION)
    }

    pub fn logic(&mut self) -> &mut Logic<'p> {
        &mut self.facts.flow.logic
    }

    fn location(&self, at: Extent) -> Location<'p> {
        self.files.map_or(Location::At(Span::default()), |(_, file)| Location::In(file, at))
    }

    fn span(&mut self, at: Extent) -> Span {
        self.facts.span(self.location(at))
    }

    /// An expression as it was written, if that is short enough to quote.
    fn quoted(&self, at: Extent) -> String {
        let short =
            self.location(at).text().filter(|text| text.len() <= 60 && !text.contains('\n'));
        short.map_or("this value".to_owned(), |text| format!("`{text}`"))
    }

    /// A value about which nothing more will be said.
    pub fn unknown(&mut self) -> Value<'p> {
        self.anything(Type::Unknown)
    }

    fn anything(&mut self, ty: Type) -> Value<'p> {
        self.logic().unique(ty, []).into()
    }

    /// Evaluates something that only runs when `cond` holds.
    pub fn assuming<T>(&mut self, cond: Cond, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let (guard, branch) = (self.frame.guard, self.branch);
        (self.frame.guard, self.branch) =
            (self.logic().and(guard, cond), self.logic().and(branch, cond));
        let result = evaluate(self);
        (self.frame.guard, self.branch) = (guard, branch);
        result
    }

    fn can_happen(&mut self, cond: Cond) -> bool {
        let guard = self.frame.guard;
        self.logic().and(guard, cond) != Cond::FALSE
    }

    /// Notes that evaluation fails here when `fails` holds.
    pub fn hazard(&mut self, fails: Cond, kind: impl FnOnce(&mut Self) -> HazardKind<'p>) {
        if self.can_happen(fails) {
            let kind = kind(self);
            let guard = self.frame.guard;
            let fails =
                if self.logic().without(guard, fails) == Cond::FALSE && !kind.is_about_route() {
                    Cond::TRUE
                } else {
                    fails
                };
            let printed = self.printing.map(|at| self.location(at));
            let Mode { in_guard, bare, .. } = self.mode;
            let evaluation = self.state.evaluations;
            self.facts.hazards.push(Hazard {
                frame: self.frame,
                fails,
                kind,
                printed,
                in_guard,
                bare,
                may_pass: false,
                evaluation,
            });
        }
    }

    /// Evaluates something that runs for each item of a list, and so perhaps never.
    pub fn for_each_item<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.facts.hazards.len();
        let result = evaluate(self);
        for hazard in &mut self.facts.hazards[first..] {
            hazard.may_pass = true;
            if let HazardKind::Operation { null, .. } = &mut hazard.kind {
                *null = None;
            }
        }
        result
    }

    /// Evaluates checks that hold only if `subject` has its usual type.
    fn given_type_of<T>(&mut self, subject: TermId, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        match self.facts.replaceable_stream(subject) {
            Some(_) => self.for_each_item(evaluate),
            None => evaluate(self),
        }
    }

    /// Notes that evaluation fails with `found` when `fails` holds.
    pub fn fail(&mut self, fails: Cond, found: impl FnOnce(&mut Self) -> Diagnostic) {
        self.hazard(fails, |eval| HazardKind::Operation {
            found: Box::new(found(eval)),
            null: None,
        });
    }

    /// Notes an undefined value at `at`. Unless it is printed, it may be handed on and never used.
    fn undefined(&mut self, when: Cond, at: Extent, found: impl FnOnce(&mut Self) -> Diagnostic) {
        if !self.mode.in_guard && self.printing.is_some_and(|it| it.start == at.start) {
            self.fail(when, found);
        } else {
            self.for_each_item(|eval| eval.fail(when, found));
        }
    }

    /// Notes that `user` needs data, where `value` is a namespace or a macro.
    fn require_data(&mut self, value: &Value<'p>, at: Extent, user: &str) {
        for (when, case) in &value.0 {
            let (noun, help) = match case {
                Case::Namespace(_) => ("a namespace", "name one of its fields"),
                // A test may have asked whether it is callable.
                Case::Macro(_) if self.branch == Cond::TRUE => ("a macro", "call it, with `()`"),
                _ => continue,
            };
            self.fail(*when, |eval| {
                let message = format!("`{user}` cannot take {}: it is {noun}", eval.quoted(at));
                Diagnostic::new(rules::TYPE_MISMATCH, eval.span(at), message).help(help)
            });
        }
    }

    /// Notes an operation that `operand` does not support.
    fn misuse(&mut self, operand: &Operand, at: Extent, problem: impl FnOnce(&str) -> String) {
        self.hazard(operand.when, |eval| {
            let (subject, span) = (eval.quoted(at), eval.span(at));
            let found = Diagnostic::new(rules::TYPE_MISMATCH, span, problem(&subject));
            let found = found.label(format!("this is {}", article(&operand.ty)));
            let found = signatures::with_conversion(found, &operand.ty, eval.location(at).text());
            eval.operation_hazard(found, operand, at)
        });
    }

    /// The hazard is about null, if `operand` is null.
    fn operation_hazard(
        &mut self,
        mut found: Diagnostic,
        operand: &Operand,
        at: Extent,
    ) -> HazardKind<'p> {
        if let Some(declared) = self.facts.declaration(operand.term) {
            found = found.related(declared, "declared here");
        }
        let found = self.facts.unless_replaced(found, operand.term);
        let nullable = operand.ty == Type::Null && operand.term != TermId::NULL;
        HazardKind::Operation { found: Box::new(found), null: nullable.then(|| self.location(at)) }
    }

    /// Reports something that needs no route to be seen, unless this place is never evaluated.
    pub fn warn(&mut self, found: Diagnostic) {
        if self.frame.guard != Cond::FALSE {
            self.state.diagnostics.push(found);
        }
    }

    /// The value without its undefined cases, each of which fails here.
    pub fn strict(&mut self, mut value: Value<'p>) -> Value<'p> {
        if value.only_term().is_some() {
            return value;
        }
        let cases = value.0.len();
        let mut absents: Vec<(Cond, Rc<Absent>)> = Vec::new();
        value.0.retain(|(when, case)| {
            let Case::Missing(absent) = case else { return true };
            match absents.iter_mut().find(|(_, known)| {
                known.reason == absent.reason
                    && known.name == absent.name
                    && known.reached == absent.reached
            }) {
                Some((also, _)) => *also = self.logic().or(*also, *when),
                None => absents.push((*when, absent.clone())),
            }
            false
        });
        for (when, absent) in absents {
            self.assuming(absent.reached, |eval| {
                eval.hazard(when, |_| HazardKind::Absent(absent.clone()))
            });
        }
        // Evaluation goes on only if it did not fail, so the one case left always holds.
        if let ([(when, _)], true) = (&mut value.0[..], cases > 1) {
            *when = Cond::TRUE;
        }
        if value.0.is_empty() { self.unknown() } else { value }
    }

    fn strict_value(&mut self, expr: &Expr<'p>) -> Value<'p> {
        let value = self.value(expr);
        if self.facts.is_called {
            self.note_read(&value, expr);
        }
        self.strict(value)
    }

    /// Evaluates an operand that may be undefined. One that always is may still be a typo.
    fn guarded(&mut self, expr: &Expr<'p>) -> Value<'p> {
        let outer = std::mem::replace(&mut self.mode.in_guard, true);
        let value = self.value(expr);
        self.mode.in_guard = outer;
        self.note_guarded(&value);
        value
    }

    pub fn note_guarded(&mut self, value: &Value<'p>) {
        let absents = value.0.iter().filter_map(|(_, case)| {
            if let Case::Missing(absent) = case { Some(absent) } else { None }
        });
        let never_there = value.terms().next().is_none();
        for absent in absents.collect::<Vec<&Rc<Absent>>>() {
            let mut explain = Explain { facts: self.facts };
            if let Some(found) =
                explain.never_defined(absent, never_there, self.frame, self.mode.bare)
            {
                self.warn(found);
            }
        }
    }

    /// Reports the tests that can be judged only once the whole template has been read.
    fn report_mismatches(&mut self) {
        self.state.diagnostics.extend(self.idle_in_macros.drain(..).flat_map(|(_, found)| found));
        let mismatches = std::mem::take(&mut self.mismatches);
        self.state.diagnostics.extend(unmatchable(mismatches));
    }
}

/// People compare a value with both `true` and `'true'` on purpose; if one can match, none is reported.
fn unmatchable(mismatches: Vec<(TermId, Option<Diagnostic>)>) -> impl Iterator<Item = Diagnostic> {
    let matchable: FxHashSet<TermId> =
        mismatches.iter().filter(|(_, found)| found.is_none()).map(|(term, _)| *term).collect();
    mismatches.into_iter().filter(move |(term, _)| !matchable.contains(term)).filter_map(|it| it.1)
}
