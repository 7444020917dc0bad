//! `conductor completions`

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Outcome, render};

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor completions bash > ~/.local/share/bash-completion/completions/conductor
  conductor completions fish > ~/.config/fish/completions/conductor.fish
  conductor completions powershell | Out-String | Invoke-Expression")]
pub struct Args {
    /// The shell that will run the script
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "conductor", &mut script);
    render::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
