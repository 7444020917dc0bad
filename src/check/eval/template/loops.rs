//! `for` loops, and unpacking.

use std::sync::LazyLock;

use super::TemplateEval;
use super::members::item_type;
use super::signatures::kinds_of;
use super::statements::find;
use crate::check::eval::value::Value;
use crate::check::explain::article;
use crate::check::logic::{Cond, Term, TermId, Test};
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{Bounds, Object, Type, ValueKind};
use crate::template::builtins::kinds;
use crate::template::tree::{BinaryOp, Expr, ExprKind, Extent, Literal, Loop};

/// Each item beside the current one, then the flag and the counters from 1 and from 0 that tell where it is missing.
const NEIGHBOURS: [(&str, &str, [&str; 2]); 2] =
    [("previtem", "first", ["index", "index0"]), ("nextitem", "last", ["revindex", "revindex0"])];

/// The type of `loop`.
static PROGRESS: LazyLock<Type> = LazyLock::new(|| {
    let from_one = ["index", "revindex", "length", "depth"]
        .map(|name| (name, Type::Number(Bounds { min: 1.0, ..Bounds::COUNT })));
    let from_zero = ["index0", "revindex0", "depth0"].map(|name| (name, Type::COUNT));
    let flags = ["first", "last"].map(|name| (name, Type::Bool));
    let others = ["previtem", "nextitem", "cycle", "changed"].map(|name| (name, Type::Unknown));
    let mut progress =
        Object::closed(from_one.into_iter().chain(from_zero).chain(flags).chain(others));
    for (item, ..) in NEIGHBOURS {
        progress.members[item].required = false;
    }
    progress.into()
});

