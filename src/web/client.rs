//! Requests to the server of another process.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use reqwest::Url;
use serde_json::{Value, json};

use super::{Answer, Refusal};
use crate::host::record::Record;
use crate::http;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client {
    pub port: u16,
    pub token: String,
}

impl Client {
    /// `None` if the run is not being served.
    pub fn of(record: &Record) -> Option<Self> {
        Some(Self { port: record.port?, token: record.token.clone()? })
    }

    /// `route` is the part of the path after `/api`.
    pub async fn get(&self, route: &[&str]) -> Result<Value, Refusal> {
        self.send(route, None).await
    }

    pub async fn answer(&self, answer: &Answer) -> Result<(), Refusal> {
        self.post("gate-respond", json!(answer)).await
    }

    pub async fn guide(&self, text: &str) -> Result<(), Refusal> {
        self.post("guidance", json!({"text": text})).await
    }

    /// Stops the run and its server.
    pub async fn close(&self) -> Result<(), Refusal> {
        self.post("kill", json!({"close": true})).await
    }

    async fn post(&self, route: &str, body: Value) -> Result<(), Refusal> {
        self.send(&[route], Some(body)).await.map(drop)
    }

    async fn send(&self, route: &[&str], body: Option<Value>) -> Result<Value, Refusal> {
        let unreachable = |cause: String| {
            let message = format!("no run answers on port {}: {cause}", self.port);
            Refusal::new(StatusCode::BAD_GATEWAY, message)
        };
        let mut url = Url::parse(&super::url(self.port, None)).expect("any port makes an address");
        url.path_segments_mut().expect("an http address has a path").push("api").extend(route);
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let client = http::client(&url).map_err(unreachable)?;
        let mut request = client.request(method, url).bearer_auth(&self.token).timeout(TIMEOUT);
        if let Some(body) = &body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(|error| unreachable(http::cause(&error)))?;
        let status = response.status();
        let reply: Value = response.json().await.map_err(|it| unreachable(http::cause(&it)))?;
        match reply["error"].as_str() {
            _ if status.is_success() => Ok(reply),
            Some(message) => Err(Refusal::new(status, message)),
            None => Err(unreachable(format!("HTTP {status}"))),
        }
    }
}
