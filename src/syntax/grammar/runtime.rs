//! `workflow.runtime`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::SecretUse;
use crate::ir::{
    Api, AuthMode, ContextTier, Effort, FusionTier, Grant, NativeTools, Provider, SettingSource,
    SystemPromptPreset, WireApi,
};
use crate::syntax::value::*;

/// The provider, the MCP servers and the defaults for model steps.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Runtime {
    /// The provider of model steps that name none: a name, or a mapping with its settings. Default: `copilot`.
    pub provider: Optional<OrMapping<Provider, Endpoint>>,
    /// The model of steps that name none. Not a template.
    pub default_model: Nullable<Text>,
    /// How freely the model chooses its words. Most providers stop at 1.
    pub temperature: Nullable<Real<0, 2>>,
    /// The most tokens in one reply.
    pub max_tokens: Nullable<Whole<1, 200_000>>,
    /// Seconds for each HTTP request to the provider.
    pub timeout: Nullable<Real<1>>,
    /// Seconds for a model step's whole conversation, unless the step sets its own.
    pub max_session_seconds: Nullable<Real<1>>,
    /// How many rounds of tool calls a model step may make, unless it sets its own.
    pub max_agent_iterations: Nullable<Whole<1, 500>>,
    /// How hard models think in steps that have no `reasoning`.
    pub default_reasoning_effort: Nullable<Effort>,
    /// Accepted for older workflows. It has no effect: set `context_tier` on the steps.
    pub default_context_tier: Nullable<ContextTier>,
    /// copilot: the tier of steps on the model `fusion` that set none.
    pub default_fusion_tier: Nullable<FusionTier>,
    /// copilot: the tier of steps on the model `auto` that set none, such as `efficiency`. Not a template.
    pub default_auto_tier: Nullable<Name>,
    /// copilot: seconds of silence, with no tool at work, after which the model is asked to go on. Default: 90, doubled each time.
    pub idle_timeout_seconds: Nullable<Real<1>>,
    /// copilot: how often a silent model is asked to go on before the step fails. Default: 5.
    pub max_idle_recovery_attempts: Nullable<Whole<0>>,
    /// Where model steps and their stdio servers run, relative to this file. A template. It is not a sandbox, and scripts ignore it.
    pub working_dir: Nullable<Text>,
    /// MCP servers by name. A model sees their tools as `SERVER__TOOL`.
    pub mcp_servers: Optional<Map<Server>>,
    /// The cap on the size of each MCP tool result.
    pub tool_output: Optional<ToolOutput>,
    /// When a run saves its state, so that it can be resumed.
    pub checkpoint: Optional<Checkpoint>,
    /// Skills for model steps that list none: paths to a skill's folder, or to a folder of skills.
    pub skills: Optional<List<Name>>,
    /// Bounds on the skill text that is put into a prompt.
    pub skill_injection: Optional<SkillInjection>,
    /// Where to look for more skills.
    pub skill_discovery: Optional<SkillDiscovery>,
    /// Plugins for model steps that list none.
    pub plugins: Optional<Plugins>,
    /// Where plugins come from, by marketplace name.
    pub plugin_sources: Optional<Map<OrMapping<Name, PluginSource>>>,
}

pub type Plugins = List<OrMapping<Name, Plugin>>;

