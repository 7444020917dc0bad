//! A model step: its prompt and settings, its answer, then its dialog and its validator.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::asker::Asker;
use super::{dialog, seconds, validator};
use crate::data::Data;
use crate::diagnostic::wording::{or_list, truncate};
use crate::event;
use crate::ir::{Model, Routing, RoutingTier, Setting};
use crate::run::context::StepRun;
use crate::run::effect::{ModelRequest, Request, RequestKind, Skills, Tier};
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::state::{Instructions, Work};

pub async fn run(this: &StepRun<'_>, step: &Model) -> Result<Data, Halt> {
    let asker = prepare(this, step).await?;
    let (mut output, turns) = match this.saved_work() {
        Work::Drafted(draft) => (draft, Some(Vec::new())),
        Work::Discussing { draft, turns } => (draft, Some(turns)),
        Work::Discussed(draft) => (draft, None),
        Work::Grading { draft, conversation } => {
            asker.conversation.replace(Some(conversation));
            (draft, None)
        }
        _ => (asker.ask("answer", "").await?, Some(Vec::new())),
    };
    let trigger = step.dialog.as_ref().filter(|_| this.group.is_none());
    if let Some((trigger, turns)) = trigger.zip(turns) {
        output = dialog::offer(&asker, &this.resolve(trigger), output, turns).await?;
    }
    if let Some(validator) = &step.validator {
        let (draft, conversation) = (output.clone(), asker.conversation.borrow().clone());
        this.keep(match conversation {
            Some(conversation) => Work::Grading { draft, conversation },
            None if trigger.is_some() => Work::Discussed(draft),
            None => Work::Drafted(draft),
        })
        .await;
        output = validator::grade(&asker, validator, output).await?;
    }
    Ok(output)
}

async fn prepare<'a>(this: &'a StepRun<'a>, step: &'a Model) -> Result<Asker<'a>, Halt> {
    let working_dir = this.working_dir(step.working_dir.as_ref()).await?;
    this.report_model_start(&working_dir);
    let skills = skills(this, step).await?;
    let prompt = this.render(&step.prompt)?;
    let settings_dir = match &step.settings_dir {
        Some(template) => Some(this.folder(template, "settings_dir").await?),
        None => None,
    };
    let system_prompt = this.render_optional(step.system_prompt.as_ref())?;
    let model = model_name(this, step)?;
    let may_rerun = step.validator.as_ref().is_some_and(|it| it.max_retries.get() > 0);
    let request = ModelRequest {
        kind: RequestKind::Answer,
        provider: step.provider.name,
        system_prompt,
        tier: tier(this, step.routing.as_ref(), model.as_deref().unwrap_or_default())?,
        model,
        prompt: message(this, &skills.text, &prompt),
        output: step.output.clone(),
        tools: step.tools.clone(),
        builtin_tools: step.builtin_tools.as_deref().cloned(),
        effort: setting(this, step.effort.as_ref(), "`low`, `medium`, `high`, `xhigh` or `max`")?,
        context_tier: setting(this, step.context_tier.as_ref(), "`default` or `long_context`")?,
        working_dir,
        settings_dir,
        claude_code: step.claude_code.clone(),
        max_agent_iterations: step.max_agent_iterations.map(|limit| limit.get()),
        max_session: step.max_session_seconds.map(|limit| seconds(*limit)),
        retry: step.retry.as_deref().cloned(),
        skills: skills.folders,
        plugins: step.plugin_uses.clone(),
        keep_session: step.session_key.is_some(),
        session: None,
        keep_conversation: may_rerun && step.provider.name.capabilities().continues_rerun,
        follow_up: None,
    };
    Ok(Asker::new(this, step, request, prompt))
}

