//! `conductor status`

use std::process::ExitCode;

use serde_json::{Value, json};

use super::checkpoint::{quoted, time};
use super::temporal::ServerFlags;
use super::{Outcome, render, target};
use crate::event::{OpenQuestion, QuestionKind};
use crate::host::record::Record;
use crate::prompt::Choice;

/// List the runs that are going or wait for an answer
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor status
  conductor status --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(args: &Args) -> Outcome {
    args.server.sync(None)?;
    let mut records = target::records();
    records.retain(|record| record.is_live() || record.is_put_aside());
    if args.json {
        let (running, put_aside): (Vec<_>, Vec<_>) = records.iter().partition(|it| it.is_live());
        let entries = |records: Vec<_>| records.into_iter().map(entry).collect::<Value>();
        render::print_json(&json!({"running": entries(running), "put_aside": entries(put_aside)}))?;
    } else if records.is_empty() {
        render::print("No run is going or waiting.\n")?;
    } else {
        render::print(&table(&records))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The command that answers a question, with its values to choose from.
pub fn respond_command(run_id: &str, question: &OpenQuestion) -> String {
    // Beside free text, a question has choices such as `__skip__`, which are no answers.
    let is_free = question.options.iter().any(|value| value == Choice::FREE_TEXT);
    let values = question.options.iter().filter(|value| !is_free || !value.starts_with("__"));
    let values: Vec<_> = values.map(quoted).collect();
    let answer = match &values[..] {
        _ if question.kind == QuestionKind::IterationLimit => "--choice NUMBER".to_owned(),
        [] => "--input TEXT".to_owned(),
        [only] => format!("--choice {only}"),
        _ => format!("--choice <{}>", values.join("|")),
    };
    format!("conductor gate respond --run-id {run_id} --agent {} {answer}", quoted(&question.step))
}

fn entry(record: &Record) -> Value {
    let live = Some(record).filter(|record| record.is_live());
    let mut entry = json!({
        "pid": live.and_then(|it| it.pid),
        "port": live.and_then(|it| it.port),
        "workflow": record.workflow,
        "run_id": record.run_id,
        "started_at": record.started_at,
        "mode": record.mode,
        "event_log": record.event_log,
        "stderr_log": record.stderr_log,
        "stdout_log": record.stdout_log,
        "url": live.and_then(|it| it.url.as_ref()),
        "status": record.status,
        "step": record.step,
        "token": live.and_then(|it| it.token.as_ref()),
        "waiting": record.waiting,
    });
    if let Some(hosting) = &record.temporal {
        entry["temporal"] = json!({"address": hosting.address, "namespace": hosting.namespace});
    }
    entry
}

fn table(records: &[Record]) -> String {
    let row = |record: &Record| {
        let status = if record.is_put_aside() { "put aside" } else { record.status.name() };
        let (workflow, step) = (record.workflow.to_string_lossy(), record.step.as_deref());
        let (started, url) = (time(&record.started_at), record.url.clone().unwrap_or_default());
        [&record.run_id, status, &workflow, step.unwrap_or("-"), &started, &url]
            .map(render::one_line)
    };
    let heading = ["RUN", "STATUS", "WORKFLOW", "STEP", "STARTED", "PAGE"].map(str::to_owned);
    let rows: Vec<_> = [heading].into_iter().chain(records.iter().map(row)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| render::column_width(rows.iter().map(|row| &row[column])));
    let mut text = String::new();
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        text += &format!("{}\n", cells.collect::<String>().trim_end());
    }
    let answerable = records.iter().filter(|it| it.is_reachable() || it.is_put_aside());
    let commands = answerable.flat_map(|record| {
        record.waiting.iter().map(|it| format!("  {}\n", respond_command(&record.run_id, it)))
    });
    match commands.collect::<String>() {
        commands if commands.is_empty() => text,
        commands => format!("{text}\nTo answer:\n{commands}"),
    }
}
