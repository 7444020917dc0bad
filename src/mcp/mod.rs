//! The MCP client: transports, auth, the tool catalogue and output limits.

mod arguments;
mod content;
pub mod drift;
mod health;
mod http;
mod oauth;
mod output;
mod server;
mod session;
mod sse;
mod stdio;
mod toolbox;
mod user;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, Rule, wording};
use crate::event::Activity;
use crate::ir::{self, Lock, LockedServer, Provider, Runtime, ServerId, ToolSpec, Tools, shape};
use crate::source::Span;
use crate::template::Variables;
pub use content::{Image, ModelResult, for_model};
use output::Limit;
use server::Server;
use session::Answer;
pub use stdio::inherited_environment;
pub use toolbox::{Toolbox, full_name};
pub use user::User;

/// A run's servers. Each starts on first use, once for each working directory, and is then shared.
pub struct Servers {
    servers: Vec<Server>,
    limit: Rc<Limit>,
}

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
    /// The server keeps dying, so no group or route should carry on past this failure.
    pub stops_run: bool,
}

/// A server's settings with variables bound and any OAuth token added, for a vendor's program to use.
#[derive(Clone)]
pub enum Connection {
    Stdio { command: String, args: Vec<String>, env: IndexMap<String, String> },
    Http { url: String, headers: IndexMap<String, String> },
    Sse { url: String, headers: IndexMap<String, String> },
}

/// A server's tools by name, whatever the filters.
type Catalogue = BTreeMap<String, ToolSpec>;

type Notify = Rc<dyn Fn(&str)>;

impl Servers {
    /// Starts nothing. `spill_folder` is made when a result is first cut short, unless the workflow names another.
    pub fn new(
        runtime: &Runtime,
        lock: Option<&Lock>,
        variables: &Variables,
        user: Rc<dyn User>,
        spill_folder: PathBuf,
    ) -> Self {
        let told = RefCell::new(HashSet::new());
        let notify: Notify = Rc::new(move |text| {
            if told.borrow_mut().insert(text.to_owned()) {
                user.tell(text);
            }
        });
        let bind = |declared| Server::new(declared, lock, variables, notify.clone());
        let servers = runtime.servers.iter().map(bind).collect();
        Self {
            servers,
            limit: Rc::new(Limit::new(&runtime.tool_output, variables, spill_folder, notify)),
        }
    }

    /// Starts, side by side, the servers that `tools` reaches, and lists what passes both filters.
    pub async fn toolbox(
        &self,
        tools: &Tools,
        provider: Provider,
        dir: &Path,
    ) -> Result<Toolbox, Error> {
        let servers: Vec<_> = self.reached(tools, provider).collect();
        let sessions = try_join_all(servers.iter().map(|server| server.session(dir))).await?;
        let mut toolbox = Toolbox::new(self.limit.clone());
        for (server, session) in servers.into_iter().zip(sessions) {
            let usable = |tool: &str| server.lets(tools, provider, tool);
            server.compare_with_lock(&session.tools, usable)?;
            let listed = tools.limit(provider).unwrap_or_default().iter();
            let listed = listed.filter_map(|name| ir::tool_of(name, server.name()));
            server.tell_of_missing(&session.tools, listed);
            for tool in session.tools.keys().filter(|tool| usable(tool)) {
                toolbox.add(&server.declared, &session, tool)?;
            }
        }
        Ok(toolbox)
    }

    /// A `type: mcp` step. Strings in `arguments` are rendered text, and take the types that the tool's schema asks for.
    /// `report` hears if the result was cut short.
    pub async fn call(
        &self,
        server: ServerId,
        tool: &str,
        arguments: Map<String, Value>,
        dir: &Path,
        timeout: Option<Duration>,
        report: &dyn Fn(Activity),
    ) -> Result<shape::ToolOutput, Error> {
        let server = self.get(server);
        let name = full_name(server.name(), tool);
        if !server.declared.offers(tool) {
            let error = Error::of(&server.declared, format!("does not offer `{tool}`"));
            return Err(error.help("add it to the server's `tools`"));
        }
        let session = server.session(dir).await?;
        server.compare_with_lock(&session.tools, |other| other == tool)?;
        let spec = session.tools.get(tool).ok_or_else(|| no_tool(server, &session.tools, tool))?;
        let arguments = arguments::typed(arguments, &spec.input_schema).map_err(|wrong| {
            let message = format!("argument `{}` of `{name}` {}", wrong.path, wrong.problem);
            Error { message, ..Error::of(&server.declared, "") }
        })?;
        match session.call(tool, arguments, timeout).await? {
            Answer::Result(mut output) => {
                self.limit.apply_to_blocks(&mut output.content, &name, report);
                Ok(output)
            }
            Answer::Refusal(reason) => {
                Err(Error::of(&server.declared, format!("refused a call to `{tool}`: {reason}")))
            }
        }
    }

