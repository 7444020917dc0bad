//! Plugins, as far as a run needs them. Their servers are among the runtime's.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Model, Runtime, Server, Transport};
use crate::source::{Span, Spanned};
use crate::template::Text;

/// What stands for a plugin's folder in its servers and subagents.
pub const PLUGIN_ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";

/// An index into the runtime's plugins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PluginId(pub u32);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plugin {
    /// The name in its manifest.
    pub name: String,
    /// Its real folder. In a plan it starts at the plan's folder, at `~` or at `$CONDUCTOR_HOME`.
    pub root: PathBuf,
    /// Empty if no step uses them.
    pub subagents: Vec<Subagent>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Subagent {
    /// `PLUGIN:NAME`
    pub name: String,
    pub description: String,
    pub prompt: String,
    /// In the provider's own words. Absent for all of the step's.
    pub tools: Option<Vec<String>>,
}

/// A plugin in a step, with the parts that the step takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginUse {
    pub plugin: PluginId,
    pub parts: PluginParts,
    /// The entry that names it.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginParts {
    pub skills: bool,
    pub agents: bool,
    pub mcp: bool,
}

/// An entry of some workflow's `plugin_sources`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginSource {
    pub name: String,
    /// As it is written, without credentials. That of a repository is its key among the pins.
    pub source: String,
}

impl Model {
    /// Whether it names plugins that could not be loaded.
    pub fn lacks_plugins(&self) -> bool {
        !self.plugins.is_empty() && self.plugin_uses.is_empty()
    }
}

impl Server {
    /// Whether a step with these plugins has it. Every step has the workflow's own servers.
    pub fn is_for(&self, plugins: &[PluginUse]) -> bool {
        self.plugin.is_none_or(|id| plugins.iter().any(|used| used.plugin == id && used.parts.mcp))
    }
}

impl Runtime {
    pub fn plugin(&self, id: PluginId) -> &Plugin {
        &self.plugins[id.0 as usize]
    }

    /// The subagents of a step with these plugins.
    pub fn subagents(&self, plugins: &[PluginUse]) -> Vec<Subagent> {
        let plugins = plugins.iter().filter(|it| it.parts.agents).map(|it| self.plugin(it.plugin));
        let located = plugins.flat_map(|plugin| {
            plugin.subagents.iter().map(|subagent| Subagent {
                prompt: subagent.prompt.replace(PLUGIN_ROOT, &plugin.root.to_string_lossy()),
                ..subagent.clone()
            })
        });
        located.collect()
    }

    /// The server, with its plugin's folder filled in.
    pub fn located(&self, server: &Server) -> Server {
        let mut server = server.clone();
        let Some(id) = server.plugin else { return server };
        let root = self.plugin(id).root.to_string_lossy().replace("${", "$${");
        let fill = |text: &mut Spanned<Text>| text.value.0 = text.0.replace(PLUGIN_ROOT, &root);
        match &mut server.transport.value {
            Transport::Stdio { command, args, env } => {
                [command].into_iter().chain(args).chain(env.values_mut()).for_each(fill);
            }
            Transport::Http(remote) | Transport::Sse(remote) => {
                [&mut remote.url].into_iter().chain(remote.headers.values_mut()).for_each(fill);
            }
        }
        server
    }
}
