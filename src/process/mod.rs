//! Child processes: starting them, ending them gracefully, and finding them again after a crash.

mod ending;
mod error_file;
pub mod launcher;
mod ledger;
mod output;
mod script;
#[cfg(unix)]
#[path = "unix/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use tokio::sync::Mutex;

pub use ending::{forward_interrupt, settle, skip_grace};
pub use error_file::ErrorFile;
pub use ledger::{end_left_behind, record_children_in, recover};
pub use script::{Output, Script, Scripts};
use system::Group;
pub use system::watch_process;

/// Held by whoever is talking to the user: a prompt, or a child. Nothing else may read or draw meanwhile.
pub static TERMINAL: Mutex<()> = Mutex::const_new(());

/// A child and all that it starts. Dropping it starts a graceful end, which [`settle`] waits for.
pub struct Process {
    pub child: Child,
    group: Group,
    /// Its key in the ledger.
    id: String,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// An MCP server, a vendor's program or the like.
    Helper,
    Script,
    /// What a finished script left in the background.
    Service,
    Released,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Self::spawn_as(Role::Helper, command)
    }

    fn spawn_as(role: Role, command: &mut Command) -> io::Result<Self> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let (child, group) = Group::spawn(command, (role == Role::Script).then_some(id.as_str()))?;
        ledger::started(&id, &group);
        Ok(Self { child, group, id, role })
    }

    /// Waits for the child, and lends it the terminal if it needs it.
    async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.group.wait(&mut self.child).await
    }

    /// Lets what the child left in the background outlive this process.
    fn release(mut self) {
        self.group.release();
        self.role = Role::Released;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.role == Role::Released {
            return;
        }
        let id = std::mem::take(&mut self.id);
        if self.child.id().is_none() && !self.group.is_alive() {
            return ledger::ended(&id);
        }
        // A vendor's program runs commands in sessions of their own, and may not live to end them.
        if self.role == Role::Helper {
            self.group.adopt_descendants();
        }
        // A service that we end stays in the ledger, so that a resume can say that it is gone.
        let id = (self.role != Role::Service).then_some(id);
        ending::start(self.group.clone(), self.role == Role::Script, id);
    }
}

/// Looks on the child's own PATH, or else on ours. Windows itself looks only for an `.exe`, and would
/// miss `npx.cmd`. A name that is not found stays as it is, so that the system's own error says why.
pub fn find_program(name: &str, own_path: Option<&String>, folder: &Path) -> PathBuf {
    let path = own_path.map(Into::into).or_else(|| std::env::var_os("PATH"));
    which::which_in(name, path, folder).unwrap_or_else(|_| name.into())
}
