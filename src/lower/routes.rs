//! A step's routes, for success and for errors, and a script's `raises`.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Fix, Level, Remedy, rules};
use crate::ir::scope::Scope;
use crate::ir::{
    Bounded, ErrorAction, ErrorRoute, RetryPolicy, Route, StepGaps, Template, error_kind,
};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Either, Entry, List, Name, Nullable, OnError, Optional, Text};

const KIND_FORM: &str = "a kind is lower-case words joined by dots, such as `git.rejected`";

impl Lowerer<'_> {
    pub fn routes(
        &mut self,
        written: Optional<List<syntax::Route>>,
        gaps: &mut StepGaps,
    ) -> (Vec<Route>, Vec<ErrorRoute>) {
        gaps.routes |= written.is_unread();
        let (mut routes, mut error_routes) = (Vec::new(), Vec::new());
        for Entry { value, span, skipped, .. } in written.value().unwrap_or_default() {
            let is_whole = skipped == Level::Off;
            let is_clear = |when: &Option<Template>| when.as_ref().is_none_or(|when| !when.gap);
            let is_read = value.and_then(|mut route| {
                gaps.routes |= route.retry.get().is_some_and(|retry| retry.max.is_unread());
                if is_whole {
                    self.require_action(&route, span);
                }
                Some(match std::mem::take(&mut route.on_error).entry() {
                    None => is_clear(&routes.push_mut(self.route(route)?).when),
                    Some(on) => is_clear(&error_routes.push_mut(self.error_route(route, on)?).when),
                })
            });
            gaps.routes |= !is_whole || is_read != Some(true);
        }
        (routes, error_routes)
    }

    /// Drops the success routes of a step that never follows any, with a warning.
    pub fn keep_error_routes(
        &mut self,
        routes: &mut Optional<List<syntax::Route>>,
        [message, help]: [&str; 2],
    ) {
        let Some(Entry { value: Some(list), key, .. }) = routes.0.as_deref_mut() else { return };
        let is_ignored = |it: &mut Entry<syntax::Route>| {
            it.value.as_ref().is_some_and(|it| it.on_error.key().or(it.retry.key()).is_none())
        };
        let ignored: Vec<_> = list.extract_if(.., is_ignored).collect();
        if let Some(first) = ignored.first() {
            let span = if list.is_empty() { *key } else { first.span };
            self.report_with_help(rules::IGNORED_KEY, span, message, help);
        }
    }

    /// Reports a route that does not say what to do, or says two things.
    fn require_action(&mut self, route: &syntax::Route, span: Span) {
        match (route.on_error.key(), route.to.key(), route.retry.key()) {
            (None, _, Some(retry)) => self.report_with_help(
                rules::CONFLICTING_KEYS,
                retry,
                "only an error route can have `retry`",
                "add `on_error`, with the kinds of error to retry or `true` for any",
            ),
            (None, None, None) => {
                self.report_message(rules::MISSING_KEY, span, "a route needs `to`")
            }
            (Some(on_error), None, None) => {
                let message = "an error route needs `to` or `retry`";
                self.report_message(rules::MISSING_KEY, on_error, message);
            }
            (Some(_), _, Some(_)) => {
                for (name, key) in [("to", route.to.key()), ("output", route.output.key())] {
                    let Some(key) = key else { continue };
                    let message = format!("`{name}` is ignored on a route with `retry`");
                    let help = "for when the retries are spent, add another error route after it";
                    self.report_with_help(rules::IGNORED_KEY, key, message, help);
                }
            }
            (_, Some(_), None) => {}
        }
    }

    fn route(&mut self, route: syntax::Route) -> Option<Route> {
        let when = self.when(route.when, Scope::Route);
        let to = self.target(&route.to.name()?)?;
        let output = self.entries(route.output.value().unwrap_or_default(), Scope::Route);
        route.retry.key().is_none().then_some(Route { to, when, output })
    }

    fn error_route(&mut self, route: syntax::Route, on: Entry<OnError>) -> Option<ErrorRoute> {
        let (span, when) = (on.span, self.when(route.when, Scope::ErrorRoute));
        let kinds = self.caught_kinds(on);
        let action = match route.retry.entry() {
            Some(retry) => ErrorAction::Retry(retry_policy(retry.value?)),
            None => ErrorAction::Leave {
                to: self.target(&route.to.name()?)?,
                output: self.entries(route.output.value().unwrap_or_default(), Scope::ErrorRoute),
            },
        };
        Some(ErrorRoute { kinds: kinds?, span, when, action })
    }

    fn when(&mut self, when: Nullable<Text>, scope: Scope) -> Option<Template> {
        when.entry().map(|when| match when.value {
            Some(text) => self.condition(text, scope),
            None => self.placeholder(when.span, scope),
        })
    }

    /// Empty for `true`.
    fn caught_kinds(&mut self, on: Entry<OnError>) -> Option<Vec<Spanned<String>>> {
        let written = match on.value? {
            Either::Special(Either::Usual(true)) => return Some(Vec::new()),
            // As any boolean may be, it is quoted or comes from a variable.
            Either::Special(Either::Special(word)) if word.0 == "true" => return Some(Vec::new()),
            Either::Special(Either::Usual(false)) => Vec::new(),
            Either::Special(Either::Special(kind)) => vec![Some(Spanned::new(kind.0, on.span))],
            Either::Usual(list) => list.into_iter().map(Entry::name).collect(),
        };
        if written.is_empty() {
            let help = "name a kind, or write `true` for any; a success route has no `on_error`";
            let message = "this `on_error` takes no error";
            self.report_with_help(rules::INVALID_VALUE, on.span, message, help);
            return None;
        }
        let kinds: Vec<_> = written.into_iter().map(|kind| self.error_kind(kind?)).collect();
        kinds.into_iter().collect()
    }

    fn error_kind(&mut self, kind: Spanned<String>) -> Option<Spanned<String>> {
        if error_kind::is_well_formed(&kind) {
            return Some(kind);
        }
        let message = format!("`{}` is not a kind of error", *kind);
        let found = Diagnostic::new(rules::INVALID_VALUE, kind.span, message);
        let is_meant = |it: &&&error_kind::ErrorKind| it.name.ends_with(&format!(".{}", *kind));
        self.report(match error_kind::ALL.iter().find(is_meant) {
            Some(meant) => found
                .help(format!("did you mean `{}`?", meant.name))
                .fix(Fix::suggested(kind.span, meant.name)),
            None if kind.contains('*') => {
                found.help("there are no wildcards: list the kinds, or write `true` for any")
            }
            None => found.help(KIND_FORM),
        });
        None
    }

    pub fn raises(
        &mut self,
        written: Nullable<List<Name>>,
        gaps: &mut StepGaps,
    ) -> Vec<Spanned<String>> {
        self.forbid_empty(&written, "raises");
        let mut kinds = indexmap::IndexMap::new();
        for entry in written.value().unwrap_or_default() {
            let Some(kind) = entry.name().and_then(|kind| self.error_kind(kind)) else {
                gaps.routes = true;
                continue;
            };
            if error_kind::is_reserved(&kind) {
                let message = format!("a script cannot raise `{}`, which is reserved", *kind);
                let help =
                    "list only the script's own kinds; routes take built-in ones without this";
                self.report_with_help(rules::INVALID_VALUE, kind.span, message, help);
            } else if let Some(&first) = kinds.get(&*kind) {
                let message = format!("`{}` is listed twice", *kind);
                let found = Diagnostic::new(rules::INVALID_VALUE, kind.span, message);
                self.report(
                    found
                        .related(first, "first listed here")
                        .help("remove this one")
                        .remedy(Remedy::Remove(kind.span)),
                );
            } else {
                kinds.insert(kind.value, kind.span);
            }
        }
        kinds.into_iter().map(|(kind, span)| Spanned::new(kind, span)).collect()
    }
}

fn retry_policy(retry: syntax::RouteRetry) -> RetryPolicy {
    RetryPolicy {
        max: retry.max.number().map_or(Bounded::of::<3>(), |max| *max),
        backoff: retry.backoff.value().unwrap_or_default(),
        initial_seconds: retry.initial_seconds.number().map_or(5.0, |seconds| *seconds),
        jitter: retry.jitter.number().map_or(0.25, |share| *share),
    }
}
