//! The tools of one model step, under names that a model API accepts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use futures::future::try_join_all;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Error;
use super::call::Answer;
use super::content::{ModelResult, for_model};
use super::listing::Listing;
use super::output::Limit;
use super::server::Server;
use crate::event::Activity;
use crate::ir::{self, Provider, TOOL_SEPARATOR, ToolSpec, Tools};

/// The longest tool name that the model APIs take.
const NAME_LENGTH: usize = 64;

/// The tools that one model step may call.
pub struct Toolbox {
    pub tools: Vec<OfferedTool>,
    /// What the servers want the model to know, for the system prompt.
    pub instructions: Option<String>,
    /// By offered name. What is not here cannot be called.
    targets: HashMap<String, Target>,
    /// The servers that the step reaches, and the listings from which `tools` was made.
    servers: Vec<Rc<Server>>,
    listings: Vec<Rc<Listing>>,
    filter: Tools,
    provider: Provider,
    dir: PathBuf,
    limit: Rc<Limit>,
}

#[derive(PartialEq)]
pub struct OfferedTool {
    /// `server__tool`, changed if a model API would refuse it.
    pub name: String,
    pub spec: ToolSpec,
}

struct Target {
    server: Rc<Server>,
    tool: String,
}

impl Toolbox {
    /// Starts the servers side by side.
    pub(super) async fn open(
        servers: Vec<Rc<Server>>,
        filter: &Tools,
        provider: Provider,
        dir: &Path,
        limit: Rc<Limit>,
    ) -> Result<Self, Error> {
        let (tools, instructions, targets, listings) = Default::default();
        let (filter, dir) = (filter.clone(), dir.to_owned());
        let mut toolbox =
            Self { tools, instructions, targets, servers, listings, filter, provider, dir, limit };
        toolbox.refresh().await?;
        Ok(toolbox)
    }

    /// Takes in the servers' changes, through both filters and the lock.
    /// Returns whether `tools` or `instructions` has changed.
    pub async fn refresh(&mut self) -> Result<bool, Error> {
        let listings = try_join_all(self.servers.iter().map(|it| it.listing(&self.dir))).await?;
        if listings.iter().map(Rc::as_ptr).eq(self.listings.iter().map(Rc::as_ptr)) {
            return Ok(false);
        }
        let (old_tools, old_instructions) =
            (std::mem::take(&mut self.tools), self.instructions.take());
        self.targets.clear();
        for (server, listing) in self.servers.clone().iter().zip(&listings) {
            self.add_server(server, listing)?;
        }
        self.listings = listings;
        Ok(self.tools != old_tools || self.instructions != old_instructions)
    }

    fn add_server(&mut self, server: &Rc<Server>, listing: &Listing) -> Result<(), Error> {
        let is_usable = |tool: &str| server.allows(&self.filter, self.provider, tool);
        server.lock.check_tools(listing, is_usable, &server.console)?;
        server.lock.check_instructions(listing, &server.console)?;
        let listed = self.filter.limit().unwrap_or_default().iter();
        server.tell_of_missing(listing, listed.filter_map(|name| ir::tool_of(name, server.name())));
        let usable: Vec<_> = listing.tools.iter().filter(|(tool, _)| is_usable(tool)).collect();
        for (tool, spec) in usable {
            self.add_tool(server, tool, spec)?;
        }
        match &listing.instructions {
            Some(text) if server.lock.is_current => {
                let section = format!("Instructions from the MCP server `{}`:\n{text}", server.name());
                let earlier = self.instructions.take().map(|earlier| earlier + "\n\n");
                self.instructions = Some(earlier.unwrap_or_default() + &section);
            }
            Some(_) => server.console.tell_once(
                "has instructions, which no model gets until `conductor mcp lock` has recorded them",
            ),
            None => {}
        }
        Ok(())
    }

    fn add_tool(&mut self, server: &Rc<Server>, tool: &str, spec: &ToolSpec) -> Result<(), Error> {
        let name = api_name(&full_name(server.name(), tool));
        if let Some(other) = self.targets.get(&name) {
            let clash = format!(
                "has a tool `{tool}` that collides with `{}` of `{}`: a model would know both as `{name}`",
                other.tool,
                other.server.name()
            );
            let error = server.console.error(clash);
            return Err(error.help("leave one out with `tools`, or rename a server"));
        }
        self.tools.push(OfferedTool { name: name.clone(), spec: spec.clone() });
        self.targets.insert(name, Target { server: server.clone(), tool: tool.to_owned() });
        Ok(())
    }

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
        let tool = target.map_or(name.to_owned(), |it| full_name(it.server.name(), &it.tool));
        let id = Some(id.to_owned());
        report(Activity::ToolStart {
            id: id.clone(),
            tool: tool.clone(),
            arguments: arguments.clone(),
        });
        let arguments = serde_json::from_value::<Option<Map<String, Value>>>(arguments);
        let (mut result, violation) = match (target, arguments) {
            (None, _) => (ModelResult::error(format!("The tool {name} is not available.")), None),
            (_, Err(_)) => {
                (ModelResult::error("The arguments must be a JSON object.".into()), None)
            }
            (Some(Target { server, tool }), Ok(arguments)) => {
                match server.call(tool, &arguments.unwrap_or_default(), &self.dir, None).await? {
                    Answer::Result(output, violation) => (for_model(&output), violation),
                    Answer::Refusal(reason) => (ModelResult::error(reason), None),
                }
            }
        };
        let can_read_files = || self.targets.values().any(|target| reads_files(&target.tool));
        self.limit.apply(&mut result.text, &tool, can_read_files, report);
        result.text.extend(violation.map(|violation| {
            format!("\n\n[This result breaks the tool's output schema: {violation}]")
        }));
        report(Activity::ToolComplete {
            id,
            tool,
            result: result.text.clone(),
            is_error: result.is_error,
        });
        Ok(result)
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
