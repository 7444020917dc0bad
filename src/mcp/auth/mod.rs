//! A remote server's access token: where it comes from, and when it is renewed.

mod azure;
mod commands;
mod discovery;
mod grant;
mod login;
mod store;
mod token;

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::time::Duration;

use reqwest::StatusCode;
use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Error;
use super::console::Console;
use super::drift::Baseline;
use super::error::Denial;
use super::monitor::Wait;
use super::transport::Endpoint;
use crate::ir::{Grant, OAuth};
use crate::prompt::{Choice, Menu};
use discovery::Resource;
use store::{Login, Store};
use token::{Token, now};

/// After a renewal fails, the next is not tried sooner.
const RETRY_PAUSE: Duration = Duration::from_secs(10);

pub struct Auth {
    pub endpoint: Endpoint,
    settings: OAuth<String>,
    locked_scope: Option<String>,
    console: Rc<Console>,
    source: RefCell<Source>,
    /// Why there is no usable token.
    failure: RefCell<Option<String>>,
    /// Held during a renewal, so that requests share one.
    state: Mutex<State>,
}

#[derive(Clone)]
enum Source {
    /// The workflow's `Authorization` header.
    Header,
    None {
        has_metadata: bool,
    },
    /// The Azure CLI, for an accepted scope.
    Azure(String),
    /// The same for a scope that only the server has named. It gives no token.
    Unaccepted(String),
    /// The same once the user has said no, so that they are asked only once in a run.
    Declined(String),
    Login,
    /// A grant that needs no person, with the scopes that the server has demanded.
    Machine(Vec<String>),
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    retry_at: Option<Instant>,
}

impl Auth {
    pub fn new(
        endpoint: Endpoint,
        settings: OAuth<String>,
        locked_scope: Option<String>,
        console: Rc<Console>,
    ) -> Self {
        for (name, value) in settings.secrets() {
            console.add_secret(value, &format!("[{name}]"));
        }
        let source = RefCell::new(Source::None { has_metadata: false });
        let (failure, state) = Default::default();
        Self { endpoint, settings, locked_scope, console, source, failure, state }
    }

    /// Gets a token if that needs no person. Without one we still connect: many servers also take a key, or nothing.
    pub async fn prepare(&self, lock: &Baseline) -> Result<(), Error> {
        let source = self.find_source(None).await;
        if let (Source::Azure(scope) | Source::Unaccepted(scope), None) =
            (&source, &self.settings.azure_scope)
        {
            lock.check_scope(&self.console.redact_credentials(scope), &self.console)?;
        }
        self.source.replace(source);
        if !self.renew(&mut *self.state.lock().await).await
            && let Some(reason) = self.failure.borrow().as_ref().filter(|_| self.has_source())
        {
            self.console.tell_once(&format!("gets no token, since {reason}"));
        }
        Ok(())
    }

    async fn find_source(&self, challenge: Option<&str>) -> Source {
        if self.endpoint.has_authorization_header() {
            return Source::Header;
        }
        self.choose_source(challenge).await.unwrap_or_else(|reason| {
            self.failure.replace(Some(reason));
            Source::None { has_metadata: false }
        })
    }

    async fn choose_source(&self, challenge: Option<&str>) -> Result<Source, String> {
        self.check_address()?;
        if let Some(scope) = &self.settings.azure_scope {
            return Ok(Source::Azure(scope.clone()));
        }
        if self.settings.grant != Grant::AuthorizationCode {
            return Ok(Source::Machine(Vec::new()));
        }
        let record = self.store().load()?;
        if record.login.is_some_and(|login| login.suits(&self.settings)) {
            return Ok(Source::Login);
        }
        let resource = self.resource(challenge).await?;
        let scope = resource.as_ref().and_then(|resource| self.azure_scope(resource));
        let is_accepted = |scope: &String| {
            azure::is_on_origin(scope, &self.endpoint.url)
                || record.azure_scope.as_ref() == Some(scope)
                || self.locked_scope == Some(self.console.redact_credentials(scope))
        };
        Ok(match (scope, &resource) {
            (Some(scope), _) if is_accepted(&scope) => Source::Azure(scope),
            (Some(scope), Some(resource)) if uses_entra(resource) => Source::Unaccepted(scope),
            _ => Source::None { has_metadata: resource.is_some() },
        })
    }

