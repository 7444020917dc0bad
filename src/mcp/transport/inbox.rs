//! Reads each message before rmcp does. rmcp drops what it cannot parse, which would leave a call
//! waiting, and its types lose fields that we need. So results reach their callers from here, as
//! plain JSON, and rmcp gets a stand-in that ends the request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::model::{RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use crate::json;
use crate::mcp::error::CallError;

type Reply = Result<Value, CallError>;

/// Shared by a session and its transport.
#[derive(Clone, Default)]
pub struct Inbox {
    /// The open requests, by id.
    waiting: Arc<Mutex<HashMap<String, oneshot::Sender<Reply>>>>,
    /// The latest text that was no message.
    stray: watch::Sender<Option<(Instant, String)>>,
    /// Whether a message was past the size limit. It is unknown which request it answered.
    overflowed: watch::Sender<bool>,
    has_replied: watch::Sender<bool>,
    tool_changes: watch::Sender<u64>,
}

/// Enough of a message to tell whose answer it is. Parsing this has no limit on depth.
#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    id: Value,
    method: Option<IgnoredAny>,
}

impl Inbox {
    /// Call this before yielding to the transport.
    pub fn expect(&self, id: &RequestId) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        self.waiting().insert(key(&json!(id)), sender);
        receiver
    }

    pub fn forget(&self, id: &RequestId) {
        self.waiting().remove(&key(&json!(id)));
    }

    /// The message for rmcp, if `text` holds one. Other text is noted, since many servers log to stdout.
    /// `request` is given when the transport knows which request an error would belong to.
    pub fn decode(&self, text: &str, request: Option<&RequestId>) -> Option<ServerJsonRpcMessage> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let message = match json::parse(text) {
            Ok(message) => self.route(message, request),
            Err(error) => self.fail_unreadable(text, &error),
        };
        // rmcp heeds an error without an id only during the handshake.
        let is_understood = message.as_ref().is_some_and(
            |message| !matches!(message, ServerJsonRpcMessage::Error(error) if error.id.is_none()),
        );
        if !is_understood && !text.is_empty() {
            self.stray.send_replace(Some((Instant::now(), text.to_owned())));
        }
        message
    }

    fn route(
        &self,
        mut message: Value,
        request: Option<&RequestId>,
    ) -> Option<ServerJsonRpcMessage> {
        let fields = message.as_object_mut().filter(|fields| fields.contains_key("jsonrpc"))?;
        if let Some(method) = fields.get("method") {
            if method == "notifications/tools/list_changed" {
                self.note_tool_change();
            }
            return serde_json::from_value(message).ok();
        }
        // Some servers send both keys, one of them null.
        let error = fields.remove("error").filter(|error| !error.is_null());
        let id = match request.filter(|_| error.is_some()) {
            Some(request) => json!(request),
            None => fields.remove("id").unwrap_or_default(),
        };
        let reply = error.map(Err).or(fields.remove("result").map(Ok))?;
        self.has_replied.send_replace(true);
        let (name, value) = match (self.waiting().remove(&key(&id)), reply) {
            (Some(caller), reply) => {
                let stand_in = reply.as_ref().map_or(json!({}), stand_in);
                let _ = caller.send(reply.map_err(|error| CallError::Refused((&error).into())));
                ("result", stand_in)
            }
            (None, Ok(result)) => ("result", result),
            (None, Err(error)) => ("error", error),
        };
        serde_json::from_value(json!({"jsonrpc": "2.0", "id": id, name: value})).ok()
    }

    fn fail_unreadable(
        &self,
        text: &str,
        error: &serde_json::Error,
    ) -> Option<ServerJsonRpcMessage> {
        let Envelope { id, method: None, .. } = serde_json::from_str(text).ok()? else {
            return None;
        };
        let error = match error.to_string() {
            cause if cause.starts_with("recursion limit") => CallError::TooDeep,
            cause => CallError::Other(format!("its answer cannot be read: {cause}")),
        };
        let _ = self.waiting().remove(&key(&id))?.send(Err(error));
        serde_json::from_value(json!({"jsonrpc": "2.0", "id": id, "result": {}})).ok()
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<String, oneshot::Sender<Reply>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stray_since(&self, start: Instant) -> Option<String> {
        self.stray.borrow().clone().filter(|(seen, _)| *seen >= start).map(|(_, text)| text)
    }

    pub async fn until_stray_since(&self, start: Instant) {
        let is_new = |stray: &Option<(Instant, String)>| {
            stray.as_ref().is_some_and(|(seen, _)| *seen >= start)
        };
        let _ = self.stray.subscribe().wait_for(is_new).await;
    }

    pub fn note_overflow(&self) {
        self.overflowed.send_replace(true);
    }

    pub async fn until_overflow(&self) {
        let _ = self.overflowed.subscribe().wait_for(|overflowed| *overflowed).await;
    }

    pub async fn until_first_reply(&self) {
        let _ = self.has_replied.subscribe().wait_for(|has_replied| *has_replied).await;
    }

    pub fn note_tool_change(&self) {
        self.tool_changes.send_modify(|count| *count += 1);
    }

    /// How often the list of tools has changed.
    pub fn tool_changes(&self) -> u64 {
        *self.tool_changes.borrow()
    }
}

/// Some servers answer the id `1` as `"1"`.
fn key(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

/// rmcp needs only the tools' input schemas, from which it derives the `Mcp-Param-*` headers.
fn stand_in(result: &Value) -> Value {
    let Some(tools) = result["tools"].as_array() else { return json!({}) };
    let tools = tools.iter().filter(|it| it["name"].is_string() && it["inputSchema"].is_object());
    let tools = tools.map(|tool| json!({"name": tool["name"], "inputSchema": tool["inputSchema"]}));
    json!({"tools": Value::from_iter(tools)})
}
