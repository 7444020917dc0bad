//! JSON-RPC with `Content-Length` framing, shared by all the conversations of a run.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;

use crate::limits::VENDOR_MESSAGE_BYTES;

const METHOD_NOT_FOUND: i32 = -32601;

pub struct Rpc {
    /// Absent once either side has hung up.
    link: RefCell<Option<Link>>,
    last_id: Cell<u64>,
}

struct Link {
    outgoing: mpsc::UnboundedSender<Value>,
    calls: HashMap<u64, oneshot::Sender<Result<Value, Error>>>,
    sessions: HashMap<String, mpsc::UnboundedSender<Incoming>>,
}

/// What the program sends about a session, in order.
pub enum Incoming {
    Event(Value),
    Hook(Hook),
}

/// The program waits on this before and after each tool call, when a subagent has answered, and
/// before a prompt, such as the one that tells of a background task's end. Dropping it denies a call.
pub struct Hook {
    pub source: HookSource,
    id: Value,
    outgoing: mpsc::WeakUnboundedSender<Value>,
    is_allowed: bool,
}

/// All that a `hooks.invoke` request shares with its `hook.start` event.
#[derive(PartialEq)]
pub struct HookSource {
    kind: String,
    agent: Value,
}

impl HookSource {
    /// `None` for a kind that is never held.
    pub fn of(params: &Value) -> Option<Self> {
        let kind = params["hookType"].as_str()?;
        ["preToolUse", "postToolUse", "postToolUseFailure", "agentStop", "userPromptSubmitted"]
            .contains(&kind)
            .then(|| Self { kind: kind.into(), agent: params["input"]["sessionId"].clone() })
    }
}

impl Hook {
    pub fn new(source: HookSource, id: Value, outgoing: &mpsc::UnboundedSender<Value>) -> Self {
        Self { source, id, outgoing: outgoing.downgrade(), is_allowed: false }
    }

