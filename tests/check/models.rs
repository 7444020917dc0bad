//! What `check` says of models, from the catalogue.

use serde_json::Value;

use crate::support::Project;
use crate::{NOTHING, findings, rules, workflow};

const PROVIDERS: [&str; 5] = ["copilot", "claude", "openai", "claude-agent-sdk", "hermes"];

/// The text with the fix of its first finding applied. The fix must lie on one line.
fn fixed(name: &str, text: &str) -> String {
    let found = Project::empty().file(name, text).run(&["check", name, "--format", "json"]).json();
    let edit = &found["diagnostics"][0]["fix"]["edits"][0];
    let number = |key: &str| edit[key].as_u64().unwrap() as usize - 1;
    let start: usize = text.split_inclusive('\n').take(number("line")).map(str::len).sum();
    let mut text = text.to_owned();
    let range = start + number("column")..start + number("end_column");
    text.replace_range(range, edit["text"].as_str().unwrap());
    text
}

#[test]
fn no_default_draws_a_finding() {
    for provider in PROVIDERS {
        assert_eq!(rules(&workflow(&format!("provider: {provider}"), "")), NOTHING, "{provider}");
    }
    let project = Project::empty();
    project.run(&["init"]).exits(0);
    project.run(&["check", "workflow.yaml", "--strict"]).exits(0);
}

#[test]
fn a_retired_model_is_reported_once_with_its_successor() {
    let text = workflow(
        "provider: claude, default_model: claude-3-5-sonnet-latest",
        "routes: [{to: more}]",
    ) + "  - {name: more, prompt: Again.}\n";
    assert_eq!(rules(&text), ["warning retired-model"]);
    Project::new(&text).run(&["check", "."]).exits(0).says("was retired").says("2025-10-28");
    assert_eq!(
        fixed("w.yaml", &text),
        text.replace("claude-3-5-sonnet-latest", "claude-sonnet-5-5")
    );
}

#[test]
fn each_vendor_has_its_own_dates() {
    for (provider, step, expected) in [
        ("openai", "model: gpt-4o", &["warning retired-model"][..]),
        ("openai", "model: gpt-5.1", &[]),
        ("openai", "model: gpt-5.6-terra", &[]),
        ("copilot", "model: gpt-5.6-terra", &["warning retired-model"]),
        ("copilot", "model: claude-sonnet-4.6", &["warning retired-model"]),
        ("claude-agent-sdk", "model: claude-sonnet-4-5-20250929", &["warning retired-model"]),
        ("claude", "validator: {criteria: Short., model: claude-2.1}", &["warning retired-model"]),
    ] {
        assert_eq!(rules(&workflow(&format!("provider: {provider}"), step)), expected, "{step}");
    }
}

#[test]
fn a_misspelt_model_has_a_fix() {
    for written in ["claude-sonet-4-6", "claude-sonnet-4.6"] {
        let text = workflow("provider: claude", &format!("model: '{written}'"));
        assert_eq!(rules(&text), ["warning misspelt-model"]);
        assert_eq!(fixed("w.yaml", &text), text.replace(written, "claude-sonnet-4-6"));
    }
}

#[test]
fn nothing_is_said_of_what_the_catalogue_cannot_know() {
    let gateway =
        "temperature: 0.5, provider: {name: openai, base_url: 'http://localhost', api_key: none}";
    for (runtime, model) in [
        (gateway, "gpt-4"),
        (gateway, "gpt-5.6-tera"),
        (gateway, "gpt-5.5"),
        ("provider: openai, temperature: 0.5", "gpt-9-terra"),
        ("provider: openai", "'${MODEL:-gpt-4}'"),
        ("provider: openai", "'{{ \"gpt-4\" }}'"),
        ("provider: hermes", "gpt-4"),
    ] {
        let step = format!("model: {model}, reasoning: {{effort: xhigh}}");
        assert_eq!(rules(&workflow(runtime, &step)), NOTHING, "{model}");
    }
}

