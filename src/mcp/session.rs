//! A conversation with a running server, in which no wait is without end.

use std::cell::Cell;
use std::future::pending;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation,
    PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, RunningService, serve_client};
use rmcp::transport::{DynamicTransportError, IntoTransport};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::time::{sleep, timeout};

use super::health::{Health, SharedSecrets};
use super::oauth::Login;
use super::server::Server;
use super::{Catalogue, Connection, Error, http, sse, stdio};
use crate::ir::{self, ToolSpec, shape};
use crate::limits;

/// How long a server has to end its session.
const FAREWELL: Duration = Duration::from_secs(1);

type Service = RunningService<RoleClient, ClientConfig>;

pub struct Session {
    pub tools: Rc<Catalogue>,
    peer: Peer<RoleClient>,
    service: Cell<Option<Service>>,
    link: Link,
}

pub enum Answer {
    Result(shape::ToolOutput),
    /// A JSON-RPC error.
    Refusal(String),
}

/// Why there is no answer.
pub enum Fault {
    Silent(Duration),
    Rubbish,
    TooLarge,
    Closed,
    /// HTTP 401 or 403.
    Denied(String),
    Other(String),
}

/// What is needed to watch a server, and to explain its failure.
struct Link {
    declared: ir::Server,
    secrets: SharedSecrets,
    health: Health,
    child: Option<stdio::Child>,
    login: Arc<Login>,
}

impl Session {
    pub async fn start(server: &Server, dir: &Path) -> Result<Self, Error> {
        let health = Health::default();
        let mut link = Link {
            declared: server.declared.clone(),
            secrets: server.secrets.clone(),
            health: health.clone(),
            child: None,
            login: Arc::default(),
        };
        let (service, tools) = match &server.settings {
            Connection::Stdio { command, args, env } => {
                let (child, pipes) = stdio::spawn(command, args, env, dir, health)
                    .map_err(|cause| link.cannot_run(command, &cause))?;
                link.child = Some(child);
                link.open(greet(pipes)).await?
            }
            Connection::Http { url, headers } => {
                let remote = server.remote(url, headers).await?.watched_by(health);
                link.login = remote.login.clone();
                link.open(greet(remote.streamable())).await?
            }
            Connection::Sse { url, headers } => {
                let remote = server.remote(url, headers).await?.watched_by(health);
                link.login = remote.login.clone();
                link.open(async { greet(sse::connect(remote).await?).await }).await?
            }
        };
        let peer = service.peer().clone();
        Ok(Self { tools: Rc::new(tools), peer, service: Cell::new(Some(service)), link })
    }

    /// The server's `timeout` applies as well as `limit`. Dropping the future cancels the call.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        limit: Option<Duration>,
    ) -> Result<Answer, Error> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let call = async {
            match self.peer.call_tool(request).await {
                Ok(result) => Ok(Answer::Result(shape::ToolOutput {
                    is_error: result.is_error.unwrap_or_default(),
                    content: (result.content.iter())
                        .filter_map(|block| serde_json::to_value(block).ok())
                        .filter_map(|block| serde_json::from_value(block).ok())
                        .collect(),
                    structured: result.structured_content.unwrap_or_default(),
                })),
                Err(ServiceError::McpError(error)) => {
                    Ok(Answer::Refusal(self.link.secrets.lock().redact(&error.message)))
                }
                Err(error) => Err(error.into()),
            }
        };
        let stated = limit.into_iter().chain(own_limit(&self.link.declared)).min();
        let limit = stated.unwrap_or(limits::MCP_CALL);
        self.link.wait(call, limit, stated.is_some(), &format!("during a call to `{tool}`")).await
    }

    pub async fn close(&self) {
        if let Some(service) = self.service.take() {
            let _ = timeout(FAREWELL, service.cancel()).await;
        }
        if let Some(child) = &self.link.child {
            child.stop().await;
        }
    }
}

/// A `timeout` that suits a call may be too short for a program to start in.
pub fn start_limit(server: &ir::Server) -> Duration {
    own_limit(server).map_or(limits::MCP_START, |limit| limit.max(limits::MCP_SHORTEST_START))
}

fn own_limit(server: &ir::Server) -> Option<Duration> {
    server
        .timeout_ms
        .as_ref()
        .map(|ms| Duration::from_millis(**ms))
        .filter(|limit| !limit.is_zero())
}

async fn greet<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<(Service, Catalogue), Fault>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let client = Implementation::new("conductor", env!("CARGO_PKG_VERSION"));
    // The versions after this one have no `initialize`, and few servers speak them yet.
    let config = ClientConfig::new(ClientCapabilities::default(), client)
        .with_protocol_version(ProtocolVersion::V_2025_11_25);
    let service = serve_client(config, transport).await?;
    let has_tools = service.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
    match list_tools(service.peer()).await {
        Ok(tools) => Ok((service, tools)),
        Err(ServiceError::McpError(_) | ServiceError::UnexpectedResponse) if !has_tools => {
            Ok((service, Catalogue::new()))
        }
        Err(error) => Err(error.into()),
    }
}