async fn skills(this: &StepRun<'_>, step: &Model) -> Result<Skills, Halt> {
    if step.skills.is_empty() && step.plugin_uses.is_empty() && step.skill_discovery.is_none() {
        return Ok(Skills::default());
    }
    let base = this.run().options.folder_of(this.parent.workflow);
    let skills = this.perform::<Skills>("skills", Request::Skills { base }).await;
    let skills = skills.map_err(|error| Halt::of_effect(error, this.span()))?;
    let (bytes, provider) = (skills.text.len(), Some(step.provider.name));
    if let Some(warn_bytes) = step.skill_limits.warn_bytes.filter(|limit| bytes as u64 > *limit) {
        this.emit(event::SkillInjectionWarning {
            bytes,
            approx_tokens: bytes / 4,
            warn_bytes,
            provider,
        });
    }
    Ok(skills)
}

fn message(this: &StepRun, skills: &str, prompt: &str) -> String {
    let guidance: String =
        this.run().state().guidance.iter().map(|text| format!("\n- {text}")).collect();
    let guidance = if guidance.is_empty() {
        guidance
    } else {
        format!("The user adds this guidance:{guidance}")
    };
    let parts = [&instructions(this), skills, prompt, &guidance];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The root's standing instructions, then those of each call.
fn instructions(this: &StepRun) -> String {
    let Instructions { discovered, given } = &this.run().state().instructions;
    let mut parts = discovered.clone();
    for it in this.parent.lineage().collect::<Vec<_>>().into_iter().rev() {
        parts.extend(it.workflow.instructions.iter().map(|text| this.resolve(text)));
        parts.extend(given.iter().filter(|_| it.caller.is_none()).cloned());
    }
    let parts: Vec<&str> =
        parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    match parts.join("\n\n---\n\n") {
        joined if joined.is_empty() => joined,
        joined => format!("<workspace_instructions>\n{joined}\n</workspace_instructions>"),
    }
}

fn model_name(this: &StepRun, step: &Model) -> Result<Option<String>, Failure> {
    let runtime = &this.run().plan.program.runtime;
    let own = this.render_optional(step.model.as_ref())?.map(|name| name.trim().to_owned());
    let shared = runtime.default_model.as_ref().map(|name| this.resolve(name));
    let fallback = runtime.provider_model(step.provider.name).map(str::to_owned);
    Ok([own, shared, fallback].into_iter().flatten().find(|name| !name.is_empty()))
}

fn tier(this: &StepRun, routing: Option<&Routing>, model: &str) -> Result<Option<Tier>, Failure> {
    let Some(routing) = routing.filter(|it| !it.inherited || it.applies_to(model)) else {
        return Ok(None);
    };
    let refusal = |message| Err(Failure::new(Cause::BadValue, routing.span(), message));
    if !routing.applies_to(model) {
        let (key, models) = (routing.key(), or_list(routing.models()));
        return refusal(format!("`{key}` needs the model {models}, not `{}`", truncate(model, 80)));
    }
    match &routing.tier {
        RoutingTier::Fusion(tier) => {
            Ok(setting(this, Some(tier), "`standard`, `high` or `max`")?.map(Tier::Fusion))
        }
        RoutingTier::Auto(template) => match this.render(template)?.trim() {
            "" => refusal("this gave nothing, and it must give a tier's name".into()),
            name => Ok(Some(Tier::Auto(name.to_owned()))),
        },
    }
}

fn setting<T: Copy + DeserializeOwned>(
    this: &StepRun,
    setting: Option<&Setting<T>>,
    choices: &str,
) -> Result<Option<T>, Failure> {
    match setting {
        None => Ok(None),
        Some(Setting::Fixed(value)) => Ok(Some(**value)),
        Some(Setting::Rendered(template)) => {
            let text = this.render(template)?;
            T::deserialize(Value::from(text.trim())).map(Some).map_err(|_| {
                let message = format!(
                    "this gave `{}`, and it must give {choices}",
                    truncate(text.trim(), 80)
                );
                Failure::new(Cause::BadValue, template.span, message)
            })
        }
    }
}