#[test]
fn a_setting_is_held_against_the_model() {
    const REFUSED: &[&str] = &["error unsupported-by-model"];
    const IGNORED: &[&str] = &["warning ignored-setting"];
    let completions = "provider: {name: openai, wire_api: completions}";
    for (runtime, step, expected) in [
        ("provider: openai", "reasoning: {effort: max}", &[][..]),
        ("provider: openai", "model: gpt-5.5, reasoning: {effort: max}", REFUSED),
        ("provider: openai, default_reasoning_effort: low", "model: gpt-5.2-pro", REFUSED),
        ("provider: openai", "model: gpt-audio-1.5, reasoning: {effort: low}", REFUSED),
        ("provider: claude", "reasoning: {effort: xhigh}", &[]),
        (completions, "", &[]),
        (completions, "model: gpt-5.5-pro", REFUSED),
        (completions, "reasoning: {effort: max}", REFUSED),
        ("provider: openai, temperature: 0.5", "", IGNORED),
        ("provider: openai, temperature: 0.5", "model: gpt-5.4", &[]),
        ("provider: openai, temperature: 0.5", "model: gpt-5.4, reasoning: {effort: low}", IGNORED),
        ("provider: claude, temperature: 0.5", "", &[]),
        ("provider: claude, temperature: 0.5", "model: claude-opus-4-7", IGNORED),
        ("provider: claude, max_tokens: 64000", "model: claude-haiku-4-5", &[]),
        ("provider: claude, max_tokens: 64001", "model: claude-haiku-4-5", REFUSED),
        ("provider: openai, max_tokens: 200000", "", IGNORED),
        ("provider: openai, temperature: 1", "", &[]),
    ] {
        assert_eq!(rules(&workflow(runtime, step)), expected, "{runtime}; {step}");
    }
}

#[test]
fn a_budget_without_a_mode_has_a_fix_in_every_style() {
    let yaml = |limits| workflow("", "").replace("  runtime: {}", limits);
    let json = r#"{"workflow": {"name": "a", "entry_point": "a", "limits": {"budget_usd": 2}},
        "agents": [{"name": "a", "prompt": "Hi."}]}"#;
    for (name, text, added) in [
        ("w.yaml", yaml("  limits: {budget_usd: 2 }"), "2, budget_mode: enforce }"),
        ("w.yaml", yaml("  limits:\n    budget_usd: 2 # ok"), "# ok\n    budget_mode: enforce\n"),
        ("w.json", json.to_owned(), r#"2, "budget_mode": "enforce"}"#),
    ] {
        assert_eq!(rules(&text), ["warning budget-without-mode"]);
        let text = fixed(name, &text);
        assert!(text.contains(added), "{text}");
        assert_eq!(rules(&text), NOTHING);
    }
    assert_eq!(rules(&yaml("  limits: {budget_usd: 2, budget_mode: audit}")), NOTHING);
}

#[test]
fn an_enforced_budget_needs_a_price_at_every_depth() {
    let check = |root: &str, provider: &str, step: &str| {
        let parent = format!(
            "workflow: {{name: top, entry_point: call, runtime: {{provider: {provider}}}, {root}}}
agents: [{{name: call, type: workflow, workflow: child.yaml}}]"
        );
        findings(&Project::new(&parent).file("child.yaml", workflow("", step)), &["workflow.yaml"])
    };
    let enforce = "limits: {budget_usd: 2, budget_mode: enforce}";
    let priced = format!(
        "{enforce}, cost: {{pricing: {{house: {{input_per_mtok: 1, output_per_mtok: 2}}}}}}"
    );
    let unpriced = ["child.yaml:6 warning unpriced-model"];
    assert_eq!(check(enforce, "openai", "model: house"), unpriced);
    assert_eq!(check(enforce, "hermes", "model: house"), unpriced);
    assert_eq!(check(enforce, "claude", "validator: {criteria: Short., model: house}"), unpriced);
    assert_eq!(check(enforce, "openai", ""), NOTHING);
    assert_eq!(check(enforce, "claude-agent-sdk", "model: house"), NOTHING);
    assert_eq!(check(&priced, "openai", "model: house"), NOTHING);
    assert_eq!(check("", "openai", "model: house"), NOTHING);
}

#[test]
fn a_plan_keeps_the_default_model_that_it_was_compiled_with() {
    let project = Project::new(&workflow("provider: claude", ""));
    let mut plan = project.run(&["compile", "workflow.yaml"]).exits(0).json();
    let runtime = plan["program"]["runtime"].as_object_mut().unwrap();
    // The first release did not record them.
    assert_eq!(runtime.remove("provider_models").unwrap()["claude"], "claude-sonnet-4-6");
    plan["plan_version"] = Value::from(1);
    project.write("old.json", plan.to_string());
    project.run(&["run", "old.json", "--dry-run"]).exits(0).says("with claude-3-5-sonnet-latest");
    project.run(&["check", "old.json"]).exits(0).says("retired-model");
}

#[test]
fn doctor_describes_the_models() {
    let project = Project::new(&workflow("provider: claude", "model: claude-opus-4-5"));
    let doctor = project.call(&["doctor", "workflow.yaml", "--json"]).env("ANTHROPIC_API_KEY", "k");
    let report = doctor.run().exits(0).json();
    let summary = report["checks"][0]["models"]["claude-opus-4-5"].as_str().unwrap();
    assert!(summary.contains("$5 in and $25 out") && summary.contains("2027-01-22"), "{summary}");
}
