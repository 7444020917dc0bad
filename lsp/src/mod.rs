//! The language server.
//!
//! `server` turns each message into a job for the `worker`, a thread that owns the `workspace`.
//! Only findings are kept between jobs: a request analyses the files afresh, into a `view`.

mod actions;
mod completion;
mod declarations;
mod diagnostics;
mod grammar;
mod hover;
mod markdown;
mod navigation;
mod offers;
mod outline;
mod position;
mod rename;
mod server;
mod templates;
mod tokens;
mod trail;
mod view;
mod worker;
mod workspace;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use tower_lsp_server::{LspService, Server};

/// Serves one editor on standard input and output. False if a session ended without `shutdown`.
pub async fn serve() -> io::Result<bool> {
    let (jobs, queue) = mpsc::channel();
    let in_session = Arc::new(AtomicBool::new(false));
    let (service, socket) =
        LspService::new(|client| server::Backend::new(client, jobs, in_session.clone()));
    worker::spawn(queue, service.inner().client.clone())?;
    Server::new(tokio::io::stdin(), tokio::io::stdout(), socket).serve(service).await;
    Ok(!in_session.load(Ordering::Relaxed))
}
