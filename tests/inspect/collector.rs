//! A collector on a loopback port, and a way to look at what it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};

use crate::support::Call;

pub struct Collector {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: Vec<u8>,
}

impl Collector {
    /// Answers with these statuses, and takes all requests after them.
    pub fn start(refusals: &'static [u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let taken = requests.clone();
        std::thread::spawn(move || {
            for (index, stream) in listener.incoming().flatten().enumerate() {
                let mut reader = BufReader::new(&stream);
                let lines = reader.by_ref().lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; length.unwrap().parse().unwrap()];
                reader.read_exact(&mut body).unwrap();
                let status = refusals.get(index).unwrap_or_else(|| {
                    taken.lock().unwrap().push(Request { head, body });
                    &200
                });
                write!(&stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n").unwrap();
            }
        });
        Self { url, requests }
    }

    /// Makes the call send its traces here, as JSON.
    pub fn attach(&self, call: Call) -> Call {
        call.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn spans(&self) -> Spans {
        Spans::of(self.requests().iter().map(|it| serde_json::from_slice(&it.body).unwrap()))
    }
}

/// In the order of their ends. Each has its attributes, and those of its resource, as plain keys.
pub struct Spans(pub Vec<Value>);

impl Spans {
    pub fn of(requests: impl Iterator<Item = Value>) -> Self {
        let mut spans = Vec::new();
        for request in requests {
            let resource = &request["resourceSpans"][0];
            for span in resource["scopeSpans"][0]["spans"].as_array().unwrap() {
                let mut fields: Map<_, _> = span.as_object().unwrap().clone();
                let lists =
                    [&resource["resource"], span].map(|it| it["attributes"].as_array().unwrap());
                for pair in lists.into_iter().flatten() {
                    fields.insert(pair["key"].as_str().unwrap().into(), plain(&pair["value"]));
                }
                spans.push(fields.into());
            }
        }
        Self(spans)
    }

    pub fn named(&self, name: &str) -> Value {
        self.0.iter().filter(|span| span["name"] == name).cloned().collect()
    }

    /// The names of each span and its ancestors.
    pub fn paths(&self) -> Vec<String> {
        self.0.iter().map(|span| self.path(span)).collect()
    }

    fn path(&self, span: &Value) -> String {
        let parent = self.0.iter().find(|it| it["spanId"] == span["parentSpanId"]);
        parent.map(|parent| self.path(parent) + " > ").unwrap_or_default()
            + span["name"].as_str().unwrap()
    }
}

fn plain(any: &Value) -> Value {
    match any.as_object().unwrap().iter().next().unwrap() {
        (kind, number) if kind == "intValue" => {
            number.as_str().unwrap().parse::<i64>().unwrap().into()
        }
        (_, Value::Object(array)) => {
            array["values"].as_array().unwrap().iter().map(plain).collect()
        }
        (_, value) => value.clone(),
    }
}
