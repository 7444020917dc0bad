//! The files that a prompt includes, imports or extends.

use std::io::ErrorKind;

use rustc_hash::FxHashSet;

use super::{Lowerer, Purpose};
use crate::diagnostic::rules;
use crate::ir::{Include, Template};
use crate::limits;
use crate::source::{FileId, Span};
use crate::template::tree::{Expr, ExprKind, Literal, Node};
use crate::template::{self, Reference, walk};

const KEYWORDS: [&str; 4] = ["include", "import", "extends", "from"];

/// One tag that asks for a file.
struct Request {
    /// The first that exists is used. Empty if the name is computed.
    names: Vec<(String, Span)>,
    span: Span,
    may_be_missing: bool,
}

impl Lowerer<'_> {
    pub fn forbid_includes(&mut self, template: &Template) {
        for request in self.requests(template) {
            let message = "only a prompt that is loaded with `!file` can use other files";
            let help = "move the text to a file, and write `prompt: !file PATH`";
            self.report_with_help(rules::INLINE_INCLUDE, request.span, message, help);
        }
    }

    /// Names start at the prompt's own folder, at every depth.
    pub fn collect_includes(&mut self, prompt: &mut Template) {
        let mut waiting = self.requests(prompt);
        let mut known = FxHashSet::default();
        let mut is_computed = false;
        while let Some(request) = waiting.pop() {
            if request.names.is_empty() && self.options.purpose == Purpose::Compile {
                let message = "a file whose name is computed cannot be compiled into a plan";
                let help = "write each name out, under `{% if %}`";
                self.report_with_help(rules::COMPUTED_INCLUDE, request.span, message, help);
            }
            is_computed |= request.names.is_empty();
            if let Some((name, span, file)) = self.resolve(prompt.span.file, request)
                && known.insert(name.clone())
                && let Some(text) = self.reader.text_of(file, span)
            {
                let template = self.jinja(text, prompt.scope);
                waiting.extend(self.requests(&template));
                prompt.includes.push(Include { name, template });
            }
        }
        if is_computed && self.options.purpose == Purpose::Run {
            for name in
                self.names_beside(prompt.span.file).into_iter().filter(|it| !known.contains(it))
            {
                prompt.includes.extend(self.possible_include(prompt, name));
            }
        }
    }

    fn resolve(&mut self, prompt: FileId, request: Request) -> Option<(String, Span, FileId)> {
        let mut failure = None;
        for (name, span) in request.names {
            if name.split(['/', '\\']).any(|part| part == "..") {
                let message =
                    format!("`{name}` leaves the prompt's folder, which an include cannot");
                self.report_with_help(
                    rules::MISSING_FILE,
                    span,
                    message,
                    "move the file beside the prompt, or below it",
                );
                return None;
            }
            match self.reader.open(prompt, name.trim_start_matches('/'), span) {
                Ok(file) => return Some((name, span, file)),
                Err(error) if request.may_be_missing && error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    failure
                        .get_or_insert_with(|| self.reader.not_opened(prompt, &name, span, &error));
                }
            }
        }
        self.report(failure?);
        None
    }

    /// A file that a computed name may ask for. It may not be a template, so it gets no findings.
    fn possible_include(&mut self, prompt: &Template, name: String) -> Option<Include> {
        let (mark, used) = (self.reader.mark(), self.variables.len());
        let file = self.reader.open(prompt.span.file, &name, Span::default()).ok()?;
        let template =
            self.reader.text_of(file, prompt.span).map(|text| self.jinja(text, prompt.scope));
        self.reader.forget(mark);
        let mut variables = self.variables.split_off(used);
        variables.retain(|it| {
            Reference::all(&it.reference.0).iter().all(|it| it.value(self.reader.defines).is_ok())
        });
        self.variables.extend(variables);
        Some(Include { name, template: Template { gap: true, ..template? } })
    }

    /// The files in a prompt's folder and below it, nearest first, except hidden ones.
    fn names_beside(&self, prompt: FileId) -> Vec<String> {
        let folder = self.reader.real_folder(prompt);
        let mut names = vec![String::new()];
        let mut next = 0;
        while next < names.len() && names.len() < limits::COMPUTED_INCLUDES {
            let inside = self.reader.files.list(&folder.join(&names[next])).unwrap_or_default();
            let prefix = if next == 0 { String::new() } else { format!("{}/", names[next]) };
            names.extend(
                inside.iter().filter(|it| !it.starts_with('.')).map(|it| format!("{prefix}{it}")),
            );
            next += 1;
        }
        names.into_iter().skip(1).take(limits::COMPUTED_INCLUDES).collect()
    }

    fn requests(&self, template: &Template) -> Vec<Request> {
        let text = template.text.as_str();
        let may_ask = memchr::memchr_iter(b'%', text.as_bytes()).any(|at| {
            let tag = text[at + 1..].trim_start_matches(['-', '+']).trim_start();
            KEYWORDS.iter().any(|keyword| tag.starts_with(keyword))
        });
        let Some(nodes) = may_ask.then(|| template::parse(text).ok()).flatten() else {
            return Vec::new();
        };
        let offsets = template.offsets(&self.reader.sources);
        let name = |file: &Expr| match &file.kind {
            ExprKind::Literal(Literal::Text(name)) => {
                let inside_quotes = file.at.start as usize + 1..file.at.end as usize - 1;
                Some((name.to_string(), offsets.span(inside_quotes)))
            }
            _ => None,
        };
        let request = |(file, may_be_missing): (&Expr, bool)| {
            let names = match &file.kind {
                ExprKind::List(choices) | ExprKind::Tuple(choices) => {
                    choices.iter().map(name).collect()
                }
                _ => name(file).map(|name| vec![name]),
            };
            Request {
                names: names.unwrap_or_default(),
                span: offsets.span(file.at.range()),
                may_be_missing,
            }
        };
        referenced_files(&nodes).into_iter().rev().map(request).collect()
    }
}

/// Every expression that names a file, and whether that file may be missing.
fn referenced_files<'n>(nodes: &'n [Node<'n>]) -> Vec<(&'n Expr<'n>, bool)> {
    let mut files = Vec::new();
    for node in walk::nodes(nodes) {
        match node {
            Node::Include { file, ignore_missing, .. } => {
                branches(file, *ignore_missing, &mut files)
            }
            Node::Extends(file) | Node::Import { file, .. } | Node::FromImport { file, .. } => {
                branches(file, false, &mut files);
            }
            _ => {}
        }
    }
    files
}

/// `"a.md" if short else "b.md"` names two files, and computes neither.
fn branches<'n>(file: &'n Expr<'n>, may_be_missing: bool, files: &mut Vec<(&'n Expr<'n>, bool)>) {
    match &file.kind {
        ExprKind::If { then, otherwise: Some(otherwise), .. } => {
            branches(then, may_be_missing, files);
            branches(otherwise, may_be_missing, files);
        }
        _ => files.push((file, may_be_missing)),
    }
}
