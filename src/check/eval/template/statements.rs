//! Tags: branches, assignments, macros and other files.

use std::rc::Rc;

use super::Mode;
use super::macros::{CALLER, exported};
use super::{Piece, Printed, TemplateEval};
use crate::check::eval::value::{Case, Locals, Value};
use crate::check::facts::{AbsenceReason, end_of};
use crate::check::logic::{Cond, Term, TermId};
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::{Template, Type};
use crate::limits;
use crate::template;
use crate::template::tree::{Expr, ExprKind, Literal, Node};

/// The local that holds the text of a `{% filter %}` or `{% set %}` block. No template can spell it.
pub const CAPTURED: &str = "<captured>";

impl<'p> TemplateEval<'_, 'p> {
    /// A whole file. If it extends another, that one is what prints, with this one's blocks in it.
    pub(super) fn file_body(&mut self, nodes: &[Node<'p>]) {
        let Some(parent) = nodes
            .iter()
            .find_map(|node| if let Node::Extends(file) = node { Some(file) } else { None })
        else {
            return self.nodes(nodes);
        };
        for node in nodes {
            match (node, self.files) {
                (Node::Block { name, body }, Some((_, file))) => {
                    self.blocks.push((name, body[..].into(), file))
                }
                (Node::Text(..) | Node::Print(_), _) => {}
                _ => self.node(node),
            }
        }
        self.other_file(parent, false);
    }

    pub(super) fn nodes(&mut self, nodes: &[Node<'p>]) {
        nodes.iter().for_each(|node| self.node(node));
    }

    fn node(&mut self, node: &Node<'p>) {
        if !self.spend() {
            return;
        }
        match node {
            Node::Text(text, at) => {
                self.check_single_braces(*at);
                self.print(Printed::Text(text));
            }
            Node::Print(expr) => {
                self.printing = (!matches!(expr.kind, ExprKind::If { .. })).then_some(expr.at);
                let value = self.strict_value(expr);
                self.printing = None;
                self.check_printed(&value, expr);
                self.printed_value(value, expr);
            }
            Node::If { condition, then, otherwise } => self.branches(condition, then, otherwise),
            Node::For(each) => self.each(each),
            Node::Set { target, value: written } => {
                let value = self.bindable(written);
                if let (ExprKind::Name(name), true) =
                    (&target.kind, self.mode.in_loop && self.expansions.1 == 0)
                {
                    self.note_loop_set(name, target.at, written);
                }
                let value = self.changeable(value);
                self.assign(target, value);
            }
            Node::Capture { target, filters, body } => {
                let text = self.captured(|eval| drop(eval.scoped(|eval| eval.nodes(body))));
                self.locals.push((CAPTURED, text.clone()));
                let text = filters.as_ref().map_or(text, |filters| self.value(filters));
                match (target, filters) {
                    (Some(target), _) => self.assign(target, text),
                    (None, Some(filters)) => {
                        self.print(Printed::Value(text, self.location(filters.at)))
                    }
                    (None, None) => {}
                }
            }
            Node::With { bindings, body } => drop(self.scoped(|eval| {
                let values: Vec<_> =
                    bindings.iter().map(|(_, value)| eval.bindable(value)).collect();
                bindings
                    .iter()
                    .zip(values)
                    .for_each(|((target, _), value)| eval.assign(target, value));
                eval.nodes(body);
            })),
            Node::Macro(definition) => {
                let callable = self.define(definition);
                self.locals.push((definition.name, callable));
            }
            Node::CallBlock { call, caller } => {
                self.check_takes_caller(call);
                let callable = self.define(caller);
                self.scoped(|eval| {
                    eval.locals.push((CALLER, callable));
                    let text = eval.strict_value(call);
                    eval.print(Printed::Value(text, eval.location(call.at)));
                });
            }
            Node::Block { name, body } => self.block(name, body),
            Node::AutoEscape { body, .. } => self.nodes(body),
            Node::Extends(_) => {}
            Node::Include { file, with_context, .. } => {
                drop(self.other_file(file, self.mode.without_context || !with_context))
            }
            Node::Import { file, alias, with_context } => {
                let module = self.imported(file, *with_context);
                let module = module
                    .map_or_else(|| self.unknown(), |names| Case::Module(names.into()).into());
                self.locals.push((alias.text, module));
            }
            Node::FromImport { file, names, with_context } => {
                let module = self.imported(file, *with_context);
                for (name, alias) in names {
                    let missing = Case::missing(
                        name.text,
                        self.location(name.at),
                        AbsenceReason::UnknownName,
                        self.frame.guard,
                    );
                    let value = match &module {
                        Some(module) => find(module, name.text).cloned().unwrap_or(missing.into()),
                        None => self.unknown(),
                    };
                    self.locals.push((alias.unwrap_or(*name).text, value));
                }
            }
        }
    }

    fn print(&mut self, printed: Printed<'p>) {
        if let Some(pieces) = self.pieces.as_mut().filter(|_| self.branch != Cond::FALSE) {
            pieces.push(Piece { when: self.branch, in_loop: self.mode.in_loop, printed });
        }
    }

    fn printed_value(&mut self, value: Value<'p>, expr: &Expr<'p>) {
        if let [(_, Case::Macro(_))] = value.0[..] {
            let (span, written) = (self.span(expr.at), self.quoted(expr.at));
            let found = Diagnostic::new(
                rules::METHOD_NOT_CALLED,
                span,
                format!("{written} is a macro, and is not called"),
            );
            self.warn(found.help("add `()`").fix(Fix::suggested(end_of(span), "()")));
        }
        // A loop that prints each member of a group whole cannot name a field.
        let is_any_member = self.mode.in_loop && value.0.len() > 1;
        for (_, term) in value.terms() {
            if self.logic()[term].ty.is_lazy() {
                let span = self.span(expr.at);
                let found = Diagnostic::new(
                    rules::LAZY_SEQUENCE,
                    span,
                    "this prints `<generator object …>`, not its items",
                );
                self.warn(
                    found
                        .help("add `| list` or `| join(', ')`")
                        .fix(Fix::suggested(end_of(span), " | list")),
                );
            } else if self.pieces.is_none() && !is_any_member && self.facts.is_raw_output(term) {
                let (span, written) = (self.span(expr.at), self.quoted(expr.at));
                let found = Diagnostic::new(
                    rules::RAW_OUTPUT_PRINTED,
                    span,
                    format!("{written} prints as `{{'result': '…'}}`"),
                )
                .help("a step without an `output` schema keeps its reply under `result`");
                let is_path = matches!(expr.kind, ExprKind::Attribute(..));
                self.warn(if is_path {
                    found.fix(Fix::suggested(end_of(span), ".result"))
                } else {
                    found
                });
            }
        }
        self.print(Printed::Value(value, self.location(expr.at)));
    }

    /// The text that `evaluate` prints, as a value.
    pub(super) fn captured(&mut self, evaluate: impl FnOnce(&mut Self)) -> Value<'p> {
        let outer = self.pieces.as_mut().map(std::mem::take);
        evaluate(self);
        let mut parts = Vec::new();
        for piece in std::mem::replace(&mut self.pieces, outer).unwrap_or_default() {
            if let Printed::Value(value, _) = piece.printed {
                parts.extend(value.terms().map(|(_, term)| term));
            }
        }
        self.logic().unique(Type::String, parts).into()
    }

    /// Gives back the names that `evaluate` set, which are then gone.
    pub(super) fn scoped(&mut self, evaluate: impl FnOnce(&mut Self)) -> Locals<'p> {
        self.opened_scopes += 1;
        self.scopes.push((self.opened_scopes, self.locals.len()));
        let names = self.names_set_by(evaluate);
        self.scopes.pop();
        names
    }

    /// The same for a branch of an `if`, which is no scope.
    fn names_set_by(&mut self, evaluate: impl FnOnce(&mut Self)) -> Locals<'p> {
        let outer = self.locals.len();
        evaluate(self);
        self.locals.split_off(outer)
    }

    fn branches(&mut self, condition: &Expr<'p>, then: &[Node<'p>], otherwise: &[Node<'p>]) {
        let reported = self.state.diagnostics.len();
        let holds = self.condition(condition);
        if self.state.diagnostics.len() == reported {
            self.check_branch(condition, holds);
        }
        let fails = self.logic().not(holds);
        let yes = self.assuming(holds, |eval| eval.names_set_by(|eval| eval.nodes(then)));
        let no = self.assuming(fails, |eval| eval.names_set_by(|eval| eval.nodes(otherwise)));
        let mut names: Vec<&str> = yes.iter().chain(&no).map(|(name, _)| *name).collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            let after = |branch| {
                find(branch, name)
                    .or(find(&self.locals, name))
                    .cloned()
                    .unwrap_or(Case::Unset.into())
            };
            let (yes, no) = (after(&yes), after(&no));
            let merged = Value::either(self.logic(), holds, yes, no);
            self.locals.push((name, merged));
        }
    }

    pub(super) fn assign(&mut self, target: &Expr<'p>, value: Value<'p>) {
        match &target.kind {
            ExprKind::Name(name) => {
                self.note_use(self.location(target.at), &value, None);
                self.consumed.retain(|(consumed, ..)| consumed != name);
                self.locals.push((name, value));
            }
            ExprKind::Tuple(targets) | ExprKind::List(targets) => {
                let value = self.uncalled(value);
                let parts = self.unpack(value, targets.len(), target.at);
                targets
                    .iter()
                    .zip(parts)
                    .for_each(|(target, part)| self.assign(target, part.into()));
            }
            ExprKind::Attribute(owner, field) => {
                let value = self.uncalled(value);
                self.set_field(owner, *field, value)
            }
            _ => {}
        }
    }

    /// A list that is written out may be changed before it is read: in an earlier round, or by another name.
    fn changeable(&mut self, value: Value<'p>) -> Value<'p> {
        let logic = &self.facts.flow.logic;
        let list = value.only_term().filter(|&it| matches!(logic[it].term, Term::Applied("[]", _)));
        match list.filter(|_| self.mutates()) {
            Some(list) => self.logic().unique(Type::list(Type::Unknown), [list]).into(),
            None => value,
        }
    }

    /// Forgets what was known of a local that is changed in place, and notes what went into it.
    pub(super) fn changed(&mut self, target: &Expr<'p>, added: &[TermId]) {
        match &target.kind {
            ExprKind::Attribute(owner, _) | ExprKind::Index(owner, _) => self.changed(owner, added),
            ExprKind::Name(name) => {
                if let Some((_, value)) = self.locals.iter_mut().rfind(|(local, _)| local == name) {
                    if let [(_, Case::Namespace(namespace))] = &value.0[..] {
                        let stored = self.facts.flow.logic.unique(Type::Unknown, added);
                        let mut fields = namespace.fields.borrow_mut();
                        return fields.iter_mut().for_each(|(_, field)| {
                            let made_from = [field.as_term(&mut self.facts.flow.logic), stored];
                            *field = self.facts.flow.logic.unique(Type::Unknown, made_from).into();
                        });
                    }
                    let made_from: Vec<_> =
                        value.terms().map(|(_, term)| term).chain(added.iter().copied()).collect();
                    *value = self.facts.flow.logic.unique(Type::Unknown, made_from).into();
                }
            }
            _ => {}
        }
    }

    fn block(&mut self, name: &str, body: &[Node<'p>]) {
        let replacement = self.blocks.iter().find(|(replaced, ..)| *replaced == name).cloned();
        match replacement {
            Some((_, body, file)) => {
                drop(self.inside(file, self.mode.without_context, |eval| eval.nodes(&body)))
            }
            None => drop(self.scoped(|eval| eval.nodes(body))),
        }
    }

    fn imported(&mut self, file: &Expr<'p>, with_context: bool) -> Option<Locals<'p>> {
        let mut names = None;
        self.captured(|eval| {
            names = eval.other_file(file, eval.mode.without_context || !with_context)
        });
        Some(exported(&Rc::new(names?)))
    }

    /// Follows an include, and gives the names that it sets. Lowering has reported one that is missing.
    fn other_file(&mut self, name: &Expr<'p>, without_context: bool) -> Option<Locals<'p>> {
        let ExprKind::Literal(Literal::Text(name)) = &name.kind else {
            self.strict_value(name);
            self.facts.has_unread_template = true;
            return None;
        };
        let file = self.files?.0.include(name)?;
        let nodes = self.parsed(file, template::parse)?;
        self.inside(file, without_context, |eval| eval.file_body(&nodes))
    }

    pub(super) fn inside(
        &mut self,
        file: &'p Template,
        without_context: bool,
        evaluate: impl FnOnce(&mut Self),
    ) -> Option<Locals<'p>> {
        let (left, open) = self.expansions;
        self.expansions =
            (left.checked_sub(1).filter(|_| open < limits::CHECKED_EXPANSION_DEPTH)?, open + 1);
        let outer = (self.files, self.mode, self.printing.take());
        self.files = self.files.map(|(root, _)| (root, file));
        self.mode = Mode { without_context, in_guard: false, ..self.mode };
        let names = self.scoped(evaluate);
        (self.files, self.mode, self.printing) = outer;
        self.expansions.1 = open;
        Some(names)
    }
}

pub fn find<'v, 'p>(locals: &'v [(&'p str, Value<'p>)], name: &str) -> Option<&'v Value<'p>> {
    locals.iter().rfind(|(local, _)| *local == name).map(|(_, value)| value)
}
