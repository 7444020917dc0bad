//! `conductor mcp`: a workflow's servers, without running the workflow; and workflows as a server.

mod call;
mod list;
mod lock;
mod login;
mod serve;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use futures::future::join_all;
use serde_json::Value;

use super::disk::{self, Disk};
use super::load::{self, CheckFlags, EnvironmentFlag};
use super::run::{current_directory, signal};
use super::{Outcome, Stop, Verbosity, block_on, render};
use crate::diagnostic::{Diagnostic, rules};
use crate::host::{self, Mask, environment, preflight};
use crate::ir::{LockedServer, Program, Runtime, ServerId};
use crate::lower::Purpose;
use crate::mcp::drift::LockUse;
use crate::mcp::{self, Servers};
use crate::run::Options;
use crate::source::Sources;
pub use terminal::Terminal;

/// List, try and lock the tools of a workflow's MCP servers, and log in to them; or serve workflows as tools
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
    /// Log in to a remote server, and store its tokens for later runs
    #[command(after_help = "\
Examples:
  conductor mcp login workflow.yaml tracker")]
    Login(login::Args),
    /// Revoke and delete a remote server's stored tokens
    #[command(after_help = "\
Examples:
  conductor mcp logout workflow.yaml tracker")]
    Logout(login::Target),
    /// Offer workflows as tools to an MCP client, over standard input and output
    #[command(after_help = "\
Examples:
  conductor mcp serve --workflow-dir workflows
  conductor mcp serve --workflow-dir workflows --allow 'review-*' --max-concurrent-runs 2")]
    Serve(serve::Args),
}

#[derive(clap::Args)]
struct Common {
    /// The workflow that declares the servers
    workflow: PathBuf,
    /// Start stdio servers here [default: where the first step that uses each would]
    #[arg(long, value_name = "DIR")]
    working_dir: Option<PathBuf>,
    #[command(flatten)]
    environment: EnvironmentFlag,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A workflow and its servers, which are not held to the lock.
struct McpContext {
    verbosity: Verbosity,
    program: Program,
    sources: Sources,
    from_plan: bool,
    options: Options,
    working_dir: Option<PathBuf>,
    terminal: Rc<Terminal>,
    servers: Servers,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let (workflow, working_dir, environment) = match &args.command {
        Command::List(common)
        | Command::Call(call::Args { common, .. })
        | Command::Lock(lock::Args { common, .. }) => {
            (&common.workflow, common.working_dir.clone(), common.environment.clone())
        }
        Command::Login(login::Args { target, .. }) | Command::Logout(target) => {
            (&target.workflow, None, EnvironmentFlag::default())
        }
        Command::Serve(args) => return serve::run(args, verbosity),
    };
    let lock_use = match args.command {
        Command::Lock(lock::Args { check: true, .. }) => LockUse::Compare,
        _ => LockUse::Replace,
    };
    block_on(async {
        let context = McpContext::load(workflow, working_dir, environment, lock_use, verbosity)?;
        let work = async {
            match &args.command {
                Command::List(args) => list::run(&context, args).await,
                Command::Call(args) => call::run(&context, args).await,
                Command::Lock(args) => lock::run(&context, args).await,
                Command::Login(args) => login::log_in(&context, args).await,
                Command::Logout(target) => login::log_out(&context, target).await,
                Command::Serve(_) => unreachable!("it needs no workflow"),
            }
        };
        let outcome = tokio::select! {
            outcome = Box::pin(work) => outcome,
            code = signal::listen() => Ok(ExitCode::from(code)),
        };
        context.servers.shutdown().await;
        outcome
    })
}

impl McpContext {
    /// Errors in the steps do not stop it: the tools are wanted most while those are being written.
    fn load(
        workflow: &Path,
        working_dir: Option<PathBuf>,
        environment: EnvironmentFlag,
        lock_use: LockUse,
        verbosity: Verbosity,
    ) -> Outcome<Self> {
        let workflow = &super::remote::fetched(workflow)?;
        let variables = load::environment();
        let flags = CheckFlags { environment, ..CheckFlags::default() };
        let settings = flags.settings(Purpose::Run, variables.clone());
        let mut analysis = load::analyze(workflow, &Disk::default(), &settings);
        let is_yaml = analysis.diagnostics.iter().all(|found| found.rule != rules::INVALID_YAML);
        let is_whole = |runtime: &Runtime| {
            !runtime.server_gap && (settings.environment.is_none() || runtime.environment.is_some())
        };
        let Some(program) = analysis.program.filter(|it| is_yaml && is_whole(&it.runtime)) else {
            analysis.diagnostics.retain(Diagnostic::is_error);
            render::diagnostics(&analysis.diagnostics, &analysis.sources);
            return Err(Stop::Reported);
        };
        let mask = Mask::of_environment(&variables);
        mask.add_program(&program, &analysis.sources, &variables);
        let terminal = Rc::new(Terminal::new(verbosity.silent, mask));
        let (runtime, lock, user) = (&program.runtime, program.lock.as_ref(), terminal.clone());
        let spill = mcp::SpillPlace::new("call-".into());
        let servers = Servers::with_lock_use(runtime, lock, lock_use, &variables, user, spill);
        let mut folder = disk::real_path(workflow);
        folder.pop();
        let options =
            Options { folder, directory: current_directory()?, variables, ..Options::default() };
        let (sources, from_plan) = (analysis.sources, analysis.from_plan);
        Ok(Self { verbosity, program, sources, from_plan, options, working_dir, terminal, servers })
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
        self.require_variables(id)?;
        self.require_secrets(id)?;
        let dir = self.directory(id);
        if !dir.is_dir() {
            let message = format!("the working directory `{}` is not a folder", disk::shown(&dir));
            let span = self.program.runtime.server(id).name.span;
            let error = Diagnostic::new(rules::SERVER_FAILED, span, message);
            render::diagnostics(
                &[error.help("choose another with `--working-dir`")],
                &self.sources,
            );
            return Err(Stop::Reported);
        }
        Ok(dir)
    }

