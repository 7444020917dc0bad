//! Macros, which see the names around their definition and not those around their call.

use std::rc::Rc;

use super::statements::find;
use super::{TemplateEval, unmatchable};
use crate::check::eval::value::{Callable, Case, Extras, Locals, Value};
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, rules};
use crate::template::tree::{Argument, Expr, ExprKind, Macro};
use crate::template::walk;

/// The name of the body of a `{% call %}` block.
pub const CALLER: &str = "caller";

impl<'p> TemplateEval<'_, 'p> {
    pub(super) fn define(&mut self, definition: &Macro<'p>) -> Value<'p> {
        let Some((_, file)) = self.files else { return self.unknown() };
        let callable = Rc::new(Callable {
            definition: Rc::new(definition.clone()),
            takes: Extras::of(definition),
            file,
            without_context: self.mode.without_context,
            scope: self.scopes.last().map(|&(id, _)| id),
            module: None,
        });
        // Even if it is never called, its filters must exist and an editor wants its names.
        self.assuming(Cond::FALSE, |eval| eval.expand(&callable, Vec::new()));
        Case::Macro(callable).into()
    }

    /// Follows a call of a macro, and gives its text.
    pub(super) fn expand(&mut self, callable: &Callable<'p>, arguments: Locals<'p>) -> Value<'p> {
        let Macro { parameters, body, .. } = &*callable.definition;
        let (scopes, locals) = self.seen_by(callable, &arguments);
        let hidden = (self.scopes.split_off(scopes), self.locals.split_off(locals));
        let (reported, mismatched) = (self.state.diagnostics.len(), self.mismatches.len());
        let text = self.captured(|eval| {
            eval.inside(callable.file, callable.without_context, |eval| {
                eval.locals.extend(callable.module.iter().flat_map(exported));
                for name in ["varargs", "kwargs"] {
                    let anything = eval.unknown();
                    eval.locals.push((name, anything));
                }
                eval.locals.extend(find(&arguments, CALLER).map(|given| (CALLER, given.clone())));
                for (name, default) in parameters {
                    let value = match (find(&arguments, name.text), default) {
                        (Some(given), _) => given.clone(),
                        (None, Some(default)) => eval.value(default),
                        (None, None) => eval.unknown(),
                    };
                    eval.locals.push((name.text, value));
                }
                eval.nodes(body);
            });
        });
        self.scopes.extend(hidden.0);
        self.locals.extend(hidden.1);
        if self.frame.guard != Cond::FALSE {
            self.note_idle_tests(&callable.definition, reported, mismatched);
        }
        text
    }

    /// A test that is idle in this call may be there for another, so it is kept only if it is idle in all.
    fn note_idle_tests(&mut self, definition: &Rc<Macro<'p>>, reported: usize, mismatched: usize) {
        let is_idle = |found: &mut Diagnostic| {
            [rules::IMPOSSIBLE_COMPARISON, rules::NEVER_DEFINED].contains(&found.rule)
        };
        let mut idle = Vec::from_iter(self.state.diagnostics.extract_if(reported.., is_idle));
        idle.extend(unmatchable(self.mismatches.split_off(mismatched)));
        match self.idle_in_macros.iter_mut().find(|(known, _)| Rc::ptr_eq(known, definition)) {
            Some((_, always)) => always.retain(|it| idle.iter().any(|also| also.span == it.span)),
            None => self.idle_in_macros.push((definition.clone(), idle)),
        }
    }

    /// The body of a `{% call %}` block is passed as the argument `caller`.
    pub(super) fn check_takes_caller(&mut self, call: &Expr<'p>) {
        let ExprKind::Call(callee, _) = &call.kind else { return };
        let ExprKind::Name(name) = callee.kind else { return };
        let Some([(_, Case::Macro(callable))]) = find(&self.locals, name).map(|it| &it.0[..])
        else {
            return;
        };
        let is_declared = callable.definition.parameters.iter().any(|(it, _)| it.text == CALLER);
        if !(is_declared || callable.takes.caller || callable.takes.kwargs) {
            self.fail(Cond::TRUE, |eval| {
                let message =
                    format!("the macro `{name}` does not take the body of a `call` block");
                Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(callee.at), message)
                    .help("print the body in the macro, with `{{ caller() }}`")
            });
        }
    }

    /// How many of the open scopes, and of the locals, a macro sees.
    fn seen_by(&self, callable: &Callable<'p>, arguments: &Locals<'p>) -> (usize, usize) {
        let all = (self.scopes.len(), self.locals.len());
        // A macro that is handed to this one still needs its own scope.
        let is_macro = |value: &Value| value.0.iter().any(|(_, it)| matches!(it, Case::Macro(_)));
        if arguments.iter().any(|(_, value)| is_macro(value))
            || (callable.definition.name != CALLER && find(&self.locals, CALLER).is_some())
        {
            return all;
        }
        if callable.module.is_some() {
            return if callable.without_context { (0, 0) } else { all };
        }
        let inner = callable.scope.map_or(Some(0), |scope| {
            self.scopes.iter().position(|&(id, _)| id == scope).map(|at| at + 1)
        });
        inner.and_then(|at| Some((at, self.scopes.get(at)?.1))).unwrap_or(all)
    }
}

impl Extras {
    fn of(definition: &Macro) -> Self {
        let takes = |name| {
            definition.parameters.iter().all(|(declared, _)| declared.text != name)
                && walk::expressions(&definition.body).any(|it| it.kind == ExprKind::Name(name))
        };
        Self { varargs: takes("varargs"), kwargs: takes("kwargs"), caller: takes(CALLER) }
    }
}

impl<'p> Callable<'p> {
    /// The arguments of a call that must fit the declared parameters.
    pub(super) fn without_extras(&self, arguments: &[Argument<'p>]) -> Vec<Argument<'p>> {
        let (Extras { varargs, kwargs, caller }, declared) =
            (self.takes, &self.definition.parameters);
        let is_extra = |&(at, argument): &(usize, &Argument)| match argument {
            Argument::Positional(_) => varargs && at >= declared.len(),
            Argument::Keyword(name, _) => kwargs || (caller && *name == CALLER),
            Argument::Spread(_) | Argument::SpreadKeywords(_) => false,
        };
        arguments.iter().enumerate().filter(|it| !is_extra(it)).map(|(_, it)| it.clone()).collect()
    }
}

/// The names of an imported file, with each of its own macros able to see the others.
pub fn exported<'p>(module: &Rc<Locals<'p>>) -> Locals<'p> {
    let bound = |value: &Value<'p>| match &value.0[..] {
        [(_, Case::Macro(own))] if own.module.is_none() => {
            let module = Some(module.clone());
            Case::Macro(Rc::new(Callable { module, ..Callable::clone(own) })).into()
        }
        _ => value.clone(),
    };
    module.iter().map(|(name, value)| (*name, bound(value))).collect()
}
