//! The workflows that are offered, each as a tool.

use std::path::{Path, PathBuf};

use globset::Glob;
use indexmap::IndexSet;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};

use super::{Args, schema};
use crate::analysis::Settings;
use crate::cli::check::workflows_in;
use crate::cli::disk::{self, Disk};
use crate::cli::load::{self, CheckFlags};
use crate::cli::registry::{self, Opened};
use crate::cli::remote::Remote;
use crate::cli::{Outcome, Stop, Verbosity, render};
use crate::data::Data;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::wording::{and_list, closest, count};
use crate::event::Texts;
use crate::host::Mask;
use crate::ir::{CallMode, Input, Pins, Type, ValueKind, Workflow};
use crate::lower::Purpose;
use crate::registry::{Fallback, Registries};

/// The argument that every workflow's tool has beside its inputs.
pub const WAIT: &str = "_wait_seconds";

/// The protocol's limit on a tool's name.
const LONGEST_NAME: usize = 128;

pub struct Offer {
    pub tool: Tool,
    /// What `conductor run` is given: a real path, or a reference to one commit of a registry.
    pub source: PathBuf,
    /// The workflow's own.
    pub name: String,
    pub waits_by_default: bool,
    pub result: Type,
    inputs: Vec<Input>,
}

pub fn load(args: &Args, verbosity: Verbosity) -> Outcome<Vec<Offer>> {
    let (mut offers, mut remote) = (Vec::<Offer>::new(), Remote::new(verbosity, Pins::new()));
    let mut sources = files(&args.workflow_dir)?;
    sources.extend(references(args, &mut remote)?);
    for source in sources {
        let Some(offer) = Offer::load(&source, args, verbosity) else { continue };
        let name = &offer.tool.name;
        let rival = offers.iter().find(|other| other.tool.name == *name);
        if let Some(rival) = rival {
            return Err(Stop::Failed(format!(
                "`{}` and `{}` would both be the tool `{name}`; rename one, or leave it out with `--deny`",
                disk::shown(&rival.source),
                disk::shown(&source),
            )));
        }
        offers.push(offer);
    }
    Ok(offers)
}

/// Each once, by its real path.
fn files(folders: &[PathBuf]) -> Outcome<IndexSet<PathBuf>> {
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        return Err(Stop::Failed(format!("there is no folder `{}`", missing.display())));
    }
    let files = folders.iter().flat_map(|folder| workflows_in(folder, Some(1)));
    Ok(files.map(|path| disk::real_path(&path)).collect())
}

/// A registry that cannot be read is named, and the others are still served.
fn references(args: &Args, remote: &mut Remote) -> Outcome<Vec<PathBuf>> {
    if args.registry.is_empty() && !args.workflow_dir.is_empty() {
        return Ok(Vec::new());
    }
    let mut listed = Registries::read(&Disk::default()).map_err(Stop::Failed)?.registries;
    listed.retain(|name, _| args.registry.is_empty() || matches(&args.registry, &[name]));
    let mut found = Vec::new();
    for (registry, entry) in &listed {
        match registry::open(registry, entry, remote) {
            Ok(Opened { index, version }) => {
                let commit =
                    version.map(|(_, commit)| format!("#{}", commit.as_str())).unwrap_or_default();
                found.extend(
                    index
                        .workflows
                        .keys()
                        .map(|name| PathBuf::from(format!("{name}@{registry}{commit}"))),
                );
            }
            Err(reason) => render::warning(&reason),
        }
    }
    Ok(found)
}

fn matches(globs: &[Glob], names: &[&str]) -> bool {
    globs.iter().map(Glob::compile_matcher).any(|glob| names.iter().any(|name| glob.is_match(name)))
}

/// In lower case, with `_` for what a tool's name may not have.
pub fn tool_name(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_")
}

impl Args {
    fn selects(&self, names: &[&str], is_exposed: bool) -> bool {
        let is_allowed =
            if self.allow.is_empty() { is_exposed } else { matches(&self.allow, names) };
        is_allowed && !matches(&self.deny, names)
    }

    fn prefixed(&self, name: &str) -> String {
        match self.tool_prefix.as_deref().map(tool_name).filter(|prefix| !prefix.is_empty()) {
            Some(prefix) if prefix.ends_with(['_', '.']) => prefix + name,
            Some(prefix) => format!("{prefix}_{name}"),
            None => name.to_owned(),
        }
    }
}

