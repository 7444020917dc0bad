//! Files, spans, and the trait through which all text is read.

mod files;
#[cfg(any(test, feature = "internals"))]
mod memory;
mod span;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use files::{
    Files, decode, expand_home, normalize, relative, repository_folders, stays_inside,
};
#[cfg(any(test, feature = "internals"))]
pub use memory::MemoryFiles;
pub use span::{FileId, Span, Spanned};

/// Every file that one workflow is made of.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Sources(Vec<SourceFile>);

/// A file's text, with its line ends as they were saved.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceFile {
    /// The path by which the file was reached.
    pub path: PathBuf,
    pub text: Arc<str>,
    #[serde(skip)]
    line_starts: OnceLock<Vec<u32>>,
    /// Where literal credentials stand, in order. No excerpt may show them.
    #[serde(skip)]
    secrets: Vec<Range<usize>>,
}

/// A line and a column in characters, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Sources {
    pub fn add(&mut self, path: PathBuf, text: Arc<str>) -> FileId {
        self.0.push(SourceFile::new(path, text));
        FileId(self.0.len() as u32 - 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        (0..).map(FileId).zip(&self.0)
    }

    /// Gives every file another path.
    pub fn rename(&mut self, rename: impl Fn(&std::path::Path) -> PathBuf) {
        self.0.iter_mut().for_each(|file| file.path = rename(&file.path));
    }

    /// Notes where credentials stand. The spans must be in order, and must not overlap.
    pub fn mark_secrets(&mut self, spans: impl IntoIterator<Item = Span>) {
        spans.into_iter().for_each(|span| self.0[span.file.0 as usize].secrets.push(span.range()));
    }

    /// Puts stars over every marked credential. Every place stays where it was.
    pub fn mask_secrets(&mut self) {
        for file in self.0.iter_mut().filter(|file| !file.secrets.is_empty()) {
            let mut masked = String::with_capacity(file.text.len());
            for (at, c) in file.text.char_indices() {
                match file.is_secret(at) && !matches!(c, '\r' | '\n') {
                    true => masked.extend(std::iter::repeat_n('*', c.len_utf8())),
                    false => masked.push(c),
                }
            }
            file.text = masked.into();
        }
    }

    pub fn get(&self, file: FileId) -> Option<&SourceFile> {
        self.0.get(file.0 as usize)
    }

    /// The text under `span`; empty if the span lies outside its file.
    pub fn slice(&self, span: Span) -> &str {
        self.get(span.file).and_then(|file| file.text.get(span.range())).unwrap_or_default()
    }
}

impl std::ops::Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.0[file.0 as usize]
    }
}

impl SourceFile {
    pub fn new(path: PathBuf, text: Arc<str>) -> Self {
        Self { path, text, line_starts: OnceLock::new(), secrets: Vec::new() }
    }

    /// Whether the byte at `offset` is part of a literal credential.
    pub fn is_secret(&self, offset: usize) -> bool {
        let next = self.secrets.partition_point(|secret| secret.end <= offset);
        self.secrets.get(next).is_some_and(|secret| secret.start <= offset)
    }

    /// The byte offset at which each line starts.
    pub fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            // As in YAML and in editors, a carriage return alone ends a line too.
            let bytes = self.text.as_bytes();
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| !bytes[at..].starts_with(b"\r\n"));
            std::iter::once(0).chain(ends.map(|at| at as u32 + 1)).collect()
        })
    }

    /// The index, from 0, of the line that holds `offset`.
    pub fn line_of(&self, offset: u32) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    /// The line with that index, without its line end.
    pub fn line(&self, index: usize) -> &str {
        self.text[self.line_start(index)..self.line_start(index + 1)].trim_end_matches(['\r', '\n'])
    }

    /// Where the line with that index starts; past the last line, the end of the text.
    pub fn line_start(&self, index: usize) -> usize {
        self.line_starts().get(index).map_or(self.text.len(), |&at| at as usize)
    }

    pub fn position(&self, offset: u32) -> Position {
        let end = self.text.floor_char_boundary(offset as usize);
        let line = self.line_of(end as u32);
        let before = &self.text[self.line_starts()[line] as usize..end];
        Position { line: line as u32 + 1, column: before.chars().count() as u32 + 1 }
    }
}
