//! `conductor resume`

use std::path::{Path, PathBuf};

use super::session::{Earlier, Session};
use super::{Flags, current_directory};
use crate::cli::{Outcome, Stop, Verbosity, checkpoint, disk, load, render};
use crate::diagnostic::rules;
use crate::run::checkpoint::{self as store, Checkpoint, Saved};

/// Go on with a run that failed or was stopped, without repeating finished work
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor resume workflow.yaml")]
pub struct Args {
    /// The workflow or plan whose newest checkpoint to resume
    #[arg(required_unless_present = "from")]
    workflow: Option<PathBuf>,
    /// Resume this checkpoint instead
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Args { workflow, from, mut flags }: Args, verbosity: Verbosity) -> Outcome {
    flags.refuse_web()?;
    let candidates = match (from, &workflow) {
        (Some(path), _) => vec![path],
        (None, workflow) => {
            store::list(&checkpoint::folder(), workflow.as_deref().map(disk::real_path).as_deref())
        }
    };
    let Some((path, older)) = candidates.split_first() else {
        let file = workflow.unwrap_or_default();
        return Err(Stop::Failed(format!(
            "there is no checkpoint of `{}`; a run that ends leaves none, and `conductor checkpoint list` shows all",
            file.display()
        )));
    };
    let Saved { checkpoint, claim } =
        Saved::read(path).map_err(|problem| unusable(path, &problem, older))?;
    let Checkpoint { origin, state, created_at, .. } = checkpoint;
    let origin = origin.into_owned();
    let claim = claim.ok_or_else(|| {
        Stop::Failed(format!("the run {} is still going, so it cannot be resumed", origin.run_id))
    })?;

    flags.check.provider = flags.check.provider.or(origin.provider);
    flags.check.allow.extend(origin.allow.iter().filter_map(|name| rules::named(name)));
    flags.check.allow.sort_by_key(|rule| rule.name);
    flags.check.allow.dedup();
    let workflow = workflow.unwrap_or_else(|| disk::shown(&origin.workflow_path).into());
    let loaded = load::load(&workflow, &flags.check)?;
    if store::hash(&loaded.plan.sources) != origin.workflow_hash {
        render::warning(
            "the workflow has changed since the checkpoint; finished steps keep their results",
        );
    }
    if current_directory()? != origin.directory {
        render::warning(&format!(
            "the run began in `{}`, but its steps now start here",
            origin.directory.display()
        ));
    }
    let position = state.position().unwrap_or("the start");
    verbosity.say(&format!("Resuming run {} at {position}, as of {created_at}", origin.run_id));
    Session { workflow, loaded, flags, verbosity }.run(state, Some(Earlier { origin, claim }))
}

/// An older checkpoint would repeat work, so that is the user's choice.
fn unusable(path: &Path, problem: &str, older: &[PathBuf]) -> Stop {
    let fallback = older.iter().find(|path| Saved::read(path).is_ok()).map(|path| {
        format!(
            "\nAn earlier one is intact, though it repeats later work: conductor resume --from {}",
            checkpoint::quoted(path)
        )
    });
    Stop::Failed(format!(
        "the checkpoint `{}` {problem}{}",
        path.display(),
        fallback.unwrap_or_default()
    ))
}
