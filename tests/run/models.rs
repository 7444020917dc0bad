//! What surrounds a model call: instructions, skills, validators, dialogs, limits and cost.

use serde_json::json;

use crate::support::Project;
use crate::support::model::{Model, Reply};
use crate::{RESUME, RUN, data_of, edit, project, with_model, workflow};

const CLAUDE: &str = "runtime: {provider: claude, default_model: m}";
/// Each scripted reply costs a dollar.
const PRICE: &str = "cost: {pricing: {m: {input_per_mtok: 9000, output_per_mtok: 10000}}}";

fn verdict(fields: serde_json::Value) -> Reply {
    Reply::call("final_result", fields)
}

fn one_step(settings: &str) -> Project {
    let rest = format!(
        "agents: [{{name: a, prompt: Greet., {settings}}}]\noutput: {{said: '{{{{ a.output.result }}}}'}}"
    );
    project(CLAUDE, &rest)
}

#[test]
fn the_message_is_instructions_then_skills_then_prompt_then_guidance() {
    let child = "agents: [{name: a, prompt: THE-PROMPT, skills: [./skills]}]";
    let project = project(
        &format!("{CLAUDE}\ninstructions: [ROOT]"),
        "agents: [{name: a, type: workflow, workflow: child.yaml}]",
    )
    .file("child.yaml", workflow("instructions: [CHILD]", child))
    .file("skills/tea/SKILL.md", "---\nname: tea\ndescription: d\n---\nTHE-SKILL")
    .file(".git/HEAD", "")
    .file("AGENTS.md", "FARTHER")
    .file("app/AGENTS.md", "NEARER")
    .file(
        ".github/instructions/app.instructions.md",
        "---\r\napplyTo: 'docs/*, app/**'\r\n---\r\nSCOPED",
    )
    .file(".github/instructions/web.instructions.md", "---\napplyTo: web/**\n---\nELSEWHERE")
    .file("app/extra.md", "\u{feff}GIVEN");
    let model = Model::script([Reply::text("ok")]);
    let flags = ["--workspace-instructions", "--instructions", "extra.md", "--guidance", "GUIDED"];
    let call = project
        .call(&[&["run", "../workflow.yaml", "--print-loaded-instructions"], &flags[..]].concat());
    with_model(call.dir(project.path("app")), &model).run().exits(0).says("app.instructions.md");
    let prompt = model.requests()[0].prompt();
    let order = ["NEARER", "SCOPED", "ROOT", "GIVEN", "CHILD", "THE-SKILL", "THE-PROMPT", "GUIDED"];
    assert!(order.map(|word| prompt.find(word).expect(word)).is_sorted(), "{prompt}");
    assert!(!prompt.contains("FARTHER") && !prompt.contains("ELSEWHERE"), "{prompt}");
}

#[test]
fn a_validator_never_fails_its_step() {
    let objection = || verdict(json!({"passed": false, "issues": ["Too cold."]}));
    for (later, expected) in [
        (vec![objection(), Reply::text("warm")], "warm"),
        (vec![objection(), Reply::error(400, "no")], "cold"),
        (vec![Reply::error(400, "no")], "cold"),
        (vec![verdict(json!({"passed": true, "issues": []}))], "cold"),
    ] {
        let calls = 1 + later.len();
        let model = Model::script([Reply::text("cold")].into_iter().chain(later));
        let project = one_step("validator: {criteria: Be warm., model: judge}");
        assert_eq!(with_model(project.call(RUN), &model).run().exits(0).json()["said"], expected);
        let requests = model.requests();
        assert_eq!((requests.len(), &requests[1].body["model"]), (calls, &json!("judge")));
    }
}

#[test]
fn an_answer_that_awaits_its_validator_is_not_paid_for_twice() {
    let model = Model::script([
        Reply::text("hi"),
        Reply::hang(),
        verdict(json!({"passed": true, "issues": []})),
    ]);
    let project = one_step("validator: {criteria: Be warm.}");
    let mut run = with_model(project.call(RUN), &model).command.spawn().unwrap();
    model.wait_for_requests(2);
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(with_model(project.call(RESUME), &model).run().exits(0).json()["said"], "hi");
}

#[test]
fn a_dialog_runs_the_step_again_with_its_transcript() {
    let opening =
        || [Reply::text("hello?"), verdict(json!({"trigger": true, "question": "Whom?"}))];
    let project = one_step("dialog: {trigger_prompt: If unsure.}");
    let model = Model::script(
        opening().into_iter().chain([Reply::text("Noted."), Reply::text("hello Ada")]),
    );
    let run = with_model(project.call(RUN), &model).stdin("1\nGreet Ada\nDone\n").run();
    assert_eq!(run.exits(0).says("Whom?").says("Noted.").json()["said"], "hello Ada");
    assert!(model.requests()[3].prompt().contains("user: Greet Ada"));

    for (flags, replies) in [(&[][..], "2\n"), (&[], ""), (&["--skip-gates"], "1\nx\n")] {
        let model = Model::script(opening());
        let run = with_model(project.call(&[RUN, flags].concat()), &model).stdin(replies).run();
        assert_eq!(run.exits(0).json()["said"], "hello?");
    }
}

