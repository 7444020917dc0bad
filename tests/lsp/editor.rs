//! A small editor. Tests name a place by the text around it, with `‸` for the cursor.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tower_lsp_server::ls_types::Uri;

use crate::support::Project;

/// Only there so that a test that would hang fails instead.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Editor {
    pub project: Project,
    pub server: Child,
    pub capabilities: Value,
    /// The last diagnostics for each file.
    pub published: BTreeMap<String, Value>,
    /// The server's own requests.
    pub asked: Vec<Value>,
    messages: Receiver<Value>,
    buffers: BTreeMap<String, (i64, String)>,
    is_utf8: bool,
    line_end: &'static str,
    last_number: i64,
}

impl Editor {
    pub fn plain(files: &[(&str, &str)]) -> Self {
        Self::start(files, "utf-16", "\n")
    }

    pub fn start(files: &[(&str, &str)], encoding: &str, line_end: &'static str) -> Self {
        let quick_fixes = json!({"codeActionKind": {"valueSet": ["quickfix"]}});
        let capabilities = json!({
            "general": {"positionEncodings": [encoding]},
            "workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}},
            "textDocument": {
                "hover": {"contentFormat": ["markdown"]},
                "completion": {"completionItem": {"documentationFormat": ["markdown"]}},
                "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                "codeAction": {"codeActionLiteralSupport": quick_fixes},
                "publishDiagnostics": {"relatedInformation": true},
            },
        });
        let params = json!({"capabilities": capabilities});
        Self::launch(files, encoding, line_end, &["--stdio"], params)
    }

    /// An editor that declares no capability.
    pub fn minimal(files: &[(&str, &str)], flags: &[&str], process_id: Value) -> Self {
        let params = json!({"capabilities": {}, "processId": process_id});
        Self::launch(files, "utf-16", "\n", flags, params)
    }

