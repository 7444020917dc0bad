//! Running the command of a script step.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::output::Pipe;
use super::{Process, Role, ending, find_program, ledger, system};

/// Descriptors kept for all else: logs, checkpoints, servers and connections.
const RESERVED_DESCRIPTORS: usize = 64;
/// A running script takes one for stdout, one for stderr and one for its exit status.
const SCRIPT_DESCRIPTORS: u32 = 3;
const DESCRIPTOR_RETRY: Duration = Duration::from_millis(20);

pub struct Script {
    pub command: String,
    pub arguments: Vec<String>,
    /// It may hold secrets.
    pub env: Vec<(String, String)>,
    /// Whether `env` is added to the environment of this process, or is all that the script gets.
    pub inherits_variables: bool,
    pub directory: Option<PathBuf>,
    /// Without it, the script reads this process's standard input.
    pub stdin: Option<String>,
    /// After this long it is ended gracefully, with all that it started.
    pub timeout: Option<Duration>,
    /// The step's label, for messages.
    pub step: String,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
    /// As in Python, a signal gives its number, negated. `None` if it timed out.
    pub exit_code: Option<i32>,
}

/// Runs scripts, and owns what they leave in the background.
pub struct Scripts {
    /// One permit for each descriptor that scripts may hold.
    descriptors: Semaphore,
    /// Counts the scripts that have started and not yet finished.
    running: Rc<()>,
    services: RefCell<Vec<Process>>,
}

impl Scripts {
    pub fn new() -> Self {
        let available = system::raise_descriptor_limit().saturating_sub(RESERVED_DESCRIPTORS);
        Self {
            descriptors: Semaphore::new(available.max(SCRIPT_DESCRIPTORS as usize + 1)),
            running: Rc::default(),
            services: RefCell::default(),
        }
    }

    /// Dropping the future starts a graceful end of the script and all that it started.
    pub async fn run(&self, script: Script) -> io::Result<Output> {
        let needed = SCRIPT_DESCRIPTORS + u32::from(script.stdin.is_some());
        let _descriptors = self.descriptors.acquire_many(needed).await.map_err(io::Error::other)?;
        let mut process = self.spawn(&script).await?;
        let _running = self.running.clone();
        let child = &mut process.child;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), Pipe(child.stdout.take()), Pipe(child.stderr.take()));
        let exited = CancellationToken::new();
        let wait = async {
            let status = tokio::select! {
                status = process.wait() => Some(status?),
                () = tokio::time::sleep(script.timeout.unwrap_or(Duration::MAX)) => None,
                never = feed(stdin, script.stdin) => match never {},
            };
            let finished = status.map(|status| (status, process));
            if finished.is_none() {
                ending::settle().await;
            }
            exited.cancel();
            Ok(finished)
        };
        let (finished, stdout, stderr) =
            tokio::try_join!(wait, stdout.read(&exited), stderr.read(&exited))?;
        let exit_code = finished.map(|(status, process)| {
            self.keep_services(process, &script.step);
            exit_code(status)
        });
        Ok(Output { stdout, stderr, exit_code })
    }

    /// Waits until the scripts that were cancelled have gone.
    pub async fn settle(&self) {
        ending::settle().await;
    }

    /// Lets what finished scripts left in the background outlive the run.
    pub fn release_background(&self) {
        self.services.take().into_iter().for_each(Process::release);
    }

    /// Gracefully ends what finished scripts left in the background, unless it was released,
    /// and waits for that and for cancelled scripts.
    pub async fn shutdown(&self) {
        drop(self.services.take());
        self.settle().await;
    }

    /// Other parts of the run may have taken more than their share of descriptors.
    /// Then this waits for another script to finish.
    async fn spawn(&self, script: &Script) -> io::Result<Process> {
        loop {
            match Process::spawn_as(Role::Script, &mut command(script)?) {
                Err(error)
                    if system::is_out_of_descriptors(&error)
                        && Rc::strong_count(&self.running) > 1 =>
                {
                    tokio::time::sleep(DESCRIPTOR_RETRY).await;
                }
                spawned => return spawned,
            }
        }
    }

    fn keep_services(&self, mut finished: Process, step: &str) {
        let mut services = self.services.borrow_mut();
        // One that has exited, or that this script stopped, is not missed at a resume.
        services.retain_mut(|service| service.group.is_alive());
        if finished.group.is_alive() {
            ledger::left_service(&finished.id, step);
            finished.role = Role::Service;
            services.push(finished);
        }
    }
}

async fn feed(pipe: Option<ChildStdin>, text: Option<String>) -> std::convert::Infallible {
    if let (Some(mut pipe), Some(text)) = (pipe, text) {
        // A script is free not to read its input.
        let _ = pipe.write_all(text.as_bytes()).await;
        let _ = pipe.flush().await;
    }
    std::future::pending().await
}

fn command(script: &Script) -> io::Result<Command> {
    let mut command = Command::new(program(script));
    if !script.inherits_variables {
        command.env_clear();
    }
    command.args(&script.arguments).envs(script.env.iter().map(|(name, value)| (name, value)));
    if let Some(folder) = &script.directory {
        if !folder.is_dir() {
            let message = format!("its working directory `{}` does not exist", folder.display());
            return Err(io::Error::new(io::ErrorKind::NotADirectory, message));
        }
        command.current_dir(folder);
    }
    let stdin = if script.stdin.is_some() { Stdio::piped() } else { Stdio::inherit() };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// Windows needs help in finding it, and so does a script that is not given our PATH.
fn program(script: &Script) -> PathBuf {
    let folder = script.directory.as_deref().unwrap_or(Path::new("."));
    if (cfg!(windows) || !script.inherits_variables)
        && let Ok(folder) = std::path::absolute(folder)
    {
        let own = script.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        return find_program(&script.command, own.map(|(_, path)| path), &folder);
    }
    script.command.clone().into()
}

fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return -signal;
    }
    status.code().unwrap_or(-1)
}