/// Whether this is the type of `loop`, which has attributes where a mapping has keys.
pub fn is_progress(ty: &Type) -> bool {
    ty.as_object().is_some_and(|object| object.members.contains_key("revindex0"))
}

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn each(&mut self, each: &Loop<'p>) {
        let items = self.strict_value(&each.items);
        self.require_data(&items, each.items.at, "for");
        self.note_operand(&items, &each.items, |_| kinds::ITERABLE);
        let is_sound = self.check_iterable(&items, each);
        self.consume(&items, &each.items);
        let is_lazy = items.terms().any(|(_, term)| self.facts.flow.logic[term].ty.is_lazy());
        let mut runs = items.passes(self.logic(), Test::Truthy);
        if is_lazy || each.filter.is_some() {
            let some_pass = self.logic().undecided();
            runs = self.logic().and(runs, some_pass);
        }
        let (outer, earlier_sets) = (self.mode, self.loop_sets.len());
        self.mode.in_loop = true;
        let outer_list = std::mem::replace(&mut self.looped, items.only_term());
        self.assuming(runs, |eval| {
            eval.scoped(|eval| {
                let item = eval.item_of(&items);
                let item = match item.only_term().filter(|_| !is_sound) {
                    Some(term) => eval.logic().unique(Type::Unknown, [term]).into(),
                    None => item,
                };
                let progress = eval.progress(each, &item);
                let is_there = eval.assign_member(&each.target, &items).unwrap_or_else(|| {
                    eval.assign(&each.target, item);
                    Cond::TRUE
                });
                let passes = eval.assuming(is_there, |eval| {
                    each.filter.as_ref().map_or(Cond::TRUE, |filter| eval.condition(filter))
                });
                let wanted = eval.logic().and(is_there, passes);
                eval.locals.push(("loop", progress));
                eval.assuming(wanted, |eval| eval.nodes(&each.body));
            })
        });
        (self.mode, self.looped) = (outer, outer_list);
        for (name, set_at) in self.loop_sets.split_off(earlier_sets) {
            let outer = self.locals.iter().rposition(|(local, _)| *local == name);
            self.lost.extend(outer.map(|index| (index, name, set_at)));
        }
        let empty = self.logic().not(runs);
        self.assuming(empty, |eval| eval.scoped(|eval| eval.nodes(&each.otherwise)));
    }

    /// The value of `loop`.
    fn progress(&mut self, each: &Loop<'p>, item: &Value<'p>) -> Value<'p> {
        // A recursive loop is called by this name.
        if each.recursive {
            return self.unknown();
        }
        let text = self.files.map_or("", |(_, file)| &file.text);
        let read = Vec::from_iter(NEIGHBOURS.into_iter().filter(|(name, ..)| text.contains(name)));
        let Some(mut fields) = PROGRESS.as_object().filter(|_| !read.is_empty()).cloned() else {
            return self.anything(PROGRESS.clone());
        };
        // The loop's filter may have dropped the nulls.
        if each.filter.is_none() {
            let ty = item.ty(self.logic(), Cond::TRUE);
            read.iter().for_each(|(name, ..)| fields.members[*name].ty = ty.clone());
        }
        let progress = self.logic().unique(fields.into(), []);
        for (name, flag, [from_one, from_zero]) in read {
            let logic = self.logic();
            let [neighbour, flag, from_one, from_zero, index, length] =
                [name, flag, from_one, from_zero, "index", "length"]
                    .map(|key| logic.key(progress, key));
            let mut at_end = vec![
                logic.test(flag, Test::Truthy),
                logic.test(from_one, Test::less(2.0)),
                logic.test(from_zero, Test::less(1.0)),
            ];
            at_end.extend((name == "nextitem").then(|| self.equal(index, length)));
            let logic = self.logic();
            let at_end = logic.all(at_end);
            logic[neighbour].presence = Some(logic.not(at_end));
        }
        progress.into()
    }

    /// Notes a `set` in a loop, and reports a counter that starts again in each round.
    pub(super) fn note_loop_set(&mut self, name: &'p str, at: Extent, value: &Expr<'p>) {
        let zero = self.logic().number(0.0);
        let outer = &self.locals[..self.scopes.last().map_or(0, |&(_, start)| start)];
        let is_counter = matches!(&value.kind, ExprKind::Binary(BinaryOp::Add, old, step)
            if old.kind == ExprKind::Name(name) && step.kind == ExprKind::Literal(Literal::Int(1)));
        let is_zero = |locals| find(locals, name).and_then(Value::only_term) == Some(zero);
        if !(is_counter && is_zero(outer) && is_zero(&self.locals)) {
            return self.loop_sets.push((name, self.location(at)));
        }
        let message =
            format!("`{name}` is 0 again in each round of the loop, so it never passes 1");
        let found = Diagnostic::new(rules::LOST_ASSIGNMENT, self.span(at), message);
        self.warn(found.help("count with `loop.index`, or keep it in a `namespace()`"));
    }

    /// Notes that the items of a value are read, and reports a lazy sequence that has none left.
    pub(super) fn consume(&mut self, value: &Value<'p>, written: &Expr<'p>) {
        let (ExprKind::Name(name), Some(term)) = (&written.kind, value.only_term()) else { return };
        if !self.logic()[term].ty.is_lazy() || self.expansions.1 > 0 {
            return;
        }
        let (branch, logic) = (self.branch, &mut self.facts.flow.logic);
        let earlier = self.consumed.iter().find(|&&(consumed, when, _)| {
            consumed == *name && logic.and(when, branch) != Cond::FALSE
        });
        let Some(&(.., first)) = earlier else {
            return self.consumed.push((name, branch, written.at));
        };
        let found = Diagnostic::new(
            rules::LAZY_SEQUENCE,
            self.span(written.at),
            format!("`{name}` is a lazy sequence, and its items are used up"),
        )
        .related(self.span(first), "they are read here");
        self.warn(found.help("end its `set` with `| list`"));
    }

    /// Reports a read of a local that a loop has tried to change.
    pub(super) fn check_lost_set(&mut self, name: &str, read: Extent) {
        if self.lost.is_empty() {
            return;
        }
        let index = self.locals.iter().rposition(|(local, _)| *local == name);
        let Some(at) =
            self.lost.iter().position(|&(outer, lost, _)| Some(outer) == index && lost == name)
        else {
            return;
        };
        let (.., set_at) = self.lost.remove(at);
        let message = format!("this sets `{name}` only until the end of the loop's round");
        let found = Diagnostic::new(rules::LOST_ASSIGNMENT, self.facts.span(set_at), message)
            .related(self.span(read), "so this still has the value from before the loop");
        self.warn(
            found.help("keep it in a `namespace()`, or work it out with a filter such as `sum`"),
        );
    }

    /// Whether the loop takes the items that its author thinks it does.
    fn check_iterable(&mut self, items: &Value<'p>, each: &Loop<'p>) -> bool {
        let (at, mut is_sound) = (each.items.at, true);
        for operand in items.operands(self.logic()) {
            let is_constant = self.logic().constant(operand.term).is_some();
            let (message, help) = match (operand.ty.kind(), &each.target.kind) {
                (Some(ValueKind::String), _) if !is_constant => (
                    "is a string, so this loop takes one character at a time",
                    "declare it as an `array`, or split it first",
                ),
                (Some(ValueKind::Object), ExprKind::Tuple(_)) => {
                    ("is a mapping, so this loop gets only its keys", "loop over its `.items()`")
                }
                (Some(ValueKind::String | ValueKind::Array | ValueKind::Object), _) => continue,
                _ if operand.ty.is_unknown() => continue,
                _ => {
                    self.misuse(&operand, at, |subject| {
                        format!("cannot loop over {subject}: it is {}", article(&operand.ty))
                    });
                    continue;
                }
            };
            let found = Diagnostic::new(
                rules::SUSPICIOUS_LOOP,
                self.span(at),
                format!("{} {message}", self.quoted(at)),
            );
            self.assuming(operand.when, |eval| eval.warn(found.help(help)));
            is_sound = false;
        }
        is_sound
    }

    /// The parts of a value that is assigned to `count` names, which are written at `at`.
    pub(super) fn unpack(&mut self, value: Value<'p>, count: usize, at: Extent) -> Vec<TermId> {
        let value = self.strict(value);
        for operand in value.operands(self.logic()) {
            // A test may have been about the length of a list.
            let is_sure = self.branch == Cond::TRUE || matches!(operand.ty, Type::Tuple(_));
            let what = match &operand.ty {
                _ if let Some(length) =
                    self.fixed_length(&operand).filter(|it| is_sure && *it != count) =>
                {
                    wording::count(length, "value")
                }
                ty if !kinds_of(ty).overlaps(
                    kinds::INDEXED.or(kinds::VIEW).or(kinds::LAZY).without(kinds::TEXT),
                ) =>
                {
                    article(ty).to_owned()
                }
                _ => continue,
            };
            let found = |eval: &mut Self| {
                let found = Diagnostic::new(
                    rules::TYPE_MISMATCH,
                    eval.span(at),
                    format!("this unpacks {what} into {}", wording::count(count, "name")),
                );
                let found = eval.facts.unless_replaced(found, operand.term);
                if eval.mode.in_loop {
                    found.help("take one name; `loop.index` counts the rounds")
                } else {
                    found
                }
            };
            // A string or a mapping may happen to have as many characters or keys.
            match kinds_of(&operand.ty).overlaps(kinds::TEXT.or(kinds::MAPPING)) {
                true => self.for_each_item(|eval| eval.fail(operand.when, found)),
                false => self.fail(operand.when, found),
            }
        }
        let logic = self.logic();
        let whole = value.as_term(logic);
        let types = match (&logic[whole].term, &logic[whole].ty) {
            (Term::Applied("[]" | "()", parts), _) if parts.len() == count => {
                return parts.to_vec();
            }
            (_, Type::Tuple(tuple)) if tuple.items.len() == count => tuple.items.clone(),
            (_, ty @ Type::List(_)) => vec![item_type(ty); count],
            _ => vec![Type::Unknown; count],
        };
        types.into_iter().map(|ty| logic.unique(ty, [whole])).collect()
    }
}
