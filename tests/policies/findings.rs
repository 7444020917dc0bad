//! Where policies come from, what can allow their findings, and what those say.

use crate::support::Project;
use crate::{
    APPROVAL, APPROVE, CHECK, NOTHING, SHIP, SHORTCUT, findings, policy, project, workflow,
};

const BROKEN: [&str; 1] = ["workflow.yaml:5 error policy-broken"];

#[test]
fn a_finding_names_its_policy_its_clause_and_a_shortest_route() {
    let project = project(APPROVAL, &[SHORTCUT, APPROVE, SHIP]);

    let outcome = project.run(CHECK).exits(1).says("on the route build → ship");
    outcome.says("policy `rule`, `after`: `ship` can start without `approve == 'go'`");

    let sarif = project.run(&["check", "--format", "sarif"]).json();
    assert_eq!(sarif["runs"][0]["results"][0]["ruleId"], "policy-broken");
    project.run(&["compile", "workflow.yaml"]).exits(1);
}

#[test]
fn a_table_that_makes_no_sense_is_refused() {
    let cases = [
        ("may = []", "selects no steps"),
        ("steps = ['a']", "asks for nothing"),
        ("steps = []\nmay = []", "at least one entry"),
        ("kinds = ['scrpt']\nmay = []", "did you mean `script`?"),
        ("tools = ['git']\nmay = []", "`git__*`"),
        ("steps = ['a']\nmay = ['reed']", "`reed` is not `read`"),
        ("steps = ['a']\nafter = ['a and b']", "each side of `and`"),
        ("steps = ['a']\nafter = ['a.x != 1']", "is not `STEP`"),
        ("steps = ['a']\nafter = ['a == go']", "is not `STEP`"),
        ("steps = ['a']\nmay = []\nsince = ['b']", "there are none"),
        ("steps = ['a']\nmay = []\nunless = 'x ='", "`unless` cannot be read"),
        ("steps = ['a']\nnever_sees = ['body']", "is not `workflow.input.NAME`"),
        ("steps = ['a']\nmodels = ['gpt-5']", "`PROVIDER/MODEL`"),
        ("steps = ['a']\nat_most = {}", "needs `runs` or `usd`"),
        ("steps = ['a']\nat_most = {usd = nan}", "must be an amount"),
        ("steps = ['a']\nbefore = ['b']", "unknown key `before`"),
        (
            "steps = ['a']\nmay = []\n[[policy]]\nname = 'rule'\nsteps = ['a']\nmay = []",
            "another policy named",
        ),
    ];
    for (clauses, problem) in cases {
        project(clauses, &[SHIP]).run(CHECK).exits(1).says("invalid-config").says(problem);
    }
}

#[test]
fn the_projects_policies_can_be_allowed_and_those_of_a_flag_cannot() {
    let commented = format!("{SHIP} # conductor: allow[policy-broken] agreed");
    let project = project(APPROVAL, &[SHORTCUT, APPROVE, SHIP]);
    assert_eq!(findings(&project, &[]), BROKEN);
    assert_eq!(findings(&project, &["--allow", "policy-broken"]), NOTHING);
    project.write("workflow.yaml", workflow(&[SHORTCUT, APPROVE, &commented]));
    assert_eq!(findings(&project, &[]), NOTHING);

    project.write("company.toml", policy(APPROVAL));
    project.write("conductor.toml", "[rules]\npolicy-broken = 'off'\nunused-allow = 'off'");
    assert_eq!(
        findings(&project, &["--policy", "company.toml", "--allow", "policy-broken"]),
        BROKEN
    );
    assert_eq!(
        findings(&project, &["--policy", "company.toml", "--policy", "./company.toml"]),
        BROKEN
    );
}

#[test]
fn a_policy_file_that_gives_no_policy_is_an_error() {
    let project = Project::new(&workflow(&[SHIP])).file("empty.toml", "");
    project.run(&["check", "--policy", "empty.toml"]).exits(1).says("no `[[policy]]`");
    project.run(&["check", "--policy", "gone.toml"]).exits(1).says("cannot read the policies");
}

#[test]
fn a_name_has_to_match_in_only_one_workflow_of_a_check() {
    let project = project("steps = [\n'ship',\n'shp',\n]\nmay = ['shell']", &[SHIP]);
    project.write("other.yaml", workflow(&["{name: ask, prompt: Hello.}"]));

    assert_eq!(findings(&project, &[]), ["conductor.toml:5 warning policy-unproved"]);
    assert_eq!(findings(&project, &["other.yaml"]).len(), 2);
}

#[test]
fn workflows_leave_out_other_files_but_must_match_some_file() {
    let project = project("workflows = ['release/']\nkinds = ['script']\nmay = []", &[SHIP]);
    assert_eq!(findings(&project, &[]), ["conductor.toml:3 warning policy-unproved"]);

    project.write("release/ship.yaml", workflow(&[SHIP]));
    assert_eq!(findings(&project, &["workflow.yaml"]), NOTHING);
    assert_eq!(findings(&project, &[]), ["release/ship.yaml:3 error policy-broken"]);
}