impl Offer {
    /// Says why, if a workflow is wanted and cannot be offered.
    fn load(source: &Path, args: &Args, verbosity: Verbosity) -> Option<Self> {
        let refuse = |reason: &str| {
            render::warning(&format!("`{}` is not offered: {reason}", disk::shown(source)));
            None
        };
        let mut remote = Remote::new(verbosity, Pins::new());
        let path = match remote.locate(source) {
            Ok(path) => path,
            Err(Stop::Failed(reason) | Stop::Usage(reason)) => return refuse(&reason),
            Err(Stop::Reported) => return None,
        };
        let variables = load::environment();
        let settings = CheckFlags::default().settings(Purpose::Run, variables.clone());
        let mut analysis =
            remote.analyze(&path, Settings { types: true, ..settings }, Fallback::Lock);
        let root = analysis.program.as_ref().map(|program| program.root());
        let name = root.map(|root| root.name.resolve(&variables)).unwrap_or_default();
        let (bare, stem) = (tool_name(&name), path.file_stem()?.to_string_lossy());
        let prefixed = args.prefixed(&bare);
        if !args.selects(&[&name, &bare, &prefixed, &stem], root.is_none_or(|it| it.mcp.expose)) {
            return None;
        }
        let result = analysis.inferred.workflows.first().map(|root| root.result.clone());
        analysis.diagnostics.retain(Diagnostic::is_error);
        render::diagnostics(&analysis.diagnostics, &analysis.sources);
        let Some(plan) = analysis.into_plan() else { return refuse("it has errors") };
        let workflow = plan.program.root();
        if workflow.input(WAIT).is_some() {
            return refuse(&format!(
                "its input `{WAIT}` has the name of an argument of every tool"
            ));
        }
        if super::tools::RUN_TOOLS.contains(&&*prefixed)
            || !(1..=LONGEST_NAME).contains(&prefixed.len())
        {
            return refuse(&format!("a workflow's tool cannot be named `{prefixed}`"));
        }

        let mask = Mask::of_environment(&variables);
        mask.add_program(&plan.program, &plan.sources, &variables);
        let result = result.unwrap_or_default();
        Some(Self {
            tool: tool(prefixed, workflow, &result, &mask),
            source: source.to_owned(),
            name,
            waits_by_default: workflow.mcp.mode == CallMode::Sync,
            result,
            inputs: workflow.inputs.clone(),
        })
    }

    /// The inputs of a call, each as JSON text; or all that is wrong with them.
    pub fn inputs(&self, mut given: JsonObject) -> Result<Vec<(String, String)>, String> {
        let declared = || self.inputs.iter().map(|input| input.name.as_str());
        // Some hosts send null for what the model left out.
        given.retain(|name, value| !value.is_null() || declared().all(|it| it != name));
        let wrong = self.inputs.iter().filter_map(|input| {
            let (name, kind) = (input.name.as_str(), input.kind.name());
            match given.get(name) {
                None if input.fallback().is_none() => {
                    Some(format!("the required input `{name}` was not given"))
                }
                Some(value) if ValueKind::of(value) != Some(input.kind) => {
                    let value = Data::from(value.clone()).preview(80);
                    Some(format!(
                        "the input `{name}` must have the type `{kind}`, but it is {value}"
                    ))
                }
                _ => None,
            }
        });
        let is_unknown =
            |name: &&String| !self.inputs.is_empty() && declared().all(|it| it != *name);
        let unknown = given.keys().filter(is_unknown).map(|name| match closest(name, declared()) {
            Some(meant) => format!("there is no input `{name}`; did you mean `{meant}`?"),
            None => format!("there is no input `{name}`, only {}", and_list(declared())),
        });
        match wrong.chain(unknown).collect::<Vec<_>>() {
            problems if !problems.is_empty() => Err(problems.join("\n")),
            _ => Ok(given.into_iter().map(|(name, value)| (name, value.to_string())).collect()),
        }
    }
}

fn tool(name: String, workflow: &Workflow, result: &Type, mask: &Mask) -> Tool {
    let purpose = workflow.description.as_deref().map(str::trim).filter(|it| !it.is_empty());
    let mut description = purpose.map_or(format!("Runs the workflow `{name}`."), str::to_owned);
    if let Some(minutes) = workflow.mcp.estimated_minutes {
        description += &format!("\n\nA run takes about {}.", count(minutes, "minute"));
    }
    let masked = |schema| {
        let mut schema = Data::from(schema);
        schema.replace_texts(&|text| mask.secrets().mask(text));
        schema::object(schema.to_value())
    };
    let mut hints = ToolAnnotations::new().read_only(workflow.mcp.read_only);
    // Hosts skip their confirmation for a harmless tool, so only the workflow itself may claim that.
    hints.destructive_hint = workflow.mcp.destructive.or(workflow.mcp.read_only.then_some(false));
    let description = mask.secrets().redact(&description);
    Tool::new(name, description, masked(schema::of_inputs(workflow)))
        .with_raw_output_schema(masked(schema::of_report(result)))
        .with_annotations(hints)
}
