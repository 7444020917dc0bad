//! A development server on loopback, and its workers.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use temporalio_client::{Client, ClientOptions, ConnectionOptions, Url, WorkflowExecutionInfo};

use crate::support::model::Model;
use crate::support::{Call, Outcome, Project};
use crate::wait_until;

pub struct Cluster {
    pub address: String,
    folder: TempDir,
    settings: Vec<&'static str>,
    server: Option<Process>,
    _reservation: TcpListener,
}

/// Dropping it kills it.
pub struct Process(pub Child);

pub struct Worker {
    pub process: Process,
    log: PathBuf,
}

/// With more partitions, a task and a worker may take a while to meet.
const SETTINGS: [&str; 2] =
    ["matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1"];

impl Cluster {
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// One that asks for a new history every few steps.
    pub fn with_short_histories() -> Self {
        Self::with(&["limit.historyCount.suggestContinueAsNew=15"])
    }

    fn with(settings: &[&'static str]) -> Self {
        let ((address, _reservation), folder) = (reserve_address(), TempDir::new().unwrap());
        let settings = [settings, &SETTINGS].concat();
        let mut this = Self { address, folder, settings, server: None, _reservation };
        this.start_server();
        this
    }

    pub fn kill_server(&mut self) {
        self.server = None;
    }

    /// It picks further ports for itself, and exits if it loses one. So it gets several tries.
    pub fn start_server(&mut self) {
        let (ip, port) = self.address.split_once(':').unwrap();
        let log = self.folder.path().join("server.log");
        let mut command = self.temporal();
        command.args(["server", "start-dev", "--headless", "--ip", ip, "--port", port]);
        command.args(["--db-filename", "temporal.db"]);
        command.args(self.settings.iter().flat_map(|it| ["--dynamic-config-value", *it]));
        command.stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        self.server = (0..3).find_map(|_| {
            let mut server = Process(command.spawn().unwrap());
            wait_until(|| server.has_ended() || self.is_serving());
            (!server.has_ended()).then_some(server)
        });
        assert!(self.server.is_some(), "{}", std::fs::read_to_string(log).unwrap());
    }

    fn is_serving(&self) -> bool {
        TcpStream::connect(&self.address).is_ok() && self.ask(&["workflow", "list"]).code == 0
    }

    /// A command of conductor's, for this server.
    pub fn call(&self, project: &Project, args: &[&str]) -> Call {
        project.call(&[args, &["--temporal", &self.address]].concat())
    }

    /// `conductor run`, of the run `r`.
    pub fn run(&self, project: &Project, flags: &[&str]) -> Call {
        self.call(project, &[&["run", "workflow.yaml"], flags].concat())
            .env("CONDUCTOR_RUN_ID", "r")
    }

    pub fn worker(&self, project: &Project) -> Worker {
        self.worker_with(project, &[], |call| call)
    }

    pub fn worker_for(&self, project: &Project, model: &Model, slots: &str) -> Worker {
        self.worker_with(project, &["--slots", slots], |call| {
            call.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "test-key")
        })
    }

    /// It does not run in the project's folder.
    pub fn worker_with(
        &self,
        project: &Project,
        flags: &[&str],
        adapt: impl FnOnce(Call) -> Call,
    ) -> Worker {
        let log = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap();
        let mut call =
            adapt(self.call(project, &[&["worker"], flags].concat()).dir(project.home()));
        let process = Process(call.command.stderr(log.0).spawn().unwrap());
        let worker = Worker { process, log: log.1 };
        worker.wait_for("serves the queue");
        worker
    }

    /// A task that is on its way to a worker that stops would have to time out.
    pub fn wait_until_idle(&self, id: &str) {
        wait_until(|| {
            let run = self.ask(&["workflow", "describe", "--workflow-id", id, "-o=json"]);
            let run = run.exits(0).json();
            run["pendingActivities"].is_null() && run["pendingWorkflowTask"].is_null()
        });
    }

    /// Of each execution of the run `r`, oldest first.
    pub fn histories(&self) -> Vec<Value> {
        let (mut histories, mut execution) = (Vec::new(), String::new());
        loop {
            let show = ["workflow", "show", "--workflow-id=r", "-o=json", "--run-id", &execution];
            let history = self.ask(&show).exits(0).json();
            let started = &history["events"][0]["workflowExecutionStartedEventAttributes"];
            let earlier = started["continuedExecutionRunId"].as_str().map(str::to_owned);
            histories.insert(0, history);
            let Some(earlier) = earlier else { return histories };
            execution = earlier;
        }
    }

    /// With `RECORD_HISTORIES=1`, keeps one execution of the run `r` for the replay test.
    pub fn record(&self, name: &str, execution: usize) {
        if std::env::var_os("RECORD_HISTORIES").is_none() {
            return;
        }
        // The SDK reads only its own JSON, which is not that of the `temporal` command.
        let started = &self.histories()[execution]["events"][0];
        let id =
            started["workflowExecutionStartedEventAttributes"]["originalExecutionRunId"].as_str();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let json = runtime.block_on(async {
            let url: Url = format!("http://{}", self.address).parse().unwrap();
            let options =
                (ConnectionOptions::new(url).build(), ClientOptions::new("default").build());
            let client = Client::connect(options.0, options.1).await.unwrap();
            let info = WorkflowExecutionInfo::builder().namespace("default").workflow_id("r");
            let run = info.run_id(id.unwrap()).build().bind_untyped(client);
            run.fetch_history(Default::default()).to_json().await.unwrap()
        });
        std::fs::write(fixtures().join(format!("{name}.json")), json).unwrap();
    }

    fn ask(&self, args: &[&str]) -> Outcome {
        self.temporal().args(args).args(["--address", &self.address]).output().unwrap().into()
    }

    fn temporal(&self) -> Command {
        let tools = std::env::var_os("CONDUCTOR_CI_TOOLS").expect("set CONDUCTOR_CI_TOOLS");
        let mut command = Command::new(Path::new(&tools).join("temporal/bin/temporal"));
        command.env_clear().env("HOME", self.folder.path()).current_dir(&self.folder);
        command
    }
}

/// An address that stays free while a server starts or restarts. Its port is below those that the
/// system gives out, and other tests keep off it while the listener holds the next one.
fn reserve_address() -> (String, TcpListener) {
    let listen = |port| TcpListener::bind(("127.0.0.1", port)).ok();
    let mut reserved = (12000..14000).step_by(2).filter_map(|it| Some((it, listen(it + 1)?)));
    let (port, reservation) = reserved.find(|(port, _)| listen(*port).is_some()).unwrap();
    (format!("127.0.0.1:{port}"), reservation)
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/temporal")
}

impl Worker {
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(|| std::fs::read_to_string(&self.log).unwrap().contains(text));
    }

    /// Unlike after a kill, the server does not first offer it the runs that it had in memory.
    pub fn stop(mut self) {
        self.process.signal("TERM");
        wait_until(|| self.process.has_ended());
    }
}

impl Process {
    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, name: &str) {
        let kill = Command::new("kill").args(["-s", name, &self.0.id().to_string()]).status();
        assert!(kill.unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The harness shows this only for a test that has failed.
        eprintln!("A worker said:\n{}", std::fs::read_to_string(&self.log).unwrap_or_default());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
