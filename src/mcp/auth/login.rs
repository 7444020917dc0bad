//! The authorization code grant: the login in a browser, and the refresh and revocation of its tokens.

use std::net::Ipv4Addr;

use axum::Router;
use axum::http::Uri;
use oauth2::TokenResponse;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationRequest, AuthorizationSession, CredentialStore, OAuthClientConfig,
};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::discovery::{self, Issuer, reason};
use super::grant::{ClientAuth, post_form};
use super::store::{Login, Store};
use super::{Token, add_scopes};
use crate::ir::OAuth;
use crate::limits;
use crate::mcp::transport::Endpoint;

const EXPIRED: &str = "its login has expired";

/// Has the user authorize us, and stores the tokens. Returns the scopes that were granted.
pub async fn authorize(
    endpoint: &Endpoint,
    settings: &OAuth<String>,
    challenge: Option<String>,
    open: &dyn Fn(&str),
) -> Result<Vec<String>, String> {
    let mut issuer =
        discovery::issuer(endpoint, challenge.as_deref(), settings.issuer.as_deref()).await?;
    if !issuer.is_published && challenge.is_none() {
        return Err("it asks for no token and publishes no OAuth metadata".into());
    }
    discovery::secure(&issuer.metadata.authorization_endpoint, &endpoint.url)?;
    let store = Store::of(&endpoint.url);
    let mut scopes = settings.scopes.clone();
    if scopes.is_empty() {
        scopes = issuer.manager.select_initial_scopes(&[]).await;
        add_scopes(&mut scopes, store.load().unwrap_or_default().wanted_scopes);
    }
    let (listener, redirect) = listen(settings.redirect_port.unwrap_or(0)).await?;
    let client = client(&mut issuer, settings, &redirect, &scopes).await.map_err(reason)?;
    let mut request = AuthorizationRequest::new(redirect)
        .with_initial_scope_selection()
        .with_scopes(scopes)
        .with_preregistered_client(client.client_id);
    request.client_secret = client.client_secret.clone();
    let session = AuthorizationSession::new(issuer.manager, request).await;
    let session = session.map_err(|(_, error)| reason(error))?;

    open(session.get_authorization_url());
    let callback = timeout(limits::OAUTH_LOGIN, callback(listener, &session.auth_url)).await;
    let callback = callback.map_err(|_| "the browser did not come back in time")??;
    session.handle_callback_url(callback.as_str()).await.map_err(reason)?;

    let credentials = issuer.tokens.load().await.map_err(reason)?.ok_or("no token was issued")?;
    let granted = credentials.granted_scopes.clone();
    let revocation = issuer.metadata.additional_fields.get("revocation_endpoint");
    let login = Login {
        credentials,
        client_secret: client.client_secret.filter(|_| settings.client_id.is_none()),
        challenge,
        revocation_endpoint: revocation.and_then(|it| it.as_str()).map(str::to_owned),
    };
    store.update(|record| record.login = Some(login)).await?;
    Ok(granted)
}

/// In the specification's order: a pre-registered client, a metadata document, dynamic registration.
/// rmcp would choose likewise, but would not hand over the secret that a refresh needs.
async fn client(
    issuer: &mut Issuer,
    settings: &OAuth<String>,
    redirect: &str,
    scopes: &[String],
) -> Result<OAuthClientConfig, AuthError> {
    let takes_url = issuer.metadata.additional_fields.get("client_id_metadata_document_supported");
    let url = settings.client_metadata_url.as_ref().filter(|_| takes_url == Some(&true.into()));
    if let Some(id) = settings.client_id.as_ref().or(url) {
        let mut client = OAuthClientConfig::new(id, redirect);
        client.client_secret = settings.client_secret.clone();
        return Ok(client);
    }
    if issuer.metadata.registration_endpoint.is_none() {
        let advice =
            "its issuer takes no registrations; register a client, and set `oauth.client_id`";
        return Err(AuthError::RegistrationFailed(advice.into()));
    }
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    issuer.manager.register_client("Conductor", redirect, &scopes).await
}

async fn listen(port: u16) -> Result<(TcpListener, String), String> {
    let cannot_listen = |error| format!("conductor cannot listen on port {port}: {error}");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    Ok((listener, format!("http://{address}/callback")))
}

