//! Messages on standard input and output.
//!
//! tower-lsp-server stops reading at the first message that it cannot decode. So a thread reads the
//! input, answers what is malformed, and passes on only the rest.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};

use crate::cli::Blocking;
use crate::limits;

const HEADER_BYTES: u64 = 4096;
const PIPE_BYTES: usize = 64 << 10;

/// The well-formed messages of standard input.
pub fn input() -> io::Result<impl AsyncRead + Unpin> {
    // Unbounded, so that an editor that writes before it reads cannot deadlock with us.
    let (sender, mut messages) = mpsc::unbounded_channel();
    std::thread::Builder::new().name("input".to_owned()).spawn(move || {
        let mut stdin = BufReader::new(Blocking(io::stdin().lock()));
        while let Ok(body) = read_body(&mut stdin) {
            match decode(&body) {
                Ok(message) => drop(sender.send(framed(&message))),
                Err(refusal) => drop(write(&framed(&refusal))),
            }
        }
    })?;
    let (reader, mut writer) = tokio::io::duplex(PIPE_BYTES);
    tokio::spawn(async move {
        while let Some(message) = messages.recv().await {
            writer.write_all(&message).await?;
        }
        io::Result::Ok(())
    });
    Ok(reader)
}

/// The next body, which is empty if its headers give no usable length. The input's end is an error.
fn read_body(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut length, mut has_headers) = (None, false);
    loop {
        let mut line = Vec::new();
        if input.take(HEADER_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
        if line.is_empty() && has_headers {
            break;
        }
        has_headers |= !line.is_empty();
        // What is left of a message with a wrong length stands in front of the next header.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length =
                value.trim().parse().ok().filter(|&bytes| bytes <= limits::EDITOR_MESSAGE_BYTES);
        }
    }
    let mut body = Vec::new();
    input.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    Ok(body)
}

/// The message, or the error with which to answer it.
fn decode(body: &[u8]) -> Result<Value, Box<Response>> {
    // An editor's buffer can hold half a surrogate pair. Dropping that edit would leave our copy wrong.
    let message = crate::json::parse(&String::from_utf8_lossy(body))
        .map_err(|_| Response::from_error(Id::Null, Error::parse_error()))?;
    let is_valid =
        Request::deserialize(&message).is_ok() || Response::deserialize(&message).is_ok();
    if is_valid && message.is_object() {
        return Ok(message);
    }
    let id = Id::deserialize(&message["id"]).unwrap_or(Id::Null);
    Err(Response::from_error(id, Error::invalid_request()).into())
}

fn framed(message: &impl serde::Serialize) -> Vec<u8> {
    let body = serde_json::to_string(message).unwrap_or_default();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// Writes whole messages under the lock, so that those of the two threads never mix.
fn write(messages: &[u8]) -> io::Result<()> {
    let mut stdout = Blocking(io::stdout().lock());
    stdout.write_all(messages)?;
    stdout.flush()
}

/// Standard output. It takes all that it is given, and it is given whole messages.
pub struct Output;

impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(write(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
