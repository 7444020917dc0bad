//! Ends the server when the editor's process has ended, even if something else holds our input open.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::process;

const INTERVAL: Duration = Duration::from_millis(500);

/// Cancels `gone` once the process has ended. False if there is no such process to be seen.
pub fn watch(id: u32, gone: &CancellationToken) -> bool {
    let Some(is_running) = process::watch_process(id) else { return false };
    let gone = gone.clone();
    tokio::spawn(async move {
        while is_running() {
            tokio::time::sleep(INTERVAL).await;
        }
        gone.cancel();
    });
    true
}
