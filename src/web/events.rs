//! A run's events, read from its log at the pace of whoever asks.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::site::Visit;
use super::{Refusal, ServedRun};

const BATCH_BYTES: usize = 256 << 10;
const POLL: Duration = Duration::from_millis(40);

/// A write is the only way to notice that the other end of a tunnel has gone.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
pub struct Position {
    #[serde(default)]
    offset: u64,
}

/// Lines of `{offset, caught_up, run?, events}`, for as long as the server lives.
pub async fn follow(
    run: ServedRun,
    position: Result<Query<Position>, QueryRejection>,
) -> Result<Response, Refusal> {
    let offset = position.map_err(|error| Refusal::invalid(error.body_text()))?.offset;
    let tail = Tail { _visit: run.site.visit(), run, offset, view: None, is_caught_up: false };
    let lines = stream::unfold(tail, async |mut tail| {
        Some((Ok::<_, Infallible>(tail.next_line().await?), tail))
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

/// The events so far, as one array.
pub async fn all(run: ServedRun) -> Response {
    let (mut offset, mut is_first, mut is_done) = (0, true, false);
    let batches = std::iter::from_fn(move || {
        let Batch { mut events, is_last } = (!is_done).then(|| read(&run.events, &mut offset))?;
        if !events.is_empty() && !std::mem::take(&mut is_first) {
            events.insert(0, ',');
        }
        is_done = is_last;
        Some(events)
    });
    let pieces = ["[".to_owned()].into_iter().chain(batches).chain(["]".to_owned()]);
    let body = Body::from_stream(stream::iter(pieces.map(Ok::<_, Infallible>)));
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub async fn download(run: ServedRun) -> Response {
    let attachment = [(header::CONTENT_DISPOSITION, "attachment; filename=conductor-logs.json")];
    (attachment, all(run).await).into_response()
}

/// Null if there is none yet.
pub fn first(log: &Path) -> Value {
    let line = File::open(log).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
    line.and_then(|line| serde_json::from_str(&line).ok()).unwrap_or_default()
}

struct Tail {
    run: ServedRun,
    offset: u64,
    /// As it was last sent.
    view: Option<Value>,
    is_caught_up: bool,
    _visit: Visit,
}

impl Tail {
    /// Waits for news. `None` once the server is closing and all has been sent.
    async fn next_line(&mut self) -> Option<String> {
        let since = Instant::now();
        loop {
            let is_closing = self.run.site.closing.is_cancelled();
            // The record is read first, so that the events are never behind it.
            let view = json!(self.run.view());
            let Batch { events, is_last } = read(&self.run.events, &mut self.offset);
            let changed = (self.view.as_ref() != Some(&view)).then(|| format!(r#""run":{view},"#));
            let is_news = changed.is_some() || !events.is_empty() || !self.is_caught_up;
            if is_news || since.elapsed() >= HEARTBEAT {
                (self.view, self.is_caught_up) = (Some(view), is_last);
                let (offset, run) = (self.offset, changed.unwrap_or_default());
                return Some(format!(
                    "{{\"offset\":{offset},\"caught_up\":{is_last},{run}\"events\":[{events}]}}\n"
                ));
            }
            if is_closing {
                return None;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

struct Batch {
    /// JSON objects with commas between them.
    events: String,
    is_last: bool,
}

/// Reads from `offset`, and moves it on. A log that is not there yet has no events.
fn read(log: &Path, offset: &mut u64) -> Batch {
    let mut events = String::new();
    let is_last = read_into(&mut events, log, offset).unwrap_or(true);
    Batch { events, is_last }
}

fn read_into(events: &mut String, log: &Path, offset: &mut u64) -> io::Result<bool> {
    let (mut file, mut line) = (BufReader::new(File::open(log)?), Vec::new());
    file.seek(SeekFrom::Start(*offset))?;
    while events.len() < BATCH_BYTES {
        line.clear();
        file.read_until(b'\n', &mut line)?;
        let is_event =
            |text: &&str| text.starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok();
        match str::from_utf8(line.trim_ascii()).ok().filter(is_event) {
            Some(event) => events.extend([if events.is_empty() { "" } else { "," }, event]),
            // A killed process left half a line.
            None if line.ends_with(b"\n") => {}
            None => return Ok(true),
        }
        *offset += line.len() as u64;
    }
    Ok(false)
}
