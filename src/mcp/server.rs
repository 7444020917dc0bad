//! One declared server: its settings, its sessions and its entry in the lock.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use futures::future::join_all;
use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::health::SharedSecrets;
use super::http::Remote;
use super::oauth::{self, Login};
use super::session::{Session, start_limit};
use super::{Catalogue, Connection, Error, Notify, drift};
use crate::ir::{self, Lock, LockedServer, Provider, Tools, Transport};
use crate::secrets::Secrets;
use crate::source::Spanned;
use crate::template::{Text, Variables};

pub struct Server {
    pub declared: ir::Server,
    /// Without a token.
    pub settings: Connection,
    pub secrets: SharedSecrets,
    pub locked: Option<LockedServer>,
    notify: Notify,
    remote: RefCell<Once<Remote>>,
    sessions: ByFolder<Session>,
    catalogues: ByFolder<Catalogue>,
}

/// Work that is done once, however many steps ask at a time.
/// A failure is kept too: a server that started afresh would have lost its state in silence.
type Once<T> = Rc<OnceCell<Result<T, Error>>>;

type ByFolder<T> = RefCell<HashMap<PathBuf, Once<Rc<T>>>>;

impl Server {
    pub fn new(
        declared: &ir::Server,
        lock: Option<&Lock>,
        variables: &Variables,
        notify: Notify,
    ) -> Self {
        let mut secrets = Secrets::default();
        Self {
            settings: bind(&declared.transport, variables, &mut secrets),
            secrets: SharedSecrets::new(secrets),
            declared: declared.clone(),
            locked: lock.and_then(|lock| lock.servers.get(&*declared.name).cloned()),
            notify,
            remote: RefCell::default(),
            sessions: ByFolder::default(),
            catalogues: ByFolder::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.declared.name
    }

    /// Whether a step with these `tools` may use `tool`, by both filters.
    pub fn lets(&self, tools: &Tools, provider: Provider, tool: &str) -> bool {
        self.declared.offers(tool) && tools.allows(self.name(), tool, provider)
    }

    pub async fn session(&self, dir: &Path) -> Result<Rc<Session>, Error> {
        let cell = self.sessions.borrow_mut().entry(self.key(dir)).or_default().clone();
        let start = async || {
            let session = Session::start(self, dir).await?;
            let filter = self.declared.filter.iter().flat_map(|names| names.iter());
            self.tell_of_missing(&session.tools, filter.map(|name| name.as_str()));
            Ok(Rc::new(session))
        };
        cell.get_or_init(start).await.clone()
    }

    /// Its tools, without leaving it running: a vendor's program or a later step will start its own copy.
    pub async fn catalogue(&self, dir: &Path) -> Result<Rc<Catalogue>, Error> {
        let cell = self.catalogues.borrow_mut().entry(self.key(dir)).or_default().clone();
        let list = async || {
            if self.sessions.borrow().contains_key(&self.key(dir)) {
                return Ok(self.session(dir).await?.tools.clone());
            }
            let session = Session::start(self, dir).await?;
            session.close().await;
            Ok(session.tools)
        };
        cell.get_or_init(list).await.clone()
    }

    /// Lets a [`Self::catalogue`] that came too early be tried again.
    pub fn forget(&self) {
        self.catalogues.take();
        self.remote.take();
    }

    pub async fn shutdown(&self) {
        let cells = self.sessions.take();
        let sessions = cells.values().filter_map(|cell| cell.get()?.as_ref().ok());
        join_all(sessions.map(|session| session.close())).await;
    }

    pub async fn connection(&self) -> Result<Connection, Error> {
        let mut connection = self.settings.clone();
        if let Connection::Http { url, headers } | Connection::Sse { url, headers } =
            &mut connection
        {
            let token = self.remote(url, headers).await?.login.token(None).await;
            headers.extend(token.map(|token| ("Authorization".into(), format!("Bearer {token}"))));
        }
        Ok(connection)
    }

    /// The client for an http or sse server, logged in if the server asks for that.
    pub async fn remote(
        &self,
        url: &str,
        headers: &IndexMap<String, String>,
    ) -> Result<Remote, Error> {
        let prepare = async || {
            let mut remote = Remote::new(url, headers).map_err(|problem| {
                Error::of(&self.declared, self.secrets.lock().redact(&problem))
            })?;
            if !headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
                remote.login = self.log_in(&remote).await?.into();
            }
            Ok(remote)
        };
        let cell = self.remote.borrow().clone();
        cell.get_or_init(prepare).await.clone()
    }

