//! The page, as `npm run build` in `web` has made it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::Html;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{Runs, Site};

/// One document, since a browser would ask for a script or a style sheet without the token.
const DOCUMENT: &str = include_str!("../../web/dist/index.html");

/// It allows the document's own script and style, by their hashes, and nothing else.
const POLICY: &str = include_str!("../../web/dist/policy.txt").trim_ascii_end();

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(async || ([(CONTENT_SECURITY_POLICY, POLICY)], Html(DOCUMENT))))
        .route("/api/page", get(view))
}

async fn view(State(site): State<Arc<Site>>) -> Json<Value> {
    let view = match site.runs {
        Runs::Live(_) => "run",
        Runs::Stored(_) | Runs::Log(_) => "replay",
        Runs::All => "runs",
        Runs::None => "workflow",
    };
    Json(json!({"view": view}))
}
