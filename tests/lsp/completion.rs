use serde_json::{Value, json};

use crate::editor::{Editor, list};
use crate::{FILES, INCLUDE, MAIN, PROMPT, in_each_style};

/// The items at the cursor in `new`, while it stands in place of `old`.
fn items(editor: &mut Editor, name: &str, old: &str, new: &str) -> Vec<Value> {
    let before = editor.text(name);
    let position = editor.replace(name, old, new);
    let items = editor.ask("completion", name, json!({"position": position})).unwrap();
    editor.splice(name, 0..editor.text(name).len(), &before);
    list(&items).to_vec()
}

/// Each case replaces some text, and lists labels that must be offered, or with `!` must not be.
fn check(name: &str, cases: &[(&str, &str, &str)]) {
    in_each_style(|editor| {
        for (old, new, wanted) in cases {
            let items = items(editor, name, old, new);
            let labels: Vec<_> = items.iter().map(|item| item["label"].as_str().unwrap()).collect();
            assert_eq!(labels.is_empty(), wanted.is_empty(), "{new}: {labels:?}");
            for label in wanted.split_whitespace() {
                let is_offered = labels.contains(&label.trim_start_matches('!'));
                assert_eq!(is_offered, !label.starts_with('!'), "{label} in {new}: {labels:?}");
            }
        }
    });
}

const STEP_LINE: &str = "    description: Splits the topic";
const LAST_ROUTE: &str = "      - to: $end\n";

#[test]
fn keys_fit_the_kind_of_step() {
    check(
        MAIN,
        &[
            (STEP_LINE, "    sys‸", "system_prompt retry type !command !prompt"),
            (STEP_LINE, "    ‸", "system_prompt !name"),
            (STEP_LINE, "    ‸", "execution restart settings_dir fusion_tier auto_tier"),
            (STEP_LINE, "    execution:\n      ‸", "profile secrets"),
            (STEP_LINE, "    restart:\n      mode: ‸", "rerun fail !reuse"),
            ("    type: workflow\n", "    type: workflow\n    ‸\n", "max_depth !prompt"),
            (
                "agents:\n",
                "agents:\n  - name: x\n    type: script\n    co‸\n",
                "command args !model",
            ),
            ("agents:\n", "agents:\n  - ‸\n", "name type"),
            (LAST_ROUTE, "      - to: $end\n        w‸\n", "when !to"),
            (LAST_ROUTE, "      - {to: $end, ‸\n", "when !to"),
            (STEP_LINE, "    retry:\n      ma‸", "max_attempts backoff"),
            ("title: {type: string}", "title: {type: string, ‸}", "enum nullable"),
            ("\nagents:", "\npar‸\nagents:", "parallel for_each !agents"),
            ("      body: ", "      b‸\n      other: ", "body"),
        ],
    );
}

#[test]
fn values_are_words_and_steps() {
    check(
        MAIN,
        &[
            ("provider: claude", "provider: ‸", "copilot claude-agent-sdk !name"),
            ("provider: claude", "provider:\n      ‸", "name base_url"),
            ("type: workflow", "type: hu‸", "human_gate script"),
            ("text: {type: string}", "text: {type: ‸", "string number"),
            (STEP_LINE, "    retry: {retry_on: [timeout, ‸]}", "provider_error !timeout"),
            ("entry_point: plan", "entry_point: ‸", "plan publish !$end"),
            (
                LAST_ROUTE,
                "      - to: $end\n      - on_error: ‸\n",
                "step.render_failed true !script.exit",
            ),
            (
                LAST_ROUTE,
                "      - to: $end\n      - on_error: [step.‸]\n",
                "step.render_failed !true",
            ),
            (LAST_ROUTE, "      - {on_error: true, to: $end, when: \"{{ e‸ }}\"}\n", "error"),
            (
                LAST_ROUTE,
                "      - {on_error: true, to: $end, when: \"{{ error.‸ }}\"}\n",
                "kind details",
            ),
            (LAST_ROUTE, "      - {on_error: true, to: $end, when: e‸}\n", "error_kind"),
            (LAST_ROUTE, "      - {to: $end, when: \"{{ e‸ }}\"}\n", "output !error"),
            (LAST_ROUTE, "      - {on_error: true, retry: {‸}}\n", "max jitter !max_attempts"),
            ("to: review", "to: \"re‸", "review $end !upload"),
            (
                "\noutput:",
                "\nparallel:\n  - name: both\n    agents: [plan, ‸\noutput:",
                "write !plan !publish",
            ),
            (STEP_LINE, "    description: The ‸", ""),
        ],
    );
}

