//! `conductor guide`

use std::process::ExitCode;

use super::target::{self, Target};
use super::{Outcome, Stop, block_on, render};
use crate::host::record::Record;
use crate::web::{Action, control};

/// Add text to every later prompt of a run that has a page or is on Temporal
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
    target.server.sync(target.run_id.as_deref())?;
    let by_record = async |record: Record| match record.temporal {
        Some(_) => control::act(&record.folder(), Action::Guide(text.clone())).await,
        None => control::client(&record, target.token().as_deref())?.guide(text).await,
    };
    block_on(async {
        Ok(match (&target.run_id, target.port) {
            (_, Some(port)) => target.client_on(port)?.guide(text).await,
            (Some(id), _) => by_record(target::by_id(id)?.1).await,
            (None, None) => by_record(only_served_run()?).await,
        }?)
    })?;
    render::eprint("Guidance sent\n");
    Ok(ExitCode::SUCCESS)
}

fn only_served_run() -> Outcome<Record> {
    let mut served = target::records();
    served.retain(|record| record.is_live() && record.is_reachable() && !record.is_adopted());
    if served.len() > 1 {
        return Err(target::ambiguous(&served));
    }
    served.pop().ok_or(Stop::Failed("no run is going with `--web` or `--web-bg`".into()))
}
