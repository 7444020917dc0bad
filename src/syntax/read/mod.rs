//! Reads files into typed values, and collects what is wrong with them.

mod access;
mod cursor;
mod deserializer;
mod files;
mod pieces;
mod scalars;
pub(super) mod wire;

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use crate::diagnostic::{Diagnostic, Level, rules};
use crate::limits;
use crate::source::{FileId, Files, Sources, Span, Spanned};
use crate::template::{Reference, Text, Variables};
use crate::yaml::{self, Node};
use cursor::{Cursor, NodeReader};

/// All that has been read so far, and all that was wrong with it.
pub struct Reader<'a> {
    pub files: &'a dyn Files,
    /// Values for the variables that shape what is read.
    pub defines: &'a Variables,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    pub comments: Vec<Span>,
    /// Every place that names a file, with that file's path.
    pub links: Vec<(Span, PathBuf)>,
    /// The shaping variables that have no value.
    pub unfixed: Vec<Spanned<String>>,
    /// Each source's path with symlinks resolved, and the other way round.
    real_paths: Vec<PathBuf>,
    by_real_path: FxHashMap<PathBuf, FileId>,
    /// The files whose data is being read, outermost first.
    reading: Vec<FileId>,
    /// What included files have cost so far.
    included_bytes: usize,
    /// Which of the diagnostics says that a limit is passed.
    too_large: Option<usize>,
    /// Required keys, by the name of their struct. Serde tells them only by failing.
    required: Vec<(&'static str, &'static str)>,
    /// What was skipped in the mapping that was read last; see [`super::Entry::skipped`].
    skipped: Level,
}

/// A point to which the reader's findings can be rolled back.
#[derive(Clone, Copy)]
pub struct Mark {
    diagnostics: usize,
    unfixed: usize,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a dyn Files, defines: &'a Variables) -> Self {
        Self {
            files,
            defines,
            sources: Sources::default(),
            diagnostics: Vec::new(),
            comments: Vec::new(),
            links: Vec::new(),
            unfixed: Vec::new(),
            real_paths: Vec::new(),
            by_real_path: FxHashMap::default(),
            reading: Vec::new(),
            included_bytes: 0,
            too_large: None,
            required: Vec::new(),
            skipped: Level::Off,
        }
    }

    /// Reads an open file as YAML. `None` if that fails, which has then been reported.
    pub fn read<T: DeserializeOwned>(&mut self, file: FileId) -> Option<T> {
        let text = self.sources[file].text.clone();
        let root = self.document(file, &text)?;
        self.read_node(&root)
    }

    pub fn read_node<T: DeserializeOwned>(&mut self, root: &Node) -> Option<T> {
        let (mark, included_bytes) = (self.mark(), self.included_bytes);
        self.reading.push(root.span.file);
        // A pass that finds a required key missing is repeated, this time with a placeholder for it.
        let value = loop {
            let known = self.required.len();
            let value = NodeReader { reader: self, cursor: Cursor::root(root) }.run(PhantomData);
            if self.required.len() == known {
                break value;
            }
            self.forget(mark);
            self.included_bytes = included_bytes;
        };
        self.reading.pop();
        value.ok()
    }

    /// The file's tree, unless it does not parse. An empty file is null.
    fn document<'t>(&mut self, file: FileId, text: &'t str) -> Option<Node<'t>> {
        let document = yaml::parse(file, text);
        self.included_bytes += document.bytes;
        self.comments.extend(document.comments);
        self.diagnostics.extend(document.diagnostics);
        let nothing = || Node::null(Span::new(file, 0..0));
        document.complete.then(|| document.root.unwrap_or_else(nothing))
    }

    /// `text` with its variables replaced, or `None` if one of them has no value.
    pub fn fix(&mut self, text: &str, span: Span) -> Option<String> {
        let known = self.unfixed.len();
        let missing =
            Reference::all(text).into_iter().filter_map(|it| it.value(self.defines).err());
        self.unfixed.extend(missing.map(|name| Spanned::new(name.to_owned(), span)));
        (self.unfixed.len() == known).then(|| Text(text.to_owned()).resolve(self.defines))
    }

    pub fn report(&mut self, mut diagnostic: Diagnostic) {
        if self.diagnostics.len() >= limits::FINDINGS_READ {
            return self.too_large(diagnostic.span, || {
                format!("there are more than {} findings", limits::FINDINGS_READ)
            });
        }
        // A fix for a variable's value must not replace the variable.
        diagnostic.fix.take_if(|fix| {
            fix.edits.iter().any(|edit| {
                self.sources.slice(edit.span).contains("${") && !edit.text.contains("${")
            })
        });
        self.diagnostics.push(diagnostic);
    }

    /// Reports that a limit is passed, unless one has been already.
    pub fn too_large(&mut self, span: Span, message: impl FnOnce() -> String) {
        if self.too_large.is_none() {
            self.too_large = Some(self.diagnostics.len());
            self.diagnostics.push(Diagnostic::new(rules::TOO_LARGE, span, message()));
        }
    }

    pub fn mark(&self) -> Mark {
        Mark { diagnostics: self.diagnostics.len(), unfixed: self.unfixed.len() }
    }

    pub fn forget(&mut self, mark: Mark) {
        self.diagnostics.truncate(mark.diagnostics);
        self.too_large.take_if(|at| *at >= mark.diagnostics);
        self.unfixed.truncate(mark.unfixed);
    }
}

#[derive(Debug)]
pub enum Error {
    /// There is a diagnostic for it, or it awaits a variable.
    Reported,
    MissingKey(&'static str),
    /// A type's own error, which follows the value's name: "must be at least 1".
    Complaint(String),
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(complaint: T) -> Self {
        Self::Complaint(complaint.to_string())
    }

    fn invalid_type(_: serde::de::Unexpected, expected: &dyn serde::de::Expected) -> Self {
        Self::Complaint(format!("must be {expected}"))
    }

    fn invalid_value(found: serde::de::Unexpected, expected: &dyn serde::de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::MissingKey(key)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Reported => out.write_str("could not be read"),
            Self::MissingKey(key) => write!(out, "needs `{key}`"),
            Self::Complaint(complaint) => out.write_str(complaint),
        }
    }
}

impl std::error::Error for Error {}
