//! One session of the program: opening it, a turn in it, and its end.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::client::{self, Client};
use super::endpoint::Route;
use super::events::{Next, Transcript};
use super::idle::IdleWatch;
use super::inbox::{Delivery, Inbox};
use super::spill::SpillFolder;
use super::{allowlist, session};
use crate::ir::{IdleRecovery, Provider, Server};
use crate::mcp::Connection;
use crate::provider::retry::Attempts;
use crate::provider::vendor::{self, items};
use crate::provider::{Failure, Request, Setup};

const AFTER_EMPTY_REPLY: &str = "Your reply was empty. Give your final answer now.";

/// Dropping it stops the model's work and ends the session.
pub struct Conversation<'a> {
    client: &'a Client,
    request: &'a Request<'a>,
    id: String,
    inbox: Inbox,
    transcript: Transcript<'a>,
    spills: Option<SpillFolder>,
    idle: IdleWatch,
    ended: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(client: &'a Client, request: &'a Request<'a>, idle: Option<IdleRecovery>) -> Self {
        let id = uuid::Uuid::new_v4().to_string();
        let has_limit = request.enforces_budget || request.max_agent_iterations.is_some();
        let inbox = Inbox::new(client.rpc.events(&id), has_limit);
        let transcript =
            Transcript::new(request.model, request.max_agent_iterations, request.report);
        let idle = IdleWatch::new(idle);
        Self { client, request, id, inbox, transcript, spills: None, idle, ended: false }
    }

    /// Creates the session, and waits until its servers have started.
    pub async fn open(
        &mut self,
        setup: &Setup,
        route: &Route,
        servers: &[(&Server, Connection)],
    ) -> Result<(), Failure> {
        let mut settings = session::settings(self.request, servers, &setup.runtime.servers);
        settings["customAgents"] =
            session::custom_agents(setup.runtime.subagents(self.request.plugins));
        settings["sessionId"] = json!(self.id);
        settings["provider"] = json!(route.provider);
        settings["largeOutput"] = self.large_output(setup)?;
        let mut others = self.ambient_servers().await?;
        others.retain(|name| servers.iter().all(|(server, _)| *name != server.name.value));
        settings["disabledMcpServers"] = json!(others);
        let created = self.client.call("session.create", session::without_nulls(settings)).await;
        created.map_err(|failure| match failure.message.contains("`fusionTier`") {
            true => failure.help("this version of `copilot` has no fusion tiers; use `auto_tier`"),
            false => failure,
        })?;
        for (server, _) in servers {
            self.await_server(server).await?;
        }
        if self.request.tools.limit().is_some_and(|names| !names.is_empty()) {
            self.call("session.tools.initializeAndValidate", json!({})).await?;
            let offered = self.call("session.tools.getCurrentMetadata", json!({})).await?;
            allowlist::check(self.request, &offered["tools"])?;
        }
        Ok(())
    }

    /// Sends a message, and returns the model's reply once it has finished.
    /// A retry stays in the session, so that no tool call is made again.
    pub async fn say(&mut self, prompt: &str) -> Result<String, Failure> {
        let mut attempts = Attempts::new(Provider::Copilot, self.request);
        let mut prompt = Some(prompt);
        loop {
            self.request.check_budget().await?;
            match prompt {
                Some(prompt) => self.call("session.send", json!({"prompt": prompt})).await?,
                // With no message, the program repeats its last request.
                None => self.call("session.sendMessages", json!({"messages": []})).await?,
            };
            let Some(turn) = self.turn().await? else {
                prompt = None;
                continue;
            };
            let failure;
            (failure, prompt) = match turn {
                // An empty structured answer goes back to the model like any other that does not fit.
                Ok(text) if text.trim().is_empty() && self.request.output.is_none() => {
                    (Failure::transient(vendor::EMPTY_REPLY), Some(AFTER_EMPTY_REPLY))
                }
                Ok(text) => return Ok(text),
                Err(failure) => (failure, None),
            };
            attempts.wait_after(failure).await?;
        }
    }

    /// Follows the session until it is idle. After the inner failure, the session can be used again.
    /// `None` if it fell silent and was aborted: a message would only queue behind its request.
    async fn turn(&mut self) -> Result<Option<Result<String, Failure>>, Failure> {
        let mut is_aborted = false;
        loop {
            let awaits_commands = self.transcript.awaits_only_commands();
            let patience = if awaits_commands {
                self.idle.timeout_for_commands()
            } else {
                self.idle.timeout()
            };
            let next = match self.inbox.next(patience).await {
                Delivery::Event(event) => self.transcript.note(event)?,
                Delivery::HooksDue => {
                    self.request.check_budget().await?;
                    self.inbox.allow_due_hooks();
                    continue;
                }
                Delivery::Closed => return Err(self.client.lost().await),
                Delivery::Silence if self.transcript.is_running_a_tool() => continue,
                Delivery::Silence if awaits_commands => self.transcript.end_turn(false)?,
                Delivery::Silence => {
                    self.idle.recover(self.request.report)?;
                    let abort = self.call("session.abort", json!({}));
                    vendor::starting(client::PROGRAM.name, abort).await?;
                    is_aborted = true;
                    continue;
                }
            };
            match next {
                Next::Wait => {}
                Next::CheckBudget => self.request.check_budget().await?,
                Next::Approve(id) => {
                    let approval = json!({"requestId": id, "result": {"kind": "approve-once"}});
                    self.call("session.permissions.handlePendingPermissionRequest", approval)
                        .await?;
                }
                Next::Answer(text) => return Ok(Some(Ok(text))),
                Next::Failed(_) if is_aborted => {
                    self.transcript.forget_turn();
                    return Ok(None);
                }
                Next::Failed(failure) => return Ok(Some(Err(failure))),
            }
        }
    }

    async fn call(&self, method: &str, mut params: Value) -> Result<Value, Failure> {
        params["sessionId"] = json!(self.id);
        self.client.call(method, params).await
    }

    /// Ends the session, so that the next step finds its servers gone. Gives the model that answered.
    pub async fn close(mut self) -> String {
        let _ = self.end().await;
        std::mem::take(&mut self.transcript.model)
    }

    fn end(&mut self) -> JoinHandle<()> {
        self.ended = true;
        self.client.end_session(&self.id, std::mem::take(&mut self.inbox), self.spills.take())
    }

    /// The program can cap a result only by saving it to a file.
    fn large_output(&mut self, setup: &Setup) -> Result<Value, Failure> {
        let limits = &setup.runtime.tool_output;
        if !limits.enabled || !*limits.spill_to_file || self.request.tools.is_none() {
            return Ok(json!({"enabled": false}));
        }
        let parent = setup.servers.spill_folder();
        let folder = parent.and_then(|parent| SpillFolder::create(&parent, &self.id));
        let folder = folder.map_err(|error| {
            Failure::fatal(format!("cannot make a folder for large tool results: {error}"))
                .help("choose another with `runtime.tool_output.spill_dir`")
        })?;
        let path = self.spills.insert(folder).path().to_string_lossy();
        Ok(json!({"enabled": true, "maxSizeBytes": limits.max_chars, "outputDir": path}))
    }

    /// The user's, the project's and the program's own servers, which start unless they are named.
    async fn ambient_servers(&self) -> Result<Vec<Value>, Failure> {
        let place = json!({"workingDirectory": self.request.working_dir.to_string_lossy()});
        let found = self.client.call("mcp.discover", place).await?;
        // Older versions cannot list their own, and have just this one.
        let own = self.client.call("mcp.listBuiltinServerNames", json!({})).await;
        let own = own.unwrap_or_else(|_| json!({"names": ["github-mcp-server"]}));
        let found = items(&found["servers"]).map(|server| &server["name"]);
        Ok(found.chain(items(&own["names"])).cloned().collect())
    }

    async fn await_server(&self, server: &Server) -> Result<(), Failure> {
        loop {
            let list = self.call("session.mcp.list", json!({})).await?;
            let entry = items(&list["servers"]).find(|entry| entry["name"] == server.name.value);
            let entry = entry.unwrap_or(&Value::Null);
            match entry["status"].as_str().unwrap_or("`copilot` did not accept its settings") {
                "connected" => return Ok(()),
                "pending" => tokio::time::sleep(Duration::from_millis(100)).await,
                other => {
                    return Err(vendor::server_failure(server, other, entry["error"].as_str()));
                }
            }
        }
    }
}

impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        self.transcript.abandon_call();
        if !self.ended {
            self.client.await_at_shutdown(self.end());
        }
    }
}
