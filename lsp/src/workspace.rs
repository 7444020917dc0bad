//! The open documents, the workflows around them, and which files each workflow uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp_server::ls_types::{
    TextDocumentContentChangeEvent, TextDocumentItem, Uri, VersionedTextDocumentIdentifier,
};

use super::client::Features;
use super::position::{Encoding, Lines};
use super::view::{Texts, View, Want};
use crate::cli::{self, Disk, Part, Report};
use crate::source::Files;

/// How many folders are looked in for a file's users, from its own upwards, even outside the workspace.
const NEARBY_FOLDERS: usize = 3;

/// All paths in it are real ones.
#[derive(Default)]
pub struct Workspace {
    pub encoding: Encoding,
    pub features: Features,
    pub documents: BTreeMap<Uri, Document>,
    /// Whether anything has changed since findings were last published.
    pub is_dirty: bool,
    /// Each folder, with its path as the editor spells it.
    folders: BTreeMap<PathBuf, PathBuf>,
    is_searched: bool,
    workflows: BTreeMap<PathBuf, Workflow>,
    outdated: BTreeSet<PathBuf>,
    revisions: u64,
}

pub struct Document {
    pub path: PathBuf,
    pub version: i32,
    /// Unlike the version, it differs after closing and opening again.
    pub revision: u64,
    text: Arc<str>,
    /// Whether it is of a kind that can be a workflow.
    is_yaml: bool,
}

#[derive(Default)]
struct Workflow {
    /// Every file that it looked for, found or not.
    uses: BTreeSet<PathBuf>,
    /// Kept only while one of those files is open.
    findings: Option<Part>,
}

/// The file that a request is about.
pub struct File {
    pub path: PathBuf,
    pub lines: Lines,
    pub is_yaml: bool,
}

impl Workspace {
    pub fn open(&mut self, item: TextDocumentItem) {
        let path = self.path_of(&item.uri);
        let is_yaml = cli::has_workflow_name(&path)
            || (item.language_id == "yaml" && path.extension().is_none());
        for folder in path.ancestors().skip(1).take(NEARBY_FOLDERS) {
            self.discover(folder, Some(1));
        }
        self.revisions += 1;
        let (version, revision, text) = (item.version, self.revisions, item.text.into());
        let document = Document { path: path.clone(), version, revision, text, is_yaml };
        self.documents.insert(item.uri, document);
        self.changed(&path);
    }

    pub fn edit(
        &mut self,
        id: VersionedTextDocumentIdentifier,
        changes: Vec<TextDocumentContentChangeEvent>,
    ) {
        let Some(document) = self.documents.get_mut(&id.uri) else { return };
        for TextDocumentContentChangeEvent { range, text, .. } in changes {
            document.text = match range {
                None => text.into(),
                Some(range) => {
                    let old = Lines::new(document.text.clone(), self.encoding);
                    let (start, end) = (old.offset(range.start), old.offset(range.end));
                    [&old.text[..start], &text, &old.text[end.max(start)..]].concat().into()
                }
            };
        }
        self.revisions += 1;
        (document.version, document.revision) = (id.version, self.revisions);
        let path = document.path.clone();
        self.changed(&path);
    }

    pub fn close(&mut self, uri: &Uri) {
        if let Some(document) = self.documents.remove(uri) {
            self.changed(&document.path);
        }
    }

    /// A file or a whole folder was made, changed or removed.
    pub fn changed_on_disk(&mut self, uri: &Uri) {
        let path = self.path_of(uri);
        let may_be_new = !self.workflows.contains_key(&path) && self.is_workflow(&path);
        self.is_searched &= !(may_be_new || path.is_dir());
        self.outdate(|workflow| {
            workflow.uses.range(path.clone()..).next().is_some_and(|used| used.starts_with(&path))
        });
    }

    pub fn change_folders(&mut self, added: &[Uri], removed: &[Uri]) {
        for given in removed.iter().filter_map(Uri::to_file_path) {
            self.folders.remove(&cli::real_path(&given));
        }
        for given in added.iter().filter_map(Uri::to_file_path) {
            self.folders.insert(cli::real_path(&given), given.into_owned());
        }
        (self.is_searched, self.is_dirty) = (false, true);
    }

    /// Forgets what was read from the disk, since an editor need not report changes there.
    pub fn forget_disk(&mut self) {
        self.is_searched = false;
        self.outdate(|_| true);
    }

    /// Brings one workflow up to date. False if all are.
    pub fn advance(&mut self) -> bool {
        self.search();
        let Some(root) = self.outdated.pop_first() else { return false };
        self.refresh(root);
        true
    }

    /// The findings of the workflows that use an open file, as `check` gives them for a folder.
    pub fn report(&self) -> Report {
        Report::merge(self.workflows.values().filter_map(|it| it.findings.clone()).collect())
    }

