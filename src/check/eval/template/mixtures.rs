//! Written lists and the values of mappings, whose items are known one by one and differ in kind.

use super::TemplateEval;
use super::expressions::is_numeric;
use super::members::item_type;
use super::signatures::kinds_of;
use crate::check::explain::article;
use crate::check::logic::{Cond, Term, TermId};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::Type;
use crate::template::builtins::Kinds;
use crate::template::tree::Extent;

/// What a builtin needs of the items that it is given.
pub enum Need {
    Each(Kinds),
    Order,
}

impl TemplateEval<'_, '_> {
    /// Notes an item that `user` refuses. Items of one kind are checked by their common type instead.
    pub(super) fn check_mixture(&mut self, list: TermId, need: Need, at: Extent, user: &str) {
        if !item_type(&self.logic()[list].ty).is_unknown() {
            return;
        }
        let mut types = self.sure_items(list);
        types.retain(|ty| ty.kind().is_some());
        let Some(first) = types.first().filter(|_| !self.mutates()) else { return };
        let message = match need {
            Need::Each(takes) => (types.iter().find(|ty| !kinds_of(ty).overlaps(takes)))
                .map(|ty| format!("`{user}` cannot take an item that is {}", article(ty))),
            Need::Order => (types.iter())
                .find(|ty| ty.kind() != first.kind() && !(is_numeric(ty) && is_numeric(first)))
                .map(|ty| {
                    format!("`{user}` cannot compare {} with {}", article(first), article(ty))
                }),
        };
        if let Some(message) = message {
            self.fail(Cond::TRUE, |eval| {
                Diagnostic::new(rules::TYPE_MISMATCH, eval.span(at), message)
                    .help("convert the items first, with `map`")
            });
        }
    }

    /// The types of the items that `list` always has.
    fn sure_items(&self, list: TermId) -> Vec<Type> {
        let logic = &self.facts.flow.logic;
        match &logic[list].term {
            Term::Applied("[]" | "()", items) => {
                items.iter().map(|&item| logic[item].ty.clone()).collect()
            }
            Term::Applied("list", operands) => self.sure_items(operands[0]),
            Term::Applied("values", operands) => (logic[operands[0]].ty.as_object().into_iter())
                .flat_map(|object| object.members.values())
                .filter(|member| member.required)
                .map(|member| member.ty.clone())
                .collect(),
            _ => Vec::new(),
        }
    }
}
