//! The rows of the capability table, each against the setting that it is about.

use super::{Conflict, providers_that};
use crate::diagnostic::rules;
use crate::ir::{
    Ability, Capabilities, Model, Program, Provider, Routing, Runtime, Server, Setting,
    SettingSource, SkillSupport, Support, Tools,
};
use crate::source::Span;

use Support::{Honoured, Ignored, Refused};

type Row = fn(&Capabilities) -> Support;

pub fn conflicts(program: &Program, model: &Model) -> Vec<Conflict> {
    let (provider, runtime) = (model.provider.name, &program.runtime);
    let servers =
        program.servers_of(model).filter_map(|(_, server)| self::server(server, provider));
    let settings =
        settings(runtime, model).filter_map(|(key, span, row)| setting(key, span?, row, provider));
    let others = [
        tools(runtime, model),
        temperature(runtime, provider),
        effort(model),
        skills(model),
        super::subagents::conflict(runtime, model),
        sandbox(model),
        builtin_tools(model),
        spill(runtime, provider),
        endpoint(runtime, provider),
        routing(runtime, model),
        settings_dir(model),
    ];
    // Of two findings on one temperature, the error is the one to fix.
    let too_hot = others[1].as_ref().map(|conflict| conflict.span);
    let settings = settings.filter(|conflict| Some(conflict.span) != too_hot);
    servers.chain(settings).chain(others.into_iter().flatten()).collect()
}

fn honouring(row: Row) -> Vec<Provider> {
    providers_that(|can| row(can) == Honoured)
}

/// The first thing about a server that the provider cannot do.
fn server(server: &Server, provider: Provider) -> Option<Conflict> {
    let (can, name) = (provider.capabilities(), &*server.name);
    let transport: Row = match server.transport.remote() {
        Some(_) => |can| can.remote_servers,
        None => |can| can.stdio_servers,
    };
    let alternatives = || {
        providers_that(|can| {
            transport(can) == Honoured && (server.filter.is_none() || can.server_filter == Honoured)
        })
    };
    if can.stdio_servers == Refused {
        Some(Conflict {
            rule: rules::UNSUPPORTED_MCP,
            span: server.name.span,
            problem: format!("cannot use MCP servers such as `{name}`"),
            label: "its tools would be missing",
            advice: "write `tools: []` on the steps that do not need it".into(),
            alternatives: alternatives(),
        })
    } else if transport(can) == Refused {
        Some(Conflict {
            rule: rules::UNSUPPORTED_TRANSPORT,
            span: server.transport.span,
            problem: format!("cannot use the {} server `{name}`", server.transport.name()),
            label: "only stdio servers work on this provider",
            advice: format!("give each step a `tools` list that leaves out `{name}`"),
            alternatives: alternatives(),
        })
    } else if let Some(filter) = server.filter.as_ref().filter(|_| can.server_filter == Refused) {
        Some(Conflict {
            rule: rules::UNSUPPORTED_TOOL_FILTER,
            span: filter.span,
            problem: format!("cannot limit the tools of the server `{name}`"),
            label: "the model would get all of its tools",
            advice: "offer them all with `tools: [\"*\"]`".into(),
            alternatives: alternatives(),
        })
    } else {
        let timeout = server.timeout_ms.filter(|_| can.server_timeout != Honoured)?;
        Some(Conflict {
            rule: rules::IGNORED_SETTING,
            span: timeout.span,
            problem: format!("may ignore the `timeout` of the server `{name}`"),
            label: "older versions of its program drop this",
            advice: "limit the whole step with `timeout_seconds`".into(),
            alternatives: providers_that(|can| {
                transport(can) == Honoured && can.server_timeout == Honoured
            }),
        })
    }
}

/// The settings that a provider simply has or lacks: the key, where it is set, and its row.
fn settings(
    runtime: &Runtime,
    model: &Model,
) -> impl Iterator<Item = (&'static str, Option<Span>, Row)> {
    let recovers = model.provider.name.capabilities().recovery_attempts > 0;
    // A block that only sets the recovery attempts asks for no retry.
    let retry = model.retry.as_ref().filter(|retry| {
        retry.max_attempts.get() > 1 || !(recovers && retry.max_parse_recovery_attempts.is_some())
    });
    let written = |span: &Span| !span.is_empty();
    let idle_timeout = runtime.idle_recovery.map(|it| it.timeout_seconds.span).filter(written);
    let idle_attempts = runtime.idle_recovery.map(|it| it.max_attempts.span).filter(written);
    let routing = model.routing.as_ref();
    let all: [(_, _, Row); _] = [
        ("idle_timeout_seconds", idle_timeout, |can| can.idle_recovery),
        ("max_idle_recovery_attempts", idle_attempts, |can| can.idle_recovery),
        (routing.map_or("", Routing::key), routing.map(Routing::span), |can| can.routing_tier),
        ("settings_dir", model.settings_dir.as_ref().map(|it| it.span), |can| can.settings_dir),
        ("temperature", runtime.temperature.map(|it| it.span), |can| can.temperature),
        ("max_tokens", runtime.max_tokens.map(|it| it.span), |can| can.max_tokens),
        ("timeout", runtime.timeout_seconds.map(|it| it.span), |can| can.request_timeout),
        ("tool_output", runtime.tool_output.span, |can| can.tool_output),
        ("context_tier", model.context_tier.as_ref().map(Setting::span), |can| can.context_tier),
        ("working_dir", model.working_dir.as_ref().map(|it| it.span), |can| can.working_dir),
        ("session_key", model.session_key.as_ref().map(|it| it.span), |can| can.session_key),
        ("retry", retry.map(|it| it.span), |can| can.retry),
        ("dialog", model.dialog.as_ref().map(|it| it.span), |can| can.dialog),
        ("plugins", model.plugins.first().map(|it| it.span), |can| can.plugins),
    ];
    all.into_iter()
}

