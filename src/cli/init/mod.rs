//! `conductor init`

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Outcome, Stop, Verbosity, disk};
use crate::yaml;

/// Write a small workflow and its test, to start from
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor init
  conductor init workflows/triage")]
pub struct Args {
    /// The workflow's name or path: NAME.yaml and NAME.test.yaml are written
    #[arg(default_value = "workflow")]
    name: PathBuf,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let is_yaml = args.name.extension().is_some_and(|end| end == "yaml" || end == "yml");
    let workflow = match args.name.file_name() {
        Some(_) if is_yaml => args.name.clone(),
        Some(_) if !args.name.to_string_lossy().ends_with(std::path::is_separator) => {
            args.name.with_added_extension("yaml")
        }
        _ => args.name.join("workflow.yaml"),
    };
    let name = workflow.file_stem().unwrap_or_default().to_string_lossy();
    if name.ends_with(".test") {
        return Err(Stop::Usage("a workflow's name cannot end in `.test`".into()));
    }
    let test = workflow.with_extension("test.yaml");
    let name = yaml::quoted(&name.replace("${", "$${"));
    let text = include_str!("workflow.yaml").replacen("name: NAME", &format!("name: {name}"), 1);
    create(&workflow, &text)?;
    create(&test, include_str!("test.yaml")).inspect_err(|_| _ = fs::remove_file(&workflow))?;

    let path = workflow.to_string_lossy();
    let is_plain = path.chars().all(|mark| mark.is_alphanumeric() || "./_-\\:".contains(mark));
    let word =
        if is_plain { path.to_string() } else { format!("'{}'", path.replace('\'', r"'\''")) };
    verbosity.say(&format!(
        "wrote {path} and {}. Next:\n\n  conductor check {word}\n  conductor test {word}\n  \
         conductor run {word} --input 'text=Count these few words'",
        test.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, text: &str) -> Outcome<()> {
    let failure = |error: io::Error| {
        Stop::Failed(format!("cannot write `{}`: {}", path.display(), disk::reason(&error)))
    };
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failure)?;
    disk::create(path, text.as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Stop::Failed(format!(
            "`{}` exists already, so nothing was written; choose another name, as in `conductor init triage`",
            path.display()
        )),
        _ => failure(error),
    })
}
