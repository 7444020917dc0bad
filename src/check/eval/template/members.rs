//! Reading inside a value: fields, indexes and items.

use std::borrow::Cow;

use super::TemplateEval;
use super::signatures::kinds_of;
use super::statements::find;
use crate::check::eval::value::{Case, Operand, Value};
use crate::check::explain::article;
use crate::check::facts::{AbsenceReason, Candidate, CandidateKind, Location, end_of};
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, Fix, Remedy, rules, wording};
use crate::ir::scope::Visible;
use crate::ir::{Object, PathRoot, Type, ValueKind};
use crate::template::builtins::{self, Builtin, kinds};
use crate::template::tree::{Expr, ExprKind, Name};

impl<'p> TemplateEval<'_, 'p> {
    /// `base.name`, not called.
    pub(super) fn attribute(&mut self, base: &Value<'p>, name: Name<'p>) -> Value<'p> {
        let location = self.location(name.at);
        for Operand { ty, term, when } in base.operands(self.logic()) {
            if builtins::find(methods_of(&ty), name.text).is_none() || !self.can_happen(when) {
                continue;
            }
            let object = ty.as_object();
            let is_field = object.is_some_and(|object| object.members.contains_key(name.text));
            let may_be_field =
                is_field || object.is_some_and(|object| object.rest == Some(Type::Unknown));
            let is_schema = object.is_some_and(|object| object.rest.is_none())
                && self.facts.is_model_output(term);
            let help = if self.mode.bare && may_be_field {
                format!("without braces the method wins over the field; write `['{}']`", name.text)
            } else if may_be_field
                || (is_schema && !self.mode.in_guard)
                || self.is_at_cursor(location)
            {
                continue;
            } else {
                format!("there is no field `{0}`; to call the method, write `{0}()`", name.text)
            };
            let span = self.span(name.at);
            let found = Diagnostic::new(
                rules::METHOD_NOT_CALLED,
                span,
                format!("`{}` is a method here, and is not called", name.text),
            );
            self.warn(if may_be_field {
                let dotted = crate::source::Span { start: span.start - 1, ..span };
                found.help(help).remedy(Remedy::replace(dotted, format!("['{}']", name.text)))
            } else {
                found.help(help).fix(Fix::suggested(end_of(span), "()"))
            });
            return self.unknown();
        }
        self.member(base, name.text.into(), location)
    }

    /// The key `name` of each case of `base`.
    pub fn member(
        &mut self,
        base: &Value<'p>,
        name: Cow<'p, str>,
        location: Location<'p>,
    ) -> Value<'p> {
        let (mut value, mut declared) = (Value::default(), None);
        for operand in base.operands(self.logic()) {
            if self.is_at_cursor(location) {
                self.offer_members(&operand);
            }
            declared = declared.or_else(|| operand.ty.as_object()?.members.get(&*name)?.declared);
            // As a fallback, as in `(step | default({'output': 0})).output`, it is a value and no setting.
            let written = self.written_entry(operand.term, &name).filter(|_| base.0.len() > 1);
            let found =
                written.map_or_else(|| self.key_of(&operand, name.clone(), location), Value::from);
            value.add_all(self.logic(), operand.when, found);
        }
        for (when, case) in &base.0 {
            if let Case::Namespace(namespace) = case {
                let field = self.namespace_field(namespace, &name, location);
                value.add_all(self.logic(), *when, field);
            }
            if let Case::Module(names) = case {
                let missing = Case::missing(
                    name.clone(),
                    location,
                    AbsenceReason::UnknownName,
                    self.frame.guard,
                );
                value.add_all(
                    self.logic(),
                    *when,
                    find(names, &name).cloned().unwrap_or(missing.into()),
                );
            }
        }
        self.note_use(location, &value, declared);
        if value.0.is_empty() { self.unknown() } else { value }
    }

    pub(super) fn key_of(
        &mut self,
        owner: &Operand,
        name: Cow<'p, str>,
        location: Location<'p>,
    ) -> Value<'p> {
        let guard = self.frame.guard;
        let missing = |reason| Case::missing(name.clone(), location, reason, guard);
        if self.logic()[owner.term].term == Term::Context {
            match &*name {
                "iteration" => return self.logic().counter(Term::Iteration).into(),
                "history" => {
                    return self.logic().term(Term::History, || Type::list(Type::String)).into();
                }
                _ => {}
            }
        }
        if let Type::Tuple(group) = &owner.ty
            && let Some(at) =
                ["grouper", "list"].iter().position(|field| group.is_group && *field == name)
        {
            return self.tuple_item(owner, at).into();
        }
        let Some(object) = owner.ty.as_object() else {
            return match owner.ty.kind() {
                _ if owner.ty.is_unknown() => self.logic().key(owner.term, name).into(),
                Some(ValueKind::Object) => self.logic().key(owner.term, name).into(),
                // Python's numbers have a few attributes of their own.
                Some(ValueKind::Number)
                    if ["real", "imag", "numerator", "denominator"].contains(&&*name) =>
                {
                    self.unknown()
                }
                _ => missing(AbsenceReason::NoField(owner.term)).into(),
            };
        };
        if let Some(mut made_from) = self.updates_of(object) {
            made_from.push(self.logic().key(owner.term, name));
            let entry = self.logic().unique(Type::Unknown, made_from);
            self.logic()[entry].optional = true;
            return entry.into();
        }
        let member = object.members.get(&*name);
        if member.is_none()
            && (self.is_unread_error(owner.term, &name) || self.is_added_later(&name, location))
        {
            return self.unknown();
        }
        if member.is_none() && object.rest.is_none() {
            return missing(AbsenceReason::NoField(owner.term)).into();
        }
        let term = self.logic().key(owner.term, name.clone());
        if let Location::In(..) = location {
            let reads = &mut self.facts.types.gate_reads;
            reads.get_mut(&owner.term).into_iter().for_each(|reads| *reads -= 1);
            reads.get_mut(&term).into_iter().for_each(|reads| *reads += 1);
        }
        if name == "skipped" && self.facts.is_from_questions(owner.term) {
            self.facts.relate_skip(owner.term, term);
        }
        let is_input = owner.term == self.facts.inputs_term();
        if is_input {
            self.facts.inputs_read.insert(name.clone());
        }
        let is_undeclared = is_input && member.is_none() && self.facts.declares_inputs();
        if !is_undeclared && self.is_hidden(term) {
            return missing(AbsenceReason::NotListed(term)).into();
        }
        if let Some(value) = member.and_then(|_| self.by_outcome(term, name.clone(), location)) {
            return value;
        }
        let reason = match member {
            _ if is_undeclared => AbsenceReason::UndeclaredInput,
            _ if is_input => AbsenceReason::InputNotGiven,
            Some(_) => AbsenceReason::Optional(term),
            None => {
                self.undeclared_field(owner.term, object, &name, location);
                if name == "text" && self.facts.is_content_block(owner.term) {
                    self.logic()[term].ty = Type::String;
                }
                let Some(errors) = self.errors_beside(owner.term) else { return term.into() };
                let logic = self.logic();
                let error = logic.key(errors, name.clone());
                let [kept, failed] = [term, error].map(|term| logic.test(term, Test::Defined));
                return self.item_output(
                    term,
                    [owner.term, errors],
                    [kept, failed],
                    (name, location),
                );
            }
        };
        let there = self.logic().test(term, Test::Defined);
        Value::present(self.logic(), there, term, || missing(reason))
    }

    /// What has been put into mappings with these fields, any of which may be this one.
    pub(super) fn updates_of(&mut self, object: &Object) -> Option<Vec<TermId>> {
        if self.updated.is_empty() || object.members.is_empty() {
            return None;
        }
        self.state.spend(self.updated.len());
        let is_alike = |ty: &Type| ty.as_object().is_some_and(|it| it.names().eq(object.names()));
        let added: Vec<_> =
            self.updated.iter().filter(|(ty, _)| is_alike(ty)).map(|(_, added)| *added).collect();
        (!added.is_empty()).then_some(added)
    }

    /// How many items a tuple has, or a list that is written out and never changed.
    pub(super) fn fixed_length(&self, sequence: &Operand) -> Option<usize> {
        match (&sequence.ty, &self.facts.flow.logic[sequence.term].term) {
            (Type::Tuple(tuple), _) => Some(tuple.items.len()),
            (_, Term::Applied("[]", items)) if !self.mutates() => Some(items.len()),
            _ => None,
        }
    }

    /// Notes a position or a key that `owner` cannot have.
    fn check_subscript(&mut self, owner: &Operand, base: &Expr<'p>, key: TermId, index: &Expr<'p>) {
        let logic = &self.facts.flow.logic;
        let position = logic.constant(key).and_then(|it| it.as_i64());
        // A test may have been about its length.
        let is_untested = self.branch == Cond::TRUE
            || matches!(base.kind, ExprKind::List(_) | ExprKind::Call(..));
        let problem =
            match (position.and_then(|at| Some((at, self.fixed_length(owner)?))), &logic[key].ty) {
                (Some((at, length)), _)
                    if is_untested && !(-(length as i64)..length as i64).contains(&at) =>
                {
                    format!("has {}, so there is none at {at}", wording::count(length, "item"))
                }
                (_, ty @ (Type::List(_) | Type::Object(_))) if owner.ty.as_object().is_some() => {
                    format!("cannot have {} as a key", article(ty))
                }
                _ => return,
            };
        self.undefined(owner.when, base.at, |eval| {
            let message = format!("{} {problem}", eval.quoted(base.at));
            Diagnostic::new(rules::TYPE_MISMATCH, eval.span(index.at), message)
        });
    }

    /// Whether explicit mode keeps `term` from this step.
    fn is_hidden(&self, term: TermId) -> bool {
        let view = self.frame.view;
        if !matches!(view.outputs, Visible::Listed(_)) || self.has_unread_input() {
            return false;
        }
        let (root, keys) = self.facts.flow.logic.path(term);
        let (root, keys, listed) = match (root, &keys[..], view.outputs, view.inputs) {
            (Term::Step(step), keys, Visible::Listed(listed), _) => {
                (PathRoot::Step(*step), keys, listed)
            }
            (Term::Workflow, ["input", keys @ ..], _, Visible::Listed(listed))
                if !keys.is_empty() =>
            {
                (PathRoot::Inputs, keys, listed)
            }
            _ => return false,
        };
        // Listing one member's error brings all of a group's errors.
        let keys = if keys[0] == "errors" && root != PathRoot::Inputs { &keys[..1] } else { keys };
        !listed.iter().any(|entry| {
            *entry.path.root == root && entry.path.keys.iter().zip(keys).all(|(a, b)| a.value == *b)
        })
    }

    /// A script's output is open, so a field that it does not declare is at most a likely typo.
    fn undeclared_field(
        &mut self,
        owner: TermId,
        object: &Object,
        name: &str,
        location: Location<'p>,
    ) {
        let Some(step) = self.facts.script_behind(owner) else { return };
        let step = &self.facts.workflow[step];
        let has_schema = object.members.values().any(|member| member.declared.is_some());
        let choices: Vec<&str> = object.names().collect();
        let is_typo = wording::closest(name, object.names())
            .is_some_and(|meant| wording::is_sure_typo(name, meant, &choices));
        if (is_typo || (has_schema && !self.mode.in_guard)) && !step.gaps.output {
            let message = format!("`{}` does not declare an output field `{name}`", *step.name);
            let mut found =
                Diagnostic::new(rules::UNDECLARED_SCRIPT_FIELD, self.facts.span(location), message)
                    .note("the read fails unless the script prints this key in its JSON")
                    .suggest(name, choices, "it has");
            found.fix.iter_mut().for_each(|fix| fix.certain = false);
            self.warn(found);
        }
    }

    /// `base[index]`
    pub(super) fn index(&mut self, base: &Expr<'p>, index: &Expr<'p>) -> Value<'p> {
        let (owner, key) = (self.strict_value(base), self.strict_value(index));
        let key_term = key.as_term(self.logic());
        let position = match self.logic()[key_term].term.clone() {
            Term::Text(name) => return self.member(&owner, name, self.literal_location(index)),
            Term::Number(position) => Some(position.get()),
            _ => None,
        };
        let is_number = self.logic()[key_term].ty.kind() == Some(ValueKind::Number);
        let mut value = Value::default();
        for operand in owner.operands(self.logic()) {
            if owner.0.len() == 1 && !self.mode.in_guard {
                self.check_subscript(&operand, base, key_term, index);
            }
            let is_sequence =
                matches!(operand.ty.kind(), Some(ValueKind::Array | ValueKind::String));
            if is_sequence
                && !self.mode.in_guard
                && !self.given_type_of(operand.term, |eval| {
                    eval.has_positions(&operand, base, (&key, index))
                })
            {
                let unknown = self.unknown();
                value.add_all(self.logic(), operand.when, unknown);
                continue;
            }
            if !is_number && let Some(found) = self.by_key(&operand, &key, index) {
                value.add_all(self.logic(), operand.when, found);
                continue;
            }
            let found = match (&self.logic()[operand.term].term, position, operand.ty.kind()) {
                (Term::History, Some(back @ -1000.0..0.0), _) => {
                    Case::Data(self.logic().recent(-back as u32))
                }
                (_, Some(at), _) if matches!(&operand.ty, Type::Tuple(tuple) if (0.0..tuple.items.len() as f64).contains(&at)) => {
                    Case::Data(self.tuple_item(&operand, at as usize))
                }
                (_, _, Some(ValueKind::Array | ValueKind::String)) => {
                    self.check_position((operand.term, base), (key_term, index));
                    Case::Data(self.element("[i]", &operand, key_term))
                }
                (_, _, Some(ValueKind::Object)) if !is_number => {
                    Case::Data(self.element("[i]", &operand, key_term))
                }
                _ if operand.ty.is_unknown() => Case::Data(self.element("[i]", &operand, key_term)),
                _ => {
                    let name = self.location(index.at).text().unwrap_or_default();
                    Case::missing(
                        name,
                        self.location(index.at),
                        AbsenceReason::NoField(operand.term),
                        self.frame.guard,
                    )
                }
            };
            value.add(self.logic(), operand.when, found);
        }
        if value.0.is_empty() { self.unknown() } else { value }
    }

    /// `mapping[key]` for a computed key, where it is known when that is there.
    pub(super) fn by_key(
        &mut self,
        mapping: &Operand,
        key: &Value<'p>,
        written: &Expr<'p>,
    ) -> Option<Value<'p>> {
        let location = self.location(written.at);
        self.looked_up(mapping, key, location).or_else(|| {
            let key = key.as_term(self.logic());
            self.output_by_key(mapping, key, location)
        })
    }

    /// Whether a sequence can be indexed by this key. If not, that is noted.
    fn has_positions(
        &mut self,
        sequence: &Operand,
        base: &Expr<'p>,
        (key, index): (&Value<'p>, &Expr<'p>),
    ) -> bool {
        let is_group = matches!(&sequence.ty, Type::Tuple(tuple) if tuple.is_group);
        self.require(sequence, kinds::INDEXED, base.at, "[…]")
            && (is_group
                || self.assuming(sequence.when, |eval| {
                    let keys = key.operands(eval.logic());
                    keys.iter()
                        .filter(|key| !eval.require(key, kinds::WHOLE, index.at, "[…]"))
                        .count()
                        == 0
                }))
    }

    fn tuple_item(&mut self, tuple: &Operand, at: usize) -> TermId {
        let ty = if let Type::Tuple(tuple) = &tuple.ty {
            tuple.items[at].clone()
        } else {
            Type::Unknown
        };
        let position = self.logic().number(at as f64);
        self.logic().applied("[i]", [tuple.term, position], ty)
    }

    /// Some element of a list or value of a mapping, which may turn out not to be there.
    pub(super) fn element(&mut self, how: &'p str, of: &Operand, key: TermId) -> TermId {
        let ty = of.ty.as_object().map_or_else(|| item_type(&of.ty), value_type);
        let element = self.logic().applied(how, [of.term, key], ty);
        self.logic()[element].optional = true;
        element
    }

    /// What a loop over `items` takes in each round.
    pub fn item_of(&mut self, items: &Value<'p>) -> Value<'p> {
        let logic = self.logic();
        let whole = items.as_term(logic);
        // An empty list given to `default` says nothing about the items.
        let mut lists = items.operands(logic);
        lists.retain(|list| {
            list.ty != Type::Null && logic.test(list.term, Test::Truthy) != Cond::FALSE
        });
        let ty = alike(lists.iter().map(|list| item_type(&list.ty)));
        logic.item(whole, ty).into()
    }

    fn offer_members(&mut self, owner: &Operand) {
        for (name, member) in owner
            .ty
            .variants()
            .iter()
            .filter_map(Type::as_object)
            .flat_map(|object| &object.members)
        {
            let term = self.logic().key(owner.term, name.clone());
            if !self.is_hidden(term) {
                self.offer(Candidate {
                    text: name.clone(),
                    ty: member.ty.clone(),
                    kind: CandidateKind::Field,
                });
            }
        }
        // The methods of a mapping with known fields would only bury those fields.
        if owner.ty.as_object().is_none_or(|object| object.members.is_empty()) {
            for method in methods_of(&owner.ty) {
                self.offer(Candidate {
                    text: method.name.to_owned(),
                    ty: Type::Unknown,
                    kind: CandidateKind::Method,
                });
            }
        }
    }
}

