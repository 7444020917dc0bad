use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AuthMode, Bounded, Choice, Environment, IdleRecovery, Model, Provider, Server, ServerId,
};
use crate::source::{Span, Spanned};
use crate::template::Text;

/// The root workflow's settings, which hold for all that it calls.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Runtime {
    pub provider: Choice,
    /// The rest of the provider mapping. It applies only to steps on that provider.
    pub endpoint: Endpoint,
    pub default_model: Option<Spanned<Text>>,
    /// Each provider's default model when this was compiled, so that a later release keeps it.
    #[serde(default = "first_provider_models")]
    pub provider_models: IndexMap<Provider, String>,
    pub temperature: Option<Spanned<f64>>,
    pub max_tokens: Option<Spanned<u32>>,
    /// For each HTTP request.
    pub timeout_seconds: Option<Spanned<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_recovery: Option<IdleRecovery>,
    pub servers: Vec<Server>,
    /// The plugins of all workflows' steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<super::Plugin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plugin_sources: Vec<super::PluginSource>,
    pub tool_output: ToolOutput,
    pub checkpoint: Checkpointing,
    /// From `--environment`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    /// Where `workspace.persistence` asks to keep a workspace: understood, but not run yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retained_workspace: Option<Span>,
    /// Whether a `working_dir` that renders empty fails its step. The first release ran the step.
    #[serde(default)]
    pub refuses_empty_folders: bool,
    /// Whether lowering had to leave out a server, or part of one.
    #[serde(skip)]
    pub server_gap: bool,
}

/// How to reach the default provider. Lowering has refused the keys of any other.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Endpoint {
    pub base_url: Option<Spanned<Text>>,
    pub api_key: Option<Spanned<Text>>,
    /// claude's `auth_token`, or copilot's `bearer_token`.
    pub bearer_token: Option<Spanned<Text>>,
    pub api: Option<Api>,
    pub wire_api: Option<WireApi>,
    pub headers: IndexMap<String, Spanned<Text>>,
    pub azure_api_version: Option<Text>,
    pub runtime_url: Option<Spanned<Text>>,
    pub runtime_token: Option<Spanned<Text>>,
    pub hermes_home: Option<Text>,
    pub hermes_toolsets: Option<Vec<Spanned<String>>>,
    pub hermes_skip_memory: Option<bool>,
    pub hermes_skip_context_files: Option<bool>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub auth_mode: AuthMode,
}

/// The kind of API behind copilot's `base_url`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// OpenAI's, or one like it.
    Openai,
    /// Azure OpenAI.
    Azure,
    /// Anthropic's Messages API.
    Anthropic,
}

/// Which of OpenAI's APIs to speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WireApi {
    /// Chat Completions.
    Completions,
    /// Responses.
    Responses,
}

/// The cap on each MCP tool result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolOutput {
    /// Where the key `tool_output` is, if it is there.
    pub span: Option<Span>,
    pub enabled: bool,
    pub max_chars: u64,
    /// Whether the cap holds for `type: mcp` steps too, as it does when `max_chars` is written.
    #[serde(default = "first_cuts_steps")]
    pub cuts_steps: bool,
    /// The span is empty unless it was written.
    pub spill_to_file: Spanned<bool>,
    pub spill_dir: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checkpointing {
    /// True unless the workflow says `every_agent: false`.
    pub every_step: bool,
    pub every_seconds: Option<u64>,
    pub keep_last: Bounded<1, 100>,
}

/// The first release cut every step's result.
fn first_cuts_steps() -> bool {
    true
}

/// The defaults of the first release, whose plans did not record them.
fn first_provider_models() -> IndexMap<Provider, String> {
    let models = [
        (Provider::Copilot, "gpt-4o"),
        (Provider::Claude, "claude-3-5-sonnet-latest"),
        (Provider::Openai, "gpt-5-mini"),
        (Provider::ClaudeAgentSdk, "claude-sonnet-4-5"),
        (Provider::Aca, "gpt-4o"),
    ];
    models.into_iter().map(|(provider, model)| (provider, model.to_owned())).collect()
}

impl Runtime {
    /// The model of a step on `provider` when neither it nor `default_model` names one.
    pub fn provider_model(&self, provider: Provider) -> Option<&str> {
        self.provider_models.get(&provider).map(String::as_str)
    }

    /// The step's model as it is written, which may be a template; or else the default that applies.
    pub fn model_name<'a>(&'a self, step: &'a Model) -> Option<&'a str> {
        let own = step.model.as_ref().map(|name| name.text.as_str());
        let default = self.default_model.as_ref().map(|name| name.0.as_str());
        own.or(default).or(self.provider_model(step.provider.name))
    }

    /// The defaults of this release.
    pub fn current_provider_models() -> IndexMap<Provider, String> {
        let default = |it: Provider| Some((it, it.capabilities().default_model?.to_owned()));
        Provider::ALL.into_iter().filter_map(default).collect()
    }

    pub fn servers(&self) -> impl Iterator<Item = (ServerId, &Server)> {
        (0..).map(ServerId).zip(&self.servers)
    }

    pub fn server(&self, id: ServerId) -> &Server {
        &self.servers[id.0 as usize]
    }
}
