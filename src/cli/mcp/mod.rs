//! `conductor mcp`: a workflow's servers, without running the workflow.

mod call;
mod list;
mod lock;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use futures::future::join_all;

use super::disk::{self, Disk};
use super::load::{self, CheckFlags};
use super::run::{current_directory, signal};
use super::{Outcome, Stop, Verbosity, block_on, render};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{LockedServer, Program, ServerId};
use crate::lower::Purpose;
use crate::mcp::{self, Servers};
use crate::private;
use crate::run::{self, Options, preflight};
use crate::source::Sources;
pub use terminal::Terminal;

/// List, try and lock the tools of a workflow's MCP servers
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor mcp list workflow.yaml
  conductor mcp call workflow.yaml files__read_text_file path=README.md head=5
  conductor mcp lock workflow.yaml --check")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start the servers and show the tools that they offer
    #[command(after_help = "\
Examples:
  conductor mcp list workflow.yaml")]
    List(Common),
    /// Call one tool and print its result
    #[command(after_help = "\
Examples:
  conductor mcp call workflow.yaml files__read_text_file path=README.md")]
    Call(call::Args),
    /// Record the servers' tools in NAME.lock.json, for `check` and `run` to hold them to
    #[command(after_help = "\
Examples:
  conductor mcp lock workflow.yaml
  conductor mcp lock workflow.yaml --check")]
    Lock(lock::Args),
}

#[derive(clap::Args)]
struct Common {
    /// The workflow that declares the servers
    workflow: PathBuf,
    /// Start stdio servers here [default: where the first step that uses each would]
    #[arg(long, value_name = "DIR")]
    working_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A workflow and its servers, which are not held to the lock.
struct Bench<'a> {
    args: &'a Common,
    verbosity: Verbosity,
    program: Program,
    sources: Sources,
    from_plan: bool,
    options: Options,
    servers: Servers,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let common = match &args.command {
        Command::List(common) => common,
        Command::Call(args) => &args.common,
        Command::Lock(args) => &args.common,
    };
    block_on(async {
        let bench = Bench::load(common, verbosity)?;
        let work = async {
            match &args.command {
                Command::List(_) => list::run(&bench).await,
                Command::Call(args) => call::run(&bench, args).await,
                Command::Lock(args) => lock::run(&bench, args).await,
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            code = signal::listen() => Ok(ExitCode::from(code)),
        };
        bench.servers.shutdown().await;
        outcome
    })
}

impl<'a> Bench<'a> {
    /// Faults in the steps do not stop it: the tools are wanted most while those are being written.
    fn load(args: &'a Common, verbosity: Verbosity) -> Outcome<Self> {
        let variables = load::environment();
        let settings = CheckFlags::default().settings(Purpose::Run, variables.clone());
        let mut analysis = load::analyze(&args.workflow, &Disk::default(), &settings);
        let is_yaml = analysis.diagnostics.iter().all(|found| found.rule != rules::INVALID_YAML);
        let Some(program) = analysis.program.filter(|it| is_yaml && !it.runtime.server_gap) else {
            analysis.diagnostics.retain(Diagnostic::is_error);
            render::diagnostics(&analysis.diagnostics, &analysis.sources);
            return Err(Stop::Reported);
        };
        let user = Rc::new(Terminal { silent: verbosity.silent, asks: true });
        let spill_folder = private::home().join("tool-output");
        let servers = Servers::new(&program.runtime, None, &variables, user, spill_folder);
        let mut folder = disk::real_path(&args.workflow);
        folder.pop();
        let options =
            Options { folder, directory: current_directory()?, variables, ..Options::default() };
        let (sources, from_plan) = (analysis.sources, analysis.from_plan);
        Ok(Self { args, verbosity, program, sources, from_plan, options, servers })
    }

    /// Asks all the servers side by side. Each that fails has been reported, and gives `None`.
    async fn describe_all(&self) -> Vec<Option<LockedServer>> {
        let describe = async |id| {
            let dir = self.prepare(id).ok()?;
            self.servers.describe(id, &dir).await.map_err(|error| self.report(error)).ok()
        };
        join_all(self.program.runtime.servers().map(|(id, _)| describe(id))).await
    }

    /// The directory for a server, if it has all that it needs to start. Prints what it lacks.
    fn prepare(&self, id: ServerId) -> Outcome<PathBuf> {
        let own = self.program.variables.iter().filter(|variable| variable.server == Some(id));
        let mut faults = preflight::missing(own, &self.options.variables);
        let dir = self.directory(id);
        if !dir.is_dir() {
            let message = format!("the working directory `{}` is not a folder", disk::shown(&dir));
            let span = self.program.runtime.server(id).name.span;
            let fault = Diagnostic::new(rules::SERVER_FAILED, span, message);
            faults.push(fault.help("choose another with `--working-dir`"));
        }
        render::diagnostics(&faults, &self.sources);
        if faults.is_empty() { Ok(dir) } else { Err(Stop::Reported) }
    }

    fn directory(&self, id: ServerId) -> PathBuf {
        let (program, here) = (&self.program, &self.options.directory);
        let inputs = program.root().inputs.iter();
        let defaults =
            inputs.filter_map(|input| Some((input.name.to_string(), input.default.clone()?)));
        let usual = || run::servers::directory(program, &self.options, &defaults.collect(), id);
        here.join(self.args.working_dir.clone().or_else(usual).unwrap_or_default())
            .components()
            .collect()
    }

    fn report(&self, error: mcp::Error) -> Stop {
        let rule = if error.timed_out { rules::TIMED_OUT } else { rules::SERVER_FAILED };
        render::diagnostics(&[error.into_diagnostic(rule)], &self.sources);
        Stop::Reported
    }
}

fn exit(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