    pub fn allow(mut self) {
        self.is_allowed = true;
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        let denial = json!({"output": {"permissionDecision": "deny"}});
        let result = if self.is_allowed { json!({}) } else { denial };
        if let Some(outgoing) = self.outgoing.upgrade() {
            let _ = outgoing.send(json!({"jsonrpc": "2.0", "id": self.id, "result": result}));
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Error {
    Closed,
    Refused(String),
}

impl Rpc {
    pub fn over(
        reader: impl AsyncRead + Unpin + 'static,
        writer: impl AsyncWrite + Unpin + 'static,
    ) -> Rc<Self> {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let link = Link { outgoing, calls: HashMap::new(), sessions: HashMap::new() };
        let rpc = Rc::new(Self { link: RefCell::new(Some(link)), last_id: Cell::new(0) });
        spawn_local(write_frames(queue, writer));
        let receiver = Rc::clone(&rpc);
        spawn_local(async move {
            let mut reader = BufReader::new(reader);
            while let Some(message) = read_frame(&mut reader).await {
                receiver.receive(message);
            }
            receiver.close();
        });
        rpc
    }

    /// Sends the request at once, whether or not its answer is awaited.
    pub fn call(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Error>> + use<> {
        let (sender, answer) = oneshot::channel();
        if let Some(link) = &mut *self.link.borrow_mut() {
            let id = self.last_id.get() + 1;
            self.last_id.set(id);
            link.calls.insert(id, sender);
            link.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        }
        async { answer.await.unwrap_or(Err(Error::Closed)) }
    }

    /// The events of one session. They end when the connection does.
    pub fn events(&self, session: &str) -> mpsc::UnboundedReceiver<Incoming> {
        let (sender, events) = mpsc::unbounded_channel();
        if let Some(link) = &mut *self.link.borrow_mut() {
            link.sessions.retain(|_, listener| !listener.is_closed());
            link.sessions.insert(session.to_owned(), sender);
        }
        events
    }

    pub fn is_open(&self) -> bool {
        self.link.borrow().is_some()
    }

    /// Hangs up, once all that was sent has been written.
    pub fn close(&self) {
        self.link.take();
    }

    fn receive(&self, mut message: Value) {
        let Some(link) = &mut *self.link.borrow_mut() else { return };
        let id = message["id"].take();
        if message["method"].is_null() {
            let Some(caller) = id.as_u64().and_then(|id| link.calls.remove(&id)) else { return };
            let _ = caller.send(match message["error"]["message"].as_str() {
                Some(error) => Err(Error::Refused(error.to_owned())),
                None => Ok(message["result"].take()),
            });
        } else if message["method"] == "hooks.invoke" {
            link.hook(id, &message["params"]);
        } else if !id.is_null() {
            // We offer no other methods, and an unanswered request would stall its conversation.
            let error = json!({"code": METHOD_NOT_FOUND, "message": "method not found"});
            link.send(json!({"jsonrpc": "2.0", "id": id, "error": error}));
        } else if message["method"] == "session.event"
            && let Some(session) = message["params"]["sessionId"].as_str()
            && let Some(listener) = link.sessions.get(session)
        {
            let _ = listener.send(Incoming::Event(message["params"]["event"].take()));
        }
    }
}

impl Link {
    /// Other hooks are answered here, since they also come while no one reads the session's events.
    fn hook(&self, id: Value, params: &Value) {
        // A spent budget must not lose the main agent's answer.
        let is_last = |it: &HookSource| it.kind == "agentStop" && it.agent == params["sessionId"];
        let Some(source) = HookSource::of(params).filter(|it| !is_last(it)) else {
            return self.send(json!({"jsonrpc": "2.0", "id": id, "result": {}}));
        };
        let hook = Hook::new(source, id, &self.outgoing);
        if let Some(listener) = params["sessionId"].as_str().and_then(|id| self.sessions.get(id)) {
            let _ = listener.send(Incoming::Hook(hook));
        }
    }

    fn send(&self, message: Value) {
        // If the writer has failed, the reader is about to see the end too.
        let _ = self.outgoing.send(message);
    }
}

async fn write_frames(
    mut queue: mpsc::UnboundedReceiver<Value>,
    mut writer: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    while let Some(message) = queue.recv().await {
        let body = message.to_string();
        let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        writer.write_all(frame.as_bytes()).await?;
    }
    writer.shutdown().await
}

/// The next message, or nothing if the stream has ended or is not this protocol.
async fn read_frame(reader: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Value> {
    let mut frame = reader.take(VENDOR_MESSAGE_BYTES as u64);
    let mut length = None;
    let length = loop {
        let mut line = String::new();
        frame.read_line(&mut line).await.ok().filter(|&read| read > 0)?;
        match (line.strip_prefix("Content-Length:"), length) {
            (Some(number), _) => length = number.trim().parse::<u64>().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            (None, _) => {}
        }
    };
    let mut body = Vec::new();
    frame.take(length).read_to_end(&mut body).await.ok()?;
    crate::json::parse(&String::from_utf8_lossy(&body)).ok().filter(Value::is_object)
}

#[cfg(test)]
mod tests {
    use tokio::io::{duplex, split};
    use tokio::task::LocalSet;

    use super::*;

    #[tokio::test]
    async fn text_that_was_cut_inside_a_surrogate_pair_does_not_end_the_stream() {
        let body = r#"{"text": "a\ud83d"}"#;
        let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let message = read_frame(&mut BufReader::new(frame.as_bytes())).await;
        assert_eq!(message, Some(json!({"text": "a\u{FFFD}"})));
    }

    #[tokio::test]
    async fn answers_and_events_reach_their_owners_until_the_peer_hangs_up() {
        let test = async {
            let (ours, theirs) = duplex(64);
            let ((reader, writer), (from_us, to_us)) = (split(ours), split(theirs));
            let rpc = Rpc::over(reader, writer);
            let (mut a, mut b) = (rpc.events("a"), rpc.events("b"));
            let [first, second, third] = ["x", "y", "z"].map(|name| rpc.call(name, json!("é")));

            let (peer, queue) = mpsc::unbounded_channel();
            spawn_local(write_frames(queue, to_us));
            for message in [
                json!({"id": 2, "error": {"message": "no"}}),
                json!({"method": "session.event", "params": {"sessionId": "b", "event": "ü"}}),
                json!({"id": 1, "method": "userInput.request"}),
                json!({"id": 1, "result": 7}),
            ] {
                peer.send(message).unwrap();
            }
            drop(peer);

            assert_eq!(first.await, Ok(json!(7)));
            assert_eq!(second.await, Err(Error::Refused("no".into())));
            assert_eq!(third.await, Err(Error::Closed));
            assert!(a.recv().await.is_none());
            assert!(matches!(b.recv().await, Some(Incoming::Event(event)) if event == "ü"));
            let mut from_us = BufReader::new(from_us);
            for method in ["x", "y", "z"] {
                assert_eq!(read_frame(&mut from_us).await.unwrap()["method"], method);
            }
            assert_eq!(read_frame(&mut from_us).await.unwrap()["error"]["code"], METHOD_NOT_FOUND);
        };
        LocalSet::new().run_until(test).await;
    }
}
