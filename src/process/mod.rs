//! Child processes that never outlive their purpose.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use tokio::sync::Mutex;
#[cfg(unix)]
pub use unix::Process;
#[cfg(windows)]
pub use windows::Process;

/// Held by whoever is talking to the user: a prompt, or a child. Nothing else may read or draw meanwhile.
pub static TERMINAL: Mutex<()> = Mutex::const_new(());