/// The address to which the browser returns. Requests without this login's `state` are ignored.
async fn callback(listener: TcpListener, authorization_url: &str) -> Result<Url, String> {
    let state = Url::parse(authorization_url).ok().and_then(|url| parameter(&url, "state"));
    let (arrived, mut arrivals) = mpsc::unbounded_channel();
    let page = async move |uri: Uri| match Url::parse(&format!("http://localhost{uri}")) {
        Ok(url) if parameter(&url, "state") == state => {
            let _ = arrived.send(url);
            "You can close this page and return to the terminal."
        }
        _ => "This is not the answer to the login that is waiting.",
    };
    let serve = axum::serve(listener, Router::new().fallback(page)).into_future();
    let url = tokio::select! {
        Some(url) = arrivals.recv() => url,
        _ = serve => return Err("conductor stopped listening for the browser".into()),
    };
    match parameter(&url, "error") {
        Some(error) => Err(format!(
            "its issuer refused: {}",
            parameter(&url, "error_description").unwrap_or(error)
        )),
        None => Ok(url),
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// A stored login with a token that is neither due nor the `stale` one.
pub async fn refreshed(
    endpoint: Endpoint,
    settings: OAuth<String>,
    stale: Option<String>,
) -> Result<Login, String> {
    // A refresh token may be good for one use, and another process may just have used it.
    let mut locked = Store::of(&endpoint.url).lock().await?;
    let mut login = locked.record.login.clone().filter(|it| it.suits(&settings)).ok_or(EXPIRED)?;
    if login.token().is_some_and(|token| !token.is_due() && Some(token.value) != stale) {
        return Ok(login);
    }
    login.refresh_token().ok_or(EXPIRED)?;
    let mut issuer =
        discovery::issuer(&endpoint, login.challenge.as_deref(), settings.issuer.as_deref())
            .await?;
    let mut client = OAuthClientConfig::new(&login.credentials.client_id, "http://127.0.0.1/");
    client.client_secret = login.client_secret.clone().or(settings.client_secret);
    issuer.manager.configure_client(client).map_err(reason)?;
    issuer.tokens.save(login.credentials).await.map_err(reason)?;
    // rmcp sends the refresh token to no other issuer than the one that it came from.
    issuer.manager.refresh_token().await.map_err(|error| match error {
        AuthError::AuthorizationRequired => "its issuer has changed since the login".into(),
        AuthError::TokenRefreshRejected(_) => EXPIRED.into(),
        error => reason(error),
    })?;
    login.credentials = issuer.tokens.load().await.map_err(reason)?.ok_or(EXPIRED)?;
    locked.record.login = Some(login.clone());
    locked.save()?;
    Ok(login)
}

/// RFC 7009, if the issuer offers it. Revoking a refresh token revokes its access tokens too.
pub async fn revoke(login: &Login, server: &Url, settings: &OAuth<String>) -> Result<(), String> {
    let token = login.refresh_token().or_else(|| Some(login.token()?.value));
    let (Some(address), Some(token)) = (&login.revocation_endpoint, token) else { return Ok(()) };
    let own_secret = settings.client_secret.as_ref().filter(|_| login.suits(settings));
    let secret = login.client_secret.as_ref().or(own_secret);
    let client = ClientAuth::basic(&login.credentials.client_id, secret.map(String::as_str));
    post_form(discovery::secure(address, server)?, client, vec![("token", token)]).await.map(drop)
}

impl Login {
    /// Whether it is for the client and the issuer that the workflow names, if any.
    pub fn suits(&self, settings: &OAuth<String>) -> bool {
        let issuer = self.credentials.issuer.as_deref().map(|it| it.trim_end_matches('/'));
        settings.client_id.as_ref().is_none_or(|id| *id == self.credentials.client_id)
            && settings.issuer.as_ref().is_none_or(|it| Some(it.trim_end_matches('/')) == issuer)
    }

    pub fn token(&self) -> Option<Token> {
        let response = self.credentials.token_response.as_ref()?;
        let lifetime = response.expires_in().map(|lifetime| lifetime.as_secs());
        let issued = self.credentials.token_received_at?;
        Some(Token::new(response.access_token().secret().clone(), issued, lifetime))
    }

    pub fn refresh_token(&self) -> Option<String> {
        Some(self.credentials.token_response.as_ref()?.refresh_token()?.secret().clone())
    }
}
