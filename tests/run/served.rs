//! A run in the background, and plain HTTP requests to its server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Call, Outcome, Project};
use crate::{project, wait_until};

pub const ID: &str = "first";

/// Stops the project's runs when it is dropped.
pub struct Operated(pub Project);

#[derive(Clone)]
pub struct Server {
    pub port: u16,
    pub token: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

/// Builds, asks, and ships or asks again. Each script writes a line to `log`.
pub fn approval() -> Operated {
    Operated(project(
        "",
        "agents:
  - {name: a, type: script, command: sh, args: [-c, 'echo built >> log'], routes: [to: approve]}
  - name: approve
    type: human_gate
    prompt: Ship it?
    options:
      - {label: Ship, value: go, route: ship}
      - {label: Think again, value: again, route: approve, prompt_for: why}
  - {name: ship, type: script, command: sh, args: [-c, 'echo shipped >> log']}
output: {choice: '{{ approve.output.selected }}'}",
    ))
}

impl Operated {
    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Call {
        self.call(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn conductor(&self, line: &str) -> Outcome {
        self.command(line).run()
    }

    pub fn first_run(&self, flags: &str) -> Call {
        self.command(format!("run workflow.yaml {flags}").trim()).env("CONDUCTOR_RUN_ID", ID)
    }

    pub fn start(&self) -> Server {
        Server::announced(&self.first_run("--web-bg").run().exits(0).stderr)
    }

    pub fn status(&self) -> Value {
        self.conductor("status --json").exits(0).json()
    }

    /// As it is stored.
    pub fn record(&self) -> Value {
        let text = std::fs::read(self.conductor_home().join("runs").join(ID).join("run.json"));
        serde_json::from_slice(&text.unwrap_or_default()).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, status: &str) {
        wait_until(|| self.record()["status"] == status);
    }
}

impl std::ops::Deref for Operated {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Drop for Operated {
    fn drop(&mut self) {
        self.conductor("stop --all --yes");
    }
}

impl Server {
    pub fn announced(stderr: &str) -> Self {
        let address = stderr.lines().find_map(|it| it.strip_prefix("Dashboard: http://127.0.0.1:"));
        let (port, query) = address.expect(stderr).split_once('/').unwrap();
        Self { port: port.parse().unwrap(), token: query.trim_start_matches("?token=").into() }
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &self.headers(), "")
    }

    pub fn post(&self, path: &str, body: Value) -> Response {
        self.send(&format!("POST {path}"), &self.headers(), &body.to_string())
    }

    pub fn answer(&self, step: &str, value: &str) -> Response {
        self.post("/api/gate-respond", json!({"agent_name": step, "selected_value": value}))
    }

    /// Waits until `count` questions are open.
    pub fn questions(&self, count: usize) -> Value {
        let mut questions = Value::Null;
        wait_until(|| {
            questions = self.get("/api/gate-status").json()["questions"].take();
            questions.as_array().unwrap().len() == count
        });
        questions
    }

    /// The stream that a page keeps open.
    pub fn follow(&self, offset: u64) -> impl Iterator<Item = Value> + use<> {
        let stream = self.open(&format!("GET /api/events?offset={offset}"), &self.headers(), "");
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        lines.skip_while(|line| !line.is_empty()).skip(1).map(|it| it.parse().unwrap())
    }

    pub fn headers(&self) -> Vec<String> {
        vec![
            format!("Host: 127.0.0.1:{}", self.port),
            format!("Authorization: Bearer {}", self.token),
            "Content-Type: application/json".into(),
        ]
    }

    pub fn send(&self, request: &str, headers: &[String], body: &str) -> Response {
        let mut text = String::new();
        self.open(request, headers, body).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect(&text);
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.into(),
        }
    }

    /// In HTTP/1.0 a body comes without chunks, and ends with the connection.
    fn open(&self, request: &str, headers: &[String], body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let (headers, length) = (headers.join("\r\n"), body.len());
        let text =
            format!("{request} HTTP/1.0\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }
}

impl Response {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.body.parse().expect(&self.body)
    }
}