pub fn methods_of(ty: &Type) -> &'static [Builtin] {
    match ty.kind() {
        Some(ValueKind::String) => builtins::TEXT_METHODS,
        Some(ValueKind::Array) if kinds_of(ty).overlaps(kinds::LIST) => builtins::LIST_METHODS,
        Some(ValueKind::Array) if kinds_of(ty).overlaps(kinds::INDEXED) => builtins::TUPLE_METHODS,
        Some(ValueKind::Object) => builtins::MAP_METHODS,
        Some(ValueKind::Number | ValueKind::Boolean) => builtins::NUMBER_METHODS,
        Some(ValueKind::Array) | None => &[],
    }
}

/// The type of what iteration gives: a mapping gives its keys.
pub fn item_type(ty: &Type) -> Type {
    alike(ty.variants().iter().map(|variant| match (variant, variant.kind()) {
        (Type::List(item) | Type::Sequence(_, item), _) => (**item).clone(),
        (Type::Tuple(tuple), _) => alike(tuple.items.iter().cloned()),
        (_, Some(ValueKind::String | ValueKind::Object)) => Type::String,
        _ => Type::Unknown,
    }))
}

pub fn value_type(object: &Object) -> Type {
    alike(object.members.values().map(|member| member.ty.clone()).chain(object.rest.clone()))
}

/// The union of types of one kind. Of mixed ones the author knows better than we do which is meant.
pub fn alike(types: impl IntoIterator<Item = Type>) -> Type {
    let union = Type::union(types);
    if union.mixes_kinds() { Type::Unknown } else { union }
}
