//! `conductor graph`

mod diagram;
mod dot;
mod mermaid;

use std::path::PathBuf;
use std::process::ExitCode;

use super::disk::Disk;
use super::load::{self, OfflineFlags};
use super::{Outcome, Stop, render};
use crate::check::secrets;
use crate::lower::Purpose;
use diagram::Diagram;
pub use diagram::findings_by_step;

/// Draw a workflow's steps and routes, with its findings marked
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor graph workflow.yaml > workflow.mmd
  conductor graph workflow.yaml --format dot | dot -Tsvg > workflow.svg")]
pub struct Args {
    /// A workflow or a plan
    workflow: PathBuf,
    /// The language of the drawing
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    flags: OfflineFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// Mermaid, which GitHub draws in Markdown
    #[default]
    Mermaid,
    /// DOT, for Graphviz
    Dot,
}

pub fn run(args: &Args) -> Outcome {
    let file = super::remote::fetched(&args.workflow)?;
    let analysis = load::analyze(&file, &Disk::default(), &args.flags.settings(Purpose::Check));
    let Some(program) = &analysis.program else {
        render::diagnostics(&analysis.diagnostics, &analysis.sources);
        return Err(Stop::Reported);
    };
    let diagram = Diagram::of(program, &analysis);
    let text = match args.format {
        Format::Mermaid => mermaid::write(&diagram),
        Format::Dot => dot::write(&diagram),
    };
    render::print(&secrets::masked(program, text))?;
    if analysis.has_errors() {
        render::warning(
            "the workflow has errors, so parts may be missing; `conductor check` shows them",
        );
    }
    Ok(ExitCode::SUCCESS)
}
