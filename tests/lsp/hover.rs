use serde_json::json;

use crate::editor::Editor;
use crate::{FILES, INCLUDE, MAIN, PROMPT, in_each_style};

#[track_caller]
fn says(editor: &mut Editor, name: &str, around: &str, wanted: &[&str]) {
    let hover = editor.ask("hover", name, json!({"position": editor.at(name, around)})).unwrap();
    let text = hover["contents"]["value"].as_str().unwrap_or_default();
    wanted
        .iter()
        .for_each(|part| assert!(text.contains(part), "no {part:?} at {around:?} in:\n{text}"));
    let covered = &editor.text(name)[editor.bytes(name, &hover["range"])];
    assert!(around.replace('‸', "").contains(covered), "{covered:?} at {around:?}");
}

#[test]
fn error_routes() {
    in_each_style(|editor| {
        editor.open(MAIN);
        let route =
            "      - {on_error: step.render_failed, when: \"{{ error.path }}\", to: $end}\n";
        editor.replace(MAIN, "      - to: $end\n", &format!("      - to: $end‸\n{route}"));
        says(editor, MAIN, "on_‸error", &["when the step fails"]);
        says(editor, MAIN, "step.ren‸der_failed", &["built-in error", "own templates"]);
        says(editor, MAIN, "{{ err‸or.path", &["kind", "message", "details"]);
    });
}

#[test]
fn keys_values_providers_and_tools() {
    in_each_style(|editor| {
        editor.open(MAIN);
        says(editor, MAIN, "max_‸iterations", &["How many steps may run"]);
        says(editor, MAIN, "😀\", ty‸pe", &["The input's type"]);
        says(editor, MAIN, "type: work‸flow", &["Runs another workflow"]);
        says(
            editor,
            MAIN,
            "cla‸ude",
            &["Messages API", "| http and sse servers, OAuth | refused |"],
        );
        says(editor, MAIN, "docs__se‸arch", &["Finds pages in the manual", "\"query\""]);
        says(editor, MAIN, "| up‸per", &["upper()"]);
        says(editor, MAIN, "entry_point: p‸lan", &["plan.output: {sections:", "Splits the topic"]);
    });
}

#[test]
fn an_expression_has_its_type_and_says_whether_its_step_has_run() {
    in_each_style(|editor| {
        says(
            editor,
            MAIN,
            "write.output.te‸xt",
            &["write.output.text: string", "`write` has surely run"],
        );
        says(editor, MAIN, "output.ver‸dict ==", &["'approve' | 'revise'", "surely run"]);
        says(editor, MAIN, "review_output.sc‸ore", &["number", "From 0 to 10", "surely"]);
        says(editor, PROMPT, "section.ti‸tle", &["section.title: string"]);
        says(editor, INCLUDE, "if rev‸iew is", &["`review` may not have run"]);
        says(editor, INCLUDE, "review.output.no‸tes", &["`review` has surely run"]);
        editor.replace(PROMPT, "workflow.input.topic", "review.output.score");
        says(editor, PROMPT, "output.sc‸ore", &["number", "`review` may not have run"]);
    });
}

#[test]
fn prose_has_no_hover() {
    let mut editor = Editor::plain(&FILES);
    let position = editor.at(PROMPT, "Write ab‸out");
    assert_eq!(editor.ask("hover", PROMPT, json!({"position": position})), Ok(json!(null)));
}

#[test]
fn a_model_is_described_as_its_provider_lists_it() {
    let text = "workflow: {name: a, entry_point: a, runtime: {default_model: gpt-5.6-sol}}
agents: [{name: a, prompt: Hi., provider: openai, model: gpt-5.6-sol}, {name: b, model: gpt-5-mini}]";
    let mut editor = Editor::plain(&[(MAIN, text)]);
    says(&mut editor, MAIN, "default_model: gpt-5.6-s‸ol", &["$4 in, $20 out"]);
    says(
        &mut editor,
        MAIN,
        "openai, model: gpt-5.6-s‸ol",
        &["$5 in", "922,000 tokens", "xhigh, max"],
    );
    says(&mut editor, MAIN, "gpt-5-m‸ini", &["retired on 2026-10-19"]);
}
