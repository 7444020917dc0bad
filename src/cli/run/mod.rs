//! `conductor run`

mod answering;
mod commands;
mod conclusion;
mod detach;
mod dry_run;
#[cfg_attr(not(feature = "temporal"), path = "hosted/absent.rs")]
mod hosted;
mod progress;
pub mod prompt;
pub mod resume;
mod serving;
mod session;
pub mod signal;
pub mod summary;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::load::{self, CheckFlags, Loaded};
use super::temporal::{HEADING, ServerFlags};
use super::{Outcome, Stop, Verbosity, disk, render};
use crate::data::{Data, Map};
use crate::diagnostic::{Diagnostic, wording};
use crate::host::run_folder::RunFolder;
use crate::host::{Mask, instructions};
use crate::ir::Workflow;
use crate::run::state::Instructions;
use crate::run::{State, inputs};
pub use detach::announce;
use serving::Serving;
use session::{Session, Start};

/// Check a workflow or a plan, run it, and print its result as JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor run workflow.yaml -i topic=tides
  conductor run plan.json --silent > result.json")]
pub struct Args {
    /// A workflow file, a plan from `conductor compile`, or NAME@REGISTRY#REF
    workflow: PathBuf,
    /// Give an input, read as its declared type; --input.NAME=VALUE works too
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    input: Vec<(String, String)>,
    /// Give an input as JSON
    #[arg(long, value_name = "NAME=JSON", value_parser = json_pair)]
    input_json: Vec<(String, Data)>,
    /// Show the steps and routes, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Put this file's text before every prompt
    #[arg(long, value_name = "FILE")]
    instructions: Vec<PathBuf>,
    /// Do the same with AGENTS.md, CLAUDE.md and .github's instructions, up to the repository's root
    #[arg(long)]
    workspace_instructions: bool,
    /// List the instruction files that were loaded
    #[arg(long)]
    print_loaded_instructions: bool,
    #[command(flatten)]
    flags: Flags,
}

/// The flags of both `run` and `resume`.
#[derive(Clone, clap::Args)]
struct Flags {
    #[command(flatten)]
    check: CheckFlags,
    /// Take the first option of every gate, skip all questions, and stop at the iteration limit
    #[arg(long)]
    skip_gates: bool,
    /// Add this text to every prompt from now on
    #[arg(long, value_name = "TEXT")]
    guidance: Vec<String>,
    /// Add an entry to the workflow's metadata in the event log
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair)]
    metadata: Vec<(String, String)>,
    /// Also write the full progress to this file; `auto` picks one in the temporary folder
    #[arg(short, long, value_name = "PATH")]
    log_file: Option<PathBuf>,
    /// A run never listens for keys, so this is always in effect.
    #[arg(long = "no-interactive", hide = true)]
    _no_interactive: bool,
    /// Serve a page on which to watch, answer, guide and stop the run
    #[arg(long)]
    web: bool,
    /// The same, but run in the background and return once the run has begun
    #[arg(long, conflicts_with = "web")]
    web_bg: bool,
    /// Serve the page on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "PORT")]
    web_port: Option<u16>,
    #[command(flatten)]
    hosting: HostingFlags,
}

#[derive(Clone, clap::Args)]
struct HostingFlags {
    #[command(flatten)]
    server: ServerFlags,
    /// The task queue whose workers are to run it [default: conductor]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    task_queue: Option<String>,
    /// Run all steps on one worker, as steps need that share its disk or a server's state
    #[arg(long, help_heading = HEADING)]
    pin: bool,
    /// Print the run's id and return, once a worker has admitted it
    #[arg(long, conflicts_with_all = ["web", "web_bg", "web_port"], help_heading = HEADING)]
    detach: bool,
}

pub fn run(args: Args, verbosity: Verbosity) -> Outcome {
    if args.flags.web_bg && !args.dry_run {
        return detach::run();
    }
    let (serving, flags) =
        (Serving::new(args.flags.port().filter(|_| !args.dry_run))?, args.flags.clone());
    let outcome = start(args, verbosity, &serving);
    serving.finish(outcome, flags, verbosity)
}

