//! Writes a commit's files. A checkout would not do: it makes links, and runs the user's filters
//! as the repository directs, so that one commit could give different files.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::Error;
use super::command::Git;
use crate::ir::Commit;
use crate::limits::{FETCHED_BYTES, FETCHED_FILES};
use crate::source::stays_inside;

struct Blob<'a> {
    id: &'a str,
    path: &'a str,
    bytes: u64,
    is_executable: bool,
}

pub fn write_tree(git: &Git, commit: &Commit, folder: &Path) -> Result<(), Error> {
    let listing = git.ask(&["ls-tree", "-r", "-z", "--long", commit.as_str()])?;
    let listing = String::from_utf8_lossy(&listing);
    let blobs = Vec::from_iter(listing.split('\0').filter_map(regular_file));
    check(&blobs).map_err(Error::Failed)?;

    let ids = String::from_iter(blobs.iter().flat_map(|blob| [blob.id, "\n"]));
    let mut contents = BufReader::new(git.filter(&["cat-file", "--batch"], &ids)?);
    fs::create_dir(folder)?;
    for blob in &blobs {
        // Each is a line of header, the content, and a line end.
        contents.skip_until(b'\n')?;
        write(blob, (&mut contents).take(blob.bytes), folder)
            .map_err(|error| Error::Failed(format!("cannot write its `{}`: {error}", blob.path)))?;
        contents.skip_until(b'\n')?;
    }
    Ok(())
}

/// Reads `MODE TYPE ID SIZE\tPATH`. Links and submodules have other modes.
fn regular_file(entry: &str) -> Option<Blob<'_>> {
    let (facts, path) = entry.split_once('\t')?;
    let [mode, "blob", id, bytes] = Vec::from_iter(facts.split_whitespace())[..] else {
        return None;
    };
    let blob = Blob { id, path, bytes: bytes.parse().ok()?, is_executable: mode == "100755" };
    mode.starts_with("100").then_some(blob)
}

fn check(blobs: &[Blob]) -> Result<(), String> {
    if blobs.len() > FETCHED_FILES {
        return Err(format!("it has more than the limit of {FETCHED_FILES} files"));
    }
    if blobs.iter().map(|blob| blob.bytes).sum::<u64>() > FETCHED_BYTES {
        return Err(format!("its files are larger than the limit of {} MiB", FETCHED_BYTES >> 20));
    }
    let is_unsafe = |path: &str| {
        !stays_inside(path) || path.split(['/', '\\']).any(|it| it.eq_ignore_ascii_case(".git"))
    };
    match blobs.iter().find(|blob| is_unsafe(blob.path)) {
        Some(blob) => Err(format!("it has a file with the unsafe path `{}`", blob.path)),
        None => Ok(()),
    }
}

/// The file is read-only, so that no editor changes what a commit stands for.
fn write(blob: &Blob, mut content: impl Read, folder: &Path) -> io::Result<()> {
    let path = folder.join(blob.path);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let mut file = File::create_new(&path)?;
    if io::copy(&mut content, &mut file)? != blob.bytes {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut permissions = file.metadata()?.permissions();
    if blob.is_executable {
        #[cfg(unix)]
        std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, 0o755);
    }
    permissions.set_readonly(true);
    file.set_permissions(permissions)
}
