//! Likely fixes. Each case in `fixtures/fix` is a workflow, and the same after `--fix --unsafe`.

use std::fs;

use crate::support::Project;
use crate::{NOTHING, findings};

/// A project of the files in `text`, which a line `# file: NAME` separates.
fn files(text: &str) -> Vec<(&str, String)> {
    let mut parts = text.split("# file: ");
    let mut root = parts.next().unwrap().to_owned();
    if !root.contains("entry_point") {
        root.insert_str(0, "workflow: {name: w, entry_point: a, limits: {max_iterations: 50}}\n");
    }
    let others = parts.map(|part| part.split_once('\n').unwrap());
    [("workflow.yaml", root)]
        .into_iter()
        .chain(others.map(|(name, it)| (name, it.into())))
        .collect()
}

/// The text before and after. As in a patch, a line starts with `-` if it goes, and `+` if it comes.
fn sides(case: &str) -> [String; 2] {
    [('-', '+'), ('+', '-')].map(|(own, other)| {
        let lines = case.lines().filter(|line| !line.starts_with(other));
        let lines = lines.map(|line| line.strip_prefix([own, ' ']).unwrap_or(line));
        lines.collect::<Vec<_>>().join("\n").trim_end().to_owned() + "\n"
    })
}

#[test]
fn fixtures_are_fixed_as_they_show_however_they_are_saved() {
    let encodings: [fn(&str) -> String; 2] =
        [|text| text.into(), |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    let (mut failures, mut cases) = (String::new(), 0);
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/fix")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap().replace("\r\n", "\n");
        for (title, case) in text.split("# case: ").skip(1).map(|it| it.split_once('\n').unwrap()) {
            let [before, after] = sides(case);
            cases += 1;
            for encode in encodings {
                let project = Project::empty();
                files(&before).iter().for_each(|(name, text)| project.write(name, encode(text)));
                let outcome = project.run(&["check", "workflow.yaml", "--fix", "--unsafe"]);
                let wrong =
                    files(&after).into_iter().find(|(name, it)| project.read(name) != encode(it));
                // A case that changes nothing must have a finding to leave alone, and any other none.
                if wrong.is_some() || outcome.stdout.is_empty() == (before == after) {
                    let text = project.read(wrong.map_or("workflow.yaml", |(name, _)| name));
                    failures +=
                        &format!("== {title}\n{text}\n{}{}\n", outcome.stdout, outcome.stderr);
                    break;
                }
            }
        }
    }
    assert!(cases > 0 && failures.is_empty(), "{failures}");
}

const SKIPPING: &str = "\
workflow: {name: w, entry_point: a, input: {go: {type: boolean}}}
agents:
  - {name: a, type: set, value: x, routes: [{to: b, when: '{{ workflow.input.go }}'}, {to: $end}]}
  - {name: b, type: set, values: {word: there}}
output:
  plain: '{{ b.output.word }}'
  default: \"{{ b.output.word | default('nothing') | upper }}\"
  json: \"{{ {'word': b.output.word, 'a': a.output} | tojson }}\"
  size: '{{ b.output.word | length }}'
  absent: \"{{ 'yes' if b.output.word is not defined else 'no' }}\"
";

#[test]
fn a_guard_keeps_the_result_and_gives_one_where_the_run_failed() {
    let project = Project::new(SKIPPING);
    let run = |go: &str| project.run(&["run", "workflow.yaml", "-i", &format!("go={go}")]);
    let before = run("true").exits(0).json();
    run("false").exits(1);
    project.run(&["check", "--fix"]).says("fixed 0").says("`--fix --unsafe` may fix 5");
    project.run(&["check", "--diff", "--unsafe"]).exits(1).says("5 findings would be fixed");
    assert_eq!(project.read("workflow.yaml"), SKIPPING);
    project.run(&["check", "--fix", "--unsafe"]).exits(0).says("fixed 5 findings");
    assert_eq!(findings(&project, &[]), NOTHING);
    assert_eq!(run("true").exits(0).json(), before);
    let skipped = serde_json::json!({
        "plain": "", "default": "NOTHING", "json": {"word": null, "a": "x"}, "size": 0, "absent": "yes",
    });
    assert_eq!(run("false").exits(0).json(), skipped);
}

#[test]
fn only_the_selected_rule_is_fixed() {
    let project = Project::new(&format!("{SKIPPING}  typo: '{{{{ a.outptu }}}}'\n"));
    project.run(&["check", "--fix", "--unsafe", "--errors-only"]).exits(0).says("fixed 1 finding");
    assert_eq!(findings(&project, &[]).len(), 5);
    project.run(&["check", "--fix", "--unsafe", "--select", "injection"]).says("fixed 0");
    project.run(&["check", "--unsafe"]).exits(2);
}

#[test]
fn a_fix_that_is_a_decision_is_offered_but_not_applied() {
    let step = format!(
        "system_prompt: Use {}, routes: [{{to: $end, when: \"{{{{ output.result == 'x' }}}}\"}}]",
        crate::token()
    );
    let project = Project::new(&crate::workflow("", &step));
    let outcome = project.run(&["check", "--fix", "--unsafe", "--format", "json"]).says("fixed 0");
    assert!(!outcome.stdout.contains(&crate::token()));
    let found = outcome.json();
    let titles = found["diagnostics"].as_array().unwrap().iter().map(|it| &it["fix"]["title"]);
    assert_eq!(Vec::from_iter(titles), ["replace with `${TOKEN}`", "add `{to: $end}` to `routes`"]);
}
