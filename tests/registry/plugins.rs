//! Finding plugins and checking their contents. `tests/vendors` runs them.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::shelf::Shelf;
use crate::support::Project;
use crate::{NOTHING, findings};

const AGENT: &str = "---\r\nname: critic\r\ndescription: Finds faults.\r\n---\r\nBe harsh.\r\n";

fn workflow(runtime: &str, step: &str) -> String {
    format!(
        "workflow: {{name: w, entry_point: ask, runtime: {{{runtime}}}}}\n\
         agents: [{{name: ask, prompt: Go., {step}}}]\n"
    )
}

fn write(root: &Path, name: &str, text: impl ToString) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text.to_string()).unwrap();
}

/// A plugin with a skill `NAME-style`, a subagent `critic` and a server `NAME-notes`.
fn plugin(root: &Path, name: &str) {
    write(root, ".claude-plugin/plugin.json", json!({"name": name}));
    let skill = format!("---\nname: {name}-style\ndescription: How we write.\n---\n");
    write(root, &format!("skills/{name}-style/SKILL.md"), skill);
    write(root, "agents/critic.md", AGENT);
    let server = json!({"command": "${CLAUDE_PLUGIN_ROOT}/serve", "env": {"MODE": "${UNSET}"}});
    write(root, ".mcp.json", json!({"mcpServers": {format!("{name}-notes"): server}}));
}

fn project(runtime: &str) -> Project {
    let project = Project::new(&workflow(runtime, ""));
    plugin(&project.path("kit"), "kit");
    project
}

fn list(project: &Project) -> String {
    project.call(&["plugin", "list", "workflow.yaml"]).env("PATH", "").run().exits(0).stdout
}

#[test]
fn each_part_is_listed_and_can_be_turned_off() {
    let project = project("plugins: [./kit]");
    assert_eq!(findings(&project), NOTHING);
    assert_eq!(
        list(&project),
        "ask (copilot)\n  kit, in kit\n    skills     kit-style\n    subagents  kit:critic\n    servers    kit-notes\n"
    );
    project.write(
        "workflow.yaml",
        workflow("plugins: [./kit]", "plugins: [{name: ./kit, agents: false, mcp: false}]"),
    );
    assert!(list(&project).ends_with("kit-style\n    subagents  off\n    servers    off\n"));
    project.write("workflow.yaml", workflow("plugins: [./kit]", "plugins: []"));
    assert_eq!(list(&project), "");
}

#[test]
fn a_malformed_part_is_an_error_unless_it_is_turned_off() {
    for (file, text, message) in [
        (".claude-plugin/plugin.json", "{", "cannot read `kit/.claude-plugin/plugin.json`"),
        (".claude-plugin/plugin.json", "[]", "does not hold a JSON object"),
        (".claude-plugin/plugin.json", r#"{"name": "a b"}"#, "needs a `name`"),
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "k", "mcpServers": "../x"}"#,
            "a file in the plugin",
        ),
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "k", "mcpServers": "x"}"#,
            "cannot read `kit/x`",
        ),
        ("agents/a.agent.md", "No front matter.", "does not start with front matter"),
        ("agents/a.md", "---\nname: a\n---\nGo.", "has no `description`"),
        ("agents/a.md", "---\nname: a\ndescription: A.\n---\n", "has no prompt"),
        ("agents/a.md", "---\nname: a\ndescription: A.\ntools: 3\n---\nGo.", "not a list of names"),
        ("agents/a.md", AGENT, "second subagent named `kit:critic`"),
        ("skills/a/SKILL.md", "---\nname: a\n---\n", "has no `description`"),
        (".mcp.json", "{\"mcpServers\": []}", "must be a mapping"),
        (".mcp.json", "{\n\t\"s\": {\"url\": \"http://localhost\"}}", "kit/.mcp.json:2"),
    ] {
        let project = project("plugins: [./kit]").file(&format!("kit/{file}"), text);
        project.run(&["check", "workflow.yaml"]).exits(1).says(message);
        if !file.ends_with("plugin.json") {
            let runtime = "plugins: [{name: ./kit, skills: false, agents: false, mcp: false}]";
            assert_eq!(findings(&project.file("workflow.yaml", workflow(runtime, ""))), NOTHING);
        }
    }
    project("plugins: [./kit/skills]").run(&["check"]).exits(1).says("is no plugin");
    project("plugins: [./none]").run(&["check"]).exits(1).says("there is no folder `./none`");
}

