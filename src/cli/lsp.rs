//! `conductor lsp`

use std::process::ExitCode;

use super::{Outcome, Stop, block_on};

/// Start the language server, for an editor
#[derive(clap::Args)]
#[command(after_help = "\
It speaks the Language Server Protocol on standard input and output.

Example, as an editor's command:
  conductor lsp")]
pub struct Args {
    /// Has no effect; some editors always pass it
    #[arg(long)]
    stdio: bool,
}

pub fn run() -> Outcome {
    block_on(async {
        match crate::lsp::serve().await {
            Ok(true) => Ok(ExitCode::SUCCESS),
            Ok(false) => Err(Stop::Failed("the editor left without a `shutdown` request".into())),
            Err(error) => Err(Stop::Failed(format!("cannot start: {error}"))),
        }
    })
}
