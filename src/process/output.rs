//! Reading a script's stdout or stderr, which a background process may hold open after it has exited.

use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::system;
use crate::limits::SCRIPT_OUTPUT_BYTES;

/// How long and how much is still read after the exit, for a filter such as `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(200);
const LINGER_BYTES: usize = 16 << 20;

/// Growing a buffer copies it, so it grows in few, large steps. Unwritten capacity takes no memory.
const GROWTH: usize = 8;
const FIRST_CAPACITY: usize = 8 << 10;
/// Above this size, shrinking would cost more in copying than it saves.
const SHRINK_BELOW: usize = 4 << 20;

pub trait Stream: AsyncRead + TryInto<Stdio, Error = io::Error> + Unpin + Send + 'static {}
impl<T: AsyncRead + TryInto<Stdio, Error = io::Error> + Unpin + Send + 'static> Stream for T {}

/// The read end of a pipe. It is never closed under a writer, who would die of SIGPIPE.
pub struct Pipe<S: Stream>(pub Option<S>);

impl<S: Stream> Pipe<S> {
    /// Reads until the stream ends, or until shortly after `exited`.
    pub async fn read(mut self, exited: &CancellationToken) -> io::Result<String> {
        let mut bytes = Vec::new();
        let mut lingered = pin!(async {
            exited.cancelled().await;
            tokio::time::sleep(LINGER).await;
        });
        let mut late_bytes = 0;
        while let Some(stream) = &mut self.0 {
            reserve(&mut bytes)?;
            let length = tokio::select! {
                // All that the script wrote is in the pipe by now, and is read before the timer counts.
                biased;
                length = stream.read_buf(&mut bytes), if late_bytes < LINGER_BYTES => length?,
                () = &mut lingered => {
                    self.hand_over()?;
                    break;
                }
            };
            if length == 0 {
                self.0 = None;
            } else if exited.is_cancelled() {
                late_bytes += length;
            }
        }
        if bytes.len() < SHRINK_BELOW {
            bytes.shrink_to_fit();
        }
        Ok(String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// Gives the pipe to a process that discards what arrives. It exits with the last writer,
    /// so a service can go on writing after this process has gone.
    fn hand_over(&mut self) -> io::Result<()> {
        let Some(stream) = self.0.take() else { return Ok(()) };
        let mut command = system::discard_command();
        command.stdin(stream.try_into()?).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(drop).map_err(|error| {
            let program = command.as_std().get_program().display();
            io::Error::other(format!(
                "cannot start `{program}` to take the output of what it left running: {error}"
            ))
        })
    }
}

/// A cancelled script may print while it cleans up.
impl<S: Stream> Drop for Pipe<S> {
    fn drop(&mut self) {
        if let (Some(mut stream), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime
                .spawn(async move { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await });
        }
    }
}

/// Makes room for at least one more byte, up to one past the limit.
fn reserve(bytes: &mut Vec<u8>) -> io::Result<()> {
    let limit = SCRIPT_OUTPUT_BYTES as usize;
    if bytes.len() > limit {
        let message = format!("it wrote more than {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    if bytes.len() == bytes.capacity() {
        let wanted = (bytes.len() * GROWTH).max(FIRST_CAPACITY);
        let capacity = if wanted >= limit { limit + 1 } else { wanted };
        bytes.try_reserve_exact(capacity - bytes.len())?;
    }
    Ok(())
}
