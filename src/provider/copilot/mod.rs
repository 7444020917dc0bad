//! GitHub Copilot: one `copilot` process for the run, with a conversation for each attempt.

mod allowlist;
mod client;
mod conversation;
mod endpoint;
mod events;
mod idle;
mod inbox;
mod rpc;
mod session;
mod spill;

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use serde_json::json;
use tokio::sync::Mutex;

use super::{Backend, Failure, Reply, Request, Setup, structured, vendor};
use crate::ir::Provider;
use client::Client;
use conversation::Conversation;
use endpoint::Route;

pub struct Copilot {
    setup: Setup,
    route: Route,
    client: Mutex<Option<Rc<Client>>>,
}

impl Copilot {
    pub fn new(setup: &Setup) -> Result<Self, Failure> {
        let endpoint = setup.mapping(Provider::Copilot).cloned().unwrap_or_default();
        let route = Route::new(&endpoint, &setup.variables)?;
        Ok(Self { setup: setup.clone(), route, client: Mutex::default() })
    }

    /// The run's one client, or a new one if the program has died.
    async fn client(&self) -> Result<Rc<Client>, Failure> {
        let mut current = self.client.lock().await;
        if let Some(client) = current.as_ref().filter(|client| client.rpc.is_open()) {
            return Ok(Rc::clone(client));
        }
        let connecting = Client::connect(&self.route, &self.setup.variables);
        let client = vendor::starting(client::PROGRAM.name, connecting).await?;
        Ok(Rc::clone(current.insert(Rc::new(client))))
    }

    async fn check_login(&self) -> Result<String, Failure> {
        let client = self.client().await?;
        if self.route.provider.is_some() {
            return Ok(format!("{}, with the workflow's own endpoint", client.description));
        }
        let asking = client.call("auth.getStatus", json!({}));
        let status = vendor::starting(client::PROGRAM.name, asking).await?;
        if status["isAuthenticated"] != true {
            return Err(Failure::fatal("`copilot` is not logged in to GitHub").help(LOG_IN));
        }
        let user = status["login"].as_str().map(|name| format!(" as {name}")).unwrap_or_default();
        Ok(format!("{}, logged in{user}", client.description))
    }

    async fn ask(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        if request.tier.is_some() && self.route.provider.is_some() {
            return Err(Failure::fatal(
                "only GitHub's own service has `fusion_tier` and `auto_tier`",
            )
            .help("remove the tier, or the provider mapping's endpoint"));
        }
        let mut servers = vendor::reached_servers(&self.setup, Provider::Copilot, request).await?;
        // A program that is already running has none of our environment, and may be on another machine.
        if self.route.remote.is_none() {
            servers.iter_mut().try_for_each(|(_, connection)| vendor::isolate(connection))?;
        }
        let client = self.client().await?;
        let mut conversation =
            Conversation::new(&client, request, self.setup.runtime.idle_recovery);
        conversation.open(&self.setup, &self.route, &servers).await?;
        let say = async |prompt: String| conversation.say(&prompt).await;
        let answer = structured::converse(Provider::Copilot, request, say).await;
        let answer = answer.map_err(|failure| self.route.explain(failure))?;
        Ok(Reply { answer, model: conversation.close().await, session: None, conversation: None })
    }
}

const LOG_IN: &str = "run `copilot login`, or set COPILOT_GITHUB_TOKEN";

impl Backend for Copilot {
    fn ready(&self) -> LocalBoxFuture<'_, Result<String, Failure>> {
        Box::pin(self.check_login())
    }

    fn attempt<'a>(
        &'a self,
        request: &'a Request<'a>,
    ) -> LocalBoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.ask(request))
    }

    fn shutdown(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(client) = self.client.lock().await.take() {
                client.shutdown().await;
            }
        })
    }
}
