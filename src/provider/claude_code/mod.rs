//! The `claude-agent-sdk` provider: one Claude Code process for each attempt.

mod auth;
mod background;
mod invocation;
mod meter;
mod servers;
mod skills;
mod stream;

use std::path::Path;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::time::timeout;

use super::vendor::{self, Lines, Program};
use super::{Backend, Failure, Reply, Request, Setup};
use crate::catalogue;
use crate::event::Activity;
use crate::ir::{AuthMode, Provider};
use crate::limits::VENDOR_MESSAGE_BYTES;
use background::Background;
use invocation::Invocation;
use servers::Attached;
use stream::Transcript;

const PROGRAM: Program = Program {
    name: "claude",
    variable: "CLAUDE_CLI_PATH",
    install: "npm install -g @anthropic-ai/claude-code",
};
/// The first version that can take a prompt as plain text.
const OLDEST: [u32; 3] = [2, 1, 248];
const LOG_IN: &str = "run `claude auth login`, or set ANTHROPIC_API_KEY";

pub struct ClaudeCode {
    setup: Setup,
}

impl ClaudeCode {
    pub fn new(setup: &Setup) -> Self {
        Self { setup: setup.clone() }
    }

    fn auth_mode(&self) -> AuthMode {
        self.setup.runtime.endpoint.auth_mode
    }

    async fn check(&self) -> Result<String, Failure> {
        auth::check(self.auth_mode(), &self.setup.variables)?;
        let path = PROGRAM.locate(&self.setup.variables)?;
        let printed = output(Command::new(&path).arg("--version")).await?;
        let version = printed.split_whitespace().next().unwrap_or_default();
        if is_too_old(version) {
            let [major, minor, patch] = OLDEST;
            let message = format!("`claude` is {version}, and {major}.{minor}.{patch} is needed");
            return Err(Failure::fatal(message).help(format!("run `{}`", PROGRAM.install)));
        }
        Ok(format!("claude {version} at {}, {}", path.display(), self.login(&path).await?))
    }

    async fn login(&self, path: &Path) -> Result<&'static str, Failure> {
        if auth::uses_key(self.auth_mode(), &self.setup.variables) {
            return Ok("with the key in ANTHROPIC_API_KEY");
        }
        let mut command = Command::new(path);
        auth::restrict(self.auth_mode(), &mut command);
        command.args([invocation::SETTING_SOURCES, "auth", "status", "--json"]);
        let status = output(&mut command).await?;
        if serde_json::from_str(&status).is_ok_and(|status: Value| status["loggedIn"] == false) {
            let help = match self.auth_mode() {
                AuthMode::Subscription => "run `claude auth login`",
                _ => LOG_IN,
            };
            return Err(Failure::fatal("`claude` is not logged in").help(help));
        }
        Ok("logged in")
    }

    async fn ask(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        check_effort(request)?;
        let mut servers =
            vendor::reached_servers(&self.setup, Provider::ClaudeAgentSdk, request).await?;
        servers.iter_mut().try_for_each(|(_, connection)| vendor::isolate(connection))?;
        let servers = Attached::all(servers);
        let mut transcript = self.run(request, &servers).await?;
        if request.session.is_some() && transcript.found_no_conversation() {
            let notice = "`claude` no longer has this step's conversation, so a new one starts";
            (request.report)(Activity::Notice(notice.into()));
            transcript = self.run(&Request { session: None, ..request.clone() }, &servers).await?;
        }
        transcript.reply(request)
    }

    async fn run<'a>(
        &self,
        request: &Request<'a>,
        servers: &[Attached<'_>],
    ) -> Result<Transcript<'a>, Failure> {
        let path = PROGRAM.locate(&self.setup.variables)?;
        let mut invocation = Invocation::new(&path, request, servers).map_err(|error| {
            Failure::fatal(format!("cannot write `claude`'s settings: {error}"))
        })?;
        auth::restrict(self.auth_mode(), &mut invocation.command);
        let (mut running, mut stdin, stdout) = PROGRAM.start(&mut invocation.command)?;
        // The program asks us before the request that follows a batch of tool calls, or a
        // background task's report. Without a subagent's text, its last request would not be seen.
        let ask_us = json!([{"hookCallbackIds": ["budget"]}]);
        let mut settings = json!({
            "subtype": "initialize",
            "hooks": {"PostToolBatch": ask_us, "UserPromptSubmit": ask_us},
            "forwardSubagentText": true,
        });
        for subagent in self.setup.runtime.subagents(request.plugins) {
            settings["agents"][subagent.name] =
                json!({"description": subagent.description, "prompt": subagent.prompt});
        }
        send(
            &mut stdin,
            json!({"type": "control_request", "request_id": "hooks", "request": settings}),
        )
        .await;
        // Without `client_composed`, `@file` in a prompt reads that file and `/name` runs a command.
        let message = json!({"role": "user", "content": request.prompt});
        send(&mut stdin, json!({"type": "user", "message": message, "client_composed": true}))
            .await;

        let mut lines = Lines::new(stdout);
        let mut transcript = Transcript::new(request, Background::new(&self.setup.variables));
        while let Some(patience) = transcript.patience()
            && let Ok(Some(line)) = timeout(patience, lines.next()).await
        {
            if let Some(response) = transcript.note(line, servers).await? {
                send(&mut stdin, json!({"type": "control_response", "response": response})).await;
            }
        }
        if transcript.has_result() && transcript.has_tasks() {
            // It would never exit, so it is stopped as on a timeout.
            return Ok(transcript);
        }
        drop(stdin);
        while let Some(line) = lines.next().await {
            transcript.note(line, servers).await?;
        }
        if !transcript.has_result() {
            return Err(Failure::fatal(running.exit_report().await));
        }
        running.finish().await;
        Ok(transcript)
    }
}

impl Backend for ClaudeCode {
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

/// `check` cannot judge a model or an effort that a template gives.
fn check_effort(request: &Request<'_>) -> Result<(), Failure> {
    match request.model.zip(request.effort) {
        Some((model, effort)) if !catalogue::claude_code_efforts(model).contains(&effort) => {
            let effort = effort.name();
            Err(Failure::fatal(format!("`{model}` does not take the reasoning effort `{effort}`"))
                .help("choose another effort or another model"))
        }
        _ => Ok(()),
    }
}

async fn send(stdin: &mut ChildStdin, message: Value) {
    // If the program has ended, its exit status and stderr say why.
    let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
}

/// What the program prints when it is asked about itself.
async fn output(command: &mut Command) -> Result<String, Failure> {
    let (mut running, stdin, stdout) = PROGRAM.start(command)?;
    drop(stdin);
    let mut printed = String::new();
    match stdout.take(VENDOR_MESSAGE_BYTES as u64).read_to_string(&mut printed).await {
        Ok(1..) => Ok(printed),
        _ => Err(Failure::fatal(running.exit_report().await)),
    }
}

fn is_too_old(version: &str) -> bool {
    let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
    numbers.is_ok_and(|numbers| numbers[..] < OLDEST[..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_are_compared_as_numbers_and_an_unknown_form_passes() {
        let too_old = ["2.1.99", "1.9.999", "2.1.248", "2.10.0", "nightly"].map(super::is_too_old);
        assert_eq!(too_old, [true, true, false, false, false]);
    }
}
