//! The keys that are for `copilot`: routing tiers, and recovery from silence.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::scope::Scope;
use crate::ir::{Backoff, IdleRecovery, Routing, RoutingTier, Setting, Template};
use crate::source::{Span, Spanned};
use crate::syntax;

const DEFAULT_IDLE_SECONDS: f64 = 90.0;
const DEFAULT_IDLE_ATTEMPTS: u64 = 5;

impl Lowerer<'_> {
    pub fn routing(&mut self, step: &syntax::ModelStep) -> Option<Routing> {
        self.forbid_both_tiers(step.fusion_tier.key(), step.auto_tier.key());
        self.forbid_blank(&step.auto_tier, "auto_tier");
        let fusion = self.setting(step.fusion_tier.clone()).map(RoutingTier::Fusion);
        let auto = self.optional(step.auto_tier.clone(), Scope::Step).map(RoutingTier::Auto);
        Some(Routing { tier: fusion.or(auto)?, inherited: false })
    }

    pub fn default_routing(&mut self, runtime: &syntax::Runtime) -> Option<Routing> {
        self.forbid_both_tiers(runtime.default_fusion_tier.key(), runtime.default_auto_tier.key());
        let fusion = runtime.default_fusion_tier.clone().setting().map(Setting::Fixed);
        let auto = runtime.default_auto_tier.clone().name().and_then(|Spanned { value, span }| {
            if value.trim().is_empty() || value.contains('{') {
                let message = "`default_auto_tier` must be a tier's name, and is not a template";
                self.report_message(rules::INVALID_VALUE, span, message);
                return None;
            }
            Some(Template { text: value, gap: false, ..self.placeholder(span, Scope::Step) })
        });
        let tier = fusion.map(RoutingTier::Fusion).or(auto.map(RoutingTier::Auto))?;
        Some(Routing { tier, inherited: true })
    }

    fn forbid_both_tiers(&mut self, fusion: Option<Span>, auto: Option<Span>) {
        let (Some(fusion), Some(auto)) = (fusion, auto) else { return };
        let name = |key| self.reader.sources.slice(key);
        let message = format!("`{}` cannot go with `{}`", name(auto), name(fusion));
        let found = Diagnostic::new(rules::CONFLICTING_KEYS, auto, message);
        self.report(found.related(fusion, "the other one").help("remove one of them"));
    }
}

pub fn idle_recovery(runtime: &syntax::Runtime) -> IdleRecovery {
    let timeout = runtime.idle_timeout_seconds.clone().number();
    let attempts = runtime.max_idle_recovery_attempts.clone().number();
    IdleRecovery {
        timeout_seconds: timeout.unwrap_or(Spanned::new(DEFAULT_IDLE_SECONDS, Span::default())),
        // A model may think in silence for longer than a default, and must get to finish.
        backoff: if timeout.is_some() { Backoff::Fixed } else { Backoff::Exponential },
        max_attempts: attempts.unwrap_or(Spanned::new(DEFAULT_IDLE_ATTEMPTS, Span::default())),
    }
}
