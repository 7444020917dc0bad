//! One analysis of one workflow, with the editor's buffers laid over the disk.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::trail;
use crate::analysis::{self, Analysis, Settings};
use crate::cli::{self, Disk};
use crate::ir::Workflow;
use crate::lower;
use crate::source::{FileId, Files, Span};

/// Text that stands in for files, by their real paths.
pub type Texts = BTreeMap<PathBuf, Arc<str>>;

/// How much to work out. The first three take the text as it is; the others read past syntax errors.
pub enum Want {
    /// Only which files the workflow uses.
    Files,
    /// What `check` would say.
    Findings,
    /// The same, with the type of every step.
    Types,
    /// The IR, without types.
    Structure,
    /// Every use of a name, with its type and declaration.
    Uses,
    /// What could stand at this offset of this file.
    Candidates(PathBuf, usize),
}

pub struct View {
    pub analysis: Analysis,
    /// The real path of every file that was looked for, found or not.
    pub uses: BTreeSet<PathBuf>,
    /// Whether a line was left out for its syntax error.
    pub is_repaired: bool,
    /// The real path of each source.
    paths: Vec<PathBuf>,
}

impl View {
    pub fn new(root: &Path, texts: &Texts, want: &Want) -> Self {
        let mut files = Overlay {
            repairs: !matches!(want, Want::Files | Want::Findings | Want::Types),
            ..Overlay::default()
        };
        files.disk.overlay = texts.clone();
        let mut settings = Settings {
            types: !matches!(want, Want::Findings),
            uses: matches!(want, Want::Uses),
            ..Settings::default()
        };
        if let Want::Candidates(path, offset) = want {
            settings.cursor = Some((path.clone(), *offset as u32));
        }
        let mut analysis = Analysis::default();
        if matches!(want, Want::Files | Want::Structure) {
            let lowered = lower::lower(root, &files, &settings.lower);
            (analysis.sources, analysis.program, analysis.links) =
                (lowered.sources, lowered.program, lowered.links);
        } else {
            analysis = analysis::analyze(root, &files, &settings);
        }
        let paths = analysis.sources.iter().map(|(_, file)| cli::real_path(&file.path)).collect();
        let uses = files.asked.take().iter().map(|path| cli::real_path(path)).collect();
        Self { analysis, uses, is_repaired: files.is_repaired.get(), paths }
    }

    pub fn path(&self, file: FileId) -> &Path {
        &self.paths[file.0 as usize]
    }

    pub fn id(&self, path: &Path) -> Option<FileId> {
        self.paths.iter().position(|known| known == path).map(|index| FileId(index as u32))
    }

    pub fn text(&self, file: FileId) -> &Arc<str> {
        &self.analysis.sources[file].text
    }

    pub fn slice(&self, span: Span) -> &str {
        self.analysis.sources.slice(span)
    }

    pub fn workflows(&self) -> &[Workflow] {
        self.analysis.program.as_ref().map_or(&[], |program| &program.workflows)
    }

    /// The places in other files that name this one.
    pub fn links_to(&self, file: FileId) -> impl Iterator<Item = Span> {
        let leads_here = move |(span, path): &&(Span, PathBuf)| {
            span.file != file && cli::real_path(path) == self.path(file)
        };
        self.analysis.links.iter().filter(leads_here).map(|(span, _)| *span)
    }
}

#[derive(Default)]
struct Overlay {
    disk: Disk,
    repairs: bool,
    is_repaired: Cell<bool>,
    asked: RefCell<BTreeSet<PathBuf>>,
}

impl Files for Overlay {
    fn read(&self, path: &Path) -> io::Result<Arc<str>> {
        self.asked.borrow_mut().insert(path.to_owned());
        let text = self.disk.read(path)?;
        let may_repair =
            self.repairs && cli::has_workflow_name(path) && cli::is_meant_as_workflow(&text);
        match may_repair.then(|| trail::repair(&text, None)) {
            Some(repaired) if repaired.errors > 0 => {
                self.is_repaired.set(true);
                Ok(repaired.text.into())
            }
            _ => Ok(text),
        }
    }

    /// A missing file is never read, and yet its users must hear when it is made.
    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        self.disk.canonical(path).inspect_err(|_| {
            self.asked.borrow_mut().insert(path.into());
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.disk.list(folder)
    }

    fn user_home(&self) -> Option<PathBuf> {
        self.disk.user_home()
    }

    fn conductor_home(&self) -> Option<PathBuf> {
        self.disk.conductor_home()
    }
}