    fn check_address(&self) -> Result<(), String> {
        let url = &self.endpoint.url;
        let insecure = |_| "a token is sent only over HTTPS, or to this machine".to_owned();
        discovery::secure(url.as_str(), url).map(drop).map_err(insecure)
    }

    async fn resource(&self, challenge: Option<&str>) -> Result<Option<Resource>, String> {
        let limit = Wait::for_start(&self.console.server, "").limit();
        discovery::resource(&self.endpoint, challenge, limit).await
    }

    /// The scope that the Azure CLI would be asked for. A workflow with its own client does not use the CLI.
    fn azure_scope(&self, resource: &Resource) -> Option<String> {
        let scope = resource.scopes_supported.first().filter(|it| azure::is_well_formed(it));
        scope.filter(|_| self.settings.client_id.is_none()).cloned()
    }

    pub async fn renew_if_due(&self) {
        let mut state = self.state.lock().await;
        if state.token.as_ref().is_some_and(Token::is_due) {
            self.renew(&mut state).await;
        }
    }

    /// Tries to remove the cause of a denial. Returns whether the request should be sent again.
    pub async fn recover(&self, denial: &Denial) -> bool {
        let mut state = self.state.lock().await;
        if state.token.as_ref().map(|token| &token.value) != denial.token.as_ref() {
            return true;
        }
        let can_renew = match denial.status {
            StatusCode::UNAUTHORIZED => Box::pin(self.reconsider_source(denial)).await,
            _ => self.step_up(self.missing_scopes(denial)).await,
        };
        can_renew && self.renew(&mut state).await
    }

    /// The challenge may point to metadata that we missed, and the user may have logged in meanwhile.
    async fn reconsider_source(&self, denial: &Denial) -> bool {
        if matches!(self.source(), Source::None { .. }) {
            self.source.replace(self.find_source(denial.challenge.as_deref()).await);
        }
        // Piped input is meant for the workflow's own gates, and must not give away a token.
        if let Source::Unaccepted(scope) = self.source()
            && io::stdin().is_terminal()
            && let Err(reason) = self.confirm(scope).await
        {
            self.failure.replace(Some(reason));
        }
        self.has_source()
    }

    /// Written `scopes` are never widened. A login is widened by the next `conductor mcp login`.
    async fn step_up(&self, missing: Vec<String>) -> bool {
        match self.source() {
            _ if missing.is_empty() || !self.settings.scopes.is_empty() => false,
            Source::Machine(mut scopes) if !missing.iter().all(|it| scopes.contains(it)) => {
                add_scopes(&mut scopes, missing);
                self.source.replace(Source::Machine(scopes));
                true
            }
            Source::Login => {
                let store = self.store();
                let noted = store.update(|record| add_scopes(&mut record.wanted_scopes, missing));
                self.failure.replace(noted.await.err());
                false
            }
            _ => false,
        }
    }

