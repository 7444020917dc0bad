//! The signals that stop a run.

use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::process;

/// The exit code for Ctrl-C.
const INTERRUPTED: u8 = 130;
/// A wrapper such as `npm run` forwards the Ctrl-C that we have also received. That is not a second one.
const DUPLICATE_WITHIN: Duration = Duration::from_millis(100);

/// Starts to listen at once. The future gives the exit code that stands for the first signal.
/// A Ctrl-C after that kills the children that are still cleaning up.
pub fn listen() -> impl Future<Output = u8> {
    let mut poll_signal = subscribe();
    let (first, received) = oneshot::channel();
    tokio::spawn(async move {
        let code = std::future::poll_fn(&mut poll_signal).await;
        let since = Instant::now();
        if code == INTERRUPTED {
            process::forward_interrupt();
        }
        let _ = first.send(code);
        while std::future::poll_fn(&mut poll_signal).await != INTERRUPTED
            || since.elapsed() < DUPLICATE_WITHIN
        {}
        process::skip_grace();
    });
    async { received.await.unwrap_or(INTERRUPTED) }
}

/// Starts to listen at once, and gives the exit code for each signal. No child hears of them.
#[cfg(feature = "temporal")]
pub fn each() -> tokio::sync::mpsc::UnboundedReceiver<u8> {
    let (mut poll_signal, (sender, codes)) = (subscribe(), tokio::sync::mpsc::unbounded_channel());
    tokio::spawn(async move {
        let mut last: Option<Instant> = None;
        loop {
            let code = std::future::poll_fn(&mut poll_signal).await;
            if last.replace(Instant::now()).is_none_or(|it| it.elapsed() >= DUPLICATE_WITHIN) {
                let _ = sender.send(code);
            }
        }
    });
    codes
}

#[cfg(unix)]
fn subscribe() -> impl FnMut(&mut Context) -> Poll<u8> {
    use tokio::signal::unix::signal;

    // With a handler, a write past the limit on file sizes fails like any other, and does not end the process.
    drop(signal(libc::SIGXFSZ.into()));
    // Under `nohup`, a hang-up must stay ignored.
    let hang_up = Some(libc::SIGHUP).filter(|&number| !is_ignored(number));
    let numbers = [libc::SIGINT, libc::SIGTERM].into_iter().chain(hang_up);
    let mut streams: Vec<_> =
        numbers.filter_map(|number| Some((number, signal(number.into()).ok()?))).collect();
    move |context| {
        let mut received = streams
            .iter_mut()
            .filter_map(|(number, stream)| stream.poll_recv(context).is_ready().then_some(*number));
        received.next().map_or(Poll::Pending, |number| Poll::Ready(128 + number as u8))
    }
}

#[cfg(unix)]
fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn subscribe() -> impl FnMut(&mut Context) -> Poll<u8> {
    let mut stream = tokio::signal::windows::ctrl_c().ok();
    move |context| match &mut stream {
        Some(stream) => stream.poll_recv(context).map(|_| INTERRUPTED),
        None => Poll::Pending,
    }
}
