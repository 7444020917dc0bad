//! `conductor check`

mod baseline;
mod find;
mod fix;
mod format;
mod report;
mod sarif;
mod selection;
mod statistics;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::disk::{self, Disk};
use super::load::OfflineFlags;
use super::render::{self, Blocking, Paint};
use super::{Outcome, Stop, Verbosity};
use crate::analysis::Settings;
use crate::diagnostic::Level;
use crate::diagnostic::wording::count;
use crate::limits;
use crate::lower::Purpose;
use crate::source::decode;
pub use baseline::schema as baseline_schema;
pub use find::{files_under, has_workflow_name, is_meant_as_workflow, workflows_in};
pub use fix::{line_end, save};
use format::Format;
pub use report::{Part, Report};
use selection::Selection;

/// Find the mistakes in workflows, without running anything
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor check workflow.yaml
  conductor check . --strict --format github
  conductor check workflow.yaml --provider claude
  conductor check workflows/ --fix
  conductor check --statistics
  conductor check --select maybe-not-run --diff --unsafe
  conductor check --update-baseline

Exits with 0 if there are no errors, with 1 if there are, and with 2 on a usage error.")]
#[command(group = clap::ArgGroup::new("fixing").args(["fix", "diff"]).multiple(true))]
pub struct Args {
    /// Workflows, plans, folders to search, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Count the findings of each rule, in place of showing them
    #[arg(long, conflicts_with = "diff")]
    statistics: bool,
    #[command(flatten)]
    selection: Selection,
    /// Apply the fixes that are certain
    #[arg(long)]
    fix: bool,
    /// Show what --fix would change, and change nothing
    #[arg(long, conflicts_with = "format")]
    diff: bool,
    /// With --fix or --diff, also the likely fixes, which can change what a run does
    #[arg(long = "unsafe", requires = "fixing")]
    likely_fixes: bool,
    #[command(flatten)]
    baseline: baseline::Flags,
    /// The name of the workflow on standard input, which places the files that it uses
    #[arg(long, value_name = "PATH")]
    stdin_filename: Option<PathBuf>,
    #[command(flatten)]
    flags: OfflineFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    if args.statistics && matches!(args.format, Format::Github | Format::Sarif) {
        return Err(Stop::Usage("`--statistics` prints text, or JSON with `--format json`".into()));
    }
    let mut disk = Disk::default();
    let piped = args.read_stdin(&mut disk)?;
    let targets = args.targets(piped, &disk)?;
    let baseline = args.baseline.open(&args.paths, piped, &disk)?;
    let enabled = args.selection.rules.clone();
    let settings = Settings { enabled, ..args.flags.settings(Purpose::Check) };
    let narrow = |mut report: Report| -> Outcome<Report> {
        if let Some(baseline) = baseline {
            baseline.apply(&mut report, &targets, &settings, &args.selection, verbosity)?;
        }
        report.retain(|part, found| args.selection.shows(part, found));
        Ok(report)
    };

    let mut parts = Part::of_each(&targets, &disk, &settings);
    let scope = fix::Scope {
        targets: &targets,
        settings: &settings,
        selection: &args.selection,
        likely_fixes: args.likely_fixes,
    };
    if args.diff {
        let failed = args.fails(&narrow(Report::merge(parts.clone()))?);
        let changes = fix::repair(&mut parts, &mut disk, scope);
        render::print(&changes.diff())?;
        verbosity.say(&format!("{} would be fixed", count(changes.findings, "finding")));
        return Ok(ExitCode::from(u8::from(failed || changes.findings > 0)));
    }
    if args.fix {
        let changes = fix::repair(&mut parts, &mut disk, scope);
        changes.write(piped.map(disk::real_path).as_deref())?;
        verbosity.say(&format!("fixed {}", count(changes.findings, "finding")));
    }
    let report = narrow(Report::merge(parts))?;
    match piped.filter(|_| args.fix) {
        // As a filter, standard output is for the workflow.
        Some(name) => {
            render::print(&disk.overlay[&disk::real_path(name)])?;
            render::eprint(&args.write(&report, Paint::for_stream(&io::stderr())));
        }
        None => render::print(&args.write(&report, Paint::for_stream(&io::stdout())))?,
    }
    if args.format.has_summary() {
        verbosity.say(&report.summary(args.fix, args.likely_fixes));
    }
    Ok(ExitCode::from(u8::from(args.fails(&report))))
}

impl Args {
    fn write(&self, report: &Report, paint: Paint) -> String {
        match (self.statistics, self.format) {
            (false, format) => format.write(report, paint),
            (true, Format::Json) => statistics::json(report),
            (true, _) => statistics::table(report, paint),
        }
    }

    fn fails(&self, report: &Report) -> bool {
        report.count(Level::Error) > 0 || (self.strict && report.count(Level::Warning) > 0)
    }

    /// Lays standard input over the disk if it is asked for, and gives its name.
    fn read_stdin(&self, disk: &mut Disk) -> Outcome<Option<&Path>> {
        let dash = self.paths.iter().any(|path| path == Path::new("-"));
        let name = match &self.stdin_filename {
            Some(name) if dash || self.paths.is_empty() => name,
            Some(_) => {
                return Err(Stop::Usage("`--stdin-filename` needs `-` among the paths".into()));
            }
            None if dash => Path::new("<stdin>"),
            None => return Ok(None),
        };
        let text = disk::read_stream(Blocking(io::stdin().lock()), limits::FILE_BYTES)
            .and_then(|bytes| decode(&bytes))
            .map_err(|error| Stop::Failed(format!("cannot read standard input: {error}")))?;
        disk.overlay.insert(disk::real_path(name), text);
        Ok(Some(name))
    }

    fn targets(&self, piped: Option<&Path>, disk: &Disk) -> Outcome<Vec<PathBuf>> {
        let named = self.paths.iter().map(PathBuf::as_path).filter(|path| *path != Path::new("-"));
        let named: Vec<&Path> = piped.into_iter().chain(named).collect();
        if !named.is_empty() {
            return find::workflows(&named, disk);
        }
        match find::workflows(&[Path::new(".")], disk)? {
            none if none.is_empty() => {
                Err(Stop::Usage("name a workflow, or a folder that holds some".into()))
            }
            found => Ok(found),
        }
    }
}
