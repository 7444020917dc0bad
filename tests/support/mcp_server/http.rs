//! Streamable http, legacy sse and OAuth metadata, with one request for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;

use serde_json::{Map, Value, json};

use crate::{answer, log, option, switch};

const JSON: &str = "Content-Type: application/json\r\n";
const EVENTS: &str = "Content-Type: text/event-stream\r\n";

/// The open sse streams. A session's id is its index.
static STREAMS: Mutex<Vec<TcpStream>> = Mutex::new(Vec::new());
static REVOKED: Mutex<Vec<Value>> = Mutex::new(Vec::new());

struct Request {
    method: String,
    target: String,
    headers: Map<String, Value>,
    body: Value,
}

pub fn serve() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    for stream in listener.incoming().flatten() {
        thread::spawn(move || handle(read(&stream)?, stream));
    }
}

pub fn revoke(headers: &Map<String, Value>) {
    REVOKED.lock().unwrap().extend(headers.get("authorization").cloned());
}

fn handle(request: Request, mut stream: TcpStream) -> io::Result<()> {
    let Request { method, target, headers, body } = &request;
    let token = headers.get("authorization").and_then(Value::as_str);
    log(format!("{method} {target} {}", token.unwrap_or_default()).trim_end());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if option("--oauth").is_some_and(|metadata| metadata == path) {
        let resource = option("--resource").unwrap_or(format!("http://{}", stream.local_addr()?));
        let metadata = json!({"resource": resource, "scopes_supported": ["api://test/.default"]});
        return respond(stream, "200 OK", JSON, &metadata.to_string());
    }
    match (method.as_str(), path, option("--redirect")) {
        _ if !matches!(path, "/mcp" | "/sse" | "/message") => {
            respond(stream, "404 Not Found", "", "")
        }
        _ if switch("--oauth") && !is_valid(token) => {
            respond(stream, "401 Unauthorized", "WWW-Authenticate: Bearer\r\n", "")
        }
        (_, _, Some(url)) => {
            respond(stream, "307 Temporary Redirect", &format!("Location: {url}\r\n"), "")
        }
        ("POST", "/mcp", _) => match answer(body, headers) {
            None => respond(stream, "202 Accepted", "", ""),
            Some(reply) if switch("--events") => respond(stream, "200 OK", EVENTS, &event(&reply)),
            Some(reply) => respond(stream, "200 OK", JSON, &reply),
        },
        ("GET", "/sse", _) => {
            let mut streams = STREAMS.lock().unwrap();
            let endpoint = option("--endpoint").unwrap_or(format!("/message?{}", streams.len()));
            write!(stream, "HTTP/1.1 200 OK\r\n{EVENTS}\r\nevent: endpoint\ndata: {endpoint}\n\n")?;
            streams.push(stream);
            Ok(())
        }
        ("POST", "/message", _) => {
            respond(stream, "202 Accepted", "", "")?;
            let Some(reply) = answer(body, headers) else { return Ok(()) };
            let session: usize = query.parse().unwrap();
            STREAMS.lock().unwrap()[session].write_all(event(&reply).as_bytes())
        }
        _ => respond(stream, "405 Method Not Allowed", "", ""),
    }
}

fn is_valid(token: Option<&str>) -> bool {
    let revoked = REVOKED.lock().unwrap();
    token
        .is_some_and(|token| token.starts_with("Bearer token-") && !revoked.contains(&token.into()))
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut head =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = head.next().unwrap_or_default();
    let mut words = first.split(' ').map(str::to_owned);
    let headers: Map<String, Value> = head
        .filter_map(|line| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_lowercase(), value.trim().into()))
        })
        .collect();
    let length = headers.get("content-length").and_then(|length| length.as_str()?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn respond(mut stream: TcpStream, status: &str, headers: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\n");
    stream.write_all(format!("{head}Connection: close\r\n\r\n{body}").as_bytes())
}

fn event(data: &str) -> String {
    format!("event: message\ndata: {data}\n\n")
}
