//! One declared server: its sessions, which are started on first use and again when they end.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Map, Value};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::sleep;

use super::auth::Auth;
use super::call::Answer;
use super::console::Console;
use super::drift::Baseline;
use super::handshake::Handshake;
use super::listing::Listing;
use super::session::{End, Failure, Session};
use super::transport::Endpoint;
use super::{Connection, Error, User};
use crate::ir::{self, OAuth, Provider, Tools, Transport};
use crate::limits;
use crate::secrets::Secrets;
use crate::source::Spanned;
use crate::template::{Text, Variables};

/// How often a request that was not carried out is sent to a new session.
const RESENDS: u32 = 2;

/// The pause before another start when a restart has failed.
const RESTART_PAUSE: Duration = Duration::from_secs(3);

pub struct Server {
    pub console: Rc<Console>,
    /// Without a token.
    pub settings: Connection,
    pub lock: Baseline,
    /// Once a server is known to be old, it is not probed again.
    pub handshake: Cell<Handshake>,
    oauth: OAuth<String>,
    auth: RefCell<Once<Auth>>,
    sessions: ByFolder<Rc<Slot>>,
    /// From sessions that were closed at once.
    previews: ByFolder<Once<Listing>>,
}

/// Work that is done once, however many steps ask at a time. A failure is kept too.
type Once<T> = Rc<OnceCell<Result<Rc<T>, Error>>>;

/// The current session, or why there will be none.
type Slot = Mutex<Option<Result<Rc<Session>, Error>>>;

type ByFolder<T> = RefCell<HashMap<PathBuf, T>>;

impl Server {
    pub fn new(
        declared: &ir::Server,
        lock: Baseline,
        variables: &Variables,
        user: Rc<dyn User>,
    ) -> Self {
        let mut secrets = Secrets::default();
        let settings = bind(&declared.transport, variables, &mut secrets);
        let oauth = declared.transport.remote().and_then(|remote| remote.oauth.as_ref());
        let oauth = oauth.map(|oauth| oauth.map(|text| text.resolve(variables).trim().to_owned()));
        Self {
            console: Rc::new(Console::new(declared.clone(), user, secrets)),
            settings,
            lock,
            handshake: Cell::new(Handshake::Probe),
            oauth: oauth.unwrap_or_default(),
            auth: RefCell::default(),
            sessions: ByFolder::default(),
            previews: ByFolder::default(),
        }
    }

    pub fn declared(&self) -> &ir::Server {
        &self.console.server
    }

    pub fn name(&self) -> &str {
        &self.declared().name
    }

    /// Whether a step with these `tools` may use `tool`, by both filters.
    pub fn allows(&self, tools: &Tools, provider: Provider, tool: &str) -> bool {
        self.declared().offers(tool) && tools.allows(self.name(), tool, provider)
    }

    /// Its current tools. It is left running.
    pub async fn listing(&self, dir: &Path) -> Result<Rc<Listing>, Error> {
        self.with_session(dir, async |session| session.listing().await).await
    }

    /// The same, but listed again if `tool` is missing: the notice of a change may come late or never.
    pub async fn listing_with(&self, tool: &str, dir: &Path) -> Result<Rc<Listing>, Error> {
        let list = async |session: &Session| {
            if !session.listing().await?.tools.contains_key(tool) {
                session.invalidate_listing();
            }
            session.listing().await
        };
        self.with_session(dir, list).await
    }

    /// Its tools, without leaving it running: a vendor's program or a later step will start its own copy.
    pub async fn preview(&self, dir: &Path) -> Result<Rc<Listing>, Error> {
        let cell = self.previews.borrow_mut().entry(self.key(dir)).or_default().clone();
        let list = async || {
            if self.sessions.borrow().contains_key(&self.key(dir)) {
                return self.listing(dir).await;
            }
            let session = Box::pin(Session::start(self, dir)).await?;
            let listing = session.listing().await;
            session.close().await;
            listing.map_err(|failure| failure.error)
        };
        cell.get_or_init(list).await.clone()
    }

    /// Lets a [`Self::preview`] that came too early be tried again.
    pub fn forget(&self) {
        self.previews.take();
        self.auth.take();
    }

    /// Drops the failures that were kept so that other steps need not wait for the same.
    pub fn forget_failures(&self) {
        fn has_failed<T>(once: &Once<T>) -> bool {
            once.get().is_some_and(Result::is_err)
        }
        for mut slot in self.sessions.borrow().values().filter_map(|slot| slot.try_lock().ok()) {
            slot.take_if(|session| session.is_err());
        }
        self.previews.borrow_mut().retain(|_, preview| !has_failed(preview));
        if has_failed(&self.auth.borrow()) {
            self.auth.take();
        }
    }

    /// A restarted server may have other tools, so the lock is checked for each attempt.
    pub async fn call(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        dir: &Path,
        limit: Option<Duration>,
    ) -> Result<Answer, Error> {
        let call = async |session: &Session| {
            let listing = session.listing().await?;
            let checked = self.lock.check_tools(&listing, |other| other == tool, &self.console);
            checked.map_err(|error| Failure { error, may_resend: false })?;
            session.call(&listing, tool, arguments, limit).await
        };
        self.with_session(dir, call).await
    }

