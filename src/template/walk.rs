//! Every tag and every expression of a template, whether or not a rendering would reach it.

use std::iter;

use super::tree::{Expr, Node};

/// Each node before those inside it, in the order of the text.
pub fn nodes<'n, 'a>(roots: &'n [Node<'a>]) -> impl Iterator<Item = &'n Node<'a>> {
    let mut pending = Vec::from_iter(roots.iter().rev());
    iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(bodies(node).into_iter().flatten().rev());
        Some(node)
    })
}

/// The expressions at every depth that are evaluated, which the targets of assignments are not.
pub fn expressions<'n, 'a>(roots: &'n [Node<'a>]) -> impl Iterator<Item = &'n Expr<'a>> {
    nodes(roots).flat_map(operands).flat_map(parts)
}

/// An expression, and all those inside it.
pub fn parts<'n, 'a>(whole: &'n Expr<'a>) -> impl Iterator<Item = &'n Expr<'a>> {
    let mut pending = vec![whole];
    iter::from_fn(move || {
        let expr = pending.pop()?;
        expr.for_each_child(|child| pending.push(child));
        Some(expr)
    })
}

fn bodies<'n, 'a>(node: &'n Node<'a>) -> [&'n [Node<'a>]; 2] {
    match node {
        Node::If { then, otherwise, .. } => [then, otherwise],
        Node::For(each) => [&each.body, &each.otherwise],
        Node::Macro(inner) | Node::CallBlock { caller: inner, .. } => [&inner.body, &[]],
        Node::Capture { body, .. }
        | Node::With { body, .. }
        | Node::Block { body, .. }
        | Node::AutoEscape { body, .. } => [body, &[]],
        Node::Text(..)
        | Node::Print(_)
        | Node::Set { .. }
        | Node::Extends(_)
        | Node::Include { .. }
        | Node::Import { .. }
        | Node::FromImport { .. } => [&[], &[]],
    }
}

/// The expressions that a tag itself evaluates.
fn operands<'n, 'a>(node: &'n Node<'a>) -> Vec<&'n Expr<'a>> {
    match node {
        Node::Text(..) | Node::Block { .. } => Vec::new(),
        Node::Print(only)
        | Node::Extends(only)
        | Node::If { condition: only, .. }
        | Node::Set { value: only, .. }
        | Node::AutoEscape { enabled: only, .. }
        | Node::Include { file: only, .. }
        | Node::Import { file: only, .. }
        | Node::FromImport { file: only, .. } => vec![only],
        Node::For(each) => iter::once(&each.items).chain(&each.filter).collect(),
        Node::Capture { filters, .. } => filters.iter().collect(),
        Node::With { bindings, .. } => bindings.iter().map(|(_, value)| value).collect(),
        Node::Macro(inner) => inner.parameters.iter().flat_map(|(_, default)| default).collect(),
        Node::CallBlock { call, caller } => {
            caller.parameters.iter().flat_map(|(_, default)| default).chain([call]).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::parse;
    use crate::template::tree::ExprKind;

    #[test]
    fn every_name_that_is_read_is_found_and_no_other() {
        let tree = parse(
            "z {# z #}{% if a %}{{ b }}{% elif c %}{% else %}{% set z = d %}{% endif %}\
             {% for z in e if f %}{% with z = g %}{{ 'z' ~ h.z }}{% endwith %}{% else %}{{ i }}{% endfor %}\
             {% macro z(z=j) %}{% set z | z(k) %}{{ l }}{% endset %}{% endmacro %}\
             {% call(z=m) n() %}{% block z %}{% include o %}{% endblock %}{% endcall %}",
        )
        .unwrap();
        let names = expressions(&tree)
            .filter_map(|it| if let ExprKind::Name(name) = it.kind { Some(name) } else { None });
        assert_eq!(String::from_iter(names), "abcdefghijklmno");
    }
}
