//! The seam between the interpreter and all that lies outside it. Every request says which step asks.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde_json::{Map, Value};

use crate::event::{Activity, Site};
use crate::ir::{Model, Provider, ServerId, shape};
use crate::mcp;
use crate::prompt::{Menu, Picked};
use crate::provider::{self, Reply, Request};

/// Models, programs, servers, the clock and the disk. Dropping a future cancels its work.
pub trait World {
    fn model<'a>(
        &'a self,
        site: &'a Site,
        purpose: Purpose,
        provider: Provider,
        request: &'a Request,
    ) -> LocalBoxFuture<'a, Result<Reply, provider::Failure>>;

    fn script<'a>(
        &'a self,
        site: &'a Site,
        launch: &'a Launch,
    ) -> LocalBoxFuture<'a, io::Result<shape::ScriptOutput>>;

    fn tool<'a>(
        &'a self,
        site: &'a Site,
        tool: ToolUse<'a>,
    ) -> LocalBoxFuture<'a, Result<shape::ToolOutput, mcp::Error>>;

    /// Gives the time that passed.
    fn wait(&self, site: &Site, duration: Duration) -> LocalBoxFuture<'_, Duration>;

    /// A result, or the message of a failure, to take in place of running a sub-workflow.
    fn stand_in(
        &self,
        _site: &Site,
        _inputs: &Map<String, Value>,
    ) -> Option<Result<Value, String>> {
        None
    }

    /// Whether a model step can work in `path`.
    fn is_folder(&self, _path: &Path) -> bool {
        true
    }

    /// The skills of a model step whose workflow lies in `folder`.
    fn skills(&self, _model: &Model, _folder: &Path) -> Result<Skills, String> {
        Ok(Skills::default())
    }
}

/// Whoever answers gates and questions. `None` is the end of their input.
pub trait Person {
    fn choose<'a>(&'a self, site: &'a Site, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>>;

    /// One line in reply to `prompt`: a turn of a dialog, or how many more iterations to allow.
    fn reply<'a>(
        &'a self,
        _site: &'a Site,
        _prompt: &'a str,
    ) -> LocalBoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }
}

/// Why a model is asked. Only the failure of an `Answer` can fail the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Answer,
    Validator,
    Dialog,
}

/// A script step, rendered.
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    /// Added to the environment of this process. It may hold secrets.
    pub env: Vec<(String, String)>,
    pub working_dir: Option<PathBuf>,
    /// Without it, the script reads this process's standard input.
    pub stdin: Option<String>,
}

/// An mcp step, rendered.
pub struct ToolUse<'a> {
    pub server: ServerId,
    pub tool: &'a str,
    pub arguments: Map<String, Value>,
    pub working_dir: &'a Path,
    pub timeout: Option<Duration>,
    pub report: &'a dyn Fn(Activity),
}

#[derive(Default)]
pub struct Skills {
    /// For a provider that loads them itself.
    pub folders: Vec<PathBuf>,
    /// For any other: what goes before the prompt.
    pub text: String,
}
