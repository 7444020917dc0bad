//! Where and how steps run: the workflow's keys for it, and the environment document.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Egress, IdentifierScope, Lifecycle, PoolAuth};
use crate::ir::{Backend, RestartMode, SecretScope};
use crate::syntax::value::*;

/// What holds for this workflow's model, script, mcp and workflow steps, unless they say otherwise.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Defaults {
    /// Where they run.
    pub execution: Nullable<DefaultExecution>,
    /// What `resume` does with one that began and has no result.
    pub restart: Nullable<Restart>,
}

/// Where steps run. Each step names its own secrets.
#[derive(Deserialize, JsonSchema)]
pub struct DefaultExecution {
    /// A profile of the environment that `--environment` names. Default: that environment's `default`.
    pub profile: Nullable<Name>,
}

/// Where a step runs, and its secrets.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Execution {
    /// A profile of the environment that `--environment` names. Default: the one in `workflow.defaults`, or else that environment's.
    pub profile: Nullable<Name>,
    /// The environment's secrets that the step gets.
    pub secrets: Nullable<List<SecretUse>>,
}

/// One of the environment's secrets, and how it is handed over.
#[derive(Deserialize, JsonSchema)]
pub struct SecretUse {
    /// Its name in the environment's `secrets`.
    pub r#ref: Required<Name>,
    /// Who gets it. The secret's `allow` must have this.
    pub scope: Required<SecretScope>,
    /// How it is handed over.
    pub delivery: Required<Delivery>,
}

/// How a secret is handed over: as a variable or as a header.
#[derive(Deserialize, JsonSchema)]
pub struct Delivery {
    /// The environment variable that gets it.
    pub env: Nullable<Name>,
    /// For an http or sse server, the header whose whole value it is.
    pub header: Nullable<Name>,
}

/// What `resume` does with a step that began and has no result.
#[derive(Deserialize, JsonSchema)]
pub struct Restart {
    /// Default: `rerun`.
    pub mode: Optional<RestartMode>,
}

/// Files to pack for containers and retained workspaces. A local run has no use for them.
#[derive(Deserialize, JsonSchema)]
pub struct Bundle {
    /// Globs, relative to this file.
    pub assets: Optional<List<Name>>,
    /// Folders outside this file's own from which files may be packed.
    pub additional_roots: Optional<List<Name>>,
}

/// The folder that a run's steps share. Only the root workflow may have this.
#[derive(Deserialize, JsonSchema)]
pub struct Workspace {
    /// Default: `shared`.
    #[serde(rename = "mode")]
    pub _mode: Optional<WorkspaceMode>,
    /// Whether it outlasts the run. Default: `ephemeral`.
    pub persistence: Optional<Persistence>,
}

/// Who works in a workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceMode {
    /// All steps of the run.
    Shared,
}

/// Whether a workspace outlasts its run.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Persistence {
    /// No workspace is made or kept.
    Ephemeral,
    /// It is always kept. Checked, but not run yet.
    Durable,
    /// It is kept if the run fails. Checked, but not run yet.
    OnFailure,
}

/// An environment: where a workflow's profiles run, and where its secrets come from.
#[derive(Deserialize, JsonSchema)]
pub struct EnvironmentFile {
    /// The profile of steps that name none.
    pub default: Nullable<Name>,
    /// Profiles by name.
    pub profiles: Required<Map<Profile>>,
    /// Secrets by name. Their values are never written here.
    pub secrets: Nullable<Map<Secret>>,
}

/// A place in which steps run.
#[derive(Deserialize, JsonSchema)]
pub struct Profile {
    /// Where its steps run.
    pub backend: Required<Backend>,
    /// Whether a script gets the run's environment variables. Default: true on `local`.
    pub inherit_control_environment: Nullable<bool>,
    /// Required with `backend: docker`.
    pub docker: Nullable<Docker>,
    /// Required with `backend: aca`.
    pub aca: Nullable<SessionPool>,
}

/// A container.
#[derive(Deserialize, JsonSchema)]
pub struct Docker {
    /// The image in which scripts run.
    pub image: Required<Name>,
    /// The image in which model steps run.
    pub runner_image: Nullable<Name>,
    /// The image's platform.
    #[serde(rename = "platform")]
    pub _platform: Nullable<Platform>,
    /// The container's network.
    #[serde(rename = "network")]
    pub _network: Nullable<Network>,
    /// `USER` or `USER:GROUP`, by name or number.
    #[serde(rename = "user")]
    pub _user: Nullable<Name>,
    /// Whether to start an init process.
    #[serde(rename = "init")]
    pub _init: Optional<bool>,
    /// Whether its root file system is read-only.
    #[serde(rename = "read_only")]
    pub _read_only: Optional<bool>,
    /// Whether to drop all Linux capabilities.
    #[serde(rename = "cap_drop_all")]
    pub _cap_drop_all: Optional<bool>,
    /// Whether to keep its processes from gaining privileges.
    #[serde(rename = "no_new_privileges")]
    pub _no_new_privileges: Optional<bool>,
    /// Whether `/tmp` is in memory, or its size there, such as `512m`.
    pub tmpfs: Optional<OrText<bool>>,
    /// Bounds on what it may use.
    pub resources: Optional<Resources>,
}

/// An image's platform.
#[derive(Deserialize, JsonSchema)]
pub enum Platform {
    /// Linux on x86-64.
    #[serde(rename = "linux/amd64")]
    Amd64,
    /// Linux on 64-bit Arm.
    #[serde(rename = "linux/arm64")]
    Arm64,
}

/// A container's network.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    /// It has none.
    None,
    /// Docker's own.
    Bridge,
    /// The machine's.
    Host,
}

/// Bounds on what a container may use.
#[derive(Deserialize, JsonSchema)]
pub struct Resources {
    /// Cores.
    #[serde(rename = "cpu")]
    pub _cpu: Nullable<Real<0, 64>>,
    /// A size, such as `512m` or `2g`.
    pub memory: Nullable<Text>,
    /// Processes.
    #[serde(rename = "pids")]
    pub _pids: Nullable<Whole<16, 65_536>>,
}

/// A session pool of Azure Container Apps.
#[derive(Deserialize, JsonSchema)]
pub struct SessionPool {
    /// Its `https` address.
    pub pool_endpoint: Required<Text>,
    /// The version of its API.
    #[serde(rename = "api_version")]
    pub _api_version: Nullable<String>,
    /// What shares one sandbox. Default: `agent`.
    #[serde(rename = "identifier_scope")]
    pub _identifier_scope: Nullable<IdentifierScope>,
    /// Whether sandboxes reach the network.
    #[serde(rename = "egress")]
    pub _egress: Nullable<Egress>,
    /// When it ends a sandbox.
    #[serde(rename = "lifecycle")]
    pub _lifecycle: Nullable<Lifecycle>,
    /// How to sign in to it.
    #[serde(rename = "auth")]
    pub _auth: Nullable<PoolAuth>,
}

/// Where a secret comes from, and who may have it.
#[derive(Deserialize, JsonSchema)]
pub struct Secret {
    /// Where its value comes from.
    pub source: Required<SecretSource>,
    /// The scopes that may have it. Default: all.
    pub allow: Nullable<List<SecretScope>>,
}

/// Where a secret's value comes from.
#[derive(Deserialize, JsonSchema)]
pub struct SecretSource {
    /// The name of an environment variable of the run.
    pub env: Required<Name>,
}
