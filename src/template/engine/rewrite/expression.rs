//! Expressions as chains of hooks.

use super::{IMPLICIT_PARAMETERS, Rewriter, Scope, Site};
use crate::template::tree::{Argument, CompareOp, Expr, ExprKind, Extent, Literal, Name};

impl Rewriter<'_> {
    pub(super) fn expression(&mut self, expr: &Expr) -> &mut Self {
        let at = expr.at;
        match &expr.kind {
            ExprKind::Name("loop") if self.in_loop => self.put("loop"),
            ExprKind::Name(name) => self.read(name, at, &[]),
            ExprKind::Literal(literal) => self.literal(literal),
            ExprKind::Captured => self.put("held"),
            ExprKind::List(_) => self.collection("list", expr),
            ExprKind::Tuple(_) => self.collection("tuple", expr),
            ExprKind::Map(_) => self.collection("mapping", expr),
            ExprKind::Format(_) => self.collection("concatenate", expr),
            ExprKind::Attribute(base, name) => self.attribute(base, name, at),
            ExprKind::Index(base, index) => {
                let hook = if self.bare { "bare_item" } else { "item" };
                self.operand(base).lookup(hook, at, base.at, |this| this.expression(index))
            }
            ExprKind::Slice(base, bounds) => self.slice(base, &bounds[..], at),
            ExprKind::Not(operand) => self.operand(operand).hook("not", operand.at),
            ExprKind::Unary(operator, operand) => {
                self.operand(operand).hook("unary", at).put("(").string(operator.symbol()).put(")")
            }
            ExprKind::Binary(operator, left, right) => {
                self.operand(left).operator("binary", operator.symbol(), right, at)
            }
            ExprKind::And(left, right) => {
                self.truth_of_left(left, true).put(" and ").operand(right)
            }
            ExprKind::Or(left, right) => self.truth_of_left(left, false).put(" or ").operand(right),
            ExprKind::Compare(first, rest) => self.comparisons(first, rest, at),
            ExprKind::If { condition, then, otherwise } => {
                self.operand(then).put(" if ").truth(condition).put(" else ");
                match otherwise {
                    Some(otherwise) => self.expression(otherwise),
                    None => self.put("none|nothing"),
                }
            }
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, at).put(")"),
            ExprKind::Filter(subject, name, arguments) => {
                self.operand(subject).builtin("filter", name, arguments, at)
            }
            ExprKind::Test(subject, name, arguments) => {
                self.operand(subject).builtin("test", name, arguments, at)
            }
        }
    }

    /// An expression that a hook can follow.
    pub(super) fn operand(&mut self, expr: &Expr) -> &mut Self {
        match expr.kind {
            ExprKind::And(..) | ExprKind::Or(..) | ExprKind::If { .. } => {
                self.put("(").expression(expr).put(")")
            }
            _ => self.expression(expr),
        }
    }

    /// An expression of which only the truth matters. It fails if the value is missing.
    pub(super) fn truth(&mut self, expr: &Expr) -> &mut Self {
        match &expr.kind {
            ExprKind::Compare(..) | ExprKind::Not(_) | ExprKind::Test(..) => self.expression(expr),
            _ => self.operand(expr).hook("truth", expr.at),
        }
    }

    /// The left side of `and` or `or`, which is tested and may also be the result.
    fn truth_of_left(&mut self, left: &Expr, is_and: bool) -> &mut Self {
        match (&left.kind, is_and) {
            (ExprKind::And(first, second), true) => {
                self.truth_of_left(first, true).put(" and ").truth_of_left(second, true)
            }
            (ExprKind::Or(first, second), false) => {
                self.truth_of_left(first, false).put(" or ").truth_of_left(second, false)
            }
            (ExprKind::Compare(..) | ExprKind::Not(_) | ExprKind::Test(..), _) => {
                self.operand(left)
            }
            _ => self.operand(left).hook("present", left.at),
        }
    }

    /// Reads `name` and its `fields`, from the last to the first, with one hook. Most templates
    /// are little else, and are compiled much faster so.
    fn read(&mut self, name: &str, at: Extent, fields: &[&Name]) -> &mut Self {
        if let Some(index) = IMPLICIT_PARAMETERS.iter().position(|implicit| *implicit == name) {
            self.implicit[index] = true;
        }
        if self.scope == Scope::Shared && !self.names.contains(name) {
            self.names.insert(name.to_owned());
        }
        let hook = if self.bare { "bare_name" } else { "path" };
        let path = fields.iter().rfold(name.to_owned(), |path, field| path + "." + field.text);
        self.name(name).lookup(hook, at, at, |this| this.string(&path));
        fields.iter().rfold(at, |subject, field| {
            let at = Extent { start: at.start, end: field.at.end };
            self.sites.push(Site { file: self.file, offset: self.source.len(), at, subject });
            at
        });
        self
    }

    fn literal(&mut self, literal: &Literal) -> &mut Self {
        match literal {
            Literal::None => self.put("none"),
            Literal::Bool(flag) => self.put(&flag.to_string()),
            Literal::Int(number) => self.put(&number.to_string()),
            Literal::Float(number) if number.is_infinite() => self.put("1e999"),
            Literal::Float(number) => self.put(&format!("{number:e}")),
            Literal::Text(text) => self.string(text),
        }
    }

    fn collection(&mut self, hook: &str, expr: &Expr) -> &mut Self {
        self.put("[");
        expr.for_each_child(|item| _ = self.expression(item).put(","));
        self.put("]").hook(hook, expr.at)
    }

    fn attribute(&mut self, base: &Expr, name: &Name, at: Extent) -> &mut Self {
        let (mut root, mut fields) = (base, vec![name]);
        while let ExprKind::Attribute(inner, field) = &root.kind {
            fields.push(field);
            root = inner;
        }
        match root.kind {
            ExprKind::Name(first) if !self.bare && first != "loop" && root.at.start == at.start => {
                self.read(first, root.at, &fields)
            }
            _ => {
                let hook = if self.bare { "bare_field" } else { "item" };
                self.operand(base).lookup(hook, at, base.at, |this| this.string(name.text))
            }
        }
    }

    fn slice(&mut self, base: &Expr, bounds: &[Option<Expr>], at: Extent) -> &mut Self {
        self.operand(base).hook("slice", at).put("(");
        for bound in bounds {
            match bound {
                Some(bound) => self.expression(bound).put(","),
                None => self.put("none,"),
            };
        }
        self.put(")")
    }

    fn operator(&mut self, hook: &str, symbol: &str, right: &Expr, at: Extent) -> &mut Self {
        self.hook(hook, at).put("(").string(symbol).put(",").expression(right).put(")")
    }

    /// In `a < b < c`, `b` is evaluated once, and `c` only if it is needed.
    fn comparisons(&mut self, first: &Expr, rest: &[(CompareOp, Expr)], at: Extent) -> &mut Self {
        if let [(operator, right)] = rest {
            return self.operand(first).operator("compare", operator.symbol(), right, at);
        }
        self.put("(").operand(first);
        for (index, (operator, right)) in rest.iter().enumerate() {
            self.put(if index == 0 { "" } else { " and none|last_compared" });
            self.operator("compare_and_keep", operator.symbol(), right, at);
        }
        self.put(")")
    }

    /// A call, without its closing bracket.
    fn call(&mut self, callee: &Expr, arguments: &[Argument], at: Extent) -> &mut Self {
        match (&callee.kind, arguments) {
            (ExprKind::Name(name), _) if self.bare => {
                self.put("none").lookup("bare_function", at, at, |this| this.string(name))
            }
            // Only minijinja itself can make these three calls.
            (ExprKind::Name("loop"), [Argument::Positional(items)]) if self.in_loop => {
                return self.mark(at).put("loop(").operand(items).hook("items", items.at);
            }
            (ExprKind::Name("super"), []) => return self.mark(at).put("super("),
            (ExprKind::Attribute(base, block), []) if base.kind == ExprKind::Name("self") => {
                let block = Scope::Shared.identifier(block.text);
                return self.mark(at).put("self.").put(&block).put("(");
            }
            _ => self.operand(callee),
        };
        self.hook("call", at).put("(").arguments(arguments)
    }

    pub(super) fn call_with_caller(&mut self, call: &Expr) -> &mut Self {
        let ExprKind::Call(callee, arguments) = &call.kind else { return self.expression(call) };
        self.operand(callee)
            .hook("call", call.at)
            .put("(")
            .arguments(arguments)
            .put("caller=defined)")
    }

    fn builtin(
        &mut self,
        hook: &str,
        name: &Name,
        arguments: &[Argument],
        at: Extent,
    ) -> &mut Self {
        self.hook(hook, at).put("(").string(name.text).put(",").arguments(arguments).put(")")
    }

    fn arguments(&mut self, arguments: &[Argument]) -> &mut Self {
        for argument in arguments {
            match argument {
                Argument::Positional(value) => self.expression(value),
                Argument::Keyword(name, value) => {
                    self.put("**{").string(name).put(":").expression(value).put("}")
                }
                Argument::Spread(items) => self.put("*").operand(items).hook("items", items.at),
                Argument::SpreadKeywords(map) => {
                    self.put("**").operand(map).hook("present", map.at)
                }
            };
            self.put(",");
        }
        self
    }
}
