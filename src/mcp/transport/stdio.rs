//! A server that is a child process, with one message on each line.

use std::collections::VecDeque;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use futures::future::ready;
use futures::{Sink, SinkExt, Stream, stream};
use indexmap::IndexMap;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};
use tokio_util::codec::{FramedWrite, LinesCodec, LinesCodecError};

use super::Inbox;
use crate::limits;
use crate::mcp::console::Console;
use crate::process::{Process, find_program};

#[cfg(not(windows))]
const INHERITED: &str = "HOME LOGNAME PATH SHELL TERM USER";
#[cfg(windows)]
const INHERITED: &str = "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT \
    PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// Without these, `npx` and `uvx` cannot download a server from behind a proxy.
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy \
    no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE";

/// How much of the end of stderr is kept, and how much is shown.
const STDERR_BYTES: usize = 64 << 10;
const STDERR_LINES: usize = 12;

/// How long to wait for a process to exit, or for the last of its output.
const GRACE: Duration = Duration::from_secs(1);

pub struct Child {
    process: Mutex<Process>,
    stderr: watch::Receiver<VecDeque<u8>>,
}

pub trait Outgoing: Sink<ClientJsonRpcMessage, Error = LinesCodecError> + Send + Unpin {}
impl<T: Sink<ClientJsonRpcMessage, Error = LinesCodecError> + Send + Unpin> Outgoing for T {}

type Incoming = stream::BoxStream<'static, ServerJsonRpcMessage>;

/// All that a stdio server gets of our environment, on every provider. Its own `env` goes on top.
pub fn inherited_environment() -> impl Iterator<Item = (&'static str, OsString)> {
    let names = INHERITED.split(' ').chain(NETWORK.split(' '));
    names.filter_map(|name| Some((name, env::var_os(name)?)))
}

/// Starts a server. The pair is its transport; the error is the bare cause.
pub fn spawn(
    program: &str,
    args: &[String],
    variables: &IndexMap<String, String>,
    dir: &Path,
    inbox: Inbox,
) -> Result<(Child, (impl Outgoing + use<>, Incoming)), String> {
    let mut command = Command::new(find_program(program, variables.get("PATH"), dir));
    command.args(args).current_dir(dir).env_clear().envs(inherited_environment()).envs(variables);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = Process::spawn(&mut command).map_err(|error| error.to_string())?;
    let child = &mut process.child;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped");
    };
    let (tail, kept) = watch::channel(VecDeque::new());
    tokio::spawn(keep_tail(stderr, tail));
    let pipes = (write_messages(stdin), Box::pin(read_messages(stdout, inbox)) as Incoming);
    Ok((Child { process: Mutex::new(process), stderr: kept }, pipes))
}

impl Child {
    /// Returns once the process has exited, even if something that it started holds its output open.
    pub async fn until_gone(&self) {
        let _ = self.process.lock().await.child.wait().await;
        // Its last answer may still be in the pipe.
        sleep(GRACE).await;
    }

    /// How it ended, as in "exited with status 3".
    pub async fn ending(&self) -> String {
        let mut stderr = self.stderr.clone();
        let status = timeout(GRACE, async { self.process.lock().await.child.wait().await }).await;
        let _ = timeout(GRACE, async { while stderr.changed().await.is_ok() {} }).await;
        match status {
            Ok(Ok(status)) => match status.code() {
                Some(code) => format!("exited with status {code}"),
                None => format!("was killed ({status})"),
            },
            _ => "closed its output".to_owned(),
        }
    }

    pub fn stderr_note(&self, console: &Console) -> Option<String> {
        let bytes: Vec<u8> = self.stderr.borrow().iter().copied().collect();
        let text = String::from_utf8_lossy(&bytes);
        // A line that has lost its start may begin with half a secret.
        let whole = text.split(['\n', '\r']).skip(usize::from(bytes.len() == STDERR_BYTES));
        let lines: Vec<&str> = whole.filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(STDERR_LINES)..].iter();
        let shown: String = last.map(|line| format!("\n  {}", console.excerpt(line))).collect();
        (!shown.is_empty()).then(|| format!("the end of its stderr:{shown}"))
    }

    /// False also while a call is watching it, since that call will find out.
    pub fn has_exited(&self) -> bool {
        self.process.try_lock().is_ok_and(|mut it| matches!(it.child.try_wait(), Ok(Some(_))))
    }

    /// Gives it time to act on the end of its input. Dropping it then terminates what is left.
    pub async fn wait_for_exit(&self) {
        let _ = timeout(GRACE, async { self.process.lock().await.child.wait().await }).await;
    }
}

fn write_messages(stdin: ChildStdin) -> impl Outgoing {
    FramedWrite::new(stdin, LinesCodec::new()).with(|message: ClientJsonRpcMessage| {
        ready(serde_json::to_string(&message).map_err(|error| LinesCodecError::Io(error.into())))
    })
}

fn read_messages(stdout: ChildStdout, inbox: Inbox) -> impl Stream<Item = ServerJsonRpcMessage> {
    let reader = BufReader::with_capacity(64 << 10, stdout);
    stream::unfold((reader, inbox), async |(mut reader, inbox)| {
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut reader).take(limits::MCP_MESSAGE_BYTES as u64 + 1);
            bounded.read_until(b'\n', &mut line).await.ok().filter(|&length| length > 0)?;
            if line.len() > limits::MCP_MESSAGE_BYTES && !line.ends_with(b"\n") {
                inbox.note_overflow();
                return None;
            }
            if let Some(message) = inbox.decode(&String::from_utf8_lossy(&line), None) {
                return Some((message, (reader, inbox)));
            }
            // A flood of stray lines must not keep the timers from running.
            tokio::task::coop::consume_budget().await;
        }
    })
}

async fn keep_tail(mut stderr: ChildStderr, tail: watch::Sender<VecDeque<u8>>) {
    let mut chunk = vec![0; 8 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        tail.send_modify(|tail| {
            tail.extend(&chunk[..length]);
            tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
        });
    }
}