    async fn log_in(&self, remote: &Remote) -> Result<Login, Error> {
        let limit = start_limit(&self.declared);
        let scope = match oauth::discover(&remote.client, &remote.url, limit).await {
            Ok(Some(scope)) => scope,
            Ok(None) => return Ok(Login::default()),
            Err(reason) => return Ok(Login::failed(reason)),
        };
        if let Some(locked) = &self.locked {
            let now = self.secrets.lock().credentials().redact(&scope);
            self.stop_on(drift::of_scope(locked.oauth_scope.as_deref(), Some(&now)))?;
        }
        let name = self.name();
        let tell = |text: String| (self.notify)(&self.secrets.lock().credentials().redact(&text));
        tell(format!("MCP server `{name}`: requesting an Azure token for the scope `{scope}`"));
        let login = Login::new(scope, self.secrets.clone());
        login.token(None).await;
        // Many servers that offer OAuth also take an API key, or none.
        if let Some(reason) = login.failure() {
            tell(format!("MCP server `{name}`: going on without a token, since {reason}"));
        }
        Ok(login)
    }

    pub fn oauth_scope(&self) -> Option<String> {
        let remote = self.remote.borrow();
        let scope = remote.get()?.as_ref().ok()?.login.scope()?;
        Some(self.secrets.lock().credentials().redact(scope))
    }

    /// Tells the user of each tool that is asked for but is not there.
    pub fn tell_of_missing<'a>(&self, has: &Catalogue, wanted: impl Iterator<Item = &'a str>) {
        for tool in wanted.filter(|tool| !has.contains_key(*tool)) {
            (self.notify)(&format!("MCP server `{}` has no tool `{tool}`", self.name()));
        }
    }

    /// Fails if any tool that is `used` is not as the lock has it.
    pub fn compare_with_lock(
        &self,
        now: &Catalogue,
        used: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        match &self.locked {
            Some(locked) if !drift::of_tools(&locked.tools, now, &used).is_empty() => {
                self.stop_on(drift::of_tools(&locked.tools, &self.lockable(now), &used))
            }
            _ => Ok(()),
        }
    }

    fn stop_on(&self, changes: impl IntoIterator<Item = String>) -> Result<(), Error> {
        let notes: Vec<String> = changes.into_iter().collect();
        if notes.is_empty() {
            return Ok(());
        }
        let error = Error::of(&self.declared, "has changed since the lock was written");
        Err(Error { notes, ..error }.help("if the change is welcome, run `conductor mcp lock`"))
    }

    /// The tools as a lock holds them: with sorted keys, and without a key that the server echoes.
    pub fn lockable(&self, tools: &Catalogue) -> Catalogue {
        let secrets = self.secrets.lock().credentials();
        let mut tools = tools.clone();
        for spec in tools.values_mut() {
            spec.description = spec.description.as_deref().map(|text| secrets.redact(text));
            for schema in std::iter::once(&mut spec.input_schema).chain(&mut spec.output_schema) {
                redact_prose(schema, &secrets, false);
                schema.sort_all_objects();
            }
        }
        tools
    }

    /// A remote server has no working directory.
    fn key(&self, dir: &Path) -> PathBuf {
        if self.declared.transport.remote().is_some() { PathBuf::new() } else { dir.to_owned() }
    }
}

fn bind(transport: &Transport, variables: &Variables, secrets: &mut Secrets) -> Connection {
    let mut bind = |text: &Spanned<Text>| secrets.bind(text, variables);
    match transport {
        Transport::Stdio { command, args, env } => Connection::Stdio {
            command: bind(command),
            args: args.iter().map(&mut bind).collect(),
            env: env.iter().map(|(name, value)| (name.clone(), bind(value))).collect(),
        },
        Transport::Http(remote) | Transport::Sse(remote) => {
            // A value that was read from a file often ends in a line feed.
            let mut bind = |text| bind(text).trim().to_owned();
            let url = bind(&remote.url);
            let headers = remote.headers.iter().map(|(name, value)| (name.clone(), bind(value)));
            match transport {
                Transport::Sse(_) => Connection::Sse { url, headers: headers.collect() },
                _ => Connection::Http { url, headers: headers.collect() },
            }
        }
    }
}

/// Leaves alone the parts of a schema from which the checker reads types.
fn redact_prose(schema: &mut Value, secrets: &Secrets, is_prose: bool) {
    match schema {
        Value::String(text) if is_prose => *text = secrets.redact(text),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| redact_prose(item, secrets, is_prose))
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_prose = !matches!(key.as_str(), "type" | "required" | "enum" | "$ref");
                redact_prose(value, secrets, is_prose);
            }
        }
        _ => {}
    }
}
