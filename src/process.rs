//! Child processes that never outlive their purpose.

use std::io;

use tokio::process::{Child, Command};

/// A child and all that it starts. Dropping it kills them and waits until the child has gone.
pub struct Process {
    pub child: Child,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.kill_on_drop(true).spawn().map(|child| Self { child })
    }
}