    fn require_secrets(&self, id: ServerId) -> Outcome<()> {
        let (runtime, variables) = (&self.program.runtime, &self.options.variables);
        let missing = environment::secrets(runtime, runtime.server(id).secrets.iter(), variables);
        render::diagnostics(&missing, &self.sources);
        if missing.is_empty() { Ok(()) } else { Err(Stop::Reported) }
    }

    fn require_variables(&self, id: ServerId) -> Outcome<()> {
        let own = self.program.variables.iter().filter(|variable| variable.server == Some(id));
        let missing = preflight::missing(own, &self.options.variables);
        render::diagnostics(&missing, &self.sources);
        if missing.is_empty() { Ok(()) } else { Err(Stop::Reported) }
    }

    /// Prints to standard output, without secrets.
    fn print(&self, text: &str) -> Outcome<()> {
        render::print(&self.terminal.redact(text))
    }

    fn print_json(&self, mut value: Value) -> Outcome<()> {
        self.terminal.redact_json(&mut value);
        render::print(&render::json(&value))
    }

    fn directory(&self, id: ServerId) -> PathBuf {
        let (program, here) = (&self.program, &self.options.directory);
        let inputs = program.root().inputs.iter();
        let defaults = inputs
            .filter_map(|input| Some((input.name.to_string(), input.default.clone()?.into())));
        let usual = || host::servers::directory(program, &self.options, &defaults.collect(), id);
        here.join(self.working_dir.clone().or_else(usual).unwrap_or_default())
            .components()
            .collect()
    }

    fn report(&self, mut error: mcp::Error) -> Stop {
        for text in error.notes.iter_mut().chain([&mut error.message]) {
            *text = self.terminal.redact(text);
        }
        let timed_out = matches!(error.fault, crate::mcp::Fault::TimedOut(_));
        let rule = if timed_out { rules::TIMED_OUT } else { rules::SERVER_FAILED };
        render::diagnostics(&[error.into_diagnostic(rule)], &self.sources);
        Stop::Reported
    }
}

fn exit(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
