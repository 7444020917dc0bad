use super::support::model::{Model, Reply};
use super::*;

/// The fixture's workflow, with a test of one case that has these keys.
fn with_case(keys: &str) -> Project {
    let case = format!("version: 1\ninputs: {{topic: tides}}\ncases:\n  - name: one\n    {keys}\n");
    let project = Project::empty().file("workflow.test.yaml", case);
    for file in ["workflow.yaml", "child.yaml"] {
        project.write(file, fs::read(repository("fixtures/test").join(file)).unwrap());
    }
    project
}

/// Each case must get one diagnostic with these words, which starts at the `^` in its keys.
#[track_caller]
fn assert_findings(rule: &str, cases: &[(&str, &str)]) {
    for (keys, words) in cases {
        let place = format!("workflow.test.yaml:5:{}", keys.find('^').unwrap() + 5);
        let outcome = with_case(&keys.replace('^', "")).run(&["test"]).exits(1);
        let outcome = outcome.says(&format!("error[{rule}]")).says(words).says(&place);
        assert_eq!(outcome.stdout.matches("error[").count(), 1, "{}", outcome.stdout);
    }
}

#[test]
fn a_case_that_does_not_fit_its_workflow_is_not_run() {
    assert_findings(
        "invalid-test",
        &[
            ("steps: {^drft: hi}", "did you mean `draft`?"),
            ("steps: {^draft: []}", "holds no result"),
            ("steps: {^panel: hi}", "name each of its members"),
            ("steps: {draft: {^output: {result: hi}}}", "give it `reply`, `fail`, `kind`"),
            ("steps: {score: ^hi}", "takes no text"),
            ("steps: {score: {output: {marks: ^11, parts: []}}}", "must be at most 10"),
            ("steps: {score: {output: {^mark: 1, parts: []}}}", "did you mean `marks`?"),
            ("steps: {score: {^output: {parts: []}}}", "`marks` is missing"),
            (
                "steps: {score: {output: {marks: 1, parts: [{id: ^7}]}}}",
                "`parts[0].id` must be a string",
            ),
            ("steps: {lint: {output: {faults: ^none}}}", "must be a number"),
            ("steps: {lint: {exit_code: 1, ^fail: lost}}", "`fail` cannot go with `exit_code`"),
            ("steps: {draft: {kind: ^provider.exhuasted}}", "did you mean `provider.exhausted`?"),
            ("steps: {draft: {kind: ^git.rejected}}", "cannot raise `git.rejected`"),
            ("steps: {lint: {kind: ^script.exit}}", "write `exit_code: 1` instead"),
            ("steps: {lint: {fail: lost, ^details: {}}}", "`details` needs `kind`"),
            ("steps: {approve: ^shipp}", "did you mean `ship`?"),
            ("steps: {approve: {choose: ship, ^text: why}}", "asks for no text"),
            ("steps: {details: {answers: {^ton: dry}}}", "has no question `ton`"),
            ("steps: {polish: {steps: {^draft: hi}}}", "`child.yaml` has no step `draft`"),
            ("steps: {polish: {output: {^words: hi}}}", "did you mean `word`?"),
            ("steps: {polish: {}, ^each_part: {}}", "scripted twice"),
            ("inputs: {topic: ^3}", "must be a string"),
            ("inputs: {^topik: x}", "did you mean `topic`?"),
            ("expect: {path: [draft, ^polish]}", "no path can hold `polish`"),
            ("expect: {output: {^fault: 1}}", "did you mean `faults`?"),
        ],
    );
}

#[test]
fn a_run_that_differs_is_shown_where_it_does() {
    assert_findings(
        "test-failed",
        &[
            ("expect: {path: [draft, ^pause], output: {faults: 9}}", "went to `lint`, not `pause`"),
            ("expect: {path: [draft, ^lint]}", "went on to `pause`"),
            ("expect: {output: {^faults: 9}}", "`faults` is 1"),
            ("expect: {^failure: anything}", "did not fail"),
            ("expect: {sent: {draft: ^winds}}", "Write about tides for ${AUDIENCE}."),
            ("steps: {draft: [a, ^b, c]}", "never asked for the result for `draft`"),
            ("steps: {details: {answers: {tone: ^loud}}}", "takes only `dry` or `warm`"),
        ],
    );
}

#[test]
fn an_unexpected_failure_is_the_runs_own_diagnostic() {
    for expect in ["{}", "{failure: something else}", "{path: [draft, lint, pause]}"] {
        let project =
            with_case(&format!("steps: {{lint: {{fail: no disk}}}}\n    expect: {expect}"));
        let outcome = project.run(&["test"]).exits(1).says("error[step-failed]").says("no disk");
        outcome.says("workflow.yaml:").says("workflow.test.yaml:");
    }
}

#[test]
fn routes_that_no_case_took_are_listed() {
    let project = with_case("steps: {approve: ship}");
    let outcome = project.run(&["test", "workflow.yaml"]).exits(0).says("9 of 13 routes taken");
    outcome.says("child.yaml:8: attempt → attempt, when").says("approve → draft, by `redo`");
    project.run(&["test", "--strict"]).exits(1).says("1 case passed");
}

#[test]
fn files_that_cannot_be_used_fail_the_command() {
    for (text, words) in [
        ("version: 2\ntrials: []", "reads version 1"),
        ("version: 1\ncases: []", "no case to run"),
        ("version: 1\ncases: [{name: a, expected: {}}]", "did you mean `expect`?"),
        ("version: 1\nworkflow: gone.yaml\ncases: [{name: a}]", "gone.yaml"),
        ("", "must be a mapping"),
    ] {
        let project = with_case("").file("other.test.yml", text);
        project.run(&["test"]).exits(1).says(words).says("1 case passed");
    }
    Project::empty().run(&["test"]).exits(1).says("holds no `NAME.test.yaml`");
    with_case("").run(&["test", "--case", "two"]).exits(1).says("no case has `two`");
}

