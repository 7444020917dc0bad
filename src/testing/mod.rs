//! `conductor test`: runs a workflow on the real interpreter, with all that lies outside it scripted.

mod calls;
pub mod clock;
mod coverage;
mod expect;
mod format;
mod matching;
mod mock_host;
mod mocks;
mod record;
mod sample;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::data::Map;
use crate::diagnostic::{Diagnostic, rules};
use crate::host::Local;
use crate::ir::{Program, Workflow};
use crate::plan::Plan;
use crate::run::{self, Host, Options, Outcome, Run, State};
use crate::source::{FileId, Files, Sources, Span, normalize};
use crate::syntax::{self, Optional, Reader};
use crate::template::Variables;
use clock::VirtualClock;
pub use coverage::Coverage;
pub use format::Case;
use format::{TestFile, entries};
use mock_host::MockHost;
pub use record::Recording;

/// The ends of a test file's name.
pub const SUFFIXES: [&str; 2] = [".test.yaml", ".test.yml"];

pub fn schema() -> Value {
    syntax::schema_of::<TestFile>()
}

/// A test file that could be read.
pub struct Suite {
    pub workflow: PathBuf,
    file: TestFile,
    sources: Sources,
}

/// Diagnostics, and the files that they point into.
pub struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Sources,
    /// False if they kept a case from running.
    pub was_run: bool,
}

impl Suite {
    pub fn read(path: &Path, files: &dyn Files) -> Result<Self, Findings> {
        let no_variables = Variables::new();
        let mut reader = Reader::new(files, &no_variables);
        let file: Option<TestFile> = reader.open_root(path).and_then(|root| reader.read(root));
        let (mut diagnostics, sources) = (reader.diagnostics, reader.sources);
        diagnostics.extend(reader.unfixed.iter().map(|name| {
            invalid(name.span, format!("the variable `{}` cannot stand here", name.value))
        }));
        let Some(file) = file else {
            return Err(Findings { diagnostics, sources, was_run: false });
        };
        let written = file.workflow.clone().spanned();
        let workflow = match &written {
            Some(written) => normalize(&path.with_file_name(&written.value)),
            None => workflow_beside(path, files),
        };
        if files.canonical(&workflow).is_err() {
            let message = format!("there is no workflow `{}`", workflow.display());
            let found = invalid(written.map(|it| it.span).unwrap_or_default(), message);
            diagnostics.push(found.help("`workflow` names the file to test, relative to this one"));
        }
        if let (Some(cases), Some([])) = (file.cases.key(), file.cases.get().map(Vec::as_slice)) {
            diagnostics.push(invalid(cases, "there is no case to run"));
        }
        // Another version may have other keys, so nothing else is said about it.
        if let Some(version) = file.version.clone().spanned().filter(|it| **it != format::VERSION) {
            let message = format!("this conductor reads version {} of test files", format::VERSION);
            diagnostics = vec![invalid(version.span, message)];
        }
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Findings { diagnostics, sources, was_run: false });
        }
        Ok(Self { workflow, file, sources })
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.file.cases.get().into_iter().flatten().flat_map(|case| &case.value)
    }

    pub fn variables(&self, case: &Case) -> Variables {
        self.shared_variables().into_iter().chain(variables(&case.variables)).collect()
    }

    pub fn shared_variables(&self) -> Variables {
        variables(&self.file.variables).collect()
    }

    pub fn shared_inputs(&self) -> Vec<&str> {
        entries(self.file.inputs.get()).map(|(name, ..)| name).collect()
    }

    /// Runs a case, and says what is wrong with it. `make_local` is called only if some step is real.
    pub async fn run(
        &self,
        case: &Case,
        plan: &Plan,
        mut options: Options,
        make_local: for<'p> fn(&'p Program, &mut Options) -> Local<'p>,
        coverage: &mut Coverage,
    ) -> Findings {
        let mut report = CaseReport::new(self, plan);
        let inputs = report.inputs(&self.file, case);
        let mocks = mocks::resolve(&mut report, &self.file, case, &options.variables);
        let expected = expect::resolve(&mut report, case);
        if !report.found.diagnostics.is_empty() {
            return report.found;
        }
        report.found.was_run = true;
        let local = mocks.has_real_steps().then(|| make_local(&plan.program, &mut options));
        let clock = VirtualClock::default();
        let extra = case.extra_iterations.get().into_iter().flatten().filter_map(|it| it.value);
        let mock = MockHost::new(&plan.program, &mocks, &clock, local.as_ref(), extra.collect());
        let host = Host { effects: &mock, prompter: &mock, store: None, events: &mock };
        // One seed for all, so that a case that passes keeps passing.
        let run = Run::new(plan, &options, State::new(inputs, 0), host);
        let outcome = clock.drive(run.execute(std::future::pending())).await;
        if let Some(local) = &local {
            local.shutdown().await;
        }
        let trace = mock.trace();
        coverage.add(plan, &options, &trace);
        expected.compare(&mut report, &outcome, &trace);
        if report.found.diagnostics.is_empty() && matches!(outcome, Outcome::Completed(_)) {
            mocks.report_unused(&mut report);
        }
        report.found
    }
}

