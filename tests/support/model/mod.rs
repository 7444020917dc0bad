//! A scripted model on a loopback port. It speaks Anthropic's Messages API and OpenAI's Responses
//! and Chat Completions, streaming or plain as each request asks, and answers anything else with 404.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

mod wire;

/// Serves until it is dropped.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    seen: Mutex<Seen>,
    changed: Condvar,
}

#[derive(Default)]
struct Seen {
    requests: Vec<Request>,
    hang_ups: usize,
    stopped: bool,
}

impl Model {
    /// Requests are answered side by side, so `answer` may block.
    pub fn answering(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            seen: Mutex::default(),
            changed: Condvar::new(),
        });
        let model = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                if shared.seen.lock().unwrap().stopped {
                    break;
                }
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&stream, connection));
            }
        });
        model
    }

    /// Gives these replies in order, and then status 400.
    pub fn script(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::answering(move |_| {
            let next = replies.lock().unwrap().pop_front();
            next.unwrap_or_else(|| Reply::error(400, "the script has no reply left"))
        })
    }

    /// The base URL for an Anthropic client. One for OpenAI needs `/v1` after it.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests to any of the APIs so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.seen.lock().unwrap().requests.clone()
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        self.wait_until(|seen| seen.requests.len() >= count);
    }

    /// Waits until this many clients have given up on a [`Reply::hang`].
    #[track_caller]
    pub fn wait_for_hang_ups(&self, count: usize) {
        self.wait_until(|seen| seen.hang_ups >= count);
    }

    #[track_caller]
    fn wait_until(&self, done: impl Fn(&Seen) -> bool) {
        let (seen, timeout) = (self.shared.seen.lock().unwrap(), Duration::from_secs(180));
        let waited = self.shared.changed.wait_timeout_while(seen, timeout, |seen| !done(seen));
        let gave_up = waited.unwrap().1.timed_out();
        assert!(!gave_up, "timed out waiting for the client");
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.note(|seen| seen.stopped = true);
        // This wakes the thread that accepts connections.
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn note<T>(&self, change: impl FnOnce(&mut Seen) -> T) -> T {
        let result = change(&mut self.seen.lock().unwrap());
        self.changed.notify_all();
        result
    }

    fn serve(&self, mut stream: &TcpStream, connection: usize) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let request = Request::read(&mut reader, connection)?;
            let is_chat = request.path.ends_with("/chat/completions");
            if !request.is_anthropic() && !request.is_responses() && !is_chat {
                stream.write_all(&wire::response(&Reply::error(404, "not found"), &request, 0))?;
                continue;
            }
            let serial = self.note(|seen| {
                seen.requests.push(request.clone());
                seen.requests.len()
            });
            let reply = (self.answer)(&request);
            thread::sleep(reply.delay);
            match reply.body {
                Body::Hang => {
                    _ = io::copy(&mut reader, &mut io::sink());
                    self.note(|seen| seen.hang_ups += 1);
                    return Ok(());
                }
                Body::Disconnect => return Ok(()),
                _ => stream.write_all(&wire::response(&reply, &request, serial))?,
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Without the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
    /// Requests with the same number came over one connection.
    pub connection: usize,
}

impl Request {
    fn read(reader: &mut impl BufRead, connection: usize) -> io::Result<Self> {
        let start = line(reader)?;
        let path = start.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
        let mut headers = HashMap::new();
        while let Some((name, value)) = line(reader)?.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let mut body = Vec::new();
        if let Some(length) = headers.get("content-length") {
            reader.take(length.parse().unwrap()).read_to_end(&mut body)?;
        } else if headers.contains_key("transfer-encoding") {
            while let length @ 1.. = u64::from_str_radix(&line(reader)?, 16).unwrap() {
                reader.take(length).read_to_end(&mut body)?;
                line(reader)?;
            }
            line(reader)?;
        }
        let body = serde_json::from_slice(&body).unwrap_or_default();
        Ok(Self { path, headers, body, connection })
    }

    pub fn is_anthropic(&self) -> bool {
        self.path.ends_with("/v1/messages")
    }

    pub fn is_responses(&self) -> bool {
        self.path.ends_with("/responses")
    }

    /// Whether any text in the request, wherever it is, holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }

    pub fn system(&self) -> String {
        let messages = self.messages("system").chain(self.messages("developer"));
        let top = ["system", "instructions"].into_iter().filter_map(|key| self.body.get(key));
        let parts = top.chain(messages.map(|m| &m["content"]));
        parts.map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The text of the newest message from the user.
    pub fn prompt(&self) -> String {
        self.messages("user").last().map(|message| text_of(&message["content"])).unwrap_or_default()
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<String> {
        let name = |tool: &Value| text_of(&tool.get("function").unwrap_or(tool)["name"]);
        list(&self.body["tools"]).iter().map(name).collect()
    }

    /// The text of each tool result in the conversation, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let blocks = self.messages("user").flat_map(|message| list(&message["content"]));
        let results = blocks.filter(|block| block["type"] == "tool_result");
        let outputs = self.items().iter().filter_map(|item| item.get("output"));
        let contents = results.chain(self.messages("tool")).map(|result| &result["content"]);
        contents.chain(outputs).map(text_of).collect()
    }

    /// The conversation: `messages`, or the `input` of the Responses API.
    pub fn items(&self) -> &[Value] {
        list(&self.body[if self.is_responses() { "input" } else { "messages" }])
    }

    fn messages<'a>(&'a self, role: &'a str) -> impl Iterator<Item = &'a Value> {
        self.items().iter().filter(move |message| message["role"] == role)
    }
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    let blocks = list(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// What the model does about one request. A message costs 10 output tokens, and by default 100 of input.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    body: Body,
    thinking: Option<String>,
    text: Option<String>,
    calls: Vec<(String, Value)>,
    stop: Option<String>,
    input: Option<u64>,
    cache_read: u64,
    cache_write: u64,
    headers: Vec<(String, String)>,
    delay: Duration,
}

#[derive(Clone, Debug, Default)]
enum Body {
    #[default]
    Message,
    Raw {
        status: u16,
        content_type: &'static str,
        text: String,
    },
    Hang,
    Disconnect,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    pub fn error(status: u16, message: &str) -> Self {
        let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
        Self::raw(status, "application/json", error.to_string())
    }

    /// A stream of exactly these events.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::raw(200, "text/event-stream", wire::stream(events))
    }

    pub fn raw(status: u16, content_type: &'static str, text: impl Into<String>) -> Self {
        Self { body: Body::Raw { status, content_type, text: text.into() }, ..Self::default() }
    }

    /// No answer, until the client gives up.
    pub fn hang() -> Self {
        Self { body: Body::Hang, ..Self::default() }
    }

    /// Closes the connection without an answer.
    pub fn disconnect() -> Self {
        Self { body: Body::Disconnect, ..Self::default() }
    }

    /// One more tool call in the same message.
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments));
        self
    }

    pub fn thinking(self, thinking: &str) -> Self {
        Self { thinking: Some(thinking.into()), ..self }
    }

    /// The stop reason, in the words of the API in use.
    pub fn stop(self, reason: &str) -> Self {
        Self { stop: Some(reason.into()), ..self }
    }

    /// This many more input tokens are read from a cache.
    pub fn cached(self, cache_read: u64) -> Self {
        Self { cache_read, ..self }
    }

    /// This many more input tokens are written to a cache.
    pub fn caching(self, cache_write: u64) -> Self {
        Self { cache_write, ..self }
    }

    /// The input tokens that are neither read from a cache nor written to one.
    pub fn input(self, tokens: u64) -> Self {
        Self { input: Some(tokens), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}
