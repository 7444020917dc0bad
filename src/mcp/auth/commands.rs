//! `conductor mcp login` and `logout`.

use super::{Auth, Source, login, store, uses_entra};
use crate::ir::Grant;
use crate::mcp::Error;

impl Auth {
    /// Returns what to tell the user.
    pub async fn log_in(&self, open: &dyn Fn(&str)) -> Result<String, Error> {
        let outcome = Box::pin(self.try_log_in(open)).await;
        outcome.map_err(|reason| self.error("could not log you in", &reason))
    }

    async fn try_log_in(&self, open: &dyn Fn(&str)) -> Result<String, String> {
        if self.endpoint.has_authorization_header() {
            return Err(
                "it has an `Authorization` header, which is sent in place of a token".into()
            );
        }
        self.check_address()?;
        let challenge = self.endpoint.challenge().await;
        if self.settings.grant == Grant::AuthorizationCode && self.settings.azure_scope.is_none() {
            let resource = self.resource(challenge.as_deref()).await?;
            if resource.filter(uses_entra).and_then(|it| self.azure_scope(&it)).is_none() {
                let scopes =
                    login::authorize(&self.endpoint, &self.settings, challenge, open).await?;
                let scopes = (!scopes.is_empty()).then(|| format!(" with `{}`", scopes.join(" ")));
                return Ok(format!("logged in{}", scopes.unwrap_or_default()));
            }
        }
        self.source.replace(self.choose_source(challenge.as_deref()).await?);
        if let Source::Unaccepted(scope) = self.source() {
            self.confirm(scope).await?;
        }
        match self.renew(&mut *self.state.lock().await).await {
            true => Ok("got a token, and runs will get their own".into()),
            false => Err(self.failure.take().unwrap_or_default()),
        }
    }

    /// Returns whether anything was stored.
    pub async fn log_out(&self) -> Result<bool, Error> {
        let store = self.store();
        if !store.exists() {
            return Ok(false);
        }
        let record = store.lock().await.and_then(store::Locked::delete);
        let record = record.map_err(|reason| self.error("could not log you out", &reason))?;
        if let Some(login) = record.login {
            self.masked_token(&login).inspect(|it| self.console.add_secret(&it.value, "[token]"));
            if let Err(reason) = login::revoke(&login, &self.endpoint.url, &self.settings).await {
                let reason = self.console.excerpt(&reason);
                self.console
                    .warn(&format!("has a token that is deleted but not revoked: {reason}"));
            }
        }
        Ok(true)
    }

    fn error(&self, predicate: &str, reason: &str) -> Error {
        self.console.error(format!("{predicate}: {}", self.console.excerpt(reason)))
    }
}
