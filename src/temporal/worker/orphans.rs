//! Ends the scripts that a killed worker left on this machine, since their steps run again.

use std::fs;

use crate::host::run_folder::{Claim, RunFolder};
use crate::{private, process};

/// Where this worker notes its children.
pub struct Ledger {
    folder: RunFolder,
    _claim: Option<Claim>,
}

impl Ledger {
    pub async fn open(warn: fn(&str)) -> Self {
        let parent = private::home().join("workers");
        let folder = |id: String| RunFolder { path: parent.join(&id), id };
        for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
            let other = folder(entry.file_name().to_string_lossy().into_owned());
            // A worker notes no child before it has its lock.
            if other.work().exists()
                && !other.is_alive()
                && let Ok(_claim) = other.claim()
            {
                process::recover(&other.work()).await.iter().for_each(|warning| warn(warning));
                let _ = fs::remove_dir_all(&other.path);
            }
        }
        let folder = folder(uuid::Uuid::new_v4().simple().to_string());
        let this = Self { _claim: folder.claim().ok(), folder };
        this.clear();
        this
    }

    /// Call it when this worker has no children, so that the notes do not grow without end.
    pub fn clear(&self) {
        let _ = fs::remove_dir_all(self.folder.work());
        let _ = private::create_folder(&self.folder.work());
        process::record_children_in(self.folder.work());
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder.path);
    }
}
