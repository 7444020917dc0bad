//! Runs the real `conductor` in a temporary project, cut off from the machine's own settings.
//!
//! A test binary takes it in with `#[path = "../support/mod.rs"] pub mod support;`.

pub mod generated;
pub mod model;
pub mod server;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// A folder of files, with a home and a temporary folder of its own beside it.
pub struct Project {
    root: PathBuf,
    _keep: TempDir,
}

impl Project {
    pub fn empty() -> Self {
        let keep = TempDir::new().unwrap();
        let root = keep.path().canonicalize().unwrap();
        for folder in ["project", "home", "tmp"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        Self { root, _keep: keep }
    }

    /// A project whose one file is `workflow.yaml`.
    pub fn new(workflow: &str) -> Self {
        Self::empty().file("workflow.yaml", workflow)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    /// The working directory of every command.
    pub fn dir(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn conductor_home(&self) -> PathBuf {
        self.home().join(".conductor")
    }

    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// Runs `conductor` with these arguments to its end.
    pub fn run(&self, args: &[&str]) -> Outcome {
        self.call(args).run()
    }

    /// A call to which variables and standard input can still be added.
    pub fn call(&self, args: &[&str]) -> Call {
        // If the tests were started under `nohup`, the command would ignore a hang-up too.
        // SAFETY: restoring the default installs no handler.
        #[cfg(unix)]
        unsafe {
            libc::signal(libc::SIGHUP, libc::SIG_DFL)
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_conductor"));
        command.args(args).current_dir(self.dir()).env_clear();
        // Windows cannot start a process or open a socket without the last two.
        for name in ["PATH", "PATHEXT", "SYSTEMROOT"] {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command.envs(["HOME", "USERPROFILE"].map(|name| (name, self.home())));
        command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, self.tmp())));
        command.env("CONDUCTOR_HOME", self.conductor_home());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Call { command, stdin: Vec::new() }
    }
}

pub struct Call {
    /// For tests that start the process themselves. All three streams are piped.
    pub command: Command,
    stdin: Vec<u8>,
}

impl Call {
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(self, content: impl Into<Vec<u8>>) -> Self {
        Self { stdin: content.into(), ..self }
    }

    pub fn run(mut self) -> Outcome {
        let mut child = self.command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        // The command may end without reading, so a failed write means nothing.
        thread::spawn(move || pipe.write_all(&self.stdin));
        child.wait_with_output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// -1 if a signal ended the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Outcome {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "no {text:?} in\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| {
            panic!("{error}\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr)
        })
    }
}
