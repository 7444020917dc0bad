//! Where a step runs and which secrets it gets: what a workflow asks for, and what an environment gives.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Program, Runtime, Server, Step, StepKind, Transport};
use crate::source::{Span, Spanned};
use crate::template::Text;

/// The only profile of a run without an environment.
pub const DEFAULT_PROFILE: &str = "default";

/// A step's `execution` and `restart`, with its workflow's `defaults`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Execution {
    /// Without one, the environment's default applies.
    pub profile: Option<Spanned<String>>,
    pub secrets: Vec<SecretUse>,
    pub restart: Spanned<RestartMode>,
}

/// What `resume` does with a step that began and has no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RestartMode {
    /// It runs the step again.
    #[default]
    Rerun,
    /// It stops, and names the step.
    Fail,
}

/// One of the environment's secrets, as a step or a server asks for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretUse {
    pub name: Spanned<String>,
    pub scope: Spanned<SecretScope>,
    /// The variable that gets it, or on a remote server the header.
    pub delivery: Spanned<String>,
}

/// Who gets a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SecretScope {
    /// A script step.
    Script,
    /// An MCP server.
    Mcp,
    /// A model step in a container.
    Agent,
}

/// The document that `--environment` names. It holds no secret's value.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// Its file's name, without the extension.
    pub name: String,
    pub default: Option<Spanned<String>>,
    pub profiles: IndexMap<String, Profile>,
    pub secrets: IndexMap<String, Secret>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub backend: Spanned<Backend>,
    /// Whether a script gets the run's environment variables.
    pub inherits_variables: bool,
}

/// Where a profile's steps run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    /// On the machine that runs the workflow.
    Local,
    /// In a container. Checked, but not run yet.
    Docker,
    /// In an Azure Container Apps sandbox. Checked, but not run yet.
    Aca,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Secret {
    /// The environment variable that holds it.
    pub variable: Spanned<String>,
    /// Absent if every scope may have it.
    pub allow: Option<Spanned<Vec<SecretScope>>>,
}

impl SecretScope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Mcp => "mcp",
            Self::Agent => "agent",
        }
    }
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Docker => "docker",
            Self::Aca => "aca",
        }
    }
}

impl Environment {
    /// The name of a step's profile, where it was chosen.
    pub fn profile_name<'a>(&'a self, step: &'a Step) -> Option<&'a Spanned<String>> {
        step.execution.profile.as_ref().or(self.default.as_ref())
    }

    pub fn profile_of(&self, step: &Step) -> Option<&Profile> {
        self.profiles.get(self.profile_name(step)?.as_str())
    }
}

impl Runtime {
    /// For each of `uses`, the name under which it is delivered and a `${VAR}` that gives it.
    pub fn deliveries<'a>(
        &'a self,
        uses: &'a [SecretUse],
    ) -> impl Iterator<Item = (String, Spanned<Text>)> {
        uses.iter().filter_map(|used| {
            let secret = self.environment.as_ref()?.secrets.get(used.name.as_str())?;
            let reference = Text(format!("${{{}}}", *secret.variable));
            Some((used.delivery.value.clone(), Spanned::new(reference, used.name.span)))
        })
    }

    /// If the step needs a container: the place that says so, and what it is.
    pub fn other_backend(&self, step: &Step) -> Option<(Span, String)> {
        let environment = self.environment.as_ref()?;
        let (name, profile) = (environment.profile_name(step)?, environment.profile_of(step)?);
        let what = || format!("the profile `{}`, on `{}`,", **name, profile.backend.name());
        (*profile.backend != Backend::Local).then(|| (name.span, what()))
    }

    /// The server with its secrets in its `env` or its `headers`.
    pub fn with_secrets(&self, server: &Server) -> Server {
        let mut bound = server.clone();
        let settings = match &mut bound.transport.value {
            Transport::Stdio { env, .. } => env,
            Transport::Http(remote) | Transport::Sse(remote) => &mut remote.headers,
        };
        settings.extend(self.deliveries(&server.secrets));
        bound
    }
}

impl Program {
    /// The steps that have a profile.
    pub fn executable_steps(&self) -> impl Iterator<Item = &Step> {
        use StepKind::{Call, Model, Script, Tool};
        let steps = self.steps().map(|(_, step)| step);
        steps.filter(|step| matches!(step.kind, Model(_) | Script(_) | Tool(_) | Call(_)))
    }

    /// Each place that needs a container or a retained workspace, and what it is.
    pub fn other_backends(&self) -> impl Iterator<Item = (Span, String)> {
        let profiles = self.executable_steps().filter_map(|step| self.runtime.other_backend(step));
        let workspace = self.runtime.retained_workspace;
        profiles.chain(workspace.map(|span| (span, "a retained workspace".to_owned())))
    }

    /// The secrets of all steps, and of the servers that some step can reach.
    pub fn secrets_in_use(&self) -> impl Iterator<Item = &SecretUse> {
        let servers = self.servers_in_use().into_iter().map(|id| self.runtime.server(id));
        let of_steps = self.executable_steps().flat_map(|step| &step.execution.secrets);
        of_steps.chain(servers.flat_map(|server| &server.secrets))
    }
}
