//! The language server.
//!
//! `server` turns each message into a job for the `worker`, a thread that owns the `workspace`.
//! Only findings are kept between jobs: a request analyses the files afresh, into a `view`.

mod actions;
mod client;
mod completion;
mod declarations;
mod diagnostics;
mod error_kinds;
mod grammar;
mod hover;
mod markdown;
mod navigation;
mod offers;
mod outline;
mod parent;
mod position;
mod rename;
mod server;
mod templates;
mod tokens;
mod trail;
mod transport;
mod view;
mod worker;
mod workspace;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use tokio_util::sync::CancellationToken;
use tower_lsp_server::{LspService, Server};

/// Serves one editor on standard input and output. False if a session ended without `shutdown`.
pub async fn serve(parent: Option<u32>) -> io::Result<bool> {
    let (jobs, queue) = mpsc::channel();
    let in_session = Arc::new(AtomicBool::new(false));
    let parent_gone = CancellationToken::new();
    if parent.is_some_and(|id| !parent::watch(id, &parent_gone)) {
        return Ok(false);
    }
    let (service, socket) = LspService::new(|client| {
        server::Backend::new(client, jobs, in_session.clone(), parent_gone.clone())
    });
    worker::spawn(queue, service.inner().client.clone())?;
    let server = Server::new(transport::input()?, transport::Output, socket);
    parent_gone.run_until_cancelled(server.serve(service)).await;
    Ok(!in_session.load(Ordering::Relaxed))
}
