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
    /// Exit when the process with this id has ended
    #[arg(long = "clientProcessId", value_name = "ID")]
    client_process_id: Option<u32>,
}

pub fn run(args: &Args) -> Outcome {
    block_on(async {
        match crate::lsp::serve(args.client_process_id).await {
            Ok(true) => Ok(ExitCode::SUCCESS),
            Ok(false) => Err(Stop::Failed("the editor left without a `shutdown` request".into())),
            Err(error) => Err(Stop::Failed(format!("cannot start: {error}"))),
        }
    })
}
