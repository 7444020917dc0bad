//! What a template does anywhere in its files. Evaluation goes once through the text, so it cannot
//! otherwise tell what a later tag has done in an earlier round of a loop.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::TemplateEval;
use super::expressions::MUTATORS;
use crate::check::facts::Location;
use crate::ir::Template;
use crate::template::tree::{Argument, BinaryOp, Expr, ExprKind, Literal, Node};
use crate::template::{parse, parse_bare, walk};

#[derive(Default)]
pub struct Survey<'p> {
    mutates: bool,
    /// The fields of namespaces that some tag sets.
    pub fields: FxHashMap<&'p str, Assignments>,
    /// Where a call last adds each key to a mapping. `None` stands for keys that are computed.
    added_keys: FxHashMap<Option<Cow<'p, str>>, u32>,
    /// Each `'NAME' is filter` and `'NAME' is test`, as the test and the name, unless that is computed.
    asked_builtins: FxHashSet<(&'p str, Option<Cow<'p, str>>)>,
}

/// The tags that set one field.
pub struct Assignments {
    /// Where the last of them is, in a template of one file.
    pub last: u32,
    /// What they apply to the old value, as in `ns.n = ns.n + 1`. `None` if one has another form.
    pub operators: Option<Vec<BinaryOp>>,
}

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn survey(&self) -> &Survey<'p> {
        let of_root = |(root, _)| Survey::new(root, self.mode.bare);
        self.survey.get_or_init(|| self.files.map(of_root).unwrap_or_default())
    }

    /// Whether the template may change a list or a mapping after making it.
    pub(super) fn mutates(&self) -> bool {
        self.survey().mutates
    }

    /// Whether an earlier round of a loop may have added this entry, in a tag that comes after this read.
    pub(super) fn is_added_later(&self, name: &str, read: Location<'p>) -> bool {
        let (Location::In(file, at), true) = (read, self.mode.in_loop) else { return false };
        let is_root = self.files.is_some_and(|(root, _)| std::ptr::eq(root, file));
        let mut places = [Some(Cow::Borrowed(name)), None]
            .into_iter()
            .filter_map(|key| self.survey().added_keys.get(&key).copied());
        places.any(|last| !is_root || last >= at.end)
    }

    /// Whether the template tests for a filter or a test of this name.
    pub(super) fn asks_for_builtin(&self, noun: &str, name: &str) -> bool {
        [Some(name.into()), None]
            .into_iter()
            .any(|name| self.survey().asked_builtins.contains(&(noun, name)))
    }
}

impl<'p> Survey<'p> {
    fn new(root: &'p Template, is_bare: bool) -> Self {
        let mut survey = Self::default();
        let own = match is_bare {
            true => parse_bare(&root.text).map(|condition| vec![Node::Print(condition)]),
            false => parse(&root.text),
        };
        survey.read(&own.unwrap_or_default(), 0);
        for included in &root.includes {
            // Another file may come in anywhere, so its tags count as the last.
            survey.read(&parse(&included.template.text).unwrap_or_default(), u32::MAX);
        }
        survey
    }

    fn read(&mut self, nodes: &[Node<'p>], earliest: u32) {
        // A computed key in one of the template's own mappings must not excuse a typo elsewhere.
        let mut made_here = FxHashSet::default();
        for node in walk::nodes(nodes) {
            match node {
                Node::Set { target, value } => {
                    made_here.extend(root_name(target).filter(|_| makes_mapping(value)));
                    self.mutates |= mutator(value).is_some();
                    self.note_assignment(target, Some(value));
                }
                Node::Capture { target: Some(target), .. } => self.note_assignment(target, None),
                _ => {}
            }
        }
        for expr in walk::expressions(nodes) {
            match &expr.kind {
                ExprKind::Call(callee, arguments) if let Some((owner, name)) = mutator(callee) => {
                    self.mutates = true;
                    let is_own = root_name(owner).is_some_and(|name| made_here.contains(name));
                    let keys = added_keys(name, arguments).into_iter();
                    for key in keys.filter(|key| key.is_some() || !is_own) {
                        let last = self.added_keys.entry(key).or_default();
                        *last = callee.at.end.max(earliest).max(*last);
                    }
                }
                ExprKind::Test(subject, test, _) if ["filter", "test"].contains(&test.text) => {
                    self.asked_builtins.insert((test.text, text(subject)));
                }
                _ => {}
            }
        }
    }

    fn note_assignment(&mut self, target: &Expr<'p>, value: Option<&Expr<'p>>) {
        for part in walk::parts(target) {
            let ExprKind::Attribute(_, field) = &part.kind else { continue };
            let none_yet = Assignments { last: 0, operators: Some(Vec::new()) };
            let known = self.fields.entry(field.text).or_insert(none_yet);
            known.last = field.at.start.max(known.last);
            match (&mut known.operators, value.and_then(|value| operators_on(target, value))) {
                (Some(all), Some(applied)) => applied.into_iter().for_each(|operator| {
                    all.extend((!all.contains(&operator)).then_some(operator));
                }),
                (all, _) => *all = None,
            }
        }
    }
}

/// The operators that lead from the field `target` to `value`, if that is its leftmost operand.
fn operators_on(target: &Expr, mut value: &Expr) -> Option<Vec<BinaryOp>> {
    let mut operators = Vec::new();
    while let ExprKind::Binary(operator, left, _) = &value.kind {
        operators.push(*operator);
        value = left;
    }
    match (&target.kind, &value.kind) {
        (ExprKind::Attribute(a, set), ExprKind::Attribute(b, read)) => {
            (a.kind == b.kind && set.text == read.text).then_some(operators)
        }
        _ => None,
    }
}

/// The owner and the name of a method that changes its owner.
fn mutator<'e, 'p>(expr: &'e Expr<'p>) -> Option<(&'e Expr<'p>, &'p str)> {
    let (owner, name) = expr.as_member()?;
    MUTATORS.contains(&name.text).then_some((owner, name.text))
}

/// The keys that a call of `method` may add, with `None` for those that are computed.
fn added_keys<'p>(method: &str, arguments: &[Argument<'p>]) -> Vec<Option<Cow<'p, str>>> {
    let of_update = |argument: &Argument<'p>| match (argument, &argument.value().kind) {
        (Argument::Keyword(name, _), _) => vec![Some(Cow::Borrowed(*name))],
        (_, ExprKind::Map(entries)) => entries.iter().map(|(key, _)| text(key)).collect(),
        _ => vec![None],
    };
    match method {
        "update" => arguments.iter().flat_map(of_update).collect(),
        "setdefault" => arguments.iter().take(1).map(|key| text(key.value())).collect(),
        _ => Vec::new(),
    }
}

fn makes_mapping(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Call(callee, _) => matches!(callee.kind, ExprKind::Name("dict" | "namespace")),
        kind => matches!(kind, ExprKind::Map(_)),
    }
}

/// The `a` of `a.b[c]`.
fn root_name<'p>(expr: &Expr<'p>) -> Option<&'p str> {
    match &expr.kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Attribute(base, _) | ExprKind::Index(base, _) => root_name(base),
        _ => None,
    }
}

fn text<'p>(expr: &Expr<'p>) -> Option<Cow<'p, str>> {
    if let ExprKind::Literal(Literal::Text(text)) = &expr.kind { Some(text.clone()) } else { None }
}
