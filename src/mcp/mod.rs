//! The MCP client.
//!
//! `Servers` holds a `Server` for each that is declared, which starts and restarts its `Session`s.
//! A session sends requests through a `Client`, over a `transport`, under a `Monitor`'s time limits.

mod auth;
mod call;
mod client;
mod console;
mod content;
pub mod drift;
mod elicitation;
mod error;
mod handshake;
mod listing;
mod monitor;
mod output;
mod server;
mod session;
mod toolbox;
mod transport;
mod user;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use indexmap::IndexMap;

use crate::diagnostic::wording;
use crate::event::Activity;
pub use crate::ir::arguments::Arguments;
use crate::ir::{
    Lock, LockedServer, PluginUse, Provider, Runtime, ServerId, ToolSpec, Tools, shape,
};
use crate::template::Variables;
use call::Answer;
pub use content::{Image, ModelResult, for_model};
use drift::{Baseline, LockUse};
pub use error::{Error, Fault};
use output::Limit;
pub use output::SpillPlace;
use server::Server;
pub use toolbox::{Toolbox, full_name};
pub use transport::stdio::inherited_environment;
pub use user::User;

/// A run's servers. Each starts on first use, once for each working directory, and is then shared.
pub struct Servers {
    servers: Vec<Rc<Server>>,
    limit: Rc<Limit>,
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

impl Servers {
    /// Starts nothing. The folder of `spill` is made when a result is first cut short, unless the workflow names another.
    pub fn new(
        runtime: &Runtime,
        lock: Option<&Lock>,
        variables: &Variables,
        user: Rc<dyn User>,
        spill: SpillPlace,
    ) -> Self {
        Self::with_lock_use(runtime, lock, LockUse::Enforce, variables, user, spill)
    }

    pub fn with_lock_use(
        runtime: &Runtime,
        lock: Option<&Lock>,
        usage: LockUse,
        variables: &Variables,
        user: Rc<dyn User>,
        spill: SpillPlace,
    ) -> Self {
        let servers = runtime.servers.iter().map(|declared| {
            let lock = Baseline::new(lock, &declared.name, usage);
            let declared = runtime.with_secrets(&runtime.located(declared));
            Rc::new(Server::new(&declared, lock, variables, user.clone()))
        });
        let servers = servers.collect();
        let limit = Limit::new(&runtime.tool_output, variables, spill, user);
        Self { servers, limit: Rc::new(limit) }
    }

    /// Starts the servers that `tools` reaches, and lists what passes both filters.
    pub async fn toolbox(
        &self,
        tools: &Tools,
        provider: Provider,
        dir: &Path,
    ) -> Result<Toolbox, Error> {
        let servers = self.reached(tools, &[], provider).cloned().collect();
        Toolbox::open(servers, tools, provider, dir, self.limit.clone()).await
    }

    /// Lets each server that could not be started be tried again.
    pub fn forget_failures(&self) {
        self.servers.iter().for_each(|server| server.forget_failures());
    }

    /// A `type: mcp` step. Strings in `arguments` are rendered text, and take the types that the tool's schema asks for.
    /// `report` hears if the result was cut short.
    pub async fn call(
        &self,
        server: ServerId,
        tool: &str,
        arguments: Arguments,
        dir: &Path,
        timeout: Option<Duration>,
        report: &dyn Fn(Activity),
    ) -> Result<shape::ToolOutput, Error> {
        let server = self.get(server);
        let (console, name) = (&server.console, full_name(server.name(), tool));
        if !server.declared().offers(tool) {
            let error = console.error(format!("does not offer `{tool}`"));
            return Err(error.help("add it to the server's `tools`"));
        }
        let listing = server.listing_with(tool, dir).await?;
        server.lock.check_tools(&listing, |other| other == tool, console)?;
        let spec = listing.tools.get(tool).ok_or_else(|| no_tool(server, &listing.tools, tool))?;
        let arguments = arguments.typed(&spec.input_schema).map_err(|wrong| {
            let message = format!("argument `{}` of `{name}` {}", wrong.path, wrong.problem);
            Error { message, fault: Fault::BadArgument, ..console.error("") }
        })?;
        match server.call(tool, &arguments, dir, timeout).await? {
            Answer::Result(mut output, None) => {
                self.limit.apply_to_blocks(&mut output.content, &name, report);
                Ok(output)
            }
            Answer::Result(_, Some(violation)) => Err(console.error(format!(
                "gave a result that breaks the output schema of `{tool}`: {violation}"
            ))),
            Answer::Refusal(reason) => {
                Err(console.error(format!("refused a call to `{tool}`: {reason}")))
            }
        }
    }

