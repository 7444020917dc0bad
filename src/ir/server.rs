use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
