//! Finds and starts the MCP test server. `mcp_server/main.rs` lists its switches.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs, iter};

const EXAMPLE: &str = "mcp-test-server";

/// The server's program, which speaks over stdio unless told otherwise.
pub fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(build);
    &PROGRAM
}

/// The same as a quoted YAML string, to stand after `command:`.
pub fn command() -> String {
    serde_json::to_string(program()).unwrap()
}

/// A value for `BROWSER` that consents to a login at once.
pub fn browser() -> String {
    format!("{} --browse", program().display())
}

/// Puts the stand-in for the Azure CLI into `folder`, and returns a `PATH` that finds it first.
/// It needs the variable `AZ_LOG`.
pub fn path_with_az(folder: &Path) -> OsString {
    // A copy could still be open for writing in another test's child, and could not be run then.
    let az = folder.join(format!("az{EXE_SUFFIX}"));
    #[cfg(unix)]
    std::os::unix::fs::symlink(program(), az).unwrap();
    #[cfg(not(unix))]
    fs::copy(program(), az).unwrap();
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths(iter::once(folder.to_owned()).chain(env::split_paths(&path))).unwrap()
}

/// The server on a loopback port. Dropping it ends the process.
pub struct Listening {
    /// `http://127.0.0.1:PORT`
    pub origin: String,
    child: Child,
}

impl Listening {
    pub fn start(switches: &[&str]) -> Self {
        let mut command = Command::new(program());
        command.arg("--listen").args(switches);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { origin: format!("http://127.0.0.1:{port}"), child }
    }

    /// Its address for a server whose `type` is `http` or `sse`.
    pub fn url(&self, transport: &str) -> String {
        format!("{}/{}", self.origin, if transport == "sse" { "sse" } else { "mcp" })
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `cargo test` builds the examples, but `cargo test --test NAME` does not.
fn build() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let profile = Path::new(env!("CARGO_BIN_EXE_conductor")).parent().unwrap();
    let program = profile.join(format!("examples/{EXAMPLE}{EXE_SUFFIX}"));
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let sources = fs::read_dir(root.join("tests/support/mcp_server")).unwrap();
    if modified(&program) < sources.filter_map(|file| modified(&file.unwrap().path())).max() {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(root).args(["build", "--quiet", "--example", EXAMPLE]);
        cargo.arg("--target-dir").arg(profile.parent().unwrap());
        cargo.args(profile.ends_with("release").then_some("--release"));
        // Cargo sets these for a test. A build script that saw them would rebuild all that depends on it.
        let is_for_tests =
            |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for name in std::env::vars().map(|(name, _)| name).filter(is_for_tests) {
            cargo.env_remove(name);
        }
        let built = cargo.output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    }
    program
}
