//! What filters do with each item of a list: read a field, add, order, test or convert it.

use std::borrow::Cow;
use std::sync::Arc;

use super::TemplateEval;
use super::filters::FilterCall;
use super::members::item_type;
use super::mixtures::Need;
use super::signatures::{Given, argument, is_spread, kinds_of};
use crate::check::eval::value::{Operand, Value};
use crate::check::explain::article;
use crate::check::facts::Location;
use crate::check::logic::{Cond, Term, TermId};
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{Bounds, Object, Sequence, Tuple, Type, ValueKind};
use crate::template::builtins::kinds::{self, Kinds};
use crate::template::builtins::{self, Builtin};
use crate::template::tree::{Extent, Name};

const ORDERED: Kinds = kinds::NUMBER.or(kinds::TEXT).or(kinds::LIST).or(kinds::TUPLE);

impl<'p> TemplateEval<'_, 'p> {
    /// Checks what the filter does with each item, and gives its result's type where that depends on it.
    pub(super) fn check_items(&mut self, call: FilterCall<'_, 'p>, list: &Operand) -> Option<Type> {
        let FilterCall { filter, given, .. } = call;
        let start = argument(filter, given, "start").map(|it| &self.facts.flow.logic[it.term].ty);
        let starts_at_number = start.is_none_or(|ty| ty.kind() == Some(ValueKind::Number));
        let starts_whole = start.is_none_or(Type::is_whole);
        let takes = match filter.name {
            "map" => return Some(Type::sequence(Sequence::Lazy, self.mapped(call, list))),
            "select" | "reject" | "selectattr" | "rejectattr" => {
                return Some(Type::sequence(Sequence::Lazy, self.selected(call, list)));
            }
            "sum" if starts_at_number => kinds::NUMBER,
            "min" | "max" | "sort" | "groupby" => ORDERED,
            "unique" => kinds::KEY,
            "join" | "sum" => kinds::ANY,
            _ => return None,
        };
        let attribute = argument(filter, given, "attribute");
        // A keyword that the filter lacks has been reported, and may have been meant for `attribute`.
        let may_name_field = |it: &Given| {
            is_spread(it.argument) || it.keyword().is_some_and(|it| filter.position(it).is_none())
        };
        if attribute.is_none() && (takes == kinds::ANY || given.iter().any(may_name_field)) {
            return None;
        }
        if attribute.is_none() && takes != kinds::KEY {
            let need = if takes == ORDERED { Need::Order } else { Need::Each(takes) };
            self.check_mixture(list.term, need, call.subject.at, filter.name);
        }
        let has_default = argument(filter, given, "default").is_some();
        let key = self.item_field(list, attribute, has_default);
        self.require_items(
            &key,
            takes,
            attribute.map_or(call.subject.at, |it| it.expr().at),
            filter.name,
        );
        if filter.name == "groupby" {
            let key = key.ty(self.logic(), Cond::TRUE).without_null();
            let items = vec![key, Type::list(item_type(&list.ty))];
            return Some(Type::list(Type::Tuple(Arc::new(Tuple { items, is_group: true }))));
        }
        (filter.name == "sum" && takes == kinds::NUMBER).then(|| {
            Type::Number(Bounds {
                whole: starts_whole && key.ty(self.logic(), Cond::TRUE).is_whole(),
                ..Bounds::ANY
            })
        })
    }

    pub(super) fn require_items(&mut self, item: &Value<'p>, takes: Kinds, at: Extent, user: &str) {
        self.note_need(item, Some(takes), at);
        for operand in
            item.operands(self.logic()).iter().filter(|it| !kinds_of(&it.ty).overlaps(takes))
        {
            if operand.ty == Type::Null && self.has_asked_about_items(operand.term) {
                continue;
            }
            let found = |eval: &mut Self| {
                let message =
                    format!("`{user}` cannot take an item that is {}", article(&operand.ty));
                let help = match (operand.ty.as_object(), &operand.ty) {
                    (Some(_), _) if takes != kinds::TEXT => {
                        "name the field to use, with `attribute=`"
                    }
                    (_, Type::Null) => "drop the nulls first, with `select` or `selectattr`",
                    _ => "convert the items first, with `map`",
                };
                Diagnostic::new(rules::TYPE_MISMATCH, eval.span(at), message).help(help)
            };
            self.for_each_item(|eval| eval.fail(operand.when, found));
        }
    }

    /// Whether a test around this place has looked for nulls in the list that `item` comes from.
    fn has_asked_about_items(&self, item: TermId) -> bool {
        let logic = &self.facts.flow.logic;
        let sources = |term: TermId| {
            std::iter::successors(Some(term), |&term| match &logic[term].term {
                Term::Applied("in", operands) => operands.last().copied(),
                other => other.operands().first().copied(),
            })
        };
        let is_list = |term: &TermId| {
            matches!(logic[*term].term, Term::Key(..)) && matches!(logic[*term].ty, Type::List(_))
        };
        let Some(list) = sources(item).find(is_list) else { return false };
        let seeks_null = |term: TermId| match &logic[term].term {
            Term::Applied("in", operands) => operands[0] == TermId::NULL,
            Term::Applied("select" | "reject" | "selectattr" | "rejectattr", operands) => operands
                .iter()
                .any(|&it| logic.constant(it).is_some_and(|it| it.is_null() || it == "none")),
            _ => false,
        };
        (logic.terms_in(self.branch).into_iter())
            .any(|tested| sources(tested).any(seeks_null) && sources(tested).any(|it| it == list))
    }

    /// The type of the items that `map` gives.
    fn mapped(&mut self, call: FilterCall<'_, 'p>, list: &Operand) -> Type {
        let FilterCall { filter, given, .. } = call;
        if let Some(attribute) =
            argument(filter, given, "attribute").filter(|_| !given[0].is_positional())
        {
            let has_default = argument(filter, given, "default").is_some();
            let field = self.read_field(list, attribute);
            // A missing field is passed on, and a later filter may drop it.
            let later =
                self.text_after(attribute.expr().at).split(['}', '%']).next().unwrap_or_default();
            let has_any = |filters: &[&str]| filters.iter().any(|filter| later.contains(filter));
            let is_used = has_any(&["join", "sum", "sort", "max", "min", "unique", "json"])
                && !has_any(&["select", "reject", "default"]);
            if has_default || (field.terms().next().is_some() && !is_used) {
                self.note_guarded(&field);
            } else {
                self.strict(field.clone());
            }
            if is_used && !has_default {
                self.note_need(&field, None, attribute.expr().at);
            }
            let ty = if has_default { Type::Unknown } else { field.ty(self.logic(), Cond::TRUE) };
            let is_tool_result =
                field.only_term().is_some_and(|term| self.facts.tool_failure(term).is_some());
            return if is_tool_result { ty.without_null() } else { ty };
        }
        if given.iter().all(|it| it.keyword().is_some()) {
            let found = |eval: &mut Self| {
                let message = "`map` needs the name of a filter, or `attribute=`";
                let found =
                    Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(call.name.at), message);
                let keywords = wording::and_list(given.iter().filter_map(Given::keyword));
                if given.is_empty() {
                    found
                } else {
                    found.label(format!("it is given only {keywords}"))
                }
            };
            self.for_each_item(|eval| eval.fail(Cond::TRUE, found));
            return Type::Unknown;
        }
        let Some((inner, name)) = self.inner_builtin(builtins::FILTERS, "filter", call, 0) else {
            return Type::Unknown;
        };
        let item = self.item_of(&list.term.into());
        let inner = FilterCall {
            filter: inner,
            name,
            arguments: &call.arguments[1..],
            given: &given[1..],
            ..call
        };
        self.for_each_item(|eval| eval.apply_filter(inner, &item)).ty(self.logic(), Cond::TRUE)
    }

    /// The type of the items that `select` or a similar filter keeps.
    fn selected(&mut self, call: FilterCall<'_, 'p>, list: &Operand) -> Type {
        let (name, item) = (call.filter.name, item_type(&list.ty));
        let by_field = name.ends_with("attr");
        let attribute = call.given.first().filter(|it| by_field && it.is_positional());
        if by_field && attribute.is_none() {
            if call.given.iter().all(|it| it.keyword().is_some()) {
                let found = |eval: &mut Self| {
                    let message = format!("`{name}` needs the name of a field");
                    Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(call.name.at), message)
                };
                self.for_each_item(|eval| eval.fail(Cond::TRUE, found));
            }
            return item;
        }
        let position = usize::from(by_field);
        let test = self.inner_builtin(builtins::TESTS, "test", call, position);
        let rest = call.given.get(position + 1..).unwrap_or_default();
        let reads_value = match test {
            Some((test, _)) => test.subject != kinds::ANY || !test.parameters.is_empty(),
            None => call.given.len() == position,
        };
        if let Some((test, name)) = test {
            let (value, written) = match attribute {
                Some(attribute) => {
                    (self.item_field(list, Some(attribute), !reads_value), attribute.expr())
                }
                None => (self.item_of(&list.term.into()), call.subject),
            };
            rest.iter()
                .for_each(|sought| self.note_history_use(list.term, sought.term, sought.expr()));
            self.for_each_item(|eval| eval.apply_test(test, name, (&value, written), rest));
        } else if attribute.is_some() {
            self.item_field(list, attribute, !reads_value);
        }
        let keeps = name.starts_with("select");
        let (drops_null, drops_missing) = match test.map(|(test, _)| test.name) {
            Some("defined") => (false, keeps),
            Some("undefined") => (false, !keeps),
            Some("none") => (!keeps, keeps),
            None => (keeps, true),
            // What any other test lets through is not worked out, so the author is trusted.
            Some(_) => (true, true),
        };
        // Nor is it known which words of an enum are left.
        let drops_words = test.is_some_and(|(test, _)| !test.parameters.is_empty());
        let narrow = |ty: &Type| {
            let ty = if drops_null { ty.without_null() } else { ty.clone() };
            if drops_words && ty.is_finite() { ty.widened() } else { ty }
        };
        match attribute.map(|attribute| self.field_path(attribute.term)) {
            // Either of these tells the questions that have an answer from the others.
            Some(Some("skipped" | "source")) if self.facts.is_from_questions(list.term) => {
                narrowed(&item, "answer", &Type::without_null, false)
            }
            Some(Some(path)) => narrowed(&item, path, &narrow, drops_missing),
            None => narrow(&item),
            _ => item,
        }
    }

    /// Some item of the list, or its field `attribute`, which must be there unless `is_optional`.
    fn item_field(
        &mut self,
        list: &Operand,
        attribute: Option<&Given<'_, 'p>>,
        is_optional: bool,
    ) -> Value<'p> {
        let Some(attribute) = attribute else { return self.item_of(&list.term.into()) };
        let field = self.read_field(list, attribute);
        if is_optional {
            self.note_guarded(&field);
            return self.unknown();
        }
        self.note_need(&field, None, attribute.expr().at);
        self.strict(field)
    }

    fn read_field(&mut self, list: &Operand, attribute: &Given<'_, 'p>) -> Value<'p> {
        let (Some(path), Location::In(file, mut at)) =
            (self.field_path(attribute.term), self.literal_location(attribute.expr()))
        else {
            return self.unknown();
        };
        let mut value = self.item_of(&list.term.into());
        for key in path.split('.') {
            at.end = (at.start + key.len() as u32).min(attribute.expr().at.end);
            value = self.strict(value);
            value = self.member(&value, key.into(), Location::In(file, at));
            at.start = (at.end + 1).min(attribute.expr().at.end);
        }
        value
    }

    /// The dotted path that an `attribute` names, unless it is computed or has positions.
    fn field_path(&self, attribute: TermId) -> Option<&'p str> {
        let Term::Text(Cow::Borrowed(path)) = self.facts.flow.logic[attribute].term else {
            return None;
        };
        (!path.contains(',') && path.split('.').all(|key| key.parse::<u32>().is_err()))
            .then_some(path)
    }

    /// Checks the filter or test that the argument at `position` names, and the arguments after it.
    fn inner_builtin(
        &mut self,
        table: &'static [Builtin],
        noun: &str,
        call: FilterCall<'_, 'p>,
        position: usize,
    ) -> Option<(&'static Builtin, Name<'p>)> {
        let named = call.given.get(position).filter(|it| it.is_positional())?;
        let (Term::Text(Cow::Borrowed(text)), Location::In(_, at)) =
            (self.logic()[named.term].term.clone(), self.literal_location(named.expr()))
        else {
            return None;
        };
        let name = Name { text, at };
        Some((self.builtin(table, noun, name, &call.arguments[position + 1..])?, name))
    }
}

/// The item's type once the field at `path` has passed a test, and is perhaps known to be there.
fn narrowed(item: &Type, path: &str, narrow: &dyn Fn(&Type) -> Type, drops_missing: bool) -> Type {
    let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
    Type::union(item.variants().iter().map(|variant| {
        let Some(object) = variant.as_object() else { return variant.clone() };
        let mut object = Object::clone(object);
        if let Some(member) = object.members.get_mut(key) {
            member.required |= drops_missing;
            match rest {
                Some(rest) => member.ty = narrowed(&member.ty, rest, narrow, drops_missing),
                None => member.ty = narrow(&member.ty),
            }
        }
        object.into()
    }))
}
