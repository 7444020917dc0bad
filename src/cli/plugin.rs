//! `conductor plugin`

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::render::{self, Paint, one_line};
use super::{Outcome, Stop, Verbosity, fetch, remote};
use crate::diagnostic::rules;
use crate::ir::{Model, PluginSource, PluginUse, Program, StepKind};
use crate::lower::Purpose;
use crate::registry::is_local;
use crate::skills::Skills;

/// List or fetch a workflow's plugins
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor plugin fetch workflow.yaml
  conductor plugin list workflow.yaml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each source's commit, and what each step would load, without using the network
    #[command(after_help = "Examples:\n  conductor plugin list workflow.yaml")]
    List {
        /// A workflow or a plan
        workflow: PathBuf,
        #[command(flatten)]
        flags: OfflineFlags,
    },
    /// The same as `conductor fetch`
    #[command(after_help = "Examples:\n  conductor plugin fetch workflow.yaml --update")]
    Fetch(fetch::Args),
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let (workflow, flags) = match &args.command {
        Command::Fetch(args) => return fetch::run(args, verbosity),
        Command::List { workflow, flags } => (remote::cached(workflow)?.0, flags),
    };
    let disk = Disk::default();
    let mut analysis = load::analyze(&workflow, &disk, &flags.settings(Purpose::Check));
    analysis.diagnostics.retain(|found| found.is_error() || rules::is_on_registries(found.rule));
    if let Some(program) = &analysis.program {
        let paint = Paint::for_stream(&std::io::stdout());
        match sources(program, paint) + &steps(program, &disk, paint) {
            text if text.is_empty() => verbosity.say("the workflow uses no plugins"),
            text => render::print(text.trim_start())?,
        }
    }
    render::diagnostics(&analysis.diagnostics, &analysis.sources);
    if analysis.has_errors() { Err(Stop::Reported) } else { Ok(ExitCode::SUCCESS) }
}

fn sources(program: &Program, paint: Paint) -> String {
    let sources = &program.runtime.plugin_sources;
    if sources.is_empty() {
        return String::new();
    }
    let names = render::column_width(sources.iter().map(|it| &it.name));
    let places = render::column_width(sources.iter().map(|it| &it.source));
    let lines = sources.iter().map(|PluginSource { name, source }| {
        let version = match program.pins.get(source) {
            Some(pin) => pin.commit.as_str(),
            None if is_local(source) => "a folder",
            None => "not fetched",
        };
        format!("  {:names$}  {:places$}  {version}\n", one_line(name), one_line(source))
    });
    format!("{}\n{}", paint.bold("Sources"), String::from_iter(lines))
}

fn steps(program: &Program, disk: &Disk, paint: Paint) -> String {
    let mut out = String::new();
    for (workflow, step) in program.steps() {
        let StepKind::Model(model) = &step.kind else { continue };
        if model.plugins.is_empty() {
            continue;
        }
        let place = match std::ptr::eq(workflow, program.root()) {
            true => String::new(),
            false => format!(", in {}", one_line(&workflow.name.0)),
        };
        let name = paint.bold(&one_line(&step.name));
        let _ = writeln!(out, "\n{name} ({}{place})", model.provider.name);
        if model.lacks_plugins() {
            let names = Vec::from_iter(model.plugins.iter().map(|name| name.as_str()));
            let _ = writeln!(out, "  not loaded: {}", one_line(&names.join(", ")));
        }
        out.extend(model.plugin_uses.iter().map(|used| plugin(program, model, *used, disk)));
    }
    out
}

fn plugin(program: &Program, model: &Model, used: PluginUse, disk: &Disk) -> String {
    let (plugin, mut skills) = (program.runtime.plugin(used.plugin), Skills::default());
    // A broken skill is among the findings.
    let _ = skills.add_plugin(&plugin.root, disk);
    let servers = program.servers_of(model).filter(|(_, it)| it.plugin == Some(used.plugin));
    let rows: [(_, _, Vec<&str>); 3] = [
        ("skills", used.parts.skills, skills.found.iter().map(|it| it.name.as_str()).collect()),
        (
            "subagents",
            used.parts.agents,
            plugin.subagents.iter().map(|it| it.name.as_str()).collect(),
        ),
        ("servers", used.parts.mcp, servers.map(|(_, it)| it.name.as_str()).collect()),
    ];
    let rows = rows.into_iter().map(|(label, is_on, names)| {
        let names = match names.join(", ") {
            _ if !is_on => "off".into(),
            none if none.is_empty() => "none".into(),
            names => one_line(&names),
        };
        format!("    {label:9}  {names}\n")
    });
    format!(
        "  {}, in {}\n{}",
        plugin.name,
        one_line(&disk::shown(&plugin.root)),
        String::from_iter(rows)
    )
}
