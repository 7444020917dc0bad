use serde_json::json;

use crate::editor::Editor;
use crate::{CHILD, FILES, INCLUDE, MAIN, PROMPT, in_each_style};

fn rename(editor: &mut Editor, name: &str, around: &str, new: &str) -> Result<(), String> {
    let edit =
        editor.ask("rename", name, json!({"position": editor.at(name, around), "newName": new}))?;
    editor.apply(&edit);
    Ok(())
}

/// Renames the one thing that is called `old` in these files, and expects no trace of it.
#[track_caller]
fn renames_every(old: &str, files: &[(&str, &str)], around: &str) {
    let mut editor = Editor::plain(files);
    rename(&mut editor, files[0].0, around, "fresh").unwrap();
    for (name, text) in files {
        assert_eq!(editor.text(name), text.replace(old, "fresh"), "in {name}");
    }
}

#[test]
fn steps_inputs_and_fields_are_renamed_in_every_file() {
    let cases = [
        (INCLUDE, "if rev‸iew", "review", "critic"),
        (PROMPT, "input.to‸pic", "topic", "subject"),
        (MAIN, "sco‸re:", "score", "grade"),
        (PROMPT, "section.ti‸tle", "title", "heading"),
        (MAIN, "bo‸dy:", "body", "page"),
        (CHILD, "u‸rl:", "url", "link"),
    ];
    in_each_style(|editor| {
        for (name, around, old, new) in cases {
            let before = FILES.map(|(name, _)| editor.text(name));
            let range = editor
                .ask("prepareRename", name, json!({"position": editor.at(name, around)}))
                .unwrap();
            assert!(editor.show(name, &range).ends_with(&format!(" {old}")));
            rename(editor, name, around, new).unwrap();
            let wanted =
                before.map(|text| text.replace(old, new).replace("the subject", "the topic"));
            assert_eq!(FILES.map(|(name, _)| editor.text(name)), wanted);
        }
        editor.expect(MAIN, &[]);
    });
}

#[test]
fn every_kind_of_mention_is_renamed() {
    let workflow = r#"
workflow: {name: w, entry_point: STEP, context: {mode: explicit}}
agents:
  - name: STEP
    type: set
    values: {FIELD: "[1]"}
    output: {FIELD: {type: array}}
    routes: [{to: gate, when: "FIELD and output_FIELD"}, {to: ask}]
  - name: gate
    type: human_gate
    prompt: "{{ STEP['output']['FIELD'] }} {{ STEP.output.get('FIELD') }}"
    options: [{label: a, value: a, route: STEP}, {label: b, value: b, route: both}]
  - {name: ask, type: questions, questions: [{text: a}], allow_abort: true, abort_route: 'STEP'}
  - {name: MEMBER, input: [STEP.FIELD, "STEP.output.FIELD?"], prompt: a}
  - name: other
    prompt: |
      {{ 'STEP' in context.history }} {{ context.history[-1] == 'STEP' }}
      {{ context.history.count('STEP') }} {{ context.history | select('eq', 'STEP') | list }}
parallel:
  - {name: both, agents: [MEMBER, other], routes: [{to: each, when: "{{ output.outputs.MEMBER }}"}]}
for_each:
  - name: each
    type: for_each
    source: STEP.output.FIELD
    as: ITEM
    agent: {name: one, input: [both.outputs.MEMBER], prompt: "{{ ITEM }} {{ both.outputs.MEMBER.result }}"}
"#;
    for (old, around) in
        [("STEP", "ST‸EP"), ("FIELD", "FI‸ELD"), ("MEMBER", "MEM‸BER"), ("ITEM", "IT‸EM")]
    {
        renames_every(old, &[(MAIN, workflow)], around);
    }
}

#[test]
fn workflows_that_share_a_prompt_change_together() {
    let workflow = "workflow: {name: w, entry_point: a, input: {OLD: {type: string}}}\nagents: [{name: a, prompt: !file /p.md}]\n";
    let [near, far] = ["", "../../../"].map(|up| workflow.replace("/p.md", &format!("{up}p.md")));
    let files = [(MAIN, &*near), ("a/b/c/far.yaml", &far), ("p.md", "{{ workflow.input.OLD }}")];
    renames_every("OLD", &files, "O‸LD");
}

#[test]
fn inputs_that_are_passed_on_change_together() {
    let caller = "workflow: {name: w, entry_point: a, input: {OLD: {type: string}}}
agents: [{name: a, type: workflow, workflow: a.yaml, routes: [{to: b}]}, {name: b, type: workflow, workflow: b.yaml}]";
    let declaring = "workflow: {name: w, entry_point: a, input: {OLD: {type: string}}}\nagents: [{name: a, prompt: '{{ workflow.input.OLD }}'}]";
    let silent = declaring.replace(", input: {OLD: {type: string}}", "");
    renames_every("OLD", &[(MAIN, caller), ("a.yaml", declaring), ("b.yaml", &silent)], "O‸LD");
}

#[test]
fn a_rename_that_would_collide_or_break_is_refused() {
    let cases = [
        ("name: pl‸an", "review", "the step `review` already exists"),
        ("sco‸re:", "notes", "the output field `notes` already exists"),
        ("name: pl‸an", "workflow", "built-in name"),
        ("name: pl‸an", "my-plan", "templates could not read"),
        ("name: pl‸an", "null", "reserved word"),
        ("name: rev‸iew", "draft", "already means something else"),
        ("sco‸re:", "review_output", "would cause an error"),
        ("do‸cs:", "manual", "cannot be renamed"),
        ("max_it‸erations", "most", "no step, input or output field"),
    ];
    let mut editor = Editor::plain(&FILES);
    editor.replace(PROMPT, "Write", "{% set draft = 1 %}Write");
    for (around, new, reason) in cases {
        let refusal = rename(&mut editor, MAIN, around, new).expect_err(new);
        assert!(refusal.contains(reason), "{new}: {refusal}");
    }
    editor.replace(MAIN, "publish.yaml", "missing.yaml");
    assert!(
        rename(&mut editor, MAIN, "name: wr‸ite", "author").unwrap_err().contains("hides a use")
    );
    editor.replace(PROMPT, "{% endfor %}", "");
    assert!(
        rename(&mut editor, MAIN, "name: pl‸an", "outline").unwrap_err().contains("syntax error")
    );
}
