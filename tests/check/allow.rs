use crate::support::Project;
use crate::{HTTP, NOTHING, findings, rules, rules_in, token, workflow};

const ALLOW: &str = "conductor: allow[literal-secret] a revoked sample";

/// A workflow with this step, in which `@` is a token and `ALLOW` is the text of a comment.
fn with_step(step: &str) -> String {
    let step = step.replace('@', &token()).replace("ALLOW", ALLOW);
    format!("workflow: {{name: w, entry_point: ask}}\nagents:\n  - name: ask\n{step}")
}

#[test]
fn a_comment_covers_its_own_line_or_the_next_and_the_whole_value_there() {
    for step in [
        "    prompt: Use @.  # ALLOW\n",
        "    # ALLOW\n    # More words.\n\n    prompt: Use @.\n",
        "    prompt: |  # ALLOW\n      First.\n\n      Use @.\n",
        "    # ALLOW\n    prompt: >-\n      First.\n      Use @.\n",
        "    # ALLOW\n    prompt: \"First.\n      Use @.\"\n",
        "    prompt: |\n      {# ALLOW #}\n      Use @.\n",
        "    prompt: |\n      Use @. {#- ALLOW -#}\n",
    ] {
        assert_eq!(rules(&with_step(step)), NOTHING, "{step}");
        assert_eq!(rules(&with_step(step).replace('\n', "\r\n")), NOTHING, "{step}");
    }
}

#[test]
fn a_comment_covers_no_other_line() {
    for step in [
        "    description: Asks.  # ALLOW\n    prompt: Use @.\n",
        "    # ALLOW\n    description: |\n      Asks.\n    prompt: Use @.\n",
        "    prompt: |\n      {# ALLOW #}\n      First.\n      Use @.\n",
    ] {
        assert_eq!(
            rules(&with_step(step)),
            ["warning unused-allow", "warning literal-secret"],
            "{step}"
        );
    }
    // Inside a block scalar, `#` starts no comment.
    assert_eq!(
        rules(&with_step("    prompt: |\n      Use @. # ALLOW\n")),
        ["warning literal-secret"]
    );
}

#[test]
fn a_prompt_file_is_covered_from_inside_or_from_its_tag() {
    let check = |comment: &str, prompt: String| {
        let workflow = with_step(&format!("    prompt: !file ask.md{comment}\n"));
        rules_in(&Project::new(&workflow).file("ask.md", prompt))
    };
    assert_eq!(check("", format!("Use {}.\n", token())), ["warning literal-secret"]);
    assert_eq!(check("  # ALLOW", format!("Use {}.\n", token())), NOTHING);
    assert_eq!(check("", format!("{{# {ALLOW} #}}\nUse {}.\n", token())), NOTHING);
}

#[test]
fn each_rule_of_a_list_is_judged_alone() {
    let step =
        "    prompt: Use @.  # conductor: allow[stale-lock, literal-secret, literal-secrets]\n";
    let project = Project::new(&with_step(step));
    assert_eq!(rules_in(&project), ["warning unused-allow", "warning invalid-allow"]);
    project.run(&["check", "workflow.yaml"]).says("did you mean `literal-secret`?");
}

#[test]
fn a_capability_error_cannot_be_allowed_in_any_way() {
    let broken = workflow(&format!("provider: claude, {HTTP}"), "");
    let commented =
        broken.replace("  runtime:", "  # conductor: allow[unsupported-transport]\n  runtime:");
    assert_eq!(rules(&commented), ["warning invalid-allow", "error unsupported-transport"]);

    let project = Project::new(&broken);
    project
        .run(&["check", "workflow.yaml", "--allow", "unsupported-transport"])
        .exits(2)
        .says("cannot be allowed");
    project.write("conductor.toml", "[rules]\nunsupported-transport = \"off\"\n");
    assert_eq!(rules_in(&project), ["error unsupported-transport", "error invalid-config"]);
}

#[test]
fn the_flag_takes_known_rules_only() {
    let project = Project::new(&workflow("temperature: 0.5", ""));
    assert_eq!(
        findings(&project, &["workflow.yaml", "--allow", "stale-lock,ignored-setting"]),
        NOTHING
    );
    let misspelt = project.run(&["check", "workflow.yaml", "--allow", "ignored-settings"]);
    misspelt.exits(2).says("did you mean `ignored-setting`?");
}
