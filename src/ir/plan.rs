use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Program;
use crate::source::Sources;

/// A checked program: all that the interpreter takes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The version of this format.
    pub plan_version: u32,
    pub program: Program,
    /// The rules that were overridden when it was checked.
    pub allowed: BTreeSet<String>,
    /// The text that diagnostics quote.
    pub sources: Sources,
}

impl Plan {
    pub const VERSION: u32 = 1;
}
