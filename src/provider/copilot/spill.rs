//! Tool results that were too large for the model, which the program saves to files.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// A private folder for one conversation. It is removed if nothing was saved in it.
pub struct SpillFolder(PathBuf);

/// A folder that has been moved aside, and that returns when this is dropped.
pub struct Hidden {
    folder: SpillFolder,
    aside: PathBuf,
}

impl SpillFolder {
    pub fn create(parent: &Path, session: &str) -> io::Result<Self> {
        let path = parent.join(format!("copilot-{session}"));
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The program deletes its files when their session ends, but later steps may have their paths.
    pub fn hide(self) -> Option<Hidden> {
        let aside = self.0.with_extension("kept");
        fs::rename(&self.0, &aside).ok()?;
        Some(Hidden { folder: self, aside })
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        let _ = fs::rename(&self.aside, self.folder.path());
    }
}

impl Drop for SpillFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_survive_their_deletion_and_an_unused_folder_goes() {
        let parent = tempfile::tempdir().unwrap();
        let [used, unused] = ["a", "b"].map(|id| SpillFolder::create(parent.path(), id).unwrap());
        let file = used.path().join("result.txt");
        fs::write(&file, "large").unwrap();

        let hidden = [used, unused].map(SpillFolder::hide);
        assert!(fs::remove_file(&file).is_err());
        drop(hidden);

        assert_eq!(fs::read_to_string(file).unwrap(), "large");
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
    }
}
