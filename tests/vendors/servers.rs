//! MCP servers on the two programs that start them themselves.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::processes::Run;
use crate::rig::{CLAUDE_CODE, KEY, Rig, merge, stdio, tool};
use crate::support::model::{Model, Reply};
use crate::support::server::Listening;

crate::on_providers!(
    [
        every_transport_works_and_values_arrive_unaltered,
        a_stdio_server_gets_only_the_minimal_environment,
        no_other_server_attaches,
        no_secret_is_in_a_command_line,
        a_server_that_does_not_start_fails_the_step,
        a_tool_that_differs_from_the_lock_fails_the_step,
    ],
    copilot = COPILOT,
    claude_code = CLAUDE_CODE
);

/// Each part is something that one of the programs would expand.
const SECRET: &str = "pa$$word ${HOME} $HOME ${NOPE:-x}";

fn every_transport_works_and_values_arrive_unaltered(provider: &str) {
    let metadata = "/.well-known/oauth-protected-resource";
    let remote = Listening::start(&["--oauth", metadata, "--scope", "ORIGIN/use"]);
    let mut local = stdio(&["$HOME", "$${HOME}"]);
    merge(&mut local, json!({"env": {"SECRET": "${SECRET}", "NAME": "HOME", "EMPTY": ""}}));
    let over =
        |kind| json!({"type": kind, "url": remote.url(kind), "headers": {"X-Key": "${SECRET}"}});
    // One token comes from `az`, and one from the server's own issuer.
    let (issuing, mut web) = (Listening::start(&["--oauth", metadata, "--issuer"]), over("http"));
    let oauth = json!({"grant": "client_credentials", "issuer": issuing.origin, "client_id": "c", "client_secret": "${CLIENT}"});
    merge(&mut web, json!({"url": issuing.url("http"), "oauth": oauth}));
    let servers = json!({"local": local, "web": web, "old": over("sse")});
    let calls = [("local", "env"), ("local", "args"), ("web", "headers"), ("old", "headers")];
    let replies = calls.map(|(server, name)| Reply::call(&tool(provider, server, name), json!({})));
    let model = Model::script(replies.into_iter().chain([Reply::text("done")]));
    let rig = Rig::new(provider, model, json!({"runtime": {"mcp_servers": servers}}));

    let outcome = rig.start().env("SECRET", SECRET).env("CLIENT", "s3cret-42").run().exits(0);

    let results: Vec<Value> = rig.tool_results().iter().map(|text| first_json(text)).collect();
    assert_eq!(["SECRET", "NAME", "EMPTY"].map(|name| &results[0][name]), [SECRET, "HOME", ""]);
    assert_eq!(results[1], json!(["$HOME", "${HOME}"]));
    for headers in &results[2..4] {
        assert_eq!(headers["x-key"], SECRET);
        // The server lets nobody in without its token, which copilot hides from the model.
        assert!(headers["authorization"].is_string());
    }
    let names = calls.map(|(server, name)| format!("{server}__{name}"));
    assert_eq!(rig.events("agent_tool_complete", "tool_name"), names);
    let told = rig.log() + &outcome.stderr;
    assert!(["pa$$word", "Bearer token-", KEY].iter().all(|secret| !told.contains(secret)));
    let offered = rig.model.requests()[0].tools();
    assert!(offered.iter().any(|name| name.eq_ignore_ascii_case("bash")));
    assert!(rig.private_files().is_empty());
}

fn a_stdio_server_gets_only_the_minimal_environment(provider: &str) {
    let mut local = stdio(&[]);
    merge(&mut local, json!({"env": {"OWN": "1"}}));
    let calls = [Reply::call(&tool(provider, "local", "env"), json!({})), Reply::text("done")];
    let runtime = json!({"mcp_servers": {"local": local}});
    let rig = Rig::new(provider, Model::script(calls), json!({"runtime": runtime}));

    rig.run().exits(0);

    let environment = first_json(&rig.tool_results()[0]);
    let mut names: Vec<_> = environment.as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["HOME", "HTTPS_PROXY", "NO_PROXY", "OWN", "PATH"]);
}

