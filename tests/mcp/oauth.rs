//! OAuth, with a loopback server and a stand-in for the Azure CLI.

use serde_json::json;

use crate::support::server::{Listening, path_with_az};
use crate::support::{Call, Outcome, Project};
use crate::{Server, calling, stored, workflow};

const ROOT: &str = "/.well-known/oauth-protected-resource";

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
fn metadata_is_found_at_each_address_and_the_scope_is_shown() {
    for (transport, path) in [("http", "/mcp"), ("sse", "/sse")] {
        for address in [format!("{ROOT}{path}"), ROOT.into(), format!("{path}{ROOT}/")] {
            let server = Server::new(transport, &["--oauth", &address]);
            let setup = Setup::calling(&server);
            let outcome = setup.run().exits(0).says("echo:hi").says("scope `api://test/.default`");
            let asked = "account get-access-token --scope api://test/.default --output json\n";
            assert_eq!(setup.project.read("az.log"), asked);
            assert!(!(stored(&setup.project, "").concat() + &outcome.stderr).contains("token-1"));
        }
    }
}

#[test]
fn an_authorization_header_in_any_case_skips_discovery() {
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
fn a_token_is_renewed_when_it_expires() {
    let server = Server::new("http", &["--oauth", ROOT]);
    let setup = Setup::new(&calling(server.runtime(), "headers", json!({})));
    let outcome = setup.call(&["run", "workflow.yaml"]).env("AZ_LIFETIME", "0").run().exits(0);
    assert!(setup.tokens_requested() > 1);
    let last = format!("Bearer token-{}", setup.tokens_requested());
    assert_eq!(outcome.json()["all"]["structured"]["authorization"], last);
}

#[test]
fn calls_that_meet_a_401_share_one_new_token() {
    let steps = r#"
agents:
  - {name: first, type: mcp, server: t, tool: revoke, routes: [{to: both}]}
  - {name: a, type: mcp, server: t, tool: headers}
  - {name: b, type: mcp, server: t, tool: headers}
parallel:
  - {name: both, agents: [a, b], routes: [{to: $end}]}
output:
  token: "{{ both.outputs.b.structured.authorization }}"
"#;
    for transport in ["http", "sse"] {
        let server = Server::new(transport, &["--oauth", ROOT]);
        let setup = Setup::new(&workflow(server.runtime(), steps));
        assert_eq!(setup.run().exits(0).json()["token"], "Bearer token-2");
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
fn a_token_never_goes_to_another_origin() {
    let log = Project::empty();
    let other = Listening::start(&["--log", log.path("log").to_str().unwrap()]);
    for (transport, switch) in
        [("http", "--redirect"), ("sse", "--redirect"), ("sse", "--endpoint")]
    {
        let server = Server::new(transport, &["--oauth", ROOT, switch, &other.url(transport)]);
        Setup::calling(&server).run().exits(1).says("another origin");
    }
    assert_eq!(log.read("log").lines().count(), 1, "it has logged more than its start");
}

#[test]
fn a_failure_of_az_explains_the_refusal() {
    let server = Server::new("http", &["--oauth", ROOT]);
    let setup = Setup::calling(&server);
    let outcome = setup.call(&["run", "workflow.yaml"]).env("AZ_ERROR", "Please log in.").run();
    outcome.exits(1).says("HTTP 401").says("it got no token, since `az` failed: Please log in.");
}

#[test]
fn the_lock_holds_the_scope_and_no_token_is_requested_for_another() {
    let server = Server::new("http", &["--oauth", ROOT]);
    let setup = Setup::calling(&server);
    setup.call(&["mcp", "lock", "workflow.yaml"]).run().exits(0);
    let lock = setup.project.read("workflow.lock.json");
    assert!(lock.contains(r#""oauth_scope": "api://test/.default""#) && !lock.contains("token-"));
    setup.project.write("workflow.lock.json", lock.replace("api://test", "api://old"));
    setup.run().exits(1).says("was `api://old/.default`, and is now `api://test/.default`");
    assert_eq!(setup.tokens_requested(), 1);
}
