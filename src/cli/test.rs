//! `conductor test`

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use clap::builder::styling::AnsiColor;

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::render::{self, Paint};
use super::{Outcome, Stop, Verbosity, block_on, check, run};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::wording::count;
use crate::host::Local;
use crate::ir::Program;
use crate::lower::Purpose;
use crate::run::Options;
use crate::testing::{Case, Coverage, Findings, SUFFIXES, Suite};

/// Try workflows on scripted results, without spending a token
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor test
  conductor test review.test.yaml --case 'weak draft'
  conductor test workflows/ --strict

Exits with 0 if every case passes, and with 1 if not.")]
pub struct Args {
    /// Test files, workflows with a NAME.test.yaml beside them, or folders to search
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose names hold this text
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// Fail if some route is taken by no case
    #[arg(long, conflicts_with = "case")]
    strict: bool,
    #[command(flatten)]
    flags: OfflineFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let files = test_files(&args.paths)?;
    let mut session = Session {
        args,
        terse: verbosity.quiet || verbosity.silent,
        paint: Paint::for_stream(&io::stdout()),
        disk: Disk::default(),
        coverage: Coverage::default(),
        shown: HashSet::new(),
        tally: Tally::default(),
    };
    block_on(async {
        let signal = run::signal::listen();
        let work = async {
            for file in &files {
                session.file(file).await?;
            }
            session.summarize()
        };
        // Dropping the work ends any real script.
        tokio::select! {
            biased;
            code = signal => Ok(ExitCode::from(code)),
            outcome = work => outcome,
        }
    })
}

fn test_files(paths: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    let is_test = |path: &Path| SUFFIXES.iter().any(|end| path.to_string_lossy().ends_with(end));
    let mut found = Vec::new();
    for path in paths {
        let path = &super::remote::cached(path)?.0;
        let before = found.len();
        let problem = if path.is_dir() {
            found.extend(check::files_under(path).filter(|file| is_test(file)));
            "holds no `NAME.test.yaml`"
        } else if is_test(path) || !path.exists() {
            found.push(path.clone());
            continue;
        } else {
            let beside = SUFFIXES.map(|end| path.with_extension(&end[1..]));
            found.extend(beside.into_iter().filter(|test| test.exists()));
            "has no `NAME.test.yaml` beside it"
        };
        if found.len() == before {
            let (path, advice) = (path.display(), "`conductor init` writes an example");
            return Err(Stop::Failed(format!("`{path}` {problem}; {advice}")));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(disk::real_path(path)));
    Ok(found)
}

/// The local engine, whose keys and other variables lie in the environment.
fn make_local<'p>(program: &'p Program, options: &mut Options) -> Local<'p> {
    options.variables = load::environment().into_iter().chain(options.variables.drain()).collect();
    let user = Rc::new(super::mcp::Terminal::default());
    let spill = crate::mcp::SpillPlace::new("test-".into());
    Local::new(program, options, Box::new(Disk::default()), user, spill)
}

struct Session<'a> {
    args: &'a Args,
    /// Whether to leave out what went well.
    terse: bool,
    paint: Paint,
    disk: Disk,
    coverage: Coverage,
    /// A fault in what several cases share is shown once.
    shown: HashSet<String>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    unread_files: usize,
}

impl Session<'_> {
    async fn file(&mut self, path: &Path) -> Outcome<()> {
        let shown = disk::shown(path);
        let suite = match Suite::read(path, &self.disk) {
            Ok(suite) => suite,
            Err(findings) => {
                self.tally.unread_files += 1;
                return self.fail(&shown, &findings);
            }
        };
        let wanted = self.args.case.as_deref().unwrap_or_default();
        for case in suite.cases().filter(|case| case.title().contains(wanted)) {
            let (title, findings) =
                (format!("{shown}: {}", case.title()), self.case(&suite, case).await);
            if findings.diagnostics.is_empty() {
                self.tally.passed += 1;
                if !self.terse {
                    self.line(AnsiColor::Green, "pass", &title)?;
                }
            } else {
                self.tally.failed += 1;
                self.fail(&title, &findings)?;
            }
        }
        Ok(())
    }

    /// Each case has its own plan, since its variables may shape the workflow.
    async fn case(&mut self, suite: &Suite, case: &Case) -> Findings {
        let mut settings = self.args.flags.settings(Purpose::Run);
        settings.lower.defines.extend(suite.variables(case));
        let mut analysis = load::analyze(&suite.workflow, &self.disk, &settings);
        analysis.diagnostics.retain(Diagnostic::is_error);
        let errors = Findings {
            diagnostics: analysis.diagnostics.clone(),
            sources: analysis.sources.clone(),
        };
        let Some(plan) = analysis.into_plan() else { return errors };
        let options = Options {
            run_id: "test".into(),
            folder: disk::real_path(&suite.workflow)
                .parent()
                .map(Path::to_owned)
                .unwrap_or_default(),
            directory: disk::real_path(Path::new(".")),
            variables: settings.lower.defines,
            ..Options::default()
        };
        suite.run(case, &plan, options, make_local, &mut self.coverage).await
    }

    fn fail(&mut self, title: &str, findings: &Findings) -> Outcome<()> {
        self.line(AnsiColor::Red, "FAIL", title)?;
        let text = render::full(&findings.diagnostics, &findings.sources, self.paint);
        match self.shown.insert(text.clone()) {
            true => render::print(&format!("\n{text}")),
            false => render::print("      for the same reason as above\n"),
        }
    }

    fn line(&self, colour: AnsiColor, word: &str, title: &str) -> Outcome<()> {
        render::print(&format!(
            "{}  {}\n",
            self.paint.colour(colour, word),
            render::one_line(title)
        ))
    }

    fn summarize(&self) -> Outcome {
        let Tally { passed, failed, unread_files } = self.tally;
        if let (Some(wanted), 0) = (&self.args.case, passed + failed + unread_files) {
            return Err(Stop::Failed(format!("no case has `{wanted}` in its name")));
        }
        let mut summary = format!("{} passed, {failed} failed", count(passed, "case"));
        if unread_files > 0 {
            summary += &format!(", {} could not be read", count(unread_files, "file"));
        }
        let (untaken, total) = (self.coverage.untaken(), self.coverage.total());
        if self.args.case.is_none() && total > 0 {
            summary += &format!("; {} of {} taken", total - untaken.len(), count(total, "route"));
            if !untaken.is_empty() {
                render::print("\nRoutes that no case took:\n")?;
            }
            for route in &untaken {
                let line =
                    format!("{}:{}: {}", disk::shown(&route.file), route.line, route.description);
                render::print(&format!("  {}\n", render::one_line(&line)))?;
            }
        }
        render::print(&format!("\n{}\n", self.paint.bold(&summary)))?;
        let is_good = failed + unread_files == 0 && (untaken.is_empty() || !self.args.strict);
        Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
