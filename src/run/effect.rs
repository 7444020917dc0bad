//! What the interpreter asks of the world, and what it gets back. All of it can be stored and sent.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::Raise;
use crate::data::{Data, Map};
use crate::event::StepRef;
use crate::ir::{
    ClaudeCodeOptions, ContextTier, Effort, Fields, FusionTier, Provider, Retry, ServerId, Tools,
};
use crate::source::Span;
use crate::template::Text;

/// Names one effect or prompt of a run. It is the same after a resume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EffectId {
    pub step: StepRef,
    /// Which execution it is of each call on the way, and of the step itself.
    pub rounds: Vec<usize>,
    /// Which retry it is of each call and group on the way, and of the step itself.
    pub retries: Vec<u32>,
    /// Which of the step's effects it is, such as `answer` or `validator`.
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Model(Box<ModelRequest>),
    Script(ScriptRequest),
    Tool(ToolRequest),
    /// Finds the folder that a `working_dir` names: under `~`, or relative to `base`.
    Folder {
        written: String,
        base: PathBuf,
    },
    /// Loads the skills of the model step that asks, whose workflow lies in `base`.
    Skills {
        base: PathBuf,
    },
    /// A sub-workflow is about to run. A test may give its result instead.
    Workflow {
        inputs: Map,
    },
}

/// Each variant answers the request of its name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Response {
    Model(ModelResponse),
    Script(ScriptResponse),
    Tool(Data),
    Folder(PathBuf),
    Skills(Skills),
    Workflow(Option<Data>),
}

/// One question to a model, with everything rendered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelRequest {
    pub kind: RequestKind,
    pub provider: Provider,
    pub model: Option<String>,
    pub prompt: String,
    pub system_prompt: Option<String>,
    pub output: Option<Fields>,
    pub tools: Tools,
    /// The classes of the vendor's own tools that it is limited to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin_tools: Option<Vec<crate::ir::Ability>>,
    pub effort: Option<Effort>,
    pub context_tier: Option<ContextTier>,
    pub tier: Option<Tier>,
    pub working_dir: PathBuf,
    pub settings_dir: Option<PathBuf>,
    pub claude_code: ClaudeCodeOptions,
    pub max_agent_iterations: Option<u32>,
    pub max_session: Option<Duration>,
    pub retry: Option<Retry>,
    /// The folders of skills, for a provider that loads them itself.
    pub skills: Vec<PathBuf>,
    pub plugins: Vec<crate::ir::PluginUse>,
    pub keep_session: bool,
    /// The conversation to continue.
    pub session: Option<String>,
    /// Whether the response is to hold the conversation, so that a follow-up can go on with it.
    pub keep_conversation: bool,
    /// Sent in place of `prompt`, unless its conversation cannot be used.
    pub follow_up: Option<FollowUp>,
}

/// How Copilot is to pick a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tier {
    Fusion(FusionTier),
    Auto(String),
}

/// One more message in a conversation that had ended with an answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowUp {
    /// From a [`ModelResponse`].
    pub conversation: Data,
    pub message: String,
}

/// Why a model is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestKind {
    Answer,
    Validator,
    Dialog,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelResponse {
    /// Text, or a mapping if the request had an `output`.
    pub answer: Data,
    /// The model that answered.
    pub model: String,
    /// The conversation's id, if it was to be kept.
    pub session: Option<String>,
    /// All its messages in the provider's own form, if they were to be kept.
    pub conversation: Option<Data>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptRequest {
    pub command: String,
    pub args: Vec<String>,
    /// The step's own, and its secrets. The host binds their variables, so that no key is in a request.
    pub env: IndexMap<String, Text>,
    /// Whether it gets the run's environment variables too.
    pub inherits_variables: bool,
    pub working_dir: Option<PathBuf>,
    /// Without it, the script reads the run's standard input.
    pub stdin: Option<String>,
    /// The host ends the script after this long, and answers with what it had printed.
    pub timeout: Option<Duration>,
    /// Which retry it is; 0 at first.
    pub retry: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptResponse {
    /// Both are text.
    pub stdout: Data,
    pub stderr: Data,
    /// `None` if it did not end by itself.
    pub exit_code: Option<i32>,
    /// The text of its error file, if it made one, or why that cannot be read.
    pub error_file: Option<Result<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolRequest {
    pub server: ServerId,
    pub tool: String,
    pub arguments: serde_json::Map<String, Value>,
    /// Whether text that the tool's schema gives no type is read as YAML.
    pub reads_untyped: bool,
    pub working_dir: PathBuf,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Skills {
    /// For a provider that loads them itself.
    pub folders: Vec<PathBuf>,
    /// For any other: what goes before the prompt.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EffectError {
    pub kind: EffectErrorKind,
    pub message: String,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// The MCP server at fault.
    pub server: Option<Span>,
    /// What an error route may take it as.
    pub raise: Option<Box<Raise>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EffectErrorKind {
    /// Of a script, a server or a call.
    Failed,
    Provider,
    /// A model's answer does not fit the request's `output`, or a script printed too much.
    BadOutput,
    /// [`super::Budget::may_spend`] refused a request.
    OverBudget,
    TimedOut,
    /// A server keeps dying, so no group should absorb this.
    ServerDown,
    /// The host could not carry the request or its response, so no route or group should take this.
    Host,
    NoProgram,
    NoFolder,
    ArgumentsTooLong,
    /// The host will not do it now, so the step is suspended.
    Deferred,
}

impl EffectId {
    /// Whether it is on a group's first pass, at any depth, so that others beside it meet the same faults.
    pub fn is_one_of_many(&self) -> bool {
        (self.step.is_in_group() || self.step.path.iter().any(|call| call.ends_with(']')))
            && self.rounds.iter().all(|round| *round == 1)
            && self.retries.iter().all(|retry| *retry == 0)
    }
}

impl EffectError {
    pub fn new(kind: EffectErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            notes: Vec::new(),
            help: None,
            server: None,
            raise: None,
        }
    }
}

/// What a [`Response`] of one variant holds.
pub trait FromResponse: Sized {
    fn from_response(response: Response) -> Option<Self>;
}

macro_rules! from_response {
    ($($variant:ident($ty:ty)),*) => {$(
        impl FromResponse for $ty {
            fn from_response(response: Response) -> Option<Self> {
                if let Response::$variant(value) = response { Some(value) } else { None }
            }
        }
    )*};
}

from_response!(
    Model(ModelResponse),
    Script(ScriptResponse),
    Tool(Data),
    Folder(PathBuf),
    Skills(Skills),
    Workflow(Option<Data>)
);
