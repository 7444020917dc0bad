//! The test server's tools. Beside those in `TOOLS`, `--tools` can name these:
//!
//! | Tool | Effect |
//! | --- | --- |
//! | `ask` | Sends its arguments as an elicitation, and gives the answer |
//! | `ask_if_able` | Is listed only for a client that declares elicitation |
//! | `bad_sum` | Breaks its output schema |
//! | `die_if` | Exits if `fatal` is true |
//! | `forget` | Ends the session |
//! | `malformed` | Is listed without an input schema |
//! | `raw` | See `--raw` |
//! | `task` | Can be called only as a task, which takes `polls` polls |
//! | `unlock` | Adds the tool `later`, and says so over stdio |

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{env, process, thread};

use serde_json::{Map, Value, json};

use crate::{http, number, option, protocol, switch, wait_until};

const TOOLS: [(&str, &str); 22] = [
    ("echo", "Answers `echo:TEXT`."),
    ("add", "Adds two numbers, and gives the sum as text and as structured content."),
    ("typed", "Gives its arguments back as structured content."),
    ("env", "Gives its environment as a JSON object."),
    ("args", "Gives its command-line arguments as a JSON list."),
    ("headers", "Gives the request's headers as a JSON object, with names in lower case."),
    ("cwd", "Gives its working directory."),
    ("pid", "Gives its process id."),
    ("count", "Counts its own calls."),
    ("meet", "Waits until it has been called `calls` times, then answers `PID:TEXT`."),
    ("big", "Gives `size` characters: `fill` repeated, then `<END>`."),
    ("slow", "Answers `done` after `ms` milliseconds."),
    ("structured", "Gives structured content and no text."),
    ("image", "Gives a caption and a picture."),
    ("media", "Gives a sound, a drawing, a link and an embedded file."),
    ("fail", "Gives a result that is marked as an error."),
    ("reject", "Answers with a JSON-RPC error."),
    ("revoke", "Withdraws the OAuth token of this call."),
    ("die", "Exits with status 3."),
    ("hang", "Never answers."),
    ("flood", "Answers with 129 MiB on one line."),
    ("rubbish", "Answers with text that is not JSON."),
];

/// The header of a PNG that is 8001 pixels wide.
const WIDE: &str = "iVBORw0KGgoAAAANSUhEUgAAH0EAAAAB";

static UNLOCKED: AtomicBool = AtomicBool::new(false);

/// A PNG of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

pub fn list(cursor: Option<&str>) -> Value {
    let names = names();
    let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
    let end = names.len().min(start + number("--page").unwrap_or(names.len()));
    let tools: Vec<Value> = names[start..end].iter().map(|name| describe(name)).collect();
    let mut page = json!({"tools": tools});
    if end < names.len() {
        page["nextCursor"] = end.to_string().into();
    }
    page
}

