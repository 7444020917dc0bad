//! `may` and `models`: what a step can do, and whom it can ask.

use serde_json::Value;

use super::judge::{broken, unproved};
use super::{Judge, Prover};
use crate::check::facts::Facts;
use crate::check::logic::Cond;
use crate::diagnostic::wording::{and_list, or_list};
use crate::ir::policy::{Clause, Grants, OfferedTool, Patterns, Place};
use crate::ir::{
    Ability, BUILTIN_TOOLS, Model, NativeTools, Program, Provider, Step, StepKind, WorkflowId,
};
use crate::source::Spanned;

/// Some abilities that a step has, and why.
pub struct Need<'p> {
    pub abilities: Vec<Ability>,
    pub cause: Cause<'p>,
}

#[derive(Clone, Copy)]
pub enum Cause<'p> {
    Script,
    Builtin(Provider),
    /// Claude Code's `setting_sources`, which load hooks.
    Settings,
    Tool(OfferedTool<'p>),
    /// Something whose contents the checker cannot see, as in "has plugins".
    Opaque(&'static str),
}

impl Need<'_> {
    /// Otherwise the abilities are only the worst case.
    pub fn is_sure(&self) -> bool {
        match self.cause {
            Cause::Script | Cause::Builtin(_) | Cause::Settings => true,
            Cause::Tool(tool) => tool.spec.is_some(),
            Cause::Opaque(_) => false,
        }
    }

    /// As in "`review` is a script".
    pub fn reason(&self) -> String {
        match self.cause {
            Cause::Script => "is a script".to_owned(),
            Cause::Builtin(provider) => format!("has the built-in tools of `{provider}`"),
            Cause::Settings => "loads hooks through `setting_sources`".to_owned(),
            Cause::Tool(tool) => format!("can call `{tool}`"),
            Cause::Opaque(reason) => reason.to_owned(),
        }
    }
}

/// All that a step itself can do.
pub fn needs<'p>(program: &'p Program, step: &'p Step) -> Vec<Need<'p>> {
    let opaque = |reason| Need { abilities: vec![Ability::Shell], cause: Cause::Opaque(reason) };
    let mut needs = Vec::new();
    match &step.kind {
        StepKind::Script(_) => {
            needs.push(Need { abilities: vec![Ability::Shell], cause: Cause::Script })
        }
        StepKind::Model(_) if step.gaps.provider => {
            return vec![opaque("has a provider or tools that are not known")];
        }
        StepKind::Model(model) => {
            let abilities = builtin_abilities(program, model);
            let cause = Cause::Builtin(model.provider.name);
            needs.extend((!abilities.is_empty()).then_some(Need { abilities, cause }));
            needs.extend((model.provider.name == Provider::Aca).then(|| opaque("runs on `aca`")));
            if model.provider.name == Provider::ClaudeAgentSdk
                && !model.claude_code.setting_sources.is_empty()
            {
                needs.push(Need { abilities: vec![Ability::Shell], cause: Cause::Settings });
            }
            needs.extend(model.plugins.first().map(|_| opaque("has plugins")));
            if program.runtime.server_gap && !model.tools.is_none() {
                needs.push(opaque("may get the tools of a server that could not be read"));
            }
        }
        _ => {}
    }
    needs.extend(program.tools_of(step).into_iter().map(|tool| {
        let hints = tool.spec.and_then(|spec| spec.annotations.as_ref());
        let hint = |name: &str| hints.and_then(|hints| hints.get(name)).and_then(Value::as_bool);
        let mut abilities = vec![Ability::Read];
        abilities.extend((hint("readOnlyHint") != Some(true)).then_some(Ability::Write));
        abilities.extend((hint("openWorldHint") != Some(false)).then_some(Ability::Network));
        Need { abilities, cause: Cause::Tool(tool) }
    }));
    needs
}

