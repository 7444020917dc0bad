//! Starts a command with most of the environment removed, for a parent that would pass on all of its own.
//!
//! The command line holds the names of the variables to keep, and never their values.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode};

use super::find_program;

const FLAG: &str = "--launch-with-only";
/// A shell's exit code for a command that it cannot find.
const NOT_STARTED: u8 = 127;

/// The arguments that make this program run `command` with only the variables in `keep`.
pub fn arguments<'a>(
    keep: impl Iterator<Item = &'a str>,
    command: &str,
    arguments: &[String],
) -> Vec<String> {
    // No variable has `=` in its name.
    let names = keep.collect::<Vec<_>>().join("=");
    [FLAG.into(), names, command.into()].into_iter().chain(arguments.iter().cloned()).collect()
}

/// Runs the command, if this process was started with such arguments.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    let names = arguments.next()?.into_string().ok()?;
    let program = arguments.next()?.into_string().ok()?;
    let kept: Vec<(&str, OsString)> =
        names.split('=').filter_map(|name| Some((name, std::env::var_os(name)?))).collect();
    let here = std::env::current_dir().unwrap_or_default();
    let mut command = Command::new(find_program(&program, None, &here));
    command.args(arguments).env_clear().envs(kept);
    Some(become_child(&mut command).unwrap_or_else(|error| {
        eprintln!("cannot start `{program}`: {error}");
        ExitCode::from(NOT_STARTED)
    }))
}

#[cfg(unix)]
fn become_child(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(windows)]
fn become_child(command: &mut Command) -> io::Result<ExitCode> {
    let status = command.status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
