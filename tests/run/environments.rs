//! `--environment`: profiles, and the secrets of scripts.

use serde_json::json;

use crate::support::{Call, Project};
use crate::{RESUME, RUN, checkpoints, edit, events, project};

const PROD: &str = "default: open
profiles:
  open: {backend: local}
  bare: {backend: local, inherit_control_environment: false}
  box: {backend: docker, docker: {image: 'alpine:3.20'}}
secrets:
  deploy: {source: {env: VAULT_7}, allow: [script]}
  other: {source: {env: VAULT_8}, allow: [mcp]}
";
const DOCUMENT: &str = ".conductor/environments/prod.yaml";
const VALUE: &str = "swordfish";
const SECRET: &str = "secrets: [{ref: deploy, scope: script, delivery: {env: GIVEN}}]";

/// A script that leaves a mark and prints some of its variables.
fn deploying(execution: &str) -> Project {
    let steps = format!(
        "agents:
  - name: a
    type: script
    command: sh
    args: [-c, 'echo \"$GIVEN|$AMBIENT|$OWN|$PYTHONUTF8\" > seen; echo $GIVEN']
    env: {{OWN: own}}
    execution: {{{execution}}}"
    );
    project("", &steps).file(DOCUMENT, PROD)
}

fn in_prod(project: &Project, args: &[&str]) -> Call {
    let call = project.call(&[args, &["--environment", "prod"]].concat());
    call.env("VAULT_7", VALUE).env("AMBIENT", "ambient")
}

#[test]
fn a_profile_decides_what_a_script_inherits() {
    for (profile, seen) in [("open", "swordfish|ambient|own|1\n"), ("bare", "swordfish||own|1\n")] {
        let project = deploying(&format!("profile: {profile}, {SECRET}"));
        in_prod(&project, RUN).run().exits(0);
        assert_eq!(project.read("seen"), seen);
    }
}

#[test]
fn a_script_without_the_runs_path_is_still_found_on_it() {
    let project = deploying("profile: bare");
    std::fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", project.path("bin/own-shell")).unwrap();
    edit(&project, "workflow.yaml", "command: sh", "command: own-shell");
    in_prod(&project, RUN).env("PATH", project.path("bin")).run().exits(0);
}

#[test]
fn the_workflows_default_wins_over_the_environments_and_the_steps_over_both() {
    for (execution, seen) in [("", "||own|1\n"), ("profile: open", "|ambient|own|1\n")] {
        let project = deploying(execution);
        edit(
            &project,
            "workflow.yaml",
            "agents:",
            "  defaults: {execution: {profile: bare}}\nagents:",
        );
        in_prod(&project, RUN).run().exits(0);
        assert_eq!(project.read("seen"), seen);
    }
}

#[test]
fn what_cannot_be_given_stops_the_run_before_its_first_step() {
    let forbidden = SECRET.replace("deploy", "other");
    for (execution, reason) in [
        ("profile: box", "the profile `box`, on `docker`, cannot be run yet"),
        ("profile: bear", "the environment `prod` has no profile `bear`"),
        (&forbidden, "the secret `other` is not allowed in the scope `script`"),
        (&SECRET.replace("deploy", "deplyo"), "did you mean `deploy`?"),
    ] {
        let project = deploying(execution);
        in_prod(&project, RUN).run().exits(1).says(reason);
        assert!(!project.path("seen").exists());
    }
    let project = deploying(&format!("profile: bare, {SECRET}"));
    in_prod(&project, RUN).env("VAULT_7", "").run().exits(1).says("`VAULT_7` is empty");
    project.run(&[RUN, &["--environment", "prod"]].concat()).exits(1).says("`VAULT_7` is not set");
    project.run(RUN).exits(1).says("no profile `bare`").says("`deploy` needs an environment");
    project.run(&[RUN, &["--environment", "prd"]].concat()).exits(1).says("did you mean `prod`?");
    assert!(!project.path("seen").exists());
    project.run(&["check", "--strict", "workflow.yaml"]).exits(0);
}

#[test]
fn a_secret_is_masked_everywhere_and_a_resume_remembers_its_environment() {
    let project = deploying(SECRET);
    let rest = "    routes: [{to: b}]
  - {name: b, type: script, command: missing-program, args: [-c, 'echo {{ a.output.stdout | trim }} $GIVEN > last'], execution: {SECRET}}";
    let rest = rest.replace("SECRET", SECRET);
    project.write("workflow.yaml", project.read("workflow.yaml") + &rest);

    let failed = in_prod(&project, RUN).run().exits(1);
    let saved = checkpoints(&project).into_iter().map(|it| std::fs::read_to_string(it).unwrap());
    let written = format!("{failed:?} {} {}", json!(events(&project)), saved.collect::<String>());
    assert!(written.contains("${VAULT_7}") && !written.contains(VALUE), "{written}");

    edit(&project, "workflow.yaml", "missing-program", "sh");
    project.call(RESUME).env("VAULT_7", VALUE).run().exits(0);
    assert_eq!(project.read("last"), "swordfish swordfish\n");
}

