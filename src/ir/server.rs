use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretUse;
use crate::source::Spanned;
use crate::template::Text;

/// An index into the runtime's servers.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct ServerId(pub u32);

/// An MCP server.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub name: Spanned<String>,
    /// Spans `type: …`, or the name if that was left out.
    pub transport: Spanned<Transport>,
    /// The tools that it offers; absent when it offers all, as with `["*"]`. Spans the key and the list.
    pub filter: Option<Spanned<Vec<Spanned<String>>>>,
    pub timeout_ms: Option<Spanned<u64>>,
    /// The plugin that brings it. Only the steps with that plugin have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<super::PluginId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretUse>,
}

/// In `env` and `headers`, a span covers only the value.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    Stdio { command: Spanned<Text>, args: Vec<Spanned<Text>>, env: IndexMap<String, Spanned<Text>> },
    Http(Remote),
    Sse(Remote),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Remote {
    pub url: Spanned<Text>,
    pub headers: IndexMap<String, Spanned<Text>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth: Option<Box<OAuth<Spanned<Text>>>>,
}

/// How a remote server's tokens are obtained. `T` is text, before or after its variables are bound.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct OAuth<T> {
    pub grant: Grant,
    pub azure_scope: Option<T>,
    pub issuer: Option<T>,
    pub client_id: Option<T>,
    pub client_secret: Option<T>,
    pub private_key: Option<T>,
    pub client_metadata_url: Option<T>,
    pub scopes: Vec<T>,
    pub redirect_port: Option<u16>,
    pub identity_provider: Option<IdentityProvider<T>>,
}

/// How a token is granted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// A person logs in once, with `conductor mcp login`.
    #[default]
    AuthorizationCode,
    /// The client acts for itself, with `client_secret` or `private_key`.
    ClientCredentials,
    /// An ID token is exchanged through the organisation's `identity_provider`.
    IdentityAssertion,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct IdentityProvider<T> {
    pub token_endpoint: T,
    pub client_id: T,
    pub client_secret: Option<T>,
    pub id_token: T,
}

impl<T> OAuth<T> {
    pub fn map<U>(&self, f: impl Fn(&T) -> U) -> OAuth<U> {
        let optional = |text: &Option<T>| text.as_ref().map(&f);
        OAuth {
            grant: self.grant,
            azure_scope: optional(&self.azure_scope),
            issuer: optional(&self.issuer),
            client_id: optional(&self.client_id),
            client_secret: optional(&self.client_secret),
            private_key: optional(&self.private_key),
            client_metadata_url: optional(&self.client_metadata_url),
            scopes: self.scopes.iter().map(&f).collect(),
            redirect_port: self.redirect_port,
            identity_provider: self.identity_provider.as_ref().map(|provider| IdentityProvider {
                token_endpoint: f(&provider.token_endpoint),
                client_id: f(&provider.client_id),
                client_secret: optional(&provider.client_secret),
                id_token: f(&provider.id_token),
            }),
        }
    }

    /// Each credential, with the name of its key.
    pub fn secrets(&self) -> impl Iterator<Item = (&'static str, &T)> {
        let provider = self.identity_provider.as_ref();
        let secrets = [
            ("client_secret", self.client_secret.as_ref()),
            ("private_key", self.private_key.as_ref()),
            ("client_secret", provider.and_then(|provider| provider.client_secret.as_ref())),
            ("id_token", provider.map(|provider| &provider.id_token)),
        ];
        secrets.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

impl Server {
    /// Whether its filter lets this tool through.
    pub fn offers(&self, tool: &str) -> bool {
        self.filter.as_ref().is_none_or(|names| names.iter().any(|name| **name == tool))
    }
}

impl Transport {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Stdio { .. } => "stdio",
            Self::Http(_) => "http",
            Self::Sse(_) => "sse",
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Stdio { .. } => None,
            Self::Http(remote) | Self::Sse(remote) => Some(remote),
        }
    }
}