#[test]
fn servers_are_read_from_the_manifest_a_named_file_or_the_default_one() {
    let servers = json!({"own": {"command": "serve"}});
    for declared in [servers.clone(), json!({"mcpServers": servers}), json!("./conf/servers.json")]
    {
        let project =
            project("plugins: [./kit]").file("kit/conf/servers.json", servers.to_string());
        write(
            &project.path("kit"),
            ".claude-plugin/plugin.json",
            json!({"name": "kit", "mcpServers": declared}),
        );
        assert!(list(&project).ends_with("servers    own\n"), "{declared}");
    }
}

#[test]
fn copilots_manifest_takes_only_agent_files() {
    let project = project("plugins: [./kit]");
    fs::create_dir(project.path("kit/.github")).unwrap();
    fs::rename(project.path("kit/.claude-plugin"), project.path("kit/.github/plugin")).unwrap();
    project.write("kit/agents/judge.agent.md", AGENT.replace("critic", "judge"));
    assert!(list(&project).contains("subagents  kit:judge\n"));
}

#[test]
fn what_is_left_out_is_a_warning() {
    for file in ["kit/hooks/hooks.json", "kit/commands/go.md", "kit/agents/README.md"] {
        assert_eq!(
            findings(&project("plugins: [./kit]").file(file, "{}")),
            ["warning ignored-plugin-part"]
        );
    }
    let own = "---\nname: kit-style\ndescription: Ours.\n---\n";
    let project =
        project("plugins: [./kit], skills: [./kit-style]").file("kit-style/SKILL.md", own);
    assert_eq!(findings(&project), ["warning skipped-skill"]);
}

