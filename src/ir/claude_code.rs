//! The settings that only `claude-agent-sdk` has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Claude Code brings to one step. The default is also what every other provider's steps hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClaudeCodeOptions {
    pub native_tools: NativeTools,
    /// Empty for a step with `skills: []`.
    pub setting_sources: Vec<SettingSource>,
    pub system_prompt_preset: Option<SystemPromptPreset>,
}

/// Which of Claude Code's built-in tools a step gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NativeTools {
    /// None, apart from the one that loads skills.
    None,
    /// All of them: a shell, file editing, web access and more.
    #[default]
    ClaudeCode,
}

/// A tier of Claude Code's settings, with its skills, instructions and hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingSource {
    /// Those in `~/.claude`.
    User,
    /// `.claude` and `CLAUDE.md` in the step's working directory.
    Project,
    /// `.claude/settings.local.json` and `CLAUDE.local.md` there.
    Local,
}

/// Which credentials Claude Code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthMode {
    /// Whichever the program finds.
    #[default]
    Auto,
    /// Only the login that `claude auth login` stored.
    Subscription,
    /// Only `ANTHROPIC_API_KEY`.
    ApiKey,
}

/// A system prompt to which the step's is appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SystemPromptPreset {
    /// Claude Code's own.
    ClaudeCode,
}

impl SettingSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Project => "project",
            Self::Local => "local",
        }
    }
}

impl AuthMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Subscription => "subscription",
            Self::ApiKey => "api_key",
        }
    }
}
