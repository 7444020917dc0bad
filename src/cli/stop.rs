//! `conductor stop`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use futures::future::join_all;
use serde_json::{Value, json};

use super::run::prompt;
use super::temporal::ServerFlags;
use super::{Outcome, Stop, Verbosity, block_on, render, target};
use crate::diagnostic::wording::and_list;
use crate::host::record::{Mode, Record};
use crate::web::control::{self, Rung, StopOutcome};

/// Stop a run, and leave a checkpoint from which it can be resumed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor stop
  conductor stop --run-id 3f9c2a71
  conductor stop --all --yes")]
pub struct Args {
    /// Stop the run whose page is on this port
    #[arg(long, group = "which")]
    port: Option<u16>,
    /// Stop the run with this id, even if it is put aside
    #[arg(long, group = "which", value_name = "ID")]
    run_id: Option<String>,
    /// Stop every run that has a process
    #[arg(long, group = "which")]
    all: bool,
    /// Do not ask before stopping a run in the foreground of a terminal
    #[arg(short, long)]
    yes: bool,
    /// Also stop the run whose step calls this command
    #[arg(long)]
    allow_self: bool,
    /// End a run on Temporal at once, even without a worker; it cannot be resumed
    #[arg(long, help_heading = super::temporal::HEADING)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    let synced = args.server.sync(args.run_id.as_deref());
    match synced.and_then(|()| block_on(stop(args, verbosity))) {
        Err(Stop::Failed(message)) if args.json => {
            render::print_json(&json!({"error": message}))?;
            Err(Stop::Reported)
        }
        outcome => outcome,
    }
}

async fn stop(args: &Args, verbosity: Verbosity) -> Outcome {
    let records = args.choose()?;
    if !args.yes {
        confirm(&records).await?;
    }
    let ends = join_all(records.iter().map(|record| stop_one(record, args.force))).await;
    let (mut stopped, mut failed) = (Vec::new(), Vec::new());
    for (record, end) in records.iter().zip(ends) {
        let (outcome, rung) = end.unwrap_or_else(|problem| {
            render::error(&problem);
            (StopOutcome::Survived, Rung::Refused)
        });
        let is_gone = matches!(outcome, StopOutcome::Stopped | StopOutcome::AlreadyExited);
        if is_gone { &mut stopped } else { &mut failed }.push(entry(record, outcome, rung));
        match describe(record, outcome) {
            _ if args.json => {}
            line if is_gone => verbosity.say(&line),
            line => render::error(&line),
        }
    }
    if args.json {
        render::print_json(&json!({"stopped": stopped, "failed": failed}))?;
    } else if records.is_empty() {
        verbosity.say("There is no run to stop.");
    }
    Ok(ExitCode::from(if failed.is_empty() { 0 } else { 2 }))
}

async fn stop_one(record: &Record, force: bool) -> Result<(StopOutcome, Rung), String> {
    if record.temporal.is_none() || !record.is_live() {
        return Ok(control::stop(&record.folder()).await);
    }
    let has_ended = crate::temporal::control::stop(record, force).await?;
    let outcome = if has_ended { StopOutcome::Stopped } else { StopOutcome::Unconfirmed };
    Ok((outcome, if force { Rung::Terminate } else { Rung::ApiKill }))
}

impl Args {
    fn choose(&self) -> Outcome<Vec<Record>> {
        let is_allowed = |record: &Record| self.allow_self || !target::is_own(&record.run_id);
        let named = match (&self.run_id, self.port) {
            (Some(id), _) => target::by_id(id)?.1,
            (None, Some(port)) => (target::records().into_iter().find(|it| it.port == Some(port)))
                .ok_or_else(|| target::no_run_on(port))?,
            (None, None) => {
                // A run that has ended may still have a process, which serves its page.
                let mut records = target::records();
                records.retain(|it| (it.is_live() || it.port.is_some()) && is_allowed(it));
                if self.server.server().is_some() && !self.all {
                    return Err(Stop::Usage("name the run with `--run-id`".into()));
                }
                records.retain(|it| !it.is_adopted() || self.server.server().is_some());
                if !self.all && records.iter().any(Record::is_live) {
                    records.retain(Record::is_live);
                }
                return match self.all || records.len() <= 1 {
                    true => Ok(records),
                    false => Err(target::ambiguous(&records)),
                };
            }
        };
        if !is_allowed(&named) {
            return Err(Stop::Failed(format!(
                "this command was called from the run {}; add `--allow-self` to stop it",
                named.run_id
            )));
        }
        Ok(vec![named])
    }
}

async fn confirm(records: &[Record]) -> Outcome<()> {
    let foreground = records.iter().filter(|it| it.is_live() && it.mode != Mode::Bg);
    let ids = and_list(foreground.map(|record| &record.run_id));
    if ids.is_empty() {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(Stop::Failed(format!(
            "add `--yes` to stop {ids}, in the foreground elsewhere"
        )));
    }
    let question = format!("Stop {ids}, in the foreground elsewhere? [y/N]");
    let interrupt = super::run::signal::listen();
    let reply = tokio::select! {
        reply = prompt::reply(&question) => reply,
        _ = interrupt => None,
    };
    match reply.unwrap_or_default().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Stop::Failed("nothing was stopped".into())),
    }
}

fn entry(record: &Record, outcome: StopOutcome, rung: Rung) -> Value {
    json!({
        "pid": record.pid.filter(|_| record.is_live() || record.port.is_some()),
        "port": record.port,
        "workflow": record.workflow.file_stem().map(|stem| stem.to_string_lossy()),
        "run_id": record.run_id,
        "outcome": outcome,
        "rung": rung,
    })
}

fn describe(record: &Record, outcome: StopOutcome) -> String {
    let (id, workflow) = (&record.run_id, record.workflow.display());
    let is_resumable = || Record::read(&record.folder()).is_some_and(|it| it.is_interrupted());
    match outcome {
        StopOutcome::Stopped if is_resumable() => {
            format!("Stopped run {id} of {workflow}. To go on with it: conductor resume {id}")
        }
        StopOutcome::Stopped => format!("Stopped run {id} of {workflow}."),
        StopOutcome::AlreadyExited => format!("Run {id} of {workflow} had ended already."),
        StopOutcome::Unconfirmed if record.temporal.is_some() => format!(
            "the run {id} will stop once a worker takes it up; `--force` ends it now, for good"
        ),
        StopOutcome::Survived if record.temporal.is_some() => {
            format!("the run {id} was not stopped")
        }
        StopOutcome::Unconfirmed => {
            format!("the process of the run {id} cannot be seen from here, so it was not signalled")
        }
        StopOutcome::Survived => format!("the process of the run {id} is still there after a kill"),
    }
}
