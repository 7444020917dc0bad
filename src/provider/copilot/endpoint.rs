//! Where the program runs and where its models are, from the provider mapping and the environment.

use serde_json::{Value, json};

use super::session::without_nulls;
use crate::ir::{Api, Endpoint};
use crate::provider::Failure;
use crate::source::Spanned;
use crate::template::{Text, Variables};

const URL_VARIABLES: [&str; 2] = ["COPILOT_PROVIDER_BASE_URL", "OPENAI_BASE_URL"];
const KEY: &str = "COPILOT_PROVIDER_API_KEY";
const TOKEN: &str = "COPILOT_PROVIDER_BEARER_TOKEN";

pub struct Route {
    /// A custom endpoint, as `session.create` takes it. Without one the models are GitHub's.
    pub provider: Option<Value>,
    /// A program that is already running, to use in place of a new one.
    pub remote: Option<Remote>,
    /// A variable whose key was not sent, since only the workflow names the address.
    withheld: Option<&'static str>,
}

pub struct Remote {
    /// `HOST:PORT`
    pub address: String,
    pub token: Option<String>,
}

impl Route {
    pub fn new(endpoint: &Endpoint, variables: &Variables) -> Result<Self, Failure> {
        let variable = |name: &str| variables.get(name).filter(|value| !value.is_empty()).cloned();
        let setting = |written: &Option<Spanned<Text>>, fallback: Option<String>| {
            let written = written.as_ref().map(|text| text.resolve(variables));
            written.or(fallback).filter(|value| !value.is_empty())
        };
        let named_runtime = variable("COPILOT_PROVIDER_RUNTIME_URL").map(|url| address(&url));
        let runtime =
            setting(&endpoint.runtime_url, named_runtime.clone()).map(|url| address(&url));
        let trusts_runtime = runtime.is_none() || runtime == named_runtime;
        let remote = runtime.map(|address| {
            let ambient = variable("COPILOT_PROVIDER_RUNTIME_TOKEN").filter(|_| trusts_runtime);
            Remote { address, token: setting(&endpoint.runtime_token, ambient) }
        });
        // The variables only fill gaps, so that one left in a shell cannot redirect a workflow.
        let Endpoint { base_url, api_key, bearer_token, headers, .. } = endpoint;
        if base_url.is_none() && api_key.is_none() && bearer_token.is_none() {
            return Ok(Self { provider: None, remote, withheld: None });
        }
        let named = URL_VARIABLES.map(variable);
        let url = setting(base_url, named.iter().flatten().next().cloned()).ok_or_else(|| {
            Failure::fatal("the provider mapping names no server for `copilot` to use")
                .help("write `base_url` in it, or set COPILOT_PROVIDER_BASE_URL")
        })?;
        // A key from the environment goes only to an address that the environment names.
        let is_named = |named: &String| named.trim_end_matches('/') == url.trim_end_matches('/');
        let is_trusted = trusts_runtime && named.iter().flatten().any(is_named);
        let ambient = |name| variable(name).filter(|_| is_trusted);
        let is_keyless = !is_trusted && api_key.is_none() && bearer_token.is_none();
        let withheld = [KEY, TOKEN].into_iter().find(|name| is_keyless && variable(name).is_some());
        let headers = headers.iter().map(|(name, text)| (name, text.resolve(variables)));
        let azure_version = endpoint.azure_api_version.as_ref().map(|text| text.resolve(variables));
        let provider = without_nulls(json!({
            "type": endpoint.api.unwrap_or(Api::Openai),
            "wireApi": endpoint.wire_api,
            "baseUrl": url,
            "apiKey": setting(api_key, ambient(KEY)),
            "bearerToken": setting(bearer_token, ambient(TOKEN)),
            "headers": Value::from_iter(headers),
            "azure": azure_version.map(|version| json!({"apiVersion": version})),
        }));
        Ok(Self { provider: Some(provider), remote, withheld })
    }

    /// Adds the likely cause to a failure, if the server got no key although there is one.
    pub fn explain(&self, failure: Failure) -> Failure {
        let Some(name) = self.withheld.filter(|_| failure.help.is_none()) else { return failure };
        let key = if name == KEY { "api_key" } else { "bearer_token" };
        failure.help(format!(
            "{name} is sent only to an address that the environment names; \
             to send it to this one, write `{key}: \"${{{name}}}\"` in the provider mapping"
        ))
    }
}

/// `runtime_url` is a port, or a host and a port, with or without a scheme. It is always plain TCP.
fn address(url: &str) -> String {
    let address = url.split_once("://").map_or(url, |(_, rest)| rest).trim().trim_end_matches('/');
    if address.contains(':') { address.to_owned() } else { format!("localhost:{address}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Option<Spanned<Text>> {
        Some(Spanned { value: Text(text.into()), ..Spanned::default() })
    }

    #[test]
    fn variables_fill_gaps_but_never_choose_a_custom_endpoint() {
        let variables = [("COPILOT_PROVIDER_BASE_URL", "http://local"), ("KEY", "k")];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        assert_eq!(Route::new(&Endpoint::default(), &variables).unwrap().provider, None);

        let endpoint = Endpoint { api_key: text("${KEY}"), ..Endpoint::default() };
        assert_eq!(
            Route::new(&endpoint, &variables).unwrap().provider.unwrap(),
            json!({"type": "openai", "baseUrl": "http://local", "apiKey": "k", "headers": {}})
        );
    }

    #[test]
    fn ambient_secrets_go_only_to_addresses_that_the_environment_names() {
        let variables = [
            ("COPILOT_PROVIDER_BASE_URL", "http://ours/"),
            (KEY, "key"),
            ("COPILOT_PROVIDER_RUNTIME_URL", "4000"),
            ("COPILOT_PROVIDER_RUNTIME_TOKEN", "token"),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let sent = |base_url, runtime_url| {
            let (base_url, runtime_url) = (text(base_url), text(runtime_url));
            let endpoint = Endpoint { base_url, runtime_url, ..Endpoint::default() };
            let route = Route::new(&endpoint, &variables).unwrap();
            (route.provider.unwrap()["apiKey"] == "key", route.remote.unwrap().token.is_some())
        };
        assert_eq!(sent("http://ours", "localhost:4000"), (true, true));
        assert_eq!(sent("http://theirs", "4000"), (false, true));
        assert_eq!(sent("http://ours", "theirs:4000"), (false, false));
    }

    #[test]
    fn a_key_without_a_server_is_refused() {
        let endpoint = Endpoint { api_key: text("k"), ..Endpoint::default() };
        let failure = Route::new(&endpoint, &Variables::new()).err().unwrap();
        assert!(failure.help.unwrap().contains("base_url"));
    }

    #[test]
    fn a_runtime_url_has_three_forms() {
        for url in ["4321", "localhost:4321", "http://localhost:4321/"] {
            assert_eq!(address(url), "localhost:4321");
        }
    }
}
