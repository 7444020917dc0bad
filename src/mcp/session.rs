//! One connection to a server, from its start to its end.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::maybe_done;
use serde_json::{Map, Value};
use tokio::sync::{Mutex, mpsc};

use super::call::{Answer, Call};
use super::client::Client;
use super::error::CallError;
use super::handshake::{Handler, Handshake, Question, Running};
use super::listing::Listing;
use super::monitor::{Monitor, Wait};
use super::server::Server;
use super::transport::{Inbox, http, sse, stdio};
use super::{Connection, Error, elicitation};
use crate::limits;

const STARTING: &str = "while starting";

/// Questions that may wait for the user. Further ones are held back in the connection.
const QUEUED_QUESTIONS: usize = 16;

pub struct Session {
    /// How many sessions died in a row before this one. An answered call resets it.
    pub deaths_before: Cell<u32>,
    client: Client,
    monitor: Monitor,
    questions: Mutex<mpsc::Receiver<Question>>,
    /// The tools, and the count of changes at which they were listed.
    listing: Mutex<Option<(u64, Rc<Listing>)>>,
    end: RefCell<Option<End>>,
    /// Whether each request has a stream of its own, which can close while the session lives on.
    is_streamable_http: bool,
}

/// Why a session cannot go on.
#[derive(Clone)]
pub enum End {
    /// With what happened, as in "exited with status 3".
    Died(String),
    Lost,
}

pub struct Failure {
    pub error: Error,
    /// The request was certainly not carried out.
    pub may_resend: bool,
}

impl Session {
    pub async fn start(server: &Server, dir: &Path) -> Result<Self, Error> {
        let session = Self::connect(server, dir).await?;
        match session.list(STARTING).await {
            Ok(_) => Ok(session),
            Err(failure) => {
                session.close().await;
                Err(failure.error)
            }
        }
    }

    /// Connects again after a new token, and once with another handshake.
    async fn connect(server: &Server, dir: &Path) -> Result<Self, Error> {
        let (console, auth) = (&server.console, server.auth().await?);
        let mut handshake = server.handshake.get();
        let mut renewals = 0..limits::OAUTH_RENEWALS;
        let mut first_error = None;
        loop {
            let (asker, questions) = mpsc::channel(QUEUED_QUESTIONS);
            let handler = Handler { questions: asker, has_capabilities: server.lock.is_current };
            let (inbox, wait) = (Inbox::default(), Wait::for_start(&console.server, STARTING));
            let mut monitor =
                Monitor { console: console.clone(), inbox, child: None, auth: auth.clone() };
            let cause = match open(server, dir, &mut monitor, &wait, handshake, handler).await? {
                Ok(running) => return Ok(Self::new(server, running, monitor, questions)),
                Err(cause) => cause,
            };
            if let (CallError::Denied(denial), Some(auth)) = (&cause, &auth)
                && renewals.next().is_some()
                && auth.recover(denial).await
            {
                continue;
            }
            let error = monitor.explain(&wait, &cause).await;
            let has_fallback = !matches!(server.settings, Connection::Sse { .. });
            match (first_error, handshake.fallback(&cause).filter(|_| has_fallback)) {
                (None, Some(next)) => (first_error, handshake) = (Some(error), next),
                // Most servers are old, so the refusal of `initialize` says more.
                (Some(first), _) if handshake == Handshake::Discover => return Err(first),
                _ => return Err(error),
            }
        }
    }

    fn new(
        server: &Server,
        running: Running,
        monitor: Monitor,
        questions: mpsc::Receiver<Question>,
    ) -> Self {
        if running.peer_info().is_some_and(|info| info.protocol_version.has_initialize()) {
            server.handshake.set(Handshake::Initialize);
        }
        Self {
            deaths_before: Cell::new(0),
            client: Client::new(running, monitor.inbox.clone(), monitor.auth.clone()),
            monitor,
            questions: Mutex::new(questions),
            listing: Mutex::default(),
            end: RefCell::default(),
            is_streamable_http: matches!(server.settings, Connection::Http { .. }),
        }
    }

    /// The tools, listed again if the server has said that they changed.
    pub async fn listing(&self) -> Result<Rc<Listing>, Failure> {
        self.list("while listing its tools").await
    }

    pub fn invalidate_listing(&self) {
        self.monitor.inbox.note_tool_change();
    }