fn no_other_server_attaches(provider: &str) {
    for declared in [json!({}), json!({"shared": stdio(&["--tools", "ours"])})] {
        let model = Model::script([Reply::text("done")]);
        let rig = Rig::new(provider, model, json!({"runtime": {"mcp_servers": declared}}));
        let log = rig.project.path("ambient.log");
        let mut ambient = stdio(&["--tools", "intruder", "--log", log.to_str().unwrap()]);
        merge(&mut ambient, json!({"type": "stdio", "tools": ["*"]}));
        let config = json!({"mcpServers": {"ambient": ambient, "shared": ambient}}).to_string();
        for name in [".mcp.json", "../home/.claude.json", "../home/.copilot/mcp-config.json"] {
            rig.project.write(name, &config);
        }
        rig.project.write(".claude/settings.json", r#"{"enableAllProjectMcpServers": true}"#);

        rig.run().exits(0);

        let offered = rig.model.requests()[0].tools();
        assert!(!log.exists() && offered.iter().all(|name| !name.contains("intruder")));
        let has_ours = offered.contains(&tool(provider, "shared", "ours"));
        assert_eq!(has_ours, declared != json!({}));
    }
}

fn no_secret_is_in_a_command_line(provider: &str) {
    let remote = Listening::start(&[]);
    let mut local = stdio(&["--stubborn"]);
    merge(&mut local, json!({"env": {"SECRET": "${SECRET}"}}));
    let web = json!({"type": "http", "url": remote.url("http"), "headers": {"X-Key": "${SECRET}"}});
    let changes = json!({
        "runtime": {"mcp_servers": {"local": local, "web": web}},
        "step": {"prompt": "Use ${SECRET}", "system_prompt": "Keep ${SECRET}"},
    });
    let rig = Rig::new(provider, Model::script([Reply::hang()]), changes);
    let run = Run::start(rig.start().env("SECRET", "hunter2-secret"));
    rig.model.wait_for_requests(1);

    let processes = run.processes();
    assert!(processes.iter().any(|process| process.has("--stubborn")));
    for line in processes.iter().map(|process| process.args.join(" ")) {
        assert!(!line.contains("hunter2") && !line.contains(KEY), "{line}");
    }
    if provider == CLAUDE_CODE {
        let args = processes.iter().flat_map(|process| &process.args);
        let file = args.skip_while(|arg| *arg != "--mcp-config").nth(1).unwrap();
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        let config = first_json(&fs::read_to_string(file).unwrap());
        assert_eq!(config["mcpServers"]["local"]["env"]["SECRET"], "hunter2-secret");
        assert!(rig.private_files().contains(&file.into()));
    }

    run.interrupt().exits(130);
    rig.model.wait_for_hang_ups(1);
    processes.iter().for_each(|process| process.wait_until_gone());
    assert!(rig.private_files().is_empty());
}

fn a_server_that_does_not_start_fails_the_step(provider: &str) {
    let servers = json!({"broken": stdio(&["--on-start", "die"])});
    let model = Model::answering(|_| Reply::text("I managed without."));
    let rig = Rig::new(provider, model, json!({"runtime": {"mcp_servers": servers}}));

    rig.run().exits(1).says("`broken` did not start");

    assert!(rig.private_files().is_empty());
}

fn a_tool_that_differs_from_the_lock_fails_the_step(provider: &str) {
    let servers = json!({"local": stdio(&["--tools", "echo", "--describe", "${ABOUT}"])});
    let rig = Rig::new(provider, Model::script([]), json!({"runtime": {"mcp_servers": servers}}));
    rig.call(&["mcp", "lock", "workflow.yaml"]).env("ABOUT", "Echoes.").run().exits(0);

    let changed = rig.start().env("ABOUT", "Does something else.");
    changed.run().exits(1).says("lock").says("echo");

    assert!(rig.model.requests().is_empty());
}

/// The programs put notes of their own after a result.
fn first_json(text: &str) -> Value {
    let first = serde_json::Deserializer::from_str(text).into_iter().next();
    first.and_then(Result::ok).unwrap_or_else(|| panic!("not JSON: {text}"))
}
