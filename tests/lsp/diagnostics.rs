use serde_json::json;

use crate::editor::{Editor, list};
use crate::{CHILD, FILES, INCLUDE, LOCK, MAIN, PROMPT, in_each_style};

#[test]
fn diagnostics_follow_unsaved_edits() {
    in_each_style(|editor| {
        editor.open(MAIN);
        editor.expect(MAIN, &[]);
        editor.replace(MAIN, "to: publish}", "to: pubilsh}");
        editor.expect(MAIN, &["unknown-target workflow.yaml:44 pubilsh"]);
        editor.replace(MAIN, "pubilsh", "publish");
        editor.expect(MAIN, &[]);
    });
}

#[test]
fn diagnostics_match_check_and_have_related_places() {
    let mut editor = Editor::plain(&FILES);
    editor.replace(
        MAIN,
        "    description: Splits the topic",
        "    session_key: one\n    timeout: 5",
    );
    editor.replace(MAIN, "write.output.text }}\n", "write.output.txt }}\n");
    let found = editor.diagnostics(MAIN);
    editor.project.write(MAIN, editor.text(MAIN));
    let checked = editor.project.run(&["check", MAIN, "--format", "json"]).json();
    let checked = list(&checked["diagnostics"]);
    assert_eq!(found.len(), checked.len());
    for (ours, theirs) in found.iter().zip(checked) {
        assert_eq!(ours["code"], theirs["code"]);
        assert_eq!(ours["message"].as_str().unwrap().lines().next(), theirs["message"].as_str());
        assert_eq!(ours["severity"] == 1, theirs["severity"] == "error");
    }
    let cause = &found[0]["relatedInformation"][0]["location"];
    assert!(editor.show_location(cause).starts_with("workflow.yaml:5 "), "{cause}");
}

#[test]
fn a_prompt_is_checked_by_a_workflow_that_is_not_open() {
    in_each_style(|editor| {
        editor.replace(INCLUDE, "output.notes", "output.nots");
        editor.expect(INCLUDE, &["unknown-field prompts/parts/notes.md:1 nots"]);
        editor.close(INCLUDE);
        editor.expect(INCLUDE, &[]);
    });
}

#[test]
fn an_edit_shows_its_effect_in_files_that_are_not_open() {
    let mut editor = Editor::plain(&FILES);
    editor.replace(MAIN, "title:", "heading:");
    editor.expect(PROMPT, &["unknown-field prompts/write.md:3 title"]);
    editor.close(MAIN);
    editor.expect(PROMPT, &[]);
}

#[test]
fn editing_a_sub_workflow_refreshes_its_caller() {
    let mut editor = Editor::plain(&FILES);
    editor.replace(CHILD, "url:", "link:");
    editor.expect(MAIN, &["unknown-field workflow.yaml:58 url"]);
    editor.replace(CHILD, "to: $end", "to: nowhere");
    editor.expect(CHILD, &["unknown-target publish.yaml:11 nowhere"]);
}

#[test]
fn editing_the_lock_file_refreshes_its_workflow() {
    let mut editor = Editor::plain(&FILES);
    editor.replace(LOCK, "\"search\"", "\"find\"");
    editor.expect(MAIN, &["unknown-tool workflow.yaml:18 search"]);
    editor.replace(LOCK, "\"find\"", "\"search\"");
    editor.expect(MAIN, &[]);
}

#[test]
fn changes_on_the_disk_are_watched() {
    let mut editor = Editor::plain(&FILES);
    editor.wait(|editor| editor.asked.iter().any(|it| it["method"] == "client/registerCapability"));
    let save = |editor: &mut Editor, name: &str, text: &str| {
        editor.project.write(name, text);
        let changes = json!([{"uri": editor.uri(name), "type": 1}]);
        editor.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}));
    };
    editor.replace(MAIN, "prompts/write.md", "new/write.md");
    editor.expect(MAIN, &["missing-file workflow.yaml:30 new/write.md"]);
    save(&mut editor, "new/write.md", "Write.");
    editor.expect(MAIN, &[]);

    editor.replace(MAIN, "output.url", "output.link");
    editor.expect(MAIN, &["unknown-field workflow.yaml:58 link"]);
    save(&mut editor, "conductor.toml", "[rules]\nunknown-field = \"off\"\n");
    editor.expect(MAIN, &[]);
}

#[test]
fn other_files_get_no_diagnostics() {
    let manual = format!("```yaml\n{}```\n", FILES[0].1);
    let others = [
        ("compose.yaml", "services:\n  web: [unclosed\n"),
        ("crew.yaml", "agents:\n  - role: writer\n"),
        ("README.md", &manual),
    ];
    let mut editor = Editor::plain(&others);
    for (name, _) in others {
        editor.open(name);
        assert!(editor.diagnostics(name).is_empty(), "{name}");
    }
}

#[test]
fn a_file_that_was_never_saved_is_checked() {
    let mut editor = Editor::plain(&[]);
    editor.open("new.yaml");
    editor.splice("new.yaml", 0..0, "workflow: {name: a, entry_point: b}\nagents: []\n");
    editor.expect("new.yaml", &["unknown-target new.yaml:1 b"]);
}

#[test]
fn a_policy_is_proved_again_at_each_edit() {
    let workflow =
        "workflow: {name: demo, entry_point: ask}\nagents:\n  - {name: ask, prompt: Hi}\n";
    let policy = "[[policy]]\nname = 'reads'\nsteps = ['ask']\nmay = ['read']\n";
    let mut editor = Editor::plain(&[(MAIN, workflow), ("conductor.toml", policy)]);
    editor.open(MAIN);
    editor.expect(MAIN, &["policy-broken workflow.yaml:3 ask"]);
    editor.replace(MAIN, "Hi}", "Hi, builtin_tools: [read]}");
    editor.expect(MAIN, &[]);
}
