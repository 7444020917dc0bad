//! Finding and opening the files that a file names.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::Reader;
use crate::diagnostic::{Diagnostic, Fix, rules, wording};
use crate::ir::Quoting;
use crate::limits;
use crate::registry::cache;
use crate::source::{FileId, Span, normalize};
use crate::syntax::Text;

/// What each use of a file counts for at least, so that tiny ones cannot be used without end.
const LEAST_COST: usize = 2048;

impl Reader<'_> {
    /// Opens the first file. One that cannot be read is reported, and stands as an empty source.
    pub fn open_root(&mut self, path: &Path) -> Option<FileId> {
        let real = self.files.canonical(path).unwrap_or_else(|_| path.to_owned());
        let error = match self.add(path.to_owned(), real.clone()) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        self.real_paths.push(real);
        let file = self.sources.add(path.to_owned(), "".into());
        self.report(unreadable(&path.to_string_lossy(), Span::new(file, 0..0), &error));
        None
    }

    /// Opens the file that `name`, written at `span`, names beside the file `base`.
    pub fn open(&mut self, base: FileId, name: &str, span: Span) -> io::Result<FileId> {
        if self.leaves_its_repository(base, Path::new(name)) {
            let reason = "it lies outside the repository that this file was fetched from";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
        }
        let mut path = self.beside(base, name);
        let real = self.files.canonical(&self.real_folder(base).join(name));
        // Through a symlink, the path that reads best may lead somewhere else.
        if let Ok(real) = &real
            && self.files.canonical(&path).ok().as_ref() != Some(real)
        {
            path.clone_from(real);
        }
        if !span.is_empty() {
            self.links.push((span, path.clone()));
        }
        self.add(path, real?)
    }

    /// Opens a file that `span` stands for without naming it.
    pub fn open_path(&mut self, path: PathBuf, span: Span) -> io::Result<FileId> {
        let real = self.files.canonical(&path)?;
        self.links.push((span, path.clone()));
        self.add(path, real)
    }

    /// Whether `base` was fetched, and a path beside it leads out of its tree, even to come back.
    /// The text can tell, since a tree has no links.
    pub fn leaves_its_repository(&self, base: FileId, path: &Path) -> bool {
        let folder = self.real_folder(base);
        let inside = cache::tree_of(folder).and_then(|tree| folder.strip_prefix(tree).ok());
        inside.is_some_and(|inside| {
            let first = normalize(&inside.join(path)).components().next().map(is_name);
            first == Some(false)
        })
    }

    /// Opens a file as [`Self::open`] does, and reports a failure.
    pub fn require(&mut self, base: FileId, name: &str, span: Span) -> Option<FileId> {
        let error = match self.open(base, name, span) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        let diagnostic = self.not_opened(base, name, span, &error);
        self.report(diagnostic);
        None
    }

    pub fn not_opened(
        &self,
        base: FileId,
        name: &str,
        span: Span,
        error: &io::Error,
    ) -> Diagnostic {
        let diagnostic = unreadable(name, span, error);
        if error.kind() != io::ErrorKind::NotFound {
            return diagnostic;
        }
        let (folder, file_name) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let names = self.files.list(&self.real_folder(base).join(folder)).unwrap_or_default();
        let near = wording::closest(file_name, names.iter().map(String::as_str))
            .map(|near| format!("{folder}{near}"))
            .or_else(|| {
                let beside = self.files.read(&self.real_folder(base).join(file_name));
                beside.is_ok().then(|| file_name.to_owned())
            });
        match near {
            Some(near) => {
                diagnostic.help(format!("did you mean `{near}`?")).fix(Fix::suggested(span, near))
            }
            None if name.contains("{{") => diagnostic.help("a path is not a template"),
            None if name.contains("${") || name.starts_with('~') => {
                diagnostic.help("neither `${VAR}` nor `~` is expanded in this path")
            }
            None => {
                let base = self.sources[base].path.display();
                diagnostic.help(format!("the path starts at the folder of `{base}`"))
            }
        }
    }

    /// The whole of an open file, for use at `span`. `None` once too much has been included.
    pub fn text_of(&mut self, file: FileId, span: Span) -> Option<Text> {
        self.count_included(file, span)?;
        let source = &self.sources[file].text;
        Some(Text {
            text: source.replace("\r\n", "\n"),
            span: Span::new(file, 0..source.len()),
            quoting: Quoting::Verbatim,
            is_file: true,
        })
    }

    pub(super) fn count_included(&mut self, file: FileId, span: Span) -> Option<()> {
        self.included_bytes += self.sources[file].text.len().max(LEAST_COST);
        if self.included_bytes <= limits::INCLUDED_BYTES {
            return Some(());
        }
        self.too_large(span, || {
            format!("included files add up to more than {} MiB", limits::INCLUDED_BYTES >> 20)
        });
        None
    }

    /// The file's path with symlinks resolved.
    pub fn real_path(&self, file: FileId) -> &Path {
        &self.real_paths[file.0 as usize]
    }

    pub fn real_folder(&self, file: FileId) -> &Path {
        self.real_path(file).parent().unwrap_or(Path::new(""))
    }

    /// The folder that `path` names beside the file `base`, as it reads best.
    pub fn folder_beside(&self, base: FileId, path: &Path) -> PathBuf {
        let (short, real) =
            (self.beside(base, &path.to_string_lossy()), self.real_folder(base).join(path));
        if self.files.canonical(&short).ok() == self.files.canonical(&real).ok() {
            short
        } else {
            real
        }
    }

    fn beside(&self, base: FileId, name: &str) -> PathBuf {
        normalize(&self.sources[base].path.with_file_name("").join(name))
    }

    fn add(&mut self, path: PathBuf, real: PathBuf) -> io::Result<FileId> {
        if let Some(&file) = self.by_real_path.get(&real) {
            return Ok(file);
        }
        let text = self.files.read(&path)?;
        if text.contains('\0') {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not text"));
        }
        let file = self.sources.add(path, text);
        self.real_paths.push(real.clone());
        self.by_real_path.insert(real, file);
        Ok(file)
    }
}

fn is_name(part: Component) -> bool {
    matches!(part, Component::Normal(_))
}

fn unreadable(name: &str, span: Span, error: &io::Error) -> Diagnostic {
    if error.kind() == io::ErrorKind::NotFound {
        return Diagnostic::new(rules::MISSING_FILE, span, format!("there is no file `{name}`"));
    }
    let reason = match error.get_ref() {
        Some(reason) => reason.to_string(),
        None => error.kind().to_string(),
    };
    Diagnostic::new(rules::UNREADABLE_FILE, span, format!("cannot read `{name}`: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::MemoryFiles;

    #[test]
    fn included_files_cannot_multiply_without_bound() {
        let (mut files, defines) = (MemoryFiles::default(), Default::default());
        for level in 0..40 {
            files
                .insert(format!("{level}.yaml"), format!("- !file {}.yaml\n", level + 1).repeat(2));
        }
        files.insert("40.yaml", "[]");
        let mut reader = Reader::new(&files, &defines);
        reader.included_bytes = limits::INCLUDED_BYTES - 100 * LEAST_COST;
        let root = reader.open_root(Path::new("0.yaml")).unwrap();
        assert!(reader.read::<serde_json::Value>(root).is_none());
        let raised: Vec<_> = reader.diagnostics.iter().map(|found| found.rule).collect();
        assert_eq!(raised, [rules::TOO_LARGE]);
    }
}