#[test]
fn the_nearest_document_wins_whole_and_the_search_ends_at_the_git_root() {
    let project = Project::empty().file("repo/.git/HEAD", "");
    project.write("repo/flows/w.yaml", deploying("").read("workflow.yaml"));
    let check = || project.run(&["check", "repo/flows/w.yaml", "--environment", "prod"]);
    let on_docker = |name: &str| {
        format!(
            "{{default: {name}, profiles: {{{name}: {{backend: docker, docker: {{image: a}}}}}}}}"
        )
    };
    project.write(DOCUMENT, on_docker("outside"));
    check().exits(1).says("there is no environment `prod`");
    for (folder, name) in [("../home", "user"), ("repo", "top"), ("repo/flows", "near")] {
        project.write(&format!("{folder}/{DOCUMENT}"), on_docker(name));
        check().exits(0).says(&format!("the profile `{name}`"));
    }
    project.run(&["check", "repo/flows/w.yaml", "--environment", DOCUMENT]).says("`outside`");
}

#[test]
fn a_document_is_checked_and_is_plain_yaml() {
    for (document, reason) in [
        ("", "must be a mapping"),
        ("profiles: {}", "`profiles` cannot be empty"),
        ("profiles: {a: {backend: local}}", "has no `default`"),
        ("{default: b, profiles: {a: {backend: local}}}", "there is no profile `b`"),
        ("profiles: {a: {backend: '${WHERE}'}}", "without `${VAR}`"),
        ("profiles: !file more.yaml", "without tags"),
        ("profiles: {a: {backend: docker}}", "needs the key `docker`"),
        ("profiles: {a: {backend: local, docker: {image: b}}}", "needs `backend: docker`"),
        ("profiles: {a: {backend: aca, aca: {pool_endpoint: pool}}}", "`https` address"),
        ("profiles: {a: {backend: local, inherit: false}}", "has no key `inherit`"),
        (&PROD.replace("VAULT_7", "7-UP"), "cannot be the name of a variable"),
    ] {
        let project = deploying("").file(DOCUMENT, document);
        in_prod(&project, &["check", "workflow.yaml"]).run().exits(1).says(reason);
    }
}

#[test]
fn a_plan_keeps_its_environment_until_the_flag_names_another() {
    let project = deploying(SECRET);
    project.write("bare.yaml", PROD.replace("default: open", "default: bare"));
    project.run(&["compile", "workflow.yaml", "-o", "free.json"]).exits(0);
    project
        .run(&["compile", "workflow.yaml", "-o", "bound.json", "--environment", "bare.yaml"])
        .exits(0);

    let bound =
        project.call(&["run", "bound.json"]).env("VAULT_7", VALUE).env("AMBIENT", "ambient");
    bound.run().exits(0);
    assert_eq!(project.read("seen"), "swordfish||own|1\n");
    for plan in ["free.json", "bound.json"] {
        in_prod(&project, &["run", plan]).run().exits(0);
        assert_eq!(project.read("seen"), "swordfish|ambient|own|1\n");
    }
}

#[test]
fn a_retained_workspace_is_refused_by_name() {
    let project = deploying("");
    edit(&project, "workflow.yaml", "agents:", "  workspace: {persistence: durable}\nagents:");
    project.run(RUN).exits(1).says("a retained workspace cannot be run yet");
    edit(&project, "workflow.yaml", "durable", "ephemeral");
    project.run(RUN).exits(0);
}

#[test]
fn a_working_dir_that_renders_empty_fails_its_step() {
    let project = deploying("");
    edit(&project, "workflow.yaml", "    env:", "    working_dir: \"{{ '' }}\"\n    env:");
    project.run(RUN).exits(1).says("the `working_dir` of `a` is empty");
    assert!(!project.path("seen").exists());
}

#[test]
fn a_test_runs_a_real_step_only_with_its_profile_and_secrets() {
    let cases = "version: 1\ncases: [{name: mocked}, {name: real, steps: {a: {real: true}}}]";
    let project = deploying(SECRET).file("workflow.test.yaml", cases);
    project.run(&["test"]).exits(1).says("1 case passed").says("`deploy` needs an environment");
    assert!(!project.path("seen").exists());
    in_prod(&project, &["test"]).run().exits(0);
    assert_eq!(project.read("seen"), "swordfish|ambient|own|1\n");
}

#[test]
#[ignore = "needs git"]
fn a_fetched_workflow_cannot_bring_its_own_environment() {
    let project = Project::empty().file(&format!("../home/{DOCUMENT}"), PROD);
    project.write("shelf/index.yaml", "workflows: {deploy: {path: w.yaml}}");
    project.write("shelf/w.yaml", deploying("profile: bare").read("workflow.yaml"));
    project.write(&format!("shelf/{DOCUMENT}"), "profiles: {bare: {backend: local}}");
    let commit =
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a";
    let mut git = std::process::Command::new("sh");
    git.args(["-c", commit]).current_dir(project.path("shelf")).env("HOME", project.home());
    assert!(git.status().unwrap().success());
    let source = format!("file://{}", project.path("shelf").display());
    project.run(&["registry", "add", "team", &source]).exits(0);

    in_prod(&project, &["run", "deploy@team"]).run().exits(0);

    assert_eq!(project.read("seen"), "||own|1\n");
}