impl Case {
    pub fn title(&self) -> &str {
        self.name.get().map_or("", String::as_str)
    }

    /// The field of `expect.output` that is written at `span`.
    pub fn output_field_at(&self, span: Span) -> Option<&str> {
        let mut fields = entries(self.expect.get()?.output.get());
        fields.find(|(_, entry, _)| entry.whole == span).map(|(name, ..)| name)
    }

    fn span(&self) -> Span {
        self.name.0.as_ref().map(|name| name.span).unwrap_or_default()
    }
}

fn variables(given: &Optional<syntax::Map<String>>) -> impl Iterator<Item = (String, String)> {
    entries(given.get()).map(|(name, _, value)| (name.to_owned(), value.clone()))
}

fn workflow_beside(test: &Path, files: &dyn Files) -> PathBuf {
    let name = test.with_extension("");
    let [usual, others @ ..] = ["yaml", "yml", "json"].map(|end| name.with_extension(end));
    let exists = |path: &PathBuf| files.canonical(path).is_ok();
    if exists(&usual) { usual } else { others.into_iter().find(exists).unwrap_or(usual) }
}

/// Collects one case's findings, which point into both the test and the workflow.
struct CaseReport<'a> {
    plan: &'a Plan,
    found: Findings,
    /// The workflow's files follow the test's, from this number on.
    first_file: u32,
}

impl<'a> CaseReport<'a> {
    fn new(suite: &Suite, plan: &'a Plan) -> Self {
        let mut sources = suite.sources.clone();
        let first_file = sources.iter().count() as u32;
        for (_, file) in plan.sources.iter() {
            sources.add(file.path.clone(), file.text.clone());
        }
        Self {
            plan,
            found: Findings { diagnostics: Vec::new(), sources, was_run: false },
            first_file,
        }
    }

    fn root(&self) -> &'a Workflow {
        self.plan.program.root()
    }

    /// A span from the plan, among the sources of the findings.
    fn in_workflow(&self, span: Span) -> Span {
        Span { file: FileId(span.file.0 + self.first_file), ..span }
    }

    fn add(&mut self, diagnostic: Diagnostic) {
        self.found.diagnostics.push(diagnostic);
    }

    fn inputs(&mut self, file: &TestFile, case: &Case) -> Map {
        let workflow = self.root();
        let given: Vec<_> = entries(file.inputs.get()).chain(entries(case.inputs.get())).collect();
        let values = given
            .iter()
            .map(|(name, _, data)| (name.to_string(), format::json(data).into()))
            .collect();
        let names = || workflow.inputs.iter().map(|input| input.name.as_str());
        let mut misspelt = false;
        for (name, entry, _) in &given {
            if !workflow.inputs.is_empty() && workflow.input(name).is_none() {
                let found = invalid(entry.key, format!("the workflow has no input `{name}`"));
                self.add(found.suggest(name, names(), "it declares"));
                misspelt = true;
            }
        }
        for problem in run::inputs::check(workflow, &values) {
            let name = self.plan.sources.slice(problem.span);
            let found = match given.iter().rfind(|(given, ..)| *given == name) {
                Some((_, entry, _)) => invalid(entry.span, problem.message),
                None if misspelt => continue,
                None => invalid(case.span(), problem.message).help("give it under `inputs`"),
            };
            self.add(found.related(self.in_workflow(problem.span), "declared here"));
        }
        values
    }
}

fn invalid(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(rules::INVALID_TEST, span, message)
}

fn failed(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(rules::TEST_FAILED, span, message)
}