    /// All that a lock records of a server.
    pub async fn describe(&self, server: ServerId, dir: &Path) -> Result<LockedServer, Error> {
        let server = self.get(server);
        let session = server.session(dir).await?;
        Ok(LockedServer {
            oauth_scope: server.oauth_scope(),
            tools: server.lockable(&session.tools),
        })
    }

    /// Asked for each model call, so that an expired token is refreshed.
    pub async fn connection(&self, server: ServerId) -> Result<Connection, Error> {
        self.get(server).connection().await
    }

    /// With a lock, fails if a tool that `tools` reaches has changed. For providers that start servers themselves.
    pub async fn verify(&self, tools: &Tools, provider: Provider, dir: &Path) -> Result<(), Error> {
        let locked = self.reached(tools, provider).filter(|server| server.locked.is_some());
        let checks = locked.map(|server| async move {
            let catalogue = server.catalogue(dir).await?;
            server.compare_with_lock(&catalogue, |tool| server.lets(tools, provider, tool))
        });
        try_join_all(checks).await.map(drop)
    }

    /// Starts a server and holds the tools that are `used` against any lock. Gives the tools on offer.
    pub async fn examine(
        &self,
        server: ServerId,
        used: impl Fn(&str) -> bool,
        dir: &Path,
    ) -> Result<Vec<String>, Error> {
        let server = self.get(server);
        let catalogue = server.catalogue(dir).await?;
        server.compare_with_lock(&catalogue, |tool| server.declared.offers(tool) && used(tool))?;
        Ok(catalogue.keys().filter(|tool| server.declared.offers(tool)).cloned().collect())
    }

    /// The text without any server's variables or tokens.
    pub fn redact(&self, text: &str) -> String {
        self.servers.iter().fold(text.into(), |text, server| server.secrets.lock().redact(&text))
    }

    /// The private folder for tool results that are too large for a model.
    pub fn spill_folder(&self) -> std::io::Result<&Path> {
        self.limit.folder()
    }

    /// Holds the tools that are `used` against the lock, ahead of the steps. Only a difference is an error.
    /// Unless the server is needed `at_once` it is stopped again: earlier steps may prepare what it reads.
    pub async fn preview(
        &self,
        server: ServerId,
        used: impl Fn(&str) -> bool,
        dir: &Path,
        at_once: bool,
    ) -> Result<(), Error> {
        let server = self.get(server);
        let catalogue = match at_once {
            true => server.session(dir).await.map(|session| session.tools.clone()),
            false => server.catalogue(dir).await.inspect_err(|_| server.forget()),
        };
        let Ok(catalogue) = catalogue else { return Ok(()) };
        server.compare_with_lock(&catalogue, |tool| server.declared.offers(tool) && used(tool))
    }

    /// Ends every server in good order. Dropping kills them.
    pub async fn shutdown(&self) {
        join_all(self.servers.iter().map(Server::shutdown)).await;
    }

    fn get(&self, id: ServerId) -> &Server {
        &self.servers[id.0 as usize]
    }

    fn reached(&self, tools: &Tools, provider: Provider) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(move |server| tools.reaches(server.name(), provider))
    }
}

fn no_tool(server: &Server, catalogue: &Catalogue, tool: &str) -> Error {
    let offered = catalogue.keys().map(String::as_str).filter(|tool| server.declared.offers(tool));
    let offered: Vec<_> = offered.collect();
    let error = Error::of(&server.declared, format!("has no tool `{tool}`"));
    match wording::closest(tool, offered.iter().copied()) {
        Some(meant) => error.help(format!("did you mean `{meant}`?")),
        None if offered.is_empty() => error,
        None => error.help(format!("it has {}", wording::and_list(offered))),
    }
}

impl Error {
    pub fn into_diagnostic(self, rule: &'static Rule) -> Diagnostic {
        let found = Diagnostic::new(rule, self.span, self.message);
        Diagnostic { notes: self.notes, help: self.help, ..found }
    }

    /// `predicate` goes on from the server's name, as in "has no tool `x`".
    fn of(server: &ir::Server, predicate: impl AsRef<str>) -> Self {
        Self {
            message: format!("MCP server `{}` {}", *server.name, predicate.as_ref()),
            span: server.name.span,
            notes: Vec::new(),
            help: None,
            timed_out: false,
            stops_run: false,
        }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