#[test]
fn variables_may_shape_the_workflow_case_by_case() {
    let workflow = "
workflow: {name: w, entry_point: '${START}'}
agents: [{name: a, type: set, value: a}, {name: b, type: set, value: b}]";
    let test = "
version: 1
cases:
  - {name: own, variables: {START: a}, expect: {path: [a]}}
  - {name: from the flag, expect: {path: [b]}}";
    let project = Project::new(workflow).file("workflow.test.yaml", test);
    project.run(&["test", "-D", "START=b"]).exits(0);
    project.call(&["test"]).env("START", "b").run().exits(1).says("1 case passed, 1 failed");
}

#[test]
fn a_step_is_real_only_if_its_case_asks() {
    let model = Model::script([Reply::text("truly")]);
    let workflow = "
workflow: {name: w, entry_point: ask, runtime: {provider: claude}}
agents:
  - {name: ask, prompt: Speak., routes: [{to: version}]}
  - {name: version, type: script, command: '${PROGRAM}', args: [--version]}
output: {said: '{{ ask.output.result }}', ran: '{{ \"conductor\" in version.output.stdout }}'}";
    let test = "
version: 1
cases:
  - {name: script, steps: {version: {real: true}}, expect: {output: {ran: true}}}
  - {name: model, steps: {ask: {real: true}}, expect: {output: {said: truly, ran: false}}}";
    let project = Project::new(workflow).file("workflow.test.yaml", test);
    let call = project.call(&["test"]).env("PROGRAM", env!("CARGO_BIN_EXE_conductor"));
    call.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "dummy").run().exits(0);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn calls_and_parts_of_a_run_can_be_expected() {
    let keys = "steps: {lint: [{exit_code: 1}, {}], polish: {steps: {attempt: [again, done]}}}
    expect:
      path_contains: [draft, draft, search, approve]
      calls: {draft: 2, each_part: 1, lint: {at_least: 1}, praise: {at_most: 1}, polish/attempt: 2}
      sent: {each_part/attempt: Say a word}
      not_sent: {draft: [winds, storms], polish/attempt: tides}
      output_contains: {draft: reply of, score: {parts: [{id: AA}]}, polished: [done], faults: 1.0}";
    with_case(keys).run(&["test"]).exits(0);
    assert_findings(
        "test-failed",
        &[
            ("expect: {path_contains: [lint, ^draft]}", "did not go to `draft` after `lint`"),
            ("expect: {calls: {^draft: 0}}", "`draft` ran 1 time"),
            ("expect: {calls: {^polish/attempt: {at_least: 2}}}", "`polish/attempt` ran 1 time"),
            ("expect: {not_sent: {draft: [winds, ^tides]}}", "Write about tides for"),
            ("expect: {not_sent: {polish/attempt: ^word}}", "was sent this text"),
            ("expect: {output_contains: {^draft: other}}", "`draft` is \"sample reply of draft\""),
            ("expect: {output_contains: {^score: {mark: 1}}}", "`score` has no field `mark`"),
            (
                "expect: {output_contains: {^score: {parts: [{id: B}]}}}",
                "`score.parts` has no item",
            ),
        ],
    );
    assert_findings(
        "invalid-test",
        &[
            ("expect: {not_sent: {^drft: x}}", "did you mean `draft`?"),
            ("expect: {calls: {^polish/atempt: 1}}", "did you mean `attempt`?"),
            ("expect: {calls: {^draft/attempt: 1}}", "`draft` calls no workflow"),
            ("expect: {calls: {^draft: {at_least: 2, at_most: 1}}}", "is more than"),
            ("expect: {output_contains: {^fault: 1}}", "did you mean `faults`?"),
        ],
    );
}

#[test]
fn results_are_written_as_junit() {
    let more = "  - {name: \"<a> & \\\"b\\\" \\e\\uffff\", expect: {calls: {draft: 0}}}\n  \
                - {name: unfit, steps: {drft: x}}";
    let project = with_case(&format!("expect: {{}}\n{more}")).file("bad.test.yaml", "");
    project.run(&["test", "--strict", "--junit", "out/results.xml"]).exits(1).says("1 case passed");
    let xml = project.read("out/results.xml");
    let pieces = xml.split(" time=\"").enumerate();
    let timeless = pieces.map(|(at, it)| if at == 0 { it } else { it.split_once('"').unwrap().1 });
    insta::assert_snapshot!(timeless.collect::<String>());
    with_case("").run(&["test", "--junit", "."]).exits(1).says("cannot write");
}

#[test]
fn a_tools_arguments_are_held_to_the_lock_as_in_a_run() {
    let workflow = "\
workflow:
  name: issue
  entry_point: fetch
  input: {id: {type: string}}
  runtime: {mcp_servers: {tracker: {command: tracker}}}
agents:
  - {name: fetch, type: mcp, server: tracker, tool: get, arguments: {id: '{{ workflow.input.id }}'}}
";
    let lock = r#"{"version": 1, "servers": {"tracker": {"tools": {"get": {
      "input_schema": {"type": "object", "properties": {"id": {"type": "integer"}}}}}}}}"#;
    let cases = "\
version: 1
cases:
  - {name: digits, inputs: {id: '7'}}
  - {name: a word, inputs: {id: seven}, expect: {failure: 'argument `id` of `tracker__get`'}}
";
    let project = Project::empty().file("issue.yaml", workflow).file("issue.lock.json", lock);
    project.file("issue.test.yaml", cases).run(&["test"]).exits(0).says("2 cases passed, 0 failed");
}