/// A provider with its settings. Each key is for the providers that it names.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Endpoint {
    /// The provider. Default: `copilot`.
    pub name: Optional<Provider>,
    /// copilot, openai, claude, hermes: the address of the API.
    pub base_url: Nullable<Text>,
    /// copilot, openai, claude, hermes: the API key. Write it as `${VAR}`.
    pub api_key: Nullable<Text>,
    /// copilot: the kind of API at `base_url`.
    pub r#type: Nullable<Api>,
    /// copilot, openai: which of OpenAI's APIs to speak.
    pub wire_api: Nullable<WireApi>,
    /// copilot: more HTTP headers for the API.
    pub headers: Nullable<Map<Text>>,
    /// copilot: settings for `type: azure`.
    pub azure: Nullable<Azure>,
    /// copilot: a bearer token for the API. Write it as `${VAR}`.
    pub bearer_token: Nullable<Text>,
    /// copilot: the address of a Copilot runtime that is already running.
    pub runtime_url: Nullable<Text>,
    /// copilot: the token for `runtime_url`. Write it as `${VAR}`.
    pub runtime_token: Nullable<Text>,
    /// claude: a bearer token for a gateway. Write it as `${VAR}`.
    pub auth_token: Nullable<Text>,
    /// claude-agent-sdk: the built-in tools of a step without `tools`. Default: `claude_code`.
    pub native_tools: Nullable<NativeTools>,
    /// claude-agent-sdk: the tiers of Claude Code's settings to load, hooks included. Default: none.
    pub setting_sources: Nullable<List<SettingSource>>,
    /// claude-agent-sdk: which credentials may be used. Default: `auto`.
    pub auth_mode: Nullable<AuthMode>,
    /// claude-agent-sdk: a system prompt to which each step's is appended. Default: none.
    pub system_prompt_preset: Nullable<SystemPromptPreset>,
    /// hermes: the folder that holds its profile.
    pub hermes_home: Nullable<Text>,
    /// hermes: the sets of built-in tools to enable.
    pub hermes_toolsets: Nullable<List<Name>>,
    /// hermes: whether to leave out its stored memory.
    pub hermes_skip_memory: Nullable<bool>,
    /// hermes: whether to leave out the context files in the working directory.
    pub hermes_skip_context_files: Nullable<bool>,
    /// aca: the `https` address of the session pool. Required.
    pub pool_endpoint: Nullable<Text>,
    /// aca: the version of the pool's API.
    pub api_version: Nullable<String>,
    /// aca: the provider that runs inside the sandbox. Default: `copilot`.
    pub inner_provider: Nullable<InnerProvider>,
    /// aca: what shares one sandbox. Default: `agent`.
    pub identifier_scope: Nullable<IdentifierScope>,
    /// aca: whether the pool lets sandboxes reach the network.
    pub egress: Nullable<Egress>,
    /// aca: when the pool ends a sandbox.
    pub lifecycle: Nullable<Lifecycle>,
    /// aca: how to sign in to the pool.
    pub auth: Nullable<PoolAuth>,
}

/// Settings for Azure OpenAI.
#[derive(Deserialize, JsonSchema)]
pub struct Azure {
    /// The version of the API, such as `"2024-10-21"`.
    pub api_version: Required<Text>,
}

/// The provider inside an aca sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InnerProvider {
    /// GitHub Copilot.
    Copilot,
    /// Claude Code.
    ClaudeAgentSdk,
}

/// What shares one aca sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IdentifierScope {
    /// The whole run.
    Workflow,
    /// Every run of one step.
    Agent,
    /// One item of a for_each group.
    Item,
    /// Nothing: each run of a step has its own.
    None,
}

/// Whether aca sandboxes reach the network.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Egress {
    /// They do.
    Enabled,
    /// They do not.
    Disabled,
}

/// When an aca sandbox ends.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lifecycle {
    /// After a time without use.
    Timed,
    /// When its container exits.
    OnContainerExit,
}

/// How to sign in to an aca pool.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PoolAuth {
    /// With Azure's default credentials.
    AzureDefault,
}

/// An MCP server. Its settings may hold `${VAR}`, but are not templates.
#[derive(Deserialize, JsonSchema)]
pub struct Server {
    /// How to reach the server. Default: `stdio`.
    pub r#type: Optional<Transport>,
    /// stdio: the program to start. Required.
    pub command: Nullable<Text>,
    /// stdio: the program's arguments.
    pub args: Optional<List<Text>>,
    /// stdio: variables to add to the program's minimal environment.
    pub env: Optional<Map<Text>>,
    /// http, sse: the server's address. Required.
    pub url: Nullable<Text>,
    /// http, sse: headers for every request. With an `Authorization` header, OAuth is not tried.
    pub headers: Optional<Map<Text>>,
    /// http, sse: how tokens are obtained. Most servers need only `conductor mcp login`.
    pub oauth: Optional<OAuth>,
    /// The environment's secrets that the server gets, as variables or as headers.
    pub secrets: Nullable<List<SecretUse>>,
    /// How long to wait for the server, in milliseconds.
    pub timeout: Nullable<Whole<0>>,
    /// The tools to offer, by the server's own names for them. Default: `["*"]`, which is all.
    pub tools: Optional<List<Name>>,
}