#[test]
fn a_conversation_prompt_guides_only_the_turns_of_the_talk() {
    let project =
        one_step("dialog: {trigger_prompt: If unsure., conversation_prompt: Use French.}");
    let opening = [Reply::text("hello?"), verdict(json!({"trigger": true, "question": "Whom?"}))];
    let model = Model::script(opening.into_iter().chain(["Bien.", "hello Ada"].map(Reply::text)));
    with_model(project.call(RUN), &model).stdin("1\nGreet Ada\ndone\n").run().exits(0);
    let guided = model.requests().into_iter().map(|it| it.system().contains("Use French."));
    assert_eq!(Vec::from_iter(guided), [false, false, true, false]);
}

#[test]
fn a_step_that_takes_too_long_is_cancelled() {
    let (model, project) = (Model::answering(|_| Reply::hang()), one_step("timeout_seconds: 1"));
    with_model(project.call(RUN), &model).run().exits(1).says("timed out after 1 s");
    assert_eq!(data_of(&project, "workflow_failed")[0]["error_type"], "AgentTimeoutError");
}

#[test]
fn a_missing_working_directory_fails_before_any_call() {
    let (model, project) = (Model::script([]), one_step("working_dir: 'a/../{{ workflow.name }}'"));
    let missing = project.path("demo").display().to_string();
    with_model(project.call(RUN), &model).run().exits(1).says("is not a folder").says(&missing);
    assert!(model.requests().is_empty());
}

fn spender(limits: &str) -> Project {
    project(
        &format!("{CLAUDE}\n{PRICE}\nlimits: {limits}"),
        "agents:
  - {name: a, prompt: Go., routes: [{to: a, when: 'context_iteration < 5'}, {to: $end}]}",
    )
}

#[test]
fn spend_carries_over_a_resume_and_a_raised_budget_applies() {
    let model = Model::answering(|_| Reply::text("ok"));
    let project = spender("{budget_usd: 1.5, budget_mode: enforce}");
    let calls_after = |args, code| {
        with_model(project.call(args), &model).run().exits(code);
        model.requests().len()
    };
    assert_eq!(calls_after(RUN, 1), 2);
    assert_eq!(calls_after(RESUME, 1), 2);
    edit(&project, "workflow.yaml", "1.5", "3.5");
    assert_eq!(calls_after(RESUME, 1), 4);
    edit(&project, "workflow.yaml", "3.5", "5.5");
    with_model(project.call(RESUME), &model).run().exits(0).says("$5.0000");
}

#[test]
fn an_audited_budget_is_reported_each_time_it_is_spent_again() {
    let (model, project) = (Model::answering(|_| Reply::text("ok")), spender("{budget_usd: 1.5}"));
    with_model(project.call(RUN), &model).run().exits(0);
    let reports = data_of(&project, "budget_exceeded");
    assert_eq!(
        reports.iter().map(|it| it["spent_usd"].as_f64().unwrap()).collect::<Vec<_>>(),
        [2.0, 4.0]
    );
}

#[test]
fn a_child_has_its_own_budget_and_its_cost_joins_the_parents() {
    let child = spender("{budget_usd: 5.5, budget_mode: enforce}").read("workflow.yaml");
    let project = project(
        &format!("{CLAUDE}\nlimits: {{budget_usd: 9, budget_mode: enforce}}"),
        "agents: [{name: a, type: workflow, workflow: child.yaml, routes: [{to: a, when: 'context_iteration < 4'}, {to: $end}]}]",
    );
    let (model, project) =
        (Model::answering(|_| Reply::text("ok")), project.file("child.yaml", child));
    with_model(project.call(RUN), &model)
        .run()
        .exits(1)
        .says("$9.0000 has been spent, and the budget is $9");
}

#[test]
fn wide_groups_pass_an_enforced_budget_by_less_than_one_call() {
    let group = |settings: &str, agent: &str| {
        let rows = Vec::from_iter(0..10);
        workflow(
            &format!("{settings}\ninput: {{rows: {{type: array, default: {rows:?}}}}}"),
            &format!("agents: []
for_each: [{{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 10, agent: {{name: b, {agent}}}}}]"),
        )
    };
    let settings = format!("{CLAUDE}\n{PRICE}\nlimits: {{budget_usd: 2.5, budget_mode: enforce}}");
    let project = Project::new(&group(&settings, "type: workflow, workflow: child.yaml"))
        .file("child.yaml", group("", "prompt: Go."));
    let model = Model::answering(|_| Reply::text("ok"));
    with_model(project.call(RUN), &model).run().exits(1).says("$3.0000 has been spent");
    edit(&project, "workflow.yaml", "2.5", "100.5");
    with_model(project.call(RESUME), &model).run().exits(0);
    assert_eq!(model.requests().len(), 100);
}

#[test]
fn a_window_slides_past_a_slow_item_and_fail_fast_cancels_it() {
    let model = Model::answering(|request| match request.prompt().as_str() {
        "0" => Reply::hang(),
        "4" => Reply::error(400, "\x1b[2Jbad"),
        _ => Reply::text("ok"),
    });
    let project = project(
        &format!("{CLAUDE}\ninput: {{rows: {{type: array, default: [0, 1, 2, 3, 4, 5]}}}}"),
        "agents: []
for_each: [{name: a, type: for_each, source: workflow.input.rows, as: row, max_concurrent: 2, agent: {name: b, prompt: '{{ row }}'}}]",
    );
    let run = with_model(project.call(RUN), &model).run().exits(1).says("in the item `4`");
    assert!(!run.stderr.contains('\x1b'));
    assert!(model.requests().iter().all(|request| request.prompt() != "5"));
}
