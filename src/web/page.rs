//! The page.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use super::Site;

pub fn routes() -> Router<Arc<Site>> {
    Router::new().route("/", get(async || "conductor: the run is at /api/run\n"))
}
