//! `conductor fetch`

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::remote::Remote;
use super::{Outcome, Stop, Verbosity, render};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Lock, Pins};
use crate::lower::Purpose;
use crate::registry::{Fallback, cache};
use crate::source::Files;

/// Fetch the workflows and plugins that a workflow names, and pin their commits in NAME.lock.json
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor fetch workflow.yaml
  conductor fetch workflow.yaml --update")]
pub struct Args {
    /// A workflow, a plan, or NAME@REGISTRY#REF
    workflow: PathBuf,
    /// Move the pinned commits to where their tags and branches are now
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    flags: OfflineFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let mut settings = args.flags.settings(Purpose::Run);
    settings.lower.defines =
        load::environment().into_iter().chain(settings.lower.defines).collect();
    let mut remote = Remote::new(verbosity, Pins::new()).without_stale_commits();
    let file = remote.locate(&args.workflow)?;
    // The lock of a registry's workflow is the registry's to write.
    let is_own = file == args.workflow && cache::tree_of(&disk::real_path(&file)).is_none();
    let fallback = if args.update && is_own { Fallback::None } else { Fallback::Lock };
    let mut analysis = remote.analyze(&file, settings, fallback);

    let has_errors = analysis.has_errors();
    if analysis.program.is_some() {
        analysis.diagnostics.retain(hides_a_source);
    }
    let Some(program) = analysis.program.as_ref().filter(|_| !analysis.has_errors()) else {
        render::diagnostics(&analysis.diagnostics, &analysis.sources);
        return Err(Stop::Reported);
    };
    if analysis.from_plan {
        program.pins.values().try_for_each(|pin| remote.restore(pin)).map_err(Stop::Failed)?;
    }
    let width = render::column_width(program.pins.keys());
    let lines = program.pins.iter().map(|(key, pin)| format!("{key:width$}  {}\n", pin.commit));
    render::print(&render::printable(&String::from_iter(lines)))?;
    if program.pins.is_empty() {
        verbosity.say("the workflow names nothing in a git repository");
    }
    if is_own && !analysis.from_plan {
        // An error may hide a reference, whose pin must not be lost.
        write_pins(&Lock::path_for(&file), &program.pins, has_errors, verbosity)?;
    }
    if has_errors {
        render::warning("the workflow has errors; `conductor check` shows them");
    }
    Ok(ExitCode::SUCCESS)
}

fn hides_a_source(found: &Diagnostic) -> bool {
    let rules = [
        rules::FETCH_FAILED,
        rules::NOT_FETCHED,
        rules::INVALID_REFERENCE,
        rules::INVALID_YAML,
        rules::UNFIXED_VARIABLE,
    ];
    rules.contains(&found.rule)
}

/// Changes nothing else in the lock, not even its version.
fn write_pins(path: &Path, pins: &Pins, keep_others: bool, verbosity: Verbosity) -> Outcome<()> {
    let fail = |verb, reason| Stop::Failed(format!("cannot {verb} `{}`: {reason}", path.display()));
    let empty = json!({"version": Lock::VERSION, "servers": {}});
    let text = match Disk::default().read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => empty.to_string().into(),
        read => read.map_err(|error| fail("read", error.to_string()))?,
    };
    let old = Lock::from_json(&text).map_err(|reason| fail("read", reason))?.pins;
    let mut new = if keep_others { old.clone() } else { Pins::new() };
    new.extend(pins.clone());
    if new == old {
        if !new.is_empty() {
            verbosity.say(&format!("{} is up to date", path.display()));
        }
        return Ok(());
    }
    for (key, pin) in &new {
        if let Some(was) = old.get(key).filter(|was| was.commit != pin.commit) {
            verbosity.say(&format!(
                "{key} moved from {} to {}",
                was.commit.short(),
                pin.commit.short()
            ));
        }
    }
    let mut lock: serde_json::Map<String, Value> = serde_json::from_str(&text).unwrap_or_default();
    match new.is_empty() {
        true => lock.shift_remove("pins"),
        false => lock.insert("pins".into(), json!(new)),
    };
    let (lock, path_shown) = (Value::Object(lock), path.display());
    let (written, done) = match lock == empty {
        true => {
            (std::fs::remove_file(path), format!("removed {path_shown}, which held nothing else"))
        }
        false => {
            (disk::replace(path, render::json(&lock).as_bytes()), format!("wrote {path_shown}"))
        }
    };
    written.map_err(|error| fail("write", disk::reason(&error)))?;
    verbosity.say(&done);
    Ok(())
}
