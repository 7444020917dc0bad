//! What the IR holds. Diagnostics are tested by the cases in `fixtures/check`.

use super::*;
use crate::check::testing::files;
use crate::ir::*;
use crate::source::MemoryFiles;

const ROOT: &str = "workflow.yaml";

fn lowered(text: &str, options: &Options) -> Lowered {
    lower(Path::new(ROOT), &files(text), options)
}

fn program(text: &str, options: &Options) -> Program {
    let Lowered { program, diagnostics, .. } = lowered(text, options);
    assert!(!diagnostics.iter().any(Diagnostic::is_error), "{diagnostics:#?}");
    program.unwrap()
}

fn models(program: &Program) -> Vec<&Model> {
    program.model_steps().map(|(_, model)| model).collect()
}

fn rules_of(lowered: &Lowered) -> Vec<&'static str> {
    lowered.diagnostics.iter().map(|found| found.rule.name).collect()
}

fn defining(name: &str, value: &str, purpose: Purpose) -> Options {
    Options { purpose, defines: [(name.into(), value.into())].into(), ..Options::default() }
}

const FAMILY: &str = "\
workflow:
  name: root
  entry_point: a
  runtime: {provider: {name: claude, api_key: '${KEY}'}, working_dir: src, max_agent_iterations: 7}
tools: [disk__read]
agents:
  - {name: a, prompt: A}
  - {name: b, prompt: B, provider: openai, tools: [], working_dir: docs}
  - {name: c, type: workflow, workflow: flows/child.yaml}
  - {name: d, type: workflow, workflow: ./flows/../flows/child.yaml}
# file: flows/child.yaml
workflow: {name: child, entry_point: e, runtime: {provider: {name: hermes, api_key: '${OTHER}'}}}
agents:
  - {name: e, prompt: E}
  - {name: f, type: workflow, workflow: ../workflow.yaml}
";

#[test]
fn a_model_step_holds_what_applies_to_it() {
    let program = program(FAMILY, &Options::default());
    let describe = |model: &&Model| {
        let tools = model.tools.limit().map(<[_]>::len);
        let folder = model.working_dir.as_ref().map(|folder| folder.text.clone());
        (model.provider.name, tools, folder, model.max_agent_iterations.map(|max| max.get()))
    };
    let expected = [
        (Provider::Claude, Some(1), Some("src".into()), Some(7)),
        (Provider::Openai, Some(0), Some("docs".into()), Some(7)),
        (Provider::Claude, None, None, Some(7)),
    ];
    assert_eq!(models(&program).iter().map(describe).collect::<Vec<_>>(), expected);
    let variables: Vec<_> = program.variables.iter().map(|it| &*it.reference.0).collect();
    assert_eq!(variables, ["${KEY}"]);
}

#[test]
fn each_file_is_lowered_once() {
    let program = program(FAMILY, &Options::default());
    let paths: Vec<_> = program.workflows.iter().map(|workflow| workflow.path.as_path()).collect();
    assert_eq!(paths, [Path::new(ROOT), Path::new("flows/child.yaml")]);
    let callee = |(_, step): (_, &Step)| match &step.kind {
        StepKind::Call(call) => Some(call.callee.value),
        _ => None,
    };
    let callees: Vec<_> = program.steps().filter_map(callee).collect();
    assert_eq!(callees, [1, 1, 0].map(|id| Callee::Local(WorkflowId(id))));
}

#[test]
fn the_flag_replaces_the_whole_default_provider() {
    let program =
        program(FAMILY, &Options { provider: Some(Provider::Copilot), ..Options::default() });
    let providers: Vec<_> = models(&program).iter().map(|model| model.provider.name).collect();
    assert_eq!(providers, [Provider::Copilot, Provider::Openai, Provider::Copilot]);
    assert!(program.runtime.endpoint.api_key.is_none() && program.variables.is_empty());
}

#[test]
fn variables_are_fixed_in_code_and_kept_in_text() {
    let text = "\
workflow:
  name: x
  entry_point: a
  description: ${UNUSED}
  runtime:
    mcp_servers:
      one: {command: one}
      two: {command: two, env: {A: '${TOKEN}'}}
agents:
  - name: a
    prompt: \"${N} {{ ${N} + ${M:-2} }} $${N} {{ '$${N}' }}\"
    routes: [{to: $end, when: 'score > ${N}'}]
";
    let program = program(text, &defining("N", "41", Purpose::Compile));
    assert_eq!(models(&program)[0].prompt.text, "${N} {{ 41 + 2 }} $${N} {{ '${N}' }}");
    assert_eq!(program.root().steps[0].routes[0].when.as_ref().unwrap().text, "score > 41");
    let uses: Vec<_> = program.variables.iter().map(|it| (&*it.reference.0, it.server)).collect();
    assert_eq!(uses, [("${TOKEN}", Some(ServerId(1))), ("${N}", None)]);

    assert_eq!(rules_of(&lowered(text, &Options::default())), [""; 0]);
    let refused = lowered(text, &defining("OTHER", "", Purpose::Compile));
    assert_eq!(rules_of(&refused), ["unfixed-variable"; 2]);
    assert_eq!(refused.sources.slice(refused.diagnostics[0].span), "${N}");
}

