//! The connection to the `copilot` program, from its start to its end.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::timeout;

use super::endpoint::{Remote, Route};
use super::inbox::Inbox;
use super::rpc::{self, Rpc};
use super::session::without_nulls;
use super::spill::SpillFolder;
use crate::provider::Failure;
use crate::provider::vendor::{Program, Running};
use crate::template::Variables;

pub const PROGRAM: Program = Program {
    name: "copilot",
    variable: "COPILOT_CLI_PATH",
    install: "npm install -g @github/copilot@1.0.102",
};
/// Protocol 4 moves the keys of `session.create`, so it would not see a step's allowlist.
/// That is why the command above names a version.
const PROTOCOL: u64 = 3;
/// How long the end of a session is waited for.
const ENDING: Duration = Duration::from_secs(10);

pub struct Client {
    pub rpc: Rc<Rpc>,
    /// Its version and its place, for the user.
    pub description: String,
    /// Absent if the program is someone else's.
    running: Option<Mutex<Running>>,
    /// Ends of sessions that nobody waits for.
    endings: RefCell<Vec<JoinHandle<()>>>,
}

impl Client {
    pub async fn connect(route: &Route, variables: &Variables) -> Result<Self, Failure> {
        let (rpc, running, place) = match &route.remote {
            Some(remote) => (attach(remote).await?, None, remote.address.clone()),
            None => {
                let path = PROGRAM.locate(variables)?;
                let mut command = Command::new(&path);
                command.args(["--headless", "--stdio", "--no-auto-update"]);
                command.args(route.provider.is_some().then_some("--no-auto-login"));
                // Each session is told its endpoint. With this variable, the program would not start.
                command.env_remove("COPILOT_PROVIDER_BASE_URL");
                let (running, stdin, stdout) = PROGRAM.start(&mut command)?;
                (Rpc::over(stdout, stdin), Some(Mutex::new(running)), path.display().to_string())
            }
        };
        let mut client = Self { rpc, description: place, running, endings: RefCell::default() };
        let token = route.remote.as_ref().and_then(|remote| remote.token.as_ref());
        let reinstall = format!("run `{}` for a version that works", PROGRAM.install);
        let help = match route.remote {
            Some(_) => "`runtime_token` must be its COPILOT_CONNECTION_TOKEN",
            None => &reinstall,
        };
        let greeting = client.call("connect", without_nulls(json!({"token": token}))).await;
        let greeting = greeting.map_err(|failure| failure.help(help))?;
        let (protocol, place) = (&greeting["protocolVersion"], &client.description);
        if *protocol != PROTOCOL {
            let message =
                format!("`copilot` at {place} speaks protocol {protocol}, not {PROTOCOL}");
            return Err(Failure::fatal(message).help(reinstall));
        }
        let version = greeting["version"].as_str().unwrap_or_default();
        client.description = format!("copilot {version} at {place}");
        Ok(client)
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        match self.rpc.call(method, params).await {
            Ok(result) => Ok(result),
            Err(rpc::Error::Refused(why)) => Err(Failure::fatal(format!("`copilot` says: {why}"))),
            Err(rpc::Error::Closed) => Err(self.lost().await),
        }
    }

    /// Why the connection has ended. Another attempt starts the program again.
    pub async fn lost(&self) -> Failure {
        Failure::transient(match &self.running {
            Some(running) => running.lock().await.exit_report().await,
            None => "`copilot` closed the connection".to_owned(),
        })
    }

    /// Stops a session's work and its servers. This goes on even if the caller is cancelled.
    pub fn end_session(
        &self,
        id: &str,
        mut inbox: Inbox,
        spills: Option<SpillFolder>,
    ) -> JoinHandle<()> {
        let (rpc, session) = (Rc::clone(&self.rpc), json!({"sessionId": id}));
        let aborted = rpc.call("session.abort", session.clone());
        spawn_local(async move {
            let mut aborted = pin!(timeout(ENDING, aborted));
            tokio::select! {
                _ = &mut aborted => {}
                () = inbox.deny_hooks_after_abort() => drop(aborted.await),
            }
            let _hidden = spills.and_then(SpillFolder::hide);
            let _ = timeout(ENDING, rpc.call("session.destroy", session)).await;
        })
    }

    pub fn await_at_shutdown(&self, ending: JoinHandle<()>) {
        let mut endings = self.endings.borrow_mut();
        endings.retain(|ending| !ending.is_finished());
        endings.push(ending);
    }

    pub async fn shutdown(&self) {
        join_all(self.endings.take()).await;
        self.rpc.close();
        if let Some(running) = &self.running {
            running.lock().await.finish().await;
        }
    }
}

async fn attach(Remote { address, .. }: &Remote) -> Result<Rc<Rpc>, Failure> {
    let stream = TcpStream::connect(address).await.map_err(|error| {
        Failure::transient(format!("cannot reach `copilot` at {address}: {error}"))
            .help("start it with `copilot --headless --port PORT`, or leave out `runtime_url`")
    })?;
    let (reader, writer) = stream.into_split();
    Ok(Rpc::over(reader, writer))
}
