//! The command line of one step, and the private files that it names.

use std::io::{self, Write};
use std::path::Path;

use tempfile::{TempDir, TempPath};
use tokio::process::Command;

use super::servers::{self, Attached};
use super::skills;
use crate::ir::{self, NativeTools};
use crate::provider::Request;

/// With nothing after it, it leaves out the user's and the project's settings, hooks and instructions.
pub const SETTING_SOURCES: &str = "--setting-sources=";
pub const DEFAULT_TURNS: u32 = 50;
/// The built-in tools that would otherwise ask first. The switch that allows everything is refused
/// to root, and there is no wildcard.
const BUILT_IN: &str = "Agent,Task,Workflow,Bash,PowerShell,Monitor,Read,Glob,Grep,LSP,Edit,Write,\
    NotebookEdit,EnterWorktree,ExitWorktree,WebFetch,WebSearch,Skill";

/// Dropping it removes the files.
pub struct Invocation {
    pub command: Command,
    files: Vec<TempPath>,
    plugins: Option<TempDir>,
}

impl Invocation {
    pub fn new(program: &Path, request: &Request<'_>, servers: &[Attached]) -> io::Result<Self> {
        let mut this = Self { command: Command::new(program), files: Vec::new(), plugins: None };
        // The variable marks a shell inside Claude Code, where some versions refuse to start.
        this.command.current_dir(request.working_dir).env_remove("CLAUDECODE");
        this.command.env("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1");
        this.command.args([
            "-p",
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
        ]);
        this.command.args(["--verbose", "--include-partial-messages", "--strict-mcp-config"]);
        let sources = request.claude_code.setting_sources.iter().map(|source| source.name());
        this.command.arg(format!("{SETTING_SOURCES}{}", Vec::from_iter(sources).join(",")));
        if let Some(folder) = request.settings_dir {
            this.command.arg("--add-dir").arg(folder);
        }
        this.conversation(request)?;
        this.tools(request, servers)?;
        Ok(this)
    }

    fn conversation(&mut self, request: &Request<'_>) -> io::Result<()> {
        let flag = match request.claude_code.system_prompt_preset {
            Some(_) => "--append-system-prompt-file",
            None => "--system-prompt-file",
        };
        self.file(flag, ".txt", request.system_prompt.unwrap_or_default())?;
        let command = &mut self.command;
        if let Some(model) = request.model {
            command.args(["--model", model]);
        }
        if let Some(effort) = request.effort {
            // The variable would win over the flag.
            command
                .args(["--effort", effort.name()])
                .env("CLAUDE_CODE_EFFORT_LEVEL", effort.name());
        }
        let turns = request.max_agent_iterations.unwrap_or(DEFAULT_TURNS);
        command.args(["--max-turns", &turns.to_string()]);
        if let Some(fields) = request.output {
            command.args(["--json-schema", &ir::json_schema(fields).to_string()]);
        }
        if let Some(id) = request.session {
            // A snapshot would keep the system prompt of the step that began the conversation.
            command.arg(format!("--resume={id}")).args(["--system-prompt-snapshot", "off"]);
        } else if !request.keep_session {
            command.arg("--no-session-persistence");
        }
        Ok(())
    }

    fn tools(&mut self, request: &Request<'_>, servers: &[Attached]) -> io::Result<()> {
        let listed = listed_tools(request);
        let (offered, built_in) = listed.as_deref().map_or(("default", BUILT_IN), |it| (it, it));
        let mut allowed: Vec<_> = servers.iter().map(Attached::tool_prefix).collect();
        allowed.push(built_in.into());
        self.command.args(["--tools", offered, "--permission-mode", "dontAsk"]);
        self.command.args(["--allowedTools", &allowed.join(",")]);
        if !servers.is_empty() {
            self.file("--mcp-config", ".json", &servers::config(servers).to_string())?;
        }
        if !has_skills(request) {
            self.command.arg("--disable-slash-commands");
            return Ok(());
        }
        let plugins = self.plugins.insert(TempDir::with_prefix("conductor-skills-")?);
        for plugin in skills::as_plugins(request.skills, plugins.path())? {
            self.command.arg("--plugin-dir").arg(plugin);
        }
        Ok(())
    }

    /// Passes text in a new file that only this user can read, since a command line is public.
    fn file(&mut self, flag: &str, suffix: &str, content: &str) -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix("conductor-").suffix(suffix).tempfile()?;
        file.write_all(content.as_bytes())?;
        self.command.arg(flag).arg(file.path());
        self.files.push(file.into_temp_path());
        Ok(())
    }
}

/// The built-in tools that the step is limited to, if it is limited.
fn listed_tools(request: &Request<'_>) -> Option<String> {
    let classes = match (request.builtin_tools, request.claude_code.native_tools) {
        _ if request.tools.is_none() => &[],
        (Some(classes), _) => classes,
        (None, NativeTools::None) => &[],
        (None, NativeTools::ClaudeCode) => return None,
    };
    let mut names = ir::builtin_tools_of(classes, ir::Provider::ClaudeAgentSdk);
    names.extend(has_skills(request).then_some("Skill"));
    Some(names.join(","))
}

fn has_skills(request: &Request<'_>) -> bool {
    !request.skills.is_empty() || !request.claude_code.setting_sources.is_empty()
}
