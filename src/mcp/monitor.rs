//! Bounds each wait for a server, and explains why one failed.

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Error;
use super::auth::Auth;
use super::console::Console;
use super::error::CallError;
use super::transport::{Inbox, stdio};
use crate::{ir, limits};

/// How often a waiting call looks at its token, with which its event stream may have to reopen.
const TOKEN_CHECK: Duration = Duration::from_secs(10);

pub struct Monitor {
    pub console: Rc<Console>,
    pub inbox: Inbox,
    pub child: Option<stdio::Child>,
    pub auth: Option<Rc<Auth>>,
}

/// One wait for a server.
pub struct Wait {
    /// Such as "while starting".
    when: String,
    start: Instant,
    limit: Duration,
    /// Whether the workflow gives the limit.
    is_stated: bool,
}

impl Wait {
    /// A `timeout` that suits a call may be too short for a program to start in.
    pub fn for_start(server: &ir::Server, when: &str) -> Self {
        let stated = own_limit(server).map(|limit| limit.max(limits::MCP_SHORTEST_START));
        Self::new(when.to_owned(), stated, limits::MCP_START)
    }

    /// The server's `timeout` applies as well as `limit`.
    pub fn for_call(server: &ir::Server, tool: &str, limit: Option<Duration>) -> Self {
        let stated = limit.into_iter().chain(own_limit(server)).min();
        Self::new(format!("during a call to `{tool}`"), stated, limits::MCP_CALL)
    }

    fn new(when: String, stated: Option<Duration>, default: Duration) -> Self {
        let (limit, is_stated) = (stated.unwrap_or(default), stated.is_some());
        Self { when, start: Instant::now(), limit, is_stated }
    }

    pub fn limit(&self) -> Duration {
        self.limit
    }
}

fn own_limit(server: &ir::Server) -> Option<Duration> {
    server.timeout_ms.as_ref().filter(|ms| ***ms > 0).map(|ms| Duration::from_millis(**ms))
}

impl Monitor {
    /// Waits for `work` while the server may still answer.
    pub async fn watch<T>(
        &self,
        wait: &Wait,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        tokio::select! {
            biased;
            () = self.inbox.until_overflow() => Err(CallError::TooLarge),
            outcome = Box::pin(work) => outcome,
            () = self.until_gone() => Err(CallError::Closed),
            error = self.until_overdue(wait) => Err(error),
        }
    }

    /// Never returns for a remote server, whose token it keeps fresh instead.
    async fn until_gone(&self) {
        match (&self.child, &self.auth) {
            (Some(child), _) => child.until_gone().await,
            (_, Some(auth)) => loop {
                sleep(TOKEN_CHECK).await;
                Box::pin(auth.renew_if_due()).await;
            },
            _ => pending().await,
        }
    }

    /// Stray output may be a log line or may have been the answer, so it shortens the wait,
    /// unless the workflow states the limit.
    async fn until_overdue(&self, wait: &Wait) -> CallError {
        // An old server may ignore the probe, and that time must not count against it.
        let _ = timeout(limits::MCP_PROBE, self.inbox.until_first_reply()).await;
        let after_stray = async {
            self.inbox.until_stray_since(wait.start).await;
            self.console.sleep(limits::MCP_AFTER_STRAY_OUTPUT).await;
        };
        tokio::select! {
            () = after_stray, if !wait.is_stated => CallError::StrayOutput,
            () = self.console.sleep(wait.limit) => CallError::Timeout(wait.limit),
        }
    }

    /// What happened, as in "exited with status 3".
    pub async fn summary(&self, cause: &CallError) -> String {
        match (cause, &self.child) {
            (CallError::Closed | CallError::Undelivered, Some(child)) => child.ending().await,
            _ => cause.to_string(),
        }
    }

    pub async fn explain(&self, wait: &Wait, cause: &CallError) -> Error {
        let detail = cause.detail().map(|detail| format!(": {}", self.console.excerpt(&detail)));
        let (summary, detail) = (self.summary(cause).await, detail.unwrap_or_default());
        let error = self.console.error(format!("{summary} {}{detail}", wait.when));
        let mut error = match (cause, &self.auth) {
            (CallError::Timeout(_), _) => error.help("if it needs longer, set a larger `timeout`"),
            (CallError::StrayOutput, _) => error.help(
                "a server must log to stderr; to wait for this one all the same, set its `timeout`",
            ),
            (CallError::Denied(denial), Some(auth)) => auth.advise(error, denial),
            _ => error,
        };
        error.fault = cause.fault();
        let stray = self.inbox.stray_since(wait.start).map(|text| self.console.excerpt(&text));
        error.notes.extend(stray.map(|text| format!("it wrote this, which is not MCP: {text}")));
        error.notes.extend(self.child.as_ref().and_then(|child| child.stderr_note(&self.console)));
        error
    }
}