    fn missing_scopes(&self, denial: &Denial) -> Vec<String> {
        let challenge = denial.challenge.as_deref().unwrap_or_default();
        let params = WWWAuthenticateParams::parse(challenge, &self.endpoint.url);
        let scope = params.scope.as_deref().filter(|_| params.is_insufficient_scope());
        scope.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    /// Asks the user to accept an Azure scope for this server, once and for all.
    async fn confirm(&self, scope: String) -> Result<(), String> {
        let prompt = format!(
            "{} asks for your Azure token for the scope `{scope}`.\n\
             It could then act as you on the service that the scope names. Send it, now and later?",
            self.endpoint.url.origin().ascii_serialization()
        );
        let choices = vec![Choice::new("No", "no"), Choice::new("Yes", "yes")];
        let picked = self.console.ask(Menu { prompt, question: None, choices }).await;
        if picked.is_none_or(|picked| picked.index == 0) {
            self.source.replace(Source::Declined(scope.clone()));
            return Err(format!("the scope `{scope}` was not accepted"));
        }
        self.source.replace(Source::Azure(scope.clone()));
        self.store().update(|record| record.azure_scope = Some(scope)).await
    }

    /// After a failure the old token stays, since it may have some life left.
    async fn renew(&self, state: &mut State) -> bool {
        if state.retry_at.is_some_and(|time| Instant::now() < time) {
            return false;
        }
        let fresh = match self.source() {
            Source::Azure(scope) => {
                self.console.tell_once(&format!("gets an Azure token for the scope `{scope}`"));
                azure::token(&scope).await
            }
            Source::Machine(scopes) => {
                Box::pin(grant::token(&self.endpoint, &self.settings, &scopes)).await
            }
            Source::Login => self.stored_token(state.token.as_ref()).await,
            _ => return false,
        };
        self.failure.replace(fresh.as_ref().err().map(|reason| self.console.excerpt(reason)));
        state.retry_at = fresh.is_err().then(|| Instant::now() + RETRY_PAUSE);
        let Ok(token) = fresh else { return false };
        self.console.add_secret(&token.value, "[token]");
        self.endpoint.token.send_replace(Some(token.value.clone()));
        state.token = Some(token);
        true
    }

    async fn stored_token(&self, held: Option<&Token>) -> Result<Token, String> {
        let stored = self.store().load()?.login.filter(|login| login.suits(&self.settings));
        let held = held.map(|token| token.value.clone());
        let stored = stored.and_then(|login| self.masked_token(&login));
        let fallback = match stored.filter(|token| Some(&token.value) != held.as_ref()) {
            Some(token) if !token.is_due() => return Ok(token),
            due => due.filter(|token| !token.has_expired()),
        };
        // As a task it is not cancelled with our caller, which would lose the new refresh token.
        let refresh = login::refreshed(self.endpoint.clone(), self.settings.clone(), held);
        match tokio::spawn(refresh).await.map_err(|error| error.to_string())? {
            Ok(login) => self.masked_token(&login).ok_or_else(|| "no token was issued".into()),
            Err(reason) => fallback.ok_or(reason),
        }
    }

    fn masked_token(&self, login: &Login) -> Option<Token> {
        for secret in login.refresh_token().iter().chain(&login.client_secret) {
            self.console.add_secret(secret, "[token]");
        }
        login.token()
    }

    /// Adds to a denial why we had no good token, and how to get one.
    pub fn advise(&self, mut error: Error, denial: &Denial) -> Error {
        let login = format!("run `conductor mcp login WORKFLOW {}`", *self.console.server.name);
        let missing = self.missing_scopes(denial).join(" ");
        let mut note =
            self.failure.borrow().as_ref().map(|it| format!("it got no token, since {it}"));
        if !missing.is_empty() {
            note = Some(format!("it needs the scope `{missing}`"));
        }
        let help = match self.source() {
            Source::Header => "check its `Authorization` header".to_owned(),
            Source::Unaccepted(scope) | Source::Declined(scope) => {
                note = Some(format!("it asks for your Azure token for the scope `{scope}`"));
                format!(
                    "if you trust it with that, write the scope as `oauth.azure_scope`, or {login}"
                )
            }
            _ if !missing.is_empty() && !self.settings.scopes.is_empty() => {
                "if you grant that, add it to `oauth.scopes`".to_owned()
            }
            Source::Azure(_) => format!("for an Azure token, run `az login`; for another, {login}"),
            Source::Machine(_) => "check its `oauth` settings".to_owned(),
            Source::Login => login,
            Source::None { .. } => format!("{login}, or check its `headers`"),
        };
        error.notes.extend(note.map(|note| self.console.excerpt(&note)));
        error.help(help)
    }

    /// Whether the server offers OAuth and we have no token.
    pub fn may_need_token(&self) -> bool {
        self.endpoint.token.borrow().is_none()
            && !matches!(self.source(), Source::Header | Source::None { has_metadata: false })
    }

    /// Only an accepted scope is recorded, since the lock accepts it for everyone.
    pub fn scope_to_lock(&self) -> Option<String> {
        match self.source() {
            Source::Azure(scope) => Some(self.console.redact_credentials(&scope)),
            // One user's login says nothing about the scope that the others use.
            Source::Login => self.locked_scope.clone(),
            _ => None,
        }
    }

    fn has_source(&self) -> bool {
        matches!(self.source(), Source::Azure(_) | Source::Login | Source::Machine(_))
    }

    fn source(&self) -> Source {
        self.source.borrow().clone()
    }

    fn store(&self) -> Store {
        Store::of(&self.endpoint.url)
    }
}

/// Metadata that names no issuer is taken for Azure's, since nothing else could give a token.
fn uses_entra(resource: &Resource) -> bool {
    let issuers = &resource.authorization_servers;
    issuers.is_empty() || issuers.iter().any(|issuer| azure::is_entra(issuer))
}

fn add_scopes(scopes: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
}
