//! The three transports. Each passes what it reads through the [`Inbox`].

mod endpoint;
mod events;
pub mod http;
mod inbox;
pub mod sse;
pub mod stdio;

pub use endpoint::{Endpoint, is_event_stream, read_body};
pub use inbox::Inbox;
