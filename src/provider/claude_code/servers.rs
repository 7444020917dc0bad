//! The workflow's servers, as Claude Code configures and names them.

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::ir::{Server, TOOL_SEPARATOR, tool_of};
use crate::mcp::Connection;
use crate::provider::vendor::LITERAL_DOLLAR;

pub struct Attached<'a> {
    pub server: &'a Server,
    /// Its name for the program, which could not allow the tools of a server with `__` in it.
    pub key: String,
    connection: Connection,
}

impl<'a> Attached<'a> {
    pub fn all(servers: Vec<(&'a Server, Connection)>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for (server, connection) in servers {
            let mut key = plain(&server.name);
            while key.is_empty() || all.iter().any(|other| other.key == key) {
                key.push('-');
            }
            all.push(Self { server, key, connection });
        }
        all
    }

    /// What the names of its tools start with. It is also the rule that allows them all.
    pub fn tool_prefix(&self) -> String {
        format!("mcp__{}", self.key)
    }

    fn settings(&self) -> Value {
        let remote = |kind, url, headers: &IndexMap<String, String>| {
            // The program goes over a header twice.
            let headers = headers.iter().map(|(name, value)| (name, literal(&literal(value))));
            json!({"type": kind, "url": literal(url), "headers": Value::from_iter(headers)})
        };
        let mut settings = match &self.connection {
            Connection::Stdio { command, args, env } => json!({
                "type": "stdio",
                "command": literal(command),
                "args": Value::from_iter(args.iter().map(|arg| literal(arg))),
                "env": Value::from_iter(env.iter().map(|(name, value)| (name, literal(value)))),
            }),
            Connection::Http { url, headers } => remote("http", url, headers),
            Connection::Sse { url, headers } => remote("sse", url, headers),
        };
        // Otherwise its tools are hidden behind a search, and the first turn does not wait for it.
        settings["alwaysLoad"] = json!(true);
        if let Some(timeout) = self.server.timeout_ms {
            settings["timeout"] = json!(timeout.value);
        }
        settings
    }
}

/// The content of the file for `--mcp-config`.
pub fn config(servers: &[Attached]) -> Value {
    let servers = servers.iter().map(|server| (&server.key, server.settings()));
    json!({"mcpServers": Value::from_iter(servers)})
}

/// `server__tool` for the program's `mcp__server__tool`. A built-in tool keeps its name.
pub fn tool_name(servers: &[Attached], name: &str) -> String {
    let ours = servers.iter().find_map(|attached| {
        let tool = tool_of(name, &attached.tool_prefix())?;
        Some(format!("{}{TOOL_SEPARATOR}{tool}", attached.server.name.value))
    });
    ours.unwrap_or_else(|| name.into())
}

fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Text that comes through one expansion of `${NAME}` as it is.
fn literal(text: &str) -> String {
    text.replace("${", &format!("{LITERAL_DOLLAR}{{"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Remote, Transport};
    use crate::source::Spanned;

    #[test]
    fn servers_whose_names_the_program_would_confuse_stay_apart() {
        let servers = ["a.b", "a__b"].map(|name| {
            let remote = Remote { url: Spanned::default(), headers: IndexMap::new(), oauth: None };
            let name = Spanned::new(name.to_owned(), Default::default());
            let transport = Spanned::new(Transport::Http(remote), name.span);
            Server {
                name,
                transport,
                filter: None,
                timeout_ms: None,
                plugin: None,
                secrets: Vec::new(),
            }
        });
        let connection = || Connection::Http { url: String::new(), headers: IndexMap::new() };
        let attached = Attached::all(servers.iter().map(|server| (server, connection())).collect());

        let names = ["mcp__a_b__x", "mcp__a_b-__x", "Bash"].map(|name| tool_name(&attached, name));
        assert_eq!(names, ["a.b__x", "a__b__x", "Bash"]);
    }
}
