//! Files that are kept in the repository but derive from the code.

use std::path::Path;
use std::{env, fs};

/// Fails if the file at `path`, from the repository's root, does not hold `fresh`.
/// `UPDATE_GENERATED=1 cargo test` rewrites it instead.
#[track_caller]
pub fn assert_current(path: &str, fresh: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if read(path) == fresh {
        return;
    }
    let update = env::var_os("UPDATE_GENERATED").is_some();
    assert!(update, "{path} is stale: run `UPDATE_GENERATED=1 cargo test`");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, fresh).unwrap();
}

/// The same for the part of a page that lies between the lines `<!-- MARKER -->` and `<!-- /MARKER -->`.
#[track_caller]
pub fn assert_section_current(path: &str, marker: &str, fresh: &str) {
    let (open, close) = (format!("<!-- {marker} -->\n"), format!("<!-- /{marker} -->"));
    let page = read(path);
    let (before, rest) = page.split_once(&open).expect("the opening marker");
    let (_, after) = rest.split_once(&close).expect("the closing marker");
    assert_current(path, &format!("{before}{open}{fresh}{close}{after}"));
}

fn read(path: &str) -> String {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    // Git may have checked it out with Windows line ends.
    fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n")
}
