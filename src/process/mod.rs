//! Child processes that never outlive their purpose.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::path::{Path, PathBuf};

use tokio::sync::Mutex;
#[cfg(unix)]
pub use unix::Process;
#[cfg(windows)]
pub use windows::Process;

/// Held by whoever is talking to the user: a prompt, or a child. Nothing else may read or draw meanwhile.
pub static TERMINAL: Mutex<()> = Mutex::const_new(());

/// Looks on the child's own PATH, or else on ours. Windows itself looks only for an `.exe`, and would
/// miss `npx.cmd`. A name that is not found stays as it is, so that the system's own error says why.
pub fn find_program(name: &str, own_path: Option<&String>, folder: &Path) -> PathBuf {
    let path = own_path.map(Into::into).or_else(|| std::env::var_os("PATH"));
    which::which_in(name, path, folder).unwrap_or_else(|_| name.into())
}
