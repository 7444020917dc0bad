//! Ending a process group: a signal that it can catch, a grace period, then the kill.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;

use super::{Group, ledger};
use crate::limits::CHILD_GRACE_SECONDS;

const POLL: Duration = Duration::from_millis(10);
/// How long the later stages wait: SIGTERM after an unheeded SIGINT, and the kill itself.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// The number of endings under way.
static PENDING: LazyLock<watch::Sender<usize>> = LazyLock::new(|| watch::Sender::new(0));
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static SKIP_GRACE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Interrupt,
    Terminate,
    Kill,
}

/// Waits until every child that was dropped has gone.
pub async fn settle() {
    let _ = PENDING.subscribe().wait_for(|pending| *pending == 0).await;
}

/// From now on a running script is ended with SIGINT, as it would be by Ctrl-C in a shell.
/// Python, for one, runs its `finally` blocks on SIGINT and not on SIGTERM.
pub fn forward_interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Kills the children that are being ended, and any that are dropped later, without waiting.
pub fn skip_grace() {
    SKIP_GRACE.store(true, Ordering::Relaxed);
}

/// Sends the first signal at once. `id` is marked as ended in the ledger afterwards.
pub(super) fn start(group: Group, is_script: bool, id: Option<String>) {
    let interrupt = is_script && INTERRUPTED.load(Ordering::Relaxed);
    group.signal(if interrupt { Signal::Interrupt } else { Signal::Terminate });
    PENDING.send_modify(|pending| *pending += 1);
    let ending = Ending { group, id, is_over: false };
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(ending.finish(interrupt));
    }
}

/// Kills the group if it is dropped early, as when the runtime shuts down.
struct Ending {
    group: Group,
    id: Option<String>,
    is_over: bool,
}

impl Ending {
    async fn finish(mut self, was_interrupted: bool) {
        let grace = |length| {
            let deadline = Instant::now() + length;
            move || Instant::now() < deadline && !SKIP_GRACE.load(Ordering::Relaxed)
        };
        self.wait_while(grace(Duration::from_secs(CHILD_GRACE_SECONDS))).await;
        if !self.is_over && was_interrupted {
            self.group.signal(Signal::Terminate);
            self.wait_while(grace(SHORT_WAIT)).await;
        }
        if !self.is_over {
            self.group.signal(Signal::Kill);
            let deadline = Instant::now() + SHORT_WAIT;
            self.wait_while(|| Instant::now() < deadline).await;
        }
    }

    async fn wait_while(&mut self, has_time: impl Fn() -> bool) {
        let mut is_running = self.group.watch();
        while !self.is_over && has_time() {
            tokio::time::sleep(POLL).await;
            self.is_over = !is_running();
        }
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        if !self.is_over {
            self.group.signal(Signal::Kill);
        }
        if let Some(id) = &self.id {
            ledger::ended(id);
        }
        PENDING.send_modify(|pending| *pending -= 1);
    }
}
