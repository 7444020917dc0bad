//! The settings that only `copilot` has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Backoff, Setting, Template};
use crate::source::{Span, Spanned};

/// How Copilot picks a model for a step on `fusion` or `auto`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Routing {
    pub tier: RoutingTier,
    /// Whether it is the runtime's default, which steps on other models do without.
    pub inherited: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoutingTier {
    Fusion(Setting<FusionTier>),
    Auto(Template),
}

/// How much Copilot's `fusion` spends on quality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FusionTier {
    /// A balance of ability, speed and cost.
    Standard,
    /// More than `standard`.
    High,
    /// The most.
    Max,
}

/// What to do when Copilot falls silent. A span is empty unless the value was written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct IdleRecovery {
    pub timeout_seconds: Spanned<f64>,
    /// How the timeout grows after each recovery.
    pub backoff: Backoff,
    pub max_attempts: Spanned<u64>,
}

impl Routing {
    /// The key under which it was written.
    pub fn key(&self) -> &'static str {
        match (&self.tier, self.inherited) {
            (RoutingTier::Fusion(_), false) => "fusion_tier",
            (RoutingTier::Fusion(_), true) => "default_fusion_tier",
            (RoutingTier::Auto(_), false) => "auto_tier",
            (RoutingTier::Auto(_), true) => "default_auto_tier",
        }
    }

    /// The models that take it.
    pub fn models(&self) -> &'static [&'static str] {
        match (&self.tier, self.inherited) {
            (RoutingTier::Fusion(_), false) => &["fusion", "auto"],
            (RoutingTier::Fusion(_), true) => &["fusion"],
            (RoutingTier::Auto(_), _) => &["auto"],
        }
    }

    pub fn applies_to(&self, model: &str) -> bool {
        self.models().iter().any(|name| name.eq_ignore_ascii_case(model))
    }

    pub fn span(&self) -> Span {
        match &self.tier {
            RoutingTier::Fusion(setting) => setting.span(),
            RoutingTier::Auto(template) => template.span,
        }
    }

    pub fn template(&self) -> Option<&Template> {
        match &self.tier {
            RoutingTier::Fusion(setting) => setting.template(),
            RoutingTier::Auto(template) => Some(template),
        }
    }
}
