//! Where the program runs and where its models are, from the provider mapping and the environment.

use serde_json::{Value, json};

use super::session::without_nulls;
use crate::ir::{Api, Endpoint};
use crate::provider::Failure;
use crate::source::Spanned;
use crate::template::{Text, Variables};

pub struct Route {
    /// A custom endpoint, as `session.create` takes it. Without one the models are GitHub's.
    pub provider: Option<Value>,
    /// A program that is already running, to use in place of a new one.
    pub remote: Option<Remote>,
}

pub struct Remote {
    /// `HOST:PORT`
    pub address: String,
    pub token: Option<String>,
}

impl Route {
    pub fn new(endpoint: &Endpoint, variables: &Variables) -> Result<Self, Failure> {
        let setting = |written: &Option<Spanned<Text>>, name: &str| {
            let written = written.as_ref().map(|text| text.resolve(variables));
            written.or_else(|| variables.get(name).cloned()).filter(|value| !value.is_empty())
        };
        let remote = setting(&endpoint.runtime_url, "COPILOT_PROVIDER_RUNTIME_URL").map(|url| {
            let token = setting(&endpoint.runtime_token, "COPILOT_PROVIDER_RUNTIME_TOKEN");
            Remote { address: address(&url), token }
        });
        // The variables only fill gaps, so that one left in a shell cannot redirect a workflow.
        let Endpoint { base_url, api_key, bearer_token, headers, .. } = endpoint;
        if base_url.is_none() && api_key.is_none() && bearer_token.is_none() {
            return Ok(Self { provider: None, remote });
        }
        let url = setting(base_url, "COPILOT_PROVIDER_BASE_URL")
            .or_else(|| setting(base_url, "OPENAI_BASE_URL"))
            .ok_or_else(|| {
                Failure::fatal("the provider mapping names no server for `copilot` to use")
                    .help("write `base_url` in it, or set COPILOT_PROVIDER_BASE_URL")
            })?;
        let headers = headers.iter().map(|(name, text)| (name, text.resolve(variables)));
        let azure_version = endpoint.azure_api_version.as_ref().map(|text| text.resolve(variables));
        let provider = without_nulls(json!({
            "type": endpoint.api.unwrap_or(Api::Openai),
            "wireApi": endpoint.wire_api,
            "baseUrl": url,
            "apiKey": setting(api_key, "COPILOT_PROVIDER_API_KEY"),
            "bearerToken": setting(bearer_token, "COPILOT_PROVIDER_BEARER_TOKEN"),
            "headers": Value::from_iter(headers),
            "azure": azure_version.map(|version| json!({"apiVersion": version})),
        }));
        Ok(Self { provider: Some(provider), remote })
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
