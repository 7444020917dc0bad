//! Starting git, with a time limit, on a repository of our own.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::Error;
use crate::diagnostic::wording;
use crate::limits::GIT_FETCH_SECONDS;
use crate::private;
use crate::registry::Repository;

const REPOSITORY: &str = "repository";
const CREDENTIALS: &str = "credentials";

/// Inside a git hook, these would point our commands at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Git's own maintenance would outlive the folder.
const SETTINGS: [&str; 3] = ["protocol.ext.allow=never", "gc.auto=0", "maintenance.auto=false"];

pub struct Git {
    folder: PathBuf,
    url: String,
    /// The password or the token that the address holds.
    secret: Option<String>,
    has_stored_password: bool,
    /// A remote that let one command time out gets no other.
    has_timed_out: Cell<bool>,
}

impl Git {
    pub fn new(folder: &Path, repository: &Repository) -> io::Result<Self> {
        let url = repository.secret_url();
        let at = Repository::secret_in(url);
        // A secret goes through a file, since a command line is public.
        let stored = at.clone().filter(|_| url.starts_with("http"));
        let has_stored_password = stored.is_some();
        if let Some(Range { start, end }) = stored {
            // A token is a user with an empty password.
            let colon = if url[..start].ends_with(':') { "" } else { ":" };
            let mut file = private::append(&folder.join(CREDENTIALS))?;
            writeln!(file, "{}{colon}{}", &url[..end], &url[end..])?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            url: if has_stored_password { repository.to_string() } else { url.to_owned() },
            secret: at.map(|at| url[at].to_owned()),
            has_stored_password,
            has_timed_out: Cell::new(false),
        })
    }

    pub fn init(&self, hash: &str) -> Result<(), Error> {
        let mut command = self.command(&["init", "--quiet", "--bare", "--template="]);
        self.run(command.env("GIT_DEFAULT_HASH", hash), GIT_FETCH_SECONDS)
            .map(drop)
            .map_err(Error::Failed)
    }

    /// Runs `git ARGUMENTS -- URL REFS`, and gives what it printed.
    pub fn ask_remote(
        &self,
        arguments: &[&str],
        refs: &[&str],
        seconds: u64,
    ) -> Result<String, Error> {
        let helpers =
            ["-c", "credential.helper=", "-c", "credential.helper=store --file=credentials"];
        let helpers = if self.has_stored_password { &helpers[..] } else { &[] };
        let mut command = self.command(&[helpers, arguments, &["--", &self.url], refs].concat());
        // Git's helper for HTTP outlives git, so it needs a limit of its own.
        command
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", seconds.to_string());
        let printed = read(self.run(&mut command, seconds).map_err(Error::Unreachable)?)?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }

    /// Runs a command that needs no remote, and gives what it printed.
    pub fn ask(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        Ok(read(self.filter(arguments, "")?)?)
    }

    /// The same with `input`, for output that may be large.
    pub fn filter(&self, arguments: &[&str], input: &str) -> Result<File, Error> {
        let mut stdin = tempfile::tempfile_in(&self.folder)?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        self.run(self.command(arguments).stdin(stdin), GIT_FETCH_SECONDS).map_err(Error::Failed)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command.current_dir(&self.folder).stdin(Stdio::null());
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_DIR", REPOSITORY).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command
    }

    /// The error is the end of a sentence.
    fn run(&self, command: &mut Command, seconds: u64) -> Result<File, String> {
        match self.wait(command, Duration::from_secs(seconds)) {
            Ok(Ok(stdout)) => Ok(stdout),
            Ok(Err(stderr)) => Err(self.reason(&String::from_utf8_lossy(&stderr))),
            Err(error) => Err(match error.kind() {
                io::ErrorKind::TimedOut => format!("git did not finish within {seconds} s"),
                io::ErrorKind::NotFound => "`git` is not installed, or is not on the PATH".into(),
                _ => format!("cannot run git: {error}"),
            }),
        }
    }

    /// Its output, or its complaint. They go to files: `ssh` may keep a pipe open after git has ended.
    fn wait(&self, command: &mut Command, limit: Duration) -> io::Result<Result<File, Vec<u8>>> {
        if self.has_timed_out.get() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let mut stdout = tempfile::tempfile_in(&self.folder)?;
        let mut stderr = tempfile::tempfile_in(&self.folder)?;
        let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
        let start = Instant::now();
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() < limit => std::thread::sleep(Duration::from_millis(2)),
                None => {
                    self.has_timed_out.set(true);
                    child.kill().and_then(|()| child.wait())?;
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
        };
        stdout.rewind()?;
        stderr.rewind()?;
        Ok(if status.success() { Ok(stdout) } else { Err(read(stderr)?) })
    }

    /// Git's first complaint: the later ones are general advice.
    fn reason(&self, stderr: &str) -> String {
        let is_noise = |line: &str| line.is_empty() || line.to_lowercase().starts_with("warning");
        let line =
            stderr.lines().map(str::trim).find(|line| !is_noise(line)).unwrap_or("git failed");
        let line = line.trim_start_matches("fatal: ").trim_start_matches("error: ");
        let line = self.secret.as_ref().map_or(line.into(), |secret| line.replace(secret, "***"));
        wording::truncate(&line, 400).into_owned()
    }
}

fn read(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}