#[test]
fn offsets_lead_back_through_every_style_of_scalar() {
    for (written, word) in [
        ("é {{ word }}", "word"),
        ("one\n      two {{ word }}", "word"),
        ("'it''s\n\n      {{ word }} ''x'''", "word"),
        (r#""\"\u00e9\ud83d\ude00\x20\n\t{{ word }}""#, "word"),
        ("\"a\\\n      \\ b {{ w\\x6frd }}\"", "w\\x6frd"),
        ("|2\n        \"a\\n\n\n      {{ word }}", "word"),
        (">-\n      a\n      b\n\n        {{ word }}", "word"),
        ("'{{ ${LONG_NAME:-1} + ${E:-} word }}'", "word"),
        ("'{{ 1 + ${NAME:-word} }}'", "${NAME:-word}"),
        ("!file p.md\n# file: p.md\n'a'\n\n  \\ {{ word }}", "word"),
    ] {
        let text = format!(
            "workflow: {{name: x, entry_point: a}}\nagents:\n  - name: a\n    prompt: {written}\n"
        );
        let crlf = text.replace('\n', "\r\n").replace("# file: p.md\r", "# file: p.md");
        for text in [text, crlf] {
            let Lowered { program, sources, .. } = lowered(&text, &Options::default());
            let prompt = &models(program.as_ref().unwrap())[0].prompt.clone();
            let (at, offsets) = (prompt.text.find("word").unwrap(), prompt.offsets(&sources));
            let span = offsets.span(at..at + "word".len());
            assert_eq!(sources.slice(span), word, "{text}");
            assert_eq!(offsets.offset(span.start), at, "{text}");
        }
    }
}

#[test]
fn a_computed_include_runs_but_does_not_compile() {
    let text = "\
agents:
  - {name: a, prompt: !file prompts/a.md}
# file: prompts/a.md
{% include workflow.name ~ '.md' %}
# file: prompts/deep/b.md
${SET} ${UNSET} {{ ${UNSET} }}
";
    assert_eq!(rules_of(&lowered(text, &Options::default())), [""; 0]);
    assert_eq!(
        rules_of(&lowered(text, &defining("SET", "", Purpose::Compile))),
        ["computed-include"]
    );
    let program = program(text, &defining("SET", "", Purpose::Run));
    let names: Vec<_> = models(&program)[0].prompt.includes.iter().map(|it| &*it.name).collect();
    assert_eq!(names, ["a.md", "deep/b.md"]);
    assert_eq!(program.variables.len(), 1);
}

#[test]
fn a_file_that_is_not_a_workflow_gets_one_message() {
    for (text, rule) in [
        (None, "missing-file"),
        (Some(""), "not-a-workflow"),
        (Some("# only a comment\n"), "not-a-workflow"),
        (Some("\u{7f}ELF\0\0"), "unreadable-file"),
        (Some("- a\n- b\n"), "not-a-workflow"),
        (Some("on: push\non: pull\njobs: {{ x }}\n"), "not-a-workflow"),
        (Some("a: b: c\nd: 'e\n"), "invalid-yaml"),
    ] {
        let mut files = MemoryFiles::default();
        text.into_iter().for_each(|text| files.insert(ROOT, text));
        let lowered = lower(Path::new(ROOT), &files, &Options::default());
        assert_eq!(rules_of(&lowered), [rule], "{text:?}");
        assert!(lowered.program.is_none());
    }
}

#[test]
fn a_damaged_lock_is_reported() {
    let text = "\
workflow: {name: x, entry_point: a, runtime: {mcp_servers: {one: {command: one}}}}
agents: [{name: a, prompt: A}]
# file: workflow.lock.json
";
    let whole = format!("{text}{{\"version\": 1, \"servers\": {{}}}}");
    assert!(program(&whole, &Options::default()).lock.is_some());
    assert_eq!(rules_of(&lowered(&format!("{text}{{"), &Options::default())), ["invalid-lock"]);
}

#[test]
fn applying_a_fix_removes_its_finding() {
    let mut text = "\
workflow:
  name: x
  version: 1.0
  entry_point: a
  input:
    n: number
agents:
  - name: a
    command: ls
    args: -l
    routes:
      - b
  - name: b
    promt: {{ a.output.stdout }} isn't \"it\"
    input: [a]
    routes:
      - to: \"end\"
"
    .to_owned();
    for _ in 0..10 {
        let fixes =
            lowered(&text, &Options::default()).diagnostics.into_iter().filter_map(|it| it.fix);
        let Some(edit) = fixes.flat_map(|fix| fix.edits).next() else { break };
        text.replace_range(edit.span.range(), &edit.text);
    }
    let fixed = lowered(&text, &Options::default());
    assert_eq!(rules_of(&fixed), ["no-effect"], "{text}");
    assert_eq!(
        models(&fixed.program.unwrap())[0].prompt.text,
        "{{ a.output.stdout }} isn't \"it\""
    );
}

#[test]
fn no_prefix_of_a_workflow_panics() {
    let cases = include_str!("../../fixtures/check/keys.yaml");
    let text = cases.split("# case: ").nth(1).unwrap().split_once('\n').unwrap().1;
    let root = text.split("# file: ").next().unwrap();
    for end in (0..root.len()).step_by(29) {
        let mut files = files(text);
        files.insert(ROOT, &root[..end]);
        let analysis = crate::analysis::analyze(Path::new(ROOT), &files, &Default::default());
        for found in &analysis.diagnostics {
            assert!(
                analysis.sources[found.span.file].text.get(found.span.range()).is_some(),
                "{found:?}"
            );
        }
    }
}
