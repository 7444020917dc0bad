//! Failures: of one request, and as the user sees them.

use std::fmt;
use std::time::Duration;

use reqwest::StatusCode;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Rule};
use crate::source::Span;
use crate::{http, ir, limits};

/// A failure of a server. The message names it, and holds no secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    pub server: Box<str>,
    /// The server's place in the workflow.
    pub span: Span,
    /// Further lines, such as the end of its stderr or how a tool differs from the lock.
    pub notes: Vec<String>,
    pub help: Option<String>,
    pub fault: Fault,
    /// The server cannot start or keeps dying, so no group should continue past this failure.
    pub stops_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    TimedOut(Duration),
    /// The process or the connection has ended, or could not be had.
    Lost,
    /// The server differs from the lock.
    Changed,
    /// An argument cannot be given the type that the tool asks for.
    BadArgument,
    Other,
}

/// Why a request has no result. Its text may hold secrets.
#[derive(Debug)]
pub enum CallError {
    Timeout(Duration),
    /// Output that is not MCP came, and then no answer.
    StrayOutput,
    TooLarge,
    TooDeep,
    /// The process or the connection ended, and the request may have been carried out.
    Closed,
    /// The process had ended before the request was written.
    Undelivered,
    /// No connection could be made.
    Unreachable(String),
    /// The server refused the request because it no longer knows the session.
    SessionLost,
    RateLimited(String),
    Denied(Denial),
    Refused(RpcError),
    /// Any other HTTP status, with the start of the body.
    Status(StatusCode, String),
    Other(String),
}

/// HTTP 401 or 403.
#[derive(Debug)]
pub struct Denial {
    pub status: StatusCode,
    /// The `WWW-Authenticate` header.
    pub challenge: Option<String>,
    /// The token that the request carried.
    pub token: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl Error {
    pub fn into_diagnostic(self, rule: &'static Rule) -> Diagnostic {
        let found = Diagnostic::new(rule, self.span, self.message);
        Diagnostic { notes: self.notes, help: self.help, ..found }
    }

    /// `predicate` follows the server's name, as in "has no tool `x`".
    pub(super) fn of(server: &ir::Server, predicate: impl AsRef<str>) -> Self {
        Self {
            message: format!("MCP server `{}` {}", *server.name, predicate.as_ref()),
            server: server.name.as_str().into(),
            span: server.name.span,
            notes: Vec::new(),
            help: None,
            fault: Fault::Other,
            stops_run: false,
        }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(super) fn stopping_run(self) -> Self {
        Self { stops_run: true, ..self }
    }
}

impl CallError {
    pub fn invalid() -> Self {
        Self::Other("its answer is not valid MCP".into())
    }

    pub fn fault(&self) -> Fault {
        match self {
            Self::Timeout(limit) => Fault::TimedOut(*limit),
            Self::Closed | Self::Undelivered | Self::Unreachable(_) | Self::SessionLost => {
                Fault::Lost
            }
            _ => Fault::Other,
        }
    }

    /// Whether the server certainly did not act on the request, and a new session might.
    pub fn allows_resending(&self) -> bool {
        matches!(self, Self::Undelivered | Self::Unreachable(_) | Self::SessionLost)
    }

    /// Some servers report a lost session with a 400, or as an error inside a 200.
    pub fn suggests_lost_session(&self) -> bool {
        const UNKNOWN: [&str; 7] =
            ["not found", "invalid", "no valid", "unknown", "expired", "missing", "no session"];
        let text = match self {
            Self::SessionLost => return true,
            Self::Refused(error) => format!("{} {}", error.message, error.data).to_lowercase(),
            Self::Status(StatusCode::BAD_REQUEST, body) => body.to_lowercase(),
            _ => return false,
        };
        text.contains("not initialized")
            || (text.contains("session") && UNKNOWN.iter().any(|word| text.contains(word)))
    }

    /// What follows the cause in a message, if anything.
    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Unreachable(cause) | Self::RateLimited(cause) | Self::Other(cause) => {
                Some(cause.clone())
            }
            Self::Denied(denial) => Some(format!("HTTP {}", denial.status)),
            Self::Refused(error) => Some(error.message.clone()),
            Self::Status(status, body) if body.is_empty() => Some(format!("HTTP {status}")),
            Self::Status(status, body) => Some(format!("HTTP {status}: {body}")),
            _ => None,
        }
    }
}

/// Follows the server's name.
impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(limit) => write!(f, "timed out after {}s", limit.as_secs_f64()),
            Self::StrayOutput => f.write_str("wrote something other than an answer"),
            Self::TooLarge => {
                let limit = limits::MCP_MESSAGE_BYTES >> 20;
                write!(f, "sent a message larger than the limit of {limit} MiB")
            }
            Self::TooDeep => {
                let limit = limits::MCP_MESSAGE_DEPTH;
                write!(f, "sent JSON nested deeper than the limit of {limit} levels")
            }
            Self::Closed | Self::Undelivered => f.write_str("closed the connection"),
            Self::Unreachable(_) => f.write_str("could not be reached"),
            Self::SessionLost => f.write_str("lost its session"),
            Self::RateLimited(_) => f.write_str("was rate limited"),
            Self::Denied(_) => f.write_str("denied access"),
            Self::Refused(_) | Self::Status(..) | Self::Other(_) => f.write_str("failed"),
        }
    }
}

impl std::error::Error for CallError {}

impl From<&Value> for RpcError {
    fn from(error: &Value) -> Self {
        let as_text = |_| Self { message: error.to_string(), ..Self::default() };
        Self::deserialize(error).unwrap_or_else(as_text)
    }
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        let cause = http::cause(&error);
        if error.is_connect() { Self::Unreachable(cause) } else { Self::Other(cause) }
    }
}

impl From<ServiceError> for CallError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportClosed => Self::Closed,
            ServiceError::TransportSend(error) => error.into(),
            // The server's own errors come through the inbox, so rmcp made this one up.
            ServiceError::McpError(error) => Self::Other(error.message.into()),
            error => Self::Other(error.to_string()),
        }
    }
}

impl From<ClientInitializeError> for CallError {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::ConnectionClosed(_) => Self::Closed,
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::JsonRpcError(error) => {
                Self::Refused((&serde_json::json!(error)).into())
            }
            ClientInitializeError::ExpectedInitResponse(_)
            | ClientInitializeError::ExpectedInitResult(_) => Self::invalid(),
            error => Self::Other(error.to_string()),
        }
    }
}

impl From<DynamicTransportError> for CallError {
    fn from(error: DynamicTransportError) -> Self {
        match error.error.downcast::<StreamableHttpError<Self>>().map(|error| *error) {
            Ok(StreamableHttpError::Client(error)) => error,
            Ok(StreamableHttpError::TransportChannelClosed) => Self::Closed,
            Ok(error) => Self::Other(error.to_string()),
            // What is not ours is a failed write to a process.
            Err(error) => error.downcast().map_or(Self::Undelivered, |error| *error),
        }
    }
}