#[test]
fn references_paths_servers_and_tools() {
    let each = "
for_each:
  - name: each
    type: for_each
    source: plan.output.sections
    as: part
    agent: {name: one, prompt: a}";
    let call = "agents:\n  - name: x\n    type: mcp\n    server:";
    check(
        MAIN,
        &[
            (STEP_LINE, "    input: [‸", "workflow.input.topic review.output review.output.score"),
            (STEP_LINE, "    input:\n      - review.output.‸", "score notes"),
            (STEP_LINE, "    input:\n      - workflow.input.t‸", "topic"),
            (
                "\noutput:",
                "\nfor_each:\n  - name: each\n    source: plan.output.‸\noutput:",
                "sections",
            ),
            ("\noutput:", &format!("{each}\n    key_by: ‸\noutput:"), "title"),
            (
                "\noutput:",
                &format!("{each}\n    key_by: title\noutput:")
                    .replace("prompt: a", "prompt: '{{ ‸'"),
                "part _index _key",
            ),
            ("!file prompts/write.md", "!file ‸", "prompts/"),
            ("!file prompts/write.md", "!file prompts/w‸", "write.md parts/"),
            ("workflow: publish.yaml", "workflow: ./‸", "publish.yaml !workflow.lock.json"),
            ("[docs__search]", "[docs__search, ‸]", "docs__fetch"),
            ("command: docs-server", "command: docs-server\n        tools: [‸]", "search fetch"),
            ("agents:\n", &format!("{call} ‸\n"), "docs"),
            ("agents:\n", &format!("{call} docs\n    tool: ‸\n"), "search fetch"),
            (
                "agents:\n",
                &format!("{call} docs\n    tool: search\n    arguments:\n      ‸\n"),
                "query limit",
            ),
        ],
    );
}

#[test]
fn templates_while_half_typed() {
    let block = "{{ write.output.text }}\n";
    let quoted = "\"😀 {{ write.output.text }}\"";
    check(
        MAIN,
        &[
            (block, "{{ ‸\n", "plan write workflow !publish !output"),
            (block, "{{ plan.output.‸ }}\n", "sections"),
            (block, "{{ plan.output['‸\n", "sections"),
            (block, "{{ broken. }} {% if (workflow.input.‸\n", "topic"),
            (block, "{% for part in plan.output.sections %}\n      {{ part.‸\n", "title"),
            (block, "{{ write.output.text | ‸\n", "upper default !plan"),
            (block, "{{ write.output.text.‸\n", "strip"),
            (block, "{% if review is ‸\n", "defined"),
            (block, "{% ‸\n", "if endfor"),
            (block, "{{ write.output.text }} wri‸\n", ""),
            (quoted, "\"😀 {{ review.output.‸", "score verdict"),
            (quoted, "'😀 {{ review.output.s‸'", "score"),
            (quoted, "{{ review.‸", "output"),
            (quoted, "\"{{ review.output.verdict == \\\"‸", "approve revise"),
            (
                "output.verdict == 'approve' }}\"",
                "output.verdict == '‸ }}\"",
                "approve revise !plan",
            ),
            ("output.verdict == 'approve' }}\"", "output.verdict in ['approve', '‸\"", "revise"),
            ("{{ publish.output.url }}\"", "{{ publish.output.‸", "url"),
        ],
    );
}

#[test]
fn bare_conditions() {
    let old = "score > 8 and review_output.score < 11";
    check(
        MAIN,
        &[
            (old, "‸", "score verdict plan_output workflow_input !plan"),
            (old, "score > 8 and workflow_input.‸", "topic"),
            (old, "verdict == '‸", "approve revise"),
            (old, "verdict != ‸", "approve score"),
        ],
    );
}

#[test]
fn prompt_files_of_a_workflow_that_is_not_open() {
    check(
        PROMPT,
        &[
            ("{{ section.title }}", "{{ ‸", "section loop plan"),
            ("{{ section.title }}", "{{ section.‸", "title"),
            ("parts/notes.md\" %}", "parts/‸", "notes.md"),
        ],
    );
    check(
        INCLUDE,
        &[
            ("review.output.notes }}{% endif %}", "review.output.‸", "notes score"),
            ("Mind this", "{% include '‸", "parts/"),
        ],
    );
}

