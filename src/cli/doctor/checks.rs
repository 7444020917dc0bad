//! Looks at each thing that a run would need. No model is asked, and no value of a variable is shown.

use std::fmt::{self, Display};
use std::rc::Rc;

use futures::future::{join, join_all};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::catalogue::{self, ModelInfo, ModelUse};
use crate::cli::load;
use crate::cli::mcp::Terminal;
use crate::diagnostic::wording;
use crate::host::environment;
use crate::ir::{
    Bounded, Checkpointing, Choice, Chosen, Endpoint, Lock, Program, Provider, Runtime, ServerId,
    StepKind, ToolOutput,
};
use crate::mcp::Servers;
use crate::provider::{Providers, Setup};
use crate::source::Spanned;
use crate::template::{Reference, Variables};

#[derive(Serialize)]
pub struct Check {
    pub kind: Kind,
    pub name: String,
    pub ready: bool,
    pub detail: String,
    pub help: Option<String>,
    /// For a provider: the models that would be asked, as the catalogue describes them.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub models: IndexMap<String, String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Workflow,
    Provider,
    Program,
    Variable,
    Secret,
    Server,
}

/// Every provider that can run, or just this one, as a workflow without settings would find it.
pub async fn survey(only: Option<Provider>) -> Vec<Check> {
    let wanted =
        |&provider: &Provider| only.map_or(provider.capabilities().runs, |it| it == provider);
    let setup = setup(&no_settings(), None);
    let wanted: Vec<_> = Provider::ALL.into_iter().filter(wanted).collect();
    let mut checks = providers(&setup, wanted.iter().copied()).await;
    for (check, provider) in checks.iter_mut().zip(wanted).filter(|(check, _)| check.ready) {
        if let Some(name) = provider.capabilities().default_model {
            check.describe_model(name, catalogue::find(provider, name));
        }
    }
    checks
}

pub async fn needs(program: &Program) -> Vec<Check> {
    let setup = setup(&program.runtime, program.lock.as_ref());
    let used: IndexSet<_> = program.model_steps().map(|(_, model)| model.provider.name).collect();
    let servers = program.servers_in_use().into_iter().map(|id| server(program, &setup, id));
    let (mut checks, servers) =
        join(providers(&setup, used.iter().copied()), join_all(servers)).await;
    setup.servers.shutdown().await;
    for model in program.model_steps().flat_map(|(_, step)| ModelUse::all(program, step)) {
        if let Some(index) = used.get_index_of(&model.provider).filter(|_| !model.has_base_url) {
            checks[index].describe_model(model.name, model.entry());
        }
    }
    checks.extend(programs(program));
    checks.extend(variables(program, &setup.variables));
    checks.extend(servers);
    checks
}

fn setup(runtime: &Runtime, lock: Option<&Lock>) -> Setup {
    let variables = load::environment();
    let servers =
        Servers::new(runtime, lock, &variables, Rc::new(Terminal::default()), Default::default());
    Setup { runtime: runtime.clone().into(), variables: variables.into(), servers: servers.into() }
}

fn no_settings() -> Runtime {
    let (span, spill_to_file, spill_dir) = (None, Spanned::default(), None);
    Runtime {
        provider: Choice { name: Provider::default(), chosen: Chosen::ByDefault },
        endpoint: Endpoint::default(),
        default_model: None,
        provider_models: Runtime::current_provider_models(),
        temperature: None,
        max_tokens: None,
        timeout_seconds: None,
        idle_recovery: None,
        environment: None,
        retained_workspace: None,
        refuses_empty_folders: true,
        servers: Vec::new(),
        plugins: Vec::new(),
        plugin_sources: Vec::new(),
        tool_output: ToolOutput {
            span,
            enabled: false,
            max_chars: 0,
            cuts_steps: false,
            spill_to_file,
            spill_dir,
        },
        checkpoint: Checkpointing {
            every_step: false,
            every_seconds: None,
            keep_last: Bounded::of::<1>(),
        },
        server_gap: false,
    }
}

async fn providers(setup: &Setup, wanted: impl IntoIterator<Item = Provider>) -> Vec<Check> {
    let providers = Providers::new(setup.clone());
    let check = async |provider| match providers.ready(provider).await {
        Ok(found) => Check::ready(Kind::Provider, provider, found),
        Err(failure) => {
            Check::not_ready(Kind::Provider, provider, failure.message).help(failure.help)
        }
    };
    let checks = join_all(wanted.into_iter().map(check)).await;
    providers.shutdown().await;
    checks
}

