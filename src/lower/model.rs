//! Model steps, with all that they inherit.

use super::Lowerer;
use super::steps::StepContext;
use crate::diagnostic::{Diagnostic, Level, Remedy, rules};
use crate::ir::scope::Scope;
use crate::ir::*;
use crate::limits;
use crate::source::{Span, Spanned};
use crate::syntax::{self, Either, Key, List, Name, Optional, OrTemplate, OutputMode};
use crate::template::Text;

const DEFAULT_RETRY_DELAY_SECONDS: f64 = 2.0;
const BYTES_PER_ENTRY: usize = 128;

/// What a model step takes from its own workflow, even a called one.
pub struct Inherited {
    pub tools: Tools,
    /// Whether `tools` is a placeholder.
    pub tools_gap: bool,
    pub working_dir: Option<Template>,
    pub skills: Vec<Spanned<Skill>>,
    pub skill_discovery: Option<Spanned<SkillDiscovery>>,
    pub skill_limits: SkillLimits,
    pub plugins: Vec<Spanned<String>>,
}

impl Inherited {
    /// A long text counts as several entries.
    pub fn entries(&self) -> usize {
        let tools = match &self.tools {
            Tools::All => &[][..],
            Tools::Only { names, .. } => names,
        };
        let skill = |skill: &Spanned<Skill>| match &skill.value {
            Skill::Path(path) => path.as_os_str().len(),
            Skill::Builtin => 0,
        };
        let excluded = self.skill_discovery.iter().flat_map(|discovery| &discovery.exclude);
        let lengths = (tools.iter().chain(&self.plugins).map(|name| name.len()))
            .chain(excluded.map(String::len))
            .chain(self.skills.iter().map(skill))
            .chain(self.working_dir.iter().map(|folder| folder.text.len()));
        lengths.map(|bytes| 1 + bytes / BYTES_PER_ENTRY).sum()
    }
}

