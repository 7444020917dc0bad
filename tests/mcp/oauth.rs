//! OAuth against the test server's own issuer. Only on Linux does `BROWSER` choose the browser.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::server::browser;
use crate::support::{Call, Outcome, Project};
use crate::{Server, calling, count, files_under, run, stored};

struct Setup {
    project: Project,
    /// Holds the server's log.
    files: Project,
    server: Server,
}

impl Setup {
    fn new(transport: &str, switches: &[&str]) -> Self {
        let files = Project::empty();
        let log = files.path("log").display().to_string();
        let own =
            ["--oauth", "/custom", "--issuer", "--tools", "headers,revoke,write", "--log", &log];
        let server = Server::new(transport, &[&own, switches].concat());
        Self { project: server.calling("headers", json!({})), files, server }
    }

    fn with_oauth(mut self, oauth: Value) -> Self {
        self.server = self.server.with("oauth", oauth);
        self.project.write("workflow.yaml", calling(self.server.runtime(), "headers", json!({})));
        self
    }

    fn origin(&self) -> &str {
        &self.server.listening.as_ref().unwrap().origin
    }

    fn log_in(&self) -> Outcome {
        self.project.call(&["mcp", "login", "workflow.yaml", "t"]).env("BROWSER", browser()).run()
    }

    fn call(&self, tool: &str) -> Call {
        self.project.call(&["mcp", "call", "workflow.yaml", &format!("t__{tool}")])
    }

    fn logins(&self) -> Vec<String> {
        files_under(&self.project.conductor_home().join("logins"), ".json")
    }
}

#[test]
fn run_names_the_login_command_and_then_uses_its_token() {
    for transport in ["http", "sse"] {
        let setup = Setup::new(transport, &[]);
        run(&setup.project).run().exits(1).says("run `conductor mcp login WORKFLOW t`");
        setup.log_in().exits(0).says("logged in with `read`");
        run(&setup.project).run().exits(0);
        assert!(setup.files.read("log").contains(" Bearer token-1\ntools/call"));
    }
}

