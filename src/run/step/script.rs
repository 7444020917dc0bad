use std::io;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Task, cut};
use crate::ir::{Script, shape};
use crate::run::record::merged;
use crate::run::{Cause, Failure, Launch};

pub async fn run(task: &Task<'_>, script: &Script) -> Result<Value, Failure> {
    task.record("script_started", json!({"iteration": task.round()}));
    let launch = render(task, script)?;
    let running = task.run().around.world.script(&task.site, &launch);
    let finished = match script.timeout_seconds {
        None => running.await,
        Some(limit) => {
            tokio::time::timeout(Duration::from_secs(*limit), running).await.map_err(|_| {
                let message =
                    format!("the script `{}` timed out after {} s", task.site.slot(), *limit);
                task.failure(Cause::ScriptTimeout, message).related(limit.span, "the limit")
            })?
        }
    };
    let streams = finished.map_err(|error| not_run(task, script, &launch, &error))?;
    let output = output(task, script, &streams).map_err(|failure| {
        let shape::ScriptOutput { stdout, stderr, exit_code } = &streams;
        let mut failure = failure.note(format!("it exited with {exit_code}"));
        for (stream, text) in [("stdout", stdout), ("stderr", stderr)] {
            if !text.trim().is_empty() {
                failure = failure.note(format!("its {stream} is: {}", cut(text.trim(), 500)));
            }
            failure = failure.detail(stream, text.as_str());
        }
        failure.detail("exit_code", *exit_code)
    })?;
    let data =
        json!({"elapsed": task.elapsed(), "stdin_bytes": launch.stdin.as_ref().map(String::len)});
    task.record("script_completed", merged(data, streams.into()));
    Ok(output)
}

fn render(task: &Task, script: &Script) -> Result<Launch, Failure> {
    let always = [("PYTHONUTF8", "1"), ("CONDUCTOR_SELF_RUN_ID", &task.run().options.run_id)];
    let always = always.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
    let own = script.env.iter().map(|(name, value)| (name.clone(), task.resolve(value)));
    Ok(Launch {
        command: task.render(&script.command)?,
        args: script.args.iter().map(|arg| task.render(arg)).collect::<Result<_, _>>()?,
        env: always.chain(own).collect(),
        working_dir: task
            .render_optional(&script.working_dir)?
            .filter(|it| !it.is_empty())
            .map(Into::into),
        stdin: task.render_optional(&script.stdin)?,
    })
}

fn output(task: &Task, script: &Script, streams: &shape::ScriptOutput) -> Result<Value, Failure> {
    let printed = serde_json::from_str::<Map<String, Value>>(&streams.stdout);
    if script.output.is_some() && printed.is_err() {
        let message = format!(
            "`{}` declares an `output`, but did not print one JSON object",
            task.site.slot()
        );
        return Err(task.failure(Cause::BadValue, message).help("print everything else to stderr"));
    }
    let output = merged(json!(streams), printed.unwrap_or_default().into());
    if let Some(fields) = &script.output {
        task.check_output(fields, &output)?;
    }
    Ok(output)
}

fn not_run(task: &Task, script: &Script, launch: &Launch, error: &io::Error) -> Failure {
    let (name, command) = (task.site.slot(), cut(&launch.command, 200));
    let failure = |span, problem: &dyn std::fmt::Display| {
        Failure::new(Cause::Execution, span, format!("`{name}` cannot run `{command}`: {problem}"))
    };
    match (error.kind(), &script.working_dir) {
        (io::ErrorKind::NotADirectory, Some(folder)) => failure(folder.span, error).note(
            "a script's `working_dir` is relative to the directory in which conductor was started",
        ),
        (io::ErrorKind::NotFound, _) if command.contains(' ') => {
            failure(script.command.span, &"command not found")
                .help("there is no shell: name only the program here, and put the rest in `args`")
        }
        (io::ErrorKind::NotFound, _) => failure(script.command.span, &"command not found"),
        (io::ErrorKind::ArgumentListTooLong, _) => {
            failure(script.command.span, error).help("pass long text by `stdin`")
        }
        _ => failure(script.command.span, error),
    }
}
