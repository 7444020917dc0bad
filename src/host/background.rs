//! Runs in a process of their own, which outlives the command that starts it.
//!
//! The two processes meet in a temporary folder. The child does all the checks of a run, with its
//! output in that folder. If they pass, it moves its logs to their place and leaves a [`Started`].

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::answers::Reply;
use crate::private;

/// Names the folder, for the child.
pub const VARIABLE: &str = "CONDUCTOR_HANDOVER";

const POLL: Duration = Duration::from_millis(5);

/// What the child is told beside its arguments, which other users can read.
#[derive(Default, Serialize, Deserialize)]
pub struct Handover {
    /// Each as JSON text, which keeps every digit of a number.
    pub inputs: Vec<(String, String)>,
    /// The run to resume, even if a file has its name.
    pub run_id: Option<String>,
    pub answer: Option<(String, Reply)>,
    /// Of the question that `answer` is meant for.
    pub prompt_id: Option<String>,
    /// Takes the place of `CONDUCTOR_GATE_TOKEN`.
    pub token: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Started {
    pub run_id: String,
    pub url: String,
    pub stderr_log: PathBuf,
    pub has_questions: bool,
    /// What it printed before its first step.
    pub notices: String,
}

/// The child did not begin the run. This is what it printed.
pub struct Refused(pub String);

/// The child's side.
pub struct Starter {
    folder: PathBuf,
    pub handover: Handover,
}

/// Starts this program with `arguments`, and waits until its run has begun.
pub async fn start(arguments: Vec<OsString>, handover: &Handover) -> Result<Started, Refused> {
    let failed = |error| Err(Refused(format!("error: cannot start a background run: {error}\n")));
    try_start(arguments, handover).await.unwrap_or_else(failed)
}

async fn try_start(
    arguments: Vec<OsString>,
    handover: &Handover,
) -> io::Result<Result<Started, Refused>> {
    let folder = tempfile::Builder::new().prefix("starting-").tempdir_in(private::temporary())?;
    let file = |name| private::append(&folder.path().join(name));
    file("handover")?.write_all(&serde_json::to_vec(handover)?)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).env(VARIABLE, folder.path());
    command.stdin(Stdio::null()).stdout(file("stdout")?).stderr(file("stderr")?);
    // It stays readable when the child moves it.
    let mut log = File::open(folder.path().join("stderr"))?;
    detach(&mut command);
    let mut child = command.spawn()?;
    loop {
        let exit = child.try_wait()?;
        if let Ok(started) = fs::read(folder.path().join("started")) {
            // A server that starts many runs must not collect zombies.
            std::thread::spawn(move || child.wait());
            return Ok(Ok(serde_json::from_slice(&started)?));
        }
        if let Some(exit) = exit {
            let mut printed = Vec::new();
            log.read_to_end(&mut printed)?;
            return match printed.is_empty() {
                true => Err(io::Error::other(format!("it ended with {exit}"))),
                false => Ok(Err(Refused(String::from_utf8_lossy(&printed).into_owned()))),
            };
        }
        tokio::time::sleep(POLL).await;
    }
}

impl Refused {
    /// Without the warnings before it.
    pub fn reason(&self) -> &str {
        let at_line = |at: &usize| *at == 0 || self.0[..*at].ends_with('\n');
        let start = self.0.match_indices("error").map(|(at, _)| at).find(at_line);
        self.0[start.unwrap_or(0)..].trim_start_matches("error: ").trim_end()
    }
}

impl Starter {
    pub fn meet(folder: PathBuf) -> io::Result<Self> {
        let handover = serde_json::from_slice(&fs::read(folder.join("handover"))?)?;
        Ok(Self { folder, handover })
    }

    /// Gives what has been printed on standard error so far.
    pub fn move_logs(&self, stdout: &Path, stderr: &Path) -> io::Result<String> {
        fs::rename(self.folder.join("stdout"), stdout)?;
        fs::rename(self.folder.join("stderr"), stderr)?;
        Ok(String::from_utf8_lossy(&fs::read(stderr)?).into_owned())
    }

    pub fn report(&self, started: &Started) -> io::Result<()> {
        let draft = self.folder.join("started.part");
        private::append(&draft)?.write_all(&serde_json::to_vec(started)?)?;
        fs::rename(draft, self.folder.join("started"))
    }
}

/// Gives the child a session of its own, and none of the files that our caller left open.
#[cfg(unix)]
fn detach(command: &mut Command) {
    let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let inherited: Vec<libc::c_int> =
        open.filter_map(|it| it.file_name().to_str()?.parse().ok()).filter(|&fd| fd > 2).collect();
    let prepare = move || {
        // SAFETY: neither call takes a pointer.
        unsafe {
            inherited.iter().for_each(|&fd| _ = libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC));
            libc::setsid();
        }
        Ok(())
    };
    // SAFETY: both calls are async-signal-safe, and nothing is allocated.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, prepare) };
}

#[cfg(windows)]
fn detach(command: &mut Command) {
    use std::os::windows::io::AsRawHandle;
    use std::os::windows::process::CommandExt;
    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

    let streams = [io::stdin().as_raw_handle(), io::stdout().as_raw_handle()];
    for stream in streams.into_iter().chain([io::stderr().as_raw_handle()]) {
        // SAFETY: the call fails cleanly on a handle that is not valid.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

/// Asks a run's process to stop. False if that cannot be done.
#[cfg(unix)]
pub fn terminate(pid: u32) -> bool {
    // SAFETY: they take no pointers. A suspended process must go on in order to heed the signal.
    [libc::SIGTERM, libc::SIGCONT].map(|it| unsafe { libc::kill(pid.cast_signed(), it) })[0] == 0
}

#[cfg(unix)]
pub fn kill(pid: u32) {
    // SAFETY: it takes no pointers.
    unsafe { libc::kill(pid.cast_signed(), libc::SIGKILL) };
}

#[cfg(windows)]
pub fn terminate(_: u32) -> bool {
    false
}

#[cfg(windows)]
pub fn kill(pid: u32) {
    let _ = Command::new("taskkill").args(["/F", "/PID", &pid.to_string()]).output();
}
