//! Methods that are given a name, and may be called by it later.

use std::rc::Rc;

use super::TemplateEval;
use super::expressions::MUTATORS;
use super::members::methods_of;
use crate::check::eval::value::{Case, Method, Value};
use crate::ir::Type;
use crate::template::builtins;
use crate::template::tree::{Expr, ExprKind};

impl<'p> TemplateEval<'_, 'p> {
    /// The value of something that is named or called. Only there can a method stay one.
    pub(super) fn bindable(&mut self, expr: &Expr<'p>) -> Value<'p> {
        match (&expr.kind, self.files) {
            (ExprKind::Name(name), _) => {
                self.spend();
                self.name(name, expr.at)
            }
            (ExprKind::Attribute(base, name), Some((_, file))) if is_method(name.text) => {
                self.spend();
                let owner = self.strict_value(base);
                if !self.has_method(&owner, name.text) {
                    let owner = self.as_record(owner, name.text);
                    return self.attribute(&owner, *name);
                }
                if MUTATORS.contains(&name.text) {
                    self.changed(base, &[]);
                }
                Case::Method(Rc::new(Method { owner, name: *name, file })).into()
            }
            _ => self.value(expr),
        }
    }

    /// A local as data: a method in it is then an attribute that was not called.
    pub(super) fn uncalled(&mut self, local: Value<'p>) -> Value<'p> {
        if !local.0.iter().any(|(_, case)| matches!(case, Case::Method(_))) {
            return local;
        }
        let mut value = Value::default();
        for (when, case) in local.0 {
            let Case::Method(method) = case else {
                value.add(self.logic(), when, case);
                continue;
            };
            let files = self.files;
            self.files = files.map(|(root, _)| (root, method.file));
            let read = self.assuming(when, |eval| eval.attribute(&method.owner, method.name));
            self.files = files;
            value.add_all(self.logic(), when, read);
        }
        value
    }

    /// Whether `name` is a method of `owner`, and cannot be one of its fields.
    fn has_method(&mut self, owner: &Value<'p>, name: &str) -> bool {
        let declared_inputs = self.facts.declares_inputs().then(|| self.facts.inputs_term());
        owner.operands(self.logic()).iter().any(|operand| {
            let may_be_field = operand.ty.as_object().is_some_and(|object| {
                object.members.contains_key(name)
                    || (object.rest == Some(Type::Unknown) && declared_inputs != Some(operand.term))
            });
            !may_be_field && builtins::find(methods_of(&operand.ty), name).is_some()
        })
    }
}

pub fn is_method(name: &str) -> bool {
    [builtins::TEXT_METHODS, builtins::LIST_METHODS, builtins::MAP_METHODS]
        .iter()
        .any(|methods| builtins::find(methods, name).is_some())
}
