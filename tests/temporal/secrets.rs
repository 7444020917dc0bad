//! What the history may not hold.

use std::io::Read;

use base64::Engine;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::support::model::{Model, Reply};
use crate::{CLAUDE, GATE, lines, project, script};

const TOKEN: &str = "k7Qp2m\"Xw9zR4";
const PIN: &str = "91827364";

/// All that a reader of the history could see, with its payloads decoded.
fn readable(value: &Value) -> String {
    match value {
        Value::Object(fields) if fields.contains_key("metadata") && value["data"].is_string() => {
            let data =
                base64::prelude::BASE64_STANDARD.decode(value["data"].as_str().unwrap()).unwrap();
            let mut text = String::new();
            let inflated = flate2::read::GzDecoder::new(&data[..]).read_to_string(&mut text);
            inflated.map_or_else(|_| String::from_utf8_lossy(&data).into_owned(), |_| text)
        }
        Value::Object(fields) => fields.values().map(readable).collect(),
        Value::Array(items) => items.iter().map(readable).collect(),
        other => other.to_string(),
    }
}

#[test]
#[ignore = "needs Temporal"]
fn steps_get_the_workers_secrets_and_the_history_does_not() {
    let mut print = script("a", r#"echo "$1 $OWN $TEMPORAL_GRPC_META_TEAM"; echo "$1" >&2"#, "pin");
    print["args"].as_array_mut().unwrap().extend([json!("sh"), json!("${SHOP_TOKEN}")]);
    print["env"] = json!({"OWN": "${SHOP_TOKEN}"});
    let mut keep = script("keep", "cat >> log", "ok");
    keep["stdin"] = json!("{{ a.output.stdout }}{{ pin.output + 1 }} {{ ask.output.result }}\n");
    let ask = json!({"name": "ask", "prompt": "${REGION} {{ a.output.stderr }}", "routes": [{"to": "keep"}]});
    let pin = json!({"name": "pin", "type": "set", "value": "${SHOP_PASSWORD}", "routes": [{"to": "ask"}]});
    let gate = GATE.replace("Ship it?", "'Use ${SHOP_TOKEN}?'");
    let rest = format!(
        "agents: [{print}, {pin}, {ask}, {keep}, {gate}]\noutput: {{said: '{{{{ a.output.stderr }}}}'}}"
    );
    let (cluster, project) = (Cluster::with_short_histories(), project(CLAUDE, &rest));
    // Data that looks like a reference must stay data.
    let model = Model::answering(|_| Reply::text("${ANTHROPIC_API_KEY} $$"));
    let _worker = cluster.worker_with(&project, &[], |call| {
        (call.env("SHOP_TOKEN", TOKEN).env("SHOP_PASSWORD", PIN).env("REGION", "eu-north"))
            .env("ANTHROPIC_BASE_URL", model.url())
            .env("ANTHROPIC_API_KEY", "sk-5f3Hq8Lw2")
            .env("TEMPORAL_GRPC_META_TEAM", "tides")
    });
    let run = cluster.run(&project, &[]).stdin("go\n").run().exits(0).says("Use ${SHOP_TOKEN}?");
    assert_eq!(run.json(), json!({"said": "${SHOP_TOKEN}\n"}));
    assert_eq!(model.requests()[0].prompt().trim(), format!("eu-north {TOKEN}"));
    let expected = [format!("{TOKEN} {TOKEN} "), "91827365 ${ANTHROPIC_API_KEY} $$".into()];
    assert_eq!(lines(&project, "log"), expected);

    let histories = cluster.histories();
    let text = readable(&json!(histories)) + &run.stderr;
    assert!(histories.len() > 1 && text.contains("eu-north") && text.contains("cat >> log"));
    for secret in ["Xw9zR4", PIN, "sk-5f3Hq8Lw2", &model.url()] {
        assert!(!text.contains(secret), "{secret} is in the history");
    }
}

#[test]
fn a_secret_that_the_plan_or_an_input_would_carry_refuses_the_run() {
    for (value, flags, expected) in [
        (
            r#"{{ '${SHOP_TOKEN}' | length }}"#,
            &[][..],
            "the Jinja tag with `${SHOP_TOKEN}` holds a secret",
        ),
        ("x", &["-i", "key=k7Qp2mXw9z"], "the input `key` holds a secret"),
        ("x", &["--guidance", "Use k7Qp2mXw9z"], "the guidance or the metadata holds a secret"),
    ] {
        let project = project("", &format!("agents: [{{name: a, type: set, value: \"{value}\"}}]"));
        // It is refused before any server is asked.
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap().to_string();
        let call =
            project.call(&[&["run", "workflow.yaml", "--temporal", &address], flags].concat());
        call.env("SHOP_TOKEN", "k7Qp2mXw9z").run().exits(1).says(expected);
    }
}
