//! What a sub-workflow needs of its inputs, to be held against what each caller gives.

use super::TemplateEval;
use super::signatures::kinds_of;
use crate::check::eval::value::Value;
use crate::check::logic::{Cond, Term};
use crate::ir::Type;
use crate::template::builtins::kinds::{self, Kinds};
use crate::template::tree::{Expr, ExprKind, Extent};

impl<'p> TemplateEval<'_, 'p> {
    /// Notes that this must be there, and so that what holds it must not be null.
    pub(super) fn note_read(&mut self, value: &Value<'p>, written: &Expr<'p>) {
        let (base, at) = match &written.kind {
            ExprKind::Attribute(base, field) => (base, field.at),
            ExprKind::Index(base, key) => (base, key.at),
            _ => return self.note_need(value, None, written.at),
        };
        self.note_need(value, None, at);
        if let Some(&Term::Key(owner, _)) = value.only_term().map(|term| &self.logic()[term].term) {
            self.note_operand(&owner.into(), base, |_| kinds::ANY.without(kinds::NONE));
        }
    }

    /// Notes that an operand must be of one of the kinds that `takes` gives.
    pub(super) fn note_operand(
        &mut self,
        value: &Value<'p>,
        written: &Expr<'p>,
        takes: impl FnOnce(&mut Self) -> Kinds,
    ) {
        let Some(term) = value.only_term().filter(|_| self.facts.is_called) else { return };
        // An input is taken to be as declared, so a `default` around it leaves no trace in its value.
        let is_plain = matches!(written.kind, ExprKind::Attribute(..) | ExprKind::Index(..));
        if is_plain || self.facts.input_of(term).is_none() {
            let takes = takes(self);
            self.note_need(value, Some(takes), written.at);
        }
    }

    pub(super) fn note_need(&mut self, value: &Value<'p>, takes: Option<Kinds>, at: Extent) {
        // A mapping that has been updated may hold more than its caller gave.
        if self.facts.is_called
            && self.updated.is_empty()
            && let Some(term) = value.only_term()
        {
            self.facts.note_input_use(term, takes, self.location(at), self.frame);
        }
    }

    /// The type of the other operand, if that is of one kind.
    pub(super) fn plain_type(&mut self, value: &Value<'p>) -> Type {
        let ty = value.ty(self.logic(), Cond::TRUE);
        if ty.kind().is_some() { ty } else { Type::Unknown }
    }

    /// Notes that the kind of this value is tested.
    pub(super) fn note_tested(&mut self, value: &Value<'p>) {
        let term = value.terms().next().filter(|_| self.facts.is_called);
        let input = term.and_then(|(_, term)| self.facts.input_of(term));
        self.facts.types.tested_inputs.extend(input.map(|input| input.name.value.clone()));
    }
}

/// The kinds of data whose type `fits`.
pub fn kinds_where(fits: impl Fn(&Type) -> bool) -> Kinds {
    let (list, mapping) = (Type::list(Type::Unknown), Type::map(Type::Unknown));
    let types = [Type::Null, Type::Bool, Type::NUMBER, Type::String, list, mapping];
    types.iter().filter(|ty| fits(ty)).map(kinds_of).fold(Kinds::default(), Kinds::or)
}