fn start(mut args: Args, verbosity: Verbosity, serving: &Serving) -> Outcome {
    let (mask, server) = (serving.mask.clone(), args.flags.hosting.server.server());
    if server.is_none() {
        args.flags.hosting.refuse_locally()?;
    }
    let loaded = args.flags.load(&args.workflow, verbosity, &mask)?;
    for (name, json) in serving.handover().iter().flat_map(|handover| &handover.inputs) {
        let value = Data::parse(json)
            .map_err(|error| Stop::Failed(format!("the input `{name}` {error}")))?;
        args.input_json.push((name.clone(), value));
    }
    if args.dry_run {
        render::print(&mask.secrets().redact(&dry_run::describe(&loaded.plan)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut state =
        State::new(args.inputs(loaded.plan.program.root())?, uuid::Uuid::new_v4().as_u64_pair().0);
    state.instructions = args.instructions()?;
    let wanted = wanted_folder();
    let (folder, claim) = RunFolder::create(wanted.clone());
    if let Some(taken) = wanted.filter(|wanted| wanted.id != folder.id) {
        render::warning(&format!(
            "another run has the id `{}`, so this one is `{}`",
            taken.id, folder.id
        ));
    }
    let _claim = claim.inspect_err(|error| {
        render::warning(&format!(
            "cannot make `{}`: {}",
            folder.path.display(),
            disk::reason(error)
        ));
    });
    let (workflow, flags) = (args.workflow, args.flags);
    let session = Session { workflow, loaded, flags, verbosity, mask, folder, serving };
    match server {
        Some(server) => hosted::run(&session, &server, &state),
        None => session.run(state, Start::New),
    }
}

impl HostingFlags {
    fn refuse_locally(&self) -> Outcome<()> {
        let flags =
            [("task-queue", self.task_queue.is_some()), ("pin", self.pin), ("detach", self.detach)];
        flags.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(name, _)| {
            Err(Stop::Usage(format!("`--{name}` is only for a run with `--temporal`")))
        })
    }
}

impl Args {
    fn inputs(&self, workflow: &Workflow) -> Outcome<Map> {
        let typed = self.input.iter().map(|(name, text)| {
            let refusal = |error| Stop::Failed(format!("the input `{name}` {error}"));
            Ok((name.clone(), inputs::read(workflow, name, text).map_err(refusal)?))
        });
        let given: Map =
            typed.chain(self.input_json.iter().cloned().map(Ok)).collect::<Outcome<_>>()?;
        let declared = || workflow.inputs.iter().map(|input| input.name.as_str());
        for name in
            given.keys().filter(|name| declared().len() > 0 && workflow.input(name).is_none())
        {
            let hint = wording::closest(name, declared())
                .map(|meant| format!("; did you mean `{meant}`?"));
            render::warning(&format!(
                "the workflow declares no input `{name}`{}",
                hint.unwrap_or_default()
            ));
        }
        Ok(given)
    }

    fn instructions(&self) -> Outcome<Instructions> {
        let discovered = match self.workspace_instructions {
            true => instructions::discover(&current_directory()?, &disk::Disk::default()),
            false => Vec::new(),
        };
        let read = |path: &PathBuf| {
            if self.print_loaded_instructions {
                render::eprint(&format!(
                    "instructions from {}\n",
                    render::one_line(&disk::shown(path))
                ));
            }
            instructions::read(path, &disk::Disk::default()).map_err(|error| {
                Stop::Failed(format!(
                    "cannot read the instructions `{}`: {}",
                    path.display(),
                    disk::reason(&error)
                ))
            })
        };
        if self.print_loaded_instructions && discovered.is_empty() && self.instructions.is_empty() {
            render::eprint("no instruction files were loaded\n");
        }
        Ok(Instructions {
            discovered: discovered.iter().map(read).collect::<Outcome<_>>()?,
            given: self.instructions.iter().map(read).collect::<Outcome<_>>()?,
        })
    }
}

impl Flags {
    /// Checks the workflow. From here on its secrets are masked in all that is printed.
    fn load(&self, workflow: &Path, verbosity: Verbosity, mask: &Mask) -> Outcome<Loaded> {
        // A script that runs a workflow often has no use for the same warnings each time.
        let shown: fn(&Diagnostic) -> bool =
            if verbosity.silent { Diagnostic::is_error } else { |_| true };
        let loaded = load::load_showing(workflow, &self.check, shown, verbosity)?;
        mask.add_program(&loaded.plan.program, &loaded.plan.sources, &load::environment());
        Ok(loaded)
    }

    #[cfg(feature = "temporal")]
    fn changes_plan(&self) -> bool {
        let CheckFlags { provider, environment, allow, policy, .. } = &self.check;
        provider.is_some()
            || environment.chosen.is_some()
            || !allow.is_empty()
            || !policy.is_empty()
    }

    fn port(&self) -> Option<u16> {
        self.web_port.or(self.web.then_some(0))
    }
}

/// The folder of the id in `CONDUCTOR_RUN_ID`.
fn wanted_folder() -> Option<RunFolder> {
    let id = std::env::var("CONDUCTOR_RUN_ID").ok().filter(|id| !id.is_empty())?;
    let folder = RunFolder::of(&id);
    if folder.is_none() {
        render::warning(
            "`CONDUCTOR_RUN_ID` is not used: an id has at most 64 letters, digits, `_` and `-`",
        );
    }
    folder
}

/// Rewrites `--input.NAME=VALUE` and `--input.NAME VALUE` as `--input=NAME=VALUE`, which clap can read.
pub fn expand_dotted_inputs(mut args: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut expanded = Vec::new();
    while let Some(arg) = args.next() {
        let Some(rest) = arg.to_str().and_then(|text| text.strip_prefix("--input.")) else {
            let is_last_flag = arg == "--";
            expanded.push(arg);
            if is_last_flag {
                expanded.extend(&mut args);
            }
            continue;
        };
        let mut flag = OsString::from(format!("--input={rest}"));
        if !rest.contains('=')
            && let Some(value) = args.next()
        {
            flag.extend(["=".into(), value]);
        }
        expanded.push(flag);
    }
    expanded
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = (text.split_once('=').filter(|(name, _)| !name.trim().is_empty()))
        .ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn json_pair(text: &str) -> Result<(String, Data), String> {
    let (name, json) = pair(text)?;
    Ok((name, Data::parse(&json).map_err(|error| format!("the value {error}"))?))
}

pub fn current_directory() -> Outcome<PathBuf> {
    std::env::current_dir().map_err(|error| {
        Stop::Failed(format!("cannot find the current directory: {}", disk::reason(&error)))
    })
}
