//! Text and tags, with Jinja2's rules of scope where minijinja's differ.

use super::{IMPLICIT_PARAMETERS, Rewriter, Scope};
use crate::template::tree::{Expr, ExprKind, Loop, Macro, Node};
use crate::template::{text, unix_lines};

impl Rewriter<'_> {
    pub(super) fn nodes(&mut self, nodes: &[Node]) {
        let mut extends = false;
        for node in nodes {
            extends |= matches!(node, Node::Extends(_));
            // Outside its blocks, a template that extends another prints nothing.
            if !(extends && matches!(node, Node::Print(_))) {
                self.node(node);
            }
        }
    }

    fn node(&mut self, node: &Node) -> &mut Self {
        match node {
            Node::Text(text, at) => self.mark(*at).text(text),
            Node::Print(value) => self.put("{{ ").mark(value.at).expression(value).put(" }}"),
            Node::If { condition, then, otherwise } => self.branches(condition, then, otherwise),
            Node::For(each) => self.for_loop(each),
            Node::Set { target, value } => self.hold("held", value).assign(target, "held"),
            Node::Capture { target, filters, body } => self.capture(target, filters, body),
            Node::With { bindings, body } => {
                // Every value is read before any name is set.
                self.put("{%with%}");
                for (slot, (_, value)) in bindings.iter().enumerate() {
                    self.hold(&format!("held{slot}"), value);
                }
                for (slot, (target, _)) in bindings.iter().enumerate() {
                    self.assign(target, &format!("held{slot}"));
                }
                self.body(body).put("{%endwith%}")
            }
            Node::Macro(definition) => {
                self.define(definition).put("{%set ").name(definition.name).put("=defined%}")
            }
            Node::CallBlock { call, caller } => {
                self.define(caller).put("{{ ").call_with_caller(call).put(" }}")
            }
            Node::Block { name, body } => {
                let name = Scope::Shared.identifier(name);
                self.put("{%block ").put(&name).put("%}").body(body).put("{%endblock%}")
            }
            Node::AutoEscape { enabled, body } => {
                self.put("{%autoescape ").operand(enabled).hook("truth", enabled.at).put("%}");
                self.body(body).put("{%endautoescape%}")
            }
            Node::Extends(file) => self.file("extends ", file, true, false).put("%}"),
            Node::Include { file, ignore_missing, with_context } => {
                // What the file sets must not outlive it.
                self.put("{%with%}").file("include ", file, *with_context, *ignore_missing);
                self.put("%}{%endwith%}")
            }
            Node::Import { file, alias, with_context } => {
                self.file("import ", file, *with_context, false);
                self.put(" as ").name(alias.text).put("%}")
            }
            Node::FromImport { file, names, with_context } => {
                self.file("import ", file, *with_context, false).put(" as module%}");
                for (name, alias) in names {
                    self.put("{%set ").name(alias.unwrap_or(*name).text).put("=module");
                    self.lookup("item", name.at, file.at, |this| this.string(name.text)).put("%}");
                }
                self
            }
        }
    }

    fn body(&mut self, nodes: &[Node]) -> &mut Self {
        self.nodes(nodes);
        self
    }

    /// Literal text, written so that no brace in it, or in a variable's value, can start a tag.
    fn text(&mut self, written: &str) -> &mut Self {
        let resolved = text::resolve(written, self.variables);
        for (index, piece) in unix_lines(&resolved).split('{').enumerate() {
            let is_harmless = piece.starts_with(|next| next != '%' && next != '#');
            match index {
                0 => self.put(piece),
                _ if is_harmless => self.put("{").put(piece),
                _ => self.put("{{'{'}}").put(piece),
            };
        }
        self
    }

    fn branches(&mut self, condition: &Expr, then: &[Node], mut rest: &[Node]) -> &mut Self {
        self.put("{%if ").truth(condition).put("%}").body(then);
        while let [Node::If { condition, then, otherwise }] = rest {
            self.put("{%elif ").truth(condition).put("%}").body(then);
            rest = otherwise;
        }
        if !rest.is_empty() {
            self.put("{%else%}").body(rest);
        }
        self.put("{%endif%}")
    }

    fn for_loop(&mut self, each: &Loop) -> &mut Self {
        self.put("{%for ").mark(each.target.at).target(&each.target).put(" in ");
        self.operand(&each.items).hook("items", each.items.at);
        if let ExprKind::Tuple(_) = each.target.kind {
            self.put("(true)");
        }
        if let Some(filter) = &each.filter {
            self.put(" if ").truth(filter);
        }
        self.put(if each.recursive { " recursive%}" } else { "%}" });
        // minijinja applies the filter to the outermost items only.
        let filter = each.filter.as_ref().filter(|_| each.recursive);
        if let Some(filter) = filter {
            self.put("{%if ").truth(filter).put("%}");
        }
        let was_in_loop = std::mem::replace(&mut self.in_loop, true);
        self.body(&each.body).put(filter.map_or("", |_| "{%endif%}"));
        self.in_loop = was_in_loop;
        self.put("{%else%}").body(&each.otherwise).put("{%endfor%}")
    }

    fn target(&mut self, target: &Expr) -> &mut Self {
        match &target.kind {
            ExprKind::Name(name) => self.name(name),
            _ => {
                self.put("(");
                target.for_each_child(|part| _ = self.target(part).put(","));
                self.put(")")
            }
        }
    }

    /// A value is held under another name before it is assigned: in a macro, minijinja takes
    /// the second `x` of `set x = x + 1` for the new one.
    fn hold(&mut self, slot: &str, value: &Expr) -> &mut Self {
        self.put("{%set ").put(slot).put("=").expression(value).put("%}")
    }

    fn assign(&mut self, target: &Expr, slot: &str) -> &mut Self {
        match &target.kind {
            ExprKind::Attribute(namespace, field) => {
                self.put("{{ ").operand(namespace).hook("assign", target.at);
                self.put("(").string(field.text).put(",").put(slot).put(") }}")
            }
            ExprKind::Tuple(parts) => {
                let slots: Vec<_> = (0..parts.len()).map(|part| format!("{slot}_{part}")).collect();
                self.put("{%set (").mark(target.at).put(&slots.join(",")).put(",)=").put(slot);
                self.hook("items", target.at).put("%}");
                parts.iter().zip(&slots).fold(self, |this, (part, slot)| this.assign(part, slot))
            }
            _ => self.put("{%set ").target(target).put("=").put(slot).put("%}"),
        }
    }

    fn capture(
        &mut self,
        target: &Option<Expr>,
        filters: &Option<Expr>,
        body: &[Node],
    ) -> &mut Self {
        self.put("{%set held%}{%with%}").body(body).put("{%endwith%}{%endset%}");
        if let Some(filters) = filters {
            self.hold("held", filters);
        }
        match target {
            Some(target) => self.assign(target, "held"),
            None => self.put("{{held}}"),
        }
    }

    /// Leaves the macro in `defined`, wrapped so that it takes its arguments as Jinja's do.
    fn define(&mut self, definition: &Macro) -> &mut Self {
        let names = || definition.parameters.iter().map(|(name, _)| name.text);
        self.put("{%macro defined(");
        for (index, implicit) in IMPLICIT_PARAMETERS.into_iter().enumerate() {
            match names().any(|name| name == implicit) {
                true => self.put("unused").number(index).put(","),
                false => self.name(implicit).put(","),
            };
        }
        for name in names() {
            self.name(name).put(",");
        }
        self.put(")%}");
        // Defaults are set in the body, where each can read the parameters before it.
        for (name, default) in &definition.parameters {
            if let Some(default) = default {
                self.put("{%if ").name(name.text).put("|omitted%}").hold("held", default);
                self.put("{%set ").name(name.text).put("=held%}{%endif%}");
            }
        }
        let outer = std::mem::take(&mut self.implicit);
        self.body(&definition.body).put("{%endmacro%}{%set defined=defined|macro(");
        self.string(definition.name).put(",[");
        for name in names() {
            self.string(name).put(",");
        }
        self.put("],'");
        for (index, mentioned) in self.implicit.into_iter().enumerate() {
            self.put(if mentioned { IMPLICIT_PARAMETERS[index] } else { "" });
            self.implicit[index] |= outer[index];
        }
        self.put("')%}")
    }

    fn file(&mut self, tag: &str, file: &Expr, with_context: bool, optional: bool) -> &mut Self {
        let isolated = !with_context || self.scope == Scope::Isolated;
        self.isolates |= isolated;
        self.put("{%").mark(file.at).put(tag).operand(file).hook("file", file.at);
        self.put(&format!("({isolated},{optional})"))
    }
}
