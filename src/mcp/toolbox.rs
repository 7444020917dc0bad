//! The tools of one model step, under names that a model API accepts.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Error;
use super::content::{ModelResult, for_model};
use super::output::Limit;
use super::session::{Answer, Session};
use crate::event::Activity;
use crate::ir::{self, TOOL_SEPARATOR, ToolSpec};

/// The longest tool name that the model APIs take.
const NAME_LENGTH: usize = 64;

/// The tools that one model step may call.
pub struct Toolbox {
    pub tools: Vec<OfferedTool>,
    /// By offered name. What is not here cannot be called.
    targets: HashMap<String, Target>,
    limit: Rc<Limit>,
}

pub struct OfferedTool {
    /// `server__tool`, changed if a model API would refuse it.
    pub name: String,
    pub spec: ToolSpec,
}

struct Target {
    session: Rc<Session>,
    server: String,
    tool: String,
}

impl Toolbox {
    /// Calls a tool by its offered name, and reports its start, its truncation and its end.
    /// A tool's own failure, or a name that was not offered, is a result for the model; a dead server is an error.
    pub async fn call(
        &self,
        id: &str,
        name: &str,
        arguments: Value,
        report: &dyn Fn(Activity),
    ) -> Result<ModelResult, Error> {
        let target = self.targets.get(name);
        let tool = target.map_or(name.to_owned(), |target| full_name(&target.server, &target.tool));
        let id = Some(id.to_owned());
        report(Activity::ToolStart {
            id: id.clone(),
            tool: tool.clone(),
            arguments: arguments.clone(),
        });
        let arguments = serde_json::from_value::<Option<Map<String, Value>>>(arguments);
        let mut result = match (target, arguments) {
            (None, _) => ModelResult::error(format!("The tool {name} is not available.")),
            (_, Err(_)) => ModelResult::error("The arguments must be a JSON object.".into()),
            (Some(target), Ok(arguments)) => {
                match target.session.call(&target.tool, arguments.unwrap_or_default(), None).await?
                {
                    Answer::Result(output) => for_model(&output),
                    Answer::Refusal(reason) => ModelResult::error(reason),
                }
            }
        };
        let can_read_files = || self.targets.values().any(|target| reads_files(&target.tool));
        self.limit.apply(&mut result.text, &tool, can_read_files, report);
        report(Activity::ToolComplete {
            id,
            tool,
            result: result.text.clone(),
            is_error: result.is_error,
        });
        Ok(result)
    }

    pub(super) fn new(limit: Rc<Limit>) -> Self {
        Self { tools: Vec::new(), targets: HashMap::new(), limit }
    }

    pub(super) fn add(
        &mut self,
        server: &ir::Server,
        session: &Rc<Session>,
        tool: &str,
    ) -> Result<(), Error> {
        let name = api_name(&full_name(&server.name, tool));
        if let Some(other) = self.targets.get(&name) {
            let clash = format!(
                "has a tool `{tool}` that collides with `{}` of `{}`: a model would know both as `{name}`",
                other.tool, other.server
            );
            return Err(
                Error::of(server, clash).help("leave one out with `tools`, or rename a server")
            );
        }
        self.tools.push(OfferedTool { name: name.clone(), spec: session.tools[tool].clone() });
        let (server, tool) = (server.name.to_string(), tool.to_owned());
        self.targets.insert(name, Target { session: session.clone(), server, tool });
        Ok(())
    }
}

pub fn full_name(server: &str, tool: &str) -> String {
    format!("{server}{TOOL_SEPARATOR}{tool}")
}

fn api_name(full_name: &str) -> String {
    let mut name = full_name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    // Names that lose their ends, or letters of another script, would often come out alike.
    if name.len() > NAME_LENGTH || !full_name.is_ascii() {
        let digest = Sha256::digest(full_name);
        let suffix = format!("_{:08x}", u32::from_be_bytes([0, 1, 2, 3].map(|at| digest[at])));
        name.truncate(NAME_LENGTH - suffix.len());
        name.push_str(&suffix);
    }
    name
}

/// Whether a tool, going by its name, can read a spill file.
fn reads_files(tool: &str) -> bool {
    let tool = tool.to_ascii_lowercase().replace("profile", "");
    let mut words = tool.split(|c: char| !c.is_ascii_alphanumeric());
    matches!(tool.as_str(), "read" | "view" | "cat")
        || words.any(|word| matches!(word, "grep" | "ripgrep" | "bash" | "shell"))
        || (tool.contains("file")
            && ["read", "view", "open"].iter().any(|verb| tool.contains(verb)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_tools_are_known_by_their_names() {
        for name in ["file_reader", "read_text_file", "readFile", "grep", "Read", "run_shell"] {
            assert!(reads_files(name), "{name}");
        }
        for name in ["view_profile", "read_graph", "write_file", "search", "concatenate"] {
            assert!(!reads_files(name), "{name}");
        }
    }
}
