//! Takes the place of `control` in a build without the feature.

use super::Server;
use crate::host::record::Record;
use crate::web::{Action, Refusal};

pub const ABSENT: &str = "this build of conductor cannot use Temporal; \
    in its source folder, run `cargo install --locked --path . --features temporal`";

pub async fn adopt(_: &Server, _: Option<&str>) -> Result<Vec<String>, String> {
    Err(ABSENT.into())
}

pub async fn refresh(_: &[Record]) -> Vec<String> {
    vec![ABSENT.into()]
}

pub async fn act(_: &Record, _: Action) -> Result<(), Refusal> {
    Err(Refusal::conflict(ABSENT))
}

pub async fn stop(_: &Record, _force: bool) -> Result<bool, String> {
    Err(ABSENT.into())
}