async fn list_tools(peer: &Peer<RoleClient>) -> Result<Catalogue, ServiceError> {
    let mut tools = Catalogue::new();
    let mut cursor = None;
    for _ in 0..limits::MCP_TOOL_PAGES {
        let page = PaginatedRequestParams::default().with_cursor(cursor);
        let page = peer.list_tools(Some(page)).await?;
        for tool in page.tools {
            let schema = |schema| Value::Object(Arc::unwrap_or_clone(schema));
            let spec = ToolSpec {
                description: tool.description.map(String::from),
                input_schema: schema(tool.input_schema),
                output_schema: tool.output_schema.map(schema),
            };
            tools.insert(tool.name.into(), spec);
        }
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(ServiceError::ListPaginationExceeded { max_pages: limits::MCP_TOOL_PAGES })
}

impl Link {
    async fn open<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Error> {
        let is_stated = own_limit(&self.declared).is_some();
        self.wait(Box::pin(work), start_limit(&self.declared), is_stated, "while starting").await
    }

    /// Waits for `work` while the server may still answer. Stray output may be a log line or may
    /// have been the answer, so it shortens the wait, unless the workflow states the limit.
    async fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
        limit: Duration,
        is_stated: bool,
        when: &str,
    ) -> Result<T, Error> {
        let (mut strays, seen) = (self.health.strays(), self.health.strays());
        let rubbish = async {
            let _ = strays.changed().await;
            sleep(limits::MCP_AFTER_RUBBISH).await;
        };
        let death = async {
            match &self.child {
                Some(child) => child.until_gone().await,
                None => pending().await,
            }
        };
        let fault = tokio::select! {
            biased;
            () = self.health.until_overflow() => Fault::TooLarge,
            outcome = work => match outcome {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            },
            () = death => Fault::Closed,
            () = rubbish, if !is_stated => Fault::Rubbish,
            () = sleep(limit) => Fault::Silent(limit),
        };
        let is_new = seen.has_changed().is_ok_and(|changed| changed);
        let stray =
            seen.borrow().as_deref().filter(|_| is_new).map(|text| self.secrets.excerpt(text));
        let mut error = self.explain(fault, when).await;
        error.notes.extend(stray.map(|text| format!("it wrote this, which is not MCP: {text}")));
        error.notes.extend(self.child.as_ref().and_then(|child| child.stderr_note(&self.secrets)));
        Err(error)
    }

    async fn explain(&self, fault: Fault, when: &str) -> Error {
        let error = |what: &str| Error::of(&self.declared, format!("{what} {when}"));
        let because = |what: &str, cause: &str| {
            Error::of(&self.declared, format!("{what} {when}: {}", self.secrets.excerpt(cause)))
        };
        match fault {
            Fault::Silent(limit) => {
                let error = error(&format!("timed out after {}s", limit.as_secs_f64()));
                Error { timed_out: true, ..error }
                    .help("if it needs longer, set a larger `timeout`")
            }
            Fault::Rubbish => error("wrote something other than an answer").help(
                "a server must log to stderr; to wait for this one all the same, set its `timeout`",
            ),
            Fault::TooLarge => {
                let limit = limits::MCP_MESSAGE_BYTES >> 20;
                error(&format!("sent a message larger than the limit of {limit} MiB"))
            }
            Fault::Closed => match &self.child {
                Some(child) => error(&child.ending().await),
                None => error("closed the connection"),
            },
            Fault::Denied(cause) => {
                let mut error = because("denied access", &cause);
                let reason = self.login.failure().map(|reason| self.secrets.excerpt(&reason));
                error.notes.extend(reason.map(|reason| format!("it got no token, since {reason}")));
                error.help("check its `headers`; for an Azure token, run `az login`")
            }
            Fault::Other(cause) => because("failed", &cause),
        }
    }

    fn cannot_run(&self, command: &str, cause: &str) -> Error {
        let problem = self.secrets.excerpt(&format!("`{command}`: {cause}"));
        Error::of(&self.declared, format!("cannot start {problem}"))
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportClosed => Self::Closed,
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::McpError(error) => Self::Other(error.message.into()),
            ServiceError::UnexpectedResponse => Self::Other("its answer is not valid MCP".into()),
            error => Self::Other(error.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::ConnectionClosed(_) => Self::Closed,
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => Self::Other(error.message.into()),
            ClientInitializeError::ExpectedInitResponse(_)
            | ClientInitializeError::ExpectedInitResult(_) => {
                ServiceError::UnexpectedResponse.into()
            }
            error => Self::Other(error.to_string()),
        }
    }
}

impl From<DynamicTransportError> for Fault {
    fn from(error: DynamicTransportError) -> Self {
        // The only other error is a failed write to a process.
        error.error.downcast::<http::Error>().map_or(Self::Closed, |error| (*error).into())
    }
}
