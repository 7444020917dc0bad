//! A step of `type: mcp`.

use serde_json::{Map, Value, json};

use super::{Task, seconds};
use crate::ir::{ToolArgument, ToolCall};
use crate::run::record::merged;
use crate::run::{Failure, ToolUse};
use crate::source::Spanned;

pub async fn run(task: &Task<'_>, call: &ToolCall) -> Result<Value, Failure> {
    let run = task.run();
    let arguments = render_map(task, &call.arguments)?;
    let tool =
        json!({"server": *run.plan.program.runtime.server(*call.server).name, "tool": *call.tool});
    let names: Vec<&String> = arguments.keys().collect();
    task.record(
        "mcp_started",
        merged(json!({"iteration": task.round(), "argument_keys": names}), tool.clone()),
    );
    let request = ToolUse {
        server: *call.server,
        tool: &call.tool,
        arguments,
        working_dir: &task.working_dir(&call.working_dir)?,
        timeout: call.timeout_seconds.map(|limit| seconds(*limit)),
        report: &|activity| task.record_activity(&activity),
    };
    let output = run.around.world.tool(&task.site, request).await;
    let output = output.map_err(|error| Failure::of_server(error, call.tool.span))?;
    task.record(
        "mcp_completed",
        merged(json!({"elapsed": task.elapsed(), "is_error": output.is_error}), tool),
    );
    Ok(output.into())
}

fn render_map(
    task: &Task,
    entries: &[(Spanned<String>, ToolArgument)],
) -> Result<Map<String, Value>, Failure> {
    entries.iter().map(|(name, value)| Ok((name.value.clone(), render(task, value)?))).collect()
}

fn render(task: &Task, argument: &ToolArgument) -> Result<Value, Failure> {
    match argument {
        ToolArgument::Template(template) => task.render(template).map(Value::from),
        ToolArgument::Scalar(value) => Ok(value.value.clone()),
        ToolArgument::List(items) => items.iter().map(|item| render(task, item)).collect(),
        ToolArgument::Map(entries) => render_map(task, entries).map(Value::from),
    }
}
