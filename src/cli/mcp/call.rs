//! `conductor mcp call`

use serde_json::{Map, Value};

use super::{Common, McpContext, exit};
use crate::cli::{Outcome, Stop, render};
use crate::diagnostic::wording;
use crate::ir::{ServerId, shape, tool_of};
use crate::mcp;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) common: Common,
    /// The tool to call
    #[arg(value_name = "SERVER__TOOL")]
    tool: String,
    /// An argument, read as the type that the tool asks for; or a JSON object of several
    #[arg(value_name = "NAME=VALUE", value_parser = argument)]
    arguments: Vec<Map<String, Value>>,
}

pub(super) async fn run(context: &McpContext, args: &Args) -> Outcome {
    let (server, tool) = split(context, &args.tool)?;
    let arguments =
        args.arguments.iter().flatten().map(|(name, value)| (name.clone(), value.clone()));
    let dir = context.prepare(server)?;
    let arguments = mcp::Arguments { values: arguments.collect(), reads_untyped: false };
    let call = context.servers.call(server, tool, arguments, &dir, None, &|_| {});
    let output = call.await.map_err(|error| context.report(error))?;
    let is_error = output.is_error;
    if args.common.json {
        context.print_json(output.into())?;
    } else {
        // Once the text is cut, the structured content would bring the whole of it back.
        let is_cut = output.content.iter().any(|block| block.contains_key("truncated"));
        let structured = if is_cut { Value::Null } else { output.structured };
        let result = mcp::for_model(&shape::ToolOutput { structured, ..output });
        let images =
            result.images.iter().map(|image| format!("[{}; --json has the data]", image.mime_type));
        for part in [result.text].into_iter().filter(|text| !text.is_empty()).chain(images) {
            let part = context.terminal.redact(part.strip_suffix('\n').unwrap_or(&part));
            render::print(&format!("{}\n", render::printable(&part)))?;
        }
    }
    if is_error {
        render::error(&format!("`{}` reports that it failed", args.tool));
    }
    Ok(exit(!is_error))
}

/// A server's name may hold `__` itself, so the longest that fits is meant.
fn split<'a>(context: &McpContext, name: &'a str) -> Outcome<(ServerId, &'a str)> {
    let runtime = &context.program.runtime;
    let fits =
        runtime.servers().filter_map(|(id, server)| Some((id, tool_of(name, &server.name)?)));
    fits.min_by_key(|(_, tool)| tool.len()).ok_or_else(|| {
        Stop::Usage(match wording::or_list(runtime.servers.iter().map(|server| &*server.name)) {
            none if none.is_empty() => "the workflow declares no MCP servers".to_owned(),
            servers => format!("write `{name}` as SERVER__TOOL, where SERVER is {servers}"),
        })
    })
}

fn argument(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"));
    }
    let (name, value) =
        text.split_once('=').ok_or("write it as NAME=VALUE, or as a JSON object")?;
    Ok(Map::from_iter([(name.trim().to_owned(), value.into())]))
}
