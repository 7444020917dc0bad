//! Requests on an open connection: authorized, and cancelled when their caller gives up.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use rmcp::model::{
    CancelledNotificationParam, ClientRequest, CustomRequest, RequestId, SubscriptionFilter,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::auth::Auth;
use super::error::CallError;
use super::handshake::Running;
use super::transport::Inbox;
use crate::limits;

/// How long a server has to take our cancellations, and then to end its session.
const CLOSING: Duration = Duration::from_secs(1);

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Client {
    pub peer: Peer<RoleClient>,
    inbox: Inbox,
    /// Absent for a stdio server.
    auth: Option<Rc<Auth>>,
    /// The connection and the subscription to its tools, until it is closed.
    running: RefCell<Option<(Running, JoinSet<()>)>>,
    cancellations: RefCell<JoinSet<()>>,
}

/// A request that is cancelled if this is dropped with its id still set.
struct OpenRequest<'a> {
    client: &'a Client,
    id: Option<RequestId>,
}

impl Client {
    pub fn new(running: Running, inbox: Inbox, auth: Option<Rc<Auth>>) -> Self {
        let peer = running.peer().clone();
        let mut subscription = JoinSet::new();
        let needs_subscription = peer.peer_info().is_some_and(|info| {
            let tools = info.capabilities.tools.as_ref();
            !info.protocol_version.has_initialize()
                && tools.is_some_and(|tools| tools.list_changed == Some(true))
        });
        if needs_subscription {
            subscription.spawn(subscribe(peer.clone(), inbox.clone()));
        }
        let running = RefCell::new(Some((running, subscription)));
        Self { peer, inbox, auth, running, cancellations: RefCell::default() }
    }

    pub async fn request(&self, method: &str, params: &Value) -> Result<Value, CallError> {
        let Some(auth) = &self.auth else { return self.send(method, params).await };
        auth.renew_if_due().await;
        let mut renewals = 0..limits::OAUTH_RENEWALS;
        loop {
            match self.send(method, params).await {
                Err(CallError::Denied(denial))
                    if renewals.next().is_some() && auth.recover(&denial).await => {}
                Err(error) if self.is_session_lost(&error).await => {
                    return Err(CallError::SessionLost);
                }
                outcome => return outcome,
            }
        }
    }

    /// A tool may speak of a session of its own, so the words count only if listing fails too.
    async fn is_session_lost(&self, error: &CallError) -> bool {
        if matches!(error, CallError::SessionLost) || !error.suggests_lost_session() {
            return false;
        }
        self.send("tools/list", &json!({})).await.is_err_and(|it| it.suggests_lost_session())
    }

    async fn send(&self, method: &str, params: &Value) -> Result<Value, CallError> {
        let options = PeerRequestOptions::no_options();
        let handle = self.peer.send_request_with_option(custom(method, params), options).await;
        let handle = handle.map_err(|_| CallError::Undelivered)?;
        let mut reply = self.inbox.expect(&handle.id);
        let mut open = OpenRequest { client: self, id: Some(handle.id.clone()) };
        let ended = handle.await_response().await;
        open.id.take().inspect(|id| self.inbox.forget(id));
        reply
            .try_recv()
            .unwrap_or_else(|_| Err(ended.map_or_else(Into::into, |_| CallError::invalid())))
    }

    pub fn cancel_task(&self, id: &Value) {
        let (peer, request) = (self.peer.clone(), custom("tasks/cancel", &json!({"taskId": id})));
        self.cancel(async move { drop(peer.send_request(request).await) });
    }

    fn cancel(&self, send: impl Future<Output = ()> + Send + 'static) {
        let mut cancellations = self.cancellations.borrow_mut();
        while cancellations.try_join_next().is_some() {}
        cancellations.spawn(send);
    }

    /// Lets the cancellations arrive before the connection ends.
    pub async fn close(&self) {
        let _ = timeout(CLOSING, self.cancellations.take().join_all()).await;
        if let Some((running, subscription)) = self.running.take() {
            drop(subscription);
            let _ = timeout(CLOSING, running.cancel()).await;
        }
    }
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        self.client.inbox.forget(&id);
        let peer = self.client.peer.clone();
        let notice = CancelledNotificationParam::new(Some(id), None);
        self.client.cancel(async move { drop(peer.notify_cancelled(notice).await) });
    }
}

fn custom(method: &str, params: &Value) -> ClientRequest {
    ClientRequest::CustomRequest(CustomRequest::new(method, Some(params.clone())))
}

/// From revision 2026-07-28 a server reports changed tools only while it is asked to.
async fn subscribe(peer: Peer<RoleClient>, inbox: Inbox) {
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = Some(true);
    let mut pause = Duration::from_secs(1);
    while !peer.is_transport_closed() {
        match peer.listen(filter.clone()).await {
            Ok(mut subscription) => while let Ok(Some(_)) = subscription.next().await {},
            Err(ServiceError::McpError(_)) => return,
            Err(_) => {}
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
        // A change during the pause went unreported.
        inbox.note_tool_change();
    }
}
