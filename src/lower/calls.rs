//! Workflow files, and the steps that call them.

use std::io::ErrorKind;
use std::path::{Component, PathBuf};

use super::Lowerer;
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::scope::Scope;
use crate::ir::{Bounded, Call, Callee, StepGaps, WorkflowId};
use crate::limits;
use crate::registry::{Reference, cache};
use crate::source::{FileId, Span, Spanned};
use crate::syntax::{self, Root};
use crate::yaml::{self, Kind, Node};

/// A workflow that has been read, and waits to be lowered.
pub struct Parsed {
    pub file: FileId,
    pub root: Root,
    /// False if a syntax error cut it short. Nothing else is then reported for the file.
    pub complete: bool,
    /// The fewest calls that lead to it from the root.
    pub depth: u32,
}

impl Lowerer<'_> {
    /// The id of the workflow in `file`, which is read when it is first named.
    pub fn enqueue(&mut self, file: FileId, caller: Option<Span>) -> Option<WorkflowId> {
        if let Some(&known) = self.callees.get(&file) {
            return known;
        }
        let id = self.parse(file, caller).map(|parsed| {
            self.waiting.push_back(parsed);
            self.workflow_count += 1;
            WorkflowId(self.workflow_count - 1)
        });
        self.callees.insert(file, id);
        id
    }

    fn parse(&mut self, file: FileId, caller: Option<Span>) -> Option<Parsed> {
        let text = self.reader.sources[file].text.clone();
        let yaml::Document { root, comments, mut diagnostics, complete, .. } =
            yaml::parse(file, &text);
        let Some(node) = root.as_ref().filter(|node| is_workflow(node)) else {
            let syntax_error = diagnostics.pop().filter(|_| !complete);
            let name = self.reader.sources[file].path.display().to_string();
            self.report(syntax_error.unwrap_or_else(|| no_workflow(&name, file, root, caller)));
            return None;
        };
        self.reader.comments.extend(comments);
        self.reader.diagnostics.extend(diagnostics);
        let mark = self.reader.mark();
        let root = self.reader.read_node(node);
        if !complete {
            self.reader.forget(mark);
        }
        // Workflows are lowered breadth first, so the first caller is the nearest.
        let depth = caller.map_or(0, |_| self.names.depth + 1);
        Some(Parsed { file, root: root?, complete, depth })
    }

    pub fn call(&mut self, step: syntax::WorkflowStep, gaps: &mut StepGaps) -> Option<Call> {
        gaps.input |= step.input_mapping.lacks(syntax::Map::has_unread);
        let input_mapping =
            step.input_mapping.keyed().map(|map| map.map(|map| self.entries(map, Scope::Step)));
        let written = step.workflow.name()?;
        let max_depth = step.max_depth.number::<Bounded<1, 10>>();
        let (most, span) =
            max_depth.map_or((limits::CALL_DEPTH, written.span), |it| (it.get(), it.span));
        if self.names.depth >= most {
            let calls = wording::count(self.names.depth as usize, "call");
            let message = format!(
                "this call always fails: it is at least {calls} from the root, and the limit is {most}"
            );
            self.report_message(rules::CALL_TOO_DEEP, span, message);
        }
        Some(Call {
            callee: Spanned::new(self.callee(&written)?, written.span),
            written: written.value,
            input_mapping,
            max_depth: max_depth.map(|depth| depth.value),
        })
    }

    fn callee(&mut self, name: &Spanned<String>) -> Option<Callee> {
        if name.trim().is_empty() {
            self.report_message(rules::INVALID_VALUE, name.span, "`workflow` cannot be blank");
            return None;
        }
        let base = self.names.file;
        match self.reader.open(base, name, name.span) {
            Ok(file) => self.enqueue(file, Some(name.span)).map(Callee::Local),
            Err(error) if is_absent(&error) && Reference::is_meant(name) => {
                self.reader.links.pop();
                self.referenced_callee(name)
            }
            Err(error) => {
                self.report(self.reader.not_opened(base, name, name.span, &error));
                None
            }
        }
    }

    /// The real file, as seen from the folder of the root's real file. A fetched one is absolute.
    pub fn path_from_root(&self, file: FileId) -> PathBuf {
        let (path, folder) = (self.reader.real_path(file), self.reader.real_folder(FileId(0)));
        let common = path.iter().zip(folder).take_while(|(a, b)| a == b).count();
        if (common == 0 && path.is_absolute()) || cache::tree_of(path).is_some() {
            return path.to_owned();
        }
        let up = folder.components().skip(common).map(|_| Component::ParentDir);
        up.chain(path.components().skip(common)).collect()
    }
}

fn is_absent(error: &std::io::Error) -> bool {
    use ErrorKind::{InvalidFilename, IsADirectory, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | IsADirectory | NotADirectory | InvalidFilename)
}

/// Whether the file looks like a workflow, however broken.
fn is_workflow(root: &Node) -> bool {
    let is_alone = root.entries().len() == 1;
    root.get("agents").is_some()
        || root
            .get("workflow")
            .is_some_and(|header| is_alone || header.get("entry_point").is_some())
}

fn no_workflow(name: &str, file: FileId, root: Option<Node>, caller: Option<Span>) -> Diagnostic {
    let reason = match root.as_ref().map(|root| &root.kind) {
        None => "it is empty",
        Some(Kind::Map(_)) => "it has no `agents`",
        Some(_) => "it is not a YAML mapping",
    };
    let span = caller.unwrap_or(Span::new(file, 0..0));
    Diagnostic::new(rules::NOT_A_WORKFLOW, span, format!("`{name}` is not a workflow: {reason}"))
        .help("a workflow has the top-level keys `workflow` and `agents`")
}
