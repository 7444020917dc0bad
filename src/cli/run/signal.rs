//! The signals that stop a run.

/// Starts to listen at once. The future gives the exit code that stands for the first signal.
#[cfg(unix)]
pub fn listen() -> impl Future<Output = u8> {
    use std::task::Poll;

    use tokio::signal::unix::signal;

    // With a handler, a write past the limit on file sizes fails like any other, and does not end the process.
    drop(signal(libc::SIGXFSZ.into()));
    // Under `nohup`, a hang-up must stay ignored.
    let hang_up = Some(libc::SIGHUP).filter(|&number| !is_ignored(number));
    let numbers = [libc::SIGINT, libc::SIGTERM].into_iter().chain(hang_up);
    let mut streams: Vec<_> =
        numbers.filter_map(|number| Some((number, signal(number.into()).ok()?))).collect();
    std::future::poll_fn(move |context| {
        let mut received = streams
            .iter_mut()
            .filter_map(|(number, stream)| stream.poll_recv(context).is_ready().then_some(*number));
        received.next().map_or(Poll::Pending, |number| Poll::Ready(128 + number as u8))
    })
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

#[cfg(not(unix))]
pub async fn listen() -> u8 {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
    130
}
