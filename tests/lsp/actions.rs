use serde_json::{Value, json};

use crate::editor::{Editor, list};
use crate::{FILES, MAIN, PROMPT, in_each_style};

/// The actions for the only diagnostic in a file.
fn actions(editor: &mut Editor, name: &str) -> Vec<Value> {
    let found = editor.diagnostics(name);
    assert_eq!(found.len(), 1, "{found:#?}");
    let params = json!({"range": found[0]["range"], "context": {"diagnostics": found}});
    list(&editor.ask("codeAction", name, params).unwrap()).to_vec()
}

#[test]
fn a_diagnostic_brings_its_own_fix() {
    in_each_style(|editor| {
        for (name, old, new) in
            [(MAIN, "to: publish}", "to: pubilsh}"), (PROMPT, ".title", ".titel")]
        {
            let before = editor.text(name);
            editor.replace(name, old, new);
            let fix = actions(editor, name).remove(0);
            assert_eq!(fix["kind"], "quickfix");
            editor.apply(&fix["edit"]);
            assert_eq!(editor.text(name), before);
        }
    });
}

#[test]
fn a_rule_can_be_allowed_on_its_line() {
    let cases = [
        (MAIN, "input.topic", "input.other", "    # conductor: allow[unknown-input]\n    prompt:"),
        (
            MAIN,
            "write.output.text }}\n",
            "write.output.a }}\n",
            "output.a }}{# conductor: allow[unknown-field] #}\n",
        ),
        (
            MAIN,
            "\"😀 {{ publish.output.url",
            "\"😀\n    {{ publish.output.b",
            "  # conductor: allow[unknown-field]\n  address",
        ),
        (PROMPT, ".title }}", ".c -}}", ".c -}}{# conductor: allow[unknown-field] -#}\n"),
    ];
    in_each_style(|editor| {
        for (name, old, new, result) in cases {
            editor.replace(name, old, new);
            let allow = actions(editor, name).pop().unwrap();
            editor.apply(&allow["edit"]);
            editor.expect(name, &[]);
            let text = editor.text(name);
            assert!(text.replace('\r', "").contains(result), "{text}");
            assert!([0, text.matches('\n').count()].contains(&text.matches('\r').count()));
        }
    });
}

#[test]
fn both_meanings_of_a_missing_native_tools_are_offered() {
    let providers = [
        "claude-agent-sdk # ours",
        "'claude-agent-sdk'",
        "{name: claude-agent-sdk}",
        "\n      name: claude-agent-sdk # ours\n      auth_mode: auto",
    ];
    for provider in providers {
        for (index, word) in ["claude_code", "none"].into_iter().enumerate() {
            let workflow = format!(
                "workflow:\n  name: w\n  entry_point: a\n  runtime:\n    provider: {provider}\nagents: [{{name: a, prompt: Go.}}]\n"
            );
            let mut editor = Editor::plain(&FILES);
            editor.splice(MAIN, 0..editor.text(MAIN).len(), &workflow);
            let fix = actions(&mut editor, MAIN).remove(index);
            editor.apply(&fix["edit"]);
            editor.expect(MAIN, &[]);
            assert!(editor.text(MAIN).contains(&format!("native_tools: {word}")));
        }
    }
}

#[test]
fn a_rule_that_cannot_be_allowed_has_no_such_action() {
    let mut editor = Editor::plain(&FILES);
    editor.replace(MAIN, "to: publish}", "to: nothing_like_it}");
    assert_eq!(actions(&mut editor, MAIN), [] as [Value; 0]);
}