#[test]
fn a_syntax_error_elsewhere_is_skipped() {
    let mut editor = Editor::plain(&FILES);
    editor.replace(MAIN, STEP_LINE, "    desc");
    let items = items(&mut editor, MAIN, "to: review", "to: ‸");
    assert!(items.iter().any(|item| item["label"] == "publish"), "{items:?}");
}

#[test]
fn an_item_has_its_type_and_replaces_what_was_typed() {
    let cases = [
        ("{{ publish.output.url", "{{ review.output.sc‸", "score", "😀 {{ review.output.score }}"),
        ("to: publish}", "to: $e‸}", "$end", "to: $end}"),
        ("== 'approve'", "== ‸", "revise", "== 'revise' }}"),
        (STEP_LINE, "    sys‸", "system_prompt", "    system_prompt: "),
    ];
    in_each_style(|editor| {
        for (old, new, label, result) in cases {
            let position = editor.replace(MAIN, old, new);
            let items = editor.ask("completion", MAIN, json!({"position": position})).unwrap();
            let item = list(&items).iter().find(|item| item["label"] == label).expect(label);
            assert!(label != "score" || item["detail"] == "number", "{item}");
            editor.apply(&json!({"changes": {editor.uri(MAIN).as_str(): [item["textEdit"]]}}));
            assert!(editor.text(MAIN).contains(result), "{}", editor.text(MAIN));
        }
    });
}

#[test]
fn new_files_and_data_files_get_keys_but_foreign_ones_do_not() {
    let workflow = "workflow: {name: a, entry_point: a}\nagents:\n  - name: a\n    routes: !file routes.yaml\n";
    let files = [
        (MAIN, workflow),
        ("routes.yaml", "- to: $end\n"),
        ("new.yaml", ""),
        ("ci.yaml", "jobs: {}\n"),
    ];
    let mut editor = Editor::plain(&files);
    assert_eq!(items(&mut editor, "new.yaml", "", "wo‸")[0]["label"], "workflow");
    assert_eq!(items(&mut editor, "routes.yaml", "$end", "‸")[0]["label"], "a");
    assert_eq!(items(&mut editor, "routes.yaml", "$end", "$end\n  ‸")[0]["label"], "when");
    assert!(items(&mut editor, "ci.yaml", "{}\n", "{}\n‸").is_empty());
}

#[test]
fn models_are_those_that_the_provider_has_in_service() {
    check(
        MAIN,
        &[
            (STEP_LINE, "    model: ‸", "claude-sonnet-4-6 !claude-sonnet-4-5 !gpt-5.5"),
            (STEP_LINE, "    provider: openai\n    model: gpt-‸", "gpt-5.5 !gpt-4o !claude-opus-5"),
            (STEP_LINE, "    provider: copilot\n    validator: {model: ‸}", "claude-opus-5.5"),
            ("provider: claude", "provider: {name: openai}\n    default_model: ‸", "gpt-6.1-terra"),
        ],
    );
    let mut editor = Editor::plain(&FILES);
    let position = editor.replace(MAIN, STEP_LINE, "    model: claude-so‸nnet-4-5");
    let items = editor.ask("completion", MAIN, json!({"position": position})).unwrap();
    let replaced = editor.bytes(MAIN, &items[0]["textEdit"]["range"]);
    assert_eq!(&editor.text(MAIN)[replaced], "claude-sonnet-4-5");
}

#[test]
fn profiles_and_secrets_come_from_the_environments() {
    let document = "{profiles: {clean: {backend: local}}, secrets: {token: {source: {env: T}}}}";
    let files = [&FILES[..], &[(".conductor/environments/prod.yaml", document)]].concat();
    let mut editor = Editor::plain(&files);
    for (new, label) in [
        ("    execution: {profile: ‸}", "clean"),
        ("    execution: {secrets: [{ref: ‸}]}", "token"),
    ] {
        let items = items(&mut editor, MAIN, STEP_LINE, new);
        assert_eq!(Vec::from_iter(items.iter().map(|item| &item["label"])), [label]);
    }
}
