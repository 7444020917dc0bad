//! What each provider can do. The checker, the providers, hover and the manual all read this table.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A way to reach a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// GitHub Copilot, through its command-line program.
    #[default]
    Copilot,
    /// Anthropic's Messages API.
    Claude,
    /// OpenAI's API, or any server that speaks it.
    Openai,
    /// Claude Code, with its built-in tools.
    ClaudeAgentSdk,
    /// The Hermes agent.
    Hermes,
    /// Copilot in an Azure Container Apps sandbox. Checked, but not run yet.
    Aca,
}

/// How hard a model thinks.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// The least.
    Low,
    /// A moderate amount.
    Medium,
    /// A lot.
    High,
    /// More than `high`.
    Xhigh,
    /// As much as the model can.
    Max,
}

/// Whose list of models, prices and retirements a provider follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Anthropic,
    Openai,
    Copilot,
}

/// What a provider does with a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Honoured,
    /// It has no effect, which is a warning.
    Ignored,
    /// It cannot work, or a restriction would be lost, which is an error.
    Refused,
}

/// How a provider is given skills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillSupport {
    /// It loads their folders itself.
    Native,
    /// It loads them itself, but only from inside a plugin.
    InPlugins,
    /// Their text goes into the prompt.
    Injected,
    None,
}

#[derive(Debug)]
pub struct Capabilities {
    /// False if it can be checked but not run.
    pub runs: bool,
    /// Whether we call its API and run the tool loop. Otherwise its own program does, and starts the servers.
    pub is_api: bool,
    /// Whether it says what a call cost, so that a budget needs no price.
    pub reports_cost: bool,
    /// Whether a step's `tools` may name its built-in tools.
    pub lists_builtin_tools: bool,
    /// The keys of the provider mapping that it takes, beside `name`.
    pub settings: &'static [&'static str],
    /// Whether `base_url` needs an `api_key` beside it.
    pub base_url_needs_key: bool,
    /// The limit on an attempt, unless the workflow sets `max_session_seconds`.
    pub default_session_seconds: Option<u64>,
    /// The variable that caps tool results in place of `tool_output`.
    pub tool_output_variable: Option<&'static str>,
    pub sandbox: Support,
    pub stdio_servers: Support,
    /// http and sse, and with them OAuth.
    pub remote_servers: Support,
    pub server_filter: Support,
    pub server_timeout: Support,
    pub step_tools: Support,
    pub tool_output: Support,
    /// Whether `spill_to_file: false` turns the cap on tool results off.
    pub caps_only_by_spilling: bool,
    pub temperature: Support,
    pub max_temperature: f64,
    pub max_tokens: Support,
    pub request_timeout: Support,
    pub context_tier: Support,
    /// `fusion_tier` and `auto_tier`.
    pub routing_tier: Support,
    pub idle_recovery: Support,
    /// The highest level that it takes, if it takes any.
    pub max_effort: Option<Effort>,
    pub working_dir: Support,
    pub settings_dir: Support,
    pub session_key: Support,
    pub retry: Support,
    pub dialog: Support,
    /// Whether a validator's rerun continues the step's conversation.
    pub continues_rerun: bool,
    pub plugins: Support,
    pub skills: SkillSupport,
    /// How often a bad structured answer is sent back, unless the step says otherwise.
    pub recovery_attempts: u32,
    pub vendor: Option<Vendor>,
    /// For plans that are compiled now. A run reads [`super::Runtime::provider_model`].
    pub default_model: Option<&'static str>,
    /// The key that holds a raw reply, beside `result`.
    pub reply_alias: Option<&'static str>,
}

use Support::{Honoured, Ignored, Refused};

const COPILOT: Capabilities = Capabilities {
    runs: true,
    is_api: false,
    reports_cost: true,
    lists_builtin_tools: true,
    settings: &[
        "base_url",
        "api_key",
        "type",
        "wire_api",
        "headers",
        "azure",
        "bearer_token",
        "runtime_url",
        "runtime_token",
    ],
    base_url_needs_key: false,
    default_session_seconds: Some(1800),
    tool_output_variable: None,
    sandbox: Ignored,
    stdio_servers: Honoured,
    remote_servers: Honoured,
    server_filter: Honoured,
    server_timeout: Honoured,
    step_tools: Honoured,
    tool_output: Honoured,
    caps_only_by_spilling: true,
    temperature: Ignored,
    max_temperature: 1.0,
    max_tokens: Ignored,
    request_timeout: Ignored,
    context_tier: Honoured,
    routing_tier: Honoured,
    idle_recovery: Honoured,
    max_effort: Some(Effort::Max),
    working_dir: Honoured,
    settings_dir: Refused,
    session_key: Refused,
    retry: Honoured,
    dialog: Honoured,
    continues_rerun: false,
    plugins: Honoured,
    skills: SkillSupport::Native,
    recovery_attempts: 5,
    vendor: Some(Vendor::Copilot),
    default_model: Some("gpt-6.1-terra"),
    reply_alias: None,
};