fn setting(key: &str, span: Span, row: Row, provider: Provider) -> Option<Conflict> {
    let (rule, verb, label) = match row(provider.capabilities()) {
        Honoured => return None,
        Ignored => (rules::IGNORED_SETTING, "ignores", "this has no effect"),
        Refused => (rules::UNSUPPORTED_SETTING, "does not support", "this cannot be honoured"),
    };
    let advice = match (key, provider.capabilities().tool_output_variable) {
        ("timeout", _) => "limit each step with `max_session_seconds`".into(),
        ("tool_output", Some(variable)) => format!("set the variable `{variable}` instead"),
        _ => "remove it".into(),
    };
    Some(Conflict {
        rule,
        span,
        problem: format!("{verb} `{key}`"),
        label,
        advice,
        alternatives: honouring(row),
    })
}

fn tools(runtime: &Runtime, model: &Model) -> Option<Conflict> {
    let Tools::Only { names, inherited } = &model.tools else { return None };
    let (provider, span) = (model.provider.name, names.span);
    let can = provider.capabilities();
    let conflict = |problem: &str, label, advice: &str| Conflict {
        rule: rules::UNSUPPORTED_TOOL_LIST,
        span,
        problem: problem.into(),
        label,
        advice: advice.into(),
        alternatives: honouring(|can| can.step_tools),
    };
    if can.step_tools == Honoured {
        return None;
    }
    if !names.is_empty() {
        let label = if *inherited {
            "steps without a list of their own take this one"
        } else {
            "this limit would be lost"
        };
        return Some(conflict("cannot limit a step to a list of tools", label, "remove the list"));
    }
    let server = runtime.servers.iter().find(|it| it.is_for(&model.plugin_uses));
    let server = server.filter(|_| can.stdio_servers == Honoured)?;
    let problem = format!("cannot keep the tools of the server `{}` from a step", *server.name);
    Some(conflict(
        &problem,
        "the model would still get every server's tools",
        "remove `tools: []` or the servers",
    ))
}

fn temperature(runtime: &Runtime, provider: Provider) -> Option<Conflict> {
    let can = provider.capabilities();
    let asked = runtime
        .temperature
        .filter(|asked| **asked > can.max_temperature && can.temperature != Refused)?;
    Some(Conflict {
        rule: rules::UNSUPPORTED_SETTING,
        span: asked.span,
        problem: format!("takes no `temperature` above {}", can.max_temperature),
        label: "this is too high",
        advice: "lower it".into(),
        alternatives: providers_that(|can| {
            can.temperature == Honoured && can.max_temperature >= *asked
        }),
    })
}

fn effort(model: &Model) -> Option<Conflict> {
    let setting = model.effort.as_ref()?;
    let takes = |can: &Capabilities| match setting {
        Setting::Fixed(effort) => can.max_effort >= Some(**effort),
        Setting::Rendered(_) => can.max_effort.is_some(),
    };
    let can = model.provider.name.capabilities();
    let (problem, advice) = match can.max_effort {
        _ if takes(can) => return None,
        Some(most) => (format!("takes no reasoning effort above `{}`", most.name()), "lower it"),
        None => ("does not support a reasoning effort".to_owned(), "remove it"),
    };
    Some(Conflict {
        rule: rules::UNSUPPORTED_SETTING,
        span: setting.span(),
        problem,
        label: "this cannot be honoured",
        advice: advice.into(),
        alternatives: providers_that(takes),
    })
}