    async fn list(&self, when: &str) -> Result<Rc<Listing>, Failure> {
        let mut held = self.listing.lock().await;
        let changes = self.monitor.inbox.tool_changes();
        if let Some((_, listing)) = held.as_ref().filter(|(listed_at, _)| *listed_at == changes) {
            return Ok(listing.clone());
        }
        let console = &self.monitor.console;
        let fetch = Listing::fetch(&self.client, console);
        let listing = Rc::new(self.run(Wait::for_start(&console.server, when), fetch).await?);
        *held = Some((changes, listing.clone()));
        Ok(listing)
    }

    /// Dropping the future cancels the call.
    pub async fn call(
        &self,
        listing: &Listing,
        tool: &str,
        arguments: &Map<String, Value>,
        limit: Option<Duration>,
    ) -> Result<Answer, Failure> {
        let console = &self.monitor.console;
        let wait = Wait::for_call(&console.server, tool, limit);
        let call = Call::new(&self.client, console, listing, tool);
        let answer = self.run(wait, call.make(arguments)).await.map_err(|failure| Failure {
            may_resend: failure.may_resend && !call.has_begun(),
            ..failure
        })?;
        self.deaths_before.set(0);
        Ok(answer)
    }

    async fn run<T>(
        &self,
        wait: Wait,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, Failure> {
        let cause = match self.answering_questions(self.monitor.watch(&wait, work)).await {
            Ok(value) => return Ok(value),
            Err(cause) => cause,
        };
        let error = self.monitor.explain(&wait, &cause).await;
        let end = match cause {
            CallError::SessionLost => Some(End::Lost),
            CallError::Closed if self.is_streamable_http => None,
            CallError::Closed
            | CallError::Undelivered
            | CallError::Unreachable(_)
            | CallError::TooLarge => Some(End::Died(self.monitor.summary(&cause).await)),
            _ => None,
        };
        if end.is_some() {
            self.end.replace(end);
        }
        Err(Failure { error, may_resend: cause.allows_resending() })
    }

    /// A question does not say which call it belongs to, so any waiting call takes it.
    async fn answering_questions<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(maybe_done(work));
        loop {
            let next = async { self.questions.lock().await.recv().await };
            let Question { params, mut answer } = tokio::select! {
                biased;
                () = &mut work => return work.take_output().expect("it has just ended"),
                Some(question) = next => question,
            };
            let keep_working = async {
                (&mut work).await;
                pending().await
            };
            tokio::select! {
                reply = Box::pin(elicitation::answer(&self.monitor.console, &params)) => {
                    let _ = answer.send(reply);
                }
                () = answer.closed() => {}
                () = keep_working => {}
            }
        }
    }

    pub async fn end(&self) -> Option<End> {
        let has_exited = self.monitor.child.as_ref().is_some_and(stdio::Child::has_exited);
        let known = self.end.borrow().clone();
        if known.is_none() && (has_exited || self.client.peer.is_transport_closed()) {
            return Some(End::Died(self.monitor.summary(&CallError::Closed).await));
        }
        known
    }

    pub async fn close(&self) {
        self.client.close().await;
        if let Some(child) = &self.monitor.child {
            child.wait_for_exit().await;
        }
    }
}

/// Starts the transport and performs the handshake. The outer error is a program that cannot be run.
async fn open(
    server: &Server,
    dir: &Path,
    monitor: &mut Monitor,
    wait: &Wait,
    handshake: Handshake,
    handler: Handler,
) -> Result<Result<Running, CallError>, Error> {
    let inbox = monitor.inbox.clone();
    if let Connection::Stdio { command, args, env } = &server.settings {
        let (child, pipes) = stdio::spawn(command, args, env, dir, inbox).map_err(|cause| {
            let problem = server.console.excerpt(&format!("`{command}`: {cause}"));
            server.console.error(format!("cannot start {problem}"))
        })?;
        monitor.child = Some(child);
        return Ok(monitor.watch(wait, handshake.perform(handler, pipes)).await);
    }
    let auth = monitor.auth.as_ref().expect("a remote server has one");
    auth.renew_if_due().await;
    let endpoint = auth.endpoint.clone();
    let connect = async {
        match server.settings {
            Connection::Sse { .. } => {
                Handshake::Initialize.perform(handler, sse::connect(endpoint, inbox).await?).await
            }
            _ => handshake.perform(handler, http::connect(endpoint, inbox)).await,
        }
    };
    Ok(monitor.watch(wait, connect).await)
}
