//! Opens a connection in the protocol's newest revision, or in an older one, and takes the server's requests.

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ProtocolVersion,
    ServerNotification, ServerRequest,
};
use rmcp::service::{
    ClientLifecycleMode, NotificationContext, RequestContext, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::IntoTransport;
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::error::CallError;

pub type Running = RunningService<RoleClient, Handler>;

#[derive(Clone, Copy, PartialEq)]
pub enum Handshake {
    /// Tries `server/discover`, then `initialize` on the same connection.
    Probe,
    /// Revision 2026-07-28.
    Discover,
    /// Revisions up to 2025-11-25.
    Initialize,
}

/// Passes the server's questions to the session, since rmcp's tasks cannot reach the user.
pub struct Handler {
    pub questions: mpsc::Sender<Question>,
    /// Whether elicitation and tasks are declared.
    pub has_capabilities: bool,
}

pub struct Question {
    pub params: Value,
    pub answer: oneshot::Sender<Value>,
}

impl Handshake {
    pub async fn perform<E, A>(
        self,
        handler: Handler,
        transport: impl IntoTransport<RoleClient, E, A>,
    ) -> Result<Running, CallError>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let mode = match self {
            Self::Probe => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
            Self::Discover => ClientLifecycleMode::Discover { preferred_versions },
            Self::Initialize => ClientLifecycleMode::Initialize,
        };
        Ok(serve_client_with_lifecycle(handler, transport, mode).await?)
    }

    /// What to try on a new connection after this one failed so.
    pub fn fallback(self, error: &CallError) -> Option<Self> {
        let next = match error {
            // A new server that started too slowly for the probe refuses `initialize`.
            CallError::Refused(_) => Self::Discover,
            // Some old servers crash on the probe, or answer it wrongly.
            CallError::Closed
            | CallError::Undelivered
            | CallError::Status(..)
            | CallError::Other(_) => Self::Initialize,
            _ => return None,
        };
        (next != self).then_some(next)
    }
}

impl Handler {
    async fn ask(&self, params: Value) -> Option<Value> {
        let (answer, answered) = oneshot::channel();
        self.questions.send(Question { params, answer }).await.ok()?;
        answered.await.ok()
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request.method() {
            "ping" => Ok(ClientResult::empty(())),
            "elicitation/create" => {
                let asked = self.ask(json!(request)["params"].take());
                let answer = context.ct.run_until_cancelled(asked).await.flatten();
                let answer = answer.unwrap_or_else(|| json!({"action": "cancel"}));
                Ok(ClientResult::CustomResult(CustomResult(answer)))
            }
            method => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method.to_owned(), None)),
        }
    }

    // The inbox has already seen the one that matters.
    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = json!({
            "elicitation": {"form": {}, "url": {}},
            "extensions": {"io.modelcontextprotocol/tasks": {}},
        });
        let capabilities = serde_json::from_value(capabilities).ok();
        let capabilities = capabilities.filter(|_| self.has_capabilities).unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("conductor", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }
}
