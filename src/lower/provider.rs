//! `runtime.provider`: a name, or a mapping with that provider's settings.

use super::Lowerer;
use super::model::name_list;
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::environment;
use crate::ir::{Api, Choice, Chosen, Endpoint, Provider};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Either, Nullable, Optional, OrMapping};
use crate::template::Text;

type Written = OrMapping<Provider, syntax::Endpoint>;

impl Lowerer<'_> {
    /// `None` if it could not be read.
    pub fn default_provider(
        &mut self,
        written: Optional<Written>,
        is_root: bool,
    ) -> Option<(Choice, Endpoint)> {
        if let Some(name) = self.options.provider.filter(|_| is_root) {
            if let Some(replaced) = written.entry().map(|entry| entry.whole) {
                self.reader.unfixed.retain(|it| !replaced.touches(it.span.file, it.span.start));
            }
            return Some((Choice { name, chosen: Chosen::ByFlag }, Endpoint::default()));
        }
        let by_default = Choice { name: Provider::default(), chosen: Chosen::ByDefault };
        let Some(entry) = written.entry() else { return Some((by_default, Endpoint::default())) };
        let (name, mapping) = match entry.value? {
            Either::Usual(name) => {
                (Some(Spanned::new(name, entry.whole)), syntax::Endpoint::default())
            }
            Either::Special(mapping) if mapping.name.is_unread() => return None,
            Either::Special(mut mapping) => (std::mem::take(&mut mapping.name).setting(), mapping),
        };
        let choice = name.map_or(by_default, |name| self.choice(name, Chosen::InRuntime));
        let chosen_at = name.map_or(entry.key, |name| name.span);
        if self.keys_fit(&mapping, choice.name, chosen_at) {
            let settings = choice.name.capabilities().settings;
            if settings.contains(&"type") {
                self.check_routing(&mapping);
            }
            if settings.contains(&"pool_endpoint") {
                self.check_pool(&mapping, chosen_at);
            }
        }
        Some((choice, self.endpoint(mapping)))
    }

    pub fn choice(&mut self, name: Spanned<Provider>, chosen: fn(Span) -> Chosen) -> Choice {
        if !name.capabilities().runs {
            let message = format!("the `{}` provider can be checked, but not run yet", *name);
            self.report_message(rules::NOT_RUN_YET, name.span, message);
        }
        Choice { name: name.value, chosen: chosen(name.span) }
    }

    /// Reports the keys that are for other providers.
    fn keys_fit(&mut self, it: &syntax::Endpoint, provider: Provider, chosen_at: Span) -> bool {
        let keys = [
            ("base_url", it.base_url.key()),
            ("api_key", it.api_key.key()),
            ("type", it.r#type.key()),
            ("wire_api", it.wire_api.key()),
            ("headers", it.headers.key()),
            ("azure", it.azure.key()),
            ("bearer_token", it.bearer_token.key()),
            ("runtime_url", it.runtime_url.key()),
            ("runtime_token", it.runtime_token.key()),
            ("auth_token", it.auth_token.key()),
            ("native_tools", it.native_tools.key()),
            ("setting_sources", it.setting_sources.key()),
            ("auth_mode", it.auth_mode.key()),
            ("system_prompt_preset", it.system_prompt_preset.key()),
            ("hermes_home", it.hermes_home.key()),
            ("hermes_toolsets", it.hermes_toolsets.key()),
            ("hermes_skip_memory", it.hermes_skip_memory.key()),
            ("hermes_skip_context_files", it.hermes_skip_context_files.key()),
            ("pool_endpoint", it.pool_endpoint.key()),
            ("api_version", it.api_version.key()),
            ("inner_provider", it.inner_provider.key()),
            ("identifier_scope", it.identifier_scope.key()),
            ("egress", it.egress.key()),
            ("lifecycle", it.lifecycle.key()),
            ("auth", it.auth.key()),
        ];
        let mut fit = true;
        for (name, key) in keys {
            let takes_it = |provider: &Provider| provider.capabilities().settings.contains(&name);
            let Some(key) = key.filter(|_| !takes_it(&provider)) else { continue };
            let message = format!("the `{}` provider has no setting `{name}`", provider.name());
            let owners = wording::and_list(Provider::ALL.into_iter().filter(takes_it));
            let diagnostic = Diagnostic::new(rules::MISPLACED_KEY, key, message)
                .related(chosen_at, "the provider is chosen here")
                .help(format!("it is for {owners}"));
            self.report(diagnostic);
            fit = false;
        }
        fit
    }

    /// The settings that send a program's requests to another API.
    fn check_routing(&mut self, it: &syntax::Endpoint) {
        let is_routed = it.base_url.key().or(it.api_key.key()).or(it.bearer_token.key()).is_some();
        let routing = [it.r#type.key(), it.wire_api.key(), it.headers.key(), it.azure.key()];
        if let Some(key) = routing.into_iter().flatten().next().filter(|_| !is_routed) {
            let name = self.reader.sources.slice(key);
            let message = format!("`{name}` needs `base_url`, `api_key` or `bearer_token`");
            self.report_message(rules::MISSING_KEY, key, message);
        }
        if let Some(key) = it.azure.key().filter(|_| !it.r#type.lacks(|api| *api == Api::Azure)) {
            self.report_message(rules::MISSING_KEY, key, "`azure` needs `type: azure`");
        }
        if let Some(key) = it.runtime_token.key().filter(|_| it.runtime_url.key().is_none()) {
            self.report_message(rules::MISSING_KEY, key, "`runtime_token` needs `runtime_url`");
        }
        if let Some(key) =
            it.headers.key().filter(|_| it.headers.get().is_some_and(|it| it.0.is_empty()))
        {
            self.report_message(rules::INVALID_VALUE, key, "`headers` cannot be empty");
        }
    }

    fn check_pool(&mut self, it: &syntax::Endpoint, chosen_at: Span) {
        if it.pool_endpoint.key().is_none() {
            let help = "write `provider: {name: aca, pool_endpoint: https://…}`";
            self.report_with_help(
                rules::MISSING_KEY,
                chosen_at,
                "the `aca` provider needs `pool_endpoint`",
                help,
            );
        }
        let address = it.pool_endpoint.get().filter(|it| !it.text.contains("${"));
        address.and_then(environment::bad_pool_endpoint).into_iter().for_each(|it| self.report(it));
    }

    fn endpoint(&mut self, it: syntax::Endpoint) -> Endpoint {
        let auth_token = self.non_blank(it.auth_token, "auth_token");
        let api_version = it.azure.value().and_then(|azure| azure.api_version.value());
        Endpoint {
            base_url: it
                .base_url
                .setting()
                .map(|url| url.map(|url| self.literal(url, "`base_url`"))),
            api_key: self.non_blank(it.api_key, "api_key"),
            bearer_token: self.non_blank(it.bearer_token, "bearer_token").or(auth_token),
            api: it.r#type.value(),
            wire_api: it.wire_api.value(),
            headers: self.literals(it.headers.value(), "`headers`"),
            azure_api_version: api_version.map(|version| self.text(version)),
            runtime_url: self.non_blank(it.runtime_url, "runtime_url"),
            runtime_token: self.non_blank(it.runtime_token, "runtime_token"),
            hermes_home: it.hermes_home.value().map(|home| self.literal(home, "`hermes_home`")),
            hermes_toolsets: name_list(it.hermes_toolsets).map(|names| names.value),
            hermes_skip_memory: it.hermes_skip_memory.value(),
            hermes_skip_context_files: it.hermes_skip_context_files.value(),
            ..Endpoint::default()
        }
    }

    /// A setting that cannot be blank.
    fn non_blank(&mut self, key: Nullable<syntax::Text>, name: &str) -> Option<Spanned<Text>> {
        self.forbid_blank(&key, name);
        Some(key.setting()?.map(|text| self.literal(text, "a provider's setting")))
    }
}
