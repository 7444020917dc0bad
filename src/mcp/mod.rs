//! The MCP client: transports, auth, the tool catalogue and output limits.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::event::Activity;
use crate::ir::{Lock, Provider, Runtime, ServerId, ToolSpec, Tools, shape};
use crate::source::Span;
use crate::template::Variables;

/// A run's servers. Each starts on first use, once for each working directory, and is then shared.
pub struct Servers {}

/// A failure of a server. The message names it, and holds no secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    /// The server's place in the workflow.
    pub span: Span,
    /// Further lines, such as the end of its stderr or how a tool differs from the lock.
    pub notes: Vec<String>,
    pub help: Option<String>,
    pub timed_out: bool,
}

/// A server's settings with variables bound and any OAuth token added, for a vendor's program to use.
pub enum Connection {
    Stdio { command: String, args: Vec<String>, env: IndexMap<String, String> },
    Http { url: String, headers: IndexMap<String, String> },
    Sse { url: String, headers: IndexMap<String, String> },
}

/// The tools that one model step may call.
pub struct Toolbox {
    pub tools: Vec<OfferedTool>,
}

pub struct OfferedTool {
    /// `server__tool`, changed if a model API would refuse it.
    pub name: String,
    pub spec: ToolSpec,
}

/// A tool's result as a model should get it, within the output limits.
pub struct ModelResult {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

impl Servers {
    /// Starts nothing. `notify` tells the user such things as the OAuth scope being requested.
    pub fn new(
        _runtime: &Runtime,
        _lock: Option<&Lock>,
        _variables: &Variables,
        _notify: Rc<dyn Fn(&str)>,
    ) -> Self {
        todo!("mcp")
    }

    /// Starts, side by side, the servers that `tools` reaches, and lists what passes both filters.
    pub async fn toolbox(
        &self,
        _tools: &Tools,
        _provider: Provider,
        _dir: &Path,
    ) -> Result<Toolbox, Error> {
        todo!("mcp")
    }

    /// A `type: mcp` step. Strings in `arguments` are rendered text, and take the types that the tool's schema asks for.
    pub async fn call(
        &self,
        _server: ServerId,
        _tool: &str,
        _arguments: Map<String, Value>,
        _dir: &Path,
        _timeout: Option<Duration>,
    ) -> Result<shape::ToolOutput, Error> {
        todo!("mcp")
    }

    /// Asked for each model call, so that an expired token is refreshed.
    pub async fn connection(&self, _server: ServerId) -> Result<Connection, Error> {
        todo!("mcp")
    }

    /// With a lock, fails if a tool that `tools` reaches has changed. For providers that start servers themselves.
    pub async fn verify(
        &self,
        _tools: &Tools,
        _provider: Provider,
        _dir: &Path,
    ) -> Result<(), Error> {
        todo!("mcp")
    }

    /// Ends every server in good order. Dropping kills them.
    pub async fn shutdown(&self) {
        todo!("mcp")
    }
}

impl Toolbox {
    /// Calls a tool by its offered name, and reports its start, its truncation and its end.
    /// A tool's own failure, or a name that was not offered, is a result for the model; a dead server is an error.
    pub async fn call(
        &self,
        _name: &str,
        _arguments: Value,
        _report: &dyn Fn(Activity),
    ) -> Result<ModelResult, Error> {
        todo!("mcp")
    }
}
