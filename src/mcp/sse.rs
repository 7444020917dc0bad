//! The legacy sse transport, which rmcp lacks: answers come on one event stream, whose first event
//! says where to post messages.

use futures::StreamExt;
use reqwest::Url;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpClient;

use super::http::{Error, Events, Remote, message_text};
use super::session::Fault;

pub struct Sse {
    remote: Remote,
    endpoint: Url,
    events: Events,
}

pub async fn connect(remote: Remote) -> Result<Sse, Fault> {
    let (url, headers) = (remote.url.as_str().into(), remote.headers.clone());
    let mut events = match remote.get_stream(url, None, None, None, headers).await {
        Err(Error::ServerDoesNotSupportSse) => Err(Fault::Other(
            "it has no event stream at its `url`; it may need `type: http`".into(),
        )),
        Err(Error::UnexpectedContentType(_)) => {
            Err(Fault::Other("its `url` is no event stream, or redirects to another origin".into()))
        }
        events => events.map_err(Fault::from),
    }?;
    let endpoint = loop {
        let event = events.next().await.and_then(Result::ok).ok_or(Fault::Closed)?;
        if event.event.as_deref() == Some("endpoint") {
            break remote.url.join(event.data.unwrap_or_default().trim());
        }
    };
    match endpoint {
        Ok(endpoint) if endpoint.origin() == remote.url.origin() => {
            Ok(Sse { remote, endpoint, events })
        }
        _ => Err(Fault::Other(
            "it wants messages posted to another origin, to which its headers are not sent".into(),
        )),
    }
}

impl Transport<RoleClient> for Sse {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        let (remote, endpoint) = (self.remote.clone(), self.endpoint.clone());
        async move { remote.authorized(|token| post(&remote, &endpoint, &message, token)).await }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if let Some(message) =
                message_text(&event).and_then(|text| self.remote.health.decode(text))
            {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

async fn post(
    remote: &Remote,
    endpoint: &Url,
    message: &ClientJsonRpcMessage,
    token: Option<String>,
) -> Result<(), Error> {
    let mut request = remote.client.post(endpoint.clone());
    request = request.headers(remote.headers.clone().into_iter().collect()).json(message);
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    match request.send().await?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Error::UnexpectedServerResponse(format!("HTTP {status}").into())),
    }
}
