//! `conductor test`: runs a workflow on the real interpreter, with all that lies outside it scripted.

mod coverage;
mod expect;
mod format;
mod sample;
mod script;
mod stage;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Program, Workflow};
use crate::plan::Plan;
use crate::run::{self, Live, Options, Run, State, Surroundings};
use crate::source::{FileId, Files, Sources, Span, normalize};
use crate::syntax::{self, Reader};
use crate::template::Variables;
pub use coverage::Coverage;
pub use format::Case;
use format::{TestFile, entries};
use stage::Stage;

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
        let Some(file) = file else { return Err(Findings { diagnostics, sources }) };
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
            return Err(Findings { diagnostics, sources });
        }
        Ok(Self { workflow, file, sources })
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.file.cases.get().into_iter().flatten().flat_map(|case| &case.value)
    }

    pub fn variables(&self, case: &Case) -> Variables {
        let all = entries(self.file.variables.get()).chain(entries(case.variables.get()));
        all.map(|(name, _, value)| (name.to_owned(), value.clone())).collect()
    }

    /// Runs a case, and says what is wrong with it. `go_live` is called only if some step is real.
    pub async fn run(
        &self,
        case: &Case,
        plan: &Plan,
        mut options: Options,
        go_live: fn(&Program, &mut Variables) -> Live,
        coverage: &mut Coverage,
    ) -> Findings {
        let mut judge = Judge::new(self, plan);
        let inputs = judge.inputs(&self.file, case);
        let script = script::resolve(&mut judge, &self.file, case, &options.variables);
        let expected = expect::resolve(&mut judge, case);
        if !judge.found.diagnostics.is_empty() {
            return judge.found;
        }
        let live = script.has_real_steps().then(|| go_live(&plan.program, &mut options.variables));
        let stage = Stage::new(&plan.program, &script, live.as_ref());
        let around =
            Surroundings { world: &stage, person: &stage, observers: &[&stage], checkpoints: None };
        let run = Run::new(plan, &options, State::new(inputs), around);
        let outcome = run.execute(std::future::pending()).await;
        if let Some(live) = &live {
            live.shutdown().await;
        }
        let trace = stage.trace();
        coverage.add(plan, &options, &trace);
        expected.compare(&mut judge, &outcome, &trace);
        if judge.found.diagnostics.is_empty() && outcome.is_ok() {
            script.report_unused(&mut judge);
        }
        judge.found
    }
}

impl Case {
    pub fn title(&self) -> &str {
        self.name.get().map_or("", String::as_str)
    }

    fn span(&self) -> Span {
        self.name.0.as_ref().map(|name| name.span).unwrap_or_default()
    }
}

fn workflow_beside(test: &Path, files: &dyn Files) -> PathBuf {
    let name = test.with_extension("");
    let [usual, others @ ..] = ["yaml", "yml", "json"].map(|end| name.with_extension(end));
    let exists = |path: &PathBuf| files.canonical(path).is_ok();
    if exists(&usual) { usual } else { others.into_iter().find(exists).unwrap_or(usual) }
}

/// Collects one case's findings, which point into both the test and the workflow.
struct Judge<'a> {
    plan: &'a Plan,
    found: Findings,
    /// The workflow's files follow the test's, from this number on.
    first_file: u32,
}

impl<'a> Judge<'a> {
    fn new(suite: &Suite, plan: &'a Plan) -> Self {
        let mut sources = suite.sources.clone();
        let first_file = sources.iter().count() as u32;
        for (_, file) in plan.sources.iter() {
            sources.add(file.path.clone(), file.text.clone());
        }
        Self { plan, found: Findings { diagnostics: Vec::new(), sources }, first_file }
    }

    fn root(&self) -> &'a Workflow {
        self.plan.program.root()
    }

    /// A span from the plan, among the sources of the findings.
    fn in_workflow(&self, span: Span) -> Span {
        Span { file: FileId(span.file.0 + self.first_file), ..span }
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.found.diagnostics.push(diagnostic);
    }

    fn inputs(&mut self, file: &TestFile, case: &Case) -> Map<String, Value> {
        let workflow = self.root();
        let given: Vec<_> = entries(file.inputs.get()).chain(entries(case.inputs.get())).collect();
        let values =
            given.iter().map(|(name, _, data)| (name.to_string(), format::json(data))).collect();
        let names = || workflow.inputs.iter().map(|input| input.name.as_str());
        let mut misspelt = false;
        for (name, entry, _) in &given {
            if !workflow.inputs.is_empty() && workflow.input(name).is_none() {
                let found = invalid(entry.key, format!("the workflow has no input `{name}`"));
                self.report(found.suggest(name, names(), "it declares"));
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
            self.report(found.related(self.in_workflow(problem.span), "declared here"));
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