#[test]
fn the_workflows_of_a_flag_start_at_the_working_directory() {
    let project = Project::empty().file("release/ship.yaml", workflow(&[SHIP]));
    project.write("../home/company.toml", policy("workflows = ['/release/ship.yaml']\nmay = []"));

    let found = findings(&project, &["--policy", "../home/company.toml"]);
    assert_eq!(found, ["release/ship.yaml:3 error policy-broken"]);
}

#[test]
fn a_called_file_is_judged_only_through_its_callers() {
    let project = project(
        APPROVAL,
        &[
            &APPROVE.replace("route: ship", "route: release"),
            "{name: release, type: workflow, workflow: child.yaml}",
        ],
    );
    project.write("child.yaml", workflow(&[SHIP]));

    assert_eq!(findings(&project, &[]), NOTHING);
    assert_eq!(findings(&project, &["child.yaml"]), ["child.yaml:3 error policy-broken"]);
}

#[test]
fn another_provider_is_judged_as_such() {
    let project = project(
        "kinds = ['agent']\nmodels = ['claude/*']\nmay = []",
        &["{name: ask, prompt: Hello.}"],
    );
    project.run(CHECK).exits(0);

    let outcome = project.run(&["run", "workflow.yaml", "--provider", "copilot"]).exits(1);
    outcome.says("`ask` can call `copilot/").says("has the built-in tools of `copilot`");
}

#[test]
fn an_excuse_that_reads_more_than_inputs_excuses_nothing() {
    let steps = [SHORTCUT, APPROVE, SHIP];
    project(&format!("{APPROVAL}\nunless = 'workflow.input.urgent == true'"), &steps)
        .run(CHECK)
        .exits(0);

    let project =
        project(&format!("{APPROVAL}\nunless = 'workflow.input.urgent or build.output'"), &steps);
    project.run(CHECK).exits(1).says("`unless` excuses nothing: it reads `build.output`");
}

#[test]
fn the_steps_past_the_limit_on_findings_are_not_passed_in_silence() {
    let step = |at: usize| {
        format!(
            "{{name: s{at}, type: script, command: x, routes: [{{to: s{}}}]}} # conductor: allow[policy-broken]",
            at + 1
        )
    };
    let steps = Vec::from_iter(
        (0..60).map(step).chain(["{name: s60, type: script, command: x}".to_owned()]),
    );
    let project =
        project("kinds = ['script']\nmay = []", &Vec::from_iter(steps.iter().map(String::as_str)));

    project.run(CHECK).exits(1).says("after 50 findings, its other steps were not judged");
}

#[test]
fn builtin_tools_are_refused_where_the_limit_would_be_lost() {
    let project = Project::new(&workflow(&["{name: ask, prompt: Hello., builtin_tools: [read]}"]));
    for provider in ["claude", "openai", "copilot", "claude-agent-sdk"] {
        assert_eq!(findings(&project, &["--provider", provider]), NOTHING);
    }
    for provider in ["hermes", "aca"] {
        project.run(&["check", "--provider", provider]).exits(1).says("unsupported-setting");
    }
}

#[test]
fn the_projects_own_file_can_be_given_as_a_flag() {
    let project = project(APPROVAL, &[SHORTCUT, APPROVE, SHIP]);
    let flags = ["--policy", "conductor.toml", "--allow", "policy-broken"];
    assert_eq!(findings(&project, &flags), BROKEN);
}

#[test]
fn a_bound_is_broken_with_a_route_however_long_the_workflow_is() {
    let step = |at: usize| {
        let routes = format!("[{{to: $end, when: exit_code == 0}}, {{to: s{}}}]", (at + 1) % 2500);
        format!("{{name: s{at}, type: script, command: x, routes: {routes}}}")
    };
    let steps = Vec::from_iter((0..2500).map(step));
    let text = workflow(&Vec::from_iter(steps.iter().map(String::as_str))).replacen(
        "name: demo",
        "name: demo, limits: {max_iterations: 100}",
        1,
    );
    let clauses = policy("kinds = ['script']\nat_most = { runs = 60 }");

    let outcome = Project::new(&text).file("conductor.toml", clauses).run(CHECK).exits(1);
    outcome.says("policy-broken").says("can start more than 60 times");
}

#[test]
fn a_later_witness_keeps_to_the_conditions_of_the_route_that_it_shares() {
    let script = |name: &str, routes: &str| {
        format!("{{name: {name}, type: script, command: x, routes: [{routes}]}}")
    };
    let fork = |urgent: &str, calm: &str| {
        format!("{{to: {urgent}, when: '{{{{ workflow.input.urgent }}}}'}}, {{to: {calm}}}")
    };
    let steps = [
        script("build", &fork("join", "lint")),
        script("lint", "{to: join}"),
        script("join", "{to: ship_a}"),
        script("ship_a", &fork("fast", "slow")),
        script("fast", "{to: ship_b}"),
        script("slow", "{to: ship_b}"),
        script("ship_b", "{to: $end}"),
    ];
    let steps = steps.each_ref().map(String::as_str);
    let clauses = "steps = ['ship_*']\nafter = ['approve']";

    project(clauses, &steps).run(CHECK).exits(1).says("build → join → ship_a → fast → ship_b");
    let excusing = project(&format!("{clauses}\nunless = 'workflow.input.urgent'"), &steps);
    excusing.run(CHECK).exits(1).says("build → lint → join → ship_a → slow → ship_b");
}
