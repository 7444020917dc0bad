//! Malformed messages, editors with few capabilities, and an editor that dies.

use serde_json::{Value, json};

use crate::editor::{Editor, list};
use crate::support::Project;
use crate::{FILES, MAIN};

fn framed(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

#[test]
fn a_malformed_message_gets_an_error_and_the_session_goes_on() {
    let mut editor = Editor::plain(&FILES);
    for (bytes, id, code) in [
        (framed(b"{not json"), Value::Null, -32700),
        (framed(b"\xff\xfe"), Value::Null, -32700),
        (framed(b""), Value::Null, -32700),
        (framed(&[b'['; 100_000]), Value::Null, -32700),
        (framed(b"[1]"), Value::Null, -32600),
        (framed(br#"{"id": "a", "method": 5}"#), json!("a"), -32600),
        (b"Content-Length: many\r\n\r\n{}".to_vec(), Value::Null, -32700),
        (b"Content-Length: 99999999999\r\n\r\n{}".to_vec(), Value::Null, -32700),
        (b"Content-Length: 2\r\n\r\n{\"too\": \"short\"}".to_vec(), Value::Null, -32700),
        (b"Hello\r\n\r\n".to_vec(), Value::Null, -32700),
    ] {
        editor.send_bytes(&bytes);
        let answer = std::iter::repeat_with(|| editor.receive()).find(|it| it["error"].is_object());
        let answer = answer.unwrap();
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)));
        assert!(!list(&editor.ask("documentSymbol", MAIN, json!({})).unwrap()).is_empty());
    }
}

#[test]
fn half_a_surrogate_pair_does_not_lose_the_document() {
    let mut editor = Editor::plain(&[]);
    let text =
        "workflow: {name: a, entry_point: a}\nagents: [{name: aHALFPAIR\\ud83d, prompt: Hi.}]";
    let document = json!({"uri": editor.uri(MAIN), "languageId": "", "version": 1, "text": text});
    let open = json!({"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": document}});
    let open = open.to_string().replace("HALF", "\\ud83d").replace("PAIR", "\\ud83d\\ude00");
    editor.send_bytes(&framed(open.as_bytes()));
    let symbols = editor.ask("documentSymbol", MAIN, json!({})).unwrap();
    assert_eq!(symbols[0]["name"], "a\u{fffd}😀\\ud83d");
}

#[test]
fn an_editor_without_capabilities_gets_the_plain_forms() {
    let mut editor = Editor::minimal(&FILES, &[], Value::Null);
    let position = editor.at(MAIN, "cla‸ude");
    let hover = editor.ask("hover", MAIN, json!({"position": position})).unwrap();
    let text = hover["contents"]["value"].as_str().unwrap();
    assert_eq!(hover["contents"]["kind"], "plaintext");
    assert!(text.contains("OAuth: refused") && !text.contains("```"), "{text}");

    let items = editor.ask("completion", MAIN, json!({"position": position})).unwrap();
    assert!(items[0]["documentation"].is_string(), "{items}");

    let symbols = editor.ask("documentSymbol", MAIN, json!({})).unwrap();
    assert!(list(&symbols).iter().all(|it| it["location"].is_object() && it["children"].is_null()));
    assert!(list(&symbols).iter().any(|it| it["containerName"] == "plan"));

    editor.replace(
        MAIN,
        "    description: Splits",
        "    context_tier: default\n    description: Splits",
    );
    let found = editor.diagnostics(MAIN).remove(0);
    assert!(found["relatedInformation"].is_null());
    assert!(
        found["message"].as_str().unwrap().contains(": the provider is chosen here"),
        "{found}"
    );
}

#[test]
fn a_fix_is_a_command_for_an_editor_without_action_literals() {
    let mut editor = Editor::minimal(&FILES, &[], Value::Null);
    let before = editor.text(MAIN);
    editor.replace(MAIN, "to: publish}", "to: pubilsh}");
    let range = editor.diagnostics(MAIN)[0]["range"].clone();
    let params = json!({"range": range, "context": {"diagnostics": []}});
    let command = editor.ask("codeAction", MAIN, params).unwrap()[0].take();
    assert_eq!(editor.capabilities["executeCommandProvider"]["commands"][0], command["command"]);
    editor.request("workspace/executeCommand", command).unwrap();
    editor.wait(|editor| !editor.asked.is_empty());
    let request = editor.asked.remove(0);
    assert_eq!(request["method"], "workspace/applyEdit");
    editor.apply(&request["params"]["edit"]);
    assert_eq!(editor.text(MAIN), before);
}

#[test]
fn the_server_ends_with_the_editors_process() {
    for is_flag in [true, false] {
        // Any process that waits for its input will do as the editor's.
        let project = Project::empty();
        let mut parent = project.call(&["check", "-"]).command.spawn().unwrap();
        let mut editor = match is_flag {
            true => {
                Editor::minimal(&[], &[&format!("--clientProcessId={}", parent.id())], Value::Null)
            }
            false => Editor::minimal(&[], &[], json!(parent.id())),
        };
        assert!(editor.ask("documentSymbol", MAIN, json!({})).is_ok());
        parent.kill().unwrap();
        parent.wait().unwrap();
        editor.wait_for_end();
    }
}
