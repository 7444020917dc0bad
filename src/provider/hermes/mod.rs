//! The Hermes agent, a Python library: one interpreter for each attempt, running `shim.py`.

mod events;

use std::path::PathBuf;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};

use super::vendor::{self, Lines, Program, Running};
use super::{Backend, Failure, Reply, Request, Setup, structured};
use crate::event::Activity;
use crate::ir::{Endpoint, Provider};
use crate::run::Budget;
use crate::template::Text;
use events::{Event, Transcript};

const PROGRAM: Program =
    Program { name: "hermes", variable: "HERMES_PYTHON", install: "pip install hermes-agent" };
const SHIM: &str = include_str!("shim.py");

pub struct Hermes {
    setup: Setup,
    endpoint: Endpoint,
}

struct Shim {
    running: Running,
    stdin: ChildStdin,
    events: Lines,
    transcript: Transcript,
}

impl Hermes {
    pub fn new(setup: &Setup) -> Self {
        let endpoint = setup.mapping(Provider::Hermes).cloned().unwrap_or_default();
        Self { setup: setup.clone(), endpoint }
    }

    async fn check(&self) -> Result<String, Failure> {
        let mut shim = self.start(self.settings()).await?;
        let version = shim.listen(&|_| {}, None).await?;
        Ok(format!("hermes-agent {version} in {}", self.python()?.display()))
    }

    async fn ask(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let (history, prompt) =
            request.earlier(Provider::Hermes).unwrap_or((Value::Null, request.prompt));
        let request = &Request { prompt, ..request.clone() };
        let mut settings = self.step_settings(request);
        settings["history"] = history;
        let mut shim = self.start(settings).await?;
        vendor::starting(PROGRAM.name, shim.listen(request.report, Some(request.budget))).await?;
        let say = async |prompt: String| {
            shim.send(prompt.into()).await;
            shim.listen(request.report, Some(request.budget)).await
        };
        let answer = structured::converse(Provider::Hermes, request, say).await?;
        drop(shim.stdin);
        shim.running.finish().await;
        let conversation = request.keep(Provider::Hermes, &shim.transcript.history);
        Ok(Reply { answer, model: shim.transcript.model, session: None, conversation })
    }

    async fn start(&self, settings: Value) -> Result<Shim, Failure> {
        let mut command = Command::new(self.python()?);
        // `-I` keeps the project's own Python files from being imported in place of Hermes's.
        command.args(["-I", "-c", SHIM]);
        if let Some(home) = &self.endpoint.hermes_home {
            command.env("HERMES_HOME", self.resolve(home));
        }
        let (running, stdin, stdout) = PROGRAM.start(&mut command)?;
        let (events, transcript) = (Lines::new(stdout), Transcript::default());
        let mut shim = Shim { running, stdin, events, transcript };
        shim.send(settings).await;
        Ok(shim)
    }

    /// The one in the variable, else the one that `hermes` was installed with, else the PATH's.
    fn python(&self) -> Result<PathBuf, Failure> {
        let variables = &self.setup.variables;
        let found = PROGRAM.locate(variables);
        if PROGRAM.given(variables).is_some() {
            return found;
        }
        let script = found.as_ref().ok().and_then(|script| dunce::canonicalize(script).ok());
        let beside = script.as_ref().and_then(|script| script.parent()).map(|bin| bin.as_os_str());
        for folders in [beside, variables.get("PATH").map(AsRef::as_ref)] {
            for name in ["python3", "python"] {
                if let Ok(python) = which::which_in(name, folders, ".") {
                    return Ok(python);
                }
            }
        }
        Err(not_installed())
    }

    /// What holds for all steps, in the form that the shim reads.
    fn settings(&self) -> Value {
        let (runtime, endpoint) = (&self.setup.runtime, &self.endpoint);
        let toolsets = endpoint.hermes_toolsets.as_ref();
        json!({
            "model": runtime.default_model.as_ref().map(|text| self.resolve(text)),
            "base_url": endpoint.base_url.as_ref().map(|text| self.resolve(text)),
            "api_key": endpoint.api_key.as_ref().map(|text| self.resolve(text)),
            "toolsets": toolsets.map(|names| Value::from_iter(names.iter().map(|n| n.as_str()))),
            "agent": {
                "skip_memory": endpoint.hermes_skip_memory,
                "skip_context_files": endpoint.hermes_skip_context_files,
                "max_tokens": runtime.max_tokens.map(|tokens| tokens.value),
                "request_overrides": runtime.temperature.map(|t| json!({"temperature": t.value})),
            },
        })
    }

    fn step_settings(&self, request: &Request<'_>) -> Value {
        let mut settings = self.settings();
        settings["model"] = json!(request.model);
        settings["system_prompt"] = json!(request.system_prompt);
        settings["keep_history"] = json!(request.keep_conversation);
        if request.tools.is_none() {
            settings["toolsets"] = json!([]);
        } else if let Some(classes) = request.builtin_tools {
            let mut toolsets = crate::ir::builtin_tools_of(classes, Provider::Hermes);
            if let Some(listed) = &self.endpoint.hermes_toolsets {
                toolsets.retain(|toolset| listed.iter().any(|name| **name == *toolset));
            }
            settings["toolsets"] = json!(toolsets);
        }
        let agent = &mut settings["agent"];
        agent["max_iterations"] = json!(request.max_agent_iterations);
        agent["reasoning_config"] = json!(request.effort.map(|effort| json!({"effort": effort})));
        settings
    }

    fn resolve(&self, text: &Text) -> String {
        text.resolve(&self.setup.variables)
    }
}

impl Shim {
    async fn send(&mut self, line: Value) {
        // If the shim has ended, `listen` says why.
        let _ = self.stdin.write_all(format!("{line}\n").as_bytes()).await;
    }

    /// The answer to the last line that was sent.
    async fn listen(
        &mut self,
        report: &dyn Fn(Activity),
        budget: Option<&dyn Budget>,
    ) -> Result<String, Failure> {
        while let Some(event) = self.events.next::<Event>().await {
            if let Event::Request = event {
                if let Some(budget) = budget
                    && !budget.may_spend().await
                {
                    return Err(Failure::over_budget());
                }
                self.send(true.into()).await;
            }
            if let Some(answer) = self.transcript.note(event, report)? {
                return Ok(answer);
            }
        }
        Err(Failure::fatal(self.running.exit_report().await))
    }
}

impl Backend for Hermes {
    fn ready(&self) -> LocalBoxFuture<'_, Result<String, Failure>> {
        Box::pin(vendor::starting(PROGRAM.name, self.check()))
    }

    fn attempt<'a>(
        &'a self,
        request: &'a Request<'a>,
    ) -> LocalBoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.ask(request))
    }
}

fn not_installed() -> Failure {
    let Program { variable, install, .. } = PROGRAM;
    Failure::fatal("the Python package `hermes-agent` is not installed")
        .help(format!("run `{install}`, or point {variable} at the Python that has it"))
}
