//! Servers that ask the user for input.

use std::io::Write;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::protocol::REVISIONS;
use crate::support::{Outcome, Project};
use crate::{Server, output, run};

fn asking(revision: &[&str], question: Value) -> Project {
    let server = Server::new("stdio", &[revision, &["--tools", "ask"]].concat());
    server.with("timeout", json!(1500)).calling("ask", question)
}

fn form(revision: &[&str]) -> Project {
    let properties = json!({
        "age": {"type": "integer", "minimum": 18, "default": 30},
        "colour": {"type": "string", "oneOf": [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]},
        "news": {"type": "boolean", "default": true},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
    });
    let schema = json!({"type": "object", "properties": properties});
    asking(revision, json!({"message": "Who are you?", "requestedSchema": schema}))
}

fn answer(project: &Project, typed: &str) -> Value {
    output(run(project).stdin(typed))["structured"].take()
}

#[test]
fn form_is_answered_field_by_field_and_a_bad_value_is_asked_again() {
    for revision in REVISIONS {
        let content = json!({"age": 44, "colour": "g", "news": true, "tags": ["a", "b"]});
        let typed = "1\n1\nold\n1\n7\n1\n44\n2\n3\n1\na, b\n";
        assert_eq!(answer(&form(revision), typed), json!({"action": "accept", "content": content}));
    }
}

#[test]
fn defaults_can_be_accepted_and_the_form_declined() {
    let defaults = json!({"action": "accept", "content": {"age": 30, "news": true}});
    assert_eq!(answer(&form(&[]), "2\n"), defaults);
    assert_eq!(answer(&form(&[]), "3\n"), json!({"action": "decline"}));
}

#[test]
fn question_is_declined_with_a_warning_when_nobody_can_answer() {
    for revision in REVISIONS {
        let project = form(revision);
        for call in
            [run(&project), project.call(&["run", "workflow.yaml", "--skip-gates"]).stdin("2\n")]
        {
            let outcome = call.run().exits(0).says("so it was declined: Who are you?");
            assert_eq!(outcome.json()["all"]["structured"], json!({"action": "decline"}));
        }
    }
}

#[test]
fn address_is_shown_to_the_user() {
    let question = json!({"mode": "url", "message": "Pay.", "url": "https://a.example/p", "elicitationId": "1"});
    let outcome = run(&asking(&[], question)).stdin("1\n").run().exits(0);
    assert_eq!(
        outcome.says("Open https://a.example/p").json()["all"]["structured"]["action"],
        "accept"
    );
}

#[test]
fn time_spent_answering_does_not_count_against_the_timeout() {
    let project = form(&[]);
    let mut child = run(&project).command.spawn().unwrap();
    thread::sleep(Duration::from_millis(2500));
    child.stdin.take().unwrap().write_all(b"2\n").unwrap();
    let outcome = Outcome::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(outcome.json()["all"]["structured"]["action"], "accept");
}
