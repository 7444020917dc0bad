//! What can be known of a workflow's MCP servers before its first step.

use std::path::{Path, PathBuf};

use futures::future::join_all;

use super::local::locate;
use crate::data::{Data, Map};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Program, ServerId, Step, StepKind, Template, Workflow, error_kind, scope, shape};
use crate::mcp::Servers;
use crate::run::Options;
use crate::template::Engine;

/// The locked servers whose tools have changed, so that a run need not fail halfway.
/// One that cannot be started yet is left to the step that uses it.
pub async fn drift(
    program: &Program,
    options: &Options,
    inputs: &Map,
    servers: &Servers,
) -> Vec<Diagnostic> {
    let Some(lock) = &program.lock else { return Vec::new() };
    let locked = program.runtime.servers().filter(|(_, it)| lock.servers.contains_key(&*it.name));
    let checks = locked.map(async |(id, server)| {
        let dir = directory(program, options, inputs, id).filter(|dir| dir.is_dir())?;
        let is_used = |tool: &str| {
            program.steps().any(|(_, step)| match &step.kind {
                StepKind::Tool(call) => *call.server == id && *call.tool == tool,
                StepKind::Model(model) => {
                    server.is_for(&model.plugin_uses)
                        && model.tools.allows(&server.name, tool, model.provider.name)
                }
                _ => false,
            })
        };
        let error =
            servers.preview(id, is_used, &dir, is_needed_at_once(program, id)).await.err()?;
        Some(error.into_diagnostic(rules::SERVER_FAILED))
    });
    join_all(checks).await.into_iter().flatten().collect()
}

/// The working directory of the first step that uses the server and needs no other step to know it.
pub fn directory(
    program: &Program,
    options: &Options,
    inputs: &Map,
    id: ServerId,
) -> Option<PathBuf> {
    program.steps().find_map(|(workflow, step)| match setting(program, step, id)? {
        Some(template) if program.runtime.server(id).transport.remote().is_none() => {
            let is_root = std::ptr::eq(workflow, program.root());
            render(template, workflow, options, if is_root { inputs.clone() } else { Map::new() })
        }
        _ => Some(options.directory.clone()),
    })
}

/// The step's `working_dir`, if it uses the server.
fn setting<'a>(program: &Program, step: &'a Step, id: ServerId) -> Option<&'a Option<Template>> {
    match &step.kind {
        StepKind::Tool(call) => (*call.server == id).then_some(&call.working_dir),
        StepKind::Model(model) => {
            program.servers_of(model).any(|(used, _)| used == id).then_some(&model.working_dir)
        }
        _ => None,
    }
}

/// Whether the entry point uses the server through our own client, with no route for its failure.
fn is_needed_at_once(program: &Program, id: ServerId) -> bool {
    let entry = &program.root()[*program.root().entry];
    let is_vendors = matches!(&entry.kind, StepKind::Model(model)
        if !model.provider.name.capabilities().is_api);
    let is_handled = entry.error_routes.iter().any(|it| it.takes(error_kind::MCP_UNAVAILABLE.name));
    !is_vendors && !is_handled && setting(program, entry, id).is_some()
}

fn render(
    template: &Template,
    workflow: &Workflow,
    options: &Options,
    input: Map,
) -> Option<PathBuf> {
    let folder = options.folder_of(workflow);
    let info = Data::from(shape::WorkflowInfo {
        input: Default::default(),
        name: workflow.name.resolve(&options.variables),
        dir: folder.to_string_lossy().into_owned(),
        file: options.file_of(workflow).to_string_lossy().into_owned(),
    });
    let names = Data::Null.with(scope::WORKFLOW, info.with("input", input));
    let engine = Engine::new(options.variables.clone());
    let text = engine.render(&template.text, &template.include_texts(), &names).ok()?;
    Some(locate(Path::new(&text), &folder))
}
