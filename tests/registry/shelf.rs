//! A git repository on the disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Project;
use crate::{INDEX, caller, greeter};

pub struct Shelf {
    pub path: PathBuf,
}

impl Shelf {
    pub fn new(project: &Project, name: &str) -> Self {
        let shelf = Self { path: project.home().join(name) };
        fs::create_dir(&shelf.path).unwrap();
        shelf.git(&["init", "--quiet", "--initial-branch=trunk"]);
        shelf
    }

    /// A project that calls `reference`, and its registry `team`, whose greeter says "hello".
    pub fn with_caller(reference: &str) -> (Project, Self) {
        let project = Project::new(&caller(reference));
        let shelf = Self::new(&project, "shelf");
        shelf.write("index.yaml", INDEX);
        shelf.greet("hello");
        project.run(&["registry", "add", "team", &shelf.url()]).exits(0);
        (project, shelf)
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Commits a greeter that says `text`, and gives the commit.
    pub fn greet(&self, text: &str) -> String {
        self.write("flows/greet.yaml", &greeter(text));
        self.commit()
    }

    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        let output = git.args(args).current_dir(&self.path).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn go_offline(&self) {
        fs::rename(&self.path, self.path.with_extension("gone")).unwrap();
    }
}

pub fn cache(project: &Project) -> PathBuf {
    project.conductor_home().join("cache/git")
}

/// Every file under a folder, with its content.
pub fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => vec![(path.clone(), fs::read(path).unwrap())],
    };
    paths.into_iter().flat_map(read).collect()
}
