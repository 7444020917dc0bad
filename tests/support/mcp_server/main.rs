//! An MCP server for tests, written without any MCP library so that it shares no bugs with the client.
//!
//! It speaks over stdio, or with `--listen` over streamable http at `/mcp` and legacy sse at `/sse`.
//! Under the name `az` it stands in for the Azure CLI. `tools.rs` has its tools.
//!
//! | Switch | Effect |
//! | --- | --- |
//! | `--listen` | Serves on a free loopback port, which it prints, until its input ends |
//! | `--tools A,B` | Has only these tools. A name that it does not know answers `called:NAME` |
//! | `--describe TEXT` | Gives every tool this description |
//! | `--page N` | Lists N tools at a time |
//! | `--log FILE` | Appends `start PID`, then the method of each message and each HTTP request line |
//! | `--await-starts N` | Answers nothing until the log shows N starts |
//! | `--stderr TEXT`, `--banner TEXT` | Writes this line first, to stderr or to stdout |
//! | `--on-start die\|hang\|rubbish` | Does so in place of answering `initialize` |
//! | `--stubborn` | Stays when its input ends |
//! | `--events` | Answers a POST with an event stream, not with JSON |
//! | `--endpoint URL`, `--redirect URL` | Sends the client's messages there |
//! | `--oauth PATH` | Wants a token from the stand-in `az`, and serves its metadata at this path |
//! | `--resource URL` | Names this resource in the metadata |
//! | `--scope SCOPE` | Names this scope in the metadata, with `ORIGIN` replaced by its own |
//! | `--optional-token` | Also answers a request that has no token |
//! | `--issuer` | With `--oauth`, issues its own tokens; the tool `write` needs the scope `write` |
//! | `--first-lifetime N`, `--refuse-login` | Its first token lasts N seconds; the user refuses consent |
//! | `--browse URL` | Is the browser, and no server |
//! | `--newest` | Speaks only revision 2026-07-28 |
//! | `--on-probe die\|hang\|empty` | Does so on `server/discover` |
//! | `--instructions TEXT`, `--read-only` | Gives instructions; marks every tool as read-only |
//! | `--raw FILE` | The tool `raw` answers with this file's text as the members after the `id` |
//! | `--busy N`, `--retry-after SECONDS` | Answers the first N calls with a 429 |
//! | `--sessions 200\|400\|404` | Has sessions, and reports so one that the tool `forget` has ended |
//! | `--closing-stream` | Closes each GET stream at once, and asks for no pause |
//! | `--slow-stream MS` | Takes so long to open a GET stream, and then logs `stream open` |

mod http;
mod issuer;
mod protocol;
mod tools;

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, fs, process, thread};

use serde_json::{Map, Value, json};

fn main() {
    if Path::new(&env::args().next().unwrap()).file_stem().is_some_and(|name| name == "az") {
        return az();
    }
    if let Some(url) = option("--browse") {
        return issuer::browse(&url);
    }
    log(&format!("start {}", process::id()));
    option("--stderr").inspect(|text| eprintln!("{text}"));
    option("--banner").inspect(|text| println!("{text}"));
    if let Some(starts) = number("--await-starts") {
        let log = option("--log").unwrap();
        wait_until(|| fs::read_to_string(&log).unwrap().matches("start ").count() >= starts);
    }
    if switch("--listen") {
        thread::spawn(http::serve);
    }
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let message: Value = serde_json::from_str(&line).unwrap();
        let is_notification = message.get("id").is_none();
        let handler = thread::spawn(move || {
            if let Some(reply) = answer(&message, &Map::new()) {
                let _ = io::stdout().write_all(format!("{reply}\n").as_bytes());
            }
        });
        if is_notification {
            handler.join().unwrap();
        }
    }
    log("input closed");
    if switch("--stubborn") {
        hang();
    }
}

