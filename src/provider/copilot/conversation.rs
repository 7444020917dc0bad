//! One session of the program: opening it, a turn in it, and its end.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::client::Client;
use super::endpoint::Route;
use super::events::{Next, Transcript};
use super::session;
use super::spill::SpillFolder;
use crate::ir::Server;
use crate::mcp::Connection;
use crate::provider::vendor::{self, items};
use crate::provider::{Failure, Request, Setup};

/// Dropping it stops the model's work and ends the session.
pub struct Conversation<'a> {
    client: &'a Client,
    request: &'a Request<'a>,
    id: String,
    events: UnboundedReceiver<Value>,
    transcript: Transcript<'a>,
    spills: Option<SpillFolder>,
    ended: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(client: &'a Client, request: &'a Request<'a>) -> Self {
        let id = uuid::Uuid::new_v4().to_string();
        let events = client.rpc.events(&id);
        let transcript =
            Transcript::new(request.model, request.max_agent_iterations, request.report);
        Self { client, request, id, events, transcript, spills: None, ended: false }
    }

    /// Creates the session, and waits until its servers have started.
    pub async fn open(
        &mut self,
        setup: &Setup,
        route: &Route,
        servers: &[(&Server, Connection)],
    ) -> Result<(), Failure> {
        let mut settings = session::settings(self.request, servers);
        settings["sessionId"] = json!(self.id);
        settings["provider"] = json!(route.provider);
        settings["largeOutput"] = self.large_output(setup)?;
        let mut others = self.ambient_servers().await?;
        others.retain(|name| servers.iter().all(|(server, _)| *name != server.name.value));
        settings["disabledMcpServers"] = json!(others);
        self.client.call("session.create", session::without_nulls(settings)).await?;
        for (server, _) in servers {
            self.await_server(server).await?;
        }
        Ok(())
    }

    /// Sends a message, and returns the model's last words once it has finished.
    pub async fn say(&mut self, prompt: &str) -> Result<String, Failure> {
        self.client.call("session.send", json!({"sessionId": self.id, "prompt": prompt})).await?;
        while let Some(event) = self.events.recv().await {
            match self.transcript.note(event)? {
                Next::Wait => {}
                Next::Answer(text) => return Ok(text),
                Next::Approve(request) => {
                    let approval = json!({
                        "sessionId": self.id,
                        "requestId": request,
                        "result": {"kind": "approve-once"},
                    });
                    let method = "session.permissions.handlePendingPermissionRequest";
                    self.client.call(method, approval).await?;
                }
            }
        }
        Err(self.client.lost().await)
    }

    /// Ends the session, so that the next step finds its servers gone. Gives the model that answered.
    pub async fn close(mut self) -> String {
        self.ended = true;
        let _ = self.client.end_session(&self.id, self.spills.take()).await;
        std::mem::take(&mut self.transcript.model)
    }

    /// The program can cap a result only by saving it to a file.
    fn large_output(&mut self, setup: &Setup) -> Result<Value, Failure> {
        let limits = &setup.runtime.tool_output;
        if !limits.enabled || !*limits.spill_to_file || self.request.tools.is_none() {
            return Ok(json!({"enabled": false}));
        }
        let parent = setup.servers.spill_folder();
        let folder = parent.and_then(|parent| SpillFolder::create(parent, &self.id));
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
            let list = self.client.call("session.mcp.list", json!({"sessionId": self.id})).await?;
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
        if !self.ended {
            self.client.await_at_shutdown(self.client.end_session(&self.id, self.spills.take()));
        }
    }
}
