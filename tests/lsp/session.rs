//! Whole sessions: typing, bursts of edits, bad requests, and the end.

use serde_json::{Value, json};

use crate::editor::Editor;
use crate::{FILES, INCLUDE, MAIN};

/// Short, since each of its characters costs four analyses.
const TYPED: &str = r#"workflow: {name: é, entry_point: a}
agents:
  - name: a
    prompt: |
      😀 {% if b is defined %}{{ b.output['k'] | upper }}{% endif %}
    output:
      v: {type: string, enum: [x, y]}
    routes:
      - {to: b, when: "{{ output.v == \"x\" }}"}
      - to: $end # done
  - name: b
    type: set
    values: {k: '{{ a.output.v }}'}
    routes:
      - to: a
        when: k != 'y'
      - to: $end
"#;

/// A panic in the server would come back as an error.
fn type_out(files: &[(&str, &str)], name: &str) {
    let mut editor = Editor::start(files, "utf-16", "\r\n");
    let text = editor.text(name);
    editor.splice(name, 0..text.len(), "");
    let keys = text.split_inclusive(|character| character != '\r');
    for (count, key) in keys.enumerate() {
        let end = editor.text(name).len();
        editor.splice(name, end..end, key);
        let position = editor.position(name, end + key.len());
        let other =
            ["documentSymbol", "semanticTokens/full", "definition", "prepareRename"][count % 4];
        for method in ["completion", "hover", other] {
            let answer = editor.ask(method, name, json!({"position": position}));
            assert!(answer.is_ok(), "{method} after:\n{}", editor.text(name));
        }
    }
    assert!(editor.diagnostics(name).iter().all(|found| found["severity"] != 1));
}

#[test]
fn a_workflow_can_be_typed_one_character_at_a_time() {
    type_out(&[(MAIN, TYPED)], MAIN);
}

#[test]
fn a_prompt_can_be_typed_one_character_at_a_time() {
    type_out(&FILES, INCLUDE);
}

#[test]
fn a_burst_of_edits_ends_with_the_diagnostics_of_the_last() {
    let mut editor = Editor::plain(&FILES);
    for _ in 0..200 {
        editor.replace(MAIN, "to: review", "to: nowhere");
        editor.replace(MAIN, "to: nowhere", "to: review");
    }
    editor.replace(MAIN, "to: publish}", "to: last}");
    editor.expect(MAIN, &["unknown-target workflow.yaml:44 last"]);
}

#[test]
fn requests_about_nothing_get_empty_answers() {
    let mut editor = Editor::plain(&FILES);
    for (name, line) in [(MAIN, 9999), ("missing.yaml", 0), ("prompts", 0)] {
        let params = json!({"position": {"line": line, "character": 9999}});
        assert_eq!(editor.ask("definition", name, params.clone()), Ok(Value::Null));
        assert!(editor.ask("completion", name, params).is_ok());
    }
}

#[test]
fn the_exit_code_tells_whether_shutdown_came_first() {
    for (shuts_down, code) in [(true, 0), (false, 1)] {
        let mut editor = Editor::plain(&FILES);
        editor.open(MAIN);
        if shuts_down {
            assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
        }
        editor.notify("exit", Value::Null);
        // Waiting would close standard input, which some editors leave open.
        let _input = editor.server.stdin.take();
        assert_eq!(editor.server.wait().unwrap().code(), Some(code));
    }
}
