//! A whole run, as text.

use std::collections::HashMap;

use super::format::{self, Cell, Page, Table};
use crate::cli::checkpoint::quoted;
use crate::diagnostic::wording::truncate;
use crate::event::DiagnosticInfo;
use crate::history::{RunDetail, StepSummary};

/// `reference` is the run as the user named it.
pub fn write(page: &mut Page, detail: &RunDetail, reference: &str) {
    let run = &detail.summary;
    let figures = format::figures(format::duration_of(run), run.tokens, run.cost_usd);
    page.section(&format!("Run {}", run.run_id), format::status(run.status), &figures, |page| {
        let path = run.workflow.as_ref().map(|path| format!(" ({path})"));
        page.field("Workflow", &format!("{}{}", run.name, path.unwrap_or_default()));
        page.field("Started", &format::local_time(&run.started_at));
        if !detail.inputs.is_empty() {
            page.data("Inputs", &detail.inputs.clone().into());
        }
    });
    if !detail.steps.is_empty() {
        let headings = ["Step", "Type", "Round", "Status", "Took", "Tokens", "Cost", "Then"];
        let rows = as_tree(&detail.steps).into_iter().map(|(depth, step)| row(depth, step));
        page.text += &Table { headings, numbers: 4..7, rows: rows.collect() }.render(page.paint);
        page.blank_line();
    }
    for note in &detail.notes {
        page.field("Note", &format!("{}: {}", note.step, note.text));
    }
    for question in &run.waiting {
        page.field("Waiting", &format!("{}: {}", question.step, question.prompt));
        page.field("Options", &question.options.join(", "));
    }
    if let Some(output) = &detail.output {
        page.data("Output", output);
    }
    page.optional("Error", detail.error.as_ref());
    if let Some(diagnostic) = &detail.diagnostic {
        write_diagnostic(page, diagnostic);
    }
    let cause =
        detail.steps.iter().rfind(|step| step.error.is_some() && step.error == detail.error);
    if let Some(step) = cause.or(detail.steps.first()) {
        page.blank_line();
        let command = format!("conductor inspect {} {}", quoted(reference), quoted(&step.step));
        page.text += &format!("To see all of one step: {command}\n");
    }
}

/// Each step with its depth, directly under the group or the call in which it ran.
fn as_tree(steps: &[StepSummary]) -> Vec<(usize, &StepSummary)> {
    let mut latest: HashMap<&str, usize> = HashMap::new();
    // The indices of each step's ancestors, and its own.
    let mut paths: Vec<Vec<usize>> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let parent = step.parent.as_deref().and_then(|parent| latest.get(parent));
        paths.push([parent.map_or(&[][..], |&parent| &paths[parent]), &[index]].concat());
        latest.insert(&step.step, index);
    }
    paths.sort_unstable();
    paths.iter().map(|path| (path.len() - 1, &steps[path[path.len() - 1]])).collect()
}

fn row(depth: usize, step: &StepSummary) -> [Cell; 8] {
    let trouble = step.error.as_ref().or(step.problem.as_ref());
    let trouble = trouble.map(|text| truncate(text.lines().next().unwrap_or_default(), 100).into());
    let then = Vec::from_iter(trouble.into_iter().chain(step.route.as_ref().map(format::route)));
    [
        format!("{}{}", "  ".repeat(depth), step.step).into(),
        step.r#type.clone().into(),
        format::round(step).into(),
        format::status(step.status),
        format::seconds(step.elapsed).into(),
        format::tokens(step.tokens).into(),
        format::cost(step.cost_usd).into(),
        then.join(" ").into(),
    ]
}

fn write_diagnostic(page: &mut Page, diagnostic: &DiagnosticInfo) {
    for place in &diagnostic.places {
        let label = place.label.as_deref().unwrap_or_default();
        page.field("At", &format!("{}:{}:{}  {label}", place.file, place.line, place.column));
    }
    diagnostic.notes.iter().for_each(|note| page.field("Note", note));
    page.optional("Help", diagnostic.help.as_ref());
}
