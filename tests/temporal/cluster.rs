//! A development server on loopback, and its workers.

use std::net::TcpListener;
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
    settings: Vec<String>,
    server: Option<Process>,
}

/// Dropping it kills it.
pub struct Process(pub Child);

impl Cluster {
    pub fn start() -> Self {
        Self::with(Vec::new())
    }

    /// One that asks for a new history every few steps.
    pub fn with_short_histories() -> Self {
        Self::with(vec!["limit.historyCount.suggestContinueAsNew=15".into()])
    }

    fn with(settings: Vec<String>) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut this = Self { address, folder: TempDir::new().unwrap(), settings, server: None };
        this.start_server();
        this
    }

    pub fn kill_server(&mut self) {
        self.server = None;
    }

    pub fn start_server(&mut self) {
        let (ip, port) = self.address.split_once(':').unwrap();
        let mut command = self.temporal();
        command.args(["server", "start-dev", "--headless", "--ip", ip, "--port", port]);
        command.args(["--db-filename", "temporal.db"]).stdout(Stdio::null()).stderr(Stdio::null());
        command.args(self.settings.iter().flat_map(|it| ["--dynamic-config-value", it]));
        self.server = Some(Process(command.spawn().unwrap()));
        wait_until(|| self.ask(&["workflow", "list"]).code == 0);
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

    pub fn worker(&self, project: &Project) -> Process {
        self.worker_with(project, &[], |call| call)
    }

    pub fn worker_for(&self, project: &Project, model: &Model, slots: &str) -> Process {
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
    ) -> Process {
        let log = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap();
        let mut call =
            adapt(self.call(project, &[&["worker"], flags].concat()).dir(project.home()));
        let worker = Process(call.command.stderr(log.0).spawn().unwrap());
        wait_until(|| std::fs::read_to_string(&log.1).unwrap().contains("serves the queue"));
        worker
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

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/temporal")
}

impl Process {
    pub fn signal(&self, name: &str) {
        let kill = Command::new("kill").args(["-s", name, &self.0.id().to_string()]).status();
        assert!(kill.unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