    fn launch(
        files: &[(&str, &str)],
        encoding: &str,
        line_end: &'static str,
        flags: &[&str],
        mut params: Value,
    ) -> Self {
        let project = Project::empty();
        files.iter().for_each(|(name, text)| project.write(name, text.replace('\n', line_end)));
        let mut server = project
            .call(&[&["lsp"], flags].concat())
            .command
            .stderr(std::process::Stdio::inherit())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|it| sender.send(it))
        });
        let mut editor = Self {
            project,
            server,
            capabilities: Value::Null,
            published: BTreeMap::new(),
            asked: Vec::new(),
            messages,
            buffers: BTreeMap::new(),
            is_utf8: encoding == "utf-8",
            line_end,
            last_number: 0,
        };
        params["rootUri"] = json!(editor.uri(""));
        editor.capabilities = editor.request("initialize", params).unwrap()["capabilities"].take();
        assert_eq!(editor.capabilities["positionEncoding"], encoding);
        editor.notify("initialized", json!({}));
        editor
    }

    /// Opens a file as it is on the disk, or an empty one.
    pub fn open(&mut self, name: &str) {
        let text = std::fs::read_to_string(self.project.path(name)).unwrap_or_default();
        let version = self.next_number();
        let document =
            json!({"uri": self.uri(name), "languageId": "", "version": version, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
        self.buffers.insert(name.to_owned(), (version, text));
    }

    pub fn close(&mut self, name: &str) {
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(name)}}));
        self.buffers.remove(name);
    }

    /// Replaces the first `old` in the file's buffer, and gives the position of any cursor in `new`.
    pub fn replace(&mut self, name: &str, old: &str, new: &str) -> Value {
        let [old, new] = [old, new].map(|text| text.replace('\n', self.line_end));
        let start = self.text(name).find(&old).unwrap_or_else(|| panic!("no {old:?} in {name}"));
        self.splice(name, start..start + old.len(), &new.replace('‸', ""));
        self.position(name, start + new.find('‸').unwrap_or_default())
    }

    pub fn splice(&mut self, name: &str, bytes: Range<usize>, new: &str) {
        if !self.buffers.contains_key(name) {
            self.open(name);
        }
        let range = json!({"start": self.position(name, bytes.start), "end": self.position(name, bytes.end)});
        let (version, mut text) = (self.next_number(), self.text(name));
        text.replace_range(bytes, new);
        self.buffers.insert(name.to_owned(), (version, text));
        let document = json!({"uri": self.uri(name), "version": version});
        let changes = json!([{"range": range, "text": new}]);
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": changes}),
        );
    }

    /// Makes a `WorkspaceEdit`.
    pub fn apply(&mut self, edit: &Value) {
        for (uri, edits) in edit["changes"].as_object().unwrap() {
            let name = self.name(uri);
            let mut edits: Vec<_> =
                list(edits).iter().map(|it| (self.bytes(&name, &it["range"]), it)).collect();
            edits.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
            edits
                .into_iter()
                .for_each(|(bytes, it)| self.splice(&name, bytes, it["newText"].as_str().unwrap()));
        }
    }

    pub fn text(&self, name: &str) -> String {
        self.buffers.get(name).map_or_else(|| self.project.read(name), |(_, text)| text.clone())
    }

    /// The position of the cursor in the first match of `around`.
    pub fn at(&self, name: &str, around: &str) -> Value {
        let around = around.replace('\n', self.line_end);
        let start = self
            .text(name)
            .find(&around.replace('‸', ""))
            .unwrap_or_else(|| panic!("no {around:?} in {name}"));
        self.position(name, start + around.find('‸').unwrap())
    }

    pub fn position(&self, name: &str, offset: usize) -> Value {
        let text = self.text(name);
        let column = self.width(text[..offset].rsplit('\n').next().unwrap());
        json!({"line": text[..offset].matches('\n').count(), "character": column})
    }

    pub fn bytes(&self, name: &str, range: &Value) -> Range<usize> {
        let text = self.text(name);
        let offset = |position: &Value| {
            let lines =
                text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize);
            let start: usize = lines.map(str::len).sum();
            let is_there = |&end: &usize| {
                text.get(start..end).is_some_and(|it| position["character"] == self.width(it))
            };
            (start..=text.len()).find(is_there).expect("a position between two characters")
        };
        offset(&range["start"])..offset(&range["end"])
    }

    /// A range as `FILE:LINE TEXT`, with lines from 1.
    pub fn show(&self, name: &str, range: &Value) -> String {
        let line = range["start"]["line"].as_u64().unwrap() + 1;
        format!("{name}:{line} {}", &self.text(name)[self.bytes(name, range)])
    }

    pub fn show_location(&self, location: &Value) -> String {
        self.show(&self.name(location["uri"].as_str().unwrap()), &location["range"])
    }

    pub fn uri(&self, name: &str) -> Uri {
        Uri::from_file_path(self.project.path(name)).unwrap()
    }

    pub fn name(&self, uri: &str) -> String {
        uri.strip_prefix(self.uri("").as_str()).unwrap().to_owned()
    }

    /// The diagnostics of an open file, once they are those of its last version.
    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        let version = self.buffers[name].0;
        self.wait(|editor| editor.published.get(name).is_some_and(|it| it["version"] == version));
        list(&self.published[name]["diagnostics"]).to_vec()
    }

    /// Waits until a file's diagnostics are these, each written as `RULE FILE:LINE TEXT`.
    pub fn expect(&mut self, name: &str, wanted: &[&str]) {
        self.wait(|editor| {
            let version = editor.buffers.get(name).map(|(version, _)| *version);
            let Some(last) =
                editor.published.get(name).filter(|it| it["version"].as_i64() == version)
            else {
                return false;
            };
            let show = |it: &Value| {
                format!("{} {}", it["code"].as_str().unwrap(), editor.show(name, &it["range"]))
            };
            let found = list(&last["diagnostics"]);
            found.len() == wanted.len() && found.iter().map(show).eq(wanted.iter().copied())
        });
    }

    pub fn wait(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            self.receive();
        }
    }

    /// A request about a document. `params` holds all else.
    pub fn ask(&mut self, method: &str, name: &str, mut params: Value) -> Result<Value, String> {
        params["textDocument"] = json!({"uri": self.uri(name)});
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        let id = self.next_number();
        self.send(json!({"id": id, "method": method}), params);
        let mut reply = std::iter::repeat_with(|| self.receive())
            .find(|it| it["id"] == id && it["method"].is_null())
            .unwrap();
        match reply["error"]["message"].as_str() {
            Some(message) => Err(message.to_owned()),
            None => Ok(reply["result"].take()),
        }
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method}), params);
    }

    fn send(&mut self, mut message: Value, params: Value) {
        message["jsonrpc"] = "2.0".into();
        if !params.is_null() {
            message["params"] = params;
        }
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.send_bytes(framed.as_bytes());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Waits until the server has closed its output, and leaves its input open.
    pub fn wait_for_end(&self) {
        let end =
            std::iter::repeat_with(|| self.messages.recv_timeout(TIMEOUT)).find_map(Result::err);
        assert_eq!(end, Some(mpsc::RecvTimeoutError::Disconnected));
    }

    /// Every test thus checks that old diagnostics never replace newer ones.
    pub fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(TIMEOUT);
        let message =
            message.unwrap_or_else(|error| panic!("{error}; published: {:#?}", self.published));
        if message["method"] == "textDocument/publishDiagnostics" {
            let new = &message["params"];
            let old = self.published.insert(self.name(new["uri"].as_str().unwrap()), new.clone());
            let versions = old.and_then(|old| old["version"].as_i64()).zip(new["version"].as_i64());
            assert!(versions.is_none_or(|(old, new)| old <= new), "{versions:?}");
        } else if message["method"].is_string() {
            self.asked.push(message.clone());
        }
        message
    }

    fn width(&self, text: &str) -> usize {
        if self.is_utf8 { text.len() } else { text.encode_utf16().count() }
    }

    fn next_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.kill());
        drop(self.server.wait());
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn read_message(output: &mut BufReader<impl Read>) -> Option<Value> {
    let headers: Vec<_> =
        output.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.strip_prefix("Content-Length: "))?;
    serde_json::from_reader(output.take(length.parse().unwrap())).ok()
}