fn skills(model: &Model) -> Option<Conflict> {
    let discovery = model.skill_discovery.as_ref().filter(|from| from.project || from.personal);
    let discovery = discovery.map(|discovery| discovery.span);
    let (span, problem, advice) = match model.provider.name.capabilities().skills {
        SkillSupport::Native | SkillSupport::InPlugins => return None,
        SkillSupport::Injected => {
            (discovery?, "cannot discover skills", "list the ones you need under `skills`")
        }
        SkillSupport::None => (
            model.skills.first().map(|skill| skill.span).or(discovery)?,
            "cannot use skills",
            "remove them",
        ),
    };
    Some(Conflict {
        rule: rules::UNSUPPORTED_SKILLS,
        span,
        problem: problem.into(),
        label: "the step would run without these skills",
        advice: advice.into(),
        alternatives: providers_that(|can| can.skills == SkillSupport::Native),
    })
}

fn builtin_tools(model: &Model) -> Option<Conflict> {
    let classes = model.builtin_tools.as_ref()?;
    let splits_files = classes.contains(&Ability::Read) != classes.contains(&Ability::Write);
    let (problem, advice) = match model.provider.name {
        Provider::Aca => ("does not support `builtin_tools`", "remove it"),
        Provider::Hermes if splits_files => (
            "has one toolset that both reads and writes",
            "list both `read` and `write`, or neither",
        ),
        _ => return None,
    };
    Some(Conflict {
        rule: rules::UNSUPPORTED_SETTING,
        span: classes.span,
        problem: problem.into(),
        label: "this limit would be lost",
        advice: advice.into(),
        alternatives: vec![Provider::Copilot, Provider::ClaudeAgentSdk],
    })
}

fn sandbox(model: &Model) -> Option<Conflict> {
    Some(Conflict {
        rule: rules::IGNORED_SETTING,
        span: model.sandbox.filter(|_| model.provider.name.capabilities().sandbox != Honoured)?,
        problem: "ignores `sandbox`".into(),
        label: "the step does not run in a sandbox",
        advice: "remove it; only `aca` has a sandbox".into(),
        alternatives: Vec::new(),
    })
}

fn routing(runtime: &Runtime, model: &Model) -> Option<Conflict> {
    let (routing, provider) = (model.routing.as_ref()?, model.provider.name);
    let is_used =
        !routing.inherited || runtime.model_name(model).is_some_and(|it| routing.applies_to(it));
    let is_elsewhere = runtime.provider.name == provider && runtime.endpoint.base_url.is_some();
    let is_honoured = provider.capabilities().routing_tier == Honoured;
    (is_used && is_elsewhere && is_honoured).then(|| Conflict {
        rule: rules::UNSUPPORTED_SETTING,
        span: routing.span(),
        problem: format!("cannot use `{}` together with `base_url`", routing.key()),
        label: "only GitHub's own service has tiers",
        advice: "remove one of them".into(),
        alternatives: Vec::new(),
    })
}

fn settings_dir(model: &Model) -> Option<Conflict> {
    let is_honoured = model.provider.name.capabilities().settings_dir == Honoured;
    let loads_skills = model.claude_code.setting_sources.contains(&SettingSource::Project);
    Some(Conflict {
        rule: rules::IGNORED_SETTING,
        span: model.settings_dir.as_ref().filter(|_| is_honoured && !loads_skills)?.span,
        problem: "loads the skills in `settings_dir` only with the project's settings".into(),
        label: "this only lets its file tools into the folder",
        advice: "write `setting_sources: [project]` in the provider mapping, and no `skills: []`"
            .into(),
        alternatives: Vec::new(),
    })
}

fn spill(runtime: &Runtime, provider: Provider) -> Option<Conflict> {
    let output = &runtime.tool_output;
    let uncapped =
        output.enabled && !*output.spill_to_file && provider.capabilities().caps_only_by_spilling;
    uncapped.then(|| Conflict {
        rule: rules::UNCAPPED_TOOL_OUTPUT,
        span: output.spill_to_file.span,
        problem: "cannot cap a tool's result without saving it to a file".into(),
        label: "this turns `max_chars` off",
        advice: "set `spill_to_file: true`".into(),
        alternatives: providers_that(|can| {
            can.tool_output == Honoured && !can.caps_only_by_spilling
        }),
    })
}

fn endpoint(runtime: &Runtime, provider: Provider) -> Option<Conflict> {
    let applies = provider.capabilities().base_url_needs_key && runtime.provider.name == provider;
    let url = runtime
        .endpoint
        .base_url
        .as_ref()
        .filter(|_| applies && runtime.endpoint.api_key.is_none())?;
    Some(Conflict {
        rule: rules::ENDPOINT_WITHOUT_KEY,
        span: url.span,
        problem: "needs an `api_key` beside `base_url`".into(),
        label: "`OPENAI_API_KEY` is never sent to another server unasked",
        advice: "add `api_key: ${OPENAI_API_KEY}`, or `api_key: unused` if the server takes none"
            .into(),
        alternatives: Vec::new(),
    })
}
