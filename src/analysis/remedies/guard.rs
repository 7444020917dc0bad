//! Guards a read in a template, as narrowly as the expression around it allows.

use std::ptr;

use super::scalar::Scalar;
use crate::diagnostic::Guard;
use crate::ir::Quoting;
use crate::source::Span;
use crate::template::tree::{BinaryOp, Expr, ExprKind, Node};
use crate::template::{self, is_jinja_condition, walk};

/// What a tag does with its expression.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Print,
    Condition,
    Items,
    Value,
}

/// Text to put before and after an expression.
struct Wrap<'e> {
    expr: &'e Expr<'e>,
    before: String,
    after: String,
}

/// The test, and the insertions that apply it to the read at `span` and to those of `others` that can take it.
pub fn pieces(
    scalar: &Scalar,
    span: Span,
    others: impl Iterator<Item = Span>,
    guard: Guard,
) -> Option<(String, Vec<(Span, String)>)> {
    let is_bare = scalar.is_condition && !is_jinja_condition(scalar.text);
    let (nodes, bare);
    let mut roots = Vec::new();
    if is_bare {
        bare = template::parse_bare(scalar.text).ok().filter(|_| guard != Guard::Defined)?;
        roots.push((&bare, Use::Condition));
    } else {
        nodes = template::parse(scalar.text).ok()?;
        collect_roots(
            &nodes,
            if scalar.is_condition { Use::Condition } else { Use::Print },
            &mut roots,
        );
    }

    let (mut first_test, mut wraps) = (None, Vec::<Wrap>::new());
    for span in std::iter::once(span).chain(others.filter(|other| scalar.holds(*other))) {
        let holds = |expr: &Expr| {
            let at = scalar.offsets.span(expr.at.range());
            at.start <= span.start && span.end <= at.end
        };
        let is_whole = |expr: &Expr| scalar.offsets.span(expr.at.range()) == span;
        let found = roots.iter().find(|(root, _)| holds(root));
        let Some((chain, used)) = found.and_then(|&(root, used)| {
            Some((chain_to_subject(root, holds, is_whole, guard)?, used))
        }) else {
            first_test.as_ref()?;
            continue;
        };
        let subject = &scalar.text[chain.last()?.at.range()];
        let test = match guard {
            Guard::Defined => format!("{subject} is defined"),
            _ => format!("{subject} is not {}", if is_bare { "None" } else { "none" }),
        };
        let wrap = wrap(&chain, used, &test, scalar.quoting);
        let is_apart = |other: &Wrap| {
            other.expr.at.end < wrap.expr.at.start || wrap.expr.at.end < other.expr.at.start
        };
        if wraps.iter().all(is_apart) && !subject.contains('\n') {
            first_test.get_or_insert(test);
            let is_condition = wrap.after.is_empty();
            wraps.push(wrap);
            // It may guard the later reads too.
            if is_condition {
                break;
            }
        }
    }
    let insertions = wraps.into_iter().flat_map(|Wrap { expr, before, after }| {
        let at = scalar.offsets.span(expr.at.range());
        [(Span { end: at.start, ..at }, before), (Span { start: at.end, ..at }, after)]
    });
    Some((first_test?, insertions.filter(|(_, text)| !text.is_empty()).collect()))
}

fn collect_roots<'e>(nodes: &'e [Node<'e>], printed: Use, out: &mut Vec<(&'e Expr<'e>, Use)>) {
    for node in walk::nodes(nodes) {
        match node {
            Node::Print(expr) => out.push((expr, printed)),
            Node::Set { value, .. } => out.push((value, Use::Value)),
            Node::If { condition, .. } => out.push((condition, Use::Condition)),
            Node::For(each) => {
                out.push((&each.items, Use::Items));
                out.extend(each.filter.iter().map(|filter| (filter, Use::Condition)));
            }
            Node::With { bindings, .. } => {
                out.extend(bindings.iter().map(|(_, value)| (value, Use::Value)));
            }
            _ => {}
        }
    }
}

/// From `root` down to the value that is to be tested.
fn chain_to_subject<'e>(
    root: &'e Expr<'e>,
    holds: impl Fn(&Expr) -> bool,
    is_whole: impl Fn(&Expr) -> bool,
    guard: Guard,
) -> Option<Vec<&'e Expr<'e>>> {
    let (mut chain, mut next) = (Vec::new(), Some(root));
    while let Some(expr) = next.take() {
        chain.push(expr);
        expr.for_each_child(|child| next = next.or(holds(child).then_some(child)));
    }
    // A finding on `a[key]` underlines the key.
    if let [.., Expr { kind: ExprKind::Index(_, key), .. }, last] = chain[..]
        && ptr::eq(&**key, last)
        && guard != Guard::NotNone
        && (is_whole(last) || matches!(last.kind, ExprKind::Literal(_)))
    {
        chain.pop();
    }
    if guard == Guard::OwnerNotNone {
        chain.push(owner(chain.last()?)?);
    }
    let subject = chain.last()?;
    (matches!(subject.kind, ExprKind::Name(_)) || owner(subject).is_some()).then_some(chain)
}

