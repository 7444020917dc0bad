//! `conductor guide`

use std::process::ExitCode;

use super::target::{self, Target};
use super::{Outcome, Stop, block_on, render};
use crate::host::record::Record;
use crate::web::control;

/// Add text to every later prompt of a run that has a page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor guide --text 'Leave the public API as it is'
  conductor guide --run-id 3f9c2a71 --text 'Keep it short'")]
pub struct Args {
    /// The guidance
    #[arg(short, long, allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    target: Target,
}

pub fn run(Args { text, target }: &Args) -> Outcome {
    let client = match (&target.run_id, target.port) {
        (_, Some(port)) => target.client_on(port)?,
        (Some(id), _) => control::client(&target::by_id(id)?.1, target.token().as_deref())?,
        (None, None) => control::client(&only_served_run()?, target.token().as_deref())?,
    };
    block_on(async { Ok(client.guide(text).await?) })?;
    render::eprint("Guidance sent\n");
    Ok(ExitCode::SUCCESS)
}

fn only_served_run() -> Outcome<Record> {
    let mut served = target::records();
    served.retain(|record| record.is_live() && record.port.is_some());
    if served.len() > 1 {
        return Err(target::ambiguous(&served));
    }
    served.pop().ok_or(Stop::Failed("no run is going with `--web` or `--web-bg`".into()))
}