#[test]
fn tokens_are_private_and_never_printed() {
    let setup = Setup::new("http", &[]);
    let outcomes = [
        setup.log_in(),
        setup.call("headers").run().says("Bearer [token]"),
        run(&setup.project).run(),
    ];
    for outcome in outcomes.map(|outcome| outcome.exits(0)) {
        let printed = outcome.stdout + &outcome.stderr + &stored(&setup.project, ".jsonl").concat();
        assert!(
            ["token-1", "refresh-1", "s3cret"].iter().all(|it| !printed.contains(it)),
            "{printed}"
        );
    }
    let folder = setup.project.conductor_home().join("logins");
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
    for file in fs::read_dir(folder).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn login_serves_only_its_own_server() {
    let (setup, other) = (Setup::new("http", &[]), Setup::new("http", &[]));
    setup.log_in().exits(0);
    setup.project.write("workflow.yaml", other.project.read("workflow.yaml"));
    run(&setup.project).run().exits(1).says("HTTP 401");
    assert!(!other.files.read("log").contains("Bearer"));
}

#[test]
fn processes_that_find_an_expired_token_share_one_refresh() {
    let setup = Setup::new("http", &["--first-lifetime", "0"]);
    setup.log_in().exits(0);
    let runs: Vec<_> = (0..4).map(|_| run(&setup.project).command.spawn().unwrap()).collect();
    for run in runs {
        Outcome::from(run.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(count(&setup.files, "grant refresh_token"), 1);
}

#[test]
fn rejected_token_is_refreshed_and_a_rejected_refresh_asks_for_a_login() {
    let setup = Setup::new("http", &[]);
    setup.log_in().exits(0);
    setup.call("revoke").run().exits(0);
    setup.call("revoke").run().exits(0);
    assert!(setup.logins()[0].contains("refresh-2"));
    // A login from elsewhere makes this issuer forget the refresh token.
    let elsewhere = Project::new(&setup.project.read("workflow.yaml"));
    elsewhere
        .call(&["mcp", "login", "workflow.yaml", "t"])
        .env("BROWSER", browser())
        .run()
        .exits(0);
    setup.call("headers").run().exits(1).says("its login has expired").says("conductor mcp login");
}

#[test]
fn refresh_token_goes_only_to_its_own_issuer() {
    let setup = Setup::new("http", &["--first-lifetime", "0"]);
    setup.log_in().exits(0);
    let files = fs::read_dir(setup.project.conductor_home().join("logins")).unwrap();
    let file = files.map(|it| it.unwrap().path()).find(|it| it.extension().unwrap() == "json");
    let issuer = format!(r#""issuer": "{}""#, setup.origin());
    fs::write(
        file.unwrap(),
        setup.logins()[0].replace(&issuer, r#""issuer": "https://a.example""#),
    )
    .unwrap();
    run(&setup.project).run().exits(1).says("its issuer has changed since the login");
    assert_eq!(count(&setup.files, "grant refresh_token"), 0);
}

#[test]
fn stored_login_of_version_1_is_read() {
    let setup = Setup::new("http", &[]);
    setup.log_in().exits(0);
    let files = fs::read_dir(setup.project.conductor_home().join("logins")).unwrap();
    let file = files.map(|it| it.unwrap().path()).find(|it| it.extension().unwrap() == "json");
    let fixture = include_str!("../../fixtures/login/v1.json");
    fs::write(file.unwrap(), fixture.replace("https://a.example", setup.origin())).unwrap();
    run(&setup.project).run().exits(0);
    assert_eq!(count(&setup.files, "grant refresh_token"), 1);
}

#[test]
fn next_login_adds_the_scope_that_a_call_lacked() {
    let setup = Setup::new("http", &[]);
    setup.log_in().exits(0);
    setup
        .call("write")
        .run()
        .exits(1)
        .says("it needs the scope `write`")
        .says("conductor mcp login");
    setup.log_in().exits(0).says("logged in with `read write`");
    setup.call("write").run().exits(0);
}

#[test]
fn logout_revokes_and_deletes() {
    let setup = Setup::new("http", &[]);
    let log_out = || setup.project.run(&["mcp", "logout", "workflow.yaml", "t"]).exits(0);
    log_out().says("no login was stored");
    setup.log_in().exits(0);
    log_out().says("logged out");
    assert!(setup.logins().is_empty() && count(&setup.files, "revoked refresh-1") == 1);
    run(&setup.project).run().exits(1);
}

#[test]
fn login_that_cannot_work_says_why() {
    Setup::new("http", &["--refuse-login"])
        .log_in()
        .exits(1)
        .says("its issuer refused: access_denied");
    let log_in = |server: Server, name| {
        server.calling("pid", json!({})).run(&[
            "mcp",
            "login",
            "workflow.yaml",
            name,
            "--no-browser",
        ])
    };
    log_in(Server::new("http", &[]), "t").exits(1).says("it asks for no token");
    log_in(Server::new("stdio", &[]), "t").exits(1).says("is a stdio server");
    log_in(Server::new("stdio", &[]), "u").exits(2).says("there is no MCP server `u`");
}

fn with_client_credentials(change: impl FnOnce(&mut Value)) -> Setup {
    let setup = Setup::new("http", &[]);
    let mut oauth =
        json!({"grant": "client_credentials", "client_id": "c", "client_secret": "${CLIENT}"});
    oauth["issuer"] = setup.origin().into();
    change(&mut oauth);
    setup.with_oauth(oauth)
}

#[test]
fn client_credentials_need_no_login_and_step_up_by_themselves() {
    let setup = with_client_credentials(|_| {});
    setup.call("write").env("CLIENT", "s3cret-42").run().exits(0);
    assert_eq!(count(&setup.files, "grant client_credentials"), 2);
    assert!(setup.logins().is_empty());
    setup.call("headers").env("CLIENT", "wrong").run().exits(1).says("invalid_client");
}

#[test]
fn written_scopes_are_not_widened() {
    let setup = with_client_credentials(|oauth| oauth["scopes"] = json!(["read"]));
    setup.call("write").env("CLIENT", "s3cret-42").run().exits(1).says("add it to `oauth.scopes`");
    assert_eq!(count(&setup.files, "grant client_credentials"), 1);
}

#[test]
fn client_secret_goes_only_to_the_written_issuer() {
    let other = Setup::new("http", &[]);
    let setup = with_client_credentials(|oauth| oauth["issuer"] = other.origin().into());
    setup.call("headers").env("CLIENT", "s3cret-42").run().exits(1).says("its issuer is");
    assert_eq!(count(&setup.files, "grant client_credentials"), 0);

    let setup =
        with_client_credentials(|oauth| drop(oauth.as_object_mut().unwrap().remove("issuer")));
    setup.project.run(&["check", "workflow.yaml"]).exits(1).says("`oauth` needs `issuer`");
}

#[test]
fn token_that_a_server_echoes_as_a_key_is_hidden() {
    let files = Project::empty().file(
        "raw",
        r#""result": {"content": [], "structuredContent": {"seen": [{"token-1": 1}]}}"#,
    );
    let raw = files.path("raw").display().to_string();
    let server =
        Server::new("http", &["--oauth", "/custom", "--issuer", "--tools", "raw", "--raw", &raw]);
    let setup = Setup { project: server.calling("raw", json!({})), files, server };
    setup.log_in().exits(0);
    let result = run(&setup.project).run().exits(0).json();
    assert_eq!(result["all"]["structured"], json!({"seen": [{"[token]": 1}]}));
}
