//! `execution`, `restart`, a server's `secrets`, and the header's `defaults`, `bundle` and `workspace`.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::environment::names;
use crate::ir::{Execution, SecretScope, SecretUse};
use crate::source::{Span, Spanned};
use crate::syntax::{self, List, Map, Nullable, Optional, Persistence};

/// A step or a server that asks for secrets.
pub struct Consumer<'a> {
    pub noun: &'static str,
    pub scope: SecretScope,
    /// Whether it takes headers. Otherwise it takes variables.
    pub is_remote: bool,
    /// Its own `env` or `headers`.
    pub settings: Option<&'a Optional<Map<syntax::Text>>>,
}

impl Lowerer<'_> {
    pub fn defaults(&mut self, defaults: Nullable<syntax::Defaults>) -> Execution {
        let syntax::Defaults { execution, restart } = defaults.value().unwrap_or_default();
        Execution {
            profile: execution.value().and_then(|it| self.checked_name(it.profile.name()?)),
            secrets: Vec::new(),
            restart: restart.value().and_then(|it| it.mode.setting()).unwrap_or_default(),
        }
    }

    pub fn execution(&mut self, step: &mut syntax::Step, defaults: &Execution) -> Execution {
        let Some((execution, restart)) = step.take_execution() else { return Execution::default() };
        let syntax::Execution { profile, secrets } = execution.value().unwrap_or_default();
        let local = |noun, scope, settings| Consumer { noun, scope, is_remote: false, settings };
        let secrets = match step {
            syntax::Step::Script(script) => {
                self.secrets(secrets, &local("a script", SecretScope::Script, Some(&script.env)))
            }
            syntax::Step::Agent(_) => {
                self.secrets(secrets, &local("a model step", SecretScope::Agent, None))
            }
            _ => {
                if let Some(list) = secrets.keyed().filter(|list| !list.is_empty()) {
                    let message = "only scripts, model steps and MCP servers take `secrets`";
                    let help = "put them on the script or the server that needs them";
                    self.report_with_help(rules::MISPLACED_KEY, list.span, message, help);
                }
                Vec::new()
            }
        };
        Execution {
            profile: match profile.key() {
                Some(_) => profile.name().and_then(|name| self.checked_name(name)),
                None => defaults.profile.clone(),
            },
            secrets,
            restart: (restart.value())
                .map_or(defaults.restart, |it| it.mode.setting().unwrap_or_default()),
        }
    }

    pub fn secrets(
        &mut self,
        written: Nullable<List<syntax::SecretUse>>,
        consumer: &Consumer,
    ) -> Vec<SecretUse> {
        let settings = consumer.settings.and_then(Optional::get).into_iter().flat_map(|it| &it.0);
        let key = |name: &str| match consumer.is_remote {
            true => name.to_ascii_lowercase(),
            false => name.to_owned(),
        };
        let mut taken: FxHashMap<_, _> = settings.map(|(name, it)| (key(name), it.key)).collect();
        let mut secrets = Vec::new();
        for entry in written.value().into_iter().flatten() {
            let Some(used) = entry.value.and_then(|it| self.secret(it, consumer)) else { continue };
            let Spanned { value: name, span } = &used.delivery;
            if let Some(first) = taken.insert(key(name), *span) {
                let message = format!("`{name}` is given twice, so one value would be lost");
                let found = Diagnostic::new(rules::CONFLICTING_KEYS, *span, message);
                self.report(found.related(first, "the other one").help("remove one of them"));
            }
            secrets.push(used);
        }
        secrets
    }

    fn secret(&mut self, written: syntax::SecretUse, consumer: &Consumer) -> Option<SecretUse> {
        let name = written.r#ref.name().and_then(|name| self.checked_name(name));
        let delivery = written.delivery.keyed().and_then(|it| self.delivery(it, consumer));
        let (scope, fitting) = (written.scope.spanned()?, consumer.scope.name());
        if *scope != consumer.scope {
            let message = format!("a secret for {} needs `scope: {fitting}`", consumer.noun);
            let found = Diagnostic::new(rules::INVALID_VALUE, scope.span, message);
            self.report(found.fix(Fix::suggested(scope.span, fitting)));
            return None;
        }
        Some(SecretUse { name: name?, scope, delivery: delivery? })
    }

    fn delivery(
        &mut self,
        written: Spanned<syntax::Delivery>,
        consumer: &Consumer,
    ) -> Option<Spanned<String>> {
        let Spanned { value: syntax::Delivery { env, header }, span } = written;
        self.require_one_of([("env", env.key()), ("header", header.key())], "`delivery`", span);
        let (key, own, other, rule) = match consumer.is_remote {
            true => ("header", header, env, names::HEADER),
            false => ("env", env, header, names::VARIABLE),
        };
        if let Some(wrong) = other.key().filter(|_| own.key().is_none()) {
            let message = format!("{} gets a secret only by `{key}`", consumer.noun);
            self.report_message(rules::MISPLACED_KEY, wrong, message);
        }
        rule.check(own.name()?).map_err(|found| self.report(*found)).ok()
    }

    fn checked_name(&mut self, name: Spanned<String>) -> Option<Spanned<String>> {
        names::ENTRY.check(name).map_err(|found| self.report(*found)).ok()
    }

    pub fn check_bundle(&mut self, bundle: Nullable<syntax::Bundle>) {
        let Some(syntax::Bundle { assets, additional_roots }) = bundle.value() else { return };
        let paths = |list: Optional<List<syntax::Name>>| {
            list.value().into_iter().flatten().filter_map(syntax::Entry::name)
        };
        for glob in paths(assets) {
            let is_absolute = Path::new(&*glob).is_absolute() || glob.starts_with(['/', '\\', '~']);
            if is_absolute || glob.trim().is_empty() {
                let message =
                    "an asset must be a glob relative to the workflow's file, without `~`";
                self.report_message(rules::INVALID_VALUE, glob.span, message);
            }
        }
        for root in paths(additional_roots).filter(|root| root.trim().is_empty()) {
            self.report_message(rules::INVALID_VALUE, root.span, "a root cannot be blank");
        }
    }

    /// Where the root asks for its workspace to be kept.
    pub fn retained_workspace(
        &mut self,
        workspace: Nullable<syntax::Workspace>,
        is_root: bool,
    ) -> Option<Span> {
        let Spanned { value: workspace, span } = workspace.keyed()?;
        if !is_root {
            let message = "a called workflow has no `workspace` of its own";
            let help = format!("set it in {}", self.root_name());
            self.report_with_help(rules::MISPLACED_KEY, span, message, help);
            return None;
        }
        Some(workspace.persistence.setting().filter(|it| **it != Persistence::Ephemeral)?.span)
    }
}