    /// All that a lock records of a server.
    pub async fn describe(&self, server: ServerId, dir: &Path) -> Result<LockedServer, Error> {
        let server = self.get(server);
        let listing = server.listing(dir).await?;
        let oauth_scope = server.auth().await?.and_then(|auth| auth.scope_to_lock());
        Ok(LockedServer { oauth_scope, ..server.lock.describe(&listing, &server.console) })
    }

    /// Asked for each model call, so that an expired token is refreshed.
    pub async fn connection(&self, server: ServerId) -> Result<Connection, Error> {
        self.get(server).connection().await
    }

    /// With a lock, fails if what `tools` reaches has changed. For providers that start servers themselves.
    pub async fn verify(
        &self,
        tools: &Tools,
        plugins: &[PluginUse],
        provider: Provider,
        dir: &Path,
    ) -> Result<(), Error> {
        let locked =
            self.reached(tools, plugins, provider).filter(|it| it.lock.enforced().is_some());
        let checks = locked.map(async |server| {
            let listing = server.preview(dir).await?;
            let is_used = |tool: &str| server.allows(tools, provider, tool);
            server.lock.check_tools(&listing, is_used, &server.console)?;
            server.lock.check_instructions(&listing, &server.console)
        });
        try_join_all(checks).await.map(drop)
    }

    /// Starts a server and compares the tools that are `used` with any lock. Returns the tools on offer.
    pub async fn examine(
        &self,
        server: ServerId,
        used: impl Fn(&str) -> bool,
        dir: &Path,
    ) -> Result<Vec<String>, Error> {
        let server = self.get(server);
        let listing = server.preview(dir).await?;
        let offers = |tool: &str| server.declared().offers(tool);
        server.lock.check_tools(&listing, |tool| offers(tool) && used(tool), &server.console)?;
        Ok(listing.tools.keys().filter(|tool| offers(tool)).cloned().collect())
    }

    /// Compares the tools that are `used` with the lock, ahead of the steps. Only a difference is an error.
    /// Unless the server is needed `at_once` it is stopped again: earlier steps may prepare what it reads.
    pub async fn preview(
        &self,
        server: ServerId,
        used: impl Fn(&str) -> bool,
        dir: &Path,
        at_once: bool,
    ) -> Result<(), Error> {
        let server = self.get(server);
        let listing = match at_once {
            true => server.listing(dir).await,
            false => server.preview(dir).await.inspect_err(|_| server.forget()),
        };
        let Ok(listing) = listing else { return Ok(()) };
        let is_used = |tool: &str| server.declared().offers(tool) && used(tool);
        server.lock.check_tools(&listing, is_used, &server.console)
    }

    /// `conductor mcp login`. `open` gets any address that the user must visit. Returns what to tell them.
    pub async fn log_in(&self, server: ServerId, open: &dyn Fn(&str)) -> Result<String, Error> {
        self.get(server).new_auth()?.log_in(open).await
    }

    /// `conductor mcp logout`. Returns whether anything was stored.
    pub async fn log_out(&self, server: ServerId) -> Result<bool, Error> {
        self.get(server).new_auth()?.log_out().await
    }

    /// The text without any server's variables or tokens.
    pub fn redact(&self, text: &str) -> String {
        self.servers.iter().fold(text.into(), |text, server| server.console.redact(&text))
    }

    /// A private folder for a vendor's program to spill tool results into. It is made by whoever uses it.
    pub fn spill_folder(&self) -> std::io::Result<PathBuf> {
        Ok(self.limit.folder()?.join(format!("{}programs", self.limit.prefix)))
    }

    /// Cancels open calls, ends each session, and gives each process a moment to exit by itself.
    pub async fn shutdown(&self) {
        join_all(self.servers.iter().map(|server| server.shutdown())).await;
    }

    fn get(&self, id: ServerId) -> &Server {
        &self.servers[id.0 as usize]
    }

    fn reached(
        &self,
        tools: &Tools,
        plugins: &[PluginUse],
        provider: Provider,
    ) -> impl Iterator<Item = &Rc<Server>> {
        let all = self.servers.iter().map(|server| server.declared());
        self.servers
            .iter()
            .filter(|server| server.declared().is_for(plugins))
            .filter(move |server| tools.reaches(server.declared(), provider, all.clone()))
    }
}

fn no_tool(server: &Server, catalogue: &Catalogue, tool: &str) -> Error {
    let offered = catalogue.keys().map(String::as_str).filter(|it| server.declared().offers(it));
    let offered: Vec<_> = offered.collect();
    let error = server.console.error(format!("has no tool `{tool}`"));
    match wording::closest(tool, offered.iter().copied()) {
        Some(meant) => error.help(format!("did you mean `{meant}`?")),
        None if offered.is_empty() => error,
        None => error.help(format!("it has {}", wording::and_list(offered))),
    }
}
