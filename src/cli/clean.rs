//! `conductor clean`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use super::{Outcome, Stop, Verbosity, disk, render};
use crate::diagnostic::wording::count;
use crate::host::checkpoint;
use crate::host::record::Record;
use crate::host::run_folder::RunFolder;
use crate::private;

/// Remove the logs and checkpoints of old runs. A run that is still going is never touched
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor clean
  conductor clean --older-than 12h --dry-run
  conductor clean 3f9c2a71")]
pub struct Args {
    /// Remove these runs, whatever their age
    runs: Vec<String>,
    /// Remove the runs that have written nothing for this long, such as 7d or 12h
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = age, conflicts_with = "runs")]
    older_than: Duration,
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let mut stored = files_by_run();
    if let Some(unknown) = args.runs.iter().find(|id| !stored.contains_key(*id)) {
        return Err(Stop::Failed(format!("there is no run `{unknown}`")));
    }
    let is_old = |path: &PathBuf| {
        last_written(path)
            .is_some_and(|time| time.elapsed().is_ok_and(|age| age >= args.older_than))
    };
    stored.retain(|id, paths| {
        if args.runs.is_empty() { paths.iter().all(is_old) } else { args.runs.contains(id) }
    });
    let (mut removed, mut bytes, mut exit) = (0, 0, ExitCode::SUCCESS);
    for (id, paths) in &stored {
        let Some(folder) = RunFolder::of(id) else { continue };
        // The claim keeps a resume out while its files go.
        let claim = folder.path.is_dir().then(|| folder.claim()).transpose();
        if claim.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock) {
            if !args.runs.is_empty() {
                render::error(&format!("the run {id} is still going, so it stays"));
                exit = ExitCode::FAILURE;
            }
            continue;
        }
        let is_resumable = paths.iter().any(|path| checkpoint::time_and_run(path).is_some());
        let workflow =
            Record::read(&folder).map(|record| format!("  {}", record.workflow.display()));
        let line = format!(
            "{id}{}{}",
            workflow.unwrap_or_default(),
            if is_resumable { "  (not finished)" } else { "" }
        );
        let paths = [paths.clone(), folder.spill_place().files().collect()].concat();
        let size: u64 = paths.iter().map(|path| size(path)).sum();
        if let Some(error) =
            paths.iter().filter(|_| !args.dry_run).find_map(|path| remove(path).err())
        {
            render::error(&error);
            exit = ExitCode::FAILURE;
            continue;
        }
        render::print(&(render::one_line(&line) + "\n"))?;
        (removed, bytes) = (removed + 1, bytes + size);
    }
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    verbosity.say(&format!("{verb} {}, {}", count(removed, "run"), indicatif::HumanBytes(bytes)));
    Ok(exit)
}

/// Checkpoints come oldest first, so that an interrupted removal leaves the newest.
fn files_by_run() -> BTreeMap<String, Vec<PathBuf>> {
    let mut runs: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for path in checkpoint::list(None).into_iter().rev() {
        let Some((_, id)) = checkpoint::time_and_run(&path) else { continue };
        let journal = Some(checkpoint::journal_of(&path)).filter(|journal| journal.exists());
        runs.entry(id.to_owned()).or_default().extend([path.clone()].into_iter().chain(journal));
    }
    for entry in fs::read_dir(private::temporary()).into_iter().flatten().flatten() {
        if let Some(id) = entry.file_name().to_str().and_then(run_of_log) {
            runs.entry(id.to_owned()).or_default().push(entry.path());
        }
    }
    for folder in RunFolder::all().filter(|folder| folder.path.is_dir()) {
        runs.entry(folder.id).or_default().push(folder.path);
    }
    runs
}

/// The id in `conductor-NAME-YYYYMMDD-HHMMSS-RUNID.events.jsonl`, or in the name of a log beside it.
fn run_of_log(name: &str) -> Option<&str> {
    let endings = [".events.jsonl", ".bg.stdout.log", ".bg.stderr.log", ".log"];
    let stem =
        endings.iter().find_map(|ending| name.strip_prefix("conductor-")?.strip_suffix(ending))?;
    let shape = b"-00000000-000000-";
    let fits = |window: &[u8]| {
        window.iter().zip(shape).all(|(byte, wanted)| {
            if *wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted }
        })
    };
    Some(&stem[stem.as_bytes().windows(shape.len()).position(fits)? + shape.len()..])
}

fn files_in(path: &Path) -> impl Iterator<Item = fs::Metadata> {
    let walk = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    walk.filter_map(|entry| entry.metadata().ok()).filter(fs::Metadata::is_file)
}

fn last_written(path: &Path) -> Option<SystemTime> {
    files_in(path)
        .filter_map(|file| file.modified().ok())
        .max()
        .or_else(|| path.metadata().ok()?.modified().ok())
}

fn size(path: &Path) -> u64 {
    files_in(path).map(|file| file.len()).sum()
}

fn remove(path: &Path) -> Result<(), String> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.map_err(|error| format!("cannot remove `{}`: {}", path.display(), disk::reason(&error)))
}

fn age(text: &str) -> Result<Duration, String> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days)?.try_into());
    span.map_err(|_| "write it as in 7d, 12h or 30m".to_owned())
}
