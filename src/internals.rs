//! The stages one by one, for benchmarks and fuzzers. No promise is made about any of this.

use std::path::Path;

use serde_json::Value;

use crate::analysis::{self, Settings};
use crate::check::{self, Query};
use crate::lower::{self, Options};
use crate::source::{FileId, MemoryFiles};
use crate::{template, yaml};

const ROOT: &str = "workflow.yaml";

/// A lowered workflow.
pub struct Lowered(lower::Lowered);

fn files(workflow: &str) -> MemoryFiles {
    let mut files = MemoryFiles::default();
    files.insert(ROOT, workflow);
    files
}

/// Builds the YAML tree, on one thread.
pub fn yaml(text: &str) {
    std::hint::black_box(yaml::parse_whole(FileId(0), text));
}

/// Whether the text parses as a template.
pub fn template(text: &str) -> bool {
    template::parse(text).is_ok()
}

/// Whether the text parses as a condition without braces.
pub fn condition(text: &str) -> bool {
    template::parse_bare(text).is_ok()
}

/// Whether the text works as a template, and as a condition, on the keys of `data`.
pub fn render(text: &str, data: &Value) -> (bool, bool) {
    let data = &crate::data::Data::from(data.clone());
    let engine = template::Engine::new(Default::default());
    (engine.render(text, &Default::default(), data).is_ok(), engine.holds(text, data).is_ok())
}

/// From text to IR.
pub fn lower(workflow: &str) -> Lowered {
    Lowered(lower::lower(Path::new(ROOT), &files(workflow), &Options::default()))
}

/// The passes over the IR. Gives the number of findings.
pub fn passes(Lowered(lowered): &Lowered) -> usize {
    let mut found = Vec::new();
    if let Some(program) = &lowered.program {
        check::check(program, &lowered.sources, &Query::default(), &mut found);
    }
    found.len()
}

/// All of `check`. Gives the number of findings, and panics if one has a place that is not in its file.
pub fn check(workflow: &str) -> usize {
    let analysis = analysis::analyze(Path::new(ROOT), &files(workflow), &Settings::default());
    for found in &analysis.diagnostics {
        let edits = found.fix.iter().flat_map(|fix| &fix.edits).map(|edit| edit.span);
        for span in found.related.iter().map(|label| label.span).chain(edits).chain([found.span]) {
            assert!(analysis.sources[span.file].text.get(span.range()).is_some(), "{found:?}");
        }
    }
    analysis.diagnostics.len()
}

/// All of `check`, with `settings` as the project's `conductor.toml`. Gives the number of findings.
pub fn check_under(workflow: &str, settings: &str) -> usize {
    let mut files = files(workflow);
    files.insert(analysis::Config::FILE_NAME, settings);
    analysis::analyze(Path::new(ROOT), &files, &Settings::default()).diagnostics.len()
}

/// Whether the text is a plan that could be run.
pub fn plan(text: &str) -> bool {
    let (path, files) = (Path::new("plan.json"), MemoryFiles::default());
    !analysis::analyze_plan(path, text, &files, &Settings::default()).has_errors()
}
