//! `conductor mcp list`

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Common, McpContext, exit};
use crate::cli::Outcome;
use crate::cli::render::{self, Paint};
use crate::diagnostic::wording;
use crate::ir::{LockedServer, Server, ToolSpec, Type};
use crate::mcp::full_name;

const JSON_VERSION: u32 = 1;

/// How many characters of a description are shown.
const SUMMARY: usize = 96;

pub(super) async fn run(context: &McpContext, args: &Common) -> Outcome {
    let described = context.describe_all().await;
    let servers = context.program.runtime.servers.iter().zip(&described);
    let servers = servers.filter_map(|(server, found)| Some((server, found.as_ref()?)));
    if args.json {
        let servers: Value = servers.map(|(server, found)| to_json(server, found)).collect();
        context.print_json(json!({"version": JSON_VERSION, "servers": servers}))?;
    } else if described.is_empty() {
        context.verbosity.say("the workflow declares no MCP servers");
    } else {
        let sections: Vec<_> = servers.map(|(server, found)| section(server, found)).collect();
        context.print(&sections.join("\n"))?;
    }
    Ok(exit(described.iter().all(Option::is_some)))
}

fn offered<'a>(server: &Server, found: &'a LockedServer) -> Vec<(String, &'a ToolSpec)> {
    let tools = found.tools.iter().filter(|(tool, _)| server.offers(tool));
    tools.map(|(tool, spec)| (full_name(&server.name, tool), spec)).collect()
}

fn to_json(server: &Server, found: &LockedServer) -> Value {
    let tools = offered(server, found).into_iter().map(|(name, spec)| {
        json!({
            "name": name,
            "description": spec.description,
            "input_schema": spec.input_schema,
            "output_schema": spec.output_schema,
            "annotations": spec.annotations,
        })
    });
    json!({
        "name": *server.name,
        "type": server.transport.name(),
        "oauth_scope": found.oauth_scope,
        "instructions": found.instructions,
        "tools": Value::from_iter(tools),
    })
}

fn section(server: &Server, found: &LockedServer) -> String {
    let paint = Paint::for_stream(&std::io::stdout());
    let tools = offered(server, found);
    let (name, transport) = (paint.bold(&render::one_line(&server.name)), server.transport.name());
    let mut out = format!("{name} ({transport}): {}", wording::count(tools.len(), "tool"));
    if let hidden @ 1.. = found.tools.len() - tools.len() {
        let _ = write!(out, ", and {hidden} that its `tools` filter leaves out");
    }
    for (name, spec) in tools {
        let signature = render::one_line(&signature(spec));
        let _ = write!(out, "\n  {}{signature}", paint.bold(&render::one_line(&name)));
        if let Some(summary) = spec.description.as_deref().and_then(summary) {
            let _ = write!(out, "\n      {}", render::one_line(&summary));
        }
    }
    out + "\n"
}

/// `(path: string, head?: number) -> {content: string}`
fn signature(spec: &ToolSpec) -> String {
    let returns = spec.output_schema.as_ref().map(|schema| format!(" -> {{{}}}", fields(schema)));
    format!("({}){}", fields(&spec.input_schema), returns.unwrap_or_default())
}

fn fields(schema: &Value) -> String {
    let ty = Type::of_json_schema(schema);
    let mut members: Vec<_> =
        ty.as_object().into_iter().flat_map(|object| &object.members).collect();
    members.sort_by_key(|(_, member)| !member.required);
    let fields = members.into_iter().map(|(name, member)| {
        let mark = if member.required { "" } else { "?" };
        match &member.ty {
            Type::Number(bounds) if bounds.whole => format!("{name}{mark}: integer"),
            ty => format!("{name}{mark}: {ty}"),
        }
    });
    fields.collect::<Vec<_>>().join(", ")
}

/// The first sentence.
fn summary(description: &str) -> Option<String> {
    let line = description.trim().lines().next()?;
    let sentence = line.split_inclusive(". ").next()?.trim_end();
    Some(crate::diagnostic::wording::truncate(sentence, SUMMARY).to_string())
}
