//! Takes the place of `hosted` in a build without the `temporal` feature.

use super::Flags;
use super::serving::Serving;
use super::session::Session;
use crate::cli::{Outcome, Stop, Verbosity};
use crate::host::record::Record;
use crate::run::State;
use crate::temporal::Server;
use crate::temporal::control::ABSENT;

pub fn run(session: &Session, _: &Server, _: &State) -> Outcome {
    let _ = std::fs::remove_dir_all(&session.folder.path);
    Err(Stop::Failed(ABSENT.into()))
}

pub fn resume(_: &Record, _: Flags, _: Verbosity, _: &Serving) -> Outcome {
    Err(Stop::Failed(ABSENT.into()))
}