const CLAUDE: Capabilities = Capabilities {
    is_api: true,
    reports_cost: false,
    lists_builtin_tools: false,
    settings: &["base_url", "api_key", "auth_token"],
    default_session_seconds: None,
    remote_servers: Refused,
    caps_only_by_spilling: false,
    temperature: Honoured,
    max_tokens: Honoured,
    request_timeout: Honoured,
    context_tier: Ignored,
    routing_tier: Refused,
    idle_recovery: Ignored,
    continues_rerun: true,
    plugins: Refused,
    skills: SkillSupport::Injected,
    recovery_attempts: 2,
    vendor: Some(Vendor::Anthropic),
    default_model: Some("claude-sonnet-4-6"),
    ..COPILOT
};

const OPENAI: Capabilities = Capabilities {
    settings: &["base_url", "api_key", "wire_api"],
    base_url_needs_key: true,
    max_temperature: 2.0,
    vendor: Some(Vendor::Openai),
    default_model: Some("gpt-5.6-terra"),
    ..CLAUDE
};

const CLAUDE_AGENT_SDK: Capabilities = Capabilities {
    lists_builtin_tools: false,
    settings: &["native_tools", "setting_sources", "auth_mode", "system_prompt_preset"],
    default_session_seconds: None,
    tool_output_variable: Some("MAX_MCP_OUTPUT_TOKENS"),
    server_filter: Refused,
    // It is passed on, but older versions of the program drop it.
    server_timeout: Ignored,
    step_tools: Refused,
    tool_output: Ignored,
    caps_only_by_spilling: false,
    temperature: Refused,
    max_tokens: Refused,
    context_tier: Ignored,
    routing_tier: Refused,
    idle_recovery: Ignored,
    settings_dir: Honoured,
    session_key: Honoured,
    retry: Ignored,
    skills: SkillSupport::InPlugins,
    recovery_attempts: 0,
    vendor: Some(Vendor::Anthropic),
    default_model: Some("claude-sonnet-4-6"),
    reply_alias: Some("response"),
    ..COPILOT
};

const HERMES: Capabilities = Capabilities {
    is_api: false,
    settings: &[
        "base_url",
        "api_key",
        "hermes_home",
        "hermes_toolsets",
        "hermes_skip_memory",
        "hermes_skip_context_files",
    ],
    stdio_servers: Refused,
    server_filter: Refused,
    server_timeout: Refused,
    step_tools: Refused,
    tool_output: Ignored,
    request_timeout: Ignored,
    max_effort: Some(Effort::Xhigh),
    working_dir: Refused,
    retry: Ignored,
    recovery_attempts: 3,
    vendor: None,
    default_model: None,
    reply_alias: Some("text"),
    ..CLAUDE
};

const ACA: Capabilities = Capabilities {
    runs: false,
    lists_builtin_tools: false,
    settings: &[
        "pool_endpoint",
        "api_version",
        "inner_provider",
        "identifier_scope",
        "egress",
        "lifecycle",
        "auth",
    ],
    sandbox: Honoured,
    routing_tier: Refused,
    idle_recovery: Ignored,
    step_tools: Refused,
    working_dir: Refused,
    dialog: Refused,
    plugins: Refused,
    skills: SkillSupport::None,
    ..COPILOT
};

impl Provider {
    pub const ALL: [Self; 6] =
        [Self::Copilot, Self::Claude, Self::Openai, Self::ClaudeAgentSdk, Self::Hermes, Self::Aca];

    pub fn name(self) -> &'static str {
        match self {
            Self::Copilot => "copilot",
            Self::Claude => "claude",
            Self::Openai => "openai",
            Self::ClaudeAgentSdk => "claude-agent-sdk",
            Self::Hermes => "hermes",
            Self::Aca => "aca",
        }
    }

    pub fn capabilities(self) -> &'static Capabilities {
        match self {
            Self::Copilot => &COPILOT,
            Self::Claude => &CLAUDE,
            Self::Openai => &OPENAI,
            Self::ClaudeAgentSdk => &CLAUDE_AGENT_SDK,
            Self::Hermes => &HERMES,
            Self::Aca => &ACA,
        }
    }
}

impl std::str::FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = || Self::ALL.map(Self::name).join(", ");
        (Self::ALL.into_iter().find(|provider| provider.name() == name))
            .ok_or_else(|| format!("the providers are {}", known()))
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Effort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }
}
