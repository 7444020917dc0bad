//! Streamable http, legacy sse and OAuth metadata, with one request for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::{answer, issuer, log, number, option, switch};

const JSON: &str = "Content-Type: application/json\r\n";
const EVENTS: &str = "Content-Type: text/event-stream\r\n";

/// The open sse streams. A session's id is its index.
static STREAMS: Mutex<Vec<TcpStream>> = Mutex::new(Vec::new());
static REVOKED: Mutex<Vec<Value>> = Mutex::new(Vec::new());
/// The id of the one session of streamable http.
static SESSION: AtomicUsize = AtomicUsize::new(0);
static CALLS: AtomicUsize = AtomicUsize::new(0);

struct Request {
    method: String,
    target: String,
    headers: Map<String, Value>,
    body: String,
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

pub fn end_session() {
    SESSION.fetch_add(1, SeqCst);
}

fn handle(request: Request, mut stream: TcpStream) -> io::Result<()> {
    let Request { method, target, headers, body: form } = &request;
    let body = &serde_json::from_str::<Value>(form).unwrap_or_default();
    let origin = format!("http://{}", stream.local_addr()?);
    let token = headers.get("authorization").and_then(Value::as_str);
    log(format!("{method} {target} {}", token.unwrap_or_default()).trim_end());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if option("--oauth").is_some_and(|metadata| metadata == path) {
        return respond(stream, "200 OK", JSON, &resource_metadata(&origin).to_string());
    }
    if switch("--issuer")
        && let Some((status, head, json)) =
            issuer::answer(&origin, path, &format!("{query}&{form}"))
    {
        return respond(stream, status, &(head + JSON), &json.to_string());
    }
    let session = SESSION.load(SeqCst).to_string();
    let is_stale = headers.get("mcp-session-id").is_some_and(|id| *id != session);
    let session = option("--sessions").map(|_| format!("Mcp-Session-Id: {session}\r\n"));
    let session = session.unwrap_or_default();
    match (method.as_str(), path, option("--redirect")) {
        _ if !matches!(path, "/mcp" | "/sse" | "/message") => {
            respond(stream, "404 Not Found", "", "")
        }
        _ if switch("--oauth") && !switch("--optional-token") && !is_valid(token) => {
            let metadata = format!("{origin}{}", option("--oauth").unwrap());
            let challenge =
                format!("WWW-Authenticate: Bearer resource_metadata=\"{metadata}\"\r\n");
            respond(stream, "401 Unauthorized", &challenge, "")
        }
        _ if body["params"]["name"] == "write" && !issuer::has_scope(token.unwrap(), "write") => {
            let challenge =
                "WWW-Authenticate: Bearer error=\"insufficient_scope\", scope=\"write\"\r\n";
            respond(stream, "403 Forbidden", challenge, "")
        }
        _ if body["method"] == "tools/call"
            && Some(CALLS.fetch_add(1, SeqCst)) < number("--busy") =>
        {
            let wait = option("--retry-after").map(|seconds| format!("Retry-After: {seconds}\r\n"));
            respond(stream, "429 Too Many Requests", &wait.unwrap_or_default(), "")
        }
        _ if is_stale => report_lost_session(stream, &body["id"]),
        ("GET", "/mcp", _) if switch("--closing-stream") => {
            respond(stream, "200 OK", EVENTS, "retry: 0\ndata: \n\n")
        }
        ("GET", "/mcp", _) if let Some(delay) = number("--slow-stream") => {
            thread::sleep(Duration::from_millis(delay as u64));
            log("stream open");
            write!(stream, "HTTP/1.1 200 OK\r\n{EVENTS}\r\n")?;
            STREAMS.lock().unwrap().push(stream);
            Ok(())
        }
        (_, _, Some(url)) => {
            respond(stream, "307 Temporary Redirect", &format!("Location: {url}\r\n"), "")
        }
        ("POST", "/mcp", _) => match answer(body, headers) {
            None => respond(stream, "202 Accepted", "", ""),
            Some(reply) if switch("--events") => respond(stream, "200 OK", EVENTS, &event(&reply)),
            Some(reply) => respond(stream, "200 OK", &(session + JSON), &reply),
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

fn resource_metadata(origin: &str) -> Value {
    let resource = option("--resource").unwrap_or(origin.to_owned());
    if switch("--issuer") {
        return json!({"resource": resource, "scopes_supported": ["read"], "authorization_servers": [origin]});
    }
    let scope = option("--scope").unwrap_or("api://test/.default".into()).replace("ORIGIN", origin);
    json!({"resource": resource, "scopes_supported": [scope]})
}

fn report_lost_session(stream: TcpStream, id: &Value) -> io::Result<()> {
    let error = json!({"code": -32600, "message": "Invalid Request", "data": {"message": "Server not initialized"}});
    match option("--sessions").unwrap().as_str() {
        "404" => respond(stream, "404 Not Found", "", ""),
        "400" => respond(stream, "400 Bad Request", "", "No valid session ID provided"),
        _ => respond(
            stream,
            "200 OK",
            JSON,
            &json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string(),
        ),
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
        body: String::from_utf8(body).unwrap(),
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