/// How a remote server's tokens are obtained.
#[derive(Deserialize, JsonSchema)]
pub struct OAuth {
    /// How a token is granted. Default: `authorization_code`.
    pub grant: Optional<Grant>,
    /// Take tokens from the Azure CLI, for this scope. It stands alone.
    pub azure_scope: Nullable<Text>,
    /// The only authorization server to use. Required with credentials, which go to no other.
    pub issuer: Nullable<Text>,
    /// The id of a client that you have registered. Default: one is registered at login.
    pub client_id: Nullable<Text>,
    /// That client's secret. Write it as `${VAR}`.
    pub client_secret: Nullable<Text>,
    /// That client's P-256, P-384 or RSA key in PKCS #8 PEM, in place of a secret. Write it as `${VAR}`.
    pub private_key: Nullable<Text>,
    /// The address of your client id metadata document, used if the issuer takes those.
    pub client_metadata_url: Nullable<Text>,
    /// The only scopes to ask for. Default: those that the server names.
    pub scopes: Optional<List<Text>>,
    /// The port of `http://127.0.0.1:PORT/callback`, to which the browser returns. Default: a free one.
    pub redirect_port: Nullable<Whole<1, 65535>>,
    /// For `grant: identity_assertion`: where the ID token is exchanged.
    pub identity_provider: Optional<IdentityProvider>,
}

/// The organisation's identity provider.
#[derive(Deserialize, JsonSchema)]
pub struct IdentityProvider {
    /// Its token endpoint.
    pub token_endpoint: Required<Text>,
    /// The client to which it issued the ID token.
    pub client_id: Required<Text>,
    /// That client's secret, if it has one. Write it as `${VAR}`.
    pub client_secret: Nullable<Text>,
    /// The user's ID token. Write it as `${VAR}`.
    pub id_token: Required<Text>,
}

/// How to reach an MCP server.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// Start a program, and talk over its standard input and output.
    Stdio,
    /// Streamable HTTP.
    Http,
    /// Server-sent events, the older remote transport.
    Sse,
}

/// The cap on the size of each MCP tool result.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ToolOutput {
    /// Whether results are capped. Default: true.
    pub enabled: Optional<bool>,
    /// How many characters of a result are kept. Default: 50000 for a model, and all for an `mcp` step.
    pub max_chars: Optional<Whole<1000>>,
    /// Whether to save the whole of a cut result to a file. Default: true.
    pub spill_to_file: Optional<bool>,
    /// The folder for those files. Default: a private one that is deleted with the run.
    pub spill_dir: Nullable<Text>,
}

/// When a run saves its state.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// Whether to save after every step. Default: true.
    pub every_agent: Optional<bool>,
    /// Save between steps once this many seconds have passed.
    pub every_seconds: Nullable<Whole<1>>,
    /// How many of a run's checkpoints to keep. Default: 5.
    pub keep_last: Optional<Whole<1, 100>>,
}

/// Bounds on the skill text that is put into a prompt.
#[derive(Default, Deserialize, JsonSchema)]
pub struct SkillInjection {
    /// The size above which to warn, or null for none. Default: 65536.
    pub warn_bytes: Optional<Option<Whole<0>>>,
    /// The size above which to refuse, or null for none. Default: 163840.
    pub max_bytes: Optional<Option<Whole<0>>>,
}

/// Where to look for more skills.
#[derive(Deserialize, JsonSchema)]
pub struct SkillDiscovery {
    /// The places to search. Default: none.
    pub sources: Optional<List<SkillSource>>,
    /// The names of skills to leave out.
    pub exclude: Optional<List<Name>>,
}

/// A place in which to look for skills.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkillSource {
    /// `.github/skills` and `.claude/skills`, from the workflow's folder up to the git root.
    Project,
    /// `~/.copilot/skills` and `~/.claude/skills`.
    Personal,
}

/// A plugin, and the parts of it to use.
#[derive(Deserialize, JsonSchema)]
pub struct Plugin {
    /// A path, `PLUGIN` or `PLUGIN@MARKETPLACE`.
    pub name: Required<Name>,
    /// Whether to use its skills. Default: true.
    pub skills: Optional<bool>,
    /// Whether to use its subagents. Default: true.
    pub agents: Optional<bool>,
    /// Whether to use its MCP servers. Default: true.
    pub mcp: Optional<bool>,
}

/// A folder or a git repository that holds plugins.
#[derive(Deserialize, JsonSchema)]
pub struct PluginSource {
    /// A path, `OWNER/REPO` or a git address. The last two may end in `#REF`.
    pub source: Required<Name>,
    /// The folder inside it to use.
    pub path: Nullable<Name>,
    /// The one plugin inside it to use.
    pub plugin: Nullable<Name>,
}
