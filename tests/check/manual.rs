//! The README, the manual and the examples say what the program does.

use std::path::{Path, PathBuf};

use crate::support::Project;
use crate::{NOTHING, listed, rules};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let manual = std::fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let manual = manual.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let read = |path: PathBuf| {
        (path.clone(), std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"))
    };
    manual.chain([root().join("README.md")]).map(read).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn every_whole_workflow_is_clean() {
    let mut checked = 0;
    for (path, page) in pages() {
        let is_whole = |block: &&str| {
            ["workflow:", "agents:"]
                .iter()
                .all(|key| block.lines().any(|line| line.starts_with(key)))
        };
        for block in blocks(&page, "yaml").into_iter().filter(is_whole) {
            assert_eq!(rules(block), NOTHING, "in {}:\n{block}", path.display());
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn example_output_is_current() {
    let mut checked = 0;
    for (path, page) in pages() {
        for (command, shown) in
            blocks(&page, "console").iter().filter_map(|block| block.split_once('\n'))
        {
            if ["check", "show", "policy"]
                .iter()
                .any(|it| command.starts_with(&format!("$ conductor {it} examples/")))
            {
                let args: Vec<&str> = command.split(' ').skip(2).collect();
                assert_eq!(
                    Project::empty().call(&args).dir(root()).run().stdout.trim_end(),
                    shown.trim_end(),
                    "in {}",
                    path.display()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

#[test]
fn links_resolve() {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        for link in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{link} in {}", path.display());
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(heading.is_empty() || has_heading(), "{link} in {}", path.display());
        }
    }
}

#[test]
fn the_broken_examples_give_their_findings() {
    let outcome = Project::empty()
        .call(&["check", "--format", "json"])
        .dir(root().join("examples/broken"))
        .run();
    assert_eq!(
        listed(&outcome.exits(1)),
        [
            "many-mistakes.yaml:6 error lost-restriction",
            "many-mistakes.yaml:19 warning uncovered-case",
            "many-mistakes.yaml:24 warning injection",
            "many-mistakes.yaml:27 error unknown-field",
            "many-mistakes.yaml:28 error type-mismatch",
            "skipped-step.yaml:27 warning maybe-not-run",
            "wrong-provider.yaml:9 error unsupported-transport",
        ]
    );
}
