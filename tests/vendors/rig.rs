//! A workflow, a scripted model, and an environment in which only the pinned programs can be found.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::model::{Model, Reply, Request};
use crate::support::{Call, Outcome, Project, server};

pub const COPILOT: &str = "copilot";
pub const CLAUDE_CODE: &str = "claude-agent-sdk";
pub const HERMES: &str = "hermes";
pub const KEY: &str = "sk-dummy-model-key";

/// All that is on a test's PATH, so that the machine's own copy of a vendor's program is not.
const UTILITIES: &str = "node sh bash env cat cut grep head ls mkdir mv rm sed sleep sort touch tr";

pub struct Rig {
    pub project: Project,
    pub model: Model,
}

impl Rig {
    /// One model step named `ask`, whose output is the result's `answer`. `changes` is merged in:
    /// its `runtime`, `step` and `settings` go where they belong, `then` lists further steps.
    pub fn new(provider: &str, model: Model, changes: Value) -> Self {
        let mapping = match provider {
            CLAUDE_CODE => json!({"name": provider, "native_tools": "claude_code"}),
            "aca" => json!({"name": provider, "pool_endpoint": "https://pool.example"}),
            "claude" => json!({"name": provider, "base_url": model.url(), "api_key": "${KEY}"}),
            _ => json!({"name": provider, "base_url": model.url() + "/v1", "api_key": "${KEY}"}),
        };
        let mut parts = json!({
            "runtime": {"provider": mapping},
            "step": {"name": "ask", "prompt": "What is the answer?"},
            "settings": {"name": "test", "entry_point": "ask"},
            "then": [],
            "output": {"answer": "{{ ask.output | tojson }}"},
        });
        merge(&mut parts, changes);
        let mut steps = vec![parts["step"].take()];
        steps.extend(parts["then"].as_array().unwrap().iter().cloned());
        for next in 1..steps.len() {
            steps[next - 1]["routes"] = json!([{"to": steps[next]["name"]}]);
        }
        parts["settings"]["runtime"] = parts["runtime"].take();
        let workflow = json!({
            "workflow": parts["settings"],
            "agents": steps,
            "output": parts["output"],
        });
        Self::of(&format!("{workflow:#}"), model)
    }

    pub fn of(workflow: &str, model: Model) -> Self {
        let rig = Self { project: Project::new(workflow), model };
        fs::create_dir(rig.bin()).unwrap();
        let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
        for name in UTILITIES.split(' ') {
            if let Some(found) = folders.iter().map(|at| at.join(name)).find(|at| at.is_file()) {
                rig.put_on_path(name, &found);
            }
        }
        rig.put_on_path("az", server::program());
        rig
    }

    pub fn put_on_path(&self, name: &str, program: &Path) {
        symlink(program, self.bin().join(name)).unwrap();
    }

    pub fn run(&self) -> Outcome {
        self.start().run()
    }

    pub fn start(&self) -> Call {
        self.call(&["run", "workflow.yaml", "--skip-gates"])
    }

    /// A command that has the vendors' programs and a key.
    pub fn call(&self, args: &[&str]) -> Call {
        self.offline(args)
            .env("COPILOT_CLI_PATH", installed("copilot/node_modules/.bin/copilot"))
            .env("XDG_CACHE_HOME", installed("copilot/cache"))
            .env("CLAUDE_CLI_PATH", installed("claude/node_modules/.bin/claude"))
            .env("HERMES_PYTHON", installed("hermes/bin/python"))
            .env("KEY", KEY)
            .env("ANTHROPIC_API_KEY", KEY)
    }

    /// A command that has neither. Whatever it tries to fetch ends at the scripted model.
    pub fn offline(&self, args: &[&str]) -> Call {
        (self.project.call(args))
            .env("PATH", self.bin())
            .env("HTTPS_PROXY", self.model.url())
            .env("NO_PROXY", "127.0.0.1,localhost")
            .env("ANTHROPIC_BASE_URL", self.model.url())
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("CLAUDE_CODE_MAX_RETRIES", "0")
            .env("HERMES_DISABLE_LAZY_INSTALLS", "1")
            .env("AZ_LOG", self.project.path("az.log"))
    }

    /// The event logs of all runs so far.
    pub fn log(&self) -> String {
        let mut files = files_under(&self.project.tmp());
        files.extend(files_under(&self.project.conductor_home()));
        files.retain(|file| file.to_string_lossy().ends_with(".events.jsonl"));
        assert!(!files.is_empty(), "there is no event log");
        files.iter().map(|file| fs::read_to_string(file).unwrap()).collect()
    }

    /// One field of every event of this type.
    pub fn events(&self, kind: &str, field: &str) -> Vec<Value> {
        let log = self.log();
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["type"] == kind).map(|e| e["data"][field].clone()).collect()
    }

    /// The tool results that the model had been given in the end.
    pub fn tool_results(&self) -> Vec<String> {
        self.model.requests().iter().map(Request::tool_results).max_by_key(Vec::len).unwrap()
    }

    /// What was written for Claude Code and is still there.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.project.tmp()).unwrap().map(Result::unwrap);
        let ours = entries.filter(|at| at.file_name().to_string_lossy().starts_with("conductor-"));
        ours.map(|entry| entry.path()).collect()
    }

    fn bin(&self) -> PathBuf {
        self.project.home().join("bin")
    }
}

pub fn installed(path: &str) -> PathBuf {
    let tools = env::var_os("CONDUCTOR_CI_TOOLS").expect("CONDUCTOR_CI_TOOLS is not set");
    let path = Path::new(&tools).join("vendors").join(path);
    assert!(path.exists(), "{} is missing: run .ci/install-vendors", path.display());
    path
}

/// A provider's own name for an MCP tool.
pub fn tool(provider: &str, server: &str, tool: &str) -> String {
    match provider {
        COPILOT => format!("{server}-{tool}"),
        CLAUDE_CODE => format!("mcp__{server}__{tool}"),
        _ => format!("{server}__{tool}"),
    }
}

/// A call of a vendor's built-in shell.
pub fn shell(provider: &str, command: &str) -> Reply {
    match provider {
        COPILOT => Reply::call("bash", json!({"command": command, "description": "a test"})),
        CLAUDE_CODE => Reply::call("Bash", json!({"command": command})),
        _ => Reply::call("terminal", json!({"command": command})),
    }
}

/// The test server over stdio.
pub fn stdio(args: &[&str]) -> Value {
    json!({"command": server::program(), "args": args})
}

pub fn merge(into: &mut Value, changes: Value) {
    match changes {
        Value::Object(changes) if into.is_object() => {
            changes.into_iter().for_each(|(key, change)| merge(&mut into[key], change));
        }
        other => *into = other,
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