fn builtin_abilities(program: &Program, model: &Model) -> Vec<Ability> {
    let (provider, classes) =
        (model.provider.name, model.builtin_tools.as_deref().map(Vec::as_slice));
    let of_tools = |names: Vec<&str>| {
        let is_of = |class: &Ability, name: &&str| class.builtin_tools(provider).contains(name);
        let is_unclassed = |name: &&str| !Ability::ALL.iter().any(|class| is_of(class, name));
        let has =
            |class: &Ability| names.iter().any(|name| is_of(class, name) || is_unclassed(name));
        Ability::ALL.into_iter().filter(has).collect()
    };
    let servers = &program.runtime.servers;
    let toolsets = program.runtime.endpoint.hermes_toolsets.as_ref();
    match (provider, classes) {
        _ if model.tools.is_none() => Vec::new(),
        (Provider::Claude | Provider::Openai | Provider::Aca, _) => Vec::new(),
        (Provider::Copilot, _) if let Some(mut names) = model.tools.copilot_builtins(classes) => {
            let is_served = |name: &str| {
                let is_listed =
                    |server: &crate::ir::Server| server.filter.is_some() && server.offers(name);
                let is_locked = |server: &str| {
                    program.lock.as_ref().is_some_and(|it| it.tool(server, name).is_some())
                };
                servers.iter().any(|it| *it.name == name || is_listed(it) || is_locked(&it.name))
            };
            // Any other name may be that of a built-in tool which a later version adds.
            names.retain(|name| BUILTIN_TOOLS.contains(name) || !is_served(name));
            of_tools(names)
        }
        (_, Some(classes)) => Ability::ALL.into_iter().filter(|it| classes.contains(it)).collect(),
        (Provider::Hermes, None) if let Some(toolsets) = toolsets => {
            of_tools(toolsets.iter().map(|name| name.as_str()).collect())
        }
        (Provider::ClaudeAgentSdk, None) if model.claude_code.native_tools == NativeTools::None => {
            Vec::new()
        }
        _ => Ability::ALL.to_vec(),
    }
}

pub fn judge_may(judge: &mut Judge, prover: &mut Prover, grants: &Spanned<Grants>) {
    if grants.allows(Ability::Shell) {
        return;
    }
    let program = prover.reach.program;
    for place in judge.covered(prover.reach) {
        let lacking = |need: &Need| {
            Vec::from_iter(need.abilities.iter().copied().filter(|it| !grants.allows(*it)))
        };
        let is_named = |need: &Need| matches!(need.cause, Cause::Tool(tool) if grants.tools.iter().any(|it| tool.must_match(it)));
        let is_beyond =
            |need: &&Need| !need.abilities.iter().all(|it| grants.allows(*it)) && !is_named(need);
        let beyond = Vec::from_iter(prover.needs(place).iter().filter(is_beyond));
        let Some(&need) = beyond.iter().find(|need| need.is_sure()).or(beyond.first()) else {
            continue;
        };
        let (name, reason, lacking) =
            (&*program[place].name, need.reason(), and_list(lacking(need)));
        let at = program[place].name.span;
        let finding = match need.cause {
            _ if need.is_sure() => broken(at, format!("`{name}` {reason}, and so needs {lacking}")),
            Cause::Tool(_) => {
                unproved(at, format!("`{name}` {reason}, and no lock says what that does"))
            }
            _ => unproved(at, format!("`{name}` {reason}, and so may be able to do anything")),
        };
        let mut finding = finding.help(remedy(need, grants));
        let tools = beyond.iter().filter(|other| !std::ptr::eq(**other, need));
        let tools = and_list(
            tools.filter_map(|it| if let Cause::Tool(tool) = it.cause { Some(tool) } else { None }),
        );
        if !tools.is_empty() {
            finding = finding.note(format!("the list does not cover {tools} either"));
        }
        if !judge.report_if_run(prover, Clause::May, place, finding) {
            return;
        }
    }
}

