//! What the client needs from whoever runs it.

use futures::future::LocalBoxFuture;

use crate::prompt::{Menu, Picked};

/// The person behind a run or a command. Text is one message, without a line feed at its end.
pub trait User {
    /// Progress, which `--silent` hides.
    fn tell(&self, text: &str);

    /// Shown even under `--silent`.
    fn warn(&self, text: &str);

    /// Asks on behalf of `server`, as a gate does. `None` means that nobody can answer.
    fn ask<'a>(&'a self, server: &'a str, menu: &'a Menu) -> LocalBoxFuture<'a, Option<Picked>>;

    /// From now on `value` must be written nowhere; `shown` takes its place.
    fn secret(&self, value: &str, shown: &str);
}
