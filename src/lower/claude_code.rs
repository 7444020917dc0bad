//! The keys of the provider mapping that are for `claude-agent-sdk`.

use super::Lowerer;
use super::runtime::Shared;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::{
    AuthMode, Chosen, ClaudeCodeOptions, Model, NativeTools, Program, Provider, Server, Step,
    StepKind, TOOL_SEPARATOR,
};
use crate::source::Span;
use crate::syntax::{self, Either, Optional, OrMapping};

const NATIVE_TOOLS: &str = "native_tools";

/// What the root's provider mapping says for Claude Code.
#[derive(Default)]
pub struct ClaudeCodeSettings {
    pub options: ClaudeCodeOptions,
    pub auth_mode: AuthMode,
    /// Where `native_tools` is, if it is there.
    native_tools: Option<Span>,
    /// The provider's name, if that is written in place of a mapping.
    bare_name: Option<Span>,
}

impl Lowerer<'_> {
    /// They outlast `--provider`, which would otherwise lift the limits that they set.
    pub fn claude_code_settings(
        &mut self,
        written: &Optional<OrMapping<Provider, syntax::Endpoint>>,
    ) -> ClaudeCodeSettings {
        let Some(Either::Special(it)) = written.get() else {
            let bare_name = written.0.as_ref().map(|entry| entry.span);
            return ClaudeCodeSettings { bare_name, ..Default::default() };
        };
        let mut setting_sources = Vec::new();
        for source in it.setting_sources.get().into_iter().flatten().filter_map(|it| it.value) {
            if !setting_sources.contains(&source) {
                setting_sources.push(source);
            }
        }
        let auth_mode = it.auth_mode.get().copied().unwrap_or_default();
        if let (Some(mode), Some(sources)) = (it.auth_mode.key(), it.setting_sources.key())
            && auth_mode != AuthMode::Auto
            && !setting_sources.is_empty()
        {
            let message =
                format!("`auth_mode: {}` cannot go with `setting_sources`", auth_mode.name());
            let found = Diagnostic::new(rules::CONFLICTING_KEYS, mode, message)
                .related(sources, "a settings file can name other credentials");
            self.report(found.help("remove one of them"));
        }
        let options = ClaudeCodeOptions {
            native_tools: it.native_tools.get().copied().unwrap_or_default(),
            setting_sources,
            system_prompt_preset: it.system_prompt_preset.get().copied(),
        };
        ClaudeCodeSettings {
            options,
            auth_mode,
            native_tools: it.native_tools.key(),
            bare_name: None,
        }
    }

    pub fn check_native_tools(&mut self, program: &Program, settings: &ClaudeCodeSettings) {
        let mut steps = program.model_steps().filter(|(step, _)| !step.gaps.provider);
        let Some((step, model)) = steps.find(|(_, model)| takes_native_tools(model)) else {
            return;
        };
        let Some(key) = settings.native_tools else {
            let message = format!("`{}` gets all of Claude Code's built-in tools", *step.name);
            let found = Diagnostic::new(rules::IMPLICIT_NATIVE_TOOLS, step.name.span, message)
                .label("it can run commands, edit files and reach the web")
                .note("later versions of microsoft/conductor give it none of them");
            return self.report(self.with_fixes(found, model.provider.chosen, program, settings));
        };
        let is_off = settings.options.native_tools == NativeTools::None;
        for server in program.runtime.servers.iter().filter(|it| is_off && !has_plain_name(it)) {
            let message =
                format!("under `native_tools: none`, a server cannot be named `{}`", *server.name);
            let found = Diagnostic::new(rules::INVALID_VALUE, server.name.span, message)
                .related(key, "its tools are then allowed by its name");
            self.report(found.help("use letters, digits, `-` and single `_` between them"));
        }
    }

    /// Reports a called workflow that turns off the tools that the root leaves on.
    pub fn report_ignored_claude_code(
        &mut self,
        own: &ClaudeCodeSettings,
        root: &ClaudeCodeSettings,
        steps: &[Step],
    ) {
        let gets_them =
            |step: &Step| matches!(&step.kind, StepKind::Model(model) if takes_native_tools(model));
        if let Some(key) = own.native_tools
            && own.options.native_tools == NativeTools::None
            && root.options.native_tools != NativeTools::None
            && steps.iter().any(gets_them)
        {
            let message = "this limit would not apply, since the provider is the root workflow's";
            let help = format!("set it in {}, or write `tools: []` on the steps", self.root_name());
            self.report_with_help(rules::LOST_RESTRICTION, key, message, help);
        }
    }

    /// Offers both meanings, if the workflow has a place for the key.
    fn with_fixes(
        &self,
        found: Diagnostic,
        chosen: Chosen,
        program: &Program,
        settings: &ClaudeCodeSettings,
    ) -> Diagnostic {
        let (default, sources) = (program.runtime.provider, &self.reader.sources);
        let entry = match default.chosen {
            Chosen::InRuntime(entry) if default.name == Provider::ClaudeAgentSdk => entry,
            _ if matches!(chosen, Chosen::InStep(_)) => {
                return found.help("write `tools: []` to turn them off, or allow this rule");
            }
            _ => return found.help("choose with `native_tools`, in a mapping under `provider`"),
        };
        let fix = |word: &str| {
            let Some(name) = settings.bare_name else {
                return Fix::add_entry(sources, entry, NATIVE_TOOLS, word);
            };
            let is_quoted = name.end < entry.end;
            let value = Span { start: name.start - u32::from(is_quoted), ..entry };
            let text = match sources.slice(entry).starts_with('"') {
                true => format!(r#"{{"name": "{}", "{NATIVE_TOOLS}": "{word}"}}"#, default.name),
                false => format!("{{name: {}, {NATIVE_TOOLS}: {word}}}", default.name),
            };
            Fix { title: format!("add `{NATIVE_TOOLS}: {word}`"), ..Fix::suggested(value, text) }
        };
        let found = found.related(entry, "the provider is chosen here").help(
            "in the provider mapping, write `native_tools: claude_code` to keep them, or `native_tools: none`",
        );
        // A variable or an alias may stand for another provider as well.
        let is_spelt_out = |name: Span| {
            sources.slice(name) == default.name.name() && entry.touches(name.file, name.start)
        };
        match settings.bare_name.is_none_or(is_spelt_out) {
            true => Diagnostic { other_fixes: vec![fix("none")], ..found.fix(fix("claude_code")) },
            false => found,
        }
    }
}

impl Shared {
    /// The options of a step. `skills: []` keeps it from the skills of settings files too.
    pub fn claude_code_options(&self, provider: Provider, wants_skills: bool) -> ClaudeCodeOptions {
        let options = self.claude_code.options.clone();
        match provider {
            Provider::ClaudeAgentSdk if wants_skills => options,
            Provider::ClaudeAgentSdk => {
                ClaudeCodeOptions { setting_sources: Vec::new(), ..options }
            }
            _ => ClaudeCodeOptions::default(),
        }
    }
}

/// Whether `native_tools` decides which built-in tools the step has.
fn takes_native_tools(model: &Model) -> bool {
    model.provider.name == Provider::ClaudeAgentSdk
        && model.tools.limit().is_none()
        && model.builtin_tools.is_none()
}

fn has_plain_name(server: &Server) -> bool {
    let name = server.name.as_str();
    name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
        && !name.contains(TOOL_SEPARATOR)
        && name.trim_matches('_') == name
}
