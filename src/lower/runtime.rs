//! `workflow.runtime`: what holds for a whole run, and what a called workflow keeps for itself.

use super::Lowerer;
use super::claude_code::ClaudeCodeSettings;
use super::copilot;
use super::model::{Inherited, is_given};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::scope::Scope;
use crate::ir::*;
use crate::source::{Span, Spanned};
use crate::syntax::{self, Optional};

const DEFAULT_MAX_CHARS: u64 = 50_000;
const DEFAULT_KEEP_LAST: u32 = 5;

/// The settings that every workflow takes from the root.
pub struct Shared {
    pub runtime: Runtime,
    /// Whether the default provider is a placeholder.
    pub provider_gap: bool,
    pub effort: Option<Spanned<Effort>>,
    pub routing: Option<Routing>,
    pub claude_code: ClaudeCodeSettings,
    pub max_session_seconds: Option<Spanned<f64>>,
    pub max_agent_iterations: Option<Spanned<Bounded<1, 500>>>,
}

impl Lowerer<'_> {
    pub fn runtime(
        &mut self,
        runtime: Optional<syntax::Runtime>,
        is_root: bool,
    ) -> (Shared, Inherited) {
        let is_unread = runtime.is_unread();
        let runtime = runtime.value().unwrap_or_default();
        if let Some(key) = runtime.default_context_tier.key() {
            let help = "set `context_tier` on the steps";
            self.report_with_help(
                rules::IGNORED_KEY,
                key,
                "`default_context_tier` has no effect",
                help,
            );
        }
        let (routing, idle_recovery) =
            (self.default_routing(&runtime), copilot::idle_recovery(&runtime));
        let claude_code = self.claude_code_settings(&runtime.provider);
        let has_tools_gap = has_tools_gap(&runtime);
        self.plugin_sources(runtime.plugin_sources.value().unwrap_or_default());
        let inherited = Inherited {
            tools: Tools::All,
            tools_gap: false,
            working_dir: self.optional(runtime.working_dir, Scope::Step).filter(is_given),
            skills: self.skills(runtime.skills.value().unwrap_or_default()),
            skill_discovery: runtime
                .skill_discovery
                .keyed()
                .and_then(|it| self.skill_discovery(it)),
            skill_limits: self.skill_limits(runtime.skill_injection),
            plugins: self.plugin_list(runtime.plugins.value().unwrap_or_default()),
        };

        let used = self.variables.len();
        let provider = self.default_provider(runtime.provider, is_root);
        let (servers, server_gap) = self.servers(runtime.mcp_servers);
        let provider_gap =
            provider.is_none() || has_tools_gap || is_unread && self.options.provider.is_none();
        let by_default = Choice { name: Provider::default(), chosen: Chosen::ByDefault };
        let (provider, endpoint) = provider.unwrap_or((by_default, Endpoint::default()));
        let shared = Shared {
            runtime: Runtime {
                provider,
                endpoint: Endpoint { auth_mode: claude_code.auth_mode, ..endpoint },
                default_model: (runtime.default_model.setting().filter(|it| !it.text.is_empty()))
                    .map(|it| it.map(|model| self.literal(model, "`default_model`"))),
                provider_models: Runtime::current_provider_models(),
                temperature: runtime.temperature.number(),
                max_tokens: runtime.max_tokens.number(),
                timeout_seconds: runtime.timeout.number(),
                idle_recovery: Some(idle_recovery),
                servers,
                plugins: Vec::new(),
                plugin_sources: Vec::new(),
                tool_output: self.tool_output(runtime.tool_output),
                checkpoint: checkpointing(runtime.checkpoint.value().unwrap_or_default()),
                environment: None,
                retained_workspace: None,
                refuses_empty_folders: true,
                server_gap: server_gap || is_unread,
            },
            provider_gap,
            routing,
            claude_code,
            effort: runtime.default_reasoning_effort.setting(),
            max_session_seconds: runtime.max_session_seconds.number(),
            max_agent_iterations: runtime.max_agent_iterations.number(),
        };
        if !is_root {
            self.variables.truncate(used);
        }
        (shared, inherited)
    }

    fn tool_output(&mut self, written: Optional<syntax::ToolOutput>) -> ToolOutput {
        let span = written.key();
        let written = written.value().unwrap_or_default();
        let spill_dir = written.spill_dir.value().filter(|dir| !dir.text.trim().is_empty());
        ToolOutput {
            span,
            enabled: written.enabled.value().unwrap_or(true),
            cuts_steps: written.max_chars.get().is_some(),
            max_chars: written.max_chars.value().map_or(DEFAULT_MAX_CHARS, |max| max.0),
            spill_to_file: written
                .spill_to_file
                .setting()
                .unwrap_or(Spanned::new(true, Span::default())),
            spill_dir: spill_dir.map(|dir| self.literal(dir, "`spill_dir`")),
        }
    }

    /// Reports what a called workflow sets for its model steps, where the root has it otherwise.
    pub fn report_ignored_settings(&mut self, own: &Shared, root: &Shared, steps: &[Step]) {
        let models = || {
            steps.iter().filter_map(|step| match &step.kind {
                StepKind::Model(model) => Some(model),
                _ => None,
            })
        };
        if models().next().is_none() {
            return;
        }
        let (ours, roots) = (&own.runtime, &root.runtime);
        let provider = match ours.provider.chosen {
            Chosen::InRuntime(span) => Some(span),
            _ => None,
        };
        let is_overridden = roots.provider.chosen == Chosen::ByFlag || root.provider_gap;
        let provider = provider
            .filter(|_| ours.provider.name != roots.provider.name && !is_overridden)
            .filter(|_| models().any(|model| !matches!(model.provider.chosen, Chosen::InStep(_))));
        let default_model = differing(&ours.default_model, &roots.default_model)
            .filter(|_| models().any(|model| model.model.is_none()));
        let idle = |runtime: &Runtime| {
            runtime.idle_recovery.map(|it| it.timeout_seconds).filter(|it| !it.span.is_empty())
        };
        let routing = own.routing.as_ref().filter(|_| root.routing.is_none());
        for (key, span, step_key) in [
            (routing.map_or("", Routing::key), routing.map(Routing::span), None),
            ("idle_timeout_seconds", differing(&idle(ours), &idle(roots)), None),
            ("provider", provider, Some("provider")),
            ("base_url", differing(&ours.endpoint.base_url, &roots.endpoint.base_url), None),
            ("default_model", default_model, Some("model")),
            ("temperature", differing(&ours.temperature, &roots.temperature), None),
            ("max_tokens", differing(&ours.max_tokens, &roots.max_tokens), None),
            ("timeout", differing(&ours.timeout_seconds, &roots.timeout_seconds), None),
            ("default_reasoning_effort", differing(&own.effort, &root.effort), Some("reasoning")),
            (
                "max_session_seconds",
                differing(&own.max_session_seconds, &root.max_session_seconds),
                Some("max_session_seconds"),
            ),
            (
                "max_agent_iterations",
                differing(&own.max_agent_iterations, &root.max_agent_iterations),
                Some("max_agent_iterations"),
            ),
        ] {
            let Some(span) = span else { continue };
            let help = match step_key {
                Some(step_key) => {
                    format!("set it in {}, or set `{step_key}` on the steps", self.root_name())
                }
                None => format!("set it in {}", self.root_name()),
            };
            let message =
                format!("`{key}` is ignored in a called workflow, which runs with the root's");
            self.report_with_help(rules::IGNORED_CHILD_SETTING, span, message, help);
        }
        self.report_ignored_claude_code(&own.claude_code, &root.claude_code, steps);
        if !roots.server_gap {
            ours.servers.iter().for_each(|server| self.report_ignored_server(server, roots));
        }
    }

    fn report_ignored_server(&mut self, own: &Server, root: &Runtime) {
        let name = own.name.as_str();
        let Some(used) = root.servers.iter().find(|server| *server.name == name) else {
            let message =
                format!("`{name}` is never started, since only the root workflow's servers are");
            let help = format!("declare it in {}", self.root_name());
            return self.report_with_help(
                rules::IGNORED_CHILD_SETTING,
                own.name.span,
                message,
                help,
            );
        };
        if let Some(filter) = &own.filter
            && used.filter.as_ref().is_none_or(|wider| wider.iter().any(|tool| !own.offers(tool)))
        {
            let message =
                format!("this filter would not apply, since `{name}` is the root workflow's");
            let diagnostic = Diagnostic::new(rules::LOST_RESTRICTION, filter.span, message)
                .related(used.name.span, "this one runs, and offers more tools")
                .help("list the tools on the steps, as `SERVER__TOOL`");
            self.report(diagnostic);
        }
    }

    pub fn root_name(&self) -> String {
        format!("`{}`", self.reader.sources[Default::default()].path.display())
    }
}

/// Where `own` is set, if the root has something else.
fn differing<T: PartialEq>(own: &Option<Spanned<T>>, root: &Option<Spanned<T>>) -> Option<Span> {
    own.as_ref().filter(|own| root.as_deref() != Some(&own.value)).map(|own| own.span)
}

fn checkpointing(written: syntax::Checkpoint) -> Checkpointing {
    Checkpointing {
        every_step: written.every_agent.value().unwrap_or(true),
        every_seconds: written.every_seconds.value().map(|seconds| seconds.0),
        keep_last: written
            .keep_last
            .number()
            .map_or(Bounded::of::<DEFAULT_KEEP_LAST>(), |count| *count),
    }
}

/// Whether a list that gives the steps more tools could not be read whole.
fn has_tools_gap(runtime: &syntax::Runtime) -> bool {
    runtime.plugins.lacks(|plugins| plugins.iter().any(|it| it.value.is_none()))
        || matches!(runtime.provider.get(), Some(syntax::Either::Special(provider))
            if provider.setting_sources.lacks(|list| list.iter().any(|it| it.value.is_none()))
                || provider.hermes_toolsets.lacks(|list| list.iter().any(|it| it.value.is_none())))
}