pub fn call(name: &str, given: &Value, headers: &Map<String, Value>) -> Result<Value, Value> {
    static COUNTED: AtomicUsize = AtomicUsize::new(0);
    static MET: AtomicUsize = AtomicUsize::new(0);
    let invalid = |message: String| json!({"code": -32602, "message": message});
    let string = |key: &str| given[key].as_str().ok_or(invalid(format!("{key} must be a string")));
    let number = |key: &str| given[key].as_f64().ok_or(invalid(format!("{key} must be a number")));
    Ok(match name {
        _ if !names().iter().any(|known| known == name) => Err(invalid(format!("no tool {name}")))?,
        "echo" => text(format!("echo:{}", string("text")?)),
        "add" => structured(json!({"sum": number("a")? + number("b")?})),
        "typed" => structured(given.clone()),
        "env" => structured(env::vars().collect()),
        "args" => text(Value::from_iter(env::args().skip(1))),
        "headers" => structured(headers.clone().into()),
        "cwd" => text(env::current_dir().unwrap().display()),
        "pid" => text(process::id()),
        "count" => text(COUNTED.fetch_add(1, SeqCst) + 1),
        "meet" => {
            let calls = number("calls")? as usize;
            MET.fetch_add(1, SeqCst);
            wait_until(|| MET.load(SeqCst) >= calls);
            text(format!("{}:{}", process::id(), string("text")?))
        }
        "big" => text(string("fill").unwrap_or("x").repeat(number("size")? as usize - 5) + "<END>"),
        "slow" => {
            thread::sleep(Duration::from_millis(number("ms")? as u64));
            text("done")
        }
        "structured" => json!({"content": [], "structuredContent": {"city": "Oslo", "degrees": 4}}),
        "image" if given["blank"] == true => text(""),
        "image" if given["wide"] == true => {
            json!({"content": [{"type": "image", "mimeType": "image/png", "data": WIDE}]})
        }
        "image" => json!({"content": [
            {"type": "text", "text": "a red dot"},
            {"type": "image", "mimeType": "image/png", "data": PIXEL},
        ]}),
        "media" => json!({"content": [
            {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="},
            {"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"},
            {"type": "resource_link", "name": "report", "uri": "test://report"},
            {"type": "resource", "resource": {"uri": "test://note", "text": "buy milk"}},
        ]}),
        "fail" => {
            json!({"content": [{"type": "text", "text": "the disk is full"}], "isError": true})
        }
        "reject" => Err(json!({"code": -32603, "message": "the ledger is locked"}))?,
        "revoke" => {
            http::revoke(headers);
            text("revoked")
        }
        "bad_sum" => structured(json!({"sum": "many"})),
        "forget" => {
            http::end_session();
            text("forgotten")
        }
        "unlock" => {
            UNLOCKED.store(true, SeqCst);
            if !switch("--listen") {
                protocol::notify("notifications/tools/list_changed", json!({}));
            }
            text("unlocked")
        }
        _ => text(format!("called:{name}")),
    })
}

fn names() -> Vec<String> {
    let mut names: Vec<String> = match option("--tools") {
        Some(names) => names.split(',').map(str::to_owned).collect(),
        None => TOOLS.iter().map(|(name, _)| name.to_string()).collect(),
    };
    names.retain(|name| name != "ask_if_able" || protocol::client_can_answer());
    names.extend(UNLOCKED.load(SeqCst).then(|| "later".into()));
    names
}

fn describe(name: &str) -> Value {
    let known = TOOLS.iter().find(|(known, _)| *known == name);
    let description = known.map_or("Says that it was called.", |(_, description)| description);
    let mut tool = json!({
        "name": name,
        "description": option("--describe").as_deref().unwrap_or(description),
        "inputSchema": input_schema(name),
    });
    if switch("--read-only") {
        tool["annotations"] = json!({"readOnlyHint": true});
    }
    match name {
        "malformed" => tool["inputSchema"] = Value::Null,
        "task" => tool["execution"] = json!({"taskSupport": "required"}),
        "add" | "bad_sum" => tool["outputSchema"] = object(&[("sum", "number")]),
        "structured" => tool["outputSchema"] = object(&[("city", "string"), ("degrees", "number")]),
        _ => {}
    }
    tool
}

fn input_schema(name: &str) -> Value {
    match name {
        "echo" => object(&[("text", "string")]),
        "add" => object(&[("a", "number"), ("b", "number")]),
        "meet" => object(&[("calls", "integer"), ("text", "string")]),
        "slow" => object(&[("ms", "integer")]),
        "big" => json!({
            "type": "object",
            "properties": {"size": {"type": "integer"}, "fill": {"type": "string"}},
            "required": ["size"],
        }),
        "typed" => json!({
            "type": "object",
            "properties": {
                "string": {"type": "string"},
                "integer": {"type": "integer"},
                "number": {"type": "number"},
                "boolean": {"type": "boolean"},
                "list": {"type": "array", "items": {"type": "integer"}},
                "point": {"$ref": "#/$defs/point"},
                "optional": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
                "anything": {},
            },
            "$defs": {"point": object(&[("x", "number"), ("label", "string")])},
        }),
        _ => object(&[]),
    }
}

/// The schema of an object that needs all of these fields.
fn object(fields: &[(&str, &str)]) -> Value {
    let properties: Value =
        fields.iter().map(|(key, kind)| (*key, json!({"type": kind}))).collect();
    let required: Value = fields.iter().map(|(key, _)| *key).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

pub fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

pub fn structured(value: Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}], "structuredContent": value})
}
