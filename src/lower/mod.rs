//! Syntax to IR: defaults, name resolution, sub-workflows.

mod budget;
mod calls;
mod claude_code;
mod copilot;
mod execution;
mod fields;
mod gates;
mod groups;
mod includes;
mod model;
mod names;
mod paths;
mod plugins;
mod provider;
mod references;
mod routes;
mod runtime;
mod servers;
mod skills;
mod steps;
#[cfg(test)]
mod tests;
mod text;
mod tool_call;
mod variables;
mod workflow;

use std::collections::VecDeque;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Rule, rules};
use crate::ir::{Lock, Program, Provider, VariableUse, WorkflowId};
use crate::registry::{Commits, Resolver, Wanted};
use crate::source::{FileId, Files, Sources, Span, Spanned};
use crate::syntax::Reader;
use crate::template::Variables;
pub use names::{is_identifier, is_word};

/// Reads the workflow at `root`, and all that it names.
pub fn lower(root: &Path, files: &dyn Files, options: &Options) -> Lowered {
    let mut lowerer = Lowerer {
        reader: Reader::new(files, &options.defines),
        options,
        resolver: Resolver::new(files, &options.commits, Some(root)),
        wanted: Vec::new(),
        plugins: plugins::Plugins::default(),
        variables: Vec::new(),
        callees: FxHashMap::default(),
        workflow_count: 0,
        waiting: VecDeque::new(),
        names: names::Names::default(),
        inherited_entries: 0,
        patterns: FxHashMap::default(),
    };
    let program = lowerer.program(root);
    if options.purpose != Purpose::Check {
        lowerer.report_unfixed();
    }
    let Reader { sources, diagnostics, mut comments, mut links, .. } = lowerer.reader;
    // An alias, or a file that is included twice, is read more than once.
    comments.sort_unstable();
    comments.dedup();
    links.sort_unstable();
    links.dedup();
    Lowered { sources, program, diagnostics, comments, links, wanted: lowerer.wanted }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub purpose: Purpose,
    /// Replaces the root's whole `runtime.provider`.
    pub provider: Option<Provider>,
    /// Values for the variables that shape the workflow. No other variable is ever taken from here.
    pub defines: Variables,
    pub commits: Commits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// A shaping variable with no value silently leaves a gap.
    #[default]
    Check,
    /// Such a variable is an error, and so is an include with a computed name.
    Compile,
    /// Such a variable is an error. For a computed include, every text file under the prompt's folder is taken.
    Run,
}

/// What could be read of a workflow, and what was wrong with it.
#[derive(Debug)]
pub struct Lowered {
    /// The root is first, even if it could not be read: then its text is empty.
    pub sources: Sources,
    /// Absent only if the root is not a workflow at all.
    pub program: Option<Program>,
    pub diagnostics: Vec<Diagnostic>,
    /// Every YAML comment, from its `#`.
    pub comments: Vec<Span>,
    /// Every place that names a file, with that file's path, whether or not it exists.
    pub links: Vec<(Span, std::path::PathBuf)>,
    /// The git sources that it names and the cache lacks.
    pub wanted: Vec<Spanned<Wanted>>,
}

struct Lowerer<'a> {
    reader: Reader<'a>,
    options: &'a Options,
    resolver: Resolver<'a>,
    wanted: Vec<Spanned<Wanted>>,
    plugins: plugins::Plugins,
    variables: Vec<VariableUse>,
    /// Every file that was taken for a workflow, with its id if it is one.
    callees: FxHashMap<FileId, Option<WorkflowId>>,
    workflow_count: u32,
    /// Workflows that have an id and are not lowered yet, in the order of their ids.
    waiting: VecDeque<calls::Parsed>,
    /// The names in the workflow that is being lowered.
    names: names::Names,
    /// How much all steps have inherited so far.
    inherited_entries: usize,
    /// What is wrong with each `pattern`, if anything. Compiling one is slow.
    patterns: FxHashMap<String, Option<String>>,
}

impl Lowerer<'_> {
    fn program(&mut self, path: &Path) -> Option<Program> {
        let file = self.reader.open_root(path)?;
        self.enqueue(file, None)?;
        let mut shared = None;
        let mut workflows = Vec::new();
        while let Some(parsed) = self.waiting.pop_front() {
            workflows.push(self.workflow(parsed, &mut shared));
        }
        let runtime::Shared { mut runtime, claude_code, .. } = shared?;
        self.load_plugins(&mut workflows, &mut runtime);
        let lock = runtime.servers.first().and_then(|first| self.lock(path, first.name.span));
        let variables = std::mem::take(&mut self.variables);
        let pins = std::mem::take(&mut self.resolver.pins);
        let unfixed = self.reader.unfixed.iter().map(|name| name.value.clone()).collect();
        let program =
            Program { workflows, runtime, lock, pins, variables, policies: Vec::new(), unfixed };
        self.check_native_tools(&program, &claude_code);
        Some(program)
    }

    fn lock(&mut self, root: &Path, servers: Span) -> Option<Lock> {
        let path = Lock::path_for(root);
        let lock = match self.reader.files.read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            read => read.map_err(|error| error.to_string()).and_then(|text| Lock::from_json(&text)),
        };
        let damaged = |reason| {
            let message = format!("cannot read the lock file `{}`: {reason}", path.display());
            Diagnostic::new(rules::INVALID_LOCK, servers, message)
                .help("write it again with `conductor mcp lock`")
        };
        lock.map_err(|reason| self.report(damaged(reason))).ok().filter(|it| !it.has_only_pins())
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.reader.report(diagnostic);
    }

    /// Reports a finding that needs no more than its message.
    fn report_message(&mut self, rule: &'static Rule, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::new(rule, span, message));
    }

    fn report_with_help(
        &mut self,
        rule: &'static Rule,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.report(Diagnostic::new(rule, span, message).help(help));
    }
}
