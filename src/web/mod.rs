//! The HTTP interface to runs, and its client.
//!
//! The server has its own thread and reads a run from its folder, so neither can slow the other.
//! Only what changes a run goes to the run's thread, as a [`Command`].

mod api;
mod client;
mod command;
pub mod control;
mod events;
mod files;
mod guard;
mod page;
mod refusal;
mod site;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;

pub use client::Client;
pub use command::{Action, Answer, Command, Responder};
use guard::Guard;
pub use refusal::Refusal;
pub use site::{Live, MaskOf, Runs, ServedRun, Site};

use crate::host::hex;
use crate::threads::STACK_BYTES;

/// A token that the server accepts beside its own, and that is never shown or stored.
pub const TOKEN_VARIABLE: &str = "CONDUCTOR_GATE_TOKEN";

/// How long the responses in progress get when the server stops.
const CLOSING_TIME: Duration = Duration::from_secs(1);

/// A port on the loopback interface that is not served yet.
pub struct Listener {
    socket: TcpListener,
    port: u16,
    token: String,
    given_token: Option<String>,
}

/// Dropping it stops the server.
pub struct Server {
    site: Arc<Site>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    /// Port 0 picks a free one.
    pub fn bind(port: u16, given_token: Option<String>) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nonblocking(true)?;
        let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new())
            .map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let (port, token) = (socket.local_addr()?.port(), hex(&random.expose()));
        Ok(Self { socket, port, token, given_token })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// The address to print. Whoever gives their own token wants none in the output.
    pub fn url(&self) -> String {
        url(self.port, self.given_token.is_none().then_some(&self.token))
    }

    /// `extra` holds the routes that only one command has.
    pub fn serve(self, runs: Runs, mask_of: MaskOf, extra: Router) -> io::Result<Server> {
        let site = Arc::new(Site::new(runs, mask_of));
        let guard = Arc::new(Guard::new([self.token].into_iter().chain(self.given_token)));
        let router = (api::routes().merge(page::routes()).with_state(site.clone()).merge(extra))
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(async || {
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
            })
            .layer(axum::middleware::from_fn_with_state(guard, guard::check));

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = {
            let _entered = runtime.enter();
            tokio::net::TcpListener::from_std(self.socket)?
        };
        let closing = site.closing.clone();
        let serve = async move {
            let serving = axum::serve(socket, router)
                .with_graceful_shutdown(closing.clone().cancelled_owned());
            let overdue = async {
                closing.cancelled().await;
                tokio::time::sleep(CLOSING_TIME).await;
            };
            tokio::select! {
                _ = serving.into_future() => {}
                () = overdue => {}
            }
        };
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            runtime.block_on(serve);
            runtime.shutdown_background();
        })?;
        Ok(Server { site, thread: Some(thread) })
    }
}

impl Server {
    /// Whether a page is open, or was a moment ago.
    pub fn is_in_use(&self) -> bool {
        self.site.is_in_use()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.site.closing.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The address of a server's page.
pub fn url(port: u16, token: Option<&str>) -> String {
    let query = token.map(|token| format!("?token={token}"));
    format!("http://127.0.0.1:{port}/{}", query.unwrap_or_default())
}

pub fn given_token() -> Option<String> {
    std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty())
}
