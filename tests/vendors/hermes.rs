//! What is particular to hermes.

use serde_json::json;

use crate::rig::{HERMES, KEY, Rig, shell};
use crate::support::model::{Model, Reply};

#[test]
#[ignore = "needs hermes"]
fn an_unknown_toolset_is_refused() {
    let provider = json!({"hermes_toolsets": ["file", "filesystem"]});
    let rig = Rig::new(HERMES, Model::script([]), json!({"runtime": {"provider": provider}}));

    rig.run().exits(1).says("provider-not-ready").says("no toolset `filesystem`");
}

#[test]
#[ignore = "needs hermes"]
fn a_profile_gives_the_model_and_toolsets_limit_the_tools() {
    let workflow = "
workflow:
  name: test
  entry_point: ask
  runtime:
    provider:
      name: hermes
      hermes_home: ~/profile
      hermes_toolsets: [file]
      hermes_skip_context_files: true
agents:
  - {name: ask, prompt: Hello}
";
    let rig = Rig::of(workflow, Model::script([Reply::text("Hello")]));
    let url = rig.model.url();
    let config = format!("model: {{provider: custom, default: my-model, base_url: '{url}/v1'}}");
    rig.project.write("../home/profile/config.yaml", config);
    rig.project.write("AGENTS.md", "for my eyes only");
    rig.project.write("json.py", "raise SystemExit('the project shadows a module')");

    rig.run().exits(0);

    let request = &rig.model.requests()[0];
    assert_eq!(request.body["model"], "my-model");
    assert_eq!(request.tools(), ["patch", "read_file", "search_files", "write_file"]);
    assert!(!request.mentions("for my eyes only"));
}

#[test]
#[ignore = "needs hermes"]
fn an_ambient_key_is_not_sent_to_a_host_that_is_only_named_like_its_vendor() {
    for api_key in [json!(null), json!("none")] {
        let model = Model::answering(|_| Reply::text("Hello"));
        let url = model.url().replace("127.0.0.1", "acme.localhost") + "/v1";
        let provider = json!({"base_url": url, "api_key": api_key});
        let rig = Rig::new(HERMES, model, json!({"runtime": {"provider": provider}}));

        // The scripted model is also the proxy, so the name need not resolve.
        let call = rig.start().env("HTTP_PROXY", rig.model.url()).env("NO_PROXY", "127.0.0.1");
        call.env("ACME_API_KEY", KEY).run().exits(0);

        assert!(!rig.model.requests()[0].headers["authorization"].contains(KEY));
    }
}

#[test]
#[ignore = "needs hermes"]
fn a_validators_rerun_continues_the_conversation() {
    let model = Model::script([
        shell(HERMES, "echo paid >> log; echo receipt-7"),
        Reply::text("One."),
        Reply::text(r#"{"passed": false, "issues": ["Too small."]}"#),
        Reply::text("Two."),
    ]);
    let rig = Rig::new(HERMES, model, json!({"step": {"validator": {"criteria": "Be big."}}}));

    assert_eq!(rig.run().exits(0).json()["answer"]["result"], "Two.");

    let rerun = rig.model.requests().pop().unwrap();
    assert!(rerun.tool_results()[0].contains("receipt-7") && rerun.mentions("One."));
    let last = rerun.items().last().unwrap().to_string();
    assert!(last.contains("Too small.") && !last.contains("What is the answer?"), "{last}");
}
