//! The legacy sse transport, which rmcp lacks: answers come on one event stream, whose first event
//! says where to post messages.

use futures::StreamExt;
use reqwest::{Method, StatusCode, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::endpoint::error_text;
use super::events::{self, Events};
use super::{Endpoint, Inbox, is_event_stream};
use crate::mcp::error::CallError;

pub struct Sse {
    endpoint: Endpoint,
    inbox: Inbox,
    post_to: Url,
    events: Events,
}

pub async fn connect(endpoint: Endpoint, inbox: Inbox) -> Result<Sse, CallError> {
    let response = endpoint.send(|| endpoint.request(Method::GET, &endpoint.url)).await?;
    let status = response.status();
    if !status.is_success() && status != StatusCode::METHOD_NOT_ALLOWED {
        return Err(CallError::Status(status, error_text(response).await));
    }
    if !is_event_stream(&response) {
        let cause = "it has no event stream at its `url`; it may need `type: http`";
        return Err(CallError::Other(cause.into()));
    }
    let mut events = events::read(response, inbox.clone());
    let post_to = loop {
        let event = events.next().await.and_then(Result::ok).ok_or(CallError::Closed)?;
        if event.event.as_deref() == Some("endpoint") {
            break endpoint.url.join(event.data.unwrap_or_default().trim());
        }
    };
    match post_to {
        Ok(post_to) if post_to.origin() == endpoint.url.origin() => {
            Ok(Sse { endpoint, inbox, post_to, events })
        }
        _ => Err(CallError::Other(
            "it wants messages posted to another origin, to which its headers are not sent".into(),
        )),
    }
}

impl Transport<RoleClient> for Sse {
    type Error = CallError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), CallError>> + Send + 'static {
        let (endpoint, url) = (self.endpoint.clone(), self.post_to.clone());
        async move {
            let response =
                endpoint.send(|| endpoint.request(Method::POST, &url).json(&message)).await?;
            match response.status() {
                status if status.is_success() => Ok(()),
                StatusCode::NOT_FOUND => Err(CallError::SessionLost),
                status => Err(CallError::Status(status, error_text(response).await)),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            let text = events::message_text(&event);
            if let Some(message) = text.and_then(|text| self.inbox.decode(text, None)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), CallError> {
        Ok(())
    }
}