fn remedy(need: &Need, grants: &Grants) -> String {
    match need.cause {
        Cause::Script => {
            "a script can do anything: grant `shell`, or leave it out of the selection".to_owned()
        }
        Cause::Builtin(_) => {
            let granted = Vec::from_iter(grants.abilities.iter().map(|it| it.name()));
            format!("limit it with `builtin_tools: [{}]`", granted.join(", "))
        }
        Cause::Tool(tool) if need.is_sure() => format!(
            "leave `{tool}` out of the step's `tools` or name it in `may`; a tool writes unless its \
             `readOnlyHint` is true, and uses the network unless its `openWorldHint` is false"
        ),
        Cause::Tool(tool) => {
            format!("record the tools' hints with `conductor mcp lock`, or name `{tool}` in `may`")
        }
        Cause::Settings => {
            "a hook can run any command: remove `setting_sources`, or grant `shell`".to_owned()
        }
        Cause::Opaque(_) => "only granting `shell` covers that".to_owned(),
    }
}

/// The models that a step may call, its validator's last. `None` is one that only the run can tell.
/// It leaves out those that the root chooses only in runs outside `applies`.
pub fn models(
    facts: &mut Facts,
    place: Place,
    model: &Model,
    applies: Cond,
) -> Vec<Option<String>> {
    let is_whole_run = place.workflow == WorkflowId::ROOT && !facts.is_called;
    let logic = &mut facts.flow.logic;
    let mut counts = |when: Cond| {
        !is_whole_run || applies == Cond::TRUE || {
            let both = logic.and(when, applies);
            logic.is_possible(both)
        }
    };
    let runtime = &facts.program.runtime;
    let fixed = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.contains("${"));
    let shared = runtime.default_model.as_ref().map(|it| it.0.as_str()).filter(|it| !it.is_empty());
    let default = || fixed(shared.or(runtime.provider_model(model.provider.name))?);
    let or_default = |name: &String| if name.trim().is_empty() { default() } else { fixed(name) };
    let mut names = match (&model.model, facts.for_policies.models.get(&place.step)) {
        (None, _) => vec![default()],
        (_, Some(Some(names))) => names
            .iter()
            .filter(|(when, _)| counts(*when))
            .map(|(_, name)| or_default(name))
            .collect(),
        (Some(own), _) if own.gap || own.text.contains('{') => vec![None],
        (Some(own), _) => vec![or_default(&own.text)],
    };
    names.extend(model.validator.as_ref().and_then(|it| it.model.as_ref()).map(|it| fixed(&it.0)));
    names
}

pub fn judge_models(judge: &mut Judge, prover: &mut Prover, allowed: &Patterns) {
    let program = prover.reach.program;
    for place in judge.covered(prover.reach) {
        let (step, name, at) = (&program[place], &*program[place].name, program[place].name.span);
        let StepKind::Model(model) = &step.kind else { continue };
        let start = [model.provider.name.name(), "/"].concat();
        let names =
            models(&mut prover.facts[place.workflow.0 as usize], place, model, prover.applies);
        let mut known = names.iter().flatten().map(|name| [start.as_str(), name].concat());
        let finding = if step.gaps.provider {
            unproved(at, format!("the provider of `{name}` is not known")).help(super::FILL_GAPS)
        } else if let Some(other) = known.find(|name| !allowed.iter().any(|it| it.matches(name))) {
            broken(at, format!("`{name}` can call `{other}`"))
                .help(format!("the policy allows {}", or_list(allowed.iter().map(|it| &it.value))))
        } else if !allowed.iter().any(|it| it.matches_some_from(&start)) {
            broken(at, format!("`{name}` calls a model of `{}`", model.provider.name))
        } else if names.contains(&None) && !allowed.iter().any(|it| it.matches_all_from(&start)) {
            unproved(at, format!("only the run can tell which model `{name}` calls"))
                .help("write its name, or take it from a field with an `enum`")
        } else {
            continue;
        };
        if !judge.report_if_run(prover, Clause::Models, place, finding) {
            return;
        }
    }
}
