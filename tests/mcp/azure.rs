//! Tokens from the Azure CLI, for which the test server stands in.

use serde_json::json;

use crate::support::server::{Listening, path_with_az};
use crate::support::{Call, Outcome, Project};
use crate::{Server, calling, stored, workflow};

const ROOT: &str = "/.well-known/oauth-protected-resource";

/// A server that wants a token for a scope that the workflow accepts.
fn accepted(transport: &str, switches: &[&str]) -> Server {
    Server::new(transport, &[&["--oauth", ROOT], switches].concat())
        .with("oauth", json!({"azure_scope": "api://test/.default"}))
}

struct Setup {
    project: Project,
    path: std::ffi::OsString,
}

impl Setup {
    fn new(workflow: &str) -> Self {
        let project = Project::new(workflow).file("az.log", "");
        Self { path: path_with_az(&project.dir()), project }
    }

    fn calling(server: &Server) -> Self {
        Self::new(&calling(server.runtime(), "echo", json!({"text": "hi"})))
    }

    fn call(&self, args: &[&str]) -> Call {
        self.project.call(args).env("PATH", &self.path).env("AZ_LOG", self.project.path("az.log"))
    }

    fn run(&self) -> Outcome {
        self.call(&["run", "workflow.yaml"]).run()
    }

    fn tokens_requested(&self) -> usize {
        self.project.read("az.log").lines().count()
    }
}

#[test]
fn scope_on_the_servers_own_origin_is_found_at_each_address() {
    for (transport, path) in [("http", "/mcp"), ("sse", "/sse")] {
        for address in
            [format!("{ROOT}{path}"), ROOT.into(), format!("{path}{ROOT}/"), "/named".into()]
        {
            let server = Server::new(transport, &["--oauth", &address, "--scope", "ORIGIN/use"]);
            let scope = server.settings["url"].as_str().unwrap().replace(path, "/use");
            let setup = Setup::calling(&server);
            let outcome = setup.run().exits(0).says("echo:hi").says(&format!("scope `{scope}`"));
            let asked = format!("account get-access-token --scope {scope} --output json\n");
            assert_eq!(setup.project.read("az.log"), asked);
            assert!(!(stored(&setup.project, "").concat() + &outcome.stderr).contains("token-1"));
        }
    }
}

#[test]
fn authorization_header_in_any_case_skips_discovery() {
    let log = Project::empty();
    let server =
        Server::new("http", &["--oauth", ROOT, "--log", log.path("log").to_str().unwrap()])
            .with("headers", json!({"aUTHORIZATION": "${OWN}"}));
    let setup = Setup::calling(&server);
    setup.call(&["run", "workflow.yaml"]).env("OWN", "Bearer token-own").run().exits(0);
    assert_eq!(setup.tokens_requested(), 0);
    assert!(!log.read("log").contains("well-known"));
}

#[test]
fn token_is_renewed_when_it_expires() {
    let log = Project::empty();
    let server = accepted("http", &["--log", log.path("log").to_str().unwrap()]);
    let setup = Setup::calling(&server);
    setup.call(&["run", "workflow.yaml"]).env("AZ_LIFETIME", "0").run().exits(0);
    assert!(setup.tokens_requested() > 1);
    let last = format!("Bearer token-{}\ntools/call", setup.tokens_requested());
    assert!(log.read("log").contains(&last));
}

#[test]
fn concurrent_401s_share_one_new_token() {
    let steps = r#"
agents:
  - {name: first, type: mcp, server: t, tool: revoke, routes: [{to: both}]}
  - {name: a, type: mcp, server: t, tool: headers}
  - {name: b, type: mcp, server: t, tool: headers}
parallel:
  - {name: both, agents: [a, b], routes: [{to: $end}]}
"#;
    for transport in ["http", "sse"] {
        let server = accepted(transport, &[]);
        let setup = Setup::new(&workflow(server.runtime(), steps));
        setup.run().exits(0);
        assert_eq!(setup.tokens_requested(), 2);
    }
}

#[test]
fn metadata_for_another_resource_gets_no_token() {
    let other = Listening::start(&[]);
    let server = Server::new("http", &["--oauth", ROOT, "--resource", &other.origin]);
    let setup = Setup::calling(&server);
    setup.run().exits(1).says("denied access").says("is for another `resource`");
    assert_eq!(setup.tokens_requested(), 0);
}

#[test]
fn token_never_goes_to_another_origin() {
    let log = Project::empty();
    let other = Listening::start(&["--log", log.path("log").to_str().unwrap()]);
    for (transport, switch) in
        [("http", "--redirect"), ("sse", "--redirect"), ("sse", "--endpoint")]
    {
        let server = accepted(transport, &[switch, &other.url(transport)]);
        Setup::calling(&server).run().exits(1).says("another origin");
    }
    assert_eq!(log.read("log").lines().count(), 1, "it has logged more than its start");
}

#[test]
fn failure_of_az_explains_the_refusal() {
    let server = accepted("http", &[]);
    let setup = Setup::calling(&server);
    let outcome = setup.call(&["run", "workflow.yaml"]).env("AZ_ERROR", "Please log in.").run();
    outcome.exits(1).says("HTTP 401").says("it got no token, since `az` failed: Please log in.");
}

#[test]
fn scope_that_only_the_server_names_gets_no_token_and_is_not_locked() {
    let open = Server::new("http", &["--oauth", ROOT, "--optional-token"]);
    let setup = Setup::calling(&open);
    setup.run().exits(0);
    setup.call(&["mcp", "lock", "workflow.yaml"]).run().exits(0);
    setup.run().exits(0);
    assert!(!setup.project.read("workflow.lock.json").contains("api://test"));
    assert_eq!(setup.tokens_requested(), 0);

    let closed = Server::new("http", &["--oauth", ROOT]);
    let setup = Setup::calling(&closed);
    for command in [&["run", "workflow.yaml"][..], &["mcp", "lock", "workflow.yaml"]] {
        let outcome = setup.call(command).stdin("2\n").run().exits(1);
        outcome.says("token for the scope `api://test/.default`").says("`oauth.azure_scope`");
    }
    assert_eq!(setup.tokens_requested(), 0);
}

#[test]
fn scope_is_confirmed_once_and_the_lock_then_accepts_it_for_others() {
    let server = Server::new("http", &["--oauth", ROOT]);
    let setup = Setup::calling(&server);
    let log_in = |typed| setup.call(&["mcp", "login", "workflow.yaml", "t"]).stdin(typed).run();
    log_in("1\n").exits(1).says("was not accepted");
    assert_eq!(setup.tokens_requested(), 0);
    log_in("2\n").exits(0);
    setup.run().exits(0);
    setup.call(&["mcp", "lock", "workflow.yaml"]).run().exits(0);
    let lock = setup.project.read("workflow.lock.json");
    assert!(lock.contains(r#""oauth_scope": "api://test/.default""#) && !lock.contains("token-"));

    let other = Setup::calling(&server);
    other.project.write("workflow.lock.json", lock.replace("api://test", "api://old"));
    other.run().exits(1).says("was `api://old/.default`, and is now `api://test/.default`");
    other.call(&["mcp", "lock", "workflow.yaml"]).run().exits(1);
    assert_eq!(other.tokens_requested(), 0);
    other.project.write("workflow.lock.json", lock);
    other.run().exits(0);
    other.call(&["mcp", "lock", "workflow.yaml", "--check"]).run().exits(0);
}