/// The commands of script steps that the PATH must supply. A template is known only when it runs,
/// and a file with a path may be an earlier step's work.
fn programs(program: &Program) -> Vec<Check> {
    let commands = program.steps().filter_map(|(_, step)| match &step.kind {
        StepKind::Script(script) if !script.env.contains_key("PATH") => {
            Some(script.command.text.as_str())
        }
        _ => None,
    });
    let names: IndexSet<_> = commands.filter(|name| !name.contains(['/', '\\', '{'])).collect();
    let check = |name| match which::which(name) {
        Ok(path) => Check::ready(Kind::Program, name, format!("at {}", path.display())),
        Err(_) => Check::not_ready(Kind::Program, name, "it is not on the PATH"),
    };
    names.into_iter().map(check).collect()
}

fn variables(program: &Program, variables: &Variables) -> Vec<Check> {
    let (mut checks, mut secrets) = (IndexMap::new(), IndexMap::new());
    for reference in program.variables_in_use().flat_map(|it| Reference::all(&it.reference.0)) {
        let name = reference.name;
        match reference.value(variables) {
            Ok(_) => {
                let detail =
                    if variables.contains_key(name) { "set" } else { "its default is used" };
                checks.entry(name).or_insert(Check::ready(Kind::Variable, name, detail));
            }
            Err(name) => _ = checks.insert(name, Check::not_ready(Kind::Variable, name, "not set")),
        }
    }
    for used in program.secrets_in_use() {
        let (name, kind) = (used.name.as_str(), Kind::Secret);
        let check =
            match environment::secrets(&program.runtime, [used].into_iter(), variables).pop() {
                Some(refusal) => Check::not_ready(kind, name, refusal.message).help(refusal.help),
                None => Check::ready(kind, name, "set"),
            };
        secrets.insert(name, check);
    }
    checks.into_values().chain(secrets.into_values()).collect()
}

async fn server(program: &Program, setup: &Setup, id: ServerId) -> Check {
    let server = program.runtime.server(id);
    let name = server.name.as_str();
    let its_own = program.variables.iter().filter(|it| it.server == Some(id));
    let mut references = its_own.flat_map(|it| Reference::all(&it.reference.0));
    if let Some(missing) = references.find_map(|it| it.value(&setup.variables).err()) {
        return Check::not_ready(
            Kind::Server,
            name,
            format!("not started, as `{missing}` is not set"),
        );
    }
    if !environment::secrets(&program.runtime, server.secrets.iter(), &setup.variables).is_empty() {
        return Check::not_ready(Kind::Server, name, "not started, as it lacks a secret");
    }
    let called: Vec<&str> = (program.steps())
        .filter_map(|(_, step)| match &step.kind {
            StepKind::Tool(call) if *call.server == id => Some(call.tool.as_str()),
            _ => None,
        })
        .collect();
    let used = |tool: &str| {
        let mut models = program.model_steps().map(|(_, model)| model);
        called.contains(&tool) || models.any(|it| it.tools.allows(name, tool, it.provider.name))
    };
    match setup.servers.examine(id, used, &std::env::current_dir().unwrap_or_default()).await {
        Ok(tools) => match called.iter().find(|&called| tools.iter().all(|tool| tool != called)) {
            Some(tool) => Check::not_ready(Kind::Server, name, format!("it has no tool `{tool}`")),
            None => {
                let (tools, way) = (wording::count(tools.len(), "tool"), server.transport.name());
                Check::ready(Kind::Server, name, format!("{tools} over {way}"))
            }
        },
        Err(error) => {
            let lines: Vec<_> = [error.message].into_iter().chain(error.notes).collect();
            Check::not_ready(Kind::Server, name, lines.join("\n")).help(error.help)
        }
    }
}

impl Check {
    fn ready(kind: Kind, name: impl Display, detail: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.to_string(),
            ready: true,
            detail: detail.into(),
            help: None,
            models: IndexMap::new(),
        }
    }

    pub fn not_ready(kind: Kind, name: impl Display, detail: impl Into<String>) -> Self {
        Self { ready: false, ..Self::ready(kind, name, detail) }
    }

    fn describe_model(&mut self, name: &str, entry: Option<&ModelInfo>) {
        let unknown = || format!("not in the catalogue of {}", catalogue::date());
        self.models.insert(name.to_owned(), entry.map_or_else(unknown, ModelInfo::summary));
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
