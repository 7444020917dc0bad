//! A checked workflow as the page reads it: `CheckedWorkflow` in `web/src/api.ts`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use crate::analysis::Analysis;
use crate::check::secrets;
use crate::cli::{disk, graph};
use crate::diagnostic::{Diagnostic, Level};
use crate::event::{DiagnosticInfo, RouteInfo};
use crate::ir::{Callee, Program, Step, StepId, StepKind, Workflow};
use crate::source::Sources;

#[derive(Serialize)]
struct Outline<'a> {
    name: &'a str,
    file: String,
    source: &'a str,
    entry: Option<&'a str>,
    steps: Vec<StepOutline<'a>>,
    routes: Vec<RouteInfo>,
}

#[derive(Serialize)]
struct StepOutline<'a> {
    name: &'a str,
    r#type: &'static str,
    detail: Option<String>,
    members: Vec<&'a str>,
    callee: Option<u32>,
    lines: Option<[u32; 2]>,
    /// Indexes of the findings in it, and in the files that it uses.
    findings: Vec<usize>,
}

#[derive(Serialize)]
struct Finding<'a> {
    level: Level,
    message: &'a str,
    diagnostic: DiagnosticInfo,
    workflow: usize,
    route: &'a [String],
}

pub fn json(path: &Path, analysis: &Analysis) -> String {
    let mut sources = analysis.sources.clone();
    sources.mask_secrets();
    sources.rename(|path| disk::shown(path).into());
    let outlines: Vec<Outline> = (analysis.program.iter())
        .flat_map(|program| program.workflows.iter().map(move |workflow| (program, workflow)))
        .map(|(program, workflow)| outline(workflow, program, analysis, &sources))
        .collect();
    let findings = analysis.diagnostics.iter().enumerate().map(|(index, found)| Finding {
        level: found.level,
        message: &found.message,
        diagnostic: DiagnosticInfo::new(found, &sources),
        workflow: home(index, found, analysis, &outlines),
        route: &found.route,
    });
    let findings = Vec::from_iter(findings);
    let text = json!({"file": disk::shown(path), "workflows": outlines, "findings": findings});
    match &analysis.program {
        Some(program) => secrets::masked(program, text.to_string()),
        None => text.to_string(),
    }
}

/// The workflow in whose file a finding is, or else the last one that includes that file.
fn home(index: usize, found: &Diagnostic, analysis: &Analysis, outlines: &[Outline]) -> usize {
    let mut workflows = analysis.program.iter().flat_map(|program| &program.workflows);
    let includes = |it: &Outline| it.steps.iter().any(|step| step.findings.contains(&index));
    (workflows.position(|workflow| workflow.file == found.span.file))
        .or_else(|| outlines.iter().rposition(includes))
        .unwrap_or_default()
}

fn outline<'a>(
    workflow: &'a Workflow,
    program: &Program,
    analysis: &Analysis,
    sources: &'a Sources,
) -> Outline<'a> {
    let mut findings: BTreeMap<StepId, Vec<usize>> = BTreeMap::new();
    for (id, found) in graph::findings_by_step(workflow, analysis) {
        let Some(id) = id else { continue };
        // The body of a for_each is drawn as part of its group.
        let indexes = found.into_iter().filter_map(|it| analysis.diagnostics.element_offset(it));
        findings.entry(workflow[id].inline_in.unwrap_or(id)).or_default().extend(indexes);
    }
    let steps = workflow.named_steps().map(|(id, step)| StepOutline {
        findings: findings.remove(&id).unwrap_or_default(),
        ..step_outline(step, workflow, program, sources)
    });
    let routes = workflow.named_steps().flat_map(|(_, step)| RouteInfo::leaving(step, workflow));
    let file = sources.get(workflow.file);
    Outline {
        name: &workflow.name.0,
        file: file.map(|file| file.path.display().to_string()).unwrap_or_default(),
        source: file.map_or("", |file| &file.text),
        entry: (!workflow.gaps.entry).then(|| workflow[*workflow.entry].name.as_str()),
        steps: steps.collect(),
        routes: routes.collect(),
    }
}

fn step_outline<'a>(
    step: &'a Step,
    workflow: &'a Workflow,
    program: &Program,
    sources: &Sources,
) -> StepOutline<'a> {
    let (detail, members, body) = match &step.kind {
        StepKind::Model(model) => (model.model.as_ref().map(|it| it.text.clone()), vec![], step),
        StepKind::Parallel(_) => (None, step.kind.members(), step),
        StepKind::ForEach(group) => {
            (Some(sources.slice(group.source.span).to_owned()), vec![], &workflow[group.body])
        }
        kind => (kind.label(&program.runtime).map(|(_, text)| text), vec![], step),
    };
    let callee = match &body.kind {
        StepKind::Call(call) if let Callee::Local(id) = *call.callee => Some(id.0),
        _ => None,
    };
    let file = sources.get(step.span.file).filter(|_| step.span.file == workflow.file);
    let last = step.span.start + sources.slice(step.span).trim_end().len() as u32;
    StepOutline {
        name: step.name.as_str(),
        r#type: step.kind.name(),
        detail,
        members: members.into_iter().map(|id| workflow[id].name.as_str()).collect(),
        callee,
        lines: file.map(|file| [step.span.start, last].map(|at| file.position(at).line)),
        findings: Vec::new(),
    }
}
