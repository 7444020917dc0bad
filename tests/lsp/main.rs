//! The language server, driven over the protocol through the real binary.

mod actions;
mod completion;
mod diagnostics;
mod editor;
mod hover;
mod navigation;
mod outline;
mod protocol;
mod rename;
mod session;
#[path = "../support/mod.rs"]
pub mod support;

use editor::Editor;

const MAIN: &str = "workflow.yaml";
const PROMPT: &str = "prompts/write.md";
const INCLUDE: &str = "prompts/parts/notes.md";
const CHILD: &str = "publish.yaml";
const LOCK: &str = "workflow.lock.json";

/// A project without errors. Most names in it stand after an emoji on their line.
const FILES: [(&str, &str); 5] = [
    (MAIN, include_str!("project/workflow.yaml")),
    (PROMPT, include_str!("project/prompts/write.md")),
    (INCLUDE, include_str!("project/prompts/parts/notes.md")),
    (CHILD, include_str!("project/publish.yaml")),
    (LOCK, include_str!("project/workflow.lock.json")),
];

/// Runs a test on that project with each kind of column and of line end.
fn in_each_style(test: impl Fn(&mut Editor)) {
    for (encoding, line_end) in
        [("utf-16", "\n"), ("utf-16", "\r\n"), ("utf-8", "\n"), ("utf-8", "\r\n")]
    {
        println!("with {encoding} and {line_end:?}");
        test(&mut Editor::start(&FILES, encoding, line_end));
    }
}
