//! `conductor show`

use std::collections::HashSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::disk::Disk;
use super::load::{self, OfflineFlags};
use super::render::{self, Paint, one_line};
use super::{Outcome, Stop};
use crate::analysis::Settings;
use crate::check::policy::{WorstCase, dollars};
use crate::check::{Signature, secrets};
use crate::ir::{Model, Program, Step, StepKind, Tools, Type, Workflow};
use crate::lower::Purpose;

/// Print a workflow's inputs, outputs and steps, with their types
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor show workflow.yaml
  conductor show workflow.yaml --provider claude")]
pub struct Args {
    /// A workflow or a plan
    workflow: PathBuf,
    #[command(flatten)]
    flags: OfflineFlags,
}

/// A type longer than this gets a line for each field.
const WIDTH: usize = 72;

pub fn run(args: &Args) -> Outcome {
    let mut settings = Settings { types: true, ..args.flags.settings(Purpose::Check) };
    settings.policies.worst_case = true;
    let file = super::remote::fetched(&args.workflow)?;
    let mut analysis = load::analyze(&file, &Disk::default(), &settings);
    analysis.diagnostics.retain(|found| found.is_error());
    if let (Some(program), Some(signature)) =
        (&analysis.program, analysis.inferred.workflows.first())
    {
        let paint = Paint::for_stream(&std::io::stdout());
        let mut text = describe(program, signature, paint);
        let worst = analysis.inferred.policies.worst_case.as_ref();
        text.extend(
            worst
                .filter(|_| program.model_steps().next().is_some())
                .map(|it| worst_case(it, paint)),
        );
        render::print(&secrets::masked(program, text))?;
    }
    render::diagnostics(&analysis.diagnostics, &analysis.sources);
    if analysis.has_errors() { Err(Stop::Reported) } else { Ok(ExitCode::SUCCESS) }
}

fn describe(program: &Program, signature: &Signature, paint: Paint) -> String {
    let workflow = program.root();
    let mut out = paint.bold(&one_line(&workflow.name.0));
    let _ = match workflow.description.as_deref().and_then(|text| text.trim().lines().next()) {
        Some(first) => writeln!(out, ": {}", one_line(first)),
        None => writeln!(out),
    };
    let inputs = workflow.inputs.iter().map(|input| {
        let standing =
            input.fallback().map_or("required".to_owned(), |value| format!("default {value}"));
        let about = input.description.as_deref().and_then(|text| text.trim().lines().next());
        (
            input.name.value.clone(),
            format!(
                "{}, {standing}{}",
                input.kind.name(),
                about.map_or(String::new(), |text| format!(": {text}"))
            ),
        )
    });
    out += &format!("\n{}\n{}", paint.bold("Inputs"), table(inputs.collect(), 2));
    out += &format!("\n{}\n{}", paint.bold("Outputs"), table(fields(&signature.result), 2));
    out += &format!("\n{}\n", paint.bold("Steps"));
    let members: HashSet<_> = workflow.steps.iter().flat_map(|step| step.kind.members()).collect();
    for (id, step) in workflow.steps() {
        let role = match step.inline_in {
            Some(group) => format!(", for each item of {}", *workflow[group].name),
            None if id == *workflow.entry => ", entry point".to_owned(),
            None => String::new(),
        };
        let _ = writeln!(
            out,
            "  {} ({}{})",
            paint.bold(&one_line(&step.name)),
            step.kind.name(),
            one_line(&role)
        );
        let mut rows = details(program, step);
        rows.extend(typed(
            if step.kind.is_group() { "result" } else { "output" },
            &signature.steps[id.index()],
        ));
        if step.inline_in.is_none() && (!step.routes.is_empty() || !members.contains(&id)) {
            rows.push(("next".to_owned(), next_steps(workflow, step)));
        }
        out += &table(rows, 4);
    }
    out
}

fn worst_case(WorstCase { calls, usd }: &WorstCase, paint: Paint) -> String {
    let row = |label: &str, bound: Result<String, &String>| {
        (
            label.to_owned(),
            bound.map_or_else(|why| format!("no bound: {why}"), |most| format!("at most {most}")),
        )
    };
    let rows = vec![
        row("model calls", calls.as_ref().map(f64::to_string)),
        row("cost", usd.as_ref().copied().map(dollars)),
    ];
    format!("\n{}\n{}", paint.bold("Worst case"), table(rows, 2))
}

fn details(program: &Program, step: &Step) -> Vec<(String, String)> {
    let rows = match &step.kind {
        StepKind::Model(model) => {
            let name = program.runtime.model_name(model);
            let rows = [
                ("provider", Some(model.provider.name.to_string())),
                ("model", name.map(str::to_owned)),
                ("tools", Some(tools(program, model))),
            ];
            rows.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
        }
        kind => Vec::from_iter(kind.label(&program.runtime)),
    };
    rows.into_iter().map(|(label, text)| (label.to_owned(), text)).collect()
}

/// The MCP tools that pass both the server's filter and the step's list, and the built-in tools in that list.
fn tools(program: &Program, model: &Model) -> String {
    let (provider, mut names) = (model.provider.name, Vec::new());
    for (_, server) in program.servers_of(model) {
        let listed = model.tools.listed_for(server, provider, &program.runtime.servers);
        let filtered =
            server.filter.as_ref().map(|filter| filter.iter().map(|name| name.as_str()).collect());
        let offered: Vec<&str> = listed.or(filtered).unwrap_or(vec!["*"]);
        names.extend(
            offered
                .iter()
                .filter(|tool| server.offers(tool))
                .map(|tool| format!("{}__{tool}", *server.name)),
        );
    }
    if let Tools::Only { names: listed, .. } = &model.tools {
        names.extend(
            listed
                .iter()
                .filter(|name| crate::ir::BUILTIN_TOOLS.contains(&name.as_str()))
                .map(|name| name.value.clone()),
        );
    }
    if names.is_empty() { "no MCP tools".to_owned() } else { names.join(", ") }
}

fn next_steps(workflow: &Workflow, step: &Step) -> String {
    let names = step.exits().map(|(_, target)| workflow.target_name(*target));
    Vec::from_iter(names.collect::<indexmap::IndexSet<_>>()).join(", ")
}

fn fields(ty: &Type) -> Vec<(String, String)> {
    let members = ty.as_object().into_iter().flat_map(|object| &object.members);
    members
        .map(|(name, member)| {
            (format!("{name}{}", if member.required { "" } else { "?" }), member.ty.to_string())
        })
        .collect()
}

fn typed(label: &str, ty: &Type) -> Vec<(String, String)> {
    let (whole, fields) = (ty.to_string(), fields(ty));
    if whole.len() <= WIDTH || fields.is_empty() {
        return vec![(label.to_owned(), whole)];
    }
    let rest = ty.as_object().and_then(|object| object.rest.as_ref()).map(|_| "...".to_owned());
    let lines = fields.into_iter().map(|(name, ty)| format!("{name}: {ty}")).chain(rest);
    std::iter::once(label).chain(std::iter::repeat("")).map(str::to_owned).zip(lines).collect()
}

fn table(rows: Vec<(String, String)>, indent: usize) -> String {
    let width = render::column_width(rows.iter().map(|(label, _)| label)).max(8);
    let lines = rows.iter().map(|(label, text)| {
        format!("{:indent$}{:width$}  {}\n", "", one_line(label), one_line(text))
    });
    if rows.is_empty() { format!("{:indent$}none\n", "") } else { lines.collect() }
}
