//! `conductor schema`

use std::process::ExitCode;

use schemars::schema_for;
use serde_json::Value;

use super::{Outcome, render};
use crate::analysis::Config;
use crate::ir::Lock;
use crate::plan::Plan;
use crate::{syntax, testing};

/// Print the JSON Schema of a kind of file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor schema > workflow.schema.json
  conductor schema plan")]
pub struct Args {
    #[arg(value_enum, default_value_t)]
    kind: Kind,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Kind {
    /// A workflow
    #[default]
    Workflow,
    /// What `conductor compile` writes
    Plan,
    /// What `conductor mcp lock` writes
    Lock,
    /// conductor.toml
    Config,
    /// What --environment names
    Environment,
    /// What `conductor check --update-baseline` writes
    Baseline,
    /// What `conductor test` reads
    Test,
    /// One line of the event log
    Events,
}

pub fn run(args: &Args) -> Outcome {
    render::print_json(&args.kind.schema())?;
    Ok(ExitCode::SUCCESS)
}

impl Kind {
    fn schema(self) -> Value {
        match self {
            Self::Workflow => syntax::schema(),
            Self::Plan => Plan::schema(),
            Self::Lock => schema_for!(Lock).to_value(),
            Self::Config => schema_for!(Config).to_value(),
            Self::Environment => syntax::environment_schema(),
            Self::Baseline => super::check::baseline_schema(),
            Self::Test => testing::schema(),
            Self::Events => crate::event::schema(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn the_published_schemas_are_current() {
        for kind in Kind::value_variants() {
            let path =
                format!("schema/{}.schema.json", kind.to_possible_value().unwrap().get_name());
            crate::generated::assert_current(&path, &render::json(&kind.schema()));
        }
    }
}