    async fn with_session<T>(
        &self,
        dir: &Path,
        work: impl AsyncFn(&Session) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let mut resends = 0..RESENDS;
        loop {
            let session = Box::pin(self.session(dir)).await?;
            let Failure { error, may_resend } = match Box::pin(work(&session)).await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            let has_died = matches!(session.end().await, Some(End::Died(_)));
            if has_died && session.deaths_before.get() + 1 >= limits::MCP_DEATHS {
                return Err(give_up(error));
            }
            if !may_resend || resends.next().is_none() {
                return Err(error);
            }
        }
    }

    async fn session(&self, dir: &Path) -> Result<Rc<Session>, Error> {
        let slot = self.sessions.borrow_mut().entry(self.key(dir)).or_default().clone();
        let mut held = slot.lock().await;
        let started = match held.clone().transpose()? {
            None => self.start(dir).await.map_err(Error::stopping_run),
            Some(current) => match current.end().await {
                None => return Ok(current),
                Some(end) => self.restart(dir, end, current.deaths_before.get()).await,
            },
        };
        held.insert(started).clone()
    }

    async fn start(&self, dir: &Path) -> Result<Rc<Session>, Error> {
        let session = Session::start(self, dir).await?;
        let listing = session.listing().await.map_err(|failure| failure.error)?;
        let filter = self.declared().filter.iter().flat_map(|names| names.iter());
        self.tell_of_missing(&listing, filter.map(|name| name.as_str()));
        Ok(Rc::new(session))
    }

    /// A start that fails counts as another death.
    async fn restart(&self, dir: &Path, end: End, mut deaths: u32) -> Result<Rc<Session>, Error> {
        match end {
            End::Lost => {
                self.console.warn("lost its session; opening a new one, without its state")
            }
            End::Died(how) if deaths + 1 >= limits::MCP_DEATHS => {
                return Err(give_up(self.console.error(how)));
            }
            End::Died(how) => {
                deaths += 1;
                self.console.warn(&format!("{how}; starting it again, without its state"));
            }
        }
        loop {
            match self.start(dir).await {
                Ok(session) => {
                    session.deaths_before.set(deaths);
                    return Ok(session);
                }
                Err(error) if deaths + 1 >= limits::MCP_DEATHS => return Err(give_up(error)),
                Err(_) => deaths += 1,
            }
            sleep(RESTART_PAUSE).await;
        }
    }

    pub async fn shutdown(&self) {
        let slots = self.sessions.take();
        let sessions = slots.values().filter_map(|slot| slot.try_lock().ok()?.take()?.ok());
        join_all(sessions.map(async |session| session.close().await)).await;
    }

    /// The settings for a vendor's program, with a fresh token.
    pub async fn connection(&self) -> Result<Connection, Error> {
        let mut connection = self.settings.clone();
        if let (Connection::Http { headers, .. } | Connection::Sse { headers, .. }, Some(auth)) =
            (&mut connection, self.auth().await?)
        {
            auth.renew_if_due().await;
            // The program would not say how to log in, and could not ask about a scope.
            if auth.may_need_token() {
                self.preview(Path::new("")).await?;
            }
            let token = auth.endpoint.token.borrow().clone();
            headers.extend(token.map(|token| ("Authorization".into(), format!("Bearer {token}"))));
        }
        Ok(connection)
    }

    /// For a remote server, its address and any token that can be had without asking the user.
    pub async fn auth(&self) -> Result<Option<Rc<Auth>>, Error> {
        if self.declared().transport.remote().is_none() {
            return Ok(None);
        }
        let prepare = async || {
            let auth = self.new_auth()?;
            auth.prepare(&self.lock).await?;
            Ok(Rc::new(auth))
        };
        let cell = self.auth.borrow().clone();
        Box::pin(cell.get_or_init(prepare)).await.clone().map(Some)
    }

    pub fn new_auth(&self) -> Result<Auth, Error> {
        let (Connection::Http { url, headers } | Connection::Sse { url, headers }) = &self.settings
        else {
            let error = self.console.error("is a stdio server, which has no login");
            return Err(error.help("give it its credentials in `env`"));
        };
        let endpoint = Endpoint::new(url, headers)
            .map_err(|problem| self.console.error(self.console.redact(&problem)))?;
        Ok(Auth::new(endpoint, self.oauth.clone(), self.lock.scope(), self.console.clone()))
    }

    /// Tells the user of each tool that is asked for but is not there.
    pub fn tell_of_missing<'a>(&self, listing: &Listing, wanted: impl Iterator<Item = &'a str>) {
        for tool in wanted.filter(|tool| !listing.tools.contains_key(*tool)) {
            self.console.tell_once(&format!("has no tool `{tool}`"));
        }
    }

    /// A remote server has no working directory.
    fn key(&self, dir: &Path) -> PathBuf {
        if self.declared().transport.remote().is_some() { PathBuf::new() } else { dir.to_owned() }
    }
}

fn give_up(mut error: Error) -> Error {
    error.notes.insert(0, format!("it has died {} times in a row", limits::MCP_DEATHS));
    error.stopping_run()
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
