//! Tests with text in and text out.

use std::collections::BTreeSet;
use std::path::Path;

use crate::analysis::{Analysis, Settings, analyze};
use crate::diagnostic::{Level, rules};
use crate::source::MemoryFiles;

const ROOT: &str = "workflow.yaml";

/// Splits text at `# file: NAME` lines. A root without a `workflow` block gets one, at its end so that lines keep their numbers.
pub fn files(text: &str) -> MemoryFiles {
    let mut parts = text.split("\n# file: ");
    let mut root = format!("{}\n", parts.next().unwrap());
    if !root.lines().any(|line| line.starts_with("workflow:"))
        && let Some((_, rest)) = root.split_once("name: ")
    {
        let first = rest.split([',', '}', '\n', ' ']).next().unwrap();
        root += &format!("workflow: {{name: example, entry_point: {first}}}\n");
    }
    let mut files = MemoryFiles::default();
    files.insert(ROOT, root);
    for part in parts {
        let (name, text) = part.split_once('\n').unwrap_or((part, ""));
        files.insert(name.trim(), format!("{}\n", text.trim_end_matches('\n')));
    }
    files
}

pub fn analysis(text: &str, settings: &Settings) -> Analysis {
    analyze(Path::new(ROOT), &files(text), settings)
}

/// Compares the findings with the marks `# error: RULE` and `# warning: RULE` at the ends of lines.
/// Inside a template a mark is just more text.
fn compare(text: &str) -> Result<(), String> {
    let analysis = analysis(text, &Settings::default());
    let mut marked = BTreeSet::new();
    for (_, file) in analysis.sources.iter() {
        for (line, text) in (1..).zip(file.text.lines()) {
            let marks = text
                .split("# ")
                .skip(1)
                .filter(|mark| mark.starts_with("error: ") || mark.starts_with("warning: "));
            marked.extend(
                marks.map(|mark| format!("{}:{line} {}", file.path.display(), mark.trim())),
            );
        }
    }
    let mut report = String::new();
    let mut found = BTreeSet::new();
    for finding in &analysis.diagnostics {
        let file = &analysis.sources[finding.span.file];
        let level = if finding.is_error() { "error" } else { "warning" };
        let mark = format!(
            "{}:{} {level}: {}",
            file.path.display(),
            file.position(finding.span.start).line,
            finding.rule.name
        );
        if !marked.contains(&mark) {
            report += &format!("unexpected {mark}: {} {:?}\n", finding.message, finding.notes);
        }
        found.insert(mark);
    }
    marked.difference(&found).for_each(|mark| report += &format!("missing {mark}\n"));
    if report.is_empty() { Ok(()) } else { Err(report) }
}

/// Each file in `fixtures/check` holds cases, each after a line `# case: WHAT IT SHOWS`.
#[test]
fn fixtures_raise_what_they_mark() {
    let mut failures = String::new();
    let mut cases = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/check")).unwrap()
    {
        let path = entry.unwrap().path();
        for case in
            std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n").split("# case: ").skip(1)
        {
            let (title, text) = case.split_once('\n').unwrap();
            cases += 1;
            if let Err(difference) = compare(text) {
                failures +=
                    &format!("{}: {title}\n{difference}\n", path.file_name().unwrap().display());
            }
        }
    }
    assert!(cases > 0 && failures.is_empty(), "{failures}");
}

#[test]
fn workflow_that_is_checked_on_two_threads_has_each_finding_in_its_place() {
    let steps = 3 * crate::threads::FEWEST_STEPS;
    let step = |n: usize| {
        let (prompt, when, more, mark) = match n % 50 {
            7 => ("{{ s0.output.txet }}", "text == 'b'", "", "# error: unknown-field"),
            8 => ("{{ 1 + }}", "text == 'b'", "", "# error: template-syntax"),
            9 => ("Go.", "{{ output.txet }}", "", "# error: unknown-field"),
            10 => (
                "Go.",
                "text == 'b'",
                "provider: claude, context_tier: default,",
                "# warning: ignored-setting",
            ),
            _ => ("Go.", "{{ output.text == 'a' }}", "", ""),
        };
        let next = if n + 1 < steps { format!("s{}", n + 1) } else { "$end".into() };
        format!(
            "  - {{name: s{n}, prompt: '{prompt}', {more} output: {{text: {{type: string}}}}, \
             routes: [{{to: $end, when: \"{when}\"}}, to: {next}]}} {mark}\n"
        )
    };
    let header =
        "workflow: {name: large, entry_point: s0, limits: {max_iterations: 500}}\nagents:\n";
    assert_eq!(compare(&(header.to_owned() + &String::from_iter((0..steps).map(step)))), Ok(()));
}

#[test]
fn each_bad_example_raises_its_rule_and_its_good_example_does_not() {
    let mut failures = Vec::new();
    for (rule, example) in rules::all().filter_map(|rule| Some((rule, rule.example.as_ref()?))) {
        let mut settings = Settings::default();
        settings.levels.insert(rule.name.to_owned(), rule.level.max(Level::Warning));
        settings.lower.purpose = crate::lower::Purpose::Compile;
        let raised = |text| {
            analysis(text, &settings)
                .diagnostics
                .iter()
                .map(|found| (found.rule.name, found.level))
                .collect::<Vec<_>>()
        };
        let (bad, good) = (raised(example.bad), raised(example.good));
        if bad.iter().all(|(name, _)| *name != rule.name) {
            failures.push(format!("the bad example of {} raises {bad:?}", rule.name));
        }
        if good.iter().any(|&(name, level)| name == rule.name || level == Level::Error) {
            failures.push(format!("the good example of {} raises {good:?}", rule.name));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn rule_names_are_distinct() {
    let names: BTreeSet<_> = rules::all().map(|rule| rule.name).collect();
    assert_eq!(names.len(), rules::all().count());
}
