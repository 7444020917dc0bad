//! `tool_output`, and the limit on the size of a message.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::Project;
use crate::{
    Server, TRANSPORTS, asking, calling, events, model_calling, output, results, run, stdio,
    stored, text, with_model,
};

/// Has a model call `big`, among these tools. Returns what it got.
fn ask_for(size: usize, tools: &str, limits: Value, project: &Project) -> String {
    let runtime = json!({"mcp_servers": {"t": stdio(&["--tools", tools])}, "tool_output": limits});
    project.write("workflow.yaml", asking(runtime, json!({})));
    let model = model_calling(&[("t__big", json!({"size": size, "fill": "é"}))]);
    with_model(run(project), &model).run().exits(0);
    results(&model).remove(0)
}

fn spill_path(project: &Project) -> PathBuf {
    events(project, "agent_tool_output_truncated")[0]["spill_path"].as_str().unwrap().into()
}

#[track_caller]
fn assert_private(file: &Path) {
    assert!(file.is_file());
    #[cfg(unix)]
    {
        let mode =
            |path: &Path| std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777;
        assert_eq!((mode(file), mode(file.parent().unwrap())), (0o600, 0o700));
    }
}

#[test]
fn long_result_is_cut_marked_spilled_and_reported() {
    let project = Project::empty();
    let seen = ask_for(3000, "big", json!({"max_chars": 1000, "spill_dir": "kept"}), &project);
    let path = spill_path(&project);
    let marker = format!(
        "[output truncated: 3000 chars -> 1000 kept; full output saved to: {}. ",
        path.display()
    );
    assert!(seen.starts_with(&format!("{}\n\n{marker}", "é".repeat(1000))), "{seen}");
    assert!(!seen.contains("file-system tools"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "é".repeat(2995) + "<END>");
    assert_private(&path);
    let event = &events(&project, "agent_tool_output_truncated")[0];
    let facts = ["agent_name", "tool_name", "original_chars", "kept_chars"].map(|key| &event[key]);
    assert_eq!(json!(facts), json!(["first", "t__big", 3000, 1000]));
}

#[test]
fn spill_file_goes_when_its_run_has_ended() {
    let project = Project::empty();
    ask_for(3000, "big", json!({"max_chars": 1000}), &project);
    let path = spill_path(&project);
    assert!(path.starts_with(project.tmp().join("conductor/tool-output")) && !path.exists());
}

#[test]
fn agent_with_file_tools_is_told_to_use_them() {
    let seen = ask_for(3000, "big,read_file", json!({"max_chars": 1000}), &Project::empty());
    assert!(seen.ends_with("with your file-system tools.]"), "{seen}");
}

#[test]
fn spilling_and_the_cap_can_be_switched_off() {
    let project = Project::empty();
    let seen = ask_for(
        3000,
        "big,read_file",
        json!({"max_chars": 1000, "spill_to_file": false}),
        &project,
    );
    assert!(seen.contains("[output truncated: 3000 chars -> 1000 kept. To see the rest"), "{seen}");
    assert!(stored(&project, ".txt").is_empty());
    for (size, enabled) in [(3000, false), (1000, true)] {
        let seen = ask_for(size, "big", json!({"max_chars": 1000, "enabled": enabled}), &project);
        assert_eq!(seen, "é".repeat(size - 5) + "<END>");
    }
}

#[test]
fn spill_dir_is_created_and_kept_private() {
    for folder in ["new/spills", "open"] {
        let project = Project::empty().file("open/notes", "");
        #[cfg(unix)]
        fs::set_permissions(
            project.path("open"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        ask_for(3000, "big", json!({"max_chars": 1000, "spill_dir": folder}), &project);
        assert!(spill_path(&project).starts_with(project.path(folder)));
        assert_private(&spill_path(&project));
    }
}

#[test]
fn spill_that_fails_does_not_fail_the_step() {
    let project = Project::empty().file("taken", "");
    let seen = ask_for(3000, "big", json!({"max_chars": 1000, "spill_dir": "taken"}), &project);
    assert!(seen.contains("1000 kept. To see the rest"), "{seen}");
}

#[test]
fn step_result_is_whole_unless_max_chars_is_written() {
    for transport in TRANSPORTS {
        let server = Server::new(transport, &[]);
        let mut runtime = server.runtime();
        runtime["tool_output"] = json!({"spill_to_file": true});
        let project = Project::new(&calling(runtime, "big", json!({"size": 120_000})));
        assert_eq!(text(run(&project)), "x".repeat(119_995) + "<END>");
    }
}

#[test]
fn step_result_of_50_mb_is_cut_and_spilled_whole() {
    const SIZE: usize = 50_000_000;
    for transport in TRANSPORTS {
        let server = Server::new(transport, &[]);
        let mut runtime = server.runtime();
        runtime["tool_output"] = json!({"max_chars": 50_000, "spill_dir": "spills"});
        let project = Project::new(&calling(runtime, "big", json!({"size": SIZE})));
        let block = output(run(&project))["content"][0].take();
        let kept = "x".repeat(50_000) + "\n\n[output truncated: 50000000 chars -> 50000 kept; ";
        assert!(block["text"].as_str().unwrap().starts_with(&kept));
        assert_eq!(
            (&block["truncated"], &block["spill_path"]),
            (&json!(true), &json!(spill_path(&project)))
        );
        assert!(
            fs::read_to_string(spill_path(&project)).unwrap() == "x".repeat(SIZE - 5) + "<END>"
        );
    }
}

#[test]
fn message_past_the_limit_is_refused() {
    for transport in TRANSPORTS {
        let server = Server::new(transport, &[]);
        let outcome = run(&server.calling("flood", json!({}))).run().exits(1);
        outcome.says("MCP server `t` sent a message larger than the limit of 128 MiB");
    }
}
