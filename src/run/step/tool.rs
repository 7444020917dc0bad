//! A step of `type: mcp`.

use serde_json::{Map, Value};

use super::seconds;
use crate::data::Data;
use crate::diagnostic::wording::truncate;
use crate::event;
use crate::ir::{ToolArgument, ToolCall, error_kind, shape};
use crate::run::context::StepRun;
use crate::run::effect::{Request, ToolRequest};
use crate::run::error::Raise;
use crate::run::failure::{Cause, Failure, Halt};
use crate::source::Spanned;

pub async fn run(this: &StepRun<'_>, call: &ToolCall) -> Result<Data, Halt> {
    let arguments = render_map(this, &call.arguments)?;
    let server = this.run().plan.program.runtime.server(*call.server).name.value.clone();
    let tool = call.tool.value.clone();
    this.emit(event::McpStarted {
        iteration: this.round(),
        server: server.clone(),
        tool: tool.clone(),
        argument_keys: arguments.keys().cloned().collect(),
        arguments: Value::from(arguments.clone()).into(),
    });
    let request = ToolRequest {
        server: *call.server,
        tool: tool.clone(),
        arguments,
        reads_untyped: call.reads_untyped,
        working_dir: this.working_dir(call.working_dir.as_ref()).await?,
        timeout: call.timeout_seconds.map(|limit| seconds(*limit)),
    };
    let output = this.perform::<Data>("tool", Request::Tool(request)).await;
    let output = output.map_err(|error| Halt::of_effect(error, call.tool.span))?;
    let output = if call.merges_structured { merged(output) } else { output };
    let is_error = output.get("is_error") == Some(&Data::Bool(true));
    if is_error && this.step.names_error(error_kind::MCP_TOOL_ERROR) {
        return Err(tool_error(this, server, tool, output).into());
    }
    if let Some(fields) = &call.output {
        this.check_output(fields, &output).map_err(|failure| match is_error {
            true => failure.note(format!("the tool reported an error: {}", first_text(&output))),
            false => failure,
        })?;
    }
    this.emit(event::McpCompleted { elapsed: this.elapsed(), is_error, server, tool });
    Ok(output)
}

/// The output with the keys of its structured content as fields of its own.
fn merged(mut output: Data) -> Data {
    let structured = output.get("structured").cloned().unwrap_or_default();
    let fields = structured.as_map().into_iter().flatten();
    let fields = fields.filter(|(name, _)| !shape::UNMERGED_KEYS.contains(&name.as_str()));
    output.map_mut().extend(fields.map(|(name, value)| (name.clone(), value.clone())));
    output
}

fn first_text(output: &Data) -> String {
    let blocks = output.get("content").and_then(Data::as_list).unwrap_or_default();
    let text = blocks.iter().find_map(|block| block.get("text")?.as_str());
    truncate(text.unwrap_or("it gave no text"), 500).into_owned()
}

fn tool_error(this: &StepRun, server: String, tool: String, output: Data) -> Failure {
    let message =
        format!("the tool `{tool}` of `{server}` reported an error: {}", first_text(&output));
    let raise = Raise::of(error_kind::MCP_TOOL_ERROR, [server.into(), tool.into()]);
    this.failure(Cause::Execution, message).raising(raise).leaving(output)
}

fn render_map(
    this: &StepRun,
    entries: &[(Spanned<String>, ToolArgument)],
) -> Result<Map<String, Value>, Failure> {
    entries.iter().map(|(name, value)| Ok((name.value.clone(), render(this, value)?))).collect()
}

fn render(this: &StepRun, argument: &ToolArgument) -> Result<Value, Failure> {
    match argument {
        ToolArgument::Template(template) => this.render(template).map(Value::from),
        ToolArgument::Scalar(value) => Ok(value.value.clone()),
        ToolArgument::List(items) => items.iter().map(|item| render(this, item)).collect(),
        ToolArgument::Map(entries) => render_map(this, entries).map(Value::from),
    }
}
