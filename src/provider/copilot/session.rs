//! A step's settings, in the words of `session.create`.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::allowlist;
use crate::ir::{Provider, Server, Subagent};
use crate::mcp::Connection;
use crate::provider::Request;
use crate::provider::vendor::LITERAL_DOLLAR;
use crate::run::effect::Tier;

/// With more tools than this, the program hides them behind a search. Its own default is 30.
const DIRECT_TOOLS: i32 = 120;
/// Expands to nothing.
const NOTHING: &str = "${CONDUCTOR_NEVER_SET:-}";

pub fn settings(
    request: &Request<'_>,
    servers: &[(&Server, Connection)],
    declared: &[Server],
) -> Value {
    let servers = servers.iter().map(|(server, connection)| {
        let listed = request.tools.listed_for(server, Provider::Copilot, declared);
        (&server.name.value, server_settings(server, connection, listed))
    });
    let no_tools = request.tools.is_none();
    // A list need not include the tool that does the search.
    let is_listed = request.tools.limit().is_some() || request.builtin_tools.is_some();
    let direct_tools = if is_listed { i32::MAX } else { DIRECT_TOOLS };
    // The program's own system prompt is about its tools and lists the skills.
    let mode = if no_tools && request.skills.is_empty() { "replace" } else { "append" };
    let skills: Vec<_> = request.skills.iter().map(|folder| folder.to_string_lossy()).collect();
    json!({
        "clientName": "conductor",
        "model": request.model,
        "reasoningEffort": request.effort,
        "contextTier": request.context_tier,
        "capi": request.tier.map(|tier| match tier {
            Tier::Fusion(tier) => json!({"fusionTier": tier}),
            Tier::Auto(tier) => json!({"autoTier": tier}),
        }),
        "systemMessage": request.system_prompt.map(|text| json!({"mode": mode, "content": text})),
        "workingDirectory": request.working_dir.to_string_lossy(),
        "streaming": true,
        "requestPermission": true,
        "hooks": true,
        "availableTools": allowlist::available(request),
        "toolSearch": {"deferThreshold": direct_tools},
        "skillDirectories": skills,
        "envValueMode": "direct",
        "mcpServers": Value::from_iter(servers),
    })
}

/// With `infer`, the model may choose one by its description.
pub fn custom_agents(subagents: Vec<Subagent>) -> Value {
    let agents = subagents.into_iter().map(|Subagent { name, description, prompt, tools }| {
        without_nulls(json!({
            "name": name, "description": description, "prompt": prompt, "tools": tools, "infer": true,
        }))
    });
    json!(Some(Vec::from_iter(agents)).filter(|agents| !agents.is_empty()))
}

/// The object without the settings that are not made.
pub fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn server_settings(server: &Server, connection: &Connection, listed: Option<Vec<&str>>) -> Value {
    let remote = |kind, url, headers: &IndexMap<String, String>| {
        let headers = headers.iter().map(|(name, value)| (name, literal(value)));
        json!({"type": kind, "url": literal(url), "headers": Value::from_iter(headers)})
    };
    let mut settings = match connection {
        Connection::Stdio { command, args, env } => {
            // The program replaces a value that is the name of a variable by that variable's value.
            let env = env.iter().map(|(name, value)| (name, literal(value) + NOTHING));
            let args = Value::from_iter(args.iter().map(|arg| literal(arg)));
            let env = Value::from_iter(env);
            json!({"type": "stdio", "command": literal(command), "args": args, "env": env})
        }
        Connection::Http { url, headers } => remote("http", url, headers),
        Connection::Sse { url, headers } => remote("sse", url, headers),
    };
    settings["tools"] = json!(permitted(server, listed));
    settings["timeout"] = json!(server.timeout_ms.map(|timeout| timeout.value));
    // With its cache, the program would report a server as pending and start it only when called.
    settings["disableToolCache"] = json!(true);
    without_nulls(settings)
}

/// What passes both the server's filter and the step's list. Given to the server in this way,
/// the limit needs none of the program's own tool names, and holds for its subagents too.
fn permitted<'a>(server: &'a Server, listed: Option<Vec<&'a str>>) -> Vec<&'a str> {
    match (listed, &server.filter) {
        (Some(tools), _) => {
            tools.into_iter().filter(|&tool| tool != "*" && server.offers(tool)).collect()
        }
        (None, Some(filter)) => filter.iter().map(|name| name.as_str()).collect(),
        (None, None) => vec!["*"],
    }
}

/// Text that arrives as it is, although the program expands `$NAME` and `${NAME}`.
fn literal(text: &str) -> String {
    text.replace('$', LITERAL_DOLLAR)
}
