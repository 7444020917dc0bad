//! The command line: arguments, the disk, rendering and progress.

mod check;
mod checkpoint;
mod clean;
mod compile;
mod completions;
mod disk;
mod doctor;
mod explain;
mod fetch;
mod gate;
mod graph;
mod guide;
mod init;
mod inspect;
mod load;
#[cfg(feature = "lsp")]
mod lsp;
mod mcp;
mod plugin;
mod policy;
mod registry;
mod relocate;
mod remote;
mod render;
mod replay;
mod run;
mod runs;
mod schema;
mod serve;
mod show;
mod status;
mod stop;
mod target;
mod temporal;
mod test;
mod ui;
mod worker;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

// The language server finds, reads and reports on workflows just as `check` does.
pub(crate) use check::{Part, Report, has_workflow_name, is_meant_as_workflow, workflows_in};
pub(crate) use disk::{Disk, real_path};
pub(crate) use render::Blocking;
use render::Paint;

/// Check, compile and run multi-agent YAML workflows.
#[derive(Parser)]
#[command(name = "conductor", version, disable_version_flag = true)]
#[command(after_help = "\
Examples:
  conductor check workflow.yaml
  conductor run workflow.yaml -i topic=tides")]
struct Cli {
    /// Print the version
    #[arg(short, short_alias = 'V', long, action = clap::ArgAction::Version)]
    version: (),
    #[command(flatten)]
    verbosity: Verbosity,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, Default, clap::Args)]
struct Verbosity {
    /// Show less progress: no prompts and no tool detail
    #[arg(short, long, global = true, conflicts_with = "silent")]
    quiet: bool,
    /// Show no progress, only errors and warnings
    #[arg(short, long, global = true)]
    silent: bool,
}

impl Verbosity {
    /// Prints a line that says what was done, unless less was asked for.
    fn say(self, line: &str) {
        if !self.quiet && !self.silent {
            render::eprint(&format!("{}\n", render::printable(line)));
        }
    }
}

// Each command has a module with an `Args` struct and a `run` function.
#[derive(Subcommand)]
enum Command {
    #[command(visible_alias = "validate")]
    Check(check::Args),
    Compile(compile::Args),
    Test(test::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Run(run::Args),
    Resume(run::resume::Args),
    Worker(worker::Args),
    Runs(runs::Args),
    Inspect(inspect::Args),
    Replay(replay::Args),
    Ui(ui::Args),
    Status(status::Args),
    Stop(stop::Args),
    #[command(subcommand)]
    Gate(gate::Command),
    #[command(hide = true)]
    GateRespond(gate::Respond),
    Guide(guide::Args),
    #[command(subcommand)]
    Checkpoint(checkpoint::Command),
    #[command(hide = true)]
    Checkpoints(checkpoint::List),
    Clean(clean::Args),
    Mcp(mcp::Args),
    Fetch(fetch::Args),
    Registry(registry::Args),
    Plugin(plugin::Args),
    Show(show::Args),
    Policy(policy::Args),
    Graph(graph::Args),
    Explain(explain::Args),
    Schema(schema::Args),
    #[cfg(feature = "lsp")]
    Lsp(lsp::Args),
    Completions(completions::Args),
}

/// Why a command stopped.
enum Stop {
    /// The cause has been printed. Exit 1.
    Reported,
    /// Exit 1 with this message.
    Failed(String),
    /// A usage error: exit 2 with this message.
    Usage(String),
}

type Outcome<T = ExitCode> = Result<T, Stop>;

/// Runs the `conductor` command with the arguments of this process.
pub fn main() -> ExitCode {
    if let Some(code) = crate::process::launcher::run_if_asked() {
        return code;
    }
    let arguments = Vec::from_iter(run::expand_dotted_inputs(std::env::args_os()));
    let outcome = match Cli::try_parse_from(&arguments) {
        Ok(cli) => dispatch(cli),
        Err(error) => print_help_or_error(&error, &arguments),
    };
    let code = outcome.unwrap_or_else(|stop| {
        if let Stop::Failed(message) | Stop::Usage(message) = &stop {
            render::error(message);
        }
        ExitCode::from(if matches!(stop, Stop::Usage(_)) { 2 } else { 1 })
    });
    if code == ExitCode::SUCCESS && render::stderr_was_lost() { ExitCode::FAILURE } else { code }
}

/// clap would print these itself, but it ignores a write that fails.
fn print_help_or_error(error: &clap::Error, arguments: &[OsString]) -> Outcome {
    let names_a_command = arguments.iter().skip(1).any(|it| !it.to_string_lossy().starts_with('-'));
    // Someone who means "verbose" must not get exit 0 from a command that never ran.
    if error.kind() == ErrorKind::DisplayVersion && names_a_command {
        return Err(Stop::Usage(
            "`-v`, `-V` and `--version` print the version, and cannot go with a command; \
             full progress is the default, so leave the flag out"
                .into(),
        ));
    }
    if error.use_stderr() {
        render::eprint(&Paint::for_stream(&io::stderr()).styled(&error.render()));
        return Ok(ExitCode::from(2));
    }
    render::print(&Paint::for_stream(&io::stdout()).styled(&error.render()))?;
    Ok(ExitCode::SUCCESS)
}

fn dispatch(cli: Cli) -> Outcome {
    match cli.command {
        Command::Check(args) => check::run(&args, cli.verbosity),
        Command::Compile(args) => compile::run(&args, cli.verbosity),
        Command::Test(args) => test::run(&args, cli.verbosity),
        Command::Init(args) => init::run(&args, cli.verbosity),
        Command::Doctor(args) => doctor::run(&args),
        Command::Run(args) => run::run(args, cli.verbosity),
        Command::Resume(args) => run::resume::run(args, cli.verbosity),
        Command::Worker(args) => worker::run(&args, cli.verbosity),
        Command::Status(args) => status::run(&args),
        Command::Stop(args) => stop::run(&args, cli.verbosity),
        Command::Gate(gate::Command::Respond(args)) | Command::GateRespond(args) => {
            gate::respond(&args)
        }
        Command::Guide(args) => guide::run(&args),
        Command::Checkpoint(checkpoint::Command::List(args)) | Command::Checkpoints(args) => {
            checkpoint::list(&args)
        }
        Command::Runs(args) => runs::run(&args, cli.verbosity),
        Command::Inspect(args) => inspect::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Ui(args) => ui::run(&args),
        Command::Clean(args) => clean::run(&args, cli.verbosity),
        Command::Mcp(args) => mcp::run(&args, cli.verbosity),
        Command::Fetch(args) => fetch::run(&args, cli.verbosity),
        Command::Plugin(args) => plugin::run(&args, cli.verbosity),
        Command::Registry(args) => registry::run(&args, cli.verbosity),
        Command::Show(args) => show::run(&args),
        Command::Policy(args) => policy::run(&args),
        Command::Graph(args) => graph::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Schema(args) => schema::run(&args),
        #[cfg(feature = "lsp")]
        Command::Lsp(args) => lsp::run(&args),
        Command::Completions(args) => completions::run(&args),
    }
}

/// Runs `work` to its end on this thread.
fn block_on<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Stop::Failed(format!("cannot start: {error}")))?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, async {
        let outcome = work.await;
        crate::process::settle().await;
        outcome
    });
    // A read of standard input may still be waiting, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