    /// The workflows that use the file at `path`. If it is one itself, it comes last.
    pub fn users(&mut self, path: &Path) -> Vec<PathBuf> {
        self.search();
        while let Some(root) = self.outdated.iter().find(|root| *root != path).cloned() {
            self.outdated.remove(&root);
            self.refresh(root);
        }
        let others =
            self.workflows.iter().filter(|(root, it)| *root != path && it.uses.contains(path));
        let own = self.is_workflow(path).then(|| path.to_owned());
        others.map(|(root, _)| root.clone()).chain(own).collect()
    }

    /// A view of each workflow that uses `file`, made when it is asked for.
    pub fn views(&mut self, file: &File, want: Want) -> impl Iterator<Item = View> + use<> {
        let (roots, texts) = (self.users(&file.path), self.texts());
        roots.into_iter().map(move |root| View::new(&root, &texts, &want))
    }

    pub fn texts(&self) -> Texts {
        let mut documents: Vec<_> = self.documents.values().collect();
        // A file that is open under two names has the text that was edited last.
        documents.sort_by_key(|document| document.revision);
        documents.into_iter().map(|it| (it.path.clone(), it.text.clone())).collect()
    }

    pub fn file(&self, uri: &Uri) -> Option<File> {
        let (path, text, is_yaml) = match self.documents.get(uri) {
            Some(open) => (open.path.clone(), open.text.clone(), open.is_yaml),
            None => {
                let path = self.path_of(uri);
                (path.clone(), self.read(&path)?, cli::has_workflow_name(&path))
            }
        };
        Some(File { path, lines: Lines::new(text, self.encoding), is_yaml })
    }

    /// The name by which the editor knows a file, which need not be its real one.
    pub fn uri_of(&self, path: &Path) -> Option<Uri> {
        if let Some((uri, _)) = self.documents.iter().find(|(_, open)| open.path == path) {
            return Some(uri.clone());
        }
        let given = (self.folders.iter())
            .find_map(|(real, given)| Some(given.join(path.strip_prefix(real).ok()?)));
        Uri::from_file_path(given.as_deref().unwrap_or(path))
    }

    /// A buffer that is no file, such as a new one or an old revision, stands in the first folder.
    fn path_of(&self, uri: &Uri) -> PathBuf {
        let file = uri.to_file_path().filter(|_| uri.scheme().as_str() == "file");
        cli::real_path(&file.unwrap_or_else(|| {
            let folder = self.folders.keys().next().map_or(Path::new("."), PathBuf::as_path);
            folder.join(uri.as_str().replace(|c: char| !c.is_alphanumeric(), "-")).into()
        }))
    }

    fn read(&self, path: &Path) -> Option<Arc<str>> {
        self.texts().remove(path).or_else(|| Disk::default().read(path).ok())
    }

    fn is_workflow(&self, path: &Path) -> bool {
        let is_yaml = self.documents.values().any(|open| open.is_yaml && open.path == path);
        (is_yaml || cli::has_workflow_name(path))
            && self.read(path).is_some_and(|text| cli::is_meant_as_workflow(&text))
    }

    fn changed(&mut self, path: &Path) {
        if self.is_workflow(path) {
            self.workflows.entry(path.to_owned()).or_default();
            self.outdated.insert(path.to_owned());
        } else {
            self.workflows.remove(path);
        }
        self.outdate(|workflow| workflow.uses.contains(path));
    }

    fn outdate(&mut self, is_hit: impl Fn(&Workflow) -> bool) {
        let hit = self.workflows.iter().filter(|(_, workflow)| is_hit(workflow));
        self.outdated.extend(hit.map(|(root, _)| root.clone()));
        self.is_dirty = true;
    }

    fn search(&mut self) {
        if !std::mem::replace(&mut self.is_searched, true) {
            let folders: Vec<_> = self.folders.keys().cloned().collect();
            folders.iter().for_each(|folder| self.discover(folder, None));
        }
    }

    fn discover(&mut self, folder: &Path, depth: Option<usize>) {
        let found = cli::workflows_in(folder, depth).into_iter().map(|path| cli::real_path(&path));
        self.outdated.extend(found.filter(|root| !self.workflows.contains_key(root)));
        self.is_dirty = true;
    }

    /// Of a workflow that uses no open file, it is enough to learn which files it does use.
    fn refresh(&mut self, root: PathBuf) {
        // If the analysis panics, the old findings are gone, but the workflow is still known.
        let was_shown = self.workflows.entry(root.clone()).or_default().findings.take().is_some();
        if !self.is_workflow(&root) {
            self.workflows.remove(&root);
            return;
        }
        let texts = self.texts();
        let is_shown = |view: &View| texts.keys().any(|open| view.uses.contains(open));
        let glance = (!was_shown && !texts.contains_key(&root))
            .then(|| View::new(&root, &texts, &Want::Files))
            .filter(|view| !is_shown(view));
        let view = glance.unwrap_or_else(|| View::new(&root, &texts, &Want::Findings));
        let findings = is_shown(&view).then(|| Part::new(&root, view.analysis));
        self.workflows.insert(root, Workflow { uses: view.uses, findings });
    }
}
