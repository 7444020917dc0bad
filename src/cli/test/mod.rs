//! `conductor test`

mod from_run;
mod junit;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use clap::builder::styling::AnsiColor;

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::render::{self, Paint};
use super::{Outcome, Stop, Verbosity, block_on, check, run};
use crate::diagnostic::wording::count;
use crate::diagnostic::{Diagnostic, rules};
use crate::host::Local;
use crate::ir::Program;
use crate::lower::Purpose;
use crate::plan::Plan;
use crate::run::Options;
use crate::template::Variables;
use crate::testing::{Case, Coverage, Findings, SUFFIXES, Suite};
use junit::{CaseResult, Problem};

/// Try workflows on scripted results, without spending a token
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor test
  conductor test review.test.yaml --case 'weak draft'
  conductor test workflows/ --strict --junit results.xml
  conductor test --from-run 3f9a1c07 --case 'an empty diff'

Exits with 0 if every case passes, and with 1 if not.")]
pub struct Args {
    /// Test files, workflows with a NAME.test.yaml beside them, or folders to search [default: .]
    paths: Vec<PathBuf>,
    /// Run only the cases whose names hold this text; with --from-run, the name of the new case
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// Fail if some route is taken by no case
    #[arg(long, conflicts_with = "case")]
    strict: bool,
    /// Add a case that replays this stored run to its workflow's test file, and run it
    #[arg(long, value_name = "RUN", conflicts_with = "strict")]
    from_run: Option<String>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    flags: OfflineFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let mut session = Session {
        args,
        terse: verbosity.quiet || verbosity.silent,
        paint: Paint::for_stream(&io::stdout()),
        disk: Disk::default(),
        coverage: Coverage::default(),
        shown: HashSet::new(),
        tally: Tally::default(),
        results: Vec::new(),
    };
    block_on(async {
        let signal = run::signal::listen();
        let work = async {
            if let Some(run) = &args.from_run {
                let (file, name) = session.add_case(run, verbosity).await?;
                session.file(&file, |title| title == name).await?;
            } else {
                let wanted = args.case.as_deref().unwrap_or_default();
                for file in test_files(&args.paths)? {
                    session.file(&file, |title| title.contains(wanted)).await?;
                }
            }
            let code = session.summarize()?;
            session.write_junit().map(|()| code)
        };
        // Dropping the work ends any real script.
        tokio::select! {
            biased;
            code = signal => Ok(ExitCode::from(code)),
            outcome = work => outcome,
        }
    })
}

fn is_test_file(path: &Path) -> bool {
    SUFFIXES.iter().any(|end| path.to_string_lossy().ends_with(end))
}

fn test_files(paths: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    let (here, mut found) = ([PathBuf::from(".")], Vec::new());
    for path in if paths.is_empty() { &here } else { paths } {
        let path = &super::remote::cached(path)?.0;
        let before = found.len();
        let problem = if path.is_dir() {
            found.extend(check::files_under(path).filter(|file| is_test_file(file)));
            "holds no `NAME.test.yaml`"
        } else if is_test_file(path) || !path.exists() {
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
    results: Vec<CaseResult>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    unread_files: usize,
}

impl Session<'_> {
    async fn file(&mut self, path: &Path, is_wanted: impl Fn(&str) -> bool) -> Outcome<()> {
        let shown = disk::shown(path);
        let suite = match Suite::read(path, &self.disk) {
            Ok(suite) => suite,
            Err(findings) => {
                self.tally.unread_files += 1;
                self.note(&shown, "the file can be read", Duration::ZERO, &findings);
                return self.fail(&shown, &findings);
            }
        };
        for case in suite.cases().filter(|case| is_wanted(case.title())) {
            let (title, start) = (format!("{shown}: {}", case.title()), Instant::now());
            let findings = self.case(&suite, case).await;
            self.note(&shown, case.title(), start.elapsed(), &findings);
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
        let (plan, variables) = match self.plan(&suite.workflow, suite.variables(case)) {
            Ok(planned) => planned,
            Err(errors) => return errors,
        };
        let options = Options {
            run_id: "test".into(),
            folder: disk::real_path(&suite.workflow)
                .parent()
                .map(Path::to_owned)
                .unwrap_or_default(),
            directory: disk::real_path(Path::new(".")),
            variables,
            ..Options::default()
        };
        suite.run(case, &plan, options, make_local, &mut self.coverage).await
    }

    /// With the variables of `-D` and of the test together.
    fn plan(&self, workflow: &Path, variables: Variables) -> Result<(Plan, Variables), Findings> {
        let mut settings = self.args.flags.settings(Purpose::Run);
        settings.lower.defines.extend(variables);
        let mut analysis = load::analyze(workflow, &self.disk, &settings);
        analysis.diagnostics.retain(Diagnostic::is_error);
        let errors = Findings {
            diagnostics: analysis.diagnostics.clone(),
            sources: analysis.sources.clone(),
            was_run: false,
        };
        Ok((analysis.into_plan().ok_or(errors)?, settings.lower.defines))
    }

    fn note(&mut self, suite: &str, name: &str, time: Duration, findings: &Findings) {
        let problem = findings.diagnostics.first().map(|first| Problem {
            is_error: !findings.was_run,
            rule: first.rule.name,
            message: first.message.clone(),
            details: render::full(&findings.diagnostics, &findings.sources, Paint::NONE),
        });
        self.results.push(CaseResult { suite: suite.into(), name: name.into(), time, problem });
    }

    fn write_junit(&mut self) -> Outcome<()> {
        let Some(path) = &self.args.junit else { return Ok(()) };
        if self.args.strict {
            let untaken = self.untaken_routes();
            let problem = (!untaken.is_empty()).then(|| Problem {
                is_error: false,
                rule: rules::TEST_FAILED.name,
                message: format!("no case took {}", count(untaken.len(), "route")),
                details: untaken.join("\n"),
            });
            let (suite, name) = ("routes".into(), "every route is taken".into());
            self.results.push(CaseResult { suite, name, time: Duration::ZERO, problem });
        }
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder.and_then(|()| disk::replace(path, junit::write(&self.results).as_bytes())).map_err(
            |error| {
                Stop::Failed(format!("cannot write `{}`: {}", path.display(), disk::reason(&error)))
            },
        )
    }

    fn untaken_routes(&self) -> Vec<String> {
        let routes = self.coverage.untaken().into_iter();
        routes
            .map(|it| format!("{}:{}: {}", disk::shown(&it.file), it.line, it.description))
            .collect()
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
        let (untaken, total) = (self.untaken_routes(), self.coverage.total());
        if self.args.case.is_none() && self.args.from_run.is_none() && total > 0 {
            summary += &format!("; {} of {} taken", total - untaken.len(), count(total, "route"));
            if !untaken.is_empty() {
                render::print("\nRoutes that no case took:\n")?;
            }
            for route in &untaken {
                render::print(&format!("  {}\n", render::one_line(route)))?;
            }
        }
        render::print(&format!("\n{}\n", self.paint.bold(&summary)))?;
        let is_good = failed + unread_files == 0 && (untaken.is_empty() || !self.args.strict);
        Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