#[test]
fn the_plugins_of_a_step_cannot_clash() {
    let clash = |runtime: &str, file: &str, text: &str| {
        let project = project(runtime);
        plugin(&project.path("two"), "two");
        project.file(file, text).run(&["check", "workflow.yaml"])
    };
    let both = "plugins: [./kit, ./two]";
    clash(both, "notes.md", "").exits(0);
    clash("plugins: [./kit, kit/]", "notes.md", "").exits(0);
    clash("plugins: [./kit, {name: kit/, mcp: false}]", "notes.md", "")
        .exits(1)
        .says("different parts");
    clash(both, "two/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .exits(1)
        .says("two different plugins");
    clash(both, "two/.mcp.json", r#"{"kit-notes": {"command": "x"}}"#)
        .exits(1)
        .says("both have a server");
    let skill = "---\nname: kit-style\ndescription: Again.\n---\n";
    clash(both, "two/skills/kit-style/SKILL.md", skill).exits(1).says("has the same name");
    let own = "plugins: [./kit], mcp_servers: {kit-notes: {command: x}}";
    clash(own, "notes.md", "").exits(1).says("and so has the workflow");
}

#[test]
fn a_plugin_is_held_to_what_its_provider_can_do() {
    let found = |runtime: &str, step: &str, agent: &str| {
        let project = project("").file("workflow.yaml", workflow(runtime, step));
        findings(&project.file("kit/agents/critic.md", agent))
    };
    let limited = &AGENT.replace("name:", "tools: Read, Grep\r\nname:");
    let claude = |tools| format!("provider: {{name: claude-agent-sdk, native_tools: {tools}}}");
    let (error, kit) = (["error unsupported-setting"], "plugins: [./kit]");
    assert_eq!(found("provider: claude", kit, AGENT), error);
    assert_eq!(found("", kit, limited), NOTHING);
    assert_eq!(found(&claude("claude_code"), kit, AGENT), NOTHING);
    assert_eq!(found(&claude("claude_code"), kit, limited), error);
    assert_eq!(found(&claude("none"), kit, AGENT), error);
    assert_eq!(found(&claude("none"), "plugins: [{name: ./kit, agents: false}]", limited), NOTHING);
    assert_eq!(found(kit, "tools: [task, kit-notes__find]", AGENT), NOTHING);
    assert_eq!(found(kit, "tools: [view]", AGENT), ["warning ignored-setting"]);
    assert_eq!(found(kit, "tools: [task, kit-nots__find]", AGENT).len(), 1);
}

#[test]
fn installed_plugins_are_found_by_name() {
    let project = Project::new(&workflow("plugins: [kit]", ""));
    assert_eq!(findings(&project), ["warning plugin-not-installed"]);
    for command in ["run", "compile"] {
        project.run(&[command, "workflow.yaml"]).exits(1).says("error[plugin-not-installed]");
        project
            .call(&[command, "workflow.yaml", "--allow=plugin-not-installed"])
            .env("PATH", "")
            .run()
            .exits(1)
            .says("cannot-run");
    }
    plugin(&project.home().join(".claude/plugins/acme/kit"), "claudes");
    assert!(list(&project).contains("claudes:critic"));
    plugin(&project.home().join(".copilot/installed-plugins/acme/kit"), "copilots");
    assert!(list(&project).contains("copilots:critic"));
    project
        .run(&["plugin", "list", "workflow.yaml", "-p", "claude-agent-sdk"])
        .says("claudes:critic");
    let plan = project.run(&["compile", "workflow.yaml"]).exits(0).json();
    assert_eq!(
        plan["program"]["runtime"]["plugins"][0]["root"],
        "~/.copilot/installed-plugins/acme/kit"
    );

    plugin(&project.home().join(".claude/plugins/other/kit"), "others");
    project.run(&["check"]).exits(1).says("write `kit@acme` or `kit@other`");
    project.write("workflow.yaml", workflow("plugins: [kit@other]", ""));
    assert!(list(&project).contains("others:critic"));

    plugin(&project.path("kit"), "kit");
    project.write(
        "workflow.yaml",
        workflow("plugins: [kit@other], plugin_sources: {other: ./kit}", ""),
    );
    assert_eq!(findings(&project), ["warning shadowed-plugin"]);
    assert!(list(&project).contains("kit:critic"));
}

/// A catalogue with `kit` under its `pluginRoot`, `two` at its root, and entries that lie elsewhere.
fn catalogue(root: &Path) {
    plugin(&root.join("plugins/kit"), "kit");
    plugin(&root.join("two"), "two");
    let plugins = json!([
        {"name": "kit", "source": "kit"},
        {"name": "two", "source": "./two"},
        {"name": "remote", "source": {"source": "github", "repo": "a/b"}},
        {"name": "outside", "source": "../kit"},
    ]);
    let json = json!({"name": "acme", "metadata": {"pluginRoot": "./plugins"}, "plugins": plugins});
    write(root, ".claude-plugin/marketplace.json", json);
}

#[test]
fn a_source_is_a_catalogue_or_one_plugin() {
    let check = |entry: &str, source: &str| {
        let project = project(&format!("plugins: [{entry}], plugin_sources: {{acme: {source}}}"));
        catalogue(&project.path("market"));
        catalogue(&project.path("both"));
        plugin(&project.path("both"), "whole");
        project.run(&["check", "workflow.yaml", "--strict"])
    };
    check("kit@acme, two@acme", "./market").exits(0);
    check("two@acme", "{source: ./market, path: two}").exits(0);
    check("outside@acme", "./market").exits(1).says("it has `kit` and `two`");
    check("two@acme", "{source: ./market, plugin: kit}").exits(1).says("it has `kit`");
    check("kit@acme", "{source: ./market, path: ../kit}")
        .exits(1)
        .says("must lie inside the source");
    check("kit@acme", "./market/plugins")
        .exits(1)
        .says("has no `marketplace.json` or `plugin.json`");
    check("kit@acme", "./both").exits(1).says("needs `plugin`");
    check("whole@acme", "{source: ./both, plugin: whole}").exits(0);
    check("kit@acme", "{source: ./both, plugin: kit}").exits(0);
    check("./kit", "./market").exits(1).says("warning[unused-plugin-source]");
    check("kit@acmee", "./market").exits(1).says("did you mean `kit@acme`?");
    check("kit@acme", "'${SOURCE}'").exits(0);
}

#[test]
fn each_provider_reads_its_own_catalogue() {
    let project =
        Project::new(&workflow("plugins: [kit@acme], plugin_sources: {acme: ./market}", ""));
    catalogue(&project.path("market"));
    let own = json!({"name": "acme", "plugins": [{"name": "kit", "source": "two"}]});
    project.write("market/.github/plugin/marketplace.json", own.to_string());
    assert!(list(&project).contains("two:critic"));
    project.run(&["plugin", "list", "workflow.yaml", "-p", "claude-agent-sdk"]).says("kit:critic");
}

#[test]
fn copilots_settings_name_marketplaces_for_copilot_alone() {
    let project = Project::new(&workflow("plugins: [kit@acme]", ""));
    catalogue(&project.path("market"));
    let source = json!({"source": {"source": "directory", "path": project.path("market")}});
    write(
        &project.home(),
        ".copilot/settings.json",
        json!({"extraKnownMarketplaces": {"acme": source}}),
    );
    assert!(list(&project).contains("kit:critic"));
    project.run(&["check", "-p", "claude-agent-sdk"]).says("plugin-not-installed");
}

#[test]
fn a_called_workflow_has_its_callers_sources() {
    let root = "workflow: {name: r, entry_point: call, runtime: {plugin_sources: {acme: ./kit}}}\n\
                agents: [{name: call, type: workflow, workflow: sub/child.yaml}]";
    let project = project("")
        .file("workflow.yaml", root)
        .file("sub/child.yaml", workflow("", "plugins: [kit@acme]"));
    assert_eq!(findings(&project), NOTHING);
    assert!(list(&project).contains("ask (copilot, in w)\n  kit, in kit\n"));
}

#[test]
fn a_credential_in_a_source_is_never_shown() {
    let source = "https://me:hunter2hunter2@example.com/kit";
    let project = Project::new(&workflow(
        &format!("plugins: [kit@acme], plugin_sources: {{acme: '{source}'}}"),
        "",
    ));
    assert_eq!(findings(&project), ["warning not-fetched", "warning literal-secret"]);
    let shown = [project.run(&["check"]), project.run(&["plugin", "list", "workflow.yaml"])];
    assert!(!format!("{shown:?}").contains("hunter2"));
}

#[test]
#[ignore = "needs git"]
fn a_git_source_is_fetched_pinned_and_named_portably() {
    let project = Project::empty();
    let shelf = Shelf::new(&project, "market");
    catalogue(&shelf.path);
    let commit = shelf.commit();
    shelf.git(&["tag", "v1"]);
    let source = format!("{}#v1", shelf.url());
    project.write(
        "workflow.yaml",
        workflow(&format!("plugins: [kit@acme], plugin_sources: {{acme: '{source}'}}"), ""),
    );
    assert_eq!(findings(&project), ["warning not-fetched"]);
    assert!(list(&project).contains("not fetched\n\nask (copilot)\n  not loaded: kit@acme"));

    project.run(&["plugin", "fetch", "workflow.yaml"]).exits(0);
    assert!(project.read("workflow.lock.json").contains(&commit));
    assert_eq!(findings(&project), NOTHING);
    assert!(list(&project).contains(&format!("acme  {source}  {commit}")));

    let plan = project.run(&["compile", "workflow.yaml"]).exits(0).stdout;
    assert!(plan.contains("$CONDUCTOR_HOME/cache/git/") && !plan.contains(".conductor"));
    let elsewhere = Project::empty().file("plan.json", plan);
    elsewhere.run(&["fetch", "plan.json"]).exits(0);
    elsewhere.run(&["plugin", "list", "plan.json"]).exits(0).says("skills     kit-style");
}

#[test]
#[ignore = "needs git"]
fn a_fetched_workflow_takes_no_folder_outside_its_repository() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    plugin(&project.path("kit"), "kit");
    plugin(&shelf.path.join("kit"), "kit");
    let outside = project.path("kit").display().to_string();
    for (runtime, is_allowed) in [
        ("plugins: [../kit], skills: [../kit/skills]".to_owned(), true),
        (format!("plugins: ['{outside}']"), false),
        (format!("skills: ['{outside}/skills']"), false),
        ("plugins: [kit@a], plugin_sources: {a: ../../kit}".to_owned(), false),
    ] {
        shelf.write("flows/greet.yaml", &workflow(&runtime, ""));
        shelf.commit();
        project.run(&["registry", "update"]).exits(0);
        let checked = project.run(&["check", "greet@team"]).exits(i32::from(!is_allowed));
        assert_eq!(checked.stdout.contains("outside the repository"), !is_allowed);
    }
}