/// The text of the reply to a message, if it calls for one.
fn answer(message: &Value, headers: &Map<String, Value>) -> Option<String> {
    let Some(method) = message["method"].as_str() else {
        protocol::take_answer(message);
        return None;
    };
    log(method);
    let (id, params) = (message.get("id")?, &message["params"]);
    let arguments = &params["arguments"];
    let mut outcome = match method {
        _ if let Some(error) = protocol::version_error(params) => Err(error),
        "server/discover" if switch("--newest") => Ok(protocol::discover()),
        "server/discover" if let Some(reaction) = option("--on-probe") => match reaction.as_str() {
            "empty" => Ok(json!({})),
            fault => return Some(misbehave(fault)),
        },
        "initialize" if let Some(fault) = option("--on-start") => return Some(misbehave(&fault)),
        "initialize" => Ok(protocol::initialize(params)),
        "ping" | "tasks/cancel" => Ok(json!({})),
        "subscriptions/listen" => {
            protocol::subscribe(id, params);
            return None;
        }
        "tasks/get" => Ok(protocol::poll_task(params)),
        "tasks/result" => Ok(protocol::task_result()),
        "tools/list" => Ok(tools::list(params["cursor"].as_str())),
        "tools/call" => match params["name"].as_str().unwrap() {
            fault @ ("die" | "hang" | "rubbish" | "flood") => return Some(misbehave(fault)),
            "die_if" if arguments["fatal"] == true => return Some(misbehave("die")),
            "raw" => return Some(format!(r#"{{"jsonrpc":"2.0","id":{id},{}}}"#, raw_body())),
            "ask" => Ok(protocol::ask(params)),
            "task" => protocol::start_task(params),
            name => tools::call(name, arguments, headers),
        },
        _ => Err(json!({"code": -32601, "message": format!("no method {method}")})),
    };
    if let Ok(Value::Object(result)) = &mut outcome
        && switch("--newest")
    {
        result.entry("resultType").or_insert("complete".into());
    }
    let (key, value) = outcome.map_or_else(|error| ("error", error), |result| ("result", result));
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#))
}

fn raw_body() -> String {
    fs::read_to_string(option("--raw").unwrap()).unwrap()
}

fn misbehave(fault: &str) -> String {
    eprintln!("about to {fault}");
    match fault {
        "die" => process::exit(3),
        "hang" => hang(),
        "flood" => "x".repeat(129 << 20),
        _ => "<html>this is no JSON</html>".to_owned(),
    }
}

/// Appends its arguments to the file `AZ_LOG`, and on the Nth call gives `token-N`, good for
/// `AZ_LIFETIME` seconds. With `AZ_ERROR` it fails with that message.
fn az() {
    if let Ok(error) = env::var("AZ_ERROR") {
        eprintln!("{error}");
        process::exit(1);
    }
    let log = env::var("AZ_LOG").unwrap();
    append(&log, &env::args().skip(1).collect::<Vec<_>>().join(" "));
    let token = format!("token-{}", fs::read_to_string(log).unwrap().lines().count());
    let lifetime = env::var("AZ_LIFETIME").map_or(3600, |seconds| seconds.parse().unwrap());
    let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + lifetime;
    println!("{}", json!({"accessToken": token, "expires_on": expiry, "tokenType": "Bearer"}));
}

fn switch(name: &str) -> bool {
    env::args().any(|arg| arg == name)
}

fn option(name: &str) -> Option<String> {
    env::args().skip_while(|arg| arg != name).nth(1)
}

fn number(name: &str) -> Option<usize> {
    option(name).map(|text| text.parse().unwrap())
}

fn log(line: &str) {
    option("--log").inspect(|file| append(file, line));
}

fn append(file: &str, line: &str) {
    let mut file = fs::File::options().create(true).append(true).open(file).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn wait_until(done: impl Fn() -> bool) {
    while !done() {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Longer than any test waits, but a test that fails must not leave it running for ever.
fn hang() -> ! {
    thread::sleep(Duration::from_secs(600));
    process::exit(4)
}
