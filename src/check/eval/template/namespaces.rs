//! `namespace()`, whose fields outlive the round of a loop.

use std::cell::RefCell;
use std::rc::Rc;

use super::TemplateEval;
use super::loops::is_progress;
use super::signatures::Given;
use crate::check::eval::value::{Case, Namespace, Value};
use crate::check::explain::article;
use crate::check::facts::{AbsenceReason, Location};
use crate::check::logic::{Cond, Term, TermId};
use crate::diagnostic::{Diagnostic, Level, rules, wording};
use crate::ir::{Object, Type, ValueKind};
use crate::template::tree::{BinaryOp, Expr, Name};

impl<'p> TemplateEval<'_, 'p> {
    /// All of `given` are keyword arguments.
    pub(super) fn namespace(&mut self, given: Vec<Given<'_, 'p>>) -> Value<'p> {
        let fields: Vec<_> =
            given.into_iter().filter_map(|it| Some((it.keyword()?, it.value))).collect();
        let ty = Object::closed(fields.iter().map(|(name, _)| (*name, Type::Unknown)));
        let term = self.logic().unique(ty.into(), []);
        let (fields, set_when) = (RefCell::new(fields), RefCell::default());
        Case::Namespace(Rc::new(Namespace { term, fields, set_when, is_read: false.into() })).into()
    }

    pub(super) fn namespace_field(
        &mut self,
        namespace: &Namespace<'p>,
        name: &str,
        location: Location<'p>,
    ) -> Value<'p> {
        namespace.is_read.set(true);
        let fields = namespace.fields.borrow();
        let mut values = fields.iter().filter(|(field, _)| *field == name).peekable();
        if values.peek().is_none() && !self.may_be_set_later(name, location) {
            let reason = AbsenceReason::NoField(namespace.term);
            return Case::missing(name.to_owned(), location, reason, self.frame.guard).into();
        }
        if let Some((_, value)) = values.peek().filter(|_| self.is_set_only_with(name, &[])) {
            return value.clone();
        }
        // A loop is evaluated once, so a field's type is known only if no round can change it.
        let first = values.peek().map(|(_, value)| value.ty(self.logic(), Cond::TRUE));
        let ty = first
            .filter(|ty| self.keeps_kind(name, ty))
            .and_then(|ty| ty.kind())
            .map_or(Type::Unknown, Type::of_kind);
        let made_from: Vec<_> =
            values.flat_map(|(_, value)| value.terms()).map(|(_, term)| term).collect();
        self.state.spend(made_from.len());
        let field = self.logic().unique(ty, made_from);
        self.logic()[field].optional = true;
        let is_settled = !self.mode.in_loop
            && !self.sets_any_namespace
            && self.expansions.1 == 0
            && self.files.is_some_and(|(root, _)| root.includes.is_empty());
        let Some(is_set) = namespace.set_when.borrow().get(name).copied().filter(|_| is_settled)
        else {
            return field.into();
        };
        let own = fields.iter().filter(|(field, _)| *field == name);
        let start = self.logic()[namespace.term].ty.as_object();
        let is_new = start.is_some_and(|start| !start.members.contains_key(name));
        let values: Vec<_> = own.map(|(_, value)| value).collect();
        if let Some(shape) = self.record_in(&values) {
            let starts_null = !is_new && values[0].only_term() == Some(TermId::NULL);
            self.records.insert(field, (shape, if starts_null { is_set } else { Cond::TRUE }));
        }
        // Any test around the read may be there to tell whether the field is set.
        if !is_new || self.branch != Cond::TRUE || self.mode.in_guard {
            return field.into();
        }
        let (reason, guard) = (AbsenceReason::NoField(namespace.term), self.frame.guard);
        Value::present(self.logic(), is_set, field, || {
            Case::missing(name.to_owned(), location, reason, guard)
        })
    }

    /// The fields of these values, if each is null or a closed mapping.
    /// Their types are left out, since a test may have chosen the record by them.
    fn record_in(&mut self, values: &[&Value<'p>]) -> Option<Type> {
        let mut types = Vec::new();
        for value in values {
            value.0.iter().all(|(_, case)| matches!(case, Case::Data(_))).then_some(())?;
            types.extend(value.operands(self.logic()).into_iter().map(|operand| operand.ty));
        }
        let mut names = Vec::new();
        for ty in types.iter().filter(|ty| **ty != Type::Null) {
            names.extend(ty.as_object().filter(|object| object.rest.is_none())?.names());
        }
        (!names.is_empty() && !self.mutates())
            .then(|| Object::closed(names.into_iter().map(|name| (name, Type::Unknown))).into())
    }

    /// What is known of a namespace's field once `name` is read from it in turn.
    pub(super) fn as_record(&mut self, value: Value<'p>, name: &str) -> Value<'p> {
        let Some((field, (shape, is_set))) =
            value.only_term().and_then(|term| Some((term, self.records.get(&term)?.clone())))
        else {
            return value;
        };
        let has_name = shape.as_object().is_some_and(|it| it.members.contains_key(name));
        let is_set = if self.branch == Cond::TRUE && has_name { is_set } else { Cond::TRUE };
        let [record, null] = [shape, Type::Null].map(|ty| self.logic().unique(ty, [field]));
        Value::either(self.logic(), is_set, record.into(), null.into())
    }

    /// When a tag here sets a field. One that waits for a round of a loop, or for the state of the
    /// namespace itself, is taken to get its turn.
    fn when_set(&mut self, namespace: &Namespace<'p>) -> Cond {
        let (branch, logic) = (self.branch, self.logic());
        let counts_rounds = logic.terms_in(branch).into_iter().any(|term| match logic[term].term {
            Term::Key(owner, _) => is_progress(&logic[owner].ty),
            Term::Applied(name, _) => name == "range",
            _ => false,
        });
        if counts_rounds || namespace.is_read.get() { Cond::TRUE } else { branch }
    }

    /// Whether every tag that sets the field only adds to it, as in `ns.n = ns.n + 1`.
    fn keeps_kind(&self, name: &str, ty: &Type) -> bool {
        let keeping: &[BinaryOp] = match ty.kind() {
            Some(ValueKind::String) => &[BinaryOp::Add, BinaryOp::Concat],
            Some(ValueKind::Number) => &[BinaryOp::Add, BinaryOp::Subtract],
            Some(ValueKind::Array) => &[BinaryOp::Add],
            _ => return false,
        };
        self.is_set_only_with(name, keeping)
    }

    /// Whether each tag that sets the field gives it its old value, changed by none but these operators.
    fn is_set_only_with(&self, name: &str, allowed: &[BinaryOp]) -> bool {
        let are_allowed = |applied: &[BinaryOp]| applied.iter().all(|it| allowed.contains(it));
        self.files.is_some_and(|(root, _)| root.includes.is_empty())
            && (self.survey().fields.get(name))
                .is_none_or(|tags| tags.operators.as_deref().is_some_and(are_allowed))
    }

    /// Whether an earlier round of a loop may have set the field, in a tag that comes after this read.
    fn may_be_set_later(&self, name: &str, read: Location<'p>) -> bool {
        let Location::In(_, at) = read else { return true };
        let is_set_after = || self.survey().fields.get(name).is_some_and(|it| it.last >= at.end);
        let has_includes = self.files.is_some_and(|(root, _)| !root.includes.is_empty());
        has_includes || self.expansions.1 > 0 || (self.mode.in_loop && is_set_after())
    }

    /// `{% set owner.field = value %}`
    pub(super) fn set_field(&mut self, owner: &Expr<'p>, field: Name<'p>, value: Value<'p>) {
        let target = self.strict_value(owner);
        for operand in target.operands(self.logic()) {
            let operand = self.with_written_kind(&operand);
            if operand.ty.is_unknown() {
                self.sets_any_namespace |= self.frame.guard != Cond::FALSE;
                continue;
            }
            self.misuse(&operand, owner.at, |subject| {
                format!(
                    "only the fields of a `namespace()` can be set, and {subject} is {}",
                    article(&operand.ty)
                )
            });
        }
        if target.terms().next().is_some() {
            let stored = value.as_term(self.logic());
            self.changed(owner, &[stored]);
        }
        for (_, case) in &target.0 {
            let Case::Namespace(namespace) = case else { continue };
            let mut known: Vec<&str> =
                namespace.fields.borrow().iter().map(|(name, _)| *name).collect();
            self.state.spend(known.len() / super::LOCALS_PER_EXPRESSION);
            known.sort_unstable();
            known.dedup();
            let meant = wording::closest(field.text, known.iter().copied())
                .filter(|_| !known.contains(&field.text));
            if meant.is_some_and(|meant| wording::is_sure_typo(field.text, meant, &known)) {
                let message = format!("this makes a new field `{}`", field.text);
                let found = Diagnostic::new(rules::UNKNOWN_FIELD, self.span(field.at), message);
                let mut found = Diagnostic {
                    level: Level::Warning,
                    ..found.suggest(field.text, known, "it has")
                };
                found.fix.iter_mut().for_each(|fix| fix.certain = false);
                self.warn(found);
            }
            namespace.fields.borrow_mut().push((field.text, value.clone()));
            let here = self.when_set(namespace);
            let mut set_when = namespace.set_when.borrow_mut();
            let is_set = set_when.entry(field.text).or_insert(Cond::FALSE);
            *is_set = self.logic().or(*is_set, here);
        }
    }
}