fn owner<'e>(expr: &'e Expr<'e>) -> Option<&'e Expr<'e>> {
    match &expr.kind {
        ExprKind::Attribute(owner, _) | ExprKind::Index(owner, _) => Some(owner),
        _ => None,
    }
}

fn wrap<'e>(chain: &[&'e Expr<'e>], used: Use, test: &str, quoting: Quoting) -> Wrap<'e> {
    let is_part = |parent: &Expr, child: &Expr| match &parent.kind {
        ExprKind::Attribute(base, _)
        | ExprKind::Index(base, _)
        | ExprKind::Slice(base, _)
        | ExprKind::Call(base, _) => ptr::eq(&**base, child),
        _ => false,
    };
    let climb = |joins: &dyn Fn(&Expr, &Expr) -> bool| {
        (1..chain.len()).rfind(|&at| !joins(chain[at - 1], chain[at])).unwrap_or(0)
    };
    let around = |at: usize, before: &str, after: String| Wrap {
        expr: chain[at],
        before: before.to_owned(),
        after,
    };

    // The author has said what stands in for a missing value, and `default` replaces none too.
    let path = climb(&is_part);
    if let Some(ExprKind::Filter(subject, name, _)) =
        chain[..path].last().map(|parent| &parent.kind)
        && matches!(name.text, "default" | "d")
        && ptr::eq(&**subject, chain[path])
    {
        return around(path, "(", format!(" if {test} else none)"));
    }

    let unit = climb(&|parent, child| match &parent.kind {
        ExprKind::Filter(subject, ..) | ExprKind::Test(subject, ..) => ptr::eq(&**subject, child),
        ExprKind::Binary(op, ..) => *op != BinaryOp::Concat,
        ExprKind::Compare(..)
        | ExprKind::Call(..)
        | ExprKind::Not(_)
        | ExprKind::Unary(..)
        | ExprKind::Index(..)
        | ExprKind::Slice(..) => true,
        _ => is_part(parent, child),
    });
    let (parent, used) = (chain[..unit].last().map(|it| &it.kind), use_of(&chain[..=unit], used));
    if asks_for_absence(chain[unit]) {
        return around(unit, &format!("(not {test} or "), ")".into());
    }
    if used == Use::Condition
        || matches!(chain[unit].kind, ExprKind::Compare(..) | ExprKind::Test(..) | ExprKind::Not(_))
    {
        return around(unit, &format!("{test} and "), String::new());
    }
    let text = |text: &str| {
        if quoting == Quoting::Single { format!("\"{text}\"") } else { format!("'{text}'") }
    };
    let filter = if let ExprKind::Filter(_, name, _) = &chain[unit].kind { name.text } else { "" };
    let otherwise = match (filter, used) {
        ("tojson" | "json", _) => text("null"),
        ("length" | "count" | "sum" | "int" | "float", _) => "0".to_owned(),
        (_, Use::Items) => "[]".to_owned(),
        (_, Use::Print) => text(""),
        _ => "none".to_owned(),
    };
    let binds_tighter = matches!(
        parent,
        Some(ExprKind::And(..) | ExprKind::Or(..) | ExprKind::If { .. } | ExprKind::Binary(..))
    );
    let (open, close) = if binds_tighter || used == Use::Items { ("(", ")") } else { ("", "") };
    around(unit, open, format!(" if {test} else {otherwise}{close}"))
}

/// What is done with the last of `chain`, if the tag does `used` with the first.
fn use_of(chain: &[&Expr], used: Use) -> Use {
    chain.windows(2).fold(used, |used, pair| match &pair[0].kind {
        ExprKind::If { condition: first, .. }
        | ExprKind::And(first, _)
        | ExprKind::Or(first, _) => {
            if ptr::eq(&**first, pair[1]) {
                Use::Condition
            } else {
                used
            }
        }
        ExprKind::Not(_) => Use::Condition,
        ExprKind::Binary(BinaryOp::Concat, ..) => Use::Print,
        _ => Use::Value,
    })
}

/// `x is not defined` and `x is undefined`, which hold if the way to `x` is missing too.
fn asks_for_absence(expr: &Expr) -> bool {
    let is_test = |expr: &Expr, wanted| matches!(&expr.kind, ExprKind::Test(_, name, _) if name.text == wanted);
    is_test(expr, "undefined")
        || matches!(&expr.kind, ExprKind::Not(inner) if is_test(inner, "defined"))
}
