use serde_json::json;

use crate::editor::{Editor, list};
use crate::{CHILD, INCLUDE, MAIN, PROMPT, in_each_style};

fn places(
    editor: &mut Editor,
    method: &str,
    name: &str,
    around: &str,
    with_declaration: bool,
) -> Vec<String> {
    let params = json!({"position": editor.at(name, around), "context": {"includeDeclaration": with_declaration}});
    let found = editor.ask(method, name, params).unwrap();
    list(&found).iter().map(|location| editor.show_location(location)).collect()
}

#[test]
fn definitions() {
    let cases = [
        (MAIN, "entry_point: pl‸an", "workflow.yaml:15 plan"),
        (MAIN, "to: pub‸lish}", "workflow.yaml:49 publish"),
        (MAIN, "input.to‸pic", "workflow.yaml:10 topic"),
        (MAIN, "when: sc‸ore", "workflow.yaml:40 score"),
        (MAIN, "rev‸iew_output", "workflow.yaml:36 review"),
        (MAIN, "do‸cs__search", "workflow.yaml:7 docs"),
        (MAIN, "bo‸dy:", "publish.yaml:5 body"),
        (MAIN, "output.u‸rl", "publish.yaml:14 url"),
        (MAIN, "prompts/wr‸ite.md", "prompts/write.md:1 "),
        (PROMPT, "section.ti‸tle", "workflow.yaml:25 title"),
        (INCLUDE, "output.no‸tes", "workflow.yaml:42 notes"),
    ];
    in_each_style(|editor| {
        for (name, around, wanted) in cases {
            assert_eq!(places(editor, "definition", name, around, false), [wanted], "{around}");
        }
    });
}

#[test]
fn references_reach_files_that_are_not_open() {
    in_each_style(|editor| {
        editor.open(CHILD);
        assert_eq!(
            places(editor, "references", CHILD, "bo‸dy:", true),
            ["publish.yaml:5 body", "publish.yaml:9 body", "workflow.yaml:53 body"]
        );
        assert_eq!(
            places(editor, "references", MAIN, "name: rev‸iew", false),
            [
                "prompts/parts/notes.md:1 review",
                "prompts/parts/notes.md:1 review",
                "workflow.yaml:34 review",
                "workflow.yaml:46 review"
            ]
        );
    });
}