impl Lowerer<'_> {
    pub fn inherit_tools(&mut self, inherited: &mut Inherited, tools: Optional<List<Name>>) {
        inherited.tools_gap = tools.lacks(|names| names.iter().any(|name| name.value.is_none()));
        if let Some(names) = name_list(tools).filter(|names| !names.is_empty()) {
            inherited.tools = Tools::Only { names, inherited: true };
        }
    }

    /// Counts what one more step takes from its workflow. `None` once that is too much.
    pub fn count_inherited(&mut self, setup: &StepContext, step: Span) -> Option<()> {
        self.inherited_entries += setup.inherited_entries;
        if self.inherited_entries <= limits::INHERITED_ENTRIES {
            return Some(());
        }
        self.reader.too_large(step, || {
            let most = limits::INHERITED_ENTRIES;
            format!("the steps inherit more than {most} tools, servers, skills and plugins in all")
        });
        None
    }

    pub fn model(
        &mut self,
        step: syntax::ModelStep,
        setup: &StepContext,
        gaps: &mut StepGaps,
    ) -> Model {
        let StepContext { shared, inherited, .. } = setup;
        gaps.provider = step.provider.is_unread()
            || step.provider.key().is_none() && shared.provider_gap
            || step.tools.lacks(|names| names.iter().any(|name| name.value.is_none()))
            || step.tools.key().is_none() && inherited.tools_gap
            || step.builtin_tools.lacks(|classes| classes.iter().any(|it| it.value.is_none()))
            || step.plugins.lacks(|plugins| plugins.iter().any(|it| it.value.is_none()));
        self.check_output_mode(&step);
        let routing = self.routing(&step);
        let wants_skills = step.skills.get().is_none_or(|skills| !skills.is_empty());
        let conversation_prompt =
            step.dialog.get().and_then(|dialog| dialog.conversation_prompt.get().cloned());
        let provider = step.provider.setting().map(|name| self.choice(name, Chosen::InStep));
        let provider = provider.unwrap_or(shared.runtime.provider);
        let takes_tier = provider.name.capabilities().routing_tier == Support::Honoured;
        let effort = step.reasoning.value().and_then(|reasoning| self.setting(reasoning.effort));
        let skills = step.skills.value().map(|skills| self.skills(skills));
        let prompt = match step.prompt.entry() {
            Some(prompt) => self.prompt(prompt, Scope::Step),
            None => Template {
                gap: false,
                ..self.placeholder(Span::new(self.names.file, 0..0), Scope::Step)
            },
        };
        Model {
            provider,
            model: self.optional(step.model, Scope::Step).filter(is_given),
            prompt,
            system_prompt: step
                .system_prompt
                .entry()
                .map(|it| self.prompt(it, Scope::Step))
                .filter(is_given),
            tools: match name_list(step.tools) {
                Some(names) => Tools::Only { names, inherited: false },
                None => inherited.tools.clone(),
            },
            builtin_tools: (step.builtin_tools.setting()).map(|list| {
                list.map(|it| it.into_iter().filter_map(|class| class.value).collect())
            }),
            output: self.output_fields(step.output, gaps).filter(|fields| !fields.is_empty()),
            effort: effort.or(shared.effort.map(Setting::Fixed)),
            context_tier: self.setting(step.context_tier),
            working_dir: (self.optional(step.working_dir, Scope::Step).filter(is_given))
                .or_else(|| inherited.working_dir.clone()),
            routing: routing.or_else(|| shared.routing.clone().filter(|_| takes_tier)),
            settings_dir: self.optional(step.settings_dir, Scope::Step).filter(is_given),
            claude_code: shared.claude_code_options(provider.name, wants_skills),
            timeout_seconds: step.timeout_seconds.number(),
            max_session_seconds: step.max_session_seconds.number().or(shared.max_session_seconds),
            max_agent_iterations: step
                .max_agent_iterations
                .number()
                .or(shared.max_agent_iterations),
            retry: step.retry.entry().and_then(|retry| self.retry(retry)),
            session_key: step.session_key.setting().map(|key| self.session_key(key)),
            dialog: step.dialog.keyed().and_then(|dialog| {
                let trigger =
                    self.literal(dialog.value.trigger_prompt.value()?, "`trigger_prompt`");
                Some(Spanned::new(trigger, dialog.span))
            }),
            conversation_prompt: (conversation_prompt.filter(|it| !it.text.trim().is_empty()))
                .map(|text| self.literal(text, "`conversation_prompt`")),
            validator: step.validator.value().and_then(|validator| self.validator(validator)),
            sandbox: step.sandbox.key(),
            skill_discovery: inherited.skill_discovery.clone().filter(|_| skills.is_none()),
            skills: skills.unwrap_or_else(|| inherited.skills.clone()),
            skill_limits: inherited.skill_limits,
            plugins: (step.plugins.value().map(|plugins| self.plugin_list(plugins)))
                .unwrap_or_else(|| inherited.plugins.clone()),
            plugin_uses: Vec::new(),
        }
    }

    pub fn require_prompt(&mut self, step: &syntax::ModelStep, name: &Spanned<String>) {
        if step.prompt.lacks(|prompt| !prompt.text.trim().is_empty()) {
            return;
        }
        let message = format!("`{}` calls a model with an empty prompt", **name);
        let help = match step.system_prompt.key() {
            Some(_) => "`system_prompt` is not the message; put the task in `prompt`",
            None => "add a `prompt`, or a `type` if it is not a model step",
        };
        self.report_with_help(rules::EMPTY_PROMPT, name.span, message, help);
    }

    fn check_output_mode(&mut self, step: &syntax::ModelStep) {
        let Some(mode) = &step.output_mode.0 else { return };
        let fields =
            step.output.key().filter(|_| step.output.get().is_some_and(|it| !it.0.is_empty()));
        match fields.filter(|_| mode.value == Some(OutputMode::Raw)) {
            Some(fields) => {
                let message = "`output_mode: raw` cannot go with declared fields";
                let diagnostic = Diagnostic::new(rules::CONFLICTING_KEYS, mode.whole, message);
                self.report(diagnostic.related(fields, "declared here").help("remove one of them"));
            }
            None => self.report_message(rules::NO_EFFECT, mode.key, "`output_mode` has no effect"),
        }
    }

    pub fn setting<T, const R: bool, const N: bool>(
        &mut self,
        key: Key<OrTemplate<T>, R, N>,
    ) -> Option<Setting<T>> {
        let Spanned { value, span } = key.setting()?;
        Some(match value {
            Either::Usual(value) => Setting::Fixed(Spanned::new(value, span)),
            Either::Special(text) => Setting::Rendered(self.template(text, Scope::Step)),
        })
    }

    fn retry(&mut self, entry: syntax::Entry<syntax::Retry>) -> Option<Spanned<Retry>> {
        let retry = entry.value?;
        // A misspelt key has been reported, and was most likely this one.
        if retry.max_attempts.key().is_none() && entry.skipped == Level::Off {
            let message = "`retry` without `max_attempts` turns retries off";
            let help = "add `max_attempts: 3`, which is what a step without `retry` gets";
            let found = Diagnostic::new(rules::RETRIES_OFF, entry.key, message).help(help);
            self.report(found.remedy(Remedy::set(entry.key, &["retry", "max_attempts"], 3)));
        }
        let retry = Retry {
            max_attempts: retry.max_attempts.number().map_or(Bounded::of::<1>(), |max| *max),
            backoff: retry.backoff.value().unwrap_or_default(),
            delay_seconds: retry
                .delay_seconds
                .value()
                .map_or(DEFAULT_RETRY_DELAY_SECONDS, |it| it.0),
            retry_on: match retry.retry_on.value() {
                Some(kinds) => kinds.into_iter().filter_map(|kind| kind.value).collect(),
                None => vec![RetryOn::ProviderError, RetryOn::Timeout],
            },
            max_parse_recovery_attempts: retry.max_parse_recovery_attempts.number().map(|max| *max),
        };
        Some(Spanned::new(retry, entry.key))
    }

    fn session_key(&mut self, key: Spanned<syntax::Text>) -> Spanned<Text> {
        if key.text.trim().is_empty() {
            self.report_message(rules::INVALID_VALUE, key.span, "`session_key` cannot be blank");
        } else if key.text.contains("{{") || key.text.contains("{%") {
            self.report_message(rules::INVALID_VALUE, key.span, "`session_key` is not a template");
        }
        key.map(|key| Text(self.text(key).0.trim().to_owned()))
    }

    fn validator(&mut self, validator: syntax::Validator) -> Option<Validator> {
        self.forbid_blank(&validator.criteria, "criteria");
        Some(Validator {
            criteria: self.literal(validator.criteria.value()?, "`criteria`"),
            model: validator
                .model
                .value()
                .map(|model| self.literal(model, "a validator's `model`")),
            max_retries: validator.max_retries.number().map_or(Bounded::of::<1>(), |max| *max),
        })
    }
}

/// An empty value counts as none.
pub fn is_given(template: &Template) -> bool {
    template.gap || !template.text.is_empty()
}

/// The names that could be read. It spans the key and the list.
pub fn name_list<const N: bool>(
    list: Key<List<Name>, false, N>,
) -> Option<Spanned<Vec<Spanned<String>>>> {
    Some(list.setting()?.map(|names| names.into_iter().filter_map(syntax::Entry::name).collect()))
}
