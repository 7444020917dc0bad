use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Ability, Bounded, ClaudeCodeOptions, Effort, Fields, Provider, Routing, Template, TemplateList,
    TemplateRole,
};
use crate::source::{Span, Spanned};
use crate::template::Text;

/// A model step, with all that it inherits from `runtime`. An inherited value spans its place there.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub provider: Choice,
    /// The step's own; without one, the runtime's `default_model` and then the provider's apply.
    pub model: Option<Template>,
    pub prompt: Template,
    pub system_prompt: Option<Template>,
    pub tools: Tools,
    /// The classes of the vendor's own tools that it is limited to. Spans the key and the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin_tools: Option<Spanned<Vec<Ability>>>,
    /// Absent, never empty, for a raw reply.
    pub output: Option<Fields>,
    pub effort: Option<Setting<Effort>>,
    /// The step's own: `default_context_tier` has no effect.
    pub context_tier: Option<Setting<ContextTier>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routing: Option<Routing>,
    pub working_dir: Option<Template>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings_dir: Option<Template>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub claude_code: ClaudeCodeOptions,
    pub timeout_seconds: Option<Spanned<f64>>,
    pub max_session_seconds: Option<Spanned<f64>>,
    pub max_agent_iterations: Option<Spanned<Bounded<1, 500>>>,
    /// Spans the key `retry`.
    pub retry: Option<Spanned<Retry>>,
    pub session_key: Option<Spanned<Text>>,
    /// The `trigger_prompt`. Spans the key `dialog`.
    pub dialog: Option<Spanned<Text>>,
    /// The dialog's `conversation_prompt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_prompt: Option<Text>,
    pub validator: Option<Validator>,
    /// Where `sandbox` is set, which only aca uses.
    pub sandbox: Option<Span>,
    pub skills: Vec<Spanned<Skill>>,
    /// Absent if the step lists its own skills.
    pub skill_discovery: Option<Spanned<SkillDiscovery>>,
    pub skill_limits: SkillLimits,
    /// The entries of `plugins`, as they are written.
    pub plugins: Vec<Spanned<String>>,
    /// What those stand for. Empty if one of them could not be loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plugin_uses: Vec<super::PluginUse>,
}

/// A provider, and how it came to apply.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub name: Provider,
    pub chosen: Chosen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Chosen {
    ByDefault,
    /// By `--provider`.
    ByFlag,
    /// By the root workflow's `runtime.provider`, here.
    InRuntime(Span),
    InStep(Span),
}

/// A value that may be left to a template.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Setting{T}")]
pub enum Setting<T> {
    Fixed(Spanned<T>),
    Rendered(Template),
}

/// The size of a model's context window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextTier {
    /// The usual window.
    Default,
    /// The largest that the model offers.
    LongContext,
}

/// The tools that a model step may use.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tools {
    All,
    /// The step's list, or else the workflow's. It spans the key and the list.
    Only {
        names: Spanned<Vec<Spanned<String>>>,
        inherited: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    pub max_attempts: Bounded<1, 10>,
    pub backoff: Backoff,
    pub delay_seconds: f64,
    pub retry_on: Vec<RetryOn>,
    pub max_parse_recovery_attempts: Option<Bounded<0, 10>>,
}

/// How the delay between attempts grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    /// It doubles each time.
    #[default]
    Exponential,
    /// It stays the same.
    Fixed,
}

/// A kind of failure that is worth another attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RetryOn {
    /// A connection error, or a status of 408, 429 or 5xx.
    ProviderError,
    /// A request that timed out.
    Timeout,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Validator {
    pub criteria: Text,
    pub model: Option<Text>,
    pub max_retries: Bounded<0, 1>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Skill {
    /// A skill or a folder of them, as written: relative to the workflow's file, or under `~`.
    Path(PathBuf),
    /// The skill `conductor`.
    Builtin,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SkillDiscovery {
    pub project: bool,
    pub personal: bool,
    pub exclude: Vec<String>,
}

/// Bounds on the skill text that is put into a prompt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SkillLimits {
    pub warn_bytes: Option<u64>,
    pub max_bytes: Option<u64>,
}

impl Model {
    /// Without `retry`, and without `max_agent_iterations` on claude and openai.
    pub const DEFAULT_ATTEMPTS: u32 = 3;
    pub const DEFAULT_REQUESTS: u32 = 50;

    pub(super) fn list_templates<'a>(&'a self, out: &mut TemplateList<'a>) {
        let Self {
            provider: _,
            model,
            prompt,
            system_prompt,
            tools: _,
            builtin_tools: _,
            output: _,
            effort,
            context_tier,
            routing,
            working_dir,
            settings_dir,
            claude_code: _,
            timeout_seconds: _,
            max_session_seconds: _,
            max_agent_iterations: _,
            retry: _,
            session_key: _,
            dialog: _,
            conversation_prompt: _,
            validator: _,
            sandbox: _,
            skills: _,
            skill_discovery: _,
            skill_limits: _,
            plugins: _,
            plugin_uses: _,
        } = self;
        out.add(TemplateRole::Prompt, [prompt].into_iter().chain(system_prompt));
        out.add(TemplateRole::Setting, model);
        out.add(TemplateRole::WorkingDir, working_dir);
        out.add(TemplateRole::WorkingDir, settings_dir);
        out.add(TemplateRole::Setting, routing.as_ref().and_then(Routing::template));
        out.add(TemplateRole::Setting, effort.as_ref().and_then(Setting::template));
        out.add(TemplateRole::Setting, context_tier.as_ref().and_then(Setting::template));
    }
}

impl<T> Setting<T> {
    pub fn span(&self) -> Span {
        match self {
            Self::Fixed(value) => value.span,
            Self::Rendered(template) => template.span,
        }
    }

    pub fn template(&self) -> Option<&Template> {
        if let Self::Rendered(template) = self { Some(template) } else { None }
    }
}
