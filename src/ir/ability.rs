//! The classes of what a step can do, and the vendors' built-in tools in each.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Provider;

/// Something that a tool lets a step do.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Ability {
    /// Read and search files.
    Read,
    /// Create and change files.
    Write,
    /// Fetch from the web and search it.
    Network,
    /// Run commands, which can do all of the above.
    Shell,
}

impl Ability {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Network, Self::Shell];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Network => "network",
            Self::Shell => "shell",
        }
    }

    /// The provider's own tools of this class; on hermes, its toolsets. A tool that starts an agent
    /// is in none, and so is any that a vendor adds later.
    #[rustfmt::skip]
    pub fn builtin_tools(self, provider: Provider) -> &'static [&'static str] {
        match (provider, self) {
            (Provider::Copilot, Self::Read) => &["view", "glob", "grep", "rg"],
            (Provider::Copilot, Self::Write) => &["create", "edit", "apply_patch"],
            (Provider::Copilot, Self::Network) => &["web_fetch"],
            (Provider::Copilot, Self::Shell) => &[
                "bash", "read_bash", "write_bash", "stop_bash", "list_bash", "powershell",
                "read_powershell", "write_powershell", "stop_powershell", "list_powershell",
            ],
            (Provider::ClaudeAgentSdk, Self::Read) => &["Read", "Glob", "Grep"],
            (Provider::ClaudeAgentSdk, Self::Write) => &["Edit", "Write", "NotebookEdit"],
            (Provider::ClaudeAgentSdk, Self::Network) => &["WebFetch", "WebSearch"],
            (Provider::ClaudeAgentSdk, Self::Shell) => &["Bash", "PowerShell"],
            (Provider::Hermes, Self::Read | Self::Write) => &["file"],
            (Provider::Hermes, Self::Network) => &["web"],
            (Provider::Hermes, Self::Shell) => &["terminal"],
            (Provider::Claude | Provider::Openai | Provider::Aca, _) => &[],
        }
    }
}

/// What `builtin_tools` lets through on `provider`, each once.
pub fn builtin_tools_of(classes: &[Ability], provider: Provider) -> Vec<&'static str> {
    let granted = Ability::ALL.into_iter().filter(|class| classes.contains(class));
    let mut names: Vec<_> =
        granted.flat_map(|class| class.builtin_tools(provider)).copied().collect();
    names.dedup();
    names
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
