//! An MCP server for tests, written without any MCP library so that it shares no faults with the client.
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

mod http;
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
        thread::spawn(move || {
            if let Some(reply) = answer(&serde_json::from_str(&line).unwrap(), &Map::new()) {
                let _ = io::stdout().write_all(format!("{reply}\n").as_bytes());
            }
        });
    }
    if switch("--stubborn") {
        hang();
    }
}

/// The text of the reply to a message, if it calls for one.
fn answer(message: &Value, headers: &Map<String, Value>) -> Option<String> {
    let (method, params) = (message["method"].as_str()?, &message["params"]);
    log(method);
    let id = message.get("id")?;
    let outcome = match (method, option("--on-start").as_deref()) {
        ("initialize", Some(fault)) => return Some(misbehave(fault)),
        ("initialize", None) => Ok(json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        })),
        ("ping", _) => Ok(json!({})),
        ("tools/list", _) => Ok(tools::list(params["cursor"].as_str())),
        ("tools/call", _) => match params["name"].as_str().unwrap() {
            fault @ ("die" | "hang" | "rubbish" | "flood") => return Some(misbehave(fault)),
            name => tools::call(name, &params["arguments"], headers),
        },
        _ => Err(json!({"code": -32601, "message": format!("no method {method}")})),
    };
    let (key, value) = outcome.map_or_else(|error| ("error", error), |result| ("result", result));
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#))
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
